"""Proposition 3 on a user's table: the range of n_eff, and mixed teams against clones."""

import math
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import special

from corrtom._core import checks
from corrtom._core.exceptions import UnsupportedTable, undefined
from corrtom._core.results import Result
from corrtom._core.types import FloatArray, Seed
from corrtom._core.wording import label_text, paragraph, table_text
from corrtom._intervals.resampling import Resampling, design_effect, intervals
from corrtom._intervals.sums import Sums, Totals, Unseen
from corrtom._labelling.notes import table_notes
from corrtom._tables import views
from corrtom._tables.long import as_errors
from corrtom._tables.table import ErrorTable
from corrtom._teams.team_sums import N_EFF, Teams
from corrtom._votes.rules import Rule

_ROUNDING = 1e-9


class _Part(NamedTuple):
    part: str
    model: Any
    estimate: float
    lower: float
    upper: float
    premises_hold: bool
    conclusion_holds: bool | None


class Prop3Check(Result):
    """The result of `prop3_check`."""

    _glance = "premises_hold conclusion_holds n"

    premises_hold: bool
    conclusion_holds: bool | None
    n: int
    parts: pd.DataFrame

    def _tidy(self) -> pd.DataFrame:
        return self.parts

    def _text(self) -> list[str]:
        rows = self.parts
        shown = pd.DataFrame(
            {
                "quantity": [_quantity(*row) for row in zip(rows.part, rows.model, strict=True)],
                "value": rows.estimate,
                "at least": rows.lower,
                "at most": rows.upper,
                "premises": ["plausible" if holds else "fail" for holds in rows.premises_hold],
                "within bounds": [_within(row) for row in rows.itertuples()],
            }
        )
        meaning = (
            "The bounds are for readers who share one chance of error on each target, and err "
            "independently given it. Data can contradict that but not prove it. A fixed few "
            "readers of unlike skill do not share one, however independent they are."
        )
        return [f"Proposition 3 for teams of {self.n}", table_text(shown), paragraph(meaning)]


def prop3_check(
    errors: Any,
    *,
    n: int = 3,
    n_resamples: int = 2000,
    confidence_level: float = 0.95,
    rng: Seed = None,
) -> Prop3Check:
    """Both parts of Proposition 3 on a table, with the premises judged apart from the conclusions.

    (a) n_eff lies in [1, n]: for all readers, and for each model with n samples of a target.
    (b) A mixed team is all wrong no more often than the geometric mean of its members' clone
    teams; this is averaged over the teams, on the targets where each such model has n samples.

    The premise, one chance of error on each target and independence given it, makes the chance of
    one pattern log-convex in its number of errors. A premise or a conclusion fails where the data
    contradict it at `confidence_level`, over all the parts together. The premise also fails where
    every answer is right or every one wrong.

    Parameters
    ----------
    errors
        A table, or anything that `as_errors` takes.
    n
        The team's size.

    Returns
    -------
    Prop3Check
        `premises_hold` and `conclusion_holds` for the whole. `tidy` has them for each part, with
        its estimate and its lower and upper bounds.

    References
    ----------
    Beaumaster and Schrater (2026), arXiv:2610.19051, Proposition 3.
    """
    settings = Resampling.checked(n_resamples, confidence_level, rng)
    table = as_errors(errors)
    size = checks.whole_number("n", n, 2)
    groups = [] if len(table.models) < 2 else views.groups(table, ["model"], "")
    clones = {
        label: group
        for (label,), group in groups
        if group.n_targets and views.counts(group).total.max() >= size
    }
    settings = _bonferroni(settings, 1 + len(clones))
    whole, notes = _part_a(table, size, None, settings)
    rows = [_part_a(group, size, label, settings)[0] for label, group in clones.items()]
    try:
        rows.append(_part_b(table, size, rows, settings))
    except UnsupportedTable as error:
        notes += (f"Part (b) was not checked. {error}",)
    kinds = {"estimate": float, "lower": float, "upper": float, "premises_hold": bool}
    parts = pd.DataFrame([whole, *rows], dtype=object).astype(kinds)
    conclusions = set(parts.conclusion_holds) - {None}
    return Prop3Check(
        premises_hold=bool(parts.premises_hold.all()),
        conclusion_holds=all(conclusions) if conclusions else None,
        n=size,
        parts=parts,
        notes=(*notes, *table_notes(table)),
    )


def _bonferroni(settings: Resampling, n_checks: int) -> Resampling:
    return replace(settings, confidence_level=1 - (1 - settings.confidence_level) / n_checks)


def _quantity(part: str, model: Any) -> str:
    if part == "b":
        return "(b) mixed team all wrong"
    return f"(a) n_eff of {'all readers' if model is None else label_text(model)}"


def _within(row: Any) -> str:
    if row.conclusion_holds is None:
        return "undefined"
    if not row.conclusion_holds:
        return "no"
    return "yes" if row.estimate <= row.upper + _ROUNDING else "but for chance"


def _part_a(
    table: ErrorTable, n: int, model: Any, settings: Resampling
) -> tuple[_Part, tuple[str, ...]]:
    teams = Teams.checked(table, n, "all", "random")
    sums = teams.sums("pooled").only(N_EFF)
    estimate = float(sums.estimates()[0])
    if math.isnan(estimate):
        note = undefined(f"{_quantity('a', model)} is undefined: all answers are right, or wrong.")
        return _Part("a", model, estimate, 1, n, False, None), (note,)
    convexity = intervals(_convexity(teams), _bonferroni(settings, n - 1))
    is_contradicted = bool(np.any(convexity.high < -_ROUNDING))
    # A team is never all wrong more often than one member is, so no table gives less than 1.
    is_beyond = estimate > n + _ROUNDING and intervals(sums, settings).low[0] > n + _ROUNDING
    return _Part("a", model, estimate, 1, n, not is_contradicted, not is_beyond), convexity.notes


def _convexity(teams: Teams) -> Sums:
    """f(k-1) f(k+1) - f(k)^2, where f(k) is the chance of one pattern with k errors."""
    n = teams.rule.n
    wrong, total = (counts[teams.usable] for counts in views.counts(teams.table))
    at_least = [np.ones(len(wrong)), *(Rule(n, k).among(wrong, total) for k in range(1, n + 1))]
    exactly = -np.diff([*at_least, np.zeros(len(wrong))], axis=0)
    ways = special.comb(n, np.arange(n + 1))

    def convexity(totals: Totals) -> list[FloatArray]:
        chance = totals.with_load / totals.n[:, None] / ways
        return [chance[:, :-2] * chance[:, 2:] - chance[:, 1:-1] ** 2]

    clusters = teams.clusters.codes
    one_of_each = Unseen(design_effect(clusters, wrong / total), with_load=np.eye(n + 1))
    return Sums.by_cluster(clusters, {"with_load": exactly.T}, convexity, one_of_each)


def _part_b(table: ErrorTable, n: int, clones: list[_Part], settings: Resampling) -> _Part:
    if len(clones) < n:
        raise UnsupportedTable(f"It needs {n} models with {n} samples of a target each.")
    sums = _mixed_and_bound(table, n, [part.model for part in clones])
    mixed, bound, excess = sums.estimates()
    is_beyond = excess > _ROUNDING and intervals(sums.only(2), settings).low[0] > _ROUNDING
    premises = all(part.premises_hold or math.isnan(part.estimate) for part in clones)
    return _Part("b", None, mixed, 0, bound, premises, not is_beyond)


def _mixed_and_bound(table: ErrorTable, n: int, models: list[Any]) -> Sums:
    """How often a mixed team is all wrong, the bound from its clone teams, and the difference."""
    cells = views.model_cells(table)
    is_full = cells.source.labels.isin(models)[cells.source.codes] & (cells.total >= n)
    is_used = is_full & (np.bincount(cells.target, is_full)[cells.target] == len(models))
    if not is_used.any():
        raise UnsupportedTable(f"No target has {n} samples from each model.")
    wrong, total = cells.wrong[is_used], cells.total[is_used]
    row, targets = pd.factorize(cells.target[is_used])
    rule = Rule(n, "all")
    mixed = rule.unequal((wrong / total)[:, None], row)[:, 0]
    clones = np.empty((len(models), len(targets)))
    clones[cells.source.take(is_used).codes, row] = rule.among(wrong, total)

    def statistics(totals: Totals) -> list[FloatArray]:
        roots = (totals.clones.T / totals.n) ** (1 / n)
        bound = rule.unequal(roots, np.zeros(len(models), dtype=np.intp))[0]
        mixed = totals.mixed / totals.n
        return [mixed, bound, mixed - bound]

    cluster = pd.factorize(views.clusters(table).codes[targets])[0]
    # A clone team never seen all wrong would make the bound zero, so each gets one unseen failure.
    unseen = Unseen(design_effect(cluster, mixed), 1.0, clones=np.eye(len(models)))
    return Sums.by_cluster(cluster, {"mixed": mixed, "clones": clones.T}, statistics, unseen)
