"""What is known of a file's form, finding its header, and naming the columns by it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from corrtom._core.exceptions import InputError
from corrtom._core.types import IntArray
from corrtom._core.wording import counted, listing, quoted
from corrtom._tables.columns import folded
from corrtom._tables.doubts import Doubt

HEAD_ROWS = 50
UNNAMED = "column "
NO_HEADER = "If the file has no header, name its columns with columns=."
_Row = Sequence[Any]


class Reading(NamedTuple):
    """A file's rows, and its Checks and remarks."""

    frame: pd.DataFrame
    findings: Sequence[Doubt] = ()


@dataclass(frozen=True)
class Form:
    """Names that the header may hold, folded; and the arguments of `read_errors`."""

    expected: frozenset[str] = frozenset()
    columns: Sequence[str] | None = None
    sheet: str | None = None
    sep: str | None = None
    encoding: str | None = None
    header: int | None = None
    records: str | None = None

    @property
    def n_skipped(self) -> int:
        return (self.header or 1) - 1

    def hits(self, row: _Row) -> int:
        return len(self.expected.intersection(map(folded, row)))

    def find_header(self, rows: Sequence[_Row]) -> tuple[list[Any], int, Doubt]:
        """The header, the row on which the data start, and a remark on the other rows above it."""
        if self.n_skipped >= len(rows):
            raise InputError(f"header={self.header} is past the end of the file.")
        if self.columns is not None and self.header is None:
            return list(self.columns), 0, Doubt("", "")
        found = self.n_skipped if self.header else self._n_titles(rows)
        # Qualtrics writes each question's text, and then its id, under the header.
        below = enumerate(rows[found : found + 3], found)
        start = 1 + max((i for i, row in below if '{"ImportId"' in str(row)), default=found)
        others = [*rows[:found], *rows[found + 1 : start]]
        skipped = [cells[0] for cells in map(_filled, others) if cells]
        remark = "lines above the data left out, which header= can change"
        finding = Doubt(f"{remark} ({listing(skipped, 2)})", "", len(skipped))
        return list(self.columns or rows[found]), start, finding

    def _n_titles(self, rows: Sequence[_Row]) -> int:
        """A title fills fewer cells than the table below it, and names no two columns."""
        filled = [len(_filled(row)) for row in rows]
        width = max(np.quantile(filled, 0.75, method="higher"), min(2, max(filled)))
        for i, (row, count) in enumerate(zip(rows, filled, strict=True)):
            # Row names have an empty header, or none.
            is_names = 0 < count == len(_filled(row[1:])) == len(row) - 1
            is_nearly = count == width - 1 > 1 and max(map(self.hits, rows[i : i + 3])) < 2
            if count >= width or is_names or is_nearly or self.hits(row) > 1:
                return i
        return 0

    def check_width(self, n_cells: int) -> None:
        if self.columns is not None and len(self.columns) != n_cells:
            raise InputError(
                f"columns= has {counted(len(self.columns), 'name')}, but the rows have "
                f"{counted(n_cells, 'cell')}."
            )


def with_header(cells: pd.DataFrame, header: _Row, first_line: int, *findings: Doubt) -> Reading:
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
    repeats = _rows_equal_to(names, cell_texts)
    if repeats.size and any(name[:1].isalpha() for name in names):
        findings = (*findings, Doubt("repeats of the header left out", "", len(repeats)))
        skipped = np.union1d(skipped, repeats)
    return Reading(frame.drop(index=skipped + first_line) if skipped.size else frame, findings)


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


def _filled(row: _Row) -> list[str]:
    return [text for cell in row if (text := str(cell).strip())]
