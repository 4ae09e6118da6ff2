"""The true share of each label, and the true mean score, corrected for the readers' errors."""

import math
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from corrtom._core.results import Result
from corrtom._core.types import FloatArray, Seed
from corrtom._core.wording import (
    facts_text,
    interval_column,
    number,
    paragraph,
    percent,
    table_text,
    with_interval,
)
from corrtom._intervals.limits import widened
from corrtom._intervals.resampling import Resampling, cluster_notes
from corrtom._intervals.shares import Limits, Moments, Rows, observed_limits
from corrtom._labelling.estimator import Estimator
from corrtom._labelling.notes import estimator_notes, labels_text
from corrtom._labelling.shares import Terms, share_limits
from corrtom._readers.scored import on_scale, scale_notes
from corrtom._readers.true_mean import as_shares, mean_ends, mean_share
from corrtom._tables import views
from corrtom._tables.labels import Coded, stacked
from corrtom._tables.long import as_errors
from corrtom._tables.votes import table_votes
from corrtom._votes.tally import OTHER

_SHOWN_LABELS = 20
_COLUMNS = ["label", "estimate", "conf_low", "conf_high", "answered"]


class Prevalence(Result):
    """The result of `prevalence`."""

    _glance = """
        n_labels n_targets n_unlabelled n_clusters confidence_level mean mean_low mean_high
        mean_answered
    """

    # label, estimate, conf_low, conf_high, answered
    shares: pd.DataFrame
    n_labels: int
    n_targets: int
    n_unlabelled: int
    n_clusters: int
    confidence_level: float
    # For scores: the mean truth, and the readers' own mean.
    mean: float = math.nan
    mean_low: float = math.nan
    mean_high: float = math.nan
    mean_answered: float = math.nan

    def _tidy(self) -> pd.DataFrame:
        row = ["mean", self.mean, self.mean_low, self.mean_high, self.mean_answered]
        return self.shares if self.n_labels else pd.DataFrame([row], columns=_COLUMNS)

    def _shown(self) -> pd.DataFrame:
        rows = self.shares.head(_SHOWN_LABELS)
        return pd.DataFrame(
            {
                "label": rows.label.astype(object).map(str),
                "true share": rows.estimate.map(percent),
                **interval_column(rows, self.confidence_level),
                "share of answers": rows.answered.map(percent),
            }
        )

    def _meaning(self) -> str:
        if not self.n_labels:
            return (
                "The true mean is over all targets, and allows for the readers' errors. The mean "
                "of their scores does not."
            )
        text = (
            "The true shares are over all targets, and allow for the readers' errors. The shares "
            "of answers do not. Each interval is for one label alone."
        )
        if self.n_labels > _SHOWN_LABELS:
            text += f" The commonest {_SHOWN_LABELS} are shown; tidy() has all {self.n_labels:,}."
        return text

    def _text(self) -> list[str]:
        facts = {"targets": labels_text(self.n_targets, self.n_unlabelled, self.n_clusters)}
        if not math.isnan(self.mean):
            limits = self.mean_low, self.mean_high, self.confidence_level
            facts["true mean"] = with_interval(self.mean, *limits)
            facts["mean score"] = number(self.mean_answered)
        if not self.n_labels:
            return ["The mean truth", facts_text(facts), paragraph(self._meaning())]
        blocks = [facts_text(facts), table_text(self._shown()), paragraph(self._meaning())]
        return ["Prevalence of each label", *blocks]


def prevalence(
    errors: Any, *, n_resamples: int = 2000, confidence_level: float = 0.95, rng: Seed = None
) -> Prevalence:
    """The true share of each label over all targets, such as a pass rate or a win rate.

    The readers' answers predict every target's truth, and the labelled targets correct the
    predictions. Targets that nobody answered count too.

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

    For scores, `mean` is the true mean, within `mean_low` and `mean_high`, and `mean_answered` is
    the readers' own. With no cutoff there are no labels, and `tidy` has these as its one row.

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
    scale = views.scale(table)
    if scale.has_labels:
        views.labels(table, "prevalence")
    estimator, votes, rest = Estimator.of(table), table_votes(table), views.unanswered(table)
    notes = cluster_notes(np.bincount(views.clusters(table).codes).astype(float))
    n_labelled, n_all = table.n_targets, votes.n_targets
    if rest is not None:
        n_labelled += int(np.count_nonzero(~rest.truth.blank))
        n_all += len(rest.names)
        notes += (_unanswered_note(rest.truth, "shares" if scale.has_labels else "figures"),)
    shares = (
        _shares(estimator, settings.tail) if scale.has_labels else pd.DataFrame(columns=_COLUMNS)
    )
    return Prevalence(
        shares=shares,
        n_labels=len(shares),
        n_targets=n_labelled,
        n_unlabelled=n_all - n_labelled,
        n_clusters=len(votes.cluster if rest is None else stacked([votes.cluster, rest.cluster])),
        confidence_level=settings.confidence_level,
        **(_mean(estimator, shares, settings.tail) if scale.is_numeric else {}),
        notes=(*notes, *scale_notes(table), *estimator_notes(estimator)),
    )


def _shares(estimator: Estimator, tail: float) -> pd.DataFrame:
    votes = table_votes(estimator.table)
    labels, limits = votes.labels, _answered_shares(estimator, tail)
    if (rest := views.unanswered(estimator.table)) is not None:
        truth = stacked([Coded(votes.truth[:0], labels), rest.truth])
        rows = Rows(truth.codes, rest.cluster.codes, np.where(truth.blank, np.nan, 1), len(truth))
        labels, limits = truth.labels, _with_unanswered(limits, votes.n_targets, rows, tail)
    each_answer = 1 / np.bincount(votes.target.codes)[votes.target.codes] / votes.n_targets
    answered = np.bincount(votes.answer + 1, each_answer, len(labels) + 1)[1:]
    shares = pd.DataFrame(dict(zip(_COLUMNS, [labels, *limits[:3], answered], strict=True)))
    return shares.sort_values(["estimate", "answered"], ascending=False, ignore_index=True)


def _mean(estimator: Estimator, shares: pd.DataFrame, tail: float) -> dict[str, Any]:
    votes = table_votes(estimator.table)
    # The mean of a verdict is its share.
    yes = shares[shares.label == 1] if votes.scale.truth_is_verdict else shares[:0]
    figures = yes.iloc[0, 1:4] if len(yes) else _mean_limits(estimator, tail)
    answered = pd.Series(votes.score).groupby(votes.target.codes).mean().mean()
    names = ["mean", "mean_low", "mean_high", "mean_answered"]
    return dict(zip(names, map(float, [*figures, answered]), strict=True))


def _mean_limits(estimator: Estimator, tail: float) -> FloatArray:
    table = estimator.table
    ends = mean_ends(table)
    limits = mean_share(estimator, ends, tail)
    if (rest := views.unanswered(table)) is not None and rest.true_score is not None:
        cluster = rest.cluster.codes
        rows = Rows(0 * cluster, cluster, as_shares(rest.true_score.numbers(), ends), 1)
        limits = _with_unanswered(limits, table_votes(table).n_targets, rows, tail)
    return on_scale(limits, ends[0], np.ptp(ends)).ravel()


def _answered_shares(estimator: Estimator, tail: float) -> Limits:
    """A target's value for a label is 1 if that is its truth."""
    votes, labelled = table_votes(estimator.table), np.arange(estimator.table.n_targets)
    label, target, predicted, residual = (
        votes.truth[labelled],
        labelled,
        np.zeros(len(labelled)),
        np.ones(len(labelled)),
    )
    if estimator.model is not None:
        tally, chance = estimator.model
        rows = np.flatnonzero((tally.label != OTHER) & (chance > 0))
        label, target = np.append(label, tally.label[rows]), np.append(target, tally.target[rows])
        predicted = np.append(predicted, chance[rows])
        residual = np.append(residual, -chance[rows] * votes.is_labelled[tally.target[rows]])
    terms = Terms(label, target, predicted, residual, len(votes.labels), is_over_all=True)
    estimate, low, high, worth = share_limits(estimator, terms, tail)
    seen = np.bincount(votes.truth[labelled], minlength=len(votes.labels)) / votes.n_targets
    estimate = np.maximum(estimate, seen * bool(estimator.model))
    estimate /= estimate.sum()
    return Limits(estimate, np.minimum(low, estimate), np.maximum(high, estimate), worth)


def _with_unanswered(answered: Limits, n_answered: int, rows: Rows, tail: float) -> Limits:
    """The targets that nobody answered are a stratum of their own, with no answers to predict from.

    Each is one of the `rows`, whose value is NaN if it has no truth.
    """
    shares = np.pad(np.array(answered), [(0, 0), (0, rows.n_shares - len(answered.estimate))])
    part = len(rows.value) / (n_answered + len(rows.value))
    estimate, low, high = (1 - part) * shares[:3]
    rows = rows.take(~np.isnan(rows.value))
    if not len(rows.value):
        return Limits(shares[0], low, high + part, shares[3])
    moments = Moments.over_all(rows, np.bincount(rows.cluster).astype(float))
    own = observed_limits(moments, rows.total(rows.value**2) / len(rows.value), tail)
    # How many go unanswered varies too.
    mixing = (
        special.ndtri(tail)
        * (own.estimate - shares[0])
        * np.sqrt(part)
        * (1 - part)
        / np.sqrt(n_answered)
    )
    margins = np.hypot(part * np.array([own.estimate - own.low, own.high - own.estimate]), mixing)
    low, high = (
        widened(estimate, low, high, margins[0])[0],
        widened(estimate, low, high, margins[1])[1],
    )
    estimate, low, high = np.clip([estimate, low, high] + part * own.estimate, 0, 1)
    return Limits(estimate, low, high, shares[3])


def _unanswered_note(truth: Coded, noun: str) -> str:
    n_labelled = np.count_nonzero(~truth.blank)
    if not n_labelled:
        return (
            "No target without an answer has a label, so the intervals allow for any truths there."
        )
    return (
        f"These {noun} do include the {len(truth.codes):,} targets that nobody answered, by the "
        f"{n_labelled:,} of them that are labelled."
    )
