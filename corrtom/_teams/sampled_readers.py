"""Intervals for a population of readers, of which the table's are a random sample.

A jackknife over readers measures how much the estimate would vary with another sample of them. That
is added to each side of the interval for fixed readers, in quadrature and on a log scale.
"""

from dataclasses import replace

import numpy as np
from scipy import special

from corrtom._core.exceptions import UnsupportedTable, unreliable
from corrtom._core.progress import progress
from corrtom._core.types import BoolArray, FloatArray, IntArray
from corrtom._intervals.limits import student_quantile, widened
from corrtom._intervals.resampling import Intervals, effective_clusters
from corrtom._tables import views
from corrtom._teams.team_sums import ERROR_RATE, INDEPENDENT, JOINT, N_EFF, RATIO, Teams

# More readers than this are left out in as many groups.
_MAX_GROUPS = 30
_FEW_READERS = 10


def sampled_unit(teams: Teams) -> str:
    return "model" if teams.is_mixed or views.has_samples(teams.table) else "reader"


def with_sampled_readers(
    limits: Intervals, teams: Teams, baseline: str, statistics: tuple[int, ...], tail: float
) -> Intervals:
    unit, group = sampled_unit(teams), _groups(teams)
    if teams.has_repeats and not group.any():
        # One model's samples are drawn afresh for each target, so the interval has them already.
        return limits
    whole = teams.sums(baseline).estimates()
    left_out = np.array(
        [
            _without(teams, group != g).sums(baseline).estimates()
            for g in progress(range(group.max() + 1), "Leaving out readers")
        ]
    )
    count = max(effective_clusters(np.bincount(group).astype(float)), 2)
    counts = np.full(3, count)
    # The ratio turns on the spread of the readers' rates too, and its tails are heavier for that.
    counts[RATIO] -= 1
    low, high = limits.low.copy(), limits.high.copy()
    with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
        margins = student_quantile(counts, tail) * _standard_errors(whole, left_out, baseline)
        for place, statistic in enumerate(statistics):
            scale, back = (special.logit, special.expit) if statistic == JOINT else (np.log, np.exp)
            fixed = scale([limits.estimate[place], low[place], high[place]])
            if np.isfinite(fixed[0]):
                bias = _bias(scale(whole[statistic]), scale(left_out[:, statistic]))
                low[place], high[place] = back(_widened(fixed, margins[statistic], bias))
    notes = limits.notes
    if count < _FEW_READERS - 0.5:
        message = f"With about {count:.0f} {unit}s to stand for all, the interval is rough."
        notes += (unreliable(message),)
    return replace(limits, low=low, high=high, notes=notes, replicates=None)


def _groups(teams: Teams) -> IntArray:
    """Each row's group. Taking the busiest readers first keeps the groups alike in size."""
    table = teams.table
    is_model = sampled_unit(teams) == "model"
    units = views.models(table) if is_model else views.readers(table, "readers='sampled'")
    assert units is not None
    rank = np.argsort(np.lexsort([views.error_signatures(table, units), -np.bincount(units.codes)]))
    return (rank % _MAX_GROUPS)[units.codes]


def _standard_errors(whole: FloatArray, left_out: FloatArray, baseline: str) -> FloatArray:
    """Those of logit(joint), ln(ratio) and ln(n_eff), by the delta method.

    The logarithms of the jackknife's own values would be infinite wherever one reader has a part
    in every failure.
    """
    # n_eff is the same function of the error rate as of its power, which may underflow.
    base = ERROR_RATE if baseline == "pooled" else INDEPENDENT
    relative = left_out / whole
    changes = np.empty((3, len(left_out)))
    changes[JOINT] = relative[:, JOINT] / (1 - whole[JOINT])
    changes[RATIO] = relative[:, JOINT] - relative[:, INDEPENDENT]
    changes[N_EFF] = relative[:, JOINT] / np.log(whole[JOINT])
    changes[N_EFF] -= relative[:, base] / np.log(whole[base])
    return np.nan_to_num(np.sqrt((len(left_out) - 1) * changes.var(axis=1)))


def _bias(whole: float, left_out: FloatArray) -> float:
    """Teams have distinct members and the pooled baseline does not, which matters with few."""
    bias = float((len(left_out) - 1) * (left_out.mean() - whole))
    return bias if np.isfinite(bias) else 0.0


def _without(teams: Teams, is_kept: BoolArray) -> Teams:
    rule = teams.rule
    try:
        table = views.of_rows(teams.table, np.flatnonzero(is_kept))
        return Teams.checked(table, rule.n, rule.fails, teams.kind)
    except UnsupportedTable:
        unit = sampled_unit(teams)
        raise UnsupportedTable(
            f"readers='sampled' leaves out each {unit} in turn, and without one of them no target "
            f"has enough for a team of {rule.n}. Lower n, or add {unit}s."
        ) from None


def _widened(fixed: FloatArray, margin: float, bias: float) -> FloatArray:
    """Limits that hold whether or not the bias is real, from an estimate and its fixed limits."""
    estimate, low, high = fixed
    low, high = widened(estimate, low, high, margin)
    return np.array([low - max(bias, 0), high - min(bias, 0)])
