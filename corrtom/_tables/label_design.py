"""What a user says of how the labelled targets were chosen: `labelled_by` and `label_chance`."""

from collections.abc import Hashable
from dataclasses import replace
from typing import Any

import numpy as np

from corrtom._core.exceptions import InputError
from corrtom._core.hashing import examples
from corrtom._core.types import FloatArray
from corrtom._core.wording import listing, quoted
from corrtom._tables import views
from corrtom._tables.columns import find_column, name_list
from corrtom._tables.labels import Coded, answer_label, encode
from corrtom._tables.numbers import number_column
from corrtom._tables.table import ErrorTable, LabelDesign
from corrtom._tables.votes import all_targets

_BASES = ("random", "answers", "truth")
# Each class's size is estimated from the answers, which cannot tell many more apart.
MOST_CLASSES = 40


def design_columns(labelled_by: Any, label_chance: Any) -> list[Hashable]:
    """The columns that the two arguments name."""
    names = [] if labelled_by is None else name_list(labelled_by)
    return [name for name in [*names, label_chance] if name not in (*_BASES, None)]


def with_label_design(table: ErrorTable, labelled_by: Any, label_chance: Any) -> ErrorTable:
    if labelled_by is None and label_chance is None:
        return table
    if labelled_by is not None and label_chance is not None:
        raise InputError(
            "Pass labelled_by= or label_chance=, and not both: the chances say it all."
        )
    whole = views.whole(table)
    design = (
        _by_chance(whole, label_chance) if labelled_by is None else _by_strata(whole, labelled_by)
    )
    declared = replace(whole, _design=design)
    return declared if whole is table else replace(table, _whole=declared)


def refuse_reader_as_stratum(table: ErrorTable, columns: list[Hashable]) -> None:
    """In a wide table, naming the judge whose verdicts chose the labels would remove that judge."""
    for name in columns if views.has_labels(table) and table.n_targets else ():
        values = encode(views.column_of_all(table, name), answer_label)
        if values.has(views.labels(table, "").answer.labels).all():
            raise InputError(
                f"labelled_by names {quoted(name)}, which looks like a reader. If its answers chose "
                "the labels, pass labelled_by='answers'. If it is no reader, list the readers=."
            )


def _by_strata(table: ErrorTable, labelled_by: Any) -> LabelDesign:
    bases = [name for name in name_list(labelled_by) if name in _BASES]
    strata = tuple(
        _column(table, name, "labelled_by") for name in design_columns(labelled_by, None)
    )
    if len(bases) > 1 or (strata and bases == ["truth"]) or not (bases or strata):
        raise InputError(
            "labelled_by must be 'random', 'answers' or 'truth'; or columns of strata, which may "
            f"go with 'answers'; got {listing(name_list(labelled_by)) or 'none'}."
        )
    if bases == ["truth"] and not (table._scale.has_labels or table._scale.truth_is_verdict):
        raise InputError(
            "labelled_by='truth' needs true classes, and these truths are scores. Pass "
            "label_chance= instead, or cutoff=."
        )
    if bases == ["truth"] and table._truth is not None and len(table._truth) > MOST_CLASSES:
        raise InputError(
            f"labelled_by='truth' takes up to {MOST_CLASSES} true classes, and the table has "
            f"{len(table._truth):,}. Pass label_chance= instead."
        )
    for name in strata:
        target_groups(table, name)
    basis = bases[0] if bases and not (strata and bases == ["random"]) else None
    return LabelDesign(basis, strata, None)


def _by_chance(table: ErrorTable, label_chance: Any) -> LabelDesign:
    name = _column(table, label_chance, "label_chance")
    known_chances(table, name)
    return LabelDesign(None, (), name)


def _column(table: ErrorTable, name: Any, argument: str) -> Hashable:
    if not isinstance(name, Hashable):
        raise InputError(f"{argument} must name a column; got {type(name).__name__}.")
    try:
        return find_column(table._parts[-1]._column_names(), name, argument)
    except InputError as error:
        words = " It may also be 'random', 'answers' or 'truth'." * (argument == "labelled_by")
        raise InputError(f"{error}{words}") from None


def target_groups(table: ErrorTable, name: Hashable) -> Coded:
    """By target, labelled or not, a column's value."""
    coded, target = encode(views.column_of_all(table, name)), all_targets(table)
    by_target = coded.spread(examples(target.codes))
    if (differing := np.flatnonzero(by_target.codes[target.codes] != coded.codes)).size:
        raise InputError(
            f"Column {quoted(name)} must have one value for each target, and target "
            f"{quoted(target.label(differing[0]))} has several."
        )
    return by_target


def known_chances(table: ErrorTable, name: Hashable) -> FloatArray:
    """By target; NaN where an unlabelled one has none."""
    target, given = all_targets(table), number_column(views.column_of_all(table, name))
    is_labelled = target.codes < table.n_targets
    is_allowed = np.where(is_labelled, given > 0, ~(given < 0)) & ~(given > 1)
    chance = given[examples(target.codes)]
    is_allowed &= np.isclose(chance[target.codes], given, equal_nan=True)
    if not is_allowed.all():
        row = int(np.argmin(is_allowed))
        raise InputError(
            "label_chance must be one number from 0 to 1 for each target, and above 0 wherever there "
            f"is a truth; column {quoted(name)} has {given[row]:g} for {quoted(target.label(row))}."
        )
    return chance
