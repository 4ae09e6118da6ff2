"""`corrtom report`."""

import argparse
import shlex
from functools import partial
from pathlib import Path
from typing import Any

from corrtom._cli import options
from corrtom._cli.team import add_costs, costs_of, prices_of
from corrtom._core.exceptions import InputError
from corrtom._core.wording import label_text
from corrtom._display.report import Report, made_by_command, report
from corrtom._display.steps import Step
from corrtom._files.writing import destination
from corrtom._tables import views
from corrtom._tables.table import ErrorTable


def add_to(commands: Any) -> None:
    text = "Report what to do with these readers, and what a team of them is worth."
    parser = commands.add_parser("report", description=text)
    options.add_sources(parser)
    parser.add_argument(
        "--by", action="append", metavar="COLUMN", help="give the error in each group"
    )
    parser.add_argument("--n", type=int, help="the team's size (default: 3)")
    parser.add_argument("--mtp2", action="store_true", help="add the slower MTP2 test")
    parser.add_argument(
        "--price",
        action="append",
        metavar="NAME=PRICE",
        help="of one answer; repeat for each reader",
    )
    parser.add_argument("--title", metavar="TEXT", help="the report's heading")
    parser.add_argument("--html", metavar="FILE", help="also write a page to send")
    add_costs(parser)
    options.add_output_flags(parser)
    options.add_table_flags(parser)
    parser.set_defaults(run=run)


def run(arguments: argparse.Namespace) -> Report:
    if arguments.html:
        check_page(arguments.html)
    table = options.load_table(arguments.sources, arguments)
    result = report(
        table,
        prices=prices_of(arguments.price) if arguments.price else None,
        **options.given(arguments, "by", "n", "mtp2", "title"),
        **costs_of(arguments),
        **options.resampling(arguments),
    )
    command = label_text(shlex.join(["corrtom", *arguments.words]))
    sources = None if views.origin(table) else arguments.sources
    vote = partial(_vote_command, arguments, table)
    result = made_by_command(result, command, sources, options.with_flags, vote)
    if arguments.html:
        result.to_html(arguments.html)
    return result


def _vote_command(arguments: argparse.Namespace, table: ErrorTable, step: Step) -> str:
    words = ["corrtom", "vote", *arguments.sources, *options.table_words(arguments)]
    if arguments.by and arguments.values and not arguments.readers:
        # A column that groups the targets is no reader, and `vote` has no --by to say so.
        words += [x for name in table.readers for x in options.flag_words("readers", [name])]
    words += options.flag_words("team", step.team)
    if step.is_plain:
        words.append("--plain")
    else:
        words += options.flag_words("costs", [arguments.costs] * (arguments.costs is not None))
    words += options.flag_words("seed", [arguments.seed] * bool(arguments.seed))
    return shlex.join([*words, "--out", "decisions.csv"])


def check_page(path: str) -> None:
    if Path(path).suffix.lower() not in (".html", ".htm"):
        raise InputError(f"--html names the page to write, which must end in .html; got {path}.")
    destination(path)
