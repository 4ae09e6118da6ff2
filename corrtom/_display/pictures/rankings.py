"""Pictures with a row for each system or group."""

from typing import Any

import numpy as np
import pandas as pd

from corrtom._core.exceptions import InputError
from corrtom._core.wording import label_text
from corrtom._display.pictures.marks import (
    BLUE,
    GREY,
    MOST_NAMES,
    VERMILION,
    dots,
    in_percent,
    line,
    title,
)
from corrtom._readers.leaderboard import Leaderboard


def board(result: Leaderboard, ax: Any, label: str | None) -> None:
    rows = result.systems.head(MOST_NAMES)
    dots(ax, rows.system, rows)
    if result.by == "system":
        line(ax, [], [], "corrected", color=BLUE, marker="o", markersize=5)
        style = {"color": VERMILION, "marker": "x", "linestyle": ""}
        line(ax, rows.answered, np.arange(len(rows)), "raw", **style)
    if result.passed is not None:
        level = result.systems.estimate[result.systems.verdict.isna()].item()
        line(ax, [level] * 2, ax.get_ylim(), "baseline", color=GREY, linestyle=":")
    name = result.term[0].upper() + result.term[1:]
    ax.set_xlabel(name + _first_of(result.n_systems), parse_math=False)
    if result.term != "mean":
        in_percent(ax.xaxis)
    title(ax, label)


def groups(frame: pd.DataFrame, ax: Any, label: str | None) -> None:
    """The output of `by`, whose columns before `estimate` say what each row is."""
    if "estimate" not in frame.columns[1:]:
        raise InputError("To plot a frame, give one from by() that has an estimate for each row.")
    keys, rows = frame.columns[: frame.columns.get_loc("estimate")], frame.head(MOST_NAMES)
    names = pd.Series(list(rows[keys].itertuples(index=False, name=None)))
    dots(ax, names, rows.reindex(columns=["estimate", "conf_low", "conf_high"]).astype(float))
    ax.set_xlabel(f"Estimate{_first_of(len(frame))}")
    ax.set_ylabel(label_text(tuple(keys)), parse_math=False)
    title(ax, label)


def _first_of(count: int) -> str:
    return f" (the first {MOST_NAMES} of {count:,})" * (count > MOST_NAMES)
