"""A fitted vote's held-out error and cost, with intervals, beside its rivals'."""

from dataclasses import replace
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import special

from corrtom._core.types import FloatArray, IntArray
from corrtom._intervals.limits import widened
from corrtom._intervals.resampling import Intervals, Resampling, design_effect, effective_clusters
from corrtom._labelling.corrected_intervals import rate_intervals
from corrtom._labelling.estimator import Estimator

PLAIN, MEAN, BEST, CONSTANT = "plain vote", "plain mean", "best reader", "constant"
# Decisions that a fit to fresh labels would change, for each that leaving out a fold changes.
_REFIT_CHANGES = 2.0
_COST_COLUMNS = {
    "estimate": "cost",
    "conf_low": "cost_low",
    "conf_high": "cost_high",
    "difference": "cost_difference",
    "difference_low": "cost_difference_low",
    "difference_high": "cost_difference_high",
}


# By case: a rival's own losses, and those of the one chosen without the case's fold.
Pair = tuple[FloatArray, FloatArray]


class Losses(NamedTuple):
    """By case; a tie counts at its expected value. NaN is a target that the team left."""

    fitted: FloatArray
    # The mean square of what the final fit changes in a target's loss.
    instability: float


class HeldOut(NamedTuple):
    """From fits that saw no truth of a target's cluster."""

    error: Losses
    # With a table of costs, as shares of the worst.
    cost: Losses | None
    # By target.
    probability: FloatArray
    fold: IntArray


class Rival(NamedTuple):
    rule: str
    error: Pair
    cost: Pair
    # How far being chosen lowers its mean loss.
    optimism: float = 0.0
    reader: Any = None
    label: Any = None
    cutoff: float = np.nan


class Contestants(NamedTuple):
    """The losses behind a vote's figures. `unit` is what the worst mistake costs."""

    estimator: Estimator
    held_out: HeldOut
    rivals: list[Rival]
    unit: float


class Scores(NamedTuple):
    fitted: dict[str, Any]
    rivals: pd.DataFrame
    notes: tuple[str, ...]

    @classmethod
    def of(
        cls, rivals: list[Rival], errors: pd.DataFrame, costs: pd.DataFrame, notes: tuple[str, ...]
    ) -> "Scores":
        """From two results of `compared`."""
        rows = errors.join(costs[list(_COST_COLUMNS)].rename(columns=_COST_COLUMNS))
        names = ["rule", "reader", "label", "cutoff"]
        named = pd.DataFrame(
            {x: pd.Series([getattr(y, x) for y in rivals], dtype=object) for x in names}
        )
        frame = named[names[:2]].join(rows[1:].reset_index(drop=True)).join(named[names[2:]])
        own = ["estimate", "conf_low", "conf_high", "cost", "cost_low", "cost_high"]
        fitted = {name: float(rows[name][0]) for name in own}
        return cls(fitted, frame.astype({"rule": str, "cutoff": float}), notes)


def scores(
    estimator: Estimator, held_out: HeldOut, rivals: list[Rival], unit: float, settings: Resampling
) -> Scores:
    """`unit` is what the worst mistake costs."""
    limits = _limits(estimator, held_out.error, [x.error for x in rivals], settings)
    errors = costs = compared(limits, rivals, highest=1)
    if held_out.cost is not None:
        losses = [x.cost for x in rivals]
        costs = compared(_limits(estimator, held_out.cost, losses, settings), rivals, highest=1)
    return Scores.of(rivals, errors, unit * costs, limits.notes)


def compared(limits: Intervals, rivals: list[Rival], highest: float) -> pd.DataFrame:
    """A row for the fitted vote and each rival, from limits for the losses and then the gaps.

    A rival's limits span its own losses, which flatter it, and those of each fold's choice.
    """
    own = np.append(0, 1 + 2 * np.arange(len(rivals)))
    chosen, optimism = own + (own > 0), np.array([0, *(x.optimism for x in rivals)])
    (estimate, gap), (low, gap_low), (high, gap_high) = (
        np.split(x, 2) for x in (limits.estimate, limits.low, limits.high)
    )
    columns = {
        "estimate": estimate[own],
        "conf_low": np.minimum(low[own], low[chosen]),
        "conf_high": np.maximum(high[own] + optimism, high[chosen]).clip(max=highest),
        "held_out": estimate[chosen],
        "difference": gap[own],
        "difference_low": np.minimum(gap_low[own] - optimism, gap_low[chosen]).clip(-highest),
        "difference_high": np.maximum(gap_high[own], gap_high[chosen]),
    }
    return pd.DataFrame(columns)


def _limits(
    estimator: Estimator, losses: Losses, rivals: list[Pair], settings: Resampling
) -> Intervals:
    """For each rule's mean loss, the fitted vote's first, and then for that less each rule's."""
    rules = [losses.fitted, *chain(*rivals)]
    columns = np.array(2 * rules).T
    np.subtract(columns[:, :1], columns[:, : len(rules)], out=columns[:, len(rules) :])
    limits = rate_intervals(estimator, columns, settings, np.repeat([0.0, -1.0], len(rules)))
    limits = widened_for_fit(limits, refit_margin(estimator, losses, settings.tail))
    return replace(limits, low=np.maximum(limits.low, -1), high=np.minimum(limits.high, 1))


def refit_margin(estimator: Estimator, losses: Losses, tail: float) -> float:
    """The folds' fits share their labels, so their errors vary more than independent ones would."""
    variance = _REFIT_CHANGES * losses.instability / worth_of_labels(estimator, losses.fitted)
    return float(special.ndtri(tail) * np.sqrt(variance))


def worth_of_labels(estimator: Estimator, losses: FloatArray) -> float:
    """The number of independent labels of equal weight that would measure this loss as well."""
    used = np.flatnonzero(~np.isnan(losses[: estimator.table.n_targets]))
    effect = design_effect(estimator.cluster[used], losses[used])
    return effective_clusters(estimator.accounts[0].weight[used]) / effect


def widened_for_fit(limits: Intervals, margin: float) -> Intervals:
    """The margin goes to the fitted vote's loss, which is first, and to its gaps from the others."""
    is_fitted = np.arange(len(limits.estimate) // 2) == 0
    margins = margin * np.append(is_fitted, ~is_fitted)
    low, high = widened(limits.estimate, limits.low, limits.high, margins)
    low[0] = max(low[0], 0)
    return replace(limits, low=low, high=high)
