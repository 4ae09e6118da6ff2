"""Systems by their true mean, from the readers' answers and a few labels of each."""

from collections.abc import Hashable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from corrtom._core.conclusions import Assumption
from corrtom._core.exceptions import InputError, undefined, unreliable
from corrtom._core.types import BoolArray, FloatArray, IntArray
from corrtom._core.wording import listing, quoted
from corrtom._intervals.resampling import cluster_notes
from corrtom._labelling.estimator import Estimator
from corrtom._labelling.model import labelling
from corrtom._labelling.notes import estimator_notes
from corrtom._labelling.weights import Weights
from corrtom._readers.standings import Gaps, Standings, check_count, joint_tail
from corrtom._readers.system_means import Layout, Means
from corrtom._readers.system_scores import Scores, predictions
from corrtom._tables import views
from corrtom._tables.label_design import target_groups, with_label_design
from corrtom._tables.labels import Coded
from corrtom._tables.table import ErrorTable
from corrtom._tables.votes import table_votes

_WITHIN_SYSTEMS = Assumption(
    "The systems were labelled at different rates. Each one's labels are assumed to be a random "
    "sample of its targets. If they were chosen in another way, pass labelled_by=."
)


def system_standings(table: ErrorTable, column: Hashable, label: Any, tail: float) -> Standings:
    views.labels(table, "A leaderboard of systems")
    votes, systems = table_votes(table), _systems(table, column)
    layout, scores = (
        Layout(systems.codes, votes.cluster.codes, len(systems)),
        Scores.of(table, label),
    )
    accounts, labelling_notes = _accounts(table, column, tail)
    predicted, raw = predictions(votes, layout, scores), scores.raw(votes)
    corrected = accounts.means(layout, predicted, scores.truth)
    alone = accounts.means(layout, 0 * predicted, scores.truth)

    estimate = corrected[0].estimate
    figures = scores.lowest + scores.width * np.array(
        [estimate, *_hull(corrected, tail), *_hull(alone, tail)]
    )
    names = ["estimate", "conf_low", "conf_high", "labels_low", "labels_high"]
    rows = pd.DataFrame(figures.T, columns=names).assign(
        system=systems.labels,
        answered=layout.mean(np.nan_to_num(raw), 1.0 * ~np.isnan(raw)),
        n_targets=layout.head(table.n_targets).sizes.astype(int),
        n_all=layout.sizes.astype(int),
    )
    lows = _gap_lows(corrected, tail, joint_tail(tail, len(systems)))

    def lasting_variance(first: int, second: int) -> float:
        sign = 1 * (layout.system == first) - (layout.system == second)
        totals = np.bincount(layout.cluster, sign * layout.influence(predicted))
        return float(scores.width**2 * totals @ totals)

    return Standings(
        rows=rows,
        gaps=Gaps(*scores.width * np.array([np.subtract.outer(estimate, estimate), *lows])),
        by="system",
        term=scores.term,
        is_share=scores.term != "mean",
        n_clusters=len(votes.cluster),
        lasting_variance=lasting_variance,
        notes=(*_layout_notes(table, layout, systems.labels), *labelling_notes),
        bias=_bias(layout, raw, scores.truth, accounts, tail),
    )


@dataclass(frozen=True)
class _Accounts:
    """Of how the labels were chosen. The first gives the estimates, and limits span them all."""

    # Each has, by target, its weight if labelled and whether no label stands for it.
    weights: list[tuple[FloatArray, BoolArray]]

    def means(self, layout: Layout, predicted: FloatArray, truth: FloatArray) -> list[Means]:
        count = len(predicted)
        return [Means.of(layout, predicted, truth, x[:count], y[:count]) for x, y in self.weights]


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


def _accounts(
    table: ErrorTable, column: Hashable, tail: float
) -> tuple[_Accounts, tuple[str, ...]]:
    """With the notes on the table. Unequal rates of labelling are no sign of selection here."""
    found = labelling(table)
    everything = Weights(np.ones(table.n_targets, dtype=bool), np.ones(table.n_targets))
    accounts, notes = (found.accounts if found else (everything,)), ()
    if found and not found.is_random and views.label_design(table) is None:
        stratified = _stratified(table, column)
        if (within := stratified and labelling(stratified)) and not within.evidence:
            table, accounts = stratified or table, (*within.accounts, accounts[0])
            found, notes = within, (_WITHIN_SYSTEMS,)  # type: ignore[assignment]
    weights = [(x.if_labelled, x.is_unknown) for x in accounts]
    for x in filter(lambda x: x.classes, accounts):
        moved = x.extremes(-special.ndtri(tail))
        weights += [(np.where(x.is_labelled, y, x.if_labelled), x.is_unknown) for y in moved]
    return _Accounts(weights), (*notes, *estimator_notes(Estimator(table, found)))


def _stratified(table: ErrorTable, column: Hashable) -> ErrorTable | None:
    try:
        return with_label_design(table, [column], None)
    except InputError:  # the column may name systems only in this part of a table
        return None


def _hull(means: list[Means], tail: float) -> tuple[FloatArray, FloatArray]:
    limits = np.array([each.limits(tail) for each in means])
    return limits[:, 0].min(axis=0), limits[:, 1].max(axis=0)


def _gap_lows(means: list[Means], *tails: float) -> FloatArray:
    return np.asarray(np.min([each.gap_lows(*tails) for each in means], axis=0))


def _bias(
    layout: Layout, raw: FloatArray, truth: FloatArray, accounts: _Accounts, tail: float
) -> IntArray:
    """Whether, for an equal truth, a system's answers are clearly above most others', or below.

    Noise in the truths flattens the fitted slope, so that good systems look favoured. The gap must
    therefore also show at the steeper slope that equates the two spreads.
    """
    layout, raw = layout.head(len(truth)), raw[: len(truth)]
    raw = np.nan_to_num(raw, nan=np.nanmean(raw))
    centred = np.array([x - layout.mean(x)[layout.system] for x in (truth, raw)])
    (spread, together), (_, raw_spread) = centred @ centred.T
    if spread < 1e-12 or together < 1e-12:
        return np.zeros(layout.n_systems, dtype=int)
    is_above = np.ones((layout.n_systems,) * 2, dtype=bool)
    for slope in together / spread, np.sqrt(raw_spread / spread):
        excess = raw - slope * truth
        means = accounts.means(layout, 0 * raw, (excess - excess.min()) / max(np.ptp(excess), 1e-6))
        is_above &= _gap_lows(means, tail / layout.n_systems)[0] > 0
    half = (np.count_nonzero(layout.sizes) - 1) / 2
    return np.asarray(1 * (is_above.sum(axis=1) > half) - (is_above.sum(axis=0) > half))


def _layout_notes(table: ErrorTable, layout: Layout, names: pd.Index) -> Iterator[str]:
    labels = layout.by_cluster(np.ones(table.n_targets)).tocsc()
    n_clusters = np.diff(labels.indptr)
    if not n_clusters.all():
        yield undefined(
            f"There is no label for {listing(names[n_clusters == 0])}. Only its own labels can "
            "correct a system's level, so it has the readers' raw figure, and any rank."
        )
    fewest = np.argmin(np.where(n_clusters > 0, n_clusters, np.inf))
    yield from cluster_notes(labels[:, [fewest]].data)
    present = layout.by_cluster(np.ones(len(layout.system)))
    if not views.has_clusters(table):
        yield Assumption(
            "The targets are assumed to be independent. If the systems answered the same prompts, "
            "pass that column as cluster=, which pairs the differences."
        )
    elif (presence := present.nnz / np.prod(present.shape)) < 1:
        message = (
            "The systems are not all in the same clusters. Each figure is for a system's own targets, "
            "so a difference may lie in its prompts or its opponents."
        )
        yield unreliable(message) if presence < 0.9 else message
