"""Mehrotra's interior-point method for a programme over patterns with many rates.

An entry of the normal equations is the weight on all patterns that hold two given sets, so one
sum over supersets gives the whole matrix. The caller checks each answer by duality.
"""

from contextlib import suppress

import numpy as np
import scipy

from corrtom._core.progress import clock
from corrtom._core.types import FloatArray, IntArray
from corrtom._theory.patterns import joint_rates, subset_sums

_MOST_STEPS = 100
_CLOSE_ENOUGH = 1e-10
_RIDGE = 1e-13
_STEP_SHARE = 0.995


class InteriorPoint:
    """Minimises cost @ law where `sets` are all wrong at given rates."""

    def __init__(self, cost: FloatArray, sets: IntArray) -> None:
        self._cost, self._sets = cost, sets
        self._unions = sets[:, None] | sets

    def solve(self, rates: FloatArray) -> tuple[FloatArray, FloatArray]:
        """The law and the rates' dual values."""
        if rates[np.bitwise_count(self._sets) == 1].mean() <= rates[0] / 2:
            return self._optimum(self._cost, rates)
        # Rates near 1 are nearly collinear, so right and wrong change places.
        signs = (-1.0) ** np.bitwise_count(self._sets)
        to_all_right = (self._unions == self._sets[:, None]) * signs
        law, duals = self._optimum(self._cost[::-1], to_all_right @ rates)
        return law[::-1], duals @ to_all_right

    def _optimum(self, cost: FloatArray, rates: FloatArray) -> tuple[FloatArray, FloatArray]:
        law = np.full(len(cost), rates[0] / len(cost))
        duals = np.append(cost.min() - 1, np.zeros(len(rates) - 1))
        slack = cost - duals[0]
        # The factorisation fails only as close to the optimum as floating point can get.
        with clock("Solving"), suppress(np.linalg.LinAlgError):
            for _ in range(_MOST_STEPS):
                if law @ slack < _CLOSE_ENOUGH * rates[0]:
                    break
                moves = self._step(law, slack, rates - joint_rates(law)[self._sets])
                law, duals, slack = law + moves[0], duals + moves[1], slack + moves[2]
        # What the barrier leaves on patterns that the optimum lacks.
        return np.where(law < 1e-8 * rates[0] * slack / len(law), 0, law), duals

    def _step(self, law: FloatArray, slack: FloatArray, residual: FloatArray) -> list[FloatArray]:
        normal = joint_rates(law / slack)[self._unions]
        normal.flat[:: len(normal) + 1] *= 1 + _RIDGE
        factor = scipy.linalg.cho_factor(normal.T, overwrite_a=True, check_finite=False)

        def newton(change: FloatArray) -> list[FloatArray]:
            """The moves that change law * slack by so much."""
            move, duals, rise = change / slack, np.zeros(len(residual)), np.zeros(len(law))
            for _ in range(2):  # the second pass removes what the ridge and rounding left
                wanted = residual - joint_rates(move)[self._sets]
                more = scipy.linalg.cho_solve(factor, wanted, check_finite=False)
                extra = subset_sums(np.bincount(self._sets, more, len(law)).astype(float))
                move, duals, rise = move + law / slack * extra, duals + more, rise + extra
            return [move, duals, -rise]

        of_law, _, of_slack = newton(-law * slack)
        # The corrector uses the moves that can be made: from the full ones it can diverge.
        of_law, of_slack = _length(law, of_law) * of_law, _length(slack, of_slack) * of_slack
        gap = (law + of_law) @ (slack + of_slack)
        centre = (gap / (law @ slack)) ** 3 * (law @ slack) / len(law)
        of_law, of_duals, of_slack = newton(centre - law * slack - of_law * of_slack)
        dual_length = _length(slack, of_slack)
        return [_length(law, of_law) * of_law, dual_length * of_duals, dual_length * of_slack]


def _length(values: FloatArray, move: FloatArray) -> float:
    """The share of a move that keeps the values positive."""
    return 1 / max(1.0, float((-move / values).max()) / _STEP_SHARE)
