"""A conditional logit with ridge penalties that the data choose.

Newton steps alternate with MacKay's update of each penalty toward the highest marginal likelihood.
That needs no inner cross-validation, so a fit to one fold owes nothing to another's truths.
"""

from typing import Any, NamedTuple

import numpy as np
from scipy import linalg, sparse

from corrtom._core.types import FloatArray, IntArray

_MAX_STEPS = 12
# In log likelihood: a step that promises less changes no probability that matters.
_SETTLED = 0.02


class Choices(NamedTuple):
    """A row of features per candidate, in order of pattern. Like targets may share a pattern."""

    # Dense or sparse.
    features: Any
    pattern: IntArray
    # By pattern: its first row.
    start: IntArray
    # By target: the row of its truth.
    chosen: IntArray

    def weighed(self, weights: Any) -> tuple[Any, Any]:
        """The targets' weights, summed by the row of their truth and by their pattern."""
        by_row = np.bincount(self.chosen, weights, len(self.pattern))
        return by_row, np.bincount(self.pattern, by_row)


class Prior(NamedTuple):
    """Coefficients are normal about zero, with one variance for each group."""

    # By coefficient.
    group: IntArray
    # By group: a first guess at the variance, and how many coefficients that guess is worth.
    variance: FloatArray
    strength: FloatArray


def fit_logit(choices: Choices, weights: FloatArray, prior: Prior) -> FloatArray:
    """The most probable coefficients, moderated. `weights` is by target, and zero leaves one out."""
    variance = prior.variance
    coefficients = np.zeros(len(prior.group))
    log_chance = _log_chances(choices, coefficients)
    for _ in range(_MAX_STEPS):
        penalty = 1 / variance[prior.group]
        slope, information = _derivatives(choices, weights, np.exp(log_chance))
        slope -= penalty * coefficients
        root = _inverse_root(information + np.diag(penalty))
        step = root.T @ (root @ slope)
        coefficients, log_chance = _climb(choices, weights, penalty, coefficients, log_chance, step)
        determined = 1 - penalty * np.einsum("ij,ij->j", root, root)
        if slope @ step < _SETTLED:
            break
        variance = _updated_variance(prior, coefficients, determined)
    return coefficients * _moderation(choices, weights, log_chance, determined.sum())


def _moderation(
    choices: Choices, weights: FloatArray, log_chance: FloatArray, n_determined: float
) -> float:
    """A factor under 1, since uncertain coefficients warrant less extreme probabilities.

    It is MacKay's, at half the typical variance of the log odds: the prior has shrunk them already.
    """
    doubt = 1 - np.bincount(choices.pattern, np.exp(2 * log_chance))
    information = choices.weighed(weights)[1] @ doubt / 2
    variance = n_determined / (information + 1)
    return float((1 + np.pi / 8 * variance / 2) ** -0.5)


def _log_chances(choices: Choices, coefficients: FloatArray) -> FloatArray:
    scores = choices.features @ coefficients
    scores -= np.maximum.reduceat(scores, choices.start)[choices.pattern]
    return np.asarray(
        scores - np.log(np.bincount(choices.pattern, np.exp(scores)))[choices.pattern]
    )


def _derivatives(
    choices: Choices, weights: FloatArray, chance: FloatArray
) -> tuple[FloatArray, FloatArray]:
    """The gradient of the log likelihood, and its negated Hessian."""
    features, n_rows = choices.features, len(chance)
    observed, totals = choices.weighed(weights)
    expected = totals[choices.pattern] * chance
    residual = observed - expected
    by_pattern = (np.sqrt(totals)[choices.pattern] * chance, np.arange(n_rows))
    means = sparse.csr_array((*by_pattern, np.append(choices.start, n_rows))) @ features
    scaled = features * np.sqrt(expected)[:, None]
    information = scaled.T @ scaled - means.T @ means
    return residual @ features, information.toarray() if sparse.issparse(means) else information


def _inverse_root(precision: FloatArray) -> FloatArray:
    """R such that R'R is the covariance."""
    lower = linalg.cholesky(precision, lower=True, check_finite=False)
    return np.asarray(linalg.lapack.dtrtri(lower, lower=True)[0])


def _climb(
    choices: Choices,
    weights: FloatArray,
    penalty: FloatArray,
    coefficients: FloatArray,
    log_chance: FloatArray,
    step: FloatArray,
) -> tuple[FloatArray, FloatArray]:
    """Halve the step until the penalised likelihood rises."""
    height = weights @ log_chance[choices.chosen] - penalty @ coefficients**2 / 2
    for halvings in range(20):
        moved = coefficients + step / 2**halvings
        moved_chance = _log_chances(choices, moved)
        if weights @ moved_chance[choices.chosen] - penalty @ moved**2 / 2 >= height:
            return moved, moved_chance
    return coefficients, log_chance


def _updated_variance(prior: Prior, coefficients: FloatArray, determined: FloatArray) -> FloatArray:
    """Each group's sum of squares over the number of its coefficients that the data determine."""
    squares = np.bincount(prior.group, coefficients**2, len(prior.variance))
    count = np.bincount(prior.group, determined, len(prior.variance))
    return (squares + prior.strength * prior.variance) / (count + prior.strength)
