"""The fitted vote's held-out error, beside those of the plain vote and the best single reader."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse, special

from corrtom._core.types import FloatArray, IntArray
from corrtom._intervals.resampling import Intervals, Resampling, design_effect, intervals
from corrtom._intervals.sums import Sums, cluster_totals
from corrtom._panels.cap import HeldOut
from corrtom._panels.vote_sample import Sample
from corrtom._tables.votes import Votes
from corrtom._votes.truth_model import Predictions

PLAIN, BEST = "plain vote", "best reader"
# A reader can stand alone if it answered this share of the labelled targets.
_COVERAGE = 0.9
# The choice of a reader is resampled this many times, on at most as many groups of clusters.
_REDRAWS = 200
# Decisions that a fit to fresh labels would change, for each that leaving out a fold changes.
_REFIT_CHANGES = 2.0


class Scores(NamedTuple):
    fitted: dict[str, Any]
    rivals: pd.DataFrame
    n_clusters: int
    notes: tuple[str, ...]


class _Reader(NamedTuple):
    name: Any
    # By target: its own errors, and those of the reader chosen without the target's fold.
    own: FloatArray
    held_out: FloatArray
    # How far being chosen lowers its error rate.
    optimism: float


class _Totals(NamedTuple):
    n_targets: FloatArray
    weight: FloatArray
    # A column per rule, the fitted vote first.
    wrong: FloatArray


def scores(
    votes: Votes, predictions: Predictions, held_out: HeldOut, sample: Sample, settings: Resampling
) -> Scores:
    plain = _plain_errors(predictions)
    best = _best_reader(votes, predictions.fold, plain, sample.weights, settings.rng)
    alone = [] if best is None else [best.own, best.held_out]
    errors = np.column_stack([held_out.error, plain, *alone])
    limits = _limits(errors, held_out, sample, settings)
    if sample.is_unknown.any():
        expected = 1 - held_out.probability[sample.is_unknown].mean()
        limits = _with_unknown(limits, float(sample.is_unknown.mean()), expected)
    rows = [_rival(limits, own=1, chosen=1, optimism=0)]
    if best is not None:
        rows.append(_rival(limits, own=2, chosen=3, optimism=best.optimism))
    rivals = pd.DataFrame(rows)
    rivals.insert(0, "rule", [PLAIN, BEST][: len(rows)])
    rivals.insert(1, "reader", pd.Series([None, best and best.name], dtype=object))
    return Scores(limits.fields(), rivals, limits.n_clusters, limits.notes)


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


def _plain_errors(predictions: Predictions) -> FloatArray:
    """The chance that the commonest answer is wrong, a tie being a fair draw."""
    candidates = predictions.candidates
    return 1 - candidates.winning_chances(candidates.n_votes)[predictions.true_row]


def _best_reader(
    votes: Votes, fold: IntArray, plain: FloatArray, weights: FloatArray, rng: np.random.Generator
) -> _Reader | None:
    """The plain vote fills a reader's gaps. A sparse crowd has no reader that could stand alone."""
    cells = _cell_errors(votes)
    target, source = cells.coords
    n_answered = np.bincount(source, minlength=len(votes.source))
    able = np.flatnonzero(n_answered >= _COVERAGE * np.count_nonzero(votes.is_labelled))
    if n_answered[able].sum() < len(source) / 2:
        return None
    excess = weights[target] * (cells.data - plain[target]) / weights.sum()

    def excess_by(group: IntArray) -> FloatArray:
        """Each able reader's errors less the plain vote's, a row per group of targets."""
        shape = (group.max() + 1, len(votes.source))
        return sparse.coo_array((excess, (group[target], source)), shape=shape).toarray()[:, able]

    def errors_of(chosen: IntArray) -> FloatArray:
        found, is_chosen = plain.copy(), source == chosen[target]
        found[target[is_chosen]] = cells.data[is_chosen]
        return found

    by_fold = excess_by(fold)
    overall = by_fold.sum(axis=0)
    best = able[np.argmin(overall)]
    return _Reader(
        name=votes.source.labels[[best]].tolist()[0],
        own=errors_of(np.full(len(fold), best)),
        held_out=errors_of(able[np.argmin(overall - by_fold, axis=1)][fold]),
        optimism=_optimism(excess_by(votes.cluster.codes % _REDRAWS), rng),
    )


def _cell_errors(votes: Votes) -> sparse.coo_array:
    """By labelled target and source, the share of its answers that are wrong. Zeros are kept."""
    rows = np.flatnonzero(votes.is_labelled[votes.target.codes])
    target, source = votes.target.codes[rows], votes.source.codes[rows]
    is_wrong = votes.answer[rows] != votes.truth[target]
    shape = (votes.n_targets, len(votes.source))
    wrong, total = (
        sparse.csr_array((values, (target, source)), shape=shape)
        for values in (1.0 * is_wrong, np.ones(len(rows)))
    )
    wrong.data /= total.data
    return wrong.tocoo()


def _optimism(errors: FloatArray, rng: np.random.Generator) -> float:
    """How much better the best column of a resample looks there than in the table itself."""
    noise = rng.standard_normal((_REDRAWS, len(errors)))
    shifts = noise @ (errors - errors.mean(axis=0))
    best = np.argmin(errors.sum(axis=0) + shifts, axis=1)
    return max(float(np.mean(shifts.mean(axis=1) - shifts[np.arange(_REDRAWS), best])), 0)


def _limits(
    errors: FloatArray, held_out: HeldOut, sample: Sample, settings: Resampling
) -> Intervals:
    """For each rule's error rate, and then for the fitted vote's less each rule's."""
    used = np.flatnonzero(sample.weights)
    cluster = np.unique(held_out.cluster[used], return_inverse=True)[1]
    errors, weights = errors[used], sample.weights[used] / sample.weights[used].mean()
    n_targets, weight, *wrong = cluster_totals(cluster, [weights, *(weights * errors.T)]).T
    totals = _Totals(n_targets, weight, np.column_stack(wrong))

    # Half an unseen cluster where only the fitted vote is wrong, and half where only it is right.
    effect = design_effect(cluster, errors[:, 0])
    size = np.full(2, max(effect, weights.max() if sample.is_selected else 1))
    only_fitted = np.eye(errors.shape[1])[0]
    unseen = _Totals(size, size, size[:, None] * [only_fitted, 1 - only_fitted])
    limits = intervals(Sums.of(totals, _rates_and_differences, (unseen, 0.5)), settings)

    # The folds' fits share their labels, so their errors vary more than independent ones would.
    refit_variance = _REFIT_CHANGES * held_out.instability * effect / len(used)
    involves_fit = np.append(only_fitted, 1 - only_fitted)
    return _widened(limits, involves_fit * special.ndtri(settings.tail) * np.sqrt(refit_variance))


def _rates_and_differences(totals: _Totals) -> list[FloatArray]:
    rates = totals.wrong / totals.weight[:, None]
    return [rates, rates[:, :1] - rates]


def _widened(limits: Intervals, margin: FloatArray) -> Intervals:
    """With the margin of an independent source of error."""
    low = limits.estimate - np.hypot(limits.estimate - limits.low, margin)
    high = limits.estimate + np.hypot(limits.high - limits.estimate, margin)
    return replace(limits, low=np.maximum(low, _least(limits)), high=np.minimum(high, 1))


def _with_unknown(limits: Intervals, share: float, expected: float) -> Intervals:
    """Add the targets that no label stands for.

    The estimates take the error that the model expects there, and the limits any error at all.
    """
    guess = np.repeat([expected, 0], len(limits.estimate) // 2)
    return replace(
        limits,
        estimate=(1 - share) * limits.estimate + share * guess,
        low=(1 - share) * limits.low + share * _least(limits),
        high=(1 - share) * limits.high + share,
    )


def _least(limits: Intervals) -> IntArray:
    """A rate is at least 0, and a difference at least -1."""
    return np.repeat([0, -1], len(limits.estimate) // 2)
