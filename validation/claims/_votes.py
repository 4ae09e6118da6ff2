"""Panels whose answers and truths are known, for the studies of votes and of agreement."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import ndtri

import corrtom as ct
from corrtom._core.results import meaning
from validation.claims import key_of

CAP, PLAIN, READER, BOTH = (
    f"fit_vote.{claim}" for claim in ("cap", "beats_plain", "beats_reader", "beats_both")
)
TERMS = {
    "plain vote": "plain",
    "plain mean": "plain",
    "best reader": "reader",
    "constant": "constant",
}


class Panel(NamedTuple):
    """A row per target. An answer of -1 was not given."""

    answers: np.ndarray
    truth: np.ndarray
    cluster: np.ndarray | None = None

    def take(self, rows):
        return Panel(*(None if part is None else part[rows] for part in self))

    def frame(self, labelled=None):
        target, reader = np.nonzero(self.answers >= 0)
        truth = self.truth.astype(float)
        if labelled is not None:
            truth[~labelled] = np.nan
        columns = {"target": target, "reader": reader, "answer": self.answers[target, reader]}
        if self.cluster is not None:
            columns["cluster"] = self.cluster[target]
        if labelled is None or labelled.any():
            columns["truth"] = truth[target]
        return pd.DataFrame(columns)

    def table(self, labelled=None):
        return ct.as_errors(self.frame(labelled))

    def counts(self):
        """By target and label."""
        labels = np.arange(max(self.answers.max(), self.truth.max()) + 1)
        return (self.answers[:, :, None] == labels).sum(axis=1)

    def plain_errors(self, costs=None):
        """By target. `costs` has a row per truth and a column per decision."""
        counts = self.counts()
        is_top = counts == counts.max(axis=1, keepdims=True)
        if costs is None:
            return 1 - is_top[np.arange(len(counts)), self.truth] / is_top.sum(axis=1)
        return np.sum(is_top * costs[self.truth], axis=1) / is_top.sum(axis=1)

    def rival_costs(self, costs):
        """The mean cost of the plain vote, of each reader where it answers, and of each constant."""
        by_reader = np.where(self.answers >= 0, costs[self.truth[:, None], self.answers], np.nan)
        plain = self.plain_errors(costs).mean()
        return plain, np.nanmean(by_reader, axis=0), costs[self.truth].mean(axis=0)

    def reader_errors(self):
        return np.mean(self.answers != self.truth[:, None], axis=0)


def simulated(rng, n_targets, rates, *, shared=0.5, n_labels=2, size=1, asked=1.0, first=None):
    """Readers who err at these rates, with `shared` the correlation of their latent difficulty.

    Clusters of `size` share most of that. Half of the wrong answers fall on the target's decoy.
    `asked` is the chance that a reader answers, and `first` the share of the first label.
    """
    shape, cluster = (n_targets, len(rates)), np.arange(n_targets) // size
    difficulty = 0.8**0.5 * rng.normal(size=n_targets)[cluster] + 0.2**0.5 * rng.normal(
        size=n_targets
    )
    latent = shared**0.5 * difficulty[:, None] + (1 - shared) ** 0.5 * rng.normal(size=shape)
    truth = (
        rng.integers(n_labels, size=n_targets)
        if first is None
        else 1 * (rng.random(n_targets) > first)
    )
    decoy = rng.integers(1, n_labels, size=(n_targets, 1))
    offset = np.where(rng.random(shape) < 0.5, decoy, rng.integers(1, n_labels, size=shape))
    answers = (truth[:, None] + offset * (latent < ndtri(rates))) % n_labels
    is_asked = rng.random(shape) < asked
    is_asked[np.arange(n_targets), rng.integers(len(rates), size=n_targets)] = True
    return Panel(np.where(is_asked, answers, -1), truth, cluster if size > 1 else None)


def from_long(frame):
    answers = frame.pivot(index="target", columns="reader", values="answer")
    truth = frame.groupby("target").truth.first()
    return Panel(answers.fillna(-1).to_numpy(int), truth.loc[answers.index].to_numpy(int))


def digits():
    frame = ct.datasets.load_example("digits").to_frame()
    return from_long(frame[["target", "reader", "answer", "truth"]])


def public_panels(folder):
    """The digits, and the public tables if their folder is given."""
    if folder is None:
        return {"digits": digits()}
    judges = pd.read_csv(folder / "judges/civil_comments.csv")
    rte = pd.read_table(folder / "crowd/rte/rte_crowd.txt", names=["target", "reader", "answer"])
    rte = rte.merge(pd.read_table(folder / "crowd/rte/rte_truth.txt", names=["target", "truth"]))
    duck = pd.read_csv(folder / "crowd/duck/answer.csv")
    duck = duck.merge(pd.read_csv(folder / "crowd/duck/truth.csv"))
    return {
        "judges": Panel(judges.iloc[:, 2:].fillna(-1).to_numpy(int), judges.truth.to_numpy()),
        "digits": digits(),
        "RTE": from_long(rte.assign(answer=rte.answer - 1, truth=rte.truth - 1)),
        "duck": from_long(duck.rename(columns={"question": "target", "worker": "reader"})),
    }


def at_random(rng, panel, n_labels):
    return rng.permutation(len(panel.truth)) < n_labels


def interval_keys(option="", terms=("plain", "reader", "constant")):
    rivals = [f"fit_vote.{term}{part}" for term in terms for part in ("", "_difference")]
    return tuple(key + option for key in ("fit_vote", *rivals))


def vote_outcomes(vote, cost, rival_cost, is_broken, true, option=""):
    """Whether each interval covers, and each claim is asserted and right or, if not `true`, wrong.

    `cost` is the vote's real mean cost, which is its error if it has no costs, and `rival_cost`
    gives that of a row of its rivals. Each claim also says that the vote beats a constant.
    """
    seen, beats = {f"fit_vote{option}": vote.cost_low <= cost <= vote.cost_high}, {}
    for rival in vote.rivals.itertuples():
        term, real = TERMS[rival.rule], rival_cost(rival)
        seen[f"fit_vote.{term}{option}"] = rival.cost_low <= real <= rival.cost_high
        seen[f"fit_vote.{term}_difference{option}"] = (
            rival.cost_difference_low <= cost - real <= rival.cost_difference_high
        )
        beats[term] = cost < real
    holds = {PLAIN: beats["plain"], READER: beats.get("reader", False), BOTH: all(beats.values())}
    holds = {key: x and beats["constant"] for key, x in holds.items()} | {CAP: not is_broken}
    asserted = {key: key_of(meaning(vote)) in (key, BOTH) for key in (PLAIN, READER, BOTH)}
    asserted[CAP] = vote.max_error is not None and np.isfinite(vote.threshold)
    return seen | {key: asserted[key] and holds[key] == (key in true) for key in holds}


def breaks_cap(vote, decisions, truth):
    is_wrong = (decisions.answer.to_numpy() != truth)[~decisions.deferred.to_numpy()]
    return bool(len(is_wrong) and is_wrong.mean() > vote.max_error)
