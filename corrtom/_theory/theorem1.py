"""Theorem 1 and Corollary 1: which way dependence moves the benefit, and the threshold."""

import itertools
import math
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from corrtom._core.exceptions import InputError
from corrtom._core.results import Result
from corrtom._core.types import FloatArray
from corrtom._core.wording import facts_text, number, paragraph
from corrtom._theory.association import associated
from corrtom._theory.benefits import (
    Modularity,
    checked_benefit,
    mean_by_load,
    modularity,
    tolerance,
)
from corrtom._theory.counts import CountBenefit, binomial, values_of
from corrtom._theory.laws import BenefitAndLaw, matched
from corrtom._theory.theorem2 import sign_changes

_Ranges = tuple[tuple[float, float], ...]
_ANSWERS = {True: "yes", False: "no", None: "cannot be decided"}


class _SignCheck(Result):
    # None: association cannot be decided for this law.
    premises_hold: bool | None
    # None: the benefit is neither supermodular nor submodular, so no direction is predicted.
    conclusion_holds: bool | None
    associated: bool | None
    modularity: str

    def _facts(self) -> dict[str, str]:
        conclusion = self.conclusion_holds
        return {
            "errors associated": _ANSWERS[self.associated],
            "benefit": self.modularity.replace("neither", "neither super- nor submodular"),
            "premises hold": _ANSWERS[self.premises_hold],
            "conclusion holds": "none is drawn" if conclusion is None else _ANSWERS[conclusion],
        }


class Thm1Check(_SignCheck):
    """The result of `thm1_check`; `estimate` is `expected` less `independent`."""

    _glance = "estimate premises_hold conclusion_holds associated modularity expected independent"

    estimate: float
    expected: float
    independent: float

    def _text(self) -> list[str]:
        return [
            "Theorem 1: associated errors help where damage overlaps, and hurt where it compounds",
            facts_text(self._facts()),
            paragraph(
                f"The benefit is {number(self.expected)} under this law, and "
                f"{number(self.independent)} under independent errors at the same rates."
            ),
        ]


class Cor1Check(_SignCheck):
    """The result of `cor1_check`."""

    _glance = "premises_hold conclusion_holds associated modularity threshold threshold_independent"

    threshold: float
    threshold_independent: float
    # Ranges of accuracy, each (low, high), on which the accuracy rule decides wrongly.
    approves_harm: _Ranges
    rejects_benefit: _Ranges

    def _tidy(self) -> pd.DataFrame:
        rows = [("approves_harm", *span) for span in self.approves_harm]
        rows += [("rejects_benefit", *span) for span in self.rejects_benefit]
        return pd.DataFrame(rows, columns=["term", "accuracy_low", "accuracy_high"])

    def _text(self) -> list[str]:
        thresholds = f"{self.threshold:.4f}; {self.threshold_independent:.4f} if independent"
        mistakes = [
            f"{term.replace('_', ' ')} from accuracy {low:.4f} to {high:.4f}"
            for term, low, high in self._tidy().itertuples(index=False)
        ]
        outcome = " and ".join(mistakes) or "decides rightly at every accuracy"
        return [
            "Corollary 1: the accuracy threshold under associated errors",
            facts_text(self._facts() | {"threshold": thresholds}),
            paragraph(f"A rule that acts above the independent threshold {outcome}."),
        ]


def thm1_check(benefit: Any, law: Any) -> Thm1Check:
    """Set a law's benefit against that of independent errors at the same rates.

    The premises are associated errors and a super- or submodular benefit. The conclusion is that
    dependence does not lower the first kind, nor raise the second.

    Returns
    -------
    Thm1Check
        `estimate` is the `expected` benefit less the `independent` one. `premises_hold` is None
        where association cannot be decided, and `conclusion_holds` where no direction is predicted.

    References
    ----------
    Beaumaster and Schrater (2026), arXiv:2610.19051, Theorem 1.

    Examples
    --------
    >>> import corrtom as ct
    >>> result = ct.thm1_check(ct.unit_benefit([[0, 1]], fails="all"), ct.shared_law(0.2, [0, 0]))
    >>> result.premises_hold, result.conclusion_holds, round(result.estimate, 2)
    (True, True, -0.16)
    """
    pair = matched(benefit, law)
    expected, independent = pair.expected(), pair.if_independent()
    gain, rounding = expected - independent, tolerance(values_of(pair.benefit))
    return Thm1Check(
        **_verdicts(modularity(pair.benefit), associated(pair.law), gain, rounding),
        estimate=gain,
        expected=expected,
        independent=independent,
    )


def cor1_check(benefit: Any, law_at_accuracy: Callable[[float], Any]) -> Cor1Check:
    """The accuracies at which a threshold set on independent errors approves harm or rejects benefit.

    `law_at_accuracy(a)` gives the module's law when every belief is right with probability a. A
    threshold is the highest accuracy at which acting hurts, and 0 if it never does. Signs are
    scanned at steps of 0.005 and then refined; association is checked at steps of 0.05.

    Returns
    -------
    Cor1Check
        `threshold` and `threshold_independent`, and the ranges of accuracy on which the second
        `approves_harm` or `rejects_benefit`, which `tidy` lists.

    References
    ----------
    Beaumaster and Schrater (2026), arXiv:2610.19051, Corollary 1.

    Examples
    --------
    >>> import corrtom as ct
    >>> result = ct.cor1_check([1, 1, 1, -3], lambda a: ct.shared_law(1 - a, [0, 0]))
    >>> [(round(low, 3), round(high, 3)) for low, high in result.approves_harm]
    [(0.5, 0.75)]
    """
    checked = checked_benefit(benefit)
    by_load = mean_by_load(checked)
    if not callable(law_at_accuracy):
        raise InputError("law_at_accuracy must be a function from an accuracy to an error law.")

    def at(accuracy: float) -> BenefitAndLaw:
        return _at_accuracy(checked, law_at_accuracy(float(accuracy)), accuracy)

    def dependent(accuracy: float) -> float:
        return at(accuracy).expected()

    def independent(accuracy: float) -> float:
        return math.fsum(by_load * binomial(len(by_load) - 1, 1 - accuracy))

    threshold, cutoff = _threshold(dependent), _threshold(independent)
    edges = sorted({0.0, cutoff, 1.0, *sign_changes(np.vectorize(dependent))})
    spans = [span for span in itertools.pairwise(edges) if span[1] - span[0] > 1e-9]
    answers = {associated(at(accuracy).law) for accuracy in np.arange(1, 20) / 20}
    is_associated = False if False in answers else None if None in answers else True
    return Cor1Check(
        **_verdicts(modularity(checked), is_associated, cutoff - threshold, 1e-8),
        threshold=threshold,
        threshold_independent=cutoff,
        approves_harm=tuple(s for s in spans if s[0] >= cutoff and dependent(sum(s) / 2) < 0),
        rejects_benefit=tuple(s for s in spans if s[1] <= cutoff and dependent(sum(s) / 2) > 0),
    )


def _at_accuracy(benefit: FloatArray | CountBenefit, law: Any, accuracy: float) -> BenefitAndLaw:
    pair = matched(benefit, law)
    rates = pair.error_rates
    if np.abs(rates - (1 - accuracy)).max() > 1e-7:
        raise InputError(
            f"law_at_accuracy({accuracy:g}) must make every belief wrong with probability "
            f"{1 - accuracy:g}, but its error rates run from {rates.min():g} to {rates.max():g}."
        )
    return pair


def _threshold(benefit_at: Callable[[float], float]) -> float:
    return 1.0 if benefit_at(1.0) < 0 else max(sign_changes(np.vectorize(benefit_at)), default=0.0)


def _verdicts(
    shape: Modularity, is_associated: bool | None, gain: float, rounding: float
) -> dict[str, Any]:
    """`gain` is how much dependence helps, which overlap keeps from being negative."""
    has_direction = shape.kind != "neither"
    is_against = (shape.supermodular and gain < -rounding) or (shape.submodular and gain > rounding)
    return {
        "premises_hold": has_direction and is_associated,
        "conclusion_holds": not is_against if has_direction else None,
        "associated": is_associated,
        "modularity": shape.kind,
    }
