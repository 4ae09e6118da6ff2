"""Theorem 2: can error rates up to some order certify a task?"""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import scipy

from corrtom._core import checks
from corrtom._core.conclusions import Conclusion
from corrtom._core.exceptions import InputError, undefined
from corrtom._core.progress import progress
from corrtom._core.results import Result
from corrtom._core.types import FloatArray
from corrtom._core.wording import counted, facts_text, number, paragraph, table_text
from corrtom._theory.benefits import checked_benefit, degree_of, mean_by_load
from corrtom._theory.counts import CountLaw, binomial, values_of
from corrtom._theory.patterns import members
from corrtom._theory.programme import GREATEST, LEAST, MAX_BELIEFS, Programme, Solver

_SHOWN_PATTERNS = 12
_ACCURACIES = np.arange(1, 50) / 50


class Witness(Result):
    """Two modules with the same error rates, of which one harms and one helps."""

    _glance = "accuracy harmful_benefit beneficial_benefit"

    accuracy: float
    harmful: FloatArray | CountLaw
    beneficial: FloatArray | CountLaw
    harmful_benefit: float
    beneficial_benefit: float

    def _tidy(self) -> pd.DataFrame:
        laws = values_of(self.harmful), values_of(self.beneficial)
        used = np.flatnonzero(np.maximum(*laws))
        if isinstance(self.harmful, CountLaw):
            wrong = [f"any {load}" if load else "none" for load in used]
        else:
            wrong = [" ".join(map(str, members(int(x)))) or "none" for x in used]
        return pd.DataFrame({"wrong": wrong, "harmful": laws[0][used], "beneficial": laws[1][used]})

    def _text(self) -> list[str]:
        rows = self._tidy().rename(columns={"wrong": "wrong beliefs"})
        table = table_text(rows.head(_SHOWN_PATTERNS))
        if len(rows) > _SHOWN_PATTERNS:
            table += f"\n  and {len(rows) - _SHOWN_PATTERNS:,} more"
        return [
            paragraph(
                f"Two modules with every belief right with probability {self.accuracy:.7g} have "
                f"benefits {number(self.harmful_benefit)} and {number(self.beneficial_benefit)}. "
                "Their error patterns have these probabilities:"
            ),
            table,
        ]


class Thm2Check(Result):
    """The result of `thm2_check`."""

    _glance = "certifiable degree order n_beliefs threshold window_low window_high"

    certifiable: bool
    degree: int
    order: int
    n_beliefs: int
    # The accuracy at which independent errors break even, and the window around it.
    threshold: float
    window_low: float
    window_high: float
    curve: pd.DataFrame
    witness: Witness | None

    def _tidy(self) -> pd.DataFrame:
        return self.curve

    def _rates(self) -> str:
        return "accuracy" if self.order == 1 else f"error rates up to order {self.order}"

    def _meaning(self) -> str:
        if self.certifiable:
            return Conclusion(
                "thm2_check.certifiable",
                f"Knowing a module's {self._rates()} always tells whether acting on it helps.",
            )
        return Conclusion(
            "thm2_check.not_certifiable",
            f"No rule that sees only a module's {self._rates()} is right for every module.",
        )

    def _text(self) -> list[str]:
        facts = {
            "certifiable": "yes" if self.certifiable else "no",
            "degree": f"{self.degree} (the most beliefs that interact)",
            "threshold": f"{self.threshold:.7g} for independent errors",
        }
        if self.witness is not None:
            digits = 3 + max(0, -math.floor(math.log10(self.window_high - self.window_low)))
            facts["undecidable"] = (
                f"accuracy {self.window_low:.{digits}f} to {self.window_high:.{digits}f}"
            )
        task = f"this task of {counted(self.n_beliefs, 'belief')}"
        title = f"Theorem 2: can {self._rates()} certify {task}?"
        witness = [] if self.witness is None else self.witness._text()
        return [title, facts_text(facts), paragraph(self._meaning()), *witness]


def thm2_check(benefit: Any, order: int = 1, *, accuracies: Any = None) -> Thm2Check:
    """Whether error rates up to `order` certify a task and, if not, two modules that prove it.

    At each accuracy a, `curve` has the least and greatest expected benefit over all laws whose
    rates up to that order are those of independent errors. The task is certifiable exactly when
    its Mobius `degree` is at most `order`. Otherwise lower < 0 < upper on a window, however
    narrow, and `witness` holds two laws from inside it.

    Parameters
    ----------
    benefit
        An array over up to 16 beliefs, or a `count_benefit`. All wrong must be below zero, and
        none wrong above.
    accuracies
        Where to compute the curve; by default 0.02, 0.04, ..., 0.98. They do not affect the verdict.

    Returns
    -------
    Thm2Check
        `certifiable`, `degree`, the window and the `witness`. `tidy` gives accuracy, lower, upper
        and independent.

    References
    ----------
    Beaumaster and Schrater (2026), arXiv:2610.19051, Theorem 2.

    Examples
    --------
    >>> import corrtom as ct
    >>> result = ct.thm2_check([1, 1, 1, -3])  # two beliefs, harmful only when both are wrong
    >>> result.certifiable, round(result.window_low, 3), round(result.window_high, 3)
    (False, 0.375, 0.75)
    """
    checked = checked_benefit(benefit, MAX_BELIEFS)
    by_load = mean_by_load(checked)
    count = len(by_load) - 1
    order = checks.whole_number("order", order, 1, count)
    grid = _ACCURACIES if accuracies is None else checks.probabilities("accuracies", accuracies)
    if not by_load[-1] < 0 < by_load[0]:
        raise InputError(
            "Theorem 2 needs a benefit above zero with no belief wrong and below zero with all "
            f"wrong; these are {by_load[0]:g} and {by_load[-1]:g}. Measure it against not acting."
        )

    def independent(accuracy: Any) -> Any:
        return binomial(count, 1 - accuracy) @ by_load

    threshold = sign_changes(independent)[-1]
    degree = degree_of(checked)
    centre = independent(grid)
    gap = _Gap(centre, centre)
    if degree > order:
        gap = _gap(Programme.of(checked, order), grid, threshold)
    limits = {"lower": np.minimum(gap.lower, centre), "upper": np.maximum(gap.upper, centre)}
    return Thm2Check(
        certifiable=degree <= order,
        degree=degree,
        order=order,
        n_beliefs=count,
        threshold=threshold,
        window_low=gap.window_low,
        window_high=gap.window_high,
        curve=pd.DataFrame({"accuracy": grid, **limits, "independent": centre}),
        witness=gap.witness,
        notes=gap.notes,
    )


class _Gap(NamedTuple):
    """L(a) and U(a) on a grid, and the window in which zero lies between them."""

    lower: FloatArray
    upper: FloatArray
    window_low: float = math.nan
    window_high: float = math.nan
    witness: Witness | None = None
    notes: tuple[str, ...] = ()


def _gap(programme: Programme, grid: FloatArray, threshold: float) -> _Gap:
    least = _Curve(programme, LEAST, grid, threshold)
    most = _Curve(programme, GREATEST, grid, threshold)
    witness = _witness(programme, threshold, least, most)
    if witness is None:
        message = "The window is narrower than numerical precision, so there is no witness."
        return _Gap(least.curve, most.curve, notes=(undefined(message),))
    return _Gap(least.curve, most.curve, most.crossing(), least.crossing(), witness)


def sign_changes(function: Callable[[Any], Any]) -> list[float]:
    """The accuracies, ascending, at which a vectorised function turns negative or stops being so."""
    grid = np.linspace(0, 1, 201)
    is_negative = function(grid) < 0
    steps = np.flatnonzero(np.diff(is_negative))
    return [_root(function, grid[i], grid[i + 1]) for i in steps]


def _root(
    function: Callable[[float], float], start: float, end: float, step: float = 1e-16
) -> float:
    if function(start) * function(end) > 0:  # a root at one end, which rounding moved
        return float(min(start, end, key=lambda accuracy: abs(function(accuracy))))
    return float(scipy.optimize.brentq(function, start, end, xtol=step, maxiter=500))


class _Curve:
    """L(a) or U(a): its values on a grid, and its extreme law at the threshold."""

    def __init__(
        self, programme: Programme, sense: int, grid: FloatArray, threshold: float
    ) -> None:
        self._programme = programme
        self._sense = sense
        self._solver = Solver(programme, sense)
        self._threshold = threshold
        self._known = {0.0: float(programme.values[-1]), 1.0: float(programme.values[0])}
        # In order, so that each solve starts from its neighbour's basis.
        for accuracy in progress(sorted({*grid.tolist(), threshold}), "solving"):
            if accuracy == threshold:
                self.at_threshold = self._solve(accuracy)
                self._known[accuracy] = self.at_threshold.benefit
            self._value(accuracy)
        self.curve = np.array([self._known[accuracy] for accuracy in grid.tolist()])

    def crossing(self) -> float:
        """The end of the window: where L reaches zero above the threshold, or U below it."""
        outward = sorted(self._known, reverse=self._sense == GREATEST)
        outward = outward[outward.index(self._threshold) :]
        end = next(i for i, a in enumerate(outward) if self._sense * self._known[a] >= 0)
        size = abs(self.at_threshold.benefit) / np.ptp(self._programme.values)
        return _root(self._value, outward[end - 1], outward[end], 1e-7 * size)

    def _value(self, accuracy: float) -> float:
        if accuracy not in self._known:
            self._known[accuracy] = self._solve(accuracy).benefit
        return self._known[accuracy]

    def _solve(self, accuracy: float) -> Any:
        programme = self._programme
        return self._solver.extreme(programme.independent(accuracy), programme.scaling(accuracy))


def _witness(
    programme: Programme, accuracy: float, least: _Curve, greatest: _Curve
) -> Witness | None:
    """The extreme laws, if their own probabilities put them clear of zero on either side."""
    low, high = least.at_threshold, greatest.at_threshold
    harm, help_ = (math.fsum(programme.values * side.law) for side in (low, high))
    if harm >= -2 * low.error or help_ <= 2 * high.error:
        return None
    harmful, beneficial = (
        CountLaw(probabilities=side.law, n_beliefs=programme.n_beliefs)
        if programme.is_counted
        else side.law
        for side in (low, high)
    )
    return Witness(
        accuracy=accuracy,
        harmful=harmful,
        beneficial=beneficial,
        harmful_benefit=harm,
        beneficial_benefit=help_,
    )
