"""Paths, patterns, lists and open files, as files on disk; and their frames joined into one."""

import glob
import os
import sys
import tempfile
from collections.abc import Collection, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from corrtom._core.exceptions import InputError
from corrtom._core.wording import listing, quoted
from corrtom._tables.columns import FILE, FILE_LEVEL, folded
from corrtom._tables.limits import check_bytes, check_size

STANDARD_INPUT = "-"
_COMPRESSED = (".gz", ".bz2", ".zst")
_PIECE = 1 << 24


def is_several(source: Any) -> bool:
    """Whether this is a list or a pattern, however many files it comes to."""
    if isinstance(source, str | os.PathLike):
        return _is_pattern(source)
    return not hasattr(source, "read")


def expanded(path: Any) -> list[Path]:
    """The files that a pattern matches, in order; or the path itself."""
    if not isinstance(path, str | os.PathLike):
        raise InputError(f"Expected the path of a file; got {type(path).__name__}.")
    if not _is_pattern(path):
        return [Path(path).expanduser()]
    matches = glob.glob(str(Path(path).expanduser()), recursive=True)  # noqa: PTH207
    if not matches:
        raise InputError(f"No file matches {path}.")
    return sorted(map(Path, matches))


@contextmanager
def files_of(source: Any) -> Iterator[list[Path]]:
    """Each file once. A stream is copied to one, which lasts as long as the block."""
    if isinstance(source, pd.DataFrame):
        raise InputError("Expected a file but got a frame. Read that with as_errors or from_wide.")
    is_list = not isinstance(source, str | os.PathLike) and is_several(source)
    if is_list and not hasattr(source, "__iter__"):
        raise InputError(f"Expected the path of a file; got {type(source).__name__}.")
    files: dict[Path, Path] = {}
    with ExitStack() as stack:
        for entry in source if is_list else [source]:
            if _is_stream(entry):
                found = [_copied(entry, Path(stack.enter_context(tempfile.TemporaryDirectory())))]
            else:
                found = expanded(entry)
            files |= {file.resolve(): file for file in found}
        if not files:
            raise InputError("Give at least one file.")
        if folders := [file for file in files.values() if file.is_dir()]:
            raise InputError(
                f"{folders[0]} is a folder. Give its tables by a pattern, such as "
                f"'{folders[0] / '*.csv'}'."
            )
        yield list(files.values())


def pieces(stream: Any, name: str, n_bytes: int = 0) -> Iterator[bytes]:
    """The rest of a stream, of which `n_bytes` have been read, for as long as the limit allows."""
    while piece := stream.read(_PIECE):
        check_bytes(n_bytes := n_bytes + len(piece), name)
        yield piece.encode() if isinstance(piece, str) else piece


def uncompressed(file: Path) -> Path:
    return file.with_suffix("") if file.suffix.lower() in _COMPRESSED else file


def short_names(files: Sequence[Path]) -> list[str]:
    """Each file's name without its suffix, and with as many folders as tell it from the others."""
    whole = [file.absolute() for file in files]
    for paths in [uncompressed(file).with_suffix("") for file in whole], whole:
        for depth in range(1, max(len(path.parts) for path in paths) + 1):
            names = ["/".join(path.parts[-depth:]) for path in paths]
            if len(set(names)) == len(names):
                return names
    return list(map(str, files))


def joined(frames: list[pd.DataFrame], files: list[Path], needed: Collection[str]) -> pd.DataFrame:
    """The rows of every file, with a column that names each row's. `needed` headers are folded."""
    check_size(sum(map(len, frames)))
    frames = _with_one_spelling(frames)
    headers = list(dict.fromkeys(name for frame in frames for name in frame))
    for frame, file in zip(frames, files, strict=True):
        if lacking := [x for x in headers if folded(x) in needed and x not in frame]:
            raise InputError(
                f"{file.name} has no column {quoted(lacking[0])}, as other files do. Its columns "
                f"are {listing(frame.columns, 20)}."
            )
    columns = {
        f"{name}_original" if folded(name) == FILE else name: _stacked(frames, name)
        for name in headers
    }
    codes = np.repeat(np.arange(len(frames)), [len(frame) for frame in frames])
    names = short_names(files)
    columns[FILE] = pd.Categorical.from_codes(codes, names)
    return pd.DataFrame(columns, index=_index(frames, codes, files, names), copy=False)


def _is_pattern(path: Any) -> bool:
    return any(mark in str(path) for mark in "*?[") and not Path(path).expanduser().exists()


def _is_stream(entry: Any) -> bool:
    if isinstance(entry, str | os.PathLike):
        # A shell's <(command) is a pipe, which can be read only once.
        return entry == STANDARD_INPUT or Path(entry).is_fifo()
    return hasattr(entry, "read")


def _copied(stream: Any, folder: Path) -> Path:
    if stream == STANDARD_INPUT:
        stream = getattr(sys.stdin, "buffer", sys.stdin)
    elif not hasattr(stream, "read"):
        with Path(stream).open("rb") as pipe:
            return _copied(pipe, folder)
    given = getattr(stream, "name", None)
    is_named = isinstance(given, str) and given and not given.startswith("<")
    file = folder / (uncompressed(Path(given)).name if is_named else "input")  # type: ignore[arg-type]
    with file.open("w+b") as copy:
        copy.writelines(pieces(stream, file.name))
        copy.seek(0)
        is_gzip = copy.read(2) == b"\x1f\x8b"
    return file.rename(f"{file}.gz") if is_gzip else file


def _with_one_spelling(frames: list[pd.DataFrame]) -> list[pd.DataFrame]:
    """Headers that differ between files only in case or spaces are one."""
    spelling: dict[str, Any] = {}
    renamed = []
    for frame in frames:
        names = [spelling.setdefault(folded(name), name) for name in frame.columns]
        renamed.append(frame.set_axis(names, axis=1) if len(set(names)) == len(names) else frame)
    return renamed


def _stacked(frames: list[pd.DataFrame], name: Any) -> Any:
    given = [frame[name] for frame in frames if name in frame]
    blank = given[0].array.take([-1], allow_fill=True)
    parts = [
        frame[name] if name in frame else pd.Series(blank.repeat(len(frame))) for frame in frames
    ]
    dtypes = {str(part.dtype) for part in parts}
    if dtypes == {"category"} and len({part.cat.categories.dtype for part in parts}) == 1:
        return pd.api.types.union_categoricals(parts, ignore_order=True)
    plain = parts if len(dtypes) == 1 else [part.astype(object) for part in parts]
    return pd.concat(plain, ignore_index=True).array


def _index(frames: list[pd.DataFrame], codes: Any, files: list[Path], names: list[str]) -> pd.Index:
    has_lines = all(frame.index.name == "line" for frame in frames)
    numbers = np.concatenate([f.index if has_lines else np.arange(len(f)) + 1 for f in frames])
    full_names = [file.name for file in files]
    return pd.MultiIndex(
        [
            full_names if len(set(full_names)) == len(files) else names,
            range(numbers.max(initial=0) + 1),
        ],
        [codes, numbers],
        names=[FILE_LEVEL, "line" if has_lines else "row"],
        verify_integrity=False,
    )
