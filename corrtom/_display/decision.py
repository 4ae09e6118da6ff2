"""The report's sections that weigh one way of using the readers against another."""

import math
from collections.abc import Mapping
from typing import Any

from corrtom._core.conclusions import Conclusion
from corrtom._core.exceptions import UnsupportedTable
from corrtom._core.results import meaning, printed_table
from corrtom._core.wording import counted, interval, number, percent
from corrtom._display.sections import MOST_ROWS, Block, Options, Picture, Section, notes_of
from corrtom._panels.belief_knee import belief_knee
from corrtom._panels.fit_vote import fit_vote
from corrtom._panels.fitted_vote import FittedVote, recall_table
from corrtom._panels.frontier import frontier
from corrtom._tables import views
from corrtom._tables.table import ErrorTable
from corrtom._teams.compare import compare
from corrtom._teams.n_eff import joint_failure


def frontier_section(table: ErrorTable, prices: Mapping[Any, float], options: Options) -> Section:
    rules = frontier(table, prices=prices, **options)
    text = "The cheapest way found to each error rate. A price is the mean for one target."
    return Section(
        "frontier",
        "Error against price",
        [text, printed_table(rules), *notes_of(rules)],
        {"frontier": rules},
        meaning(rules),
        Picture(rules, "The error of each rule, with its interval, against its price."),
        rules.notes,
    )


def vote_section(table: ErrorTable, options: Options, costs: Any = None) -> Section:
    try:
        vote = fit_vote(table, costs=costs, **options)
    except UnsupportedTable as error:
        if costs is None and views.has_labels(table) and len(views.labels(table, "").truth) > 1:
            raise
        # No other section can advise: they know nothing of scores, of costs or of a constant.
        return Section("vote", "A fitted vote", [], {"unsupported": str(error)}, str(error))
    is_score = not math.isnan(vote.margin)
    blocks: list[Block] = [_about_the_vote(table, vote), printed_table(vote)]
    if 0 < len(vote.labels) <= MOST_ROWS:
        blocks.append(recall_table(vote))
    if is_score:
        blocks.append(
            f"For {100 * vote.confidence_level:g}% of targets, expect the truth within about "
            f"{number(vote.margin)} of the fitted score."
        )
    title = "One score from everyone's" if is_score else "A vote of everyone"
    return Section("vote", title, blocks, {"fit_vote": vote}, meaning(vote), None, vote.notes)


def _about_the_vote(table: ErrorTable, vote: FittedVote) -> str:
    text = (
        "The plain vote takes the commonest answer. The fitted vote weighs each reader by what it "
        "adds to the others."
    )
    if not math.isnan(vote.margin):
        text = (
            "The fitted score puts each reader on the truth's scale, and weighs it by what it adds "
            "to the others. Errors are root mean squares."
        )
    elif views.scale(table).is_numeric:
        text = "The fitted vote weighs the scores themselves, and its rivals cut them at one point."
    costs = " The other sections count every mistake alike." if vote.has_costs else ""
    return f"{text} The command corrtom vote writes its decisions.{costs}"


def team_size_section(table: ErrorTable, options: Options) -> Section:
    """Where no reader can be named, all that is left to choose is how many answers to take."""
    fails = "vote" if views.has_labels(table) else "majority"
    gain = compare(table, table, joint_failure, n=1, options_b={"n": 3, "fails": fails}, **options)
    limits = interval(gain.conf_low, gain.conf_high, gain.confidence_level, percent)
    event = "their vote is" if fails == "vote" else "most of them are"
    figures = (
        f"{event} wrong on {percent(gain.estimate_b)} of targets, against "
        f"{percent(gain.estimate_a)} for one answer (a gain of {percent(gain.estimate)}, {limits})."
    )
    caveats = gain.notes
    if gain.conf_low > 0:
        finding: str = Conclusion(
            "report.three_beat_one", f"Take three answers, not one: {figures}"
        )
    else:
        finding = f"These data do not show that three answers beat one: {figures}"
        if fails == "majority":
            caveats += (
                "Wrong answers that differ make a vote better than this: pass the answers.",
            )
    return Section(
        "team_size", "One answer or three", [], {"compare": gain}, finding, None, caveats
    )


def knee_section(table: ErrorTable, options: Options) -> Section:
    """What can be said where each target has one reader."""
    knee = belief_knee(table, **options)
    limits = interval(knee.conf_low, knee.conf_high, knee.confidence_level)
    text = (
        f"There are {counted(knee.n_false_alarms, 'false alarm')} for {knee.n_caught:,} caught, a "
        f"break-even cost ratio of {number(knee.estimate)} ({limits})."
    )
    blocks: list[Block] = [text, *notes_of(knee)]
    return Section("knee", "Acting on one reader", blocks, {"belief_knee": knee}, meaning(knee))
