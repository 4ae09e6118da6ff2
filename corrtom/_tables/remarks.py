"""A table's remarks as the notes that every result from it repeats."""

from corrtom._core.conclusions import TableNote
from corrtom._core.wording import label_text
from corrtom._tables import build, views
from corrtom._tables.table import BY_QUERY, ErrorTable


def reading_notes(table: ErrorTable) -> tuple[str, ...]:
    """Its Checks, and what was left out of it or filled in."""
    checks = [f"Check the data. {sentence}" for sentence in views.doubts(table).values()]
    left_out = " ".join(remark_sentences(table))
    return tuple(map(TableNote, filter(None, [*checks, left_out])))


def remark_sentences(table: ErrorTable) -> list[str]:
    """All but the Checks. Answers without a truth are kept, so they need no sentence."""
    remarks, checks = table.remarks, views.doubts(table)
    kept = {
        build.NO_ANSWER: sum(part.n_answers for part in table._parts),
        build.NO_TARGET: table.n_targets + table.n_unlabelled,
    }
    # After a query, the counts are still those of the table that was read.
    is_whole = not any(BY_QUERY in remark for remark in remarks)
    return [
        f"{label_text(remark[0].upper() + remark[1:])}: {count:,}"
        + (f" of {count + kept[remark]:,}." if remark in kept and is_whole else ".")
        for remark, count in remarks.items()
        if count and remark != build.NO_TRUTH and remark not in checks
    ]
