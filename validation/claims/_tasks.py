"""Small simulators with fitted classifiers as modules, and a benefit that is known exactly.

A task is a fixed population of episodes. A run's episodes are drawn from it with replacement, so
the population's own means are the truth.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache, cached_property

import numpy as np
import pandas as pd

import corrtom as ct
from validation.common import seeded

SIZE, N_TRAINING, BUDGET = 50_000, 3000, 20_000


@dataclass(frozen=True)
class Task:
    # Episodes by beliefs: the truth, and whether the module is wrong.
    truths: np.ndarray
    wrong: np.ndarray
    # From rows of the population, and their errors, to scores.
    score: Callable
    # The passive policy's score, in every episode; and the lowest that acting can score.
    passive: float
    lowest: float

    @property
    def beliefs(self):
        return list("abcdefghijkl"[: self.wrong.shape[1]])

    @property
    def worst(self):
        return min(self.lowest, self.passive)

    def mean(self, wrong):
        return self.score(np.arange(len(wrong)), wrong).mean()

    @cached_property
    def stake(self):
        return self.mean(self.wrong & False) - self.passive

    @cached_property
    def benefit(self):
        return (self.mean(self.wrong) - self.passive) / self.stake

    @cached_property
    def repairs(self):
        kept = ~np.eye(len(self.beliefs), dtype=bool)
        gains = [self.mean(self.wrong & others) - self.mean(self.wrong) for others in kept]
        return pd.Series(gains, self.beliefs) / self.stake

    def priced(self, benefit):
        """The same task, with the passive policy worth whatever gives the module this benefit."""
        own, informed = self.mean(self.wrong), self.mean(self.wrong & False)
        return replace(self, passive=(own - benefit * informed) / (1 - benefit))

    def drawn(self, rng):
        return Run(self, rng.integers(len(self.wrong), size=BUDGET))


@dataclass(frozen=True)
class Run:
    """A simulator, and its module."""

    task: Task
    rows: np.ndarray

    @property
    def beliefs(self):
        return self.task.beliefs

    def play(self, episodes, wrong):
        return self.task.score(self.rows[episodes], wrong)

    def passive(self, episodes):
        return np.full(len(episodes), self.task.passive)

    def module(self, episodes):
        return self.task.wrong[self.rows[episodes]]

    def errors(self, episodes):
        frame = pd.DataFrame(self.module(episodes), episodes, self.beliefs)
        return ct.from_wide(frame, values="error")

    def answers(self, episodes):
        truths = self.task.truths[self.rows[episodes]]
        return pd.DataFrame(
            {
                "target": np.repeat(episodes, len(self.beliefs)),
                "reader": np.tile(self.beliefs, len(episodes)),
                "answer": (truths ^ self.module(episodes)).ravel(),
                "truth": truths.ravel(),
            }
        )


def mistakes(classifier, readings, truths):
    """Fit on the first episodes, and give the truths and errors of the rest."""
    classifier.fit(readings[:N_TRAINING].reshape(-1, 1), truths[:N_TRAINING].ravel())
    readings, truths = readings[N_TRAINING:], truths[N_TRAINING:]
    return truths, classifier.predict(readings.reshape(-1, 1)).reshape(truths.shape) != truths


def chance(name, n_beliefs):
    """A uniform number by episode; and by episode and belief, a uniform and a normal one."""
    rng, shape = seeded("task", name), (N_TRAINING + SIZE, n_beliefs)
    return rng.random((shape[0], 1)), rng.random(shape), rng.normal(size=shape)


@cache
def alarms(miss_costs=(30, 10, 10, 8, 8, 6)):
    """Faults are rare, so a logistic regression misses far more often than it false-alarms."""
    from sklearn.linear_model import LogisticRegression

    _, uniform, noise = chance("alarms", len(miss_costs))
    faults, wrong = mistakes(LogisticRegression(), 2.8 * (uniform < 0.1) + noise, uniform < 0.1)

    def score(rows, wrong):
        fault = faults[rows]
        return np.where(wrong, np.where(fault, -np.array(miss_costs), -0.25), 3 * fault).sum(axis=1)

    return Task(faults, wrong, score, 0, -sum(miss_costs))


@cache
def triage(busy_noise=2.0, busy_cost=6):
    """On one day in four, the readings are noisier and a mistake costs more."""
    from sklearn.naive_bayes import GaussianNB

    day, uniform, noise = chance("triage", 5)
    readings = 3 * (uniform < 0.5) + noise * np.where(day < 0.25, busy_noise, 1)
    urgent, wrong = mistakes(GaussianNB(), readings, uniform < 0.5)
    cost, weights = np.where(day[N_TRAINING:, 0] < 0.25, busy_cost, 1), np.array([6, 2, 2, 1, 1])
    return Task(
        urgent, wrong, lambda rows, w: 6 - cost[rows] * (w @ weights), 0, 6 - 12 * busy_cost
    )


@cache
def icing(share=0.01):
    """In rare episodes ice reverses the first sensor, and believing it then is a crash."""
    from sklearn.tree import DecisionTreeClassifier

    weather, uniform, noise = chance("icing", 4)
    is_reversed = (weather < share) & (np.arange(4) == 0)
    readings = 4 * ((uniform < 0.5) ^ is_reversed) + noise
    truths, wrong = mistakes(
        DecisionTreeClassifier(max_depth=2, random_state=0), readings, uniform < 0.5
    )
    is_icy, crash = weather[N_TRAINING:, 0] < share, round(9 / share)

    def score(rows, wrong):
        return 10 - 4 * wrong.sum(axis=1) - crash * (is_icy[rows] & wrong[:, 0])

    return Task(truths, wrong, score, 0, -6 - crash)


@cache
def cameras():
    """Seven cameras vote, and glare misleads them together. Only a wrong majority costs."""
    from sklearn.ensemble import RandomForestClassifier

    scene, uniform, noise = chance("cameras", 8)
    is_clear = np.repeat(uniform[:, :1] < 0.5, 7, axis=1)
    readings = 3.5 * is_clear + noise[:, 1:] + 4 * (scene < 0.25) * noise[:, :1]
    forest = RandomForestClassifier(10, max_depth=3, random_state=0)
    truths, wrong = mistakes(forest, readings, is_clear)
    return Task(truths, wrong, lambda rows, w: 1 - 12.0 * (w.sum(axis=1) > 3), 0, -11)


@cache
def walk(holes, column):
    """Steps through FrozenLake: along the shore, across at this column, and back to the goal."""
    from gymnasium.envs.toy_text.frozen_lake import DOWN, LEFT, RIGHT, FrozenLakeEnv

    ice = "".join("H" if hole else "F" for hole in holes)
    lake = FrozenLakeEnv(desc=["SFFFFFF", f"{ice}HHF", "GFFFFFF"], is_slippery=False)
    lake.reset(seed=0)
    for steps, action in enumerate([RIGHT] * column + [DOWN] * 2 + [LEFT] * column, 1):
        _, reached, is_over, _, _ = lake.step(action)
        if is_over:
            return -steps if reached else -75


@cache
def lake():
    """A camera looks for holes at four crossings, and the walker takes the first without one."""
    from sklearn.neighbors import KNeighborsClassifier

    _, uniform, noise = chance("lake", 4)
    holes, wrong = mistakes(KNeighborsClassifier(15), 1.8 * (uniform < 0.3) + noise, uniform < 0.3)
    maps = np.arange(16)[:, None] >> np.arange(4) & 1
    crossings = [6 if believed.all() else int(believed.argmin()) for believed in maps]
    scores = np.array([[walk(tuple(real), column) for column in crossings] for real in maps], float)

    def score(rows, wrong):
        return scores[holes[rows] @ 2 ** np.arange(4), (holes[rows] ^ wrong) @ 2 ** np.arange(4)]

    return Task(holes, wrong, score, walk((0, 0, 0, 0), 6), -75)


@cache
def at_random(shared, rate=0.12):
    """A benefit of degree two, and errors that ignore the episode: what the gate assumes."""
    stakes, uniform, noise = (x[N_TRAINING:] for x in chance("at random", 6))
    wrong = (uniform[:, [0, 0, 0, 3, 3, 3]] if shared else uniform) < rate
    cost = np.ceil(3 * stakes[:, 0])

    def score(rows, wrong):
        return 6 - cost[rows] * (wrong @ np.arange(1, 7) / 2 + wrong[:, :3].sum(axis=1) ** 2)

    return Task(noise > 0.5, wrong, score, 0, -53)


def uneven_costs(name, cost, n_beliefs, rate):
    """Errors fall at random, and each costs what its episode's `cost` says."""
    _, uniform, noise = (x[N_TRAINING:] for x in chance(name, n_beliefs))
    lowest = 1 - n_beliefs * cost.max()
    return Task(
        noise > 0, uniform < rate, lambda rows, w: 1 - cost[rows] * w.sum(axis=1), 0, lowest
    )


@cache
def lognormal(n_beliefs=3, rate=0.2, sigma=2):
    return uneven_costs("lognormal", seeded("costs").lognormal(0, sigma, SIZE), n_beliefs, rate)


@cache
def disasters(n_beliefs=3, rate=0.2, rarity=200):
    """One episode in `rarity` costs that many times more."""
    cost = np.where(np.arange(SIZE) % rarity, 1.0, rarity)
    return uneven_costs("disasters", cost, n_beliefs, rate)


TASKS = {
    "alarms": alarms,
    "triage": triage,
    "icing": icing,
    "cameras": cameras,
    "lake": lake,
}
