"""Other ways to choose: what acting on one reader costs, and the results that only the JSON holds."""

from collections.abc import Mapping
from typing import Any

from corrtom._core.results import meaning
from corrtom._core.wording import counted, interval, number
from corrtom._display.sections import Block, Options, Section, notes_of
from corrtom._panels.belief_knee import belief_knee
from corrtom._panels.frontier import frontier
from corrtom._panels.select_team import select_team
from corrtom._tables import views
from corrtom._tables.table import ErrorTable
from corrtom._teams.compare import compare
from corrtom._teams.n_eff import joint_failure


def frontier_section(table: ErrorTable, prices: Mapping[Any, float], options: Options) -> Section:
    return Section("frontier", "", [], {"frontier": frontier(table, prices=prices, **options)})


def panel_section(table: ErrorTable, size: int, options: Options) -> Section:
    repeats = not views.has_named_readers(table)
    chosen = select_team(table, fails=_voting(table), n=size, repeats=repeats, **options)
    return Section("panel", "", [], {"select_team": chosen})


def team_size_section(table: ErrorTable, options: Options) -> Section:
    three = {"n": 3, "fails": _voting(table)}
    gain = compare(table, table, joint_failure, n=1, options_b=three, **options)
    return Section("team_size", "", [], {"compare": gain})


def _voting(table: ErrorTable) -> str:
    return "vote" if views.has_labels(table) else "majority"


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
