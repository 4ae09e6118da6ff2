"""Answers and truths as labels, where what a cell means depends on the other columns."""

import re
from collections.abc import Hashable, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from corrtom._core.exceptions import InputError
from corrtom._core.wording import listing
from corrtom._tables.doubts import Doubt, is_closed_set
from corrtom._tables.inputs import CLASS_LABEL
from corrtom._tables.labels import Coded, answer_label, encode, stacked

# 1.10 may be the tenth code of a section, and not 1.1.
_PADDED = re.compile(r"[1-9]\d*\.\d*[1-9]0+")


class Labels(NamedTuple):
    # One column after another.
    answer: Coded
    truth: Coded | None
    doubts: list[Doubt]


def encode_labels(answers: Sequence[pd.Series], truth: pd.Series | None) -> Labels:
    columns = [*answers] if truth is None else [*answers, truth]
    columns = _classes_beside_codes(columns)
    coded = [encode(column, answer_label) for column in columns]
    n_answers = len(answers)
    spelled = [_two_spellings(*pair) for pair in zip(columns, coded, strict=True)]
    doubts = []
    if twice := sorted(set().union(*(spelled if truth is None else spelled[n_answers:]))):
        are_codes = truth is not None and any(spelled[:n_answers]) and _has_few_labels(coded[-1])
        if are_codes:
            coded = [encode(column, _code) for column in columns]
        doubts.append(_about_spellings(twice, are_codes))
    return Labels(stacked(coded[:n_answers]), None if truth is None else coded[-1], doubts)


def _classes_beside_codes(columns: list[pd.Series]) -> list[pd.Series]:
    """Plain integers beside a ClassLabel are its codes."""
    classes = {tuple(column.cat.categories) for column in filter(_is_class, columns)}
    plain = [column for column in columns if classes and not _is_class(column)]
    if not any(encode(column).labels.inferred_type == "integer" for column in plain):
        return columns
    if len(classes) > 1:
        raise InputError(
            "Some columns are ClassLabels that number their names differently, and others are "
            "plain integers. Make them all ClassLabels, or all names."
        )
    return [x.cat.codes.where(x.notna()).rename(x.name) if _is_class(x) else x for x in columns]


def _is_class(column: pd.Series) -> bool:
    is_categorical = isinstance(column.dtype, pd.CategoricalDtype)
    return is_categorical and column.cat.categories.name == CLASS_LABEL


def _two_spellings(column: pd.Series, coded: Coded) -> set[str]:
    """The texts of a column that are one number, but for zeros at the end."""
    if column.dtype.kind != "O" or coded.labels.inferred_type in ("string", "integer", "boolean"):
        return set()
    texts = {str(x).strip() for x in column.unique() if isinstance(x, str | float)}
    padded = {x for x in texts if _PADDED.fullmatch(x) and x.rstrip("0") in texts}
    return padded | {text.rstrip("0") for text in padded}


def _has_few_labels(truth: Coded) -> bool:
    return is_closed_set(np.bincount(truth.codes[~truth.blank]))


def _code(value: Any) -> Hashable:
    is_padded = isinstance(value, str) and _PADDED.fullmatch(value.strip())
    return value.strip() if is_padded else answer_label(value)


def _about_spellings(texts: list[str], are_codes: bool) -> Doubt:
    advice = (
        "They count as different codes. If they are one number, write them alike."
        if are_codes
        else "They count as one number. If they are different codes, put a letter before each."
    )
    return Doubt(
        f"labels that differ only in a last zero ({listing(texts, 6)})", advice, len(texts)
    )
