"""Limits in closed form."""

from typing import Any

import numpy as np
from scipy import special

from corrtom._core.types import FloatArray


def beta_quantile(mean: Any, size: Any, level: Any) -> FloatArray:
    """Of the beta law with this mean, whose two shapes add up to `size`."""
    return special.betaincinv(mean * size, (1 - mean) * size, level)


def student_quantile(n_clusters: Any, tail: Any) -> FloatArray:
    """The standard errors that leave `tail` beyond, if they were estimated from so many clusters."""
    return -special.stdtrit(np.maximum(n_clusters - 1, 1), tail)


def widened(estimate: Any, low: Any, high: Any, margin: Any) -> tuple[FloatArray, FloatArray]:
    """Limits that also allow for the margin of an independent source of error."""
    return estimate - np.hypot(estimate - low, margin), estimate + np.hypot(high - estimate, margin)
