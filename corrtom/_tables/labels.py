"""Labels as codes: the many spellings of one label become one integer."""

import re
from collections.abc import Callable, Collection, Hashable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from corrtom._core.exceptions import InputError
from corrtom._core.types import BoolArray, IntArray

NA_SPELLINGS = frozenset({"NA", "N/A", "n/a", "#N/A", "NaN", "nan", "NULL", "null", "<NA>"})

# Leading zeros stay text (007 is not 7), and so does 1.000, which may be a thousand.
_WHOLE = re.compile(r"(0|-?[1-9][0-9]{0,99})(?:[.,]00?)?")
_DECIMAL = re.compile(r"[-+]?(?:(?:0|[1-9][0-9]*)(?:\.[0-9]*)?|\.[0-9]+)(?:[eE][-+]?[0-9]+)?")
_BOOLEANS = {"true": True, "false": False}


def identifier(value: Any) -> Hashable:
    """The name of a target, reader, model or cluster: 3, 3.0 and " 3" agree; 1.1 and 1.10 don't."""
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, str):
        text = value.strip()
        whole = _WHOLE.fullmatch(text)
        return int(whole[1]) if whole else text or None
    if isinstance(value, float) and value.is_integer():
        return int(value)
    return tuple(map(identifier, value)) if isinstance(value, tuple) else value


def answer_label(value: Any) -> Hashable:
    """An answer or a truth: numbers and Booleans agree by value, other text to the letter."""
    label = identifier(value)
    if not isinstance(label, str):
        return label
    # Beyond 15 digits, distinct answers could round to one float.
    if _DECIMAL.fullmatch(label) and (len(label) <= 15 or repr(float(label)) == label):
        return identifier(float(label))
    return _BOOLEANS.get(label.lower(), label)


@dataclass(frozen=True)
class Coded:
    """A column as codes into `labels`, in order of first appearance; -1 is a blank."""

    codes: IntArray
    labels: pd.Index

    def __len__(self) -> int:
        return len(self.labels)

    @property
    def blank(self) -> BoolArray:
        return self.codes < 0

    def label(self, row: int) -> Any:
        return self.labels[self.codes[row]]

    def take(self, rows: Any) -> "Coded":
        """The chosen rows, without the labels that they no longer use."""
        return _renumbered(self.codes[rows], self.labels)

    def spread(self, rows: Any) -> "Coded":
        """The chosen rows, with every label."""
        return Coded(self.codes[rows], self.labels)

    def without(self, spellings: Collection[str]) -> "Coded":
        """The same column with these labels blanked."""
        dropped = self.labels.isin(spellings)
        if not dropped.any():
            return self
        return _renumbered(np.where(dropped[self.codes], -1, self.codes), self.labels)

    def categorical(self) -> pd.Categorical:
        return pd.Categorical.from_codes(self.codes, self.labels, validate=False)

    def first_rows(self) -> IntArray:
        """The first row that holds each label."""
        first = np.full(len(self) + 1, len(self.codes))
        np.minimum.at(first, self.codes, np.arange(len(self.codes)))
        return first[:-1]

    def determines(self, other: "Coded") -> bool:
        """Whether rows with one label here always share one label in `other`."""
        return np.array_equal(other.codes[self.first_rows()][self.codes], other.codes)


def encode(column: pd.Series, spell: Callable[[Any], Hashable] = identifier) -> Coded:
    try:
        codes, distinct = pd.factorize(column)
    except TypeError:
        raise InputError(
            f"Column '{column.name}' holds lists or nested objects. Give one plain value per row."
        ) from None
    values = np.asarray(distinct)
    if values.dtype.kind in "iub":
        return Coded(codes.astype(np.int32), pd.Index(values))
    merged, labels = pd.factorize(label_index([spell(value) for value in distinct.tolist()]))
    return Coded(np.append(merged, -1).astype(np.int32)[codes], label_index(labels.tolist()))


def combine(parts: Sequence[Coded]) -> Coded:
    """Several complete columns as one, whose labels are tuples."""
    if len(parts) == 1:
        return parts[0]
    codes = joint_codes([part.codes for part in parts])
    rows = Coded(codes, pd.Index(range(codes.max(initial=-1) + 1))).first_rows()
    columns = [part.labels[part.codes[rows]].tolist() for part in parts]
    return Coded(codes, label_index(list(zip(*columns, strict=True))))


def joint_codes(columns: Sequence[Any]) -> IntArray:
    """One code per distinct row of these arrays, in order of first appearance."""
    key = pd.factorize(columns[0], use_na_sentinel=False)[0]
    for column in columns[1:]:
        codes, distinct = pd.factorize(column, use_na_sentinel=False)
        key = pd.factorize(key * len(distinct) + codes)[0]
    return key.astype(np.int32)


def label_index(labels: list[Any]) -> pd.Index:
    # Inference would turn [1, 2.5] or [1, None] into floats.
    uniform = len(set(map(type, labels))) == 1
    return pd.Index(labels, dtype=None if uniform else object, tupleize_cols=False)


def _renumbered(codes: IntArray, labels: pd.Index) -> Coded:
    is_used = np.zeros(len(labels) + 1, dtype=bool)
    is_used[codes] = True
    used = np.flatnonzero(is_used[:-1])
    new_code = np.full(len(labels) + 1, -1, dtype=np.int32)
    new_code[used] = np.arange(len(used))
    return Coded(new_code[codes], labels[used])
