"""Every answer of a table, to labelled and unlabelled targets alike, in one coding of labels."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

from corrtom._core.types import BoolArray, FloatArray, IntArray
from corrtom._tables import views
from corrtom._tables.labels import Coded, stacked
from corrtom._tables.per_table import once_per_table
from corrtom._tables.table import ErrorTable, Scale


@dataclass(frozen=True)
class Votes:
    """A row per answer. The labelled rows, targets and clusters come first, coded as in `views`.

    Scores with no cutoff have only rough verdicts: an answer is whether the score is above its
    reader's mean, and every truth that is no verdict has one code. Use `score` and `true_score`.
    """

    target: Coded
    # The reader or, where samples have no identity, the model.
    source: Coded
    # Codes into `labels`; -1 is a missing answer that counts as wrong.
    answer: IntArray
    # By target: a code into `labels`, or -1 for an unlabelled one.
    truth: IntArray
    # By target; the target itself where there are no clusters.
    cluster: Coded
    # Every answer, and then the other truths: so an answer's code tells nothing of a truth.
    labels: pd.Index
    # By row, where the table has models.
    model: Coded | None = None
    scale: Scale = field(default_factory=Scale)
    # By row: the score or, on a nominal scale, the confidence if there is any. A blank is NaN.
    score: FloatArray | None = None
    # By target, on a numeric scale: the truth, which is 0 or 1 for a verdict. Unlabelled is NaN.
    true_score: FloatArray | None = None

    @classmethod
    def of(cls, table: ErrorTable) -> "Votes":
        if not table._scale.is_numeric:
            views.check_has_answers(table, "This statistic")
        parts = table._parts
        assert table._truth is not None
        truths = table._truth.spread(table._target.first_rows())
        coded = _stacked([*(part._answer for part in parts), truths])
        target = _apart([part._target for part in parts])
        clusters = [part._target_clusters for part in parts]
        truth = np.full(len(target), -1, dtype=np.int32)
        truth[: table.n_targets] = coded.codes[len(target.codes) :]
        return cls(
            target=target,
            source=_stacked([views.sources(part) for part in parts]),
            answer=coded.codes[: len(target.codes)],
            truth=truth,
            cluster=stacked(clusters) if views.has_clusters(table) else _apart(clusters),
            labels=coded.labels,
            model=None if table._model is None else _stacked([part._model for part in parts]),
            scale=table._scale,
            score=_scores(table),
            true_score=_true_scores(table),
        )

    def of_sources(self, sources: Sequence[int]) -> tuple["Votes", IntArray]:
        """These sources' answers alone, and the targets that have any."""
        rows = np.flatnonzero(np.isin(self.source.codes, sources))
        kept = np.unique(self.target.codes[rows])
        return replace(
            self,
            target=self.target.take(rows),
            source=self.source.take(rows),
            answer=self.answer[rows],
            truth=self.truth[kept],
            cluster=self.cluster.take(kept),
            model=None,
            score=None if self.score is None else self.score[rows],
            true_score=None if self.true_score is None else self.true_score[kept],
        ), kept

    @property
    def n_targets(self) -> int:
        return len(self.truth)

    @property
    def is_labelled(self) -> BoolArray:
        return self.truth >= 0


@once_per_table
def table_votes(table: ErrorTable) -> Votes:
    return Votes.of(table)


def all_targets(table: ErrorTable) -> Coded:
    """Each row's target, labelled or not, in a table with the answers themselves or without."""
    return table_votes(table).target if table.n_unlabelled else views.targets(table)


def _scores(table: ErrorTable) -> FloatArray | None:
    columns = [part._score.numbers() for part in table._parts if part._score is not None]
    return np.concatenate(columns) if columns else None


def _true_scores(table: ErrorTable) -> FloatArray | None:
    if table._true_score is None:
        return None
    known = table._true_score.spread(table._target.first_rows()).numbers()
    return np.append(known, np.full(table.n_unlabelled, np.nan))


def _stacked(columns: list[Coded | None]) -> Coded:
    return stacked([column for column in columns if column is not None])


def _apart(columns: list[Coded]) -> Coded:
    """As `stacked`, and quicker, for the two parts of a table where they share no label."""
    if len(columns) == 1:
        return columns[0]
    first, second = columns
    labels = first.labels.append(second.labels) if len(first) else second.labels
    return Coded(np.concatenate([first.codes, second.codes + len(first)]), labels)
