"""Benefit against accuracy."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from corrtom._certify.designs import block_of_belief
from corrtom._certify.gains import benefit_sums
from corrtom._certify.simulator import Runner, Simulator, beliefs_of, check_n_plays, episode_numbers
from corrtom._core import checks
from corrtom._core.results import Result
from corrtom._core.types import FloatArray, IntArray, Seed
from corrtom._core.wording import counted, paragraph, table_text
from corrtom._intervals.resampling import Resampling, intervals
from corrtom._intervals.sums import Sums, Unseen


@dataclass(frozen=True)
class Sweep:
    """Each episode's stake, and its gain over the passive policy at each accuracy, ascending."""

    accuracies: FloatArray
    episodes: IntArray
    stakes: FloatArray
    gains: FloatArray
    # The lowest gain of any play.
    lowest: float

    def columns(self) -> dict[str, FloatArray]:
        return {"stake": self.stakes, "gain": self.gains}

    def extremes(self) -> list[dict[str, Any]]:
        """An episode that goes worst, and one that goes best, wherever errors are possible."""
        stake = self.stakes.mean()
        return [
            {"gain": np.where(self.accuracies < 1, gain, stake)[None], "stake": stake}
            for gain in (self.lowest, max(stake, self.gains.max()))
        ]

    def sums(self) -> Sums:
        return benefit_sums(None, self.gains, self.stakes, *(Unseen(**x) for x in self.extremes()))


class BenefitCurve(Result):
    """The result of `benefit_curve`."""

    _glance = "shared n_episodes confidence_level n_resamples"

    curve: pd.DataFrame
    shared: bool
    n_episodes: int
    confidence_level: float
    n_resamples: int
    _sweep: Sweep

    def _tidy(self) -> pd.DataFrame:
        return self.curve

    def _text(self) -> list[str]:
        kind = "errors shared within blocks" if self.shared else "independent errors"
        return [
            f"Benefit against accuracy, with {kind}, on {counted(self.n_episodes, 'episode')}",
            table_text(self.curve.rename(columns={"estimate": "benefit"})),
            paragraph("0 is not acting and 1 is acting without error. break_even finds the zero."),
        ]


def benefit_curve(
    simulator: Simulator,
    accuracies: Any,
    *,
    blocks: Any = None,
    episodes: Any = 2000,
    n_jobs: int | None = None,
    n_resamples: int = 2000,
    confidence_level: float = 0.95,
    rng: Seed = None,
) -> BenefitCurve:
    """The benefit of acting when every belief is right with each of these probabilities.

    A belief wrong at one accuracy is wrong at every lower one, which keeps the curve smooth. Give
    two curves the same `rng` to pair their errors too.

    Parameters
    ----------
    simulator
        A bundled simulator, or a `Simulator` of your own.
    accuracies
        Each is a belief's chance of being right.
    blocks
        Each belief's block, or a list of each block's beliefs. The beliefs of a block err together,
        and otherwise errors are independent.
    episodes
        How many are played at each accuracy.

    Returns
    -------
    BenefitCurve
        `curve`, which is also its `tidy`: accuracy, estimate, conf_low and conf_high.

    References
    ----------
    Beaumaster and Schrater (2026), sections 6.1 and 6.2.

    Examples
    --------
    >>> import corrtom as ct
    >>> game = ct.sims.Hanabi(lives=5)
    >>> alone, shared = (ct.benefit_curve(game, [0.65], blocks=b, rng=0) for b in (None, game.blocks))
    >>> bool(shared.curve.conf_high[0] < 0 < alone.curve.conf_low[0])
    True
    """
    settings = Resampling.checked(n_resamples, confidence_level, rng)
    grid, beliefs = np.unique(checks.probabilities("accuracies", accuracies)), beliefs_of(simulator)
    block = np.arange(len(beliefs)) if blocks is None else block_of_belief(blocks, beliefs)
    check_n_plays(len(episode_numbers(episodes)) * len(grid))
    runner = Runner.checked(simulator, episodes, n_jobs)
    count = len(runner.episodes)
    wrong = settings.rng.random((count, len(beliefs)))[:, None, block] >= grid[:, None]
    scores = runner.play(np.repeat(np.arange(count), len(grid)), wrong.reshape(-1, len(beliefs)))
    gains = scores.reshape(count, -1) - runner.passive[:, None]
    sweep = Sweep(
        grid, runner.episodes, runner.stakes, gains, min(gains.min(), runner.lowest_gain())
    )
    limits = intervals(sweep.sums(), settings)
    curve = {"estimate": limits.estimate, "conf_low": limits.low, "conf_high": limits.high}
    return BenefitCurve(
        curve=pd.DataFrame({"accuracy": grid, **curve}),
        shared=bool(block.max() + 1 < len(beliefs)),
        n_episodes=count,
        **settings.fields(),
        notes=limits.notes,
        _sweep=sweep,
    )
