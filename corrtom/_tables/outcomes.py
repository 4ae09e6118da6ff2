"""Deciding which answers are wrong, from flags, from scores, or from answers and truths."""

from dataclasses import dataclass, field
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from corrtom._core import checks
from corrtom._core.exceptions import InputError
from corrtom._core.types import BoolArray, IntArray
from corrtom._core.wording import listing, quoted
from corrtom._tables.columns import row_name
from corrtom._tables.labels import Coded, answer_label, encode
from corrtom._tables.missing import MissingCodes
from corrtom._tables.numbers import number_column
from corrtom._tables.table import Scale

BLANK = -1
_YES_OR_NO = dict.fromkeys(("yes", "y", "t"), 1) | dict.fromkeys(("no", "n", "f"), 0)
# These say which is wrong by themselves, whatever the column is called.
_RIGHT = frozenset({"pass", "passed", "correct", "right", "success"})
_WRONG = frozenset({"fail", "failed", "incorrect", "wrong", "failure"})


@dataclass(frozen=True)
class Outcome:
    """Per row: whether it is wrong, and what keeps it from being scored."""

    wrong: BoolArray
    blank: BoolArray
    answer: Coded | None = None
    truth: Coded | None = None
    score: Coded | None = None
    true_score: Coded | None = None
    scale: Scale = field(default_factory=Scale)

    @classmethod
    def of_errors(cls, errors: IntArray) -> "Outcome":
        return cls(wrong=errors == 1, blank=errors == BLANK)


@dataclass(frozen=True)
class Scoring:
    """How cells say right or wrong: `kind` is "error", "correct", or "score" with a threshold."""

    kind: str
    na: MissingCodes
    threshold: float | None = None

    @classmethod
    def of(cls, kind: str, na: MissingCodes, threshold: Any) -> "Scoring":
        if kind == "score" and threshold is None:
            raise InputError("A score needs threshold=, the least score that counts as right.")
        if kind != "score" and threshold is not None:
            raise InputError(f"threshold= applies to scores, but the outcome is {kind!r}.")
        if threshold is not None:
            threshold = checks.finite_number("threshold", threshold)
        return cls(kind, na, threshold)

    def errors(self, column: pd.Series, remedy: str = "") -> IntArray:
        """1 for wrong, 0 for right, or BLANK."""
        coded = encode(column, answer_label).without(self.na.in_flags)
        if self.threshold is None:
            errors = [_error(label, self.kind) for label in coded.labels.tolist()]
        else:
            scores = number_column(pd.Series(coded.labels, name=column.name))
            errors = np.where(np.isnan(scores), None, scores < self.threshold).tolist()  # type: ignore[call-overload]
        if None in errors:
            raise self._refusal(column, coded, errors.index(None), remedy)
        return np.array([*errors, BLANK], dtype=np.int8)[coded.codes]

    def _refusal(self, column: pd.Series, coded: Coded, code: int, remedy: str) -> InputError:
        row, label = row_name(column, int(coded.first_rows()[code])), coded.labels[code]
        wanted = "numbers" if self.kind == "score" else "0/1, true/false, yes/no or pass/fail"
        remedies = [_flag_remedy(coded, label), remedy]
        return InputError(
            f"Column {quoted(column.name)} must hold {wanted}, but {row} has {quoted(label)}. "
            + " ".join(filter(None, remedies))
        )


def complete_flags(column: pd.Series) -> BoolArray:
    """A belief's column, in which every row must say right or wrong. True is wrong."""
    coded = encode(column, answer_label).without(MissingCodes.of(None).in_flags)
    errors = [_error(label, "error") for label in coded.labels.tolist()]
    if None in errors:
        row = int(coded.first_rows()[errors.index(None)])
        raise InputError(
            f"Column {quoted(column.name)} must hold 0/1, true/false or yes/no, but "
            f"{row_name(column, row)} has {quoted(coded.label(row))}. Every column without "
            "another role is taken for a belief."
        )
    if coded.blank.any():
        row = int(coded.blank.argmax())
        raise InputError(f"Column {quoted(column.name)} is empty on {row_name(column, row)}.")
    return np.array(errors, dtype=bool)[coded.codes]


def is_flag(label: Any) -> bool:
    """Whether a label could say right or wrong."""
    return _error(label, "error") is not None


def answer_outcome(
    answer: Coded, truth: Coded | None, target: Coded, na: MissingCodes, header: Any = "truth"
) -> Outcome:
    """Score answers against the truth, which need be on only one of a target's rows."""
    if truth is None:
        truth = Coded(np.full(len(answer.codes), BLANK, dtype=np.int32), pd.Index([]))
    else:
        truth = per_target(na.from_truths(truth, answer, header), target, "truth")
    answer = na.from_answers(answer, truth)
    as_truth = answer.codes_in(truth.labels)
    if len(answer) and len(truth) and (as_truth < 0).all():
        _check_same_kind(answer, truth)
    return Outcome(wrong=as_truth != truth.codes, blank=answer.blank, answer=answer, truth=truth)


def per_target(column: Coded, target: Coded, role: str) -> Coded:
    """Spread each target's one value over its rows."""
    is_given = ~column.blank
    given = slice(None) if is_given.all() else is_given
    value = np.full(len(target), BLANK, dtype=np.int32)
    value[target.codes[given]] = column.codes[given]
    spread = Coded(value[target.codes], column.labels)
    if (clashes := is_given & (spread.codes != column.codes)).any():
        row = int(clashes.argmax())
        raise InputError(
            f"Target {quoted(target.label(row))} has more than one {role}: "
            f"{listing([column.label(row), spread.label(row)])}. If these are different targets, "
            "add the column that tells them apart to target=."
        )
    return spread.take(slice(None))


def _check_same_kind(answer: Coded, truth: Coded) -> None:
    """Words scored against numbers, or against other words, are a slip and not all errors."""
    are_text = [all(isinstance(x, str) for x in side.labels) for side in (answer, truth)]
    if are_text[0] != are_text[1] or min(len(answer), len(truth)) > 1:
        raise InputError(
            f"No answer ({listing(answer.labels, 4)}) is among the truths "
            f"({listing(truth.labels, 4)}), so every one would count as wrong. Write both in the "
            "same labels. For scores, pass scale=; if all really are wrong, an error= column."
        )


def _error(label: Any, kind: str) -> int | None:
    if isinstance(label, str) and label.lower() in _RIGHT | _WRONG:
        return int(label.lower() in _WRONG)
    flag = _flag(label)
    return flag if flag is None or kind == "error" else 1 - flag


def _flag(label: Any) -> int | None:
    if isinstance(label, str):
        number = answer_label(label.replace(",", "."))
        return _YES_OR_NO.get(label.lower()) if isinstance(number, str) else _flag(number)
    return int(label) if label in (0, 1) else None


def _flag_remedy(coded: Coded, label: Any) -> str:
    if set(coded.labels) <= {1, 2}:
        return "Codes 1 and 2 do not say which is wrong: recode them, or pass answer= and truth=."
    number = answer_label(str(label).replace(",", "."))
    if isinstance(number, Real) and 0 < float(number) < 1:
        return "A partial score is neither right nor wrong: pass it as a score, with threshold=."
    return (
        "List it in na_values= if it means no answer. Answers need a truth, and graded scores a "
        "threshold."
    )
