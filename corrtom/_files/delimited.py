"""Delimited text as a frame of categorical text, indexed by line."""

import csv
import io
import re
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from itertools import islice
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa

from corrtom._core.exceptions import InputError
from corrtom._core.wording import listing, quoted
from corrtom._files.headers import HEAD_ROWS, Form, Reading, with_header
from corrtom._tables.columns import folded
from corrtom._tables.doubts import Doubt

_DELIMITERS = [",", ";", "\t", "|"]
# R's write.table, by default: quoted headers, with spaces between.
_R_HEADER = re.compile(r'"[^"]*"( "[^"]*")+\s*')
# Mechanical Turk heads these for the requester to fill in, and gives them no cells.
_UNFILLED = ["approve", "reject"]
_SMALL_BLOCK = 1 << 20
# A quote at the start of a cell: closed on its own line, or else with its `lines` and their `end`.
_QUOTED_CELL = (
    rb'"(?<![^,\r\n]")(?:[^"\r\n]*(?:""[^"\r\n]*)*"(?!")'
    rb'|(?P<lines>[^"]*(?:""[^"]*)*)(?P<end>"[^,\r\n]*|\Z))'
)
_MEND = 'A cell that holds a quote must be within quotes, with that one doubled: "5"" disk".'


class Dialect(NamedTuple):
    """What the first lines of a text say about the rest."""

    delimiter: str
    escape: str | None
    header: list[str]
    # Above the data.
    n_lines: int
    n_bytes: int
    # A row with fewer cells than this is broken; one with more only leaves the last ones out.
    fewest_cells: int
    skipped: Doubt
    # Where the lines that the user skipped end.
    first_byte: int
    has_quotes: bool = True
    block_size: int = 1 << 24

    @classmethod
    def of(cls, text: str, form: Form) -> "Dialect":
        lines = list(islice(io.StringIO(text, newline=""), form.n_skipped + HEAD_ROWS))
        above, rest = lines[: form.n_skipped], lines[form.n_skipped :]
        csv.field_size_limit(max(csv.field_size_limit(), sum(map(len, lines))))
        delimiter = form.sep or _delimiter(rest or lines)
        escape = "\\" if delimiter == " " else None
        reader = csv.reader(rest, delimiter=delimiter, escapechar=escape, skipinitialspace=True)
        numbered = [([line], number) for number, line in enumerate(above, 1)]
        numbered += [(row, len(above) + reader.line_num) for row in reader]
        rows, ends = zip(*numbered, strict=True)
        header, start, skipped = form.find_header(rows)
        # The last of these rows may have been cut off.
        body = [row for row in rows[start:-1] or rows[start:] if row]
        width = Counter(map(len, body)).most_common(1)[0][0] if body else len(header)
        form.check_width(width)
        if body and all(len(row) == len(header) + 1 for row in body):
            # R's write.table gives its row names no header; other tools end rows in a delimiter.
            header = ["", *header] if any(row[-1] for row in body) else [*header, ""]
        n_lines = ends[start - 1] if start else 0
        n_bytes, first_byte = (len("".join(x).encode()) for x in (lines[:n_lines], above))
        fewest = _fewest_cells(header, width, form)
        return cls(delimiter, escape, header, n_lines, n_bytes, fewest, skipped, first_byte)


def parse(
    data: bytes, dialect: Dialect, kept: Sequence[int], name: str
) -> tuple[list[pa.ChunkedArray], list[Doubt]]:
    """The columns at the `kept` positions of a text in UTF-8."""
    has_quotes = data.find(b'"', dialect.n_bytes) >= 0
    if not has_quotes and _has_short_lines(data):
        # Small blocks stay in the processor's cache, but no row may be longer than one.
        dialect = dialect._replace(has_quotes=False, block_size=_SMALL_BLOCK)
    try:
        columns, findings = _parsed(pa.py_buffer(data)[dialect.n_bytes :], dialect, kept, name)
    except (InputError, pa.ArrowInvalid):
        _check_quotes(data, dialect, name)
        raise
    # A quote can hide rows only where there are more lines than rows.
    n_rows = len(columns[0]) if columns else 0
    is_suspect = has_quotes and data.count(b"\n", dialect.n_bytes, -1) + 1 != n_rows
    suspect = data if is_suspect else data[: dialect.n_bytes]
    return columns, [dialect.skipped, *findings, *_check_quotes(suspect, dialect, name)]


def as_frame(
    columns: list[pa.ChunkedArray], dialect: Dialect, kept: Sequence[int], findings: list[Doubt]
) -> Reading:
    cells = pd.DataFrame(dict(enumerate(map(_categorical, columns))), copy=False)
    return with_header(cells, [dialect.header[i] for i in kept], dialect.n_lines + 1, *findings)


def _parsed(
    body: pa.Buffer, dialect: Dialect, kept: Sequence[int], name: str
) -> tuple[list[pa.ChunkedArray], list[Doubt]]:
    body = body if body.size else pa.py_buffer(b"\n")
    with suppress(pa.ArrowInvalid):
        return _columns(body, dialect, kept, on_misfit=None), []
    with suppress(_ShortRows):
        return _columns_of_uneven_rows(body, dialect, kept, name), []
    short = [x for x in dialect.header[dialect.fewest_cells :] if folded(x) not in ("", *_UNFILLED)]
    remark = Doubt(f"columns that some rows stop short of ({listing(short, 3)})", "", len(short))
    return _columns_of_uneven_rows(_padded(body, dialect, name), dialect, kept, name), [remark]


def _check_quotes(data: bytes, dialect: Dialect, name: str) -> list[Doubt]:
    """Arrow lets a quote that is never closed run on to the next one, or to the end."""
    data = re.sub(rb"\\.", b"__", data) if dialect.escape else data
    delimiter = dialect.delimiter.encode()
    cells = re.compile(_QUOTED_CELL.replace(b",", re.escape(delimiter)))
    long_cells = [cell for cell in cells.finditer(data, dialect.first_byte) if cell["lines"]]

    def place(cell: re.Match[bytes]) -> str:
        return f"line {len(data[: cell.start() + 1].splitlines())} of {name}"

    for cell in long_cells:
        if cell["end"].rstrip() != b'"':
            raise InputError(
                f"The quote that opens a cell on {place(cell)} is never closed. {_MEND}"
            )
    # Two stray quotes make one cell of the rows between them.
    n_between = len(dialect.header) - 1
    like_rows = [
        cell
        for cell in long_cells
        if cell[0].count(delimiter) == n_between * (len(cell[0].splitlines()) - 1)
    ]
    is_unpaired = long_cells and data.count(b'"', dialect.first_byte) % 2
    if not is_unpaired and 2 * len(like_rows) <= len(long_cells):
        return []
    suspects = like_rows or long_cells
    remark = (
        f"cells of several lines that may be rows within stray quotes, from {place(suspects[0])}"
    )
    return [Doubt(remark, f"If they are, those rows were not read. {_MEND}", len(suspects))]


class _ShortRows(Exception):
    """Some rows leave out their last cells, which Arrow cannot allow."""


def _has_short_lines(data: bytes) -> bool:
    step = _SMALL_BLOCK // 2
    return all(data.find(b"\n", i, i + step) >= 0 for i in range(0, len(data) - step, step))


def _delimiter(lines: list[str]) -> str:
    head = "".join(lines)
    present = [delimiter for delimiter in _DELIMITERS if delimiter in head]
    if _R_HEADER.fullmatch(lines[0]) or (not present and _is_spaced(lines)):
        return " "
    if present == [","]:
        return ","
    from clevercsv import Detector

    dialect = Detector().detect(head, delimiters=_DELIMITERS)
    return (dialect and dialect.delimiter) or ","


def _is_spaced(lines: list[str]) -> bool:
    header, *rows = (len(line.split(" ")) for line in lines if line.strip())
    return len(set(rows)) == 1 and header > 1 and rows[0] - header in (0, 1)


def _fewest_cells(header: list[str], usual: int, form: Form) -> int:
    names = list(map(folded, header))
    if names[-2:] == _UNFILLED:
        return len(names) - 2
    while len(names) > 1 and not names[-1]:
        names.pop()
    # With no expected name to go by, the header may be a title, or the last readers' may be lost.
    is_spare = form.hits(names) > 1 and not form.hits(names[usual:])
    return min(usual, len(names)) if is_spare else len(names)


def _columns_of_uneven_rows(
    body: pa.Buffer, dialect: Dialect, kept: Sequence[int], name: str
) -> list[pa.ChunkedArray]:
    misfits: list[Any] = []

    def on_misfit(row: Any) -> str:
        if row.text.strip(dialect.delimiter + " \t"):
            misfits.append(row)
        return "error" if misfits else "skip"

    try:
        return _columns(body, dialect, kept, on_misfit)
    except pa.ArrowInvalid:
        if not misfits:
            raise
    first = misfits[0]
    if dialect.fewest_cells <= first.actual_columns < len(dialect.header):
        raise _ShortRows
    raise _misfit(first.number, first.actual_columns, first.text, dialect, name)


def _columns(
    body: pa.Buffer, dialect: Dialect, kept: Sequence[int], on_misfit: Any
) -> list[pa.ChunkedArray]:
    from pyarrow import csv as arrow_csv

    positions = [str(position) for position in range(len(dialect.header))]
    # On several threads, Arrow does not know the number of a row that does not fit.
    use_threads = on_misfit is None and body.size > dialect.block_size
    return arrow_csv.read_csv(
        body,
        arrow_csv.ReadOptions(
            column_names=positions, block_size=dialect.block_size, use_threads=use_threads
        ),
        arrow_csv.ParseOptions(
            delimiter=dialect.delimiter,
            escape_char=dialect.escape or False,
            newlines_in_values=dialect.has_quotes,
            ignore_empty_lines=False,
            invalid_row_handler=on_misfit,
        ),
        arrow_csv.ConvertOptions(
            column_types=dict.fromkeys(positions, pa.dictionary(pa.int32(), pa.string())),
            include_columns=[positions[i] for i in kept],
            check_utf8=False,
        ),
    ).columns


def _categorical(column: pa.ChunkedArray) -> pd.Categorical:
    """As `to_pandas`, which takes twice as long to merge the blocks' dictionaries."""
    blocks = column.chunks or [column.combine_chunks()]
    texts = pa.chunked_array([block.dictionary for block in blocks]).cast(pa.large_string())
    merged = texts.combine_chunks().dictionary_encode()
    ends = np.cumsum([len(block.dictionary) for block in blocks])
    new_codes = np.split(
        merged.indices.to_numpy().astype(np.min_scalar_type(-ends[-1] - 1)), ends[:-1]
    )
    codes = [new[block.indices.to_numpy()] for new, block in zip(new_codes, blocks, strict=True)]
    labels = pd.Index(merged.dictionary.to_pandas())
    return pd.Categorical.from_codes(np.concatenate(codes), labels, validate=False)


def _padded(body: pa.Buffer, dialect: Dialect, name: str) -> pa.Buffer:
    options: dict[str, Any] = {"delimiter": dialect.delimiter, "escapechar": dialect.escape}
    padded = io.StringIO()
    writer = csv.writer(padded, **options)
    rows = csv.reader(io.StringIO(body.to_pybytes().decode(), newline=""), **options)
    for row in rows:
        if len(row) < dialect.fewest_cells and any(map(str.strip, row)):
            raise _misfit(rows.line_num, len(row), dialect.delimiter.join(row), dialect, name)
        writer.writerow(row + [""] * (len(dialect.header) - len(row)))
    return pa.py_buffer(padded.getvalue().encode())


def _misfit(number: int, n_cells: int, text: str, dialect: Dialect, name: str) -> InputError:
    return InputError(
        f"Line {dialect.n_lines + number} of {name} has {n_cells} cells where the header has "
        f"{len(dialect.header)}: {quoted(text)}. Mend or remove it; a cell that holds "
        f"{dialect.delimiter!r} needs double quotes. If the file was misjudged, pass sep= or "
        "header=."
    )
