"""The Checks on answers that are numbers, or look as if they were."""

import re
from collections.abc import Iterator

import numpy as np
import pandas as pd

from corrtom._core.types import FloatArray
from corrtom._core.wording import listing
from corrtom._tables import doubts, views
from corrtom._tables.doubts import Doubt
from corrtom._tables.labels import stacked
from corrtom._tables.missing import MissingCodes
from corrtom._tables.table import ErrorTable

_FEWEST_ROWS = 10
_ENOUGH_ROWS = 2000
# As on a scale from 0 to 100.
_MOST_GRADES = 101


def about_scores(table: ErrorTable, na: MissingCodes) -> Iterator[Doubt]:
    """For a table with a numeric scale."""
    if na.own or not na.is_stated:
        yield from _about_codes(table)
    if table._scale.cutoff is not None:
        yield from _about_cutoff(table, table._scale.cutoff)


def _about_codes(table: ErrorTable) -> Iterator[Doubt]:
    """A judge's failure is often written as -1, -99 or 999, and would be averaged in."""
    given = [x for part in table._parts for x in (part._score, part._true_score) if x is not None]
    values = np.unique(np.concatenate([x.labels.to_numpy(float) for x in given]))
    if len(values) < 3:
        return
    lowest, highest = values[[0, -1]]
    # But -1, 0 and 1 are a scale.
    is_alone = lowest < 0 <= values[1] and lowest % 1 == 0 and len(values) > 3
    codes = [lowest] if is_alone else []
    for end, rest in (lowest, values[1:]), (highest, values[:-1]):
        if re.fullmatch("-?99+", f"{end:g}") and np.abs(rest - end).min() > np.ptp(rest):
            codes.append(end)
    if codes:
        names = listing(dict.fromkeys(f"{x:g}" for x in codes))
        yield Doubt(
            f"scores and truths that look like codes for no value ({names})",
            "They count as numbers. List them in na_values= if they mean missing, or pass "
            "na_values=[].",
            sum(int(np.isin(x.numbers(), codes).sum()) for x in given),
        )


def _about_cutoff(table: ErrorTable, cutoff: float) -> Iterator[Doubt]:
    """One cutoff serves every reader and the truth, so it must lie on the scale of each."""
    source = stacked([x for x in map(views.sources, table._parts) if x is not None])
    scores = np.concatenate([x._score.numbers() for x in table._parts if x._score is not None])
    n_yes, n_no = (np.bincount(source.codes, x) for x in (scores >= cutoff, scores < cutoff))
    is_busy = n_yes + n_no >= max(_FEWEST_ROWS, (table.n_targets + table.n_unlabelled) / 2)
    is_one_sided = is_busy & (n_yes * n_no == 0)
    if is_one_sided.any():
        yield Doubt(
            f"readers whose scores are all on one side of the cutoff, {cutoff:g} "
            f"({listing(source.labels[is_one_sided], 5)})",
            "Each gives only one verdict. Check that cutoff= is on its scale.",
            int(is_one_sided.sum()),
        )
    has_one_truth = table.n_targets >= _FEWEST_ROWS and len(views.labels(table, "").truth) == 1
    if has_one_truth and not table._scale.truth_is_verdict:
        yield Doubt(
            f"truths that are all on one side of the cutoff, {cutoff:g}",
            "Check that cutoff= is on the truth's scale.",
            table.n_targets,
        )


def about_grades(table: ErrorTable, labels: pd.Index) -> Iterator[Doubt]:
    """Where two grades for one target differ, they are nearer than two of different targets."""
    rows = table if table.n_targets else table._parts[-1]
    is_few = 2 < len(labels) <= _MOST_GRADES and is_numeric(labels)
    if table._scale.is_stated or not is_few:
        return
    assert rows._answer is not None
    own = np.flatnonzero((rows._target.codes < _ENOUGH_ROWS) & ~rows._answer.blank)
    target, answer = rows._target.codes[own], rows._answer.codes_in(labels)[own]
    rank = labels.to_numpy(float).argsort().argsort()
    counts = np.zeros((_ENOUGH_ROWS, len(labels)))
    np.add.at(counts, (target, rank[answer]), 1)
    if rows._truth is not None:
        counts[target, rank[rows._truth.codes_in(labels)[own]]] += 1
    if np.count_nonzero(np.count_nonzero(counts, axis=1) > 1) < 3 * _FEWEST_ROWS:
        return
    distance, totals = np.abs(np.subtract.outer(*2 * [np.arange(len(labels))])), counts.sum(axis=0)
    pairs, unrelated = counts.T @ counts, np.outer(totals, totals)
    seen, chance = (
        np.average(distance - 1, weights=x * (distance > 0)) for x in (pairs, unrelated)
    )
    if seen < chance / 2:
        yield doubts.GRADED._replace(n_cases=sum(part.n_answers for part in table._parts))


def about_numbering(scores: FloatArray, columns: pd.Index) -> Iterator[Doubt]:
    """In a wide table of scores, a column of ids would pass for a reader."""
    steps = np.diff(scores[:_ENOUGH_ROWS], axis=0)
    is_id = ((steps >= 0) & (steps % 1 == 0)).all(axis=0) & (steps.sum(axis=0) > _FEWEST_ROWS)
    if is_id.any() and not is_id.all():
        advice = "Each counts as a reader. If it is none, pass it as target=, or list the readers=."
        remark = f"columns that only count up ({listing(columns[is_id])})"
        yield Doubt(remark, advice, int(is_id.sum()))


def is_numeric(labels: pd.Index) -> bool:
    return labels.inferred_type in ("integer", "floating", "mixed-integer-float")
