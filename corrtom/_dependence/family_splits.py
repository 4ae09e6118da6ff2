"""Ways to split readers into two sides that covary little. True marks the first side."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import scipy

from corrtom._core.types import BoolArray, FloatArray, IntArray

_SCALING_STEPS = 25
_MOST_FOR_FULL_SOLVER = 200
_LEAST_OUTSIDE = 0.25


@dataclass(frozen=True)
class Covariances:
    """Square matrices over units: summed products, and what one difficulty would give."""

    observed: FloatArray
    expected: FloatArray
    # Each unit's number of readers.
    sizes: IntArray

    @property
    def overall(self) -> float:
        return float(self.observed.sum() / self._activity.sum())

    @property
    def between_units(self) -> float:
        """`overall`, without the pairs inside a unit."""
        expected = self._activity.sum() - self.expected.trace()
        return float((self.observed.sum() - self.observed.trace()) / expected)

    def among(self, units: IntArray) -> "Covariances":
        cells = np.ix_(units, units)
        return Covariances(self.observed[cells], self.expected[cells], self.sizes[units])

    def by_eigenvector(self) -> BoolArray:
        """By the leading eigenvector of what the loadings leave, then by moving single units."""
        if self.sizes.sum() < 4:
            return self.by_loading()
        left = self.observed - self.expected * np.outer(self._loadings, self._loadings)
        scale = 1 / np.sqrt(self._activity)
        direction = _leading_eigenvector(left * np.outer(scale, scale))
        order = np.argsort(-direction)
        cuts = self._cuts(order, 2)
        cut = cuts[np.abs(cuts - np.count_nonzero(direction > 0)).argmin()]
        return self._improved(np.argsort(order) < cut, left)

    def weakest(self) -> BoolArray:
        """That split, with units moved to where the sides covary still less, whatever their loadings."""
        return self._improved(self.by_eigenvector(), self.observed - self.overall * self.expected)

    def by_loading(self) -> BoolArray:
        """Those who covary most with the rest, against those who covary least."""
        order = np.argsort(-self._loadings)
        cuts = self._cuts(order, max(2, _LEAST_OUTSIDE * self.sizes.sum()))
        weights = self._activity[order] / self._activity.sum()
        centred = self._loadings[order] - weights @ self._loadings[order]
        above = np.cumsum(weights)[cuts - 1]
        separation = np.cumsum(weights * centred)[cuts - 1] ** 2 / (above * (1 - above))
        return np.argsort(order) < cuts[separation.argmax()]

    @cached_property
    def _activity(self) -> FloatArray:
        totals = np.abs(self.expected).sum(axis=1)
        return totals + 1e-6 * totals.mean() + 1e-30

    @cached_property
    def _loadings(self) -> FloatArray:
        """The rank-one fit that keeps each unit's total covariance.

        Least squares would instead fit one of two unrelated families, and leave the other's signs to
        chance.
        """
        totals = np.maximum(self.observed.sum(axis=1), 0)
        loadings = np.ones(len(totals))
        for _ in range(_SCALING_STEPS):
            fitted = np.maximum(self.expected @ loadings, 1e-3 * self._activity)
            loadings = np.sqrt(loadings * totals / fitted)
        return loadings

    def _cuts(self, order: IntArray, least_second: float) -> IntArray:
        """Where this order can be cut with two readers on the first side; anywhere, if nowhere."""
        first = np.cumsum(self.sizes[order])[:-1]
        is_allowed = (first >= 2) & (self.sizes.sum() - first >= least_second)
        return 1 + np.flatnonzero(is_allowed if is_allowed.any() else first)

    def _improved(self, is_first: BoolArray, left: FloatArray) -> BoolArray:
        """An eigenvector can cut through a third family; these moves make it whole again."""
        signs = np.where(is_first, 1.0, -1.0)
        affinity = left @ signs
        for _ in range(2 * len(signs)):
            own_side = np.where(signs > 0, self.sizes @ (signs > 0), self.sizes @ (signs < 0))
            gain = (left.diagonal() - signs * affinity) * (own_side - self.sizes >= 2)
            unit = gain.argmax()
            if gain[unit] <= 0:
                break
            signs[unit] *= -1
            affinity += 2 * signs[unit] * left[unit]
        return signs > 0


def _leading_eigenvector(matrix: FloatArray) -> FloatArray:
    if len(matrix) <= _MOST_FOR_FULL_SOLVER or not matrix.any():
        return np.linalg.eigh(matrix)[1][:, -1]
    start = np.cos(np.arange(len(matrix)))
    return scipy.sparse.linalg.eigsh(matrix, 1, which="LA", v0=start, tol=1e-3)[1][:, 0]
