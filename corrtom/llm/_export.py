"""A run written to a file, with a summary of how it went."""

import shutil
from itertools import count
from pathlib import Path
from typing import Any

import pandas as pd

from corrtom._core.exceptions import InputError
from corrtom._core.results import Result
from corrtom._core.wording import counted, paragraph, table_text
from corrtom._files.writing import replacing, table_destination, write_frame
from corrtom.llm._run import RESULT_COLUMNS, cautions, failure_notes, run, uncollected

_NO_REPLY = ["failed", "pending", "unasked"]


class RunSummary(Result):
    _glance = "n_samples n_to_ask out"

    n_samples: int
    # The calls that the next run would make.
    n_to_ask: int
    out: str
    by_model: pd.DataFrame

    def _text(self) -> list[str]:
        sentences = ["No call is left to make."]
        if self.n_to_ask:
            sentences = [f"{counted(self.n_to_ask, 'call')} still to make."]
        if "pending" in self.by_model:
            n_pending = int(self.by_model.pending.sum())
            sentences.append(f"Run again to collect {counted(n_pending, 'sample')} from batches.")
        if self.out:
            sentences.append(f"The answers are in {self.out}.")
        return [
            counted(self.n_samples, "sample"),
            table_text(self.by_model),
            paragraph(" ".join(sentences)),
        ]


def run_to_file(prompts: str, models: list[str], out: str, **options: Any) -> RunSummary:
    file = table_destination(out)
    if file.resolve() in {
        Path(path).expanduser().resolve() for path in (prompts, options["store"])
    }:
        raise InputError("--out must be a file of its own, apart from the prompts and the store.")
    if options.get("dry_run"):
        return _summary(run(prompts, models, **options), "", [])
    previous = _previous_answers(file)
    frame = run(prompts, models, **options)
    problems = uncollected(frame)
    has_replies = not frame.status.isin(_NO_REPLY).all()
    if not has_replies and "pending" not in set(frame.status):
        problems = failure_notes(frame)
    if problems and not has_replies:
        raise InputError("\n".join(problems))
    notes = _write(frame, file, previous)
    summary = _summary(frame, str(file), notes)
    if problems:
        raise InputError(
            "\n".join([*problems, f"The other answers are in {file}.", *summary.notes])
        )
    return summary


def _summary(frame: pd.DataFrame, out: str, notes: list[str]) -> RunSummary:
    tokens = frame.groupby("model", sort=False)[["input_tokens", "output_tokens"]].sum()
    return RunSummary(
        n_samples=len(frame),
        n_to_ask=int(frame.status.isin(["failed", "unasked"]).sum()),
        out=out,
        by_model=pd.crosstab(frame.model, frame.status).join(tokens).reset_index(),
        notes=(
            *failure_notes(frame),
            *cautions(frame),
            *notes,
        ),
    )


def _previous_answers(file: Path) -> pd.DataFrame | None:
    """What an earlier run wrote there. Any other file is refused, before a call is paid for."""
    if not file.is_file() or not file.stat().st_size:
        return None
    try:
        if file.suffix.lower() == ".csv":
            frame = pd.read_csv(file, dtype=str, keep_default_na=False)
        elif file.suffix.lower() == ".jsonl":
            frame = pd.read_json(file, lines=True, dtype=False)
        else:
            frame = pd.read_parquet(file)
    except (OSError, ValueError):
        frame = pd.DataFrame()
    if not {"target", *RESULT_COLUMNS} <= set(frame):
        raise InputError(
            f"{file} exists, and is not the answers of an earlier run. Move it, or name another "
            "file with --out."
        )
    return frame


def _write(frame: pd.DataFrame, file: Path, previous: pd.DataFrame | None) -> list[str]:
    """Write the answers, after copying aside earlier ones that they do not include. Gives notes."""
    notes = []
    if previous is not None and not _contents(previous) <= _contents(frame):
        copies = (file.with_stem(f"{file.stem}.{number}") for number in count(1))
        copy = next(name for name in copies if not name.exists())
        with replacing(copy) as draft:
            shutil.copy(file, draft)
        notes.append(f"{file} held other answers, which are now in {copy}.")
    is_parquet = file.suffix.lower() == ".parquet"
    write_frame(frame.astype({"target": str}) if is_parquet else frame, file)
    return notes


def _contents(frame: pd.DataFrame) -> set[tuple[str, ...]]:
    """The columns' names and the replies, in a form that is the same after saving and reading."""
    replies = frame.loc[~frame.status.isin(_NO_REPLY), ["target", "model", "reader", "text"]]
    rows = [*([name] for name in frame), *replies.itertuples(index=False)]
    return {tuple(str(cell).strip() for cell in row) for row in rows}
