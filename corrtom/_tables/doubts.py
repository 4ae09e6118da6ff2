"""Signs that a table was not read as its maker meant. They are named, and nothing is changed."""

import re
import unicodedata
from collections import Counter
from collections.abc import Hashable, Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from corrtom._core.types import IntArray
from corrtom._core.wording import listing
from corrtom._tables.labels import Coded, stacked

# Up to this many true labels make a closed set; so do more, if hardly any occurs just once.
_FEW_LABELS = 20
_FEW_NAMES = 3
_FEW_FRACTIONS = 8
MOST_SPELLINGS = 200_000
ANY_LABEL = "label"
# What statistics packages and spreadsheets write for no value; and codes that may also be labels.
_PLACEHOLDER = re.compile(r"\.+|\?+|[-_\u2013\u2014]+|#[A-Z/0]+[!?]")
_MISSING_CODE = re.compile(r"None|-9{2,}|(?i:missing|n\.?a\.?|null|nan)")


class Doubt(NamedTuple):
    """A remark that is a warning. One about labels is counted afresh after each query."""

    remark: str
    advice: str
    n_cases: int = 0
    # With these it counts the labels still in that column; for "answer" and "truth", the wrong
    # answers that have them; and for ANY_LABEL, the answers and truths on every row.
    role: str = ""
    labels: tuple[Hashable, ...] = ()
    # Or it counts the rows where this column is true.
    flag: str = ""
    # Whether a label counts once, and only while another is spelled almost like it.
    is_variant: bool = False

    def recounted(self, parts: list[dict[str, Any]], wrong: IntArray) -> "Doubt":
        """`parts` have the columns of the labelled rows, and then of any others, by role."""
        roles = ("answer", "truth") if self.role == ANY_LABEL else (self.role,)
        if self.role in ("answer", "truth"):
            column = parts[0][self.role].spread(wrong > 0)
        else:
            column = stacked([part[role] for part in parts for role in roles if role in part])
        is_named = column.has(self.labels)
        if self.is_variant:
            is_named &= column.has(variants(column.labels[is_named]))
        counts = is_named.astype(int)
        if self.role in ("answer", "truth", ANY_LABEL) and not self.is_variant:
            counts *= np.bincount(column.codes + 1, minlength=len(column) + 1)[1:]
        commonest = np.argsort(-counts, kind="stable")[: np.count_nonzero(counts)]
        remark = f"{self.remark} ({listing(column.labels[commonest], 5)})"
        return Doubt(remark, self.advice, int(counts.sum()))

    def sentence(self) -> str:
        return f"{self.remark[0].upper()}{self.remark[1:]}: {self.n_cases:,}. {self.advice}"


CONTINUOUS = Doubt(
    "answers that are continuous numbers, scored by equality",
    "The least difference counts as wrong. Pass scale='interval' and, to say what is right, "
    "cutoff= or tolerance=; or scale='nominal' if only equality counts.",
)
GRADED = Doubt(
    "answers that look like grades, and are read as unordered labels",
    "A near miss counts as much as a far one. Pass scale='ordinal' or scale='interval'; or "
    "scale='nominal' if they are only names.",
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
_VARIANTS = Doubt(
    "labels that differ only in case or form",
    "They count as different. Respell them if they are one.",
    role=ANY_LABEL,
    is_variant=True,
)
_PLACEHOLDERS = Doubt(
    "answers and truths that look like placeholders",
    "They count as labels. List them in na_values= if they mean missing, or pass na_values=[].",
    role=ANY_LABEL,
)


def about_scored(answer: Coded, truth: Coded, target: Coded, given: pd.Index) -> Iterator[Doubt]:
    """The columns are those of the labelled rows; `given` has the answers to any target."""
    if is_closed_set(np.bincount(truth.codes[target.first_rows()])):
        yield _STRAY._replace(labels=tuple(answer.labels[~answer.has(truth.labels)]))
        yield _UNANSWERED._replace(labels=tuple(truth.labels[~truth.has(given)]))
    elif len(answer) + len(truth) <= MOST_SPELLINGS:
        yield _NEARLY._replace(labels=_near_misses(answer, truth))


def about_spellings(labels: pd.Index, named: set[Hashable]) -> Iterator[Doubt]:
    """`labels` are all the answers and truths, of which another Check has `named` some."""
    if len(labels) <= MOST_SPELLINGS:
        yield _VARIANTS._replace(labels=variants([x for x in labels.tolist() if x not in named]))


def about_placeholders(labels: pd.Index, truths: pd.Index, named: set[Hashable]) -> Iterator[Doubt]:
    texts = {str(x): x for x in labels[:MOST_SPELLINGS].tolist() if x not in named}
    found = [x for text, x in texts.items() if _PLACEHOLDER.fullmatch(text) and "+" not in texts]
    if len(labels) <= _FEW_LABELS:
        found += [
            x for text, x in texts.items() if _MISSING_CODE.fullmatch(text) and x not in truths
        ]
    yield _PLACEHOLDERS._replace(labels=tuple(found))


def about_names(role: str, names: pd.Index) -> Iterator[Doubt]:
    """A slip in the name of a target, reader, model or cluster makes two of one."""
    if names.inferred_type == "string" and (joined := "".join(names.tolist())).isascii():
        is_one_case = joined in (joined.lower(), joined.upper())
        if is_one_case or names.str.lower().is_unique:
            return
    advice = f"Each counts as a {role} of its own. Mend them if they are slips."
    texts = [name for name in names.tolist() if isinstance(name, str)]
    n_numbers = sum(isinstance(name, int) for name in names.tolist())
    if role in ("target", "cluster") and 0 < len(texts) <= min(_FEW_NAMES, n_numbers / 3):
        yield Doubt(f"{role}s that are not numbered like the rest", advice, 0, role, tuple(texts))
    alike = variants(names.tolist() if role == "reader" else texts)
    yield Doubt(f"{role}s whose names look alike", advice, 0, role, alike, is_variant=True)


def variants(labels: Iterable[Hashable]) -> tuple[Hashable, ...]:
    """Those that are another but for letter case, the shape of a character, or a full stop."""
    texts = [label for label in labels if isinstance(label, str | tuple)]
    keys = [unicodedata.normalize("NFKC", str(text)).casefold().removesuffix(".") for text in texts]
    if len(set(keys)) == len(keys):
        return ()
    counts = Counter(keys)
    return tuple(text for text, key in zip(texts, keys, strict=True) if counts[key] > 1)


def is_continuous(labels: pd.Index) -> bool:
    if labels.dtype.kind in "iub":
        return False
    n_fractions = sum(isinstance(label, float) for label in labels.tolist())
    return n_fractions >= _FEW_FRACTIONS and 2 * n_fractions > len(labels)


def is_closed_set(counts: Any) -> bool:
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
