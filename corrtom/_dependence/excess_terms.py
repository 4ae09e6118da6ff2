"""What `excess_test` counts: the joint failures of each model's samples, or of each pair."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from corrtom._core.bits import Words
from corrtom._core.exceptions import UnsupportedTable
from corrtom._core.types import FloatArray, IntArray
from corrtom._dependence import team_kernels as kernels
from corrtom._intervals.folds import folds
from corrtom._tables import views
from corrtom._tables.labels import Coded
from corrtom._tables.matrix import Answers
from corrtom._tables.table import ErrorTable
from corrtom._teams.pair_counts import PairCounts

MAX_READERS = 300
_BLOCKS = 64


@dataclass(frozen=True)
class Terms:
    # By reader, and each target's cluster: both in hash order.
    answers: Answers
    clusters: Coded
    n: int
    # model, model_b, reader, reader_b
    names: pd.DataFrame
    # Each reader's model, or the reader itself for pairs; and each term's two of those.
    unit: IntArray
    units_of_term: IntArray

    @classmethod
    def of(cls, table: ErrorTable, n: int, rng: np.random.Generator) -> "Terms":
        given = _by_source(table)
        answers, targets, sources = given.in_hash_order(views.targets(table).labels)
        clusters, has_copies = views.clusters(table).spread(targets), views.has_copies(table)
        if has_copies and not views.has_named_readers(table):
            answers, source_of_reader = answers.as_readers(rng)
            sources = sources[source_of_reader]
        answers.need_at_most("excess_test", MAX_READERS)
        answers.need_shared_targets("excess_test", 3)
        model = _model_of_source(table)
        if has_copies:
            tested = _testable_models(table, n)
            names = pd.DataFrame({"model": model.labels[tested]})
            names = names.assign(model_b=None, reader=None, reader_b=None)
            return cls(answers, clusters, n, names, model.codes[sources], np.c_[tested, tested])
        counts, readers = PairCounts.of(given, "excess_test"), given.labels
        a, b = counts.a, counts.b
        models = model.labels[model.codes] if len(model) == len(readers) else readers
        names = pd.DataFrame({"model": models[a], "model_b": models[b]})
        names = names.assign(reader=readers[a], reader_b=readers[b])
        pairs = np.argsort(sources)[np.c_[a, b]]
        return cls(answers, clusters, 2, names, np.arange(len(readers)), pairs)

    @cached_property
    def are_pairs(self) -> bool:
        return bool(np.ptp(self.units_of_term[0]))

    @cached_property
    def team(self) -> IntArray:
        """Where terms are models: each reader's term, or -1."""
        return pd.Index(self.units_of_term[:, 0]).get_indexer(self.unit)

    def blocks(self, rng: np.random.Generator) -> IntArray:
        return folds(self.clusters, _BLOCKS, rng)

    def packed(self, flags: IntArray) -> Words:
        answers = self.answers
        bits = np.zeros((answers.n_sources, -(-answers.n_targets // 64)), dtype=np.uint64)
        kernels.pack(answers.starts, answers.source, flags, bits)
        return bits

    @cached_property
    def wrong(self) -> Words:
        return self.packed(self.answers.wrong)

    @cached_property
    def asked(self) -> Words:
        return self.packed(self.answers.total)

    def failures(self, wrong: Words, groups: IntArray | None = None) -> FloatArray:
        """A row for each group of targets, by default one, and a column per term."""
        n_groups = 1 if groups is None else int(groups.max()) + 1
        groups = self._one_group if groups is None else groups
        found = np.zeros((n_groups, len(self.names)))
        if self.are_pairs:
            kernels.pair_failures(wrong, self.units_of_term, groups, found)
        else:
            kernels.team_failures(self._counts_by_team(wrong), *self._team_sizes, groups, found)
        return found

    def _counts_by_team(self, bits: Words) -> Any:
        counts = np.zeros((len(self.names), 64 * bits.shape[1]), dtype=np.int32)
        kernels.count_by_team(bits, self.team, counts)
        return counts

    @cached_property
    def _one_group(self) -> IntArray:
        return np.zeros(self.answers.n_targets, dtype=np.int64)

    @cached_property
    def _team_sizes(self) -> tuple[Any, FloatArray]:
        sizes = self._counts_by_team(self.asked)
        return sizes, special.comb(np.arange(sizes.max() + 1), self.n)


def _by_source(table: ErrorTable) -> Answers:
    """Counts by model say all that a model's samples do."""
    if not views.is_counts(table) or views.models(table) is None:
        return Answers.of_sources(table, "excess_test")
    cells = views.model_cells(table)
    # Checked here, since a huge count would be written out as readers.
    if (n_samples := pd.Series(cells.total).groupby(cells.source.codes).max().sum()) > MAX_READERS:
        raise UnsupportedTable(
            f"excess_test takes up to {MAX_READERS} readers, and these counts are of {n_samples:,} "
            "samples. Test fewer models at a time."
        )
    return Answers.of(*cells)


def _model_of_source(table: ErrorTable) -> Coded:
    """Without models, each source is its own."""
    sources, models = views.sources(table), views.models(table)
    assert sources is not None
    return (sources if models is None else models).spread(sources.first_rows())


def _testable_models(table: ErrorTable, n: int) -> IntArray:
    cells = views.model_cells(table)
    if len(cells.source) < 2:
        raise UnsupportedTable(
            "excess_test needs two or more models: with one, its blind spots cannot be told "
            "from hard targets."
        )
    if cells.total.max() < n:
        raise UnsupportedTable(
            f"No model has n={n} samples of one target; the most is {cells.total.max()}. Lower n."
        )
    return np.unique(cells.source.codes[cells.total >= n])
