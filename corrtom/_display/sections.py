"""A section of the report: words and tables for people, and the results behind them."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import pandas as pd

from corrtom._core.results import Result
from corrtom._core.wording import paragraph, table_text

MOST_ROWS = 24


class Picture(NamedTuple):
    """A result for the page to plot, and words for those who cannot see it."""

    result: Result
    description: str


@dataclass(frozen=True)
class Section:
    key: str
    title: str
    # Paragraphs, and tables whose cells are ready to print.
    blocks: list[str | pd.DataFrame]
    # What the JSON holds, at full precision.
    data: Mapping[str, Any] = field(default_factory=dict)
    # A sentence for the top of the report.
    finding: str = ""
    picture: Picture | None = None

    def text(self) -> str:
        blocks = [paragraph(b) if isinstance(b, str) else table_text(b) for b in self.blocks]
        return f"{self.title}\n{'-' * len(self.title)}\n" + "\n\n".join(blocks)


def notes_of(*results: Result) -> list[str]:
    notes = dict.fromkeys(note for result in results for note in result.notes)
    return [f"Note: {note}" for note in notes]


def shortened(rows: pd.DataFrame, noun: str) -> list[str | pd.DataFrame]:
    """A long table's two ends, and a line that says so."""
    if len(rows) <= MOST_ROWS:
        return [rows]
    gap = pd.DataFrame([["..."] * rows.shape[1]], columns=rows.columns)
    ends = pd.concat([rows.head(5), gap, rows.tail(5)])
    return [ends, f"Ten of {len(rows):,} {noun} are shown; the JSON report has them all."]
