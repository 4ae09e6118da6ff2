"""How many of a target's answers name each label: all that is known without a truth."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse

from corrtom._core.types import FloatArray, IntArray
from corrtom._tables.votes import Votes


@dataclass(frozen=True)
class AnswerCounts:
    """A row per unit, which is a target or one model's part of a target, and a column per label."""

    counts: sparse.csr_array
    # By unit: all its rows, with the missing answers that count as wrong.
    n_asked: IntArray

    @classmethod
    def of(cls, votes: Votes, unit: IntArray | None = None) -> "AnswerCounts":
        unit = votes.target.codes if unit is None else unit
        is_given, n_asked = votes.answer >= 0, np.bincount(unit)
        cells = (np.ones(np.count_nonzero(is_given)), (unit[is_given], votes.answer[is_given]))
        shape = (len(n_asked), max(len(votes.labels), 1))
        return cls(sparse.csr_array(cells, shape=shape), n_asked)

    @cached_property
    def n_answers(self) -> FloatArray:
        return np.asarray(self.counts.sum(axis=1))

    @cached_property
    def top(self) -> FloatArray:
        """The count of the commonest answer."""
        return np.asarray(self.counts.max(axis=1).toarray().ravel())

    @cached_property
    def disagreement(self) -> FloatArray:
        """The chance that two of the unit's answers differ; zero where it has only one."""
        differing = self.n_answers**2 - self.counts.power(2).sum(axis=1)
        return np.asarray(differing / np.maximum(self.n_answers * (self.n_answers - 1), 1))

    @cached_property
    def label_shares(self) -> FloatArray:
        """Among the answers that have another to be compared with."""
        totals = (self.n_answers > 1) @ self.counts
        return np.asarray(totals / max(totals.sum(), 1))
