"""Finding the columns that arguments name."""

from collections.abc import Hashable, Iterable, Mapping
from typing import Any

import pandas as pd

from corrtom._core.exceptions import InputError
from corrtom._core.wording import listing, quoted
from corrtom._tables.labels import same_text

# What R, readr and pandas call a first column of row names.
ROW_NAMES = frozenset({"", "rownames", "row.names", "unnamed:_0", "...1"})
# The first level of the index of a frame joined from several files, and their names' column.
FILE_LEVEL = "source file"
FILE = "file"
IDENTIFIERS = ("target", "reader", "model")
OUTCOMES = ("error", "correct", "answer", "score")
ROLES = (*IDENTIFIERS, "cluster", "error", "correct", "answer", "truth")


def folded(name: object) -> str:
    """A header without its case, and with spaces and underscores alike."""
    return "_".join(same_text(str(name)).lower().split())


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


def all_names(named: Iterable[Any]) -> list[str]:
    """Every header that these arguments could be naming."""
    lists = [names for names in named if isinstance(names, str | list | tuple | pd.Index)]
    return [name for names in lists for name in name_list(names) if isinstance(name, str)]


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
    claimed = claimed_columns(roles)
    free = [column for column in frame.columns if column not in claimed]
    for role in [role for role in named if role not in roles]:
        if (column := _match(free, role)) is not None:
            roles[role] = [column]
    return roles


def claimed_columns(roles: Mapping[str, list[Hashable]]) -> set[Hashable]:
    return {column for columns in roles.values() for column in columns}


def row_names(frame: pd.DataFrame) -> list[Hashable]:
    return [name for name in frame.columns[:1] if folded(name) in ROW_NAMES]


def is_file_index(index: pd.Index) -> bool:
    """Whether the rows are labelled by their place in a file, which shifts with its titles."""
    return index.names[0] in ("line", FILE_LEVEL)


def row_name(column: pd.Series, position: int) -> str:
    """How the user finds this row: by its line in a file, or its label in a frame."""
    word = "line" if column.index.names[-1] == "line" else "row"
    if column.index.names[0] == FILE_LEVEL:
        file, number = column.index[position]
        return f"{word} {number} of {file}"
    return f"{word} {column.index[position]}"


def _match(columns: list[Hashable], name: Hashable) -> Hashable:
    if name in columns:
        return name
    alike = [column for column in columns if folded(column) == folded(name)]
    if len(alike) > 1:
        raise InputError(f"{quoted(name)} could mean any of {listing(alike)}. Name one exactly.")
    return alike[0] if alike else None
