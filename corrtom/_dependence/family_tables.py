"""What families are like: their kappas, who clearly belongs, and their leanings to a label."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse, special

from corrtom._core.exceptions import notes_only
from corrtom._core.types import BoolArray, FloatArray, IntArray
from corrtom._dependence.residuals import Blocks, PairProducts, Residuals
from corrtom._intervals.resampling import Resampling, effective_clusters, intervals
from corrtom._intervals.sums import Sums
from corrtom._tables import views
from corrtom._tables.labels import Coded
from corrtom._tables.matrix import Answers
from corrtom._tables.table import ErrorTable
from corrtom._teams.pair_counts import quotient

LEANING_COLUMNS = ["family", "label", "share", "others"]
_LEAST_LEANING = 0.05
# Where the label is true, a family may fall behind by this part of its lead where it is false.
_TOLERATED_MISSES = 0.25
_TRIED_LABELS = 10


class _KappaTotals(NamedTuple):
    """A column per pair of families."""

    targets: FloatArray
    products: FloatArray
    centred_pairs: FloatArray
    disagreements: FloatArray
    pairs: FloatArray


def _kappa(sums: _KappaTotals) -> list[FloatArray]:
    covariance = sums.products / sums.centred_pairs
    chance_disagreement = sums.disagreements / sums.pairs + 2 * covariance
    return [np.clip(2 * covariance / chance_disagreement, -1, 1)]


def kappa_table(
    answers: Answers, family: Coded, blocks: Blocks, settings: Resampling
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
    columns = [x[:, a, b] for x in (products, centred, (pairs - agreement) / 2, pairs)]
    # Half a target that all miss, and half a target that splits them, stand for the unseen.
    typical = np.tile(columns[3].sum(axis=0) / answers.n_targets, (2, 1))
    rate = answers.wrong.sum() / answers.total.sum()
    joint = np.array([[max(rate, 1 - rate) ** 2], [-rate * (1 - rate)]])
    unseen = _KappaTotals(np.ones(2), typical * joint, typical, typical * [[0], [1]], typical)
    with notes_only():
        sums = Sums.of(_KappaTotals(blocks.sizes, *columns), _kappa, (unseen, 0.5))
        limits = intervals(sums, settings)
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


def clear_members(residuals: Residuals, family: IntArray, blocks: Blocks, tail: float) -> BoolArray:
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


def leanings(table: ErrorTable, family: Coded, blocks: Blocks, tail: float) -> pd.DataFrame:
    """Labels that a family gives more than the rest where false, and hardly less where true.

    A family that is merely less accurate also gives a rare label more often, but misses it more.
    """
    if not views.has_labels(table) or len(family) < 2:
        return pd.DataFrame(columns=LEANING_COLUMNS)
    given, sources = views.labels(table, "families"), views.sources(table)
    assert sources is not None
    answer, target = given.answer, views.targets(table).codes
    cell = target.astype(np.int64) * len(family) + family.codes[sources.codes]

    def counted(is_counted: BoolArray) -> FloatArray:
        counts = np.bincount(cell[is_counted], minlength=table.n_targets * len(family))
        return counts.reshape(table.n_targets, -1).astype(float)

    is_mistake = (views.errors(table) == 1) & ~answer.blank
    mistakes = np.bincount(answer.codes[is_mistake], minlength=len(answer))
    tried = np.argsort(-mistakes, kind="stable")[:_TRIED_LABELS]
    answered, rows = counted(~answer.blank), []
    for label in tried:
        is_given = answer.codes == label
        is_true = _truth_is(table, given.truth, answer.labels[label])
        level = tail / (len(tried) * len(family))
        share, others, leans = _leaning(counted(is_given), answered, is_true, blocks, level)
        rows += [
            (family.labels[i], answer.labels[label], share[i], others[i])
            for i in np.flatnonzero(leans)
        ]
    found = pd.DataFrame(rows, columns=LEANING_COLUMNS)
    return found.iloc[np.argsort(found.others - found.share, kind="stable")].reset_index(drop=True)


def _truth_is(table: ErrorTable, truth: Coded, label: object) -> BoolArray:
    is_true = np.zeros(table.n_targets, dtype=bool)
    is_true[views.targets(table).codes] = truth.codes == truth.labels.get_indexer([label])[0]
    return is_true


def _leaning(
    given: FloatArray, answered: FloatArray, is_true: BoolArray, blocks: Blocks, tail: float
) -> tuple[FloatArray, FloatArray, BoolArray]:
    """For each family: its share of the label, the others' on the same targets, and if it leans."""
    rest = answered.sum(axis=1, keepdims=True) - answered
    is_shared = (answered > 0) & (rest > 0)
    own = is_shared * given / np.maximum(answered, 1)
    others = is_shared * (given.sum(axis=1, keepdims=True) - given) / np.maximum(rest, 1)
    share, others_share = (quotient(x.sum(axis=0), is_shared.sum(axis=0)) for x in (own, others))
    leans = share - others_share >= _LEAST_LEANING
    (false_gap, false_terms), (true_gap, true_terms) = (
        _ratio(
            blocks.sum((own - others) * rows[:, None]), blocks.sum(1.0 * is_shared * rows[:, None])
        )
        for rows in (~is_true, is_true)
    )
    leans &= _is_positive(false_gap, false_terms, blocks, tail)
    # A label that is never true, such as "unsure", has only the one comparison.
    if is_true.any():
        gap = true_gap + _TOLERATED_MISSES * false_gap
        leans &= _is_positive(gap, true_terms + _TOLERATED_MISSES * false_terms, blocks, tail)
    return share, others_share, leans


def _with_each_side(values: PairProducts, is_own: BoolArray, blocks: Blocks) -> list[FloatArray]:
    """By block, each member's products with its family, and with the rest."""
    members = values.sums[:, is_own]
    inside, outside = (
        blocks.sum(sparse.diags_array(values.sums @ (1.0 * side)) @ members)
        for side in (is_own, ~is_own)
    )
    return [inside - blocks.sum(values.squares[:, is_own]), outside]


def _ratio(numerator: FloatArray, denominator: FloatArray) -> tuple[FloatArray, FloatArray]:
    """The ratio of each column's totals, and each block's part in its error."""
    total = denominator.sum(axis=0)
    total = np.where(total > 1e-9, total, np.nan)
    ratio = numerator.sum(axis=0) / total
    return ratio, (numerator - ratio * denominator) / total


def _is_positive(estimate: FloatArray, terms: FloatArray, blocks: Blocks, tail: float) -> BoolArray:
    count = max(effective_clusters(blocks.sizes), 2)
    # Few blocks may carry a column's variance, and then it is itself uncertain (Satterthwaite).
    variance = np.sum(terms**2, axis=0)
    carrying = 3 * variance**2 / np.maximum(np.sum(terms**4, axis=0), 1e-300)
    freedom = np.where(variance > 0, np.minimum(count - 1, carrying), count - 1)
    margin = -special.stdtrit(freedom, tail) * np.sqrt(variance * count / (count - 1))
    return estimate > margin
