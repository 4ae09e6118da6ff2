"""Names for the types that recur in signatures."""

from collections.abc import Sequence
from os import PathLike
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

BoolArray: TypeAlias = NDArray[np.bool_]
IntArray: TypeAlias = NDArray[np.integer[Any]]
FloatArray: TypeAlias = NDArray[np.float64]
# Bits, 64 to a word.
Words: TypeAlias = NDArray[np.uint64]
Seed: TypeAlias = int | np.random.Generator | np.random.SeedSequence | None
FilePath: TypeAlias = str | PathLike[str]
Columns: TypeAlias = str | Sequence[str]
