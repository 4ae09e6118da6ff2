"""The report's answer to "one judge or three?"."""

import math
from collections.abc import Mapping
from typing import Any

import pandas as pd

from corrtom._core.conclusions import Conclusion
from corrtom._core.exceptions import notes_only
from corrtom._core.results import meaning, printed_table
from corrtom._core.wording import (
    counted,
    interval,
    listing,
    number,
    percent,
    roughly,
)
from corrtom._display.sections import Section, notes_of
from corrtom._panels.select_team import select_team
from corrtom._panels.targets_needed import targets_needed
from corrtom._panels.team_selection import LARGEST_TEAM, TeamSelection, team_text
from corrtom._tables import views
from corrtom._tables.table import ErrorTable

TITLE = "One reader or a panel"
# A gain that would need more than this many times the targets is too small to plan for.
_MOST_GROWTH = 20


def panel_section(table: ErrorTable, n: int, options: Mapping[str, Any]) -> Section:
    # An even panel only ties where the next smaller one decides.
    size = min(max(3, n - 1 + n % 2), LARGEST_TEAM)
    fails = "vote" if views.has_labels(table) else "majority"
    chosen = select_team(
        table, fails=fails, n=size, repeats=not views.has_named_readers(table), **options
    )
    blocks: list[str | pd.DataFrame] = [
        _introduction(chosen),
        printed_table(chosen),
        meaning(chosen),
        *_overlap(chosen, "reader" if views.has_named_readers(table) else "model"),
    ]
    return Section(
        "panel", TITLE, [*blocks, *notes_of(chosen)], {"select_team": chosen}, _finding(chosen)
    )


def _finding(chosen: TeamSelection) -> str:
    """Names get their own rates. What to expect belongs to the way of choosing them."""
    gap, level = chosen.comparisons.iloc[-1], chosen.confidence_level
    vote = f"a {'vote' if chosen.fails == 'vote' else 'majority vote'} of {team_text(chosen.team)}"
    single = f"{listing(gap.team)} alone"
    team_rate, single_rate = percent(chosen.in_sample), percent(gap.in_sample)
    if chosen.better == "team":
        limits = interval(chosen.conf_low, chosen.conf_high, level, percent)
        saving = _points(-gap.estimate, -gap.conf_high, -gap.conf_low, chosen)
        return Conclusion(
            "report.panel.team",
            f"Use {vote}, which beats {single}: {team_rate} wrong against {single_rate} "
            f"on this table, which chose them. On new targets expect {percent(chosen.estimate)} ({limits}), "
            f"a saving of {saving}.",
        )
    limits = interval(chosen.single_low, chosen.single_high, level, percent)
    rates = f"{single_rate} wrong against {team_rate} on this table, which chose them"
    expected = f"On new targets expect {percent(gap.failure)} alone ({limits})"
    if chosen.better == "single":
        loss = _points(gap.estimate, gap.conf_low, gap.conf_high, chosen)
        caveat = "" if chosen.fails == "vote" else " if wrong answers agree"
        return Conclusion(
            "report.panel.single",
            f"Use {single}, which beats the best panel, {vote}{caveat}: {rates}. {expected}; the "
            f"panel would lose {loss}.",
        )
    return (
        f"Use either {single} or {vote}, as these data do not show which is better: {rates}. "
        f"{expected}; {_outlook(chosen)}"
    )


def _points(estimate: float, low: float, high: float, chosen: TeamSelection) -> str:
    limits = interval(100 * low, 100 * high, chosen.confidence_level)
    return f"{number(100 * estimate)} points ({limits})"


def _outlook(chosen: TeamSelection) -> str:
    gap = chosen.comparisons.iloc[-1]
    span = (
        f"the panel may save up to {number(100 * abs(gap.conf_low))} points or lose up to "
        f"{number(100 * gap.conf_high)}"
    )
    if gap.estimate < -1e-9:
        with notes_only():
            needed = targets_needed(chosen, difference=gap.estimate)
        if (
            chosen.n_targets < needed.estimate <= _MOST_GROWTH * chosen.n_targets
            and not needed.notes
        ):
            saving = number(-100 * gap.estimate)
            about = roughly(needed.estimate)
            return (
                f"{span}, and a saving of {saving} would take about {about} such targets to show."
            )
    return f"{span}."


def _introduction(chosen: TeamSelection) -> str:
    rule = (
        "The panel takes its commonest answer."
        if chosen.fails == "vote"
        else "Only right and wrong are known, so the panel fails if most are wrong; with more than "
        "two labels a real vote does better."
    )
    return (
        f"{rule} The best is {team_text(chosen.team)}, picked again in {percent(chosen.stability)} of "
        f"resamples. The {counted(chosen.n_targets, 'target')} that chose it flatter it, so the table "
        "compares ways of choosing, on targets held out of each choice. There, choosing a panel "
        f"fails on {percent(chosen.estimate)}."
    )


def _overlap(chosen: TeamSelection, noun: str) -> list[str]:
    if math.isnan(chosen.n_repeated):
        return []
    if not (n_errors := round(chosen.n_repeated + chosen.n_mended)):
        return [f"That {noun} is never wrong here."]
    repeated = round(chosen.n_repeated)
    return [
        f"Over all these targets, the vote repeats {repeated:,} of that {noun}'s "
        f"{counted(n_errors, 'error')}, mends {n_errors - repeated:,}, and adds {chosen.n_added:,.0f} "
        "where others outvote a right answer."
    ]
