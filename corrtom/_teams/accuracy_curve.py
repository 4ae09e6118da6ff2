"""Whether more accurate readers make more redundant teams (the paper's Figure 3)."""

import itertools
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd

from corrtom._core import checks
from corrtom._core.conclusions import Conclusion
from corrtom._core.exceptions import InputError, UnsupportedTable, undefined, unreliable
from corrtom._core.hashing import hashed
from corrtom._core.results import Result
from corrtom._core.types import BoolArray, FloatArray, Seed
from corrtom._core.wording import paragraph, percent, spans, table_text
from corrtom._intervals.folds import folds
from corrtom._intervals.resampling import Resampling
from corrtom._labelling.estimator import Estimator
from corrtom._labelling.notes import estimator_notes
from corrtom._tables import views
from corrtom._tables.long import as_errors
from corrtom._tables.table import ErrorTable
from corrtom._teams.n_eff import joint_failure
from corrtom._votes.rules import Rule

_MEASURES = ["error_rate", "estimate", "conf_low", "conf_high", "independent", "ratio", "n_targets"]
_FEWEST_COMMON_TARGETS = 20


class AccuracyCurve(Result):
    """The result of `accuracy_curve`."""

    _glance = "n fails baseline confidence_level n_resamples"

    curve: pd.DataFrame
    n: int
    fails: int | str
    baseline: str
    confidence_level: float
    n_resamples: int
    _has_same_targets: bool

    def _tidy(self) -> pd.DataFrame:
        return self.curve

    def _meaning(self) -> str:
        rows = self.curve.dropna(subset="estimate").sort_values("quantile_low")
        if len(rows) < 2 or not self._has_same_targets:
            return "These data do not set one band against another on the same targets."
        least, most = rows.iloc[0], rows.iloc[-1]
        if not most.conf_high < least.conf_low:
            return "These data do not show that teams of the most accurate readers fail less."
        return Conclusion(
            "accuracy_curve.separates",
            f"Teams from the most accurate band fail less than those from the least: "
            f"{percent(most.estimate)} against {percent(least.estimate)}.",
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
                "Readers were ranked on a random half of the data and scored on the other, so luck "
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
    targets for which every band has a team.

    Parameters
    ----------
    bands
        A count of equal bands, or ranges of quantiles such as [(0, 0.5), (0.9, 1)].

    Returns
    -------
    AccuracyCurve
        `tidy` has a row per band, with its `error_rate` and its teams' failure as `estimate`.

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
    is_scored = folds(clusters, 2, settings.rng) == 0
    quantile = _quantiles(table, ~is_scored, settings.rng)
    ranges = _ranges(bands, len(readers))
    members = [(low <= quantile) & (quantile < high) for low, high in ranges]
    scored, has_same_targets = _scored_targets(table, members, is_scored, rule.n)
    options: dict[str, Any] = {
        "n": rule.n,
        "fails": fails,
        "baseline": baseline,
        "rng": settings.rng,
    }
    rows, notes, of_table = [], [], estimator_notes(Estimator.of(table, "ignore"))
    for (low, high), is_member, targets in zip(ranges, members, scored, strict=True):
        name = f"{low:.0%} to {high:.0%}"
        row = {"band": name, "quantile_low": low, "quantile_high": high}
        row["n_readers"] = is_member.sum()
        if not targets.any():
            notes.append(undefined(f"No target has {rule.n} readers from the band {name}."))
            rows.append(row | dict.fromkeys(_MEASURES, np.nan) | {"n_targets": 0})
            continue
        is_used = is_member[readers.codes] & targets[views.targets(table).codes]
        band = views.of_rows(table, np.flatnonzero(is_used))
        result = joint_failure(band, **options, **settings.fields())
        notes += [f"For the band {name}: {note}" for note in result.notes if note not in of_table]
        rows.append(row | {measure: getattr(result, measure) for measure in _MEASURES})
    if not has_same_targets:
        message = (
            "Too few targets have a team from every band, so each band is scored on its own "
            "targets, which may be easier or harder. Try fewer bands, or a smaller n."
        )
        notes.append(unreliable(message))
    if n_unranked := int(np.isnan(quantile).sum()):
        notes.append(f"{n_unranked:,} readers had no shared target to be ranked on.")
    return AccuracyCurve(
        curve=pd.DataFrame(rows),
        n=rule.n,
        fails=fails,
        baseline=baseline,
        **settings.fields(),
        notes=(*notes, *of_table),
        _has_same_targets=has_same_targets,
    )


def _quantiles(table: ErrorTable, is_used: BoolArray, rng: np.random.Generator) -> FloatArray:
    """Each reader's place from 0 to 1, by its errors less the others' on the same targets."""
    readers, target = views.readers(table, "accuracy_curve"), views.targets(table).codes
    wrong, total = views.counts(table)
    rows = (is_used & (total > 1))[target]
    own, reader, target = views.errors(table)[rows], readers.codes[rows], target[rows]
    excess = own - (wrong[target] - own) / (total[target] - 1)
    n_answers = np.bincount(reader, minlength=len(readers))
    # Ties fall at random.
    ranked = np.argsort(hashed(rng.integers(2**63), views.error_signatures(table, readers)))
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


def _ranges(bands: Any, n_readers: int) -> list[tuple[float, float]]:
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
