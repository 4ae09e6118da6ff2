"""JSON and JSON Lines as frames."""

import json
import re
from collections.abc import Iterator
from itertools import islice
from typing import Any

import pandas as pd

from corrtom._core.exceptions import InputError
from corrtom._core.wording import listing, quoted
from corrtom._files.headers import Form, Reading
from corrtom._tables.doubts import Doubt
from corrtom._tables.inputs import is_records, records_frame

_BATCH = 100_000
# Not splitlines(), which also breaks at separators that JSON strings may hold.
_LINE = re.compile(r"[^\r\n]*(?:\r\n?|\n|$)")
_Object = dict[str, Any]


def read_json(text: str, name: str, form: Form) -> Reading:
    if text[:1000].lstrip().startswith("["):
        objects = json.loads(text)
        if not all(isinstance(record, dict) for record in objects):
            raise InputError(f"{name} must be a list of objects, one per row.")
        return (
            _nested(objects, form.records, name)
            if form.records
            else Reading(records_frame(objects))
        )
    document = _sole_object(text)
    if form.records:
        objects = [document] if document else [record for _, record in json_lines(text, name)]
        return _nested(objects, form.records, name)
    if document is not None:
        return Reading(_unwrapped(document, name, form))
    lines, batches = json_lines(text, name), []
    while batch := dict(islice(lines, _BATCH)):
        batches.append(records_frame(list(batch.values()), pd.Index(list(batch), name="line")))
    return Reading(pd.concat(batches))


def json_lines(text: str, name: str) -> Iterator[tuple[int, dict[str, Any]]]:
    """Each object of a JSON Lines text, with its line number."""
    for number, match in enumerate(_LINE.finditer(text), start=1):
        if line := match[0].strip():
            try:
                record = json.loads(line)
            except json.JSONDecodeError as error:
                raise InputError(f"Line {number} of {name} is not JSON: {error.msg}.") from None
            except RecursionError:
                raise InputError(f"Line {number} of {name} is nested too deeply.") from None
            if not isinstance(record, dict):
                raise InputError(f"Line {number} of {name} is not a JSON object.")
            yield number, record


def _sole_object(text: str) -> _Object | None:
    try:
        document = json.loads(text)
    except json.JSONDecodeError:
        return None
    return document if isinstance(document, dict) else None


def _unwrapped(document: _Object, name: str, form: Form) -> pd.DataFrame:
    """The table in one object: its only list of objects, or its columns, or its only row."""
    tables = [value for value in document.values() if is_records(value)]
    hits = form.hits(list(document))
    if len(tables) == 1 and form.hits(list(tables[0][0])) >= hits:
        return records_frame(tables[0])
    kinds = set(map(type, document.values()))
    # With no header to go by, the keys could as well be targets as readers.
    if hits and not tables and kinds in ({list}, {dict}):
        if kinds == {list} and len(set(map(len, document.values()))) > 1:
            raise InputError(f"The columns of {name} are not all of one length.")
        return pd.DataFrame({key: pd.Series(x, dtype=object) for key, x in document.items()})
    if kinds <= {dict, list} or (hits < 2 and any(_lists_in(document))):
        raise InputError(
            f"{name} is one object, with the keys {listing(document)}, and it is not plain where "
            f"its rows are. {_remedy(document)}"
        )
    return records_frame([document], pd.Index([1], name="line"))


def _nested(objects: list[_Object], path: str, name: str) -> Reading:
    """The rows at a path. Those of several objects also get their own object's other fields."""
    rows, n_empty = [], 0
    for parent in objects:
        found = _rows_at(parent, path.strip("."))
        shared = {key: x for key, x in parent.items() if key != path.partition(".")[0]}
        rows += [shared | row for row in found] if len(objects) > 1 else found
        n_empty += not found
    if not rows:
        remedy = _remedy(objects[0] if objects else {})
        raise InputError(f"{name} has no list of objects at {quoted(path)}. {remedy}")
    remark = Doubt(f"objects left out that have nothing at {quoted(path)}", "", n_empty)
    return Reading(records_frame(rows), [remark])


def _rows_at(node: Any, path: str) -> list[_Object]:
    """Lists on the way are joined. At the end, an object's keys become a column `key`."""
    if isinstance(node, list):
        if not path and not all(isinstance(row, dict) for row in node):
            raise InputError("records= leads to a list that holds other things than objects.")
        return [row for entry in node for row in _rows_at(entry, path)] if path else node
    if not isinstance(node, dict):
        return []
    if path:
        key = path if path in node else path.partition(".")[0]
        return _rows_at(node.get(key), path[len(key) + 1 :])
    lists = {key: x if isinstance(x, list) else [x] for key, x in node.items()}
    return [{"key": key} | row for key, rows in lists.items() for row in _rows_at(rows, "")]


def _lists_in(node: _Object, prefix: str = "") -> Iterator[tuple[int, str]]:
    """The length and the path of each list of objects, and of each object of such lists."""
    # Lists whose objects have other fields are different tables.
    fields = {frozenset(rows[0]) if is_records(rows) else None for rows in node.values()}
    if len(node) > 1 and len(fields) == 1 and None not in fields:
        yield sum(map(len, node.values())), prefix.rstrip(".") or "."
    for key, value in node.items():
        if is_records(value):
            yield len(value), f"{prefix}{key}"
        elif isinstance(value, dict):
            yield from _lists_in(value, f"{prefix}{key}.")


def _remedy(document: _Object) -> str:
    if not (lists := list(_lists_in(document))):
        return "Save it as a list of objects, one per row, or pass records='.' if each key has one."
    return f"Pass records= with their path: the longest list is records={quoted(max(lists)[1])}."
