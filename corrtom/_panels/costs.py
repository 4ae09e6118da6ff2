"""What wrong decisions cost: one amount for all, or a table by truth and decision."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse

from corrtom._core import checks
from corrtom._core.exceptions import InputError
from corrtom._core.types import BoolArray, FloatArray, IntArray
from corrtom._core.wording import listing, quoted
from corrtom._tables.labels import Coded, answer_label
from corrtom._tables.numbers import finite_column


class CostTable(NamedTuple):
    """A user's table of costs, for codes into `labels`. Amounts are shares of the `worst`."""

    costs: pd.DataFrame
    labels: pd.Index
    worst: float

    @classmethod
    def checked(cls, costs: pd.DataFrame, labels: pd.Index, truths: IntArray) -> "CostTable":
        """Each of these truths needs a row, and a column too, since it may be decided."""
        worst = mistake_costs(labels, truths, truths, np.ones(len(truths), bool), costs)[1]
        if not worst:
            raise InputError("Every cost in the table is 0, so no decision is better than another.")
        return cls(costs, labels, worst)

    def of(self, truth: Any, decision: Any) -> FloatArray:
        """For arrays that broadcast together. A code of -1 is any other truth, or a blank."""
        truth, decision = np.broadcast_arrays(truth, decision)
        is_seen = np.zeros(truth.size, dtype=bool)
        cost = mistake_costs(self.labels, truth.ravel(), decision.ravel(), is_seen, self.costs)[0]
        is_right = (truth == decision) & (truth >= 0)
        return np.where(is_right, 0, cost.reshape(truth.shape) / self.worst)

    def expected(self, truth: IntArray, chances: sparse.csr_array) -> FloatArray:
        """For each truth, from a row with the chance of each decision. What it lacks is a blank."""
        cells = chances.tocoo()
        blank = self.of(truth, -1)
        saved = cells.data * (blank[cells.row] - self.of(truth[cells.row], cells.col))
        return np.maximum(blank - np.bincount(cells.row, saved, len(truth)), 0)


def mistake_costs(
    labels: pd.Index | None, truth: IntArray, decision: IntArray, is_seen: BoolArray, costs: Any
) -> tuple[FloatArray, float]:
    """What each of these wrong decisions costs, from codes into `labels`; and the most that any could.

    The most is over the whole table of costs, since the costliest truth may be too rare to be seen.
    A blank decision, or a label that only a supposed case has, costs the most that it could.
    """
    if not isinstance(costs, pd.DataFrame):
        cost = checks.finite_number("costs", costs, 0)
        return np.full(len(truth), cost), cost
    if labels is None:
        raise InputError("A table of costs needs every answer's label: pass answer= and truth=.")
    values, truths, decisions = _checked(costs)
    values = np.vstack([values, values.max(axis=0)])
    values = np.column_stack([values, values.max(axis=1)])
    row = _places(truths, Coded(truth, labels), is_seen, "row for the truth")
    column = _places(decisions, Coded(decision, labels), is_seen, "column for the decision")
    return values[row, column], float(values.max())


def _checked(costs: pd.DataFrame) -> tuple[FloatArray, pd.Index, pd.Index]:
    if costs.empty:
        raise InputError(
            "The table of costs is empty: give a row per truth and a column per decision."
        )
    values = np.column_stack([finite_column(column) for _, column in costs.items()])
    truths, decisions = (pd.Index(map(answer_label, axis), dtype=object) for axis in costs.axes)
    if truths.has_duplicates or decisions.has_duplicates:
        raise InputError("The table of costs lists a label twice.")
    is_right = truths.to_numpy()[:, None] == decisions.to_numpy()
    for row, column in np.argwhere((values < 0) | (is_right & (values != 0))):
        raise InputError(
            f"Deciding {quoted(decisions[column])} when the truth is {quoted(truths[row])} costs "
            f"{values[row, column]:g}. A cost cannot be negative, and a right decision costs 0."
        )
    return values, truths, decisions


def _places(given: pd.Index, used: Coded, is_seen: BoolArray, part: str) -> IntArray:
    places = used.codes_in(given)
    if (lacking := np.unique(used.codes[(places < 0) & is_seen & ~used.blank])).size:
        raise InputError(f"The table of costs has no {part} {listing(used.labels[lacking])}.")
    return places
