"""What families are like: their kappas, and who clearly belongs."""

import numpy as np
import pandas as pd
from scipy import sparse

from corrtom._core.exceptions import notes_only
from corrtom._core.types import BoolArray, FloatArray, IntArray
from corrtom._dependence.covariances import PairProducts, Residuals
from corrtom._intervals.limits import student_quantile
from corrtom._intervals.resampling import Resampling, effective_clusters, intervals
from corrtom._intervals.sums import Sums, Totals, Unseen, summed
from corrtom._tables.labels import Coded
from corrtom._tables.matrix import Answers
from corrtom._teams.pair_counts import quotient


def _kappa(sums: Totals) -> list[FloatArray]:
    covariance = sums.products / sums.centred_pairs
    chance_disagreement = sums.disagreements / sums.pairs + 2 * covariance
    return [np.clip(2 * covariance / chance_disagreement, -1, 1)]


def kappa_table(
    answers: Answers, family: Coded, blocks: IntArray, settings: Resampling
) -> pd.DataFrame:
    """Cohen's kappa of right and wrong, pooled over the pairs of readers of each two families."""
    residuals = Residuals.of(answers, family.codes, np.zeros(answers.n_targets, dtype=int))
    signs = PairProducts.of(answers, family.codes, 1.0, -1.0)
    ones = PairProducts.of(answers, family.codes, 1.0, 1.0)
    products, centred, agreement, pairs = (
        values.between_sets(np.eye(len(family)), blocks)
        for values in (residuals.products, residuals.pairs, signs, ones)
    )
    a, b = np.nonzero(np.triu(pairs.sum(axis=0) > 1e-9))
    columns = {
        "n": np.bincount(blocks),
        "products": products[:, a, b],
        "centred_pairs": centred[:, a, b],
        "disagreements": (pairs - agreement)[:, a, b] / 2,
        "pairs": pairs[:, a, b],
    }
    # Half a target that all miss, and half a target that splits them, stand for the unseen.
    typical = columns["pairs"].sum(axis=0, keepdims=True) / answers.n_targets
    rate = answers.wrong.sum() / answers.total.sum()
    unseen = Unseen(
        products=typical * [[max(rate, 1 - rate) ** 2], [-rate * (1 - rate)]],
        centred_pairs=typical,
        disagreements=typical * [[0], [1]],
        pairs=typical,
    )
    with notes_only():
        limits = intervals(Sums.by_cluster(None, columns, _kappa, unseen), settings)
    names = {"family_a": family.labels[a], "family_b": family.labels[b]}
    return pd.DataFrame(names).assign(
        kappa=limits.estimate, conf_low=limits.low, conf_high=limits.high
    )


def correlations(answers: Answers) -> pd.DataFrame:
    """Of each two sources' errors; NaN where unknown. A model's own is that of two samples."""
    everything = np.ones(answers.n_targets, dtype=bool)
    residuals = Residuals.of(answers, np.arange(answers.n_sources), np.zeros_like(everything, int))
    pairs = residuals.pairs.between_units(everything)
    covariance = quotient(residuals.products.between_units(everything), pairs * (pairs > 1e-9))
    rates = answers.by_source(answers.wrong) / answers.by_source(answers.total)
    deviations = np.sqrt(rates * (1 - rates))
    values = np.clip(quotient(covariance, np.outer(deviations, deviations)), -1, 1)
    return pd.DataFrame(values, answers.labels, answers.labels)


def clear_members(
    residuals: Residuals, family: IntArray, blocks: IntArray, tail: float
) -> BoolArray:
    """The units that clearly covary more with their own family than with everyone else."""
    is_clear = np.zeros(len(family), dtype=bool)
    for own in np.unique(family[family > 0]):
        is_own = family == own
        inside, outside = zip(
            _with_each_side(residuals.products, is_own, blocks),
            _with_each_side(residuals.pairs, is_own, blocks),
            strict=True,
        )
        (own_mean, own_terms), (other_mean, other_terms) = _ratio(*inside), _ratio(*outside)
        level = tail / len(family)
        is_closer = _is_positive(own_mean - other_mean, own_terms - other_terms, blocks, level)
        is_clear[is_own] = is_closer & _is_positive(own_mean, own_terms, blocks, tail)
    return is_clear


def _with_each_side(values: PairProducts, is_own: BoolArray, blocks: IntArray) -> list[FloatArray]:
    """By block, each member's products with its family, and with the rest."""
    members = values.sums[:, is_own]
    inside, outside = (
        members * (values.sums @ (1.0 * side))[:, None] for side in (is_own, ~is_own)
    )
    totals = [summed(blocks, x) for x in (inside - values.squares[:, is_own], outside)]
    return [x.toarray() if sparse.issparse(x) else x for x in totals]


def _ratio(numerator: FloatArray, denominator: FloatArray) -> tuple[FloatArray, FloatArray]:
    """The ratio of each column's totals, and each block's part in its error."""
    total = denominator.sum(axis=0)
    total = np.where(total > 1e-9, total, np.nan)
    ratio = numerator.sum(axis=0) / total
    return ratio, (numerator - ratio * denominator) / total


def _is_positive(
    estimate: FloatArray, terms: FloatArray, blocks: IntArray, tail: float
) -> BoolArray:
    count = max(effective_clusters(np.bincount(blocks).astype(float)), 2)
    # Few blocks may carry a column's variance, and then it is itself uncertain (Satterthwaite).
    variance = np.sum(terms**2, axis=0)
    carrying = 3 * variance**2 / np.maximum(np.sum(terms**4, axis=0), 1e-300)
    freedom = np.where(variance > 0, np.minimum(count - 1, carrying), count - 1)
    margin = student_quantile(freedom + 1, tail) * np.sqrt(variance * count / (count - 1))
    return estimate > margin
