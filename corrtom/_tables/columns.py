"""Finding the columns that arguments name."""

from collections.abc import Hashable, Iterable, Mapping
from typing import Any

import pandas as pd

from corrtom._core.exceptions import InputError
from corrtom._core.wording import listing, quoted

# What R, readr and pandas call a first column of row names.
ROW_NAMES = frozenset({"", "rownames", "row.names", "unnamed:_0", "...1"})


def folded(name: object) -> str:
    """A header without its case, and with spaces and underscores alike."""
    return "_".join(str(name).lower().split())


def find_column(columns: Iterable[Hashable], name: Any, argument: str) -> Hashable:
    available = list(columns)
    found = _match(available, name) if isinstance(name, Hashable) else None
    if found is None:
        raise InputError(
            f"{argument}={quoted(name)} names no column. The columns are {listing(available, 20)}."
        )
    return found


def name_list(names: Any) -> list[Any]:
    return list(names) if isinstance(names, list | tuple | pd.Index) else [names]


def assign_roles(frame: pd.DataFrame, named: Mapping[str, Any]) -> dict[str, list[Hashable]]:
    """The columns of each role: those named, else an unclaimed one called like the role."""
    if frame.columns.has_duplicates:
        twice = frame.columns[frame.columns.duplicated()][0]
        raise InputError(f"Two columns are called {quoted(twice)}. Rename or remove one.")
    roles = {
        role: [find_column(frame.columns, name, role) for name in name_list(names)]
        for role, names in named.items()
        if names is not None
    }
    for role, columns in roles.items():
        if not columns or (len(columns) > 1 and role not in ("target", "reader")):
            raise InputError(f"{role} must name one column; got {len(columns)}.")
    claimed = {column for columns in roles.values() for column in columns}
    free = [column for column in frame.columns if column not in claimed]
    for role in [role for role in named if role not in roles]:
        if (column := _match(free, role)) is not None:
            roles[role] = [column]
    return roles


def row_name(column: pd.Series, position: int) -> str:
    """How the user finds this row: by its line in a file, or its label in a frame."""
    word = "line" if column.index.name == "line" else "row"
    return f"{word} {column.index[position]}"


def _match(columns: list[Hashable], name: Hashable) -> Hashable:
    if name in columns:
        return name
    alike = [column for column in columns if folded(column) == folded(name)]
    if len(alike) > 1:
        raise InputError(f"{quoted(name)} could mean any of {listing(alike)}. Name one exactly.")
    return alike[0] if alike else None
