"""Error tables from files."""

import inspect
import re
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from corrtom._core import checks
from corrtom._core.exceptions import InputError, notes_only
from corrtom._core.progress import clock
from corrtom._core.types import BoolArray
from corrtom._core.wording import listing
from corrtom._files import sources
from corrtom._files.frames import read_file
from corrtom._files.headers import NO_HEADER, UNNAMED, Form, Reading
from corrtom._tables import table_checks, views
from corrtom._tables.alignment import split_values
from corrtom._tables.build import complete_labels, header_names
from corrtom._tables.columns import (
    FILE,
    IDENTIFIERS,
    OUTCOMES,
    ROLES,
    ROW_NAMES,
    all_names,
    assign_roles,
    claimed_columns,
    folded,
    row_names,
)
from corrtom._tables.counts import counts_from_frame
from corrtom._tables.doubts import Doubt
from corrtom._tables.inputs import flattened
from corrtom._tables.labels import NA_SPELLINGS, Coded, answer_label, combine, encode
from corrtom._tables.long import as_errors
from corrtom._tables.numbers import typed
from corrtom._tables.outcomes import is_flag
from corrtom._tables.query import Query, Rows
from corrtom._tables.table import BY_QUERY, ErrorTable
from corrtom._tables.wide import NOT_READERS, from_wide

_SPARE_TRUTHS = "targets of the truth file that are not in the table"
_MISJUDGED = "If those are not its columns, pass the file's header=, sep= or, for JSON, records=."
_Convert = Callable[..., ErrorTable]
_NAMING = (*ROLES, "score", "wrong", "total", "readers", "confidence")
# In a query these mean the table's columns, which a file's of the same name need not equal.
_TABLE_COLUMNS = {*ROLES, "wrong", "total"} - {"correct"}


def read_errors(
    path: Any,
    *,
    sheet: str | None = None,
    truth_file: Any = None,
    columns: Sequence[str] | None = None,
    query: str | None = None,
    sep: str | None = None,
    encoding: str | None = None,
    header: int | None = None,
    records: str | None = None,
    **arguments: Any,
) -> ErrorTable:
    """An error table from CSV, TSV, Parquet, JSON, JSON Lines or xlsx files.

    A file is long, with the arguments of `as_errors`; wide when `values=` is given, with those
    of `from_wide`; or counts when `wrong=` and `total=` name columns, with `target`, `cluster`
    and `model`.

    Parameters
    ----------
    path
        A path, an open file, or "-" for standard input; or a list or a pattern such as
        "runs/*.csv". Several files gain a column `file`, each one's name without its suffix,
        which can be the `reader` or the `model`.
    sheet
        Picks one sheet of a workbook that has several tables.
    truth_file
        A file with the target's columns and the truth, for some targets or all.
    columns
        The names for a file that has no header.
    query
        As in `ErrorTable.query`, but applied first, so that it can remove duplicates and rows
        that cannot be scored. A query is code: run only one that you trust. In a wide table, a
        column that it names is not a reader.
    sep, encoding, header
        The character between cells, the name of the encoding, and the header's line, from 1. Each
        is guessed unless given, and none applies to the truth file.
    records
        The dotted path to the rows of a JSON file, such as "results.results".

    Returns
    -------
    ErrorTable
    """
    grouping = arguments.pop(NOT_READERS, [])
    convert = _converter(arguments)
    caller = inspect.currentframe().f_back  # type: ignore[union-attr]
    scope = {} if caller is None else {**caller.f_globals, **caller.f_locals}
    condition = None if query is None else Query.parse(query, scope)
    names = columns.split(",") if isinstance(columns, str) else columns
    line = None if header is None else checks.whole_number("header", header, 1)
    form = Form(frozenset(), names, sheet, _separator(sep), encoding, line, records)
    with clock("Reading"):
        (frame, findings), origin = _load(path, form, arguments)
        if names is None and header is None:
            _check_header(frame, arguments)
        if convert is from_wide:
            queried = condition.words() - _TABLE_COLUMNS if condition else ()
            frame.attrs[NOT_READERS] = {*map(folded, grouping), *queried}
        truths = _read_truths(truth_file, frame, arguments, may_lack_header=names is not None)
        with _way_out(frame, arguments):
            table = _table(frame, convert, arguments | truths.columns, condition)
    table = table_checks.with_findings(table, [*findings, *truths.findings])
    return views.with_origin(views.with_headers(table, truths.headers), origin + truths.origin)


def _separator(sep: Any) -> str | None:
    sep = "\t" if sep in ("tab", r"\t") else sep
    if sep is not None and not (isinstance(sep, str) and re.fullmatch(r"[\t !#-~]", sep)):
        raise InputError(f"sep= must be one character, such as ';' or 'tab'; got {sep!r}.")
    return sep


@contextmanager
def _way_out(frame: pd.DataFrame, arguments: Mapping[str, Any]) -> Iterator[None]:
    """Where no column is one that was looked for, the file itself may have been misjudged."""
    try:
        yield
    except InputError as error:
        seeks_none = "values" in arguments and frame.shape[1] > 1 and not _named_headers(arguments)
        if seeks_none or _expected(arguments).intersection(map(folded, frame.columns)):
            raise
        raise InputError(f"{error} {_MISJUDGED}") from None


def _converter(arguments: dict[str, Any]) -> _Convert:
    convert: _Convert = as_errors
    layout = "long"
    if "wrong" in arguments or "total" in arguments:
        if not ("wrong" in arguments and "total" in arguments):
            raise InputError("A table of counts needs both wrong= and total=.")
        convert, layout = counts_from_frame, "count"
    elif "values" in arguments:
        convert, layout = from_wide, "wide"
    allowed = list(inspect.signature(convert).parameters)[1:]
    if unknown := [name for name in arguments if name not in allowed]:
        raise InputError(
            f"A {layout} table takes no {unknown[0]}=; it takes {listing(allowed, 20)}."
        )
    return convert


def _table(
    frame: pd.DataFrame, convert: _Convert, arguments: dict[str, Any], query: Query | None
) -> ErrorTable:
    def converted(rows: pd.DataFrame) -> ErrorTable:
        return views.with_extra_columns(convert(rows, **arguments), typed)

    if query is None or frame.empty:
        return converted(frame)
    # Targets that are known by their row number must keep it, and so must values given by row.
    is_numbered = "target" not in arguments and "target" not in map(folded, frame.columns)
    values = [arguments.get("truth"), arguments.get("cluster")]
    is_by_row = any(isinstance(x, list | tuple | np.ndarray) for x in values)
    if is_numbered or is_by_row or arguments.get("rows") == "readers":
        return views.where(converted(frame), query)
    if arguments.get("missing") == "wrong" and arguments.get("duplicates", "refuse") == "refuse":
        # Rows removed first would come back as absent answers, so that is the last resort.
        with suppress(InputError):
            return views.where(converted(frame), query)
    is_kept, later = _kept_rows(frame, query, arguments)
    if is_kept is None:
        return views.where(converted(frame), query)
    noun = "answers" if convert is as_errors else "rows"
    remarks = {f"{noun} {BY_QUERY} {query.text}": len(frame) - int(is_kept.sum())}
    table = views.with_remarks(converted(frame[is_kept]), remarks)
    if table.n_targets and table.n_unlabelled:
        # The rows left out may be what the labels were chosen by.
        with suppress(InputError), notes_only():
            return views.where(converted(frame), query)
    return table if later is None else views.where(table, later)


def _named_headers(arguments: Mapping[str, Any]) -> list[str]:
    """The headers that the arguments name. A truth that is a list holds values."""
    given = {role: arguments.get(role) for role in _NAMING}
    for role in ("truth", "cluster"):
        given[role] = given[role] if isinstance(given[role], str) else None
    return all_names(given.values())


def _expected(arguments: Mapping[str, Any]) -> frozenset[str]:
    return frozenset(map(folded, [*ROLES, *_named_headers(arguments)]))


def _load(source: Any, form: Form, arguments: Mapping[str, Any]) -> tuple[Reading, list[str]]:
    """The rows, and the names of their files."""
    named = _named_headers(arguments)
    with sources.files_of(source) as files:
        readings = [read_file(file, replace(form, expected=_expected(arguments))) for file in files]
    frames = [flattened(reading.frame, named) for reading in readings]
    lacks_file = FILE in map(folded, named) and FILE not in map(folded, frames[0].columns)
    if sources.is_several(source) or lacks_file:
        frames = [sources.joined(frames, files, _needed(arguments))]
    findings = [finding for reading in readings for finding in reading.findings]
    return Reading(frames[0], findings), [file.name for file in files]


def _needed(arguments: Mapping[str, Any]) -> set[str]:
    """The headers that no file may lack if another has them. A truth need be in only one."""
    outcomes = [role for role in (*OUTCOMES, "values", "wrong") if role in arguments]
    roles = ["target", "reader", "model", "total", *(outcomes or OUTCOMES)]
    return set(map(folded, _named_headers({role: arguments.get(role, role) for role in roles})))


def _check_header(frame: pd.DataFrame, arguments: Mapping[str, Any]) -> None:
    """A first row of data would be lost as a header, or leave every role without a column."""
    headers = list(map(folded, frame.columns))
    expected = _expected(arguments) - {FILE}
    if frame.index.names[-1] != "line" or frame.empty or expected.intersection(headers):
        return
    head = frame.head(10_000).drop(columns=[FILE] if frame.index.nlevels > 1 else [])
    is_cell = [_is_like_cells(name, head, arguments.get("values")) for name in head]
    # The first column may hold the targets' names, each of which occurs once.
    if all(is_cell[1:]) and (is_cell[0] or (len(is_cell) > 1 and headers[0] not in ROW_NAMES)):
        raise InputError(
            f"Is there a header? The first row, {listing(head.columns)}, looks like data. "
            f"{NO_HEADER} If that is its header, pass header=1."
        )


def _is_like_cells(name: Hashable, frame: pd.DataFrame, values: Any) -> bool:
    label = answer_label(name)
    if label in NA_SPELLINGS or re.fullmatch(rf"{UNNAMED}\d+", str(name)):
        return True
    if values in ("error", "correct"):
        return is_flag(label)
    if values == "score":
        return isinstance(label, float)
    columns = [frame[name]] if values is None else [column for _, column in frame.items()]
    with suppress(InputError):
        return any(encode(column, answer_label).has([label]).any() for column in columns)
    return False


class _Truths(NamedTuple):
    # The truth, and a cluster that only this file has, as Series indexed by target.
    columns: dict[str, pd.Series]
    headers: dict[str, str]
    origin: list[str]
    findings: Sequence[Doubt]


def _read_truths(
    source: Any, answers: pd.DataFrame, arguments: Mapping[str, Any], *, may_lack_header: bool
) -> _Truths:
    if source is None:
        return _Truths({}, {}, [], [])
    if not isinstance(arguments.get("truth"), str | None):
        raise InputError("With truth_file=, truth= names a column of that file.")
    if "wrong" in arguments:
        raise InputError("A table of counts takes no truth_file=.")
    named = {role: arguments.get(role) for role in ("target", "truth")}
    (frame, findings), origin = _load_truths(source, named, may_lack_header)
    cluster = arguments.get("cluster")
    if isinstance(cluster, str) and folded(cluster) not in map(folded, answers.columns):
        named["cluster"] = cluster
    try:
        roles = _truth_roles(frame, named)
    except InputError as error:
        raise InputError(f"In {origin[0]}: {error}") from None
    targets = combine([complete_labels(frame[name], "target") for name in roles.pop("target")])
    index = targets.labels[targets.codes].rename("target")
    columns = {role: frame[names[0]].set_axis(index) for role, names in roles.items()}
    spare = Doubt(_SPARE_TRUTHS, "", _n_spare(targets, answers, named["target"]))
    return _Truths(columns, header_names(roles), origin, [*findings, spare])


def _load_truths(
    source: Any, named: Mapping[str, Any], may_lack_header: bool
) -> tuple[Reading, list[str]]:
    """Where the answers have no header, the truths may be just the target and then the truth."""
    if not may_lack_header:
        return _load(source, Form(), named)
    columns = _named_headers({role: name or role for role, name in named.items()})
    with sources.files_of(source) as files:
        with suppress(InputError):
            reading, origin = _load(files, Form(), named)
            if folded(columns[0]) in map(folded, reading.frame.columns):
                return reading, origin
        return _load(files, Form(columns=columns), named)


def _truth_roles(frame: pd.DataFrame, named: Mapping[str, Any]) -> dict[str, list[Hashable]]:
    """The target may be the row names, and the truth the only other column."""
    roles = assign_roles(frame, named)
    roles.setdefault("target", row_names(frame))
    claimed = {FILE, *row_names(frame), *claimed_columns(roles)}
    roles.setdefault("truth", [name for name in frame if name not in claimed])
    if not roles["target"] or len(roles["truth"]) != 1:
        role = "truth" if roles["target"] else "target"
        raise InputError(
            f"Which column is the {role}? Pass {role}= with one of {listing(frame.columns, 20)}."
        )
    return roles


def _n_spare(targets: Coded, answers: pd.DataFrame, target: Any) -> int:
    names = assign_roles(answers, {"target": target}).get("target", [])
    if not names:
        return 0
    answered = combine([encode(answers[name]) for name in names])
    return int((~targets.has(answered.labels.tolist())).sum())


def _kept_rows(
    frame: pd.DataFrame, query: Query, arguments: Mapping[str, Any]
) -> tuple[BoolArray | None, Query | None]:
    """The rows that pass the conditions on the file's own columns, and the other conditions."""
    rows = _query_rows(frame, arguments)
    own = set(map(folded, rows.headers))
    later = _TABLE_COLUMNS - own
    first, rest = query.split(lambda part: bool(part.words() & own) and not part.words() & later)
    if first is None:
        return None, rest
    is_kept = first.matches(rows)
    if not is_kept.any():
        raise InputError(f"No row satisfies the query {query.text!r}.")
    return is_kept, rest


def _query_rows(frame: pd.DataFrame, arguments: Mapping[str, Any]) -> Rows:
    wanted = ("target", "cluster") if "values" in arguments else (*IDENTIFIERS, "cluster")
    named = {role: arguments.get(role) for role in (*wanted, "answer", "truth", "error", "correct")}
    roles = assign_roles(frame, split_values(frame, named)[0])
    headers: dict[Hashable, Hashable] = {x: x for x in frame if folded(x) not in _TABLE_COLUMNS}
    headers |= {role: roles[role][0] for role in wanted if len(roles.get(role, [])) == 1}

    def printed(name: Hashable) -> pd.Series | None:
        if name != "reader" or "model" not in roles:
            return None
        parts = [encode(frame[header]) for header in (*roles["model"], *roles["reader"])]
        return pd.Series(combine(parts).categorical())

    return Rows(len(frame), list(headers), lambda name: typed(frame[headers[name]]), printed)
