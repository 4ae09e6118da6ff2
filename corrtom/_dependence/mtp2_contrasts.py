"""The inequalities that MTP2 implies, each with an exact one-sided test.

MTP2 survives conditioning and marginalising, so every odds ratio of two readers is at least one,
whichever others are held fixed. Given its margins, a table's count of joint errors is then at
least hypergeometric, however sparse the table is.
"""

import functools
import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import special

from corrtom._core.types import FloatArray, IntArray
from corrtom._intervals.resampling import effective_clusters


@dataclass(frozen=True)
class Contrast:
    """A count that MTP2 keeps from being small."""

    p_value: float
    # The smallest p-value that the margins allow.
    floor: float
    # Each cell's linear effect on the contrast, for its variance between clusters.
    effects: FloatArray

    def respecting(self, by_cluster: Any) -> "Contrast":
        """Rao and Scott's correction: shrink the evidence by the design effect."""
        counts, is_used = by_cluster.sum(axis=0), self.effects != 0
        if self.p_value >= 0.5:
            return self
        centred = (self.effects - counts @ self.effects / counts[is_used].sum()) * is_used
        count, variance = effective_clusters(by_cluster @ is_used), counts @ centred**2
        if count < 2:
            return Contrast(1.0, self.floor, self.effects)
        between = np.sum((by_cluster @ centred) ** 2) * count / (count - 1)
        effect = max(1.0, between / variance) if variance > 1e-12 else counts[is_used].sum() / count
        p_value = special.stdtr(
            count - 1, special.ndtri(max(self.p_value, 1e-300)) / np.sqrt(effect)
        )
        return Contrast(float(p_value), self.floor, self.effects)


def named_contrasts(counts: IntArray) -> list[list[Contrast]]:
    """Pairs alone, given one other reader, given all others, and pooled over the last."""
    n_readers = len(counts).bit_length() - 1
    sets = [
        [_odds_contrast(counts, [cells]) for _, _, _, cells in strata(n_readers, n_given)]
        for n_given in sorted({0, min(1, n_readers - 2), n_readers - 2})
    ]
    if n_readers > 2:
        by_pair = itertools.groupby(strata(n_readers, n_readers - 2), key=lambda row: row[:2])
        sets.append([_odds_contrast(counts, [row[3] for row in rows]) for _, rows in by_pair])
    return sets


def exchangeable_contrasts(counts: IntArray) -> list[list[Contrast]]:
    """Log-convexity at each number of errors, against neighbours 1, 2, 4, ... away."""
    m = len(counts) - 1
    steps = [1 << power for power in range((m // 2).bit_length())]
    centres = np.flatnonzero(counts > 1).tolist()
    return [[_convex_contrast(counts, k, d) for d in steps for k in centres if d <= k <= m - d]]


def least_p_value(contrasts: Sequence[Contrast]) -> float:
    """Bonferroni's bound, over only the tests that could have been as extreme (Tarone)."""
    least = min((contrast.p_value for contrast in contrasts), default=1.0)
    return least * max(1, sum(contrast.floor <= least * (1 + 1e-9) for contrast in contrasts))


@functools.cache
def strata(n_readers: int, n_given: int) -> list[tuple[int, int, tuple[int, ...], FloatArray]]:
    """Each pair, those of the given readers who are wrong, and the patterns in its four cells."""
    wrong = np.arange(1 << n_readers)[:, None] >> np.arange(n_readers) & 1

    def rows() -> Iterator[Any]:
        for a, b in itertools.combinations(range(n_readers), 2):
            cells = wrong[:, a] + 2 * wrong[:, b] == np.arange(4)[:, None]
            for given in itertools.combinations(sorted({*range(n_readers)} - {a, b}), n_given):
                for values in itertools.product([0, 1], repeat=n_given):
                    inside = (wrong[:, list(given)] == values).all(axis=1)
                    yield a, b, tuple(itertools.compress(given, values)), 1.0 * (cells & inside)

    return list(rows())


def log_ways(n: Any, k: Any) -> FloatArray:
    return special.gammaln(n + 1) - special.gammaln(k + 1) - special.gammaln(n - k + 1)


def _odds_contrast(counts: IntArray, tables: list[FloatArray]) -> Contrast:
    """Fisher's test, or for several tables the exact test of their summed joint errors."""
    law, excess, effects = np.ones(1), 0, np.zeros(len(counts))
    for cells in tables:
        neither, only_a, only_b, both = map(int, cells @ counts)
        n, wrong_a, wrong_b = neither + only_a + only_b + both, only_a + both, only_b + both
        joint = np.arange(max(0, wrong_a + wrong_b - n), min(wrong_a, wrong_b) + 1)
        if len(joint) > 1:
            chances = _normalised(log_ways(wrong_a, joint) + log_ways(n - wrong_a, wrong_b - joint))
            kept = np.flatnonzero(chances)
            law = np.convolve(law, chances[kept])
            excess += both - int(joint[kept[0]])
            a, b = wrong_a / n, wrong_b / n
            effects += np.array([a * b, (a - 1) * b, a * (b - 1), (1 - a) * (1 - b)]) @ cells
    return Contrast(min(1.0, law[: max(0, excess + 1)].sum()), law[0], effects)


def _convex_contrast(counts: IntArray, k: int, step: int) -> Contrast:
    """Two targets with k errors may become one with fewer and one with more, as in Hardy-Weinberg."""
    cells = np.array([k - step, k, k + step])
    found, move = counts[cells], np.array([1, -2, 1])
    moves = np.arange(-min(found[0], found[2]), found[1] // 2 + 1)
    tables = found + moves[:, None] * move
    law = _normalised(
        tables @ log_ways(len(counts) - 1, cells) - special.gammaln(tables + 1).sum(1)
    )
    effects = np.zeros(len(counts))
    effects[cells] = move / (law @ tables + 0.5)
    return Contrast(min(1.0, law[moves <= 0].sum()), law[0], effects)


def _normalised(log_weights: FloatArray) -> FloatArray:
    weights = np.exp(log_weights - log_weights.max())
    return weights / weights.sum()
