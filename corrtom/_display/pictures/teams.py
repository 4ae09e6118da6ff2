"""Pictures of what teams are worth, by size and by price."""

from string import ascii_uppercase
from typing import Any

import pandas as pd

from corrtom._core.results import tidy
from corrtom._core.wording import label_text, number, percent
from corrtom._display.pictures.marks import (
    COLOURS,
    GREY,
    MARKERS,
    VERMILION,
    dots,
    finish,
    in_percent,
    line,
    name_ticks,
    series,
    title,
)
from corrtom._panels.advice_result import Advice
from corrtom._panels.frontier import Frontier
from corrtom._teams.accuracy_curve import AccuracyCurve
from corrtom._teams.pass_at_k import PassAtK, pass_name
from corrtom._teams.redundancy_curve import RedundancyCurve

_KINDS = {
    "constant": "one fixed answer",
    "single": "one alone",
    "vote": "vote of {:.0f}",
    "cascade": "two, then a third",
    "plain": "all, plain",
    "fitted": "all, fitted",
}


def redundancy(result: RedundancyCurve, ax: Any, label: str | None) -> None:
    _failures(ax, result.curve.n, result.curve, label)
    ax.set_xlabel(f"Team size (fails={result.fails!r})")
    ax.xaxis.get_major_locator().set_params(integer=True)


def bands(result: AccuracyCurve, ax: Any, label: str | None) -> None:
    rows = result.curve.dropna(subset="estimate").sort_values("error_rate")
    _failures(ax, 1 - rows.error_rate, rows, label)
    ax.set_xlabel(f"Accuracy of the band (teams of {result.n})")


def vote_beside_all_wrong(vote: RedundancyCurve, every: RedundancyCurve, ax: Any) -> None:
    """On a plain scale, so that the vote's plateau shows."""
    name = "the vote is wrong" if vote.fails == "vote" else "most are wrong"
    series(ax, vote.curve.n, vote.curve, name)
    series(ax, vote.curve.n, every.curve.head(len(vote.curve)), "all are wrong")
    ax.set(xlabel="Size of a random team", ylabel="How often", ylim=(0, 1.25 * ax.get_ylim()[1]))
    ax.xaxis.get_major_locator().set_params(integer=True)
    in_percent(ax.yaxis)
    finish(ax)


def passing(result: PassAtK, ax: Any, label: str | None) -> None:
    for model, rows in result.curve.groupby("model", dropna=False, sort=False):
        names = [label_text(name) for name in (label, model) if not pd.isna(name)]
        series(ax, rows.k, rows, ": ".join(names) or "observed")
    ax.set(xscale="log", xlabel="k, the number of samples", ylabel=pass_name("k", result.every))
    ax.xaxis.set_major_formatter("{x:,.0f}")
    in_percent(ax.yaxis)


def error_by_price(result: Frontier, ax: Any, label: str | None) -> None:
    rows = tidy(result)
    ax.vlines(rows.price, rows.conf_low, rows.conf_high, color=GREY, linewidth=1)
    for turn, (kind, of_kind) in enumerate(rows.groupby("kind", sort=False)):
        style = {"color": COLOURS[turn], "marker": MARKERS[turn], "linestyle": ""}
        line(ax, of_kind.price, of_kind.estimate, str(kind), **style)
    if 0 < 20 * rows.price.min() < rows.price.max():
        ax.set_xscale("log")
        ax.xaxis.set_major_formatter("{x:g}")
    ax.set(xlabel="Mean price of a decision", ylabel="Decisions that are wrong")
    in_percent(ax.yaxis)
    title(ax, label)


def options_by_error(advice: Advice, ax: Any) -> None:
    """Rows have the letters of the report's table. A constant far off the scale is left as a figure."""
    rows, show = advice.options, number if advice.is_score else percent
    kinds = [_KINDS[row.kind].format(row.answers) for row in rows.itertuples()]
    reach = 1.5 * rows.conf_high[rows.kind != "constant"].max()
    is_off = rows.conf_low > reach
    names = [f"{letter}. {kind}" for letter, kind in zip(ascii_uppercase, kinds, strict=False)]
    dots(ax, names, rows[["estimate", "conf_low", "conf_high"]].mask(is_off))
    for place in rows.index[is_off]:
        text = f"{show(rows.estimate[place])} \N{RIGHTWARDS ARROW}"
        ax.text(
            1, place, text, transform=ax.get_yaxis_transform(), ha="right", va="center", color=GREY
        )
    place = rows.rule.tolist().index(advice.rule)
    ax.axhspan(place - 0.5, place + 0.5, color=VERMILION, alpha=0.12, linewidth=0)
    ax.plot(advice.estimate, place, color=VERMILION, marker="D", markersize=7)
    names[place] += " (advised)"
    name_ticks(ax.yaxis, names)
    ax.set_xlim(left=0)
    ax.set_xlabel("Root mean squared error" if advice.is_score else "Wrong on new targets")
    if not advice.is_score:
        in_percent(ax.xaxis)
    finish(ax)


def _failures(ax: Any, x: Any, rows: pd.DataFrame, label: str | None) -> None:
    colour = series(ax, x, rows, label or "observed")
    line(ax, x, rows.independent, "if independent", color=colour if label else GREY, linestyle="--")
    ax.set_ylabel("Share of targets on which the team fails")
    if (positive := rows.estimate[rows.estimate > 0]).size:
        lowest = max(min(positive.min(), rows.independent.min()), positive.min() / 300) / 1.5
        highest = 1.5 * rows[["estimate", "conf_high", "independent"]].max(axis=None)
        earlier = ax.get_ylim() if ax.get_yscale() == "log" else (lowest, highest)
        ax.set(yscale="log", ylim=(min(lowest, earlier[0]), min(1.1, max(highest, earlier[1]))))
        if highest < 300 * lowest:
            ax.yaxis.get_major_locator().set_params(subs=(1, 2, 5))
    in_percent(ax.yaxis)
