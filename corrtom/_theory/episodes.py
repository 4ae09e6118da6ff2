"""What a table of measured errors leaves possible for a module's rates, and so for its benefit.

Every limit allows for one more cluster, of the worst kind, than was seen. For a plain share that
is the Clopper-Pearson limit, so a costly pattern that the sample happens to lack still counts.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse

from corrtom._core.exceptions import UnsupportedTable
from corrtom._core.types import FloatArray, IntArray
from corrtom._core.wording import counted
from corrtom._intervals.limits import beta_quantile
from corrtom._intervals.resampling import Resampling, dirichlet_replicates, quantiles
from corrtom._intervals.sums import Sums, Unseen
from corrtom._tables import views
from corrtom._tables.table import ErrorTable
from corrtom._theory.counts import CountBenefit
from corrtom._theory.patterns import as_indices, loads, n_beliefs_of
from corrtom._theory.programme import Programme

_BATCH_CELLS = 4_000_000


class Limits(NamedTuple):
    """Functions of the pattern, a row each, and limits on their means."""

    rows: Any
    low: FloatArray
    high: FloatArray


@dataclass(frozen=True)
class Episodes:
    """Each complete target's cluster and outcome: its pattern, or its number of errors."""

    outcome: IntArray
    cluster: IntArray

    @classmethod
    def of(cls, table: ErrorTable, benefit: FloatArray | CountBenefit) -> "Episodes":
        if isinstance(benefit, CountBenefit):
            wrong, total = views.counts(table)
            _check_width(benefit.n_beliefs, int(total.max()), "at most {} a target", "answer")
            targets: IntArray = np.flatnonzero(total == benefit.n_beliefs)
            outcome: IntArray = wrong[targets]
        else:
            n_readers = len(views.readers(table, "A benefit by pattern, unlike a count_benefit,"))
            _check_width(n_beliefs_of(benefit), n_readers, "{}", "reader")
            patterns, targets = views.reader_matrix(table, "An error law")
            outcome = as_indices(patterns)
        return cls(outcome, pd.factorize(views.clusters(table).codes[targets])[0])

    @cached_property
    def sizes(self) -> FloatArray:
        return np.bincount(self.cluster).astype(float)

    @property
    def unseen_size(self) -> float:
        """That of the cluster in which the average target finds itself."""
        return float(self.sizes @ self.sizes / self.sizes.sum())

    def interval(self, values: FloatArray, settings: Resampling) -> tuple[float, float]:
        """For the mean of one value per outcome."""
        extremes = (Unseen(self.unseen_size, 1.0, value=x) for x in (values.min(), values.max()))
        columns = {"value": values[self.outcome]}
        sums = Sums.by_cluster(self.cluster, columns, lambda t: [t.value / t.n], *extremes)
        _, with_worst, with_best = dirichlet_replicates(sums, settings)
        low = quantiles(with_worst, settings.tail, 1)[0, 0]
        high = quantiles(with_best, 0, 1 - settings.tail)[1, 0]
        return float(low), float(high)

    def limits(self, programme: Programme, tail: float) -> Limits:
        """Limits that hold together, on functions whose means the rates up to the order fix."""
        groups = _determined(programme, self.outcome)
        parts = [self._limits(rows, tail / len(groups) / rows.shape[0]) for rows in groups]
        total = sparse.csr_array(np.ones((1, len(programme.values))))
        low, high = np.hstack([[[1], [1]], *parts])
        return Limits(sparse.vstack([total, *groups], format="csr"), low, high)

    def _limits(self, rows: Any, tail: float) -> FloatArray:
        """For rows with values from 0 to 1."""
        members = sparse.csr_array((np.ones(len(self.cluster)), (self.cluster, self.outcome)))
        step = max(1, _BATCH_CELLS // len(self.sizes))
        limits = []
        for start in range(0, rows.shape[0], step):
            totals = (members @ rows[start : start + step, : members.shape[1]].T).toarray()
            mean = totals.sum(axis=0) / self.sizes.sum()
            low = self._lower_limit(totals, tail)
            high = 1 - self._lower_limit(self.sizes[:, None] - totals, tail)
            limits.append([np.minimum(low, mean), np.maximum(high, mean)])
        return np.hstack(limits)

    def _lower_limit(self, totals: FloatArray, tail: float) -> FloatArray:
        """These tails are too far out to resample, so a beta law stands for the weighted mean."""
        n_targets = self.sizes.sum() + self.unseen_size
        mean = np.maximum(totals.sum(axis=0) / n_targets, 1e-100)
        squares = np.sum((totals - mean * self.sizes[:, None]) ** 2, axis=0)
        n_rows = len(self.sizes) + 1
        variance = (squares + (mean * self.unseen_size) ** 2) / n_targets**2 * n_rows / (n_rows + 1)
        precision = np.clip(mean * (1 - mean) / variance - 1, 1e-3, 1e12)
        return np.where(mean > 1e-12, beta_quantile(mean, precision, tail), 0)


def _determined(programme: Programme, outcome: IntArray) -> list[Any]:
    """Groups of rows that share the risk equally.

    Limits on single rates alone would let every rate be at its worst at once. So the moments of
    the number wrong, and the benefit's own terms up to the order, get limits too.
    """
    load = (
        np.arange(programme.n_beliefs + 1) if programme.is_counted else loads(programme.n_beliefs)
    )
    centred = (load - load[outcome].mean()) / programme.n_beliefs
    groups = [_from_0_to_1(centred ** np.arange(1, programme.order + 1)[:, None])]
    if not programme.is_counted:
        groups.append(programme.rates[1:])
    low_terms = programme.values - programme.high_terms
    if np.ptp(low_terms) > 1e-9 * np.ptp(programme.values):
        groups.append(_from_0_to_1(low_terms[None]))
    return groups


def _from_0_to_1(rows: FloatArray) -> Any:
    return sparse.csr_array((rows - rows.min(axis=1)[:, None]) / np.ptp(rows, axis=1)[:, None])


def _check_width(n_beliefs: int, found: int, template: str, noun: str) -> None:
    if found != n_beliefs:
        raise UnsupportedTable(
            f"The benefit has {counted(n_beliefs, 'belief')} and the table has "
            f"{template.format(counted(found, noun))}. Each belief must be one of its readers."
        )
