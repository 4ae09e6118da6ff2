"""The episodes that `certify` has played so far, and what repairing each belief would gain."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from corrtom._certify.answers import guesses_values
from corrtom._certify.gains import Gains, benefit_sums, check_worst_is_lowest
from corrtom._certify.modules import Module
from corrtom._certify.simulator import Runner, n_calls
from corrtom._core.exceptions import notes_only
from corrtom._core.types import BoolArray, FloatArray, IntArray
from corrtom._intervals.resampling import Intervals, Resampling, design_effect, intervals
from corrtom._intervals.sums import Sums, Unseen

# A long trial's repairs use its first episodes: those of about this many plays, or else this many.
_MOST_PLAYS, _FEWEST_EPISODES = 5000, 400


@dataclass(frozen=True)
class Trial:
    runner: Runner
    worst: float | None
    clusters: IntArray
    # The module's errors, and the score of acting on them.
    wrong: BoolArray
    scores: FloatArray
    # Over the passive policy: the lowest that `worst` allows, or else the lowest in any play.
    lowest_gain: float = 0.0
    n_plays: int = 0
    # Why the wrong values played may not be the module's.
    objection: str | None = None

    @classmethod
    def empty(cls, runner: Runner, worst: float | None) -> "Trial":
        no_errors = np.empty((0, len(runner.beliefs)), bool)
        return cls(runner, worst, np.empty(0, np.int64), no_errors, np.empty(0))

    def extended(self, module: Module, stop: int) -> "Trial":
        """With the module's episodes up to this one played passively, informed, and as it errs."""
        start = len(self.scores)
        output = module.output_on(slice(start, stop))
        wrong = output.wrong
        runner = self.runner.extended(module.episodes[start:stop], output.answers)
        references = {"the passive policy": runner.passive, "the informed policy": runner.informed}
        check_worst_is_lowest(self.worst, references)
        trial = replace(self, runner=runner, n_plays=self.n_plays + 2 * n_calls(len(wrong)))
        scores, trial = trial.replayed(np.arange(start, stop), wrong)
        if self.worst is not None:
            trial = replace(trial, lowest_gain=self.worst - runner.passive.max())
        elif not start:
            # Errors that the module has yet to make may be far worse than those it has made.
            _, trial = trial.replayed(np.arange(stop), np.ones_like(wrong))
        return replace(
            trial,
            clusters=module.clusters[:stop],
            objection=output.value_objection(guesses_values(runner.simulator)),
            wrong=np.vstack([self.wrong, wrong]),
            scores=np.append(self.scores, scores),
        )

    def replayed(self, positions: IntArray, wrong: BoolArray) -> tuple[FloatArray, "Trial"]:
        """The scores of these plays, and the trial with what they show."""
        scores = self.runner.play(positions, wrong)
        check_worst_is_lowest(self.worst, {"a play": scores})
        lowest = np.min(scores - self.runner.passive[positions], initial=self.lowest_gain)
        n_plays = self.n_plays + n_calls(int(wrong.any(axis=1).sum()))
        return scores, replace(self, lowest_gain=float(lowest), n_plays=n_plays)

    @property
    def gains(self) -> Gains:
        return Gains(self.scores - self.runner.passive, self.runner.stakes, self.clusters)

    def sums(self) -> Sums:
        return self.gains.sums(self.lowest_gain, is_bound=self.worst is not None)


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
    size, stake = design_effect(clusters, gains.sum(axis=1)), stakes.mean()
    most, weight = max(gains.max(), stake - trial.lowest_gain), 0.5 if trial.worst is None else 1
    best = Unseen(size, weight, gain=most, stake=stake)
    return benefit_sums(clusters, gains, stakes, best, Unseen(size, gain=gains.min(), stake=stake))
