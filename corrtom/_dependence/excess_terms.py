"""What `excess_test` counts: the joint failures of each model's clones, or of each pair."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from corrtom._core.bits import Words
from corrtom._core.exceptions import UnsupportedTable
from corrtom._core.types import FloatArray, IntArray
from corrtom._dependence import excess_kernels as kernels
from corrtom._tables import views
from corrtom._tables.labels import Coded, joint_codes
from corrtom._tables.matrix import Answers
from corrtom._tables.table import ErrorTable
from corrtom._teams.pair_counts import PairCounts

MAX_READERS = 300


@dataclass(frozen=True)
class Terms:
    answers: Answers
    n: int
    # model, model_b, reader, reader_b
    names: pd.DataFrame
    # Two readers a term; or None, and then each reader's term, or -1.
    pairs: IntArray | None
    team: IntArray
    # Each reader's model, or the reader itself for pairs; and each term's two of those.
    unit: IntArray
    units_of_term: IntArray

    @classmethod
    def of(cls, table: ErrorTable, n: int, rng: np.random.Generator) -> "Terms":
        answers = _with_identities(table, rng)
        answers.need_at_most("excess_test", MAX_READERS)
        answers.need_shared_targets("excess_test", 3)
        if not views.has_copies(table):
            return cls._of_pairs(table, answers)
        if len(views.model_cells(table).source) < 2:
            raise UnsupportedTable(
                "excess_test needs two or more models: with one, its blind spots cannot be told "
                "from hard targets."
            )
        cells = views.model_cells(table)
        tested = np.unique(cells.source.codes[cells.total >= n])
        if not tested.size:
            raise UnsupportedTable(
                f"No model has n={n} samples of one target; the most is {cells.total.max()}. Lower n."
            )
        model = _model_of_reader(table, answers)
        names = pd.DataFrame({"model": cells.source.labels[tested]})
        names = names.assign(model_b=None, reader=None, reader_b=None)
        team = pd.Index(tested).get_indexer(model)
        return cls(answers, n, names, None, team, model, np.column_stack([tested, tested]))

    @classmethod
    def _of_pairs(cls, table: ErrorTable, answers: Answers) -> "Terms":
        counts = PairCounts.of(answers, "excess_test")
        models = readers = answers.labels
        if views.models(table) is not None and len(views.model_cells(table).source) == len(readers):
            models = views.model_cells(table).source.labels[_model_of_reader(table, answers)]
        if views.has_samples(table):
            readers = models
        a, b = counts.a, counts.b
        names = {
            "model": models[a],
            "model_b": models[b],
            "reader": readers[a],
            "reader_b": readers[b],
        }
        pairs = np.column_stack([a, b])
        return cls(
            answers, 2, pd.DataFrame(names), pairs, np.empty(0, int), np.arange(len(readers)), pairs
        )

    def packed(self, flags: IntArray) -> Words:
        answers = self.answers
        bits = np.zeros((answers.n_sources, -(-answers.n_targets // 64)), dtype=np.uint64)
        kernels.pack(answers.starts, answers.source, flags, bits)
        return bits

    @cached_property
    def asked(self) -> Words:
        return self.packed(self.answers.total)

    def failures(self, wrong: Words, groups: IntArray | None = None) -> FloatArray:
        """A row for each group of targets, by default one, and a column per term."""
        n_groups = 1 if groups is None else int(groups.max()) + 1
        groups = self._one_group if groups is None else groups
        found = np.zeros((n_groups, len(self.names)))
        if self.pairs is not None:
            kernels.pair_failures(wrong, self.pairs, groups, found)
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


def _with_identities(table: ErrorTable, rng: np.random.Generator) -> Answers:
    if (models := views.models(table)) is None or not views.has_samples(table):
        return Answers.of_readers(table, "excess_test")
    # Samples are numbered at random, since their rows may have been sorted by outcome.
    cell = joint_codes([views.targets(table).codes, models.codes])
    samples = views.readers_or_samples(table, "excess_test")
    readers = samples.codes.copy()
    shuffled = np.lexsort([rng.random(len(cell)), cell])
    readers[shuffled] = samples.codes[np.argsort(cell, kind="stable")]
    return Answers.of(
        views.targets(table).codes, Coded(readers, samples.labels), views.errors(table)
    )


def _model_of_reader(table: ErrorTable, answers: Answers) -> IntArray:
    of_row = views.models(table)
    assert of_row is not None
    models = np.empty(answers.n_sources, dtype=np.int64)
    models[answers.source] = of_row.codes[answers.origin]
    return models
