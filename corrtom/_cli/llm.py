"""`corrtom llm`."""

import argparse
import json
from typing import Any

from corrtom._cli import options
from corrtom._core.exceptions import InputError
from corrtom._core.results import Result
from corrtom._files.frames import existing_file, read_text

_FLAGS: dict[str, dict[str, Any]] = {
    "store": {
        "required": True,
        "metavar": "FILE",
        "help": "keeps every reply; reuse it to pay once",
    },
    "samples": {"type": int, "help": "for each model and prompt (default: 4)"},
    "answers": {"nargs": "+", "metavar": "ANSWER", "help": "the allowed answers"},
    "system": {"metavar": "TEXT"},
    "effort": {},
    "temperature": {"type": float},
    "max_tokens": {"type": int},
    "concurrency": {"type": int},
    "max_retries": {"type": int},
    "batch": {"action": "store_true", "help": "use the providers' batch interfaces"},
    "wait": {
        "action": argparse.BooleanOptionalAction,
        "help": "for open batches to end (the default)",
    },
    "max_calls": {"type": int, "help": "send no more than this many requests"},
    "dry_run": {"action": "store_true", "help": "only count the calls"},
    "resubmit": {"action": "store_true", "help": "pay again for batches that cannot be found"},
    "field": {"metavar": "NAME", "help": "the field of a JSON reply that is the answer"},
}


def add_to(commands: Any) -> None:
    text = "Ask language models, and write their answers as a table."
    parser = commands.add_parser("llm", description=text)
    parser.add_argument("prompts", help="a table with target and prompt columns, and perhaps truth")
    parser.add_argument(
        "--model", action="append", required=True, help="anthropic/NAME or openai/NAME"
    )
    parser.add_argument(
        "--out", default="answers.csv", help=".csv, .jsonl or .parquet (default: %(default)s)"
    )
    parser.add_argument(
        "--base-url", action="append", metavar="URL", help="or PROVIDER=URL for each"
    )
    parser.add_argument("--schema", metavar="FILE", help="a JSON schema for the answer")
    for name, settings in _FLAGS.items():
        parser.add_argument(options.flag(name), **settings)
    parser.add_argument("--json", action="store_true", help="print JSON")
    parser.set_defaults(run=run)


def run(arguments: argparse.Namespace) -> Result:
    from corrtom.llm._export import run_to_file

    given = options.given(arguments, *_FLAGS)
    if urls := arguments.base_url:
        is_one = len(urls) == 1 and urls[0].startswith("http")
        given["base_url"] = urls[0] if is_one else dict(url.partition("=")[::2] for url in urls)
    if arguments.schema:
        try:
            given["schema"] = json.loads(read_text(existing_file(arguments.schema)))
        except json.JSONDecodeError as error:
            raise InputError(f"{arguments.schema} is not JSON: {error}.") from None
    try:
        return run_to_file(arguments.prompts, arguments.model, arguments.out, **given)
    except InputError as error:
        message = str(error).replace("resubmit=True", "--resubmit")
        raise InputError(message.replace("max_calls=0", "--max-calls 0")) from None
