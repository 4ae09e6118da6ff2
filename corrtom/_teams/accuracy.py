"""How often each reader is right."""

from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from corrtom._core.results import Result
from corrtom._core.types import FloatArray, IntArray, Seed
from corrtom._core.wording import (
    counted,
    facts_text,
    interval,
    paragraph,
    percent,
    table_text,
)
from corrtom._intervals.resampling import Resampling
from corrtom._intervals.shares import Limits, Moments, Rows, corrected_limits, observed_limits
from corrtom._labelling.corrected import labels_text, unseen_size, weights_by_source
from corrtom._labelling.strata import label_bands, table_votes
from corrtom._tables import views
from corrtom._tables.labels import joint_codes
from corrtom._tables.long import as_errors
from corrtom._tables.table import ErrorTable
from corrtom._teams.team_estimates import team_estimates
from corrtom._teams.team_sums import JOINT, Teams
from corrtom._teams.unlabelled_teams import outcomes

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
        limits = zip(rows.conf_low.map(percent), rows.conf_high.map(percent), strict=True)
        return pd.DataFrame(
            {
                self.by: rows.reader,
                "accuracy": rows.estimate.map(percent),
                f"{100 * self.confidence_level:g}% interval": [f"{a} to {b}" for a, b in limits],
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
        limits = interval(self.conf_low, self.conf_high, self.confidence_level, percent)
        facts = {
            "overall": f"{percent(self.estimate)} ({limits})",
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
    singles = Teams.checked(table, 1, "all", "random")
    found = team_estimates(singles, settings, (JOINT,), unlabelled=unlabelled)
    readers = reader_accuracies(table, found.n_unlabelled > 0, settings.tail)
    return Accuracy(
        estimate=1 - float(found.limits.estimate[0]),
        conf_low=1 - float(found.limits.high[0]),
        conf_high=1 - float(found.limits.low[0]),
        readers=readers,
        n_readers=len(readers),
        by="model" if views.has_samples(table) else "reader",
        n_targets=found.n_targets,
        n_unlabelled=found.n_unlabelled,
        n_clusters=found.limits.n_clusters,
        unlabelled=unlabelled,
        **settings.fields(),
        notes=found.notes,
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


def reader_accuracies(table: ErrorTable, is_corrected: bool, tail: float) -> pd.DataFrame:
    sources = views.sources(table)
    if sources is None:
        names = pd.Index([])
        limits, n_targets = Limits(*np.empty((4, 0))), np.empty(0)
    elif is_corrected:
        names = table_votes(table).source.labels
        limits, n_targets = _corrected(table, tail)
    else:
        names = sources.labels
        target, source, (right,) = _by_target(
            table, views.targets(table).codes, sources.codes, 1 - views.errors(table).astype(float)
        )
        rows = Rows(source, views.clusters(table).codes[target], right, len(names))
        limits, n_targets = _observed(rows, Moments.of(rows), tail), rows.total()
    frame = pd.DataFrame(
        {
            "reader": names,
            "estimate": limits.estimate,
            "conf_low": limits.low,
            "conf_high": limits.high,
            "shrunk": shrunk(limits.estimate, limits.worth),
            "n_targets": n_targets.astype(np.int64),
        }
    )
    return frame.sort_values(["shrunk", "conf_low"], ascending=False, ignore_index=True)


def _by_target(
    table: ErrorTable, target: IntArray, source: IntArray, *values: FloatArray
) -> tuple[IntArray, IntArray, list[FloatArray]]:
    """A row per target and source, with the mean of its samples' values."""
    if not views.has_samples(table):
        return target, source, list(values)
    cell = joint_codes([target, source])
    size = np.bincount(cell)
    example = np.empty(len(size), dtype=np.intp)
    example[cell] = np.arange(len(cell))
    return target[example], source[example], [np.bincount(cell, x) / size for x in values]


def _observed(rows: Rows, moments: Moments, tail: float) -> Limits:
    return observed_limits(moments, rows.total(rows.value**2) / moments.n_targets, tail)


def _corrected(table: ErrorTable, tail: float) -> tuple[Limits, FloatArray]:
    """Each source's limits over all its targets, and its number of labelled ones."""
    votes, bands = table_votes(table), label_bands(table)
    target, source, (error, residual) = _by_target(
        table,
        votes.target.codes,
        votes.source.codes,
        *outcomes(table).answer_errors(votes.target.codes),
    )
    weight = weights_by_source(bands, target, source, 1.0)
    right = 1 - error - weight * residual
    rows = Rows(source, votes.cluster.codes[target], right, len(votes.source))
    moments = Moments.of(rows)

    is_labelled = bands.is_labelled[target]
    labelled = Rows(
        source[is_labelled], rows.cluster[is_labelled], residual[is_labelled], rows.n_shares
    )
    size, n_clusters = unseen_size(labelled, weight[is_labelled])
    limits = corrected_limits(moments, size / moments.n_targets, n_clusters, tail)
    is_unknown = bands.is_unknown[target]
    low = limits.low - rows.total(is_unknown * (1 - error)) / moments.n_targets
    high = limits.high + rows.total(is_unknown * error) / moments.n_targets
    limits = limits._replace(low=low.clip(0, 1), high=high.clip(0, 1))

    n_labelled = labelled.total()
    is_complete = n_labelled == moments.n_targets
    if is_complete.any():
        as_seen = rows._replace(value=right.clip(0, 1))
        limits = Limits(
            *np.where(is_complete, _observed(as_seen, Moments.of(as_seen), tail), limits)
        )
    return limits, n_labelled
