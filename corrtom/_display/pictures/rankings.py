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
from corrtom._readers.leaderboard import Leaderboard, is_raw_apart, rank_texts
from corrtom._readers.system_scores import MEAN

_MOST_ROOMY = 25


def board(result: Leaderboard, ax: Any, label: str | None) -> None:
    rows = result.systems.head(MOST_NAMES)
    dots(ax, rows.system, rows)
    if result.by == "system":
        line(ax, [], [], "corrected", color=BLUE, marker="o", markersize=5)
        _raw(ax, rows.answered, is_raw_apart(result))
    if result.passed is not None:
        level = result.systems.estimate[result.systems.verdict.isna()].item()
        line(ax, [level] * 2, ax.get_ylim(), "baseline", color=GREY, linestyle=":")
    name = f"True {result.term}" if result.by == "system" else "Accuracy"
    ax.set_xlabel(name + _first_of(result.n_systems), parse_math=False)
    if result.term != MEAN:
        in_percent(ax.xaxis)
    ranks = ax.secondary_yaxis("right", ylabel="Rank")
    ranks.set_ticks(range(len(rows)), rank_texts(rows))
    ranks.tick_params(length=0, labelsize=_text_size(rows))
    ax.tick_params("y", labelsize=_text_size(rows))
    ranks.spines[:].set_visible(False)
    title(ax, label)


def _raw(ax: Any, figures: pd.Series, is_apart: bool) -> None:
    style, places = {"color": VERMILION, "marker": "x", "linestyle": ""}, np.arange(len(figures))
    line(ax, np.nan * figures if is_apart else figures, places, "raw", **style)
    if is_apart:
        own = ax.twiny()
        own.plot(figures, places, **style)
        own.set_xlabel("Raw, on the readers' own scale", color=VERMILION)
        own.spines["right"].set_visible(False)


def groups(frame: pd.DataFrame, ax: Any, label: str | None) -> None:
    """The output of `by`, whose columns before `estimate` say what each row is."""
    if "estimate" not in frame.columns[1:]:
        raise InputError("To plot a frame, give one from by() that has an estimate for each row.")
    keys, rows = frame.columns[: frame.columns.get_loc("estimate")], frame.head(MOST_NAMES)
    names = pd.Series(list(rows[keys].itertuples(index=False, name=None)))
    dots(ax, names, rows.reindex(columns=["estimate", "conf_low", "conf_high"]).astype(float))
    ax.tick_params("y", labelsize=_text_size(rows))
    ax.set_xlabel(f"Estimate{_first_of(len(frame))}")
    ax.set_ylabel(label_text(tuple(keys)), parse_math=False)
    title(ax, label)


def _text_size(rows: pd.DataFrame) -> str:
    return "small" if len(rows) <= _MOST_ROOMY else "x-small"


def _first_of(count: int) -> str:
    return f" (the first {MOST_NAMES} of {count:,})" * (count > MOST_NAMES)
