"""Numbers, labels and lists as people read them. Nothing else in corrtom rounds."""

import math
import re
import textwrap
from collections.abc import Callable, Iterable
from typing import Any
from unicodedata import east_asian_width

import pandas as pd

WIDTH = 88
Show = Callable[[float], str]
# Control codes, marks that reorder the text around them, and what HTML and XML do not allow.
_UNPRINTABLE = re.compile(
    "[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufdd0-\ufdef"
    + "".join(chr(0x10000 * plane + last) for plane in range(17) for last in (0xFFFE, 0xFFFF))
    + "]"
)
# What rounding leaves of a difference that is really zero.
_NOISE = 1e-14


def number(value: float) -> str:
    """Three significant digits or more, and never an exponent for everyday sizes."""
    if math.isnan(value):
        return "undefined"
    if math.isinf(value):
        return "infinite" if value > 0 else "minus infinity"
    if abs(value) < _NOISE:
        return "0"
    if not 1e-5 <= abs(value) < 1e9:
        return f"{value:.2e}"
    return f"{value:,.{max(0, 2 - math.floor(math.log10(abs(value))))}f}"


def percent(share: float) -> str:
    if not math.isfinite(share):
        return number(share)
    if 0.9995 <= share < 1:
        return "over 99.9%"
    if 0 < share < 1e-7:
        return "under 0.00001%"
    return "0%" if abs(share) < _NOISE else f"{number(100 * share)}%"


def interval(low: float, high: float, level: float, show: Show = number) -> str:
    if math.isnan(low) or math.isnan(high):
        return "no interval"
    return f"{100 * level:g}% interval {show(low)} to {show(high)}"


def span(low: float, high: float, show: Show = number) -> str:
    """An interval in a table's cell."""
    return "none" if math.isnan(low) or math.isnan(high) else f"{show(low)} to {show(high)}"


def spans(lows: Iterable[float], highs: Iterable[float], show: Show = percent) -> list[str]:
    return [span(low, high, show) for low, high in zip(lows, highs, strict=True)]


def interval_column(rows: pd.DataFrame, level: float, show: Show = percent) -> dict[str, list[str]]:
    """The header and cells for a frame's `conf_low` and `conf_high`."""
    return {f"{100 * level:g}% interval": spans(rows.conf_low, rows.conf_high, show)}


def with_interval(
    estimate: float, low: float, high: float, level: float, show: Show = number
) -> str:
    return f"{show(estimate)} ({interval(low, high, level, show)})"


def estimate_text(result: Any, show: Show = number) -> str:
    """A result's own estimate, with its interval."""
    limits = result.conf_low, result.conf_high, result.confidence_level
    return with_interval(result.estimate, *limits, show)


def roughly(count: float) -> str:
    """To two significant digits."""
    return f"{float(f'{count:.2g}'):,.0f}"


def p_text(p_value: float) -> str:
    if math.isnan(p_value):
        return "no p-value"
    return "p < 0.0001" if p_value < 1e-4 else f"p = {p_value:.2g}"


def sample_text(n_targets: int, n_clusters: int, n_dropped: int = 0) -> str:
    text = f"{n_targets:,}"
    if n_clusters < n_targets:
        text += f" in {counted(n_clusters, 'cluster')}"
    if n_dropped > 0:
        text += f" ({n_dropped:,} more had too few answers, or no truth)"
    return text


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}" + ("" if count == 1 else "s")


def label_text(label: object) -> str:
    """A label on one line; control characters in users' text must not reach a terminal."""
    if isinstance(label, tuple):
        return "/".join(map(label_text, label))
    return _UNPRINTABLE.sub(lambda match: ascii(match[0])[1:-1], str(label))


def shortened_text(label: object, longest: int = 40) -> str:
    text = label_text(label)
    return text if len(text) <= longest else f"{text[: longest - 3]}..."


def quoted(label: object) -> str:
    return f"'{shortened_text(label, 80)}'"


def listing(labels: Iterable[object], most: int = 8) -> str:
    names = list(labels)
    shown = ", ".join(map(quoted, names[:most]))
    return shown if len(names) <= most else f"{shown} and {len(names) - most:,} more"


def paragraph(text: str, indent: str = "", hang: str | None = None) -> str:
    return textwrap.fill(
        text,
        WIDTH,
        initial_indent=indent,
        subsequent_indent=indent if hang is None else hang,
        break_long_words=False,
        break_on_hyphens=False,
    )


def cell_text(value: object) -> str:
    return number(value) if isinstance(value, float) else label_text(value)


def table_text(frame: pd.DataFrame) -> str:
    """A frame in aligned columns: the first to the left, the rest to the right."""
    rows = [list(map(label_text, frame.columns))]
    rows += [list(map(cell_text, row)) for row in frame.itertuples(index=False)]
    widths = [max(map(text_width, column)) for column in zip(*rows, strict=True)]

    def line(cells: list[str]) -> str:
        gaps = [" " * (width - text_width(x)) for x, width in zip(cells, widths, strict=True)]
        return "  ".join(["", cells[0] + gaps[0], *map(str.__add__, gaps[1:], cells[1:])]).rstrip()

    return "\n".join(map(line, rows))


def text_width(text: str) -> int:
    """In a terminal's cells, of which a character of a wide script takes two."""
    return len(text) + sum(east_asian_width(character) in "WF" for character in text)


def facts_text(facts: dict[str, str]) -> str:
    width = max(map(len, facts))
    return "\n".join(f"  {name:<{width}}  {value}" for name, value in facts.items())
