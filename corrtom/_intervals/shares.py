"""Intervals for thousands of shares at once, from their moments and without resampling.

Each share is a mean of values from 0 to 1 over its own targets, which come in clusters.
"""

from typing import NamedTuple

import numpy as np
from scipy import special

from corrtom._core.hashing import examples
from corrtom._core.types import BoolArray, FloatArray, IntArray
from corrtom._intervals.limits import beta_quantile, student_quantile
from corrtom._tables.labels import joint_codes


class Rows(NamedTuple):
    """A row per share and target."""

    share: IntArray
    cluster: IntArray
    value: FloatArray
    n_shares: int

    def total(self, values: FloatArray | None = None) -> FloatArray:
        """By share; of the rows themselves by default."""
        return np.bincount(self.share, values, self.n_shares).astype(float)

    def take(self, rows: BoolArray) -> "Rows":
        return Rows(self.share[rows], self.cluster[rows], self.value[rows], self.n_shares)

    def merged(self, *columns: FloatArray) -> tuple["Rows", list[FloatArray]]:
        """A row per share and cluster, with the totals of its values and of these columns."""
        cell = joint_codes([self.share, self.cluster])
        example = examples(cell)
        value, *totals = (np.bincount(cell, x).astype(float) for x in (self.value, *columns))
        return Rows(self.share[example], self.cluster[example], value, self.n_shares), totals


class Moments(NamedTuple):
    """By share: its estimate, and that estimate's variance and third moment over clusters."""

    mean: FloatArray
    variance: FloatArray
    third: FloatArray
    # Its targets, and Kish's effective number of their clusters.
    n_targets: FloatArray
    n_clusters: FloatArray

    @classmethod
    def of(cls, rows: Rows, weights: FloatArray) -> "Moments":
        """The rows' values are already multiplied by their `weights`."""
        cells, (size,) = rows.merged(weights)
        count = cells.total(size)
        mean = cells.total(cells.value) / count
        deviation = (cells.value - mean[cells.share] * size) / count[cells.share]
        n_clusters = count**2 / cells.total(size**2)
        return cls(mean, cells.total(deviation**2), cells.total(deviation**3), count, n_clusters)

    @classmethod
    def over_all(cls, rows: Rows, cluster_sizes: FloatArray) -> "Moments":
        """For shares that are each over every target, whose rows with a value of 0 are left out."""
        cells, _ = rows.merged()
        count = cluster_sizes.sum()
        mean = cells.total(cells.value) / count
        expected = mean[cells.share] * cluster_sizes[cells.cluster]

        def central(power: int) -> FloatArray:
            as_if_zero = (-mean) ** power * np.sum(cluster_sizes**power)
            change = (cells.value - expected) ** power - (-expected) ** power
            return (as_if_zero + cells.total(change)) / count**power

        sizes = (np.full(rows.n_shares, x) for x in (count, count**2 / np.sum(cluster_sizes**2)))
        return cls(mean, np.maximum(central(2), 0), central(3), *sizes)


class Limits(NamedTuple):
    estimate: FloatArray
    low: FloatArray
    high: FloatArray
    # The number of independent labelled targets that would be as informative.
    worth: FloatArray


def observed_limits(moments: Moments, mean_square: FloatArray, tail: float) -> Limits:
    """For shares whose targets are all labelled.

    Each limit is that of a beta law with the moments of the values and of one more, a 0 or a 1.
    For independent values of 0 and 1 this is Clopper and Pearson's interval.
    """
    mean, worth = moments.mean, _worth(moments, mean_square, tail)
    lower, upper = (_beta_law(mean, mean_square, worth, extra) for extra in (0, 1))
    low = np.where(mean > 0, beta_quantile(*lower, tail), 0)
    high = np.where(mean < 1, beta_quantile(*upper, 1 - tail), 1)
    return Limits(mean, np.minimum(low, mean), np.maximum(high, mean), worth)


def corrected_limits(
    moments: Moments, unseen: FloatArray, n_clusters: FloatArray, tail: float
) -> Limits:
    """For means of corrected values, whose labels fill `n_clusters` effective clusters.

    Rare residuals skew the mean, which Cornish and Fisher's expansion allows for. They may also be
    absent by chance, so no margin is under the rule of three: `unseen` is how far one would move a
    share, or has a row for down and one for up.
    """
    freedom = np.maximum(n_clusters - 1, 1)
    variance = np.maximum(moments.variance * (freedom + 1) / freedom, 1e-300)
    margin = student_quantile(n_clusters, tail) * np.sqrt(variance)
    skew = (2 * special.ndtri(tail) ** 2 + 1) / 6 * moments.third / variance
    skewed = margin + np.maximum([-skew, skew], 0)
    below, above = np.maximum(skewed, -np.log(2 * tail) * unseen)
    unseen = unseen.max(axis=0) if unseen.ndim > 1 else unseen
    estimate, has_labels = np.clip(moments.mean, 0, 1), n_clusters > 1
    low = np.where(has_labels, estimate - below, 0)
    high = np.where(has_labels, estimate + above, 1)
    worth = np.maximum(estimate * (1 - estimate), unseen) / np.maximum(variance, unseen**2)
    worth = np.where(has_labels, np.minimum(worth, moments.n_targets), n_clusters)
    return Limits(estimate, low.clip(0, 1), high.clip(0, 1), worth)


def _worth(moments: Moments, mean_square: FloatArray, tail: float) -> FloatArray:
    """The targets over their design effect, and fewer still where the clusters are few."""
    count, n_clusters = moments.n_targets, moments.n_clusters
    spread = mean_square - moments.mean**2
    freedom = np.maximum(n_clusters - 1, 1)
    with np.errstate(divide="ignore", invalid="ignore"):
        worth = spread / moments.variance * freedom / (freedom + 1)
    worth *= (special.ndtri(tail) / student_quantile(n_clusters, tail)) ** 2
    # Without variation, or with one cluster, nothing shows that a cluster's targets differ.
    is_shown = (spread > 1e-12) & (n_clusters > 1)
    return np.where(is_shown, np.clip(worth, n_clusters, count), n_clusters)


def _beta_law(
    mean: FloatArray, mean_square: FloatArray, count: FloatArray, extra: int
) -> tuple[FloatArray, FloatArray]:
    mean = np.clip((count * mean + extra) / (count + 1), 1e-12, 1 - 1e-12)
    spread = np.maximum((count * mean_square + extra) / (count + 1) - mean**2, 1e-24)
    return mean, np.maximum(mean * (1 - mean) * (count + 2) / spread - 1, count + 1)
