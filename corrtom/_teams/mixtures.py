"""The likelihood of a mixture with known components: its peak, and the range of a mean near it.

Cell j was seen `counts[j]` times and has chance `kernel[j] @ law`. One primal-dual interior-point
iteration solves both problems, many at a time. The iteration is not trusted: each bound that
leaves this module comes from a dual certificate, which holds however it was found.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from corrtom._core.exceptions import SolverError
from corrtom._core.progress import progress
from corrtom._core.types import BoolArray, FloatArray
from corrtom._tables.matrix import batches

_MAX_STEPS = 200
_CENTRING = 0.15
_TO_BOUNDARY = 0.95
_MOST_CHANGE = 0.75
# In units of log likelihood.
_PEAK_GAP = 0.01
# A bound may be too wide by this share of its distance from the likeliest value, and of what a
# few targets weigh.
_BOUND_GAP = 1e-3
_FEW_TARGETS = 10


class _Point(NamedTuple):
    """An iterate or a step, with a row per problem. All but `level` stay positive."""

    law: FloatArray
    # The dual: a score for each cell, a level above every component's payoff, and the slack.
    scores: FloatArray
    level: FloatArray
    slack: FloatArray
    # The price of log likelihood, and how much is left above the floor.
    price: FloatArray
    spare: FloatArray

    def take(self, rows: BoolArray) -> "_Point":
        return _Point(*(part[rows] for part in self))

    def moved(self, step: "_Point", length: FloatArray) -> "_Point":
        return _Point(*(part + length * change for part, change in zip(self, step, strict=True)))


@dataclass(frozen=True)
class Mixture:
    # (cells, components)
    kernel: FloatArray
    counts: FloatArray

    def log_likelihood(self, laws: FloatArray) -> FloatArray:
        return np.log(laws @ self.kernel.T) @ self.counts

    @cached_property
    def peak(self) -> FloatArray:
        """The likeliest law."""
        n_components = self.kernel.shape[1]
        return self.smoothed(np.full(n_components, 2 * _PEAK_GAP / n_components))

    def smoothed(self, pseudo_counts: FloatArray) -> FloatArray:
        """The likeliest law, had each component also been seen `pseudo_counts` times."""
        point = self._start()
        for _ in range(_MAX_STEPS):
            products = point.law * point.slack
            if np.abs(products - pseudo_counts).sum() + self._score_misfit(point) < _PEAK_GAP:
                return point.law[0] / point.law.sum()
            target = np.maximum(pseudo_counts, _CENTRING * np.mean(products - pseudo_counts))
            step = self._newton(point, np.zeros_like(products), target)
            point = point.moved(step, self._length(point, step))
        raise _failure()

    def greatest_means(self, payoffs: FloatArray, drop: float) -> FloatArray:
        """Each row's greatest mean, over the laws within `drop` of the peak log likelihood."""
        if drop > 2 * self.counts.sum():
            # So few observations rule out next to nothing, and the iteration has nothing to hold.
            return payoffs.max(axis=1)
        n_components = self.kernel.shape[1]
        floor = float(self.log_likelihood(self.peak)) - drop
        inside = self.smoothed(np.full(n_components, drop / 2 / n_components))
        bounds = payoffs.max(axis=1)
        for rows in progress(batches(len(payoffs), self.kernel.size), "Bounding"):
            start = self._start_inside(inside, payoffs[rows], drop)
            bounds[rows] = self._bounds(start, payoffs[rows], floor)
        return bounds

    def _bounds(self, point: _Point, payoffs: FloatArray, floor: float) -> FloatArray:
        bounds, likeliest = payoffs.max(axis=1), payoffs @ self.peak
        attained, unsolved = likeliest.copy(), np.arange(len(payoffs))
        length = np.ones((len(payoffs), 1))
        for _ in range(_MAX_STEPS):
            own = payoffs[unsolved]
            bounds[unsolved] = np.fmin(bounds[unsolved], self._certified(point, own, floor))
            attained[unsolved] = np.fmax(attained[unsolved], self._attained(point.law, own, floor))
            allowed = _BOUND_GAP * (bounds - likeliest + _FEW_TARGETS / self.counts.sum())
            is_open = (bounds - attained > allowed)[unsolved]
            if not is_open.any():
                return bounds
            point, unsolved, length = point.take(is_open), unsolved[is_open], length[is_open]
            products = np.hstack([point.law * point.slack, point.price * point.spare])
            # A short step means that the point is off centre, so the next one only centres it.
            target = np.maximum(_CENTRING, 1 - length) * products.mean(axis=1, keepdims=True)
            step = self._newton(point, payoffs[unsolved], target, floor)
            length = self._length(point, step)
            point = point.moved(step, length)
        raise _failure()

    def _attained(self, laws: FloatArray, payoffs: FloatArray, floor: float) -> FloatArray:
        """Means under laws above the floor: these, mixed with the likeliest if they fall short."""
        laws = laws / laws.sum(axis=1, keepdims=True)
        peak = self.log_likelihood(self.peak)
        share = (peak - floor) / (peak - np.minimum(self.log_likelihood(laws), floor))
        return share * np.sum(payoffs * laws, axis=1) + (1 - share) * (payoffs @ self.peak)

    def _length(self, point: _Point, step: _Point) -> FloatArray:
        """Short of any boundary, and of changes in the cells' chances too large to be linear."""
        shrinkage = [
            (-change / part).max(axis=1) / _TO_BOUNDARY
            for name, part, change in zip(point._fields, point, step, strict=True)
            if name != "level"
        ]
        change = (step.law @ self.kernel.T) / (point.law @ self.kernel.T)
        shrinkage += [
            (-change).max(axis=1) / _MOST_CHANGE,
            (-step.price / point.price)[:, 0] / _MOST_CHANGE,
        ]
        return 1 / np.maximum(np.max(shrinkage, axis=0), 1)[:, None]

    def _certified(self, point: _Point, payoffs: FloatArray, floor: float) -> FloatArray:
        """No law above the floor has a greater mean, whatever the positive scores.

        mean payoff = mean (payoff + score) - mean score. The first is at most its greatest
        component, and the arithmetic-geometric inequality bounds the second from below.
        """
        total = self.counts.sum()
        log_least = (floor + np.log(point.scores * total / self.counts) @ self.counts) / total
        return (payoffs + point.scores @ self.kernel).max(axis=1) - np.exp(log_least)

    def _score_misfit(self, point: _Point) -> float:
        scores = self.counts / (point.law @ self.kernel.T)
        return float(np.sum(self.counts * (point.scores / scores - 1) ** 2))

    def _start(self) -> _Point:
        law = np.full((1, self.kernel.shape[1]), 1 / self.kernel.shape[1])
        scores = self.counts / (law @ self.kernel.T)
        level = 2 * (scores @ self.kernel).max(axis=1, keepdims=True)
        one = np.ones((1, 1))
        return _Point(law, scores, level, level - scores @ self.kernel, one, one)

    def _start_inside(self, law: FloatArray, payoffs: FloatArray, drop: float) -> _Point:
        laws = np.tile(law, (len(payoffs), 1))
        price = np.ones((len(payoffs), 1))
        scores = price * self.counts / (self.kernel @ law)
        gains = payoffs + scores @ self.kernel
        level = gains.max(axis=1, keepdims=True) + 1
        return _Point(laws, scores, level, level - gains, price, price * drop / 2)

    def _newton(
        self, point: _Point, payoffs: FloatArray, target: FloatArray, floor: float | None = None
    ) -> _Point:
        """A step toward law * slack = price * spare = target. Without a floor the price is fixed.

        The law and its slack are eliminated, which leaves an equation for each cell's score, one
        for the law's total and one for the floor.
        """
        law, scores, level, slack, price, spare = point
        n_cells = len(self.counts)
        rows = np.vstack([self.kernel, -np.ones(law.shape[1])])
        chances, scaling = law @ self.kernel.T, law / slack
        gains = payoffs + scores @ self.kernel - level
        pressure = gains + target / law
        shortfall = price * self.counts / scores - chances

        matrix = np.zeros((len(law), n_cells + 2, n_cells + 2))
        matrix[:, :-1, :-1] = (rows * scaling[:, None]) @ rows.T
        matrix[:, range(n_cells), range(n_cells)] += chances / scores
        right = np.zeros(matrix.shape[:2])
        right[:, :-1] = np.column_stack([shortfall, law.sum(axis=1) - 1])
        right[:, :-1] -= (scaling * pressure) @ rows.T
        if floor is None:
            matrix[:, -1, -1] = 1
        else:
            slopes = self.counts / chances
            matrix[:, :n_cells, -1] = matrix[:, -1, :n_cells] = -self.counts / scores
            matrix[:, -1, -1] = (
                np.sum(slopes * self.counts / scores, axis=1) + (spare / price)[:, 0]
            )
            right[:, -1] = floor - self.log_likelihood(law) + (target / price)[:, 0]
            right[:, -1] -= np.sum(slopes * shortfall, axis=1)
        try:
            duals: Any = np.linalg.solve(matrix, right[..., None])[..., 0]
        except np.linalg.LinAlgError:
            raise _failure() from None

        gain_steps, price_step = duals[:, :-1] @ rows, duals[:, -1:]
        spare_step = 0 * spare if floor is None else (target - spare * price_step) / price - spare
        return _Point(
            law=scaling * (gain_steps + pressure),
            scores=duals[:, :n_cells],
            level=duals[:, n_cells:-1],
            slack=-(gain_steps + gains + slack),
            price=price_step,
            spare=spare_step,
        )


def _failure() -> SolverError:
    return SolverError(
        "The range of laws that fit the counts could not be found reliably, so there is no "
        "interval for teams larger than the sample."
    )
