"""The `corrtom` command."""

import argparse
import io
import os
import sys
from collections.abc import Sequence
from importlib.metadata import version

from corrtom._cli import gate, llm, report, simulate, team, thm2
from corrtom._cli.options import with_flags
from corrtom._core.exceptions import InputError, MissingExtra, SolverError, notes_only

BAD_INPUT = 2
NOT_ACT = 3


def main(argv: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(
        prog="corrtom", description="Statistics for readers who fail on the same targets."
    )
    parser.add_argument("--version", action="version", version=f"corrtom {version('corrtom')}")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for command in (report, team, gate, thm2, simulate, llm):
        command.add_to(commands)
    arguments = parser.parse_args(argv)
    try:
        with notes_only():
            result = arguments.run(arguments)
    except (InputError, MissingExtra, SolverError) as error:
        print(f"corrtom: {with_flags(str(error))}", file=sys.stderr)
        return 1 if isinstance(error, SolverError) else BAD_INPUT
    except KeyboardInterrupt:
        return 130
    _show(result.to_json() if arguments.json else str(result))
    return 0 if getattr(result, "verdict", "act") == "act" else NOT_ACT


def _show(text: str) -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        print(text, flush=True)
    except BrokenPipeError:  # the reader, such as `head`, has seen enough
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
