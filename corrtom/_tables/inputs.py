"""Whatever holds a table in memory, as a pandas frame with one plain value in each cell."""

import ast
import json
import re
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import chain
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from corrtom._core.exceptions import InputError
from corrtom._core.wording import quoted
from corrtom._tables.columns import folded, row_name
from corrtom._tables.limits import check_size

_LISTS = (list, tuple, np.ndarray)
# An object with more keys than this is data, such as a probability for each token, not a record.
_MOST_KEYS = 100
# From here on, floats skip integers. pandas makes floats of integers that are beside a null.
_LARGE = 2**53
_LIST_TEXT = re.compile(r"""\s*\[\s*(([-\d.'"]|true|false|null|none|nan).*)?\]\s*""", re.I | re.S)
# Hugging Face's type, and our name for the categories that it becomes.
CLASS_LABEL = "ClassLabel"


def is_foreign(data: Any) -> bool:
    """Whether this is a table of polars, Arrow, Hugging Face or the like."""
    return hasattr(data, "to_pandas") and len(getattr(data, "shape", ())) == 2


def is_records(data: Any) -> bool:
    return isinstance(data, list | tuple) and bool(data) and isinstance(data[0], Mapping)


def as_frame(data: Any) -> pd.DataFrame:
    """From a frame of any library, a dict of columns or a list of dicts."""
    if is_records(data):
        return records_frame(data)
    if is_foreign(data):
        return foreign_frame(data)
    try:
        frame = pd.DataFrame(data, copy=False)
    except (ValueError, OverflowError) as error:
        raise InputError(f"Expected one list per column, all of one length ({error}).") from None
    is_rounded = isinstance(data, Mapping | list | tuple) and any(
        column.dtype.kind == "f" and _is_large(column) for _, column in frame.items()
    )
    return pd.DataFrame(data, dtype=object) if is_rounded else frame


def foreign_frame(data: Any) -> pd.DataFrame:
    """With every digit of its integers, and Hugging Face's classes by name."""
    if hasattr(data, "with_format"):
        data = data.with_format("arrow")[:]
    table = data.to_arrow() if hasattr(data, "to_arrow") else data
    if not isinstance(table, pa.Table | pa.RecordBatch):
        return data.to_pandas()
    is_large = any(map(_has_large_integers, table.columns))
    frame = data.to_pandas(integer_object_nulls=True) if is_large else data.to_pandas()
    about = json.loads((table.schema.metadata or {}).get(b"huggingface", "{}"))
    for name, feature in about.get("info", {}).get("features", {}).items():
        is_class = isinstance(feature, dict) and feature.get("_type") == CLASS_LABEL
        if is_class and name in frame and frame[name].dtype.kind in "if":
            classes = pd.Index(feature["names"], name=CLASS_LABEL)
            frame[name] = pd.Categorical.from_codes(frame[name].fillna(-1).astype(int), classes)
    return frame


def records_frame(records: Sequence[Any], index: pd.Index | None = None) -> pd.DataFrame:
    if not all(isinstance(record, Mapping) for record in records):
        raise InputError("Expected a list of objects, one per row, but some are not objects.")
    names = dict.fromkeys(chain.from_iterable(records))
    check_size(len(records) * len(names))
    columns = {name: _column([record.get(name) for record in records]) for name in names}
    return pd.DataFrame(columns, index=pd.RangeIndex(len(records)) if index is None else index)


def flattened(frame: pd.DataFrame, wanted: Iterable[Any]) -> pd.DataFrame:
    """The frame with the fields of its nested objects as further columns, under dotted names."""
    dotted = [folded(name) for name in wanted if isinstance(name, str) and "." in name]
    fields = {
        name: pd.Series(values, index=frame.index)
        for parent, column in frame.items()
        if column.dtype == object
        for name, values in _fields(str(parent), column.array, dotted)
        if name not in frame
    }
    if not fields:
        return frame
    return pd.concat([frame, pd.DataFrame(fields, index=frame.index)], axis=1)


def holds_objects(column: pd.Series) -> bool:
    return column.dtype == object and isinstance(_first(column.array), Mapping)


def sample_lists(column: pd.Series, *, may_be_text: bool) -> pd.Series | None:
    """The column if its cells are lists, or None. A CSV holds a list as text, like "[1, 0]"."""
    first = _first(column.head(1000).tolist())
    if isinstance(first, list | np.ndarray):
        return column
    if not (may_be_text and isinstance(first, str) and _LIST_TEXT.fullmatch(first)):
        return None
    lists = [_parsed_list(cell, column, row) for row, cell in enumerate(column.tolist())]
    return pd.Series(lists, index=column.index, name=column.name)


def exploded(frame: pd.DataFrame, lists: pd.Series) -> pd.DataFrame:
    """A row for each entry of the lists; an empty list is one missing answer."""
    entries = lists.reset_index(drop=True).explode()
    check_size(len(entries))
    rows = frame.take(entries.index).copy(deep=False)
    rows[lists.name] = entries.array
    return rows


def _column(values: list[Any]) -> Any:
    # One column at a time: pandas 3.0.0 and 3.0.1 garble a frame of objects in convert_dtypes.
    cells = pd.Series(values, dtype=object)
    with suppress(OverflowError):
        typed = cells.convert_dtypes()
        if typed.dtype.kind not in "iuf" or not _is_large(typed):
            return typed.array
    return cells.array


def _is_large(numbers: pd.Series) -> bool:
    return bool((numbers.astype("Float64").abs() >= _LARGE).any())


def _has_large_integers(column: Any) -> bool:
    if pa.types.is_struct(column.type):
        return any(map(_has_large_integers, column.flatten()))
    if isinstance(column.type, pa.ListType | pa.LargeListType | pa.FixedSizeListType):
        return _has_large_integers(pc.list_flatten(column))
    if not pa.types.is_integer(column.type):
        return False
    return any(abs(end or 0) >= _LARGE for end in pc.min_max(column).as_py().values())


def _first(cells: Iterable[Any]) -> Any:
    for cell in cells:
        if isinstance(cell, (*_LISTS, Mapping)) or not (pd.isna(cell) or cell == ""):
            return cell
    return None


def _fields(parent: str, cells: Any, wanted: list[str]) -> Iterator[tuple[str, Any]]:
    prefix = f"{folded(parent)}."
    named = {name.removeprefix(prefix).split(".")[0] for name in wanted if name.startswith(prefix)}
    first = _first(cells)
    if isinstance(first, Mapping):
        objects = [cell if isinstance(cell, Mapping) else {} for cell in cells]
    elif isinstance(first, _LISTS) and named:
        objects = [dict(enumerate(cell)) if isinstance(cell, _LISTS) else {} for cell in cells]
    else:
        return
    keys: Any = dict.fromkeys(chain.from_iterable(objects))
    if len(keys) > _MOST_KEYS or not isinstance(first, Mapping):
        keys = [key for key in keys if folded(key) in named]
    for key in keys:
        values = [record.get(key) for record in objects]
        yield f"{parent}.{key}", _column(values)
        yield from _fields(f"{parent}.{key}", values, wanted)


def _parsed_list(cell: Hashable, column: pd.Series, row: int) -> Any:
    if not isinstance(cell, str) or not cell.lstrip().startswith("["):
        return cell
    # JSON writes true, and pandas True.
    for parse in json.loads, ast.literal_eval:
        try:
            return parse(cell.strip())
        except (ValueError, SyntaxError, RecursionError):
            continue
    raise InputError(
        f"Column {quoted(column.name)} holds lists, but {row_name(column, row)} has "
        f"{quoted(cell)}. Write a list with commas, as in [1, 0, 1]."
    )
