"""Honest figures for a choice: make it on half the clusters, score it on the others, and repeat."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy import special

from corrtom._core.types import BoolArray, FloatArray, IntArray
from corrtom._intervals.resampling import Resampling, design_effect, intervals
from corrtom._intervals.sums import Sums

_BLOCKS = 32
# Many targets make each halving dear, and its result steady.
_FEWEST_HALVINGS, _MOST_HALVINGS, _HALVING_CELLS = 4, 20, 500_000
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


class _Totals(NamedTuple):
    n_targets: FloatArray
    # By statistic: the targets again, since each statistic has its own size of pseudo-cluster.
    weight: FloatArray
    # By statistic, then halving.
    value: FloatArray


@dataclass(frozen=True)
class Halves:
    # By target, in rising order.
    clusters: IntArray
    block: IntArray
    # Halvings by blocks.
    is_first: BoolArray

    @classmethod
    def of(cls, clusters: IntArray, rng: np.random.Generator) -> "Halves":
        n_clusters = int(clusters[-1]) + 1
        n_blocks = min(n_clusters, _BLOCKS)
        n_halvings = np.clip(_HALVING_CELLS // len(clusters), _FEWEST_HALVINGS, _MOST_HALVINGS)
        sides = np.tile(np.arange(n_blocks) % 2 == 0, (n_halvings, 1))
        return cls(clusters, clusters * n_blocks // n_clusters, rng.permuted(sides, axis=1))

    def few(self) -> "Halves":
        return replace(self, is_first=self.is_first[:_FEWEST_HALVINGS])

    @property
    def starts(self) -> IntArray:
        return np.flatnonzero(np.diff(self.block, prepend=-1))

    @property
    def seen(self) -> FloatArray:
        """Choices by blocks: on all the data, on each first half, and on each second half."""
        everything = np.ones(self.is_first.shape[1])
        return np.vstack([everything, self.is_first, ~self.is_first])

    def held_out(self, choices: IntArray, score: Callable[[IntArray], FloatArray]) -> FloatArray:
        """Halvings by targets: each target's score under the choice made without it.

        `choices` has an entry for each row of `seen`.
        """
        distinct, position = np.unique(choices[1:], axis=0, return_inverse=True)
        on_first, on_second = np.split(score(distinct)[position.ravel()], 2)
        return np.where(self.is_first[:, self.block], on_second, on_first)

    def intervals(self, values: FloatArray, is_gap: BoolArray, settings: Resampling) -> HeldOut:
        """For statistics by halvings by targets: rates, or gaps between two rates.

        Averaging over halvings steadies the estimate. The interval keeps the width of one halving's.
        """
        limits = intervals(self._sums(values, is_gap), settings)
        each, low, high = np.reshape(
            [limits.estimate, limits.low, limits.high], (3, len(values), -1)
        )
        # Rounding must not make a gap of nothing look like one.
        estimate = np.round(each.mean(axis=1), 14) + 0.0
        choice_error = np.sqrt(_CHOICE_VARIANCE * each.var(axis=1))
        widening = special.ndtri(1 - settings.tail) * choice_error
        assert limits.replicates is not None
        sampling_variance = limits.replicates.var(axis=0).reshape(each.shape).mean(axis=1)
        return HeldOut(
            estimate,
            np.maximum(estimate - np.hypot(estimate - low.mean(axis=1), widening), -1.0 * is_gap),
            np.minimum(estimate + np.hypot(high.mean(axis=1) - estimate, widening), 1),
            np.sqrt(sampling_variance + choice_error**2),
            limits.notes,
        )

    def _sums(self, values: FloatArray, is_gap: BoolArray) -> Sums:
        n_statistics, n_halvings, n_targets = values.shape
        first_targets = np.flatnonzero(np.diff(self.clusters, prepend=-1))
        sizes = np.diff(first_targets, append=n_targets).astype(float)
        totals = _Totals(
            sizes,
            np.tile(sizes[:, None], n_statistics),
            np.add.reduceat(values.reshape(-1, n_targets), first_targets, axis=1, dtype=float).T,
        )
        # Half a pseudo-cluster at each extreme stands for outcomes not yet seen.
        size = np.array([design_effect(self.clusters, each.mean(axis=0)) for each in values])
        extremes = np.repeat([size, -size * is_gap], n_halvings, axis=1)
        unseen = _Totals(np.ones(2), np.array([size, size]), extremes)

        def means(sums: _Totals) -> list[FloatArray]:
            return [sums.value / np.repeat(sums.weight, n_halvings, axis=1)]

        return Sums.of(totals, means, (unseen, 0.5))
