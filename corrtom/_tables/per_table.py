"""Work that several statistics need from one table, done once."""

from collections.abc import Callable
from functools import wraps
from typing import TypeVar
from weakref import WeakKeyDictionary

from corrtom._tables.table import ErrorTable

T = TypeVar("T")


def once_per_table(compute: Callable[[ErrorTable], T]) -> Callable[[ErrorTable], T]:
    """Keep a pure function's value for as long as its table lives. It must not hold the table."""
    known: WeakKeyDictionary[ErrorTable, T] = WeakKeyDictionary()

    @wraps(compute)
    def remembered(table: ErrorTable) -> T:
        if table not in known:
            known[table] = compute(table)
        return known[table]

    return remembered
