"""The `corrtom` command. It imports only the chosen command, so that help comes at once."""

import argparse
import gc
import importlib
import io
import os
import sys
from collections.abc import Sequence

from corrtom._core.exceptions import InputError, MissingExtra, SolverError, notes_only

BAD_INPUT = 2
NOT_ACT = 3
# Each is a module of this folder.
_COMMANDS = {
    "report": "what to do with these readers, and what a team of them is worth",
    "vote": "fit a weighted vote, and decide every target",
    "team": "choose a team, or value one's vote",
    "gate": "decide whether to act on a module",
    "thm2": "check Theorem 2 on one task, or on many random ones",
    "simulate": "write a bundled module's errors and replays",
    "llm": "ask language models, and write their answers as a table",
}


def as_program() -> int:
    """`main`, in a process of its own, where the garbage collector is ours to set."""
    # Imports make many objects and no garbage; searching them takes a tenth of a small report.
    gc.set_threshold(200_000)
    status = main()
    gc.freeze()
    return status


def main(argv: Sequence[str] | None = None) -> int:
    words = list(sys.argv[1:] if argv is None else argv)
    arguments = _parser(words).parse_args(words, argparse.Namespace(words=words))
    try:
        with notes_only():
            result = arguments.run(arguments)
    except (InputError, MissingExtra, SolverError) as error:
        from corrtom._cli.options import with_flags

        print(f"corrtom: {with_flags(str(error))}", file=sys.stderr)
        return 1 if isinstance(error, SolverError) else BAD_INPUT
    except KeyboardInterrupt:
        return 130
    _show(result.to_json() if arguments.json else str(result))
    from corrtom._core.results import falls_short

    return NOT_ACT if falls_short(result) else 0


def _parser(words: list[str]) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="corrtom", description="Statistics for readers who fail on the same targets."
    )
    parser.add_argument("--version", action=_ShowVersion, nargs=0, help="show the version and exit")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for name, summary in _COMMANDS.items():
        if words[:1] == [name]:
            importlib.import_module(f"corrtom._cli.{name}").add_to(commands)
        else:
            commands.add_parser(name, help=summary)
    return parser


class _ShowVersion(argparse.Action):
    def __call__(self, parser: argparse.ArgumentParser, *_: object, **__: object) -> None:
        from importlib.metadata import version

        print(f"corrtom {version('corrtom')}")
        parser.exit()


def _show(text: str) -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        print(text, flush=True)
    except BrokenPipeError:  # the reader, such as `head`, has seen enough
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
