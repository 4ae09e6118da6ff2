"""The frozen result that every statistic returns, and its tables."""

import dataclasses
import html
import json
import math
from collections.abc import Mapping
from typing import Any, ClassVar, dataclass_transform

import numpy as np
import pandas as pd

from corrtom._core.conclusions import Assumption
from corrtom._core.exceptions import InputError
from corrtom._core.wording import paragraph


@dataclass_transform(frozen_default=True, kw_only_default=True)
class _Frozen:
    def __init_subclass__(cls) -> None:
        dataclasses.dataclass(frozen=True, kw_only=True, repr=False, eq=False)(cls)


class Result(_Frozen):
    """The base of every result: frozen, printable, and open to `tidy` and `glance`.

    `notes` holds its caveats, what its table left out, and that table's Checks.
    """

    # The columns of `glance`, in order, between spaces.
    _glance: ClassVar[str]

    notes: tuple[str, ...] = ()
    # Printed, but no caveat. They are passed among the notes, and set apart here.
    _assumed: tuple[str, ...] = ()

    def _text(self) -> list[str]:
        """The printed blocks: what was done, the numbers, and what they mean."""
        raise NotImplementedError

    def _meaning(self) -> str:
        """What the numbers mean: a Conclusion, where that is a claim."""
        raise NotImplementedError

    def _shown(self) -> pd.DataFrame:
        """The printed table, with cells of text."""
        raise NotImplementedError

    def _falls_short(self) -> bool:
        return getattr(self, "verdict", "act") != "act"

    def _tidy(self) -> pd.DataFrame:
        return glance(self)

    def __post_init__(self) -> None:
        given = dict.fromkeys([*self._assumed, *self.notes])
        object.__setattr__(self, "_assumed", tuple(x for x in given if isinstance(x, Assumption)))
        object.__setattr__(self, "notes", tuple(x for x in given if not isinstance(x, Assumption)))
        for value in vars(self).values():
            if isinstance(value, np.ndarray):
                value.flags.writeable = False

    def __repr__(self) -> str:
        notes = [paragraph(f"Note: {note}") for note in self.notes]
        return "\n\n".join([*self._text(), *map(paragraph, self._assumed), *notes])

    def _repr_html_(self) -> str:
        return f"<pre>{html.escape(repr(self))}</pre>"

    def __eq__(self, other: object) -> bool:
        return type(self) is type(other) and _plain(self) == _plain(other)

    def to_json(self) -> str:
        """Every field at full precision. NaN is null; infinities are "Infinity", "-Infinity"."""
        return to_json(self)


def tidy(result: Result) -> pd.DataFrame:
    """A result as a frame with one row per term, and the same columns for every input.

    Parameters
    ----------
    result
        That of any corrtom function.

    Returns
    -------
    A new frame. A result without terms gives its `glance`.

    Examples
    --------
    >>> import corrtom as ct
    >>> result = ct.redundancy_curve(ct.datasets.load_example("digits"), rng=0)
    >>> list(ct.tidy(result))
    ['n', 'estimate', 'conf_low', 'conf_high', 'independent', 'n_targets'...]
    """
    return _checked(result)._tidy().copy()


def glance(result: Result) -> pd.DataFrame:
    """A result as a frame with one row: its single numbers and settings.

    Parameters
    ----------
    result
        That of any corrtom function.

    Returns
    -------
    A new frame, with the same columns for every result of one kind. Where there is an `estimate`,
    it comes first, with `conf_low` and `conf_high`.
    """
    columns = glance_columns(type(_checked(result)))
    return pd.DataFrame([{name: getattr(result, name) for name in columns}])


def meaning(result: Result) -> str:
    return result._meaning()


def printed_table(result: Result) -> pd.DataFrame:
    return result._shown()


def falls_short(result: Result) -> bool:
    """Whether the result is that of a check which did not pass."""
    return result._falls_short()


def glance_columns(kind: type[Result]) -> list[str]:
    return kind._glance.split()


def to_json(value: object) -> str:
    return json.dumps(_plain(value), indent=2, allow_nan=False)


def _checked(result: object) -> Result:
    if not isinstance(result, Result):
        raise InputError(f"Expected the result of a corrtom function; got {type(result).__name__}.")
    return result


def _plain(value: Any) -> Any:
    if isinstance(value, Result):
        names = [field.name for field in dataclasses.fields(value)]
        return {name: _plain(getattr(value, name)) for name in names if name[0] != "_"}
    if isinstance(value, pd.DataFrame):
        return _plain(value.to_dict("records"))
    if isinstance(value, np.ndarray | np.generic):
        return _plain(value.tolist())
    if isinstance(value, Mapping):
        return {str(key): _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    if isinstance(value, float) and not math.isfinite(value):
        return None if math.isnan(value) else "Infinity" if value > 0 else "-Infinity"
    if value is None or value is pd.NA:
        return None
    return value if isinstance(value, bool | int | float | str) else str(value)
