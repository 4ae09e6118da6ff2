"""Intervals for a team's statistics over labelled and unlabelled targets together.

Corrected values are resampled by cluster, as observed ones would be. Three things are added:
the totals stay within what any truths could give; a pseudo-target stands for a large residual not
yet seen; and targets that no label stands for may have any truth.
"""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from corrtom._core.types import FloatArray
from corrtom._intervals.resampling import (
    Intervals,
    Resampling,
    design_effect,
    intervals,
    merged_at_random,
)
from corrtom._intervals.sums import Sums, cluster_totals
from corrtom._teams.own_rates import OwnRates
from corrtom._teams.team_sums import (
    JOINT,
    TeamTotals,
    pseudo_totals,
    team_statistics,
    team_totals,
)
from corrtom._teams.unlabelled_teams import UnlabelledTeams

_PSEUDO_WEIGHT = 0.5
_MAX_ROWS = 1024
_N_DIRECTIONS, _STEPS_PER_EDGE = 24, 8


class _Totals(NamedTuple):
    """`TeamTotals`, with the least and the most errors and failures that any truths could give."""

    targets: FloatArray
    errors: FloatArray
    failures: FloatArray
    own_rates: Any
    floor: FloatArray
    ceiling: FloatArray


def corrected_intervals(
    teams: UnlabelledTeams, baseline: str, statistics: tuple[int, ...], settings: Resampling
) -> tuple[Intervals, FloatArray]:
    """Intervals for these statistics, and the estimates of all."""
    own = teams.own_rates if baseline == "readers" else None
    error_rate, failure = teams.corrected.T
    totals = _Totals(
        *team_totals(teams.clusters, error_rate, failure, own),
        floor=cluster_totals(teams.clusters, list(teams.floor.T))[:, 1:],
        ceiling=cluster_totals(teams.clusters, list(teams.ceiling.T))[:, 1:],
    )
    whole = _Totals(*(np.asarray(column.sum(axis=0))[None] for column in totals))
    with np.errstate(divide="ignore", invalid="ignore"):
        values = np.ravel(_statistics(whole, np.zeros(2), teams, own))
        shifts = _extreme_shifts(whole, statistics, teams, own)

    def formula(sums: _Totals) -> list[FloatArray]:
        found = [_statistics(sums, shift, teams, own) for shift in shifts]
        return [scenario[statistic] for scenario in found for statistic in statistics]

    known = [(_known(rows), weight) for rows, weight in teams.teams.priors(own)]
    sums = Sums.of(totals, formula, *known, *_unseen_residuals(teams, own))
    sums = replace(sums, totals=merged_at_random(sums.totals, _MAX_ROWS, settings.rng))
    evidence = np.bincount(teams.clusters, teams.bands.weights).astype(float)
    n_labels = np.bincount(teams.clusters, teams.bands.is_labelled).astype(float)
    found = intervals(sums, settings, labels=n_labels[n_labels > 0], weights=evidence)
    estimate = values[list(statistics)]
    low = np.fmin.reduce(found.low.reshape(len(shifts), -1))
    high = np.fmax.reduce(found.high.reshape(len(shifts), -1))
    low, high = np.minimum(low, estimate), np.maximum(high, estimate)
    return Intervals(estimate, low, high, len(evidence), found.notes), values


def _statistics(
    totals: _Totals, shift: FloatArray, teams: UnlabelledTeams, own: OwnRates | None
) -> list[FloatArray]:
    """With `shift` added to the error rate and joint failure, as far as any truths allow."""
    moved = np.column_stack([totals.errors, totals.failures]) + totals.targets[:, None] * shift
    errors, failures = np.clip(moved, totals.floor, totals.ceiling).T
    extra = pseudo_totals(0 * errors, errors - totals.errors, failures, own).own_rates
    bounded = TeamTotals(totals.targets, errors, failures, totals.own_rates + extra)
    return team_statistics(bounded, teams.rule, own)


def _known(rows: TeamTotals) -> _Totals:
    """Pseudo-clusters whose truths are known."""
    values = np.column_stack([rows.errors, rows.failures])
    return _Totals(*rows, floor=values, ceiling=values)


def _unseen_residuals(teams: UnlabelledTeams, own: OwnRates | None) -> list[tuple[_Totals, float]]:
    """For each band and each way, one more labelled target whose truth the model did not expect."""
    bands = teams.bands
    labelled = bands.is_labelled
    size = design_effect(teams.clusters[labelled], teams.residuals[labelled, 0])
    stood_for = size * (bands.sizes - bands.n_labels) / np.maximum(bands.n_labels, 1)
    is_sampled = (bands.n_labels > 0) & (stood_for > 0)
    priors = []
    for extreme in teams.floor, teams.ceiling:
        room = np.where(labelled[:, None], 0, extreme - teams.predicted)
        # The typical surprise: targets count by how far they could surprise.
        weight = np.abs(room).sum(axis=1)
        totals = cluster_totals(bands.band, [weight, *(weight * room.T)])
        swings = totals[:, 2:] / np.maximum(totals[:, [1]], 1e-300)
        for errors, failures in (stood_for[:, None] * swings)[is_sampled]:
            rows = pseudo_totals(np.zeros(1), np.array([errors]), np.array([failures]), own)
            priors.append((_Totals(*rows, *np.zeros((2, 1, 2))), _PSEUDO_WEIGHT))
    return priors


def _extreme_shifts(
    whole: _Totals, statistics: tuple[int, ...], teams: UnlabelledTeams, own: OwnRates | None
) -> FloatArray:
    """How the means move under the unknown truths that make each statistic least and greatest.

    The pairs of means that those truths can give fill a polygon, and the extremes are on its edge.
    """
    is_unknown = teams.bands.is_unknown
    if not is_unknown.any():
        return np.zeros((1, 2))
    n_directions = 2 if statistics == (JOINT,) else _N_DIRECTIONS
    angles = 2 * np.pi * np.arange(n_directions) / n_directions
    corners = teams.unknown_totals(np.column_stack([np.sin(angles), np.cos(angles)]))
    corners = (corners - teams.predicted[is_unknown].sum(axis=0)) / whole.targets
    edges = np.linspace(corners, np.roll(corners, 1, axis=0), _STEPS_PER_EDGE, endpoint=False)
    shifts = edges.reshape(-1, 2)
    repeated = _Totals(*(np.repeat(column, len(shifts), axis=0) for column in whole))
    found = np.array(_statistics(repeated, shifts, teams, own))[list(statistics)]
    least = np.where(np.isnan(found), np.inf, found).argmin(axis=1)
    greatest = np.where(np.isnan(found), -np.inf, found).argmax(axis=1)
    return shifts[np.unique([least, greatest])]
