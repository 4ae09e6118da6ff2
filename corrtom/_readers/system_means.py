"""Each system's mean, from a prediction on all its targets and the residuals of its labelled ones.

    mean = mean of predicted + weighted mean of (truth - predicted)

Values lie from 0 to 1. Each cluster's influence on every mean gives the moments of all differences.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from corrtom._core.types import FloatArray, IntArray
from corrtom._intervals.shares import Limits, Moments, corrected_limits
from corrtom._readers.standings import crossed

# A variance below this is what rounding leaves of none.
_NOISE = 1e-18


@dataclass(frozen=True)
class Layout:
    """By target, the labelled first."""

    system: IntArray
    cluster: IntArray
    n_systems: int

    @cached_property
    def sizes(self) -> FloatArray:
        return np.bincount(self.system, minlength=self.n_systems).astype(float)

    def head(self, count: int) -> "Layout":
        return self.take(slice(count))

    def take(self, targets: Any) -> "Layout":
        return Layout(self.system[targets], self.cluster[targets], self.n_systems)

    def total(self, values: Any) -> FloatArray:
        """By system, over as many targets as there are values."""
        return np.bincount(self.system[: len(values)], values, self.n_systems).astype(float)

    def mean(self, values: Any, weight: FloatArray | None = None) -> FloatArray:
        """By system; 0 for one with no weight."""
        if weight is None:
            return _ratio(self.total(values), self.sizes)
        return _ratio(self.total(weight * values), self.total(weight))

    def by_cluster(self, values: FloatArray) -> sparse.csr_array:
        """Clusters by systems: the totals over as many targets as there are values."""
        cells = self.cluster[: len(values)], self.system[: len(values)]
        return sparse.csr_array((values, cells), (self.cluster.max() + 1, self.n_systems))

    def centred(self, values: FloatArray) -> FloatArray:
        return values - self.mean(values)[self.system]

    def influence(self, values: FloatArray) -> FloatArray:
        """By target, its part in the error of its system's plain mean."""
        return self.centred(values) / self.sizes[self.system]


class Means(NamedTuple):
    """By system. One with no label has NaN for its estimate and all its limits."""

    estimate: FloatArray
    # Clusters by systems.
    influence: sparse.csr_array
    # The effective number that hold its labels.
    n_clusters: FloatArray
    # A row for down and one for up: how far one surprising label would move it, and how far the
    # targets that no label stands for could.
    unseen: FloatArray
    unknown: FloatArray

    @classmethod
    def of(
        cls, layout: Layout, predicted: FloatArray, truth: FloatArray, weight: FloatArray
    ) -> "Means":
        """`truth` is by labelled target. `weight` is what each target has, or would if labelled."""
        system, own = layout.system[: len(truth)], weight[: len(truth)]
        total, is_unknown = layout.total(own), weight == 0
        level = layout.mean(truth - predicted[: len(truth)], own)
        fitted = predicted + level[layout.system]
        share = own / total[system] * (1 - layout.mean(is_unknown))[system]
        surprise = share * (truth - fitted[: len(truth)])
        influence = layout.influence(predicted)
        influence[: len(truth)] += surprise

        room = np.clip([fitted, 1 - fitted], 0, 1)
        typical = layout.mean(weight, weight) * _design_effect(layout, surprise)
        reach = np.array([layout.mean(x, x) for x in room])
        return cls(
            estimate=np.where(total > 0, layout.mean(fitted).clip(0, 1), np.nan),
            influence=layout.by_cluster(influence),
            n_clusters=_ratio(total**2, layout.by_cluster(own).power(2).sum(axis=0)).round(9),
            unseen=reach * _ratio(typical, total + typical),
            unknown=np.array([layout.mean(x * is_unknown) for x in room]),
        )

    def limits(self, tail: float) -> FloatArray:
        """A row for the lower, and one for the upper."""
        variance, third = (self.influence.power(k).sum(axis=0) for k in (2, 3))
        found = _limits(self.estimate, variance, third, self.n_clusters, self.unseen, tail)
        limits = np.clip([found.low - self.unknown[0], found.high + self.unknown[1]], 0, 1)
        return np.where(self.n_clusters > 1, limits, np.nan)

    def gap_lows(self, *tails: float) -> FloatArray:
        """For each tail, systems by systems: the lower limit of the row's less the column's."""
        variance, third = gap_moments(self.influence)
        gap = np.subtract.outer(self.estimate, self.estimate)
        np.fill_diagonal(gap, np.nan)
        n_clusters = np.minimum.outer(self.n_clusters, self.n_clusters)
        # A surprise moves one system, and the other too so far as they are opposed, as in a battle.
        unseen = np.maximum.outer(*self.unseen)
        unseen += _opposition(self.influence.power(2).sum(axis=0), variance) * np.minimum.outer(
            *self.unseen
        )
        # Halved, a gap is a share like any other.
        moments = (1 + gap) / 2, variance / 4, third / 8
        sides = np.array([unseen, unseen.T]) / 2
        lows = np.array([2 * _limits(*moments, n_clusters, sides, tail).low - 1 for tail in tails])
        return np.where(np.isnan(gap), np.nan, np.maximum(lows - np.add.outer(*self.unknown), -1))


def mean_limits(means: list[Means], tail: float) -> tuple[FloatArray, FloatArray]:
    """Those that span several accounts of the labels."""
    limits = np.array([each.limits(tail) for each in means])
    return limits[:, 0].min(axis=0), limits[:, 1].max(axis=0)


def gap_lows(means: list[Means], *tails: float) -> FloatArray:
    return np.asarray(np.min([each.gap_lows(*tails) for each in means], axis=0))


def gap_moments(influence: sparse.csr_array) -> tuple[FloatArray, FloatArray]:
    """Systems by systems: the variance and third moment of the row's less the column's."""
    products, skews = (crossed(influence.power(k), influence) for k in (1, 2))
    variance = np.add.outer(products.diagonal(), products.diagonal()) - 2 * products
    return variance, np.subtract.outer(skews.diagonal(), skews.diagonal()) - 3 * (skews - skews.T)


def _opposition(variance: FloatArray, of_gaps: FloatArray) -> FloatArray:
    """Minus each pair's correlation, if that is negative. Without variation it may be anything."""
    covariance = (np.add.outer(variance, variance) - of_gaps) / 2
    opposed = _ratio(-covariance, np.sqrt(np.outer(variance, variance)))
    return np.where(np.minimum.outer(variance, variance) > _NOISE, opposed.clip(0, 1), 1)


def _limits(
    mean: Any, variance: Any, third: Any, n_clusters: Any, unseen: Any, tail: float
) -> Limits:
    # Where two systems are alike, rounding is all that is left of their gap's moments.
    third = np.where(variance > _NOISE, third, 0)
    moments = Moments(mean, variance, third, n_clusters, n_clusters)
    return corrected_limits(moments, unseen, n_clusters, tail)


def _design_effect(layout: Layout, surprise: FloatArray) -> FloatArray:
    """By system: how many labels move as one, between 1 and the average cluster's."""
    counts = layout.by_cluster(np.ones(len(surprise)))
    average = np.maximum(_ratio(counts.sum(axis=0), (counts > 0).sum(axis=0)), 1)
    together, apart = layout.by_cluster(surprise).power(2).sum(axis=0), layout.total(surprise**2)
    return np.where(apart > _NOISE, np.clip(_ratio(together, apart), 1, average), average)


def _ratio(top: Any, bottom: Any) -> FloatArray:
    return np.asarray(top / np.where(bottom > 0, bottom, np.inf))
