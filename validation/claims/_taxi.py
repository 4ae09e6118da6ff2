"""Gymnasium's Taxi, with a four-class classifier of where the passenger waits and wants to go.

The driver tries the believed stand first, and then the others, nearest first. The classifier confuses
stands that are far apart; `play`, which is told only that a belief is wrong, takes the nearest stand.
"""

import itertools
from dataclasses import dataclass
from functools import cache

import numpy as np
import pandas as pd
from scipy.sparse import csgraph

from validation.claims._tasks import BUDGET, N_TRAINING, SIZE
from validation.common import seeded

PICK_UP, DROP_OFF, N_MOVES = 4, 5, 4
STARTS = [(2, column) for column in range(5)]
# Red, green, yellow and blue. Red looks like blue, and green like yellow.
NEAREST, LOOKS = np.array([2, 3, 0, 1]), np.array([[0, 0], [4, 0], [4, 1.2], [0, 1.2]])


@cache
def city():
    """The environment, the cell that each move leads to, and the steps between cells."""
    from gymnasium.envs.toy_text.taxi import TaxiEnv

    env = TaxiEnv()
    states = [env.encode(*divmod(cell, 5), 0, 1) for cell in range(25)]
    after = np.array([[env.P[s][move][0][1] // 20 for move in range(N_MOVES)] for s in states])
    return env, after, csgraph.shortest_path(np.eye(25)[after].max(axis=1))


def drive(start, truth, believed):
    env, after, steps = city()
    env.reset(seed=0)
    env.s, score = env.encode(*start, *truth), 0
    stands = [5 * row + column for row, column in env.locs]
    for first, action in zip(believed, (PICK_UP, DROP_OFF), strict=True):
        for stand in sorted(stands, key=lambda cell: steps[stands[first], cell]):
            while env.s // 20 != stand:
                score += env.step(steps[after[env.s // 20], stand].argmin())[1]
            _, reward, is_over, _, _ = env.step(action)
            score += reward
            if is_over or (action == PICK_UP and reward == -1):
                break
            if action == DROP_OFF:
                score += env.step(PICK_UP)[1]
    return score


@cache
def population():
    """Each episode's start, truths and answers; and scores by start, truths and beliefs."""
    from sklearn.linear_model import LogisticRegression

    rng, count = seeded("taxi"), N_TRAINING + SIZE
    truths = rng.permuted(np.tile(np.arange(4), (count, 1)), axis=1)[:, :2]
    readings = (LOOKS[truths] + rng.normal(size=(count, 2, 2))).reshape(-1, 2)
    camera = LogisticRegression().fit(readings[: 2 * N_TRAINING], truths[:N_TRAINING].ravel())
    answers = camera.predict(readings).reshape(-1, 2)
    scores = np.zeros((len(STARTS), 4, 4, 4, 4))
    for start, *labels in itertools.product(*map(range, scores.shape)):
        if labels[0] != labels[1]:
            scores[start, *labels] = drive(STARTS[start], labels[:2], labels[2:])
    return rng.integers(len(STARTS), size=SIZE), truths[N_TRAINING:], answers[N_TRAINING:], scores


@dataclass(frozen=True)
class Taxi:
    """Episodes drawn from the population. Not acting is worth whatever gives the module `benefit`."""

    benefit: float
    rows: np.ndarray
    beliefs = ("passenger", "destination")

    @classmethod
    def drawn(cls, benefit, rng):
        return cls(benefit, rng.integers(SIZE, size=BUDGET))

    def truth(self, episodes):
        return population()[1][self.rows[episodes]]

    def module(self, episodes):
        return population()[2][self.rows[episodes]]

    def errors(self, episodes):
        return self.module(episodes) != self.truth(episodes)

    def table(self, episodes):
        cells = {"target": np.repeat(episodes, 2), "reader": np.tile(self.beliefs, len(episodes))}
        labels = {"answer": self.module(episodes).ravel(), "truth": self.truth(episodes).ravel()}
        return pd.DataFrame(cells | labels)

    def deploy(self, episodes, answers):
        starts, _, _, scores = population()
        return scores[starts[self.rows[episodes]], *self.truth(episodes).T, *answers.T]

    def play(self, episodes, wrong):
        truth = self.truth(episodes)
        return self.deploy(episodes, np.where(wrong, NEAREST[truth], truth))

    def passive(self, episodes):
        own, informed = means()
        return np.full(len(episodes), (own - self.benefit * informed) / (1 - self.benefit))


@cache
def means():
    whole, episodes = Taxi(0, np.arange(SIZE)), np.arange(SIZE)
    return [whole.deploy(episodes, x(episodes)).mean() for x in (whole.module, whole.truth)]
