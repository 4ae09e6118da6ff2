"""`corrtom leaderboard`."""

import argparse
from typing import Any

from corrtom._cli import options
from corrtom._cli.report import check_page
from corrtom._display.leaderboard import leaderboard_page
from corrtom._files.writing import write_text
from corrtom._readers.leaderboard import Leaderboard, leaderboard


def add_to(commands: Any) -> None:
    parser = commands.add_parser(
        "leaderboard",
        description="Rank the readers by accuracy, or the systems that they judged. With --baseline, "
        "the exit status is 3 unless every other one is better or no worse.",
    )
    options.add_sources(parser)
    parser.add_argument("--system", metavar="COLUMN", help="what produced each target")
    parser.add_argument("--label", help="rank systems by its true share (default: the mean score)")
    parser.add_argument("--baseline", metavar="NAME", help="check the others against this one")
    parser.add_argument(
        "--margin", type=float, help="how far behind is still no worse (default: 0)"
    )
    parser.add_argument("--lower-is-better", action="store_true", help="as for a rate of harm")
    parser.add_argument("--html", metavar="FILE", help="also write a page to send")
    options.add_output_flags(parser)
    options.add_table_flags(parser)
    parser.set_defaults(run=run)


def run(arguments: argparse.Namespace) -> Leaderboard:
    if arguments.html:
        check_page(arguments.html)
    if arguments.system not in (None, *(arguments.target or ())):
        arguments.by = [arguments.system]  # so that a wide file's column is taken for no reader
    board = leaderboard(
        options.load_table(arguments.sources, arguments),
        higher_is_better=not arguments.lower_is_better,
        **options.given(arguments, "system", "label", "baseline", "margin"),
        **options.resampling(arguments),
    )
    if arguments.html:
        write_text(leaderboard_page(board), arguments.html)
    return board
