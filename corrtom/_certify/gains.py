"""Benefit from played episodes, with an allowance for the episodes that were not drawn."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from corrtom._core import checks
from corrtom._core.exceptions import InputError
from corrtom._core.types import FloatArray, IntArray
from corrtom._core.wording import number
from corrtom._intervals.resampling import Intervals, Resampling, crossed_intervals, design_effect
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

    def sums(
        self, lowest: float = 0.0, *, is_bound: bool = False, highest: float | None = None
    ) -> Sums:
        """Each limit allows for half an episode more, at the extreme gain on its side.

        `lowest` is a gain known to be possible. If none can be lower, the lower limit allows for a
        whole cluster of it, which makes it Gaffke's bound. `highest` is by default the mean stake.
        """
        stake, size = self.stakes.mean(), design_effect(self.clusters, self.gains)
        worst = {"gain": min(lowest, self.gains.min()), "stake": stake}
        best = {
            "gain": max(stake if highest is None else highest, self.gains.max()),
            "stake": stake,
        }
        below = (
            Unseen(whole_cluster(self.clusters), 1.0, **worst)
            if is_bound
            else Unseen(size, **worst)
        )
        return benefit_sums(self.clusters, self.gains, self.stakes, below, Unseen(size, **best))

    def z_score(self) -> float:
        """The mean gain in standard errors."""
        residuals = np.bincount(self.clusters, self.gains - self.gains.mean())
        spread = math.sqrt(residuals @ residuals)
        return float(self.gains.sum() / spread) if spread else math.inf


@dataclass(frozen=True)
class Extremes:
    """The lowest and highest gains over the passive policy that an unseen episode may have."""

    lowest: float
    highest: float
    # Whether `lowest` comes from `worst`, and not from the plays seen.
    is_bound: bool

    @classmethod
    def of(
        cls, scores: FloatArray, positions: IntArray, passive: FloatArray, worst: float | None
    ) -> "Extremes":
        """From plays of the episodes at these positions."""
        check_worst_is_lowest(worst, {"the passive policy": passive, "a play": scores})
        gains = scores - passive[positions]
        lowest = gains.min() if worst is None else worst - passive.max()
        return cls(float(lowest), float(gains.max()), worst is not None)

    def unseen(self, stakes: FloatArray, n_clusters: int, usual_loss: float = 0.0) -> list[Unseen]:
        """As in `Gains`, for the replayed episodes; `excess` is an episode's loss less the usual.

        A bound must also cover what the module's own `n_clusters` did not show, if they are fewer.
        """
        stake = stakes.mean()
        size, weight = (max(1, len(stakes) / n_clusters), 1.0) if self.is_bound else (1, 0.5)
        low, high = np.array([self.lowest, self.highest]) - stake - usual_loss
        return [Unseen(size, weight, stake=stake, excess=low), Unseen(stake=stake, excess=high)]


def two_sample_intervals(
    module: Sums, episodes: Sums, combine: Callable[..., FloatArray], settings: Resampling
) -> Intervals:
    """Limits that allow in turn for what the module's sample and the replayed one did not draw."""
    own = crossed_intervals(module, replace(episodes, priors=()), combine, settings)
    other = crossed_intervals(
        episodes, replace(module, priors=()), lambda e, m: combine(m, e), settings
    )
    return replace(own, low=np.minimum(own.low, other.low), high=np.maximum(own.high, other.high))


def whole_cluster(clusters: IntArray) -> float:
    """The size of the average episode's cluster."""
    return float(np.bincount(clusters)[clusters].mean())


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
