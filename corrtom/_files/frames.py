"""Files as frames. Cells of text files stay text: only a column's role says what they mean."""

import csv
import re
import zipfile
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa

from corrtom._core.exceptions import InputError, unreliable
from corrtom._core.types import FilePath
from corrtom._core.wording import listing
from corrtom._files import delimited, json_tables
from corrtom._files.headers import HEAD_ROWS, Form, Reading, with_header
from corrtom._files.sources import pieces, uncompressed
from corrtom._tables.columns import folded
from corrtom._tables.doubts import Doubt
from corrtom._tables.inputs import foreign_frame
from corrtom._tables.limits import MAX_ANSWERS, check_bytes, check_size

_HEAD_BYTES = 5_000_000
# No smaller file has too many lines.
_SAFE_BYTES = 2 * MAX_ANSWERS
_JSON_START = re.compile(r'\s*(\[\s*)?\{\s*"')
_FORMATS = {
    "Parquet": (".parquet", ".pq"),
    "JSON": (".json", ".jsonl", ".ndjson", ".jsonlines"),
    "spreadsheet": (".xlsx", ".xlsm", ".xls", ".ods"),
    "text": (".csv", ".tsv"),
}
_ZIPPED = (*_FORMATS["spreadsheet"], ".eval", "")
_FIRST_BYTES = {b"PAR1": "Parquet", b"PK\x03\x04": "spreadsheet"}
_APPLIES_TO = {
    "sheet": ["spreadsheet"],
    "columns": ["text", "spreadsheet"],
    "header": ["text", "spreadsheet"],
    "sep": ["text"],
    "encoding": ["text", "JSON"],
    "records": ["text", "JSON"],
}


def read_frame(
    path: FilePath, expected: Collection[Any] = (), sheet: str | None = None, *, only: bool = False
) -> pd.DataFrame:
    """A table file's rows, indexed by line. `expected` names help tell the header from a title.

    With `only`, other columns need not be read.
    """
    reading = read_file(path, Form(frozenset(map(folded, expected)), sheet=sheet), only=only)
    for finding in reading.findings:
        if finding.advice:
            unreliable(finding.sentence())
    return reading.frame


def read_file(path: FilePath, form: Form, *, only: bool = False) -> Reading:
    file = existing_file(path)
    kind = _format(file)
    for option, kinds in _APPLIES_TO.items():
        if getattr(form, option) is not None and kind not in kinds:
            raise InputError(f"{option}= does not apply to {file.name}, which is a {kind} file.")
    with _explained(file):
        if kind == "Parquet":
            return Reading(_read_parquet(file))
        if kind == "spreadsheet":
            return _read_spreadsheet(file, form)
        return _read_textual(file, form, is_json=kind == "JSON", only=only)


def existing_file(path: FilePath) -> Path:
    file = Path(path).expanduser()
    if not file.is_file():
        raise InputError(
            f"{file} is a folder, not a file." if file.is_dir() else f"No file {file}."
        )
    check_bytes(size := file.stat().st_size, file.name)
    if not size:
        raise InputError(f"{file.name} is empty.")
    with _explained(file), file.open("rb") as stream:
        if stream.read(40).startswith(b"version https://git-lfs"):
            raise InputError(f"{file.name} is a Git LFS pointer, not the data. Run `git lfs pull`.")
        if file.suffix.lower() in _ZIPPED and zipfile.is_zipfile(stream):
            check_bytes(sum(part.file_size for part in zipfile.ZipFile(stream).filelist), file.name)
    return file


def read_text(file: Path) -> str:
    with _explained(file):
        return _decoded(_bytes(file), file.name)[0]


@contextmanager
def _explained(file: Path) -> Iterator[None]:
    from python_calamine import CalamineError

    try:
        yield
    except (InputError, MemoryError):
        raise
    except RecursionError:
        raise InputError(f"{file.name} is nested too deeply to be read.") from None
    except (
        OSError,
        ValueError,
        LookupError,
        csv.Error,
        zipfile.BadZipFile,
        CalamineError,
        pa.ArrowException,
    ) as error:
        raise InputError(f"{file.name} cannot be read: {error}") from None


def _bytes(file: Path) -> bytes:
    """Decompressed. A large file is measured before it is held."""
    with pa.input_stream(file) as stream:
        data = stream.read(_SAFE_BYTES)
        if len(data) < _SAFE_BYTES:
            return data
        n_lines = data.count(b"\n")
        del data
        for piece in pieces(stream, file.name, _SAFE_BYTES):
            n_lines += piece.count(b"\n")
            check_size(n_lines - HEAD_ROWS)
    with pa.input_stream(file) as stream:
        return stream.read()


def _decoded(data: bytes, name: str, encoding: str | None = None) -> tuple[str, list[Doubt]]:
    if encoding is None and not data.isascii():
        from bs4.dammit import UnicodeDammit

        guess = UnicodeDammit(data, user_encodings=["utf-8", "windows-1252"])
        text, guessed = guess.unicode_markup, guess.original_encoding
    else:
        text, guessed = data.decode(encoding or "ascii").removeprefix("\ufeff"), None
    if text is None or "\0" in text:
        raise InputError(
            f"{name} is not text. Save it as CSV, JSON Lines, Parquet or xlsx, or pass its encoding=."
        )
    if not text or text.isspace():
        raise InputError(f"{name} is empty.")
    remark = Doubt(f"files read as {guessed} and not UTF-8, which encoding= can change", "", 1)
    return text, [] if guessed in (None, "utf-8") else [remark]


def _format(file: Path) -> str:
    suffix = uncompressed(file).suffix.lower()
    if kinds := [kind for kind, suffixes in _FORMATS.items() if suffix in suffixes]:
        return kinds[0]
    with file.open("rb") as stream:
        return _FIRST_BYTES.get(stream.read(4), "text")


def _read_parquet(file: Path) -> pd.DataFrame:
    from pyarrow import parquet

    check_size(parquet.read_metadata(file).num_rows)
    table = parquet.read_table(file, partitioning=None)
    table.validate(full=True)  # damaged text would otherwise fail much later
    frame = foreign_frame(table)
    return frame.reset_index() if any(frame.index.names) else frame


def _read_textual(file: Path, form: Form, *, is_json: bool, only: bool) -> Reading:
    data = _bytes(file)
    findings: list[Doubt] = []
    # A large file in ASCII is already as Arrow wants it, and two copies would double the time.
    if len(data) < _HEAD_BYTES or form.encoding or not data.isascii() or b"\0" in data:
        text, findings = _decoded(data, file.name, form.encoding)
        data = text.encode()
        del text
    head = data[:_HEAD_BYTES].decode(errors="ignore")
    is_delimited = form.columns or form.sep or form.header
    if is_json or form.records or (_JSON_START.match(head) and not is_delimited):
        frame, more = json_tables.read_json(data.decode(), file.name, form)
        return Reading(frame, [*findings, *more])
    dialect = delimited.Dialect.of(head, form)
    wanted = [i for i, name in enumerate(dialect.header) if only and form.hits([name])]
    kept = wanted or range(len(dialect.header))
    columns, more = delimited.parse(data, dialect, kept, file.name)
    del data  # a third of the memory at the peak
    return delimited.as_frame(columns, dialect, kept, [*findings, *more])


def _read_spreadsheet(file: Path, form: Form) -> Reading:
    sheet, n_head = form.sheet, form.n_skipped + HEAD_ROWS
    with file.open("rb") as stream:
        book = pd.read_excel(
            stream, None, engine="calamine", header=None, dtype=object, keep_default_na=False
        )
    heads = {name: cells.head(n_head).to_numpy().tolist() for name, cells in book.items()}
    names = [name for name, cells in book.items() if not cells.empty and sheet in (None, name)]
    names = [name for name in names if any(map(form.hits, heads[name]))] or names
    if len(names) != 1:
        lack = "has no table" if sheet is None else f"has no table on {sheet!r}"
        cause = "has several tables" if names else lack
        raise InputError(f"{file.name} {cause}. Pass sheet= with one of {listing(book)}.")
    cells = book[names[0]]
    form.check_width(cells.shape[1])
    header, start, skipped = form.find_header(heads[names[0]])
    return with_header(cells.iloc[start:], header, start + 1, skipped)
