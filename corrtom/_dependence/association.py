"""Whether readers' errors are positively associated at all."""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse, special

from corrtom._core.conclusions import Conclusion
from corrtom._core.exceptions import UnsupportedTable, undefined
from corrtom._core.results import Result
from corrtom._core.types import BoolArray, FloatArray, IntArray, Seed
from corrtom._core.wording import estimate_text, facts_text, number, p_text, paragraph, sample_text
from corrtom._intervals.limits import student_quantile
from corrtom._intervals.resampling import Resampling, design_effect, intervals
from corrtom._intervals.sums import Sums, Unseen
from corrtom._labelling.notes import table_notes
from corrtom._tables import views
from corrtom._tables.labels import Coded
from corrtom._tables.long import as_errors
from corrtom._tables.matrix import Answers, batches
from corrtom._tables.table import ErrorTable
from corrtom._teams.pair_counts import PairCounts, quotient


@dataclass(frozen=True)
class Products:
    """For each target with two answers, sums over its pairs of readers."""

    answers: Answers
    is_shared: BoolArray
    clusters: IntArray
    n_pairs: FloatArray
    # Of the products of errors less their readers' rates, and of those products' null variances.
    product: FloatArray
    variance: FloatArray

    @classmethod
    def of(cls, table: ErrorTable, exchangeable: bool) -> "Products":
        is_shared = views.counts(table).total > 1
        if not is_shared.any():
            raise UnsupportedTable("No target has two answers, so there is no pair to compare.")
        if exchangeable or views.is_counts(table):
            everyone = Coded(np.zeros(table.n_targets, dtype=np.int32), pd.RangeIndex(1))
            answers = Answers.of(np.arange(table.n_targets), everyone, *views.counts(table))
        else:
            answers = Answers.of_sources(table, "")
        is_counted = is_shared[answers.target]
        errors = answers.by_source(answers.wrong * is_counted)
        answered = answers.by_source(answers.total * is_counted)
        rate = (errors / np.maximum(answered, 1))[answers.source]
        right = answers.total - answers.wrong

        def over_pairs(if_wrong: Any, if_right: Any) -> FloatArray:
            total = answers.by_target(answers.wrong * if_wrong + right * if_right)
            squares = answers.by_target(answers.wrong * if_wrong**2 + right * if_right**2)
            return ((total**2 - squares) / 2)[is_shared]

        spread = rate * (1 - rate)
        return cls(
            answers,
            is_shared,
            clusters=views.clusters(table).take(is_shared).codes,
            n_pairs=over_pairs(1.0, 1.0),
            product=over_pairs(1 - rate, -rate),
            variance=over_pairs(spread, spread),
        )

    def z(self) -> float:
        sums = np.bincount(self.clusters, self.product)
        if self.variance.sum() < 1e-14 or len(sums) < 2:
            return math.nan
        total, variance = sums.sum(), self.variance.sum()
        z = float(_score(total, np.sum(sums**2), variance))
        if total <= 0 or len(sums) < len(self.clusters):
            return z
        # A few targets with many readers swamp the observed variance. Without clusters the null
        # one is exact, and Cantelli's bound on it holds at any skew.
        return max(z, float(-special.ndtri(variance / (variance + total**2))))

    def covariance(self) -> Sums:
        kept = self._part_kept()
        # Targets that all miss, and that split the readers, stand for those not yet seen.
        pairs = self.n_pairs.mean()
        rate = self.answers.wrong.sum() / self.answers.total.sum()
        products = pairs * np.array([max(rate, 1 - rate) ** 2, -0.25 / np.sqrt(pairs)])
        return Sums.by_cluster(
            self.clusters,
            {"pairs": self.n_pairs, "products": self.product},
            lambda sums: [sums.products / sums.pairs / kept],
            Unseen(design_effect(self.clusters, self.product), pairs=pairs, products=products),
        )

    def _part_kept(self) -> float:
        """The part of a covariance that survives centring each reader on its own answers.

        For readers with n_a and n_b answers, n_ab of them shared, it is
        1 - 1 / n_a - 1 / n_b + n_ab / (n_a n_b). This is the mean over pairs, relative to the
        1 - 1 / T of a complete table.
        """
        answers, n_targets = self.answers, len(self.clusters)
        if n_targets < 2 or len(answers.source) == answers.n_targets * answers.n_sources:
            return 1.0
        total = answers.total * self.is_shared[answers.target]
        answered = np.maximum(answers.by_source(total), 1)[answers.source]
        own_share = total**2 / answered
        partners = answers.by_target(total)[answers.target] - 1
        overlap = _squared_gram(answers.matrix(total / np.sqrt(answered))) - own_share.sum()
        kept = 1 - (partners @ own_share - overlap / 2) / self.n_pairs.sum()
        return kept / (1 - 1 / n_targets) if kept > 1e-9 else math.nan


def _squared_gram(matrix: Any) -> float:
    """The sum of the squared entries of M'M, which is that of MM' too."""
    if sparse.issparse(matrix):
        work = [np.sum((matrix != 0).sum(axis=axis) ** 2.0) for axis in (0, 1)]
        rows = sparse.csr_array(matrix if work[0] < work[1] else matrix.T)
        columns = sparse.csr_array(rows.T)
        width = min(work) / rows.shape[0]
    else:
        rows = min(matrix, matrix.T, key=len)
        columns, width = rows.T, len(rows)
    products = (rows[batch] @ columns for batch in batches(rows.shape[0], width))
    return float(sum((product * product).sum() for product in products))


class AssociationTest(Result):
    """The result of `association_test`; `estimate` is the mean covariance."""

    _glance = """
        estimate conf_low conf_high statistic p_value exchangeable n_targets n_clusters
        confidence_level n_resamples
    """

    estimate: float
    conf_low: float
    conf_high: float
    statistic: float
    p_value: float
    exchangeable: bool
    n_targets: int
    n_clusters: int
    confidence_level: float
    n_resamples: int
    _table: ErrorTable

    def _tidy(self) -> pd.DataFrame:
        if views.has_named_readers(self._table) and not self.exchangeable:
            return _each_pair(self._table, self.confidence_level)
        own = ["estimate", "conf_low", "conf_high", "p_value", "n_targets"]
        row = {"reader_a": None, "reader_b": None, **{name: getattr(self, name) for name in own}}
        return pd.DataFrame([row]).assign(p_unadjusted=self.p_value, p_adjusted=self.p_value)

    def _meaning(self) -> str:
        if math.isnan(self.p_value):
            return "These data cannot show whether the readers' errors go together."
        if rejects(self):
            return Conclusion(
                "association_test.positive",
                "The readers err on the same targets more often than chance explains.",
            )
        return "These data do not show that the readers err on the same targets."

    def _text(self) -> list[str]:
        facts = {
            "mean covariance": estimate_text(self),
            "z": f"{number(self.statistic)} ({p_text(self.p_value)}, one-sided)",
            "targets": sample_text(self.n_targets, self.n_clusters),
        }
        who = "exchangeable readers" if self.exchangeable else "readers"
        title = f"Association test against independent {who}"
        return [title, facts_text(facts), paragraph(self._meaning())]


def rejects(test: Any) -> bool:
    """Whether a test's result has a p-value within its own level."""
    return bool(test.p_value <= 1 - test.confidence_level)


def association_test(
    errors: Any,
    *,
    exchangeable: bool = False,
    n_resamples: int = 2000,
    confidence_level: float = 0.95,
    rng: Seed = None,
) -> AssociationTest:
    """A one-sided test of independent readers against a positive mean covariance of errors.

    The p-value is that of a score test on the clusters' sums.

    Parameters
    ----------
    errors
        An ErrorTable, or anything that `as_errors` takes.
    exchangeable
        Centre each reader on the pooled error rate, as for counts, and not on its own.

    Returns
    -------
    AssociationTest
        `estimate` is the mean covariance over every pair of answers to one target, restored for
        what centring removes from readers with few answers. `tidy` gives each pair's covariance, a
        normal interval, `p_unadjusted`, and `p_adjusted` (also `p_value`) by Holm's method.

    Examples
    --------
    >>> import corrtom as ct
    >>> ct.association_test(ct.datasets.load_example("digits"), rng=0).p_value < 0.001
    True
    """
    settings = Resampling.checked(n_resamples, confidence_level, rng)
    table = as_errors(errors)
    products = Products.of(table, exchangeable)
    limits = intervals(products.covariance(), settings)
    z = products.z()
    notes = (*limits.notes, *products.answers.unpaired_notes(), *table_notes(table))
    if math.isnan(z) and limits.n_clusters > 1:
        notes += (undefined("No two readers are each sometimes right and sometimes wrong."),)
    return AssociationTest(
        **limits.fields(),
        statistic=z,
        p_value=float(special.ndtr(-z)),
        exchangeable=bool(exchangeable) or views.is_counts(table),
        n_targets=len(products.clusters),
        n_clusters=limits.n_clusters,
        **settings.fields(),
        notes=notes,
        _table=table,
    )


class _Moments(NamedTuple):
    """With S a cluster's sum of products and n its shared targets: the sums of S S, S n and n n."""

    squares: FloatArray
    crossed: FloatArray
    sizes: FloatArray


def _score(total: Any, observed_variance: Any, null_variance: Any) -> FloatArray:
    # The observed variance follows clusters and skew; the null one stops it from collapsing.
    return quotient(total, np.sqrt(np.maximum(observed_variance, null_variance)))


def _each_pair(table: ErrorTable, level: float) -> pd.DataFrame:
    pairs = PairCounts.of(Answers.of_readers(table, ""), "A row for each pair")
    if views.has_clusters(table):
        moments = _moments_by_cluster(pairs, views.clusters(table).codes)
    else:
        moments = _moments_by_target(pairs)
    null = pairs.shared * np.multiply(*pairs.variances)
    p_unadjusted = special.ndtr(-_score(pairs.covariance * pairs.shared, moments.squares, null))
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
    return student_quantile(count, (1 - level) / 2) * spread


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
