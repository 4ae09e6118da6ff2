"""`corrtom simulate`."""

import argparse
from typing import Any

from corrtom._certify.designs import DESIGNS
from corrtom._cli import options
from corrtom._core.results import Result

_HARM = {"type": float, "help": "what a wrong action costs (default: 0.5)"}
# Each domain's flags: those of its simulator, and those of its module.
_FLAGS: dict[str, tuple[dict[str, dict[str, Any]], dict[str, dict[str, Any]]]] = {
    "hanabi": (
        {
            "lives": {"type": int, "help": "1 to 5 (default: 3)"},
            "rounds": {"type": int, "help": "passive rounds that the module watches (default: 2)"},
            "engine": {"choices": ("compiled", "hle")},
        },
        {},
    ),
    "assignment": (
        {
            "harm": _HARM,
            "error_kind": {
                "choices": ("uniform", "within", "across"),
                "help": "default: the module's",
            },
        },
        {"snapshots": {"type": int, "help": "that the classifier trains on (default: 1000)"}},
    ),
    "foraging": (
        {
            "harm": _HARM,
            "error_kind": {
                "choices": ("uniform", "under", "over"),
                "help": "default: the module's",
            },
        },
        {"steps": {"type": int, "help": "passive steps that the module watches (default: 10)"}},
    ),
}


def add_to(commands: Any) -> None:
    text = (
        "Write a bundled module's errors, and replays, for corrtom gate. Repeat an interrupted "
        "command to resume it."
    )
    domains = commands.add_parser("simulate", description=text).add_subparsers(
        required=True, dest="domain"
    )
    for name, (own, of_module) in _FLAGS.items():
        parser = domains.add_parser(name, description=text)
        parser.add_argument(
            "--out", default=f"{name}-run", metavar="FOLDER", help="default: %(default)s"
        )
        parser.add_argument("--episodes", type=int, default=250, metavar="COUNT")
        parser.add_argument("--design", choices=DESIGNS, default="pairs")
        parser.add_argument("--load", type=float, help="with --design load: mean errors per replay")
        parser.add_argument("--n-jobs", type=int, help="workers; -1 for every core")
        for flag, settings in (own | of_module).items():
            parser.add_argument(options.flag(flag), **settings)
        options.add_output_flags(parser, resamples=False)
        parser.set_defaults(run=run)


def run(arguments: argparse.Namespace) -> Result:
    from corrtom.sims._runs import simulate

    own, of_module = (options.given(arguments, *flags) for flags in _FLAGS[arguments.domain])
    design = {**options.given(arguments, "episodes", "design", "load"), "rng": arguments.seed}
    return simulate(arguments.domain, own, of_module, design, arguments.out, arguments.n_jobs)
