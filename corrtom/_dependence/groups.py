"""Whether readers of one group, such as a team, share errors that other readers do not."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse, special

from corrtom._core import checks
from corrtom._core.conclusions import Conclusion
from corrtom._core.exceptions import InputError, UnsupportedTable, undefined
from corrtom._core.progress import progress
from corrtom._core.results import Result
from corrtom._core.types import Columns, FloatArray, IntArray, Seed
from corrtom._core.wording import (
    counted,
    facts_text,
    interval,
    label_text,
    number,
    p_text,
    paragraph,
    quoted,
    sample_text,
)
from corrtom._dependence.irt import fit_notes, fitted
from corrtom._intervals.resampling import Resampling, intervals
from corrtom._intervals.sums import Sums, cluster_totals
from corrtom._labelling.strata import selection_notes
from corrtom._tables import views
from corrtom._tables.columns import name_list
from corrtom._tables.labels import Coded, joint_codes
from corrtom._tables.long import as_errors
from corrtom._tables.matrix import Answers
from corrtom._tables.table import ErrorTable
from corrtom._teams.pair_counts import MAX_READERS, gram


class GroupTest(Result):
    """The result of `group_test`; `estimate` is `same` over `different`."""

    _glance = """
        estimate conf_low conf_high p_value same different group n n_groups n_readers n_targets
        n_clusters confidence_level n_resamples
    """

    estimate: float
    conf_low: float
    conf_high: float
    p_value: float
    # Joint errors over those predicted, for teams from one group and from different groups.
    same: float
    different: float
    group: str
    n: int
    n_groups: int
    n_readers: int
    n_targets: int
    n_clusters: int
    confidence_level: float
    n_resamples: int

    def _meaning(self) -> str:
        if self.p_value <= 1 - self.confidence_level:
            return Conclusion(
                "group_test.shared",
                "Chance hardly explains that; the group is its cause only if it was assigned at "
                "random.",
            )
        return "These data do not show that a group shares errors."

    def _text(self) -> list[str]:
        limits = interval(self.conf_low, self.conf_high, self.confidence_level)
        facts = {
            "ratio": f"{number(self.estimate)} ({limits})",
            "permuting groups": f"{p_text(self.p_value)}, one-sided",
            "readers": f"{self.n_readers:,} in {counted(self.n_groups, 'group')}",
            "targets": sample_text(self.n_targets, self.n_clusters),
        }
        meaning = (
            f"Allowing for difficulty, and each reader's accuracy and slope, {self.n} readers of "
            f"one group are all wrong {number(self.estimate)} times as often as {self.n} from "
            f"different groups. {self._meaning()}"
        )
        return [
            f"Shared errors within each {self.group}",
            facts_text(facts),
            paragraph(meaning),
            paragraph(
                "The interval takes the fit as right. If groups differ much in accuracy and "
                "difficulty is far from normal, the ratio can be a few percent off."
            ),
        ]


class _Totals(NamedTuple):
    """Teams that are all wrong, and those predicted: from one group, and from different groups."""

    targets: FloatArray
    same: FloatArray
    different: FloatArray
    same_predicted: FloatArray
    different_predicted: FloatArray


def _ratios(sums: _Totals) -> list[FloatArray]:
    same = sums.same / sums.same_predicted
    different = sums.different / sums.different_predicted
    return [same / different, same, different]


class _Members(NamedTuple):
    """A member is a reader in one stratum."""

    # The table's rows that have a group, and each one's member.
    rows: IntArray
    of_row: IntArray
    # By member.
    stratum: IntArray
    group: IntArray


@dataclass(frozen=True)
class _Teams:
    """Sparse matrices with a row per cell, a target in one stratum, and a column per member."""

    n: int
    errors: Any
    # The chance of an error, at each of a few equally likely difficulties.
    rates: list[Any]

    def by_cell(self, groups: IntArray) -> FloatArray:
        """The columns of `_Totals` after the first."""
        from corrtom._dependence.group_kernels import team_sums

        observed, *predicted = (
            team_sums(x.indptr, x.indices, x.data, groups, self.n)
            for x in (self.errors, *self.rates)
        )
        return np.hstack([observed, np.mean(predicted, axis=0)])

    def totaller(self) -> Callable[[IntArray], FloatArray]:
        """From groups to `by_cell`'s totals; through each pair's totals, where those are fewer."""
        n_members = self.errors.shape[1]
        if self.n > 2 or n_members > MAX_READERS or n_members**2 > 10 * self.rates[0].nnz:
            return lambda groups: self.by_cell(groups).sum(axis=0)
        observed, *predicted = (gram(x, x) for x in (self.errors, *self.rates))
        a, b = np.nonzero(np.triu(predicted[0], 1))
        pairs = np.array([observed[a, b], np.mean([x[a, b] for x in predicted], axis=0)])
        whole = pairs.sum(axis=1)

        def totals(groups: IntArray) -> FloatArray:
            same = pairs @ (groups[a] == groups[b])
            return np.column_stack([same, whole - same]).ravel()

        return totals


def group_test(
    errors: Any,
    *,
    group: str,
    strata: Columns | None = None,
    n: int = 2,
    n_resamples: int = 2000,
    confidence_level: float = 0.95,
    rng: Seed = None,
) -> GroupTest:
    """Joint errors of `n` readers in one group, over those of readers in different groups.

    Each count is taken relative to what a 2PL fit predicts, so groups that differ only in accuracy,
    or in how sharply difficulty affects them, share nothing. Readers are compared only within a
    stratum, where each must keep to one group; those with no group help the fit alone.

    Returns
    -------
    GroupTest
        `estimate` is the ratio. Its interval resamples clusters, with these readers and the fit
        held fixed. `p_value` permutes readers' groups within strata, and so needs no clusters.

    Examples
    --------
    >>> import corrtom as ct
    >>> ct.group_test(ct.datasets.load_example("digits"), group="model", rng=0).p_value < 0.01
    True
    """
    settings = Resampling.checked(n_resamples, confidence_level, rng)
    table = as_errors(errors)
    size = checks.whole_number("n", n, 2, 20)
    members = _members(table, group, strata)
    targets = views.targets(table).codes[members.rows]
    cells = joint_codes([targets, members.stratum[members.of_row]])
    teams, notes = _teams(table, members, cells, size)
    by_cell = teams.by_cell(members.group)
    if not by_cell[:, 2:].any(axis=0).all():
        raise UnsupportedTable(
            f"The test needs targets with {size} readers from one {label_text(group)}, and with "
            f"readers from {size} different ones, inside a stratum."
        )
    sums = _sums(table, by_cell, targets[np.unique(cells, return_index=True)[1]])
    limits = intervals(sums.only(0), settings)
    estimate, same, different = sums.estimates()
    p_value = _p_value(estimate, teams, members, settings)
    if math.isnan(estimate):
        notes += (undefined(f"No {size} readers are ever all wrong."),)
    return GroupTest(
        **limits.fields(),
        p_value=p_value,
        same=float(same),
        different=float(different),
        group=label_text(group),
        n=size,
        n_groups=int(members.group.max()) + 1,
        n_readers=len(views.readers(table, "").take(members.rows)),
        n_targets=len(np.unique(targets)),
        n_clusters=limits.n_clusters,
        **settings.fields(),
        notes=(*notes, *limits.notes, *selection_notes(table)),
    )


def _teams(
    table: ErrorTable, members: _Members, cells: IntArray, n: int
) -> tuple[_Teams, tuple[str, ...]]:
    likelihood, fit = fitted(Answers.of_readers(table, "group_test"), "2pl")
    target = views.targets(table).codes[members.rows]
    reader = views.readers(table, "").codes[members.rows]
    mean, deviation = likelihood.difficulties(fit)

    def matrix(values: Any) -> Any:
        result = sparse.csr_array((values.astype(float), (cells, members.of_row)))
        result.eliminate_zeros()
        return result

    # Two points stand for a difficulty's posterior. Its mean alone would predict too few joint
    # errors, most of all for steep readers.
    rates = [
        matrix(special.expit(fit.intercepts[reader] + fit.slopes[reader] * difficulty[target]))
        for difficulty in (mean - deviation, mean + deviation)
    ]
    notes = () if fit.converged else fit_notes(likelihood, fit)[:1]
    return _Teams(n, matrix(views.errors(table)[members.rows]), rates), notes


def _sums(table: ErrorTable, by_cell: FloatArray, target_of_cell: IntArray) -> Sums:
    first_cells = np.unique(target_of_cell, return_index=True)[1]
    is_first = np.isin(np.arange(len(by_cell)), first_cells)
    clusters = views.clusters(table).take(target_of_cell).codes
    totals = _Totals(*cluster_totals(clusters, [is_first.astype(float), *by_cell.T]).T[1:])
    one_joint_error = _Totals(*np.eye(5)[:, 1:3])
    return Sums.of(totals, _ratios, (one_joint_error, 0.5))


def _p_value(estimate: float, teams: _Teams, members: _Members, settings: Resampling) -> float:
    if math.isnan(estimate):
        return math.nan
    totals = teams.totaller()
    slots = np.argsort(members.stratum, kind="stable")
    permuted = np.empty_like(members.group)
    draws = np.empty((settings.n_resamples, 4))
    for draw in progress(draws, "permutations"):
        shuffled = np.lexsort([settings.rng.random(len(slots)), members.stratum])
        permuted[slots] = members.group[shuffled]
        draw[:] = totals(permuted)
    with np.errstate(divide="ignore", invalid="ignore"):
        ratios = _ratios(_Totals(np.ones(len(draws)), *draws.T))[0]
    return 1 - int(np.sum(ratios < estimate * (1 - 1e-9))) / (len(draws) + 1)


def _members(table: ErrorTable, group: str, strata: Columns | None) -> _Members:
    groups, readers = views.column(table, group, "group"), views.readers(table, "group_test")
    rows = np.flatnonzero(~groups.blank)
    if not rows.size:
        raise UnsupportedTable(f"No reader has a {label_text(group)}.")
    columns = (
        []
        if strata is None
        else [views.column(table, name, "strata") for name in name_list(strata)]
    )
    stratum = joint_codes([np.zeros(len(rows), int), *(column.codes[rows] for column in columns)])
    members = joint_codes([stratum, readers.codes[rows]])
    first = Coded(members, pd.RangeIndex(members.max() + 1)).first_rows()
    group_of_row = joint_codes([stratum, groups.codes[rows]])
    if (moved := rows[group_of_row != group_of_row[first][members]]).size:
        raise InputError(
            f"Reader {quoted(readers.label(moved[0]))} has more than one {label_text(group)}. If it "
            "changes between periods or tasks, name that column in strata=; else leave the "
            "reader out with query()."
        )
    return _Members(rows, members, stratum[first], group_of_row[first])
