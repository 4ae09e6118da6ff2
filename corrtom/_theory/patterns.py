"""Arrays over error patterns: entry x is the pattern in which belief p is wrong if bit p is set."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from corrtom._core import checks
from corrtom._core.exceptions import InputError
from corrtom._core.types import BoolArray, FloatArray, IntArray

MAX_BELIEFS = 22
MAX_SPARSE_BELIEFS = 2000


def check_n_beliefs(n_beliefs: Any) -> int:
    count = checks.whole_number("n_beliefs", n_beliefs, 1)
    if count > MAX_BELIEFS:
        raise InputError(
            f"{count} beliefs have 2^{count} error patterns, and an array's limit is {MAX_BELIEFS} "
            "beliefs. Make a larger benefit with unit_benefit, count_benefit, or as_benefit and its "
            "Mobius terms. Its law may be an independent_law, a shared_law, a count_law or the "
            "error table itself."
        )
    return count


def pattern_array(name: str, values: Any) -> FloatArray:
    length = len(values) if hasattr(values, "__len__") else 0
    if length < 2 or length & (length - 1):
        by_count = "count_law" if name == "law" else "count_benefit"
        raise InputError(
            f"{name} must have 2^P entries, one per pattern of P beliefs; got {length:,}. For one "
            f"value per number of wrong beliefs, use {by_count}."
        )
    check_n_beliefs(length.bit_length() - 1)
    return checks.finite_vector(name, values)


def normalised(name: str, law: FloatArray) -> FloatArray:
    """Probabilities that are right but for rounding, without it."""
    if law.min() < -1e-12:
        raise InputError(f"{name} must not be negative; entry {law.argmin()} is {law.min():g}.")
    if abs(law.sum() - 1) > 1e-8:
        raise InputError(
            f"{name} must sum to 1, but sums to {law.sum():.10g}. Divide it by its sum."
        )
    law = np.maximum(law, 0)
    return law / law.sum()


def n_beliefs_of(array: FloatArray) -> int:
    return len(array).bit_length() - 1


def loads(n_beliefs: int) -> IntArray:
    """The number of wrong beliefs in each pattern."""
    return np.bitwise_count(np.arange(1 << n_beliefs)).astype(np.int64)


def as_flags(patterns: Any, n_beliefs: int) -> BoolArray:
    return (np.asarray(patterns)[..., None] >> np.arange(n_beliefs) & 1).astype(bool)


def as_indices(wrong: BoolArray) -> IntArray:
    return wrong @ (1 << np.arange(wrong.shape[-1]))


def members(pattern: int | np.integer[Any]) -> tuple[int, ...]:
    return tuple(p for p in range(int(pattern).bit_length()) if pattern >> p & 1)


def halves(array: Any) -> Iterator[tuple[Any, Any]]:
    """For each belief, views of the entries where it is right and where it is wrong."""
    for belief in range(n_beliefs_of(array)):
        view = array.reshape(-1, 2, 1 << belief)
        yield view[:, 0], view[:, 1]


def subset_sums(values: FloatArray, sign: int = 1) -> FloatArray:
    """Each pattern's sum over its subsets; with sign -1, the Mobius transform that undoes it."""
    result = values.copy()
    for right, wrong in halves(result):
        wrong += sign * right
    return result


def joint_rates(law: FloatArray) -> FloatArray:
    """For each set of beliefs, the chance that all of them are wrong."""
    return subset_sums(law[::-1])[::-1]


def mixed_differences(values: FloatArray, p: int, q: int) -> FloatArray:
    """The interaction of beliefs p < q, for each pattern of the others in ascending order."""
    view = values.reshape(-1, 2, 1 << (q - p - 1), 2, 1 << p)
    return (view[:, 1, :, 1] - view[:, 1, :, 0] - view[:, 0, :, 1] + view[:, 0, :, 0]).ravel()
