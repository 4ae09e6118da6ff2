"""The Checks of a table that has just been built."""

import re
from collections import Counter
from collections.abc import Hashable, Iterator, Mapping

import numpy as np
import pandas as pd

from corrtom._core.exceptions import InputError, unreliable
from corrtom._core.types import IntArray
from corrtom._core.wording import listing, number, quoted
from corrtom._tables import doubts, scales, score_checks, views
from corrtom._tables.columns import IDENTIFIERS
from corrtom._tables.doubts import Doubt
from corrtom._tables.labels import (
    NA_SPELLINGS,
    Coded,
    answer_label,
    encode,
    joint_codes,
    repeated,
    stacked,
)
from corrtom._tables.missing import MissingCodes
from corrtom._tables.table import ErrorTable

_FEWEST_ROWS = 10
_ENOUGH_ROWS = 2000
RATINGS = (
    "If the cells are ratings that the readers gave, pass values='answer' and scale='interval', "
    "with cutoff= for a verdict."
)
_SURE_WORDS = {"truth", "truths", "gold", "golden", "groundtruth", "gt"}
_LIKELY_NAME = re.compile(
    r"(input |doc )?(true|correct|right|actual|expected|ref|reference|target|real)?"
    r" ?(answer|label|class|value|output|option|choice|y)?s?|(answer )?key|solution|ideal|y true"
)


def checked(table: ErrorTable, others: list[Hashable], na: MissingCodes) -> ErrorTable:
    """The table with its suspect labels named. `others` are columns that could be a lost truth."""
    found = list(_about_names(table))
    is_numeric = table._scale.is_numeric
    if views.has_labels(table) and not is_numeric:
        found += _about_labels(table, na)
    table = views.with_doubts(table, [doubt for doubt in found if doubt.labels])
    if na.own:
        table = views.with_doubts(table, _about_na(table))
    if table._answer is None:
        return table
    if is_numeric:
        grave = list(score_checks.about_scores(table, na))
    else:
        grave = [*_about_sets(table._parts[-1]), *_about_numbers(table)]
    if not (is_numeric or grave):
        labels = all_labels(table, "answer", "truth")
        table = views.with_doubts(table, score_checks.about_grades(table, labels))
    return with_findings(
        table, grave if table.n_targets else [*grave, *_about_no_truth(table, others)]
    )


def all_labels(table: ErrorTable, *roles: str) -> pd.Index:
    """The distinct values of these roles, on labelled targets or not."""
    columns = [part._roles().get(role) for part in table._parts for role in roles]
    given = [x.spread(slice(0)) for x in columns if x is not None and len(x)]
    return stacked(given).labels if given else pd.Index([])


def with_findings(table: ErrorTable, found: list[Doubt]) -> ErrorTable:
    """The table with these Checks, each also a warning. Those without advice are mere remarks."""
    remarks: Counter[str] = Counter()
    for doubt in found:
        if doubt.advice:
            unreliable(doubt.sentence())
        else:
            remarks[doubt.remark] += doubt.n_cases
    table = views.with_remarks(table, +remarks)
    return views.with_doubts(table, [doubt for doubt in found if doubt.advice])


def _about_names(table: ErrorTable) -> Iterator[Doubt]:
    for role in (*IDENTIFIERS, "cluster"):
        columns = [part._roles()[role].labels for part in table._parts if role in part._roles()]
        columns = [names for names in columns if len(names)]
        has_text = any(names.dtype.kind == "O" for names in columns)
        if has_text and sum(map(len, columns)) <= doubts.MOST_SPELLINGS:
            names = columns[0] if len(columns) == 1 else columns[0].append(columns[1]).unique()
            yield from doubts.about_names(role, names)


def _about_labels(table: ErrorTable, na: MissingCodes) -> Iterator[Doubt]:
    answer, truth, named = table._answer, table._truth, set()
    assert answer is not None
    assert truth is not None
    if table.n_targets and not doubts.is_continuous(answer.labels):
        for doubt in doubts.about_scored(answer, truth, table._target, all_labels(table, "answer")):
            named |= set(doubt.labels)
            yield doubt
    if table._unlabelled is not None:
        named -= set(all_labels(table._unlabelled, "answer"))
    labels = all_labels(table, "answer", "truth")
    yield from doubts.about_spellings(labels, named)
    if na.own or not na.is_stated:
        yield from doubts.about_placeholders(labels, truth.labels, named)


def _about_numbers(table: ErrorTable) -> Iterator[Doubt]:
    if is_continuous(table):
        yield doubts.CONTINUOUS._replace(n_cases=sum(part.n_answers for part in table._parts))


def is_continuous(table: ErrorTable) -> bool:
    """Whether answers that were read as labels, by default, are real numbers."""
    return not table._scale.is_stated and doubts.is_continuous(all_labels(table, "answer"))


def refuse_scores_beside_truth(
    truth: pd.Series | None, columns: pd.DataFrame, na: MissingCodes
) -> None:
    """Ratings that readers gave, taken for grades that they got, favour the most lenient."""
    named = columns[list(filter(_is_sure, columns))] if truth is None else truth.to_frame()
    for name in scales.numeric_columns(named, na):
        raise InputError(
            f"values='score' grades the readers, and has no use for the truth in column "
            f"{quoted(name)}. {RATINGS} If they are grades that the readers got, pass truth=False "
            "and list the readers=."
        )


def truth_among_scores(cells: pd.DataFrame) -> Iterator[Doubt]:
    for name in filter(_is_likely, cells):
        remark = f"targets for which column {quoted(name)} may hold the truth"
        yield Doubt(
            remark, f"It counts as a reader, and its cells as grades. {RATINGS}", len(cells)
        )


def truth_beside_scores(truth: pd.DataFrame, score: Hashable, na: MissingCodes) -> Iterator[Doubt]:
    """In a long table that has scores and a truth, and no answers that the scores could grade."""
    for name in scales.numeric_columns(truth, na):
        yield Doubt(
            f"scores that grade the readers, so that column {quoted(name)} is not used",
            f"If they are ratings that the readers gave, pass answer={quoted(score)} and "
            "scale='interval', with cutoff= for a verdict. If not, pass truth=False.",
            len(truth),
        )


def _about_sets(rows: ErrorTable) -> Iterator[Doubt]:
    """A model's samples repeat an answer now and then, and the tags that one reader ticks never."""
    if rows._named or rows._model is None or rows._answer is None:
        return
    columns = (rows._target, rows._model, rows._answer)
    target, model, answer = (column.codes[:_ENOUGH_ROWS] for column in columns)
    cell = joint_codes([target, model])
    n_lists = int(np.sum(np.bincount(cell) > 1))
    is_closed = 2 * len(np.unique(answer)) <= len(answer)
    if n_lists >= _FEWEST_ROWS and is_closed and not repeated(cell, answer).any():
        yield Doubt(
            "lists of answers that never repeat a label, and so may be sets of labels",
            "Their entries count as samples of a model. If they are sets, join each into one text, "
            "or make a target of each pair of target and label.",
            n_lists,
        )


def about_counts(codes: IntArray, labels: pd.Index) -> Iterator[Doubt]:
    """Readers agree, which spreads a wide table's row totals. Counts by category leave them alike."""
    head = codes[:_ENOUGH_ROWS]
    if not score_checks.is_numeric(labels) or len(head) < _FEWEST_ROWS or (head < 0).any():
        return
    numbers = np.clip(labels.to_numpy(), -1e100, 1e100).astype(float)[head]
    totals = numbers.sum(axis=1)
    if totals.var() < 0.1 * numbers.var(axis=0).sum():
        total = f"{totals[0]:g}" if np.ptp(totals) < 1e-9 else f"about {number(totals.mean())}"
        yield Doubt(
            f"columns that sum to {total} on every row, as counts or shares by category do",
            "Each counts as a reader. If they are counts, give a row to each vote, or pass the "
            "wrong= and total= of each target.",
            head.shape[1],
        )


def _about_na(table: ErrorTable) -> Iterator[Doubt]:
    for role, column in ("truth", table._truth), ("cluster", table._cluster):
        if column is not None and (is_na := column.has(NA_SPELLINGS)).any():
            yield Doubt(
                f"answers whose {role} {listing(column.labels[is_na])} is taken for a label",
                "If it means missing, add it to na_values=.",
                int(is_na[column.codes].sum()),
            )


def _about_no_truth(table: ErrorTable, others: list[Hashable]) -> Iterator[Doubt]:
    rest = table._unlabelled
    assert rest is not None
    if "truth" in table._headers:
        yield Doubt(
            f"targets for which column {quoted(table._headers['truth'])} has no truth",
            "That is all of them, so no answer can be called right or wrong.",
            rest.n_targets,
        )
    # Prodigy's `answer` says whether the task was accepted, and its `accept` what was chosen.
    if "accept" in rest._kept and "accept" in (labels := rest._roles()["answer"].labels.tolist()):
        yield Doubt(
            f"answers from column {quoted(table._headers.get('answer'))} ({listing(labels, 3)}), "
            "which may only accept or reject each task",
            "If the choices are in column 'accept', pass answer='accept'.",
            rest.n_answers,
        )
    if table._scale.is_numeric:
        _refuse_numeric_truth(rest._kept[others], rest._target)
    else:
        yield from _truth_among_others(rest._kept[others], rest._roles()["answer"], rest._target)


def _refuse_numeric_truth(columns: pd.DataFrame, target: Coded) -> None:
    names = [name for name in columns if _is_sure(name) or _is_likely(name)]
    for name in scales.numeric_columns(columns[names], MissingCodes.of(None)):
        given = np.flatnonzero(columns[name].notna())
        if target.take(given).determines(encode(columns[name]).take(given)):
            raise _unnamed_truth(name)


def _unnamed_truth(name: Hashable) -> InputError:
    return InputError(
        f"No truth was named, but column {quoted(name)} looks like one. Pass "
        f"truth={quoted(name)} or, if there is none, truth=False."
    )


def refuse_truth_as_reader(cells: Mapping[Hashable, pd.Series]) -> None:
    """In a wide table a forgotten truth would pass for a reader, and only its name can tell."""
    names = [name for name in cells if _is_sure(name) or _is_likely(name)]
    if names and len(names) < len(cells):
        raise InputError(
            f"Column {quoted(names[0])} looks like the truth, and would count as a reader. Pass "
            f"truth={quoted(names[0])} or, if it is a reader, truth=False."
        )


def truth_among_readers(reader: Coded, n_targets: int) -> Iterator[Doubt]:
    """A few true labels beside thousands of answers make one column far emptier than the rest."""
    counts = np.bincount(reader.codes)
    sparse = np.flatnonzero(counts < 0.5 * n_targets)
    if len(sparse) == 1 and 1 < np.sum(counts > 0.9 * n_targets) == len(reader) - 1:
        yield _maybe_truth(reader.labels[sparse[0]], int(counts[sparse[0]]))


def _truth_among_others(columns: pd.DataFrame, answer: Coded, target: Coded) -> Iterator[Doubt]:
    """Refuses a column that is a truth by name and content; doubts one that is by content only."""
    for name, column in columns.items():
        try:
            coded = encode(column, answer_label).without(NA_SPELLINGS)
        except InputError:
            continue
        given = np.flatnonzero(~coded.blank)
        targets, values = target.take(given), coded.take(given)
        if not given.size or not targets.determines(values):
            continue
        is_answered = values.has(answer.labels)[values.codes].mean() >= 0.5
        if _is_sure(name) or (is_answered and _is_likely(name)):
            raise _unnamed_truth(name)
        if is_answered and _follows(answer.take(given), values, len(targets)):
            yield _maybe_truth(name, len(targets))


def _maybe_truth(name: Hashable, n_targets: int) -> Doubt:
    return Doubt(
        f"targets for which column {quoted(name)} may hold the truth",
        f"If it does, pass truth={quoted(name)}; if there is none, truth=False.",
        n_targets,
    )


def _words(name: Hashable) -> list[str]:
    return re.findall(r"[a-z]+|\d+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", str(name)).lower())


def _is_sure(name: Hashable) -> bool:
    words = _words(name)
    # "is_gold" and "_golden" flag a crowd's test questions.
    is_flag = words[:1] in (["is"], ["has"]) or name == "_golden"
    return not is_flag and not _SURE_WORDS.isdisjoint(words)


def _is_likely(name: Hashable) -> bool:
    text = " ".join(_words(name))
    return len(text) > 1 and bool(_LIKELY_NAME.fullmatch(text))


def _follows(answer: Coded, values: Coded, n_targets: int) -> bool:
    """Whether the answers equal the values more often than chance, by over two standard errors."""
    as_value = answer.codes_in(values.labels)
    shares = [
        np.bincount(codes + 1, minlength=len(values) + 1)[1:] / len(codes)
        for codes in (as_value, values.codes)
    ]
    chance = shares[0] @ shares[1]
    excess = np.mean(as_value == values.codes) - chance
    return bool(excess > max(0.1 * (1 - chance), 2 * np.sqrt(chance * (1 - chance) / n_targets)))
