"""A fitted vote, with the names that let it meet another table of the same readers' answers."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from corrtom._core.hashing import Hashes, hashed, hashed_names, signatures
from corrtom._core.types import FloatArray, IntArray
from corrtom._tables.labels import Coded, stacked
from corrtom._tables.votes import Votes
from corrtom._votes.features import Design
from corrtom._votes.tally import Tally
from corrtom._votes.truth_model import Coefficients

# The order of a table's rows must not move a probability across a threshold.
_DECIMALS = 12


@dataclass(frozen=True)
class VoteRule:
    design: Design
    coefficients: Coefficients
    labels: pd.Index
    sources: pd.Index
    # By source: its answers per target in the table of the fit.
    presence: FloatArray
    # Whether other readers are to be left out.
    is_team: bool
    # For the draws in exact ties.
    seed: int

    def recoded(self, votes: Votes) -> Votes:
        """In the codes of the fit, with new labels and sources at the end."""
        answer = _after(self.labels, Coded(votes.answer, votes.labels))
        return replace(
            votes,
            source=_after(self.sources, votes.source),
            answer=answer.codes,
            truth=np.full(votes.n_targets, -1),
            labels=answer.labels,
        )

    def choices(self, votes: Votes) -> tuple[IntArray, FloatArray]:
        """Each target's answer, or -1, and its probability; for votes in the codes of the fit."""
        inputs = self.design.inputs(votes)
        tally = inputs.tally
        chance, probability = likeliest(tally, self.coefficients.probabilities(inputs))
        rows = np.flatnonzero(chance)
        if chance[rows].min(initial=1) < 1:
            rows = rows[np.argsort(self._lots(votes, tally.target[rows], tally.label[rows]))]
        answer = np.full(votes.n_targets, -1)
        # Of a target's tied labels, the last to be written has the highest lot.
        answer[tally.target[rows]] = tally.label[rows]
        return answer, probability

    def _lots(self, votes: Votes, target: IntArray, label: IntArray) -> Hashes:
        """Lots that turn on the seed and the target's own answers, and on no code or truth."""
        labels, is_given = hashed_names(votes.labels), votes.answer >= 0
        readers = hashed_names(votes.source.labels)[votes.source.codes[is_given]]
        answers = hashed(readers, labels[votes.answer[is_given]])
        pattern = signatures(votes.target.codes[is_given], answers, votes.n_targets)
        return hashed(self.seed, pattern[target], labels[label])


def likeliest(tally: Tally, probability: FloatArray) -> tuple[FloatArray, FloatArray]:
    """Each candidate's chance of being the decision, and each target's chance that this is right."""
    probability = probability.round(_DECIMALS)
    chance = tally.winning_chances(probability)
    return chance, tally.max_by_target(probability * (chance > 0))


def presence(votes: Votes) -> FloatArray:
    """By source: its answers per target."""
    return np.bincount(votes.source.codes, votes.answer >= 0, len(votes.source)) / votes.n_targets


def _after(known: pd.Index, column: Coded) -> Coded:
    return stacked([Coded(column.codes[:0], known), column])
