"""A fitted vote, with the names that let it meet another table of the same readers' answers."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd

from corrtom._core.hashing import Hashes, hashed, hashed_names, signatures
from corrtom._core.types import BoolArray, FloatArray, IntArray
from corrtom._tables.labels import Coded, label_index, stacked
from corrtom._tables.votes import Votes
from corrtom._votes.features import Design
from corrtom._votes.standard_scores import Standard
from corrtom._votes.tally import Tally, places
from corrtom._votes.truth_model import Coefficients, reader_weights

# The order of a table's rows must not move a probability across a threshold.
DECIMALS = 12


class Choices(NamedTuple):
    """By target."""

    # A code into the votes' labels, or -1. For a fitted score: it and its two limits, or NaN.
    answer: Any
    probability: FloatArray
    # Whether it has no answer, or half of its answers are outside a closed set or off the scale.
    is_unfit: BoolArray

    def is_deferred(self, threshold: float) -> BoolArray:
        return (self.probability < threshold) | self.is_unfit

    def spread(self, kept: IntArray, targets: IntArray) -> "Choices":
        """For these targets of a table, of which only the `kept` had votes."""
        place = places(kept, len(targets))[targets]
        blanks = (-1 if self.answer.ndim == 1 else [np.nan] * 3, 0, True)
        return Choices(*(np.append(x, [y], 0)[place] for x, y in zip(self, blanks, strict=True)))


@dataclass(frozen=True)
class Rule:
    """What every kind of fitted vote has."""

    # Those with an intercept. The rule treats all others alike, and does not know them.
    labels: pd.Index
    sources: pd.Index
    # By source: its answers per target in the table of the fit.
    presence: FloatArray
    # Whether other readers are to be left out.
    is_team: bool
    # For the draws in exact ties.
    seed: int
    # As shares of the worst: a row per label and one for any other truth, and a column per label.
    costs: FloatArray | None

    @classmethod
    def of(cls, votes: Votes, labels: IntArray, **fields: Any) -> Self:
        names, sources = (
            label_index(x.tolist()) for x in (votes.labels[labels], votes.source.labels)
        )
        return cls(names, sources, presence(votes), **fields)

    @property
    def is_closed(self) -> bool:
        """Whether the fit met no label but these."""
        return True

    @property
    def standard(self) -> Standard | None:
        """Of the scores or confidences that it takes."""
        raise NotImplementedError

    @cached_property
    def source_codes(self) -> dict[Any, int]:
        return {name: code for code, name in enumerate(self.sources.tolist())}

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

    def choices(self, votes: Votes) -> Choices:
        """For votes in the codes of the fit."""
        raise NotImplementedError

    def weights(self) -> FloatArray:
        """By source."""
        raise NotImplementedError


@dataclass(frozen=True)
class VoteRule(Rule):
    """For answers that are labels."""

    design: Design
    coefficients: Coefficients

    @property
    def is_closed(self) -> bool:
        return not self.design.has_other

    @property
    def standard(self) -> Standard | None:
        return self.design.standard

    def weights(self) -> FloatArray:
        return reader_weights(self.design, self.coefficients)[:-1]

    def choices(self, votes: Votes) -> Choices:
        """An answer outside a closed set abstains."""
        is_outside = (votes.answer >= len(self.labels)) & self.is_closed
        votes = replace(votes, answer=np.where(is_outside, -1, votes.answer))
        inputs = self.design.inputs(votes)
        tally, probability = inputs.tally, self.coefficients.probabilities(inputs)
        chance, probability = decided(tally, probability, self.costs)
        answer = drawn(votes, tally, chance, self.seed)
        n_outside = np.bincount(votes.target.codes[is_outside], minlength=votes.n_targets)
        return Choices(answer, probability, n_outside >= tally.n_answers)


def drawn(votes: Votes, tally: Tally, chance: FloatArray, seed: int) -> IntArray:
    """By target: one of the labels that have a chance, or -1."""
    rows = np.flatnonzero(chance)
    if chance[rows].min(initial=1) < 1:
        rows = rows[np.argsort(_lots(votes, tally.target[rows], tally.label[rows], seed))]
    answer = np.full(votes.n_targets, -1)
    # Of a target's tied labels, the last to be written has the highest lot.
    answer[tally.target[rows]] = tally.label[rows]
    return answer


def _lots(votes: Votes, target: IntArray, label: IntArray, seed: int) -> Hashes:
    """Lots that turn on the seed and the target's own answers, and on no code or truth."""
    labels, is_given = hashed_names(votes.labels), votes.answer >= 0
    readers = hashed_names(votes.source.labels)[votes.source.codes[is_given]]
    answers = hashed(readers, labels[votes.answer[is_given]])
    pattern = signatures(votes.target.codes[is_given], answers, votes.n_targets)
    return hashed(seed, pattern[target], labels[label])


def decided(
    tally: Tally, probability: FloatArray, costs: FloatArray | None
) -> tuple[FloatArray, FloatArray]:
    """Each candidate's chance of being the decision, and each target's chance that this is right."""
    merit = rounded = probability.round(DECIMALS)
    if costs is not None:
        merit = np.full(len(tally), -np.inf)
        expected = truth_chances(tally, probability, costs) @ costs
        merit[listed_rows(tally, costs)] = -expected.round(DECIMALS)
    chance = tally.winning_chances(merit)
    return chance, tally.max_by_target(rounded * (chance > 0))


def listed_rows(tally: Tally, costs: FloatArray) -> IntArray:
    """Targets by the columns of `costs`."""
    return tally.start[:, None] + np.arange(costs.shape[1])


def truth_chances(tally: Tally, probability: FloatArray, costs: FloatArray) -> FloatArray:
    """Targets by the rows of `costs`."""
    listed = probability[listed_rows(tally, costs)]
    return np.column_stack([listed, 1 - listed.sum(axis=1)])


def presence(votes: Votes) -> FloatArray:
    """By source: its answers per target."""
    return np.bincount(votes.source.codes, votes.answer >= 0, len(votes.source)) / votes.n_targets


def _after(known: pd.Index, column: Coded) -> Coded:
    return stacked([Coded(column.codes[:0], known), column])
