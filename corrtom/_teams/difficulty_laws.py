"""Laws of difficulty that fit the counts.

A target's difficulty is the chance that one answer to it is wrong. Its law is put on a grid, which
makes the counts a mixture of binomials with known components.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd
import scipy
from scipy import special

from corrtom._core.types import FloatArray, IntArray
from corrtom._teams.failure_by_size import Kinds
from corrtom._teams.mixtures import Mixture

# The likeliest law is spiky. So the best beta law counts as this many more targets.
_BETA_TARGETS = 20
_ANYWHERE_TARGETS = 0.02
_MAX_CELLS = 200
# With more answers than this, neighbouring counts share a cell.
_MAX_EXACT = 128
_N_STRATA = 3
_FALSE_MISFITS = 0.001
# The grid's steps are even in the angle arcsin(sqrt(p)), and geometric within this angle of an end.
_EDGE_ANGLE = 0.1
_NEAREST = 1e-7


class _Cells(NamedTuple):
    """The targets with from `first` to `last` wrong answers out of `depth`."""

    depth: IntArray
    first: IntArray
    last: IntArray
    n_targets: FloatArray

    def chances(self, grid: FloatArray) -> FloatArray:
        """Cells by difficulties."""
        depth = self.depth[:, None]
        at_least = special.bdtrc(self.first[:, None] - 1, depth, grid)
        return np.maximum(at_least - special.bdtrc(self.last[:, None], depth, grid), 0)


@dataclass(frozen=True)
class DifficultyLaws:
    grid: FloatArray
    # Each cell's number of answers.
    depth: IntArray
    mixture: Mixture

    @classmethod
    def of(cls, kinds: Kinds, rng: np.random.Generator) -> "DifficultyLaws":
        n_targets = len(kinds.kind)
        grid = difficulty_grid(n_targets * min(int(kinds.total.max()), _MAX_EXACT))
        cells = _cells(kinds, rng)
        counts = cells.n_targets / _widest_design_effect(kinds)
        return cls(grid, cells.depth, Mixture(cells.chances(grid), counts))

    @cached_property
    def likely(self) -> FloatArray:
        """The likeliest law, smoothed toward the best beta law."""
        prior = _BETA_TARGETS * self._best_beta() + _ANYWHERE_TARGETS / len(self.grid)
        return self.mixture.smoothed(prior)

    @cached_property
    def misfit(self) -> float:
        """The log likelihood by which every law misses the counts, if chance cannot explain it."""
        counts = self.mixture.counts
        depths, of_cell = np.unique(self.depth, return_inverse=True)
        saturated = counts @ np.log(counts / np.bincount(of_cell, counts)[of_cell])
        shortfall = float(saturated - self.mixture.log_likelihood(self.mixture.peak))
        freedom = np.minimum(depths, _MAX_EXACT).sum()
        return shortfall if special.chdtrc(freedom, 2 * max(shortfall, 0)) < _FALSE_MISFITS else 0.0

    def ranges(self, payoffs: FloatArray, drop: float) -> tuple[FloatArray, FloatArray]:
        """Each row's least and greatest mean, within `drop` of the peak log likelihood."""
        return _ranges(self.mixture, payoffs, drop)

    def ranges_by_depth(self, payoffs: FloatArray, drop: float) -> tuple[FloatArray, FloatArray]:
        """The same if targets with few, more and many answers each have a law of their own."""
        log_depth = np.log(self.depth)
        edges = np.linspace(log_depth.min(), log_depth.max(), _N_STRATA + 1)[1:-1]
        stratum = np.searchsorted(edges, log_depth)
        blocks = [self.mixture.kernel * (stratum == s)[:, None] for s in np.unique(stratum)]
        mixture = Mixture(np.hstack(blocks), self.mixture.counts)
        return _ranges(mixture, np.tile(payoffs, len(blocks)), drop)

    def _best_beta(self) -> FloatArray:
        edges = np.concatenate([[0], (self.grid[1:] + self.grid[:-1]) / 2, [1]])

        def law(log_shapes: FloatArray) -> FloatArray:
            first, second = np.exp(log_shapes)
            return np.maximum(np.diff(special.betainc(first, second, edges)), 1e-30)

        def loss(log_shapes: FloatArray) -> float:
            return -float(self.mixture.log_likelihood(law(log_shapes))) / self.mixture.counts.sum()

        return law(scipy.optimize.minimize(loss, [0.0, 0.0], bounds=[(-7, 7)] * 2).x)


def difficulty_grid(n_answers: int) -> FloatArray:
    """Finer for more data, so that rounding to it stays far inside the sampling error.

    It is dense near 0, 1/2 and 1, where the fate of a large team is decided.
    """
    step = np.pi / 2 / np.clip(8 * n_answers**0.25, 60, 400)
    even = np.sin(np.arange(_EDGE_ANGLE, np.pi / 4, step)) ** 2
    near_end = np.exp(np.arange(np.log(even[0]), np.log(_NEAREST), -2 * step / _EDGE_ANGLE))[1:]
    near_half = 0.5 - np.geomspace(1e-3, 0.03, 7)
    lower = np.unique(np.concatenate([[0], near_end, even, near_half]))
    return np.concatenate([lower, [0.5], 1 - lower[::-1]])


def _ranges(mixture: Mixture, payoffs: FloatArray, drop: float) -> tuple[FloatArray, FloatArray]:
    least, greatest = np.split(mixture.greatest_means(np.vstack([-payoffs, payoffs]), drop), 2)
    return -least, greatest


def _cells(kinds: Kinds, rng: np.random.Generator) -> _Cells:
    """The targets counted by depth and range of wrong answers, in few enough cells to solve.

    Where there are too many depths, like ones are thinned at random to the least of them.
    """
    cells = _counted(kinds.wrong, kinds.total, kinds.n_targets)
    wrong, total = (np.repeat(x, kinds.n_targets) for x in (kinds.wrong, kinds.total))
    for ratio in (1.1, 1.25, 1.5, 2, 4):
        if len(cells.depth) <= _MAX_CELLS:
            break
        band = np.floor(np.log(total.max() / total) / np.log(ratio))
        depth = pd.Series(total).groupby(band).transform("min").to_numpy()
        thinned = rng.hypergeometric(wrong, total - wrong, depth)
        cells = _counted(thinned, depth, np.ones(len(depth), dtype=int))
    return cells


def _counted(wrong: IntArray, depth: IntArray, count: IntArray) -> _Cells:
    first, last = wrong.copy(), wrong.copy()
    shares = difficulty_grid(0)[::2]
    for deep in np.unique(depth[depth > _MAX_EXACT]):
        # The counts nearest each end say most about large teams, and stay apart.
        starts = np.concatenate([np.arange(6), np.round(deep * shares[shares < 0.48])]).astype(int)
        starts = np.unique(np.concatenate([starts, deep + 1 - starts]))
        rows = depth == deep
        place = np.searchsorted(starts, wrong[rows], side="right")
        first[rows], last[rows] = starts[place - 1], starts[place] - 1
    _, rows, cell = np.unique(
        depth * (depth.max() + 1) + first, return_index=True, return_inverse=True
    )
    return _Cells(depth[rows], first[rows], last[rows], np.bincount(cell, count).astype(float))


def _widest_design_effect(kinds: Kinds) -> float:
    """How many targets count as one, in whichever feature of the counts clusters share most."""
    if not kinds.is_clustered:
        return 1.0
    rates, sizes = kinds.error_rates[kinds.kind], kinds.cluster_sizes
    whole = float(sizes @ sizes / sizes.sum())
    features = [rates, rates == 0, rates == 1, rates > 0.5, rates * (1 - rates)]
    residuals = [x - x.mean() for x in features if x.min() != x.max()]
    effects = [np.sum(np.bincount(kinds.cluster, r) ** 2) / (r @ r) for r in residuals]
    return float(np.clip(max(effects, default=whole), 1, whole))
