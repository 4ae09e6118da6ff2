"""Two kinds of positive dependence in an error law: association, and the stronger MTP2."""

import functools
import itertools
from typing import Any

import numpy as np
from scipy import special

from corrtom._core.exceptions import InputError
from corrtom._core.types import BoolArray, FloatArray
from corrtom._theory.counts import CountLaw
from corrtom._theory.laws import law_array
from corrtom._theory.patterns import joint_rates, mixed_differences, n_beliefs_of

MAX_ENUMERATED = 5
_MAX_SPARSE_SUPPORT = 1 << 14
_LOG_ROUNDING = 1e-9
_ROUNDING = 1e-12
_UNDERFLOW = 1e-250


def is_mtp2(law: Any) -> bool:
    """Whether f(x or y) f(x and y) >= f(x) f(y) for every two patterns x and y.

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
    answer = _counts_are_mtp2(law) if isinstance(law, CountLaw) else _mtp2(law_array(law))
    if answer is None:
        raise InputError(
            f"A law with impossible patterns can be checked only if at most "
            f"{_MAX_SPARSE_SUPPORT:,} patterns are possible."
        )
    return answer


def is_associated(law: Any) -> bool:
    """Whether every two increasing events have a covariance of at least zero.

    Exact up to five beliefs. Beyond that, an MTP2 law is associated and one with a negative
    covariance is not; any other is refused.

    Returns
    -------
    bool
        For the law as given. `association_test` asks the same of a sample.

    References
    ----------
    Beaumaster and Schrater (2026), arXiv:2610.19051, Section 4.
    """
    answer = associated(law if isinstance(law, CountLaw) else law_array(law))
    if answer is None:
        raise InputError(
            f"This law is not MTP2 and has no negative covariance, so only listing all increasing "
            f"events could decide, and the limit for that is {MAX_ENUMERATED} beliefs."
        )
    return answer


def associated(law: FloatArray | CountLaw) -> bool | None:
    """None where it cannot be decided."""
    if isinstance(law, CountLaw):
        return _counts_are_associated(law)
    count, rates = n_beliefs_of(law), joint_rates(law)
    for p, q in itertools.combinations(1 << np.arange(count), 2):
        if rates[p | q] < rates[p] * rates[q] * (1 - _LOG_ROUNDING):
            return False
    if _mtp2(law):
        return True
    if count > MAX_ENUMERATED:
        return None
    events = _increasing_events(count).astype(float)
    chance = events @ law
    centred = ((events - chance[:, None]) * law).T
    steps = range(0, len(events), 512)
    return all((events[i : i + 512] @ centred[:, i:]).min() >= -_ROUNDING for i in steps)


def _counts_are_associated(law: CountLaw) -> bool | None:
    if law.n_beliefs <= MAX_ENUMERATED:
        return associated(np.asarray(law))
    both_wrong = law.probabilities @ special.comb(np.arange(law.n_beliefs + 1), 2)
    if both_wrong / special.comb(law.n_beliefs, 2) < law._error_rate**2 * (1 - _LOG_ROUNDING):
        return False
    return True if _counts_are_mtp2(law) else None


def _counts_are_mtp2(law: CountLaw) -> bool:
    """That is so when the chance of one pattern is log-convex in its number of errors."""
    log_ways = np.log(special.comb(law.n_beliefs, np.arange(law.n_beliefs + 1)))
    # A zero among hundreds of beliefs may be a chance too small for a float.
    log = np.log(np.maximum(law.probabilities, _UNDERFLOW)) - log_ways
    is_possible = law.probabilities[1:-1] > _UNDERFLOW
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
