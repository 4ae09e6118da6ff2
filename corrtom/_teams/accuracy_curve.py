"""Whether more accurate readers make more redundant teams (the paper's Figure 3)."""

import itertools
import math
from collections.abc import Iterator
from dataclasses import replace
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from corrtom._core import checks
from corrtom._core.conclusions import Conclusion
from corrtom._core.exceptions import InputError, UnsupportedTable, undefined, unreliable
from corrtom._core.hashing import Hashes, hashed
from corrtom._core.results import Result
from corrtom._core.types import BoolArray, FloatArray, IntArray, Seed
from corrtom._core.wording import paragraph, percent, spans, table_text, with_interval
from corrtom._intervals.folds import folds
from corrtom._intervals.resampling import Intervals, Resampling, design_effect, intervals
from corrtom._intervals.sums import Sums, Totals, Unseen
from corrtom._labelling.notes import table_notes
from corrtom._tables import views
from corrtom._tables.long import as_errors
from corrtom._tables.table import ErrorTable
from corrtom._teams.team_sums import INDEPENDENT, Teams
from corrtom._votes.rules import Rule

_N_SPLITS = 5
_FEWEST_COMMON_TARGETS = 20

Ranges = list[tuple[float, float]]


class AccuracyCurve(Result):
    """The result of `accuracy_curve`."""

    _glance = (
        "n fails baseline confidence_level n_resamples difference difference_low difference_high"
    )

    curve: pd.DataFrame
    n: int
    fails: int | str
    baseline: str
    confidence_level: float
    n_resamples: int
    # The least accurate band's failure less the most accurate's; NaN unless on the same targets.
    difference: float
    difference_low: float
    difference_high: float

    def _tidy(self) -> pd.DataFrame:
        return self.curve

    def _meaning(self) -> str:
        if math.isnan(self.difference):
            return "These data do not set one band against another on the same targets."
        if not self.difference_low > 0:
            return "These data do not show that teams of the most accurate readers fail less."
        rows = self.curve.dropna(subset="estimate").sort_values(["quantile_low", "quantile_high"])
        limits = self.difference_low, self.difference_high, self.confidence_level
        return Conclusion(
            "accuracy_curve.separates",
            f"Teams from the most accurate band fail less than those from the least: "
            f"{percent(rows.estimate.iloc[-1])} against {percent(rows.estimate.iloc[0])}. On the same "
            f"targets, the gap is {with_interval(self.difference, *limits, percent)}.",
        )

    def _text(self) -> list[str]:
        rows = self.curve
        shown = pd.DataFrame(
            {
                "rank by accuracy": rows.band,
                "readers": rows.n_readers,
                "error rate": rows.error_rate.map(percent),
                "team fails": rows.estimate.map(percent),
                "interval": spans(rows.conf_low, rows.conf_high),
                "if independent": rows.independent.map(percent),
            }
        )
        return [
            f"Team failure by band of accuracy: {Rule(self.n, self.fails)}",
            table_text(shown),
            paragraph(self._meaning()),
            paragraph(
                "Readers were ranked on random halves of the data and scored on the others, so luck "
                "does not flatter the top band. Where a team's failure falls more slowly than "
                "independent readers' would, accuracy buys less redundancy than it seems to."
            ),
        ]


def accuracy_curve(
    errors: Any,
    *,
    n: int = 3,
    fails: int | str = "all",
    bands: Any = 3,
    baseline: str = "pooled",
    n_resamples: int = 2000,
    confidence_level: float = 0.95,
    rng: Seed = None,
) -> AccuracyCurve:
    """`joint_failure` within bands of readers, from the least accurate to the most.

    Readers are ranked on a random half of the clusters, each against the others who answered the
    same targets, so an easy batch flatters nobody. The bands are scored on the other half, on the
    targets for which every band has a team. That is averaged over five splits, each used both ways.

    Parameters
    ----------
    errors
        An ErrorTable with named readers, or anything that `as_errors` takes.
    n, fails, baseline
        As for `joint_failure`.
    bands
        A count of equal bands, or ranges of quantiles such as [(0, 0.5), (0.9, 1)].

    Returns
    -------
    AccuracyCurve
        `tidy` has a row per band, with its `error_rate` and its teams' failure as `estimate`.
        `difference` is the least accurate band's less the most accurate's, with a paired interval.

    References
    ----------
    Beaumaster and Schrater (2026), Figure 3.

    Examples
    --------
    >>> import corrtom as ct
    >>> curve = ct.tidy(ct.accuracy_curve(ct.datasets.load_example("digits"), rng=0))
    >>> curve.error_rate.is_monotonic_decreasing
    True
    """
    settings = Resampling.checked(n_resamples, confidence_level, rng)
    table, rule = as_errors(errors), Rule.checked(checks.whole_number("n", n, 1), fails)
    checks.one_of("baseline", baseline, ("pooled", "readers"))
    readers, clusters = views.readers(table, "accuracy_curve"), views.clusters(table)
    if len(clusters) < 2:
        raise UnsupportedTable("accuracy_curve needs two clusters: one to rank on, one to score.")
    ranges = _ranges(bands, len(readers))
    splits = _splits(table, ranges, rule.n, settings.rng)
    scored = _scored(table, splits, rule, baseline)
    # The bands that have a team, from the least accurate.
    fielded = sorted(np.flatnonzero(scored.times.any(axis=0)).tolist(), key=ranges.__getitem__)
    curve = pd.DataFrame(ranges, columns=["quantile_low", "quantile_high"])
    curve.insert(0, "band", [f"{low:.0%} to {high:.0%}" for low, high in ranges])
    curve["n_readers"] = (
        np.mean([x.members for x in splits], axis=0).sum(axis=1).round().astype(int)
    )
    limits = _limits(scored, fielded, clusters.codes, settings)
    curve = curve.join(_measures(scored, limits))
    is_even = np.all(scored.times.T[fielded] == scored.times.max(axis=1))
    is_paired = bool(is_even) and all(split.is_paired for split in splits)
    has_gap = is_paired and len(fielded) > 1
    gap, low, high = limits.fields(-1).values() if has_gap else [math.nan] * 3
    notes = [*_band_notes(curve, splits, rule.n, is_paired)]
    if baseline == "readers":
        notes += Teams.checked(table, 1, "all", "random").baseline_notes(baseline)
    return AccuracyCurve(
        curve=curve,
        n=rule.n,
        fails=fails,
        baseline=baseline,
        **settings.fields(),
        difference=gap,
        difference_low=low,
        difference_high=high,
        notes=(*notes, *limits.notes, *table_notes(table)),
    )


class _Scored(NamedTuple):
    """Targets by bands: how often each was scored, and totals over those times."""

    times: FloatArray
    errors: FloatArray
    failures: FloatArray
    independent: FloatArray


class _Split(NamedTuple):
    # Bands by readers, and bands by the targets that they are scored on.
    members: BoolArray
    targets: BoolArray
    is_paired: bool
    n_unranked: int


def _band_notes(
    curve: pd.DataFrame, splits: list[_Split], n: int, is_paired: bool
) -> Iterator[str]:
    for name in curve.band[curve.n_targets == 0]:
        yield undefined(f"No target has {n} readers from the band {name}.")
    if not is_paired:
        yield unreliable(
            "Too few targets have a team from every band, so each band is scored on its own "
            "targets, which may be easier or harder. Try fewer bands, or a smaller n."
        )
    if n_unranked := max(split.n_unranked for split in splits):
        yield f"Up to {n_unranked:,} readers had no shared target to be ranked on."


def _splits(table: ErrorTable, ranges: Ranges, n: int, rng: np.random.Generator) -> list[_Split]:
    """If most splits have targets on which all bands meet, only those."""
    signatures, splits = views.error_signatures(table, views.readers(table, "accuracy_curve")), []
    halves = [folds(views.clusters(table), 2, rng) == 0 for _ in range(_N_SPLITS)]
    for is_scored in [*halves, *np.logical_not(halves)]:
        quantile = _quantiles(table, ~is_scored, hashed(rng.integers(2**63), signatures))
        members = [(low <= quantile) & (quantile < high) for low, high in ranges]
        targets, is_paired = _scored_targets(table, members, is_scored, n)
        n_unranked = int(np.isnan(quantile).sum())
        splits.append(_Split(np.array(members), np.array(targets), is_paired, n_unranked))
    paired = [split for split in splits if split.is_paired]
    return paired if 2 * len(paired) >= len(splits) else splits


def _scored(table: ErrorTable, splits: list[_Split], rule: Rule, baseline: str) -> _Scored:
    reader, targets = views.readers(table, "accuracy_curve").codes, views.targets(table)
    totals = np.zeros((len(_Scored._fields), *splits[0].targets.T.shape))
    for split in splits:
        for band in np.flatnonzero(split.targets.any(axis=1)):
            rows = np.flatnonzero(split.members[band, reader] & split.targets[band, targets.codes])
            teams = Teams.checked(views.of_rows(table, rows), rule.n, rule.fails, "random")
            values = 1, *teams.per_target, teams.sums(baseline).estimates()[INDEPENDENT]
            places = targets.labels.get_indexer(views.targets(teams.table).labels)
            totals[:, places, band] += np.broadcast_arrays(*values)
    return _Scored(*totals)


def _limits(
    scored: _Scored, fielded: list[int], clusters: IntArray, settings: Resampling
) -> Intervals:
    """For each band's failure, and then the gap between the first and last that are fielded."""
    n_bands, is_used = scored.times.shape[1], scored.times.any(axis=1)
    if not fielded:
        unknown = np.full(n_bands + 1, np.nan)
        return Intervals(unknown, unknown, unknown, 0, ())
    least, most, clusters = fielded[0], fielded[-1], pd.factorize(clusters[is_used])[0]
    count, failures = (x[is_used] / scored.times.max() for x in (scored.times, scored.failures))

    def statistics(t: Totals) -> list[FloatArray]:
        rates = t.failures / t.count
        return [rates, rates[:, least] - rates[:, most]]

    # The top band and the rest may each be all wrong or all right, as in `compare`.
    fail = np.where(np.arange(n_bands) == most, [[0], [0], [1], [1]], [[0], [1], [0], [1]])
    size = design_effect(clusters, failures.sum(axis=1) / count.sum(axis=1))
    is_fielded = count.any(axis=0, keepdims=True)
    unseen = Unseen(size, 0.25, count=is_fielded, failures=fail * is_fielded)
    columns = {"count": count, "failures": failures}
    limits = intervals(Sums.by_cluster(clusters, columns, statistics, unseen), settings)
    # Each target also ranks the readers, which resampling does not see. So the intervals keep the
    # width of one half's, and an average of halves varies no more than one does.
    low, high = (
        limits.estimate + math.sqrt(2) * (x - limits.estimate) for x in (limits.low, limits.high)
    )
    return replace(limits, low=np.maximum(low, [0] * n_bands + [-1]), high=np.minimum(high, 1))


def _measures(scored: _Scored, limits: Intervals) -> pd.DataFrame:
    means = _Scored(*(pd.Series(x.sum(axis=0)) / scored.times.sum(axis=0) for x in scored))
    columns = {
        "error_rate": means.errors,
        "estimate": means.failures,
        "conf_low": limits.low[:-1],
        "conf_high": limits.high[:-1],
        "independent": means.independent,
        "ratio": means.failures / np.where(means.independent > 0, means.independent, np.nan),
        "n_targets": np.count_nonzero(scored.times, axis=0),
    }
    return pd.DataFrame(columns)


def _quantiles(table: ErrorTable, is_used: BoolArray, draws: Hashes) -> FloatArray:
    """Each reader's place from 0 to 1, by its errors less the others' on the same targets."""
    readers, target = views.readers(table, "accuracy_curve"), views.targets(table).codes
    wrong, total = views.counts(table)
    rows = (is_used & (total > 1))[target]
    own, reader, target = views.errors(table)[rows], readers.codes[rows], target[rows]
    excess = own - (wrong[target] - own) / (total[target] - 1)
    n_answers = np.bincount(reader, minlength=len(readers))
    # Ties go by the draws.
    ranked = np.argsort(draws)
    ranked = ranked[n_answers[ranked] > 0]
    mean_excess = np.bincount(reader, excess, len(readers))[ranked] / n_answers[ranked]
    ranked = ranked[np.argsort(-mean_excess.round(12), kind="stable")]
    quantile = np.full(len(readers), np.nan)
    quantile[ranked] = (np.arange(len(ranked)) + 0.5) / len(ranked)
    return quantile


def _scored_targets(
    table: ErrorTable, members: list[BoolArray], is_scored: BoolArray, n: int
) -> tuple[list[BoolArray], bool]:
    """Each band's targets, and whether they are the same for all that have any."""
    reader, target = views.readers(table, "accuracy_curve").codes, views.targets(table).codes
    own = [is_scored & (np.bincount(target, is_member[reader]) >= n) for is_member in members]
    fielded = [targets for targets in own if targets.any()]
    if not fielded:
        return own, True
    common = np.all(fielded, axis=0)
    if common.sum() < min(_FEWEST_COMMON_TARGETS, *map(np.sum, fielded)):
        return own, False
    return [common & targets.any() for targets in own], True


def _ranges(bands: Any, n_readers: int) -> Ranges:
    if isinstance(bands, Integral):
        count = checks.whole_number("bands", bands, 1, max(n_readers, 3))
        return list(itertools.pairwise(np.linspace(0, 1, count + 1).tolist()))
    try:
        ranges = [(float(low), float(high)) for low, high in bands]
    except (TypeError, ValueError):
        ranges = []
    if not ranges or not all(0 <= low < high <= 1 for low, high in ranges):
        raise InputError(f"bands must be a count, or ranges such as [(0.9, 1)]; got {bands!r}.")
    return ranges
