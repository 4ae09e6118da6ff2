"""One statistic for each group of a table."""

import warnings
from collections.abc import Callable
from numbers import Real
from typing import Any

import pandas as pd

from corrtom._core.exceptions import InputError, UnsupportedTable, undefined
from corrtom._core.results import Result, glance, glance_columns, tidy
from corrtom._core.types import Columns
from corrtom._core.wording import label_text, quoted
from corrtom._tables import views
from corrtom._tables.columns import find_column, name_list
from corrtom._tables.long import as_errors
from corrtom._tables.remarks import reading_notes


def by(
    errors: Any,
    column: Columns,
    statistic: Callable[..., Result | float],
    /,
    *,
    detail: bool = False,
    **options: Any,
) -> pd.DataFrame:
    """`statistic(group, **options)` for each value of one or more columns, stacked.

    A group too small for the statistic gives a row of NaN and a warning.

    Parameters
    ----------
    statistic
        A corrtom function, or your own from an ErrorTable to a number.
    detail
        Stack each result's `tidy` rows, not its one `glance` row.

    Returns
    -------
    A frame: the grouping columns, then the result's. A plain number is in `estimate`.
    `attrs["notes"]` holds the table's Checks, and what it left out.

    Examples
    --------
    >>> import corrtom as ct
    >>> clones = ct.by(ct.datasets.load_example("digits"), "model", ct.n_eff, n=3, rng=0)
    >>> list(clones.columns[:4])
    ['model', 'estimate', 'conf_low', 'conf_high']
    """
    table = as_errors(errors)
    names = [find_column(views.column_names(table), name, "by") for name in name_list(column)]
    groups, rows = [], []
    for labels, group in views.groups(table, names, "by"):
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            try:
                found = _rows(statistic(group, **options), detail) or [{}]
            except UnsupportedTable as error:
                found = [{}]
                undefined(str(error))
        for warning in caught:
            message = f"For {_described(names, labels)}: {warning.message}"
            warnings.warn(message, warning.category, stacklevel=2)
        rows += found
        groups += [labels] * len(found)
    results = pd.DataFrame(rows) if any(rows) else _no_results(statistic, len(rows), detail)
    # A grouping column may be called like a result's, as "team" is.
    headers = [f"{name}_group" if name in results else name for name in names]
    frame = pd.concat([pd.DataFrame(groups, columns=headers), results], axis=1)
    frame.attrs["notes"] = reading_notes(table)
    return frame


def _rows(value: object, detail: bool) -> list[dict[str, Any]]:
    if isinstance(value, Result):
        return (tidy if detail else glance)(value).to_dict("records")
    if isinstance(value, Real):
        return [{"estimate": value}]
    raise InputError(
        f"statistic must return a number or a corrtom result; got {type(value).__name__}."
    )


def _described(names: list[Any], labels: list[Any]) -> str:
    pairs = zip(names, labels, strict=True)
    return ", ".join(f"{label_text(name)} {quoted(label)}" for name, label in pairs)


def _no_results(statistic: Callable[..., Any], n_rows: int, detail: bool) -> pd.DataFrame:
    kind: Any = getattr(statistic, "__annotations__", {}).get("return")
    is_ours = isinstance(kind, type) and issubclass(kind, Result) and not detail
    columns = glance_columns(kind) if is_ours else ["estimate", "conf_low", "conf_high"]
    return pd.DataFrame(index=range(n_rows), columns=columns, dtype=float)
