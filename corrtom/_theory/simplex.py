"""A dual simplex method for the programme over patterns, several times quicker than HiGHS.

A row of the tableau is a sum over subsets, so it costs P 2^P and needs no matrix. Nothing here is
trusted: the caller checks each answer by duality.
"""

import numpy as np

from corrtom._core.compiling import compiled
from corrtom._core.types import FloatArray, IntArray

_FEASIBLE = 1e-11
_PIVOT = 1e-7
# Costs are jittered by this much, so that ties cannot make the method cycle.
_JITTER = 1e-9


class PatternSimplex:
    """Minimises cost @ law where `sets` are all wrong at given rates; keeps its basis."""

    def __init__(self, cost: FloatArray, sets: IntArray) -> None:
        jitter = _JITTER * np.random.default_rng(0).random(len(cost))
        # The law sums to one, so a shift is harmless. It makes the artificial basis dual feasible.
        self._shift = cost.min()
        self._sets = sets
        self._cost = cost - self._shift + jitter
        self._reduced = self._cost.copy()
        self._basis = np.full(len(sets), -1)
        self._inverse = np.eye(len(sets))

    def solve(self, rates: FloatArray) -> tuple[FloatArray, FloatArray]:
        """The law and the rates' dual values."""
        _pivot_until_feasible(rates, self._sets, self._basis, self._inverse, self._reduced)
        is_real = self._basis >= 0
        law = np.zeros(len(self._cost))
        law[self._basis[is_real]] = (self._inverse @ rates)[is_real]
        duals = np.where(is_real, self._cost[self._basis], 0) @ self._inverse
        duals[0] += self._shift
        return law, duals


@compiled(fastmath={"reassoc", "contract"})
def _pivot_until_feasible(
    rates: FloatArray, sets: IntArray, basis: IntArray, inverse: FloatArray, reduced: FloatArray
) -> None:
    row = np.empty(len(reduced))
    for _ in range(100 * len(sets)):
        leaving, value = _steepest_row(rates, basis, inverse)
        if leaving < 0:
            return
        row[:] = 0
        row[sets] = inverse[leaving] * np.sign(value)
        _sum_over_subsets(row)
        entering, step = -1, np.inf
        for pattern in range(len(row)):
            if row[pattern] > _PIVOT and reduced[pattern] < step * row[pattern]:
                entering, step = pattern, reduced[pattern] / row[pattern]
        if entering < 0:
            return
        for pattern in range(len(row)):
            reduced[pattern] = max(reduced[pattern] - step * row[pattern], 0.0)
        column = inverse @ (sets & entering == sets).astype(np.float64)
        pivot_row = inverse[leaving] / column[leaving]
        for i in range(len(sets)):
            for j in range(len(sets)):
                inverse[i, j] -= column[i] * pivot_row[j]
        inverse[leaving], basis[leaving] = pivot_row, entering


@compiled(fastmath={"reassoc", "contract"})
def _steepest_row(rates: FloatArray, basis: IntArray, inverse: FloatArray) -> tuple[int, float]:
    """The basic variable furthest out of bounds, and its value. An artificial one must be zero."""
    leaving, found, steepest = -1, 0.0, 0.0
    values = inverse @ rates
    for i, value in enumerate(values):
        if value < -_FEASIBLE or (basis[i] < 0 and value > _FEASIBLE):
            norm = 0.0
            for j in range(len(rates)):
                norm += inverse[i, j] ** 2
            if value**2 > steepest * norm:
                leaving, found, steepest = i, value, value**2 / norm
    return leaving, found


@compiled()
def _sum_over_subsets(values: FloatArray) -> None:
    width = 1
    while width < len(values):
        for start in range(0, len(values), 2 * width):
            for i in range(start, start + width):
                values[np.uint64(i + width)] += values[np.uint64(i)]
        width *= 2
