"""Readers whose errors are identical."""

import numpy as np
import pandas as pd

from corrtom._core.hashing import hashed, signatures
from corrtom._core.types import IntArray
from corrtom._tables import views
from corrtom._tables.table import ErrorTable

# Readers with fewer errors, or right answers, than this may agree by chance.
_TELLING = 10


def twin_groups(table: ErrorTable) -> list[IntArray]:
    """The positions of each set of named readers with the same targets and the same errors."""
    if not views.has_named_readers(table):
        return []
    readers = views.readers(table, "")
    entries = hashed(views.targets(table).codes, views.errors(table))
    signature = signatures(readers.codes, entries, table.n_readers)
    wrong, total = views.counts_by(table, readers)
    telling = np.flatnonzero(np.minimum(wrong, total - wrong) >= _TELLING)
    repeated = pd.Series(telling)[pd.Index(signature[telling]).duplicated(keep=False)]
    return [rows.to_numpy() for _, rows in repeated.groupby(signature[repeated], sort=False)]
