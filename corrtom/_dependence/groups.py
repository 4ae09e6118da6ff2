"""Whether readers of one group, such as a team, share errors that other readers do not."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse, special

from corrtom._core import checks
from corrtom._core.conclusions import Conclusion
from corrtom._core.exceptions import InputError, UnsupportedTable, undefined
from corrtom._core.hashing import examples, hashed, hashed_names, signatures
from corrtom._core.progress import progress
from corrtom._core.results import Result
from corrtom._core.types import Columns, FloatArray, IntArray, Seed
from corrtom._core.wording import (
    counted,
    estimate_text,
    facts_text,
    label_text,
    number,
    p_text,
    paragraph,
    quoted,
    sample_text,
)
from corrtom._dependence.association import rejects
from corrtom._dependence.irt import fit_notes, fitted
from corrtom._intervals.resampling import Resampling, intervals
from corrtom._intervals.sums import Sums, Totals, Unseen
from corrtom._labelling.notes import table_notes
from corrtom._tables import views
from corrtom._tables.columns import name_list
from corrtom._tables.labels import joint_codes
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
        if rejects(self):
            return Conclusion(
                "group_test.shared",
                "Chance hardly explains that; the group is its cause only if it was assigned at "
                "random.",
            )
        return "These data do not show that a group shares errors."

    def _text(self) -> list[str]:
        facts = {
            "ratio": estimate_text(self),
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


def _ratios(sums: Totals) -> list[FloatArray]:
    same, different = (sums.observed / sums.predicted).T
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
        """Teams all wrong, from one group and from different ones; then the same, predicted."""
        from corrtom._dependence.team_kernels import team_sums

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
    or in how sharply difficulty affects them, share nothing.

    Parameters
    ----------
    errors
        An ErrorTable, or anything that `as_errors` takes.
    group
        The column with each reader's group. Readers with none help the fit alone.
    strata
        Columns within whose values readers are compared, and must each keep to one group.
    n
        The size of a team, from 2 to 20.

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
    sums = _sums(table, by_cell, targets[examples(cells)])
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
        notes=(
            *notes,
            *_ungrouped_notes(table, members, group),
            *limits.notes,
            *table_notes(table),
        ),
    )


def _ungrouped_notes(table: ErrorTable, members: _Members, group: str) -> Iterator[str]:
    if n_ungrouped := len(views.errors(table)) - len(members.rows):
        yield f"Left out of the teams: {counted(n_ungrouped, 'answer')} with no {label_text(group)}."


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
    is_counted = np.isin(np.arange(len(by_cell)), examples(pd.factorize(target_of_cell)[0]))
    columns = {"n": is_counted, "observed": by_cell[:, :2], "predicted": by_cell[:, 2:]}
    clusters = views.clusters(table).take(target_of_cell).codes
    return Sums.by_cluster(clusters, columns, _ratios, Unseen(n=0, observed=np.eye(2)))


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
        ratios = _ratios(Totals(observed=draws[:, :2], predicted=draws[:, 2:]))[0]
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
    # Numbered by their errors, so that the permutations do not depend on the table's order.
    targets = views.targets(table)
    entries = hashed(hashed_names(targets.labels)[targets.codes], views.errors(table))[rows]
    members = np.argsort(np.argsort(signatures(members, entries, members.max() + 1)))[members]
    example = examples(members)
    group_of_row = joint_codes([stratum, groups.codes[rows]])
    if (moved := rows[group_of_row != group_of_row[example][members]]).size:
        raise InputError(
            f"Reader {quoted(readers.label(moved[0]))} has more than one {label_text(group)}. If it "
            "changes between periods or tasks, name that column in strata=; else leave the "
            "reader out with query()."
        )
    return _Members(rows, members, stratum[example], group_of_row[example])
