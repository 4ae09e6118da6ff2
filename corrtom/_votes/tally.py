"""The votes for each label on each target. A blank abstains."""

from dataclasses import dataclass
from functools import cached_property, reduce
from typing import Any

import numpy as np

from corrtom._core.types import FloatArray, IntArray
from corrtom._tables.per_table import once_per_table
from corrtom._tables.table import ErrorTable
from corrtom._tables.votes import Votes, table_votes

# The label of the row that stands for every label which has no row of its own.
OTHER = -1
# Up to this many labels, each has a row on every target.
FEW_LABELS = 12


@dataclass(frozen=True)
class Tally:
    """A row per target and label, in order of target: the `shared` labels, then its other answers."""

    target: IntArray
    # A code into the votes' labels, or OTHER.
    label: IntArray
    n_votes: IntArray
    # By target: its first row.
    start: IntArray
    # By answer: its row, or -1 for a blank.
    of_answer: IntArray
    # By target: its answers and its blanks.
    n_asked: IntArray
    shared: IntArray
    n_labels: int

    @classmethod
    def of(cls, votes: Votes, shared: IntArray | None = None) -> "Tally":
        """By default every target has a row for OTHER, and for each of a few labels."""
        target, n_labels = votes.target.codes, len(votes.labels)
        if shared is None:
            shared = np.append(np.arange(n_labels * (n_labels <= FEW_LABELS)), OTHER)
        place = places(shared[shared != OTHER], n_labels).take(votes.answer)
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
        rows = np.repeat(np.arange(votes.n_targets), sizes)
        return cls(rows, label, n_votes, start, of_answer, np.bincount(target), shared, n_labels)

    def __len__(self) -> int:
        return len(self.label)

    @cached_property
    def n_answers(self) -> FloatArray:
        """By target, without its blanks."""
        return self.sum_by_target(self.n_votes)

    @cached_property
    def top(self) -> IntArray:
        """By target, the votes for its commonest answer."""
        return self.max_by_target(self.n_votes)

    @cached_property
    def agreeing_pairs(self) -> FloatArray:
        """By target, the ordered pairs of its answers that agree."""
        return self.sum_by_target(self.n_votes * (self.n_votes - 1.0))

    @cached_property
    def disagreement(self) -> FloatArray:
        """By target, the chance that two of its answers differ; zero where it has only one."""
        pairs = self.n_answers * (self.n_answers - 1)
        return (pairs - self.agreeing_pairs) / np.maximum(pairs, 1)

    @cached_property
    def label_shares(self) -> FloatArray:
        """Among the answers that have another to be compared with. OTHER's, 0, is last."""
        votes = self.n_votes * (self.n_answers > 1)[self.target]
        totals = np.bincount(self.label % (self.n_labels + 1), votes, self.n_labels + 1)
        return totals / max(totals.sum(), 1)

    def total(self, by_answer: FloatArray) -> FloatArray:
        """By row, the sum over the answers that name it."""
        return np.asarray(np.bincount(self.of_answer + 1, by_answer, len(self) + 1)[1:], float)

    def sum_by_target(self, values: Any) -> FloatArray:
        return np.asarray(np.bincount(self.target, values), float)

    def max_by_target(self, values: Any) -> Any:
        width, uneven = divmod(len(self), len(self.start))
        # reduceat is slow on short runs.
        if uneven or width != len(self.shared) or width > 16:
            return np.asarray(np.maximum.reduceat(values, self.start))
        return np.asarray(
            reduce(np.maximum, values.reshape(-1, width, *values.shape[1:]).swapaxes(0, 1))
        )

    def softmax(self, scores: FloatArray) -> FloatArray:
        odds: FloatArray = np.exp(scores - self.max_by_target(scores)[self.target])
        odds /= self.sum_by_target(odds)[self.target]
        return odds

    def winning_chances(self, values: Any) -> FloatArray:
        """By row: its chance of being chosen for the highest value, a tie being a fair draw.

        OTHER is never chosen, nor is any label of a target that nobody answered.
        """
        values = np.where(self.label == OTHER, -np.inf, values)
        is_top = (values == self.max_by_target(values)[self.target]) & (self.top > 0)[self.target]
        return is_top / np.maximum(self.sum_by_target(is_top), 1)[self.target]

    def winners(self, values: Any) -> IntArray:
        """By target, the label with the highest value; OTHER in a tie, or with no vote."""
        is_alone = self.winning_chances(values) == 1
        labels = np.full(len(self.start), OTHER)
        labels[self.target[is_alone]] = self.label[is_alone]
        return labels

    def rows_of(self, target: IntArray, label: IntArray) -> IntArray:
        """The row of each label on its target. One that has none gets OTHER's, the last shared."""
        listed = self.shared[self.shared != OTHER]
        place = places(listed, self.n_labels)[label]
        rows = self.start[target]
        rows += np.where(place < 0, len(self.shared) - 1, place)
        if len(self) > len(self.start) * len(self.shared):
            own = np.flatnonzero(np.arange(len(self)) - self.start[self.target] >= len(self.shared))
            keys = self.target[own] * (self.n_labels + 1) + self.label[own]
            wanted = target.astype(np.int64) * (self.n_labels + 1) + label
            found = np.searchsorted(keys, wanted).clip(max=len(own) - 1)
            rows = np.where(keys[found] == wanted, own[found], rows)
        return rows

    def rows_on(self, targets: IntArray) -> tuple[IntArray, IntArray]:
        """Every row of these targets: its target's place among them, and its own position."""
        sizes = np.diff(self.start, append=len(self))[targets]
        place = np.repeat(np.arange(len(targets)), sizes)
        return place, np.arange(len(place)) + (self.start[targets] + sizes - np.cumsum(sizes))[
            place
        ]

    def true_rows(self, votes: Votes) -> IntArray:
        """By target. For an unlabelled one it means nothing."""
        return self.rows_of(np.arange(votes.n_targets), votes.truth)


@once_per_table
def table_tally(table: ErrorTable) -> Tally:
    return Tally.of(table_votes(table))


def places(chosen: IntArray, count: int) -> IntArray:
    """Each code's place among the chosen, or -1. The extra last entry serves the code -1."""
    place = np.full(count + 1, -1, dtype=np.int32)
    place[chosen] = np.arange(len(chosen))
    return place
