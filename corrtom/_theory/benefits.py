"""Benefit functions: what acting is worth under each pattern of wrong beliefs."""

import itertools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import pandas as pd

from corrtom._core import checks
from corrtom._core.conclusions import Conclusion
from corrtom._core.exceptions import InputError
from corrtom._core.results import Result
from corrtom._core.types import BoolArray, FloatArray
from corrtom._core.wording import counted, paragraph
from corrtom._theory.counts import CountBenefit, count_degree
from corrtom._theory.patterns import (
    MAX_BELIEFS,
    as_flags,
    check_n_beliefs,
    loads,
    members,
    mixed_differences,
    n_beliefs_of,
    pattern_array,
    subset_sums,
)
from corrtom._votes.rules import Rule

# Interactions below this share of the benefit's range are rounding.
_NEGLIGIBLE = 1e-9
_KINDS = {
    (True, True): "modular",
    (True, False): "supermodular",
    (False, True): "submodular",
    (False, False): "neither",
}
_MEANINGS = {
    "modular": Conclusion(
        "modularity.modular", "No wrong beliefs interact, so only each belief's error rate matters."
    ),
    "supermodular": Conclusion(
        "modularity.supermodular",
        "Damage overlaps: a wrong belief costs less once others are wrong.",
    ),
    "submodular": Conclusion(
        "modularity.submodular",
        "Damage compounds: a wrong belief costs more once others are wrong.",
    ),
    "neither": Conclusion(
        "modularity.neither", "Damage overlaps in some places and compounds in others."
    ),
}


class Interaction(Result):
    """B(both wrong) - B(first wrong) - B(second wrong) + B(neither), with `given` also wrong."""

    _glance = "estimate"

    pair: tuple[int, int]
    given: tuple[int, ...]
    estimate: float

    def _text(self) -> list[str]:
        others = ", ".join(map(str, self.given)) or "none"
        verb = "overlaps" if self.estimate > 0 else "compounds"
        return [
            paragraph(
                f"The damage of beliefs {self.pair[0]} and {self.pair[1]} {verb} by "
                f"{abs(self.estimate):.3g} (others wrong: {others})."
            )
        ]


class Modularity(Result):
    """The result of `modularity`."""

    _glance = "kind supermodular submodular n_beliefs"

    kind: str
    supermodular: bool
    submodular: bool
    n_beliefs: int
    # The strongest violation of submodularity, and of supermodularity; None where there is none.
    overlapping: Interaction | None
    compounding: Interaction | None

    def _text(self) -> list[str]:
        kind = "neither supermodular nor submodular" if self.kind == "neither" else self.kind
        title = f"This benefit of {counted(self.n_beliefs, 'belief')} is {kind}"
        pairs = [str(pair) for pair in (self.overlapping, self.compounding) if pair is not None]
        return [title, paragraph(_MEANINGS[self.kind]), *pairs]

    def _tidy(self) -> pd.DataFrame:
        found = [x for x in (self.overlapping, self.compounding) if x is not None]
        rows = [(*x.pair, x.given, x.estimate) for x in found]
        return pd.DataFrame(rows, columns=["belief_a", "belief_b", "given", "estimate"])


def as_benefit(function: Callable[[BoolArray], float], n_beliefs: int) -> FloatArray:
    """The benefit array of a function of one pattern: a Boolean array, True where wrong.

    Returns
    -------
    ndarray
        The benefit of each of the 2^P patterns. Bit p of the index is set where belief p is wrong.

    Examples
    --------
    >>> import corrtom as ct
    >>> ct.as_benefit(lambda wrong: 1 - 2 * wrong.all(), 2)
    array([ 1.,  1.,  1., -1.])
    """
    count = check_n_beliefs(n_beliefs)
    if not callable(function):
        raise InputError(f"function must be callable; got {type(function).__name__}.")
    values = [function(as_flags(pattern, count)) for pattern in range(1 << count)]
    return pattern_array("The function's results", values)


def unit_benefit(
    units: Sequence[Sequence[int]],
    *,
    fails: Any = None,
    loss: Any = None,
    weights: Any = 1.0,
    base: float = 1.0,
    n_beliefs: int | None = None,
) -> FloatArray:
    """`base` less the weighted losses of units, each of which depends on some beliefs.

    Parameters
    ----------
    units
        For each unit, the positions of its beliefs.
    fails
        When a unit is lost: "any" belief wrong (a series unit), "all" (a parallel one), a
        "majority", or at least k. One rule for all units, or a list of one each.
    loss
        In place of `fails`, any loss curve: a function of the number wrong or its values from 0
        up, for all units; or a list of one each.

    Returns
    -------
    ndarray
        The benefit of each of the 2^P patterns. Bit p of the index is set where belief p is wrong.

    References
    ----------
    Beaumaster and Schrater (2026), arXiv:2610.19051, Proposition 2.

    Examples
    --------
    The paper's Figure 1. Two beliefs, each wrong 20% of the time, lose a parallel unit 4% of
    the time if independent and a series unit 36%; if their errors are shared, both 20%.

    >>> import corrtom as ct
    >>> for law in ct.independent_law([0.2, 0.2]), ct.shared_law(0.2, [[0, 1]]):
    ...     for fails in "all", "any":
    ...         lost = 1 - ct.expected_benefit(ct.unit_benefit([[0, 1]], fails=fails), law)
    ...         print(fails, f"{lost:.0%}")
    all 4%
    any 36%
    all 20%
    any 20%
    """
    if (fails is None) == (loss is None):
        raise InputError("Pass exactly one of fails= ('any', 'all', 'majority' or k) and loss=.")
    masks = belief_masks("units", units)
    needed = max(masks).bit_length()
    count = check_n_beliefs(needed if n_beliefs is None else n_beliefs)
    checks.whole_number("n_beliefs", count, needed)
    if fails is not None:
        rules = _per_unit("fails", fails, len(masks), is_shared=np.isscalar(fails))
        curves = [_rule_curve(rule, m.bit_count()) for rule, m in zip(rules, masks, strict=True)]
    else:
        is_shared = callable(loss) or np.isscalar(loss) or all(map(np.isscalar, loss))
        losses = _per_unit("loss", loss, len(masks), is_shared=is_shared)
        curves = [_loss_curve(each, m.bit_count()) for each, m in zip(losses, masks, strict=True)]
    sizes = _per_unit("weights", weights, len(masks), is_shared=np.isscalar(weights))
    benefit = np.full(1 << count, checks.finite_number("base", base))
    for mask, curve, weight in zip(masks, curves, sizes, strict=True):
        wrong = np.bitwise_count(np.arange(1 << count) & mask)
        benefit -= checks.finite_number("weights", weight, 0) * curve[wrong]
    return benefit


def mobius(benefit: Any, *, inverse: bool = False) -> FloatArray:
    """The interaction of every set of beliefs; with `inverse`, the benefit from those.

    Returns
    -------
    ndarray
        An entry for each set of beliefs, indexed as patterns are.

    References
    ----------
    Beaumaster and Schrater (2026), arXiv:2610.19051, Theorem 2.

    Examples
    --------
    >>> import corrtom as ct
    >>> ct.mobius([1, 0.5, 0.5, -1])  # each belief costs 0.5, and the pair 1 more
    array([ 1. , -0.5, -0.5, -1. ])
    """
    return subset_sums(benefit_array(benefit), 1 if inverse else -1)


def modularity(benefit: Any) -> Modularity:
    """Whether damage overlaps (supermodular) or compounds (submodular), with violating pairs.

    Returns
    -------
    Modularity
        `kind` is "modular", "supermodular", "submodular" or "neither". `tidy` gives the pairs of
        beliefs whose damage overlaps most and compounds most.

    References
    ----------
    Beaumaster and Schrater (2026), arXiv:2610.19051, Section 4.

    Examples
    --------
    >>> import corrtom as ct
    >>> ct.modularity(ct.unit_benefit([[0, 1, 2]], fails="all")).compounding
    The damage of beliefs 0 and 1 compounds by 1 (others wrong: 2).
    """
    if isinstance(benefit, CountBenefit):
        values, count = benefit.values, benefit.n_beliefs
        extremes = [
            Interaction(pair=(0, 1), given=tuple(range(2, 2 + k)), estimate=float(change))
            for k, change in enumerate(np.diff(values, 2))
        ]
    else:
        values = benefit_array(benefit)
        count = n_beliefs_of(values)
        pairs = itertools.combinations(range(count), 2)
        extremes = [found for pair in pairs for found in _extreme_interactions(values, *pair)]
    limit = tolerance(values)
    up = max((x for x in extremes if x.estimate > limit), key=lambda x: x.estimate, default=None)
    down = min((x for x in extremes if x.estimate < -limit), key=lambda x: x.estimate, default=None)
    return Modularity(
        kind=_KINDS[down is None, up is None],
        supermodular=down is None,
        submodular=up is None,
        n_beliefs=count,
        overlapping=up,
        compounding=down,
    )


def benefit_array(benefit: Any, limit: int = MAX_BELIEFS) -> FloatArray:
    if isinstance(benefit, CountBenefit):
        check_n_beliefs(benefit.n_beliefs, limit)
        return np.asarray(benefit)
    return pattern_array("benefit", benefit, limit)


def mean_by_load(benefit: FloatArray | CountBenefit) -> FloatArray:
    """The mean benefit with each number of beliefs wrong."""
    if isinstance(benefit, CountBenefit):
        return benefit.values
    load = loads(n_beliefs_of(benefit))
    return np.bincount(load, benefit) / np.bincount(load)


def checked_benefit(benefit: Any, limit: int = MAX_BELIEFS) -> FloatArray | CountBenefit:
    return benefit if isinstance(benefit, CountBenefit) else benefit_array(benefit, limit)


def tolerance(values: FloatArray) -> float:
    return float(_NEGLIGIBLE * np.ptp(values) + 16 * np.spacing(np.abs(values).max()))


def degree_of(benefit: FloatArray | CountBenefit) -> int:
    """The size of the largest set of beliefs that interact."""
    if isinstance(benefit, CountBenefit):
        return count_degree(benefit.values, tolerance(benefit.values))
    interacts = np.abs(subset_sums(benefit, -1)) > tolerance(benefit)
    return int(loads(n_beliefs_of(benefit))[interacts].max(initial=0))


def belief_masks(name: str, groups: Any) -> list[int]:
    """Lists of beliefs' positions as bit masks."""
    try:
        lists = [list(group) for group in groups]
    except TypeError:
        lists = []
    if not lists or not all(lists):
        raise InputError(f"{name} must be lists of beliefs' positions, such as [[0, 1], [2, 3]].")
    for group in lists:
        positions = [checks.whole_number(f"A position in {name}", p, 0) for p in group]
        check_n_beliefs(max(positions) + 1)
        if len(set(positions)) < len(positions):
            raise InputError(f"One of the {name} lists a belief twice: {positions}.")
    return [sum(1 << int(position) for position in group) for group in lists]


def _per_unit(name: str, given: Any, n_units: int, *, is_shared: bool) -> list[Any]:
    if not is_shared and len(given) != n_units:
        raise InputError(f"{name} lists {len(given)} entries for {counted(n_units, 'unit')}.")
    return [given] * n_units if is_shared else list(given)


def _rule_curve(fails: Any, size: int) -> FloatArray:
    return Rule.checked(size, fails).by_number_wrong


def _loss_curve(loss: Any, size: int) -> FloatArray:
    curve = checks.finite_vector(
        "loss", list(map(loss, range(size + 1))) if callable(loss) else loss
    )
    if len(curve) <= size:
        raise InputError(f"A unit of {size} beliefs needs {size + 1} losses; got {len(curve)}.")
    return curve


def _extreme_interactions(values: FloatArray, p: int, q: int) -> list[Interaction]:
    changes = mixed_differences(values, p, q)
    others = [belief for belief in range(n_beliefs_of(values)) if belief not in (p, q)]
    return [
        Interaction(
            pair=(p, q),
            given=tuple(others[i] for i in members(index)),
            estimate=float(changes[index]),
        )
        for index in (int(changes.argmin()), int(changes.argmax()))
    ]
