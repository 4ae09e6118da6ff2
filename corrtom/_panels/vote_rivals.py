"""The fitted vote's held-out error, beside those of the plain vote and the best single reader."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import special

from corrtom._core.types import BoolArray, FloatArray, IntArray
from corrtom._intervals.folds import folds
from corrtom._intervals.limits import widened
from corrtom._intervals.resampling import Intervals, Resampling, design_effect, effective_clusters
from corrtom._labelling.corrected_intervals import rate_intervals
from corrtom._labelling.estimator import Estimator
from corrtom._panels.roster import Roster

PLAIN, BEST = "plain vote", "best reader"
# The choice of a reader is resampled this many times, on at most as many groups of clusters.
_REDRAWS = 200
# Decisions that a fit to fresh labels would change, for each that leaving out a fold changes.
_REFIT_CHANGES = 2.0


class HeldOut(NamedTuple):
    """From fits that saw no truth of a target's cluster. NaN is a target that the team left."""

    # By case; a tie counts at its expected value.
    error: FloatArray
    plain_error: FloatArray
    # By target.
    probability: FloatArray
    fold: IntArray
    # The share of targets that the final fit answers differently.
    instability: float


class Scores(NamedTuple):
    fitted: dict[str, Any]
    rivals: pd.DataFrame
    notes: tuple[str, ...]


class _Reader(NamedTuple):
    name: Any
    # By case: its own errors, and those of the reader chosen without the target's fold.
    own: FloatArray
    held_out: FloatArray
    # How far being chosen lowers its error rate.
    optimism: float


def scores(roster: Roster, is_member: BoolArray, held_out: HeldOut, settings: Resampling) -> Scores:
    best = _best_reader(roster, is_member, held_out.fold, settings.rng)
    alone = [] if best is None else [best.own, best.held_out]
    limits = _limits(roster.estimator, held_out, [held_out.plain_error, *alone], settings)
    rows = [_rival(limits, own=1, chosen=1, optimism=0)]
    if best is not None:
        rows.append(_rival(limits, own=2, chosen=3, optimism=best.optimism))
    rivals = pd.DataFrame(rows)
    rivals.insert(0, "rule", [PLAIN, BEST][: len(rows)])
    rivals.insert(1, "reader", pd.Series([None, best and best.name], dtype=object))
    return Scores(limits.fields(), rivals, limits.notes)


def _rival(limits: Intervals, own: int, chosen: int, optimism: float) -> dict[str, float]:
    """The limits span the rule's own errors, which flatter it, and those of each fold's choice."""
    estimate, gap = np.split(limits.estimate, 2)
    low, gap_low = np.split(limits.low, 2)
    high, gap_high = np.split(limits.high, 2)
    return {
        "estimate": estimate[own],
        "conf_low": min(low[own], low[chosen]),
        "conf_high": min(max(high[own] + optimism, high[chosen]), 1),
        "held_out": estimate[chosen],
        "difference": gap[own],
        "difference_low": max(min(gap_low[own] - optimism, gap_low[chosen]), -1),
        "difference_high": max(gap_high[own], gap_high[chosen]),
    }


def _best_reader(
    roster: Roster, is_member: BoolArray, fold: IntArray, rng: np.random.Generator
) -> _Reader | None:
    """A sparse crowd has no reader that could stand alone."""
    estimator, n_answered = roster.estimator, roster.present.sum(axis=1)
    is_able = is_member & roster.can_stand_alone
    if n_answered[is_able].sum() < n_answered[is_member].sum() / 2 or not is_able.any():
        return None
    best, *by_fold = roster.best_single(fold, 1 - np.eye(fold.max() + 1), is_able)
    errors = {reader: roster.errors(reader) for reader in {best, *by_fold}}
    held_out = np.choose(fold[estimator.target], [errors[reader] for reader in by_fold])
    groups = folds(estimator.named_clusters, _REDRAWS, rng)
    optimism = _optimism(roster.excess_errors(groups)[:, is_able], rng)
    return _Reader(roster.names([best])[0], errors[best], held_out, optimism)


def _optimism(errors: FloatArray, rng: np.random.Generator) -> float:
    """How much better the best column of a resample looks there than in the table itself."""
    noise = rng.standard_normal((_REDRAWS, len(errors)))
    shifts = noise @ (errors - errors.mean(axis=0))
    best = np.argmin(errors.sum(axis=0) + shifts, axis=1)
    return max(float(np.mean(shifts.mean(axis=1) - shifts[np.arange(_REDRAWS), best])), 0)


def _limits(
    estimator: Estimator, held_out: HeldOut, rivals: list[FloatArray], settings: Resampling
) -> Intervals:
    """For each rule's error rate, the fitted vote's first, and then for that less each rule's."""
    errors = np.column_stack([held_out.error, *rivals])
    lowest = np.repeat([0.0, -1.0], errors.shape[1])
    limits = rate_intervals(
        estimator, np.hstack([errors, errors[:, :1] - errors]), settings, lowest
    )

    # The folds' fits share their labels, so their errors vary more than independent ones would.
    used = np.flatnonzero(~np.isnan(held_out.error[: estimator.table.n_targets]))
    effect = design_effect(estimator.cluster[used], held_out.error[used])
    n_labels = effective_clusters(estimator.accounts[0].weight[used])
    error = np.sqrt(_REFIT_CHANGES * held_out.instability * effect / n_labels)
    is_fitted = np.arange(errors.shape[1]) == 0
    margin = np.append(is_fitted, ~is_fitted) * special.ndtri(settings.tail) * error
    low, high = widened(limits.estimate, limits.low, limits.high, margin)
    return replace(limits, low=np.maximum(low, lowest), high=np.minimum(high, 1))
