"""The report's account of the data: what was read, what looks wrong, and who the readers are."""

from collections.abc import Iterator
from functools import partial

import pandas as pd

from corrtom._core.results import meaning
from corrtom._core.wording import counted, listing, percent, quoted, span, spans
from corrtom._display.faults import likely_faults
from corrtom._display.pictures.marks import MOST_NAMES
from corrtom._display.pictures.readers import chosen_accuracies
from corrtom._display.scores import about_the_scale
from corrtom._display.sections import MOST_ROWS, Block, Picture, Section
from corrtom._readers.accuracy import Accuracy
from corrtom._readers.majority_truth import majority_truth_message
from corrtom._tables import views
from corrtom._tables.build import NO_ANSWER
from corrtom._tables.remarks import remark_sentences
from corrtom._tables.table import ErrorTable
from corrtom._tables.table_checks import all_labels

_MOST_LABELS = 100
_MUCH_OF_THE_WORK = 0.1


def data_section(table: ErrorTable) -> Section:
    data = {
        "n_answers": table.n_answers,
        "n_targets": table.n_targets,
        "n_readers": table.n_readers,
        "n_models": len(table.models) or None,
        "n_clusters": len(views.clusters(table)) if table.n_targets else 0,
        "n_unlabelled": table.n_unlabelled,
        "remarks": table.remarks,
        "columns": views.headers(table),
        "labels": _labels(table)[:_MOST_LABELS].tolist(),
        "scale": views.scale(table).level,
        "cutoff": views.scale(table).cutoff,
        "tolerance": views.scale(table).tolerance,
    }
    return Section("data", "Data", [" ".join(_about_the_data(table))], data)


def faults_section(table: ErrorTable) -> Section:
    faults = list(views.doubts(table).values())
    if table.n_targets:
        faults += filter(None, [*likely_faults(table), majority_truth_message(table)])
    warnings: list[Block] = [f"Warning: {fault}" for fault in faults]
    finding = "Check the warnings about the data before using these numbers." if faults else ""
    return Section("faults", "Likely faults in the data", warnings, {"warnings": faults}, finding)


def readers_section(table: ErrorTable, found: Accuracy) -> Section:
    data = {"readers": _released_columns(table, found), "accuracy": found}
    limits = span(found.conf_low, found.conf_high, percent)
    overall = f"A random answer to a random target is right {percent(found.estimate)} of the time"
    blocks: list[Block] = [f"{overall} ({limits})."]
    if not found.n_readers:
        return Section("readers", "Readers", [*blocks, meaning(found)], data)
    rows, noun = found.readers, found.by
    is_uneven = rows.n_targets.min() < 0.95 * rows.n_targets.max()
    is_crowd = len(rows) > MOST_ROWS and rows.n_targets.median() < rows.n_targets.max() / 2
    rows = rows.assign(share=rows.n_targets / rows.n_targets.sum())
    rows = rows.nlargest(MOST_ROWS, "share") if is_crowd else rows.head(MOST_NAMES)
    shown = pd.DataFrame(
        {
            noun: rows.reader,
            "accuracy": rows.estimate.map(percent),
            "interval": spans(rows.conf_low, rows.conf_high),
        }
    )
    if is_uneven:
        shown["labelled targets"] = rows.n_targets.map("{:,}".format)
        order = "" if is_crowd else " The order allows for luck in those who answered few."
        blocks.append(
            f"Each {noun} is scored on its own targets, which may be easier or harder than "
            f"another's.{order}"
        )
    blocks.append(shown)
    if len(rows) < found.n_readers:
        which = "busiest" if is_crowd else "best"
        blocks.append(
            f"Note: These are the {len(rows)} {which} of {found.n_readers:,}; the JSON has all."
        )
    caption, height = f"Each {noun}'s accuracy, with its interval.", 1 + 0.2 * len(rows)
    picture = Picture(partial(chosen_accuracies, rows), caption, height) if len(rows) > 1 else None
    finding = _poor_and_busy(rows, found) if is_crowd else ""
    return Section("readers", f"{noun.capitalize()}s", blocks, data, finding, picture)


def _poor_and_busy(rows: pd.DataFrame, found: Accuracy) -> str:
    poor = rows[rows.conf_high < found.conf_low]
    if poor.share.sum() < _MUCH_OF_THE_WORK:
        return ""
    rates = " to ".join(dict.fromkeys(map(percent, [poor.estimate.min(), poor.estimate.max()])))
    return (
        f"{percent(poor.share.sum())} of the labelled answers come from {listing(poor.reader)}, "
        f"whose accuracy is only {rates}."
    )


def _labels(table: ErrorTable) -> pd.Index:
    return all_labels(table, "truth", "answer") if views.has_labels(table) else pd.Index([])


def _about_the_data(table: ErrorTable) -> Iterator[str]:
    yield f"{views.summary(table)}."
    if headers := views.headers(table):
        read = ", ".join(f"{role}={quoted(header)}" for role, header in headers.items())
        yield f"Columns read: {read}."
    if views.scale(table).is_numeric:
        yield from about_the_scale(table)
    elif len(labels := _labels(table)):
        yield f"Labels: {listing(labels)}."
    yield from remark_sentences(table)
    n_cells = table.n_targets * table.n_readers
    n_counted = table.n_answers + table.remarks.get(NO_ANSWER, 0)
    if views.has_named_readers(table) and n_counted < n_cells:
        yield (
            f"{counted(n_cells - table.n_answers, 'pair')} of reader and target "
            f"({percent(1 - table.n_answers / n_cells)}) have no answer, and count as neither "
            "right nor wrong."
        )
    if not views.has_clusters(table):
        yield "No clusters were given, so intervals take the targets to be independent."
    yield "Intervals are for these same readers on new targets, not for other readers like them."


def _released_columns(table: ErrorTable, found: Accuracy) -> pd.DataFrame | list[object]:
    """The JSON's list of readers, in the table's order."""
    if (sources := views.sources(table)) is None:
        return []
    names = pd.Index(found.readers.reader.tolist(), tupleize_cols=False)
    rows = found.readers.take(names.get_indexer(sources.labels))
    return pd.DataFrame(
        {
            "reader" if views.has_named_readers(table) else "model": sources.labels,
            "accuracy": rows.estimate.to_numpy(),
            "answered": rows.n_targets.to_numpy() / table.n_targets,
            "n_answers": views.counts_by(table, sources).total,
        }
    )
