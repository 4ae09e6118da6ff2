"""What the files with a row per human answer have in common."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from corrtom._core import checks
from corrtom._core.exceptions import InputError
from corrtom._core.types import BoolArray
from corrtom._core.wording import listing
from corrtom._tables.columns import folded
from corrtom._tables.files import read_frame
from corrtom._tables.labels import joint_codes
from corrtom._tables.numbers import finite_column


def read_columns(file: Path, names: Sequence[str], optional: Sequence[str] = ()) -> pd.DataFrame:
    frame = read_frame(file, [*names, *optional], only=True)
    frame = frame.rename(
        columns=lambda name: {folded(n): n for n in (*names, *optional)}.get(folded(name), name)
    )
    if (absent := [name for name in names if name not in frame]) or frame.empty:
        lack = f"no column {listing(absent)}" if absent else "no rows"
        raise InputError(f"{file.name} is not the original file: it has {lack}.")
    return frame


def first_and_quick(
    rows: pd.DataFrame, cell: list[str], milliseconds: pd.Series, max_seconds: Any
) -> tuple[BoolArray, dict[str, Any]]:
    """Which rows are a reader's first answer to a target and are fast enough, and how many not."""
    is_repeat = pd.Index(joint_codes([rows[name] for name in cell])).duplicated()
    remarks = {"second answers to one target left out": is_repeat.sum()}
    if max_seconds is None:
        return ~is_repeat, remarks
    is_slow = finite_column(milliseconds) > 1000 * checks.finite_number(
        "max_seconds", max_seconds, 0
    )
    remarks[f"answers slower than {max_seconds:g} s left out"] = (is_slow & ~is_repeat).sum()
    return ~is_repeat & ~is_slow, remarks


def check_rater_options(readers: bool, **options: Any) -> None:
    for name, value in options.items():
        if value is not None and not readers:
            raise InputError(f"{name}= needs readers=True: the counts do not keep single answers.")
