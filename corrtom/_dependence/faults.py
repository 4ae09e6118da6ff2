"""Patterns in a table that are more often a slip in the data than a fact about the readers."""

from collections.abc import Hashable, Iterator
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from corrtom._core.exceptions import InputError
from corrtom._core.types import BoolArray
from corrtom._labelling.estimator import Estimator
from corrtom._labelling.shares import answer_errors, share_limits
from corrtom._tables import views
from corrtom._tables.table import ErrorTable

# A pattern is pointed out only where this many exceptions to it were to be expected.
_SURPRISE = 10
_FEWEST_TARGETS = 20


class UnanimousGroup(NamedTuple):
    """The values of a column under which no two readers ever differ."""

    column: Hashable
    values: list[Any]
    n_targets: int
    # The share of the other targets on which readers do differ.
    split_elsewhere: float


class OddReaders(NamedTuple):
    never_wrong: pd.Index
    never_right: pd.Index
    # Wrong mostly where the others are right.
    inverted: pd.Index


def is_always_unanimous(table: ErrorTable) -> bool:
    is_shared, is_split, is_missed = _kinds_of_target(table)
    return bool(not is_split.any() and is_missed.any() and is_shared.sum() >= _FEWEST_TARGETS)


def unanimous_groups(table: ErrorTable) -> Iterator[UnanimousGroup]:
    is_shared, is_split, _ = kinds = _kinds_of_target(table)
    targets = views.targets(table)
    for name in views.extra_columns(table) if is_split.any() else ():
        try:
            column = views.column(table, name, "column")
        except InputError:
            continue
        if len(column) * 2 > table.n_targets or not targets.determines(column):
            continue
        group = column.codes[targets.first_rows()] + 1
        shared, split, missed = (np.bincount(group, kind)[1:] for kind in kinds)
        # Chance disagreement needs both kinds of answer: an all-right group may just be easy.
        is_odd = (split == 0) & (shared >= _FEWEST_TARGETS) & (missed >= 3)
        is_odd &= shared * is_split.sum() >= _SURPRISE * (is_shared.sum() - shared)
        if is_odd.any():
            n_targets = int(shared[is_odd].sum())
            values = column.labels[np.flatnonzero(is_odd)].tolist()
            elsewhere = is_split.sum() / (is_shared.sum() - n_targets)
            yield UnanimousGroup(name, values, n_targets, elsewhere)


def odd_readers(table: ErrorTable) -> OddReaders:
    readers, target = views.readers(table, "The report"), views.targets(table).codes
    wrong, total = (counts[target] for counts in views.counts(table))
    rows = total > 1
    own, codes = views.errors(table)[rows], readers.codes[rows]
    others = (wrong[rows] - own) / (total[rows] - 1)
    count, errors, expected, both, square = (
        np.bincount(codes, values, len(readers))
        for values in (None, own, others, own * others, others**2)
    )
    with np.errstate(divide="ignore", invalid="ignore"):
        spread = (errors - errors**2 / count) * (square - expected**2 / count)
        correlation = (both - errors * expected / count) / np.sqrt(spread)
    is_inverted = (correlation < -0.2) & (correlation * np.sqrt(count) < -5)
    # A strict judge among lenient ones also errs where they are right, but like them it beats a
    # coin. Swapping right and wrong puts a reader on the other side of one half.
    is_inverted &= (2 * errors > count) != (2 * expected > count)
    estimator = Estimator.of(table)
    if is_inverted.any() and estimator.labelling and not estimator.labelling.is_random:
        # On disputed targets any reader errs where the others are right, so look at all targets.
        is_inverted &= (
            share_limits(estimator, answer_errors(estimator), 0.025).low[: len(readers)] > 0.5
        )
    return OddReaders(
        never_wrong=readers.labels[(errors == 0) & (expected >= 3 * _SURPRISE)],
        never_right=readers.labels[(errors == count) & (count - expected >= 3 * _SURPRISE)],
        inverted=readers.labels[is_inverted],
    )


def _kinds_of_target(table: ErrorTable) -> tuple[BoolArray, BoolArray, BoolArray]:
    """Which have several answers; of those, which split the readers, and which fool them all."""
    wrong, total = views.counts(table)
    is_shared = total > 1
    return is_shared, (wrong > 0) & (wrong < total), is_shared & (wrong == total)
