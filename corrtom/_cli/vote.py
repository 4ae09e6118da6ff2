"""`corrtom vote`."""

import argparse
import os
import sys
from contextlib import suppress
from pathlib import Path
from typing import Any

import pandas as pd

from corrtom._cli import options
from corrtom._core.exceptions import InputError
from corrtom._core.results import Result
from corrtom._core.wording import counted
from corrtom._files.sources import STANDARD_INPUT, expanded
from corrtom._files.writing import table_destination, write_frame
from corrtom._panels.decide import decide
from corrtom._panels.fit_vote import fit_vote


def add_to(commands: Any) -> None:
    parser = commands.add_parser(
        "vote",
        description="Fit a weighted vote to the labelled targets, and decide every target. The "
        "exit status is 3 if --max-error cannot be certified; every target is then deferred.",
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
    options.add_output_flags(parser)
    options.add_table_flags(parser)
    parser.set_defaults(run=run)


def run(arguments: argparse.Namespace) -> Result:
    out = None if arguments.out is None else _new_table(arguments)
    table = options.load_table(arguments.sources, arguments)
    choices = options.given(arguments, "team", "max_error")
    vote = fit_vote(table, **choices, **options.resampling(arguments))
    if out is not None:
        decisions = decide(vote, table)
        write_frame(_with_target_columns(decisions, arguments.target), out)
        n_deferred = int(decisions["deferred"].sum())
        written = f"{counted(len(decisions), 'target')}, {n_deferred:,} of them deferred"
        print(f"Wrote {out}: {written}.", file=sys.stderr)
    return vote


def _new_table(arguments: argparse.Namespace) -> Path:
    """Where the decisions go, which must not be any file that is read."""
    out = table_destination(arguments.out)
    for name in [*arguments.sources, *filter(None, [arguments.truth_file])]:
        if out.exists() and any(os.path.samestat(out.stat(), found) for found in _stats(name)):
            raise InputError(f"--out would overwrite the input {out}. Name another file.")
    return out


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
