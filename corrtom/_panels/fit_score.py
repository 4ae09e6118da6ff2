"""A score fitted to a numeric truth: its held-out error, its rivals, and limits for each target."""

import math
from dataclasses import replace
from typing import Any

import numpy as np
from scipy import special

from corrtom._core.exceptions import unreliable
from corrtom._core.types import FloatArray, IntArray
from corrtom._core.wording import percent
from corrtom._intervals.resampling import Intervals, Resampling, design_effect
from corrtom._intervals.sums import Totals, Unseen
from corrtom._labelling.corrected_intervals import corrected_intervals
from corrtom._labelling.estimator import Estimator
from corrtom._panels.held_out import (
    BEST,
    CONSTANT,
    MEAN,
    Rival,
    Scores,
    compared,
    widened_for_fit,
    worth_of_labels,
)
from corrtom._panels.recall import no_recalls
from corrtom._panels.score_rule import Band, ScoreRule
from corrtom._panels.vote_job import N_FOLDS, Job
from corrtom._panels.vote_rivals import Contest, OwnScores
from corrtom._panels.vote_rule import Rule
from corrtom._tables.votes import table_votes
from corrtom._votes.score_model import predict_scores
from corrtom._votes.standard_scores import given_scores

# The squared error of a target that the labels may have missed, over the largest that they show.
_UNSEEN_ERROR = 2.0


def fit_score(job: Job) -> tuple[Rule, Scores]:
    votes, kept, _, estimator, _, settings = job
    truth, place = true_scores(estimator), job.place
    found = predict_scores(votes, settings.rng, N_FOLDS)
    parts = {"scale": votes.scale, "design": found.design, "line": found.final}
    rule = ScoreRule.of(votes, kept[:0], **job.rule_fields(), **parts)
    residual = np.append(found.predicted, np.nan)[place] - truth
    contest = Contest(estimator, None, np.append(found.fold, -1)[place], settings.rng)
    rivals = _rivals(contest, OwnScores.of(votes, kept, len(truth)), len(votes.source) > 1)
    squares = np.vstack([residual**2, *(x for rival in rivals for x in rival.error)]).T
    limits = error_limits(estimator, squares, settings)
    change = (found.predicted - found.final.predicted(found.scored))[votes.is_labelled]
    limits = _with_refitting(limits, estimator, squares[:, 0], np.mean(change**2), settings)
    rows = compared(limits, rivals, highest=np.inf)
    band, notes = _band(estimator, residual, rule.lost_variance(found.scored)[place], settings)
    scores = Scores.of(rivals, rows, rows, (*limits.notes, *notes))
    scores.fitted.update(labels=no_recalls(), margin=band.multiple * math.sqrt(band.variance))
    return replace(rule, band=band), scores


def true_scores(estimator: Estimator) -> FloatArray:
    """By labelled target."""
    truth = table_votes(estimator.table).true_score
    assert truth is not None
    return truth[: estimator.table.n_targets]


def offsets(job: Job) -> FloatArray:
    """By source: the mean of its scores less their truths."""
    votes, kept, estimator = job.votes, job.kept, job.estimator
    target, source, score = given_scores(votes)
    rows = np.flatnonzero(votes.is_labelled[target])
    target, source = kept[target[rows]], source[rows]
    weight, gap = estimator.accounts[0].weight[target], score[rows] - true_scores(estimator)[target]
    total, count = (np.bincount(source, x, len(votes.source)) for x in (weight * gap, weight))
    return total / np.where(count > 0, count, np.nan)


def error_limits(estimator: Estimator, squares: FloatArray, settings: Resampling) -> Intervals:
    """For the root of each column's mean, and then for the first's less each, on the same targets."""
    is_scored = ~np.isnan(squares) & ~np.isnan(squares[:, :1])
    both = np.hstack([np.where(is_scored, x, 0) for x in (squares, squares[:, :1])])
    scored, is_used = 1.0 * np.tile(is_scored, 2), is_scored[:, 0]

    def formula(totals: Totals) -> list[FloatArray]:
        own, first = np.split(np.sqrt(totals.loss.clip(0) / totals.scored), 2, axis=1)
        return [own, first - own]

    # Half a pseudo-cluster is scored exactly, and half worse than any that was seen.
    size = design_effect(estimator.cluster[is_used], both[is_used, 0])
    unseen = Unseen(size, loss=np.outer([0, _UNSEEN_ERROR], both.max(axis=0)), scored=1.0)
    known = {"scored": scored[is_used]}
    return corrected_intervals(
        estimator, {"loss": both}, formula, settings, unseen, is_used=is_used, known=known
    )


def _with_refitting(
    limits: Intervals, estimator: Estimator, squares: FloatArray, change: Any, settings: Resampling
) -> Intervals:
    """Labels that mislead the fit also flatter it, which resampling its errors cannot show.

    `change` is the mean square of what leaving out a fold changes in a fitted score.
    """
    n_labels = worth_of_labels(estimator, squares)
    margin = special.ndtri(settings.tail) * np.sqrt(2 * (N_FOLDS - 1) * change / n_labels)
    return widened_for_fit(limits, margin)


def _rivals(contest: Contest, own: OwnScores, has_many: bool) -> list[Rival]:
    """Their losses are squared errors. The reader's line and the constant are held out too."""
    truth, fold = true_scores(contest.estimator), contest.fold
    weight = contest.estimator.accounts[0].weight * (fold >= 0)
    rivals = [_unchosen(MEAN, (own.mean - truth) ** 2)]
    if len(own.readers) and has_many:
        squares = np.array([(_on_line(x, truth, fold, weight) - truth) ** 2 for x in own.by_reader])
        shares = np.nan_to_num(squares).T / np.mean(~np.isnan(squares), axis=1)
        choice = contest.chosen(lambda weights: weights @ shares)
        error = choice.losses(squares.__getitem__, fold)
        # The slope of the root turns a mean square into the error's own units.
        optimism = choice.optimism / max(2 * math.sqrt(np.nanmean(error[0])), 1e-300)
        rivals.append(Rival(BEST, error, error, optimism, reader=own.readers[choice.best]))
    constant = (_on_line(0 * own.mean, truth, fold, weight) - truth) ** 2
    label = float(np.average(truth, weights=weight))
    return [*rivals, _unchosen(CONSTANT, constant)._replace(label=label)]


def _unchosen(rule: str, squares: FloatArray) -> Rival:
    return Rival(rule, (squares, squares), (squares, squares))


def _on_line(score: FloatArray, truth: FloatArray, fold: IntArray, weight: FloatArray) -> Any:
    """Each score, rescaled by the least-squares line of the other folds."""
    weight, origin = weight * ~np.isnan(score), truth.mean()
    x, y = np.nan_to_num(score - np.nanmean(score)), truth - origin
    totals = np.array([np.bincount(fold.clip(0), weight * z) for z in (1, x, y, x * x, x * y)])
    count, *others = totals.sum(axis=1, keepdims=True) - totals
    mean_x, mean_y, square, product = others / np.maximum(count, 1e-300)
    variance = square - mean_x**2
    is_flat = variance <= 1e-9 * np.mean(x * x)
    slope = (product - mean_x * mean_y) / np.where(is_flat, np.inf, variance)
    fitted = origin + mean_y[fold] + slope[fold] * (x - mean_x[fold])
    return np.where(np.isnan(score), np.nan, fitted)


def _band(
    estimator: Estimator, residual: FloatArray, lost: FloatArray, settings: Resampling
) -> tuple[Band, tuple[str, ...]]:
    """Conformal: a quantile of the held-out errors, as if one more were beyond them all."""
    used, level = np.flatnonzero(~np.isnan(residual)), settings.confidence_level
    account, residual, lost = estimator.accounts[0], residual[used], lost[used]
    weight, mean_square = (
        account.weight[used],
        np.average(residual**2, weights=account.weight[used]),
    )
    variance = max(mean_square - np.average(lost, weights=weight), mean_square / 4, 1e-300)
    size = np.abs(residual) / np.sqrt(variance + lost)
    unseen = design_effect(estimator.cluster[used], size) * estimator.typical_weight(account)
    reached = np.cumsum(weight[np.argsort(size)]) / (weight.sum() + unseen)
    if (rank := np.searchsorted(reached, level - 1e-9)) < len(size):
        return Band(float(variance), float(np.sort(size)[rank]), level), ()
    stretch = math.log1p(-level) / math.log1p(-reached[-1])
    note = unreliable(
        f"These labels can vouch for limits that hold {percent(reached[-1])} of the truths. Those "
        f"for {percent(level)} are stretched from them, and are rough. Label more targets, in more "
        "clusters if there are any."
    )
    return Band(float(variance), float(size.max() * stretch), level), (note,)
