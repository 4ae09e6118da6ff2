"""Labels chosen by the truth, such as fifty of each class (Rogan and Gladen 1978).

The answers given each truth are then unbiased, and the unlabelled targets are a mixture of the
classes: their mean shares of the votes say in what proportions.
"""

import numpy as np
from scipy import special

from corrtom._core.types import BoolArray, FloatArray, IntArray
from corrtom._intervals.resampling import design_effect
from corrtom._intervals.sums import summed
from corrtom._labelling.weights import Classes, Weights
from corrtom._tables.label_design import MOST_CLASSES
from corrtom._tables.votes import Votes
from corrtom._votes.tally import Tally

# The answers must tell the classes apart by this many standard errors, or their sizes are unknown.
_CLEAR_SEPARATION = 4.0
# The account is dropped only on strong evidence: the cells were chosen with the labels in view.
_LEVEL = 0.001
_EM_STEPS = 300


def weights_by_truth(votes: Votes, tally: Tally) -> Weights:
    is_labelled, cluster = votes.is_labelled, votes.cluster.codes
    own = _classes(votes)
    n_labels, n_unlabelled = np.bincount(own).astype(float), np.count_nonzero(~is_labelled)
    rows = tally.start[:, None] + np.arange(len(tally.shared))
    shares = tally.n_votes[rows] / np.maximum(tally.n_asked, 1)[:, None]
    means = summed(own, shares[is_labelled]) / n_labels[:, None]
    noise = shares[is_labelled] - means[own]
    if not _is_separated(means, noise, own, cluster[is_labelled]):
        return Weights(is_labelled, is_labelled.astype(float))

    # From a change in the mean shares to one in the mixture, which sums to 1.
    contrasts = np.hstack([np.eye(len(means) - 1), -np.ones((len(means) - 1, 1))])
    solver = np.linalg.pinv(contrasts @ means) @ contrasts
    seen = shares[~is_labelled].mean(axis=0)
    mixture = np.maximum(np.eye(len(means))[-1] + (seen - means[-1]) @ solver, 0)
    mixture /= mixture.sum()
    others = n_unlabelled * mixture / n_labels

    influence = mixture + (shares - seen) @ solver
    influence[is_labelled] = -others[own, None] * (np.eye(len(means))[own] + noise @ solver)
    of_target, weight = np.full(votes.n_targets, -1), np.full(votes.n_targets, 1 + mixture @ others)
    of_target[is_labelled], weight[is_labelled] = own, 1 + others[own]
    return Weights(is_labelled, weight, Classes(of_target, n_labels, summed(cluster, influence)))


def could_be_by_truth(votes: Votes, cell: IntArray) -> bool:
    """Whether the unlabelled targets fall in these cells as some mixture of the classes would."""
    own, is_labelled = _classes(votes), votes.is_labelled
    if own.max() >= MOST_CLASSES:
        return False
    labelled = summed(own, np.eye(cell.max() + 1)[cell[is_labelled]])
    rest = np.bincount(cell[~is_labelled], minlength=labelled.shape[1])
    # Expectation-maximisation, over the classes of the unlabelled.
    chances = _shares(labelled + 0.5)
    mixture = np.full((len(chances), 1), 1 / len(chances))
    for _ in range(_EM_STEPS):
        joint = mixture * chances
        counts = rest * joint / np.maximum(joint.sum(axis=0), 1e-300)
        chances, mixture = (
            _shares(labelled + counts),
            counts.sum(axis=1, keepdims=True) / rest.sum(),
        )
    seen, fitted = np.vstack([labelled, rest]), np.vstack([chances, mixture.T @ chances])
    deviance = 2 * np.sum(special.xlogy(seen, _shares(seen)) - special.xlogy(seen, fitted))
    effect = _widest_effect(votes.cluster.codes, cell, is_labelled)
    return bool(special.chdtrc(max(len(rest) - 1, 1), max(deviance, 0) / effect) > _LEVEL)


def _classes(votes: Votes) -> IntArray:
    return np.unique(votes.truth[votes.is_labelled], return_inverse=True)[1]


def _shares(counts: FloatArray) -> FloatArray:
    return counts / counts.sum(axis=1, keepdims=True)


def _widest_effect(cluster: IntArray, cell: IntArray, is_labelled: BoolArray) -> float:
    cluster, cell = cluster[is_labelled], cell[is_labelled]
    return max(design_effect(cluster, 1.0 * (cell == each)) for each in np.unique(cell))


def _is_separated(means: FloatArray, noise: FloatArray, own: IntArray, cluster: IntArray) -> bool:
    """Whether no class's mean shares could be those of a mixture of the others."""
    n_classes, n_labels = len(means), np.bincount(own)
    if not 1 < n_classes <= means.shape[1] or n_labels.min() < 2:
        return False
    left, sizes, right = np.linalg.svd(means - means.mean(axis=0))
    weakest = n_classes - 2
    parts = (left[own, weakest] / n_labels[own]) * (noise @ right[weakest])
    error = np.sqrt(np.sum(np.bincount(cluster, parts) ** 2))
    return bool(sizes[weakest] > _CLEAR_SEPARATION * error + 1e-9)
