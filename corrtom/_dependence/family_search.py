"""One family or several: splits found on half the clusters, and judged on the rest."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
import scipy
from scipy import sparse

from corrtom._core.exceptions import notes_only
from corrtom._core.types import BoolArray, FloatArray, IntArray
from corrtom._dependence.covariances import Residuals
from corrtom._dependence.family_splits import Covariances
from corrtom._dependence.latent import OneDifficulty
from corrtom._intervals.resampling import Resampling, intervals
from corrtom._intervals.sums import Sums, Totals, Unseen
from corrtom._tables.matrix import Answers

# "several" needs a share clearly below the first, and "one" a share clearly above the second.
_SEVERAL_BELOW, _ONE_ABOVE = 0.85, 0.75
# The same for the correlation of the two sides, which unequal slopes leave at 1.
_UNLIKE_BELOW, _ALIKE_ABOVE = 0.9, 0.7
# Outsiders have under this part of the family's covariance, with it and with each other.
_OUTSIDE_BELOW = 0.25
_LEAST_CORRELATION = 0.05
_LEAST_CONNECTED = 0.9
_WEAK_WITH_COPIES = 0.6
_MAX_FAMILIES = 24


def share_between(observed: FloatArray, expected: FloatArray) -> FloatArray:
    """The estimate of `families`, from the pairs in the first side, the second, and between them.

    Each argument has those three sums: of products of residuals, and of what one difficulty gives.
    """
    between = observed[2] / expected[2]
    overall = observed.sum(axis=0) / expected.sum(axis=0)
    return between / np.maximum(overall, 0)


class Measures(NamedTuple):
    """Of a split. All but the share are contrasts, of which only the sign matters."""

    share: FloatArray
    overall: FloatArray
    weak: FloatArray
    unlike: FloatArray
    alike: FloatArray
    cohesive: FloatArray
    outside: FloatArray


class Evidence(NamedTuple):
    estimate: Measures
    low: Measures
    high: Measures

    @property
    def shows_several(self) -> bool:
        return bool(self.low.weak > 0 and self.low.unlike > 0 and self.low.cohesive > 0)

    @property
    def suggests_several(self) -> bool:
        return bool(self.estimate.weak > 0 and self.estimate.unlike > 0)

    @property
    def shows_one(self) -> bool:
        return bool(self.low.overall > 0 and (self.low.share > _ONE_ABOVE or self.low.alike > 0))


def _measures(sums: Totals) -> Measures:
    # By kind of pair, as in `share_between`, then by replicate and split.
    observed, expected = (np.array(np.hsplit(x, 3)) for x in (sums.observed, sums.expected))
    overall = observed.sum(axis=(0, 2)) / expected.sum(axis=(0, 2))
    between = observed[2].sum(axis=1) / expected[2].sum(axis=1)
    first, second, across = observed / expected
    within = np.sqrt(np.maximum(first, 0) * np.maximum(second, 0))
    return Measures(
        share=share_between(observed.sum(axis=2), expected.sum(axis=2)),
        overall=overall,
        weak=_SEVERAL_BELOW * overall - between,
        unlike=(_UNLIKE_BELOW * within - across).mean(axis=1),
        alike=(across - _ALIKE_ABOVE * within).mean(axis=1),
        cohesive=np.minimum(first, second).mean(axis=1),
        outside=(_OUTSIDE_BELOW * first - np.maximum(np.abs(across), second)).mean(axis=1),
    )


class Partition(NamedTuple):
    verdict: str
    # Of the split behind the verdict: on targets that did not choose it, and on those that did.
    held_out: Evidence
    in_sample: Evidence
    # Each unit's family, from 1; 0 is none.
    family: IntArray
    # The mean covariance of the pairs that were used, over that of all pairs.
    part_used: float = 1.0


_Splitter = Callable[[Covariances], BoolArray]


@dataclass(frozen=True)
class Search:
    """One table's covariances, between units that are kept whole."""

    answers: Answers
    # Each source's unit, and each unit's number of readers.
    unit: IntArray
    sizes: IntArray
    # Each target's block; the even ones are one half.
    blocks: IntArray
    residuals: Residuals
    settings: Resampling

    def partition_of_models(self) -> Partition:
        """Copies of a model always resemble each other, so only pairs from two models count.

        The copies' pairs are kept where they make a split weak, or are needed to decide.
        """
        found = self.partition()
        has_copies = len(self.sizes) > 2 and self.sizes.max() > 1
        is_weak = found.verdict == "some" or not found.held_out.estimate.share >= _WEAK_WITH_COPIES
        if not has_copies or is_weak or not self._whole.overall > 0:
            return found
        apart = replace(
            self, sizes=np.ones_like(self.sizes), residuals=self.residuals.without_own_pairs()
        )
        between = apart.partition()
        if between.verdict == "undecided":
            return found
        return between._replace(part_used=self._whole.between_units / self._whole.overall)

    def partition(self) -> Partition:
        everyone = np.arange(len(self.sizes))
        one_family = np.ones(len(everyone), dtype=int)
        by_sign = self._held_out(Covariances.by_eigenvector, everyone)
        is_first = self._whole.by_eigenvector()
        if by_sign.shows_several:
            family = self._families([everyone[is_first], everyone[~is_first]])
            in_sample = self._evidence([(everyone, self._whole.weakest(), None)])
            return Partition(
                "several", self._held_out(Covariances.weakest, everyone), in_sample, family
            )
        by_loading = self._held_out(Covariances.by_loading, everyone)
        if by_loading.low.outside > 0 and by_loading.low.overall > 0:
            is_core = self._whole.by_loading()
            in_sample = self._evidence([(everyone, is_core, None)])
            return Partition("some", by_loading, in_sample, self._families([everyone[is_core]]))
        # A search that finds nothing proves little, so even the overfitted split must be strong.
        in_sample = self._evidence([(everyone, is_first, None)])
        has_doubt = by_sign.suggests_several or by_loading.estimate.outside > 0
        is_one = in_sample.shows_one and not has_doubt and self._is_connected()
        return Partition("one" if is_one else "undecided", by_sign, in_sample, one_family)

    @cached_property
    def model(self) -> OneDifficulty:
        answers = self.answers
        wrong, total = answers.by_source(answers.wrong), answers.by_source(answers.total)
        pooled = (wrong.sum() + 0.5) / (total.sum() + 1)
        return OneDifficulty((wrong + 2 * pooled) / (total + 2), total / total.sum())

    @cached_property
    def mean_covariance(self) -> float:
        n_pairs = sum(pairs.sum() for pairs in self._pairs)
        return float(sum(products.sum() for products in self._products) / max(n_pairs, 1e-30))

    @cached_property
    def _products(self) -> list[FloatArray]:
        return [self.residuals.products.between_units(self.blocks % 2 == half) for half in (0, 1)]

    @cached_property
    def _pairs(self) -> list[FloatArray]:
        return [self.residuals.pairs.between_units(self.blocks % 2 == half) for half in (0, 1)]

    @cached_property
    def _halves(self) -> list[Covariances]:
        correlation = max(self.model.correlation_for(self.mean_covariance), _LEAST_CORRELATION)
        shares = self.model.shares / np.bincount(self.unit, self.model.shares)[self.unit]
        averaging = sparse.csr_array((shares, (self.unit, np.arange(len(shares)))))
        deviations = averaging @ self.model.deviations(correlation)
        covariance = deviations @ deviations.T
        return [
            Covariances(products, pairs * covariance, self.sizes)
            for products, pairs in zip(self._products, self._pairs, strict=True)
        ]

    @cached_property
    def _whole(self) -> Covariances:
        first, second = self._halves
        observed = first.observed + second.observed
        return Covariances(observed, first.expected + second.expected, self.sizes)

    def _families(self, sides: list[IntArray]) -> IntArray:
        """Splits each side again, for as long as it holds several."""
        found: list[IntArray] = []
        while sides:
            units = sides.pop(0)
            can_split = len(units) > 1 and self.sizes[units].sum() >= 4
            has_room = len(found) + len(sides) + 2 <= _MAX_FAMILIES
            if (
                can_split
                and has_room
                and self._held_out(Covariances.by_eigenvector, units).shows_several
            ):
                is_first = self._whole.among(units).by_eigenvector()
                sides += [units[is_first], units[~is_first]]
            else:
                found.append(units)
        family = np.zeros(len(self.sizes), dtype=int)
        found.sort(key=lambda units: (-self.sizes[units].sum(), units[0]))
        for number, units in enumerate(found, 1):
            family[units] = number
        return family

    def _held_out(self, split: _Splitter, units: IntArray) -> Evidence:
        return self._evidence(
            [(units, split(self._halves[1 - half].among(units)), half) for half in (0, 1)]
        )

    def _evidence(self, splits: list[tuple[IntArray, BoolArray, int | None]]) -> Evidence:
        """Each split is some units, their sides, and the half to judge it on; None is both."""
        by_split = np.stack([self._by_block(*split) for split in splits], axis=2)
        observed, expected, pairs = (np.hstack([*part]) for part in np.split(by_split, 3))
        columns = {"n": np.bincount(self.blocks), "observed": observed, "expected": expected}
        sums = Sums.by_cluster(None, columns, _measures, self._unseen_targets(expected, pairs))
        with notes_only():
            limits = intervals(sums, self.settings)
        return Evidence(Measures(*limits.estimate), Measures(*limits.low), Measures(*limits.high))

    def _by_block(self, units: IntArray, is_first: BoolArray, half: int | None) -> FloatArray:
        """Products, expectations, then pairs; each within the first side, the second, and across."""
        sides = np.zeros((len(self.sizes), 2))
        sides[units, np.where(is_first, 0, 1)] = 1
        cells = (..., [0, 1, 0], [0, 1, 1])
        ordered = np.array([1, 1, 2])
        products = self.residuals.products.between_sets(sides, self.blocks)[cells] * ordered
        pairs = self.residuals.pairs.between_sets(sides, self.blocks)[cells] * ordered
        # A side of one reader has no pairs, only rounding.
        is_paired = pairs.sum(axis=0) > 1e-9
        total_expected = (sides.T @ self._whole.expected @ sides)[cells] * ordered
        expected = pairs * total_expected / np.maximum(pairs.sum(axis=0), 1e-9)
        columns = np.hstack([products, expected, pairs]) * np.tile(is_paired, 3)
        if half is not None:
            columns[1 - half :: 2] = 0
        return columns.T

    def _unseen_targets(self, expected: FloatArray, pairs: FloatArray) -> Unseen:
        """Where errors are rare, a target that all miss, or that one side does, may be unseen."""
        expected, pairs = (
            x.sum(axis=0, keepdims=True) / len(self.blocks) for x in (expected, pairs)
        )
        rate = self.model.shares @ self.model.rates
        first, second = np.array([[1, 1, 0], [1, 0, 1]]) - min(rate, 1 - rate)
        products = np.column_stack([first**2, second**2, first * second])
        return Unseen(observed=products.repeat(pairs.size // 3, axis=1) * pairs, expected=expected)

    def _is_connected(self) -> bool:
        """Whether most answers come from readers linked by shared targets."""
        links = sparse.csr_array(self._pairs[0] + self._pairs[1] > 1e-12)
        component = scipy.sparse.csgraph.connected_components(links, directed=False)[1]
        return bool(np.bincount(component[self.unit], self.model.shares).max() > _LEAST_CONNECTED)
