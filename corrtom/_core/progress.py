"""A progress bar for long work, shown only on a terminal."""

from collections.abc import Iterable
from typing import TypeVar

from tqdm import tqdm

T = TypeVar("T")


def progress(steps: Iterable[T], description: str, total: int | None = None) -> Iterable[T]:
    return tqdm(steps, desc=description, total=total, disable=None, delay=2, leave=False)
