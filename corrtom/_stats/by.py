"""One statistic for each group of a table."""

import warnings
from collections.abc import Callable
from typing import Any

import pandas as pd

from corrtom._core.exceptions import UnsupportedTable, undefined
from corrtom._core.results import Result, glance, glance_columns
from corrtom._core.types import Columns
from corrtom._core.wording import label_text, quoted
from corrtom._tables.columns import find_column, name_list
from corrtom._tables.long import as_errors


def by(
    errors: Any, column: Columns, statistic: Callable[..., Result], /, **options: Any
) -> pd.DataFrame:
    """`glance(statistic(group, **options))` for each value of one or more columns, stacked.

    A group too small for the statistic gives a row of NaN and a warning.

    >>> import corrtom as ct
    >>> clones = ct.by(ct.datasets.load_example("digits"), "model", ct.n_eff, n=3, rng=0)
    >>> list(clones.columns[:4])
    ['model', 'estimate', 'conf_low', 'conf_high']
    """
    table = as_errors(errors)
    names = [find_column(table._column_names(), name, "by") for name in name_list(column)]
    groups, rows = [], []
    for labels, group in table._groups(names, "by"):
        where = ", ".join(
            f"{label_text(n)} {quoted(x)}" for n, x in zip(names, labels, strict=True)
        )
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            try:
                rows.append(glance(statistic(group, **options)).iloc[0].to_dict())
            except UnsupportedTable as error:
                rows.append({})
                undefined(str(error))
        for warning in caught:
            warnings.warn(f"For {where}: {warning.message}", warning.category, stacklevel=2)
        groups.append(labels)
    results = pd.DataFrame(rows) if any(rows) else _no_results(statistic, len(rows))
    # A grouping column may be called like a result's, as "team" is.
    headers = [f"{name}_group" if name in results else name for name in names]
    return pd.concat([pd.DataFrame(groups, columns=headers), results], axis=1)


def _no_results(statistic: Callable[..., Result], n_rows: int) -> pd.DataFrame:
    kind: Any = getattr(statistic, "__annotations__", {}).get("return")
    is_ours = isinstance(kind, type) and issubclass(kind, Result)
    columns = glance_columns(kind) if is_ours else ["estimate", "conf_low", "conf_high"]
    return pd.DataFrame(index=range(n_rows), columns=columns, dtype=float)
