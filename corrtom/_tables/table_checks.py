"""The Checks of a table that has just been built."""

from collections.abc import Hashable, Iterator

from corrtom._core.exceptions import unreliable
from corrtom._core.wording import listing, quoted
from corrtom._tables import doubts, unnamed_truth, views
from corrtom._tables.doubts import Doubt
from corrtom._tables.labels import NA_SPELLINGS, stacked
from corrtom._tables.missing import MissingCodes
from corrtom._tables.table import ErrorTable


def doubted(table: ErrorTable, others: list[Hashable], na: MissingCodes) -> ErrorTable:
    """The table with its suspect labels named. `others` are columns that could be a lost truth."""
    names = {role: table._roles().get(role) for role in ("target", "reader", "cluster")}
    for role, column in names.items():
        if column is not None:
            table = views.with_doubts(table, doubts.about_names(role, column.labels))
    if na.own:
        table = views.with_doubts(table, _about_na(table))
    if table._answer is None or table._truth is None:
        return table
    if not table.n_targets:
        return warned(table, list(_about_no_truth(table, others)))
    given = stacked([part._roles()["answer"].spread(slice(0)) for part in table._parts]).labels
    found = list(doubts.about_labels(table._answer, table._truth, table._target, given))
    table = views.with_doubts(table, [doubt for doubt in found if doubt.labels])
    return warned(table, [doubt for doubt in found if not doubt.role])


def warned(table: ErrorTable, found: list[Doubt]) -> ErrorTable:
    for doubt in found:
        unreliable(doubt.sentence())
    return views.with_doubts(table, found)


def _about_na(table: ErrorTable) -> Iterator[Doubt]:
    for role, column in ("truth", table._truth), ("cluster", table._cluster):
        if column is not None and (is_na := column.has(NA_SPELLINGS)).any():
            yield Doubt(
                f"answers whose {role} {listing(column.labels[is_na])} is taken for a label",
                "If it means missing, add it to na_values=.",
                int(is_na[column.codes].sum()),
            )


def _about_no_truth(table: ErrorTable, others: list[Hashable]) -> Iterator[Doubt]:
    rest = table._unlabelled
    assert rest is not None
    if "truth" in table._headers:
        yield Doubt(
            f"targets for which column {quoted(table._headers['truth'])} has no truth",
            "That is all of them, so no answer can be called right or wrong.",
            rest.n_targets,
        )
    yield from unnamed_truth.among_others(rest._kept[others], rest._roles()["answer"], rest._target)
