"""Optional dependencies."""

import importlib
from typing import Any

from corrtom._core.exceptions import MissingExtra


def required(module: str, extra: str) -> Any:
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError as error:
        setting = "CMAKE_POLICY_VERSION_MINIMUM=3.5 " * (extra == "hle")
        raise MissingExtra(
            f"This needs {error.name}, which is not installed. In corrtom's folder, run: "
            f'{setting}pip install ".[{extra}]"'
        ) from error
