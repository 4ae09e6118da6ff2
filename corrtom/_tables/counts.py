"""Error tables from counts: how many answers each target got, and how many were wrong."""

import math
import re
from collections.abc import Hashable
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from corrtom._core.exceptions import InputError
from corrtom._core.types import Columns, IntArray
from corrtom._core.wording import quoted
from corrtom._tables import build
from corrtom._tables.alignment import Layout, flat, lined_up
from corrtom._tables.columns import assign_roles, folded, row_name
from corrtom._tables.labels import combine, encode, identifier
from corrtom._tables.limits import check_size
from corrtom._tables.missing import MissingCodes, NaValues
from corrtom._tables.table import ErrorTable

_MAX_COUNT = 1_000_000_000


def from_counts(
    wrong: Any, total: Any, *, cluster: Any = None, model: Any = None, target: Any = None
) -> ErrorTable:
    """An error table from counts, where it is unknown which reader gave which answer.

    Each argument is an array with one entry per row. Series line up by their index, as in
    `as_errors`.

    Parameters
    ----------
    wrong, total
        The wrong answers, and all of them. `total` may be a single number.
    cluster, model
        Each row's cluster and model.
    target
        By default a row is a target. With this, several models may each have a row for one.

    Returns
    -------
    ErrorTable

    Examples
    --------
    >>> import corrtom as ct
    >>> ct.from_counts([0, 2, 5], 5)
    ErrorTable: 15 answers, 3 targets, up to 5 readers
    """
    if not isinstance(wrong, pd.Series):
        wrong = flat(wrong, "wrong")
    check_size(len(wrong))
    given = {"wrong": wrong, "target": target, "total": total, "cluster": cluster, "model": model}
    layout = _layout(list(given.values()), len(wrong))
    columns = {}
    for name, values in given.items():
        if values is None:
            continue
        columns[name] = _column(values, name, layout)
        if name == "target" and not np.isscalar(values):
            layout = Layout(layout.index, encode(pd.Series(columns[name])), [name])
    if target is None and _names_targets(layout.index):
        columns["target"] = layout.index.to_flat_index()
    frame = pd.DataFrame(columns, index=layout.index)
    return replace(counts_from_frame(frame, wrong="wrong", total="total"), _headers={})


def _column(values: Any, name: str, layout: Layout) -> Any:
    if np.isscalar(values):
        return values
    # There is no frame here but these Series, so those with one index are its columns.
    if isinstance(values, pd.Series) and values.index.equals(layout.index):
        return values.array
    return lined_up(values, name, layout).array


def _layout(arguments: list[Any], n_rows: int) -> Layout:
    """The rows are labelled as in the first Series that has one entry for each."""
    indexes = [x.index for x in arguments if isinstance(x, pd.Series) and len(x) == n_rows]
    index = indexes[0] if indexes else pd.RangeIndex(n_rows)
    return Layout(index, encode(pd.Series(index.to_flat_index())))


def _names_targets(index: pd.Index) -> bool:
    """Whether an index holds more than the row numbers of some frame."""
    is_numbers = index.name is None and index.dtype.kind in "iu"
    is_complete = not index.to_flat_index().hasnans
    return not is_numbers and is_complete and index.is_unique


def counts_from_frame(
    frame: pd.DataFrame,
    *,
    wrong: str,
    total: str,
    target: Columns | None = None,
    cluster: str | None = None,
    model: str | None = None,
    na_values: NaValues = None,
) -> ErrorTable:
    if not len(frame):
        raise InputError("The table has no rows.")
    named = {"wrong": wrong, "total": total, "target": target, "cluster": cluster, "model": model}
    roles = assign_roles(frame, named)
    wrongs, totals = (_counts(frame[roles[role][0]]) for role in ("wrong", "total"))
    any_column = frame[roles["wrong"][0]]
    if (excess := np.flatnonzero(wrongs > totals)).size:
        row = int(excess[0])
        raise InputError(
            f"On {row_name(any_column, row)}, wrong is {wrongs[row]} but total is only "
            f"{totals[row]}. Are the two swapped?"
        )
    if not totals.any():
        raise InputError("Every total is 0, so there are no answers.")
    parts = [build.complete_labels(frame[name], "target") for name in roles.get("target", [])]
    targets = combine(parts or [encode(pd.Series(np.arange(len(frame))))])
    models = build.complete_labels(frame[roles["model"][0]], "model") if "model" in roles else None
    if (repeat := build.first_repeat(targets, models or targets)) is not None:
        raise InputError(
            f"Target {quoted(targets.label(repeat))} is counted a second time on "
            f"{row_name(any_column, repeat)}. Add the rows up, or pass the model= of each."
        )
    clusters = None
    if "cluster" in roles:
        na = MissingCodes.of(na_values)
        clusters = build.cluster_labels(frame[roles["cluster"][0]], targets, na)
    consumed: list[Hashable] = [*roles["wrong"], *roles["total"]]
    consumed += [names[0] for role, names in roles.items() if list(map(folded, names)) == [role]]
    rows = ErrorTable(
        _target=targets,
        _wrong=wrongs,
        _total=totals,
        _model=models,
        _cluster=clusters,
        _kept=build.kept_columns(frame.drop(columns=consumed), {}, set(roles)),
        _named=False,
        _headers=build.header_names(roles),
    )
    table = rows._take(np.flatnonzero(totals))
    n_lost = rows.n_targets - table.n_targets
    return replace(table, _n_unanswered_targets=n_lost, _remarks={build.NO_TARGET: n_lost})


def _counts(column: pd.Series) -> IntArray:
    coded = encode(column, _count)
    is_count = [isinstance(x, int) and 0 <= x <= _MAX_COUNT for x in coded.labels]
    if (bad := np.flatnonzero(~np.array([*is_count, False])[coded.codes])).size:
        raise InputError(
            f"{quoted(column.name)} must hold whole numbers from 0 to {_MAX_COUNT:,}, but "
            f"{row_name(column, int(bad[0]))} has {quoted(column.iloc[bad[0]])}."
        )
    return coded.labels.to_numpy(np.int64)[coded.codes]


def _count(value: Any) -> Hashable:
    """A rate times a total can come to 3.999999999999999, which is 4."""
    label = identifier(value)
    # Only with many decimals: 1.000 may be a thousand.
    if isinstance(label, str) and re.fullmatch(r"\d+[.,]\d{6,}", label):
        label = float(label.replace(",", "."))
    if isinstance(label, float) and math.isfinite(label):
        return round(label) if math.isclose(label, round(label), abs_tol=1e-6) else label
    return label
