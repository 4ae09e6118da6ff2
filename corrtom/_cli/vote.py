"""`corrtom vote`."""

import argparse
import os
import sys
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd

from corrtom._cli import options
from corrtom._cli.team import add_costs, costs_of
from corrtom._core.exceptions import InputError
from corrtom._core.results import Result
from corrtom._core.wording import counted
from corrtom._files.sources import STANDARD_INPUT, expanded
from corrtom._files.writing import destination, table_destination, write_frame
from corrtom._panels.decide import decide, scale_of
from corrtom._panels.drift import drift_test
from corrtom._panels.fit_vote import fit_vote
from corrtom._panels.fitted_vote import read_vote


def add_to(commands: Any) -> None:
    parser = commands.add_parser(
        "vote",
        description="Fit a weighted vote to the labelled targets, and decide every target. The "
        "exit status is 3 if --max-error cannot be certified; every target is then deferred. "
        "With --use it is 3 if the answers have changed since the fit, or the cap is broken.",
    )
    options.add_sources(parser)
    parser.add_argument("--out", metavar="FILE", help="the decisions: .csv, .jsonl or .parquet")
    parser.add_argument("--team", action="extend", nargs="+", metavar="READER", help="default: all")
    parser.add_argument(
        "--max-error",
        type=float,
        metavar="SHARE",
        help="defer the least sure targets until at most this share of decisions is wrong",
    )
    add_costs(parser)
    parser.add_argument("--save", metavar="FILE", help="write the vote as JSON, for --use")
    parser.add_argument(
        "--use", metavar="FILE", help="decide by a saved vote, and test for drift; fit none"
    )
    parser.add_argument(
        "--plain", action="store_true", help="decide by the commonest answer, and fit nothing"
    )
    options.add_output_flags(parser)
    options.add_table_flags(parser)
    parser.set_defaults(run=run)


def run(arguments: argparse.Namespace) -> Result:
    out, save = _destinations(arguments)
    if arguments.plain:
        return _plain(arguments, out)
    if arguments.use is not None:
        return _use(arguments, out)
    table = options.load_table(arguments.sources, arguments)
    choices = options.given(arguments, "team", "max_error") | costs_of(arguments)
    vote = fit_vote(table, **choices, **options.resampling(arguments))
    if save is not None:
        vote.save(save)
        print(f"Saved the vote as {save}.", file=sys.stderr)
    if out is not None:
        _write(decide(vote, table), out, arguments)
    return vote


class _PlainVote(Result):
    n_targets: int
    n_deferred: int

    def _text(self) -> list[str]:
        decided = counted(self.n_targets - self.n_deferred, "target")
        return [f"The plain vote decides {decided}, and {self.n_deferred:,} have no answer."]


def _plain(arguments: argparse.Namespace, out: Path | None) -> Result:
    for name in options.given(arguments, "max_error", "costs", "save", "use"):
        raise InputError(f"{options.flag(name)} is for a fitted vote, and --plain fits none.")
    if out is None:
        raise InputError("--plain only writes decisions, so it needs --out FILE.")
    table = options.load_table(arguments.sources, arguments)
    decisions = decide("plain", table, team=arguments.team)
    _write(decisions, out, arguments)
    n_deferred, notes = int(decisions["deferred"].sum()), decisions.attrs["notes"]
    return _PlainVote(n_targets=len(decisions), n_deferred=n_deferred, notes=notes)


def _use(arguments: argparse.Namespace, out: Path | None) -> Result:
    for name in options.given(arguments, "team", "max_error", "costs", "save"):
        raise InputError(
            f"{options.flag(name)} is for fitting a vote, and --use takes one as it is."
        )
    vote = read_vote(arguments.use)
    arguments.scale = arguments.scale or scale_of(vote)
    table = options.load_table(arguments.sources, arguments)
    decisions = decide(vote, table)
    if out is not None:
        _write(decisions, out, arguments)
    drift = drift_test(vote, table, **options.resampling(arguments))
    return replace(drift, notes=(*decisions.attrs["notes"], *drift.notes))


def _write(decisions: pd.DataFrame, out: Path, arguments: argparse.Namespace) -> None:
    write_frame(_with_target_columns(decisions, arguments.target), out)
    n_deferred = int(decisions["deferred"].sum())
    written = f"{counted(len(decisions), 'target')}, {n_deferred:,} of them deferred"
    print(f"Wrote {out}: {written}.", file=sys.stderr)


def _destinations(arguments: argparse.Namespace) -> tuple[Path | None, Path | None]:
    """Of the decisions and the vote, which must be two files, and none that is read."""
    out = None if arguments.out is None else table_destination(arguments.out)
    save = None if arguments.save is None else destination(arguments.save)
    if out and save and out.resolve() == save.resolve():
        raise InputError("--out and --save name the same file. Give each its own.")
    names = [*arguments.sources, arguments.truth_file, arguments.costs, arguments.use]
    for flag, file in (("--out", out), ("--save", save)):
        read = (found for name in names if isinstance(name, str) for found in _stats(name))
        if file and file.exists() and any(os.path.samestat(file.stat(), x) for x in read):
            raise InputError(f"{flag} would overwrite the input {file}. Name another file.")
    return out, save


def _stats(source: str) -> list[os.stat_result]:
    if source == STANDARD_INPUT:
        with suppress(OSError):  # it may be no file at all
            return [os.fstat(sys.stdin.fileno())]
    return [file.stat() for file in expanded(source) if file.exists()]


def _with_target_columns(decisions: pd.DataFrame, names: list[str] | None) -> pd.DataFrame:
    """A target made of several columns is written as several, so that it can be joined back."""
    targets = decisions["target"].tolist()
    if not all(isinstance(target, tuple) for target in targets):
        return decisions
    parts, rest = pd.DataFrame(targets, dtype=object), decisions.drop(columns="target")
    if names is None or len(names) != parts.shape[1] or rest.columns.isin(names).any():
        names = [f"target_{place + 1}" for place in range(parts.shape[1])]
    return pd.concat([parts.set_axis(names, axis=1), rest], axis=1)
