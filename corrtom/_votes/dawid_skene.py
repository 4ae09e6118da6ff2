"""What readers' agreement suggests about the truth, were they independent (Dawid and Skene 1979).

It uses no label and is far too sure of itself, so it is only ever an input of the vote model.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import sparse

from corrtom._core.types import FloatArray
from corrtom._votes.tally import Tally

_MAX_STEPS = 20
_SETTLED = 1e-3
# Each reader starts with this many answers from the average reader, for each true label.
_PSEUDO_ANSWERS = 2.0
# With open-ended answers: the number of wrong ones that readers choose among.
_WRONG_ANSWERS = 10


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
    """For a short list of labels: the log chance of each answer, by voter, answer and truth."""

    log_chance: FloatArray

    @classmethod
    def fitted(cls, ballots: Ballots) -> "Confusions":
        given, n_listed = ballots.by_label, ballots.n_listed
        by_column = given.T
        counts = given @ np.tile(np.eye(n_listed), (ballots.n_voters, 1)) + 1e-9
        belief = counts / counts.sum(axis=1, keepdims=True)
        for _ in range(_MAX_STEPS):
            log_chance = _log_confusions((by_column @ belief).reshape(-1, n_listed, n_listed))
            # A row per label, since reductions along short rows are slow.
            scores = np.ascontiguousarray((given @ log_chance.reshape(-1, n_listed)).T)
            scores += np.log(np.ones(len(belief)) @ belief + 1)[:, None]
            odds = np.exp(scores - scores.max(axis=0))
            belief, before = (odds / odds.sum(axis=0)).T, belief
            if np.abs(belief - before).sum() < _SETTLED * len(belief):
                break
        return cls(log_chance)

    def scores(self, tally: Tally, ballots: Ballots) -> FloatArray:
        """Log likelihoods less the target's mean. An unlisted label gets the target's lowest."""
        n_listed = ballots.n_listed
        listed = ballots.by_label @ self.log_chance.reshape(-1, n_listed)
        listed = np.ascontiguousarray(listed.T)
        listed -= listed.mean(axis=0)
        scores: FloatArray = listed.min(axis=0)[tally.target]
        scores[tally.start + np.arange(n_listed)[:, None]] = listed
        return scores

    @property
    def weights(self) -> FloatArray:
        """By voter: how far an answer raises its label above the others, on average."""
        n_listed = self.log_chance.shape[1]
        own = np.einsum("vaa->v", self.log_chance)
        others = (self.log_chance.sum(axis=(1, 2)) - own) / (n_listed - 1)
        return np.asarray((own - others) / n_listed)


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


def _log_confusions(counts: FloatArray) -> FloatArray:
    """From counts by voter, answer and truth, each shrunk toward the average voter's."""
    n_listed = counts.shape[1]
    pooled = counts.sum(axis=0) + np.eye(n_listed) + 1 / n_listed
    smoothed = counts + _PSEUDO_ANSWERS * pooled / pooled.sum(axis=0)
    return np.asarray(np.log(smoothed / smoothed.sum(axis=1, keepdims=True)))
