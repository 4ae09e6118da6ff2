"""What the pictures share. The colours are Okabe and Ito's, for colour-blind readers."""

from collections import Counter
from itertools import takewhile
from typing import Any

import numpy as np
import pandas as pd

from corrtom._core.wording import label_text, text_width

BLUE, VERMILION, GREEN, GREY = "#0072B2", "#D55E00", "#009E73", "#666666"
COLOURS = (BLUE, VERMILION, GREEN, "#E69F00", "#CC79A7", "#56B4E9")
MARKERS = "os^DvP"
MOST_NAMES = 40
# The id of axes that have no room for their legend.
CROWDED = "crowded"
_WIDEST_NAME, _CONTEXT, _GAP = 28, 8, "\N{HORIZONTAL ELLIPSIS}"


def line(ax: Any, x: Any, y: Any, label: str | None, **style: Any) -> None:
    """A line, which the legend lists once if it has a label."""
    text = None if label is None else label_text(label)
    is_new = text is not None and text not in [drawn.get_label() for drawn in ax.lines]
    ax.plot(x, y, label=text, gid=f"series-{len(ax.lines)}" if is_new else None, **style)


def series(ax: Any, x: pd.Series, rows: pd.DataFrame, label: str | None) -> str:
    """A curve with its interval, in the next colour. Extrapolated points are dotted and hollow."""
    turn = len(ax.collections) % len(COLOURS)
    colour = COLOURS[turn]
    ax.fill_between(x, rows.conf_low, rows.conf_high, color=colour, alpha=0.2, linewidth=0)
    marks = {"marker": MARKERS[turn], "markersize": 4, "markevery": max(1, len(rows) // 25)}
    is_beyond = np.asarray(rows.get("extrapolated", np.zeros(len(rows))), dtype=bool)
    line(ax, x[~is_beyond], rows.estimate[~is_beyond], label, color=colour, **marks)
    if is_beyond.any():
        hollow = {"linestyle": ":", "markerfacecolor": "white"}
        beyond = rows.estimate[is_beyond]
        line(ax, x[is_beyond], beyond, "extrapolated", color=colour, **marks, **hollow)
    return colour


def dots(ax: Any, names: pd.Series, rows: pd.DataFrame) -> None:
    """An estimate and its interval for each name, from the top down."""
    places = np.arange(len(rows))
    ax.hlines(places, rows.conf_low, rows.conf_high, color=BLUE, linewidth=1.5)
    ax.plot(rows.estimate, places, color=BLUE, marker="o", markersize=5, linestyle="")
    name_ticks(ax.yaxis, names)
    ax.set_ylim(len(rows) - 0.4, -0.6)
    ax.grid(axis="x", color="#E5E5E5")
    ax.set_axisbelow(True)


def bars(ax: Any, names: pd.Series, rows: pd.DataFrame) -> None:
    """A bar from zero for each name, from the top down, with its interval if it has one."""
    places = np.arange(len(rows))
    ax.barh(places, rows.estimate, color=np.where(rows.estimate < 0, VERMILION, BLUE))
    if "conf_low" in rows:
        ax.hlines(places, rows.conf_low, rows.conf_high, color="black", linewidth=1)
    name_ticks(ax.yaxis, names)
    ax.yaxis.set_inverted(True)
    ax.axvline(0, color=GREY, linewidth=0.8)


def name_ticks(axis: Any, labels: Any, is_numbered: bool = False) -> None:
    if len(labels) > MOST_NAMES:
        axis.set_ticks([])
        axis.set_label_text(f"{len(labels):,} readers")
        return
    names = short_names(labels)
    if is_numbered:
        names = [f"{name} [{place}]" for place, name in enumerate(names, 1)]
    axis.set_ticks(range(len(names)), names, parse_math=False, usetex=False, fontsize="small")


def short_names(labels: Any) -> list[str]:
    """Narrow enough for an axis, and distinct: those that would collide keep where they differ."""
    names = [" ".join(label_text(label).split()) for label in labels]
    short = list(map(_narrowed, names))
    for clash in [x for x, count in Counter(short).items() if count > 1]:
        places = [place for place, name in enumerate(short) if name == clash]
        columns = zip(*(names[place] for place in places), strict=False)
        start = max(len(list(takewhile(lambda x: len(set(x)) == 1, columns))) - _CONTEXT, 0)
        for place in places:
            short[place] = _narrowed(_GAP * bool(start) + names[place][start:], tail=0)
    counts = Counter(short)
    return [x if counts[x] == 1 else f"{x} #{place}" for place, x in enumerate(short, 1)]


def _narrowed(name: str, tail: int = _WIDEST_NAME // 2) -> str:
    widths = np.cumsum([0, *map(text_width, name)])
    if widths[-1] <= _WIDEST_NAME:
        return name
    end = np.searchsorted(widths, _WIDEST_NAME - tail) - 1
    return name[:end] + _GAP + name[np.searchsorted(widths, widths[-1] - tail) :]


def in_percent(axis: Any) -> None:
    axis.set_major_formatter(lambda share, _: f"{round(100 * share, 10):.3g}%")
    axis.set_minor_formatter("")
    if axis.axis_name == "x" and axis.get_scale() == "linear":
        axis.get_major_locator().set_params(nbins=5)


def title(ax: Any, text: str | None) -> None:
    ax.set_title(label_text(text or ""), parse_math=False)


def finish(ax: Any) -> None:
    ax.spines[["top", "right"]].set_visible(False)
    # Not ax.legend()'s own search, which skips labels that begin with an underscore.
    if named := [drawn for drawn in ax.lines if drawn.get_gid()]:
        labels = [drawn.get_label() for drawn in named]
        place = {"loc": "upper left", "bbox_to_anchor": (1, 1)} if ax.get_gid() == CROWDED else {}
        for text in ax.legend(named, labels, frameon=False, fontsize="small", **place).get_texts():
            text.set_parse_math(False)
