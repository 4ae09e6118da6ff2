"""How each reader's scores stand to the truth: their bias, their error and their rank correlation."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from corrtom._core.exceptions import UnsupportedTable
from corrtom._core.types import FloatArray
from corrtom._core.wording import listing
from corrtom._intervals.limits import student_quantile, widened
from corrtom._intervals.resampling import FEW_CLUSTERS
from corrtom._intervals.shares import Moments, Rows
from corrtom._labelling.estimator import Estimator
from corrtom._labelling.shares import Terms, share_limits
from corrtom._readers.scored import (
    Scored,
    midranks,
    on_scale,
    rank_effects,
    truth_ends,
    unseen_misses,
)
from corrtom._tables.table import ErrorTable
from corrtom._tables.votes import table_votes

MEASURES = ("bias", "rmse", "correlation")
COLUMNS = [f"{measure}{part}" for measure in MEASURES for part in ("", "_low", "_high")]
_MOST_LEVELS = 7
# One target moves Spearman's correlation by at most this, over the number of targets.
_MOST_INFLUENCE = 6


def score_errors(scored: Scored, tail: float) -> pd.DataFrame:
    """`COLUMNS`, with a row per source."""
    return _measures(scored, _ranks(scored, scored.score), tail)


def overall_errors(scored: Scored, tail: float) -> pd.DataFrame:
    """One such row for all the answers, of which each is ranked among its own reader's."""
    return _measures(scored.pooled(), _ranks(scored, scored.score), tail)


def _mean_limits(scored: Scored, values: FloatArray, ends: Any, tail: float) -> FloatArray:
    """Rows for each source's mean and its limits, where a value not yet seen may lie at its `ends`."""
    source, (lowest, highest) = scored.source.codes, ends
    width = highest - lowest
    shares = (values - lowest[source]) / np.where(width > 0, width, 1)[source]
    terms = Terms(source, scored.target, 0 * shares, shares, len(scored.source)).by_target()
    return on_scale(share_limits(scored.estimator, terms, tail), lowest, width)


def scores_by_truth(scored: Scored | None) -> pd.DataFrame:
    """A row per source and level of the truth: the mean of its scores there, and their spread."""
    if scored is None:
        return pd.DataFrame(columns=["reader", "truth", "score", "spread", "n_answers"])
    truth = scored.truth
    distinct, level = np.unique(truth, return_inverse=True)
    if len(distinct) > _MOST_LEVELS:
        level = np.rint((truth - distinct[0]) / np.ptp(distinct) * (_MOST_LEVELS - 1)).astype(int)
    keys = scored.source.codes.astype(np.int64) * _MOST_LEVELS + level
    keys, cell = np.unique(keys, return_inverse=True)

    def mean(values: FloatArray) -> FloatArray:
        return np.bincount(cell, scored.weight * values) / np.bincount(cell, scored.weight)

    score = mean(scored.score)
    columns = {
        "reader": scored.source.labels[keys // _MOST_LEVELS],
        "truth": mean(truth),
        "score": score,
        "spread": np.sqrt(mean((scored.score - score[cell]) ** 2)),
        "n_answers": np.bincount(cell),
    }
    return pd.DataFrame(columns)


def range_notes(scored: Scored) -> Iterator[str]:
    """Names the readers who seem to use another scale than the truth's."""
    if table_votes(scored.estimator.table).scale.truth_is_verdict:
        return
    lowest, highest = scored.truth.min(), scored.truth.max()
    is_outside = (scored.score < lowest) | (scored.score > highest)
    is_wider = np.ptp(scored.extremes(scored.score), axis=0) > 2 * (highest - lowest)
    is_busy = scored.total(np.ones(len(is_outside))) >= FEW_CLUSTERS
    if (is_apart := is_busy & (is_wider | (scored.mean(1.0 * is_outside) > 0.5))).any():
        own = scored.score[is_apart[scored.source.codes]]
        yield (
            f"The scores of {listing(scored.source.labels[is_apart], 5)} run from {own.min():g} to "
            f"{own.max():g}, and the truths from {lowest:g} to {highest:g}. If those are different "
            "scales, distances from the truth mostly measure that. fit_vote() allows for it."
        )


def reversed_readers(table: ErrorTable) -> pd.Index:
    """Those whose scores clearly fall as the truth rises, by Bonferroni's correction."""
    try:
        scored = Scored.of(Estimator.of(table))
    except UnsupportedTable:
        return pd.Index([])
    high = _correlations(scored, _ranks(scored, scored.score), 0.01 / len(scored.source))[2]
    return scored.source.labels[high < 0]


def _measures(scored: Scored, ranks: FloatArray, tail: float) -> pd.DataFrame:
    distances = np.full((6, len(scored.source)), np.nan)
    if scored.has_distances:
        residual = scored.score - scored.truth
        ends = _residual_ends(scored, residual)
        squares = _mean_limits(scored, residual**2, [0 * ends[0], np.max(ends**2, axis=0)], tail)
        distances = np.vstack([_mean_limits(scored, residual, ends, tail), np.sqrt(squares)])
    rows = np.vstack([distances, _correlations(scored, ranks, tail)])
    return pd.DataFrame(rows.T, columns=COLUMNS)


def _residual_ends(scored: Scored, residual: FloatArray) -> FloatArray:
    """By source: the extremes that it has shown, or those that the labels could have missed."""
    votes, seen = table_votes(scored.estimator.table), scored.extremes(residual)
    n_clusters = _moments(scored, residual).n_clusters
    is_unsure = (n_clusters < FEW_CLUSTERS / 2) | (seen[0] == seen[1]) | (scored.n_passed_over > 0)
    lowest, highest = truth_ends(votes, bool(is_unsure.all()))
    bias, reach = scored.mean(residual), unseen_misses(scored)
    seen = np.array([np.fmin(seen[0], bias - reach[0]), np.fmax(seen[1], bias + reach[1])])
    least, most = scored.extremes(scored.score)
    return np.where(
        is_unsure, [np.fmin(least, lowest) - highest, np.fmax(most, highest) - lowest], seen
    )


def _ranks(scored: Scored, values: FloatArray) -> FloatArray:
    return midranks(values, scored.weight, scored.source.codes)


def _standardised(scored: Scored, values: FloatArray) -> tuple[FloatArray, FloatArray]:
    """With each row's divisor. NaN for a source whose values are all one."""
    centred = values - scored.mean(values)[scored.source.codes]
    spread = np.sqrt(scored.mean(centred**2))
    spread = np.where(spread > 1e-9, spread, np.nan)[scored.source.codes]
    return centred / spread, spread


def _moments(scored: Scored, values: FloatArray, unit: Any = None) -> Moments:
    unit = scored.estimator.cluster[scored.target] if unit is None else unit
    rows = Rows(scored.source.codes, unit, scored.weight * values, len(scored.source))
    return Moments.of(rows, scored.weight)


def _correlations(scored: Scored, ranks: FloatArray, tail: float) -> FloatArray:
    """Spearman's, with Fisher's interval widened by what one more target could do."""
    source, true_ranks = scored.source.codes, _ranks(scored, scored.truth)
    (x, x_spread), (y, y_spread) = (_standardised(scored, each) for each in (ranks, true_ranks))
    rho = scored.mean(x * y).clip(-1, 1)
    influence = x * y - rho[source] * (x**2 + y**2) / 2
    share = scored.weight / scored.total(scored.weight)[source]
    for own, other, spread in (x, y, x_spread), (y, x, y_spread):
        slopes = np.nan_to_num(share * (other - rho[source] * own) / spread)
        influence += rank_effects(np.nan_to_num(own), slopes, source)
    moments, n = _moments(scored, influence), _moments(scored, influence, scored.target).n_clusters
    inside = rho.clip(-1 + 1e-9, 1 - 1e-9)
    variance = np.maximum(moments.variance / (1 - inside**2) ** 2, 1 / np.maximum(n - 3, 1e-9))
    margin = student_quantile(moments.n_clusters, tail) * np.sqrt(variance)
    low, high = np.tanh([np.arctanh(inside) - margin, np.arctanh(inside) + margin])
    a, b = scored.extremes(x)[:, None], scored.extremes(y)[None]
    moved = ((n * rho + a * b) / np.sqrt((n + a**2) * (n + b**2))).reshape(4, -1)
    low = widened(rho, low, high, rho - moved.min(axis=0))[0]
    high = widened(rho, low, high, moved.max(axis=0) - rho)[1]
    unknown = _MOST_INFLUENCE * scored.n_passed_over / scored.estimator.accounts[0].weight.sum()
    unknown += 2 * (moments.n_clusters < 2)
    return np.clip([rho, low - unknown, high + unknown], -1, 1)
