"""How often each reader is right, and how near its scores come."""

from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from corrtom._core.exceptions import undefined
from corrtom._core.results import Result
from corrtom._core.types import FloatArray, Seed
from corrtom._core.wording import (
    counted,
    estimate_text,
    facts_text,
    interval_column,
    number,
    paragraph,
    percent,
    span,
    table_text,
)
from corrtom._intervals.resampling import Resampling, cluster_notes
from corrtom._intervals.shares import Limits
from corrtom._labelling.corrected_intervals import rate_intervals
from corrtom._labelling.estimator import Estimator
from corrtom._labelling.notes import estimator_notes, labels_text
from corrtom._labelling.shares import answer_errors, no_wider_than_labels, share_limits
from corrtom._readers import score_errors
from corrtom._readers.scored import Scored, scale_notes
from corrtom._tables import views
from corrtom._tables.labels import Coded
from corrtom._tables.long import as_errors
from corrtom._tables.votes import table_votes

_SHOWN_AT_EACH_END = 10
# How many targets' worth the readers' common accuracy may be; the data weigh these.
_PRIOR_SIZES = np.geomspace(2, 2000, 16)
_OVERALL = {"accuracy": "overall", "rmse": "overall error", "correlation": "overall correlation"}
_HEADERS = {"bias": "bias", "rmse": "error", "correlation": "rank correlation"}
_LIMITS = ["estimate", "conf_low", "conf_high"]


class Accuracy(Result):
    """The result of `accuracy`; `estimate` is that of a random answer to a random target."""

    _glance = """
        estimate conf_low conf_high n_readers by n_targets n_unlabelled n_clusters unlabelled
        confidence_level n_resamples term
    """

    estimate: float
    conf_low: float
    conf_high: float
    # reader, estimate, conf_low, conf_high, shrunk, n_targets, and the columns of `score_errors`
    readers: pd.DataFrame
    n_readers: int
    by: str
    n_targets: int
    n_unlabelled: int
    n_clusters: int
    unlabelled: str
    confidence_level: float
    n_resamples: int
    # What `estimate` is: "accuracy" or, with no right and wrong, "rmse" or "correlation".
    term: str
    # reader, truth, score, spread, n_answers
    by_truth: pd.DataFrame

    def _tidy(self) -> pd.DataFrame:
        return self.readers

    def _shown(self) -> pd.DataFrame:
        rows = _ends(self.readers)
        return pd.DataFrame(
            {
                self.by: rows.reader,
                "accuracy": rows.estimate.map(percent),
                **interval_column(rows, self.confidence_level),
                "shrunk": rows.shrunk.map(percent),
                "labelled": rows.n_targets.map("{:,}".format),
            }
        )

    def _meaning(self) -> str:
        if not self.n_readers:
            return "Counts do not say who gave which answer."
        text = (
            f"Each {self.by} is scored on the targets that it answered, and each interval is for "
            f"one {self.by} alone."
        )
        if self.term == "accuracy":
            text += (
                " Rank by the shrunk figure, which draws those with few targets toward the rest."
            )
        if len(self.by_truth):
            text += f" {score_legend(self)}"
        if self.n_readers > 2 * _SHOWN_AT_EACH_END:
            text += f" The first and last {_SHOWN_AT_EACH_END} are shown; tidy() has them all."
        return text

    def _text(self) -> list[str]:
        facts = {
            _OVERALL[self.term]: estimate_text(
                self, percent if self.term == "accuracy" else number
            ),
            "targets": labels_text(self.n_targets, self.n_unlabelled, self.n_clusters),
            "readers": f"held fixed: the intervals are for these {self.by}s on new targets",
        }
        if not self.n_readers:
            return ["Accuracy", facts_text(facts), paragraph(self._meaning())]
        title = f"Accuracy of {counted(self.n_readers, self.by)}"
        tables = [self._shown()] if self.term == "accuracy" else []
        tables += [score_table(self, _ends(self.readers))] if len(self.by_truth) else []
        return [title, facts_text(facts), *map(table_text, tables), paragraph(self._meaning())]


def score_table(result: Accuracy, rows: pd.DataFrame) -> pd.DataFrame:
    """The measures of these readers' scores, with cells of text."""
    columns = {result.by: rows.reader.tolist()}
    for name, header in _HEADERS.items():
        if name == "correlation" or result.readers[name].notna().any():
            columns[header] = _with_limits(rows[[name, f"{name}_low", f"{name}_high"]].to_numpy())
    if rows.n_targets.min() < 0.95 * rows.n_targets.max():
        columns["labelled"] = rows.n_targets.map("{:,}".format).tolist()
    return pd.DataFrame(columns)


def score_legend(result: Accuracy) -> str:
    brackets = f"In brackets are {100 * result.confidence_level:g}% intervals."
    if result.readers.rmse.isna().all():
        return f"Only a probability has a distance from a verdict, so no error is given. {brackets}"
    return f"Bias is the mean of score less truth, and error its root mean square. {brackets}"


def _with_limits(rows: FloatArray) -> list[str]:
    """With enough places to show the typical interval's width."""
    width = pd.Series(rows[:, 2] - rows[:, 1]).dropna().median()
    places = int(np.clip(np.ceil(np.log10(7 / width)), 0, 12)) if width > 0 else 2
    show = f"{{:z,.{places}f}}".format
    return ["undefined" if np.isnan(x) else f"{show(x)} ({span(a, b, show)})" for x, a, b in rows]


def _ends(rows: pd.DataFrame) -> pd.DataFrame:
    if len(rows) <= 2 * _SHOWN_AT_EACH_END:
        return rows
    return pd.concat([rows.head(_SHOWN_AT_EACH_END), rows.tail(_SHOWN_AT_EACH_END)])


def accuracy(
    errors: Any,
    *,
    unlabelled: str = "use",
    n_resamples: int = 2000,
    confidence_level: float = 0.95,
    rng: Seed = None,
) -> Accuracy:
    """Each reader's accuracy, with an interval and a shrunk figure to rank by.

    Samples with no identity are scored by model. A target counts once, however many times it was
    answered.

    Parameters
    ----------
    errors
        An ErrorTable, or anything that `as_errors` takes.
    unlabelled
        "use": describe all targets, as in `n_eff`. "ignore": describe the labelled ones.

    Returns
    -------
    `estimate`, `conf_low` and `conf_high` for all readers together: one less the error rate.
    `tidy` has a row per reader, the highest `shrunk` first: reader, estimate, conf_low, conf_high,
    shrunk and n_targets, its labelled targets. `by` says whether those are readers or models.
    A reader with no labelled target gets the vote model's guess, and an interval from 0 to 1.

    For scores, `tidy` also has `bias`, the mean of score less truth; `rmse`; and Spearman's
    `correlation`; each with its `_low` and `_high`. These use the labelled targets, weighted if need
    be. `by_truth` has each reader's mean `score` and its `spread` at up to seven levels of the truth.
    With no cutoff or tolerance, `estimate` is the measure that `term` names: "rmse", of which less
    is better, or "correlation" where the truth is a verdict. The best reader still comes first.

    Examples
    --------
    >>> import corrtom as ct
    >>> right = {
    ...     "ann": [1] * 90 + [0] * 10,
    ...     "bo": [1] * 70 + [0] * 30,
    ...     "cy": [1] * 60 + [0] * 40,
    ...     "di": [1] * 3 + [None] * 97,
    ... }
    >>> result = ct.accuracy(ct.from_wide(right, values="correct"), rng=0)
    >>> ct.tidy(result)[["reader", "estimate", "conf_low"]].round(2).head(2)
      reader  estimate  conf_low
    0    ann       0.9      0.82
    1     di       1.0      0.29

    Three right out of three is not enough to come first.
    """
    settings = Resampling.checked(n_resamples, confidence_level, rng)
    table = as_errors(errors)
    estimator = Estimator.of(table, unlabelled)
    scale = views.scale(table)
    scored = Scored.of(estimator) if scale.is_numeric else None
    if scored is not None and not scale.has_errors:
        term = "correlation" if scale.truth_is_verdict else "rmse"
        overall, readers = _by_measure(scored, term, settings.tail)
        sizes = np.bincount(views.clusters(table).codes).astype(float)
        n_clusters, notes = len(sizes), cluster_notes(sizes)
    else:
        wrong, total = estimator.counts
        limits = rate_intervals(estimator, (wrong / total)[:, None], settings)
        limits = no_wider_than_labels(limits, estimator, settings.tail)
        term, overall = "accuracy", 1 - np.ravel([limits.estimate, limits.high, limits.low])
        readers = _with_measures(
            _reader_accuracies(estimator, settings.tail), scored, settings.tail
        )
        n_clusters, notes = limits.n_clusters, limits.notes
    if scored is not None:
        notes += (*score_errors.range_notes(scored), *scale_notes(table))
    if scored is not None and np.isnan(overall[0]):
        notes += (undefined("The scores or the truths are all one, so they have no correlation."),)
    return Accuracy(
        estimate=float(overall[0]),
        conf_low=float(overall[1]),
        conf_high=float(overall[2]),
        readers=readers,
        n_readers=len(readers),
        by="reader" if views.has_named_readers(table) or not len(readers) else "model",
        n_targets=table.n_targets,
        n_unlabelled=estimator.n_targets - table.n_targets,
        n_clusters=n_clusters,
        unlabelled=unlabelled,
        **settings.fields(),
        term=term,
        by_truth=score_errors.scores_by_truth(scored),
        notes=(*notes, *estimator_notes(estimator)),
    )


def _by_measure(scored: Scored, term: str, tail: float) -> tuple[FloatArray, pd.DataFrame]:
    """With no right and wrong: the overall figure with its limits, and the readers, the best first."""
    names = table_votes(scored.estimator.table).source.labels
    measures = score_errors.score_errors(scored, tail)
    own = [term, f"{term}_low", f"{term}_high"]
    rows = measures[own].set_axis(_LIMITS, axis=1).assign(shrunk=np.nan, n_targets=scored.n_targets)
    rows = _of_readers(names, scored, rows.join(measures)).fillna({"n_targets": 0})
    rows = rows.astype({"n_targets": int}).assign(reader=names)[["reader", *rows]]
    # Where some answered far fewer targets, go by the worse limit, so that luck cannot lead.
    order = ["conf_high", "estimate"] if term == "rmse" else ["conf_low", "estimate"]
    is_even = rows.n_targets.min() >= rows.n_targets.max() / 2
    rows = rows.sort_values(
        order[::-1] if is_even else order, ascending=term == "rmse", ignore_index=True
    )
    return score_errors.overall_errors(scored, tail)[own].to_numpy()[0], rows


def _with_measures(readers: pd.DataFrame, scored: Scored | None, tail: float) -> pd.DataFrame:
    if scored is None:
        return readers.reindex(columns=[*readers, *score_errors.COLUMNS])
    names = pd.Index(readers.reader.tolist(), tupleize_cols=False)
    return readers.join(_of_readers(names, scored, score_errors.score_errors(scored, tail)))


def _of_readers(names: pd.Index, scored: Scored, by_source: pd.DataFrame) -> pd.DataFrame:
    """NaN for a reader with no labelled score."""
    places = Coded(np.arange(len(names)), names).codes_in(scored.source.labels)
    return by_source.reindex(places).reset_index(drop=True)


def shrunk(estimate: FloatArray, worth: FloatArray) -> FloatArray:
    """Posterior means under a beta law of accuracies, averaged over how narrow that law is."""
    if not worth.any():
        return estimate
    size = _PRIOR_SIZES[:, None]
    trust = worth / (worth + size)
    centre = np.sum(trust * estimate, axis=1, keepdims=True) / trust.sum(axis=1, keepdims=True)
    right, wrong = size * np.clip([centre, 1 - centre], 1e-9, None)
    fit = special.betaln(right + worth * estimate, wrong + worth * (1 - estimate))
    chances = special.softmax(np.sum(fit - special.betaln(right, wrong), axis=1))
    return chances @ (centre + trust * (estimate - centre))


def _reader_accuracies(estimator: Estimator, tail: float) -> pd.DataFrame:
    table = estimator.table
    names, errors, n_targets = pd.Index([]), Limits(*np.empty((4, 0))), np.empty(0, dtype=int)
    if (sources := views.sources(table)) is not None:
        terms = answer_errors(estimator)
        terms = terms.by_target() if views.has_samples(table) else terms
        names = (table_votes(table).source if estimator.model else sources).labels
        errors = share_limits(estimator, terms, tail)
        n_targets = np.bincount(terms.share[terms.target < table.n_targets], minlength=len(names))
    columns = {
        "reader": names,
        "estimate": 1 - errors.estimate,
        "conf_low": 1 - errors.high,
        "conf_high": 1 - errors.low,
        "shrunk": shrunk(1 - errors.estimate, errors.worth),
        "n_targets": n_targets,
    }
    return pd.DataFrame(columns).sort_values(
        ["shrunk", "conf_low"], ascending=False, ignore_index=True
    )
