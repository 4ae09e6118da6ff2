"""Benefits whose values are rounded: how far they look to be off, and their degree if they are."""

import functools
import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from corrtom._core import checks
from corrtom._core.exceptions import unreliable
from corrtom._core.types import FloatArray
from corrtom._theory.counts import MAX_COUNTED_BELIEFS, polynomial_basis
from corrtom._theory.parts import Part
from corrtom._theory.patterns import halves
from corrtom._theory.sparse_benefits import SparseBenefit, top_term, unit_degrees, value_bounds

_MOST_DIGITS = 12
_VALUES_READ = 4096
# Values with a last digit over this share of their range are taken to be exact, as 1 and -3 are.
_COARSEST = 0.01
_SURELY_ROUNDED = 1e-4
# Rescaling hides the digits that values had, so this share of their range is always suspect.
_SINGLE_PRECISION = 1e-6


class Degree(NamedTuple):
    """The most beliefs that interact, and the most that the ignored terms add to any value."""

    degree: int
    hidden: float


class Rounding(NamedTuple):
    tolerance: float
    # Values with a few digits, or with all of them, may well be exact.
    is_evident: bool


def checked_tolerance(tolerance: Any) -> float:
    return 0.0 if tolerance is None else checks.finite_number("tolerance", tolerance, 0)


def degree_within(benefit: SparseBenefit, tolerance: float = 0.0) -> Degree:
    """The least degree that values this far off do not rule out. The units share the tolerance."""
    exact = len(top_term(benefit))
    if not tolerance:
        return Degree(exact, 0.0)
    allowed = tolerance + 16 * np.spacing(np.abs(value_bounds(benefit)).max())
    pairs = list(zip(benefit.units, unit_degrees(benefit), strict=True))
    misfits = np.zeros(MAX_COUNTED_BELIEFS)
    for unit, own in pairs:
        misfits[:own] += _root_mean_misfits(unit)[:own]
    for degree in np.flatnonzero(misfits[:exact] <= allowed).tolist():
        left = [u._replace(values=residual(u, degree)) for u, own in pairs if own > degree]
        if sum(_least_error(unit, degree) for unit in left) <= allowed:
            return Degree(degree, math.fsum(np.abs(unit.values).max() for unit in left))
    return Degree(exact, 0.0)


def residual(unit: Part, degree: int) -> FloatArray:
    """What is left of the values after their least-squares fit by terms up to this degree."""
    forward, back = _transforms(unit)
    return back(forward(unit.values) * (unit.loads > degree))


def suspected_rounding(benefit: SparseBenefit) -> Rounding:
    """How far off the values would be, had they been rounded to the digits that they have."""
    # Rounding cannot give a unit with two values any new interaction.
    curves = [unit.values for unit in benefit.units if len(np.unique(unit.values)) > 2]
    if not curves:
        return Rounding(0.0, False)
    spread = float(np.ptp(value_bounds(benefit)))
    if not (visible := len(curves) * _rounding_of(np.concatenate(curves))):
        return Rounding(float(f"{_SINGLE_PRECISION * spread:.0e}"), False)
    return Rounding(visible * (visible <= _COARSEST * spread), visible <= _SURELY_ROUNDED * spread)


def rounding_note(rounding: float, outcome: str) -> str:
    return unreliable(
        "Some interactions are so small that rounding could have made them. If each value of the "
        f"benefit may be off by {rounding:g}, pass tolerance={rounding:g}: {outcome}."
    )


def _rounding_of(numbers: FloatArray) -> float:
    distinct = np.unique(np.abs(numbers))[::-1]
    values = distinct[distinct > 0][:: 1 + len(distinct) // _VALUES_READ]
    rounding = _last_digit(values) / 2
    if not rounding < 1e-7 * values[0] < 1e30:
        return rounding
    # Stored in single precision, and perhaps then written as text.
    single = values.astype(np.float32)
    is_single = any(np.array_equal(x, values) for x in (single, single.astype(str).astype(float)))
    return float(f"{2 * np.spacing(single[0]):.0e}") if is_single else rounding


def _last_digit(values: FloatArray) -> float:
    """Its size in the largest of the values that need the most significant digits."""
    for digits in range(_MOST_DIGITS, 0, -1):
        written = np.array([float(f"{value:.{digits - 1}e}") for value in values.tolist()])
        longer = values[np.abs(written - values) > 1e-14 * values]
        if len(longer) and digits == _MOST_DIGITS:
            return 0.0
        if len(longer):
            return 10.0 ** (math.floor(np.log10(longer[0])) - digits)
    return 10.0 ** math.floor(np.log10(values[0]))


def _root_mean_misfits(unit: Part) -> FloatArray:
    """For each degree below the unit's size. Some value is off by at least so much."""
    squares = np.bincount(unit.loads, _transforms(unit)[0](unit.values) ** 2)
    return np.sqrt(np.cumsum(squares[:0:-1])[::-1] / len(unit.values))


def _least_error(left: Part, degree: int) -> float:
    """How far off some value must be, by contrasts that are 0 for every function of this degree."""
    spike = (np.arange(len(left.values)) == np.abs(left.values).argmax()).astype(float)
    contrasts = left.values, residual(left._replace(values=spike), degree)
    return max(float(abs(x @ left.values) / (np.abs(x).sum() or 1)) for x in contrasts)


def _transforms(unit: Part) -> tuple[Callable[[Any], Any], Callable[[Any], Any]]:
    """To an orthonormal basis whose degrees are the unit's loads, and back."""
    if not unit.is_counted:
        return _walsh, _walsh
    basis = polynomial_basis(unit.size, unit.size)
    return functools.partial(np.matmul, basis), functools.partial(np.matmul, basis.T)


def _walsh(values: FloatArray) -> FloatArray:
    result = values / math.sqrt(len(values))
    for right, wrong in halves(result):
        right[:], wrong[:] = right + wrong, right - wrong
    return result
