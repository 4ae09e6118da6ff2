"""What corrtom raises and warns of."""

import inspect
import warnings
from collections.abc import Iterator
from contextlib import contextmanager


class InputError(ValueError):
    """The data or an argument cannot be used. The message names the cause and the remedy."""


class UnsupportedTable(InputError):
    """A valid table is too small, or of the wrong kind, for the statistic asked of it."""


class MissingExtra(ImportError):
    """An optional dependency is not installed. The message has the command."""


class SolverError(RuntimeError):
    """A numerical solver gave no answer that could be verified. It says nothing about the data."""


class UndefinedWarning(UserWarning):
    """Valid data leave a statistic undefined, so it is NaN. The message says why."""


class ReliabilityWarning(UserWarning):
    """A number was computed, but there is a stated reason not to lean on it."""


def undefined(message: str) -> str:
    """Warn that a value is NaN, and hand the message back for the result's notes."""
    return _warn(message, UndefinedWarning)


def unreliable(message: str) -> str:
    """Warn that a value is shaky, and hand the message back for the result's notes."""
    return _warn(message, ReliabilityWarning)


@contextmanager
def notes_only() -> Iterator[None]:
    """Silence our warnings, for callers that show each result's notes themselves."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", UndefinedWarning)
        warnings.simplefilter("ignore", ReliabilityWarning)
        yield


def _warn(message: str, category: type[Warning]) -> str:
    frame, level = inspect.currentframe(), 1
    while frame is not None and frame.f_globals.get("__name__", "").startswith("corrtom."):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, category, stacklevel=level)
    return message
