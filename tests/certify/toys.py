"""Simulators whose benefit is known exactly."""

import numpy as np

from tests.theory.strategies import flags


class Toy:
    """Scores a benefit array on each episode's own baseline, with optional noise."""

    def __init__(self, benefit, noise=0.0):
        self.benefit, self.noise = np.asarray(benefit, float), noise
        self.beliefs = [f"b{p}" for p in range(len(benefit).bit_length() - 1)]

    def passive(self, episodes):
        return 10 * np.sin(episodes)

    def play(self, episodes, wrong):
        pattern = wrong @ 2 ** np.arange(len(self.beliefs))
        chance = np.sin(episodes * 12.9898 + pattern * 78.233) * 43758.5453 % 1 - 0.5
        return self.passive(episodes) + 4 * (self.benefit[pattern] + self.noise * 12**0.5 * chance)


def drawn(rng, law, count):
    return flags(len(law).bit_length() - 1)[rng.choice(len(law), count, p=law)]


def mean_benefit(benefit, errors):
    return np.asarray(benefit)[errors @ 2 ** np.arange(errors.shape[1])].mean()
