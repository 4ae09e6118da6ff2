"""The `corrtom` command. It imports only the chosen command, so that help comes at once."""

import argparse
import gc
import importlib
import io
import os
import signal
import sys
from collections.abc import Sequence
from typing import Any

from corrtom._core.exceptions import InputError, MissingExtra, SolverError, notes_only

BAD_INPUT = 2
NOT_ACT = 3
# Each is a module of this folder.
_COMMANDS = {
    "report": "what to do with these readers, and what a team of them is worth",
    "vote": "fit a weighted vote, and decide every target",
    "team": "choose a team, or value one's vote",
    "leaderboard": "rank readers, or the systems that they judged",
    "gate": "decide whether to act on a module",
    "thm2": "check Theorem 2 on one task, or on many random ones",
    "simulate": "write a bundled module's errors and replays",
    "llm": "ask language models, and write their answers as a table",
}
# Flags that the last release did not have.
_LATER_FLAGS = {"--sep", "--encoding", "--header", "--records", "--rows", "--no-truth"}
_LATER_FLAGS |= {"--scale", "--cutoff", "--tolerance", "--confidence-column"}
_LATER_FLAGS |= {"--labelled-by", "--label-chance", "--worst"}


class _Terminated(KeyboardInterrupt):
    """SIGTERM, which must leave as little behind as Ctrl-C does."""


def as_program() -> int:
    """`main`, in a process of its own, where signals and the garbage collector are ours to set."""
    # Imports make many objects and no garbage; searching them takes a tenth of a small report.
    gc.set_threshold(200_000)
    # Once it has freed a block so large, glibc reuses smaller ones and does not map each anew.
    bytes(30 * 2**20)
    signal.signal(signal.SIGTERM, _terminate)
    status = main()
    gc.freeze()
    return status


def main(argv: Sequence[str] | None = None) -> int:
    try:
        return _run(list(sys.argv[1:] if argv is None else argv))
    except (InputError, MissingExtra, SolverError) as error:
        from corrtom._cli.options import with_flags

        return _fail(with_flags(str(error)), 1 if isinstance(error, SolverError) else BAD_INPUT)
    except KeyboardInterrupt as stop:
        number = signal.SIGTERM if isinstance(stop, _Terminated) else signal.SIGINT
        return _fail("Interrupted.", 128 + number)
    except MemoryError:
        return _fail("Out of memory. Use fewer rows or columns, or a larger machine.", BAD_INPUT)
    except RecursionError:
        return _fail("The input is nested too deeply.", BAD_INPUT)
    except OSError as error:
        return _fail(f"{error}.", BAD_INPUT)


def _run(words: list[str]) -> int:
    arguments = _parser(words).parse_args(words, argparse.Namespace(words=words))
    with notes_only():
        result = arguments.run(arguments)
    _show(result.to_json() if arguments.json else str(result))
    from corrtom._core.results import falls_short

    return NOT_ACT if falls_short(result) else 0


def _terminate(*_: object) -> None:
    raise _Terminated


def _fail(message: str, status: int) -> int:
    print(f"corrtom: {message}", file=sys.stderr)
    return status


class _Parser(argparse.ArgumentParser):
    def print_help(self, file: Any = None) -> None:
        _show(self.format_help().rstrip())

    def _get_option_tuples(self, option_string: str) -> Any:
        """An abbreviation keeps its meaning when a later flag begins like it."""
        found = super()._get_option_tuples(option_string)
        return [match for match in found if match[1] not in _LATER_FLAGS] or found


def _parser(words: list[str]) -> argparse.ArgumentParser:
    parser = _Parser(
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

        _show(f"corrtom {version('corrtom')}")
        parser.exit()


def _show(text: str) -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        print(text, flush=True)
    except OSError as error:
        # Or Python would try again as it exits.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        if not isinstance(error, BrokenPipeError):  # the reader, such as `head`, has seen enough
            raise OSError(f"The output cannot be written: {error.strerror}") from None
