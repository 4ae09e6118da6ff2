"""The report on a table that has answers and no truth."""

import math
from contextlib import suppress
from typing import Any

import pandas as pd

from corrtom._core.exceptions import UnsupportedTable
from corrtom._core.results import meaning, printed_table
from corrtom._core.wording import counted, label_text, number, percent, span
from corrtom._display.pictures.marks import MOST_NAMES
from corrtom._display.sections import (
    Block,
    Options,
    Picture,
    Section,
    group_text,
    notes_of,
    shortened,
)
from corrtom._readers.agreement import Agreement, agreement, caution, leaning_text
from corrtom._tables import views
from corrtom._tables.table import ErrorTable
from corrtom._teams.label_plan import labels_for_n_eff

_PRECISION = 0.25
_UNKNOWN = (
    "No accuracy can be known, nor the best reader, nor what a team is worth. A mistake that every "
    "reader makes looks just like a right answer. Do not score against the majority: that hides "
    "those very mistakes, and flatters the team."
)


def agreement_sections(table: ErrorTable, n: int, options: Options) -> list[Section]:
    found = agreement(table, n=n, **options)
    has_labels = views.has_labels(table) and not math.isnan(found.error_floor)
    n_labels = labels_for_n_eff(table, n=found.n, precision=_PRECISION) if has_labels else None
    sentences = [meaning(found), leaning_text(found), caution(found)]
    blocks: list[Block] = [printed_table(found), *filter(None, sentences), *notes_of(found)]
    finding = (
        "Label some targets before relying on these readers. With no truth, all that is known is "
        f"that {_known(found, has_labels)}."
    )
    picture = None
    if 1 < found.n_readers <= MOST_NAMES and len(found.leanings):
        height = 1.4 + 0.2 * found.n_readers
        picture = Picture(found, "How often each reader gives each answer.", height)
    data = {"agreement": found, "labels_needed": n_labels, "precision": _PRECISION}
    advice = () if n_labels is None else (_advice(table, n_labels, found.n),)
    return [
        Section("agreement", "What the answers show", blocks, data, finding, picture, advice),
        Section("unknown", "What they cannot show", [_UNKNOWN]),
    ]


def agreement_by_group(table: ErrorTable, by: list[Any], options: Options) -> Section:
    found, groups = [], views.groups(table, by, "by")
    for labels, group in groups:
        with suppress(UnsupportedTable):
            found.append((labels if len(by) > 1 else labels[0], agreement(group, **options)))
    found.sort(key=lambda row: math.inf if math.isnan(row[1].estimate) else row[1].estimate)
    rows = pd.DataFrame(
        {
            "group": group_text(label),
            "targets": f"{x.n_targets:,}",
            "agreement (alpha)": number(x.estimate),
            "interval": span(x.conf_low, x.conf_high),
        }
        for label, x in found
    )
    text = "Alpha is 1 where readers always agree, and 0 where they agree only by chance."
    blocks: list[Block] = [text, *shortened(rows, "groups, the lowest,")] if found else []
    blocks.append("Note: A group in which no target has two answers is left out.")
    data = {"by": by, "groups": [{"group": label, "agreement": x} for label, x in found]}
    return Section("groups", f"By {label_text(tuple(by))}", blocks, data)


def _known(found: Agreement, has_labels: bool) -> str:
    if found.scale != "nominal" and not has_labels:
        return (
            f"two scores for a target differ by {number(found.distance)}, and that they err by at "
            f"least {number(found.rmse_floor)}, as root mean squares"
        )
    floor = f", and at least {percent(found.error_floor)} of answers are wrong" * has_labels
    return f"two answers differ {percent(found.disagreement)} of the time{floor}"


def _advice(table: ErrorTable, n_labels: int, n: int) -> str:
    aim = f"how many independent readers a team of {n} is worth, to within {_PRECISION} either way"
    if n_labels > table.n_unlabelled:
        return f"Even labelling all {table.n_unlabelled:,} targets may not show {aim}."
    spread = ", over as many clusters as possible," if views.has_clusters(table) else ""
    return (
        f"About {counted(n_labels, 'target')} labelled at random{spread} should show {aim}; more, "
        "if they prove almost never to be all wrong together."
    )
