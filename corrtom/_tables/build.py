"""From scored rows to an ErrorTable: the checks and counts that every way in shares."""

from collections.abc import Hashable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from corrtom._core.exceptions import InputError
from corrtom._core.types import BoolArray, IntArray
from corrtom._core.wording import quoted
from corrtom._tables import views
from corrtom._tables.columns import folded, row_name
from corrtom._tables.labels import Coded, encode, has_repeats, repeated
from corrtom._tables.limits import check_size
from corrtom._tables.missing import MissingCodes
from corrtom._tables.outcomes import Outcome, per_target
from corrtom._tables.table import ErrorTable

NO_ANSWER = "missing answers left out"
NO_TRUTH = "answers left out for want of a truth"
NO_TARGET = "targets left out for want of an answer"
NO_READER = "readers left out for want of an answer"
NO_LABELLED = "readers who answered only unlabelled targets"
NOT_FILLED = "absent answers to unlabelled targets, too many to count as wrong"
DUPLICATES = "duplicate rows left out"
FILLED = "missing answers counted as wrong"


def complete_labels(column: pd.Series, role: str) -> Coded:
    """Encode a column that names something on every row."""
    return _without_blanks(encode(column), column, role)


def cluster_labels(column: pd.Series, target: Coded, na: MissingCodes) -> Coded:
    coded = na.from_clusters(encode(column), column.name)
    return per_target(_without_blanks(coded, column, "cluster"), target, "cluster")


def first_repeat(left: Coded, right: Coded) -> int | None:
    return int(repeated(left.codes, right.codes).argmax()) if has_repeats(left, right) else None


def is_duplicate(left: Coded, right: Coded, keep: str) -> BoolArray:
    """The rows to drop so that each pair keeps only its "first" or its "last"."""
    step = 1 if keep == "first" else -1
    return repeated(left.codes[::step], right.codes[::step])[::step]


def kept_columns(
    frame: pd.DataFrame, sources: Mapping[Hashable, Coded], taken: set[str]
) -> pd.DataFrame:
    """The user's columns; one whose name now means something else gains "_original"."""
    kept = {}
    for name, column in frame.items():
        new_name = f"{name}_original" if folded(name) in taken else name
        while new_name != name and new_name in frame:
            new_name = f"{new_name}_"
        kept[new_name] = (
            sources[name].categorical() if name in sources else column.reset_index(drop=True)
        )
    return pd.DataFrame(kept, index=pd.RangeIndex(len(frame)), copy=False)


def header_names(roles: Mapping[str, list[Hashable]]) -> dict[str, str]:
    return {role: "/".join(map(str, names)) for role, names in roles.items()}


def scored(rows: ErrorTable, outcome: Outcome, missing: str, n_blank_cells: int = 0) -> ErrorTable:
    """Drop or fill what is missing from a table of every row given, and set the unlabelled apart."""
    has_truth = np.ones_like(outcome.blank) if outcome.truth is None else ~outcome.truth.blank
    has_parts = outcome.answer is not None and (outcome.blank.any() or not has_truth.all())
    rows = replace(
        rows,
        _wrong=((outcome.wrong | outcome.blank) & has_truth).astype(np.int8),
        _answer=outcome.answer,
        _truth=outcome.truth,
        _score=outcome.score,
        _true_score=outcome.true_score,
        _scale=outcome.scale,
        _place=rows._target.codes if has_parts else None,
    )
    is_kept = ~outcome.blank | (missing == "wrong")
    is_scored = is_kept & has_truth
    if not is_scored.any() and outcome.blank.all():
        raise InputError("No row has an answer that can be scored: check the outcome column.")
    is_whole = is_scored.all() and not n_blank_cells
    table = rows if is_whole else rows._take(np.flatnonzero(is_scored))
    if missing == "wrong":
        table, remarks = _filled(table, rows, outcome.blank & has_truth)
    else:
        unlabelled = _unlabelled(rows, is_kept & ~has_truth)
        table = replace(table, _unlabelled=unlabelled, _unanswered=_unanswered(rows, is_kept))
        remarks = {NO_ANSWER: int(outcome.blank.sum()) + n_blank_cells}
        remarks |= _by_status(rows, outcome.blank)
    if table.n_targets:
        remarks[NO_TRUTH] = int(np.sum(~has_truth & ~outcome.blank))
    remarks |= _lost(rows, table)
    return replace(table, _remarks=remarks, _n_unanswered_targets=remarks[NO_TARGET])


def _unlabelled(rows: ErrorTable, is_kept: BoolArray) -> ErrorTable | None:
    if not is_kept.any():
        return None
    table = rows._take(np.flatnonzero(is_kept))
    return replace(table, _truth=None, _true_score=None, _wrong=np.zeros_like(table._wrong))


def _unanswered(rows: ErrorTable, is_answer: BoolArray) -> ErrorTable | None:
    if rows._answer is None or is_answer.all():
        return None
    has_none = np.bincount(rows._target.codes, is_answer) == 0
    return rows._take(rows._target.first_rows()[has_none]) if has_none.any() else None


def _filled(
    table: ErrorTable, rows: ErrorTable, blank: BoolArray
) -> tuple[ErrorTable, dict[str, int]]:
    """Count absent answers as wrong, and give unlabelled targets the same blanks to match."""
    n_given = table.n_answers
    if table._named and n_given:
        table = _with_absent_rows(table)
    remarks = {FILLED: int(blank.sum()) + table.n_answers - n_given, **_by_status(rows, blank)}
    if n_given == rows.n_answers:
        return table, remarks
    if rows._named and _is_sparse(rows):
        remarks[NOT_FILLED] = (rows.n_targets - table.n_targets) * rows.n_readers
        remarks[NOT_FILLED] -= rows.n_answers - n_given
    elif rows._named:
        rows = _with_absent_rows(rows)
    return replace(table, _unlabelled=_unlabelled(rows, rows._roles()["truth"].blank)), remarks


def _lost(rows: ErrorTable, table: ErrorTable) -> dict[str, int]:
    lost = {NO_TARGET: rows.n_targets - table.n_targets - table.n_unlabelled}
    if rows._named:
        n_readers = len(table.readers)
        lost |= {NO_READER: rows.n_readers - n_readers, NO_LABELLED: n_readers - table.n_readers}
    return lost


def _is_sparse(table: ErrorTable) -> bool:
    return table.n_targets * table.n_readers > 2 * table.n_answers


def _by_status(rows: ErrorTable, blank: Any) -> dict[str, int]:
    """Why answers are missing, where a language-model run has said."""
    counts = rows._kept.status[blank].astype(str).value_counts() if "status" in rows._kept else {}
    return {f"of those, with status {quoted(name)}": int(n) for name, n in list(counts.items())[:8]}


def _without_blanks(coded: Coded, column: pd.Series, role: str) -> Coded:
    if coded.blank.any():
        raise InputError(
            f"Column {quoted(column.name)} is empty on "
            f"{row_name(column, int(coded.blank.argmax()))}, which leaves it without a {role}. "
            "Fill it in or remove the row."
        )
    return coded


def _with_absent_rows(table: ErrorTable) -> ErrorTable:
    """Add a wrong answer wherever a reader has no row for a target."""
    target, reader = table._target, views.readers(table, "missing='wrong'")
    n_cells = len(target) * len(reader)
    if n_cells == table.n_answers:
        return table
    if _is_sparse(table):
        raise InputError(
            f"missing='wrong' takes every reader to have been asked every target, but only "
            f"{table.n_answers:,} of the {n_cells:,} pairs have a row. Mark the answers that "
            "should count as wrong in the outcome column instead."
        )
    check_size(n_cells)
    absent = np.ones((len(target), len(reader)), dtype=bool)
    absent[target.codes, reader.codes] = False
    targets, readers = np.nonzero(absent)
    given = np.arange(table.n_answers)
    by_target = np.append(given, target.first_rows()[targets])
    by_reader = np.append(given, reader.first_rows()[readers])
    by_neither = np.append(given, np.full(len(targets), -1))

    def source_rows(column: pd.Series) -> IntArray:
        try:
            coded = encode(column)
        except InputError:
            return by_neither
        if target.determines(coded):
            return by_target
        return by_reader if reader.determines(coded) else by_neither

    kept = {
        name: column.array.take(source_rows(column), allow_fill=True)
        for name, column in table._kept.items()
    }
    model = table._model
    answer, score = (
        None if x is None else Coded(np.append(x.codes, -1)[by_neither], x.labels)
        for x in (table._answer, table._score)
    )
    return replace(
        table._take(by_target),
        _wrong=np.append(table._wrong, np.ones(len(targets), np.int8)),
        _reader=reader.take(by_reader),
        _model=None if model is None else model.take(by_reader),
        _answer=answer,
        _score=score,
        _kept=pd.DataFrame(kept, index=pd.RangeIndex(n_cells)),
    )
