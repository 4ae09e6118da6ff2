"""Theorem 1 on a sample: its gap with an interval, and a test of association."""

import math

import numpy as np
from scipy import special

from corrtom._core.types import FloatArray
from corrtom._intervals.resampling import Intervals, Resampling, mean_intervals
from corrtom._intervals.sums import summed
from corrtom._theory.episodes import Episodes
from corrtom._theory.sparse_benefits import SparseBenefit, expected
from corrtom._theory.sparse_laws import chances, sparse_law


def error_rates(episodes: Episodes, n_beliefs: int) -> FloatArray:
    """Each reader's own or, from counts, the pooled one."""
    means = episodes.wrong.mean(axis=0)
    return means if episodes.readers else np.full(n_beliefs, means[0] / n_beliefs)


def gap_interval(benefit: SparseBenefit, episodes: Episodes, settings: Resampling) -> Intervals:
    """For the mean benefit less that of independent errors at the sample's rates.

    The second is linearised in the rates, which makes the gap a mean over episodes.
    """
    count = benefit.n_beliefs
    rates = error_rates(episodes, count)
    slopes = _slopes(benefit, rates)
    intercept = expected(benefit, sparse_law(rates)) - slopes @ rates
    values = episodes.benefits(benefit) - episodes.wrong @ slopes[: episodes.wrong.shape[1]]
    ends = benefit(np.repeat([[0], [1]], count, axis=1)) - [0, slopes.sum()]
    lowest, highest = min(values.min(), *ends) - intercept, max(values.max(), *ends) - intercept
    return mean_intervals(episodes.cluster, values - intercept, settings, lowest, highest)


def _slopes(benefit: SparseBenefit, rates: FloatArray) -> FloatArray:
    """What each belief's being wrong adds to the benefit, if the others err independently."""
    slopes = np.zeros(len(rates))
    for unit in benefit.units:
        own = rates[list(unit.beliefs)]
        local = unit._replace(beliefs=tuple(range(unit.size)))
        known: dict[float, float] = {}
        for place, belief in enumerate(unit.beliefs):
            # In a unit that only counts errors, beliefs with one rate have one slope.
            if (key := own[place] if unit.is_counted else place) not in known:
                laws = (sparse_law(np.r_[own[:place], x, own[place + 1 :]]) for x in (0, 1))
                right, wrong = (unit.values @ chances(law, local) for law in laws)
                known[key] = wrong - right
            slopes[belief] += known[key]
    return slopes


def opposed(episodes: Episodes, n_beliefs: int, tail: float) -> tuple[object, ...] | None:
    """Readers whose errors have a covariance clearly below zero, which association rules out.

    That is a pair, or () for the mean over all pairs. Each has half of `tail`.
    """
    if n_beliefs < 2:
        return None
    rates = error_rates(episodes, n_beliefs)
    centred = episodes.wrong - episodes.wrong.mean(axis=0)
    # Clusters add to the variance of a product at most the lesser of its factors' design effects.
    squares = np.maximum(np.sum(centred**2, axis=0), 1e-300)
    effect = np.maximum(np.sum(summed(episodes.cluster, centred) ** 2, axis=0) / squares, 1)
    spread = rates * (1 - rates) * np.sqrt(effect * len(centred))
    limit = special.ndtri(tail / 2 / math.comb(n_beliefs, 2))
    clearest: tuple[float, tuple[object, ...]] = (limit, ())
    for p, reader in enumerate(episodes.readers[:-1]):
        z = _score(episodes, centred[:, [p]] * centred[:, p + 1 :], spread[p] * spread[p + 1 :])
        if z.min() < clearest[0]:
            clearest = z.min(), (reader, episodes.readers[p + 1 + z.argmin()])
    own_squares = episodes.wrong @ (1 - 2 * rates[: centred.shape[1]]) + rates @ rates
    over_pairs = (centred.sum(axis=1) ** 2 - own_squares)[:, None] / 2
    z = _score(episodes, over_pairs, (spread.sum() ** 2 - spread @ spread) / 2)
    return clearest[1] if clearest[1] or z[0] < special.ndtri(tail / 2) else None


def _score(episodes: Episodes, products: FloatArray, null_variance: FloatArray) -> FloatArray:
    # The observed variance follows clusters and skew; the null one stops it from collapsing.
    observed = np.sum(summed(episodes.cluster, products) ** 2, axis=0)
    return products.sum(axis=0) / np.sqrt(np.maximum(observed, null_variance) + 1e-12)
