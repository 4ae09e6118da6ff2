"""A statistic as a formula in a few totals per cluster: the form that every interval takes."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from types import SimpleNamespace
from typing import Any

import numpy as np
from scipy import sparse

from corrtom._core.types import FloatArray, IntArray

_FEW_COLUMNS = 8
# Totals by name, with a row per replicate. `n` counts the targets.
Totals = SimpleNamespace


class Unseen:
    """Pseudo-clusters, which stand for outcomes that a sample can lack.

    Each has `size` like targets, and the prior weight `weight`. A target's value in a column is
    one number, a list by pseudo-cluster or, for a block, a matrix. It is 0 where not given.
    """

    def __init__(self, size: Any = 1.0, weight: float = 0.5, **values: Any) -> None:
        self.size, self.weight, self.values = size, weight, {"n": 1.0, **values}

    def targets(self) -> list[dict[str, Any]]:
        """A target of each pseudo-cluster."""
        n_rows = max(len(x) for x in self.values.values() if np.ndim(x))
        columns = {name: np.asarray(x) for name, x in self.values.items()}
        return [
            {name: x[row % len(x)] if x.ndim else x for name, x in columns.items()}
            for row in range(n_rows)
        ]

    def totals(self, widths: Mapping[str, int]) -> FloatArray:
        size, *blocks = (
            np.reshape(x, (-1, 1)) if np.ndim(x) < 2 else x
            for x in (self.size, *(self.values.get(name, 0.0) for name in widths))
        )
        n_rows = max(map(len, [size, *blocks]))
        shapes = [(n_rows, width) for width in widths.values()]
        return size * np.hstack(list(map(np.broadcast_to, blocks, shapes)), dtype=float)


@dataclass(frozen=True)
class Sums:
    """Statistics as a function of column totals. Make one with `Sums.by_cluster`."""

    # A row per cluster, dense or sparse. The first column counts the cluster's targets.
    totals: Any
    # From (replicates, columns) to (replicates, statistics).
    evaluate: Callable[[FloatArray], FloatArray]
    # Sets of pseudo-clusters, each a (rows, columns) array and the prior weight of one row.
    priors: tuple[tuple[FloatArray, float], ...] = ()

    @classmethod
    def by_cluster(
        cls,
        clusters: IntArray | None,
        columns: Mapping[str, Any],
        formula: Callable[[Totals], Sequence[FloatArray]],
        *unseen: Unseen,
    ) -> "Sums":
        """From columns with a row per target: vectors, or dense or sparse blocks of like columns.

        With no `clusters` each row is one, and a column `n` may give its number of targets.
        """
        columns = {"n": np.ones(next(iter(columns.values())).shape[0]), **columns}
        widths = {name: 1 if x.ndim == 1 else x.shape[1] for name, x in columns.items()}
        places = {
            name: end - 1 if columns[name].ndim == 1 else slice(end - width, end)
            for (name, width), end in zip(
                widths.items(), np.cumsum([*widths.values()]), strict=True
            )
        }

        def evaluate(sums: FloatArray) -> FloatArray:
            named = Totals(**{name: sums[:, place] for name, place in places.items()})
            return np.column_stack(formula(named))

        rows = _side_by_side(list(columns.values()))
        totals = rows if clusters is None else summed(clusters, rows)
        return cls(totals, evaluate, tuple((x.totals(widths), x.weight) for x in unseen))

    def estimates(self) -> FloatArray:
        return self.at(np.asarray(self.totals.sum(axis=0)).reshape(1, -1))[0]

    def only(self, *statistics: int) -> "Sums":
        return Sums(self.totals, lambda sums: self.evaluate(sums)[:, statistics], self.priors)

    def at(self, totals: FloatArray) -> FloatArray:
        with np.errstate(divide="ignore", invalid="ignore"):
            return self.evaluate(totals)


def summed(groups: IntArray, rows: Any) -> Any:
    """The rows of a dense or sparse matrix, added up by group."""
    positions = np.arange(len(groups))
    if np.array_equal(groups, positions):
        return rows
    if not sparse.issparse(rows) and 0 < rows.shape[1] <= _FEW_COLUMNS:
        return np.array([np.bincount(groups, column) for column in rows.T]).T
    return sparse.csr_array((np.ones(len(groups)), (groups, positions))) @ rows


def _side_by_side(columns: Sequence[Any]) -> Any:
    if not any(map(sparse.issparse, columns)):
        # Stacked as rows and turned, so that each column is contiguous.
        return np.vstack([np.transpose(column) for column in columns], dtype=float).T
    blocks = [np.reshape(x, (-1, 1)) if np.ndim(x) == 1 else x for x in columns]
    return sparse.hstack([sparse.csr_array(block, dtype=float) for block in blocks], format="csr")
