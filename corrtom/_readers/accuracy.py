"""How often each reader is right."""

from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from corrtom._core.results import Result
from corrtom._core.types import FloatArray, Seed
from corrtom._core.wording import (
    counted,
    estimate_text,
    facts_text,
    interval_column,
    paragraph,
    percent,
    table_text,
)
from corrtom._intervals.resampling import Resampling
from corrtom._intervals.shares import Limits
from corrtom._labelling.corrected_intervals import rate_intervals
from corrtom._labelling.estimator import Estimator
from corrtom._labelling.notes import estimator_notes, labels_text
from corrtom._labelling.shares import answer_errors, share_limits
from corrtom._tables import views
from corrtom._tables.long import as_errors
from corrtom._tables.votes import table_votes

_SHOWN_AT_EACH_END = 10
# How many targets' worth the readers' common accuracy may be; the data weigh these.
_PRIOR_SIZES = np.geomspace(2, 2000, 16)


class Accuracy(Result):
    """The result of `accuracy`; `estimate` is that of a random answer to a random target."""

    _glance = """
        estimate conf_low conf_high n_readers by n_targets n_unlabelled n_clusters unlabelled
        confidence_level n_resamples
    """

    estimate: float
    conf_low: float
    conf_high: float
    # reader, estimate, conf_low, conf_high, shrunk, n_targets
    readers: pd.DataFrame
    n_readers: int
    by: str
    n_targets: int
    n_unlabelled: int
    n_clusters: int
    unlabelled: str
    confidence_level: float
    n_resamples: int

    def _tidy(self) -> pd.DataFrame:
        return self.readers

    def _shown(self) -> pd.DataFrame:
        rows = self.readers
        if len(rows) > 2 * _SHOWN_AT_EACH_END:
            rows = pd.concat([rows.head(_SHOWN_AT_EACH_END), rows.tail(_SHOWN_AT_EACH_END)])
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
            f"one {self.by} alone. Rank by the shrunk figure, which draws those with few targets "
            "toward the rest."
        )
        if self.n_readers > 2 * _SHOWN_AT_EACH_END:
            text += f" The first and last {_SHOWN_AT_EACH_END} are shown; tidy() has them all."
        return text

    def _text(self) -> list[str]:
        facts = {
            "overall": estimate_text(self, percent),
            "targets": labels_text(self.n_targets, self.n_unlabelled, self.n_clusters),
            "readers": f"held fixed: the intervals are for these {self.by}s on new targets",
        }
        if not self.n_readers:
            return ["Accuracy", facts_text(facts), paragraph(self._meaning())]
        title = f"Accuracy of {counted(self.n_readers, self.by)}"
        return [title, facts_text(facts), table_text(self._shown()), paragraph(self._meaning())]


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
    wrong, total = estimator.counts
    limits = rate_intervals(estimator, (wrong / total)[:, None], settings)
    readers = _reader_accuracies(estimator, settings.tail)
    return Accuracy(
        estimate=1 - float(limits.estimate[0]),
        conf_low=1 - float(limits.high[0]),
        conf_high=1 - float(limits.low[0]),
        readers=readers,
        n_readers=len(readers),
        by="reader" if views.has_named_readers(table) or not len(readers) else "model",
        n_targets=table.n_targets,
        n_unlabelled=estimator.n_targets - table.n_targets,
        n_clusters=limits.n_clusters,
        unlabelled=unlabelled,
        **settings.fields(),
        notes=(*limits.notes, *estimator_notes(estimator)),
    )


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
