"""Checks of arguments, made once at the public boundary."""

import math
from collections.abc import Sequence
from numbers import Integral, Real
from typing import Any

import numpy as np

from corrtom._core.exceptions import InputError
from corrtom._core.types import FloatArray, Seed


def one_of(name: str, value: object, choices: Sequence[str]) -> str:
    if not isinstance(value, str) or value not in choices:
        allowed = ", ".join(map(repr, choices))
        raise InputError(f"{name} must be one of {allowed}; got {value!r}.")
    return value


def whole_number(name: str, value: Any, low: int, high: float = math.inf) -> int:
    if isinstance(value, bool) or not isinstance(value, Integral) or not low <= int(value) <= high:
        span = f"of at least {low:,}" if high == math.inf else f"from {low:,} to {high:,}"
        raise InputError(f"{name} must be a whole number {span}; got {value!r}.")
    return int(value)


def finite_number(name: str, value: Any, low: float = -math.inf, high: float = math.inf) -> float:
    is_number = isinstance(value, Real) and not isinstance(value, bool) and math.isfinite(value)
    if not is_number or not low <= value <= high:
        span = f" from {low:g} to {high:g}" if high < math.inf else f" of at least {low:g}"
        span = span if low > -math.inf else ""
        raise InputError(f"{name} must be a finite number{span}; got {value!r}.")
    return float(value)


def open_probability(name: str, value: Any) -> float:
    if not isinstance(value, Real) or not 0 < float(value) < 1:
        raise InputError(f"{name} must lie strictly between 0 and 1, as 0.95 does; got {value!r}.")
    return float(value)


def finite_vector(name: str, values: Any) -> FloatArray:
    """A fresh one-dimensional array of finite numbers."""
    try:
        array = np.array(values, dtype=float)
    except (TypeError, ValueError) as error:
        raise InputError(f"{name} must hold numbers only ({error}).") from None
    if array.ndim != 1 or not array.size:
        raise InputError(f"{name} must be a non-empty list of numbers; got shape {array.shape}.")
    if (bad := np.flatnonzero(~np.isfinite(array))).size:
        raise InputError(f"{name} must be finite; entry {bad[0]} is {array[bad[0]]}.")
    return array


def probabilities(name: str, values: Any) -> FloatArray:
    array = finite_vector(name, values)
    if (bad := np.flatnonzero((array < 0) | (array > 1))).size:
        raise InputError(f"{name} must lie from 0 to 1; entry {bad[0]} is {array[bad[0]]:g}.")
    return array


def generator(rng: Seed) -> np.random.Generator:
    try:
        return np.random.default_rng(rng)
    except (TypeError, ValueError):
        raise InputError(
            f"rng must be None, a seed of at least 0 or a numpy Generator; got {rng!r}."
        ) from None
