"""What a table of measured errors leaves possible for a module's rates, and so for its benefit.

Every limit allows for one more cluster, of the worst kind, than was seen. For a plain share that
is the Clopper-Pearson limit, so a costly pattern that the sample happens to lack still counts.
"""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse

from corrtom._core.exceptions import InputError, UnsupportedTable, unreliable
from corrtom._core.types import FloatArray, IntArray
from corrtom._core.wording import counted, listing
from corrtom._intervals.limits import beta_quantile
from corrtom._intervals.resampling import Resampling, dirichlet_replicates, quantiles
from corrtom._intervals.sums import Sums, Unseen
from corrtom._labelling.notes import table_notes
from corrtom._tables import views
from corrtom._tables.table import ErrorTable
from corrtom._theory.benefits import checked_benefit
from corrtom._theory.counts import CountBenefit
from corrtom._theory.parts import Part
from corrtom._theory.programme import Programme
from corrtom._theory.sparse_benefits import SparseBenefit

_BATCH_CELLS = 4_000_000


class Span(NamedTuple):
    estimate: float
    conf_low: float
    conf_high: float


def is_table(law: Any, readers: Any) -> bool:
    if isinstance(law, list | tuple):
        found = len(law) > 0 and isinstance(law[0], list | tuple | np.ndarray)
    else:
        found = isinstance(law, ErrorTable | pd.DataFrame) or len(getattr(law, "shape", ())) == 2
    if readers is not None and not found:
        raise InputError("readers= names the readers of an error table, and this is a law.")
    return found


@dataclass(frozen=True)
class Episodes:
    """A table's complete targets: the errors of each, and its cluster."""

    # A column for each of `readers`. Where there are none, one column with the number wrong.
    wrong: Any
    readers: tuple[Any, ...]
    cluster: IntArray
    notes: tuple[str, ...]

    @classmethod
    def of(cls, table: ErrorTable, benefit: Any, readers: Any) -> "Episodes":
        count = checked_benefit(benefit).n_beliefs
        if (
            readers is not None
            or len(table.readers) == count
            or not isinstance(benefit, CountBenefit)
        ):
            return cls.by_reader(table, count, readers)
        wrong, total = views.counts(table)
        _check_width(count, int(total.max()), "at most {} a target", "answer")
        targets = np.flatnonzero(total == count)
        return cls._at(table, targets, wrong[targets, None], ())

    @classmethod
    def by_reader(cls, table: ErrorTable, n_beliefs: int, readers: Any) -> "Episodes":
        names = list(views.readers(table, "A benefit by pattern, unlike a count_benefit,").labels)
        _check_width(n_beliefs, len(names), "{}", "reader")
        if readers is None:
            readers = range(n_beliefs) if set(names) == set(range(n_beliefs)) else names
        if len(readers) != n_beliefs or set(readers) != set(names):
            raise InputError(f"readers must list each of {listing(names)} once, in any order.")
        wrong, targets = views.reader_matrix(table, "An error law")
        return cls._at(table, targets, wrong[:, list(map(names.index, readers))], tuple(readers))

    @classmethod
    def _at(cls, table: ErrorTable, targets: IntArray, wrong: Any, readers: Any) -> "Episodes":
        notes = table_notes(table)
        if n_dropped := table.n_targets - len(targets):
            message = f"Left out: {counted(n_dropped, 'target')} that not every reader answered."
            notes += (unreliable(message),)
        return cls(wrong, readers, pd.factorize(views.clusters(table).codes[targets])[0], notes)

    def outcomes(self, part: Part) -> IntArray:
        return part.outcomes(self.wrong) if self.readers else self.wrong[:, 0]

    def benefits(self, benefit: SparseBenefit) -> FloatArray:
        values = (unit.values[self.outcomes(unit)] for unit in benefit.units)
        return sum(values, np.full(len(self.wrong), benefit.base))

    def fields(self, settings: Resampling) -> dict[str, Any]:
        sizes = {"n_targets": len(self.wrong), "n_clusters": len(self.sizes)}
        return sizes | {"confidence_level": settings.confidence_level}

    @cached_property
    def sizes(self) -> FloatArray:
        return np.bincount(self.cluster).astype(float)

    @property
    def unseen_size(self) -> float:
        """That of the cluster in which the average target finds itself."""
        return float(self.sizes @ self.sizes / self.sizes.sum())

    def interval(self, values: FloatArray, bounds: Any, settings: Resampling) -> Span:
        """For the mean of a value that each episode has, and that cannot pass the bounds."""
        extremes = (Unseen(self.unseen_size, 1.0, value=x) for x in bounds)
        columns = {"value": values}
        sums = Sums.by_cluster(self.cluster, columns, lambda t: [t.value / t.n], *extremes)
        _, with_worst, with_best = dirichlet_replicates(sums, settings)
        low = quantiles(with_worst, settings.tail, 1)[0, 0]
        high = quantiles(with_best, 0, 1 - settings.tail)[1, 0]
        mean = math.fsum(values) / len(values)
        return Span(mean, min(float(low), mean), max(float(high), mean))

    def limits(self, programme: Programme, tail: float) -> tuple[Any, FloatArray, FloatArray]:
        """Functions whose means the rates up to the order fix, and limits that hold together."""
        starts, width = programme.starts, len(programme.values)
        outcomes = np.array([self.outcomes(part) for part in programme.parts]) + starts[:, None]
        cells = np.tile(self.cluster, len(starts)), outcomes.ravel()
        members = sparse.csr_array((np.ones(outcomes.size), cells), (len(self.sizes), width))
        groups = _determined(programme, members.sum(axis=0) / len(self.wrong))
        limits = [self._limits(members, x, tail / len(groups) / x.shape[0]) for x in groups]
        totals = sparse.block_diag([np.ones((1, len(part.values))) for part in programme.parts])
        ties = programme.ties(1)
        low, high = np.hstack([np.ones((2, len(starts))), np.zeros((2, ties.shape[0])), *limits])
        return sparse.vstack([totals, ties, *groups], format="csr"), low, high

    def _limits(self, members: Any, rows: Any, tail: float) -> FloatArray:
        """For rows with values from 0 to 1."""
        step = max(1, _BATCH_CELLS // len(self.sizes))
        limits = []
        for start in range(0, rows.shape[0], step):
            totals = (members @ rows[start : start + step].T).toarray()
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


def _determined(programme: Programme, shares: FloatArray) -> list[Any]:
    """Groups of rows that share the risk equally.

    Limits on single rates alone would let every rate be at its worst at once. So the moments of
    the number wrong, and the benefit's own terms up to the order, get limits too.
    """
    loads = np.concatenate([part.loads / part.size for part in programme.parts])
    centred = loads - loads @ shares / len(programme.parts)
    groups = [_from_0_to_1(programme, centred ** np.arange(1, programme.order + 1)[:, None])]
    if not all(part.is_counted for part in programme.parts):
        groups.append(_single_rates(programme))
    low_terms = programme.values - programme.high_terms
    if -programme.least(-low_terms) - programme.least(low_terms) > 1e-9 * np.ptp(programme.values):
        groups.append(_from_0_to_1(programme, low_terms[None]))
    return groups


def _single_rates(programme: Programme) -> Any:
    """The rows that are 0 or 1, but for each part's total."""
    rates = programme.rates
    is_flag = rates.sum(axis=1) == np.diff(rates.indptr)
    return rates[is_flag & (rates[:, programme.starts].sum(axis=1) == 0)]


def _from_0_to_1(programme: Programme, rows: FloatArray) -> Any:
    """Rescaled so that the parts' values add up to a number from 0 to 1."""
    low, high = (np.array([[sign * programme.least(sign * x)] for x in rows]) for sign in (1, -1))
    return sparse.csr_array((rows - low / len(programme.parts)) / (high - low))


def _check_width(n_beliefs: int, found: int, template: str, noun: str) -> None:
    if found != n_beliefs:
        raise UnsupportedTable(
            f"The benefit has {counted(n_beliefs, 'belief')} and the table has "
            f"{template.format(counted(found, noun))}. Each belief must be one of its readers."
        )
