"""Figures for several systems, the differences between them, and the ranks that follow."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse

from corrtom._core.exceptions import UnsupportedTable, unreliable
from corrtom._core.types import FloatArray, IntArray

MOST_SYSTEMS = 500
# To lack more than this share of the targets draws a warning, and not only a note.
_MATERIAL_GAP = 0.1
# A matrix that is fuller than this is multiplied faster as a dense one.
_DENSE = 0.2


class Gaps(NamedTuple):
    """Systems by systems: the row's figure less the column's. NaN where they cannot be compared.

    An upper limit is minus the lower limit of the opposite gap.
    """

    estimate: FloatArray
    low: FloatArray
    # Lower limits that hold for all pairs together.
    joint_low: FloatArray

    def turned(self) -> "Gaps":
        """The column's figure less the row's."""
        return Gaps(*(matrix.T for matrix in self))

    def ranks(self) -> tuple[IntArray, IntArray]:
        """The best and the worst rank that each system may have, the highest figure being first."""
        is_above = self.joint_low > 0
        return 1 + is_above.sum(axis=0), len(is_above) - is_above.sum(axis=1)


class Evidence(NamedTuple):
    """What the gap between two systems rests on."""

    # For each of them.
    n_labels: float
    n_all: float
    # The part of the gap's variance that is the predictions', and so falls only with new targets.
    lasting_variance: float


@dataclass(frozen=True)
class Standings:
    # system, estimate, conf_low, conf_high, answered, labels_low, labels_high, n_targets
    rows: pd.DataFrame
    gaps: Gaps
    # What the rows are sorted by; NaN where nothing is known.
    merit: FloatArray
    # "reader", "model" or "system".
    by: str
    term: str
    n_clusters: int
    evidence: Callable[[int, int], Evidence]
    notes: tuple[str, ...]
    # By system: 1 where the readers clearly overrate it, and -1 where they underrate it.
    bias: IntArray
    # Whether some raw figure lies off the truths' scale.
    is_raw_apart: bool = False


def crossed(first: sparse.csr_array, second: sparse.csr_array) -> FloatArray:
    """For each column of the first and each of the second, the total of their products."""
    if second.nnz < _DENSE * np.prod(second.shape):
        return np.asarray((first.T @ second).toarray())
    return np.asarray(first.toarray().T @ second.toarray())


def gap_note(message: str, presence: float) -> str:
    return unreliable(message) if presence < 1 - _MATERIAL_GAP else message


def joint_tail(tail: float, n_systems: int) -> float:
    """Bonferroni's share for each pair."""
    return tail / (n_systems * (n_systems - 1) / 2)


def check_count(count: int, noun: str) -> None:
    if not 2 <= count <= MOST_SYSTEMS:
        raise UnsupportedTable(
            f"A leaderboard ranks from 2 to {MOST_SYSTEMS} {noun}s, and this table has {count:,}. "
            + ("Choose some with a query." if count > 1 else "Name what to rank with system=.")
        )
