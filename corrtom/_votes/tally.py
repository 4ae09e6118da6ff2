"""The labels that each target's truth might be, as one flat list."""

from dataclasses import dataclass
from functools import cached_property, reduce
from typing import Any

import numpy as np

from corrtom._core.types import FloatArray, IntArray
from corrtom._tables.votes import Votes

# The label of the candidate that stands for every truth not otherwise listed.
OTHER = -1


@dataclass(frozen=True)
class Candidates:
    """A row per target and candidate, in order of target. Every target has at least one."""

    target: IntArray
    # A code into the votes' labels, or OTHER.
    label: IntArray
    # How many of the target's answers are this label.
    n_votes: IntArray
    # By target: its first row.
    start: IntArray
    # By answer: the row of the candidate that it names, or -1 for a missing answer.
    of_answer: IntArray

    @classmethod
    def of(cls, votes: Votes, listed: IntArray, has_other: bool) -> "Candidates":
        """Each target gets the `listed` labels in that order, OTHER, then its remaining answers."""
        target, n_labels = votes.target.codes, len(votes.labels)
        shared = np.append(listed, OTHER) if has_other else listed
        place = places(listed, n_labels).take(votes.answer)
        unlisted = np.flatnonzero((place < 0) & (votes.answer >= 0))
        keys = target[unlisted].astype(np.int64) * n_labels + votes.answer[unlisted]
        keys, key_of_answer = np.unique(keys, return_inverse=True)
        own_target, own_label = np.divmod(keys, max(n_labels, 1))
        own_row = np.arange(len(keys)) + len(shared) * (own_target + 1)

        sizes = len(shared) + np.bincount(own_target, minlength=votes.n_targets)
        start = np.cumsum(sizes) - sizes
        label = np.empty(sizes.sum(), dtype=np.intp)
        label[start[:, None] + np.arange(len(shared))] = shared
        label[own_row] = own_label
        of_answer = start.astype(np.int32).take(target) + place
        of_answer[place < 0] = -1
        of_answer[unlisted] = own_row[key_of_answer]
        n_votes = np.bincount(of_answer + 1, minlength=len(label) + 1)[1:]
        return cls(np.repeat(np.arange(votes.n_targets), sizes), label, n_votes, start, of_answer)

    def __len__(self) -> int:
        return len(self.label)

    def total(self, by_answer: FloatArray) -> FloatArray:
        """For each candidate, the sum over the answers that name it."""
        return np.asarray(np.bincount(self.of_answer + 1, by_answer, len(self) + 1)[1:], float)

    def sum_by_target(self, values: Any) -> FloatArray:
        return np.asarray(np.bincount(self.target, values), float)

    def max_by_target(self, values: Any) -> FloatArray:
        if self._width is None:
            return np.asarray(np.maximum.reduceat(values, self.start))
        return np.asarray(reduce(np.maximum, values.reshape(-1, self._width).T))

    @cached_property
    def _width(self) -> int | None:
        """The rows of every target, if all have the same few: reduceat is slow on short runs."""
        width = len(self) // len(self.start)
        return (
            width
            if width <= 16 and (np.diff(self.start, append=len(self)) == width).all()
            else None
        )

    def softmax(self, scores: FloatArray) -> FloatArray:
        odds = np.exp(scores - self.max_by_target(scores)[self.target])
        return odds / self.sum_by_target(odds)[self.target]

    def winning_chances(self, values: Any) -> FloatArray:
        """By candidate: its chance of being chosen for the highest value, a tie being a fair draw.

        OTHER is never chosen, nor is any label of a target that nobody answered.
        """
        values = np.where(self.label == OTHER, -np.inf, values)
        is_top = values == self.max_by_target(values)[self.target]
        is_top &= (self.max_by_target(self.n_votes) > 0)[self.target]
        return is_top / np.maximum(self.sum_by_target(is_top), 1)[self.target]

    def commonest(self) -> IntArray:
        """By target, the label with most votes; OTHER in a tie, or with no vote."""
        is_alone = self.winning_chances(self.n_votes) == 1
        labels = np.full(len(self.start), OTHER)
        labels[self.target[is_alone]] = self.label[is_alone]
        return labels

    def rows_of(self, labels: IntArray) -> IntArray:
        """By target, the row of the given label: OTHER's if it is not listed, and -1 for -1."""
        rows = np.full(len(labels), -1)
        for is_match in (self.label == OTHER, self.label == labels[self.target]):
            rows[self.target[is_match]] = np.flatnonzero(is_match)
        return np.where(labels < 0, -1, rows)


def places(chosen: IntArray, count: int) -> IntArray:
    """Each code's place among the chosen, or -1. The extra last entry serves the code -1."""
    place = np.full(count + 1, -1, dtype=np.int32)
    place[chosen] = np.arange(len(chosen))
    return place
