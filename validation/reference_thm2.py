"""The programme of Theorem 2 as the paper states it: the reference for `thm2_check`."""

import cvxpy as cp
import numpy as np


def bounds(benefit, order, rate_of):
    """The least and greatest benefit over laws with `rate_of(S)` for every set S up to `order`."""
    patterns = np.arange(len(benefit))
    sets = [s for s in range(len(benefit)) if s.bit_count() <= order]
    all_wrong = np.array([patterns & s == s for s in sets], dtype=float)
    law = cp.Variable(len(benefit), nonneg=True)
    same_rates = [all_wrong @ law == np.array([rate_of(s) for s in sets])]
    return tuple(
        cp.Problem(sense(benefit @ law), same_rates).solve(solver=cp.HIGHS)
        for sense in (cp.Minimize, cp.Maximize)
    )


def curves(benefit, order, accuracies):
    """L(a) and U(a), a row per accuracy."""
    return np.array(
        [bounds(benefit, order, lambda s, a=a: (1 - a) ** s.bit_count()) for a in accuracies]
    )
