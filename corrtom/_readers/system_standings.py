"""Systems by their true mean, from the readers' answers and a few labels of each."""

from collections.abc import Callable, Hashable, Iterator
from typing import Any

import numpy as np
import pandas as pd

from corrtom._core.conclusions import Assumption
from corrtom._core.exceptions import InputError, undefined
from corrtom._core.types import FloatArray
from corrtom._core.wording import listing, number, quoted
from corrtom._intervals.resampling import cluster_notes
from corrtom._readers.standings import Evidence, Gaps, Standings, check_count, gap_note, joint_tail
from corrtom._readers.system_bias import system_bias
from corrtom._readers.system_means import Layout, gap_lows, gap_moments, mean_limits
from corrtom._readers.system_scores import MEAN, Scores
from corrtom._readers.system_weights import Accounts
from corrtom._tables import views
from corrtom._tables.label_design import target_groups
from corrtom._tables.labels import Coded
from corrtom._tables.table import ErrorTable
from corrtom._tables.votes import table_votes

_INDEPENDENT = Assumption(
    "The targets are assumed to be independent. If the systems answered the same prompts, pass "
    "that column as cluster=, which pairs the differences."
)


def system_standings(table: ErrorTable, column: Hashable, label: Any, tail: float) -> Standings:
    scores, systems, votes = Scores.of(table, label), _systems(table, column), table_votes(table)
    layout = Layout(systems.codes, votes.cluster.codes, len(systems))
    accounts, raw = Accounts.of(table, column, layout, tail), scores.raw(votes)
    predicted = np.zeros(votes.n_targets)
    corrected = alone = accounts.means(layout, predicted, scores.truth)
    if table.n_targets and table.n_unlabelled:
        predicted = scores.predicted(votes, layout)
        corrected = accounts.means(layout, predicted, scores.truth)

    figures = [corrected[0].estimate, *mean_limits(corrected, tail), *mean_limits(alone, tail)]
    names = ["estimate", "conf_low", "conf_high", "labels_low", "labels_high"]
    rows = pd.DataFrame(scores.lowest + scores.width * np.transpose(figures), columns=names).assign(
        system=systems.labels,
        answered=pd.Series(raw).groupby(layout.system).mean(),
        n_targets=layout.head(table.n_targets).sizes.astype(int),
    )
    lows = gap_lows(corrected, tail, joint_tail(tail, len(systems)))
    if scores.term == MEAN:  # the range is only what was seen, so it bounds no gap
        lows[lows <= -1] = -np.inf
    estimate, highest = rows.estimate.to_numpy(), scores.lowest + scores.width
    return Standings(
        rows=rows,
        gaps=Gaps(np.subtract.outer(estimate, estimate), *scores.width * lows),
        merit=estimate,
        by="system",
        term=scores.term,
        n_clusters=len(votes.cluster),
        evidence=_evidence(layout, table.n_targets, scores.width * predicted),
        notes=(
            *_label_notes(layout.head(table.n_targets), systems.labels),
            *_layout_notes(table, layout),
            *_range_notes(table, scores),
            *accounts.notes,
        ),
        bias=system_bias(layout, raw, scores.truth, accounts, tail),
        is_raw_apart=not rows.answered.dropna().between(scores.lowest, highest).all(),
    )


def _systems(table: ErrorTable, column: Hashable) -> Coded:
    try:
        systems = target_groups(table, column)
    except InputError as error:
        raise InputError(
            f"{error} Pass target= both the prompt's column and the system's."
        ) from None
    if systems.blank.any():
        target = table_votes(table).target.labels[np.argmax(systems.blank)]
        raise InputError(f"Column {quoted(column)} names no system for target {quoted(target)}.")
    check_count(len(systems), "system")
    return systems


def _evidence(layout: Layout, n_labelled: int, predicted: FloatArray) -> Callable[..., Evidence]:
    influence = layout.by_cluster(layout.influence(predicted))
    variance, n_labels = gap_moments(influence)[0], layout.head(n_labelled).sizes
    return lambda *pair: Evidence(
        n_labels[[*pair]].min(), layout.sizes[[*pair]].min(), variance[pair]
    )


def _label_notes(labelled: Layout, names: pd.Index) -> Iterator[str]:
    if not labelled.sizes.all():
        yield undefined(
            f"There is no label for {listing(names[labelled.sizes == 0])}. Only its own labels can "
            "correct a system's level, so one with none has its raw figure, and may have any rank."
        )
    if labelled.sizes.any():
        labels = labelled.by_cluster(np.ones(len(labelled.system))).tocsc()
        n_clusters = np.diff(labels.indptr)
        fewest = int(np.argmin(np.where(n_clusters > 0, n_clusters, np.inf)))
        for note in cluster_notes(labels[:, [fewest]].data):
            yield f"The fewest labels are those of {quoted(names[fewest])}. {note}"


def _layout_notes(table: ErrorTable, layout: Layout) -> Iterator[str]:
    if n_unanswered := views.n_unanswered_targets(table):
        message = (
            "The figures leave out the targets that no reader judged, which may be a system's "
            "worst. To keep them, fill in an answer such as the lowest score: labels correct it."
        )
        yield gap_note(message, len(layout.system) / (len(layout.system) + n_unanswered))
    present = layout.by_cluster(np.ones(len(layout.system))) > 0
    if not views.has_clusters(table):
        yield _INDEPENDENT
    elif (presence := present.mean(axis=0).min()) < 1 - 1e-9:
        message = (
            "The systems are not all in the same clusters. Each figure is for a system's own "
            "targets, so a difference may lie in its prompts or its opponents."
        )
        yield gap_note(message, presence)


def _range_notes(table: ErrorTable, scores: Scores) -> Iterator[str]:
    if scores.term == MEAN and table.n_targets:
        yield Assumption(
            f"The intervals allow for rare truths from {number(scores.lowest)} to "
            f"{number(scores.lowest + scores.width)}, the range seen, and for none beyond."
        )
