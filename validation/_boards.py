"""Judged systems whose true means are known, and how a leaderboard of them is scored."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import special

import corrtom as ct

# Where a standard normal quality is cut, to give each step of a scale.
GRADES, SKEWED, VERDICT = (-1.5, -0.5, 0.5, 1.5), (-2.2, -2.0, -1.8, -1.6), (0.0,)
N_JUDGES = 3


class Sample(NamedTuple):
    """By prompt and system and, for the answers, by judge."""

    truth: np.ndarray
    answers: np.ndarray
    is_labelled: np.ndarray


@dataclass(frozen=True)
class Scene:
    """Systems whose quality shares each prompt's difficulty, and judges who share half their noise."""

    shifts: tuple[float, ...]
    # What the judges add to the score of system 1, which is the candidate. System 0 is the baseline.
    bias: float = 0.0
    cuts: tuple[float, ...] = GRADES
    noise: float = 1.0
    n_prompts: int = 400
    n_labels: int = 50
    same_prompts: bool = True
    # From the truths and mean answers to each target's chance of a label, in place of `n_labels`.
    chance: Callable | None = None
    cluster_size: int = 1
    options: dict = field(default_factory=dict)

    @property
    def means(self):
        return special.ndtr(np.subtract.outer(self.shifts, self.cuts)).sum(axis=1)

    def sample(self, rng):
        shape = self.n_prompts, len(self.shifts)

        def by_cluster():
            draws = rng.normal(size=(shape[0] // self.cluster_size, shape[1]))
            return np.repeat(draws, self.cluster_size, axis=0)

        own = 0.48 * by_cluster() + 0.64 * rng.normal(size=shape)
        quality = self.shifts + 0.6 * rng.normal(size=(shape[0], 1)) + own
        truth = np.searchsorted(self.cuts, quality)
        noise = (by_cluster()[..., None] + rng.normal(size=(*shape, N_JUDGES))) / np.sqrt(2)
        seen = (truth + self.bias * (np.arange(shape[1]) == 1))[..., None] + self.noise * noise
        answers = np.rint(seen).clip(0, len(self.cuts)).astype(int)
        if self.chance:
            return Sample(truth, answers, rng.random(shape) < self.chance(truth, answers.mean(2)))
        return Sample(truth, answers, random_labels(rng, shape, self.n_labels, self.same_prompts))

    def board(self, sample, **options):
        frame = judged_frame(*sample)
        reading = {"cluster": "topic", **self.options}
        frame["topic"] = frame.prompt // self.cluster_size
        if "label_chance" in reading:
            frame["chance"] = self.chance(sample.truth, sample.answers.mean(2)).ravel()
            frame = frame.dropna()
        if len(self.cuts) == 1:
            return ct.leaderboard(
                judged_table(frame, **reading), system="system", label=1, **options
            )
        table = judged_table(frame, scale="interval", **reading)
        return ct.leaderboard(table, system="system", **options)


def judged_frame(truth, answers, is_labelled):
    """A row for each prompt and system, from arrays by prompt, by system and, last, by judge."""
    prompt, system = np.indices(truth.shape).reshape(2, -1)
    judges = {f"judge {i}": x for i, x in enumerate(answers.reshape(truth.size, -1).T)}
    known = np.where(is_labelled, truth, np.nan).ravel()
    return pd.DataFrame({"prompt": prompt, "system": system, "truth": known, **judges})


def judged_table(frame, **options):
    roles = {"target": ["prompt", "system"], "cluster": "prompt", "truth": "truth"}
    readers = [name for name in frame if name.startswith("judge")]
    return ct.from_wide(frame, values="answer", readers=readers, **roles | options)


def random_labels(rng, shape, n_labels, same_prompts=True):
    """So many for each system."""
    draws = rng.random((shape[0], 1 if same_prompts else shape[1]))
    return np.broadcast_to(draws.argsort(axis=0).argsort(axis=0) < n_labels, shape)


def covered(rows, truth, low="conf_low", high="conf_high"):
    return ((rows[low] <= truth + 1e-12) & (truth - 1e-12 <= rows[high])).to_numpy()


def true_gaps(board, means):
    """For each row of its differences. The systems are numbered."""
    return means[board.differences.system_a] - means[board.differences.system_b]


def ranks_hold(board, means):
    """Systems that tie may take any of their places, so an interval must hold them all."""
    rows = board.systems
    own = means[rows.system].round(12)
    best, worst = 1 + np.sum(own > own[:, None], axis=1), np.sum(own >= own[:, None], axis=1)
    return bool(np.all((rows.rank_low <= best) & (worst <= rows.rank_high)))
