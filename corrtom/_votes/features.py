"""What the vote model sees of a table. None of it depends on a truth."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse

from corrtom._core.hashing import hashed, signatures
from corrtom._core.types import FloatArray, IntArray
from corrtom._tables.votes import Votes
from corrtom._votes.dawid_skene import Accuracies, Ballots, Confusions
from corrtom._votes.standard_scores import Standard
from corrtom._votes.tally import FEW_LABELS, OTHER, Tally, places

# Beyond a few labels, one has an intercept if it has this share of the answers, on this many
# targets. So no answer that belongs to one target is taken for a label, or saved with a vote.
_COMMON_SHARE = 0.005
_COMMON_TARGETS = 3
_MAX_COMMON = 40
# Readers with the same answers throughout are copies, unless chance could explain it.
_COPY_ANSWERS = 10
_COPY_REPEATS = 50


class Overall(NamedTuple):
    """The features that sum over all of a target's readers, by candidate."""

    share: FloatArray
    n_votes: FloatArray
    # Dawid and Skene's scores: by a confusion matrix for each voter, and by one accuracy.
    confusions: FloatArray
    accuracies: FloatArray


@dataclass(frozen=True)
class Inputs:
    tally: Tally
    ballots: Ballots
    design: "Design"
    # By candidate: which intercept it has, and its score under the confusion matrices.
    kind: IntArray
    confused: FloatArray
    # As `Ballots.given`, times each answer's standardised confidence.
    confidence: sparse.coo_array | None

    def features(self) -> Iterator[FloatArray]:
        """The fields of `Overall`, scaled.

        They come one at a time and are not kept, since a crowd with many labels has far more
        candidates than answers.
        """
        given, tally, design = self.ballots.given, self.tally, self.design
        scale, n_votes = Overall(*design.scale), given @ np.ones(self.ballots.n_voters)
        n_answers = np.maximum(tally.sum_by_target(n_votes), design.quorum)
        yield n_votes / (n_answers * scale.share)[tally.target]
        yield n_votes / scale.n_votes
        yield self.confused / scale.confusions
        yield given @ (design.accuracies.weights / scale.accuracies)


@dataclass(frozen=True)
class Design:
    """How answers become inputs. Its codes are those of the votes that it was made from."""

    # The labels with an intercept of their own, and those that are candidates on every target.
    common: IntArray
    listed: IntArray
    has_other: bool
    # By source, and last for a source never seen: its voter, and one over its number of copies.
    voter: IntArray
    weight: FloatArray
    confusions: Confusions | None
    accuracies: Accuracies
    # A share is of this many answers at least, so that a lone answer is not a unanimous panel.
    quorum: float
    # Divides the overall features, to make them of like size.
    scale: FloatArray
    # Where the answers came with confidences.
    standard: Standard | None = None

    def inputs(self, votes: Votes) -> Inputs:
        """For votes coded as the design's were, with any new labels and sources at the end."""
        tally = _tally(votes, self.listed, self.has_other)
        ballots = _ballots(votes, tally, self.listed, self.voter, self.weight)
        return self._inputs(votes, tally, ballots)

    def _inputs(self, votes: Votes, tally: Tally, ballots: Ballots) -> Inputs:
        confusions = self.confusions
        confused = np.zeros(len(tally)) if confusions is None else confusions.scores(tally, ballots)
        kind = _kinds(votes, tally, self.common)
        return Inputs(tally, ballots, self, kind, confused, self._confidence(votes, ballots.given))

    def _confidence(self, votes: Votes, given: sparse.coo_array) -> sparse.coo_array | None:
        if self.standard is None or votes.score is None:
            return None
        sure = self.sureness(votes.source.codes, votes.score)[votes.answer >= 0]
        return sparse.coo_array((given.data * sure, (given.row, given.col)), given.shape)

    def sureness(self, source: IntArray, confidence: FloatArray) -> FloatArray:
        """An answer with no confidence, or one off the scale, is as sure as its reader's usual."""
        assert self.standard is not None
        is_off = self.standard.is_off_scale(source, confidence)
        return np.where(is_off, 0, np.nan_to_num(self.standard.scores(source, confidence)))


def designed(votes: Votes) -> tuple[Design, Inputs]:
    """The design that suits these votes, and their own inputs."""
    common, listed = _common_labels(votes)
    has_other = len(listed) < max(len(votes.labels), 2)
    tally = _tally(votes, listed, has_other)
    voter, weight = _voters(votes, tally)
    ballots = _ballots(votes, tally, listed, voter, weight)
    confusions = Confusions.fitted(ballots) if len(listed) > 1 else None
    accuracies = Accuracies.fitted(tally, ballots)
    quorum = max(
        float(np.median(tally.sum_by_target(ballots.given @ np.ones(ballots.n_voters)))), 1
    )
    ones = np.ones(len(Overall._fields))
    design = Design(common, listed, has_other, voter, weight, confusions, accuracies, quorum, ones)
    if votes.score is not None and not votes.scale.is_numeric:
        design = replace(design, standard=Standard.of(votes, takes_log_odds=True))
    inputs = design._inputs(votes, tally, ballots)
    ranges = np.array([tally.max_by_target(x) + tally.max_by_target(-x) for x in inputs.features()])
    design = replace(design, scale=np.maximum(np.sqrt(np.mean(ranges**2, axis=1)), 0.1))
    return design, replace(inputs, design=design)


def _tally(votes: Votes, listed: IntArray, has_other: bool) -> Tally:
    return Tally.of(votes, np.append(listed, OTHER) if has_other else listed)


def _common_labels(votes: Votes) -> tuple[IntArray, IntArray]:
    """The labels that are often given; and the same again, if little else is ever given."""
    if len(votes.labels) <= FEW_LABELS:
        return np.arange(len(votes.labels)), np.arange(len(votes.labels))
    counts = np.bincount(votes.answer + 1, minlength=len(votes.labels) + 1)[1:]
    shares = counts / max(counts.sum(), 1)
    # Labels that tie for the last place all go, so that their order cannot matter.
    first_left_out = np.sort(shares)[::-1][_MAX_COMMON:].max(initial=0)
    common = np.flatnonzero((shares >= _COMMON_SHARE) & (shares > first_left_out))
    rows = np.flatnonzero(places(common, len(votes.labels)).take(votes.answer) >= 0)
    pairs = pd.unique(votes.target.codes[rows].astype(np.int64) * len(shares) + votes.answer[rows])
    common = np.flatnonzero(np.bincount(pairs % len(shares)) >= _COMMON_TARGETS)
    return common, common if shares[common].sum() >= 0.9 else common[:0]


def _voters(votes: Votes, tally: Tally) -> tuple[IntArray, FloatArray]:
    """Each source's voter and weight, and last those of a source never seen."""
    source, n_sources = votes.source.codes, len(votes.source)
    marks = hashed(np.arange(len(tally) + 1))
    signature = signatures(source, marks[tally.of_answer], n_sources)
    _, first, kind = np.unique(signature, return_index=True, return_inverse=True)
    size = np.bincount(kind)[kind]
    n_answers = np.bincount(source, minlength=n_sources)
    is_copy = (n_answers >= _COPY_ANSWERS) & (n_answers * (size - 1) >= _COPY_REPEATS)
    voter = np.unique(np.where(is_copy, first[kind], np.arange(n_sources)), return_inverse=True)[1]
    return np.append(voter, voter.max() + 1), np.append(np.where(is_copy, 1 / size, 1), 1)


def _ballots(
    votes: Votes, tally: Tally, listed: IntArray, voter: IntArray, weight: FloatArray
) -> Ballots:
    source = np.arange(len(votes.source)).clip(max=len(voter) - 1)
    column = voter[source].astype(np.int32).take(votes.source.codes)
    weight = weight[source].take(votes.source.codes)
    place = places(listed, len(votes.labels)).take(votes.answer)
    n_voters, n_listed = int(voter[-1]) + 1, len(listed)

    def matrix(row: IntArray, column: IntArray, code: IntArray, shape: Any) -> sparse.coo_array:
        kept = slice(None) if code.min() >= 0 else code >= 0
        return sparse.coo_array((weight[kept], (row[kept], column[kept])), shape=shape)

    given = matrix(tally.of_answer, column, votes.answer, (len(tally), n_voters))
    shape = (votes.n_targets, n_voters * n_listed)
    return Ballots(
        given, matrix(votes.target.codes, column * n_listed + place, place, shape), n_listed
    )


def _kinds(votes: Votes, tally: Tally, common: IntArray) -> IntArray:
    """The rare labels share an intercept, and OTHER has the last."""
    kind = places(common, len(votes.labels))
    kind[kind < 0] = len(common)
    kind[OTHER] += 1
    return kind.astype(np.int8)[tally.label]
