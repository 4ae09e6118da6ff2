"""The Checks of a table that has just been built."""

import re
from collections.abc import Hashable, Iterator, Mapping

import numpy as np
import pandas as pd

from corrtom._core.exceptions import InputError, unreliable
from corrtom._core.wording import listing, quoted
from corrtom._tables import doubts, views
from corrtom._tables.doubts import Doubt
from corrtom._tables.labels import NA_SPELLINGS, Coded, answer_label, encode, stacked
from corrtom._tables.missing import MissingCodes
from corrtom._tables.table import ErrorTable

_SURE_WORDS = {"truth", "truths", "gold", "golden", "groundtruth", "gt"}
_LIKELY_NAME = re.compile(
    r"(input |doc )?(true|correct|right|actual|expected|ref|reference|target|real)?"
    r" ?(answer|label|class|value|output|option|choice|y)?s?|(answer )?key|solution|ideal|y true"
)


def checked(table: ErrorTable, others: list[Hashable], na: MissingCodes) -> ErrorTable:
    """The table with its suspect labels named. `others` are columns that could be a lost truth."""
    names = {role: table._roles().get(role) for role in ("target", "reader", "cluster")}
    for role, column in names.items():
        if column is not None:
            table = views.with_doubts(table, doubts.about_names(role, column.labels))
    if na.own:
        table = views.with_doubts(table, _about_na(table))
    if table._answer is None or table._truth is None:
        return table
    if not table.n_targets:
        return warned(table, list(_about_no_truth(table, others)))
    given = stacked([part._roles()["answer"].spread(slice(0)) for part in table._parts]).labels
    found = list(doubts.about_labels(table._answer, table._truth, table._target, given))
    table = views.with_doubts(table, [doubt for doubt in found if doubt.labels])
    return warned(table, [doubt for doubt in found if not doubt.role])


def warned(table: ErrorTable, found: list[Doubt]) -> ErrorTable:
    for doubt in found:
        unreliable(doubt.sentence())
    return views.with_doubts(table, found)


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
    yield from _truth_among_others(rest._kept[others], rest._roles()["answer"], rest._target)


def refuse_truth_as_reader(cells: Mapping[Hashable, pd.Series]) -> None:
    """In a wide table a forgotten truth would pass for a reader, and only its name can tell."""
    names = [name for name in cells if _is_sure(name) or _is_likely(name)]
    if names and len(names) < len(cells):
        raise InputError(
            f"Column {quoted(names[0])} looks like the truth, and would count as a reader. Pass "
            f"truth={quoted(names[0])} or, if it is a reader, list the readers=."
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
            raise InputError(
                f"No truth was named, but column {quoted(name)} looks like one. Pass "
                f"truth={quoted(name)} or, if it is not the truth, rename the column."
            )
        if is_answered and _follows(answer.take(given), values, len(targets)):
            yield _maybe_truth(name, len(targets))


def _maybe_truth(name: Hashable, n_targets: int) -> Doubt:
    return Doubt(
        f"targets for which column {quoted(name)} may hold the truth",
        f"If it does, pass truth={quoted(name)}.",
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
