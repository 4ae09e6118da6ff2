"""How many of each true label's targets a vote gets right."""

import numpy as np
import pandas as pd

from corrtom._core.types import FloatArray, IntArray
from corrtom._intervals.limits import widened
from corrtom._intervals.resampling import Resampling, design_effect
from corrtom._intervals.sums import Unseen
from corrtom._labelling.corrected_intervals import corrected_intervals
from corrtom._labelling.estimator import Estimator
from corrtom._tables.votes import table_votes

_COLUMNS = ["truth", "share", "recall", "conf_low", "conf_high", "plain_recall"]


def recalls(
    estimator: Estimator,
    common: IntArray,
    wrong: FloatArray,
    plain: FloatArray,
    settings: Resampling,
    margin: float = 0.0,
) -> pd.DataFrame:
    """A row for each common label that is some labelled target's truth, the commonest first.

    `margin` allows for refitting in the error over all targets. A label has fewer, so needs more.
    """
    shares, n_labelled = estimator.label_totals(), estimator.table.n_targets
    # As for any group that is defined by its truth, only labelled targets can belong to it.
    estimator = estimator.without_model()
    wrong, plain = wrong[:n_labelled, None], plain[:n_labelled, None]
    labels = np.intersect1d(common, estimator.truth[~np.isnan(wrong[:, 0])])
    if not len(labels):
        return no_recalls()
    is_true = (estimator.truth[:, None] == labels) & ~np.isnan(wrong)
    wrong, plain = np.where(is_true, [wrong, np.nan_to_num(plain, nan=1)], 0)
    sizes = [
        design_effect(estimator.cluster[own], x[own])
        for own, x in zip(is_true.T, wrong.T, strict=True)
    ]
    # Half a pseudo-cluster of each label is caught, and half missed.
    unseen = Unseen(caught=np.outer([1, 0], sizes), missed=np.outer([0, 1], sizes))
    losses = {"caught": is_true - wrong, "missed": wrong}
    found = corrected_intervals(
        estimator, losses, lambda t: [t.caught / (t.caught + t.missed)], settings, unseen
    )
    caught, missed = estimator.mean(is_true - plain), estimator.mean(plain)
    names = table_votes(estimator.table).labels[labels]
    share = shares[labels] / shares.sum()
    margins = margin / np.sqrt(np.maximum(share, 1 / n_labelled))
    limits = widened(found.estimate, found.low, found.high, margins)
    columns = names, share, found.estimate, *np.clip(limits, 0, 1)
    frame = pd.DataFrame(dict(zip(_COLUMNS, [*columns, caught / (caught + missed)], strict=True)))
    return frame.sort_values("share", ascending=False, kind="stable", ignore_index=True)


def no_recalls() -> pd.DataFrame:
    return pd.DataFrame(columns=_COLUMNS, dtype=float)
