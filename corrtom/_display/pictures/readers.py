"""Pictures with a row for each reader or label."""

from typing import Any

import numpy as np
import pandas as pd

from corrtom._core.results import tidy
from corrtom._core.wording import shortened_text
from corrtom._display.pictures.marks import (
    COLOURS,
    CROWDED,
    GREY,
    MARKERS,
    MOST_NAMES,
    VERMILION,
    bars,
    dots,
    finish,
    in_percent,
    line,
    name_ticks,
    short_names,
    title,
)
from corrtom._display.sections import MOST_ROWS
from corrtom._panels.fitted_vote import FittedVote
from corrtom._readers.accuracy import Accuracy
from corrtom._readers.agreement import Agreement
from corrtom._readers.prevalence import Prevalence


def accuracies(result: Accuracy, ax: Any, label: str | None) -> None:
    if result.term != "accuracy":
        return scores_against_truth(result, ax, label)
    rows = result.readers.head(MOST_ROWS)
    dots(ax, rows.reader, rows)
    ax.set_xlabel(f"Accuracy{_best_of(result.n_readers)}")
    in_percent(ax.xaxis)
    title(ax, label)


def scores_against_truth(result: Accuracy, ax: Any, label: str | None = None) -> None:
    """The best readers in colour, each a little to one side of the last; the next in grey."""
    rows, levels = result.by_truth, result.by_truth.truth
    step = 0.012 * np.ptp(levels)
    names = result.readers.reader[result.readers.n_targets > 0].head(MOST_NAMES).tolist()
    place = pd.Index(names, tupleize_cols=False).get_indexer(rows.reader)
    for turn, name in enumerate(short_names(names)):
        own = rows[place == turn]
        if turn >= len(COLOURS):
            line(ax, own.truth, own.score, "others", color="#CCCCCC", linewidth=0.8, zorder=1)
            continue
        x, colour = (
            own.truth + step * (turn - (min(len(names), len(COLOURS)) - 1) / 2),
            COLOURS[turn],
        )
        ax.vlines(x, own.score - own.spread, own.score + own.spread, color=colour, alpha=0.4)
        line(
            ax,
            x,
            own.score,
            name,
            color=colour,
            marker=MARKERS[turn],
            markersize=4,
        )
    if result.readers.rmse.notna().any():
        ends = [levels.min(), levels.max()]
        line(ax, ends, ends, "the truth", color=GREY, linestyle="--", linewidth=1)
    if levels.round(9).nunique() == 2:
        ax.set_xticks(levels.round(9).unique())
    ax.set(xlabel="Truth", ylabel="Mean score, with one standard deviation", gid=CROWDED)
    title(ax, label)
    finish(ax)


def chosen_accuracies(rows: pd.DataFrame, ax: Any) -> None:
    dots(ax, rows.reader, rows)
    ax.set_xlabel("Accuracy")
    in_percent(ax.xaxis)
    finish(ax)


def weights(result: FittedVote, ax: Any, label: str | None) -> None:
    rows = result.weights.head(MOST_ROWS).rename(columns={"weight": "estimate"})
    bars(ax, rows.reader, rows)
    ax.set_xlabel(f"Weight in the vote{_best_of(result.n_readers)}")
    title(ax, label)


def true_shares(result: Prevalence, ax: Any, label: str | None) -> None:
    rows = tidy(result).head(MOST_ROWS)
    dots(ax, rows.label, rows)
    style = {"color": VERMILION, "marker": "x", "linestyle": ""}
    raw = "share of answers" if result.n_labels else "mean score"
    line(ax, rows.answered, np.arange(len(rows)), raw, **style)
    ax.set_xlabel("True share of targets" if result.n_labels else "Truth")
    if result.n_labels:
        in_percent(ax.xaxis)
    title(ax, label)


def leanings(result: Agreement, ax: Any, label: str | None) -> None:
    """Each reader's answers as one bar, split by label; the rarer labels are left blank."""
    rows = result.leanings
    reader, readers = pd.factorize(rows.reader)
    answer, answers = pd.factorize(rows.label)
    shares = np.zeros((len(readers), len(answers)))
    shares[reader, answer] = rows.share
    commonest = np.argsort(-shares.sum(axis=0))[: len(COLOURS)]
    order: Any = np.argsort(-shares[:, commonest[0]], kind="stable") if len(rows) else []
    left = np.zeros(len(readers))
    for colour, column in zip(COLOURS, commonest, strict=False):
        ax.barh(np.arange(len(readers)), shares[order, column], left=left, color=colour)
        line(ax, [], [], shortened_text(answers[column], 16), color=colour, linewidth=8)
        left = left + shares[order, column]
    name_ticks(ax.yaxis, readers[order])
    ax.set(xlabel="Share of its answers", xlim=(0, 1.3), xticks=np.linspace(0, 1, 5))
    ax.yaxis.set_inverted(True)
    in_percent(ax.xaxis)
    title(ax, label)


def _best_of(count: int) -> str:
    return f" (the first {MOST_ROWS} of {count:,})" if count > MOST_ROWS else ""
