"""Whether a truth column merely repeats the readers' own majority, or their mean."""

import numpy as np
import pandas as pd
from scipy import special

from corrtom._core.conclusions import Conclusion
from corrtom._core.types import FloatArray
from corrtom._core.wording import counted, listing
from corrtom._intervals.resampling import design_effect
from corrtom._tables import views
from corrtom._tables.table import ErrorTable
from corrtom._tables.votes import Votes, table_votes
from corrtom._votes.plurality import Scatter, wrong_answers
from corrtom._votes.tally import OTHER, Tally

_LEVEL = 0.01
# A few exceptions may be corrections by hand: up to this share of those expected.
_EXCEPTIONS = 0.1
# Wrong answers are taken to fall on no more labels than this.
_MOST_LABELS = 10
# The mean of 400 independent readers would come this much nearer to the truth than one.
_TOO_NEAR = 20
_MOST_READERS, _SPARE_TARGETS = 50, 15


def majority_truth_message(table: ErrorTable) -> Conclusion | None:
    """A warning, if a truth found apart from these readers would overrule them far more often."""
    if table.n_targets and views.scale(table).is_numeric and (found := _mean_truth_message(table)):
        return found
    if not table.n_targets or not views.has_labels(table):
        return None
    votes = Votes.of(views.of_targets(table, np.ones(table.n_targets, dtype=bool)))
    tally = Tally.of(votes, np.array([OTHER]))
    n_overruled = int(np.sum(tally.n_votes[tally.true_rows(votes)] < tally.top))
    if n_overruled > 0.01 * votes.n_targets or not tally.disagreement.any():
        return None
    chance = _chance_overruled(votes, tally)
    expected = chance.sum()
    effect = design_effect(votes.cluster.codes, chance)
    p_value = special.pdtr(n_overruled // effect, expected / effect)
    if n_overruled > _EXCEPTIONS * expected or p_value > _LEVEL:
        return None
    but = f"but {n_overruled:,} " if n_overruled else ""
    return Conclusion(
        "truth.repeats_majority",
        f"The truth is the readers' commonest answer on all {but}of the "
        f"{counted(votes.n_targets, 'labelled target')}, though they disagree on "
        f"{np.count_nonzero(tally.disagreement):,}. If it was made from their vote, it hides every "
        "mistake that most of them share: error rates are then too low and n_eff too high. Label "
        "some targets without the readers' help.",
    )


def _mean_truth_message(table: ErrorTable) -> Conclusion | None:
    """If a line through the scores fits the truth far better than any panel could."""
    names, scores, truth = _complete_scores(table)
    if not len(names) or len(truth) < len(names) + _SPARE_TARGETS or not np.ptp(truth):
        return None
    x, y = scores - scores.mean(axis=0), (truth - truth.mean()) / truth.std()
    x /= np.where(np.ptp(scores, axis=0) > 0, x.std(axis=0), np.inf)
    slopes = np.linalg.lstsq(x, y, rcond=None)[0]
    alone = np.sqrt(np.maximum(1 - (y @ x / len(y)) ** 2, 1e-12))
    if views.scale(table).truth_is_verdict or _TOO_NEAR * np.std(y - x @ slopes) > np.median(alone):
        return None
    return Conclusion(
        "truth.repeats_mean",
        "The truth is almost exactly a weighted mean of the scores of "
        f"{listing(names[np.abs(slopes) > np.abs(slopes).max() / _TOO_NEAR])}. If it was made from "
        "them, they look far better than they are: leave them out of the readers.",
    )


def _complete_scores(table: ErrorTable) -> tuple[pd.Index, FloatArray, FloatArray]:
    """The readers who scored nearly every labelled target, and the targets that they all did."""
    votes = table_votes(table)
    assert votes.score is not None and votes.true_score is not None
    is_scored = votes.is_labelled[votes.target.codes] & ~np.isnan(votes.score)
    is_busy = np.bincount(votes.source.codes, is_scored) >= 0.9 * table.n_targets
    is_busy &= views.has_named_readers(table) and is_busy.sum() <= _MOST_READERS
    rows = is_scored & is_busy[votes.source.codes]
    scores = np.full((table.n_targets, is_busy.sum()), np.nan)
    column = (np.cumsum(is_busy) - 1)[votes.source.codes[rows]]
    scores[votes.target.codes[rows], column] = votes.score[rows]
    complete = np.flatnonzero(~np.isnan(scores).any(axis=1))
    return votes.source.labels[is_busy], scores[complete], votes.true_score[complete]


def _chance_overruled(votes: Votes, tally: Tally) -> FloatArray:
    """By target: that its truth is not a commonest answer, for readers as good as these seem.

    Readers who err together say less, so their log odds are divided by the design effect.
    """
    is_given, n_labels = votes.answer >= 0, min(len(votes.labels), _MOST_LABELS)
    target, source = votes.target.codes[is_given], votes.source.codes[is_given]
    is_right = votes.answer[is_given] == votes.truth[target]
    accuracy = ((np.bincount(source, is_right) + 0.5) / (np.bincount(source) + 1))[source]
    spread = np.sum(np.bincount(target, is_right - accuracy) ** 2)
    effect = max(spread / np.sum(accuracy * (1 - accuracy)), 1)
    scatter = Scatter.of(wrong_answers(tally, tally.true_rows(votes)).sum(axis=0), if_unseen=0.0)
    coincidence = max(scatter.coincidence, 1 / (n_labels - 1))
    weight = (special.logit(accuracy) - np.log(coincidence)) / effect

    by_answer = np.zeros(len(is_given))
    by_answer[is_given] = weight
    scores = tally.total(by_answer)
    n_not_given = n_labels - tally.sum_by_target(1.0 * (tally.n_votes > 0))
    scores[tally.label == OTHER] = np.log(np.maximum(n_not_given, 1e-300))
    is_top = tally.n_votes == tally.top[tally.target]
    return tally.sum_by_target(tally.softmax(scores) * ~is_top)
