"""Readers or models by accuracy, each pair compared on the targets that both answered."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from scipy import sparse

from corrtom._core.exceptions import UnsupportedTable
from corrtom._core.types import FloatArray, IntArray
from corrtom._core.wording import counted
from corrtom._intervals.resampling import cluster_notes
from corrtom._intervals.shares import Moments, Rows, observed_limits
from corrtom._labelling.estimator import Estimator
from corrtom._labelling.notes import estimator_notes
from corrtom._labelling.shares import Terms, answer_errors, share_limits
from corrtom._readers.standings import (
    Evidence,
    Gaps,
    Standings,
    check_count,
    crossed,
    gap_note,
    joint_tail,
)
from corrtom._tables import views
from corrtom._tables.table import ErrorTable
from corrtom._tables.votes import table_votes


def reader_standings(table: ErrorTable, by_model: bool, tail: float) -> Standings:
    if not views.scale(table).has_errors:
        raise UnsupportedTable(
            "These answers are scores. To rank what they judged, pass system=. To rank the readers, "
            "say what is right with cutoff= or tolerance= when making the table."
        )
    estimator = Estimator.of(table)
    if views.sources(table) is None:
        raise UnsupportedTable(
            "leaderboard needs to know who gave each answer, and these counts do not say. Pass model=."
        )
    by = "reader" if views.has_named_readers(table) and not by_model else "model"
    errors = answer_errors(estimator, by_model).by_target()
    check_count(errors.n_shares, by)
    limits, pairs = share_limits(estimator, errors, tail), _Pairs(estimator, errors)
    presence = np.bincount(errors.share).min() / estimator.n_targets
    columns = {
        "system": _names(estimator, by_model),
        "estimate": 1 - limits.estimate,
        "conf_low": 1 - limits.high,
        "conf_high": 1 - limits.low,
    }
    rows = pd.DataFrame(columns).join(_from_labels(estimator.without_model(), by_model, tail))
    gaps = pairs.gaps(tail)
    return Standings(
        rows=rows.assign(n_targets=rows.n_targets.fillna(0).astype(int)),
        gaps=gaps,
        merit=1 - limits.estimate if presence == 1 else pairs.merit(gaps.estimate),
        by=by,
        term="accuracy",
        n_clusters=len(estimator.named_clusters),
        evidence=pairs.evidence,
        notes=(
            *cluster_notes(np.bincount(views.clusters(table).codes).astype(float)),
            *_gap_notes(presence, gaps, by),
            *estimator_notes(estimator),
        ),
        bias=np.zeros(errors.n_shares, dtype=int),
    )


@dataclass(frozen=True)
class _Pairs:
    """A pair is a share, whose value on a target is 1/2 plus half of the first one's lead."""

    estimator: Estimator
    errors: Terms

    @cached_property
    def row_numbers(self) -> sparse.csr_array:
        """Targets by readers, from 1."""
        errors = self.errors
        return sparse.csr_array((1 + np.arange(len(errors.share)), (errors.target, errors.share)))

    def gaps(self, tail: float) -> Gaps:
        cluster = self.estimator.cluster
        sizes = self._totals(np.ones(len(self.errors.share)), cluster).tocoo()
        is_whole = np.array_equal(sizes.data, np.bincount(cluster)[sizes.row])
        is_plain = self.estimator.labelling is None and is_whole
        return self.gaps_at_once(tail) if is_plain else self.gaps_in_turn(tail)

    def gaps_at_once(self, tail: float) -> Gaps:
        """By matrix products: for unweighted targets, where each reader has all of a cluster or none."""
        cluster, target = self.estimator.cluster, np.arange(self.estimator.n_targets)
        error, ones = self.errors.residual, np.ones(len(self.errors.share))
        errors, sizes = self._totals(error, cluster), self._totals(ones, cluster)
        count, size_squares = crossed(sizes, sizes.sign()), crossed(sizes, sizes)
        count[(count == 0) | np.eye(len(count), dtype=bool)] = np.nan
        gap = _lead_totals(errors, sizes) / count
        squares = _lead_squares(errors, sizes) - 2 * gap * _lead_totals(errors * sizes, sizes)
        variance = np.maximum(squares + gap**2 * size_squares, 0) / count**2
        mean_square = _lead_squares(self._totals(error, target), self.row_numbers) / count

        halved = Moments((1 + gap) / 2, variance / 4, 0 * gap, count, count**2 / size_squares)
        tails, mean_square = (tail, joint_tail(tail, len(count))), (1 + 2 * gap + mean_square) / 4
        return Gaps(gap, *(2 * observed_limits(halved, mean_square, x).low - 1 for x in tails))

    def gaps_in_turn(self, tail: float) -> Gaps:
        count = self.errors.n_shares
        estimate, low, joint_low = np.full((3, count, count), np.nan)
        for first in range(count - 1):
            others, leads = self._leads(first, slice(first + 1, count))
            for matrix, own_tail in (low, tail), (joint_low, joint_tail(tail, count)):
                if len(others):
                    limits = share_limits(self.estimator, leads, own_tail)
                    matrix[first, others] = 2 * limits.low - 1
                    matrix[others, first] = 1 - 2 * limits.high
                    estimate[first, others] = 2 * limits.estimate - 1
            estimate[others, first] = -estimate[first, others]
        return Gaps(estimate, low, joint_low)

    def merit(self, gaps: FloatArray) -> FloatArray:
        """The figures whose differences fit the gaps best, each weighted by its shared targets."""
        answered = self.row_numbers.sign().astype(float)
        weight = crossed(answered, answered) * ~np.isnan(gaps)
        laplacian = np.diag(weight.sum(axis=1)) - weight
        merit = np.linalg.lstsq(laplacian, np.nansum(weight * gaps, axis=1), rcond=None)[0]
        return np.where(weight.any(axis=1), merit, np.nan)

    def evidence(self, first: int, second: int) -> Evidence:
        _, leads = self._leads(first, slice(second, second + 1))
        rows = Rows(leads.share, self.estimator.cluster[leads.target], 2 * leads.predicted, 1)
        n_labels = int(np.sum(leads.target < self.estimator.table.n_targets))
        n_all = len(leads.target)
        return Evidence(n_labels, n_all, Moments.of(rows, np.ones(n_all)).variance[0])

    def _totals(self, values: FloatArray, group: IntArray) -> sparse.csr_array:
        """Groups of targets by readers."""
        return sparse.csr_array((values, (group[self.errors.target], self.errors.share)))

    def _leads(self, first: int, among: slice) -> tuple[IntArray, Terms]:
        """Those of these readers that share a target with the first, and its lead over each."""
        errors = self.errors
        own = np.flatnonzero(errors.share == first)
        shared = self.row_numbers[errors.target[own]][:, among].tocoo()
        own, theirs = own[shared.row], shared.data - 1
        pair, others = pd.factorize(errors.share[theirs])
        predicted, residual = (
            (x[theirs] - x[own]) / 2 for x in (errors.predicted, errors.residual)
        )
        values = (
            (predicted + 0.5, residual) if self.estimator.model else (predicted, residual + 0.5)
        )
        return others, Terms(pair, errors.target[own], *values, len(others))


def _lead_totals(errors: sparse.csr_array, present: sparse.csr_array) -> FloatArray:
    """Readers by readers, where both are present: the total of the column's errors less the row's."""
    own = crossed(errors, present.sign())
    return own.T - own


def _lead_squares(errors: sparse.csr_array, present: sparse.csr_array) -> FloatArray:
    own = crossed(errors.power(2), present.sign())
    return own + own.T - 2 * crossed(errors, errors)


def _names(estimator: Estimator, by_model: bool) -> pd.Index:
    table = estimator.table
    if estimator.model:
        coded = table_votes(table).model if by_model else table_votes(table).source
    else:
        coded = views.models(table) if by_model else views.sources(table)
    assert coded is not None
    return coded.labels


def _from_labels(estimator: Estimator, by_model: bool, tail: float) -> pd.DataFrame:
    """A row for each reader that has a labelled target."""
    errors = answer_errors(estimator, by_model).by_target()
    limits, n_targets = share_limits(estimator, errors, tail), np.bincount(errors.share)
    columns = {
        "answered": 1 - np.bincount(errors.share, errors.residual) / n_targets,
        "labels_low": 1 - limits.high,
        "labels_high": 1 - limits.low,
        "n_targets": n_targets,
    }
    return pd.DataFrame(columns)


def _gap_notes(presence: float, gaps: Gaps, by: str) -> list[str]:
    if presence == 1:
        return []
    message = (
        f"Not every {by} answered every target. Each accuracy is on the {by}'s own targets, but "
        "the order, differences and ranks compare each pair on the targets that both answered."
    )
    if n_apart := int(np.triu(np.isnan(gaps.estimate), 1).sum()):
        message += f" No order is given to the {counted(n_apart, 'pair')} with none in common."
    return [gap_note(message, presence)]
