"""The value of acting on a named team's vote, straight from its table of answers."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from corrtom._core import checks
from corrtom._core.conclusions import Conclusion
from corrtom._core.exceptions import InputError, undefined
from corrtom._core.types import BoolArray, FloatArray, IntArray, Seed
from corrtom._core.wording import (
    facts_text,
    interval,
    listing,
    number,
    paragraph,
    percent,
    sample_text,
)
from corrtom._intervals.resampling import Intervals, Resampling, intervals, quantiles
from corrtom._intervals.sums import Sums, cluster_totals
from corrtom._intervals.verdicts import MEANINGS, Decision, verdict_of
from corrtom._labelling.strata import selection_notes
from corrtom._panels.candidates import common_target_notes, graded_answers, member_positions
from corrtom._panels.costs import mistake_costs
from corrtom._tables import views
from corrtom._tables.long import as_errors
from corrtom._tables.table import ErrorTable
from corrtom._votes.plurality import check_has_answers
from corrtom._votes.rules import RIGHT, Ballot

# The weight of the pseudo-clusters. With Jeffreys' one half, a disaster that is just common enough
# to undo the benefit would be missed, and the team approved, in 8% of samples; with this, in 5%.
_UNSEEN = 2 / 3


class _Totals(NamedTuple):
    n_cases: FloatArray
    mistake_cost: FloatArray
    n_deferred: FloatArray


class TeamValue(Decision):
    """The result of `team_value`; `estimate` is 1 - `mean_cost` / `defer_cost`."""

    _glance = """
        estimate conf_low conf_high team verdict confidence_level n_resamples rule mean_cost
        defer_cost deferred error_rate break_even break_even_low break_even_high n_targets
        n_dropped n_clusters
    """

    team: tuple[Any, ...]
    rule: int | str
    mean_cost: float
    defer_cost: float
    deferred: float
    # Among the decided cases.
    error_rate: float
    # Acting pays when a deferral costs more than this.
    break_even: float
    break_even_low: float
    break_even_high: float
    n_targets: int
    # Targets that some members answered and others did not.
    n_dropped: int
    n_clusters: int
    _standard_error: float

    def _meaning(self) -> str:
        if self.verdict == "act":
            return Conclusion("team_value.act", MEANINGS["act"])
        if self.verdict == "defer":
            return Conclusion("team_value.defer", MEANINGS["defer"])
        return MEANINGS["undecided"]

    def _text(self) -> list[str]:
        limits = interval(self.break_even_low, self.break_even_high, self.confidence_level)
        facts = self._facts() | {
            "": "0 is deferring always, 1 is deciding always and rightly",
            "deferred": f"{percent(self.deferred)} of cases, at {number(self.defer_cost)} each",
            "wrong": f"{percent(self.error_rate)} of those decided",
            "breaks even": f"if a deferral costs {number(self.break_even)} ({limits})",
            "targets": sample_text(self.n_targets, self.n_clusters, self.n_dropped),
        }
        votes: dict[int | str, str] = {
            "majority": "the majority vote",
            "unanimous": "the unanimous vote",
            "vote": "the commonest answer",
        }
        vote = votes.get(self.rule, f"{self.rule} agreeing votes")
        meaning = f"{self._meaning()} A team that was chosen on these targets is flattered by them."
        return [
            paragraph(f"Acting on {vote} of {listing(self.team)}"),
            facts_text(facts),
            paragraph(meaning),
        ]


def team_value(
    errors: Any,
    *,
    team: Sequence[Any],
    rule: int | str = "majority",
    costs: Any = 1.0,
    defer_cost: float,
    n_resamples: int = 2000,
    confidence_level: float = 0.95,
    rng: Seed = None,
) -> TeamValue:
    """The benefit of deciding cases by a team's vote, against deferring them all.

    It is scored on the targets that every member answered. Where only right and wrong are known,
    wrong members are taken to agree, which is the worst case. The interval allows for part of a
    whole cluster, not yet seen, in which every case gets the costliest mistake in `costs`.

    Parameters
    ----------
    team
        The readers' names.
    rule
        Decide on the label given by a "majority" (more than half), by all ("unanimous") or by at
        least k, and otherwise defer. If several labels reach k, the commonest wins and a tie defers.
        "vote" never defers: the commonest label wins, and a tie is a fair draw.
    costs, defer_cost
        What any wrong decision costs, or a frame with a row per truth and a column per decision; and
        what deferring costs, in the same units.

    Returns
    -------
    TeamValue
        The `verdict` ("act", "defer" or "undecided") and the benefit, 1 - `mean_cost` /
        `defer_cost`; the share `deferred`; the `error_rate` among the rest; and `break_even`, the
        cost of a deferral above which acting pays. `n_dropped` counts the targets that only some
        members answered.

    Examples
    --------
    >>> import corrtom as ct
    >>> digits, team = ct.datasets.load_example("digits"), ["forest-0", "linear-0", "neighbours-0"]
    >>> ct.team_value(digits, team=team, rule="unanimous", costs=20, defer_cost=1, rng=0).verdict
    'act'
    """
    settings = Resampling.checked(n_resamples, confidence_level, rng)
    table = as_errors(errors)
    if (fee := checks.finite_number("defer_cost", defer_cost, 0)) == 0:
        raise InputError("defer_cost must be above 0: if deferring is free, no team can beat it.")
    readers = views.readers(table, "team_value")
    members = member_positions(readers.labels, team, "team")
    rows, n_dropped = _common_rows(table, members)
    notes = common_target_notes(rows.shape[1], rows.shape[1] + n_dropped, "The team's members")
    answers = graded_answers(table)[rows]
    ballot = Ballot.of(list(answers))
    is_decided = _is_decided(table, ballot, rule)
    may_mislead = np.array(ballot.leads) & is_decided & (answers != RIGHT)
    member_costs, worst = mistake_costs(table, rows, may_mislead, costs)
    paid = member_costs.sum(axis=0) / ballot.n_leading
    clusters = views.clusters(table).take(views.targets(table).codes[rows[0]]).codes
    limits = intervals(_sums(clusters, paid, is_decided, fee, worst), settings)
    error_rate = math.nan
    if is_decided.any():
        error_rate = float(ballot.chance(list(may_mislead))[is_decided].mean())
    else:
        notes += (undefined("The team never decides, so it has no error rate or break-even cost."),)
    notes += _unseen_notes(limits, settings, worst, views.has_clusters(table))
    break_even, low, high = limits.fields(1).values()
    return TeamValue(
        **limits.fields(),
        verdict=verdict_of(limits.low[0], limits.high[0]),
        team=tuple(readers.labels[members].tolist()),
        rule=rule,
        mean_cost=float(np.mean(paid + fee * ~is_decided)),
        defer_cost=fee,
        deferred=float(np.mean(~is_decided)),
        error_rate=error_rate,
        break_even=break_even,
        break_even_low=low,
        break_even_high=high,
        n_targets=len(paid),
        n_dropped=n_dropped,
        n_clusters=limits.n_clusters,
        **settings.fields(),
        notes=(*notes, *selection_notes(table), *limits.notes),
        _standard_error=limits.standard_error(0),
    )


def _common_rows(table: ErrorTable, members: list[int]) -> tuple[IntArray, int]:
    """The table's rows as members by targets, and how many targets only some members answered."""
    seat = pd.Index(members).get_indexer(views.readers(table, "").codes)
    rows = np.full((len(members), table.n_targets), -1)
    rows[seat[seat >= 0], views.targets(table).codes[seat >= 0]] = np.flatnonzero(seat >= 0)
    by_all, by_any = np.all(rows >= 0, axis=0), np.any(rows >= 0, axis=0)
    return rows[:, by_all], int(np.sum(by_any & ~by_all))


def _is_decided(table: ErrorTable, ballot: Ballot, rule: Any) -> BoolArray:
    size = len(ballot.leads)
    if not isinstance(rule, str):
        return ballot.is_won_with(checks.whole_number("rule", rule, 1, size))
    if checks.one_of("rule", rule, ("majority", "unanimous", "vote")) == "vote":
        check_has_answers(table, "rule")
        return np.ones(len(ballot.most), dtype=bool)
    return ballot.is_won_with(size if rule == "unanimous" else size // 2 + 1)


def _sums(
    clusters: IntArray, paid: FloatArray, is_decided: BoolArray, fee: float, worst: float
) -> Sums:
    def benefit_and_break_even(sums: _Totals) -> tuple[FloatArray, FloatArray]:
        benefit = 1 - (sums.mistake_cost / fee + sums.n_deferred) / sums.n_cases
        return benefit, sums.mistake_cost / (sums.n_cases - sums.n_deferred)

    totals = _Totals(*cluster_totals(clusters, [paid, (~is_decided).astype(float)]).T)
    # A sample cannot show that clusters never go wrong as a whole. So the pseudo-clusters, one all
    # right and one all wrong, are the size of the cluster that a random case is in.
    size = np.average(totals.n_cases, weights=totals.n_cases)
    unseen = _Totals(np.full(2, size), np.array([0, size * worst]), np.zeros(2))
    return Sums.of(totals, benefit_and_break_even, (unseen, _UNSEEN))


def _unseen_notes(
    limits: Intervals, settings: Resampling, worst: float, has_clusters: bool
) -> tuple[str, ...]:
    """Say so where only the allowance for an unseen disaster keeps the verdict from "act"."""
    if limits.replicates is None or limits.low[0] > 0:
        return ()
    if quantiles(limits.replicates, settings.tail / 10, 1)[0, 0] <= 0:
        return ()
    unit, whole = (
        ("cluster", "on every case of a cluster") if has_clusters else ("target", "on a target")
    )
    return (
        "The cases seen favour acting, but they cannot rule out the costliest mistake, at "
        f"{number(worst)}, being made {whole} of a kind too rare to be sampled. More {unit}s "
        "would settle it.",
    )
