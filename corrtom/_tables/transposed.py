"""Wide tables with a row per reader and a column per target, as forms and surveys give."""

import re
from collections import Counter
from collections.abc import Hashable, Iterator
from typing import Any

import pandas as pd

from corrtom._core.exceptions import InputError
from corrtom._core.wording import listing, quoted
from corrtom._tables import build
from corrtom._tables.columns import (
    FILE,
    FILE_LEVEL,
    find_column,
    folded,
    is_file_index,
    name_list,
    row_name,
    row_names,
)
from corrtom._tables.doubts import Doubt
from corrtom._tables.labels import answer_label, combine, encode

# How forms head their first column, and what readers are called.
_PERSON = re.compile(
    r"timestamp|email_address|responseid"
    r"|(respondent|reader|rater|annotator|worker|coder|judge)_?(id|name)?"
)


def about_target(header: Hashable, n_rows: int) -> Iterator[Doubt]:
    if _PERSON.fullmatch(folded(header)):
        yield Doubt(
            f"rows taken for targets, though column {quoted(header)} suggests that they are readers",
            "Pass rows='readers' if they are, and rows='targets' if not.",
            n_rows,
        )


def by_target(
    frame: pd.DataFrame, reader: Any, target: Any, duplicates: str
) -> tuple[pd.DataFrame, list[Doubt]]:
    """The frame with a row per target."""
    # One column is no list of targets: it is what named the rows before `rows=` was added.
    if reader is None and target is not None and len(name_list(target)) == 1:
        reader, target = target, None
    naming = None if reader is None else _found(frame, reader, "reader")
    if frame.index.names[0] == FILE_LEVEL and FILE not in (naming or ()):
        frame = frame.drop(columns=FILE)
    foreign = _foreign_columns(frame)
    if naming is None:
        first = frame.columns[0]
        is_name = first in [*row_names(frame), *foreign] or _PERSON.fullmatch(folded(first))
        naming = [first] if is_name else []
    columns = (
        [x for x in frame if x not in naming] if target is None else _found(frame, target, "target")
    )
    cells = frame[columns].astype(object).set_axis(_readers(frame, naming, duplicates))
    if duplicates != "refuse":
        cells = cells[~cells.index.duplicated(duplicates)]
    doubts = [Doubt(build.DUPLICATES, "", len(frame) - len(cells))]
    if suspects := [name for name in columns if name in foreign and target is None]:
        remark = f"targets whose answers are like no other's ({listing(suspects, 5)})"
        advice = "If they are not targets, add them to reader=, or list the targets in target=."
        doubts.append(Doubt(remark, advice, len(suspects)))
    return cells.T, doubts


def _found(frame: pd.DataFrame, names: Any, argument: str) -> list[Hashable]:
    return [find_column(frame.columns, name, argument) for name in name_list(names)]


def _readers(frame: pd.DataFrame, naming: list[Hashable], duplicates: str) -> pd.Index:
    if not naming:
        return pd.RangeIndex(len(frame)) if is_file_index(frame.index) else frame.index
    names = combine([build.complete_labels(frame[name], "reader") for name in naming])
    if duplicates == "refuse" and (row := build.first_repeat(names, names)) is not None:
        raise InputError(
            f"Reader {quoted(names.label(row))} appears a second time on "
            f"{row_name(frame[naming[0]], row)}. Pass duplicates='first' or duplicates='last', or "
            "add the column that tells them apart to reader=."
        )
    return names.labels[names.codes]


def _foreign_columns(frame: pd.DataFrame) -> list[Hashable]:
    """Those with mostly values of their own, such as names, where other columns share labels."""
    labels = {name: set(encode(x, answer_label).labels) for name, x in frame.items()}
    counts = Counter(label for own in labels.values() for label in own)
    found = [x for x, own in labels.items() if 2 * sum(counts[y] == 1 for y in own) > len(own) > 2]
    return found if 2 * len(found) < len(labels) else []
