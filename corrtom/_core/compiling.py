"""The decorator of every compiled loop, and the cache of their machine code.

Machine code holds a copy of every constant and function that a loop uses, but numba's own cache
watches only the loop's file, and trusts whatever it reads.
"""

import hashlib
import inspect
import pickle
import sys
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path
from types import CodeType, ModuleType
from typing import Any

import numba
import numpy as np
from numba.core.caching import FunctionCache
from numba.core.dispatcher import Dispatcher
from numba.core.serialize import dumps

_CHECKSUM_BYTES = 32


def compiled(**options: Any) -> Any:
    """`numba.njit`, with the machine code kept on disk if there is anywhere to keep it."""

    def decorate(function: Callable[..., Any]) -> Any:
        kernel = numba.njit(**options)(function)
        with suppress(RuntimeError):  # no folder is writable, as in a locked-down container
            kernel._cache = FunctionCache(function)
            stem = Path(kernel._cache.cache_path, f"{function.__module__}.{function.__name__}")
            kernel._cache._cache_file = _CheckedFiles(kernel, stem)
        return kernel

    return decorate


class _CheckedFiles:
    """A file for each signature, processor and Python, which begins with a checksum.

    That covers both the machine code and what it was made from, so a stale file and a damaged one
    fail the same check, and are rebuilt.
    """

    def __init__(self, kernel: Dispatcher, stem: Path) -> None:
        self._kernel, self._stem = kernel, stem

    def load(self, key: Any) -> Any:
        with suppress(OSError):
            stored = self._file(key).read_bytes()
            code = stored[_CHECKSUM_BYTES:]
            if stored.startswith(self._checksum(key, code)):
                return pickle.loads(code)
        return None

    def save(self, key: Any, result: Any) -> None:
        code = dumps(result)
        with suppress(OSError):  # a full disk costs only time
            self._file(key).write_bytes(self._checksum(key, code) + code)

    def _file(self, key: Any) -> Path:
        signature, processor, _ = key
        variant = hashlib.sha256(f"{signature}{processor}{sys.version}".encode()).hexdigest()
        return Path(f"{self._stem}.{variant[:12]}.nbc")

    def _checksum(self, key: Any, code: bytes) -> bytes:
        versions = numba.__version__, np.__version__
        inputs = list(_inputs((self._kernel, key, versions), set()))
        return hashlib.sha256(repr(inputs).encode() + code).digest()


def _inputs(value: Any, seen: set[Dispatcher]) -> Iterator[Any]:
    """All that compiling `value` reads, in a form that is the same in every process."""
    yield type(value).__name__, getattr(value, "_fields", None)
    if isinstance(value, Dispatcher):
        if value not in seen:
            seen.add(value)
            function, options = value.py_func, sorted(value.targetoptions.items())
            used = _values_named(_names(function.__code__), function.__globals__)
            yield from _inputs((function.__code__, function.__defaults__, options, *used), seen)
    elif isinstance(value, CodeType):
        yield from _inputs((value.co_code, value.co_names, value.co_consts), seen)
    elif isinstance(value, numba.types.BaseNamedTuple):
        yield from _inputs((value.instance_class, value.types), seen)
    elif isinstance(value, tuple | list | set | frozenset):
        for part in value if isinstance(value, tuple | list) else sorted(value, key=repr):
            yield from _inputs(part, seen)
    else:
        yield repr(value) if isinstance(value, numba.types.Type) else pickle.dumps(value)


def _names(code: CodeType) -> list[str]:
    """The globals and attributes that it mentions, in its comprehensions too."""
    inner = filter(inspect.iscode, code.co_consts)
    return [*code.co_names, *(name for part in inner for name in _names(part))]


def _values_named(names: list[str], scope: dict[str, Any], *outer: Any) -> Iterator[Any]:
    """A module stands for those of its members that are named, as in `rules.SHIFT`."""
    for value in (scope[name] for name in names if name in scope):
        if not isinstance(value, ModuleType):
            yield value
        elif value not in outer:
            yield from _values_named(names, vars(value), value, *outer)
