"""Whether a table contradicts MTP2, the strong form of positive dependence."""

import math
import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse, special

from corrtom._core.conclusions import Conclusion
from corrtom._core.exceptions import UnsupportedTable, undefined, unreliable
from corrtom._core.results import Result
from corrtom._core.types import FloatArray, IntArray, Seed
from corrtom._core.wording import (
    facts_text,
    label_text,
    number,
    p_text,
    paragraph,
    sample_text,
    table_text,
)
from corrtom._dependence import mtp2_contrasts as contrasts
from corrtom._dependence.association import Products, rejects
from corrtom._intervals.resampling import Resampling, intervals
from corrtom._intervals.sums import Sums, Totals, Unseen
from corrtom._labelling.notes import table_notes
from corrtom._tables import views
from corrtom._tables.long import as_errors
from corrtom._tables.table import ErrorTable

MAX_NAMED_READERS = 6
_SHOWN_RATIOS = 6


class Mtp2Test(Result):
    """The result of `mtp2_test`; `statistic` is the likelihood ratio."""

    _glance = """
        statistic p_value exchangeable n_readers n_targets n_dropped n_clusters confidence_level
        n_resamples
    """

    statistic: float
    p_value: float
    exchangeable: bool
    n_readers: int
    n_targets: int
    n_dropped: int
    n_clusters: int
    odds_ratios: pd.DataFrame
    confidence_level: float
    n_resamples: int

    def _tidy(self) -> pd.DataFrame:
        return self.odds_ratios

    def _shown(self) -> pd.DataFrame:
        rows = self.odds_ratios.sort_values("conf_high", kind="stable").head(_SHOWN_RATIOS)
        names = {"reader_a": "reader", "reader_b": "and", "estimate": "odds ratio"}
        return rows.dropna(axis=1, how="all").rename(columns=names | {"given": "others wrong"})

    def _meaning(self) -> str:
        if not rejects(self):
            return (
                "The data do not contradict MTP2. That does not prove it: only a small p would be "
                "evidence, and it would be evidence against."
            )
        text = (
            "This is evidence against MTP2: somewhere, one reader's error makes another's less "
            "likely. The errors may still be associated, which is all that Theorem 1 needs."
        )
        if self.exchangeable:
            text = (
                "This is evidence that the readers are not both exchangeable and MTP2. Unequal "
                "accuracy alone can cause that, and the errors may still be associated, which is "
                "all that Theorem 1 needs."
            )
        return Conclusion("mtp2_test.contradicted", text)

    def _text(self) -> list[str]:
        facts = {
            "likelihood ratio": number(self.statistic),
            "exact tests": p_text(self.p_value),
            "targets": sample_text(self.n_targets, self.n_clusters, self.n_dropped),
        }
        who = "exchangeable readers" if self.exchangeable else "readers"
        return [
            f"MTP2 test for {self.n_readers} {who}",
            facts_text(facts),
            "MTP2 needs every conditional odds ratio to be at least 1. The most doubtful:",
            table_text(self._shown()),
            paragraph(self._meaning()),
        ]


@dataclass(frozen=True)
class _Cells:
    """Complete targets sorted into cells: by pattern, or by number of errors."""

    n_readers: int
    targets: IntArray
    cell: IntArray
    # The number of patterns in each cell, as a logarithm.
    log_ways: FloatArray
    # A row per odds ratio: its names, and its cells for neither, one, the other and both wrong.
    names: list[tuple[Any, Any, str]]
    corners: IntArray


def mtp2_test(
    errors: Any,
    *,
    exchangeable: bool = False,
    n_resamples: int = 2000,
    confidence_level: float = 0.95,
    rng: Seed = None,
) -> Mtp2Test:
    """A test whose null is that the errors are MTP2. A large p-value proves nothing.

    It uses the targets that every reader answered (for counts, those with the commonest total).
    The p-value combines exact conditional tests, which hold their size on sparse tables.

    Parameters
    ----------
    errors
        An ErrorTable, or anything that `as_errors` takes.
    exchangeable
        Count errors without regard to whose they are. Needed for more than six readers.

    Returns
    -------
    Mtp2Test
        `statistic` is twice the log likelihood ratio of the saturated table to the best MTP2 one.
        `n_dropped` counts the labelled targets without every answer. `tidy` gives each conditional
        odds ratio, with an interval from resampling.

    Examples
    --------
    >>> import corrtom as ct
    >>> either = [[0, 0, 0], [1, 0, 1], [0, 1, 1], [1, 1, 1]] * 50  # the third errs if either does
    >>> ct.mtp2_test(either, rng=0).p_value < 0.001
    True
    """
    settings = Resampling.checked(n_resamples, confidence_level, rng)
    table = as_errors(errors)
    cells = _exchangeable_cells(table) if exchangeable else _named_cells(table)
    clusters = views.clusters(table).take(cells.targets).codes
    shape = (clusters.max() + 1, len(cells.log_ways))
    by_cluster = sparse.csr_array((np.ones(len(clusters)), (clusters, cells.cell)), shape)
    counts = np.bincount(cells.cell, minlength=shape[1])
    odds_ratios, notes = _odds_ratios(cells, by_cluster, settings)
    n_dropped = table.n_targets - len(clusters)
    if n_dropped:
        message = f"Only {len(clusters):,} of {table.n_targets:,} targets had every answer."
        notes += (unreliable(message) if n_dropped > len(clusters) else message,)
    statistic = _likelihood_ratio(cells, counts)
    if math.isnan(statistic):
        notes += (undefined("The solver found no likelihood ratio; the p-value does not use it."),)
    return Mtp2Test(
        statistic=statistic,
        p_value=_p_value(table, cells, by_cluster, exchangeable),
        exchangeable=bool(exchangeable),
        n_readers=cells.n_readers,
        n_targets=len(clusters),
        n_dropped=n_dropped,
        n_clusters=int(shape[0]),
        odds_ratios=odds_ratios,
        **settings.fields(),
        notes=(*notes, *table_notes(table)),
    )


def _p_value(table: ErrorTable, cells: _Cells, by_cluster: Any, exchangeable: bool) -> float:
    n_clusters, n_cells = by_cluster.shape
    if n_clusters < 2:
        return math.nan
    make = contrasts.exchangeable_contrasts if exchangeable else contrasts.named_contrasts
    sets = make(np.bincount(cells.cell, minlength=n_cells))
    if n_clusters < len(cells.targets):
        sets = [[contrast.respecting(by_cluster) for contrast in own] for own in sets]
    p_values = list(map(contrasts.least_p_value, sets))
    if exchangeable and cells.n_readers > 3:
        # Counts spread over many cells say little one by one, but their variance can.
        complete = views.of_targets(table, np.isin(np.arange(table.n_targets), cells.targets))
        p_values.append(np.nan_to_num(special.ndtr(Products.of(complete, True).z()), nan=1.0))
    return float(min(1.0, len(p_values) * min(p_values)))


def _named_cells(table: ErrorTable) -> _Cells:
    purpose = "mtp2_test without exchangeable=True"
    labels = views.readers(table, purpose).labels
    if not 2 <= (m := len(labels)) <= MAX_NAMED_READERS:
        raise UnsupportedTable(f"{purpose} takes 2 to {MAX_NAMED_READERS} readers; got {m:,}.")
    wrong, targets = views.reader_matrix(table, "mtp2_test")
    strata = contrasts.strata(m, m - 2)
    names = [
        (labels[a], labels[b], ", ".join(map(label_text, labels[list(given)])) or "none")
        for a, b, given, _ in strata
    ]
    corners = np.array([cells.argmax(axis=1) for *_, cells in strata])
    return _Cells(m, targets, wrong @ (1 << np.arange(m)), np.zeros(1 << m), names, corners)


def _exchangeable_cells(table: ErrorTable) -> _Cells:
    wrong, total = views.counts(table)
    if total.max() < 2:
        raise UnsupportedTable("mtp2_test needs two answers on one target, and no target has them.")
    sizes, frequencies = np.unique(total[total > 1], return_counts=True)
    is_complete = not views.is_counts(table) and sizes[-1] == table.n_readers
    m = int(sizes[-1] if is_complete else sizes[frequencies.argmax()])
    targets = np.flatnonzero(total == m)
    names = [(None, None, str(k)) for k in range(m - 1)]
    corners = np.arange(m - 1)[:, None] + np.array([0, 1, 1, 2])
    ways = contrasts.log_ways(m, np.arange(m + 1))
    return _Cells(m, targets, wrong[targets], ways, names, corners)


def _odds_ratios(
    cells: _Cells, by_cluster: Any, settings: Resampling
) -> tuple[pd.DataFrame, tuple[str, ...]]:
    def odds_ratios(sums: Totals) -> list[FloatArray]:
        log_patterns = np.log(sums.cells) - cells.log_ways
        neither, one, other, both = (log_patterns[:, corner] for corner in cells.corners.T)
        return [np.exp(neither + both - one - other)]

    is_small = np.prod(by_cluster.shape) < 5_000_000
    columns = {
        "n": by_cluster.sum(axis=1),
        "cells": by_cluster.toarray() if is_small else by_cluster,
    }
    one_in_each_cell = Unseen(n=0, cells=np.eye(len(cells.log_ways)))
    limits = intervals(Sums.by_cluster(None, columns, odds_ratios, one_in_each_cell), settings)
    frame = pd.DataFrame(cells.names, columns=["reader_a", "reader_b", "given"])
    frame = frame.assign(estimate=limits.estimate, conf_low=limits.low, conf_high=limits.high)
    return frame, limits.notes


def _likelihood_ratio(cells: _Cells, counts: IntArray) -> float:
    import cvxpy as cp

    shares, corners = counts / counts.sum(), cells.corners.T
    log_law = cp.Variable(len(counts))
    one = log_law - cells.log_ways
    # The Poisson form: its best solution sums to one without a constraint.
    problem = cp.Problem(
        cp.Maximize(shares @ log_law - cp.sum(cp.exp(log_law))),
        [one[corners[0]] + one[corners[3]] >= one[corners[1]] + one[corners[2]]],
    )
    try:
        with warnings.catch_warnings(action="ignore"):  # empty cells put the best fit at infinity
            best = problem.solve(solver=cp.CLARABEL)
    except cp.SolverError:
        return math.nan
    if not str(problem.status).startswith("optimal"):
        return math.nan
    divergence = special.xlogy(shares, shares).sum() - 1 - best
    return float(2 * counts.sum() * divergence) if divergence > 1e-7 else 0.0
