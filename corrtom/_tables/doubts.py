"""Signs that a table was not read as its maker meant. They are named, and nothing is changed."""

import re
import unicodedata
from collections.abc import Hashable, Iterator
from itertools import compress
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from corrtom._core.types import BoolArray
from corrtom._core.wording import listing
from corrtom._tables.labels import Coded

# Up to this many true labels make a closed set; so do more, if hardly any occurs just once.
_FEW_LABELS = 20
_FEW_NAMES = 3
_FEW_FRACTIONS = 8
_MOST_SPELLINGS = 200_000


class Doubt(NamedTuple):
    """A remark that is a warning. One about labels is counted afresh after each query."""

    remark: str
    advice: str
    n_cases: int = 0
    # With these it counts the labels still in that column or, for "answer" and "truth", the wrong
    # answers that have them.
    role: str = ""
    labels: tuple[Hashable, ...] = ()
    # Or it counts the rows where this column is true.
    flag: str = ""

    def recounted(self, column: Coded, is_wrong: BoolArray) -> "Doubt":
        counts = column.has(self.labels).astype(int)
        if self.role in ("answer", "truth"):
            counts *= np.bincount(column.codes[is_wrong] + 1, minlength=len(column) + 1)[1:]
        commonest = np.argsort(-counts, kind="stable")[: np.count_nonzero(counts)]
        remark = f"{self.remark} ({listing(column.labels[commonest], 5)})"
        return Doubt(remark, self.advice, int(counts.sum()))

    def sentence(self) -> str:
        return f"{self.remark[0].upper()}{self.remark[1:]}: {self.n_cases:,}. {self.advice}"


CONTINUOUS = Doubt(
    "answers that are continuous numbers, scored by equality",
    "The least difference from the truth counts as wrong. Round both, or decide how close is "
    "right and pass that as correct=.",
)
_STRAY = Doubt(
    "answers that are no label of the truth",
    "They count as wrong. List those that mean no answer in na_values=, and respell the rest "
    "unless they are real mistakes.",
    role="answer",
)
_UNANSWERED = Doubt(
    "answers scored against a truth that nobody ever gives",
    "They all count as wrong. If it marks a target without a truth, list it in na_values=.",
    role="truth",
)
_NEARLY = Doubt(
    "answers that differ from their truth only in case, punctuation or order",
    "They count as wrong. Respell them if they are right.",
    role="answer",
)


def about_labels(answer: Coded, truth: Coded, target: Coded, given: pd.Index) -> Iterator[Doubt]:
    """The columns are those of the labelled rows; `given` has the answers to any target."""
    if _is_continuous(answer.labels):
        yield CONTINUOUS._replace(n_cases=len(answer.codes))
    elif _is_closed_set(np.bincount(truth.codes[target.first_rows()])):
        yield _STRAY._replace(labels=tuple(answer.labels[~answer.has(truth.labels)]))
        yield _UNANSWERED._replace(labels=tuple(truth.labels[~truth.has(given)]))
    elif len(answer) + len(truth) <= _MOST_SPELLINGS:
        yield _NEARLY._replace(labels=_near_misses(answer, truth))


def about_names(role: str, names: pd.Index) -> Iterator[Doubt]:
    """A slip in the name of a target, reader or cluster makes two of one."""
    if names.dtype.kind != "O" or len(names) > _MOST_SPELLINGS:
        return
    if names.inferred_type == "string" and "".join(names.tolist()).isascii():
        return
    advice = f"Each counts as a {role} of its own. Mend them if they are slips."
    texts = [name for name in names.tolist() if isinstance(name, str)]
    n_numbers = sum(isinstance(name, int) for name in names.tolist())
    if role != "reader" and 0 < len(texts) <= min(_FEW_NAMES, n_numbers / 3):
        yield Doubt(f"{role}s that are not numbered like the rest", advice, 0, role, tuple(texts))
    elif not "".join(texts).isascii():
        plain = pd.Index([unicodedata.normalize("NFKC", text) for text in texts])
        alike = tuple(compress(texts, plain.duplicated(keep=False)))
        yield Doubt(f"{role}s whose names look alike", advice, 0, role, alike)


def _is_continuous(labels: pd.Index) -> bool:
    if labels.dtype.kind in "iub":
        return False
    n_fractions = sum(isinstance(label, float) for label in labels.tolist())
    return n_fractions >= _FEW_FRACTIONS and 2 * n_fractions > len(labels)


def _is_closed_set(counts: Any) -> bool:
    """Whether the truths, counted by label, are likely to show every label that there is."""
    n_targets = counts.sum()
    if 2 * len(counts) > n_targets:
        return False
    return bool(len(counts) <= _FEW_LABELS or 100 * np.sum(counts == 1) <= n_targets)


def _near_misses(answer: Coded, truth: Coded) -> tuple[Hashable, ...]:
    keys = pd.factorize(
        np.array([_normalized(x) for x in (*answer.labels, *truth.labels)], object)
    )[0]
    of_answer = np.append(keys[: len(answer)], -1)
    of_truth = keys[len(answer) :]
    is_near = np.zeros(len(answer), dtype=bool)
    is_near[answer.codes[of_answer[answer.codes] == of_truth[truth.codes]]] = True
    return tuple(answer.labels[is_near & ~answer.has(truth.labels)])


def _normalized(label: Hashable) -> str:
    text = re.sub(r"(?<=\d),(?=\d{3})", "", str(label).casefold())
    # A sign, a decimal point and a fraction's bar are part of a number.
    return " ".join(sorted(re.findall(r"-?\d+(?:[./:]\d+)*|[^\W\d]+", text))) or text
