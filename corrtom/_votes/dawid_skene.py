"""What readers' agreement suggests about the truth, were they independent (Dawid and Skene 1979).

It uses no label and is far too sure of itself, so it is only ever an input of the vote model.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import sparse, special

from corrtom._core.types import FloatArray, IntArray
from corrtom._votes.tally import Tally, places

_MAX_STEPS = 20
_SETTLED = 1e-3
# Each reader starts with this many answers from the average reader, for each true label.
_PSEUDO_ANSWERS = 2.0
# With open-ended answers: the number of wrong ones that readers choose among.
_WRONG_ANSWERS = 10
# Most gains of a sparse crowd are next to nothing, and are not kept.
_LEAST_GAIN = 0.01


class Ballots(NamedTuple):
    """The answers, as two matrices. Exact copies are one voter, and share its one vote."""

    # A row per candidate and a column per voter. The last voter is any that the fit did not see.
    given: sparse.coo_array
    # A row per target, and a column per voter and listed label.
    by_label: sparse.coo_array
    n_listed: int

    @property
    def n_voters(self) -> int:
        return int(self.given.shape[1])


@dataclass(frozen=True)
class Confusions:
    """For a short list of labels: the log chance of a voter's answer under each truth.

    It is `log_prior[answer] + gain[voter and answer] - log_total[voter]`, each with a column per
    truth. Only an answer that the voter gave has a gain, so memory follows the answers.
    """

    log_prior: FloatArray
    log_total: FloatArray
    # A row per column of `Ballots.by_label`.
    gain: sparse.csr_array

    @classmethod
    def fitted(cls, ballots: Ballots) -> "Confusions":
        given, n_listed = ballots.by_label, ballots.n_listed
        cells = np.flatnonzero(np.bincount(given.col))
        voter, answer = np.divmod(cells, n_listed)
        place = places(cells, given.shape[1]).take(given.col)
        given = sparse.coo_array((given.data, (given.row, place)), (given.shape[0], len(cells)))
        by_cell, n_voters = given.T, ballots.n_voters
        # A row per truth, each taken in turn, so that no array is of cells by truths.
        belief = np.array([given @ (1.0 * (answer == truth)) for truth in range(n_listed)]) + 1e-9
        belief /= belief.sum(axis=0)
        prior, log_total = np.empty((n_listed, n_listed)), np.empty((n_voters, n_listed))
        for _ in range(_MAX_STEPS):
            before, belief = belief, np.empty_like(belief)
            for truth, unit in enumerate(np.eye(n_listed)):
                counts = np.atleast_1d(by_cell @ before[truth])  # SciPy drops a lone cell's axis
                # Each voter's counts are shrunk toward the average voter's.
                pooled = np.bincount(answer, counts, n_listed) + unit + 1 / n_listed
                prior[:, truth] = _PSEUDO_ANSWERS * pooled / pooled.sum()
                log_total[:, truth] = np.log(np.bincount(voter, counts, n_voters) + _PSEUDO_ANSWERS)
                log_chance = np.log(counts + prior[answer, truth]) - log_total[voter, truth]
                belief[truth] = given @ log_chance + np.log(before[truth].sum() + 1)
            belief = special.softmax(belief, axis=0)
            if np.abs(belief - before).sum() < _SETTLED * given.shape[0]:
                break

        def gain_under(truth: int) -> sparse.coo_array:
            gain = np.log1p(by_cell @ before[truth] / prior[answer, truth])
            kept = np.flatnonzero(gain > _LEAST_GAIN)
            return sparse.coo_array((gain[kept], (cells[kept], 0 * kept)), (n_voters * n_listed, 1))

        gains = sparse.hstack([gain_under(truth) for truth in range(n_listed)], format="csr")
        return cls(np.log(prior), log_total, gains)

    def scores(self, tally: Tally, ballots: Ballots) -> FloatArray:
        """Log likelihoods less the target's mean. An unlisted label gets the target's lowest."""
        n_listed = ballots.n_listed
        listed = np.empty((n_listed, len(tally.start)))
        for truth, unit in enumerate(np.eye(n_listed)):
            usual = self.log_prior[:, truth] - self.log_total[:, truth, None]
            listed[truth] = ballots.by_label @ (usual.ravel() + self.gain @ unit)
        listed -= listed.mean(axis=0)
        scores: FloatArray = listed.min(axis=0)[tally.target]
        scores[tally.start + np.arange(n_listed)[:, None]] = listed
        return scores

    def of_one_target(self, voter: IntArray, answer: IntArray, weight: FloatArray) -> FloatArray:
        """`scores` of the listed labels, from one target's answers among them."""
        gain, n_listed = self.gain, len(self.log_prior)
        scores = weight @ (self.log_prior[answer] - self.log_total[voter])
        row = voter * n_listed + answer
        end, size = gain.indptr[row + 1], gain.indptr[row + 1] - gain.indptr[row]
        cells = np.arange(size.sum()) + (end - size.cumsum()).repeat(size)
        scores += np.bincount(gain.indices[cells], gain.data[cells] * weight.repeat(size), n_listed)
        return np.asarray(scores - scores.sum() / n_listed)

    @property
    def weights(self) -> FloatArray:
        """By voter: how far an answer raises its label above the others, on average."""
        n_voters, n_listed = self.log_total.shape
        gain = self.gain.tocoo()
        voter, answer = np.divmod(gain.row, n_listed)
        own = (
            np.bincount(voter, gain.data * (answer == gain.col), n_voters) + self.log_prior.trace()
        )
        total = np.bincount(voter, gain.data, n_voters) + self.log_prior.sum()
        return np.asarray((own - (total - own) / (n_listed - 1)) / n_listed)


@dataclass(frozen=True)
class Accuracies:
    """One weight per voter, from its apparent accuracy. It needs few answers, and suits any labels."""

    # Less the average answer's, so that they add nothing to the plain vote if voters are alike.
    weights: FloatArray

    @classmethod
    def fitted(cls, tally: Tally, ballots: Ballots) -> "Accuracies":
        n_wrong = ballots.n_listed - 1 if ballots.n_listed > 1 else _WRONG_ANSWERS
        given, by_voter = ballots.given, ballots.given.T
        n_answers = by_voter @ np.ones(len(tally))
        belief = tally.softmax(given @ np.ones(ballots.n_voters))
        for _ in range(_MAX_STEPS):
            right = by_voter @ belief
            average = (right.sum() + 1) / (n_answers.sum() + 2)
            accuracy = (right + 2 * _PSEUDO_ANSWERS * average) / (n_answers + 2 * _PSEUDO_ANSWERS)
            weights = np.log(n_wrong * accuracy / (1 - accuracy))
            belief, before = tally.softmax(given @ weights), belief
            if np.abs(belief - before).sum() < _SETTLED * len(tally.start):
                break
        return cls((weights - weights @ n_answers / max(n_answers.sum(), 1)) * (n_answers > 0))
