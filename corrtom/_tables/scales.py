"""Answers that are numbers, or come with one: `scale`, `cutoff`, `tolerance` and `confidence`."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from corrtom._core import checks
from corrtom._core.exceptions import InputError
from corrtom._core.types import BoolArray, FloatArray, IntArray
from corrtom._core.wording import listing, quoted
from corrtom._tables.columns import OUTCOMES, row_name
from corrtom._tables.labels import Coded, answer_label, encode
from corrtom._tables.missing import MissingCodes
from corrtom._tables.numbers import number_column
from corrtom._tables.outcomes import Outcome, per_target
from corrtom._tables.table import Scale

# So that 1.1 is within 0.1 of 1.0, as it is not in binary.
ROUNDING = 1e-12
# Variances of squared errors must not overflow.
_LARGEST = 1e30


def checked_scale(
    scale: Any, cutoff: Any, tolerance: Any, missing: str, confidence: Any = None
) -> Scale:
    levels = ("nominal", "ordinal", "interval")
    level = checks.one_of("scale", "nominal" if scale is None else scale, levels)
    if level == "nominal" and (cutoff is not None or tolerance is not None):
        raise InputError("cutoff= and tolerance= need scale='ordinal' or scale='interval'.")
    if cutoff is not None and tolerance is not None:
        raise InputError("Pass cutoff= or tolerance=, and not both: each says what is right.")
    if level != "nominal" and confidence is not None:
        raise InputError("confidence= goes with answers that are labels, and so without scale=.")
    if level != "nominal" and missing == "wrong" and cutoff is None and tolerance is None:
        raise InputError("missing='wrong' needs cutoff= or tolerance=: a blank has no score.")
    return Scale(
        level,
        None if cutoff is None else checks.finite_number("cutoff", cutoff),
        None if tolerance is None else checks.finite_number("tolerance", tolerance, 0),
        is_stated=scale is not None,
    )


def check_answers(roles: Mapping[str, Any], named: Mapping[str, Any], columns: pd.Index) -> None:
    """In a long table with a numeric scale or a confidence."""
    others = [kind for kind in OUTCOMES if kind != "answer" and named.get(kind) is not None]
    if others or "answer" not in roles:
        instead = f", and not as {others[0]}=" if others else ""
        raise InputError(
            f"scale= and confidence= describe the readers' own scores or labels. Pass those as "
            f"answer={instead}; the columns are {listing(columns, 20)}. If each reader has a column "
            "of its own, pass values='answer' to from_wide or read_errors."
        )
    if roles.get("confidence") == roles["answer"]:
        raise InputError("confidence= names the answers themselves. For scores, pass scale=.")


def scores_of(column: pd.Series, na: MissingCodes, remedy: str = "") -> FloatArray:
    """NaN where it is blank. Booleans are 1 and 0."""
    values = number_column(column).copy()
    rows = np.flatnonzero(~(np.abs(values) < _LARGEST))
    rest = encode(column.iloc[rows], answer_label).without(na.in_flags)
    for code, label in enumerate(rest.labels.tolist()):
        if label not in (0, 1):
            raise InputError(
                f"Column {quoted(column.name)} must hold numbers, but "
                f"{row_name(column, rows[rest.first_rows()[code]])} has {quoted(label)}. List it in "
                f"na_values= if it means missing. {remedy}".strip()
            )
    values[rows] = rest.numbers()
    values[np.isin(values, [x for x in na.own if isinstance(x, int | float)])] = np.nan
    return values


def score_outcome(
    scale: Scale,
    scores: FloatArray,
    truths: pd.Series | None,
    target: Coded,
    reader: IntArray,
    na: MissingCodes,
) -> Outcome:
    """All by row. With no cutoff the verdicts are rough ones, which no result may show."""
    remedy = "Write a verdict as 1 or 0."
    given = np.nan * scores if truths is None else scores_of(truths, na, remedy)
    true_score = per_target(_coded_numbers(given), target, "truth")
    truth, is_blank = true_score.numbers(), np.isnan(scores)
    is_verdict = bool(len(true_score) and true_score.labels.isin([0, 1]).all())
    cutoff = _reader_means(scores, reader)[reader] if scale.cutoff is None else scale.cutoff
    is_yes = truth >= (1 if is_verdict else np.inf if scale.cutoff is None else scale.cutoff)
    is_wrong = (scores >= cutoff) != is_yes
    if scale.tolerance is not None:
        is_wrong = np.abs(scores - truth) > scale.tolerance + ROUNDING * np.abs(truth)
    is_digit = is_verdict and truths is not None and not _is_boolean(truths)
    labels = pd.Index([0, 1] if is_digit else [False, True])
    return Outcome(
        wrong=is_wrong,
        blank=is_blank,
        answer=_verdicts(scores >= cutoff, is_blank, labels),
        truth=_verdicts(is_yes, true_score.blank, labels),
        score=_coded_numbers(scores),
        true_score=true_score,
        scale=scale._replace(truth_is_verdict=is_verdict),
    )


def with_confidence(outcome: Outcome, column: pd.Series, na: MissingCodes) -> Outcome:
    confidence = np.where(outcome.blank, np.nan, scores_of(column, na))
    if np.isnan(confidence).all() and not outcome.blank.all():
        raise InputError(f"Column {quoted(column.name)} has no confidence for any answer.")
    return replace(outcome, score=_coded_numbers(confidence))


def _coded_numbers(values: FloatArray) -> Coded:
    codes, distinct = pd.factorize(values)
    return Coded(codes.astype(np.int32), pd.Index(distinct))


def _reader_means(scores: FloatArray, reader: IntArray) -> FloatArray:
    n_given = np.bincount(reader, ~np.isnan(scores))
    return np.bincount(reader, np.nan_to_num(scores)) / np.maximum(n_given, 1)


def numeric_columns(columns: pd.DataFrame, na: MissingCodes) -> Iterator[Any]:
    """The names of those that hold numbers or Booleans, and nothing else."""
    for name, column in columns.items():
        try:
            if not np.isnan(scores_of(column, na)).all():
                yield name
        except InputError:
            continue


def _verdicts(is_yes: BoolArray, is_blank: BoolArray, labels: pd.Index) -> Coded:
    return Coded(np.where(is_blank, -1, is_yes), labels).take(slice(None))


def _is_boolean(column: pd.Series) -> bool:
    return any(isinstance(x, bool) for x in encode(column, answer_label).labels.tolist())
