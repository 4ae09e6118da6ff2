"""Failure of teams larger than the sample, over all the targets.

m answers a target reveal only the first m moments of the law of difficulty, so a larger team's
failure is known only within a range. docs/methods/extrapolation.md has the method and its reasons.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import special

from corrtom._core.exceptions import undefined, unreliable
from corrtom._core.progress import progress
from corrtom._core.types import FloatArray, IntArray
from corrtom._intervals.resampling import Resampling, cluster_notes, small_sample_tail
from corrtom._teams.difficulty_laws import DifficultyLaws
from corrtom._teams.failure_by_size import Curve, Kinds, failures, resampled_curve
from corrtom._votes.rules import Rule

# A size is interpolated if that is right to within this, whatever a target's difficulty.
_INTERPOLATION_ERROR = 5e-4
_NEGLIGIBLE_POSTERIOR = 1e-9
_FALSE_ALARMS = 0.01
_SELECTIVE = (
    "How many answers a target has depends on how they went. If more were drawn after seeing the "
    "first ones, as in retrying until one passes, the estimates are biased. The intervals are "
    "widened for that, and for hard targets being given more answers from the start. The same "
    "number of answers for every target avoids both."
)
_MISFIT = (
    "No law of difficulty fits these counts, so a target's answers are not independent draws. "
    "That happens with a fixed few readers of unlike skill or leaning. The extrapolated intervals "
    "are widened by the misfit, but are not to be leant on."
)
_ONE_ANSWER = (
    "One answer a target cannot show whether errors fall on the same targets, so beyond it there "
    "is no estimate, only the range from errors that always repeat to errors that are independent."
)


def curve_of_all_targets(
    kinds: Kinds, fails: int | str, sizes: IntArray, settings: Resampling
) -> tuple[Curve, tuple[str, ...]]:
    """At ascending sizes: unbiased up to the fewest answers of any target, and modelled beyond."""
    depth = int(kinds.total.min())
    model = _Model(kinds, fails, settings)
    seen, unseen = sizes[sizes <= depth], sizes[sizes > depth]
    if len(unseen) and (isinstance(fails, str) or fails <= depth):
        seen = np.union1d(seen, [depth])
    rows, notes = _resampled(kinds, fails, seen, settings)
    if model.is_selective:
        rows = _joined(rows, model.curve(seen)) if len(seen) else rows
        notes += (unreliable(_SELECTIVE),)
    if len(unseen):
        rows = _continued(rows, model.curve(unseen), fails)
        notes += model.notes()
    estimate, low, high = np.array(rows)[:, np.isin(np.concatenate([seen, unseen]), sizes)]
    low = np.where(estimate < low, estimate, low)
    high = np.where(estimate > high, estimate, high)
    return Curve(estimate, low, high), notes


def _resampled(
    kinds: Kinds, fails: int | str, sizes: IntArray, settings: Resampling
) -> tuple[Curve, tuple[str, ...]]:
    if not len(sizes):
        return Curve(*np.empty((3, 0))), cluster_notes(kinds.cluster_sizes)
    rules = [Rule(n, fails) for n in sizes.tolist()]
    return resampled_curve(kinds, failures(kinds, fails, sizes), rules, settings)


def _joined(first: Curve, second: Curve) -> Curve:
    """The first's estimates, within limits that hold both intervals."""
    low, high = np.minimum(first.low, second.low), np.maximum(first.high, second.high)
    return Curve(first.estimate, low, high)


def _continued(seen: Curve, unseen: Curve, fails: int | str) -> Curve:
    """Where failure moves one way with size, the limits are made to move with it."""
    rows = np.hstack([seen, unseen])
    if fails != "majority":
        running = np.minimum if fails == "all" else np.maximum
        start = max(len(seen.estimate) - 1, 0)
        rows[1:, start:] = running.accumulate(rows[1:, start:], axis=1)
    return Curve(*rows)


@dataclass(frozen=True)
class _Model:
    """A target's answers as independent draws at its own difficulty."""

    kinds: Kinds
    fails: int | str
    settings: Resampling

    @cached_property
    def is_selective(self) -> bool:
        return depth_follows_outcomes(self.kinds)

    @cached_property
    def laws(self) -> DifficultyLaws:
        return DifficultyLaws.of(self.kinds, self.settings.rng)

    @property
    def misfit(self) -> float:
        # Selection makes each depth's counts differ, which is reported for what it is.
        return 0.0 if self.is_selective else self.laws.misfit

    def notes(self) -> tuple[str, ...]:
        if self.kinds.total.max() == 1:
            return (undefined(_ONE_ANSWER),)
        return (unreliable(_MISFIT),) if self.misfit else ()

    def curve(self, sizes: IntArray) -> Curve:
        if self.fails == "majority":
            # With a tie counting half, an even team fails as often as the odd one below it.
            sizes = sizes - (sizes % 2 == 0)
        distinct = np.unique(sizes)
        rules = [Rule(n, self.fails) for n in distinct.tolist()]
        payoffs = np.array([rule.independent(self.laws.grid) for rule in rules])
        anchors = _anchors(np.log(distinct), payoffs)
        rows = self._predicted(distinct[anchors]), *self._limits(payoffs[anchors])
        return Curve(*(np.interp(np.log(sizes), np.log(distinct[anchors]), row) for row in rows))

    def _predicted(self, sizes: IntArray) -> FloatArray:
        """A target keeps the answers it has, and draws those it lacks at its likely difficulty."""
        kinds = self.kinds
        if kinds.total.max() == 1:
            return np.full(len(sizes), np.nan)
        chances = failures(kinds, self.fails, sizes)
        kind, difficulty, weights = self._posteriors(np.flatnonzero(kinds.total < sizes[-1]))
        for column, n in enumerate(progress(sizes.tolist(), "Predicting")):
            # Majorities are odd here, so every rule has one threshold.
            (threshold,) = Rule(n, self.fails).thresholds
            lacking, needed = n - kinds.total[kind], threshold - kinds.wrong[kind]
            is_open = (needed > 0) & (needed <= lacking)
            tails = special.bdtrc(needed[is_open] - 1, lacking[is_open], difficulty[is_open])
            chances[:, column] += np.bincount(kind[is_open], weights[is_open] * tails, len(chances))
            chances[(kinds.total < n) & (kinds.wrong >= threshold), column] = 1
        return np.minimum(kinds.n_targets @ chances / len(kinds.kind), 1)

    def _posteriors(self, chosen: IntArray) -> tuple[IntArray, FloatArray, FloatArray]:
        """A row for each chosen kind and each difficulty that it may have, with its chance."""
        grid = self.laws.grid
        wrong, total = self.kinds.wrong[chosen, None], self.kinds.total[chosen, None]
        log_fit = special.xlogy(wrong, grid) + special.xlog1py(total - wrong, -grid)
        posterior = special.softmax(log_fit + np.log(self.laws.likely), axis=1)
        row, point = np.nonzero(posterior > _NEGLIGIBLE_POSTERIOR)
        return chosen[row], grid[point], posterior[row, point]

    def _limits(self, payoffs: FloatArray) -> tuple[FloatArray, FloatArray]:
        sizes = self.kinds.cluster_sizes
        if len(sizes) == 1:
            return np.full(len(payoffs), np.nan), np.full(len(payoffs), np.nan)
        # Chi-squared with two degrees of freedom: one is too few for laws that are all lumps.
        drop = -np.log(max(2 * small_sample_tail(self.settings.tail, sizes), 1e-100))
        low, high = self.laws.ranges(payoffs, drop + self.misfit)
        if self.is_selective:
            other_low, other_high = self.laws.ranges_by_depth(payoffs, drop)
            low, high = np.minimum(low, other_low), np.maximum(high, other_high)
        # A limit within one target of certainty would rest on the model alone.
        one_target = 1 / len(self.kinds.kind)
        return np.where(low < one_target, 0, low), np.where(high > 1 - one_target, 1, high)


def depth_follows_outcomes(kinds: Kinds) -> bool:
    """Whether the number of answers goes with their error rate, or with their disagreement."""
    if kinds.total.min() == kinds.total.max() or len(kinds.cluster_sizes) < 2:
        return False
    wrong, total = kinds.wrong[kinds.kind], kinds.total[kinds.kind].astype(float)
    has_pairs = total > 1
    disagreement = wrong * (total - wrong) / np.maximum(total * (total - 1), 1)
    scores = [
        _trend(np.log(total), wrong / total, kinds.cluster),
        _trend(np.log(total[has_pairs]), disagreement[has_pairs], kinds.cluster[has_pairs]),
    ]
    return bool(max(scores) > -special.ndtri(_FALSE_ALARMS / 2 / len(scores)))


def _trend(x: FloatArray, y: FloatArray, cluster: IntArray) -> float:
    """The size of a covariance, in cluster-robust standard errors."""
    if np.ptp(x) == 0 or np.ptp(y) == 0:
        return 0.0
    products = np.bincount(cluster, (x - x.mean()) * (y - y.mean()))
    return float(abs(products.sum()) / np.sqrt(products @ products)) if products.any() else 0.0


def _anchors(positions: FloatArray, payoffs: FloatArray) -> IntArray:
    """The rows to solve, between which straight lines give the others."""
    anchors, gaps = {0, len(positions) - 1}, [(0, len(positions) - 1)]
    while gaps:
        start, end = gaps.pop()
        if end - start < 2:
            continue
        along = (positions[start:end] - positions[start]) / (positions[end] - positions[start])
        line = payoffs[start] + along[:, None] * (payoffs[end] - payoffs[start])
        if np.abs(line - payoffs[start:end]).max() > _INTERPOLATION_ERROR:
            middle = start + 1 + int(np.abs(along[1:] - 0.5).argmin())
            anchors.add(middle)
            gaps += [(start, middle), (middle, end)]
    return np.array(sorted(anchors))
