"""A module's errors, lined up with a simulator's beliefs."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from corrtom._certify.answers import Answers
from corrtom._certify.replays import pattern_keys
from corrtom._core.exceptions import InputError
from corrtom._core.types import BoolArray, IntArray
from corrtom._core.wording import counted, label_text, listing, quoted
from corrtom._intervals.resampling import design_effect
from corrtom._labelling.notes import table_notes
from corrtom._tables import views
from corrtom._tables.columns import assign_roles, folded
from corrtom._tables.labels import Coded, encode, identifier, label_index
from corrtom._tables.long import as_errors
from corrtom._tables.table import ErrorTable


@dataclass(frozen=True)
class ModuleErrors:
    """A row per episode and a column per belief, in the simulator's order."""

    wrong: BoolArray
    episodes: pd.Index
    clusters: IntArray
    # Each belief's true label, with codes shaped like `wrong`, where the table has them.
    truths: Coded | None
    # A bare array's `episodes` are only its row numbers.
    is_bare: bool
    notes: tuple[str, ...] = ()
    # Whether some belief is seen to take more than two values.
    has_many_values: bool = False
    # Only if they are to be played.
    answers: Answers | None = None

    @classmethod
    def checked(cls, errors: Any, beliefs: tuple[str, ...]) -> "ModuleErrors":
        table = _as_table(errors.errors if is_bundled(errors) else errors)
        is_bare = isinstance(errors, np.ndarray | list | tuple)
        readers = views.readers(table, "Certification")
        columns = belief_positions(readers.labels, beliefs, is_bare)[readers.codes]
        episodes = _episodes(views.targets(table), readers)
        _check_complete(table, episodes, len(beliefs))

        def by_cell(values: Any) -> Any:
            cells = np.empty((len(episodes), len(beliefs)), values.dtype)
            cells[episodes.codes, columns] = values
            return cells

        truths, n_values = _truths(table), 0
        if is_bundled(errors):
            n_values = errors.answers.nunique().max()
        elif views.has_labels(table):
            labels = views.labels(table, "Certification")
            codes = pd.DataFrame(
                np.vstack([by_cell(x.codes) for x in (labels.answer, labels.truth)])
            )
            n_values = codes[codes >= 0].nunique().max()
        return cls(
            wrong=by_cell(views.errors(table) > 0),
            episodes=episodes.labels,
            clusters=_clusters(table, episodes),
            truths=None if truths is None else Coded(by_cell(truths.codes), truths.labels),
            is_bare=is_bare,
            notes=table_notes(table),
            has_many_values=bool(n_values > 2),
        )

    @property
    def n_clusters(self) -> int:
        return int(self.clusters.max()) + 1

    @property
    def load(self) -> float:
        return float(self.wrong.sum(axis=1).mean())

    @property
    def design_effect(self) -> float:
        return design_effect(self.clusters, self.wrong.mean(axis=1))

    def episode_numbers(self, purpose: str) -> IntArray:
        if self.episodes.dtype.kind not in "iu":
            others = [label for label in self.episodes if type(label) is not int]
            raise InputError(
                f"{purpose} plays each target as an episode, so the targets must be whole episode "
                f"numbers; got {listing(others or self.episodes, 3)}."
            )
        return self.episodes.to_numpy(np.int64)

    def take(self, rows: IntArray) -> "ModuleErrors":
        return replace(
            self,
            wrong=self.wrong[rows],
            episodes=self.episodes[rows],
            clusters=pd.factorize(self.clusters[rows])[0],
            truths=None if self.truths is None else self.truths.spread(rows),
            answers=self.answers and self.answers.take(rows),
        )

    def value_objection(self, values_are_guessed: bool) -> str | None:
        """Why the simulator's wrong values are known not to speak for the module's."""
        if self.answers or self.is_bare or not (self.has_many_values or values_are_guessed):
            return None
        return (
            "These beliefs can be wrong in several ways, and the simulator's way was played, not "
            "the module's. That can change the benefit's sign, so there is no verdict. Give certify "
            "the module's answers: returns='answers', or a bundled module whole. If the simulator "
            "does err as the module does, give only the errors, without answers; a bundled "
            "simulator is told so by its error_kind."
        )

    def distinct(self) -> tuple[BoolArray, IntArray]:
        """The distinct patterns, with none wrong first and all wrong last; and each row's."""
        count = self.wrong.shape[1]
        rows = np.vstack([np.zeros(count, bool), np.ones(count, bool), self.wrong])
        _, first, inverse = np.unique(pattern_keys(rows), return_index=True, return_inverse=True)
        return rows[first], inverse[2:]


def is_bundled(output: Any) -> bool:
    """Whether this is the `ModuleOutput` of a bundled simulator."""
    return isinstance(getattr(output, "errors", None), ErrorTable)


def belief_positions(readers: Any, beliefs: tuple[str, ...], is_bare: bool = False) -> IntArray:
    """Each reader's belief: by name or, for readers that are only numbered, by position."""
    labels = [label_text(x) if isinstance(x, tuple) else identifier(x) for x in readers]
    names, positions = list(map(identifier, beliefs)), list(range(len(beliefs)))
    if is_bare or set(names) != set(labels) == set(positions):
        names = [*positions]
    faults = []
    if absent := [name for name in names if name not in labels]:
        faults.append(f"It has no answer for {listing(absent)}.")
    if unknown := [x for i, x in enumerate(labels) if x not in names or x in labels[:i]]:
        faults.append(f"It also has {listing(unknown)}.")
    if faults:
        raise InputError(
            f"The error table's readers must be the {counted(len(names), 'belief')}: "
            f"{listing(beliefs, 12)}. {' '.join(faults)}"
        )
    return np.array([names.index(label) for label in labels])


def _as_table(errors: Any) -> ErrorTable:
    """A table's target has one truth, so where each belief has its own, the target is the pair."""
    if isinstance(errors, pd.DataFrame):
        roles = assign_roles(errors, dict.fromkeys(["target", "reader", "answer", "truth"]))
        if len(roles) == 4:
            pair: Any = roles["target"] + roles["reader"]
            target, truth = (encode(errors[roles[role][0]]) for role in ("target", "truth"))
            if not target.blank.any() and not target.determines(truth):
                return as_errors(errors, target=pair, reader=pair[1])
    return as_errors(errors)


def _episodes(targets: Coded, readers: Coded) -> Coded:
    """Each row's episode: its target, less any part of that which only names the belief."""
    if not isinstance(targets.labels[0], tuple):
        return targets
    parts = [label_index(list(part)) for part in zip(*targets.labels, strict=True)]
    belief = readers.labels[readers.codes[targets.first_rows()]]
    kept = [part for part in parts if part.tolist() != belief.tolist()]
    if len(kept) != len(parts) - 1:
        return targets
    labels = kept[0] if len(kept) == 1 else label_index(list(zip(*kept, strict=True)))
    return encode(pd.Series(labels)).spread(targets.codes)


def _check_complete(table: ErrorTable, episodes: Coded, n_beliefs: int) -> None:
    partial = np.flatnonzero(np.bincount(episodes.codes) < n_beliefs)
    n_unscored = views.n_unscored_targets(table)
    if len(episodes) < table.n_targets:
        # These targets are single beliefs, and those of a partial episode are already counted.
        n_absent = n_beliefs * len(episodes) - table.n_targets
        n_unscored = max(0, n_unscored - n_absent) // n_beliefs
    if count := len(partial) + n_unscored:
        example = f", such as {quoted(episodes.labels[partial[0]])}" if partial.size else ""
        raise InputError(
            f"Beliefs are missing in {counted(count, 'episode')}{example}, and every belief is "
            "needed. Count them as wrong with missing='wrong', or leave those episodes out."
        )


def _clusters(table: ErrorTable, episodes: Coded) -> IntArray:
    if not views.has_clusters(table):
        return np.arange(len(episodes))
    by_row = views.clusters(table).spread(views.targets(table).codes)
    if not episodes.determines(by_row):
        raise InputError("The beliefs of one episode must all be in one cluster.")
    return by_row.codes[episodes.first_rows()]


def _truths(table: ErrorTable) -> Coded | None:
    if views.has_labels(table):
        return views.labels(table, "Certification").truth
    kept = [name for name in views.extra_columns(table) if folded(name) == "truth"]
    return views.column(table, kept[0], "truth") if kept else None
