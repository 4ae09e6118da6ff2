"""The least probability at which to decide, if decisions must be wrong at most so often.

Thresholds are tried from the strictest, as in Learn then Test. Each of several starts has a part of
the risk, 1 - confidence_level. A threshold that passes hands on all that it had, and one that fails
loses it (Wiens's fallback procedure). Neither thresholds nor starts depend on a held-out error.
"""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse, special

from corrtom._core.exceptions import unreliable
from corrtom._core.types import FloatArray, IntArray
from corrtom._core.wording import percent, roughly
from corrtom._intervals.limits import beta_quantile
from corrtom._labelling.estimator import Estimator
from corrtom._labelling.weights import Weights
from corrtom._panels.held_out import HeldOut

_SHARES = np.linspace(0, 1, 41)[1:]
# The parts of the risk at each start: the share of targets at which the model expects the lowest
# limit, half that share, and all the targets. The last two are for when the model is wrong.
_PARTS = np.array([18, 1, 1])
# The number of labels that would do is to succeed this often.
_POWER = 0.8
_MOST_GROWTH = 10_000


@dataclass(frozen=True)
class Thresholds:
    """Each array is by threshold, from the strictest."""

    threshold: FloatArray
    # The share of all targets decided, and among those the held-out error.
    decided: FloatArray
    error: FloatArray
    # Its upper limit, with a row for each number of parts of the risk, from one.
    limit: FloatArray
    # The error that the model expects, and the independent labelled targets that it is tested on.
    expected: FloatArray
    n_effective: FloatArray
    # The threshold that the model expects to have the lowest limit.
    first: int
    confidence_level: float

    @classmethod
    def of(
        cls,
        probability: FloatArray,
        held_out: HeldOut,
        estimator: Estimator,
        confidence_level: float,
    ) -> "Thresholds":
        """`probability` is the final fit's, which is the one that the threshold will meet."""
        ranked = np.sort(probability)[::-1]
        threshold = np.unique(ranked[np.ceil(_SHARES * len(ranked)).astype(int) - 1])[::-1]
        n_decided = np.searchsorted(-ranked, -threshold, side="right")
        steps = _Steps.of(n_decided / len(ranked), held_out, estimator)
        weights = estimator.accounts[0].weight
        decided, wrong, doubted = (
            steps.totals(weights, x).sum(axis=0) for x in (1, steps.error, steps.doubt)
        )
        total = np.maximum(decided, 1e-9)
        expected, size = (
            np.minimum(doubted / total, 1 - 1e-9),
            total / steps.unseen_cluster(weights),
        )
        hoped = beta_quantile((size * expected + 1) / (size + 1), size + 1, confidence_level)
        z = special.ndtri(confidence_level)
        parts = np.arange(1, _PARTS.sum() + 1)[:, None]
        levels = 1 - (1 - confidence_level) * parts / _PARTS.sum()
        limits = [
            steps.upper_limit(each, levels) * (1 - unknown) + unknown
            for account in estimator.accounts
            for unknown in [steps.share_unknown(account, estimator.n_passed_over(account))]
            for each in account.extremes(z)
        ]
        unknown = steps.share_unknown(estimator.accounts[0], 0)
        return cls(
            threshold=threshold,
            decided=n_decided / len(ranked),
            error=wrong / total,
            limit=np.max(limits, axis=0),
            expected=expected,
            n_effective=size,
            first=int(np.argmin(unknown + (1 - unknown) * hoped)),
            confidence_level=confidence_level,
        )

    @property
    def parts(self) -> IntArray:
        """The parts of the risk that each threshold starts with."""
        wanted = np.array([[self.decided[self.first]], [self.decided[self.first] / 2], [1]])
        nearest = np.abs(self.decided - wanted).round(9).argmin(axis=1)
        return np.bincount(nearest, _PARTS, len(self.decided)).astype(int)

    def last_within(self, max_error: float) -> int | None:
        """The most lenient threshold that passes, if any does."""
        last, held = None, 0
        for step, parts in enumerate(self.parts):
            held += parts
            if held and self.limit[held - 1, step] <= max_error:
                last = step
            else:
                held = 0
        return last

    @property
    def lowest_cap(self) -> float:
        starts = np.flatnonzero(self.parts)
        return float(self.limit[self.parts[starts] - 1, starts].min())

    def labels_needed(self, max_error: float, n_labels: int) -> int | None:
        """Roughly how many labels, chosen as these were, would certify the cap; None if none."""
        counts = n_labels * 1.1 ** np.arange(1, math.log(_MOST_GROWTH, 1.1))
        sizes = np.outer(counts / n_labels, self.n_effective)
        # The lowest of many noisy error rates would promise too much.
        excess = max(self.error[self.first] - self.expected[self.first], 0)
        rate = np.clip(np.maximum(self.error, self.expected + excess), 0, 1)
        wrong = sizes * rate + special.ndtri(_POWER) * np.sqrt(sizes * rate * (1 - rate))
        right = np.maximum(sizes - wrong, 1e-9)
        risk = (1 - self.confidence_level) * self.parts[self.first] / _PARTS.sum()
        is_enough = (special.betainc(wrong + 1, right, max_error) >= 1 - risk).any(1)
        return math.ceil(counts[is_enough][0]) if is_enough.any() else None


def upper_limit(
    wrong: FloatArray, decided: FloatArray, unseen: FloatArray, confidence_level: Any
) -> FloatArray:
    """For the share wrong in each column, from a row per cluster, and one more that is all wrong.

    The limit is that of a beta law with the mean and variance of the share under Dirichlet weights.
    For independent targets of equal weight it is exactly Clopper and Pearson's.
    """
    total = decided.sum(axis=0) + unseen
    share = np.minimum((wrong.sum(axis=0) + unseen) / total, 1 - 1e-9)
    squares = np.sum((wrong - share * decided) ** 2, axis=0) + (unseen * (1 - share)) ** 2
    size = share * (1 - share) * total**2 / squares
    return beta_quantile(share, size, confidence_level)


class _Steps(NamedTuple):
    """By target: the first threshold at which it is decided, and how that decision went."""

    step: IntArray
    cluster: IntArray
    error: FloatArray
    doubt: FloatArray
    n_steps: int

    @classmethod
    def of(cls, shares: FloatArray, held_out: HeldOut, estimator: Estimator) -> "_Steps":
        # Each fit has its own scale, so a threshold is tested on the same share of the targets.
        ranked = -np.sort(-held_out.probability[~np.isnan(held_out.probability)])
        cuts = ranked[np.ceil(shares * len(ranked) - 1e-6).astype(int) - 1]
        error = np.zeros(estimator.n_targets)
        error[: estimator.table.n_targets] = held_out.error.fitted[: estimator.table.n_targets]
        # A target that the team left is past the last step.
        step = np.searchsorted(-cuts, -held_out.probability)
        return cls(step, estimator.cluster, error, 1 - held_out.probability, len(cuts))

    def totals(self, weights: FloatArray, values: Any = 1.0) -> FloatArray:
        """Weighted, by labelled cluster and threshold, over the targets decided."""
        used = np.flatnonzero(weights)
        rows = np.unique(self.cluster[used], return_inverse=True)[1]
        cells = ((weights * values)[used], (rows, self.step[used]))
        by_step = sparse.coo_array(cells, shape=(rows.max() + 1, self.n_steps + 1)).toarray()
        return np.cumsum(by_step[:, :-1], axis=1)

    def unseen_cluster(self, weights: FloatArray) -> FloatArray:
        """By threshold: the weight of a bad cluster that the labels may have missed."""
        totals = np.bincount(self.cluster, weights)
        heaviest = np.zeros(self.n_steps + 1)
        np.maximum.at(heaviest, self.step, weights)
        return np.maximum(np.maximum.accumulate(heaviest[:-1]), totals @ totals / totals.sum())

    def upper_limit(self, weights: FloatArray, confidence_level: Any) -> FloatArray:
        wrong, decided = self.totals(weights, self.error), self.totals(weights)
        return upper_limit(wrong, decided, self.unseen_cluster(weights), confidence_level)

    def share_unknown(self, weights: Weights, n_more: int) -> FloatArray:
        """By threshold, the share of decisions that no label stands for."""
        n_unknown, n_all = (
            np.cumsum(np.bincount(self.step, x, self.n_steps))[: self.n_steps]
            for x in (weights.is_unknown, None)
        )
        return (n_unknown + n_more) / (n_all + n_more)


def uncertified_note(
    thresholds: Thresholds, max_error: float, n_labels: int, has_unknown: bool
) -> str:
    first, needed = thresholds.first, thresholds.labels_needed(max_error, n_labels)
    if has_unknown:
        advice = "First label the kind of target that has no label yet."
    elif needed is not None:
        advice = f"About {roughly(needed)} labels in all, chosen as these were, may do."
    else:
        advice = (
            f"Even the surest decisions were wrong "
            f"{percent(thresholds.error[first])} of the time, so it may take better readers, and "
            "not only more labels."
        )
    # Rounded up, so that the figure as printed would pass.
    unit = 10 ** (math.floor(math.log10(thresholds.lowest_cap)) - 1)
    lowest = min(math.ceil(thresholds.lowest_cap / unit) * unit, 1)
    return unreliable(
        f"These {n_labels:,} labels cannot certify an error of at most {percent(max_error)}, so "
        f"every target is deferred. The lowest cap that they can certify is {percent(lowest)}. "
        f"{advice}"
    )
