"""The linear programme of Theorem 2: the range of benefit over laws with given error rates.

The terms of the benefit up to the rates' order are the same for all those laws, so only the rest
is optimised, rescaled to size one. That keeps full precision however faint the interactions are.
The unknowns are the marginal laws of one or more parts, which must agree where the parts overlap.
"""

import functools
import math
from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from corrtom._core.exceptions import SolverError
from corrtom._core.progress import clock
from corrtom._core.types import FloatArray, IntArray
from corrtom._theory.counts import polynomial_basis
from corrtom._theory.interior_point import InteriorPoint
from corrtom._theory.parts import Part
from corrtom._theory.patterns import loads, members, subset_sums

MAX_BELIEFS = 16
MAX_RATES = 1500
LEAST, GREATEST = 1, -1
_WIDEST_GAP = 1e-6
_WORTH_COMPILING = 9
_QUICK_ENTRIES = 50_000
_MOST_RATES_FOR_SIMPLEX = 1000
_HIGHS_OPTIONS = {
    "output_flag": False,
    "presolve": "off",
    "simplex_scale_strategy": 0,
    "primal_feasibility_tolerance": 1e-9,
    "dual_feasibility_tolerance": 1e-9,
}


def fits(n_beliefs: int, order: int, most_rates: int = MAX_RATES) -> bool:
    """Whether a programme over all their patterns is within the limits."""
    sizes = range(order + 1)
    return n_beliefs <= MAX_BELIEFS and sum(math.comb(n_beliefs, k) for k in sizes) <= most_rates


def has_many_rates(n_beliefs: int, order: int) -> bool:
    """Whether the interior-point method beats the simplex method, even with its warm starts."""
    return not fits(n_beliefs, order, _MOST_RATES_FOR_SIMPLEX)


@dataclass(frozen=True)
class Programme:
    """The parts' values end to end, and the rows that give their laws' rates up to some order."""

    parts: Sequence[Part]
    order: int
    rates: Any
    # values = low_terms @ rates + high_terms
    low_terms: FloatArray
    high_terms: FloatArray

    @classmethod
    def of(cls, parts: Sequence[Part], order: int) -> "Programme":
        rows, low, high = zip(*(_split(part, order) for part in parts), strict=True)
        rates = sparse.block_diag(rows, format="csr") if len(parts) > 1 else rows[0]
        return cls(parts, order, sparse.csr_array(rates), np.concatenate(low), np.concatenate(high))

    @functools.cached_property
    def values(self) -> FloatArray:
        return np.concatenate([part.values for part in self.parts])

    @functools.cached_property
    def starts(self) -> IntArray:
        return np.cumsum([0, *(len(part.values) for part in self.parts[:-1])])

    def ties(self, least_size: int) -> Any:
        """Rows that are 0 where parts agree on the rate of each set of at least this size."""
        latest: dict[tuple[int, ...], IntArray] = {}
        pairs = []
        for part, start in zip(self.parts, self.starts, strict=True):
            if part.is_counted or len(self.parts) == 1:
                continue
            patterns = np.arange(len(part.values))
            for subset in patterns[part.loads >= least_size]:
                beliefs = tuple(part.beliefs[i] for i in members(subset))
                columns = start + patterns[patterns & subset == subset]
                if beliefs in latest:
                    pairs.append((columns, latest[beliefs]))
                latest[beliefs] = columns
        own, earlier = (_indicators([x[i] for x in pairs], len(self.values)) for i in (0, 1))
        return own - earlier

    def least(self, cost: FloatArray) -> float:
        """With all of each part's chance on its cheapest outcome."""
        return float(np.minimum.reduceat(cost, self.starts).sum())


def _split(part: Part, order: int) -> tuple[Any, FloatArray, FloatArray]:
    """The rows of a part's rates, its terms up to the order, and the values of its other terms."""
    if part.is_counted:
        basis = polynomial_basis(part.size, min(order, part.size))
        return basis, basis @ part.values, part.values - basis @ part.values @ basis
    is_low, terms = part.loads <= order, subset_sums(part.values, -1)
    return _rate_rows(part.size, order), terms[is_low], subset_sums(terms * ~is_low)


@functools.lru_cache(maxsize=16)
def _rate_rows(n_beliefs: int, order: int) -> Any:
    patterns = np.arange(1 << n_beliefs)
    sets = patterns[loads(n_beliefs) <= order]
    return _indicators([patterns[patterns & low == low] for low in sets], len(patterns))


def _indicators(rows: Sequence[IntArray], n_columns: int) -> Any:
    starts = np.cumsum([0, *map(len, rows)])
    columns = np.concatenate([np.empty(0, dtype=int), *rows])
    return sparse.csr_array((np.ones(len(columns)), columns, starts), (len(rows), n_columns))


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
        self._rows = sparse.vstack([programme.rates, programme.ties(programme.order + 1)], "csr")
        self._columns = self._rows.T
        self._rounding = 8 * np.spacing(np.abs(programme.values).max()) * len(programme.parts)
        self._method = self._quickest_method()

    @np.errstate(invalid="ignore", over="ignore")
    def extreme(self, like: FloatArray) -> Extreme:
        """The best or worst law with the same rates as `like`, checked by duality."""
        programme, rates = self._programme, self._rows @ like
        n_rates = len(programme.low_terms)
        rates[n_rates:] = 0
        # Chances are enlarged, so that the rarest rate clears the solver's tolerances.
        rarest = like[like > 0].min() ** min(programme.order / programme.parts[0].size, 1)
        scaling = 1 / max(rarest, 1e-5)
        for _ in range(2):
            law, duals = self._method.solve(scaling * rates)
            law = np.maximum(law, 0) / scaling
            residual = np.abs(self._rows @ law - rates)
            # Whatever the solver did, no law with these rates can cost less than this.
            dual_bound = duals @ rates + programme.least(self._cost - self._columns @ duals)
            drift = np.abs(duals) @ residual
            gap = abs(self._cost @ law - dual_bound) + drift + residual.max()
            if gap <= _WIDEST_GAP:
                benefit = programme.low_terms @ rates[:n_rates] + programme.high_terms @ law
                error = np.abs(programme.low_terms) @ residual[:n_rates] + self._scale * drift
                return Extreme(float(benefit), law, float(error + self._rounding))
            # Rounding in an old basis is the usual cause.
            self._method = _Highs(self._cost, self._rows)
        raise _failure(gap)

    def _quickest_method(self) -> Any:
        part, *others = self._programme.parts
        if others or part.is_counted or part.size < _WORTH_COMPILING:
            return _Highs(self._cost, self._rows)
        sets = np.flatnonzero(part.loads <= self._programme.order)
        if has_many_rates(part.size, self._programme.order):
            return InteriorPoint(self._cost, sets)
        from corrtom._theory.simplex import PatternSimplex

        return PatternSimplex(self._cost, sets)


def extreme_between(
    programme: Programme, rows: Any, low: FloatArray, high: FloatArray, sense: int
) -> Extreme:
    """The best or worst law whose rows' means lie between limits, checked by duality."""
    scale = float(np.abs(programme.values).max()) or 1.0
    cost = sense * programme.values / scale
    law, duals = _Highs(cost, rows).solve(low, high)
    law = np.maximum(law, 0)
    residual = np.maximum(low - rows @ law, rows @ law - high).max()
    dual_bound = np.minimum(duals * low, duals * high).sum() + programme.least(
        cost - rows.T @ duals
    )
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
        with clock("Solving") if self._model.getNumNz() > _QUICK_ENTRIES else nullcontext():
            self._model.run()
        solution = self._model.getSolution()
        return np.array(solution.col_value), np.array(solution.row_dual)
