"""Honest figures for a choice: make it on half the clusters, score it on the others, and repeat."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from scipy import special

from corrtom._core.exceptions import UnsupportedTable
from corrtom._core.types import BoolArray, FloatArray, IntArray
from corrtom._intervals.folds import folds
from corrtom._intervals.limits import widened
from corrtom._intervals.resampling import Resampling
from corrtom._labelling.corrected_intervals import rate_intervals
from corrtom._panels.pools import Candidates
from corrtom._panels.roster import Roster, Score, check_enough_in_common

_BLOCKS = 32
# Many targets make each halving dear, and its result steady.
_FEWEST_HALVINGS, _MOST_HALVINGS, _HALVING_CELLS = 4, 20, 500_000
_BATCH_CELLS = 10_000_000
# The choice made on all the data differs from those made on halves, as those differ from each other.
# This share of the variance between halvings is calibrated so that intervals cover its own failure.
_CHOICE_VARIANCE = 1 / 3


class HeldOut(NamedTuple):
    """An entry for each statistic."""

    estimate: FloatArray
    low: FloatArray
    high: FloatArray
    standard_error: FloatArray
    notes: tuple[str, ...]


@dataclass(frozen=True)
class Halves:
    """Choices are made on the labelled targets that every member of the roster answered."""

    roster: Roster
    # Those targets, by block and cluster; and their clusters, numbered in that order.
    common: IntArray
    clusters: IntArray
    # By target of the estimator.
    block: IntArray
    # Halvings by blocks.
    is_first: BoolArray

    @classmethod
    def of(cls, roster: Roster, purpose: str, rng: np.random.Generator) -> "Halves":
        estimator, n_labelled = roster.estimator, roster.estimator.table.n_targets
        is_common = roster.n_present(slice(None)) == len(roster)
        is_common[n_labelled:] = False
        common = np.flatnonzero(is_common)
        check_enough_in_common(len(common), n_labelled, f"The {len(roster):,} {roster.noun}s")
        rank = folds(estimator.named_clusters, estimator.n_targets, rng, is_common)
        if (n_blocks := min(rank[common].max() + 1, _BLOCKS)) < 2:
            raise UnsupportedTable(
                f"{purpose} needs two clusters: one to choose on, and one to score."
            )
        common = common[np.lexsort([rank[common], rank[common] % n_blocks])]
        clusters = np.cumsum(np.diff(rank[common], prepend=-1) != 0) - 1
        n_halvings = np.clip(
            _HALVING_CELLS // len(estimator.target), _FEWEST_HALVINGS, _MOST_HALVINGS
        )
        sides = np.tile(np.arange(n_blocks) % 2 == 0, (n_halvings, 1))
        return cls(roster, common, clusters, rank % n_blocks, rng.permuted(sides, axis=1))

    def few(self) -> "Halves":
        return replace(self, is_first=self.is_first[:_FEWEST_HALVINGS])

    @cached_property
    def candidates(self) -> Candidates:
        """The roster's members in its `order`, on the common targets."""
        return self.roster.weighted_candidates(self.roster.order, self.common)

    @property
    def starts(self) -> IntArray:
        return np.flatnonzero(np.diff(self.block[self.common], prepend=-1))

    @property
    def seen(self) -> FloatArray:
        """Choices by blocks: on all the data, on each first half, and on each second half."""
        everything = np.ones(self.is_first.shape[1])
        return np.vstack([everything, self.is_first, ~self.is_first])

    def fields(self) -> dict[str, Any]:
        n_dropped = self.roster.estimator.table.n_targets - len(self.common)
        return {
            "n_targets": len(self.common),
            "n_dropped": n_dropped,
            "n_clusters": int(self.clusters[-1]) + 1,
        }

    def notes(self) -> tuple[str, ...]:
        n_labelled = self.roster.estimator.table.n_targets
        text = (
            f"The choice rests on the {len(self.common):,} of {n_labelled:,} labelled targets that all "
            f"answered. What is chosen is then scored on every target that its own members answered."
        )
        return (text,) if len(self.common) < n_labelled else ()

    def best_single(self, is_allowed: Any = True) -> IntArray:
        """Among the candidates, for each row of `seen`."""
        position = np.argsort(self.roster.order)
        is_allowed = np.broadcast_to(is_allowed, len(position))[position]
        return position[self.roster.best_single(self.block, self.seen[1:], is_allowed)]

    def losses(self, team: IntArray, score: Score) -> FloatArray:
        """By case, for a team of the candidates."""
        if len(self.common) < len(self.roster.estimator.target):
            return self.roster.losses(self.roster.order[team], score)
        losses = np.empty(len(self.common))
        losses[self.common] = score(self.candidates, team)
        return losses

    def held_out(self, choices: IntArray, losses: Callable[[Any], FloatArray]) -> FloatArray:
        """Halvings by cases: each one's loss under the choice made without its cluster.

        `choices` has an entry for each row of `seen`, and `losses` takes one of them.
        """
        distinct, position = np.unique(choices[1:], axis=0, return_inverse=True)
        scores = np.array([losses(choice) for choice in distinct], dtype=np.float32)
        on_first, on_second = np.split(scores[position.ravel()], 2)
        return np.where(
            self.is_first[:, self.block[self.roster.estimator.target]], on_second, on_first
        )

    def intervals(self, values: FloatArray, is_gap: BoolArray, settings: Resampling) -> HeldOut:
        """For statistics by halvings by cases: rates, or gaps between two rates.

        Averaging over halvings steadies the estimate. The interval keeps the width of one halving's.
        """
        n_halvings, n_cases = values.shape[1:]
        lowest, step = -1.0 * is_gap, max(1, _BATCH_CELLS // values[0].size)
        batches = [slice(start, start + step) for start in range(0, len(values), step)]
        found = [
            rate_intervals(
                self.roster.estimator,
                values[x].reshape(-1, n_cases).T,
                settings,
                lowest[x].repeat(n_halvings),
            )
            for x in batches
        ]
        figures = [[x.estimate, x.low, x.high, x.standard_errors() ** 2] for x in found]
        each, low, high, variance = np.hstack(figures).reshape(4, len(values), n_halvings)
        # Rounding must not make a gap of nothing look like one.
        estimate = np.round(each.mean(axis=1), 14) + 0.0
        choice_error = np.sqrt(_CHOICE_VARIANCE * each.var(axis=1))
        margin = special.ndtri(settings.tail) * choice_error
        low, high = widened(estimate, low.mean(axis=1), high.mean(axis=1), margin)
        error = np.sqrt(variance.mean(axis=1) + choice_error**2)
        return HeldOut(
            estimate, np.maximum(low, lowest), np.minimum(high, 1), error, found[0].notes
        )
