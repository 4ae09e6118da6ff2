"""Theorem 1 and Corollary 1: which way dependence moves the benefit, and the threshold."""

import itertools
import math
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from corrtom._core.exceptions import InputError, unreliable
from corrtom._core.progress import clocked
from corrtom._core.results import Result
from corrtom._core.types import Seed
from corrtom._core.wording import estimate_text, facts_text, listing, number, paragraph, sample_text
from corrtom._intervals.resampling import Resampling
from corrtom._tables.long import as_errors
from corrtom._theory.association import all_hold, associated
from corrtom._theory.benefits import checked_benefit
from corrtom._theory.episodes import Episodes, is_table
from corrtom._theory.laws import checked_law
from corrtom._theory.modularity import Modularity, modularity
from corrtom._theory.sampled_gap import error_rates, gap_interval, opposed
from corrtom._theory.sparse_benefits import SparseBenefit, expected, if_independent, negligible
from corrtom._theory.sparse_laws import SparseLaw, sparse_law
from corrtom._theory.theorem2 import sign_changes

_Ranges = tuple[tuple[float, float], ...]
_ANSWERS = {True: "yes", False: "no", None: "cannot be decided"}
_ONE_RATE = (
    "Counts do not say which beliefs were wrong, so all are taken to have one rate. Independent "
    "beliefs with unequal rates can give such counts too. To tell, pass each one's errors."
)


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

    _glance = """
        estimate premises_hold conclusion_holds associated modularity expected independent
        conf_low conf_high n_targets n_clusters confidence_level
    """

    estimate: float
    expected: float
    independent: float
    # From a table; otherwise NaN and 0.
    conf_low: float = math.nan
    conf_high: float = math.nan
    n_targets: int = 0
    n_clusters: int = 0
    confidence_level: float = math.nan
    # The two readers whose errors most clearly avoid each other, if any do.
    opposed: tuple[Any, ...] = ()
    _beliefs: tuple[Any, ...] = ()

    def _text(self) -> list[str]:
        facts, source = self._facts(), "table" if self.n_targets else "law"
        meaning = (
            f"The benefit is {number(self.expected)} under this {source}, and "
            f"{number(self.independent)} under independent errors at the same rates."
        )
        if self.n_targets:
            facts = {name: "plausible" if x == "yes" else x for name, x in facts.items()}
            if self.opposed:
                facts["errors opposed"] = listing(self.opposed)
            facts["gap"] = estimate_text(self)
            facts["targets"] = sample_text(self.n_targets, self.n_clusters)
            facts["beliefs"] = (
                f"{listing(self._beliefs)}, in that order"
                if self._beliefs
                else "taken to have one rate"
            )
            meaning += " A sample can contradict association, but cannot prove it."
        elif self.associated is False:
            meaning += (
                " The law is taken as exact. If it was measured, pass the error table itself."
            )
        return [
            "Theorem 1: associated errors help where damage overlaps, and hurt where it compounds",
            facts_text(facts),
            paragraph(meaning),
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


def thm1_check(
    benefit: Any,
    law: Any,
    *,
    tolerance: float | None = None,
    rng: Seed = None,
    n_resamples: int = 2000,
    confidence_level: float = 0.95,
    readers: Any = None,
) -> Thm1Check:
    """Set a law's benefit against that of independent errors at the same rates.

    The premises are associated errors and a super- or submodular benefit. The conclusion is that
    dependence does not lower the first kind, nor raise the second.

    Parameters
    ----------
    benefit, readers
        As in `benefit_bounds`.
    law
        Any law, which is taken as exact. Or an error table: then association and the conclusion
        fail only where the data contradict them at `confidence_level`.
    tolerance
        How far each value of the benefit may be off, as in `modularity`.
    rng, n_resamples, confidence_level
        For a table.

    Returns
    -------
    Thm1Check
        `estimate` is the `expected` benefit less the `independent` one, with an interval if it is a
        table's. `premises_hold` is None where association cannot be decided, and `conclusion_holds`
        where no direction is predicted.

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
    settings = Resampling.checked(n_resamples, confidence_level, rng)
    checked = checked_benefit(benefit)
    shape = modularity(checked, tolerance=tolerance)
    slack = _slack(checked, shape, tolerance)
    if is_table(law, readers):
        episodes = Episodes.of(as_errors(law), benefit, readers)
        return _of_table(checked, shape, slack, episodes, settings)
    exact = checked_law(law, checked.n_beliefs)
    mean, independent = expected(checked, exact), expected(checked, sparse_law(exact.error_rates))
    gap = mean - independent
    return Thm1Check(
        **_verdicts(shape, associated(exact), _is_against(shape, gap - slack, gap + slack)),
        estimate=gap,
        expected=mean,
        independent=independent,
        notes=shape.notes,
    )


@clocked("Testing the table")
def _of_table(
    benefit: SparseBenefit,
    shape: Modularity,
    slack: float,
    episodes: Episodes,
    settings: Resampling,
) -> Thm1Check:
    """A gap against the theorem contradicts association too, so it has half of the test's level."""
    gap = gap_interval(benefit, episodes, settings)
    is_against = _is_against(shape, gap.conf_low - slack, gap.conf_high + slack)
    pair = opposed(episodes, benefit.n_beliefs, settings.tail)
    is_plausible = pair is None and not is_against
    doubt = () if is_plausible or episodes.readers else (unreliable(_ONE_RATE),)
    return Thm1Check(
        **_verdicts(shape, is_plausible, is_against),
        **gap._asdict(),
        **episodes.fields(settings),
        expected=float(episodes.benefits(benefit).mean()),
        independent=expected(benefit, sparse_law(error_rates(episodes, benefit.n_beliefs))),
        opposed=pair or (),
        _beliefs=episodes.readers,
        notes=shape.notes + episodes.notes + doubt,
    )


def cor1_check(
    benefit: Any, law_at_accuracy: Callable[[float], Any], *, tolerance: float | None = None
) -> Cor1Check:
    """The accuracies at which a threshold set on independent errors approves harm or rejects benefit.

    A threshold is the highest accuracy at which acting hurts, and 0 if it never does. Signs are
    scanned at steps of 0.005 and then refined; association is checked at steps of 0.05.

    Parameters
    ----------
    benefit, tolerance
        As in `modularity`.
    law_at_accuracy
        Gives the module's law when every belief is right with the probability that it is passed.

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
    if not callable(law_at_accuracy):
        raise InputError("law_at_accuracy must be a function from an accuracy to an error law.")

    def at(accuracy: float) -> SparseLaw:
        return _at_accuracy(
            checked_law(law_at_accuracy(float(accuracy)), checked.n_beliefs), accuracy
        )

    def dependent(accuracy: float) -> float:
        return expected(checked, at(accuracy))

    def independent(accuracy: float) -> float:
        return float(if_independent(checked, 1 - accuracy))

    threshold, cutoff = _threshold(dependent), _threshold(independent)
    edges = sorted({0.0, cutoff, 1.0, *sign_changes(np.vectorize(dependent))})
    spans = [span for span in itertools.pairwise(edges) if span[1] - span[0] > 1e-9]
    is_associated = all_hold([associated(at(accuracy)) for accuracy in np.arange(1, 20) / 20])
    shape, between = modularity(checked, tolerance=tolerance), (threshold + cutoff) / 2
    is_real = abs(dependent(between) - independent(between)) > _slack(checked, shape, tolerance)
    gain = cutoff - threshold
    return Cor1Check(
        **_verdicts(shape, is_associated, is_real and _is_against(shape, gain - 1e-8, gain + 1e-8)),
        notes=shape.notes,
        threshold=threshold,
        threshold_independent=cutoff,
        approves_harm=tuple(s for s in spans if s[0] >= cutoff and dependent(sum(s) / 2) < 0),
        rejects_benefit=tuple(s for s in spans if s[1] <= cutoff and dependent(sum(s) / 2) > 0),
    )


def _at_accuracy(law: SparseLaw, accuracy: float) -> SparseLaw:
    rates = law.error_rates
    if np.abs(rates - (1 - accuracy)).max() > 1e-7:
        raise InputError(
            f"law_at_accuracy({accuracy:g}) must make every belief wrong with probability "
            f"{1 - accuracy:g}, but its error rates run from {rates.min():g} to {rates.max():g}."
        )
    return law


def _threshold(benefit_at: Callable[[float], float]) -> float:
    return 1.0 if benefit_at(1.0) < 0 else max(sign_changes(np.vectorize(benefit_at)), default=0.0)


def _slack(benefit: SparseBenefit, shape: Modularity, tolerance: float | None) -> float:
    """How far against the theorem a gap may be through errors in the benefit's values."""
    return negligible(benefit) + max(2 * (tolerance or 0), shape.hidden)


def _is_against(shape: Modularity, low: float, high: float) -> bool:
    """Given limits on how much dependence helps, which overlap keeps from being negative."""
    return bool((shape.supermodular and high < 0) or (shape.submodular and low > 0))


def _verdicts(shape: Modularity, is_associated: bool | None, is_against: bool) -> dict[str, Any]:
    has_direction = shape.kind != "neither"
    return {
        "premises_hold": has_direction and is_associated,
        "conclusion_holds": not is_against if has_direction else None,
        "associated": is_associated,
        "modularity": shape.kind,
    }
