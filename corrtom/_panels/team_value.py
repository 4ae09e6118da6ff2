"""The value of acting on a named team's vote, straight from its table of answers."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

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
from corrtom._intervals.resampling import Intervals, Resampling, quantiles
from corrtom._intervals.sums import Totals, Unseen
from corrtom._intervals.verdicts import MEANINGS, Decision, verdict_of
from corrtom._labelling.corrected_intervals import corrected_intervals
from corrtom._labelling.estimator import Estimator
from corrtom._labelling.notes import estimator_notes
from corrtom._panels.costs import mistake_costs
from corrtom._panels.roster import Roster, check_enough_in_common, member_positions
from corrtom._tables import views
from corrtom._tables.long import as_errors
from corrtom._tables.table import ErrorTable
from corrtom._tables.votes import table_votes
from corrtom._votes.plurality import check_can_vote
from corrtom._votes.rules import RIGHT, WRONG, Ballot

# The weight of the pseudo-clusters. With Jeffreys' one half, a disaster that is just common enough
# to undo the benefit would be missed, and the team approved, in 8% of samples; with this, in 5%.
_UNSEEN = 2 / 3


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

    It is scored on the targets that every member answered, labelled or not, as with
    unlabelled="use". A blank abstains. Where only right and wrong are known, wrong members are
    taken to agree, which is the worst case. The interval allows for part of a whole cluster, not
    yet seen, in which every case gets the costliest mistake in `costs`.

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
    roster = Roster.of(table, "team_value", "readers")
    estimator, members = roster.estimator, np.array(member_positions(roster.labels, team, "team"))
    n_present = roster.n_present(members)
    is_used = n_present == len(members)
    n_targets, n_any = (int(np.count_nonzero(x[: table.n_targets])) for x in (is_used, n_present))
    check_enough_in_common(n_targets, n_any, "The team's members")
    losses, worst = _losses(roster, members, rule, costs)

    def benefit_and_break_even(t: Totals) -> tuple[FloatArray, FloatArray]:
        return 1 - (t.paid / fee + t.deferred) / t.n, t.paid / (t.n - t.deferred)

    paid, wrong, deferred = np.nan_to_num(losses)
    unseen = Unseen(_unseen_size(estimator, is_used), _UNSEEN, paid=[0, worst])
    known = {"deferred": estimator.by_target(deferred)[is_used]}
    limits = corrected_intervals(
        estimator,
        {"paid": paid},
        benefit_and_break_even,
        settings,
        unseen,
        is_used=is_used,
        known=known,
    )
    paid, wrong, deferred = estimator.mean(np.column_stack([paid, wrong, deferred]), is_used)
    notes = roster.gap_notes(losses[1], wrong, "The team")
    if deferred == 1:
        notes += (undefined("The team never decides, so it has no error rate or break-even cost."),)
    notes += _unseen_notes(limits, settings, worst, views.has_clusters(table))
    break_even, low, high = limits.fields(1).values()
    return TeamValue(
        **limits.fields(),
        verdict=verdict_of(limits.low[0], limits.high[0]),
        team=roster.names(members),
        rule=rule,
        mean_cost=float(paid + fee * deferred),
        defer_cost=fee,
        deferred=float(deferred),
        error_rate=float(wrong / (1 - deferred)) if deferred < 1 else math.nan,
        break_even=break_even,
        break_even_low=low,
        break_even_high=high,
        n_targets=n_targets,
        n_dropped=n_any - n_targets,
        n_clusters=len(np.unique(views.clusters(table).codes[is_used[: table.n_targets]])),
        **settings.fields(),
        notes=(*notes, *limits.notes, *estimator_notes(estimator, is_used)),
        _standard_error=limits.standard_error(0),
    )


def _losses(roster: Roster, members: IntArray, rule: Any, costs: Any) -> tuple[FloatArray, float]:
    """By case, the cost of mistakes and the chances of one and of deferring; and the worst cost."""
    table = roster.estimator.table
    candidates, _, cases = roster.own_cases(members)
    answers = candidates.matrix
    ballot = Ballot.of(list(answers))
    is_decided = _is_decided(table, ballot, rule)
    member, case = np.nonzero(np.array(ballot.leads) & is_decided & (answers != RIGHT))
    labels = table_votes(table).labels if views.has_labels(table) else None
    decision = answers[member, case].astype(int) - WRONG
    is_seen = cases[case] < table.n_targets
    cost, worst = mistake_costs(labels, roster.truth[cases[case]], decision, is_seen, costs)
    losses = np.full((3, len(roster.truth)), np.nan)
    losses[:2, cases] = [np.bincount(case, x, len(cases)) / ballot.n_leading for x in (cost, None)]
    losses[2, cases] = ~is_decided
    return losses, worst


def _is_decided(table: ErrorTable, ballot: Ballot, rule: Any) -> BoolArray:
    size = len(ballot.leads)
    if not isinstance(rule, str):
        return ballot.is_won_with(checks.whole_number("rule", rule, 1, size))
    if checks.one_of("rule", rule, ("majority", "unanimous", "vote")) == "vote":
        check_can_vote(table, "rule")
        return np.ones(len(ballot.most), dtype=bool)
    return ballot.is_won_with(size if rule == "unanimous" else size // 2 + 1)


def _unseen_size(estimator: Estimator, is_used: BoolArray) -> float:
    """A sample cannot show that clusters never go wrong as a whole.

    So a pseudo-cluster has as many labels as the cluster that a random label is in.
    """
    weights = estimator.accounts[0]
    sizes = np.bincount(estimator.cluster[is_used & weights.is_labelled])
    return float(sizes @ sizes / sizes.sum() * (weights.typical if estimator.model else 1))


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
