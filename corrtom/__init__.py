"""corrtom: statistics for readers who fail on the same targets."""

import importlib
from types import ModuleType
from typing import TYPE_CHECKING

from corrtom._core.exceptions import InputError, ReliabilityWarning, UndefinedWarning
from corrtom._core.results import glance, tidy
from corrtom._display.report import report
from corrtom._stats.bootstrap import cluster_bootstrap
from corrtom._stats.by import by
from corrtom._stats.compare import compare
from corrtom._stats.redundancy import joint_failure, n_eff, redundancy_curve
from corrtom._tables.counts import from_counts
from corrtom._tables.long import as_errors
from corrtom._tables.read import read_errors
from corrtom._tables.table import ErrorTable
from corrtom._tables.wide import from_wide

if TYPE_CHECKING:
    from corrtom import datasets as datasets

__all__ = [
    "ErrorTable",
    "InputError",
    "ReliabilityWarning",
    "UndefinedWarning",
    "as_errors",
    "by",
    "cluster_bootstrap",
    "compare",
    "from_counts",
    "from_wide",
    "glance",
    "joint_failure",
    "n_eff",
    "read_errors",
    "redundancy_curve",
    "report",
    "tidy",
]


def __getattr__(name: str) -> ModuleType:
    if name in ("datasets",):
        return importlib.import_module(f"corrtom.{name}")
    raise AttributeError(f"module 'corrtom' has no attribute {name!r}")
