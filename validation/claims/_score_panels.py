"""Panels of scores whose truths are known, for the studies of fitted scores and of drift."""

from typing import NamedTuple

import numpy as np
import pandas as pd

import corrtom as ct


class ScorePanel(NamedTuple):
    """A row per target. A score that was not given is NaN."""

    scores: np.ndarray
    truth: np.ndarray
    cluster: np.ndarray | None = None

    def take(self, rows):
        return ScorePanel(*(None if part is None else part[rows] for part in self))

    def frame(self, labelled=True):
        target, reader = np.nonzero(~np.isnan(self.scores))
        columns = {"target": target, "reader": reader, "answer": self.scores[target, reader]}
        if self.cluster is not None:
            columns["cluster"] = self.cluster[target]
        if np.any(labelled):
            columns["truth"] = np.where(labelled, self.truth, np.nan)[target]
        return pd.DataFrame(columns)

    def table(self, labelled=True, **options):
        return ct.as_errors(self.frame(labelled), scale="interval", **options)

    def table_of_confidences(self, labelled=True):
        """For scores that are chances of a yes: each as a verdict, and the confidence in it."""
        frame = self.frame(labelled)
        frame = frame.assign(answer=1 * (frame.answer > 0.5), sure=0.5 + abs(frame.answer - 0.5))
        return ct.as_errors(frame, confidence="sure")


def scoring(rng, n_targets, noise, *, shared=0.5, size=1, asked=1.0, offsets=0.0, skewed=False):
    """Readers see a standard truth through their own `noise`, and through `shared` noise.

    Clusters of `size` share most of the truth and of the shared noise. A `skewed` panel uses 1 to 5,
    and most of its truths and scores are at the ceiling.
    """
    cluster, shape = np.arange(n_targets) // size, (n_targets, len(noise))
    truth, taste = 0.8 * rng.normal(size=(2, n_targets))[:, cluster] + 0.6 * rng.normal(
        size=(2, n_targets)
    )
    scores = (truth + shared * taste)[:, None] + rng.normal(size=shape) * noise + offsets
    if skewed:
        truth = np.round(3 * np.clip(6 + 2 * truth, 1, 5)) / 3
        scores = np.round(np.clip(5.5 + 1.5 * scores, 1, 5))
    is_asked = rng.random(shape) < asked
    is_asked[np.arange(n_targets), rng.integers(len(noise), size=n_targets)] = True
    return ScorePanel(np.where(is_asked, scores, np.nan), truth, cluster if size > 1 else None)


def public_scores(folder):
    """By name. SummEval's truth is its three experts' mean, and its clusters are articles."""
    panels = {}
    for name in ("civil_comments_scores", "preferences"):
        frame = pd.read_csv(folder / f"judges/{name}.csv")
        panels[name] = ScorePanel(frame.iloc[:, 2:].to_numpy(float), frame.truth.to_numpy())
    for name, frame in pd.read_csv(folder / "judges/summeval.csv").groupby("criterion"):
        scores, experts = frame.iloc[:, 3:9].to_numpy(float), frame.iloc[:, 9:].to_numpy()
        panels[name] = ScorePanel(scores, experts.mean(axis=1), frame.article.to_numpy())
    return panels


def root_mean_square(gaps):
    return float(np.sqrt(np.nanmean(np.square(gaps))))
