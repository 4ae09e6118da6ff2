"""The cluster bootstrap of any function of a frame."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from corrtom._core import checks
from corrtom._core.exceptions import InputError, notes_only, undefined, unreliable
from corrtom._core.progress import progress
from corrtom._core.results import Result
from corrtom._core.types import FloatArray, IntArray, Seed
from corrtom._core.wording import counted, facts_text, interval, number, paragraph
from corrtom._intervals.resampling import (
    Resampling,
    bca_levels,
    cluster_notes,
    quantiles,
    without_flat,
)
from corrtom._labelling.notes import table_notes
from corrtom._tables.build import complete_labels
from corrtom._tables.columns import find_column, name_list
from corrtom._tables.labels import combine
from corrtom._tables.table import ErrorTable
from corrtom._teams.frame_samples import Samples

_JACKKNIFE_GROUPS = 1000


class Bootstrap(Result):
    """The result of `cluster_bootstrap`."""

    _glance = "estimate conf_low conf_high n_clusters method confidence_level n_resamples"

    estimate: float
    conf_low: float
    conf_high: float
    n_clusters: int
    method: str
    confidence_level: float
    n_resamples: int
    replicates: FloatArray

    def _text(self) -> list[str]:
        limits = interval(self.conf_low, self.conf_high, self.confidence_level)
        facts = {
            "estimate": f"{number(self.estimate)} ({limits})",
            "resampled": f"{counted(self.n_clusters, 'cluster')}, {self.n_resamples:,} times",
        }
        meaning = (
            "The interval shows how the estimate would vary with other clusters like these. It is "
            "too narrow for a statistic that rests on a few rare events, or on a few dozen skewed "
            "clusters."
        )
        return [f"Cluster bootstrap ({self.method})", facts_text(facts), paragraph(meaning)]


def cluster_bootstrap(
    frame: pd.DataFrame | ErrorTable,
    statistic: Callable[[pd.DataFrame], Any],
    *,
    cluster: Any,
    method: str = "percentile",
    n_resamples: int = 2000,
    confidence_level: float = 0.95,
    rng: Seed = None,
) -> Bootstrap:
    """An interval for any number computed from a frame, by resampling whole clusters.

    A cluster drawn twice counts as two. So each copy gets new labels in the cluster's column, and
    in any column of names that belong to one cluster, such as the target's; `statistic` may then
    group by them. A column whose values the statistic reads is left as it is.

    Parameters
    ----------
    statistic
        From a frame to a number, or to a result with an `estimate`.
    cluster
        One or more columns, or None to resample rows.
    method
        "percentile" or "bca".

    Returns
    -------
    Bootstrap
        The `estimate` on the whole frame, its interval, and the `replicates`.

    Examples
    --------
    >>> import corrtom as ct
    >>> frame = ct.datasets.load_example("digits").query("target < 100").to_frame()
    >>> result = ct.cluster_bootstrap(
    ...     frame, lambda rows: rows.error.mean(), cluster="target", n_resamples=200, rng=0
    ... )
    >>> result.conf_low < frame.error.mean() < result.conf_high
    np.True_
    """
    checks.one_of("method", method, ("percentile", "bca"))
    settings = Resampling.checked(n_resamples, confidence_level, rng, method)
    rows = frame.to_frame() if isinstance(frame, ErrorTable) else frame
    if not isinstance(rows, pd.DataFrame) or not len(rows):
        raise InputError("frame must be a pandas frame with at least one row.")
    names = [] if cluster is None else name_list(cluster)
    columns = [find_column(rows.columns, name, "cluster") for name in names]
    parts = [complete_labels(rows[column], "cluster") for column in columns]
    codes = combine(parts).codes if parts else np.arange(len(rows))
    sizes = np.bincount(codes)
    of_frame = _as_number(statistic)
    estimate = of_frame(rows.copy())
    notes = cluster_notes(sizes.astype(float))
    if isinstance(frame, ErrorTable):
        notes += table_notes(frame)
    replicates, limits = np.empty((0, 1)), np.full((2, 1), np.nan)
    if np.isnan(estimate):
        notes += (undefined("The statistic is NaN on the whole frame, so it has no interval."),)
    elif len(sizes) > 1:
        with notes_only():
            samples = Samples.for_statistic(rows, codes, columns, of_frame, estimate)
            replicates, limits = _limits(
                lambda drawn: of_frame(samples.of(drawn)), len(sizes), estimate, settings
            )
        notes += samples.notes
        if n_undefined := int(np.isnan(replicates).sum()):
            message = f"The statistic is NaN in {counted(n_undefined, 'resample')}, left out."
            notes += (unreliable(message),)
    low, high, flat_notes = without_flat(*limits)
    return Bootstrap(
        estimate=estimate,
        conf_low=float(np.minimum(low[0], estimate)),
        conf_high=float(np.maximum(high[0], estimate)),
        n_clusters=len(sizes),
        method=method,
        **settings.fields(),
        replicates=replicates[:, 0],
        notes=(*notes, *flat_notes),
    )


def _as_number(statistic: Callable[[pd.DataFrame], Any]) -> Callable[[pd.DataFrame], float]:
    def of_frame(frame: pd.DataFrame) -> float:
        result = statistic(frame)
        value = getattr(result, "estimate", result)
        if np.ndim(value) != 0 or np.asarray(value).dtype.kind not in "biuf":
            raise InputError(f"statistic must return one number; got {type(value).__name__}.")
        return float(value)

    return of_frame


def _limits(
    of_clusters: Callable[[IntArray], float], count: int, estimate: float, settings: Resampling
) -> tuple[FloatArray, FloatArray]:
    steps = progress(range(settings.n_resamples), "resampling")
    replicates = np.array([[of_clusters(settings.rng.integers(count, size=count))] for _ in steps])
    if settings.method == "percentile":
        return replicates, quantiles(replicates, settings.tail, 1 - settings.tail)
    groups = settings.rng.permutation(count) % _JACKKNIFE_GROUPS
    left_out = progress(range(groups.max() + 1), "jackknife")
    jackknife = np.array([[of_clusters(np.flatnonzero(groups != group))] for group in left_out])
    levels = bca_levels(replicates, estimate, jackknife, np.ones(len(jackknife)), settings.tail)
    return replicates, quantiles(replicates, *levels)
