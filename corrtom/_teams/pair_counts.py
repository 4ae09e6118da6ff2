"""The two-by-two table of every pair of readers who share a target."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from corrtom._core.types import BoolArray, FloatArray, IntArray
from corrtom._core.wording import counted
from corrtom._tables.matrix import Answers

MAX_READERS = 4000
FEW_ERRORS = 10


@dataclass(frozen=True)
class PairCounts:
    """An entry per pair a < b, counted on the targets that both answered."""

    answers: Answers
    a: IntArray
    b: IntArray
    shared: FloatArray
    wrong_a: FloatArray
    wrong_b: FloatArray
    both: FloatArray

    @classmethod
    def of(cls, answers: Answers, purpose: str) -> "PairCounts":
        answers.need_shared_targets(purpose)
        answers.need_at_most(purpose, MAX_READERS)
        asked, wrong = answers.matrix(answers.total), answers.matrix(answers.wrong)
        shared, crossed = gram(asked, asked), gram(wrong, asked)
        a, b = np.nonzero(np.triu(shared, 1))
        both = gram(wrong, wrong)[a, b]
        return cls(answers, a, b, shared[a, b], crossed[a, b], crossed[b, a], both)

    @cached_property
    def rates(self) -> tuple[FloatArray, FloatArray]:
        return self.wrong_a / self.shared, self.wrong_b / self.shared

    @cached_property
    def covariance(self) -> FloatArray:
        return (self.both * self.shared - self.wrong_a * self.wrong_b) / self.shared**2

    @cached_property
    def variances(self) -> tuple[FloatArray, FloatArray]:
        rate_a, rate_b = self.rates
        return rate_a * (1 - rate_a), rate_b * (1 - rate_b)

    @cached_property
    def phi(self) -> FloatArray:
        return quotient(self.covariance, np.sqrt(np.multiply(*self.variances)))

    @cached_property
    def is_thin(self) -> BoolArray:
        """Whether the shared targets are too few to hold ten errors, or right answers."""
        rarer = np.minimum(self._overall_rates, 1 - self._overall_rates)
        return self.shared * np.minimum(rarer[self.a], rarer[self.b]) < FEW_ERRORS

    @cached_property
    def steady_rates(self) -> tuple[FloatArray, FloatArray]:
        """`rates`, but for a thin pair each reader's rate on all its answers."""
        seen_a, seen_b = self.rates
        rate_a = np.where(self.is_thin, self._overall_rates[self.a], seen_a)
        return rate_a, np.where(self.is_thin, self._overall_rates[self.b], seen_b)

    @cached_property
    def steady_phi(self) -> FloatArray:
        """For means: a thin pair's own phi is often undefined, and where defined, too high."""
        (seen_a, seen_b), (rate_a, rate_b) = self.rates, self.steady_rates
        covariance = self.covariance + (seen_a - rate_a) * (seen_b - rate_b)
        return quotient(covariance, np.sqrt(rate_a * (1 - rate_a) * rate_b * (1 - rate_b)))

    @cached_property
    def _overall_rates(self) -> FloatArray:
        answers = self.answers
        return answers.by_source(answers.wrong) / answers.by_source(answers.total)

    def take(self, rows: BoolArray) -> "PairCounts":
        counts = self.shared, self.wrong_a, self.wrong_b, self.both
        return PairCounts(self.answers, self.a[rows], self.b[rows], *(x[rows] for x in counts))

    def left_out_notes(self) -> Iterator[str]:
        yield from self.answers.unpaired_notes()
        if n_apart := math.comb(self.answers.n_sources, 2) - len(self.a):
            yield f"Left out: {counted(n_apart, 'pair')} with no target in common."

    def frame(self, **columns: Any) -> pd.DataFrame:
        labels = self.answers.labels
        names = {"reader_a": labels[self.a], "reader_b": labels[self.b]}
        return pd.DataFrame({**names, **columns, "n_targets": self.shared.astype(np.int64)})


def gram(left: Any, right: Any) -> FloatArray:
    product = left.T @ right
    return product.toarray() if sparse.issparse(product) else product


def quotient(numerator: Any, denominator: Any) -> FloatArray:
    """NaN where the denominator is zero."""
    return numerator / np.where(denominator == 0, np.nan, denominator)
