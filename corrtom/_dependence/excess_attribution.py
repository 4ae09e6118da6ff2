"""Whose an excess is: each term against one factor, fitted so that no blind spot can distort it.

With one difficulty, two readers' latent correlation is the product of their loadings. Loadings are
fitted by medians, to pairs from different models. A model's own blind spot does not enter that fit,
nor do a minority of pairs that share one.
"""

from typing import NamedTuple

import numpy as np
from scipy import special

from corrtom._core.types import FloatArray, IntArray
from corrtom._dependence.covariances import by_unit
from corrtom._dependence.excess_terms import Terms
from corrtom._dependence.latent import tetrachoric
from corrtom._intervals.resampling import effective_clusters
from corrtom._tables.matrix import batches
from corrtom._teams.pair_counts import gram

_REPLICATES, _STEPS = 100, 12
_LEAST_PAIRS = 20
# Where readers share next to nothing, a ratio of their correlations is mere noise.
_LEAST_LOADING = 0.25
# For difficulty that is not quite normal.
_ALLOWANCE = 0.02


class _Pairs(NamedTuple):
    """Ordered pairs of answers to one target: by block or replicate, unit and unit."""

    both_wrong: FloatArray
    first_wrong: FloatArray
    total: FloatArray


def own_excess_p_values(terms: Terms, rng: np.random.Generator) -> FloatArray:
    """For each term, two units: is their correlation above its fit? It is 1 where unknown."""
    blocks = terms.blocks(rng)
    pairs, sizes = _by_block(terms, blocks), np.bincount(blocks).astype(float)
    is_known = pairs.total.sum(axis=0) >= _LEAST_PAIRS
    weights = rng.standard_exponential((1 + _REPLICATES, len(sizes)))
    weights[0] = 1
    a, b = terms.units_of_term.T
    excess = np.empty((len(weights), len(a)))
    for rows in batches(len(weights), 2 * is_known.size):
        correlations = _correlations(_Pairs(*(np.tensordot(weights[rows], x, 1) for x in pairs)))
        correlations[:, ~is_known] = np.nan
        loadings = _loadings(correlations)
        excess[rows] = correlations[:, a, b] - loadings[:, a] * loadings[:, b]
    count = max(effective_clusters(sizes), 2)
    error = excess[1:].std(axis=0, ddof=1) * np.sqrt((count + 1) / (count - 1))
    p_values = special.stdtr(count - 1, (_ALLOWANCE - excess[0]) / np.maximum(error, 1e-9))
    return np.fmin(p_values, 1)


def _by_block(terms: Terms, blocks: IntArray) -> _Pairs:
    answers, unit = terms.answers, terms.unit
    all_wrong = by_unit(answers, unit, answers.wrong)
    all_total = by_unit(answers, unit, answers.total)
    tables = []
    for block in range(blocks.max() + 1):
        is_inside = blocks == block
        wrong, total = all_wrong[is_inside], all_total[is_inside]
        # No answer is paired with itself.
        own_wrong, own_total = np.diag(wrong.sum(axis=0)), np.diag(total.sum(axis=0))
        tables.append(
            _Pairs(
                both_wrong=gram(wrong, wrong) - own_wrong,
                first_wrong=gram(wrong, total) - own_wrong,
                total=gram(total, total) - own_total,
            )
        )
    return _Pairs(*map(np.array, zip(*tables, strict=True)))


def _correlations(pairs: _Pairs) -> FloatArray:
    only_first = pairs.first_wrong - pairs.both_wrong
    only_second = only_first.transpose(0, 2, 1)
    neither = pairs.total - pairs.first_wrong - only_second
    cells = (pairs.both_wrong, only_first, only_second, neither)
    return tetrachoric(*(np.maximum(count, 0) + 0.5 for count in cells))


def _loadings(correlations: FloatArray) -> FloatArray:
    """From equal loadings, each moves half way to the median of what its partners imply."""
    between = np.where(np.eye(correlations.shape[1], dtype=bool), np.nan, correlations)
    typical = _median(between.reshape(len(between), 1, -1))
    loadings = np.sqrt(np.fmax(typical, _LEAST_LOADING**2)) * np.ones(between.shape[:2])
    for _ in range(_STEPS):
        implied = np.clip(_median(between / loadings[:, None, :]), _LEAST_LOADING, 1)
        loadings = np.sqrt(loadings * implied)
    return loadings


def _median(values: FloatArray) -> FloatArray:
    """Along the last axis, without NaN. Far quicker than `nanmedian` on many short rows."""
    ordered = np.sort(values, axis=-1)
    count = np.count_nonzero(~np.isnan(values), axis=-1, keepdims=True)
    middle = np.concatenate([np.maximum(count - 1, 0) // 2, count // 2], axis=-1)
    return np.take_along_axis(ordered, middle, axis=-1).mean(axis=-1)
