"""The true share of each label, corrected for the readers' errors."""

from typing import Any

import numpy as np
import pandas as pd

from corrtom._core.results import Result
from corrtom._core.types import Seed
from corrtom._core.wording import facts_text, paragraph, percent, table_text
from corrtom._intervals.resampling import (
    Resampling,
    cluster_notes,
)
from corrtom._intervals.shares import Limits, Moments, Rows, corrected_limits, observed_limits
from corrtom._labelling.corrected import (
    correction_notes,
    labels_text,
    predicted_truths,
    unseen_size,
)
from corrtom._labelling.strata import Bands, label_bands, table_votes
from corrtom._tables import views
from corrtom._tables.long import as_errors
from corrtom._tables.votes import Votes
from corrtom._votes.tally import OTHER
from corrtom._votes.truth_model import Predictions

_SHOWN_LABELS = 20


class Prevalence(Result):
    """The result of `prevalence`."""

    _glance = "n_labels n_targets n_unlabelled n_clusters confidence_level"

    # label, estimate, conf_low, conf_high, answered
    shares: pd.DataFrame
    n_labels: int
    n_targets: int
    n_unlabelled: int
    n_clusters: int
    confidence_level: float

    def _tidy(self) -> pd.DataFrame:
        return self.shares

    def _shown(self) -> pd.DataFrame:
        rows = self.shares.head(_SHOWN_LABELS)
        limits = zip(rows.conf_low.map(percent), rows.conf_high.map(percent), strict=True)
        return pd.DataFrame(
            {
                "label": rows.label.astype(object).map(str),
                "true share": rows.estimate.map(percent),
                f"{100 * self.confidence_level:g}% interval": [f"{a} to {b}" for a, b in limits],
                "share of answers": rows.answered.map(percent),
            }
        )

    def _meaning(self) -> str:
        text = (
            "The true shares are over all targets, and allow for the readers' errors. The shares "
            "of answers do not. Each interval is for one label alone."
        )
        if self.n_labels > _SHOWN_LABELS:
            text += f" The commonest {_SHOWN_LABELS} are shown; tidy() has all {self.n_labels:,}."
        return text

    def _text(self) -> list[str]:
        facts = {"targets": labels_text(self.n_targets, self.n_unlabelled, self.n_clusters)}
        blocks = [facts_text(facts), table_text(self._shown()), paragraph(self._meaning())]
        return ["Prevalence of each label", *blocks]


def prevalence(
    errors: Any, *, n_resamples: int = 2000, confidence_level: float = 0.95, rng: Seed = None
) -> Prevalence:
    """The true share of each label over all targets, such as a pass rate or a win rate.

    The readers' answers predict every target's truth, and the labelled targets correct the
    predictions. Labels may have been placed at random, or by how much the readers agree.

    Parameters
    ----------
    errors
        An ErrorTable that has the answers themselves, and a truth for some of its targets.
    n_resamples, rng
        Accepted so that options can be shared between statistics. These intervals draw nothing.

    Returns
    -------
    `tidy` has a row per label, the commonest first: label, estimate, conf_low, conf_high, and
    answered, its uncorrected share of the answers. `n_targets` counts the labelled targets, and
    `n_unlabelled` the rest.

    References
    ----------
    Angelopoulos, Duchi and Zrnic (2023), "PPI++: Efficient Prediction-Powered Inference",
    arXiv:2311.01453.

    Examples
    --------
    >>> import corrtom as ct
    >>> judge = ["pass"] * 700 + ["fail"] * 300
    >>> truth = ["pass"] * 500 + ["fail"] * 500
    >>> few = [label if i % 5 == 0 else None for i, label in enumerate(truth)]
    >>> table = ct.from_wide({"judge": judge}, values="answer", truth=few)
    >>> shares = ct.tidy(ct.prevalence(table)).set_index("label")
    >>> shares.loc["pass", ["answered", "estimate"]].round(1).tolist()
    [0.7, 0.5]

    The judge passes 70%, and its 200 labelled targets show that the truth is near 50%.
    """
    settings = Resampling.checked(n_resamples, confidence_level, rng)
    table = as_errors(errors)
    views.labels(table, "prevalence")
    votes = table_votes(table)
    notes = cluster_notes(np.bincount(views.clusters(table).codes).astype(float))
    if table.n_unlabelled:
        bands = label_bands(table)
        limits = _corrected(votes, predicted_truths(table), bands, settings.tail)
        notes += correction_notes(table, bands)
    else:
        rows = Rows(votes.truth, votes.cluster.codes, np.ones(votes.n_targets), len(votes.labels))
        moments = Moments.over_all(rows, np.bincount(votes.cluster.codes).astype(float))
        limits = observed_limits(moments, moments.mean, settings.tail)
    each_answer = 1 / np.bincount(votes.target.codes)[votes.target.codes] / votes.n_targets
    shares = pd.DataFrame(
        {
            "label": votes.labels,
            "estimate": limits.estimate,
            "conf_low": limits.low,
            "conf_high": limits.high,
            "answered": np.bincount(votes.answer + 1, each_answer, len(votes.labels) + 1)[1:],
        }
    )
    return Prevalence(
        shares=shares.sort_values(["estimate", "answered"], ascending=False, ignore_index=True),
        n_labels=len(shares),
        n_targets=table.n_targets,
        n_unlabelled=table.n_unlabelled,
        n_clusters=len(votes.cluster),
        confidence_level=settings.confidence_level,
        notes=notes,
    )


def _corrected(votes: Votes, predictions: Predictions, bands: Bands, tail: float) -> Limits:
    n_labels, clusters = len(votes.labels), votes.cluster.codes
    is_named = predictions.candidates.label != OTHER
    target, label = predictions.candidates.target[is_named], predictions.candidates.label[is_named]
    probability, labelled = predictions.probability[is_named], np.flatnonzero(bands.is_labelled)
    # A corrected value is probability + weight * (1 if it is the truth - probability).
    rows = Rows(
        np.append(label, votes.truth[labelled]),
        clusters[np.append(target, labelled)],
        np.append(probability * (1 - bands.weights[target]), bands.weights[labelled]),
        n_labels,
    )
    moments = Moments.over_all(rows, np.bincount(clusters).astype(float))
    surprise = 1 - predictions.probability[predictions.true_row[labelled]]
    surprises = Rows(np.zeros_like(labelled), clusters[labelled], surprise, 1)
    size, n_clusters = unseen_size(surprises, bands.weights[labelled])
    limits = corrected_limits(moments, size / votes.n_targets, n_clusters, tail)

    guessed = np.bincount(label, probability * bands.is_unknown[target], n_labels) / votes.n_targets
    low = limits.low - guessed
    high = limits.high + bands.is_unknown.mean() - guessed
    seen = np.bincount(votes.truth[labelled], minlength=n_labels) / votes.n_targets
    estimate = np.maximum(limits.estimate, seen)
    estimate /= estimate.sum()
    return Limits(estimate, low.clip(0, estimate), high.clip(estimate, 1), limits.worth)
