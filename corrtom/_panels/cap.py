"""The least probability at which to decide, if decisions must be wrong at most so often.

Thresholds are tried in a fixed order, and the first to fail ends the search, so the search costs
no confidence (Learn then Test). Neither the thresholds nor their order depend on a held-out error.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import sparse, special

from corrtom._core.types import FloatArray, IntArray
from corrtom._panels.vote_rule import likeliest
from corrtom._panels.vote_sample import Sample
from corrtom._tables.votes import Votes
from corrtom._votes.truth_model import Predictions

_SHARES = np.linspace(0, 1, 41)[1:]
# The number of labels that would do is to succeed this often.
_POWER = 0.8
_MOST_GROWTH = 10_000


class HeldOut(NamedTuple):
    """By target, from the fit that saw no truth of its cluster."""

    probability: FloatArray
    # A tie counts at its expected value. It means nothing for an unlabelled target.
    error: FloatArray
    cluster: IntArray
    # The share of targets that the final fit answers differently.
    instability: float

    @classmethod
    def of(cls, votes: Votes, predictions: Predictions, final: FloatArray) -> "HeldOut":
        """`final` is each candidate's chance of being the final fit's decision."""
        chance, probability = likeliest(predictions.candidates, predictions.probability)
        instability = np.abs(chance - final).sum() / 2 / votes.n_targets
        error = 1 - chance[predictions.true_row]
        return cls(probability, error, votes.cluster.codes, float(instability))


@dataclass(frozen=True)
class Thresholds:
    """Each array is by threshold, from the strictest."""

    threshold: FloatArray
    # The share of all targets decided, and among those the held-out error and its upper limit.
    decided: FloatArray
    error: FloatArray
    limit: FloatArray
    # The error that the model expects, and the independent labelled targets that it is tested on.
    expected: FloatArray
    n_effective: FloatArray
    # Where the search begins: the threshold that the model expects to have the lowest limit.
    first: int
    confidence_level: float

    @classmethod
    def of(
        cls, probability: FloatArray, held_out: HeldOut, sample: Sample, confidence_level: float
    ) -> "Thresholds":
        """`probability` is the final fit's, which is the one that the threshold will meet."""
        ranked = np.sort(probability)[::-1]
        threshold = np.unique(ranked[np.ceil(_SHARES * len(ranked)).astype(int) - 1])[::-1]
        n_decided = np.searchsorted(-ranked, -threshold, side="right")
        # Each fit has its own scale, so a threshold is tested on the same share of the targets.
        cuts = np.sort(held_out.probability)[::-1][n_decided - 1]
        step = np.searchsorted(-cuts, -held_out.probability)

        weights = sample.weights if sample.is_selected else np.sign(sample.weights)
        decided, wrong, doubted = (
            _cumulative(held_out.cluster, step, weights, values, len(cuts))
            for values in (np.ones(len(step)), held_out.error, 1 - held_out.probability)
        )
        unseen = _unseen_cluster(held_out.cluster, step, weights, len(cuts))
        n_unknown = np.cumsum(np.bincount(step, sample.is_unknown, len(cuts)))
        unknown = n_unknown / np.cumsum(np.bincount(step, minlength=len(cuts)))
        total = np.maximum(decided.sum(axis=0), 1e-9)
        expected = np.minimum(doubted.sum(axis=0) / total, 1 - 1e-9)
        size = total / unseen
        limit = upper_limit(wrong, decided, unseen, confidence_level)
        hoped = special.betaincinv(size * expected + 1, size * (1 - expected), confidence_level)
        return cls(
            threshold=threshold,
            decided=n_decided / len(ranked),
            error=wrong.sum(axis=0) / total,
            limit=unknown + (1 - unknown) * limit,
            expected=expected,
            n_effective=size,
            first=int(np.argmin(unknown + (1 - unknown) * hoped)),
            confidence_level=confidence_level,
        )

    def last_within(self, max_error: float) -> int | None:
        """The most lenient threshold that the search reaches, if the first passes at all."""
        passes = np.append(self.limit[self.first :] <= max_error, False)
        return self.first + int(np.argmin(passes)) - 1 if passes[0] else None

    def labels_needed(self, max_error: float, n_labels: int) -> int | None:
        """Roughly how many labels, chosen as these were, would certify the cap; None if none."""
        counts = n_labels * 1.1 ** np.arange(1, math.log(_MOST_GROWTH, 1.1))
        sizes = np.outer(counts / n_labels, self.n_effective)
        # The lowest of many noisy error rates would promise too much.
        excess = max(self.error[self.first] - self.expected[self.first], 0)
        rate = np.clip(np.maximum(self.error, self.expected + excess), 0, 1)
        wrong = sizes * rate + special.ndtri(_POWER) * np.sqrt(sizes * rate * (1 - rate))
        right = np.maximum(sizes - wrong, 1e-9)
        is_enough = (special.betainc(wrong + 1, right, max_error) >= self.confidence_level).any(1)
        return math.ceil(counts[is_enough][0]) if is_enough.any() else None


def upper_limit(
    wrong: FloatArray, decided: FloatArray, unseen: FloatArray, confidence_level: float
) -> FloatArray:
    """For the share wrong in each column, from a row per cluster, and one more that is all wrong.

    The limit is that of a beta law with the mean and variance of the share under Dirichlet weights.
    For independent targets of equal weight it is exactly Clopper and Pearson's.
    """
    total = decided.sum(axis=0) + unseen
    share = np.minimum((wrong.sum(axis=0) + unseen) / total, 1 - 1e-9)
    squares = np.sum((wrong - share * decided) ** 2, axis=0) + (unseen * (1 - share)) ** 2
    size = share * (1 - share) * total**2 / squares
    return np.asarray(special.betaincinv(share * size, (1 - share) * size, confidence_level))


def _cumulative(
    cluster: IntArray, step: IntArray, weights: FloatArray, values: FloatArray, n_steps: int
) -> FloatArray:
    """Weighted totals, by labelled cluster and threshold, over the targets decided."""
    used = np.flatnonzero(weights)
    rows = np.unique(cluster[used], return_inverse=True)[1]
    cells = (weights[used] * values[used], (rows, step[used]))
    return np.cumsum(sparse.coo_array(cells, shape=(rows.max() + 1, n_steps)).toarray(), axis=1)


def _unseen_cluster(
    cluster: IntArray, step: IntArray, weights: FloatArray, n_steps: int
) -> FloatArray:
    """By threshold: the weight of a bad cluster that the labels may have missed."""
    totals = np.bincount(cluster, weights)
    heaviest = np.zeros(n_steps)
    np.maximum.at(heaviest, step, weights)
    return np.maximum(np.maximum.accumulate(heaviest), totals @ totals / totals.sum())
