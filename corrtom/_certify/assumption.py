"""Checks of the gates' assumption, that a module's errors cost what errors placed at random do."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from corrtom._certify.answers import ERRORS_ONLY
from corrtom._certify.expansion import DroppedOrders, Expansion, products
from corrtom._certify.gains import Extremes, Gains
from corrtom._certify.module_errors import ModuleErrors
from corrtom._certify.replays import Replays
from corrtom._certify.simulator import is_clearly_positive
from corrtom._core.conclusions import Conclusion
from corrtom._core.exceptions import notes_only
from corrtom._core.types import FloatArray, IntArray
from corrtom._core.wording import number, percent, quoted
from corrtom._intervals.resampling import FEW_CLUSTERS, Resampling, intervals
from corrtom._intervals.verdicts import verdict_of


def overturning_cost(benefit: float) -> float:
    """Errors cost 1 - benefit, so this many times their cost breaks even."""
    return math.inf if benefit >= 1 else 1 / (1 - benefit)


def assumption_text(benefit: float) -> str:
    """What a verdict from errors replayed on other episodes rests on."""
    text = (
        "This assumes that the module's errors cost what errors placed at random do. They do not if "
        "it misses more than it false-alarms, or errs most when the stakes are high."
    )
    if benefit < 1:
        text += f" At {number(overturning_cost(benefit))} times that cost, acting breaks even."
    return f"{text} {ERRORS_ONLY} certify needs neither assumption."


@dataclass(frozen=True)
class Direction:
    """The error rates under one truth that clearly differ from the rates under all truths.

    Injection spreads a belief's errors evenly over its truths. If all the cost lies under one of
    them, real errors cost `ratio` times as much: the rate there over the overall rate.
    """

    # Columns: subject, truth, rate, overall, ratio.
    cells: pd.DataFrame | None

    @classmethod
    def of(cls, module: ModuleErrors, beliefs: tuple[str, ...], tail: float) -> "Direction":
        if module.truths is None:
            return cls(None)
        cells = _cells(module, beliefs)
        wrong, total = cells[["wrong", "total"]].to_numpy().T / module.design_effect
        right, overall = total - wrong, cells.overall.to_numpy()
        # Binomial tails, at a level shared among the cells.
        as_high = np.where(wrong > 0, special.betainc(wrong, right + 1, overall), 1)
        as_low = np.where(right > 0, special.betaincc(wrong + 1, right, overall), 1)
        clear = cells[np.minimum(as_high, as_low) < tail / max(1, len(cells))]
        return cls(clear.assign(ratio=clear.rate / clear.overall))

    def objection(self, low: float, high: float) -> str | None:
        """Why an interval that is clear of zero gives no verdict, if these rates could move it there."""
        if self.cells is None or self.cells.empty:
            return None
        if low > 0:
            cell = self.cells.loc[self.cells.ratio.idxmax()]
            could_overturn = cell.ratio >= overturning_cost(low)
        else:
            cell = self.cells.loc[self.cells.ratio.idxmin()]
            could_overturn = high < 0 and cell.ratio <= overturning_cost(high)
        if not could_overturn:
            return None
        return Conclusion(
            "gate.errors_follow_truth",
            f"The module's errors follow the truth: {cell.subject} wrong {percent(cell.rate)} of the "
            f"time when it is {quoted(cell.truth)}, and {percent(cell.overall)} overall. If such "
            "errors differ in cost from the rest, as misses and false alarms do, that could change "
            "the benefit's sign. Use certify, which plays each error on its own episode.",
        )


def _cells(module: ModuleErrors, beliefs: tuple[str, ...]) -> pd.DataFrame:
    """A row for each belief and truth; and for each truth, with the beliefs pooled."""
    assert module.truths is not None
    is_known, n_labels = ~module.truths.blank, len(module.truths)
    cell = (np.arange(len(beliefs)) * n_labels + module.truths.codes)[is_known]

    def by_cell(values: Any) -> FloatArray:
        weights = np.broadcast_to(values, is_known.shape)[is_known]
        apart = np.bincount(cell, weights, len(beliefs) * n_labels).reshape(len(beliefs), n_labels)
        return np.vstack([apart, apart.sum(axis=0)])

    total, wrong, expected = map(by_cell, (1, module.wrong, module.wrong.mean(axis=0)))
    subject, truth = used = np.nonzero(total)
    subjects = np.array([*(f"{quoted(name)} is" for name in beliefs), "its beliefs are"])
    return pd.DataFrame(
        {
            "subject": subjects[subject],
            "truth": module.truths.labels[truth],
            "wrong": wrong[used],
            "total": total[used],
            "rate": wrong[used] / total[used],
            "overall": expected[used] / total[used],
        }
    )


@dataclass(frozen=True)
class OwnEpisodes:
    """The benefit on the episodes that the module and the replays share; NaN if they are too few."""

    n_shared: int
    estimate: float = math.nan
    low: float = math.nan
    high: float = math.nan
    # Whether the two are mostly the same episodes, rather than overlapping a little.
    is_matched: bool = False

    @classmethod
    def of(
        cls,
        module: ModuleErrors,
        expansion: Expansion,
        dropped: DroppedOrders,
        extremes: Extremes,
        settings: Resampling,
    ) -> "OwnEpisodes":
        replays = expansion.replays
        positions = _positions(module, replays)
        rows = np.flatnonzero(positions >= 0)
        positions = positions[rows]
        clusters = pd.factorize(module.clusters[rows])[0]
        stakes = replays._stakes[positions]
        if len(rows) < FEW_CLUSTERS or not is_clearly_positive(stakes):
            return cls(len(rows))
        kept = products(module.wrong[rows], expansion.sets).multiply(expansion.terms[positions])
        played = replays._losses_of(positions, module.wrong[rows])
        losses = np.where(np.isnan(played), kept.sum(axis=1), played)
        losses += dropped.own_residuals(module.distinct()[1][rows], positions, np.isnan(played))
        sums = Gains(stakes + losses, stakes, clusters).sums(
            extremes.lowest, is_bound=extremes.is_bound
        )
        with notes_only():
            limits = intervals(sums, settings)
        sizes = len(module.wrong), replays.n_episodes
        is_matched = sizes[0] == sizes[1] if module.is_bare else 2 * len(rows) >= min(sizes)
        estimate, low, high = limits.fields().values()
        return cls(len(rows), estimate, low, high, is_matched)

    def excludes(self, benefit: float) -> bool:
        return benefit < self.low or benefit > self.high

    def withholds(self, verdict: str, benefit: float) -> bool:
        """Matched episodes must bear the verdict out; a small overlap must only not contradict it.

        A check that had to prove the assumption false would pass every violation that it is too
        noisy to see, and near break-even those decide the verdict.
        """
        if math.isnan(self.low) or verdict_of(self.low, self.high) == verdict:
            return False
        return self.is_matched or self.excludes(benefit)


def _positions(module: ModuleErrors, replays: Replays) -> IntArray:
    """Where each of the module's episodes is among the replays', or -1."""
    if module.is_bare and len(module.wrong) == replays.n_episodes:
        labels = replays._episode.labels
        # Numbered from 0, the rows keep their episodes however the replays' file was sorted.
        if set(labels) != set(module.episodes):
            return np.arange(replays.n_episodes)
    return replays._episode.labels.get_indexer(module.episodes)
