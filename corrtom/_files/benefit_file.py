"""A task's benefit, read from a table file."""

from typing import Any

import numpy as np
import pandas as pd

from corrtom._core.exceptions import InputError
from corrtom._core.types import FilePath
from corrtom._core.wording import listing, quoted
from corrtom._files.frames import read_frame
from corrtom._tables.columns import ROW_NAMES, folded, row_name
from corrtom._tables.numbers import finite_column
from corrtom._tables.outcomes import complete_flags

LAYOUTS = (
    "a benefit column beside either a 0/1 column per belief (1 is wrong) or a load column (the "
    "number wrong); or that column alone, with a row per pattern in binary order; or a beliefs "
    'column, with cells such as "0 4 7", beside either coefficient (Mobius terms) or fails and weight '
    "(units)"
)


def read_benefit(path: FilePath) -> tuple[str, Any]:
    """The layout, and what it holds.

    That is the values in order for "patterns" and "loads", a dict for "terms", and the arguments of
    `unit_benefit` for "units".
    """
    frame = read_frame(path, ["benefit", "load", "beliefs", "coefficient", "fails", "weight"])
    columns = {
        folded(name): column for name, column in frame.items() if folded(name) not in ROW_NAMES
    }
    if set(columns) == {"beliefs", "coefficient"} and len(frame):
        return "terms", _terms(columns["beliefs"], columns["coefficient"])
    if set(columns) - {"weight", "unit"} == {"beliefs", "fails"} and len(frame):
        weights = finite_column(columns["weight"]) if "weight" in columns else 1.0
        rules = [_rule(cell) for cell in columns["fails"]]
        return "units", {"units": _sets(columns["beliefs"]), "fails": rules, "weights": weights}
    if "benefit" not in columns or frame.empty:
        raise InputError(
            f"A task file needs {LAYOUTS}. This has {len(frame):,} rows of {listing(frame.columns)}."
        )
    benefit = columns.pop("benefit")
    values, is_counted = finite_column(benefit), list(columns) == ["load"]
    if not columns:
        return "patterns", values
    if is_counted:
        position, expected = finite_column(columns["load"]), len(values)
    else:
        flags = np.column_stack([complete_flags(column) for column in columns.values()])
        position, expected = flags @ 2.0 ** np.arange(len(columns)), 2 ** len(columns)
    if len(values) != expected:
        raise InputError(f"{len(columns)} beliefs have {expected:,} patterns, not {len(values):,}.")
    order = np.argsort(position, kind="stable")
    if (misplaced := order[position[order] != np.arange(expected)]).size:
        kind = f"load from 0 to {expected - 1}" if is_counted else "pattern"
        raise InputError(f"Each {kind} needs one row; see {row_name(benefit, int(misplaced[0]))}.")
    return "loads" if is_counted else "patterns", values[order]


def _terms(beliefs: pd.Series, coefficients: pd.Series) -> dict[tuple[int, ...], float]:
    sets = pd.Series(_sets(beliefs))
    if (is_repeat := sets.duplicated()).any():
        row = row_name(beliefs, int(is_repeat.argmax()))
        raise InputError(f"Each set of beliefs needs one row; {row} repeats one.")
    return dict(zip(sets, finite_column(coefficients), strict=True))


def _sets(column: pd.Series) -> list[tuple[int, ...]]:
    """Each cell's positions, between spaces, commas or semicolons. An empty cell is the empty set."""
    texts = column.astype("string").fillna("").str.replace(r"^(\d+)\.0$", r"\1", regex=True)
    if not (is_valid := texts.str.fullmatch(r"[0-9\s,;()\[\]]*")).all():
        row = int(is_valid.argmin())
        raise InputError(
            f"Column {quoted(column.name)} must hold positions from 0 up, such as '0 4 7', but "
            f"{row_name(column, row)} has {quoted(column.iloc[row])}."
        )
    return [tuple(sorted(map(int, cell))) for cell in texts.str.findall("[0-9]+")]


def _rule(cell: Any) -> int | str:
    text = str(cell).strip().lower().removesuffix(".0")
    return int(text) if text.isdecimal() else text
