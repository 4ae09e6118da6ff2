"""Agreement among scores, where a near miss counts for less than a far one."""

from dataclasses import replace

import numpy as np
import pandas as pd

from corrtom._core.types import FloatArray, IntArray
from corrtom._intervals.resampling import design_effect
from corrtom._intervals.sums import Sums, Totals, Unseen
from corrtom._readers.scored import midranks, rank_effects
from corrtom._tables.scales import ROUNDING
from corrtom._tables.votes import Votes


def as_grades(votes: Votes) -> Votes:
    """With each distinct score as a label, and no truth."""
    assert votes.score is not None
    answer, grades = pd.factorize(votes.score, sort=True)
    is_whole = np.all((grades % 1 == 0) & (np.abs(grades) < 2**53))
    labels = pd.Index(grades.astype(np.int64) if is_whole else grades)
    return replace(votes, answer=answer, labels=labels, truth=np.full(votes.n_targets, -1))


def score_alpha_sums(votes: Votes, paired: IntArray) -> Sums:
    """Alpha, and the root mean square gap between two scores of a target.

    Krippendorff's ordinal distance is the gap between two midranks.
    """
    assert votes.score is not None
    rows = np.flatnonzero(np.isin(votes.target.codes, paired) & ~np.isnan(votes.score))
    target, score = np.searchsorted(paired, votes.target.codes[rows]), votes.score[rows]
    is_ordinal = votes.scale.level == "ordinal"
    x = midranks(score, np.ones(len(rows)), 0 * target) if is_ordinal else score
    spread = x.std() if np.ptp(x) else np.inf
    x = (x - x.mean()) / spread
    size, clusters = np.bincount(target), votes.cluster.take(paired).codes
    variance, gap = _variances(x, target), 2 * _variances(score, target)
    columns = {
        "answers": size,
        "total": np.bincount(target, x),
        "squares": np.bincount(target, x**2),
        "within": size * variance,
        "gap": gap,
        "reranked": _reranked(x, target) / spread if is_ordinal else 0 * gap,
    }

    def alpha_and_distance(t: Totals) -> list[FloatArray]:
        expected = (t.squares - t.total**2 / t.answers) * len(x) / (len(x) - 1)
        alpha = 1 - t.within / np.where(expected > 1e-12, expected, np.nan)
        return [np.minimum(alpha + t.reranked / t.answers, 1), np.sqrt(t.gap / t.n)]

    # Half an unseen cluster that agrees on the rarest end, and half that does not agree at all.
    effect, m, far = design_effect(clusters, variance), size.mean(), x[np.argmax(np.abs(x))]
    agreed = Unseen(effect, answers=m, total=m * far, squares=m * far**2)
    split = Unseen(effect, answers=m, squares=m, within=m, gap=max(2 * score.var(), gap.max()))
    return Sums.by_cluster(clusters, columns, alpha_and_distance, agreed, split)


def most_within(votes: Votes, tolerance: float) -> IntArray:
    """By target: the most of its scores that any one truth could make right."""
    assert votes.score is not None
    is_given = ~np.isnan(votes.score)
    # Complex numbers sort by their real parts first.
    keys = np.sort(votes.target.codes[is_given] + 1j * votes.score[is_given])
    reach = 2 * (tolerance + ROUNDING * (np.abs(keys.imag) + tolerance))
    count = np.searchsorted(keys, keys + 1j * reach, side="right") - np.arange(len(keys))
    most = np.zeros(votes.n_targets, dtype=np.intp)
    np.maximum.at(most, keys.real.astype(np.intp), count)
    return most


def rmse_floor(votes: Votes) -> float:
    """The least error that any truths could give: that against each target's mean score."""
    assert votes.score is not None
    scores = pd.Series(votes.score).groupby(votes.target.codes)
    return float(np.sqrt(scores.var(ddof=0).mean()))


def _reranked(ranks: FloatArray, target: IntArray) -> FloatArray:
    """By target: its first-order effect on alpha through the standardised ranks of the others."""
    size = np.bincount(target)
    apart = (ranks - (np.bincount(target, ranks) / size)[target]) * (size / (size - 1))[target]
    slopes = 2 * (np.mean(apart * ranks) * ranks - apart) / len(ranks)
    return np.bincount(target, rank_effects(ranks, slopes, 0 * target)).astype(float)


def _variances(values: FloatArray, target: IntArray) -> FloatArray:
    size = np.bincount(target)
    centred = values - (np.bincount(target, values) / size)[target]
    return np.bincount(target, centred**2) / (size - 1)
