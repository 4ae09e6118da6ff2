"""The chance of each label being a target's truth, given its answers: a conditional logit.

A label's score is a multiple of its share of the answers, plus the weights of the readers who gave
it, an intercept, and multiples of its scores under Dawid and Skene's models and of any confidences.
The weights are shrunk toward equality, which is the plain vote. docs/methods/votes.md has the reasons.
"""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse

from corrtom._core.hashing import Hashes, examples, hashed, hashed_names, signatures
from corrtom._core.progress import progress
from corrtom._core.types import BoolArray, FloatArray, IntArray
from corrtom._intervals.folds import folds
from corrtom._intervals.resampling import design_effect
from corrtom._tables.votes import Votes
from corrtom._votes.features import Design, Inputs, Overall
from corrtom._votes.logit import Choices, Prior, fit_logit
from corrtom._votes.tally import Tally, places

# Limits on the work of a fit. A voter without a weight of its own still has Dawid and Skene's.
_MAX_TRAINING = 5000
_MAX_WEIGHED = 300
_MAX_PRODUCTS = 1e8
_LEAST_ANSWERS = 8

# The prior's groups. The leader is the best voter, who may be far better than the rest.
_FREE, _INTERCEPT, _VOTER, _LEADER, _ACCURACIES, _CONFIDENCE = range(6)
_DEVIATION = np.array([6.0, 0.7, 0.15, 1.0, 0.7, 0.15])
_STRENGTH = np.array([1e6, 1.0, 0.5, 1.0, 1.0, 0.5])


class Coefficients(NamedTuple):
    """Of one fit or, with a row for each, of several."""

    overall: FloatArray
    intercept: FloatArray
    voter: FloatArray
    # By voter, for a standard deviation of its confidence.
    confidence: FloatArray

    def averaged(self) -> "Coefficients":
        return Coefficients(*(block.mean(axis=0, keepdims=True) for block in self))

    def probabilities(self, inputs: Inputs, fit_of_target: IntArray | None = None) -> FloatArray:
        """By candidate: under each target's own fit, or else under the first."""
        tally = inputs.tally
        fit: Any = 0 if fit_of_target is None else fit_of_target.astype(np.int8)[tally.target]

        def weighed(given: sparse.coo_array, weights: FloatArray) -> FloatArray:
            if fit_of_target is None:
                return np.asarray(given @ weights[0])
            own = weights[fit.take(given.row), given.col]
            return np.bincount(given.row, given.data * own, len(tally)).astype(float)

        scores = weighed(inputs.ballots.given, self.voter)
        if inputs.confidence is not None:
            scores += weighed(inputs.confidence, self.confidence)
        scores += self.intercept[fit, inputs.kind]
        for feature, coefficients in zip(inputs.features(), self.overall.T, strict=True):
            feature *= coefficients.take(fit)
            scores += feature
        return tally.softmax(scores)


@dataclass(frozen=True)
class Predictions:
    """Each target's probabilities, from a fit that saw no truth of its cluster."""

    tally: Tally
    # By candidate; each target's sum to one.
    probability: FloatArray
    # By target.
    fold: IntArray
    # The mean of the folds' fits, which is no surer of itself than those that were tested.
    final: Coefficients


def predict_truths(
    votes: Votes,
    designed: tuple[Design, Inputs],
    rng: np.random.Generator,
    n_folds: int = 5,
    label_weights: FloatArray | None = None,
) -> Predictions:
    """Cross-fitted by cluster. With few labels the probabilities are rough, and with none flat.

    Where labels were chosen by the truth, `label_weights` are the targets that one of each stands for.
    """
    design, inputs = designed
    fold = folds(votes.cluster, n_folds, rng, votes.is_labelled)
    labelled, lots = training_targets(votes, rng)
    training = _Training.of(votes, inputs, labelled, lots, len(design.common))
    steps = progress(range(n_folds), "Fitting the vote")
    fits = [training.fitted(fold[labelled] != held_out) for held_out in steps]
    coefficients = Coefficients(*map(np.array, zip(*fits, strict=True)))
    if label_weights is not None:
        coefficients.intercept[:, : len(design.common)] += np.log(label_weights[design.common])
    probability = coefficients.probabilities(inputs, fold)
    return Predictions(inputs.tally, probability, fold, coefficients.averaged())


def training_targets(votes: Votes, rng: np.random.Generator) -> tuple[IntArray, Hashes]:
    """As many of the labelled targets as a fit can afford, and the lots that drew them."""
    labelled = np.flatnonzero(votes.is_labelled)
    lots = hashed(rng.integers(2**63), hashed_names(votes.target.labels[labelled]))
    chosen = np.sort(np.argsort(lots)[:_MAX_TRAINING])
    return labelled[chosen], lots[chosen]


def reader_weights(design: Design, coefficients: Coefficients) -> FloatArray:
    """By source, and last for one never seen: the log odds that its answer adds to a label."""
    per_unit = Overall(*(coefficients.overall[0] / design.scale))
    plain = per_unit.share / design.quorum + per_unit.n_votes
    by_voter = plain + per_unit.accuracies * design.accuracies.weights + coefficients.voter[0]
    if design.confusions is not None:
        by_voter += per_unit.confusions * design.confusions.weights
    return by_voter[design.voter] * design.weight


@dataclass(frozen=True)
class _Training:
    """Features of labelled targets: overall, intercepts, voters, then any confidences.

    Targets with the same answers are one pattern, and share their rows.
    """

    choices: Choices
    group: IntArray
    # Of the blocks of features that `fitted` takes apart.
    ends: IntArray
    # The votes, by candidate and voter; and the voters that have a feature.
    given: sparse.csc_array
    weighed: IntArray
    # By target: its cluster, and the share of its answers that are right.
    cluster: IntArray
    accuracy: FloatArray

    @classmethod
    def of(
        cls, votes: Votes, inputs: Inputs, targets: IntArray, lots: Hashes, n_common: int
    ) -> "_Training":
        tally = inputs.tally
        target = places(targets, votes.n_targets)[tally.target]
        rows = np.flatnonzero(target >= 0)
        given = _rows_of(inputs.ballots.given, places(rows, len(tally)), len(rows))
        weighed = _busiest(given, hashed(lots[target[rows]], tally.n_votes[rows]))

        distinct, pattern = _patterns(votes, targets)
        is_kept = places(distinct, len(targets))[target[rows]] >= 0
        rows, given = rows[is_kept], given[is_kept]
        new_row = places(rows, len(tally))
        overall = np.column_stack([feature[rows] for feature in inputs.features()])
        shared = np.hstack([overall, np.eye(n_common + 2)[inputs.kind[rows]]])
        own = given[:, weighed]
        sizes = [len(Overall._fields) - 1, 1, n_common, 2, len(weighed), 0, 0, 1]
        if inputs.confidence is not None:
            sure = _rows_of(inputs.confidence, new_row, len(rows))
            total = sparse.csc_array(sure.sum(axis=1)[:, None])
            own, sizes[5:7] = sparse.hstack([own, total, sure[:, weighed]]), (1, len(weighed))
        groups = [_FREE, _ACCURACIES, _INTERCEPT, _FREE, _VOTER, _FREE, _CONFIDENCE, _LEADER]
        is_sparse = len(rows) * len(weighed) > max(100_000, 40 * own.nnz)
        features = _beside(sparse.csr_array(shared) if is_sparse else shared, own)
        start = new_row[tally.start[targets[distinct]]]
        chosen = new_row[tally.rows_of(targets[distinct[pattern]], votes.truth[targets])]
        return cls(
            choices=Choices(features, pattern[target[rows]], start, chosen),
            group=np.repeat(groups, sizes),
            ends=np.cumsum(sizes)[[1, 3, 4, 5, 6]],
            given=given,
            weighed=weighed,
            cluster=votes.cluster.codes[targets],
            accuracy=Overall(*overall[chosen].T).share,
        )

    def fitted(self, is_used: BoolArray) -> Coefficients:
        """To these targets alone, with one more feature for the leader among them."""
        found, leader = np.zeros(len(self.group)), self._leader(is_used)
        if is_used.any():
            features = _beside(
                self.choices.features, sparse.csc_array((self.given @ leader)[:, None])
            )
            # Targets that err together are worth fewer.
            worth = 1 / design_effect(self.cluster[is_used], self.accuracy[is_used])
            prior = Prior(self.group, _DEVIATION**2, _STRENGTH)
            weights = np.where(is_used, worth, 0.0)
            found = fit_logit(self.choices._replace(features=features), weights, prior)
        overall, intercept, own, sure, own_sure, lead = np.split(found, self.ends)
        by_voter, confidence = lead * leader, np.full(len(leader), sure.sum())
        by_voter[self.weighed] += own
        confidence[self.weighed[: len(own_sure)]] += own_sure
        return Coefficients(overall, intercept, by_voter, confidence)

    def _leader(self, is_used: BoolArray) -> FloatArray:
        """By voter: 1 for the one most clearly above the average accuracy, shared in a tie."""
        n_true, n_used = self.choices.weighed(is_used)
        right, answered = (self.given.T @ np.array([n_true, n_used[self.choices.pattern]]).T).T
        average = right.sum() / max(answered.sum(), 1)
        lead = np.round((right - average * answered) / np.sqrt(answered + 1), 9)
        return (lead == lead.max()) / np.sum(lead == lead.max())


def _patterns(votes: Votes, targets: IntArray) -> tuple[IntArray, IntArray]:
    """The places of some targets that all differ, and which of those each target is like."""
    target = places(targets, votes.n_targets)[votes.target.codes]
    rows = np.flatnonzero(target >= 0)
    score = 0 if votes.score is None else votes.score[rows]
    answers = hashed(votes.source.codes[rows], votes.answer[rows], score)
    codes = pd.factorize(signatures(target[rows], answers, len(targets)))[0]
    return np.unique(examples(codes)[codes], return_inverse=True)


def _rows_of(given: sparse.coo_array, new_row: IntArray, n_rows: int) -> sparse.csc_array:
    row = new_row.take(given.row)
    kept = np.flatnonzero(row >= 0)
    cells = (given.data[kept], (row[kept], given.col[kept]))
    return sparse.csc_array(cells, shape=(n_rows, given.shape[1]))


def _busiest(given: sparse.csc_array, marks: Hashes) -> IntArray:
    """The voters with the most answers, as many as a Hessian can afford."""
    n_answers = given.sum(axis=0).round()
    affordable = int(np.sqrt(_MAX_PRODUCTS / max(given.shape[0], 1)))
    # Equals are ordered by what they answered, and not by their place in the table.
    cells = given.tocoo()
    signature = signatures(cells.col, marks[cells.row], len(n_answers))
    voters = np.lexsort([signature, -n_answers])[: min(affordable, _MAX_WEIGHED)]
    return voters[n_answers[voters] >= _LEAST_ANSWERS]


def _beside(features: Any, columns: sparse.csc_array) -> Any:
    if sparse.issparse(features):
        return sparse.hstack([features, columns], format="csr")
    return np.hstack([features, columns.toarray()])
