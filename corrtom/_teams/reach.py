"""How large a team a table can field, and whom a team of some size leaves out."""

import numpy as np

from corrtom._tables import views
from corrtom._tables.table import ErrorTable


def usual_answers(table: ErrorTable, *, per_model: bool = False) -> int:
    """The most answers that half the targets have, in all or from one model."""
    totals = views.model_cells(table).total if per_model else views.counts(table).total
    return int(np.sort(totals)[len(totals) // 2])


def readers_left_out(table: ErrorTable, n: int) -> int:
    """The readers who answered no target that has n answers."""
    is_usable = views.counts(table).total >= n
    if is_usable.all() or not views.has_named_readers(table):
        return 0
    readers = views.readers(table, "A team")
    return len(readers) - len(readers.take(is_usable[views.targets(table).codes]))
