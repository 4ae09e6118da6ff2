"""`corrtom gate`."""

import argparse
from pathlib import Path
from typing import Any

from corrtom._certify.gate import Gate, gate
from corrtom._certify.replays import read_replays
from corrtom._cli import options
from corrtom._core.exceptions import InputError
from corrtom.datasets._examples import REPLAY_EXAMPLES, load_example


def add_to(commands: Any) -> None:
    text = "Decide whether to act on a module. The exit status is 3 unless the verdict is act."
    parser = commands.add_parser("gate", description=text)
    parser.add_argument(
        "errors", help="a table of episodes (targets) and beliefs (readers); or hanabi"
    )
    parser.add_argument("replays", nargs="?", help="the table of replays; an example has its own")
    parser.add_argument("--lam", type=float, help="the weight of measured dependence (default: 1)")
    parser.add_argument("--order", type=int, help="1, 2 or 3 (default: 2)")
    parser.add_argument(
        "--worst", type=float, metavar="SCORE", help="the lowest score that an episode could have"
    )
    options.add_output_flags(parser)
    options.add_table_flags(parser)
    parser.set_defaults(run=run)


def run(arguments: argparse.Namespace) -> Gate:
    source = arguments.replays or f"{arguments.errors}-replays"
    if source in REPLAY_EXAMPLES and not any(Path(x).is_file() for x in (source, arguments.errors)):
        replays = load_example(source)
    elif arguments.replays is None:
        raise InputError("Give two files, the errors and the replays; or try: corrtom gate hanabi")
    else:
        replays = read_replays(source)
    errors = options.load_table([arguments.errors], arguments)
    return gate(
        errors,
        replays,
        **options.given(arguments, "lam", "order", "worst"),
        **options.resampling(arguments),
    )
