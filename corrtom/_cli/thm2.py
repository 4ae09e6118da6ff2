"""`corrtom thm2`."""

import argparse
from dataclasses import replace
from typing import Any

from corrtom._cli import options
from corrtom._core.exceptions import InputError
from corrtom._core.results import Result
from corrtom._files.benefit_file import LAYOUTS, read_benefit
from corrtom._theory.benefits import as_benefit, unit_benefit
from corrtom._theory.counts import count_benefit
from corrtom._theory.sweep import thm2_sweep
from corrtom._theory.theorem2 import thm2_check


def add_to(commands: Any) -> None:
    text = "Check Theorem 2 on one task, or on many random ones."
    parser = commands.add_parser("thm2", description=text)
    parser.add_argument("file", nargs="?", help=f"a task: {LAYOUTS}")
    parser.add_argument("--order", type=int, help="with a file: the rates' order (default: 1)")
    parser.add_argument("--n-tasks", type=int, help="without a file: how many (default: 120)")
    options.add_output_flags(parser, resamples=False)
    parser.add_argument("--tolerance", type=float, help="with a file: how far a value may be off")
    parser.set_defaults(run=run)


def run(arguments: argparse.Namespace) -> Result:
    if arguments.file is None:
        for name in options.given(arguments, "order", "tolerance"):
            raise InputError(f"--{name} needs a task file; the sweep draws its own tasks.")
        return thm2_sweep(**options.given(arguments, "n_tasks"), rng=arguments.seed)
    if arguments.n_tasks is not None:
        raise InputError("--n-tasks is for the sweep, which takes no file.")
    benefit = _benefit(*read_benefit(arguments.file))
    result = thm2_check(benefit, **options.given(arguments, "order", "tolerance"))
    return replace(result, notes=tuple(map(options.with_flags, result.notes)))


def _benefit(layout: str, content: Any) -> Any:
    if layout == "terms":
        return as_benefit(content, 1 + max((p for beliefs in content for p in beliefs), default=0))
    if layout == "units":
        return unit_benefit(**content)
    return count_benefit(content) if layout == "loads" else content
