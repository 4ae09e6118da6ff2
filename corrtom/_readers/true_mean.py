"""The mean truth over all targets, from the readers' scores and a few labels."""

import numpy as np

from corrtom._core.types import FloatArray, IntArray
from corrtom._intervals.resampling import FEW_CLUSTERS, design_effect, effective_clusters
from corrtom._intervals.shares import Limits, Moments, Rows, corrected_limits
from corrtom._labelling.estimator import Estimator
from corrtom._labelling.model import labelling, targets_in_whole
from corrtom._labelling.shares import Terms, share_limits
from corrtom._labelling.weights import Weights
from corrtom._readers.scored import truth_ends
from corrtom._tables import views
from corrtom._tables.table import ErrorTable
from corrtom._tables.votes import table_votes
from corrtom._votes.score_model import table_scores


def mean_ends(table: ErrorTable) -> FloatArray:
    """Those of the whole table's truths, so that its parts have one scale."""
    whole = views.whole(table)
    found, rest = labelling(whole), views.unanswered(whole)
    is_partial = found is not None and bool(found.accounts[0].is_unknown.any())
    ends = truth_ends(table_votes(whole), is_partial or whole.n_targets < FEW_CLUSTERS / 2)
    if rest is not None and rest.true_score is not None:
        ends = np.append(ends, rest.true_score.numbers())
    return np.array([np.nanmin(ends), np.nanmax(ends)])


def as_shares(values: FloatArray, ends: FloatArray) -> FloatArray:
    return np.clip((values - ends[0]) / (np.ptp(ends) or 1), 0, 1)


def mean_share(estimator: Estimator, ends: FloatArray, tail: float) -> Limits:
    """Of the answered targets, from 0 at one end to 1 at the other."""
    table = estimator.table
    true_score, found = table_votes(table).true_score, labelling(table)
    assert true_score is not None
    truth = as_shares(true_score[: table.n_targets], ends)
    if not table.n_unlabelled or found is None or any(x.classes for x in found.accounts):
        weighted = estimator.without_model() if estimator.model else estimator
        targets = np.arange(len(truth))
        return share_limits(weighted, Terms(0 * targets, targets, 0 * truth, truth, 1), tail)
    predicted = table_scores(views.whole(table)).predicted[targets_in_whole(table)]
    cluster = table_votes(table).cluster.codes
    return _corrected(truth, as_shares(predicted, ends), cluster, found.accounts[0], tail)


def _corrected(
    truth: FloatArray, predicted: FloatArray, cluster: IntArray, weights: Weights, tail: float
) -> Limits:
    """Each target's prediction, and each labelled one's residual times its weight."""
    labelled, size = slice(len(truth)), np.ones(len(predicted))
    residual, weight = truth - predicted[labelled], weights.weight[labelled]
    values = predicted.copy()
    values[labelled] += weight * residual
    moments = Moments.of(Rows(0 * cluster, cluster, values, 1), size)
    room = np.array([predicted, 1 - predicted])
    # How far a truth at either end would move the mean, on a typical labelled target.
    unseen = room.mean(axis=1, keepdims=True) * design_effect(cluster[labelled], residual)
    unseen *= weights.typical / (len(values) + weights.typical)
    n_clusters = np.array(
        [effective_clusters(np.bincount(cluster[labelled], weight).astype(float))]
    )
    limits = corrected_limits(moments, unseen, n_clusters, tail)
    below, above = (room * weights.is_unknown).mean(axis=1)
    return limits._replace(low=(limits.low - below).clip(0), high=(limits.high + above).clip(max=1))
