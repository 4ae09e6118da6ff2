"""An error table as a sparse matrix, a row per target, for statistics that follow readers."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from corrtom._core.exceptions import UnsupportedTable
from corrtom._core.hashing import hashed, hashed_names, signatures
from corrtom._core.types import IntArray
from corrtom._core.wording import counted
from corrtom._tables import views
from corrtom._tables.labels import Coded
from corrtom._tables.table import ErrorTable

_BATCH_CELLS = 2_000_000


def batches(n_rows: int, width: float) -> list[slice]:
    """The rows in runs that bound memory, where working on one row takes `width` cells."""
    step = max(1, int(_BATCH_CELLS / width))
    return [slice(start, start + step) for start in range(0, n_rows, step)]


@dataclass(frozen=True)
class Answers:
    """Target t's entries are starts[t]:starts[t + 1], in order of their source."""

    starts: IntArray
    source: IntArray
    wrong: IntArray
    total: IntArray
    # Of the sources: readers or, where samples have no identity, models.
    labels: pd.Index

    @classmethod
    def of(cls, target: IntArray, source: Coded, wrong: Any, total: Any = None) -> "Answers":
        order = sparse.csr_array((np.arange(len(target)), (target, source.codes)))
        rows = order.data
        counts = np.ones(len(rows), np.int32) if total is None else total[rows].astype(np.int32)
        starts, columns = order.indptr.astype(np.int64), order.indices.astype(np.int32)
        return cls(starts, columns, wrong[rows].astype(np.int32), counts, source.labels)

    @classmethod
    def of_readers(cls, table: ErrorTable, purpose: str) -> "Answers":
        return cls.of(
            views.targets(table).codes, views.readers(table, purpose), views.errors(table)
        )

    @classmethod
    def of_sources(cls, table: ErrorTable, purpose: str) -> "Answers":
        """By reader where readers have names, and by model where they are its samples."""
        if not views.has_samples(table):
            return cls.of_readers(table, purpose)
        return cls.of(*views.model_cells(table))

    @property
    def n_targets(self) -> int:
        return len(self.starts) - 1

    @property
    def n_sources(self) -> int:
        return len(self.labels)

    @cached_property
    def target(self) -> IntArray:
        return np.repeat(np.arange(self.n_targets), np.diff(self.starts))

    def by_source(self, values: Any) -> Any:
        return np.bincount(self.source, values, self.n_sources)

    def by_target(self, values: Any) -> Any:
        return np.add.reduceat(values, self.starts[:-1])

    def matrix(self, values: Any) -> Any:
        """Sparse, or dense where most readers answered."""
        shape = (self.n_targets, self.n_sources)
        matrix = sparse.csr_array((values.astype(float), self.source, self.starts), shape)
        return matrix.toarray() if 4 * len(values) > shape[0] * shape[1] else matrix

    def in_hash_order(self, targets: pd.Index) -> tuple["Answers", IntArray, IntArray]:
        """Targets in order of their names' hashes, and sources in order of their errors' hashes.

        A random search or simulation that starts from these cannot depend on how a table was
        written. With them come the former positions of the targets, and of the sources.
        """
        names = hashed_names(targets)
        entries = hashed(names[self.target], self.wrong, self.total)
        rows = np.argsort(names)
        columns = np.argsort(signatures(self.source, entries, self.n_sources))
        source = Coded(np.argsort(columns)[self.source], self.labels[columns])
        return self.of(np.argsort(rows)[self.target], source, self.wrong, self.total), rows, columns

    def as_readers(self, rng: np.random.Generator) -> tuple["Answers", IntArray]:
        """Each source's answers, assigned at random to numbered readers; and each one's source."""
        entry = np.repeat(np.arange(len(self.total)), self.total)
        number = np.arange(len(entry)) - (np.cumsum(self.total) - self.total)[entry]
        is_wrong = (number < self.wrong[entry])[np.lexsort([rng.random(len(entry)), entry])]
        most = np.int64(self.total.max())
        reader, keys = pd.factorize(self.source[entry] * most + number, sort=True)
        source = keys // most
        return self.of(self.target[entry], Coded(reader, self.labels[source]), is_wrong), source

    def with_errors(self, wrong: Any) -> "Answers":
        return replace(self, wrong=wrong.astype(np.int32))

    def unpaired_notes(self) -> tuple[str, ...]:
        n_alone = int(np.count_nonzero(self.by_target(self.total) == 1))
        return (f"In no pair: {counted(n_alone, 'target')} with one answer.",) if n_alone else ()

    def need_shared_targets(self, purpose: str, n_sources: int = 2) -> None:
        if (most := np.diff(self.starts).max()) < n_sources:
            raise UnsupportedTable(
                f"{purpose} needs {n_sources} readers on one target, and no target has more than "
                f"{most}."
            )

    def need_at_most(self, purpose: str, n_sources: int) -> None:
        if self.n_sources > n_sources:
            raise UnsupportedTable(
                f"{purpose} takes up to {n_sources:,} readers, and the table has "
                f"{self.n_sources:,}. Keep some of them with query()."
            )
