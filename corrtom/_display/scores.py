"""The report's sections on answers that are scores."""

import math
from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from corrtom._core.exceptions import UnsupportedTable
from corrtom._core.results import meaning, printed_table
from corrtom._core.wording import (
    counted,
    interval,
    label_text,
    number,
    percent,
    span,
    with_interval,
)
from corrtom._display.pictures.readers import scores_against_truth
from corrtom._display.sections import (
    MOST_ROWS,
    Block,
    Options,
    Picture,
    Section,
    group_text,
    notes_of,
    shortened,
)
from corrtom._readers.accuracy import Accuracy, accuracy, score_legend, score_table
from corrtom._readers.prevalence import Prevalence, prevalence
from corrtom._readers.scored import scale_notes
from corrtom._tables import views
from corrtom._tables.table import ErrorTable
from corrtom._tables.votes import table_votes
from corrtom._teams.kish import kish_n_eff

SCORES, WORTH, MEAN = "Scores against the truth", "What the panel is worth", "The mean truth"


def about_the_scale(table: ErrorTable) -> Iterator[str]:
    scale, scores = views.scale(table), table_votes(table).score
    assert scores is not None
    yield f"Scores run from {np.nanmin(scores):g} to {np.nanmax(scores):g}, on an {scale.level} scale."
    yield from scale_notes(table)
    if scale.truth_is_verdict:
        yield "The truth is a verdict."
    if scale.cutoff is not None:
        yield f"A score of {scale.cutoff:g} or more is a yes."
    if scale.tolerance is not None:
        yield f"A score within {scale.tolerance:g} of the truth is right."


def scores_section(found: Accuracy) -> Section:
    blocks: list[Block] = [score_legend(found)]
    blocks += shortened(score_table(found, found.readers), f"{found.by}s")
    text = f"Each {found.by}'s mean score at each level of the truth, with one standard deviation."
    picture = Picture(partial(scores_against_truth, found), text)
    return Section("scores", SCORES, [*blocks, *notes_of(found)], {"accuracy": found}, "", picture)


def worth_section(table: ErrorTable, options: Options) -> Section:
    worth, finding = kish_n_eff(table, **options), ""
    if math.isfinite(worth.estimate):
        limits = interval(worth.conf_low, worth.conf_high, worth.confidence_level)
        finding = (
            f"These {worth.n_readers:,} readers are worth {number(worth.estimate)} independent ones "
            f"({limits}): without their offsets one errs by {number(worth.error_one)}, their mean by "
            f"{number(worth.error_panel)}, and that of any number like them by "
            f"{number(worth.error_floor)}."
        )
    blocks: list[Block] = [printed_table(worth), meaning(worth), *notes_of(worth)]
    return Section("worth", WORTH, blocks, {"kish_n_eff": worth}, finding)


def mean_section(table: ErrorTable, options: Options) -> Section:
    found = prevalence(table, **options)
    figures = found.mean, found.mean_low, found.mean_high, found.confidence_level
    text = (
        f"Over all targets the mean truth is {with_interval(*figures)}, where the readers' scores "
        f"average {number(found.mean_answered)}."
    )
    if views.scale(table).truth_is_verdict:
        text = f"Of all targets, {with_interval(*figures, percent)} are truly a yes."
    return Section("mean", MEAN, [text, *notes_of(found)], {"prevalence": found})


def groups_section(table: ErrorTable, by: list[Any], options: Options) -> Section:
    """For scores with no right and wrong."""
    groups = {
        tuple(labels) if len(by) > 1 else labels[0]: _of_group(group, options)
        for labels, group in views.groups(table, by, "by")
    }
    scored = [(label, *found) for label, found in groups.items() if found is not None]
    if len(scored) > MOST_ROWS:
        scored.sort(key=lambda row: -row[1].estimate if row[1].term == "rmse" else row[1].estimate)
    header = label_text(tuple(by))
    shown = pd.DataFrame([_row(*x) for x in scored]).rename(columns={"group": header})
    blocks = shortened(shown, "rows") if scored else []
    if n_left := len(groups) - len(scored):
        blocks.append(f"Note: Left out, with no labelled score: {counted(n_left, 'group')}.")
    rows = [
        {"group": label, "accuracy": errors, "prevalence": mean} for label, errors, mean in scored
    ]
    return Section("groups", f"By {header}", blocks, {"by": by, "groups": rows})


def _of_group(group: ErrorTable, options: Options) -> tuple[Accuracy, Prevalence] | None:
    try:
        return accuracy(group, **options), prevalence(group, **options)
    except UnsupportedTable:
        return None


def _row(label: Any, errors: Accuracy, mean: Prevalence) -> dict[str, str]:
    return {
        "group": group_text(label),
        "labelled": f"{errors.n_targets:,}",
        "error" if errors.term == "rmse" else "correlation": number(errors.estimate),
        "interval": span(errors.conf_low, errors.conf_high),
        "true mean": number(mean.mean),
        "its interval": span(mean.mean_low, mean.mean_high),
        "mean score": number(mean.mean_answered),
    }
