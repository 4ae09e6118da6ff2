"""A module's own answers, for beliefs that can be wrong in more than one way."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from corrtom._core.exceptions import InputError
from corrtom._core.types import BoolArray, IntArray

ERRORS_ONLY = (
    "A wrong belief took the value that the simulator gives it, which need not be the module's."
)
_KINDS = {"string": "text", **dict.fromkeys(["integer", "floating", "boolean"], "numbers")}


@dataclass(frozen=True)
class Answers:
    """Episodes by beliefs. A missing answer is played as it is, and counts as an error."""

    truth: Any
    wrong: BoolArray
    # What a belief is when wrong: the module's answer or, where that was right, another label.
    mistaken: Any

    @classmethod
    def checked(cls, given: Any, truth: Any, shape: tuple[int, int]) -> "Answers":
        given = _labels("The module must return its answers", given, shape)
        truth = _labels("The simulator's truth must return the true answers", truth, shape)
        if pd.isna(truth).any():
            raise InputError("The simulator's truth must not have a missing value.")
        if {_kind(given), _kind(truth)} == {"text", "numbers"}:
            raise InputError(
                f"The module's answers are {_kind(given)} and the simulator's truths are "
                f"{_kind(truth)}, so none could be right. Give both in the same form."
            )
        is_missing = pd.isna(given)
        wrong = is_missing | (np.where(is_missing, truth, given) != truth)
        others = np.column_stack(list(map(_other_labels, truth.T)))
        return cls(truth, wrong, np.where(wrong, given, others))

    def take(self, rows: IntArray) -> "Answers":
        return Answers(self.truth[rows], self.wrong[rows], self.mistaken[rows])

    def joined(self, later: "Answers") -> "Answers":
        return Answers(*map(np.vstack, zip(vars(self).values(), vars(later).values(), strict=True)))

    def believed(self, positions: IntArray, wrong: BoolArray) -> Any:
        return np.where(wrong, self.mistaken[positions], self.truth[positions])


def can_deploy(simulator: Any) -> bool:
    return hasattr(simulator, "truth") and hasattr(simulator, "deploy")


def guesses_values(simulator: Any) -> bool:
    """Whether this is a bundled simulator that was never told where wrong beliefs fall."""
    return bool(getattr(simulator, "_guesses_values", False))


def _labels(wanted: str, values: Any, shape: tuple[int, int]) -> Any:
    cells = np.array(values, dtype=object)
    if cells.shape != shape:
        found = "None" if values is None else f"shape {cells.shape}"
        raise InputError(f"{wanted}, in shape {shape}: episodes by beliefs. It returned {found}.")
    # Numbers stay numbers, so that a simulator can index with them.
    return pd.Series(cells.ravel(), dtype=object).infer_objects().to_numpy().reshape(shape)


def _kind(labels: Any) -> str | None:
    return _KINDS.get(pd.api.types.infer_dtype(labels[~pd.isna(labels)]))


def _other_labels(truth: Any) -> Any:
    """For each episode, one of the belief's other true labels in turn."""
    codes, labels = pd.factorize(truth)
    steps = 1 + np.arange(len(codes)) % max(1, len(labels) - 1)
    return labels[(codes + steps) % len(labels)]
