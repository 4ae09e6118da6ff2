"""`corrtom team`."""

import argparse
from typing import Any

from corrtom._cli import options
from corrtom._core.exceptions import InputError
from corrtom._core.results import Result
from corrtom._files.frames import read_frame
from corrtom._panels.select_team import select_team
from corrtom._panels.team_value import team_value
from corrtom._tables.columns import assign_roles

_CHOOSING = ("fails", "n", "among", "price", "budget", "repeats", "keep")
_VALUING = ("team", "rule", "costs", "defer_cost")


def add_to(commands: Any) -> None:
    text = "Choose a team (--fails), or value one's vote (--team)."
    parser = commands.add_parser("team", description=text)
    options.add_sources(parser)
    group = parser.add_argument_group("choosing a team")
    group.add_argument(
        "--fails", type=_number_or_text, help="vote, all, any, majority, or how many are wrong"
    )
    group.add_argument("--n", type=int, help="the team's size (default: 3)")
    group.add_argument("--among", choices=("readers", "models"))
    group.add_argument(
        "--price", action="append", metavar="NAME=PRICE", help="repeat for each candidate"
    )
    group.add_argument("--budget", type=float, help="the most that the team may cost")
    group.add_argument(
        "--repeats", action="store_true", default=None, help="a model may sit more than once"
    )
    group.add_argument(
        "--keep", action="extend", nargs="+", metavar="NAME", help="members already chosen"
    )
    group = parser.add_argument_group(
        "valuing a team", "The exit status is 3 unless the verdict is act."
    )
    group.add_argument("--team", action="extend", nargs="+", metavar="READER")
    group.add_argument(
        "--rule", type=_number_or_text, help="majority (default), unanimous, vote, or votes needed"
    )
    add_costs(group)
    group.add_argument("--defer-cost", type=float, help="of passing a case on")
    options.add_output_flags(parser)
    options.add_table_flags(parser)
    parser.set_defaults(run=run)


def run(arguments: argparse.Namespace) -> Result:
    choosing = options.given(arguments, *_CHOOSING)
    valuing = options.given(arguments, *_VALUING)
    is_complete = "fails" in choosing or {"team", "defer_cost"} <= valuing.keys()
    if (choosing and valuing) or not is_complete:
        raise InputError(
            "Give --fails to choose a team; or else --team and --defer-cost to value one."
        )
    table = options.load_table(arguments.sources, arguments)
    settings = options.resampling(arguments)
    if choosing:
        prices = prices_of(choosing.pop("price", []))
        return select_team(table, prices=prices, **choosing, **settings)
    return team_value(table, **valuing | costs_of(arguments), **settings)


def add_costs(parser: Any) -> None:
    parser.add_argument(
        "--costs",
        type=_number_or_text,
        help="of a wrong decision (default: 1), or a file with a row per truth and a column per decision",
    )


def costs_of(arguments: argparse.Namespace) -> dict[str, Any]:
    """The library's argument, if the flag was given."""
    if not isinstance(arguments.costs, str):
        return options.given(arguments, "costs")
    frame = read_frame(arguments.costs, ["truth"])
    truths = assign_roles(frame, {"truth": None}).get("truth", frame.columns)[0]
    return {"costs": frame.set_index(truths)}


def prices_of(flags: list[str]) -> dict[str, Any] | None:
    pairs = [text.rpartition("=") for text in flags]
    return {name: _number_or_text(price) for name, _, price in pairs} or None


def _number_or_text(text: str) -> Any:
    try:
        return int(text) if text.isdecimal() else float(text)
    except ValueError:
        return text
