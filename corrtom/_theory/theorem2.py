"""Theorem 2: can error rates up to some order certify a task?"""

import functools
import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import scipy

from corrtom._core import checks
from corrtom._core.conclusions import Conclusion
from corrtom._core.exceptions import InputError, undefined, unreliable
from corrtom._core.progress import progress
from corrtom._core.results import Result
from corrtom._core.types import FloatArray
from corrtom._core.wording import counted, facts_text, number, paragraph, shortened_text, table_text
from corrtom._theory.benefits import checked_benefit
from corrtom._theory.counts import CountLaw
from corrtom._theory.laws import Law, in_form_of
from corrtom._theory.patterns import members
from corrtom._theory.programme import GREATEST, LEAST
from corrtom._theory.ranges import RangeEnd, Reached
from corrtom._theory.rounding import (
    checked_tolerance,
    degree_within,
    rounding_note,
    suspected_rounding,
)
from corrtom._theory.sparse_benefits import SparseBenefit, expected, if_independent, value_bounds
from corrtom._theory.sparse_laws import SparseLaw, count_chances, sparse_law

_SHOWN_PATTERNS = 12
_DECIMALS = 12
_ACCURACIES = np.arange(1, 50) / 50
_FEW_ACCURACIES = np.arange(1, 10) / 10
# Of the window's ends, roughly as a share of its width.
_PRECISION, _SLOW_PRECISION = 1e-7, 1e-4
_NO_WINDOW = (math.nan, math.nan)


class Witness(Result):
    """Two modules with the same error rates, of which one harms and one helps."""

    _glance = "accuracy harmful_benefit beneficial_benefit"

    accuracy: float
    harmful: Law
    beneficial: Law
    harmful_benefit: float
    beneficial_benefit: float
    # For sparse laws, the sets of beliefs whose numbers wrong are shown.
    _sets: tuple[tuple[int, ...], ...] = ()

    def _tidy(self) -> pd.DataFrame:
        laws: Any = self.harmful, self.beneficial
        if isinstance(self.harmful, SparseLaw):
            rows = [row for beliefs in self._sets for row in _numbers_wrong(laws, beliefs)]
            return pd.DataFrame(rows, columns=["wrong", "harmful", "beneficial"])
        is_counted = isinstance(self.harmful, CountLaw)
        chances = np.array([law.probabilities for law in laws] if is_counted else laws)
        used = np.flatnonzero(chances.any(axis=0))
        names = (f"any {x}" if is_counted else _listed(members(x)) for x in used)
        wrong = [name if x else "none" for x, name in zip(used, names, strict=True)]
        harmful, beneficial = chances[:, used]
        return pd.DataFrame({"wrong": wrong, "harmful": harmful, "beneficial": beneficial})

    def _text(self) -> list[str]:
        rows = self._tidy().rename(columns={"wrong": "wrong beliefs"})
        rows["wrong beliefs"] = rows["wrong beliefs"].map(lambda text: shortened_text(text, 50))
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

    _glance = "certifiable degree order n_beliefs threshold window_low window_high exact"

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
    # Whether modules reach the curve's lower and upper. If not, the true window lies between the
    # one above and the inner one.
    exact: bool = True
    inner_window_low: float = math.nan
    inner_window_high: float = math.nan
    # The most that the terms ignored as within the tolerance add to any module's benefit.
    hidden: float = 0.0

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
            facts["undecidable"] = _window_text(self.inner_window_low, self.inner_window_high)
        meaning = self._meaning()
        if not self.exact:
            facts["at the widest"] = _window_text(self.window_low, self.window_high)
            meaning += (
                " The task is too entangled at this order for an exact curve. Modules were found that "
                "reach the inner range, and none can pass the outer one."
            )
        task = f"this task of {counted(self.n_beliefs, 'belief')}"
        title = f"Theorem 2: can {self._rates()} certify {task}?"
        witness = [] if self.witness is None else self.witness._text()
        return [title, facts_text(facts), paragraph(meaning), *witness]


def thm2_check(
    benefit: Any, order: int = 1, *, accuracies: Any = None, tolerance: float | None = None
) -> Thm2Check:
    """Whether error rates up to `order` certify a task and, if not, two modules that prove it.

    At each accuracy a, `curve` has the least and greatest expected benefit over all laws whose
    rates up to that order are those of independent errors. The task is certifiable exactly when
    its Mobius `degree` is at most `order`. Otherwise lower < 0 < upper on a window, however
    narrow, and `witness` holds two laws from inside it.

    Parameters
    ----------
    benefit
        An array, a `count_benefit` or a sparse benefit. All wrong must be below zero, and none wrong
        above.
    order
        The rates are those of every set of up to so many beliefs.
    accuracies
        Where to compute the curve; an empty list skips it, and leaves the verdict, window and
        witness. By default 0.02, 0.04, ..., 0.98, or 0.1, 0.2, ..., 0.9 for a programme of over
        1,000 rates, a full array of over 16 beliefs, or an inexact curve on over 500.
    tolerance
        How far each value of the benefit may be off. Terms that errors of that size could have made
        do not count toward the degree.

    Returns
    -------
    Thm2Check
        `certifiable`, `degree`, the window and the `witness`. `tidy` gives accuracy, lower, upper,
        independent, inner_lower and inner_upper. Where the curve is not `exact`, lower, upper and the
        window are bounds from outside, and the inner ones are what modules were found to reach.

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
    checked = checked_benefit(benefit)
    order = checks.whole_number("order", order, 1, checked.n_beliefs)
    grid = _checked_grid(accuracies)
    none_wrong, all_wrong = if_independent(checked, [0.0, 1.0])
    if not all_wrong < 0 < none_wrong:
        raise InputError(
            "Theorem 2 needs a benefit above zero with no belief wrong and below zero with all "
            f"wrong; these are {none_wrong:g} and {all_wrong:g}. Measure it against not acting."
        )
    threshold = sign_changes(lambda accuracy: if_independent(checked, 1 - accuracy))[-1]
    degree, hidden = degree_within(checked, checked_tolerance(tolerance))
    notes = _rounding_notes(checked, order, degree) if tolerance is None else ()
    if hidden:
        notes += (
            "Terms that are within the tolerance do not count toward the degree. They add at most "
            f"{hidden:.2g} to any module's benefit, or take that from it.",
        )
    gap = _Gap(_curve(checked, _ACCURACIES if grid is None else grid))
    if degree > order:
        gap = _gap(benefit, order, grid, threshold)
    return Thm2Check(
        certifiable=degree <= order,
        degree=degree,
        order=order,
        n_beliefs=checked.n_beliefs,
        threshold=threshold,
        window_low=gap.outer_window[0],
        window_high=gap.outer_window[1],
        curve=gap.curve,
        witness=gap.witness,
        exact=gap.is_exact,
        inner_window_low=gap.inner_window[0],
        inner_window_high=gap.inner_window[1],
        hidden=hidden,
        notes=notes + _witness_notes(gap.witness, tolerance) if degree > order else notes,
    )


def _checked_grid(accuracies: Any) -> FloatArray | None:
    if accuracies is None:
        return None
    return checks.probabilities("accuracies", accuracies) if np.size(accuracies) else np.empty(0)


def _rounding_notes(benefit: SparseBenefit, order: int, degree: int) -> tuple[str, ...]:
    rounding, is_evident = suspected_rounding(benefit)
    lower = degree_within(benefit, rounding).degree if rounding else degree
    if lower <= order < degree or (lower < degree and is_evident):
        verdict = "certifiable" if lower <= order else "still not certifiable"
        return (rounding_note(rounding, f"the degree is then {lower}, and the task {verdict}"),)
    return ()


def _witness_notes(witness: Witness | None, tolerance: float | None) -> tuple[str, ...]:
    if witness is None:
        return (
            undefined("The window is narrower than numerical precision, so there is no witness."),
        )
    if min(-witness.harmful_benefit, witness.beneficial_benefit) <= (tolerance or 0):
        return (unreliable("A benefit of the witness is within the tolerance of zero."),)
    return ()


class _Gap(NamedTuple):
    """L(a) and U(a) on a grid, and the window in which zero lies between them."""

    curve: pd.DataFrame
    is_exact: bool = True
    outer_window: tuple[float, float] = _NO_WINDOW
    inner_window: tuple[float, float] = _NO_WINDOW
    witness: Witness | None = None


def _gap(given: Any, order: int, grid: FloatArray | None, threshold: float) -> _Gap:
    benefit = checked_benefit(given)
    like = sparse_law(np.zeros(benefit.n_beliefs))
    ends = [RangeEnd(benefit, order, sense, like) for sense in (LEAST, GREATEST)]
    if grid is None:
        grid = _FEW_ACCURACIES if ends[0].is_slow else _ACCURACIES
    precision = _SLOW_PRECISION if ends[0].is_slow else _PRECISION
    traced = functools.partial(_Curve, benefit, grid, threshold, precision)
    inner = outer = [traced(end.inner, end.sense) for end in ends]
    if not (is_exact := ends[0].is_exact):
        outer = [traced(end.outer, end.sense) for end in ends]
    window = inner[1].crossing, inner[0].crossing
    outer_window = min(outer[1].crossing, window[0]), max(outer[0].crossing, window[1])
    witness = _witness(given, inner, threshold)
    if witness is None or _is_lopsided(witness):
        witness = _witness(given, inner, sum(window) / 2) or witness
    if witness is None:
        window, outer_window = _NO_WINDOW, _NO_WINDOW if is_exact else outer_window
    curve = _curve(benefit, grid, *(side.values for side in (*inner, *outer)))
    return _Gap(curve, is_exact, outer_window, window, witness)


def _curve(benefit: SparseBenefit, grid: FloatArray, *sides: FloatArray) -> pd.DataFrame:
    """From the inner lower and upper, and then the outer, where they differ from the centre."""
    centre = if_independent(benefit, 1 - grid)
    lower = np.minimum.accumulate([centre, *(sides[::2] or [centre] * 2)])
    upper = np.maximum.accumulate([centre, *(sides[1::2] or [centre] * 2)])
    outer = {"accuracy": grid, "lower": lower[2], "upper": upper[2], "independent": centre}
    return pd.DataFrame(outer | {"inner_lower": lower[1], "inner_upper": upper[1]})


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
    """L(a) or U(a), or a bound on it: its values on a grid, and where it crosses zero."""

    def __init__(
        self,
        benefit: SparseBenefit,
        grid: FloatArray,
        threshold: float,
        precision: float,
        solve: Callable[[SparseLaw], Reached],
        sense: int,
    ) -> None:
        self._benefit, self._solve, self._precision = benefit, solve, precision
        self._known: dict[float, Reached] = {}
        accuracies = sorted({0.0, *grid.tolist(), threshold, 1.0})
        # In order, so that each solve starts from its neighbour's basis.
        for accuracy in progress(accuracies, "not certifiable; solving for the curve"):
            self.at(accuracy)
        self.values = np.array([self.at(accuracy).benefit for accuracy in grid.tolist()])
        self.crossing = self._crossing(accuracies[::sense], sense, threshold)

    def at(self, accuracy: float) -> Reached:
        if accuracy not in self._known:
            law = sparse_law(np.full(self._benefit.n_beliefs, 1 - accuracy))
            is_certain = accuracy in (0, 1)
            found = Reached(expected(self._benefit, law), law) if is_certain else self._solve(law)
            self._known[accuracy] = found
        return self._known[accuracy]

    def _crossing(self, outward: list[float], sense: int, threshold: float) -> float:
        """The end of the window: where L reaches zero above the threshold, or U below it."""
        outward = outward[outward.index(threshold) :]
        end = next(i for i, a in enumerate(outward) if sense * self.at(a).benefit >= 0)
        if end == 0:
            return threshold
        step = (
            self._precision * abs(self.at(threshold).benefit) / np.ptp(value_bounds(self._benefit))
        )
        return _root(lambda a: self.at(a).benefit, outward[end - 1], outward[end], step)


def _witness(given: Any, sides: list[_Curve], accuracy: float) -> Witness | None:
    """The extreme laws, if their own probabilities put them clear of zero on either side."""
    benefit = checked_benefit(given)
    low, high = (side.at(accuracy) for side in sides)
    harm, help_ = expected(benefit, low.law), expected(benefit, high.law)
    if harm >= -2 * low.error or help_ <= 2 * high.error:
        return None
    sets = benefit.units if given is benefit else low.law.blocks
    return Witness(
        accuracy=accuracy,
        harmful=in_form_of(given, low.law),
        beneficial=in_form_of(given, high.law),
        harmful_benefit=harm,
        beneficial_benefit=help_,
        _sets=tuple(part.beliefs for part in sets if part.size > 1),
    )


def _is_lopsided(witness: Witness) -> bool:
    """Whether one sign would take far more sampling to confirm than the other."""
    smaller, larger = sorted([-witness.harmful_benefit, witness.beneficial_benefit])
    return smaller < larger / 20


def _numbers_wrong(laws: Any, beliefs: tuple[int, ...]) -> list[tuple[Any, ...]]:
    """The chance under each law of each number wrong that either of them allows."""
    chances = np.array([count_chances(law, beliefs) for law in laws]).round(_DECIMALS)
    used = np.flatnonzero(chances.any(axis=0))
    return [(f"{load} of ({_listed(beliefs)})", *chances[:, load]) for load in used]


def _listed(beliefs: tuple[int, ...]) -> str:
    return " ".join(map(str, beliefs))


def _window_text(low: float, high: float) -> str:
    digits = 3 + max(0, -math.floor(math.log10(max(high - low, 1e-13))))
    return f"accuracy {low:.{digits}f} to {high:.{digits}f}"
