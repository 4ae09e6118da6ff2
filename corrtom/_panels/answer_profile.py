"""How a vote's readers answer, in a few rates that need no truth and name no target."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd

from corrtom._core.hashing import hashed, hashed_names, signatures
from corrtom._core.types import BoolArray, FloatArray, IntArray
from corrtom._core.wording import quoted
from corrtom._intervals.sums import summed
from corrtom._panels.score_rule import ScoreRule
from corrtom._panels.vote_rule import Rule, VoteRule
from corrtom._tables.votes import Votes
from corrtom._votes.tally import places

# Readers are followed one by one if they answered this share of the targets; the rest as one.
_LEAST_PRESENCE = 0.05
_MOST_FOLLOWED = 50
# A sample of so many targets shows any change that matters.
_MOST_TARGETS = 10_000
# Scores fall in three bands, which part at these standard deviations from the reader's mean.
_BAND_EDGES = np.array([-0.5, 0.5])
_BANDS = ("a low score", "a middling score", "a high score", "a score off the scale")
ANSWERS, GIVES, AGREES, IS_SURE = range(4)


class Rates(NamedTuple):
    """Each is a mean over targets; NaN where it cannot be known."""

    mean: FloatArray
    n_targets: FloatArray
    n_clusters: FloatArray
    # The size of a typical target's cluster, and the correlation within one.
    cluster_size: FloatArray
    correlation: FloatArray


class Profile(NamedTuple):
    # Codes of the rule's sources. Their places are their groups, and one more group has the rest.
    followed: IntArray
    rates: Rates

    @classmethod
    def of(cls, rule: Rule, votes: Votes, followed: IntArray | None = None) -> "Profile":
        """For votes in the codes of the fit."""
        names = hashed_names(votes.target.labels)
        sample = np.argsort(hashed(rule.seed, names))[:_MOST_TARGETS]
        target = places(sample, votes.n_targets)[votes.target.codes]
        rows = np.flatnonzero((target >= 0) & (votes.answer >= 0))
        target, source = target[rows], votes.source.codes[rows]
        answer, is_sure = _answers(rule, votes, rows)
        # A ballot is a target and an answer to it.
        ballot = pd.factorize(target.astype(np.int64) * (answer.max(initial=0) + 1) + answer)[0]
        if followed is None:
            # Equals are ordered by what they did, and not by their names or places.
            marks = hashed(names[sample][target], np.bincount(ballot)[ballot])
            order = np.lexsort([signatures(source, marks, len(rule.sources)), -rule.presence])
            followed = order[rule.presence[order] >= _LEAST_PRESENCE][:_MOST_FOLLOWED]
        n_groups, n_kinds = len(followed) + 1, len(answer_names(rule))
        group = places(followed, len(votes.source))[source] % n_groups
        cluster = np.unique(votes.cluster.codes[sample], return_inverse=True)[1]
        blocks = _blocks(target, group, answer, ballot, is_sure, (len(sample), n_groups), n_kinds)
        return cls(followed, Rates(*np.hstack([_rates(*block, cluster) for block in blocks])))

    def terms(self, rule: Rule) -> IntArray:
        """A row per rate: its group, its kind, and the label or the other group that it concerns."""
        groups = range(len(self.followed) + 1)
        terms = [(group, ANSWERS, 0) for group in groups]
        terms += [
            (group, GIVES, label) for label in range(len(answer_names(rule))) for group in groups
        ]
        terms += [(group, AGREES, other) for other in groups for group in groups[other:]]
        if isinstance(rule, VoteRule) and rule.standard is not None:
            terms += [(group, IS_SURE, 0) for group in groups]
        return np.array(terms)


def answer_names(rule: Rule) -> tuple[str, ...]:
    """Those whose shares are followed, and last all others; none if answers are open-ended."""
    if isinstance(rule, VoteRule):
        return (*map(quoted, rule.labels), "another label") if len(rule.design.listed) else ()
    return _BANDS


def _answers(rule: Rule, votes: Votes, rows: IntArray) -> tuple[IntArray, BoolArray | None]:
    """These rows' labels or bands, and whether their confidences are above their readers' means."""
    source = votes.source.codes[rows]
    score = np.full(len(rows), np.nan) if votes.score is None else votes.score[rows]
    if isinstance(rule, ScoreRule):
        band = np.searchsorted(
            _BAND_EDGES, np.nan_to_num(rule.standard.scores(source, score)).round(9)
        )
        return np.where(rule.standard.is_off_scale(source, score), len(_BANDS) - 1, band), None
    assert isinstance(rule, VoteRule)
    if rule.standard is None:
        return votes.answer[rows], None
    return votes.answer[rows], rule.design.sureness(source, score).round(9) > 0


def _blocks(
    target: IntArray,
    group: IntArray,
    answer: IntArray,
    ballot: IntArray,
    is_sure: BoolArray | None,
    shape: tuple[int, int],
    n_kinds: int,
) -> Iterator[tuple[FloatArray, FloatArray]]:
    """Counts, and what they are out of, by target and group; in the order of `Profile.terms`."""

    def total(by_answer: FloatArray | BoolArray | None) -> FloatArray:
        cell = target * shape[1] + group
        return np.bincount(cell, by_answer, np.prod(shape)).reshape(shape).astype(float)

    n_answers = total(None)
    yield np.sign(n_answers), np.ones(shape)
    for label in range(n_kinds):
        yield total(np.minimum(answer, n_kinds - 1) == label), n_answers
    for other in range(shape[1]):
        # No answer is paired with itself.
        is_own = group == other
        agreeing = total(np.bincount(ballot, is_own)[ballot] - is_own)
        pairs = n_answers * (n_answers[:, [other]] - (np.arange(shape[1]) == other))
        yield agreeing[:, other:], pairs[:, other:]
    if is_sure is not None:
        yield total(is_sure), n_answers


def _rates(count: FloatArray, out_of: FloatArray, cluster: IntArray) -> FloatArray:
    """The fields of `Rates`, for each column."""
    totals, sizes = (
        summed(cluster, x) for x in (count / np.maximum(out_of, 1), 1.0 * (out_of > 0))
    )
    n_targets, n_clusters = sizes.sum(axis=0), np.count_nonzero(sizes, axis=0)
    with np.errstate(divide="ignore", invalid="ignore"):
        mean, size = totals.sum(axis=0) / n_targets, np.sum(sizes**2, axis=0) / n_targets
        squares = np.sum((totals - sizes * mean) ** 2, axis=0)
        effect = squares / ((n_targets - size) * mean * (1 - mean))
        is_known = (size > 1) & (n_clusters > 1)
        correlation = np.where(is_known, np.clip((effect - 1) / (size - 1), 0, 1), np.nan)
    return np.array([mean, n_targets, n_clusters, size, correlation])
