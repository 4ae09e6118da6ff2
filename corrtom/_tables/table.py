"""The error table: who was wrong on what."""

import inspect
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from corrtom._core.exceptions import InputError, UnsupportedTable
from corrtom._core.types import IntArray
from corrtom._core.wording import counted
from corrtom._tables.doubts import Doubt
from corrtom._tables.labels import Coded, joint_codes, stacked
from corrtom._tables.query import Query, Rows, decoded

BY_QUERY = "left out by the query"

# Counting in pieces that fit the processor's cache is twice as quick.
_CACHED_ROWS = 1 << 15


class Counts(NamedTuple):
    wrong: IntArray
    total: IntArray


class Cells(NamedTuple):
    """Counts of answers, a row per target and source: a reader or a model."""

    target: IntArray
    source: Coded
    wrong: IntArray
    total: IntArray


class LabelDesign(NamedTuple):
    """The arguments `labelled_by` and `label_chance`, checked."""

    # "random", "answers" or "truth"; or None, if columns say it all.
    basis: str | None
    strata: tuple[Hashable, ...]
    chance: Hashable | None


class Scale(NamedTuple):
    """The arguments `scale`, `cutoff` and `tolerance`, checked."""

    level: str = "nominal"
    cutoff: float | None = None
    tolerance: float | None = None
    is_stated: bool = False
    # Whether the whole table's truths are all 0 or 1.
    truth_is_verdict: bool = False

    @property
    def is_numeric(self) -> bool:
        return self.level != "nominal"

    @property
    def has_labels(self) -> bool:
        """Whether the answers are labels, or are made into verdicts."""
        return not self.is_numeric or self.cutoff is not None

    @property
    def has_errors(self) -> bool:
        return self.has_labels or self.tolerance is not None


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class ErrorTable:
    """Which readers were wrong on which targets. Immutable; stores only the answers given.

    Make one with `as_errors`, `from_wide`, `from_counts` or `read_errors`. Answers to targets
    without a truth are kept, but the counts and `to_frame()` describe the labelled targets.

    >>> import corrtom as ct
    >>> errors = ct.datasets.load_example("digits").query("model == 'forest'")
    >>> errors.n_targets, errors.n_readers, errors.n_answers
    (1797, 4, 7188)
    """

    # A row is one answer or, where `_total` is set, a count of answers.
    _target: Coded
    _wrong: IntArray
    _total: IntArray | None = None
    _reader: Coded | None = None
    _model: Coded | None = None
    _cluster: Coded | None = None
    _answer: Coded | None = None
    _truth: Coded | None = None
    # Beside the verdicts: each answer's score or, on a nominal scale, its confidence.
    _score: Coded | None = None
    _true_score: Coded | None = None
    _scale: Scale = field(default_factory=Scale)
    _kept: pd.DataFrame
    # False for counts and for a model's samples, where readers have no identity across targets.
    _named: bool = True
    _n_unanswered_targets: int = 0
    _remarks: Mapping[str, int] = field(default_factory=dict)
    # The answers to targets without a truth: a table that has `_answer` and no `_truth`.
    _unlabelled: "ErrorTable | None" = None
    # A blank row for each target that nobody answered, with its truth if it has one.
    _unanswered: "ErrorTable | None" = None
    # Where a table has several parts, the place of each row's target in the input.
    _place: IntArray | None = None
    # What the user said of how the labelled targets were chosen.
    _design: LabelDesign | None = None
    # For a group or a query: the table whose labelling it keeps, and its rows' places there.
    _whole: "ErrorTable | None" = None
    _row: IntArray | None = None
    # Whether it was chosen in a way that no unlabelled target could be, such as by the truth.
    _is_labelled_only: bool = False
    _doubts: tuple[Doubt, ...] = ()
    # The user's own name for each role, and the names of the files read.
    _headers: Mapping[str, str] = field(default_factory=dict)
    _origin: tuple[str, ...] = ()

    @property
    def n_targets(self) -> int:
        """Labelled targets with at least one answer."""
        return len(self._target)

    @property
    def n_unlabelled(self) -> int:
        """Targets that have answers and no truth."""
        return 0 if self._unlabelled is None else self._unlabelled.n_targets

    @property
    def readers(self) -> tuple[Any, ...]:
        """The readers' names, on labelled targets or not. Counts and samples have none."""
        return self._names("_reader") if self._named else ()

    @property
    def models(self) -> tuple[Any, ...]:
        """The models' names, if the table has any."""
        return self._names("_model")

    @property
    def n_readers(self) -> int:
        """Readers with at least one answer; for counts, the most that any target has."""
        if self._unlabelled is not None and not self.n_targets:
            return self._unlabelled.n_readers
        return int(self._counts[1].max()) if self._reader is None else len(self._reader)

    @property
    def n_answers(self) -> int:
        return len(self._wrong) if self._total is None else int(self._total.sum())

    @property
    def remarks(self) -> dict[str, int]:
        """What was left out, filled in or found suspect on the way to this table, with counts."""
        counts = {text: n for text, n in self._remarks.items() if n or BY_QUERY in text}
        return counts | {doubt.remark: doubt.n_cases for doubt in self._standing_doubts}

    def to_frame(self) -> pd.DataFrame:
        """A long frame: a row per answer or, for counts, with `wrong` and `total` columns."""
        return pd.DataFrame({name: self._column(name) for name in self._column_names()})

    def query(self, expr: str) -> "ErrorTable":
        """The rows where a pandas expression over the columns of `to_frame()` is true.

        Unlabelled targets are kept where it holds, unless it mentions `truth` or `error`. A query
        is code, and can do whatever Python can: run only one that you trust.
        """
        caller = inspect.currentframe().f_back  # type: ignore[union-attr]
        scope = {} if caller is None else {**caller.f_globals, **caller.f_locals}
        return self._where(Query.parse(expr, scope))

    def __repr__(self) -> str:
        doubts = [f"  Check: {doubt.sentence()}" for doubt in self._standing_doubts]
        return "\n".join([f"ErrorTable: {self._summary()}", *doubts])

    def _summary(self) -> str:
        shown = self if self.n_targets or self._unlabelled is None else self._unlabelled
        readers = counted(shown.n_readers, "reader")
        target = "labelled target" if self.n_unlabelled else "target"
        parts = [
            counted(sum(part.n_answers for part in self._parts), "answer"),
            counted(shown.n_targets, target if shown is self else "unlabelled target"),
            f"up to {readers}" if shown._reader is None else readers,
        ]
        groups = {"model": shown._model, "cluster": shown._cluster}
        parts += [counted(len(codes), noun) for noun, codes in groups.items() if codes is not None]
        if shown.n_unlabelled:
            parts.append(counted(shown.n_unlabelled, "unlabelled target"))
        return ", ".join(parts)

    @property
    def _parts(self) -> list["ErrorTable"]:
        return [self] if self._unlabelled is None else [self, self._unlabelled]

    @property
    def _all_parts(self) -> list["ErrorTable"]:
        return self._parts if self._unanswered is None else [*self._parts, self._unanswered]

    @cached_property
    def _standing_doubts(self) -> list[Doubt]:
        return [doubt for doubt in map(self._recounted, self._doubts) if doubt.n_cases]

    def _recounted(self, doubt: Doubt) -> Doubt:
        if doubt.flag:
            return doubt._replace(n_cases=int(self._kept[doubt.flag].eq(True).sum()))
        parts = [part._roles() for part in self._parts]
        return doubt.recounted(parts, self._wrong) if doubt.role else doubt

    def _names(self, role: str) -> tuple[Any, ...]:
        columns = [getattr(part, role, None) for part in (self, self._unlabelled)]
        names = [name for coded in columns if coded is not None for name in coded.labels.tolist()]
        return tuple(dict.fromkeys(names))

    def _where(self, query: Query) -> "ErrorTable":
        # A condition on the truth or the error holds for no unlabelled target.
        parts = [self] if query.words() & {"truth", "error"} else self._all_parts
        ends = np.cumsum([len(part._wrong) for part in parts])
        keep = np.split(query.matches(_rows_of(parts)), ends[:-1])
        if not any(map(np.any, keep[: len(self._parts)])):
            raise InputError(f"No row satisfies the query {query.text!r}.")
        subset = replace(self._subset(list(map(np.flatnonzero, keep))), _doubts=self._doubts)
        lost = {"answers": self.n_answers - subset.n_answers} if self.n_targets else {}
        if self._unlabelled is not None:
            n_kept = sum(part.n_answers for part in subset._parts[1:])
            lost["unlabelled answers"] = self._unlabelled.n_answers - n_kept
        remarks = dict(self._remarks)
        for noun, count in lost.items():
            remark = f"{noun} {BY_QUERY} {query.text}"
            remarks[remark] = remarks.get(remark, 0) + count
        return replace(subset, _remarks=remarks)

    def _subset(self, rows: Sequence[IntArray]) -> "ErrorTable":
        """These rows of each of `_all_parts`, or of the labelled part alone."""
        is_labelled_only = len(rows) < len(self._all_parts) or self._is_labelled_only
        keeps_whole = self._whole or self._unlabelled or self._design

        def taken(part: ErrorTable, own: IntArray) -> ErrorTable:
            found = part._take(own)
            return replace(found, _row=own) if keeps_whole and part._row is None else found

        first, *others = map(taken, self._all_parts, rows)
        names = [name for name in ("_unlabelled", "_unanswered") if getattr(self, name)]
        rest: dict[str, Any] = {
            name: part for name, part in zip(names, others, strict=False) if part.n_targets
        }
        whole = (self._whole or self) if keeps_whole else None
        return replace(first, **rest, _whole=whole, _is_labelled_only=is_labelled_only)

    @cached_property
    def _counts(self) -> Counts:
        """Each target's wrong answers, and all its answers."""
        return self._tally(self._target)

    def _tally(self, groups: Coded) -> Counts:
        """The wrong answers under each label, and all the answers."""
        if self._total is not None:
            wrong, total = (np.bincount(groups.codes, x) for x in (self._wrong, self._total))
            return Counts(wrong.astype(np.int64), total.astype(np.int64))
        counts = np.zeros(2 * len(groups), dtype=np.int64)
        for start in range(0, len(self._wrong), _CACHED_ROWS):
            rows = slice(start, start + _CACHED_ROWS)
            np.add.at(counts, 2 * groups.codes[rows] + self._wrong[rows], 1)
        right, wrong = counts.reshape(-1, 2).T
        return Counts(wrong, right + wrong)

    @cached_property
    def _target_clusters(self) -> Coded:
        """Each target's cluster, which is the target itself where there are none."""
        if self._cluster is None:
            return Coded(np.arange(self.n_targets), self._target.labels)
        return self._cluster.take(self._target.first_rows())

    @cached_property
    def _model_cells(self) -> Cells:
        """The answers counted by target and model."""
        if self._model is None:
            raise UnsupportedTable("The table has no models. Pass model= when making it.")
        codes = joint_codes([self._target.codes, self._model.codes])
        cells = Coded(codes, pd.RangeIndex(codes.max() + 1))
        rows = cells.first_rows()
        return Cells(self._target.codes[rows], self._model.spread(rows), *self._tally(cells))

    def _roles(self) -> dict[str, Any]:
        outcome = (
            {"error": self._wrong}
            if self._total is None
            else {"wrong": self._wrong, "total": self._total}
        )
        if (self._answer is not None and self._truth is None) or not self._scale.has_errors:
            outcome = {}
        has_labels = self._scale.has_labels
        roles = {
            "target": self._target,
            "reader": self._reader if self._named else None,
            "model": self._model,
            "cluster": self._cluster,
            **outcome,
            "answer": self._answer if has_labels else self._score,
            "truth": self._truth if has_labels else self._true_score,
            "score": None if self._scale.cutoff is None else self._score,
        }
        return {name: values for name, values in roles.items() if values is not None}

    def _column_names(self) -> list[Hashable]:
        return list(dict.fromkeys([*self._roles(), *self._kept.columns]))

    def _column(self, name: Hashable) -> pd.Series:
        return decoded(self._stored(name))

    def _stored(self, name: Hashable) -> pd.Series:
        # A kept column comes first: "reader" shows the user's own name, not (model, reader).
        values = self._kept[name] if name in self._kept else self._roles()[str(name)]
        if isinstance(values, np.ndarray):
            return pd.Series(values.astype(np.int64), name=name)
        return pd.Series(values.categorical() if isinstance(values, Coded) else values, name=name)

    def _take(self, rows: IntArray) -> "ErrorTable":
        taken: dict[str, Any] = {
            name: values.take(rows)
            for name, values in vars(self).items()
            if name in self.__dataclass_fields__ and isinstance(values, Coded | np.ndarray)
        }
        kept = self._kept.take(rows).reset_index(drop=True)
        same = {name: getattr(self, name) for name in ("_named", "_scale", "_headers", "_origin")}
        return ErrorTable(**taken, **same, _kept=kept)


def _rows_of(parts: list[ErrorTable]) -> Rows:
    """The rows of a table's parts, one after the other."""
    first = parts[0]

    def role(name: Hashable) -> pd.Series:
        return pd.Series(stacked([part._roles()[str(name)] for part in parts]).categorical())

    def column(name: Hashable) -> pd.Series:
        if len(parts) == 1:
            return first._stored(name)
        if name not in first._kept:
            return role(name)
        return pd.concat([part._kept[name] for part in parts], ignore_index=True)

    def printed(name: Hashable) -> pd.Series | None:
        is_hidden = name == "reader" and name in first._kept and first._model is not None
        return role(name) if is_hidden and first._named else None

    return Rows(sum(len(part._wrong) for part in parts), first._column_names(), column, printed)
