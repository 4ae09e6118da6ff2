"""Theorem 1 on a sample: its gap with an interval, and a test of association."""

import math

import numpy as np
from scipy import special

from corrtom._core.types import FloatArray
from corrtom._intervals.resampling import Resampling
from corrtom._intervals.sums import summed
from corrtom._theory.episodes import Episodes, Span
from corrtom._theory.parts import Part
from corrtom._theory.patterns import subset_sums
from corrtom._theory.sparse_benefits import SparseBenefit, expected
from corrtom._theory.sparse_laws import chances, sparse_law


def error_rates(episodes: Episodes, n_beliefs: int) -> FloatArray:
    """Each reader's own or, from counts, the pooled one."""
    means = episodes.wrong.mean(axis=0)
    return means if episodes.readers else np.full(n_beliefs, means[0] / n_beliefs)


def gap_interval(benefit: SparseBenefit, episodes: Episodes, settings: Resampling) -> Span:
    """For the mean benefit less that of independent errors at the sample's rates.

    The second is linearised in the rates, which makes the gap a mean over episodes.
    """
    rates = error_rates(episodes, benefit.n_beliefs)
    slopes, bounds = np.zeros(len(rates)), np.full(2, benefit.base)
    for unit in benefit.units:
        own = _slopes(unit, rates[list(unit.beliefs)])
        slopes[list(unit.beliefs)] += own
        bounds += _bounds_less_slopes(unit, own)
    intercept = expected(benefit, sparse_law(rates)) - slopes @ rates
    values = episodes.benefits(benefit) - episodes.wrong @ slopes[: episodes.wrong.shape[1]]
    return episodes.interval(values - intercept, bounds - intercept, settings)


def _slopes(unit: Part, rates: FloatArray) -> FloatArray:
    """What each belief's being wrong adds to the unit, if the others err independently."""
    local = unit._replace(beliefs=tuple(range(unit.size)))

    def slope(place: int) -> float:
        laws = (sparse_law(np.r_[rates[:place], x, rates[place + 1 :]]) for x in (0, 1))
        right, wrong = (unit.values @ chances(law, local) for law in laws)
        return float(wrong - right)

    # In a unit that only counts errors, beliefs with one rate have one slope.
    kinds = rates if unit.is_counted else np.arange(unit.size)
    _, places, kind = np.unique(kinds, return_index=True, return_inverse=True)
    return np.array([slope(place) for place in places])[kind]


def _bounds_less_slopes(unit: Part, slopes: FloatArray) -> tuple[float, float]:
    """The least and greatest value of the unit, less the slopes of its wrong beliefs."""
    if unit.is_counted:
        least, most = (np.cumsum([0, *x]) for x in (np.sort(slopes), np.sort(slopes)[::-1]))
    else:
        terms = np.zeros(len(unit.values))
        terms[1 << np.arange(unit.size)] = slopes
        least = most = subset_sums(terms)
    return (unit.values - most).min(), (unit.values - least).max()


def opposed(episodes: Episodes, n_beliefs: int, tail: float) -> tuple[object, ...] | None:
    """Readers whose errors have a covariance clearly below zero, which association rules out.

    That is a pair, or () for the mean over all pairs. Each has half of `tail`.
    """
    if n_beliefs < 2:
        return None
    rates = error_rates(episodes, n_beliefs)
    centred = episodes.wrong - episodes.wrong.mean(axis=0)
    # A product's design effect is taken as the geometric mean of its factors', which errs high.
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
