"""Values passed in place of a column's name, and the one rule by which they line up with rows.

A list or an array goes by row, and a mapping by target. A Series could go by target, by row label
or by position: every reading that fits is tried, and they must agree.
"""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from corrtom._core.exceptions import InputError
from corrtom._core.types import IntArray
from corrtom._core.wording import listing, quoted
from corrtom._tables.columns import folded, is_file_index
from corrtom._tables.labels import Coded, encode
from corrtom._tables.outcomes import per_target

_BY_TARGET = "by target"


@dataclass(frozen=True)
class Layout:
    """The rows that values must line up with."""

    index: pd.Index
    targets: Coded
    # The columns that name the targets; none where the index does.
    headers: Sequence[Hashable] = ()

    @property
    def is_numbered(self) -> bool:
        """Whether the targets are mere row numbers."""
        return not self.headers and (_is_default(self.index) or is_file_index(self.index))

    def is_named_by(self, index: pd.Index) -> bool:
        """Whether an index says, by its name, that it holds targets."""
        names = list(map(folded, index.names))
        own = list(map(folded, self.headers or self.index.names))
        return None not in index.names and names in (own, ["target"])


def split_values(frame: pd.DataFrame, named: Mapping[str, Any]) -> tuple[dict[str, Any], ...]:
    """The arguments that name columns; and the truth and cluster where those are values."""
    names = dict(named)
    values = {}
    for role in ("truth", "cluster"):
        names[role] = _as_name(frame, named[role])
        if role == "truth" and names[role] is False:
            del names[role]
        elif not (
            names[role] is None or np.isscalar(names[role]) or _is_header(frame, names[role])
        ):
            values[role] = names.pop(role)
    return names, values


def lined_up(values: Any, role: str, layout: Layout) -> pd.Series:
    """A value for each row. Only the truth may leave some targets without one."""
    if isinstance(values, pd.DataFrame) and values.shape[1] == 1:
        values = values.iloc[:, 0]
    if not isinstance(values, pd.Series | Mapping):
        return pd.Series(flat(values, role, len(layout.index)), layout.index, name=role)
    series = pd.Series(values, dtype=object if isinstance(values, Mapping) else None, name=role)
    coded = encode(series)
    readings = _readings(series.index, coded, role, layout, isinstance(values, Mapping))
    (how, codes), *others = readings.items()
    for other_how, other_codes in others:
        if (differing := np.flatnonzero(codes != other_codes)).size:
            raise InputError(
                f"{role} is a Series that could line up {how} or {other_how}, and the two differ "
                f"for target {quoted(layout.targets.label(differing[0]))}. Pass {role}.to_numpy() "
                f"if it is in the order of the rows, or {role}.to_dict() if it is indexed by target."
            )
    # As they were written, since how labels are compared depends on the answers too.
    written = series.astype("category").array.take(coded.first_rows())
    return pd.Series(written.take(codes, allow_fill=True), layout.index, name=role)


def flat(values: Any, role: str, n_rows: int | None = None) -> Any:
    """A list, or an array of one column, as a vector."""
    array = np.asarray(values, dtype=object if isinstance(values, list | tuple) else None)
    if isinstance(values, list) and values and isinstance(values[0], tuple):
        array = pd.Series(values).to_numpy()
    if array.ndim == 2 and array.shape[1] == 1:
        array = array[:, 0]
    if array.ndim != 1:
        raise InputError(f"{role} must have one entry per row; its shape is {array.shape}.")
    if n_rows not in (None, len(array)):
        raise InputError(
            f"{role} has {len(array):,} values for {n_rows:,} rows. Give one for each row, or a "
            "dict from target to value."
        )
    return array


def _is_header(frame: pd.DataFrame, value: Any) -> bool:
    return isinstance(value, tuple) and value in list(frame.columns)


def _as_name(frame: pd.DataFrame, value: Any) -> Any:
    """The header meant by `frame.gold` or by ["gold"]; anything else as it is."""
    if isinstance(value, pd.Series) and value.name in list(frame.columns):
        return value.name if value.equals(frame[value.name]) else value
    is_single = isinstance(value, list | tuple) and len(value) == 1 < len(frame)
    return value[0] if is_single and isinstance(value[0], str) else value


def _is_default(index: pd.Index) -> bool:
    return index.name is None and index.equals(pd.RangeIndex(len(index)))


def _readings(
    index: pd.Index, values: Coded, role: str, layout: Layout, is_mapping: bool
) -> dict[str, IntArray]:
    """Each row's code under every reading that the user could have meant."""
    keys = encode(pd.Series(index.to_flat_index(), name=f"the index of {role}"))
    found = layout.targets.codes_in(keys.labels)
    is_whole = bool((found >= 0).all())
    fits = is_whole or (role == "truth" and bool((found >= 0).any()))
    if fits and (is_mapping or layout.is_named_by(index)):
        return {_BY_TARGET: _by_target(values, keys, found, role)}
    readings = {} if is_mapping else _by_row(index, values, layout)
    if fits and not (readings and index.has_duplicates):
        readings[_BY_TARGET] = _by_target(values, keys, found, role)
    # An index of exactly the targets is no accident, unless either side is just row numbers.
    is_unlabelled = _is_default(index) or layout.is_numbered
    is_exact = is_whole and len(keys) == len(layout.targets) and not is_unlabelled
    if not is_mapping and not is_exact and (readings or is_unlabelled):
        if len(index) == len(layout.index):
            readings["by position"] = values.codes
        elif fits and not is_whole and _is_default(index) and len(index) == len(layout.targets):
            readings["in the order of the targets"] = values.codes[layout.targets.codes]
    if not readings:
        lack = "none of which is a target" if (found < 0).all() else "and lacks some of the targets"
        raise InputError(
            f"{role} is indexed by {listing(keys.labels, 3)}, {lack} "
            f"({listing(layout.targets.labels, 3)}). Index it by target, or pass "
            f"{role}.to_numpy() if it is in the order of the rows."
        )
    return readings


def _by_target(values: Coded, keys: Coded, found: IntArray, role: str) -> IntArray:
    is_keyed = ~keys.blank
    keys = keys.spread(is_keyed)
    spread = per_target(values.spread(is_keyed), keys, role).codes_in(values.labels)
    return np.append(spread[keys.first_rows()], -1)[found]


def _by_row(index: pd.Index, values: Coded, layout: Layout) -> dict[str, IntArray]:
    """As pandas would assign it to the frame."""
    if is_file_index(layout.index) or index.names != layout.index.names:
        return {}
    if index.equals(layout.index):
        return {"by row": values.codes}
    if index.has_duplicates:
        return {}
    rows = index.get_indexer(layout.index)
    if (rows < 0).any():
        return {}
    try:
        per_target(values.spread(rows), layout.targets, "")
    except InputError:
        return {}
    return {"by row label": values.codes[rows]}
