"""The linear programme of Theorem 2: the range of benefit over laws with given error rates.

The terms of the benefit up to the rates' order are the same for all those laws, so only the rest
is optimised, rescaled to size one. That keeps full precision however faint the interactions are.
"""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from corrtom._core.exceptions import InputError, SolverError
from corrtom._core.types import FloatArray
from corrtom._theory.counts import CountBenefit, binomial, polynomial_basis
from corrtom._theory.patterns import check_n_beliefs, loads, n_beliefs_of, subset_sums

MAX_BELIEFS = 16
MAX_RATES = 1500
LEAST, GREATEST = 1, -1
_WIDEST_GAP = 1e-6


@dataclass(frozen=True)
class Task:
    """A benefit over patterns or counts, and the rows that give a law's rates up to some order."""

    values: FloatArray
    rates: Any
    # values = fixed @ rates + free
    fixed: FloatArray
    free: FloatArray
    order: int
    n_beliefs: int
    is_counted: bool

    @classmethod
    def of(cls, benefit: FloatArray | CountBenefit, order: int) -> "Task":
        if isinstance(benefit, CountBenefit):
            values, count = benefit.values, benefit.n_beliefs
            basis = polynomial_basis(count, order)
            fixed = basis @ values
            return cls(values, basis, fixed, values - fixed @ basis, order, count, True)
        count = check_n_beliefs(n_beliefs_of(benefit), MAX_BELIEFS)
        if (n_rates := sum(math.comb(count, size) for size in range(order + 1))) > MAX_RATES:
            raise InputError(
                f"{count} beliefs have {n_rates:,} rates up to order {order}, and the limit is "
                f"{MAX_RATES:,}. Lower the order."
            )
        is_low, patterns = loads(count) <= order, np.arange(len(benefit))
        supersets = [np.flatnonzero(patterns & low == low) for low in patterns[is_low]]
        starts = np.cumsum([0, *map(len, supersets)])
        rates = sparse.csr_array((np.ones(starts[-1]), np.concatenate(supersets), starts))
        terms = subset_sums(benefit, -1)
        return cls(benefit, rates, terms[is_low], subset_sums(terms * ~is_low), order, count, False)

    def independent(self, accuracy: float) -> FloatArray:
        if self.is_counted:
            return binomial(self.n_beliefs, 1 - accuracy)
        wrong = np.arange(self.n_beliefs + 1)
        return ((1 - accuracy) ** wrong * accuracy ** wrong[::-1])[loads(self.n_beliefs)]

    def magnification(self, accuracy: float) -> float:
        """How much to enlarge probabilities, so that the rarest rate clears solver tolerances."""
        return 1 / max(min(accuracy, 1 - accuracy) ** self.order, 1e-5)


@dataclass(frozen=True)
class Extreme:
    benefit: float
    law: FloatArray
    # A bound on how far `benefit` is from that of a law with exactly the rates asked for.
    error: float


class Solver:
    """One HiGHS model, kept between solves: only the rates change, so the last basis is close."""

    def __init__(self, task: Task, sense: int) -> None:
        import highspy

        self._task, self._sense = task, sense
        self._scale = float(np.abs(task.free).max()) or 1.0
        self._cost = sense * task.free / self._scale
        self._columns = task.rates.T
        rows = sparse.csr_array(task.rates)
        n_rows, n_columns = rows.shape
        self._highs = highspy.Highs()
        options = {"output_flag": False, "presolve": "off", "simplex_scale_strategy": 0}
        options |= {"primal_feasibility_tolerance": 1e-9, "dual_feasibility_tolerance": 1e-9}
        for name, value in options.items():
            self._highs.setOptionValue(name, value)
        self._highs.addVars(n_columns, np.zeros(n_columns), np.full(n_columns, np.inf))
        self._highs.changeColsCost(n_columns, np.arange(n_columns), self._cost)
        zeros = np.zeros(n_rows)
        self._highs.addRows(n_rows, zeros, zeros, rows.nnz, rows.indptr, rows.indices, rows.data)

    def extreme(self, like: FloatArray, magnification: float = 1.0) -> Extreme:
        """The best or worst law with the same rates as `like`, checked by duality."""
        task, rates = self._task, self._task.rates @ like
        for row, rate in enumerate((magnification * rates).tolist()):
            self._highs.changeRowBounds(row, rate, rate)
        for _ in range(2):
            self._highs.run()
            solution = self._highs.getSolution()
            law = np.maximum(solution.col_value, 0) / magnification
            prices = np.array(solution.row_dual)
            miss = np.abs(task.rates @ law - rates)
            # Whatever the solver did, no law with these rates can cost less than this.
            floor = prices @ rates + (self._cost - self._columns @ prices).min()
            gap = abs(self._cost @ law - floor) + np.abs(prices) @ miss + miss.max()
            if gap <= _WIDEST_GAP:
                benefit = task.fixed @ rates + task.free @ law
                rounding = 8 * np.spacing(np.abs(task.values).max())
                error = (np.abs(task.fixed) + self._scale * np.abs(prices)) @ miss + rounding
                return Extreme(float(benefit), law, float(error))
            status = self._highs.modelStatusToString(self._highs.getModelStatus())
            self._highs.clearSolver()  # a stale basis is the usual cause
        raise SolverError(
            f"The linear programme could not be solved reliably (solver status: {status}; "
            f"duality gap {gap:.1e}), so there is no verdict. A lower order is better conditioned."
        )
