"""`corrtom report`."""

import argparse
from pathlib import Path
from typing import Any

from corrtom._cli import options
from corrtom._core.exceptions import InputError
from corrtom._display.report import Report, report


def add_to(commands: Any) -> None:
    summary = "what a team of these readers is worth"
    parser = commands.add_parser("report", help=summary, description=f"Report {summary}.")
    options.add_sources(parser)
    parser.add_argument("--by", action="append", metavar="COLUMN", help="add a row per group")
    parser.add_argument("--n", type=int, help="the team's size (default: 3)")
    parser.add_argument("--mtp2", action="store_true", help="add the slower MTP2 test")
    parser.add_argument("--html", metavar="FILE", help="also write a page to send")
    options.add_output_flags(parser)
    options.add_table_flags(parser)
    parser.set_defaults(run=run)


def run(arguments: argparse.Namespace) -> Report:
    if arguments.html and Path(arguments.html).suffix.lower() not in (".html", ".htm"):
        raise InputError(
            f"--html names the page to write, which must end in .html; got {arguments.html}."
        )
    table = options.load_table(arguments.sources, arguments)
    result = report(
        table, **options.given(arguments, "by", "n", "mtp2"), **options.resampling(arguments)
    )
    if arguments.html:
        result.to_html(arguments.html)
    return result
