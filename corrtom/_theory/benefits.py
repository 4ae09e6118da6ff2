"""Benefit functions: what acting is worth under each pattern of wrong beliefs."""

import itertools
import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from corrtom._core import checks
from corrtom._core.exceptions import InputError
from corrtom._core.types import BoolArray, FloatArray
from corrtom._core.wording import counted
from corrtom._theory.counts import MAX_COUNTED_BELIEFS, CountBenefit
from corrtom._theory.parts import Part
from corrtom._theory.patterns import (
    MAX_BELIEFS,
    MAX_SPARSE_BELIEFS,
    as_flags,
    check_n_beliefs,
    n_beliefs_of,
    pattern_array,
    subset_sums,
)
from corrtom._theory.sparse_benefits import (
    SparseBenefit,
    sum_of_units,
    term,
    terms_of,
    unit_degrees,
)
from corrtom._votes.rules import Rule

_MOST_TERMS = 1_000_000


def as_benefit(
    function: Callable[[BoolArray], float] | Mapping[tuple[int, ...], float], n_beliefs: int
) -> FloatArray | SparseBenefit:
    """A benefit, from a function of the pattern or from its Mobius terms.

    Parameters
    ----------
    function
        A function of a Boolean array that is True where a belief is wrong. Or a mapping from sets
        of beliefs to what is added when all of the set are wrong; the empty set has the constant.
    n_beliefs
        Up to 22 with a function, and 2,000 with terms.

    Returns
    -------
    ndarray or SparseBenefit
        From a function, the benefit of each of the 2^P patterns. Bit p of the index is set where
        belief p is wrong. From terms, a sparse benefit.

    Examples
    --------
    >>> import corrtom as ct
    >>> ct.as_benefit(lambda wrong: 1 - 2 * wrong.all(), 2)
    array([ 1.,  1.,  1., -1.])
    >>> ct.thm2_check(ct.as_benefit({(): 1, (0, 99): -2}, 100), order=2).certifiable
    True
    """
    if isinstance(function, Mapping):
        sets = [_positions("terms", [key] if np.isscalar(key) else key) for key in function]
        if len(set(sets)) < len(sets):
            raise InputError("The terms list one set of beliefs twice, in different orders.")
        coefficients = checks.finite_vector("The terms' coefficients", list(function.values()))
        return _sum_of(list(map(term, sets, coefficients)), n_beliefs)
    count = check_n_beliefs(n_beliefs)
    if not callable(function):
        kind = type(function).__name__
        raise InputError(f"function must be callable, or a dict of Mobius terms; got {kind}.")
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
) -> FloatArray | SparseBenefit:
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
    weights, base
        What each unit is worth, as one number or a list; and the benefit with no loss.
    n_beliefs
        By default one more than the last position. Up to 2,000, and 500 in a unit.

    Returns
    -------
    ndarray or SparseBenefit
        The benefit of each of the 2^P patterns. Bit p of the index is set where belief p is wrong.
        Past 22 beliefs, a sparse benefit.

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
    sets = belief_sets("units", units)
    if fails is not None:
        rules = _per_unit("fails", fails, len(sets), is_shared=np.isscalar(fails))
        curves = list(map(_rule_curve, rules, map(len, sets)))
    else:
        is_shared = callable(loss) or np.isscalar(loss) or all(map(np.isscalar, loss))
        losses = _per_unit("loss", loss, len(sets), is_shared=is_shared)
        curves = list(map(_loss_curve, losses, map(len, sets)))
    worth = _per_unit("weights", weights, len(sets), is_shared=np.isscalar(weights))
    parts = [
        Part(beliefs, -checks.finite_number("weights", weight, 0) * curve)
        for beliefs, curve, weight in zip(sets, curves, worth, strict=True)
    ]
    benefit = _sum_of([term((), checks.finite_number("base", base)), *parts], n_beliefs)
    return benefit if benefit.n_beliefs > MAX_BELIEFS else np.asarray(benefit)


def mobius(benefit: Any, *, inverse: bool = False) -> FloatArray | dict[tuple[int, ...], float]:
    """The interaction of every set of beliefs; with `inverse`, the benefit from those.

    Parameters
    ----------
    benefit
        An array, a `count_benefit` of up to 22 beliefs, or a sparse benefit.
    inverse
        For an array of interactions. `as_benefit` is the inverse for a dict of them.

    Returns
    -------
    ndarray or dict
        An entry for each set of beliefs, indexed as patterns are. For a sparse benefit, a dict of
        the terms that are not zero.

    References
    ----------
    Beaumaster and Schrater (2026), arXiv:2610.19051, Theorem 2.

    Examples
    --------
    >>> import corrtom as ct
    >>> ct.mobius([1, 0.5, 0.5, -1])  # each belief costs 0.5, and the pair 1 more
    array([ 1. , -0.5, -0.5, -1. ])
    >>> ct.mobius(ct.unit_benefit([[0, 29]], fails="any"))
    {(): 1.0, (0,): -1.0, (29,): -1.0, (0, 29): 1.0}
    """
    checked = checked_benefit(benefit)
    if not isinstance(benefit, SparseBenefit):
        return subset_sums(np.asarray(checked), 1 if inverse else -1)
    if inverse:
        raise InputError("inverse=True takes an array of interactions, and this is a benefit.")
    degrees = unit_degrees(benefit)
    sizes = range(1, max(degrees, default=0) + 1)
    if sum(_n_terms(*pair) for pair in zip(benefit.units, degrees, strict=True)) > _MOST_TERMS:
        raise InputError(f"These units have over {_MOST_TERMS:,} terms, which is too many to list.")
    terms = itertools.chain.from_iterable(sorted(terms_of(benefit, k)) for k in sizes)
    return {(): float(benefit(np.zeros(benefit.n_beliefs))), **dict(terms)}


def checked_benefit(benefit: Any) -> SparseBenefit:
    """Any benefit as a sum of units. An array or a `count_benefit` is a single unit."""
    if isinstance(benefit, SparseBenefit):
        return benefit
    if isinstance(benefit, Mapping):
        raise InputError("For a dict of Mobius terms, pass as_benefit(terms, n_beliefs).")
    is_counted = isinstance(benefit, CountBenefit)
    values = benefit.values if is_counted else pattern_array("benefit", benefit)
    count = benefit.n_beliefs if is_counted else n_beliefs_of(values)
    return sum_of_units(count, [Part(tuple(range(count)), values)])


def belief_sets(name: str, groups: Any) -> list[tuple[int, ...]]:
    """Lists of beliefs' positions, each in ascending order."""
    try:
        lists = [list(group) for group in groups]
    except TypeError:
        lists = []
    if not lists or not all(lists):
        raise InputError(f"{name} must be lists of beliefs' positions, such as [[0, 1], [2, 3]].")
    return [_positions(name, group) for group in lists]


def _positions(name: str, group: Any) -> tuple[int, ...]:
    last = MAX_SPARSE_BELIEFS - 1
    positions = [checks.whole_number(f"A position in {name}", p, 0, last) for p in group]
    if len(set(positions)) < len(positions):
        raise InputError(f"One of the {name} lists a belief twice: {positions}.")
    checks.whole_number(f"The size of one of the {name}", len(positions), 0, MAX_COUNTED_BELIEFS)
    return tuple(sorted(positions))


def _sum_of(units: list[Part], n_beliefs: Any) -> SparseBenefit:
    needed = 1 + max((p for unit in units for p in unit.beliefs), default=0)
    count = needed if n_beliefs is None else n_beliefs
    return sum_of_units(checks.whole_number("n_beliefs", count, needed, MAX_SPARSE_BELIEFS), units)


def _n_terms(unit: Part, degree: int) -> int:
    return sum(math.comb(unit.size, k) for k in range(degree + 1) if unit.values[: k + 1].any())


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
    return curve[: size + 1]
