"""Flags that several commands share."""

import argparse
import inspect
import re
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from corrtom._core.exceptions import InputError
from corrtom._core.wording import label_text, listing
from corrtom._files.logs import log_reader
from corrtom._files.read import read_errors
from corrtom._files.sources import STANDARD_INPUT, expanded
from corrtom._tables.long import as_errors
from corrtom._tables.table import ErrorTable
from corrtom._tables.wide import NOT_READERS
from corrtom.datasets import load_cifar10h, load_crema_d, load_diplomacy, load_gjp
from corrtom.datasets._examples import EXAMPLES, load_example

DATA_SETS = {
    "cifar10h": load_cifar10h,
    "crema_d": load_crema_d,
    "gjp": load_gjp,
    "diplomacy": load_diplomacy,
}
_REPEATED = {"action": "append", "metavar": "COLUMN"}
_TABLE_FLAGS: dict[str, dict[str, Any]] = {
    "target": {**_REPEATED, "help": "what was judged; repeat for several columns"},
    "reader": {**_REPEATED, "help": "who judged it, which may be `file`; repeat for several"},
    "model": {"help": "groups readers that are samples of one thing; may be `file`"},
    "cluster": {"help": "groups targets that are not independent"},
    "error": {"help": "1 or true means wrong"},
    "correct": {"help": "1 or true means right"},
    "answer": {"help": "the answer given, scored against --truth"},
    "truth": {"help": "the true answer"},
    "truth_file": {"metavar": "FILE", "help": "a table of the target's columns and the truth"},
    "score": {"help": "a graded score, with --threshold"},
    "threshold": {"type": float, "metavar": "SCORE", "help": "the least score that is right"},
    "values": {
        "choices": ("error", "correct", "answer", "score"),
        "metavar": None,
        "help": "the file has a column per reader, and this is what the cells hold",
    },
    "readers": {**_REPEATED, "help": "with --values: a reader's column (default: all others)"},
    "wrong": {"help": "the file holds counts: wrong answers per target"},
    "total": {"help": "with --wrong: all answers per target"},
    "missing": {
        "choices": ("drop", "wrong"),
        "metavar": None,
        "help": "leave missing answers out (the default), or count them as wrong",
    },
    "na_values": {"nargs": "*", "metavar": "TEXT", "help": "further codes that mean missing"},
    "duplicates": {
        "choices": ("refuse", "first", "last"),
        "metavar": None,
        "help": "which row counts where a reader answers a target twice (default: refuse)",
    },
    "columns": {"nargs": "+", "metavar": "NAME", "help": "the names for a file with no header"},
    "models": {
        "nargs": "+",
        "metavar": "NAME",
        "help": "logs: a name for each one's model; with --values: READER=MODEL for each reader",
    },
    "scorer": {
        "action": "append",
        "metavar": "NAME",
        "help": "Inspect logs: the scorer; repeat to make scorers the readers",
    },
    "metric": {"action": "append", "metavar": "NAME", "help": "lm-eval logs: the metric"},
    "filter": {"action": "append", "metavar": "NAME", "help": "lm-eval logs: the filter"},
    "sheet": {"metavar": "NAME", "help": "the sheet of a workbook"},
    "sep": {"metavar": "CHARACTER", "help": "between cells, or `tab` (default: a guess)"},
    "encoding": {"metavar": "NAME", "help": "such as cp932 (default: UTF-8, or else a guess)"},
    "header": {"type": int, "metavar": "LINE", "help": "the header's line, from 1"},
    "records": {"metavar": "PATH", "help": "JSON: where the rows are, as in results.results"},
    "rows": {
        "choices": ("targets", "readers"),
        "metavar": None,
        "help": "with --values: what a row is (default: targets)",
    },
    "labelled_by": {
        "action": "append",
        "metavar": "HOW",
        "help": "how the labelled targets were chosen: random, answers, truth, or a column",
    },
    "label_chance": {"help": "each target's known chance of being labelled"},
    "scale": {
        "choices": ("nominal", "ordinal", "interval"),
        "metavar": None,
        "help": "the answers are labels (the default), or numbers whose order or distance counts",
    },
    "cutoff": {"type": float, "metavar": "SCORE", "help": "with --scale: the least that is a yes"},
    "tolerance": {"type": float, "metavar": "GAP", "help": "with --scale: this near is right"},
    "confidence": {"help": "the reader's confidence in its answer"},
}


def add_sources(parser: argparse.ArgumentParser) -> None:
    text = (
        "CSV, TSV, Parquet, JSON or xlsx tables, or - for standard input; Inspect or lm-eval logs, "
        f"or their folder; or one of {', '.join([*EXAMPLES, *DATA_SETS])}"
    )
    parser.add_argument("sources", nargs="+", metavar="FILE", help=text)


def add_table_flags(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group(
        "reading the table", "A column flag defaults to the column of its own name."
    )
    for name, settings in _TABLE_FLAGS.items():
        group.add_argument(flag(name), dest=name, **{"metavar": "COLUMN", **settings})
    text = "there is no truth, whatever the columns are called"
    group.add_argument("--no-truth", dest="truth", action="store_false", default=None, help=text)
    text = "keep rows where, say, \"task != 'x'\"; it is run as code"
    group.add_argument("--query", metavar="EXPR", help=text)


def add_output_flags(parser: argparse.ArgumentParser, *, resamples: bool = True) -> None:
    parser.add_argument("--json", action="store_true", help="print JSON, at full precision")
    parser.add_argument("--seed", type=int, default=0, help="of the random draws (default: 0)")
    if resamples:
        parser.add_argument("--n-resamples", type=int, default=2000, metavar="COUNT")
        parser.add_argument("--confidence-level", type=float, default=0.95, metavar="LEVEL")


def given(arguments: argparse.Namespace, *names: str) -> dict[str, Any]:
    """Those of these flags that the user set, so that the library's defaults apply to the rest."""
    return {name: vars(arguments)[name] for name in names if vars(arguments)[name] is not None}


def resampling(arguments: argparse.Namespace) -> dict[str, Any]:
    return {
        "n_resamples": arguments.n_resamples,
        "confidence_level": arguments.confidence_level,
        "rng": arguments.seed,
    }


def load_table(sources: list[str], arguments: argparse.Namespace) -> ErrorTable:
    """From table files, evaluation logs, or the name of an example or a data set."""
    flags = given(arguments, *_TABLE_FLAGS)
    read, source = _reader(sources)
    if read is read_errors:
        if len(flags.get("columns", ())) == 1:
            flags["columns"] = flags["columns"][0]
        if "models" in flags:
            flags["models"] = dict(pair.partition("=")[::2] for pair in flags["models"])
        flags[NOT_READERS] = getattr(arguments, "by", None) or []
        return read_errors(source, query=arguments.query, **flags)
    design = {name: flags.pop(name, None) for name in ("labelled_by", "label_chance")}
    allowed = {*inspect.signature(read).parameters} - {"readers"}
    if unused := [name for name in flags if name not in allowed]:
        raise InputError(f"{sources[0]} is ready to use, and takes no {flag(unused[0])}.")
    table = as_errors(read(source, **flags), **design)
    return table if arguments.query is None else table.query(arguments.query)


def table_words(arguments: argparse.Namespace) -> list[str]:
    """The flags that read this table again."""
    words = []
    for name, value in given(arguments, *_TABLE_FLAGS, "query").items():
        if value is False:
            words.append("--no-truth")
        elif "nargs" in _TABLE_FLAGS.get(name, {}):
            words += [flag(name), *value]
        else:
            for each in value if isinstance(value, list) else [value]:
                words += flag_words(name, [each])
    return words


def flag_words(name: str, values: Sequence[Any]) -> list[str]:
    """A value that begins with a dash must be joined to its flag."""
    texts = list(map(label_text, values))
    if any(text.startswith("-") for text in texts):
        return [f"{flag(name)}={text}" for text in texts]
    return [flag(name), *texts] if texts else []


def _reader(sources: list[str]) -> tuple[Callable[..., ErrorTable], Any]:
    """The function that reads these, and its first argument."""
    first = sources[0]
    if len(sources) == 1 and first in (*EXAMPLES, *DATA_SETS) and not Path(first).is_file():
        load: Any = DATA_SETS.get(first, load_example)
        return load, first if first in EXAMPLES or Path(first).is_dir() else None
    paths = [path for name in sources if name != STANDARD_INPUT for path in expanded(name)]
    if absent := [path for path in paths if not path.exists()]:
        raise InputError(
            f"No file {absent[0]}. The built-in names are {listing([*EXAMPLES, *DATA_SETS])}."
        )
    if read := log_reader(*paths):
        return read, sources
    return read_errors, first if len(sources) == 1 else sources


def with_flags(message: str) -> str:
    """A library's message, with its arguments spelled as flags."""
    message = message.replace(" to from_wide or read_errors", "")
    message = message.replace("truth=False", "--no-truth")
    message = re.sub(
        r"na_values=\[(.*?)\]",
        lambda m: f"--na-values {m[1]}".strip().replace("', '", "' '"),
        message,
    )
    names = "|".join([*_TABLE_FLAGS, "by", "n", "system", "label", "baseline", "costs"])
    # A user's own name, in quotes, stays as it is.
    return re.sub(
        rf"(?<![\w=])'[^']*'(?!\w)|(?<![\w'\"])({names})=(?!=)(?=(['\d])?)",
        lambda match: flag(match[1]) + " " * bool(match[2]) if match[1] else match[0],
        message.replace("costs= (--costs)", "costs="),
    )


def flag(name: str) -> str:
    # --confidence is short for --confidence-level.
    return f"--{name.replace('_', '-')}" + "-column" * (name == "confidence")
