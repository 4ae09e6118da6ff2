"""Errors less their readers' rates, summed over the pairs of answers to each target.

A unit is a set of readers kept whole: one reader, a model, a group or a family. Every target with
two answers has the same weight. A block is a fold of whole clusters, and resamples as they would.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from corrtom._core.types import BoolArray, FloatArray, IntArray
from corrtom._intervals.sums import summed
from corrtom._tables.matrix import Answers
from corrtom._teams.pair_counts import gram


@dataclass(frozen=True)
class PairProducts:
    """A value for each answer, and sums of their products over ordered pairs of answers."""

    # Of the values, and of their squares: a row per target and a column per unit.
    sums: Any
    squares: Any

    @classmethod
    def of(cls, answers: Answers, unit: IntArray, if_wrong: Any, if_right: Any) -> "PairProducts":
        """`unit` is each source's; the values are each entry's, or the same for all."""
        size = answers.by_target(answers.total).astype(float)
        weight = (size > 1) / np.maximum(size * (size - 1), 1)
        right = answers.total - answers.wrong
        sums = by_unit(answers, unit, answers.wrong * if_wrong + right * if_right)
        squares = by_unit(answers, unit, answers.wrong * if_wrong**2 + right * if_right**2)
        return cls(sparse.diags_array(np.sqrt(weight)) @ sums, sparse.diags_array(weight) @ squares)

    def without_own_pairs(self) -> "PairProducts":
        """Without the pairs inside a unit."""
        return PairProducts(self.sums, self.sums * self.sums)

    def between_units(self, is_used: BoolArray) -> FloatArray:
        """A square matrix, over these targets."""
        sums = self.sums[is_used]
        products = gram(sums, sums)
        products[np.diag_indices_from(products)] -= is_used.astype(float) @ self.squares
        return products

    def between_sets(self, sets: FloatArray, blocks: IntArray) -> FloatArray:
        """By block, set and set. `sets` has a row per unit, and a column of 0 and 1 per set."""
        sums = self.sums @ sets
        products = np.stack([summed(blocks, sums * own[:, None]) for own in sums.T], axis=1)
        diagonal = np.arange(sets.shape[1])
        products[:, diagonal, diagonal] -= summed(blocks, self.squares @ sets)
        return products


@dataclass(frozen=True)
class Residuals:
    """Summed `products` over summed `pairs` is a mean covariance."""

    products: PairProducts
    pairs: PairProducts

    @classmethod
    def of(cls, answers: Answers, unit: IntArray, part: IntArray) -> "Residuals":
        """Each part of the targets is centred by itself, so that the parts stay independent."""
        part_of_entry = part[answers.target]
        cell = part_of_entry * answers.n_sources + answers.source
        n_answered = np.maximum(np.bincount(cell), 1)
        rate = (np.bincount(cell, answers.wrong / answers.total) / n_answered)[cell]
        # A reader's own rate absorbs one part in n of each residual, so its pairs count for less.
        kept = (1 - 1 / n_answered)[cell] / (1 - 1 / np.maximum(np.bincount(part), 2))[
            part_of_entry
        ]
        return cls(
            PairProducts.of(answers, unit, 1 - rate, -rate),
            PairProducts.of(answers, unit, kept, kept),
        )

    def without_own_pairs(self) -> "Residuals":
        return Residuals(self.products.without_own_pairs(), self.pairs.without_own_pairs())


def by_unit(answers: Answers, unit: IntArray, values: Any) -> Any:
    """Entries summed by target and unit: sparse, or dense where most cells are filled."""
    shape = (answers.n_targets, int(unit.max()) + 1)
    column = unit[answers.source]
    if 4 * len(column) < shape[0] * shape[1]:
        return sparse.csr_array((values.astype(float), (answers.target, column)), shape)
    cell = answers.target * shape[1] + column
    return np.bincount(cell, values, shape[0] * shape[1]).reshape(shape)
