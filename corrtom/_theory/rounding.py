"""Benefits whose values are rounded: how far they look to be off, and their degree if they are."""

import functools
import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from corrtom._core import checks
from corrtom._core.exceptions import unreliable
from corrtom._core.types import FloatArray
from corrtom._theory.counts import polynomial_basis
from corrtom._theory.parts import Part
from corrtom._theory.patterns import halves
from corrtom._theory.sparse_benefits import SparseBenefit, top_term, unit_degrees, value_bounds

_MOST_DIGITS = 12
_VALUES_READ = 4096
# Values with a last digit over this share of their range are taken to be exact, as 1 and -3 are.
_COARSEST = 0.01


class Degree(NamedTuple):
    """The most beliefs that interact, and the most that the ignored terms add to any value."""

    degree: int
    hidden: float


def checked_tolerance(tolerance: Any) -> float:
    return 0.0 if tolerance is None else checks.finite_number("tolerance", tolerance, 0)


def degree_within(benefit: SparseBenefit, tolerance: float = 0.0) -> Degree:
    """The least degree that values this far off do not rule out."""
    pairs = zip(benefit.units, unit_degrees(benefit), strict=True)
    fits = [_fit(unit, degree, tolerance) for unit, degree in pairs]
    top = top_term(benefit, [fit.degree for fit in fits])
    return Degree(len(top), math.fsum(fit.hidden for fit in fits))


def residual(unit: Part, degree: int) -> FloatArray:
    """What is left of the values after their least-squares fit by terms up to this degree."""
    forward, back = _transforms(unit)
    return back(forward(unit.values) * (unit.loads > degree))


def visible_rounding(benefit: SparseBenefit) -> float:
    """How far off the values would be, had they been rounded to the digits they have; or 0."""
    curves = [unit.values for unit in benefit.units if len(np.unique(unit.values)) > 2]
    if not curves:
        return 0.0
    distinct = np.unique(np.abs(np.concatenate(curves)))[::-1]
    values = distinct[distinct > 0][:: 1 + len(distinct) // _VALUES_READ]
    rounding = _last_digit(values) / 2
    if rounding < 1e-7 * values[0] < 1e30:
        single = values.astype(np.float32)
        # Stored in single precision, and perhaps then written as text.
        if np.array_equal(single, values) or np.array_equal(
            single.astype(str).astype(float), values
        ):
            rounding = float(f"{2 * np.spacing(single[0]):.0e}")
    return rounding if rounding <= _COARSEST * np.ptp(value_bounds(benefit)) else 0.0


def rounding_note(rounding: float, outcome: str) -> str:
    return unreliable(
        "Some interactions are so small that rounding could have made them. If each value of the "
        f"benefit may be off by {rounding:g}, pass tolerance={rounding:g}: {outcome}."
    )


def _last_digit(values: FloatArray) -> float:
    """Its size in the largest of the values that need the most significant digits."""
    for digits in range(_MOST_DIGITS, 0, -1):
        written = np.array([float(f"{value:.{digits - 1}e}") for value in values.tolist()])
        if len(longer := values[np.abs(written - values) > 1e-14 * values]):
            return (
                0.0
                if digits == _MOST_DIGITS
                else 10.0 ** (math.floor(np.log10(longer[0])) - digits)
            )
    return 10.0 ** math.floor(np.log10(values[0]))


def _fit(unit: Part, exact: int, tolerance: float) -> Degree:
    """A degree is ruled out by a contrast that is 0 for all such functions, yet too large here."""
    if not tolerance:
        return Degree(exact, 0.0)
    allowed = tolerance + 16 * np.spacing(np.abs(unit.values).max())
    squares = np.bincount(unit.loads, _transforms(unit)[0](unit.values) ** 2)
    for degree in range(exact):
        if squares[degree + 1 :].sum() > allowed**2 * len(unit.values):
            continue
        left = residual(unit, degree)
        spike = (np.arange(len(left)) == np.abs(left).argmax()).astype(float)
        contrasts = left, residual(unit._replace(values=spike), degree)
        if all(abs(contrast @ left) <= allowed * np.abs(contrast).sum() for contrast in contrasts):
            return Degree(degree, float(np.abs(left).max()))
    return Degree(exact, 0.0)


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
