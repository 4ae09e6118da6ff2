"""What a module's error rates prove about its benefit."""

import math
from typing import Any

import numpy as np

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
from corrtom._theory import cliques
from corrtom._theory.benefits import checked_benefit
from corrtom._theory.counts import CountBenefit, CountLaw
from corrtom._theory.episodes import Episodes, is_table
from corrtom._theory.laws import Law, checked_law, in_form_of
from corrtom._theory.parts import Part
from corrtom._theory.programme import GREATEST, LEAST, Programme, extreme_between, fits
from corrtom._theory.ranges import BLOCK, RangeEnd, Reached
from corrtom._theory.rounding import degree_within
from corrtom._theory.sparse_benefits import (
    SparseBenefit,
    array_of,
    decomposed,
    expected,
    negligible,
    value_bounds,
)
from corrtom._theory.sparse_laws import SparseLaw, sparse_law

_SHOWN_READERS = 16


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
    # Laws that attain the bounds or, where those are not exact, the inner ones. None for a table
    # whose benefit is sparse or past the limits of one programme.
    lower_law: Law | None
    upper_law: Law | None
    # From a table, an interval for `estimate`: the measured module's own benefit. Otherwise NaN.
    conf_low: float = math.nan
    conf_high: float = math.nan
    n_targets: int = 0
    n_clusters: int = 0
    confidence_level: float = math.nan
    # From a law, the benefits that modules with its rates were found to reach. Otherwise NaN.
    inner_lower: float = math.nan
    inner_upper: float = math.nan
    # Whether the range was solved for, and not only bounded from outside.
    exact: bool = True
    # The readers that stand for beliefs 0, 1, ..., where their order matters.
    _beliefs: tuple[Any, ...] = ()

    def _meaning(self) -> str:
        if self.verdict == "act":
            return Conclusion("benefit_bounds.act", "Every module with these rates helps.")
        if self.verdict == "defer":
            return Conclusion("benefit_bounds.defer", "No module with these rates helps.")
        if not self.n_targets and not self.inner_lower <= 0 < self.inner_upper:
            return "Whether every module with these rates has the same effect is left open."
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
                facts["beliefs"] = f"{listing(self._beliefs, _SHOWN_READERS)}, in that order"
            caveat = (
                f"The range allows for sampling, at {100 * self.confidence_level:g}% confidence, "
                "and for patterns of error that the table happens to lack."
            )
        else:
            if not self.exact:
                facts["reached"] = span(self.inner_lower, self.inner_upper)
            facts["this law"] = number(self.estimate)
            caveat = (
                "The rates are taken as exact. If they were measured, pass the error table itself, "
                "and the range will allow for sampling."
            )
        if not self.exact:
            caveat += " No module is outside the range, but its ends may be out of reach."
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
    readers: Any = None,
) -> BenefitBounds:
    """The range of benefit over all laws with the same error rates as `law` up to `order`.

    Parameters
    ----------
    benefit
        An array, a `count_benefit` or a sparse benefit.
    law
        Any law. Or an error table, whose readers are the beliefs and whose targets are episodes:
        then the range is widened to hold the true one at `confidence_level`. With a `count_benefit`
        a table gives only the number wrong, so it may hold counts or samples, and the rates are
        means over sets of beliefs.
    order
        The rates are those of every set of up to so many beliefs.
    n_resamples, confidence_level, rng
        For a table.
    readers
        A table's readers, in the order of the beliefs that they stand for. By default, readers named
        0, 1, ... are those beliefs, and any others go in the order of the table's `readers`.

    Returns
    -------
    BenefitBounds
        `lower`, `upper` and the `verdict`: "act" above zero, "defer" at or below it, or
        "undecided". `estimate` is this law's own benefit, with an interval if it is a table's.
        Where the range is not `exact` it is an outer bound, and `inner_lower` and `inner_upper` are
        what modules were found to reach.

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
    checked = checked_benefit(benefit)
    order = checks.whole_number("order", order, 1, checked.n_beliefs)
    if is_table(law, readers):
        fields = _of_table(benefit, Episodes.of(as_errors(law), benefit, readers), order, settings)
    else:
        fields = _of_law(benefit, law, order)
    verdict = "act" if fields["lower"] > 0 else "defer" if fields["upper"] <= 0 else "undecided"
    return BenefitBounds(**fields, verdict=verdict, order=order)


def _of_law(given: Any, given_law: Any, order: int) -> dict[str, Any]:
    benefit = checked_benefit(given)
    law = checked_law(given_law, benefit.n_beliefs)
    is_array = not isinstance(given_law, CountLaw | SparseLaw)
    form = given_law if is_array and isinstance(given, CountBenefit) else given
    own = Reached(expected(benefit, law), law)
    fields: dict[str, Any] = {"estimate": own.benefit, "exact": True}
    varies = degree_within(benefit).degree > order
    # Independent errors leave every block free to move, so they stand in if their rates are the same.
    like = sparse_law(law.error_rates)
    if order > 1 and not (is_array and np.allclose(like, law.blocks[0].values, 1e-10, 0)):
        like = law
    for name, sense in ("lower", LEAST), ("upper", GREATEST):
        inner = outer = own
        if varies:
            end = RangeEnd(benefit, order, sense, like)
            inner = _furthest(sense, end.inner(like), own)
            outer = inner if end.is_exact else _furthest(sense, end.outer(like), inner)
            fields["exact"] &= abs(outer.benefit - inner.benefit) <= negligible(benefit)
        fields[name], fields[f"inner_{name}"] = (_beyond_error(x, sense) for x in (outer, inner))
        fields[f"{name}_law"] = in_form_of(form, inner.law)
    return fields


def _furthest(sense: int, *found: Any) -> Any:
    return min(found, key=lambda each: sense * each.benefit)


def _beyond_error(found: Reached, sense: int) -> float:
    """A lower bound within rounding of zero proves nothing positive."""
    return 0.0 if sense == LEAST and 0 < found.benefit <= found.error else found.benefit


def _of_table(given: Any, episodes: Episodes, order: int, settings: Resampling) -> dict[str, Any]:
    benefit = checked_benefit(given)
    estimate, low, high = episodes.interval(
        episodes.benefits(benefit), value_bounds(benefit), settings
    )
    is_counted, varies = isinstance(given, CountBenefit), degree_within(benefit).degree > order
    is_whole = is_counted or (given is not benefit and fits(benefit.n_beliefs, order * varies))
    base, sides = (0.0, [list(benefit.units)] * 2) if is_whole else _relaxed(benefit)
    if varies:
        programmes = [Programme.of(parts, order) for parts in sides]
        limits = episodes.limits(programmes[0], settings.tail)
    fields = {"estimate": estimate, "conf_low": low, "conf_high": high}
    for side, (name, sense, end) in enumerate([("lower", LEAST, low), ("upper", GREATEST, high)]):
        law: Any = _mixed_toward(benefit.units[0], episodes, sense, end) if is_whole else None
        if varies:
            found = extreme_between(programmes[side], *limits, sense)
            if sense * (base + found.benefit) < sense * end:
                end, law = base + found.benefit, found.law if is_whole else None
        if is_counted:
            law = CountLaw(probabilities=law, n_beliefs=benefit.n_beliefs)
        fields |= {name: end, f"{name}_law": law}
    return {
        **fields,
        **episodes.fields(settings),
        "exact": is_whole or not varies,
        "_beliefs": () if is_counted else episodes.readers,
        "notes": episodes.notes,
    }


def _relaxed(benefit: SparseBenefit) -> tuple[float, list[list[Part]]]:
    """A constant, and the parts that bound the rest from below and from above."""
    if benefit.n_beliefs <= BLOCK and array_of(benefit) is None:
        return benefit.base, [
            cliques.gathered(benefit.units, [tuple(range(benefit.n_beliefs))])
        ] * 2
    benefit = decomposed(benefit)
    return benefit.base, [cliques.relaxed(benefit.units, sense) for sense in (LEAST, GREATEST)]


def _mixed_toward(whole: Part, episodes: Episodes, sense: int, benefit: float) -> FloatArray:
    """The table's law, with as much more of the most extreme outcome as gives it this benefit."""
    law = np.bincount(episodes.outcomes(whole), minlength=len(whole.values)) / len(episodes.wrong)
    outcome, mean = (sense * whole.values).argmin(), whole.values @ law
    room = whole.values[outcome] - mean
    share = float(np.clip((benefit - mean) / room, 0, 1)) if room else 0.0
    return (1 - share) * law + share * (np.arange(len(law)) == outcome)
