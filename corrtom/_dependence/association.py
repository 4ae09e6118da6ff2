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
from corrtom._core.wording import facts_text, interval, number, p_text, paragraph, sample_text
from corrtom._dependence.pair_tests import each_pair, score
from corrtom._intervals.resampling import Resampling, design_effect, intervals
from corrtom._intervals.sums import Sums, cluster_totals
from corrtom._labelling.strata import selection_notes
from corrtom._tables import views
from corrtom._tables.labels import Coded
from corrtom._tables.long import as_errors
from corrtom._tables.matrix import Answers
from corrtom._tables.table import ErrorTable

_BATCH_CELLS = 4_000_000


class _Totals(NamedTuple):
    targets: FloatArray
    pairs: FloatArray
    products: FloatArray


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
        z = float(score(total, np.sum(sums**2), variance))
        if total <= 0 or len(sums) < len(self.clusters):
            return z
        # A few targets with many readers swamp the observed variance. Without clusters the null
        # one is exact, and Cantelli's bound on it holds at any skew.
        return max(z, float(-special.ndtri(variance / (variance + total**2))))

    def covariance(self) -> Sums:
        kept = self._part_kept()
        totals = _Totals(*cluster_totals(self.clusters, [self.n_pairs, self.product]).T)
        # Targets that all miss, and that split the readers, stand for those not yet seen.
        count = design_effect(self.clusters, self.product)
        pairs = np.full(2, count * self.n_pairs.mean())
        rate = self.answers.wrong.sum() / self.answers.total.sum()
        split = -0.25 / np.sqrt(self.n_pairs.mean())
        unseen = _Totals(np.full(2, count), pairs, pairs * [max(rate, 1 - rate) ** 2, split])
        return Sums.of(totals, lambda sums: [sums.products / sums.pairs / kept], (unseen, 0.5))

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
        step = max(1, int(_BATCH_CELLS * rows.shape[0] / min(work)))
    else:
        rows = min(matrix, matrix.T, key=len)
        columns, step = rows.T, max(1, _BATCH_CELLS // len(rows))
    batches = (rows[start : start + step] @ columns for start in range(0, rows.shape[0], step))
    return float(sum((batch * batch).sum() for batch in batches))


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
            return each_pair(self._table, self.confidence_level)
        own = ["estimate", "conf_low", "conf_high", "p_value", "n_targets"]
        row = {"reader_a": None, "reader_b": None, **{name: getattr(self, name) for name in own}}
        return pd.DataFrame([row]).assign(p_unadjusted=self.p_value, p_adjusted=self.p_value)

    @property
    def _is_clear(self) -> bool:
        return self.p_value <= 1 - self.confidence_level

    def _meaning(self) -> str:
        if math.isnan(self.p_value):
            return "These data cannot show whether the readers' errors go together."
        if self._is_clear:
            return Conclusion(
                "association_test.positive",
                "The readers err on the same targets more often than chance explains.",
            )
        return "These data do not show that the readers err on the same targets."

    def _text(self) -> list[str]:
        limits = interval(self.conf_low, self.conf_high, self.confidence_level)
        facts = {
            "mean covariance": f"{number(self.estimate)} ({limits})",
            "z": f"{number(self.statistic)} ({p_text(self.p_value)}, one-sided)",
            "targets": sample_text(self.n_targets, self.n_clusters),
        }
        who = "exchangeable readers" if self.exchangeable else "readers"
        title = f"Association test against independent {who}"
        return [title, facts_text(facts), paragraph(self._meaning())]


def association_test(
    errors: Any,
    *,
    exchangeable: bool = False,
    n_resamples: int = 2000,
    confidence_level: float = 0.95,
    rng: Seed = None,
) -> AssociationTest:
    """A one-sided test of independent readers against a positive mean covariance of errors.

    Each reader is centred on its own error rate, or with `exchangeable` (and for counts) on the
    pooled one. The p-value is that of a score test on the clusters' sums.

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
    notes = (*limits.notes, *selection_notes(table))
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
