"""Files as frames. Cells of text files stay text: only a column's role says what they mean."""

import csv
import json
import re
import zipfile
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa

from corrtom._core.exceptions import InputError
from corrtom._core.types import FilePath
from corrtom._core.wording import listing
from corrtom._files import delimited
from corrtom._files.headers import HEAD_ROWS, Heading, with_header
from corrtom._files.sources import uncompressed
from corrtom._tables.columns import folded
from corrtom._tables.inputs import is_records, records_frame
from corrtom._tables.limits import MAX_ANSWERS, MAX_FILE_BYTES, check_size

_HEAD_BYTES = 5_000_000
_JSON_BATCH = 100_000
# Not splitlines(), which also breaks at separators that JSON strings may hold.
_LINE = re.compile(r"[^\r\n]*(?:\r\n?|\n|$)")
_JSON_START = re.compile(r'\s*(\[\s*)?\{\s*"')
_FORMATS = {
    "Parquet": (".parquet", ".pq"),
    "JSON": (".json", ".jsonl", ".ndjson", ".jsonlines"),
    "spreadsheet": (".xlsx", ".xlsm", ".xls", ".ods"),
    "text": (".csv", ".tsv"),
}
_FIRST_BYTES = {b"PAR1": "Parquet", b"PK\x03\x04": "spreadsheet"}


def read_frame(
    path: FilePath,
    expected: Collection[Any] = (),
    sheet: str | None = None,
    *,
    only: bool = False,
    columns: Sequence[str] | None = None,
) -> pd.DataFrame:
    """A table file's rows, indexed by line. `expected` names help tell the header from a title.

    With `only`, other columns need not be read. `columns` are the names for a file with no header.
    """
    file = existing_file(path)
    kind = _format(file)
    if sheet is not None and kind != "spreadsheet":
        raise InputError(f"sheet= applies to spreadsheets, and {file.name} is not one.")
    if columns is not None and kind in ("Parquet", "JSON"):
        raise InputError(f"columns= is for a file with no header, and {file.name} has its own.")
    heading = Heading(frozenset(map(folded, expected)), columns)
    with _explained(file):
        if kind == "Parquet":
            return _read_parquet(file)
        if kind == "spreadsheet":
            return _read_spreadsheet(file, heading, sheet)
        return _read_textual(file, heading, is_json=kind == "JSON", only=only)


def existing_file(path: FilePath) -> Path:
    file = Path(path).expanduser()
    if not file.is_file():
        raise InputError(
            f"{file} is a folder, not a file." if file.is_dir() else f"No file {file}."
        )
    if (size := file.stat().st_size) > MAX_FILE_BYTES:
        raise InputError(
            f"{file.name} has {size:,} bytes, and the limit is {MAX_FILE_BYTES:,}. Keep only the "
            "columns needed, or save it as Parquet."
        )
    if not size:
        raise InputError(f"{file.name} is empty.")
    with _explained(file), file.open("rb") as stream:
        if stream.read(40).startswith(b"version https://git-lfs"):
            raise InputError(f"{file.name} is a Git LFS pointer, not the data. Run `git lfs pull`.")
    return file


def read_text(file: Path) -> str:
    return _decoded(_bytes(file), file.name)


def json_lines(text: str, name: str) -> Iterator[tuple[int, dict[str, Any]]]:
    """Each object of a JSON Lines text, with its line number."""
    for number, match in enumerate(_LINE.finditer(text), start=1):
        if line := match[0].strip():
            try:
                record = json.loads(line)
            except json.JSONDecodeError as error:
                raise InputError(f"Line {number} of {name} is not JSON: {error.msg}.") from None
            if not isinstance(record, dict):
                raise InputError(f"Line {number} of {name} is not a JSON object.")
            yield number, record


@contextmanager
def _explained(file: Path) -> Iterator[None]:
    from python_calamine import CalamineError

    try:
        yield
    except InputError:
        raise
    except (OSError, ValueError, csv.Error, zipfile.BadZipFile, CalamineError) as error:
        raise InputError(f"{file.name} cannot be read: {error}") from None


def _bytes(file: Path) -> bytes:
    with pa.input_stream(file) as stream:
        return stream.read()


def _decoded(data: bytes, name: str) -> str:
    from bs4.dammit import UnicodeDammit

    text = UnicodeDammit(data, user_encodings=["utf-8", "windows-1252"]).unicode_markup
    if text is None or "\0" in text:
        raise InputError(f"{name} is not text. Save it as CSV, JSON Lines, Parquet or xlsx.")
    if not text or text.isspace():
        raise InputError(f"{name} is empty.")
    return text


def _format(file: Path) -> str:
    suffix = uncompressed(file).suffix.lower()
    if kinds := [kind for kind, suffixes in _FORMATS.items() if suffix in suffixes]:
        return kinds[0]
    with file.open("rb") as stream:
        return _FIRST_BYTES.get(stream.read(4), "text")


def _read_parquet(file: Path) -> pd.DataFrame:
    from pyarrow import parquet

    check_size(parquet.read_metadata(file).num_rows)
    frame = pd.read_parquet(file)
    return frame.reset_index() if any(frame.index.names) else frame


def _read_textual(file: Path, heading: Heading, *, is_json: bool, only: bool) -> pd.DataFrame:
    data = _bytes(file)
    # A large file in ASCII is already as Arrow wants it, and two copies would double the time.
    if len(data) < _HEAD_BYTES or not data.isascii() or b"\0" in data:
        data = _decoded(data, file.name).encode()
    # No smaller file has so many lines, and counting is slow.
    if len(data) > 2 * MAX_ANSWERS:
        check_size(data.count(b"\n") - HEAD_ROWS)
    head = data[:_HEAD_BYTES].decode(errors="ignore")
    if is_json or (heading.columns is None and _JSON_START.match(head)):
        return _read_json(data.decode(), file.name, heading)
    dialect = delimited.Dialect.of(head, heading)
    wanted = [i for i, name in enumerate(dialect.header) if only and heading.hits([name])]
    kept = wanted or range(len(dialect.header))
    columns = delimited.parse(data, dialect, kept, file.name)
    del data  # a third of the memory at the peak
    return delimited.as_frame(columns, dialect, kept)


def _read_json(text: str, name: str, heading: Heading) -> pd.DataFrame:
    if text[:1000].lstrip().startswith("["):
        records = json.loads(text)
        if not all(isinstance(record, dict) for record in records):
            raise InputError(f"{name} must be a list of objects, one per row.")
        return records_frame(records)
    if (document := _sole_object(text)) is not None:
        return _unwrapped(document, name, heading)
    lines, batches = json_lines(text, name), []
    while batch := dict(islice(lines, _JSON_BATCH)):
        batches.append(records_frame(list(batch.values()), pd.Index(list(batch), name="line")))
    return pd.concat(batches)


def _sole_object(text: str) -> dict[str, Any] | None:
    try:
        document = json.loads(text)
    except json.JSONDecodeError:
        return None
    return document if isinstance(document, dict) else None


def _unwrapped(document: dict[str, Any], name: str, heading: Heading) -> pd.DataFrame:
    """The table in one object: its only list of objects, or its columns, or its only row."""
    tables = [key for key, value in document.items() if is_records(value)]
    hits = heading.hits(list(document))
    if len(tables) == 1 and heading.hits(list(document[tables[0]][0])) >= hits:
        return records_frame(document[tables[0]])
    kinds = set(map(type, document.values()))
    # With no header to go by, the keys could as well be targets as readers.
    if hits and not tables and kinds in ({list}, {dict}):
        if kinds == {list} and len(set(map(len, document.values()))) > 1:
            raise InputError(f"The columns of {name} are not all of one length.")
        return pd.DataFrame(
            {key: pd.Series(cells, dtype=object) for key, cells in document.items()}
        )
    if (tables and not hits) or kinds <= {dict, list}:
        raise InputError(
            f"{name} is one object, with the keys {listing(document)}, and it is not plain where "
            "its rows are. Save it as a list of objects, one per row."
        )
    return records_frame([document], pd.Index([1], name="line"))


def _read_spreadsheet(file: Path, heading: Heading, sheet: str | None) -> pd.DataFrame:
    with file.open("rb") as stream:
        book = pd.read_excel(
            stream, None, engine="calamine", header=None, dtype=object, keep_default_na=False
        )
    heads = {name: cells.head(HEAD_ROWS).to_numpy().tolist() for name, cells in book.items()}
    names = [name for name, cells in book.items() if not cells.empty and sheet in (None, name)]
    names = [name for name in names if any(map(heading.hits, heads[name]))] or names
    if len(names) != 1:
        lack = "has no table" if sheet is None else f"has no table on {sheet!r}"
        cause = "has several tables" if names else lack
        raise InputError(f"{file.name} {cause}. Pass sheet= with one of {listing(book)}.")
    cells = book[names[0]]
    heading.check_width(cells.shape[1])
    header, start = heading.find(heads[names[0]])
    return with_header(cells.iloc[start:], header, start + 1)
