"""Finding the header among a sheet's rows, and naming the columns by it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from corrtom._core.exceptions import InputError
from corrtom._core.types import IntArray
from corrtom._core.wording import counted, quoted
from corrtom._tables.columns import folded

HEAD_ROWS = 50
UNNAMED = "column "
NO_HEADER = "If the file has no header, name its columns with columns=."
_Row = Sequence[Any]


@dataclass(frozen=True)
class Heading:
    """What is known of a file's header: names that it may hold or, if it has none, the names."""

    expected: frozenset[str]
    columns: Sequence[str] | None = None

    def hits(self, row: _Row) -> int:
        return len(self.expected.intersection(map(folded, row)))

    def find(self, rows: Sequence[_Row]) -> tuple[list[Any], int]:
        """The header, and the row on which the data start."""
        if self.columns is not None:
            return list(self.columns), 0
        # The first row with the most expected names, among those about as full as the fullest.
        filled = [sum(bool(str(cell).strip()) for cell in row) for row in rows]
        full_enough = max(min(2, max(filled)), max(filled) - 1)
        hits = [self.hits(row) * (count > 1) for row, count in zip(rows, filled, strict=True)]
        found = max(range(len(rows)), key=lambda row: (hits[row], filled[row] >= full_enough))
        # Qualtrics writes each question's text, and then its id, under the header.
        ids = [row for row in range(found + 1, found + 3) if _holds_import_ids(rows[row:])]
        return list(rows[found]), max([found, *ids]) + 1

    def check_width(self, n_cells: int) -> None:
        if self.columns is not None and len(self.columns) != n_cells:
            raise InputError(
                f"columns= has {counted(len(self.columns), 'name')}, but the rows have "
                f"{counted(n_cells, 'cell')}."
            )


def with_header(cells: pd.DataFrame, header: _Row, first_line: int) -> pd.DataFrame:
    """Name the columns; drop empty rows, unnamed empty columns and repeats of the header."""
    names = [str(name).strip() for name in header]
    columns: dict[str, pd.Series] = {}
    cell_texts = [_texts(column) for _, column in cells.items()]
    for position, (name, (_, texts)) in enumerate(zip(names, cell_texts, strict=True)):
        if name and name in columns:
            raise InputError(
                f"Two columns are called {quoted(name)}. Rename or remove one. {NO_HEADER}"
            )
        if name or texts.ne("").any():
            label = name or (f"{UNNAMED}{position + 1}" if columns else "")
            columns[label] = cells.iloc[:, position]
    frame = pd.DataFrame(columns, index=cells.index, copy=False)
    frame.index = pd.RangeIndex(first_line, first_line + len(cells), name="line")
    skipped = _rows_equal_to([""] * len(names), cell_texts)
    # Where readers are numbered 0 and 1, a row of errors can look like the header.
    if any(name[:1].isalpha() for name in names):
        skipped = np.union1d(skipped, _rows_equal_to(names, cell_texts))
    return frame.drop(index=skipped + first_line) if skipped.size else frame


def _rows_equal_to(row: list[str], columns: list[tuple[IntArray, pd.Series]]) -> IntArray:
    rows = None
    for wanted, (codes, texts) in zip(row, columns, strict=True):
        is_equal = np.append(texts.eq(wanted), not wanted)
        rows = np.flatnonzero(is_equal[codes]) if rows is None else rows[is_equal[codes[rows]]]
    return np.empty(0, np.intp) if rows is None else rows


def _texts(column: pd.Series) -> tuple[IntArray, pd.Series]:
    if isinstance(column.dtype, pd.CategoricalDtype):
        return column.array.codes, pd.Series(column.cat.categories).astype(str).str.strip()
    codes, distinct = pd.factorize(column)
    return codes, pd.Series(distinct).astype(str).str.strip()


def _holds_import_ids(rows: Sequence[_Row]) -> bool:
    return any(str(cell).startswith('{"ImportId"') for row in rows[:1] for cell in row)
