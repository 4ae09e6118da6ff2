"""What the statistics of scores share: the labelled answers, their ranks, and the scale's ends."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from corrtom._core.conclusions import Assumption
from corrtom._core.exceptions import UnsupportedTable
from corrtom._core.types import FloatArray, IntArray
from corrtom._intervals.shares import Limits
from corrtom._labelling.estimator import Estimator
from corrtom._tables import views
from corrtom._tables.labels import Coded, joint_codes
from corrtom._tables.table import ErrorTable
from corrtom._tables.votes import Votes, table_votes

_EVEN_GRADES = Assumption("Means and distances take the grades to be evenly spaced.")


@dataclass(frozen=True)
class Scored:
    """A row per score that has a truth."""

    # By the weights alone: the vote model predicts no score.
    estimator: Estimator
    source: Coded
    target: IntArray
    score: FloatArray
    truth: FloatArray

    @classmethod
    def of(cls, estimator: Estimator) -> "Scored":
        votes = table_votes(estimator.table)
        assert votes.score is not None and votes.true_score is not None
        rows = np.flatnonzero(votes.is_labelled[votes.target.codes] & ~np.isnan(votes.score))
        if not rows.size:
            raise UnsupportedTable("No labelled target has a score.")
        target = votes.target.codes[rows]
        weighted = estimator.without_model() if estimator.model else estimator
        return cls(
            weighted, votes.source.take(rows), target, votes.score[rows], votes.true_score[target]
        )

    def pooled(self) -> "Scored":
        """As if one source had given them all."""
        return replace(self, source=Coded(0 * self.source.codes, pd.RangeIndex(1)))

    @cached_property
    def _part(self) -> FloatArray:
        """A target counts once for a source, however often that answered it."""
        cell = joint_codes([self.target, self.source.codes])
        return 1 / np.bincount(cell)[cell]

    @cached_property
    def weight(self) -> FloatArray:
        return self.estimator.accounts[0].weight[self.target] * self._part

    @property
    def n_targets(self) -> IntArray:
        return np.rint(self.total(self._part)).astype(int)

    @cached_property
    def n_passed_over(self) -> int:
        """Targets that no label stands for."""
        return self.estimator.n_passed_over(self.estimator.accounts[0])

    def total(self, values: FloatArray) -> FloatArray:
        return np.bincount(self.source.codes, values, len(self.source)).astype(float)

    def mean(self, values: FloatArray) -> FloatArray:
        return self.total(self.weight * values) / self.total(self.weight)

    def extremes(self, values: FloatArray) -> FloatArray:
        return extremes(values, self.source.codes)

    @property
    def has_distances(self) -> bool:
        """Only a probability has a distance from a verdict."""
        is_verdict = views.scale(self.estimator.table).truth_is_verdict
        return not is_verdict or bool(self.score.min() >= 0 and self.score.max() <= 1)


def extremes(values: FloatArray, group: IntArray) -> FloatArray:
    """A row for each group's lowest, and one for its highest. Blanks are passed over."""
    return pd.Series(values).groupby(group).agg(["min", "max"]).to_numpy().T


def midranks(values: FloatArray, weight: FloatArray, group: IntArray) -> FloatArray:
    """From 0 to 1: the share of its group that lies below each value, and half of its equals."""
    return _total_below(values, weight, group) / np.bincount(group, weight)[group]


def rank_effects(ranks: FloatArray, slopes: FloatArray, group: IntArray) -> FloatArray:
    """What each row does to a statistic by raising the ranks above its own.

    `slopes` are the statistic's, in each rank, and sum to zero in each group.
    """
    return -_total_below(ranks, slopes, group)


def _total_below(values: FloatArray, amounts: FloatArray, group: IntArray) -> FloatArray:
    distinct, level = np.unique(values, return_inverse=True)
    keys, cell = np.unique(group.astype(np.int64) * len(distinct) + level, return_inverse=True)
    size, totals = np.bincount(cell, amounts), np.bincount(group, amounts)
    return (np.cumsum(size) - size / 2 - (np.cumsum(totals) - totals)[keys // len(distinct)])[cell]


def _truths_pile_up(votes: Votes) -> bool:
    """Whether the commonest truth is at an end, so that the rare ones far from it may be unseen."""
    assert votes.true_score is not None
    counts = np.unique(votes.true_score[votes.is_labelled], return_counts=True)[1]
    return bool(counts[[0, -1]].max() == counts.max() > 1)


def truth_ends(votes: Votes, is_partial: bool) -> FloatArray:
    """The lowest and the highest that a truth is taken to have.

    Where the labels may have missed a part of the scale, the typical reader's range counts too.
    """
    assert votes.score is not None and votes.true_score is not None
    if votes.scale.truth_is_verdict:
        return np.array([0.0, 1.0])
    seen = votes.true_score[votes.is_labelled]
    ends = np.array([seen.min(), seen.max()])
    is_partial = is_partial or ends[0] == ends[1]
    if not (is_partial or _truths_pile_up(votes)):
        return ends
    ranges = extremes(votes.score, votes.source.codes)
    # Those that end where the truths do are the likeliest to be on their scale.
    is_alike = (ranges == ends[:, None]).any(axis=0)
    if not (is_partial or is_alike.any()):
        return ends
    lowest, highest = np.nanmedian(ranges[:, is_alike] if is_alike.any() else ranges, axis=1)
    return np.array([min(ends[0], lowest), max(ends[1], highest)])


def unseen_misses(scored: Scored) -> FloatArray:
    """How far a score may fall below its truth, and above, on a kind of target too rare to be seen.

    It may be a score for some other target, or miss a truth at the far end from a ceiling.
    """
    votes, truth = table_votes(scored.estimator.table), scored.truth
    blunder = np.full(2, np.sqrt(2) * truth.std())
    if not _truths_pile_up(votes):
        return blunder
    return np.maximum(blunder, np.abs(truth_ends(votes, False)[::-1] - truth.mean()))


def on_scale(shares: Limits, lowest: Any, width: Any) -> FloatArray:
    """Rows for an estimate and its limits. Values that never vary show no scale, and so no limits."""
    limits = np.where(width > 0, [shares.low, shares.high], np.nan)
    return np.asarray(lowest + width * np.vstack([shares.estimate, limits]))


def scale_notes(table: ErrorTable) -> tuple[str, ...]:
    return (_EVEN_GRADES,) if views.scale(table).level == "ordinal" else ()
