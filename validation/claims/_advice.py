"""Panels on which the true error of every option is known."""

import functools

import numpy as np
import pandas as pd
from scipy import special

import corrtom as ct
from validation.claims._designs import N_TARGETS, Population, is_disputed, taken
from validation.common import seeded

ABSENT = -1


@functools.cache
def simulated(log_odds, share=0.5, shared=1.0, n_copies=0, abstains=0.0):
    """Readers with these log odds of erring, who share a normal difficulty of this deviation.

    The last `n_copies` share more. The first abstains on so many of the hardest targets.
    """
    rng, size = seeded("advice", log_odds, shared, n_copies), 20_000
    truth, difficulty = rng.integers(2, size=size), rng.normal(size=size)
    logits = shared * difficulty[:, None] + np.array(log_odds)
    logits[:, len(log_odds) - n_copies :] += 2 * rng.normal(size=(size, 1))
    answer = truth[:, None] ^ (rng.random(logits.shape) < special.expit(logits))
    answer[difficulty > special.ndtri(1 - abstains), 0] = ABSENT
    return complete(truth, answer, share)


def complete(truth, answer, share):
    reader = np.broadcast_to(np.arange(answer.shape[1]), answer.shape)
    return Panel(truth, answer, reader, 0 * truth, share)


class Panel(Population):
    def frame(self, rows, is_labelled):
        return super().frame(rows, is_labelled).query("answer != @ABSENT")

    def table(self, rng, n_labels=300, design="random"):
        rows = rng.choice(len(self.truth), N_TARGETS, p=self.chance)
        stratum, counts = 0 * rows, [n_labels]
        if design == "disputes":
            stratum, counts = 1 * is_disputed(self.answer[rows]), [n_labels // 3, 2 * n_labels // 3]
        if design == "flags":
            stratum, counts = 1 * (self.answer[rows, 0] == 1), [n_labels // 2] * 2
        frame = self.frame(rows, taken(rng, stratum, counts)).drop(columns="subset")
        return ct.as_errors(frame, labelled_by="random" if design == "random" else "answers")

    def errors(self, option, vote=None):
        """By target, for a row of the advice's options."""
        if option["kind"] == "constant":
            return 1.0 * (self.truth != int("1" in option["rule"]))
        if option["kind"] == "fitted":
            decisions = ct.decide(vote, self.unlabelled).set_index("target").answer
            return 1.0 * (decisions.reindex(range(len(self.truth))).to_numpy() != self.truth)
        if option["kind"] != "plain" and not option["readers"]:
            return self._at_random(1 if option["kind"] == "single" else 3)
        members = slice(None) if option["kind"] == "plain" else list(option["readers"])
        # With two labels a cascade decides as its three would.
        answers = self.answer[:, members]
        n_right, n_wrong = (
            (answers == x[:, None]).sum(axis=1) for x in (self.truth, 1 - self.truth)
        )
        return np.where(n_right + n_wrong, (1 + np.sign(n_wrong - n_right)) / 2, 1)

    def true_errors(self, options, vote=None):
        return pd.Series([self.mean(self.errors(row, vote)) for row in options.to_dict("records")])

    def _at_random(self, size):
        n_wrong, n_all = self.wrong.sum(axis=1), self.wrong.shape[1]
        ways = [
            special.comb(n_wrong, k) * special.comb(n_all - n_wrong, size - k)
            for k in range(size + 1)
        ]
        return sum(ways[size // 2 + 1 :]) / sum(ways)
