"""Labels as codes: the many spellings of one label become one integer."""

import re
import unicodedata
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from corrtom._core.exceptions import InputError
from corrtom._core.types import BoolArray, FloatArray, IntArray

NA_SPELLINGS = frozenset({"NA", "N/A", "n/a", "#N/A", "NaN", "nan", "NULL", "null", "<NA>"})

# Leading zeros stay text (007 is not 7), and so does 1.000, which may be a thousand.
_WHOLE = re.compile(r"(0|-?[1-9][0-9]{0,99})(?:[.,]00?)?")
# As R writes 100000.
_EXPONENT = re.compile(r"[0-9](?:\.[0-9]+)?[eE]\+(?:0[0-9]|1[0-4])")
DECIMAL = re.compile(r"[-+]?(?:(?:0|[1-9][0-9]*)(?:\.[0-9]*)?|\.[0-9]+)(?:[eE][-+]?[0-9]+)?")
# Text that has a letter, and no space or plus sign, is its own identifier.
_WORD = r"^[!-*,-~]*[A-Za-z][!-*,-~]*$"
_PLAIN_NUMBER = r"^(0|-?[1-9][0-9]{0,17})$"
_BOOLEANS = {"true": True, "false": False}
_NO_BREAK_SPACES = dict.fromkeys([0x00A0, 0x2007, 0x202F], " ")


def same_text(text: str) -> str:
    """One spelling for texts that read the same: composed accents, and plain spaces."""
    if not text.isascii():
        text = unicodedata.normalize("NFC", text).translate(_NO_BREAK_SPACES)
    return text.strip()


def identifier(value: Any) -> Hashable:
    """The name of a target, reader, model or cluster: 3, 3.0 and " 3" agree; 1.1 and 1.10 don't."""
    if isinstance(value, str):
        text = same_text(value)
        whole = _WHOLE.fullmatch(text)
        if whole:
            return int(whole[1])
        if _EXPONENT.fullmatch(text) and float(text).is_integer():
            return int(float(text))
        return text or None
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, float) and value.is_integer():
        return int(value)
    return tuple(map(identifier, value)) if isinstance(value, tuple) else value


def answer_label(value: Any) -> Hashable:
    """An answer or a truth: numbers and Booleans agree by value, other text to the letter."""
    label = identifier(value)
    if not isinstance(label, str):
        return label
    # Beyond 15 digits, distinct answers could round to one float.
    if DECIMAL.fullmatch(label) and (len(label) <= 15 or repr(float(label)) == label):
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

    def has(self, labels: Iterable[Hashable]) -> BoolArray:
        """Which of its labels are among these. Unlike pandas, it takes True for 1 in any dtype."""
        wanted = set(labels)
        if self.labels.dtype.kind != "O" and all(isinstance(x, str) for x in wanted):
            return np.zeros(len(self), dtype=bool)
        return np.array([label in wanted for label in self.labels.tolist()], dtype=bool)

    def codes_in(self, labels: pd.Index) -> IntArray:
        """Each row's position among other labels, or -1."""
        if labels.dtype == self.labels.dtype and labels.dtype != object:
            codes = labels.get_indexer(self.labels)
        else:
            position = {label: code for code, label in enumerate(labels.tolist())}
            codes = [position.get(label, -1) for label in self.labels.tolist()]
        return np.append(codes, -1).astype(np.int32)[self.codes]

    def without(self, spellings: Iterable[Hashable]) -> "Coded":
        """The same column with these labels blanked."""
        dropped = self.has(spellings)
        if not dropped.any():
            return self
        return _renumbered(np.where(dropped[self.codes], -1, self.codes), self.labels)

    def numbers(self) -> FloatArray:
        """By row, for labels that are numbers. A blank is NaN."""
        return np.append(self.labels.to_numpy(float), np.nan)[self.codes]

    def categorical(self) -> pd.Categorical:
        return pd.Categorical.from_codes(self.codes, self.labels, validate=False)

    def first_rows(self) -> IntArray:
        """The first row that holds each label."""
        first = np.full(len(self) + 1, len(self.codes), dtype=np.int32)
        np.minimum.at(first, self.codes, np.arange(len(self.codes), dtype=np.int32))
        return first[:-1].astype(np.intp)

    def determines(self, other: "Coded") -> bool:
        """Whether rows with one label here always share one label in `other`."""
        return np.array_equal(other.codes[self.first_rows()][self.codes], other.codes)


def encode(column: pd.Series, spell: Callable[[Any], Hashable] = identifier) -> Coded:
    try:
        codes, distinct = _factorized(column)
    except TypeError:
        raise InputError(
            f"Column '{column.name}' holds lists or nested objects. Give one plain value per row."
        ) from None
    if distinct.dtype.kind in "iub":
        return Coded(codes, pd.Index(np.asarray(distinct)))
    if spell is identifier and (plain := _plain_identifiers(distinct)) is not None:
        return Coded(codes, plain)
    merged, labels = pd.factorize(label_index([spell(value) for value in distinct.tolist()]))
    if not np.array_equal(merged, np.arange(len(merged))):
        codes = np.append(merged, -1).astype(np.int32).take(codes)
    return Coded(codes, label_index(labels.tolist()))


def combine(parts: Sequence[Coded]) -> Coded:
    """Several complete columns as one, whose labels are tuples."""
    if len(parts) == 1:
        return parts[0]
    codes = joint_codes([part.codes for part in parts])
    rows = Coded(codes, pd.Index(range(codes.max(initial=-1) + 1))).first_rows()
    columns = [part.labels[part.codes[rows]].tolist() for part in parts]
    return Coded(codes, label_index(list(zip(*columns, strict=True))))


def stacked(columns: Sequence[Coded]) -> Coded:
    """One column after another. The first keeps its codes, and new labels are added at the end."""
    if len(columns) == 1:
        return columns[0]
    position: dict[Hashable, int] = {}
    codes = []
    for column in columns:
        new_code = [position.setdefault(label, len(position)) for label in column.labels.tolist()]
        codes.append(np.array([*new_code, -1], dtype=np.int32)[column.codes])
    return Coded(np.concatenate(codes), label_index(list(position)))


def joint_codes(columns: Sequence[Any]) -> IntArray:
    """One code per distinct row of these arrays, in order of first appearance."""
    key = _in_order_seen(columns[0])[0]
    for column in columns[1:]:
        codes, distinct = _in_order_seen(column)
        key = _in_order_seen(key.astype(np.int64) * len(distinct) + codes)[0]
    return key


def has_repeats(left: Coded, right: Coded) -> bool:
    """Whether two rows of complete columns have the same pair of labels."""
    n_pairs = len(left) * len(right)
    if n_pairs > min(8 * len(left.codes), 2**31 - 1):
        return bool(repeated(left.codes, right.codes).any())
    is_seen = np.zeros(n_pairs, dtype=bool)
    is_seen[left.codes * np.int32(len(right)) + right.codes] = True
    return int(np.count_nonzero(is_seen)) < len(left.codes)


def repeated(left: IntArray, right: IntArray) -> BoolArray:
    """The rows whose pair of codes an earlier row already has."""
    # Codes of 16 bits are sorted by counting.
    keys = [(x + 1).astype(np.min_scalar_type(x.max(initial=0) + 1)) for x in (right, left)]
    order = np.lexsort(keys)
    is_same = [np.diff(key.take(order)) == 0 for key in keys]
    is_repeat = np.zeros(len(order), dtype=bool)
    is_repeat[order[1:][is_same[0] & is_same[1]]] = True
    return is_repeat


def label_index(labels: list[Any]) -> pd.Index:
    # Inference would turn [1, 2.5] or [1, None] into floats.
    uniform = len(set(map(type, labels))) == 1
    return pd.Index(labels, dtype=None if uniform else object, tupleize_cols=False)


def _plain_identifiers(texts: pd.Index) -> pd.Index | None:
    """What `identifier` would make of a million words, or whole numbers, without a Python loop."""
    if not len(texts) or texts.inferred_type != "string":
        return None
    try:
        array = pa.array(texts.array)
    except UnicodeError:  # half of a surrogate pair, which JSON allows
        return None
    if pc.all(pc.match_substring_regex(array, _PLAIN_NUMBER)).as_py():
        return pd.Index(np.asarray(array.cast(pa.int64())))
    return texts if pc.all(pc.match_substring_regex(array, _WORD)).as_py() else None


def _factorized(column: pd.Series) -> tuple[IntArray, pd.Index]:
    """As `pandas.factorize`, without hashing what is numbered already."""
    if isinstance(column.dtype, pd.CategoricalDtype):
        codes, stored = _in_order_seen(column.array.codes)
        labels = column.dtype.categories.rename(None)
        if np.array_equal(stored, np.arange(len(labels))):
            return codes, labels
        if (stored >= 0).all():
            return codes, labels[stored]
        known = _renumbered(np.where(stored[codes] < 0, -1, codes), pd.Index(stored))
        return known.codes, labels[known.labels]
    codes, distinct = (
        _in_order_seen(column.to_numpy())
        if column.dtype in (np.int32, np.int64)
        else pd.factorize(column)
    )
    return codes.astype(np.int32, copy=False), pd.Index(distinct, tupleize_cols=False)


def _in_order_seen(values: Any) -> tuple[IntArray, Any]:
    """Each value's code, and the distinct values. Close integers are looked up, not hashed."""
    n_rows = len(values)
    is_whole = n_rows and values.dtype.kind == "i"
    if is_whole and _is_in_order(values):
        return values.astype(np.int32), np.arange(int(values.max()) + 1, dtype=values.dtype)
    if not is_whole or (span := int(values.max()) - int(low := values.min())) > 2 * n_rows:
        codes, distinct = pd.factorize(values, use_na_sentinel=False)
        return codes.astype(np.int32), distinct
    slots, rows = np.subtract(values, low, dtype=np.intp), np.arange(n_rows, dtype=np.int32)
    table = np.full(span + 1, n_rows, dtype=np.int32)
    np.minimum.at(table, slots, rows)
    is_first = np.zeros(n_rows + 1, dtype=bool)
    is_first[table] = True
    first = np.flatnonzero(is_first[:-1])
    table[slots[first]] = rows[: len(first)]
    return table.take(slots), values[first]


def _is_in_order(values: IntArray) -> bool:
    """Whether integers first appear as 0, 1, 2 and so on."""
    if values[0] != 0 or values.min() < 0:
        return False
    # Only the rows before the highest first appears can be out of order.
    head = values[: values.argmax() + 1]
    return bool(np.diff(np.maximum.accumulate(head)).max(initial=0) <= 1)


def _renumbered(codes: IntArray, labels: pd.Index) -> Coded:
    is_used = np.zeros(len(labels) + 1, dtype=bool)
    is_used[codes] = True
    used = np.flatnonzero(is_used[:-1])
    if len(used) == len(labels):
        return Coded(codes.astype(np.int32, copy=False), labels)
    new_code = np.full(len(labels) + 1, -1, dtype=np.int32)
    new_code[used] = np.arange(len(used))
    return Coded(new_code[codes], labels[used])
