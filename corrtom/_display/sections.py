"""A section of the report: words and tables for people, and the results behind them."""

import textwrap
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, TypeAlias

import pandas as pd

from corrtom._core.conclusions import Conclusion, TableNote
from corrtom._core.results import Result
from corrtom._core.wording import cell_text, label_text, paragraph, table_text

MOST_ROWS = 20
_WIDEST_CELL = 48
# A paragraph, or a table whose cells are ready to print.
Block: TypeAlias = str | pd.DataFrame
# n_resamples, confidence_level and rng, which is the report's seed.
Options = Mapping[str, Any]


class Code(str):
    """A command or a call, which is shown on one line as it must be typed."""


class Picture(NamedTuple):
    """A result to plot, or a function that draws on axes; and its caption."""

    subject: Result | Callable[[Any], None]
    description: str
    inches_high: float = 4.0


@dataclass(frozen=True)
class Section:
    key: str
    title: str
    blocks: list[Block]
    # What the JSON holds, at full precision.
    data: Mapping[str, Any] = field(default_factory=dict)
    # A sentence for the top of the report.
    finding: str = ""
    picture: Picture | None = None
    # What changes the reading of the finding, and so stands beside it.
    caveats: tuple[str, ...] = ()
    # On a page, whether it is folded away under its title.
    is_detail: bool = False

    def text(self) -> str:
        blocks = map(block_text, self.blocks)
        return f"{heading(self.title)}\n" + "\n\n".join(blocks)

    def reworded(self, change: Callable[[str], str]) -> "Section":
        """With `change` applied to every sentence and header, and to no cell."""

        def sentence(text: str) -> str:
            if isinstance(text, Code):
                return text
            return text.reworded(change) if isinstance(text, Conclusion) else change(text)

        return replace(
            self,
            title=change(self.title),
            blocks=[
                sentence(block) if isinstance(block, str) else block.rename(columns=change)
                for block in self.blocks
            ],
            finding=sentence(self.finding),
            caveats=tuple(map(change, self.caveats)),
            picture=self.picture
            and self.picture._replace(description=change(self.picture.description)),
        )


def block_text(block: Block) -> str:
    if isinstance(block, Code):
        return f"  {block}"
    return paragraph(block) if isinstance(block, str) else _folded_table(block)


def _folded_table(frame: pd.DataFrame) -> str:
    """A first cell that is too long for the line is wrapped, with its figures beside the end."""
    rows = []
    for first, *rest in frame.itertuples(index=False):
        *above, last = textwrap.wrap(
            cell_text(first),
            _WIDEST_CELL,
            subsequent_indent="   ",
            break_long_words=False,
            break_on_hyphens=False,
        ) or [""]
        rows += [*([line, *[""] * len(rest)] for line in above), [last, *rest]]
    return table_text(pd.DataFrame(rows, columns=frame.columns, dtype=object))


def group_text(group: Any) -> str:
    parts = group if isinstance(group, tuple) else (group,)
    return "/".join("(blank)" if part is None else label_text(part) for part in parts)


def heading(title: str) -> str:
    return f"{title}\n{'-' * len(title)}"


def own_notes(result: Result) -> list[str]:
    """Without those on the table, which the report gives once."""
    return [note for note in result.notes if not isinstance(note, TableNote)]


def notes_of(*results: Result) -> list[str]:
    notes = dict.fromkeys(note for result in results for note in own_notes(result))
    return [f"Note: {note}" for note in notes]


def shortened(rows: pd.DataFrame, noun: str) -> list[Block]:
    """The first rows of a table that has its best first, and a line that says so."""
    if len(rows) <= MOST_ROWS:
        return [rows]
    note = f"Note: {MOST_ROWS} of {len(rows):,} {noun} are shown; the JSON report has them all."
    return [rows.head(MOST_ROWS), note]
