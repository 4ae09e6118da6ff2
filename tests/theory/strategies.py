"""Generated tasks and laws, and plain loops over patterns to check the library against."""

import itertools

import numpy as np
from hypothesis import strategies as st

import corrtom as ct

seeds = st.integers(0, 2**32 - 1).map(np.random.default_rng)
sizes = st.integers(2, 5)


def flags(n_beliefs):
    return np.arange(2**n_beliefs)[:, None] >> np.arange(n_beliefs) & 1


def rate(law, beliefs):
    return sum(p for pattern, p in enumerate(law) if all(pattern >> b & 1 for b in beliefs))


def rates_up_to(law, order):
    beliefs = range(len(law).bit_length() - 1)
    sets = [s for size in range(order + 1) for s in itertools.combinations(beliefs, size)]
    return {s: rate(law, s) for s in sets}


def unit_task(rng, n_beliefs, shape):
    """Units whose losses rise by shrinking ("concave") or growing ("convex") steps."""
    units = [rng.choice(n_beliefs, rng.integers(2, n_beliefs + 1), replace=False) for _ in range(3)]
    steps = [np.sort(rng.uniform(0.1, 1, len(unit))) for unit in units]
    losses = [np.cumsum([0, *(s if shape == "convex" else s[::-1])]) for s in steps]
    losses = [loss / loss[-1] for loss in losses]
    return ct.unit_benefit(units, loss=losses, weights=rng.uniform(0.5, 1, 3), n_beliefs=n_beliefs)


def common_cause_law(rng, n_beliefs):
    """Each belief is wrong if any of its independent causes occurs, which makes them associated."""
    causes = rng.random((6, n_beliefs)) < 0.4
    occurs, chance = flags(6), rng.uniform(0.02, 0.5, 6)
    weights = np.where(occurs, chance, 1 - chance).prod(axis=1)
    return np.bincount((occurs @ causes > 0) @ 2 ** np.arange(n_beliefs), weights, 2**n_beliefs)


def task_of_degree(rng, n_beliefs, degree):
    """A polynomial in the errors, scaled to 1 with none wrong and -1 with all."""
    wrong = flags(n_beliefs)
    sets = [s for k in range(2, degree + 1) for s in itertools.combinations(range(n_beliefs), k)]
    values = sum((rng.normal() * wrong[:, s].all(axis=1) for s in sets), np.zeros(len(wrong)))
    return 1 + values - (2 + values[-1]) * wrong.mean(axis=1)
