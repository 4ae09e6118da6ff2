"""`plot`: the picture that goes with each kind of result."""

from collections.abc import Callable
from typing import Any

import pandas as pd

from corrtom._core.exceptions import InputError
from corrtom._core.results import Result
from corrtom._display.pictures import benefits, causes, rankings, readers, teams
from corrtom._display.pictures.marks import finish

# By the name of the result's class.
_DRAWERS: dict[str, Callable[[Any, Any, str | None], None]] = {
    "Accuracy": readers.accuracies,
    "AccuracyCurve": teams.bands,
    "Agreement": readers.leanings,
    "BenefitCurve": benefits.benefit,
    "Certification": benefits.repairs,
    "DataFrame": rankings.groups,
    "ExcessTest": causes.excess,
    "Families": causes.families,
    "FittedVote": readers.weights,
    "Frontier": teams.error_by_price,
    "Gate": benefits.gate_terms,
    "Leaderboard": rankings.board,
    "Pairwise": causes.pairs,
    "PassAtK": teams.passing,
    "Prevalence": readers.true_shares,
    "RedundancyCurve": teams.redundancy,
    "Thm2Check": benefits.theorem2,
}


def plot(result: Result | pd.DataFrame, *, ax: Any = None, label: str | None = None) -> Any:
    """Draw a result on matplotlib axes, new ones by default.

    Parameters
    ----------
    result
        That of `accuracy`, `accuracy_curve`, `agreement`, `benefit_curve`, `certify`,
        `excess_test`, `families`, `fit_vote`, `frontier`, `gate`, `leaderboard`, `pairwise`,
        `pass_at_k`, `prevalence`, `redundancy_curve` or `thm2_check`; or the frame that `by` gives.
    ax
        Curves drawn on the same axes each get their own colour and marker.
    label
        A curve's name in the legend; otherwise the title.

    Returns
    -------
    The axes.
    """
    if (kind := type(result).__name__) not in _DRAWERS:
        raise InputError(f"plot takes a result of these kinds: {', '.join(_DRAWERS)}; got {kind}.")
    if ax is None:
        from matplotlib import pyplot

        ax = pyplot.subplots(figsize=(6.4, 4.4), layout="constrained")[1]
    _DRAWERS[kind](result, ax, label)
    finish(ax)
    return ax
