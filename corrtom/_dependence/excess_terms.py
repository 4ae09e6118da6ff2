"""What `excess_test` counts: the joint failures of each model's samples, or of each pair."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from scipy import special

from corrtom._core.exceptions import UnsupportedTable
from corrtom._core.types import FloatArray, IntArray, Words
from corrtom._dependence.team_arrays import kernels_for, unpacked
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
        (entries,) = flags.nonzero()
        word, bit = np.divmod(answers.target[entries], 64)
        cells = answers.source[entries] * np.int64(bits.shape[1]) + word
        np.add.at(bits.ravel(), cells, np.uint64(1) << bit.astype(np.uint64))
        return bits

    @cached_property
    def wrong(self) -> Words:
        return self.packed(self.answers.wrong)

    @cached_property
    def asked(self) -> Words:
        return self.packed(self.answers.total)

    def totals(self, tables: Words) -> FloatArray:
        """A row for each of a stack of tables, and a column per term."""
        if not self.are_pairs:
            found = self._team_failures(tables)
            return np.column_stack([np.bincount(table, x, len(tables)) for table, _, x in found])
        kernels = kernels_for(len(tables) * len(self.names) * tables.shape[2] / 10)
        result = np.zeros((len(tables), 1, len(self.names)))
        for table, row in zip(tables, result, strict=True):
            kernels.pair_failures(table, self.units_of_term, np.zeros(0, np.int64), row)
        return result[:, 0]

    def failures(self, wrong: Words, groups: IntArray) -> FloatArray:
        """A row for each group of targets, and a column per term."""
        n_groups = int(groups.max()) + 1
        if not self.are_pairs:
            found = self._team_failures(wrong[None])
            return np.column_stack([np.bincount(groups[at], x, n_groups) for _, at, x in found])
        result = np.zeros((n_groups, len(self.names)))
        kernels = kernels_for(len(self.names) * wrong.shape[1] * 5)
        kernels.pair_failures(wrong, self.units_of_term, groups, result)
        return result

    def _team_failures(self, tables: Words) -> Iterator[tuple[IntArray, IntArray, FloatArray]]:
        """For each model: the tables and targets where n samples can be all wrong, and the chance."""
        for members, sizes in self._members_and_sizes:
            n_wrong = _counts(tables[:, members]).ravel()
            (cells,) = (n_wrong >= self.n).nonzero()
            table, target = np.divmod(cells, len(sizes))
            yield table, target, self._ways[n_wrong[cells]] / self._ways[sizes[target]]

    @cached_property
    def _members_and_sizes(self) -> list[tuple[IntArray, IntArray]]:
        teams = [np.flatnonzero(self.team == team) for team in range(len(self.names))]
        return [(members, _counts(self.asked[members])) for members in teams]

    @cached_property
    def _ways(self) -> FloatArray:
        return special.comb(np.arange(len(self.unit) + 1), self.n)


def _counts(bits: Words) -> IntArray:
    """For each target, how many of these readers' bits are set."""
    return unpacked(bits).sum(axis=-2, dtype=np.min_scalar_type(bits.shape[-2]))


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
