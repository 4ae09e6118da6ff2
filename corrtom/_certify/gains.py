"""Benefit from played episodes, with an allowance for the episodes that were not drawn."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from corrtom._core import checks
from corrtom._core.exceptions import InputError
from corrtom._core.types import FloatArray, IntArray
from corrtom._core.wording import number
from corrtom._intervals.resampling import design_effect
from corrtom._intervals.sums import Sums, Unseen


def benefit_sums(
    clusters: IntArray | None, gains: FloatArray, stakes: FloatArray, *unseen: Unseen
) -> Sums:
    """Total gain over total stake, for a column of gains or several."""
    columns = {"stake": stakes, "gain": gains}
    return Sums.by_cluster(clusters, columns, lambda t: [(t.gain.T / t.stake).T], *unseen)


@dataclass(frozen=True)
class Gains:
    """By episode, what acting and what the informed policy gain over the passive one."""

    gains: FloatArray
    stakes: FloatArray
    clusters: IntArray

    @property
    def n_clusters(self) -> int:
        return int(self.clusters.max()) + 1

    def sums(self, lowest: float = 0.0, *, is_bound: bool = False) -> Sums:
        """Each limit allows for half an episode more, at the extreme gain on its side.

        `lowest` is a gain known to be possible. If none can be lower, the lower limit allows for a
        whole cluster of it, which makes it Gaffke's bound.
        """
        stake, size = self.stakes.mean(), design_effect(self.clusters, self.gains)
        worst = {"gain": min(lowest, self.gains.min()), "stake": stake}
        best = {"gain": max(stake, self.gains.max()), "stake": stake}
        whole = np.bincount(self.clusters)[self.clusters].mean()
        below = Unseen(whole, 1.0, **worst) if is_bound else Unseen(size, **worst)
        return benefit_sums(self.clusters, self.gains, self.stakes, below, Unseen(size, **best))

    def z_score(self) -> float:
        """The mean gain in standard errors."""
        residuals = np.bincount(self.clusters, self.gains - self.gains.mean())
        spread = math.sqrt(residuals @ residuals)
        return float(self.gains.sum() / spread) if spread else math.inf


def checked_worst(worst: Any) -> float | None:
    return None if worst is None else checks.finite_number("worst", worst)


def check_worst_is_lowest(worst: float | None, scores: Mapping[str, FloatArray]) -> None:
    for name, values in scores.items():
        if worst is not None and values.size and values.min() < worst:
            raise InputError(
                f"worst must be the lowest score that an episode could have; got {worst:g}, and "
                f"{name} scored {values.min():g}."
            )


def unseen_text(worst: float, n_episodes: int, n_clusters: int, mean_gain: float) -> str:
    """What a verdict to act assumes of disasters. A sample of n can miss a share of 3 / n."""
    noun = "episode" if n_clusters == n_episodes else "cluster"
    if not math.isnan(worst):
        return f"This allows for rare {noun}s that score as low as {number(worst)}."
    rarity = max(2, round(n_clusters / 3))
    return (
        f"This assumes no disaster far worse than those seen. One that strikes 1 {noun} in "
        f"{rarity:,} could have been missed, and would cancel the gain if it cost "
        f"{number(rarity * mean_gain)} an episode. Give worst=, the lowest possible score, to allow "
        "for that."
    )
