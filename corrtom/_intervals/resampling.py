"""Intervals for statistics that are functions of sums over clusters.

Each cluster is reduced to a row of totals, so a batch of replicates is one matrix product.
docs/methods/redundancy.md describes the default method and the reasons for its parts.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse, special

from corrtom._core import checks
from corrtom._core.exceptions import undefined, unreliable
from corrtom._core.hashing import examples, hashed, signatures
from corrtom._core.types import FloatArray, IntArray, Seed
from corrtom._intervals.sums import Sums, Unseen, summed

METHODS = ("bayes", "percentile", "bca")
FEW_CLUSTERS = 20
# Beyond this many distinct clusters, they are merged at random into as many larger ones. That
# leaves the variance unbiased, and adds less noise to a limit than 2,000 resamples have anyway.
_MAX_ROWS = 4096
_BATCH_CELLS = 2_000_000


@dataclass(frozen=True)
class Resampling:
    """The checked settings of an interval."""

    method: str
    n_resamples: int
    confidence_level: float
    rng: np.random.Generator

    @classmethod
    def checked(
        cls, n_resamples: int, confidence_level: float, rng: Seed, method: str = "bayes"
    ) -> "Resampling":
        return cls(
            checks.one_of("method", method, METHODS),
            checks.whole_number("n_resamples", n_resamples, 10, 10_000_000),
            checks.open_probability("confidence_level", confidence_level),
            checks.generator(rng),
        )

    @property
    def tail(self) -> float:
        return (1 - self.confidence_level) / 2

    def fields(self) -> dict[str, Any]:
        return {"n_resamples": self.n_resamples, "confidence_level": self.confidence_level}


@dataclass(frozen=True)
class Intervals:
    estimate: FloatArray
    low: FloatArray
    high: FloatArray
    n_clusters: int
    notes: tuple[str, ...]
    # Without pseudo-clusters; None where there is no interval.
    replicates: FloatArray | None = None

    def only(self, *statistics: int) -> "Intervals":
        estimate, low, high = np.array([self.estimate, self.low, self.high])[:, statistics]
        replicates = None if self.replicates is None else self.replicates[:, statistics]
        return Intervals(estimate, low, high, self.n_clusters, self.notes, replicates)

    def standard_errors(self) -> FloatArray:
        with np.errstate(invalid="ignore"):
            return (
                np.nan * self.estimate if self.replicates is None else self.replicates.std(axis=0)
            )

    def standard_error(self, index: int) -> float:
        return float(self.standard_errors()[index])

    def fields(self, index: int = 0) -> dict[str, Any]:
        return {
            "estimate": float(self.estimate[index]),
            "conf_low": float(self.low[index]),
            "conf_high": float(self.high[index]),
        }


def design_effect(clusters: IntArray, values: FloatArray) -> float:
    """How many rows move as one, between 1 and the average cluster."""
    average = len(clusters) / np.count_nonzero(np.bincount(clusters))
    if average == 1 or np.ptp(values) == 0:
        return float(average)
    residuals = values - values.mean()
    effect = np.sum(np.bincount(clusters, residuals) ** 2) / np.sum(residuals**2)
    return float(np.clip(effect, 1, average))


def design_effects(clusters: IntArray, columns: FloatArray) -> FloatArray:
    if np.bincount(clusters).max() == 1:
        return np.ones(columns.shape[1])
    return np.array([design_effect(clusters, values) for values in columns.T])


def effective_clusters(sizes: FloatArray) -> float:
    """The number of equal clusters that would give the same precision."""
    return float(sizes.sum() ** 2 / np.sum(sizes**2))


def cluster_notes(sizes: FloatArray) -> tuple[str, ...]:
    n_clusters, noun = len(sizes), "target" if sizes.max() == 1 else "cluster"
    if n_clusters == 1:
        return (undefined(f"One {noun} cannot show how results vary, so there is no interval."),)
    if n_clusters < FEW_CLUSTERS:
        message = (
            f"With only {n_clusters} {noun}s (fewer than {FEW_CLUSTERS}) the interval is rough."
        )
        return (unreliable(message),)
    if (effective := effective_clusters(sizes)) < FEW_CLUSTERS / 2:
        return (
            unreliable(
                f"A few large clusters hold most of the targets, so the {n_clusters:,} count "
                f"as about {effective:.0f} and the interval is rough."
            ),
        )
    return ()


def small_sample_tail(tail: float, sizes: FloatArray) -> float:
    """Widen as Student's t does, and undo the Dirichlet weights' shrinking of the variance."""
    count = max(effective_clusters(sizes), 2.0)
    quantile = special.stdtrit(count - 1, tail) * np.sqrt((count + 1) / (count - 1))
    return float(special.ndtr(quantile))


def intervals(
    sums: Sums,
    settings: Resampling,
    *,
    labels: FloatArray | None = None,
    weights: FloatArray | None = None,
) -> Intervals:
    """Where only some targets are labelled, those set how small the sample is.

    `labels` then counts them, in each cluster that has any, and `weights` sums their weights.
    """
    estimate = sums.estimates()
    sizes = _dense(sums.totals[:, [0]]).ravel() if labels is None else labels
    notes = cluster_notes(sizes)
    low, high = np.full((2, len(estimate)), np.nan)
    replicates = None
    if len(sizes) > 1:
        if settings.method == "bayes":
            draws = dirichlet_replicates(sums, settings)
            tail = small_sample_tail(settings.tail, sizes if weights is None else weights)
            low, high = hull(draws, tail)
            replicates = draws[0]
        else:
            (low, high), replicates = _classical_limits(sums, estimate, settings)
            low, high, flat_notes = without_flat(low, high)
            notes += flat_notes
    # An undefined estimate has no interval; any other lies inside its own.
    low, high = np.minimum(low, estimate), np.maximum(high, estimate)
    return Intervals(estimate, low, high, len(sizes), notes, replicates)


def mean_intervals(
    clusters: IntArray,
    values: FloatArray,
    settings: Resampling,
    lowest: float = 0,
    highest: float = 1,
) -> Intervals:
    """For the mean of bounded values, with half a pseudo-cluster at each bound."""
    unseen = Unseen(design_effect(clusters, values), total=[lowest, highest])
    sums = Sums.by_cluster(clusters, {"total": values}, lambda t: [t.total / t.n], unseen)
    return intervals(sums, settings)


def crossed_intervals(
    first: Sums,
    second: Sums,
    combine: Callable[[FloatArray, FloatArray], FloatArray],
    settings: Resampling,
) -> Intervals:
    """For a function of two independent samples. Only the first has pseudo-clusters."""
    estimate = combine(first.estimates()[None], second.estimates()[None])[0]
    sizes = min((_dense(x.totals[:, [0]]).ravel() for x in (first, second)), key=effective_clusters)
    low, high = np.full((2, len(estimate)), np.nan)
    if len(sizes) > 1:
        (others,) = dirichlet_replicates(second, settings)
        draws = [combine(own, others) for own in dirichlet_replicates(first, settings)]
        low, high = hull(draws, small_sample_tail(settings.tail, sizes))
    low, high = np.minimum(low, estimate), np.maximum(high, estimate)
    return Intervals(estimate, low, high, len(sizes), cluster_notes(sizes))


def dirichlet_replicates(
    sums: Sums, settings: Resampling, repeats: IntArray | None = None
) -> list[FloatArray]:
    """Replicates without pseudo-clusters, then with each set of them.

    `repeats` says how many clusters each row stands for, where the rows are already distinct.
    """
    rows, counts = (
        _reduced(sums.totals, settings.rng) if repeats is None else (sums.totals, repeats)
    )
    draws: list[list[FloatArray]] = [[] for _ in range(1 + len(sums.priors))]
    for size in _batches(settings.n_resamples, max(rows.shape)):
        shape = (size, len(counts))
        weights = (
            settings.rng.standard_exponential(shape)
            if counts.max() == 1
            else settings.rng.standard_gamma(counts, shape)
        )
        totals = weights @ rows
        draws[0].append(sums.at(totals))
        for batches, (pseudo, weight) in zip(draws[1:], sums.priors, strict=True):
            extra = settings.rng.standard_gamma(weight, (size, len(pseudo))) @ pseudo
            batches.append(sums.at(totals + extra))
    return [np.concatenate(batches) for batches in draws]


def hull(draws: list[FloatArray], tail: float) -> tuple[FloatArray, FloatArray]:
    limits = np.array([quantiles(replicates, tail, 1 - tail) for replicates in draws])
    return np.fmin.reduce(limits[:, 0]), np.fmax.reduce(limits[:, 1])


def quantiles(replicates: FloatArray, lower: Any, upper: Any) -> FloatArray:
    """Order statistics of each column, ignoring NaN. Infinities rule out interpolation."""
    ordered = np.sort(replicates, axis=0)
    count = np.count_nonzero(~np.isnan(ordered), axis=0)
    ranks = np.array([np.floor(lower * (count + 1) + 1e-9), np.ceil(upper * (count + 1) - 1e-9)])
    positions = np.clip(np.nan_to_num(ranks) - 1, 0, np.maximum(count - 1, 0)).astype(int)
    return np.take_along_axis(ordered, positions, axis=0)


def bca_levels(
    replicates: FloatArray, estimate: Any, jackknife: FloatArray, counts: FloatArray, tail: float
) -> FloatArray:
    """Efron's bias-corrected and accelerated levels; `counts` repeats the jackknife's rows."""
    with np.errstate(divide="ignore", invalid="ignore"):
        below = np.sum(replicates < estimate, axis=0) + np.sum(replicates <= estimate, axis=0)
        defined = np.sum(~np.isnan(replicates), axis=0)
        bias = special.ndtri(np.clip(below, 1, 2 * defined - 1) / (2 * defined))
        influence = np.average(jackknife, axis=0, weights=counts) - jackknife
        skew = np.nan_to_num(counts @ influence**3 / (6 * (counts @ influence**2) ** 1.5))
        shifted = bias + special.ndtri([[tail], [1 - tail]])
        return special.ndtr(bias + shifted / np.maximum(1 - skew * shifted, 0))


def without_flat(
    low: FloatArray, high: FloatArray
) -> tuple[FloatArray, FloatArray, tuple[str, ...]]:
    """Resamples that all agree show that the method has failed, not that the value is certain."""
    flat = np.isclose(low, high, rtol=1e-12, atol=0)
    if not flat.any():
        return low, high, ()
    message = "Nearly every resample gives the same value, so this method yields no interval."
    return np.where(flat, np.nan, low), np.where(flat, np.nan, high), (undefined(message),)


def merged_at_random(totals: Any, n_rows: int, rng: np.random.Generator) -> Any:
    """The clusters' totals, merged at random into this many rows if there are more."""
    n_clusters = totals.shape[0]
    if n_clusters <= n_rows:
        return totals
    return summed(rng.permutation(n_clusters) % n_rows, totals)


def distinct_clusters(
    clusters: IntArray, kind: IntArray, rng: np.random.Generator
) -> tuple[Any, IntArray]:
    """Few rows of targets by kind that resample like the clusters, and how many each stands for."""
    rows = sparse.csr_array((np.ones(len(kind)), (clusters, kind)))
    alike, distinct = pd.factorize(signatures(clusters, hashed(kind), rows.shape[0]), sort=True)
    if len(distinct) <= _MAX_ROWS:
        return rows[examples(alike)], np.bincount(alike)
    return merged_at_random(rows[np.argsort(alike)], _MAX_ROWS, rng), np.ones(_MAX_ROWS, int)


def _classical_limits(
    sums: Sums, estimate: FloatArray, settings: Resampling
) -> tuple[FloatArray, FloatArray]:
    rows, counts = _reduced(sums.totals, settings.rng)
    shares = counts / counts.sum()
    replicates = np.concatenate(
        [
            sums.at(settings.rng.multinomial(int(counts.sum()), shares, size).astype(float) @ rows)
            for size in _batches(settings.n_resamples, max(rows.shape))
        ]
    )
    if settings.method == "percentile":
        return quantiles(replicates, settings.tail, 1 - settings.tail), replicates
    whole, step = counts @ rows, max(1, _BATCH_CELLS // rows.shape[1])
    jackknife = np.concatenate(
        [sums.at(whole - _dense(rows[i : i + step])) for i in range(0, len(counts), step)]
    )
    levels = bca_levels(replicates, estimate, jackknife, counts, settings.tail)
    return quantiles(replicates, *levels), replicates


def _reduced(totals: Any, rng: np.random.Generator) -> tuple[Any, FloatArray]:
    """Few rows that resample like all the clusters, and how many clusters each stands for."""
    if not sparse.issparse(totals):
        kinds = pd.factorize(hashed(*totals.T))[0]
        counts = np.bincount(kinds)
        if len(counts) <= _MAX_ROWS:
            example = examples(kinds)
            # Sorted, so that the order of the user's rows cannot change the draws.
            order = np.lexsort(totals[example].T)
            return totals[example[order]], counts[order].astype(float)
    totals = merged_at_random(totals, _MAX_ROWS, rng)
    if sparse.issparse(totals) and totals.nnz > 0.02 * np.prod(totals.shape):
        totals = totals.toarray()
    return totals, np.ones(totals.shape[0])


def _batches(count: int, width: int) -> Iterator[int]:
    size = max(1, _BATCH_CELLS // width)
    return (min(size, count - done) for done in range(0, count, size))


def _dense(matrix: Any) -> FloatArray:
    return matrix.toarray() if sparse.issparse(matrix) else matrix
