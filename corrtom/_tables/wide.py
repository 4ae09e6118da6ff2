"""Error tables from wide data: a row per target and a column per reader."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from corrtom._core import checks
from corrtom._core.exceptions import InputError
from corrtom._core.progress import clocked
from corrtom._core.types import BoolArray, Columns, IntArray
from corrtom._core.wording import listing, quoted
from corrtom._tables import build, inputs, scales, score_checks, table_checks, transposed, views
from corrtom._tables.alignment import Layout, lined_up, split_values
from corrtom._tables.columns import (
    FILE,
    FILE_LEVEL,
    ROLES,
    all_names,
    assign_roles,
    claimed_columns,
    find_column,
    folded,
    is_file_index,
    name_list,
    row_name,
    row_names,
)
from corrtom._tables.doubts import Doubt
from corrtom._tables.label_design import design_columns, refuse_reader_as_stratum, with_label_design
from corrtom._tables.labels import Coded, combine, encode, identifier
from corrtom._tables.limits import check_size
from corrtom._tables.missing import MissingCodes, NaValues
from corrtom._tables.outcomes import BLANK, Outcome, Scoring, answer_outcome
from corrtom._tables.spellings import encode_labels
from corrtom._tables.table import ErrorTable, Scale

# The key, in a frame's `attrs`, for the folded names of columns that a query or a grouping uses.
NOT_READERS = "_not_readers"
_UNREAD = "columns that select or group rows, and so are not readers"
_NOT_A_READER = (
    "If each row is one reader's, as in a form's export, pass rows='readers'. Otherwise, if it is "
    "not a reader, pass it as target= or cluster=, or list the readers=."
)


@clocked("Building the table")
def from_wide(
    data: Any,
    *,
    values: str,
    target: Columns | None = None,
    truth: Any = None,
    cluster: Any = None,
    models: Mapping[Any, Any] | None = None,
    readers: Sequence[Any] | None = None,
    missing: str = "drop",
    na_values: NaValues = None,
    duplicates: str = "refuse",
    threshold: float | None = None,
    rows: str | None = None,
    reader: Columns | None = None,
    labelled_by: Columns | None = None,
    label_chance: str | None = None,
    scale: str | None = None,
    cutoff: float | None = None,
    tolerance: float | None = None,
) -> ErrorTable:
    """An error table from a frame or array with a row per target and a column per reader.

    Parameters
    ----------
    values
        What the cells hold: "error" (1 is wrong), "correct" (1 is right), "answer" or "score".
        A "score" grades the reader; a rating that the reader gave is an "answer", with a `scale`.
        A column whose cells are lists is a model, and their entries are its samples.
    target
        The column or columns that name the targets. By default a column called target, else a
        first column of row names, else the frame's index.
    truth, cluster
        A column, or values as in `as_errors`. Answers need no truth, and `truth=False` says
        that no column is one.
    models
        A mapping from every reader to its model.
    readers
        The readers' columns; any others are kept. By default every column without another role.
    missing, na_values, duplicates, threshold, labelled_by, label_chance
        As in `as_errors`. A column that the last two name is no reader, unless `readers` lists it.
    rows, reader
        "targets", as by default; or "readers", as in a form's export. Then `reader` names the
        columns that tell the rows apart, by default a first column that holds no answers; `target`
        lists the targets' columns, by default all others; and `truth` and `readers` name rows.
    scale, cutoff, tolerance
        As in `as_errors`.

    Returns
    -------
    ErrorTable

    Examples
    --------
    >>> import corrtom as ct
    >>> ct.from_wide({"ann": [1, 0, 1], "bo": [1, None, 0]}, values="correct")
    ErrorTable: 5 answers, 3 targets, 2 readers
    """
    checks.one_of("values", values, ("error", "correct", "answer", "score"))
    checks.one_of("missing", missing, ("drop", "wrong"))
    checks.one_of("duplicates", duplicates, ("refuse", "first", "last"))
    if truth is not None and truth is not False and values != "answer":
        remedy = f" {table_checks.RATINGS}" if values == "score" else ""
        raise InputError(f"truth= applies to values='answer', not to values={values!r}.{remedy}")
    level = scales.checked_scale(scale, cutoff, tolerance, missing)
    if level.is_numeric and values != "answer":
        raise InputError(f"scale= applies to values='answer', not to values={values!r}.")
    scoring = Scoring.of(values, MissingCodes.of(na_values), threshold)
    frame = _as_frame(data)
    in_use = getattr(data, "attrs", {}).get(NOT_READERS, ())
    grouping = [name for name in frame if folded(name) in in_use and readers is None]
    if checks.one_of("rows", rows or "targets", ("targets", "readers")) == "readers":
        frame, found = transposed.by_target(frame, reader, target, duplicates)
        target, grouping = None, []
    elif reader is not None:
        raise InputError("reader= applies to a long table, or with rows='readers'. Try readers=.")
    else:
        found = []
    strata = set(map(folded, design_columns(labelled_by, label_chance)))
    declared = [name for name in frame if folded(name) in strata and readers is None]
    named = {"target": target, "truth": truth, "cluster": cluster}
    given = _sheet(frame, named, readers, [*grouping, *declared])
    sheet = _with_lists_as_samples(_without_duplicates(given, duplicates), values)
    is_guessed = readers is None and rows != "readers"
    is_checked = is_guessed and not isinstance(data, np.ndarray)
    has_no_truth = values == "answer" and "truth" not in sheet.by_role
    seeks_truth = is_checked and has_no_truth and truth is not False
    if seeks_truth:
        table_checks.refuse_truth_as_reader(sheet.cells)
    if values == "score" and truth is not False:
        table_checks.refuse_scores_beside_truth(sheet.by_role.get("truth"), frame, scoring.na)
        found += table_checks.truth_among_scores(sheet.cells) if is_checked else ()
    if level.is_numeric:
        cells = _scores(sheet, level, scoring.na, missing, is_checked=is_checked)
    elif values == "answer":
        cells = _answers(sheet, scoring.na, missing, is_checked=is_guessed)
        cells = cells._replace(outcome=replace(cells.outcome, scale=level))
    else:
        cells = _flag_cells(sheet, scoring, missing, _NOT_A_READER if is_checked else "")
    table = _unscored(sheet, cells, models, scoring.na)
    if seeks_truth and table._named:
        answered = views.readers_or_samples(table, "").spread(~cells.outcome.blank)
        found += table_checks.truth_among_readers(answered, len(sheet.cells))
    first = sheet.headers.get("target", frame.columns[0])
    if rows is None and "truth" not in sheet.by_role and first not in given.cells:
        found += transposed.about_target(first, len(sheet.cells))
    table = build.scored(table, cells.outcome, missing, sheet.n_asked - len(cells.rows))
    others = [name for name in table._kept if name not in (*table._headers.values(), *declared)]
    unread = [name for name in grouping if name in others]
    found.append(Doubt(f"{_UNREAD} ({listing(unread)})", "", len(unread)))
    found.append(Doubt(build.DUPLICATES, "", len(given.cells) - len(sheet.cells)))
    table = table_checks.with_findings(views.with_doubts(table, cells.doubts), found)
    table = table_checks.checked(table, [] if truth is False else others, scoring.na)
    if labelled_by is not None:
        refuse_reader_as_stratum(table, declared)
    return with_label_design(table, labelled_by, label_chance)


class _Sheet(NamedTuple):
    """A wide frame in its parts, all with the same rows."""

    cells: pd.DataFrame
    others: pd.DataFrame
    targets: Coded
    # The truth and the cluster, where there are any.
    by_role: dict[str, pd.Series]
    headers: dict[str, str]
    # Where cells held lists: which of the columns (model, sample) each row's lists reach.
    is_sampled: BoolArray | None = None

    def to_store(self, is_answered: BoolArray, missing: str) -> tuple[IntArray, IntArray]:
        """The rows and columns of the cells that become answers."""
        is_asked = True if self.is_sampled is None else self.is_sampled
        is_stored = is_answered | (is_asked & (missing == "wrong"))
        # One blank keeps a target that nobody answered in the table.
        is_stored[~is_stored.any(axis=1), 0] = True
        rows, columns = np.nonzero(is_stored)
        return rows, columns.astype(np.int32)

    @property
    def n_asked(self) -> int:
        return self.cells.size if self.is_sampled is None else int(self.is_sampled.sum())


class _Cells(NamedTuple):
    """The cells to store, by their row and their reader's column."""

    rows: IntArray
    readers: IntArray
    outcome: Outcome
    doubts: Sequence[Doubt] = ()


def _sheet(
    frame: pd.DataFrame, named: Mapping[str, Any], readers: Any, grouping: list[Hashable]
) -> _Sheet:
    names, values = split_values(frame, named)
    frame = inputs.flattened(frame, all_names([*names.values(), readers]))
    roles = assign_roles(frame, names)
    reserved = {*row_names(frame), *claimed_columns(roles), *grouping}
    # The column that a Series was made from is no reader.
    sources = [*values, *(x.name for x in values.values() if isinstance(x, pd.Series))]
    reserved |= {name for name in frame if folded(name) in sources or name in sources}
    columns = _reader_columns(frame, readers, reserved)

    headers = roles.get("target", row_names(frame))
    parts = [frame[name] for name in headers] or [_index_column(frame)]
    targets = combine([build.complete_labels(column, "target") for column in parts])
    layout = Layout(frame.index, targets, headers)
    by_role = {role: frame[names[0]] for role, names in roles.items() if role != "target"}
    by_role |= {role: lined_up(given, role, layout) for role, given in values.items()}
    own = [names[0] for role, names in roles.items() if list(map(folded, names)) == [role]]
    others = frame.drop(columns=[*columns, *row_names(frame), *own])
    return _Sheet(frame[columns], others, targets, by_role, build.header_names(roles))


def _without_duplicates(sheet: _Sheet, rule: str) -> _Sheet:
    targets = sheet.targets
    if len(targets) == len(sheet.cells):
        return sheet
    if rule == "refuse":
        row = int(build.is_duplicate(targets, targets, "first").argmax())
        raise InputError(
            f"Target {quoted(targets.label(row))} appears a second time on "
            f"{row_name(sheet.cells.iloc[:, 0], row)}. A wide table has one row per target: pass "
            "duplicates='first' or duplicates='last', or add the column that tells them apart to "
            "target=."
        )
    keep = ~build.is_duplicate(targets, targets, rule)
    by_role = {role: column[keep] for role, column in sheet.by_role.items()}
    return _Sheet(sheet.cells[keep], sheet.others[keep], targets.take(keep), by_role, sheet.headers)


def _with_lists_as_samples(sheet: _Sheet, values: str) -> _Sheet:
    """A column of lists is a model, and becomes a column for each place in them."""
    lists = [inputs.sample_lists(x, may_be_text=values != "answer") for _, x in sheet.cells.items()]
    if all(column is None for column in lists):
        return sheet
    columns: dict[tuple[Hashable, int], list[Any]] = {}
    is_sampled = []
    for (name, plain), column in zip(sheet.cells.items(), lists, strict=True):
        rows = [list(x) if np.ndim(x) else [x] for x in (plain if column is None else column)]
        lengths = np.array([len(row) for row in rows])
        check_size(len(rows) * (len(columns) + lengths.max()))
        for place in range(max(lengths.max(), 1)):
            columns[name, place] = [row[place] if place < len(row) else None for row in rows]
            is_sampled.append(place < np.maximum(lengths, 1))
    cells = pd.DataFrame(columns, index=sheet.cells.index, dtype=object)
    return sheet._replace(cells=cells, is_sampled=np.column_stack(is_sampled))


def _unscored(sheet: _Sheet, cells: _Cells, models: Any, na: MissingCodes) -> ErrorTable:
    columns = sheet.cells.columns.to_flat_index()
    names = encode(pd.Series(columns))
    if len(names) < len(columns):
        raise InputError(f"Readers need distinct names, but the columns are {listing(columns)}.")
    if sheet.is_sampled is not None:
        if models is not None:
            raise InputError("Each column of lists is a model already, so models= does not apply.")
        models = {name: name[0] for name in columns}
    column = sheet.by_role.get("cluster")
    clusters = None if column is None else build.cluster_labels(column, sheet.targets, na)
    return ErrorTable(
        _target=sheet.targets.spread(cells.rows),
        _wrong=np.zeros(len(cells.rows), np.int8),
        _reader=names.spread(cells.readers),
        _model=None if models is None else _models(models, names).take(cells.readers),
        _named=sheet.is_sampled is None,
        _cluster=None if clusters is None else clusters.take(cells.rows),
        _kept=build.kept_columns(sheet.others, {}, set(ROLES))
        .take(cells.rows)
        .reset_index(drop=True),
        _headers=sheet.headers,
    )


def _as_frame(data: Any) -> pd.DataFrame:
    if inputs.is_foreign(data) or inputs.is_records(data) or isinstance(data, Mapping):
        data = inputs.as_frame(data)
    if not isinstance(data, pd.DataFrame | np.ndarray | list | tuple):
        raise InputError(f"Expected a frame or a 2-D array; got {type(data).__name__}.")
    try:
        if len(shape := np.shape(data)) != 2:
            raise ValueError(f"its shape is {shape}")
    except ValueError as error:
        raise InputError(f"Expected a row per target and a column per reader ({error}).") from None
    check_size(shape[0] * shape[1])
    frame = inputs.as_frame(data)
    if frame.empty:
        raise InputError("The table has no rows or no columns.")
    return frame


def _index_column(frame: pd.DataFrame) -> pd.Series:
    labels = pd.RangeIndex(len(frame)) if is_file_index(frame.index) else frame.index
    return pd.Series(labels.to_flat_index(), index=frame.index, name="the index")


def _reader_columns(frame: pd.DataFrame, readers: Any, reserved: set[Hashable]) -> list[Hashable]:
    if readers is not None:
        columns = [find_column(frame.columns, name, "readers") for name in name_list(readers)]
    else:
        if frame.index.names[0] == FILE_LEVEL:
            reserved = reserved | {FILE}
        free = [name for name in frame.columns if name not in reserved]
        columns = [name for name in free if not inputs.holds_objects(frame[name])]
    if not columns:
        raise InputError(f"No column is left for the readers among {listing(frame.columns)}.")
    return list(dict.fromkeys(columns))


def _flag_cells(sheet: _Sheet, scoring: Scoring, missing: str, remedy: str) -> _Cells:
    errors = np.column_stack([scoring.errors(column, remedy) for _, column in sheet.cells.items()])
    rows, readers = sheet.to_store(errors != BLANK, missing)
    return _Cells(rows, readers, Outcome.of_errors(errors[rows, readers]))


def _answers(sheet: _Sheet, na: MissingCodes, missing: str, *, is_checked: bool) -> _Cells:
    column = sheet.by_role.get("truth")
    coded, truth, doubts = encode_labels([cells for _, cells in sheet.cells.items()], column)
    codes = coded.codes.reshape(-1, len(sheet.cells)).T
    rows, readers = sheet.to_store(codes != BLANK, missing)
    # The labels are numbered as they first appear, row by row.
    given = pd.Series(Coded(codes[rows, readers], coded.labels).categorical())
    answer = encode(given, lambda label: label)
    truth = None if truth is None else truth.take(rows)
    header = getattr(column, "name", None)
    outcome = answer_outcome(answer, truth, sheet.targets.spread(rows), na, header)
    if is_checked and sheet.is_sampled is None and not outcome.blank.all():
        _check_columns_answer(outcome, readers, list(sheet.cells.columns))
    return _Cells(
        rows, readers, outcome, [*doubts, *table_checks.about_counts(codes, coded.labels)]
    )


def _scores(
    sheet: _Sheet, scale: Scale, na: MissingCodes, missing: str, *, is_checked: bool
) -> _Cells:
    remedy = _NOT_A_READER * is_checked
    scores = np.column_stack([scales.scores_of(x, na, remedy) for _, x in sheet.cells.items()])
    rows, readers = sheet.to_store(~np.isnan(scores), missing)
    truth = sheet.by_role["truth"].take(rows) if "truth" in sheet.by_role else None
    target = sheet.targets.spread(rows)
    outcome = scales.score_outcome(scale, scores[rows, readers], truth, target, readers, na)
    doubts = score_checks.about_numbering(scores, sheet.cells.columns) if is_checked else ()
    return _Cells(rows, readers, outcome, list(doubts))


def _check_columns_answer(outcome: Outcome, readers: IntArray, columns: list[Hashable]) -> None:
    """An id or a comment column would pass for a reader who is nearly always wrong."""
    assert outcome.answer is not None
    assert outcome.truth is not None
    given = ~outcome.blank
    pairs = pd.DataFrame({"reader": readers[given], "code": outcome.answer.codes[given]})
    pairs = pairs.value_counts().reset_index()
    by_reader = pairs.groupby("reader")["count"]
    n_labels, n_answers = by_reader.size(), by_reader.sum()
    is_shared = np.bincount(pairs.code, minlength=len(outcome.answer)) > 1
    is_known = outcome.answer.has(outcome.truth.labels) if len(outcome.truth) else is_shared
    knows = pd.Series(is_known[pairs.code]).groupby(pairs.reader).any()
    is_id = (n_labels == n_answers) & (n_answers > 2 * max(len(outcome.truth), n_labels.min()))
    # Without a truth, a crowd's rare worker may share no label with anyone by chance.
    is_foreign = ~knows & knows.any() & (len(outcome.truth) > 0 or n_answers >= 3)
    if (suspects := knows.index[is_foreign | is_id]).size:
        source = "truth" if len(outcome.truth) else "other columns"
        raise InputError(
            f"Column {quoted(columns[suspects[0]])} does not look like answers: its values are not "
            f"those of the {source} ({listing(outcome.answer.labels[is_known], 4)}). {_NOT_A_READER}"
        )


def _models(models: Mapping[Any, Any], readers: Coded) -> Coded:
    if not isinstance(models, Mapping | pd.Series):
        raise InputError("models must map each reader to its model.")
    model_of = {identifier(reader): model for reader, model in models.items()}
    if unknown := [reader for reader in readers.labels if reader not in model_of]:
        raise InputError(f"models must give every reader a model, but lacks {listing(unknown)}.")
    column = pd.Series(
        [model_of[reader] for reader in readers.labels], readers.labels, name="models"
    )
    return build.complete_labels(column, "model")
