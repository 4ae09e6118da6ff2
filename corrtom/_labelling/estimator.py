"""Means over all of a table's targets, from the truths of some.

A loss, such as a rule's error, is given for each *case*: each labelled target under its truth, and
then each row of the table's tally, as if its label were true. The vote model's chances give a
predicted loss on every target, and each labelled one adds its residual times its weight:

    total = sum of predicted + sum over labelled of weight * (observed - predicted)

That is unbiased however poor the model (prediction-powered inference). With no model it is a
weighted mean of the labelled targets, and with no weights a plain one.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from corrtom._core import checks
from corrtom._core.types import BoolArray, FloatArray, IntArray
from corrtom._intervals.sums import summed
from corrtom._labelling.model import (
    Labelling,
    labelling,
    table_features,
    targets_in_whole,
    whole_labelling,
)
from corrtom._labelling.weights import Weights
from corrtom._tables import views
from corrtom._tables.labels import Coded
from corrtom._tables.per_table import once_per_table
from corrtom._tables.table import Counts, ErrorTable
from corrtom._tables.votes import table_votes
from corrtom._votes.tally import OTHER, Tally, table_tally
from corrtom._votes.truth_model import Predictions, predict_truths


class Values(NamedTuple):
    """By target: a loss, or a block of them."""

    predicted: FloatArray
    # Zero for an unlabelled target.
    residual: FloatArray
    # The least and the most under any truth that it may have.
    floor: FloatArray
    ceiling: FloatArray


class Model(NamedTuple):
    tally: Tally
    # By row of the tally: the chance that its label is true, from a fit that saw no truth of its
    # cluster. It is 0 only where that is impossible.
    chance: FloatArray


@dataclass(frozen=True)
class Estimator:
    table: ErrorTable
    # None where the labelled targets are taken as they are.
    labelling: Labelling | None = None
    model: Model | None = None

    @classmethod
    def of(cls, table: ErrorTable, unlabelled: str = "use") -> "Estimator":
        is_wanted = checks.one_of("unlabelled", unlabelled, ("ignore", "use")) == "use"
        views.targets(table)  # refuses a table with no truth
        if not (is_wanted or views.label_design(table)) or (found := labelling(table)) is None:
            return cls(table)
        if table.n_unlabelled and not views.has_labels(table):
            return cls(table, found).without_model()
        if table.n_unlabelled:
            is_used = is_wanted or not found.is_random
            return cls(table, found, _model(table)) if is_used else cls(table)
        is_sample = views.is_labelled_only(table) or not views.whole(table).n_unlabelled
        return cls(table, found if is_sample and not found.is_random else None)

    def without_model(self) -> "Estimator":
        """By the weights alone, for a loss that is too dear to work out under every truth."""
        if self.labelling is None or self.labelling.is_random:
            return Estimator(self.table)
        return Estimator(self.table, self.labelling.of_targets(np.arange(self.table.n_targets)))

    @property
    def n_targets(self) -> int:
        """Those that have a case, the labelled first."""
        return self.table.n_targets + (self.table.n_unlabelled if self.model else 0)

    @cached_property
    def target(self) -> IntArray:
        """By case."""
        labelled = np.arange(self.table.n_targets)
        return np.append(labelled, self.model.tally.target) if self.model else labelled

    @cached_property
    def truth(self) -> IntArray:
        """By case: a code into the votes' labels, or OTHER."""
        labelled = table_votes(self.table).truth[: self.table.n_targets]
        return np.append(labelled, self.model.tally.label) if self.model else labelled

    @cached_property
    def row(self) -> IntArray:
        """By case, its truth's row in the table's tally."""
        tally, n_labelled = table_tally(self.table), self.table.n_targets
        labelled = tally.rows_of(self.target[:n_labelled], self.truth[:n_labelled])
        return np.append(labelled, np.arange(len(tally))) if self.model else labelled

    @cached_property
    def counts(self) -> Counts:
        """By case: the answers that are wrong or blank, and all of them."""
        if self.model is None:
            return views.counts(self.table)
        total = self.model.tally.n_asked[self.target]
        return Counts(total - self.model.tally.n_votes[self.row], total)

    @cached_property
    def cluster(self) -> IntArray:
        """By target. Weighted ones are numbered as in the whole table."""
        whole = views.whole(self.table)
        if self.labelling is None or not whole.n_unlabelled:
            return views.clusters(self.table).codes
        return table_votes(whole).cluster.codes[targets_in_whole(self.table)[: self.n_targets]]

    @property
    def named_clusters(self) -> Coded:
        """By target, in this table's own numbering."""
        return table_votes(self.table).cluster if self.model else views.clusters(self.table)

    @cached_property
    def accounts(self) -> tuple[Weights, ...]:
        if self.labelling is not None:
            return self.labelling.accounts
        return (Weights(np.ones(self.n_targets, dtype=bool), np.ones(self.n_targets)),)

    def typical_weight(self, weights: Weights) -> float:
        """That of a target which the labels could have missed."""
        if self.labelling is None or self.model or weights.classes:
            return weights.typical
        return self._of_whole(weights).typical

    def n_passed_over(self, weights: Weights) -> int:
        """Without a model: the whole's targets that no label stands for, which may belong here."""
        if self.labelling is None or self.model:
            return 0
        return int(np.count_nonzero(self._of_whole(weights).is_unknown))

    def _of_whole(self, weights: Weights) -> Weights:
        found = whole_labelling(views.whole(self.table))
        assert found is not None
        return found.accounts[0 if weights is self.accounts[0] else 1]

    def cases_of(self, targets: IntArray) -> tuple[IntArray, IntArray]:
        """Every case of these targets: its target's place among them, and its own position."""
        labelled = np.flatnonzero(targets < self.table.n_targets)
        if self.model is None:
            return labelled, targets[labelled]
        place, rows = self.model.tally.rows_on(targets)
        return np.append(labelled, place), np.append(targets[labelled], rows + self.table.n_targets)

    def by_target(self, by_case: Any) -> Any:
        """For what no truth can change."""
        return by_case[self.table.n_targets + self.model.tally.start] if self.model else by_case

    def values(self, losses: Any) -> Values:
        """From a row per case."""
        losses = np.asarray(losses, dtype=float)
        n_labelled = self.table.n_targets
        observed, supposed = losses[:n_labelled], losses[n_labelled:]
        if self.model is None:
            return Values(0 * observed, observed, observed, observed)
        tally, chance = self.model
        is_possible = along(chance > 0, losses)
        predicted = summed(tally.target, (supposed * along(chance, losses)).reshape(len(tally), -1))
        floor = -tally.max_by_target(np.where(is_possible, -supposed, -np.inf))
        ceiling = tally.max_by_target(np.where(is_possible, supposed, -np.inf))
        predicted = predicted.reshape(floor.shape)
        # Where no label shows any loss, what the model adds to the floor is all noise.
        is_unseen = ~np.any(observed, axis=0) & (np.min(floor, axis=0) >= 0)
        is_unseen = is_unseen & along(~self.accounts[0].is_unknown, losses)
        predicted = np.where(is_unseen, floor, predicted)
        residual = np.zeros_like(predicted)
        residual[:n_labelled] = observed - predicted[:n_labelled]
        floor[:n_labelled] = ceiling[:n_labelled] = observed
        return Values(predicted, residual, floor, ceiling)

    def mean(self, losses: Any, is_used: BoolArray | None = None) -> FloatArray:
        """From a row per case, over all targets or those marked."""
        used = np.ones(self.n_targets, dtype=bool) if is_used is None else is_used
        predicted, residual, floor, ceiling = (x[used] for x in self.values(losses))
        weight = self.accounts[0].weight[used]
        if self.model is None:
            return weight @ residual / weight.sum()
        total = predicted.sum(axis=0) + weight @ residual
        return np.clip(total, floor.sum(axis=0), ceiling.sum(axis=0)) / len(weight)

    def label_totals(self) -> FloatArray:
        """By label of the votes, the targets that have it as their truth."""
        weight, n_labelled = self.accounts[0].weight, self.table.n_targets
        counts = weight[:n_labelled]
        if self.model is not None:
            counts = np.append(counts, self.model.chance * (1 - weight[self.model.tally.target]))
        n_labels = len(table_votes(self.table).labels)
        return np.bincount(self.truth + 1, counts, n_labels + 1)[1:].astype(float)

    def rate(self, losses: FloatArray) -> FloatArray:
        """Each column's mean, on the targets where it is not NaN."""
        is_scored = ~np.isnan(losses)
        return self.mean(np.nan_to_num(losses)) / self.mean(is_scored)


def along(by_row: Any, like: Any) -> Any:
    """Shaped to multiply the rows of a vector or a matrix."""
    return by_row if like.ndim == 1 else by_row[:, None]


def label_weights(table: ErrorTable) -> FloatArray | None:
    """By label, the targets that one stands for, if labels are declared to be chosen by the truth."""
    design, found = views.label_design(table), labelling(table)
    if design is None or design.basis != "truth" or found is None:
        return None
    votes = table_votes(table)
    weights = np.ones(len(votes.labels))
    weights[votes.truth[votes.is_labelled]] = found.accounts[0].weight[votes.is_labelled]
    return weights


@once_per_table
def _predictions(table: ErrorTable) -> Predictions:
    """The folds are fixed, so that every statistic of a table can share one fit."""
    rng, votes = np.random.default_rng(0), table_votes(table)
    return predict_truths(votes, table_features(table), rng, label_weights=label_weights(table))


@once_per_table
def _model(table: ErrorTable) -> Model:
    """The whole table's predictions, moved to the rows of this table's tally."""
    whole, tally, votes = views.whole(table), table_tally(table), table_votes(table)
    predictions, all_votes = _predictions(whole), table_votes(whole)
    targets, source = targets_in_whole(table), predictions.tally
    own_label = np.full(len(all_votes.labels) + 1, OTHER)
    own_label[all_votes.answer[slice(None) if whole is table else views.rows_in_whole(table)]] = (
        votes.answer
    )
    own_label[all_votes.truth[targets]] = votes.truth
    target, rows = source.rows_on(targets)
    own_rows = tally.rows_of(target, own_label[source.label[rows]])
    chance = np.bincount(own_rows, np.maximum(predictions.probability[rows], 1e-300), len(tally))
    return Model(tally, chance.astype(float))
