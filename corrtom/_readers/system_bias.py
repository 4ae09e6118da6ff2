"""Which systems the readers overrate or underrate, for an equal truth."""

import numpy as np

from corrtom._core.types import FloatArray, IntArray
from corrtom._readers.system_means import Layout, gap_lows
from corrtom._readers.system_weights import Accounts

# Of the curve from truths to answers, which bends where the readers run out of scale.
_DEGREE = 3


def system_bias(
    layout: Layout, raw: FloatArray, truth: FloatArray, accounts: Accounts, tail: float
) -> IntArray:
    """By system: 1 if its answers are clearly above those of most others, and -1 if below.

    Noise in the truths flattens the fitted curve, so that good systems look favoured. A gap must
    therefore also show on the steeper line that equates the two spreads.
    """
    judged = np.flatnonzero(~np.isnan(raw[: len(truth)]))
    if not len(judged):
        return np.zeros(layout.n_systems, dtype=int)
    layout, raw, truth = layout.take(judged), raw[judged], truth[judged]
    accounts = accounts._replace(weights=[x.of_targets(judged) for x in accounts.weights])
    is_above = np.ones((layout.n_systems,) * 2, dtype=bool)
    for expected in _curve(raw, truth, accounts.weights[0].weight), _line(raw, truth, layout):
        excess = raw - expected
        excess = (excess - excess.min()) / max(np.ptp(excess), np.ptp(raw), 1e-9)
        is_above &= (
            gap_lows(accounts.means(layout, 0 * raw, excess), tail / layout.n_systems)[0] > 0
        )
    half = (np.count_nonzero(layout.sizes) - 1) / 2
    return np.asarray(1 * (is_above.sum(axis=1) > half) - (is_above.sum(axis=0) > half))


def _curve(raw: FloatArray, truth: FloatArray, weight: FloatArray) -> FloatArray:
    powers, root = np.vander(truth - 0.5, _DEGREE + 1), np.sqrt(weight)
    return powers @ np.linalg.lstsq(powers * root[:, None], raw * root, rcond=1e-9)[0]


def _line(raw: FloatArray, truth: FloatArray, layout: Layout) -> FloatArray:
    raw, centred = layout.centred(raw), layout.centred(truth)
    return np.sign(raw @ centred) * raw.std() / max(centred.std(), 1e-9) * truth
