"""What repairing each of a module's beliefs would gain, measured by play."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from corrtom._certify.trial import Trial
from corrtom._core.exceptions import notes_only
from corrtom._core.types import FloatArray
from corrtom._intervals.resampling import Intervals, Resampling, design_effect, intervals
from corrtom._intervals.sums import Sums, cluster_totals

# A long trial's repairs use its first episodes: those of about this many plays, or else this many.
_MOST_PLAYS, _FEWEST_EPISODES = 5000, 400


class _Totals(NamedTuple):
    episodes: FloatArray
    stake: FloatArray
    gains: FloatArray


class Repairs(NamedTuple):
    # A row per belief, the best repair first.
    frame: pd.DataFrame
    is_top_clear: bool


def repairs(trial: Trial, at_look: Resampling, overall: Resampling) -> tuple[Repairs, Trial]:
    """The repairs, and the trial with their plays counted."""
    count = _n_episodes(trial)
    episode, belief = np.nonzero(trial.wrong[:count])
    repaired = trial.wrong[episode]
    repaired[np.arange(len(episode)), belief] = False
    scores, trial = trial.replayed(episode, repaired)
    gains = np.zeros((count, trial.wrong.shape[1]))
    gains[episode, belief] = scores - trial.scores[episode]
    sums = _sums(trial, gains)
    with notes_only():
        limits = intervals(sums, at_look)
        is_top_clear = _stands_apart(intervals(sums, overall))
    frame = pd.DataFrame(
        {
            "belief": trial.runner.beliefs,
            "estimate": limits.estimate,
            "conf_low": limits.low,
            "conf_high": limits.high,
            "rate": trial.wrong[:count].mean(axis=0),
        }
    )
    frame = frame.sort_values("estimate", ascending=False, kind="stable", ignore_index=True)
    return Repairs(frame, is_top_clear), trial


def _stands_apart(limits: Intervals) -> bool:
    """Asking intervals not to overlap is strict enough to need no allowance for the looks."""
    top = limits.estimate.argmax()
    return bool(limits.low[top] > np.delete(limits.high, top).max(initial=0))


def _n_episodes(trial: Trial) -> int:
    """Whole clusters. Repairing an episode's only error needs no new play."""
    loads = trial.wrong.sum(axis=1)
    is_affordable = np.cumsum(loads * (loads > 1)) <= _MOST_PLAYS
    last = trial.clusters[is_affordable].max(initial=_FEWEST_EPISODES - 1)
    return int(np.searchsorted(trial.clusters, last, side="right"))


def _sums(trial: Trial, gains: FloatArray) -> Sums:
    """As in `Gains`, an unseen episode: the repair averts the worst loss, or does the most harm seen."""
    clusters, stakes = trial.clusters[: len(gains)], trial.runner.stakes[: len(gains)]
    totals = cluster_totals(clusters, [stakes, *gains.T])
    size, stake = design_effect(clusters, gains.sum(axis=1)), stakes.mean()

    def unseen(gain: float, weight: float) -> tuple[_Totals, float]:
        row = np.full((1, gains.shape[1]), gain)
        return _Totals(np.array([size]), np.array([size * stake]), size * row), weight

    return Sums.of(
        _Totals(totals[:, 0], totals[:, 1], totals[:, 2:]),
        lambda t: [t.gains / t.stake[:, None]],
        unseen(max(gains.max(), stake - trial.lowest_gain), 0.5 if trial.worst is None else 1),
        unseen(gains.min(), 0.5),
    )
