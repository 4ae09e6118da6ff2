"""Functions of a few beliefs' errors: a unit of a benefit, or a block's marginal law."""

import functools
from collections.abc import Collection, Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy import special

from corrtom._core.types import BoolArray, FloatArray, IntArray
from corrtom._theory.patterns import as_indices, loads


class Part(NamedTuple):
    """Ascending `beliefs`, and a value for each of their patterns or for each number wrong."""

    beliefs: tuple[int, ...]
    values: FloatArray

    @property
    def size(self) -> int:
        return len(self.beliefs)

    @property
    def is_counted(self) -> bool:
        return len(self.values) == self.size + 1

    @property
    def loads(self) -> IntArray:
        """The number wrong that each value goes with."""
        return np.arange(self.size + 1) if self.is_counted else loads(self.size)

    def outcomes(self, wrong: BoolArray) -> IntArray:
        """The position in `values` of each row of errors."""
        own = wrong[:, self.beliefs]
        return own.sum(axis=1) if self.is_counted else as_indices(own)

    def by_pattern(self, beliefs: Sequence[int]) -> FloatArray:
        """The value at each pattern of these beliefs, which include its own."""
        own = self._replace(values=self.values[loads(self.size)]) if self.is_counted else self
        return np.broadcast_to(own.aligned(beliefs), (*[2] * len(beliefs), 1)).ravel()

    def mean_by_load(self) -> FloatArray:
        return np.bincount(self.loads, self.values) / np.bincount(self.loads)

    def aligned(self, beliefs: Sequence[int]) -> Any:
        """Values by pattern with an axis for each of these beliefs, and one for any columns."""
        return self.values.reshape(*[1 + (p in self.beliefs) for p in reversed(beliefs)], -1)

    def summed_to(self, kept: Collection[int]) -> "Part":
        """Values by pattern, added up over the other beliefs."""
        others = tuple(axis for axis, p in enumerate(reversed(self.beliefs)) if p not in kept)
        sums = self.aligned(self.beliefs).sum(axis=others)
        beliefs = tuple(p for p in self.beliefs if p in kept)
        return Part(beliefs, sums.reshape(-1, *self.values.shape[1:]))


def product(first: Part, second: Part) -> Part:
    """Of values by pattern, with a column or several."""
    beliefs = tuple(sorted({*first.beliefs, *second.beliefs}))
    values = first.aligned(beliefs) * second.aligned(beliefs)
    return Part(beliefs, values.reshape(1 << len(beliefs), -1))


@functools.lru_cache(maxsize=32)
def hypergeometric(n_beliefs: int, n_chosen: int) -> FloatArray:
    """The law of the number wrong among the chosen, in a row for each number wrong among all."""
    among_all, among_chosen = np.ogrid[: n_beliefs + 1, : n_chosen + 1]
    outside = special.comb(n_beliefs - n_chosen, among_all - among_chosen)
    return special.comb(n_chosen, among_chosen) * outside / special.comb(n_beliefs, among_all)
