"""A target's truth, predicted from its readers' scores.

    truth, or its log odds = intercept + slope * mean + the mean over readers of lean * (score - mean)

Scores are standardised by reader, and `mean` is theirs on that target. The leans are shrunk toward
zero, which leaves the rescaled mean. docs/methods/votes.md has the reasons.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy import sparse, special

from corrtom._core.types import BoolArray, FloatArray, IntArray
from corrtom._intervals.folds import folds
from corrtom._intervals.resampling import design_effect
from corrtom._tables.per_table import once_per_table
from corrtom._tables.table import ErrorTable
from corrtom._tables.votes import Votes, table_votes
from corrtom._votes.logit import Choices, Prior, fit_logit
from corrtom._votes.score_features import Scored, ScoreDesign
from corrtom._votes.truth_model import training_targets

# The ridge fit is averaged over these, each by its marginal likelihood.
_PENALTIES = np.geomspace(1e-4, 1e3, 22)[:, None]
_MOST_LEANS = 300
# The lowest or highest truth is an end of the scale if this many labels have it.
_PILE = 10
# For log odds: the prior of the intercept and the slope, and a first guess at the leans'.
_DEVIATION = np.array([4.0, 1.0])
_STRENGTH = np.array([1e6, 0.5])


class Line(NamedTuple):
    # The intercept, the slope, and each source's lean; the last is for a source never seen.
    coefficients: FloatArray
    floor: float = -np.inf
    ceiling: float = np.inf

    def predicted(self, scored: Scored) -> FloatArray:
        return np.clip(scored.times(self.coefficients), self.floor, self.ceiling)


class ScorePredictions(NamedTuple):
    # By target, labelled or not: from a fit that saw no truth of its cluster; and its fold.
    predicted: FloatArray
    fold: IntArray
    design: ScoreDesign
    scored: Scored
    final: Line


def predict_scores(votes: Votes, rng: np.random.Generator, n_folds: int = 10) -> ScorePredictions:
    """By ridge regression. A truth that is a verdict is predicted as a number from 0 to 1."""
    assert votes.true_score is not None
    design, scored = ScoreDesign.of(votes, takes_log_odds=False)
    fold = folds(votes.cluster, n_folds, rng, votes.is_labelled)
    labelled = np.flatnonzero(votes.is_labelled)
    truth, cluster = votes.true_score[labelled], votes.cluster.codes[labelled]
    features, expanded = _affordable(scored.matrix(labelled, len(votes.source)))
    # Measured from one of the truths, so that their squares lose no digits.
    origin = truth[:1].sum()
    rows = sparse.hstack([features, (truth - origin)[:, None]], format="csr")
    parts = [rows[fold[labelled] == each] for each in range(n_folds)]
    moments = np.array([(part.T @ part).toarray() for part in parts])

    def fitted(held_out: int) -> Line:
        is_used, coefficients = fold[labelled] != held_out, np.zeros(features.shape[1])
        if is_used.any():
            # Targets whose truths move together are worth fewer.
            worth = 1 / design_effect(cluster[is_used], truth[is_used])
            coefficients = _ridge(worth * moments[np.arange(n_folds) != held_out].sum(axis=0))
            coefficients[0] += origin
        return Line(expanded(coefficients), *_ends(truth[is_used]))

    lines, floor, ceiling = map(np.array, zip(*map(fitted, range(n_folds)), strict=True))
    predicted = np.clip(scored.times(lines, fold), floor[fold], ceiling[fold])
    return ScorePredictions(predicted, fold, design, scored, fitted(n_folds))


def predict_log_odds(
    votes: Votes, is_yes: BoolArray, offset: float, rng: np.random.Generator, n_folds: int
) -> ScorePredictions:
    """Of a yes, by logistic regression. `offset` corrects for labels chosen by the truth."""
    design, scored = ScoreDesign.of(votes, takes_log_odds=True)
    fold = folds(votes.cluster, n_folds, rng, votes.is_labelled)
    labelled = training_targets(votes, rng)[0]
    features, expanded = _affordable(scored.matrix(labelled, len(votes.source)))
    # Two candidates a target: a no, whose features are all zero, and a yes.
    rows = np.arange(2 * len(labelled))
    both = features[rows // 2].toarray() * (rows % 2)[:, None]
    choices = Choices(both, rows // 2, rows[::2], rows[::2] + is_yes[labelled])
    prior = Prior(1 * (np.arange(both.shape[1]) > 1), _DEVIATION**2, _STRENGTH)
    cluster, is_wrong = votes.cluster.codes[labelled], (scored.mean > 0) != is_yes

    def fitted(held_out: int) -> FloatArray:
        is_used = fold[labelled] != held_out
        # Targets that err together are worth fewer.
        worth = 1 / design_effect(cluster[is_used], 1.0 * is_wrong[labelled][is_used])
        return expanded(fit_logit(choices, worth * is_used, prior))

    lines = np.array([fitted(each) for each in range(n_folds)])
    lines[:, 0] += offset
    return ScorePredictions(scored.times(lines, fold), fold, design, scored, Line(lines.mean(0)))


@once_per_table
def table_scores(table: ErrorTable) -> ScorePredictions:
    """The folds are fixed, so that every statistic of a table can share one fit."""
    return predict_scores(table_votes(table), np.random.default_rng(0))


def _affordable(
    features: sparse.csr_array,
) -> tuple[sparse.csr_array, Callable[[FloatArray], FloatArray]]:
    """The columns that get a coefficient, and a function that gives the others a 0.

    Those are the intercept, the slope, and the busiest sources. Any that tie for the last place go.
    """
    counts = np.bincount(features.indices, minlength=(size := features.shape[1]))[2:]
    first_left_out = np.sort(counts)[::-1][_MOST_LEANS:].max(initial=0)
    columns = np.flatnonzero(np.append([True, True], counts > first_left_out))
    return features[:, columns], lambda own: np.bincount(columns, own, size).astype(float)


def _ridge(moments: FloatArray) -> FloatArray:
    """From the sums of products of the two free features, the penalised ones, and the truth."""
    # One target's worth of doubt about the slope keeps it finite.
    on_free = np.linalg.solve(moments[:2, :2] + np.diag([0, 1.0]), moments[:2, 2:])
    rest = moments[2:, 2:] - moments[2:, :2] @ on_free
    sizes, axes = np.linalg.eigh(rest[:-1, :-1])
    sizes, along = sizes.clip(0), axes.T @ rest[:-1, -1]
    shrunk = along / (sizes + _PENALTIES)
    squares = np.maximum(rest[-1, -1] - shrunk @ along, 1e-300)
    freedom = max(moments[0, 0] - 1, 0)
    fit = -(np.log1p(sizes / _PENALTIES).sum(axis=1) + freedom * np.log(squares)) / 2
    leans = axes @ (special.softmax(fit) @ shrunk)
    return np.append(on_free @ np.append(-leans, 1), leans)


def _ends(truth: FloatArray) -> tuple[float, float]:
    lowest, highest = truth.min(initial=np.inf), truth.max(initial=-np.inf)
    return (
        float(lowest) if np.count_nonzero(truth == lowest) >= _PILE else -np.inf,
        float(highest) if np.count_nonzero(truth == highest) >= _PILE else np.inf,
    )
