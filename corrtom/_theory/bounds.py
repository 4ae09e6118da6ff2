"""What a module's error rates prove about its benefit."""

import math
from typing import Any

import numpy as np
import pandas as pd

from corrtom._core import checks
from corrtom._core.conclusions import Conclusion
from corrtom._core.results import Result
from corrtom._core.types import FloatArray, Seed
from corrtom._core.wording import (
    estimate_text,
    facts_text,
    listing,
    number,
    paragraph,
    sample_text,
    span,
)
from corrtom._intervals.resampling import Resampling
from corrtom._tables.long import as_errors
from corrtom._tables.table import ErrorTable
from corrtom._theory.benefits import checked_benefit, degree_of, mean_by_load
from corrtom._theory.counts import CountBenefit, CountLaw, values_of
from corrtom._theory.episodes import Episodes
from corrtom._theory.laws import left_out_notes, matched
from corrtom._theory.programme import (
    GREATEST,
    LEAST,
    MAX_BELIEFS,
    Extreme,
    Programme,
    Solver,
    extreme_between,
)


class BenefitBounds(Result):
    """The result of `benefit_bounds`."""

    _glance = """
        estimate lower upper verdict order conf_low conf_high n_targets n_clusters confidence_level
    """

    estimate: float
    lower: float
    upper: float
    verdict: str
    order: int
    # Laws that attain the bounds.
    lower_law: FloatArray | CountLaw
    upper_law: FloatArray | CountLaw
    # From a table, an interval for `estimate`: the measured module's own benefit. Otherwise NaN.
    conf_low: float = math.nan
    conf_high: float = math.nan
    n_targets: int = 0
    n_clusters: int = 0
    confidence_level: float = math.nan
    # The readers that stand for beliefs 0, 1, ..., where their order matters.
    _beliefs: tuple[Any, ...] = ()

    def _meaning(self) -> str:
        if self.verdict == "act":
            return Conclusion("benefit_bounds.act", "Every module with these rates helps.")
        if self.verdict == "defer":
            return Conclusion("benefit_bounds.defer", "No module with these rates helps.")
        if self.n_targets:
            return "These data do not show that every module with these rates helps, or that none does."
        return Conclusion(
            "benefit_bounds.both", "Some modules with these rates help and some do not."
        )

    def _text(self) -> list[str]:
        facts = {"range": span(self.lower, self.upper)}
        if self.n_targets:
            facts["this module"] = estimate_text(self)
            facts["targets"] = sample_text(self.n_targets, self.n_clusters)
            if self._beliefs:
                facts["beliefs"] = f"{listing(self._beliefs, MAX_BELIEFS)}, in that order"
            caveat = (
                f"The range allows for sampling, at {100 * self.confidence_level:g}% confidence, "
                "and for patterns of error that the table happens to lack."
            )
        else:
            facts["this law"] = number(self.estimate)
            caveat = (
                "The rates are taken as exact. If they were measured, pass the error table itself, "
                "and the range will allow for sampling."
            )
        source = "table" if self.n_targets else "law"
        return [
            f"Benefit of the modules that share this {source}'s error rates up to order {self.order}",
            facts_text(facts),
            paragraph(f"{self._meaning()} {caveat}"),
        ]


def benefit_bounds(
    benefit: Any,
    law: Any,
    order: int = 2,
    *,
    n_resamples: int = 2000,
    confidence_level: float = 0.95,
    rng: Seed = None,
) -> BenefitBounds:
    """The range of benefit over all laws with the same error rates as `law` up to `order`.

    Parameters
    ----------
    benefit
        An array over up to 16 beliefs, or a `count_benefit`.
    law
        An array or a `count_law`, for which the range is sharp. Or an error table, whose `readers`
        in order are the beliefs and whose targets are episodes: then the range is widened to hold
        the true one at `confidence_level`. With a `count_benefit` a table gives only the number
        wrong, so it may hold counts or samples, and the rates are means over sets of beliefs.

    Returns
    -------
    BenefitBounds
        `lower`, `upper` and the `verdict`: "act" above zero, "defer" at or below it, or
        "undecided". `estimate` is this law's own benefit, with an interval if it is a table's.

    References
    ----------
    Beaumaster and Schrater (2026), arXiv:2610.19051, Theorem 2.

    Examples
    --------
    >>> import corrtom as ct
    >>> bounds = ct.benefit_bounds([1, 1, 1, -3], ct.independent_law([0.3, 0.3]), order=1)
    >>> round(bounds.lower, 2), round(bounds.upper, 2), bounds.verdict
    (-0.2, 1.0, 'undecided')
    >>> ct.benefit_bounds([1, 1, 1, -49], ct.as_errors([[0, 0]] * 40), rng=0).verdict
    'undecided'

    Forty episodes without an error do not rule out a disaster in every thirtieth.
    """
    settings = Resampling.checked(n_resamples, confidence_level, rng)
    if _is_table(law):
        return _of_table(checked_benefit(benefit, MAX_BELIEFS), as_errors(law), order, settings)
    pair = matched(benefit, law, MAX_BELIEFS)
    order = checks.whole_number("order", order, 1, len(pair.error_rates))
    estimate, probabilities = pair.expected(), values_of(pair.law)
    least = greatest = Extreme(estimate, probabilities)
    if degree_of(pair.benefit) > order:
        least, greatest = _sharp_ends(Programme.of(pair.benefit, order), probabilities)
    return BenefitBounds(**_fields(pair.benefit, estimate, least, greatest), order=order)


def _is_table(law: Any) -> bool:
    if isinstance(law, list | tuple):
        return len(law) > 0 and isinstance(law[0], list | tuple | np.ndarray)
    return isinstance(law, ErrorTable | pd.DataFrame) or len(getattr(law, "shape", ())) == 2


def _sharp_ends(programme: Programme, law: FloatArray) -> tuple[Extreme, Extreme]:
    scaling = 1 / max(float(law[law > 0].min()), 1e-4)
    least = Solver(programme, LEAST).extreme(law, scaling)
    greatest = Solver(programme, GREATEST).extreme(law, scaling)
    # A bound within rounding of zero proves nothing positive.
    lower = 0.0 if 0 < least.benefit <= least.error else least.benefit
    return Extreme(lower, least.law), greatest


def _of_table(
    benefit: FloatArray | CountBenefit, table: ErrorTable, order: int, settings: Resampling
) -> BenefitBounds:
    order = checks.whole_number("order", order, 1, len(mean_by_load(benefit)) - 1)
    values = values_of(benefit)
    episodes = Episodes.of(table, benefit)
    law = np.bincount(episodes.outcome, minlength=len(values)) / len(episodes.outcome)
    estimate = math.fsum(values * law)
    low, high = episodes.interval(values, settings)
    low, high = min(low, estimate), max(high, estimate)
    least = _mixed_toward(values, law, int(values.argmin()), low)
    greatest = _mixed_toward(values, law, int(values.argmax()), high)
    if degree_of(benefit) > order:
        limits = episodes.limits(Programme.of(benefit, order), settings.tail)
        worst, best = (extreme_between(values, *limits, sense) for sense in (LEAST, GREATEST))
        least = min(least, worst, key=lambda end: end.benefit)
        greatest = max(greatest, best, key=lambda end: end.benefit)
    return BenefitBounds(
        **_fields(benefit, estimate, least, greatest),
        order=order,
        conf_low=low,
        conf_high=high,
        n_targets=len(episodes.outcome),
        n_clusters=len(episodes.sizes),
        confidence_level=settings.confidence_level,
        _beliefs=() if isinstance(benefit, CountBenefit) else table.readers,
        notes=left_out_notes(table, len(episodes.outcome)),
    )


def _mixed_toward(values: FloatArray, law: FloatArray, outcome: int, benefit: float) -> Extreme:
    """The law with as much more of one outcome as gives it this benefit."""
    room = values[outcome] - values @ law
    share = float(np.clip((benefit - values @ law) / room, 0, 1)) if room else 0.0
    mixed = (1 - share) * law
    mixed[outcome] += share
    return Extreme(benefit, mixed)


def _fields(
    benefit: FloatArray | CountBenefit, estimate: float, least: Extreme, greatest: Extreme
) -> dict[str, Any]:
    def as_law(end: Extreme) -> FloatArray | CountLaw:
        if isinstance(benefit, CountBenefit):
            return CountLaw(probabilities=end.law.copy(), n_beliefs=benefit.n_beliefs)
        return end.law

    lower, upper = min(least.benefit, estimate), max(greatest.benefit, estimate)
    return {
        "estimate": estimate,
        "lower": lower,
        "upper": upper,
        "verdict": "act" if lower > 0 else "defer" if upper <= 0 else "undecided",
        "lower_law": as_law(least),
        "upper_law": as_law(greatest),
    }
