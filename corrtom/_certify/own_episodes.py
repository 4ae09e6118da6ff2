"""The gate's check of its assumption: each episode's own replays, applied to its own errors."""

import math
from dataclasses import dataclass

import numpy as np
import pandas as pd

from corrtom._certify.dropped_orders import DroppedOrders
from corrtom._certify.expansion import Expansion, products
from corrtom._certify.gains import Gains
from corrtom._certify.module_errors import ModuleErrors
from corrtom._certify.replays import Replays
from corrtom._certify.simulator import is_clearly_positive
from corrtom._core.exceptions import notes_only
from corrtom._core.types import IntArray
from corrtom._intervals.resampling import FEW_CLUSTERS, Resampling, intervals
from corrtom._intervals.verdicts import verdict_of


@dataclass(frozen=True)
class OwnEpisodes:
    """The benefit on the episodes that the module and the replays share; NaN if they are too few."""

    n_shared: int
    estimate: float = math.nan
    low: float = math.nan
    high: float = math.nan
    # Whether the two are mostly the same episodes, rather than overlapping a little.
    is_matched: bool = False

    @classmethod
    def of(
        cls,
        module: ModuleErrors,
        expansion: Expansion,
        dropped: DroppedOrders,
        settings: Resampling,
    ) -> "OwnEpisodes":
        replays = expansion.replays
        positions = _positions(module, replays)
        rows = np.flatnonzero(positions >= 0)
        positions = positions[rows]
        clusters = pd.factorize(module.clusters[rows])[0]
        stakes = replays._stakes[positions]
        if len(rows) < FEW_CLUSTERS or not is_clearly_positive(stakes):
            return cls(len(rows))
        kept = products(module.wrong[rows], expansion.sets).multiply(expansion.terms[positions])
        losses = kept.sum(axis=1) + dropped.own_misses(module.distinct()[1][rows], positions)
        lowest = np.min(replays._loss + replays._stakes[replays._episode.codes])
        with notes_only():
            limits = intervals(Gains(stakes + losses, stakes, clusters).sums(lowest), settings)
        sizes = len(module.wrong), replays.n_episodes
        is_matched = sizes[0] == sizes[1] if module.is_bare else 2 * len(rows) >= min(sizes)
        estimate, low, high = limits.fields().values()
        return cls(len(rows), estimate, low, high, is_matched)

    def excludes(self, benefit: float) -> bool:
        return benefit < self.low or benefit > self.high

    def withholds(self, verdict: str, benefit: float) -> bool:
        """Matched episodes must bear the verdict out; a small overlap must only not contradict it.

        A check that had to prove the assumption false would pass every violation that it is too
        noisy to see, and near break-even those decide the verdict.
        """
        if math.isnan(self.low) or verdict_of(self.low, self.high) == verdict:
            return False
        return self.is_matched or self.excludes(benefit)


def _positions(module: ModuleErrors, replays: Replays) -> IntArray:
    """Where each of the module's episodes is among the replays', or -1."""
    if module.is_bare and len(module.wrong) == replays.n_episodes:
        labels = replays._episode.labels
        # Numbered from 0, the rows keep their episodes however the replays' file was sorted.
        if set(labels) != set(module.episodes):
            return np.arange(replays.n_episodes)
    return replays._episode.labels.get_indexer(module.episodes)
