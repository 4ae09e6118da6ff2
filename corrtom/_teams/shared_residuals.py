"""How much of readers' residuals is shared, once each reader's offset is removed."""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from corrtom._core.exceptions import UnsupportedTable
from corrtom._core.types import FloatArray, IntArray
from corrtom._intervals.resampling import Intervals, Resampling, design_effect
from corrtom._intervals.sums import Totals, Unseen
from corrtom._labelling.corrected_intervals import corrected_intervals
from corrtom._readers.scored import Scored, truth_ends, unseen_misses
from corrtom._tables.votes import table_votes


class Shared(NamedTuple):
    # The residuals' correlation; and the error of one reader, of their mean, and of endlessly many.
    limits: Intervals
    n_pairs: int
    # Those with two scores or more.
    n_targets: int


def shared_residuals(scored: Scored, settings: Resampling) -> Shared:
    """Each target gives a mean square, and a mean product of two readers' residuals."""
    estimator, target, m = scored.estimator, scored.target, len(scored.source)
    residual = scored.score - scored.truth
    residual = residual - scored.mean(residual)[scored.source.codes]
    size, total, squares = (
        np.bincount(target, x, estimator.n_targets) for x in (None, residual, residual**2)
    )
    is_used = size > 1
    if not is_used.any():
        raise UnsupportedTable(
            "kish_n_eff needs labelled targets with two or more scores; none has."
        )
    per_pair = is_used / np.maximum(size * (size - 1), 1)
    kept_square, kept_product, n_pairs = _kept(scored, size, per_pair)
    square = (size - 1) * per_pair * squares / kept_square
    product = per_pair * (total**2 - squares) / kept_product

    def figures(t: Totals) -> list[FloatArray]:
        one, shared = t.square / t.n, np.minimum(t.product, t.square) / t.n
        errors = np.sqrt(np.maximum([one, shared + (one - shared) / m, shared], 0))
        return [shared / np.where(one > 1e-20 * np.mean(scored.truth**2), one, np.nan), *errors]

    # An unseen cluster that fools every reader alike, and one on which they scatter.
    worst = max(product.max(), _unseen_miss(scored) ** 2)
    effect = design_effect(estimator.cluster[is_used], product[is_used])
    unseen = Unseen(effect, 1.0, square=[worst, np.max(square - product)], product=[worst, 0.0])
    losses = {"square": square, "product": product}
    limits = corrected_intervals(estimator, losses, figures, settings, unseen, is_used=is_used)
    return Shared(limits, n_pairs, int(is_used.sum()))


def _kept(scored: Scored, size: IntArray, per_pair: FloatArray) -> tuple[float, float, int]:
    """The shares of a square and of a product that survive fitting the offsets; and the pairs."""
    cells = (scored.target, scored.source.codes)
    asked = sparse.csr_array((np.ones(len(scored.target)), cells), (len(size), len(scored.source)))
    own = sparse.diags_array(1 / asked.sum(axis=0))
    shared, weight = (
        sparse.triu(x, 1) for x in (asked.T @ asked, asked.T @ (asked * per_pair[:, None]))
    )
    n_used = np.count_nonzero(per_pair)
    lost = (per_pair * (size - 1)) @ (asked @ own.diagonal()) / n_used
    regained = 2 * (own @ shared @ own).multiply(weight).sum() / n_used
    if 1 - 2 * lost + regained < 0.25:
        raise UnsupportedTable(
            "kish_n_eff removes each reader's offset, and these readers have too few labelled "
            "scores to tell an offset from an error."
        )
    return float(1 - lost), float(1 - 2 * lost + regained), int(shared.nnz)


def _unseen_miss(scored: Scored) -> float:
    if scored.n_passed_over:
        return float(np.ptp(truth_ends(table_votes(scored.estimator.table), True)))
    return float(unseen_misses(scored).max())
