"""What the rest of corrtom may know about an ErrorTable. Nothing else reads its private members.

A table holds named readers, the samples of models, or counts. These views describe its labelled
targets; `votes.py` adds the unlabelled ones. A row is one answer, or one count of answers.
"""

from collections.abc import Hashable, Iterable, Iterator, Mapping
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from corrtom._core.exceptions import UnsupportedTable
from corrtom._core.hashing import Hashes, hashed, hashed_names, signatures
from corrtom._core.types import BoolArray, FloatArray, IntArray
from corrtom._tables.columns import find_column
from corrtom._tables.doubts import Doubt
from corrtom._tables.labels import Coded, combine, encode
from corrtom._tables.query import Query
from corrtom._tables.table import Cells, Counts, ErrorTable, LabelDesign, Scale


class Labels(NamedTuple):
    """Each row's answer and truth. An answer that is missing and counted as wrong is blank."""

    answer: Coded
    truth: Coded


class Unanswered(NamedTuple):
    """By target. A truth may be blank."""

    names: pd.Index
    truth: Coded
    cluster: Coded
    # On a numeric scale.
    true_score: Coded | None = None


class ReaderMatrix(NamedTuple):
    """The errors, a column per reader, on the targets that all answered; and those targets."""

    wrong: BoolArray
    targets: IntArray


# Rows and counts


def targets(table: ErrorTable) -> Coded:
    """Each row's target."""
    return _labelled(table)._target


def errors(table: ErrorTable) -> IntArray:
    """Each row's number of wrong answers."""
    return _graded(table)._wrong


def error_rates(table: ErrorTable) -> FloatArray:
    """Each row's share of wrong answers."""
    return errors(table) / (1.0 if table._total is None else table._total)


def counts(table: ErrorTable) -> Counts:
    """Each target's wrong answers, and all its answers."""
    return _graded(table)._counts


def counts_by(table: ErrorTable, groups: Coded) -> Counts:
    """The wrong answers under each label of a column, and all the answers."""
    return _graded(table)._tally(groups)


def model_cells(table: ErrorTable) -> Cells:
    """The answers counted by target and model."""
    return _graded(table)._model_cells


def n_unanswered_targets(table: ErrorTable) -> int:
    """Targets of the input that nobody answered."""
    return table._n_unanswered_targets


def n_unscored_targets(table: ErrorTable) -> int:
    """Targets of the input that have no row, for want of an answer or of a truth."""
    return table._n_unanswered_targets + table.n_unlabelled


def unanswered(table: ErrorTable) -> Unanswered | None:
    """The targets that nobody answered, in a table that has the answers themselves."""
    if (part := table._unanswered) is None:
        return None
    assert part._truth is not None
    return Unanswered(part._target.labels, part._truth, part._target_clusters, part._true_score)


# How it was read


def input_order(table: ErrorTable) -> IntArray:
    """The targets of `Votes` and then the unanswered ones, in the order of the input."""
    if table._place is None:
        return np.arange(table.n_targets + table.n_unlabelled)
    places = [part._place[part._target.first_rows()] for part in table._all_parts]  # type: ignore[index]
    return np.argsort(np.concatenate(places))


def summary(table: ErrorTable) -> str:
    """Its size in words: "12 answers, 4 targets, 3 readers"."""
    return table._summary()


def headers(table: ErrorTable) -> dict[str, str]:
    """The user's own header for each role that had a column; several are joined by "/"."""
    return dict(table._headers)


def origin(table: ErrorTable) -> tuple[str, ...]:
    """The names of the files that it was read from, without their folders."""
    return table._origin


def doubts(table: ErrorTable) -> dict[str, str]:
    """Those of its remarks that are warnings, each with a full sentence and a remedy."""
    return {doubt.remark: doubt.sentence() for doubt in table._standing_doubts}


# Who answered


def is_counts(table: ErrorTable) -> bool:
    return table._reader is None


def has_named_readers(table: ErrorTable) -> bool:
    return table._named


def has_samples(table: ErrorTable) -> bool:
    """Whether the rows are models' repeated samples, which have no identity across targets."""
    return not table._named and table._reader is not None


def has_copies(table: ErrorTable) -> bool:
    """Whether some model has two or more answers to one target."""
    return table._model is not None and _labelled(table)._model_cells.total.max() > 1


def readers(table: ErrorTable, purpose: str) -> Coded:
    """Each row's reader, for a statistic that follows readers across targets."""
    if has_samples(table):
        raise UnsupportedTable(
            f"{purpose} needs to follow each reader across targets, and a model's repeated "
            "samples have no identity. If sample numbers mean something, pass them as reader=."
        )
    return readers_or_samples(table, purpose)


def readers_or_samples(table: ErrorTable, purpose: str) -> Coded:
    """Each row's reader; a sample is numbered by its place among its model's rows."""
    if (found := _labelled(table)._reader) is None:
        raise UnsupportedTable(
            f"{purpose} needs to know which reader gave each answer, and a table of counts "
            "does not say. Give a row per answer."
        )
    return found


def models(table: ErrorTable) -> Coded | None:
    """Each row's model."""
    return table._model


def sources(table: ErrorTable) -> Coded | None:
    """What keeps its identity across targets: each row's reader, or else its model."""
    return table._reader if table._named else table._model


def error_signatures(table: ErrorTable, source: Coded) -> Hashes:
    """One for each source, to order equals by what they did and not by their names or places."""
    names = hashed_names(table._target.labels)[table._target.codes]
    return signatures(source.codes, hashed(names, table._wrong), len(source))


def reader_matrix(table: ErrorTable, purpose: str) -> ReaderMatrix:
    reader, target = readers(table, purpose), table._target.codes
    is_complete = counts(table).total == len(reader)
    if not is_complete.any():
        raise UnsupportedTable(f"{purpose} needs targets that every reader answered; none is.")
    rows = is_complete[target]
    wrong = np.empty((np.count_nonzero(is_complete), len(reader)), dtype=bool)
    position = np.cumsum(is_complete) - 1
    wrong[position[target[rows]], reader.codes[rows]] = table._wrong[rows]
    return ReaderMatrix(wrong, np.flatnonzero(is_complete))


# Labels


def has_labels(table: ErrorTable) -> bool:
    """Whether the answers are known as labels: not only as right and wrong, nor only as numbers."""
    return table._answer is not None and table._scale.has_labels


def scale(table: ErrorTable) -> Scale:
    """What the answers are. `Votes` has the numbers themselves."""
    return table._scale


def check_has_answers(table: ErrorTable, purpose: str, alternative: str = "") -> None:
    if not table._scale.has_labels:
        raise UnsupportedTable(
            f"{purpose} needs answers that are labels, and these are scores. Pass cutoff= when "
            f"making the table, to turn them into verdicts{alternative}."
        )
    if not has_labels(table):
        raise UnsupportedTable(
            f"{purpose} needs the answers themselves, and this table has only right and wrong. "
            f"Pass answer= and truth= when making it{alternative}."
        )


def labels(table: ErrorTable, purpose: str) -> Labels:
    check_has_answers(_labelled(table), purpose)
    assert table._answer is not None and table._truth is not None
    return Labels(table._answer, table._truth)


# Clusters


def has_clusters(table: ErrorTable) -> bool:
    return table._cluster is not None


def clusters(table: ErrorTable) -> Coded:
    """Each target's cluster, which is the target itself where there are none."""
    return _labelled(table)._target_clusters


# The user's columns


def column_names(table: ErrorTable) -> list[Hashable]:
    """Those of `to_frame()`."""
    return table._column_names()


def extra_columns(table: ErrorTable) -> list[Hashable]:
    """The columns that came with the user's own headers."""
    return list(table._kept.columns)


def column(table: ErrorTable, name: Any, argument: str) -> Coded:
    name = find_column(table._column_names(), name, argument)
    if name in table._kept:
        return encode(table._kept[name])
    values = table._roles()[str(name)]
    return values if isinstance(values, Coded) else encode(pd.Series(values))


def column_of_all(table: ErrorTable, name: Hashable) -> pd.Series:
    """On the rows of `Votes`."""
    return pd.concat([part._column(name) for part in table._parts], ignore_index=True)


# Parts of a table


def whole(table: ErrorTable) -> ErrorTable:
    """The table whose labelling this one keeps: itself, unless it is a group or a query."""
    return table._whole or table


def rows_in_whole(table: ErrorTable) -> IntArray:
    """For a group or a query: each row of its `Votes`, as a row of the whole's."""
    starts = 0, len(whole(table)._wrong)
    rows = [start + part._row for start, part in zip(starts, table._parts, strict=False)]  # type: ignore[operator]
    return np.concatenate(rows)


def is_labelled_only(table: ErrorTable) -> bool:
    """Whether it is a part chosen in a way that no unlabelled target could be."""
    return table._is_labelled_only


def label_design(table: ErrorTable) -> LabelDesign | None:
    return whole(table)._design


def of_rows(table: ErrorTable, rows: IntArray) -> ErrorTable:
    """These rows alone, without any unlabelled target."""
    return table._subset([rows])


def of_targets(table: ErrorTable, is_kept: BoolArray) -> ErrorTable:
    """These labelled targets alone."""
    return table._subset([np.flatnonzero(is_kept[table._target.codes])])


def where(table: ErrorTable, query: Query) -> ErrorTable:
    return table._where(query)


def groups(
    table: ErrorTable, names: list[Any], argument: str
) -> Iterator[tuple[list[Any], ErrorTable]]:
    """Each combination of these columns' values, blanks included, with its rows.

    A group has its unlabelled targets too, unless it is defined by the truth or the error.
    """
    names = [find_column(table._column_names(), name, argument) for name in names]
    is_by_outcome = {"truth", "error"} & set(names)
    parts = [table] if is_by_outcome else table._all_parts
    splits = [_split(part, names, argument) for part in parts]
    no_rows = np.empty(0, dtype=np.intp)
    # Only a Check that is counted afresh can be said of a group.
    doubts = tuple(doubt for doubt in table._doubts if doubt.role or doubt.flag)
    for key in dict.fromkeys(key for rows in splits[: len(table._parts)] for key in rows):
        group = table._subset([rows.get(key, no_rows) for rows in splits])
        yield list(key), replace(group, _doubts=doubts)


def with_remarks(table: ErrorTable, remarks: Mapping[str, Any]) -> ErrorTable:
    earlier = {remark: int(count) for remark, count in remarks.items()}
    return replace(table, _remarks={**earlier, **table._remarks})


def with_headers(table: ErrorTable, headers: Mapping[str, str]) -> ErrorTable:
    return replace(table, _headers={**table._headers, **headers})


def with_origin(table: ErrorTable, names: Iterable[str]) -> ErrorTable:
    return replace(table, _origin=tuple(dict.fromkeys(names)))


def with_doubts(table: ErrorTable, doubts: Iterable[Doubt]) -> ErrorTable:
    return replace(table, _doubts=(*table._doubts, *doubts))


def with_extra_columns(table: ErrorTable, convert: Any) -> ErrorTable:
    """The table with `convert` applied to each of the user's columns, in all its parts at once."""
    parts = table._all_parts
    frame = pd.concat([part._kept for part in parts], ignore_index=True)
    for name, values in frame.items():
        frame[name] = convert(values)
    ends = np.cumsum([len(part._kept) for part in parts])
    first, *others = (
        replace(part, _kept=frame.iloc[end - len(part._kept) : end].reset_index(drop=True))
        for part, end in zip(parts, ends, strict=True)
    )
    names = [name for name in ("_unlabelled", "_unanswered") if getattr(table, name)]
    rest: dict[str, Any] = dict(zip(names, others, strict=True))
    return replace(first, **rest)


def _split(table: ErrorTable, names: list[Any], argument: str) -> dict[tuple[Any, ...], IntArray]:
    if not table.n_targets:
        return {}
    columns = [column(table, name, argument) for name in names]
    key = combine([encode(pd.Series(coded.codes)) for coded in columns]).codes
    parts = np.split(np.argsort(key, kind="stable"), np.cumsum(np.bincount(key))[:-1])
    return {
        tuple(None if c.codes[rows[0]] < 0 else c.label(rows[0]) for c in columns): rows
        for rows in parts
    }


def _graded(table: ErrorTable) -> ErrorTable:
    if not _labelled(table)._scale.has_errors:
        raise UnsupportedTable(
            "This needs right and wrong, and the answers are scores. When making the table, pass "
            "cutoff=, the least score that is a yes, or tolerance=, how near the truth is right."
        )
    return table


def _labelled(table: ErrorTable) -> ErrorTable:
    if not table.n_targets:
        raise UnsupportedTable(
            "No target has a truth, so no answer can be called right or wrong. Pass truth=, or "
            "see what agreement() can say without one."
        )
    return table
