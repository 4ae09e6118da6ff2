"""The fitted vote's held-out error and cost, beside a plain vote, one reader and a constant."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse, special

from corrtom._core.hashing import hashed_names, signatures
from corrtom._core.types import BoolArray, FloatArray, IntArray
from corrtom._intervals.folds import folds
from corrtom._intervals.limits import widened
from corrtom._intervals.resampling import Intervals, Resampling, design_effect, effective_clusters
from corrtom._intervals.sums import summed
from corrtom._labelling.corrected_intervals import rate_intervals
from corrtom._labelling.estimator import Estimator
from corrtom._panels.costs import CostTable
from corrtom._panels.roster import Roster
from corrtom._tables.votes import table_votes

PLAIN, BEST, CONSTANT = "plain vote", "best reader", "constant"
# The choice of a rival is resampled this many times, on at most as many groups of clusters.
_REDRAWS = 200
# Decisions that a fit to fresh labels would change, for each that leaving out a fold changes.
_REFIT_CHANGES = 2.0
# With no table of costs, the best constant is sought among this many of the commonest truths.
_MOST_CONSTANTS = 40
_COST_COLUMNS = {
    "estimate": "cost",
    "conf_low": "cost_low",
    "conf_high": "cost_high",
    "difference": "cost_difference",
    "difference_low": "cost_difference_low",
    "difference_high": "cost_difference_high",
}


class Losses(NamedTuple):
    """By case, from 0 to 1; a tie counts at its expected value. NaN is a target that the team left."""

    fitted: FloatArray
    plain: FloatArray
    # The mean square of what the final fit changes in a target's loss.
    instability: float


class HeldOut(NamedTuple):
    """From fits that saw no truth of a target's cluster."""

    error: Losses
    # With a table of costs.
    cost: Losses | None
    # By target.
    probability: FloatArray
    fold: IntArray


class Scores(NamedTuple):
    fitted: dict[str, Any]
    rivals: pd.DataFrame
    notes: tuple[str, ...]


class _Choice(NamedTuple):
    """A reader or a constant: the best on all the labels, and the best without each fold."""

    best: int
    by_fold: list[int]
    # How far being chosen lowers its mean loss.
    optimism: float

    def losses(self, of_option: Any, fold: IntArray) -> tuple[FloatArray, FloatArray]:
        """By case: its own, and those of the one chosen without the case's fold."""
        own = of_option(self.best)
        held_out = own.copy()
        for option in set(self.by_fold) - {self.best}:
            is_chosen = np.equal(self.by_fold, option)[fold]
            held_out[is_chosen] = of_option(option)[is_chosen]
        return own, held_out


@dataclass(frozen=True)
class _CostedRoster(Roster):
    """One whose members are scored, and so chosen, by what their errors cost."""

    costs: CostTable

    def errors(self, member: int) -> FloatArray:
        votes, estimator = table_votes(self.estimator.table), self.estimator
        rows = np.flatnonzero(votes.source.codes == member)
        n_asked = np.bincount(votes.target.codes[rows], minlength=votes.n_targets)
        rows = rows[votes.answer[rows] >= 0]
        target, shape = votes.target.codes[rows], (votes.n_targets, len(votes.labels))
        chances = sparse.csr_array((1 / n_asked[target], (target, votes.answer[rows])), shape)
        cost = self.costs.expected(estimator.truth, chances[estimator.target])
        return np.where(n_asked[estimator.target] > 0, cost, np.nan)

    def excess_errors(self, group: IntArray | None = None) -> FloatArray:
        estimator, (predicted, residual) = self.estimator, self._excess
        weight = estimator.accounts[0].weight[:, None]
        if group is None:
            totals = np.sum(predicted + weight * residual, axis=0, keepdims=True)
        else:
            totals = summed(group, weight * (predicted + residual))
        found = np.zeros((len(totals), len(self)))
        found[:, self.can_stand_alone] = totals / estimator.n_targets
        return found

    @cached_property
    def _excess(self) -> FloatArray:
        """Predicted and residual, by target and able member: its cost less the mean of all."""
        costs = np.ma.masked_invalid([*map(self.errors, np.flatnonzero(self.can_stand_alone))])
        return np.array(self.estimator.values((costs - costs.mean(axis=0)).filled(0).T)[:2])


def scores(
    roster: Roster,
    is_member: BoolArray,
    held_out: HeldOut,
    costs: CostTable | float,
    settings: Resampling,
) -> Scores:
    """Rivals are chosen on cost. Without a table, `costs` is that of any mistake."""
    estimator, fold = roster.estimator, held_out.fold
    table = costs if isinstance(costs, CostTable) else None
    judged = roster
    if table is not None:
        judged = _CostedRoster(
            estimator, roster.labels, roster.noun, roster.answers, roster.seats, table
        )
    groups = folds(estimator.named_clusters, _REDRAWS, settings.rng)
    reader = _best_reader(judged, is_member, fold, groups, settings.rng)
    constant = _best_constant(estimator, table, fold, groups, settings.rng)

    def compared(losses: Losses, of_reader: Any, of_label: Any) -> tuple[pd.DataFrame, Any]:
        rivals = [(constant, of_label)]
        if reader is not None:
            rivals.insert(0, (reader, of_reader))
        return _compared(estimator, losses, rivals, fold[estimator.target], settings)

    is_left = np.where(np.isnan(held_out.error.fitted), np.nan, 0)
    errors, notes = compared(
        held_out.error, roster.errors, lambda x: is_left + (estimator.truth != x)
    )
    spent, unit = errors, costs
    if table is not None and held_out.cost is not None:
        spent = compared(
            held_out.cost, judged.errors, lambda x: is_left + table.of(estimator.truth, x)
        )[0]
        unit = table.worst
    rows = errors.join(unit * spent[list(_COST_COLUMNS)].rename(columns=_COST_COLUMNS))
    (label,) = table_votes(estimator.table).labels[[constant.best]].tolist()
    names = [(PLAIN, None, None), (CONSTANT, None, label)]
    if reader is not None:
        names.insert(1, (BEST, roster.names([reader.best])[0], None))
    named = pd.DataFrame(names, columns=["rule", "reader", "label"], dtype=object)
    rivals = named[["rule", "reader"]].join(rows[1:].reset_index(drop=True)).join(named.label)
    own = ["estimate", "conf_low", "conf_high", "cost", "cost_low", "cost_high"]
    return Scores({name: float(rows[name][0]) for name in own}, rivals.astype({"rule": str}), notes)


def _compared(
    estimator: Estimator,
    losses: Losses,
    rivals: list[tuple[_Choice, Any]],
    fold: IntArray,
    settings: Resampling,
) -> tuple[pd.DataFrame, tuple[str, ...]]:
    """A row for the fitted vote, the plain vote, and each of the rivals that were chosen."""
    columns = [losses.plain, *(x for choice, of in rivals for x in choice.losses(of, fold))]
    limits = _limits(estimator, losses, columns, settings)
    rows = [_row(limits, 0, 0, 0), _row(limits, 1, 1, 0)]
    rows += [_row(limits, 2 + 2 * i, 3 + 2 * i, x.optimism) for i, (x, _) in enumerate(rivals)]
    return pd.DataFrame(rows), limits.notes


def _row(limits: Intervals, own: int, chosen: int, optimism: float) -> dict[str, float]:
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
    roster: Roster, is_member: BoolArray, fold: IntArray, groups: IntArray, rng: np.random.Generator
) -> _Choice | None:
    """A sparse crowd has no reader that could stand alone."""
    n_answered, is_able = roster.present.sum(axis=1), is_member & roster.can_stand_alone
    if n_answered[is_able].sum() < n_answered[is_member].sum() / 2 or not is_able.any():
        return None
    best, *by_fold = roster.best_single(fold, 1 - np.eye(fold.max() + 1), is_able)
    return _Choice(best, by_fold, _optimism(roster.excess_errors(groups)[:, is_able], rng))


def _best_constant(
    estimator: Estimator,
    costs: CostTable | None,
    fold: IntArray,
    groups: IntArray,
    rng: np.random.Generator,
) -> _Choice:
    votes, n_labelled = table_votes(estimator.table), estimator.table.n_targets
    truth, totals = votes.truth[:n_labelled], estimator.label_totals()
    # Equals are ordered by their targets, and not by their names or places.
    marks = signatures(truth, hashed_names(votes.target.labels[:n_labelled]), len(totals))
    seen = np.unique(truth)
    options = seen[np.lexsort([marks[seen], -totals[seen].round(9)])]
    options = options[:_MOST_CONSTANTS] if costs is None else options
    cost_of = np.not_equal if costs is None else costs.of
    losses = cost_of(np.arange(len(totals))[:, None], options)
    weight = estimator.accounts[0].weight[:n_labelled] / estimator.n_targets

    def by(group: IntArray) -> FloatArray:
        cells = (weight, (group[:n_labelled], truth))
        return np.asarray(sparse.csr_array(cells, (group.max() + 1, len(totals))) @ losses)

    means = np.vstack([totals @ losses / totals.sum(), by(fold).sum(axis=0) - by(fold)])
    best, *by_fold = options[means.round(12).argmin(axis=1)]
    grouped = by(groups)
    return _Choice(best, by_fold, _optimism(grouped - grouped.mean(axis=1, keepdims=True), rng))


def _optimism(errors: FloatArray, rng: np.random.Generator) -> float:
    """How much better the best column of a resample looks there than in the table itself."""
    noise = rng.standard_normal((_REDRAWS, len(errors)))
    shifts = noise @ (errors - errors.mean(axis=0))
    best = np.argmin(errors.sum(axis=0) + shifts, axis=1)
    return max(float(np.mean(shifts.mean(axis=1) - shifts[np.arange(_REDRAWS), best])), 0)


def _limits(
    estimator: Estimator, losses: Losses, rivals: list[FloatArray], settings: Resampling
) -> Intervals:
    """For each rule's mean loss, the fitted vote's first, and then for that less each rule's."""
    errors = np.column_stack([losses.fitted, *rivals])
    lowest = np.repeat([0.0, -1.0], errors.shape[1])
    limits = rate_intervals(
        estimator, np.hstack([errors, errors[:, :1] - errors]), settings, lowest
    )

    # The folds' fits share their labels, so their errors vary more than independent ones would.
    used = np.flatnonzero(~np.isnan(losses.fitted[: estimator.table.n_targets]))
    effect = design_effect(estimator.cluster[used], losses.fitted[used])
    n_labels = effective_clusters(estimator.accounts[0].weight[used])
    error = np.sqrt(_REFIT_CHANGES * losses.instability * effect / n_labels)
    is_fitted = np.arange(errors.shape[1]) == 0
    margin = np.append(is_fitted, ~is_fitted) * special.ndtri(settings.tail) * error
    low, high = widened(limits.estimate, limits.low, limits.high, margin)
    return replace(limits, low=np.maximum(low, lowest), high=np.minimum(high, 1))
