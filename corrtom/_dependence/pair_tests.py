"""Each pair of readers' covariance, with its interval and test."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse, special

from corrtom._core.types import FloatArray, IntArray
from corrtom._tables import views
from corrtom._tables.matrix import Answers
from corrtom._tables.table import ErrorTable
from corrtom._teams.pair_counts import PairCounts, quotient


class _Moments(NamedTuple):
    """With S a cluster's sum of products and n its shared targets: the sums of S S, S n and n n."""

    squares: FloatArray
    crossed: FloatArray
    sizes: FloatArray


def score(total: Any, observed_variance: Any, null_variance: Any) -> FloatArray:
    # The observed variance follows clusters and skew; the null one stops it from collapsing.
    return quotient(total, np.sqrt(np.maximum(observed_variance, null_variance)))


def each_pair(table: ErrorTable, level: float) -> pd.DataFrame:
    pairs = PairCounts.of(Answers.of_readers(table, ""), "A row for each pair")
    if views.has_clusters(table):
        moments = _moments_by_cluster(pairs, views.clusters(table).codes)
    else:
        moments = _moments_by_target(pairs)
    null = pairs.shared * np.multiply(*pairs.variances)
    p_unadjusted = special.ndtr(-score(pairs.covariance * pairs.shared, moments.squares, null))
    p_unadjusted[null == 0] = np.nan
    p_adjusted = _holm(p_unadjusted)
    # Centring on n shared targets keeps 1 - 1 / n of a covariance, and on all T, 1 - 1 / T.
    restored = quotient(1 - 1 / table.n_targets, 1 - 1 / pairs.shared)
    estimate = restored * pairs.covariance
    margin = restored * _margin(pairs, moments, null, level)
    return pairs.frame(
        estimate=estimate,
        conf_low=np.minimum(np.maximum(estimate - margin, -0.25), estimate),
        conf_high=np.maximum(np.minimum(estimate + margin, 0.25), estimate),
        p_value=p_adjusted,
    ).assign(p_unadjusted=p_unadjusted, p_adjusted=p_adjusted)


def _holm(p_values: FloatArray) -> FloatArray:
    """NaN stays NaN. statsmodels' version collects garbage at each call, which is slow."""
    order = np.argsort(p_values)
    n_remaining = np.count_nonzero(~np.isnan(p_values)) - np.arange(len(order))
    adjusted = np.empty_like(p_values)
    adjusted[order] = np.minimum(np.maximum.accumulate(n_remaining * p_values[order]), 1)
    return adjusted


def _margin(pairs: PairCounts, moments: _Moments, null: FloatArray, level: float) -> FloatArray:
    count = pairs.shared**2 / moments.sizes
    mean = pairs.covariance
    centred = moments.squares - 2 * mean * moments.crossed + mean**2 * moments.sizes
    # An unseen cluster's joint errors keep the interval honest where errors are rare.
    unseen = moments.sizes / pairs.shared
    spread = np.sqrt(quotient(np.maximum(centred, null) * count, count - 1) + unseen) / pairs.shared
    return special.stdtrit(np.maximum(count - 1, 1), (1 + level) / 2) * spread


def _moments_by_target(pairs: PairCounts) -> _Moments:
    a, b = pairs.rates
    squares = (
        pairs.both * (1 - 2 * a) * (1 - 2 * b)
        + pairs.wrong_a * (1 - 2 * a) * b**2
        + pairs.wrong_b * (1 - 2 * b) * a**2
        + pairs.shared * (a * b) ** 2
    )
    return _Moments(squares, pairs.covariance * pairs.shared, pairs.shared)


def _moments_by_cluster(pairs: PairCounts, clusters: IntArray) -> _Moments:
    answers = pairs.answers
    all_wrong = sparse.csr_array(answers.matrix(answers.wrong))
    all_asked = sparse.csr_array(answers.matrix(answers.total))
    by_reader = np.argsort(answers.source, kind="stable")
    entries = np.split(by_reader, np.cumsum(answers.by_source(None))[:-1])
    sums = np.empty((3, len(pairs.a)))
    for reader in np.unique(pairs.a):
        rows = slice(*np.searchsorted(pairs.a, [reader, reader + 1]))
        targets = answers.target[entries[reader]]
        cells = (pd.factorize(clusters[targets])[0], np.arange(len(targets)))
        # These sum, by cluster, over the reader's targets and over its errors.
        over_targets = sparse.csr_array((np.ones(len(targets)), cells))
        over_errors = sparse.csr_array((answers.wrong[entries[reader]], cells))
        asked = all_asked[targets][:, pairs.b[rows]]
        rate_a, rate_b = (sparse.diags_array(rates[rows]) for rates in pairs.rates)
        residual = all_wrong[targets][:, pairs.b[rows]] - asked @ rate_b
        product = over_errors @ residual - over_targets @ residual @ rate_a
        size = over_targets @ asked
        sums[:, rows] = [m.sum(axis=0) for m in (product * product, product * size, size * size)]
    return _Moments(*sums)
