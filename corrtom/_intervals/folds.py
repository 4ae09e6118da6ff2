"""Random parts of a table's clusters, for whatever is chosen on some and scored on the others."""

import numpy as np

from corrtom._core.hashing import hashed, hashed_names
from corrtom._core.types import BoolArray, IntArray
from corrtom._tables.labels import Coded


def folds(
    clusters: Coded, n_folds: int, rng: np.random.Generator, is_scarce: BoolArray | None = None
) -> IntArray:
    """Each target's fold. Folds have like numbers of clusters, and of those with a scarce target.

    The draw goes by the clusters' names, so the order of a table's rows cannot change it.
    """
    order = np.argsort(hashed(rng.integers(2**63), hashed_names(clusters.labels)))
    if is_scarce is not None:
        has_none = np.bincount(clusters.codes, is_scarce, len(clusters)) == 0
        order = order[np.argsort(has_none[order], kind="stable")]
    fold = np.empty(len(order), dtype=np.intp)
    fold[order] = np.arange(len(order)) % n_folds
    return fold[clusters.codes]
