"""64-bit hashes, for grouping like things and for draws that no ordering of a table can change."""

from typing import Any, TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from corrtom._core.types import IntArray

Hashes: TypeAlias = NDArray[np.uint64]

_GOLDEN_RATIO = np.uint64(0x9E3779B97F4A7C15)


def hashed(*columns: Any) -> Hashes:
    """One for each row of these columns of numbers, any of which may be a single number."""
    key = np.full(np.broadcast_shapes((1,), *map(np.shape, columns)), _GOLDEN_RATIO)
    for column in map(np.asarray, columns):
        is_float = column.dtype.kind == "f"
        key ^= np.asarray(column, float).view(np.uint64) if is_float else column.astype(np.uint64)
        key *= _GOLDEN_RATIO
        key ^= key >> np.uint64(29)
    return pd.util.hash_array(key)


def hashed_names(names: pd.Index) -> Hashes:
    """One for each name: the same in any table, and in any process."""
    if names.dtype.kind in "iu":
        return hashed(names.to_numpy())
    values = names.tolist()
    texts = np.array(list(map(ascii, values)), dtype=object)
    key = pd.util.hash_array(texts, categorize=False)
    is_whole = np.array([type(value) is int and abs(value) < 2**63 for value in values], bool)
    key[is_whole] = hashed(names[is_whole].to_numpy(np.int64))
    return key


def signatures(group: IntArray, members: Hashes, n_groups: int) -> Hashes:
    """One for each group. Groups with the same members, in any order, get the same."""
    total = np.zeros(n_groups, dtype=np.uint64)
    np.add.at(total, group, members)
    return total


def examples(codes: IntArray) -> IntArray:
    """For each code from 0 up, a row that has it."""
    rows = np.empty(codes.max(initial=-1) + 1, dtype=np.intp)
    rows[codes] = np.arange(len(codes))
    return rows
