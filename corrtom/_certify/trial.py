"""The episodes that `certify` has played so far."""

from dataclasses import dataclass, replace

import numpy as np

from corrtom._certify.gains import Gains, check_worst_is_lowest
from corrtom._certify.modules import Module
from corrtom._certify.simulator import Runner, n_calls
from corrtom._core.types import BoolArray, FloatArray, IntArray
from corrtom._intervals.sums import Sums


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

    @classmethod
    def empty(cls, runner: Runner, worst: float | None) -> "Trial":
        no_errors = np.empty((0, len(runner.beliefs)), bool)
        return cls(runner, worst, np.empty(0, np.int64), no_errors, np.empty(0))

    def extended(self, module: Module, stop: int) -> "Trial":
        """With the module's episodes up to this one played passively, informed, and as it errs."""
        start = len(self.scores)
        wrong = module.errors_on(slice(start, stop))
        runner = self.runner.extended(module.episodes[start:stop])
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
