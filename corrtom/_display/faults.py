"""The report's warnings about patterns that are more often a slip in the data than a finding."""

from collections.abc import Iterator

from corrtom._core.conclusions import Conclusion
from corrtom._core.wording import counted, label_text, listing, percent, quoted
from corrtom._dependence import faults
from corrtom._dependence.twins import twin_groups
from corrtom._readers.score_errors import reversed_readers
from corrtom._tables import views
from corrtom._tables.table import ErrorTable

_COPIED = "The outcome may describe the target and not the answer, or be copied across readers."


def likely_faults(table: ErrorTable) -> list[str]:
    scale = views.scale(table)
    found = [*_reversed_readers(table)] if scale.is_numeric else []
    if not scale.has_errors:
        return found
    found += _unanimity(table)
    if views.has_named_readers(table):
        found += [*_odd_readers(table), *_twin_readers(table)]
    return found


def _reversed_readers(table: ErrorTable) -> Iterator[str]:
    if len(readers := reversed_readers(table)):
        yield Conclusion(
            "report.reversed",
            f"Scores that fall as the truth rises: {listing(readers)}. Is that scale the other way "
            "round? A fitted vote allows for it, but a plain mean or a cutoff does not.",
        )


def _unanimity(table: ErrorTable) -> Iterator[str]:
    if faults.is_always_unanimous(table):
        yield Conclusion("report.copied", f"No two readers ever differ, on any target. {_COPIED}")
    for column, values, n_targets, split_elsewhere in faults.unanimous_groups(table):
        header = column if str(column).isidentifier() else f"`{column}`"
        condition = f"!= {values[0]!r}" if len(values) == 1 else f"not in {values[:8]!r}"
        yield Conclusion(
            "report.copied",
            f"No two readers ever differ on the {counted(n_targets, 'target')} where "
            f"{label_text(column)} is {listing(values)}, though they do on "
            f"{percent(split_elsewhere)} of the rest. {_COPIED} This pulls n_eff toward 1. To "
            f"leave them out, use the query {label_text(header)} {condition}",
        )


def _odd_readers(table: ErrorTable) -> Iterator[str]:
    never_wrong, never_right, inverted = faults.odd_readers(table)
    # A cutoff makes a lenient reader err where strict ones do not. Its scores show a real reversal.
    inverted = inverted[:0] if views.scale(table).is_numeric else inverted
    for readers, text in (
        (never_wrong, "Never wrong, where the others often are: {}. Is that the answer key?"),
        (never_right, "Never right: {}. Are those answers written in other labels than the truth?"),
        (inverted, "Wrong mostly where the others are right: {}. Are right and wrong swapped?"),
    ):
        if len(readers):
            yield Conclusion("report.odd_reader", text.format(listing(readers)))


def _twin_readers(table: ErrorTable) -> Iterator[str]:
    names = views.readers(table, "The report").labels
    if groups := [names[rows] for rows in twin_groups(table)]:
        more = f" ({counted(len(groups) - 1, 'more such set')})" if len(groups) > 1 else ""
        yield Conclusion(
            "report.twins",
            f"Readers {listing(groups[0])} make exactly the same errors{more}. Unless they are "
            f"runs of one deterministic model, {quoted(groups[0][0])} may have been entered twice.",
        )
