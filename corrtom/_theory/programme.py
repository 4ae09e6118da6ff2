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
from corrtom._core.progress import clock
from corrtom._core.types import FloatArray
from corrtom._theory.counts import CountBenefit, binomial, polynomial_basis
from corrtom._theory.patterns import check_n_beliefs, loads, n_beliefs_of, subset_sums

MAX_BELIEFS = 16
MAX_RATES = 1500
LEAST, GREATEST = 1, -1
_WIDEST_GAP = 1e-6
_WORTH_COMPILING = 9
_HIGHS_OPTIONS = {
    "output_flag": False,
    "presolve": "off",
    "simplex_scale_strategy": 0,
    "primal_feasibility_tolerance": 1e-9,
    "dual_feasibility_tolerance": 1e-9,
}


@dataclass(frozen=True)
class Programme:
    """A benefit over patterns or counts, and the rows that give a law's rates up to some order."""

    values: FloatArray
    rates: Any
    # values = low_terms @ rates + high_terms
    low_terms: FloatArray
    high_terms: FloatArray
    order: int
    n_beliefs: int
    is_counted: bool

    @classmethod
    def of(cls, benefit: FloatArray | CountBenefit, order: int) -> "Programme":
        if isinstance(benefit, CountBenefit):
            values, count = benefit.values, benefit.n_beliefs
            basis = polynomial_basis(count, order)
            low = basis @ values
            return cls(values, basis, low, values - low @ basis, order, count, True)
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

    def scaling(self, accuracy: float) -> float:
        """How much to enlarge probabilities, so that the rarest rate clears solver tolerances."""
        return 1 / max(min(accuracy, 1 - accuracy) ** self.order, 1e-5)


@dataclass(frozen=True)
class Extreme:
    benefit: float
    law: FloatArray
    # A bound on how far `benefit` is from that of a law with exactly the rates asked for.
    error: float = 0.0


class Solver:
    """One side of the programme, kept between solves: only the rates change."""

    def __init__(self, programme: Programme, sense: int) -> None:
        self._programme = programme
        self._scale = float(np.abs(programme.high_terms).max()) or 1.0
        self._cost = sense * programme.high_terms / self._scale
        self._columns = programme.rates.T
        self._method: Any
        if programme.is_counted or programme.n_beliefs < _WORTH_COMPILING:
            self._method = _Highs(self._cost, programme.rates)
        else:
            from corrtom._theory.simplex import PatternSimplex

            sets = np.flatnonzero(loads(programme.n_beliefs) <= programme.order)
            self._method = PatternSimplex(self._cost, sets)

    @np.errstate(invalid="ignore", over="ignore")
    def extreme(self, like: FloatArray, scaling: float = 1.0) -> Extreme:
        """The best or worst law with the same rates as `like`, checked by duality."""
        programme, rates = self._programme, self._programme.rates @ like
        for _ in range(2):
            law, duals = self._method.solve(scaling * rates)
            law = np.maximum(law, 0) / scaling
            residual = np.abs(programme.rates @ law - rates)
            # Whatever the solver did, no law with these rates can cost less than this.
            dual_bound = duals @ rates + (self._cost - self._columns @ duals).min()
            gap = abs(self._cost @ law - dual_bound) + np.abs(duals) @ residual + residual.max()
            if gap <= _WIDEST_GAP:
                benefit = programme.low_terms @ rates + programme.high_terms @ law
                rounding = 8 * np.spacing(np.abs(programme.values).max())
                error = (
                    np.abs(programme.low_terms) + self._scale * np.abs(duals)
                ) @ residual + rounding
                return Extreme(float(benefit), law, float(error))
            self._method = _Highs(
                self._cost, programme.rates
            )  # rounding in an old basis is the usual cause
        raise _failure(gap)


def extreme_between(
    values: FloatArray, rows: Any, low: FloatArray, high: FloatArray, sense: int
) -> Extreme:
    """The best or worst law whose rows' means lie between limits, checked by duality."""
    scale = float(np.abs(values).max()) or 1.0
    cost = sense * values / scale
    law, duals = _Highs(cost, rows).solve(low, high)
    law = np.maximum(law, 0)
    residual = np.maximum(low - rows @ law, rows @ law - high).max()
    dual_bound = np.minimum(duals * low, duals * high).sum() + (cost - rows.T @ duals).min()
    gap = abs(cost @ law - dual_bound) + max(residual, 0)
    if not gap <= _WIDEST_GAP:
        raise _failure(gap)
    return Extreme(float(sense * scale * dual_bound), law, float(scale * gap))


def _failure(gap: float) -> SolverError:
    return SolverError(
        f"The linear programme could not be solved reliably (duality gap {gap:.1e}), so there "
        "is no verdict. A lower order is better conditioned."
    )


class _Highs:
    def __init__(self, cost: FloatArray, rates: Any) -> None:
        import highspy

        rows = sparse.csr_array(rates)
        n_rows, n_columns = rows.shape
        self._model = highspy.Highs()
        for name, value in _HIGHS_OPTIONS.items():
            self._model.setOptionValue(name, value)
        self._model.addVars(n_columns, np.zeros(n_columns), np.full(n_columns, np.inf))
        self._model.changeColsCost(n_columns, np.arange(n_columns), cost)
        zeros = np.zeros(n_rows)
        self._model.addRows(n_rows, zeros, zeros, rows.nnz, rows.indptr, rows.indices, rows.data)

    def solve(self, low: FloatArray, high: Any = None) -> tuple[FloatArray, FloatArray]:
        high = low if high is None else high
        self._model.changeRowsBounds(len(low), np.arange(len(low)), low, high)
        with clock("Solving"):
            self._model.run()
        solution = self._model.getSolution()
        return np.array(solution.col_value), np.array(solution.row_dual)
