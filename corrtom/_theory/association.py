"""Two kinds of positive dependence in an error law: association, and the stronger MTP2."""

import functools
import itertools
from typing import Any

import numpy as np
from scipy import special

from corrtom._core.exceptions import InputError
from corrtom._core.types import BoolArray, FloatArray
from corrtom._theory.laws import checked_law
from corrtom._theory.parts import Part
from corrtom._theory.patterns import (
    MAX_BELIEFS,
    halves,
    joint_rates,
    mixed_differences,
    n_beliefs_of,
    subset_sums,
)
from corrtom._theory.sparse_laws import SparseLaw, are_disjoint

MAX_ENUMERATED = 5
_MAX_EXPANDED = 12
_MAX_SPARSE_SUPPORT = 1 << 14
_LOG_ROUNDING = 1e-9
_ROUNDING = 1e-12
_UNDERFLOW = 1e-250


def is_mtp2(law: Any) -> bool:
    """Whether f(x or y) f(x and y) >= f(x) f(y) for every two patterns x and y.

    Parameters
    ----------
    law
        An array, a `count_law` or a sparse law.

    Returns
    -------
    bool
        For the law as given. `mtp2_test` asks the same of a sample.

    Examples
    --------
    >>> import corrtom as ct
    >>> ct.is_mtp2([0.4, 0.1, 0.1, 0.4]), ct.is_mtp2([0.1, 0.4, 0.4, 0.1])
    (True, False)
    """
    checked = checked_law(law)
    blocks = checked.blocks if are_disjoint(checked) else [Part((), np.asarray(checked))]
    answer = all_hold([_counts_are_mtp2(x) if x.is_counted else _mtp2(x.values) for x in blocks])
    if answer is None:
        raise InputError(
            f"A law with impossible patterns can be checked only if at most "
            f"{_MAX_SPARSE_SUPPORT:,} patterns are possible."
        )
    return answer


def is_associated(law: Any) -> bool:
    """Whether every two increasing events have a covariance of at least zero.

    Exact up to five beliefs. Beyond that, a law is associated if it is MTP2, or if its errors are
    recognised as non-decreasing in independent causes, and is not if it has a negative covariance.
    Any other is refused.

    Parameters
    ----------
    law
        An array, a `count_law` or a sparse law.

    Returns
    -------
    bool
        For the law as given. `association_test` asks the same of a sample.

    References
    ----------
    Beaumaster and Schrater (2026), arXiv:2610.19051, Section 4.
    """
    answer = associated(checked_law(law))
    if answer is None:
        raise InputError(
            "This law meets none of the sufficient conditions and has no negative covariance, so only "
            f"listing all increasing events could decide, and the limit is {MAX_ENUMERATED} beliefs."
        )
    return answer


def associated(law: SparseLaw) -> bool | None:
    """None where it cannot be decided. Independent blocks are associated if each of them is."""
    answers = [_counts_associated(x) if x.is_counted else _associated(x.values) for x in law.blocks]
    if are_disjoint(law) or False in answers:
        return all_hold(answers)
    return _associated(np.asarray(law)) if law.n_beliefs <= MAX_BELIEFS else None


def all_hold(answers: list[bool | None]) -> bool | None:
    return False if False in answers else None if None in answers else True


def _associated(law: FloatArray) -> bool | None:
    count, rates = n_beliefs_of(law), joint_rates(law)
    for p, q in itertools.combinations(1 << np.arange(count), 2):
        if rates[p | q] < rates[p] * rates[q] * (1 - _LOG_ROUNDING):
            return False
    if _mtp2(law) or _has_common_causes(law) or _has_common_causes(law[::-1]):
        return True
    if count > MAX_ENUMERATED:
        whole = Part(tuple(range(count)), law)
        last = next((p for p in whole.beliefs if _rises_with_the_others(law, p)), None)
        return (
            None if last is None else _associated(whole.summed_to({*whole.beliefs} - {last}).values)
        )
    events = _increasing_events(count).astype(float)
    chance = events @ law
    centred = ((events - chance[:, None]) * law).T
    steps = range(0, len(events), 512)
    return all((events[i : i + 512] @ centred[:, i:]).min() >= -_ROUNDING for i in steps)


def _has_common_causes(law: FloatArray) -> bool:
    """Whether independent causes, each making some set of beliefs wrong, give this law.

    The chance that no belief outside a set is wrong is then a product over the causes, whose
    logarithm has no negative Mobius term.
    """
    if law[0] <= _UNDERFLOW:
        return False
    return bool(subset_sums(np.log(subset_sums(law)), -1)[1:].min() >= -_LOG_ROUNDING)


def _rises_with_the_others(law: FloatArray, belief: int) -> bool:
    """Then its error is non-decreasing in theirs and in a cause of its own, so they decide."""
    right, wrong = (law.reshape(-1, 2, 1 << belief)[:, i].ravel() for i in (0, 1))
    is_possible = right + wrong > 0
    chance = wrong / np.where(is_possible, right + wrong, 1)
    highest_below = chance.copy()
    for fewer, more in halves(highest_below):
        np.maximum(fewer, more, out=more)
    return bool((highest_below - chance)[is_possible].max() <= _ROUNDING)


def _counts_associated(block: Part) -> bool | None:
    ways = special.comb(block.size, block.loads)
    if block.size <= _MAX_EXPANDED:
        return _associated(block._replace(values=block.values / ways).by_pattern(block.beliefs))
    one, two = (block.values @ special.comb(block.loads, k) / ways[k] for k in (1, 2))
    if two < one**2 * (1 - _LOG_ROUNDING):
        return False
    return True if _counts_are_mtp2(block) else None


def _counts_are_mtp2(block: Part) -> bool:
    """That is so when the chance of one pattern is log-convex in its number of errors."""
    log_ways = np.log(special.comb(block.size, block.loads))
    # A zero among hundreds of beliefs may be a chance too small for a float.
    log = np.log(np.maximum(block.values, _UNDERFLOW)) - log_ways
    is_possible = block.values[1:-1] > _UNDERFLOW
    return bool(np.all(np.diff(log, 2)[is_possible] >= -_LOG_ROUNDING))


def _mtp2(law: FloatArray) -> bool | None:
    support = np.flatnonzero(law)
    with np.errstate(divide="ignore"):
        log = np.log(law)
    if len(support) == len(law):
        # Neighbouring patterns suffice only where none is impossible.
        pairs = itertools.combinations(range(n_beliefs_of(law)), 2)
        return all(mixed_differences(log, p, q).min() >= -_LOG_ROUNDING for p, q in pairs)
    if len(support) > _MAX_SPARSE_SUPPORT:
        return None
    return all(
        np.all(
            log[x | support[i:]] + log[x & support[i:]] >= log[x] + log[support[i:]] - _LOG_ROUNDING
        )
        for i, x in enumerate(support)
    )


@functools.cache
def _increasing_events(n_beliefs: int) -> BoolArray:
    """Every set of patterns that stays true as more beliefs go wrong, a row each."""
    if n_beliefs == 0:
        return np.array([[False], [True]])
    smaller = _increasing_events(n_beliefs - 1)
    if_right, if_wrong = np.nonzero((smaller[:, None] <= smaller).all(axis=2))
    return np.hstack([smaller[if_right], smaller[if_wrong]])
