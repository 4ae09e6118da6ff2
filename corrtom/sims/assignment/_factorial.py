"""Which features of task assignment make the knee: a 2^4 factorial with Shapley values."""

import math
from typing import Any

import numpy as np
import pandas as pd

from corrtom._certify.curves import Sweep, benefit_curve
from corrtom._core.results import Result
from corrtom._core.types import FloatArray, Seed
from corrtom._core.wording import paragraph, table_text
from corrtom._intervals.resampling import Resampling, intervals
from corrtom._intervals.sums import Sums, Totals
from corrtom._theory.patterns import as_flags
from corrtom.sims.assignment._game import Assignment

FEATURES = ("self_organisation", "ejection", "welfare_decay", "social_needs")
_ACCURACIES = (0, 0.25, 0.5, 0.75)
_CELLS = as_flags(np.arange(1 << len(FEATURES)), len(FEATURES))


class KneeFactorial(Result):
    """The result of `knee_factorial`."""

    _glance = "depth n_episodes confidence_level n_resamples"

    depth: float
    # A row per feature: its Shapley value, and its share of the depth with an interval.
    shapley: pd.DataFrame
    # A row per combination of features, with the knee's depth.
    cells: pd.DataFrame
    n_episodes: int
    confidence_level: float
    n_resamples: int

    def _tidy(self) -> pd.DataFrame:
        return self.shapley

    def _text(self) -> list[str]:
        meaning = (
            f"With every feature, acting can cost up to {self.depth:.2f} times what the informed "
            "policy gains. The estimate is each feature's share of that."
        )
        return [
            "What makes the knee in task assignment",
            table_text(self.shapley),
            paragraph(meaning),
        ]


def knee_factorial(
    *,
    episodes: Any = 500,
    n_jobs: int | None = None,
    n_resamples: int = 2000,
    confidence_level: float = 0.95,
    rng: Seed = None,
) -> KneeFactorial:
    """Share the knee's depth among four features of `Assignment`, by their Shapley values.

    The depth is how far below zero the benefit goes under uniform errors. Every combination of
    self-organisation, ejection (harm 1 against 0), welfare decay and social needs is played, on the
    same episodes with the same errors.

    Parameters
    ----------
    episodes
        How many are played for each combination.

    Returns
    -------
    KneeFactorial
        `depth` with every feature, `cells` with each combination's, and `shapley` (also its `tidy`)
        with each feature's value and share.

    References
    ----------
    Beaumaster and Schrater (2026), section 6.1.
    """
    settings = Resampling.checked(n_resamples, confidence_level, rng)
    options = {"episodes": episodes, "n_jobs": n_jobs, "rng": int(settings.rng.integers(2**32))}
    return from_sweeps(sweeps(**options), settings)


def sweeps(**options: Any) -> list[Sweep]:
    """A sweep for each combination of features."""
    teams = [
        Assignment(float(ejects), "uniform", own, *rest) for own, ejects, *rest in _CELLS.tolist()
    ]
    return [benefit_curve(team, _ACCURACIES, n_resamples=10, **options)._sweep for team in teams]


def _depths(totals: Totals) -> FloatArray:
    """`stakes` has a column per cell, and `gains` one per cell and accuracy."""
    lowest = totals.gains.reshape(*totals.stakes.shape, -1).min(axis=2)
    return np.maximum(0, -lowest / totals.stakes)


def _shares(totals: Totals) -> list[FloatArray]:
    values = _depths(totals) @ shapley_weights()
    return [values / values.sum(axis=1, keepdims=True)]


def from_sweeps(cells: list[Sweep], settings: Resampling) -> KneeFactorial:
    played = {
        "stakes": np.column_stack([cell.stakes for cell in cells]),
        "gains": np.hstack([cell.gains for cell in cells]),
    }
    limits = intervals(Sums.by_cluster(None, played, _shares), settings)
    depth = Sums.by_cluster(None, played, lambda totals: [_depths(totals)]).estimates()
    columns = {"estimate": limits.estimate, "conf_low": limits.low, "conf_high": limits.high}
    return KneeFactorial(
        depth=float(depth[-1]),
        shapley=pd.DataFrame(
            {"feature": FEATURES, "shapley": depth @ shapley_weights(), **columns}
        ),
        cells=pd.DataFrame(_CELLS, columns=FEATURES).assign(depth=depth),
        n_episodes=len(cells[0].stakes),
        **settings.fields(),
        notes=limits.notes,
    )


def shapley_weights() -> FloatArray:
    """Cells by features: a cell counts for the features that it has, and against the others."""
    others = _CELLS.sum(axis=1, keepdims=True) - _CELLS
    ways = np.vectorize(math.comb)(len(FEATURES) - 1, others)
    return np.where(_CELLS, 1, -1) / (len(FEATURES) * ways)
