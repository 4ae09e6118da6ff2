"""A target's true score, predicted from its readers' scores: a ridge regression.

    truth = intercept + slope * mean + the mean over its readers of lean * (score - mean)

Scores are standardised by reader, and `mean` is theirs on that target. The leans are shrunk toward
zero, which leaves the rescaled mean. docs/methods/scores.md has the reasons.
"""

from typing import NamedTuple

import numpy as np
from scipy import sparse, special

from corrtom._core.types import FloatArray, IntArray
from corrtom._intervals.folds import folds
from corrtom._intervals.resampling import design_effect
from corrtom._tables.per_table import once_per_table
from corrtom._tables.table import ErrorTable
from corrtom._tables.votes import Votes, table_votes
from corrtom._votes.standard_scores import Standard

# The fit is averaged over these, each by its marginal likelihood.
_PENALTIES = np.geomspace(1e-4, 1e3, 22)[:, None]
_MOST_LEANS = 300


class Line(NamedTuple):
    # The intercept, the slope, and each source's lean.
    coefficients: FloatArray
    # The scale's ends, where the truths pile up at them; otherwise infinite.
    floor: float
    ceiling: float

    def predicted(self, features: sparse.csr_array) -> FloatArray:
        return np.clip(features @ self.coefficients, self.floor, self.ceiling)


class ScorePredictions(NamedTuple):
    # By target, labelled or not: from a fit that saw no truth of its cluster; and its fold.
    predicted: FloatArray
    fold: IntArray
    standard: Standard
    # Fitted to every labelled target.
    final: Line


def predict_scores(votes: Votes, rng: np.random.Generator, n_folds: int = 10) -> ScorePredictions:
    """Cross-fitted by cluster. A truth that is a verdict is predicted as a number from 0 to 1."""
    assert votes.true_score is not None
    standard = Standard.of(votes)
    features = score_features(votes, standard)
    fold = folds(votes.cluster, n_folds, rng, votes.is_labelled)
    labelled = np.flatnonzero(votes.is_labelled)
    truth, cluster = votes.true_score[labelled], votes.cluster.codes[labelled]
    columns = _affordable(features[labelled])
    # Measured from one of the truths, so that their squares lose no digits.
    origin = truth[:1].sum()
    rows = sparse.hstack([features[labelled][:, columns], (truth - origin)[:, None]], format="csr")
    parts = [rows[fold[labelled] == each] for each in range(n_folds)]
    moments = np.array([(part.T @ part).toarray() for part in parts])

    def fitted(held_out: int) -> Line:
        is_used, coefficients = fold[labelled] != held_out, np.zeros(features.shape[1])
        if is_used.any():
            # Targets whose truths move together are worth fewer.
            worth = 1 / design_effect(cluster[is_used], truth[is_used])
            coefficients[columns] = _ridge(worth * moments[np.arange(n_folds) != held_out].sum(0))
            coefficients[0] += origin
        return Line(coefficients, *_ends(truth[is_used]))

    predicted = np.empty(votes.n_targets)
    for each in range(n_folds):
        predicted[fold == each] = fitted(each).predicted(features[fold == each])
    return ScorePredictions(predicted, fold, standard, fitted(n_folds))


@once_per_table
def table_scores(table: ErrorTable) -> ScorePredictions:
    """The folds are fixed, so that every statistic of a table can share one fit."""
    return predict_scores(table_votes(table), np.random.default_rng(0))


def score_features(votes: Votes, standard: Standard) -> sparse.csr_array:
    """A row per target, to multiply a `Line`'s coefficients. A new source has no lean."""
    assert votes.score is not None
    score = standard.scores(votes.source.codes, votes.score)
    rows = np.flatnonzero(~np.isnan(score))
    score, target, source = score[rows], votes.target.codes[rows], votes.source.codes[rows]
    count = np.maximum(np.bincount(target, minlength=votes.n_targets), 1)
    mean = np.bincount(target, score, votes.n_targets) / count
    n_sources = len(standard.centre) - 1
    cells = ((score - mean[target]) / count[target], (target, source.clip(max=n_sources)))
    gaps = sparse.csr_array(cells, (votes.n_targets, n_sources + 1))[:, :-1]
    shared = sparse.csr_array(np.column_stack([np.ones(len(mean)), mean]))
    return sparse.hstack([shared, gaps], format="csr")


def _affordable(features: sparse.csr_array) -> IntArray:
    """The intercept, the slope, and the busiest sources. Those that tie for the last place go."""
    counts = np.bincount(features.indices, minlength=features.shape[1])[2:]
    first_left_out = np.sort(counts)[::-1][_MOST_LEANS:].max(initial=0)
    return np.flatnonzero(np.append([True, True], counts > first_left_out))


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
        float(lowest) if np.count_nonzero(truth == lowest) > 1 else -np.inf,
        float(highest) if np.count_nonzero(truth == highest) > 1 else np.inf,
    )
