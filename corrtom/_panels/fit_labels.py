"""A vote fitted to truths that are labels: its held-out error and cost, its rivals and its cap."""

import math
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse, special

from corrtom._core import checks
from corrtom._core.exceptions import InputError, unreliable
from corrtom._core.types import FloatArray, IntArray
from corrtom._core.wording import listing, percent, roughly
from corrtom._labelling.estimator import label_weights
from corrtom._labelling.model import table_features
from corrtom._panels.cap import Thresholds, uncertified_note
from corrtom._panels.costs import CostTable
from corrtom._panels.held_out import (
    PLAIN,
    Contestants,
    HeldOut,
    Losses,
    Rival,
    Scores,
    refit_margin,
    scores,
)
from corrtom._panels.recall import recalls
from corrtom._panels.score_rule import ScoreRule
from corrtom._panels.vote_job import EXAMPLES, N_FOLDS, Job
from corrtom._panels.vote_rivals import Contest, OwnScores
from corrtom._panels.vote_rule import Rule, VoteRule, decided, listed_rows, truth_chances
from corrtom._tables.votes import Votes
from corrtom._votes.features import designed
from corrtom._votes.score_model import predict_log_odds
from corrtom._votes.tally import OTHER, Tally
from corrtom._votes.truth_model import predict_truths


class _Fit(NamedTuple):
    rule: Rule
    # The rule's labels, in the codes of the votes.
    common: IntArray
    tally: Tally
    # By row of the tally, the chance that its label is true: held out, and under the rule.
    probability: FloatArray
    final: FloatArray
    fold: IntArray


def fit_labels(job: Job, max_error: float | None, costs: Any) -> tuple[Rule, Scores, Contestants]:
    votes, estimator = job.votes, job.estimator
    table, unit = _checked_costs(costs, votes)
    fit = _from_scores(job) if votes.scale.is_numeric else _from_labels(job)
    listed = fit.tally.shared[fit.tally.shared != OTHER]
    rule = replace(fit.rule, costs=table and _cost_matrix(table, listed))
    notes = _unseen_label_notes(votes, fit.tally, listed)

    final, probability = decided(fit.tally, fit.final, rule.costs)
    scorer = _Scorer(job, fit.tally, table)
    held_out = scorer.held_out(fit, final, rule.costs)
    rivals = scorer.rivals(held_out.fold)
    fields, frame, more_notes = scores(estimator, held_out, rivals, unit, job.settings)
    # An open-ended truth belongs to its target, and must not be saved with the vote.
    frame.loc[~frame.label.isin(rule.labels.tolist()), "label"] = None
    errors = held_out.error.fitted, rivals[0].error[1]
    margin = refit_margin(estimator, held_out.error, job.settings.tail)
    fields["labels"] = recalls(estimator, fit.common, *errors, job.settings, margin)
    if max_error is not None:
        thresholds = Thresholds.of(probability, held_out, estimator, job.settings.confidence_level)
        fields |= _cap(thresholds, max_error)
        if math.isinf(fields.get("threshold", 0)):
            n_labels, is_unknown = int(votes.is_labelled.sum()), estimator.accounts[0].is_unknown
            notes += (uncertified_note(thresholds, max_error, n_labels, bool(is_unknown.any())),)
    contestants = Contestants(estimator, held_out, rivals, unit)
    return rule, Scores(fields, frame, (*notes, *more_notes)), contestants


def _from_labels(job: Job) -> _Fit:
    votes, table = job.votes, job.estimator.table
    is_shared = job.members is None and table.n_unlabelled
    design, inputs = table_features(table) if is_shared else designed(votes)
    found = predict_truths(votes, (design, inputs), job.settings.rng, N_FOLDS, label_weights(table))
    codes = np.arange(len(design.common))
    own = replace(design, common=codes, listed=codes[: len(design.listed)])
    rule = VoteRule.of(
        votes, design.common, **job.rule_fields(), design=own, coefficients=found.final
    )
    final = found.final.probabilities(inputs)
    return _Fit(rule, design.common, inputs.tally, found.probability, final, found.fold)


def _from_scores(job: Job) -> _Fit:
    votes, no_and_yes = job.votes, np.argsort(job.votes.labels.to_numpy(int))
    weights = label_weights(job.estimator.table)
    offset = 0.0 if weights is None else np.diff(np.log(weights[no_and_yes])).item()
    found = predict_log_odds(votes, votes.truth == no_and_yes[1], offset, job.settings.rng, N_FOLDS)
    parts = {"scale": votes.scale, "design": found.design, "line": found.final}
    rule = ScoreRule.of(votes, no_and_yes, **job.rule_fields(), **parts)
    log_odds = found.predicted, found.final.predicted(found.scored)
    held_out, final = (special.expit(np.outer(x, [-1, 1])).ravel() for x in log_odds)
    return _Fit(rule, no_and_yes, Tally.of(votes, no_and_yes), held_out, final, found.fold)


class _Scorer(NamedTuple):
    """Of rules that are given as each row's chance of being the decision."""

    job: Job
    tally: Tally
    costs: CostTable | None

    def held_out(self, fit: _Fit, final: FloatArray, matrix: FloatArray | None) -> HeldOut:
        chance, probability = decided(self.tally, fit.probability, matrix)
        size, place, cost = len(probability), self.job.place, None
        error = Losses(self._errors(chance), float(np.abs(chance - final).sum() / 2 / size))
        if matrix is not None and self.costs is not None:
            change = (chance - final)[listed_rows(self.tally, matrix)] @ matrix.T
            squares = truth_chances(self.tally, fit.probability, matrix) * change**2
            cost = Losses(self._costs(chance, self.costs), max(float(squares.sum()), 0) / size)
        return HeldOut(
            error, cost, np.append(probability, np.nan)[place], np.append(fit.fold, -1)[place]
        )

    def rivals(self, fold: IntArray) -> list[Rival]:
        votes, kept, members, estimator, roster, settings = self.job
        contest = Contest(estimator, self.costs, fold, settings.rng)
        if roster is None:
            own = OwnScores.of(votes, kept, estimator.n_targets)
            return [*contest.at_cutoffs(own, self.tally.shared), contest.constant()]
        chance = self.tally.winning_chances(self.tally.n_votes)
        error = self._errors(chance)
        cost = error if self.costs is None else self._costs(chance, self.costs)
        plain = Rival(PLAIN, (error, error), (cost, cost))
        is_member = np.isin(np.arange(len(roster)), members or range(len(roster)))
        return [plain, *contest.best_reader(roster, is_member), contest.constant()]

    def _errors(self, chance: FloatArray) -> FloatArray:
        target = self.job.place[self.job.estimator.target]
        rows = self.tally.rows_of(target, self.job.estimator.truth)
        return np.where(target < 0, np.nan, 1 - chance[rows])

    def _costs(self, chance: FloatArray, costs: CostTable) -> FloatArray:
        target, own = self.job.place[self.job.estimator.target], np.flatnonzero(chance)
        cells = (chance[own], (self.tally.target[own], self.tally.label[own]))
        chances = sparse.csr_array(cells, (len(self.tally.start), self.tally.n_labels))
        expected = costs.expected(self.job.estimator.truth, chances[target])
        return np.where(target < 0, np.nan, expected)


def _checked_costs(costs: Any, votes: Votes) -> tuple[CostTable | None, float]:
    """Any table of costs, and what the worst mistake costs."""
    if not isinstance(costs, pd.DataFrame):
        if costs is not None and checks.finite_number("costs", costs, 0) == 0:
            raise InputError("costs is 0, so no decision is better than another.")
        return None, 1.0 if costs is None else float(costs)
    table = CostTable.checked(costs, votes.labels, np.unique(votes.truth[votes.is_labelled]))
    return table, table.worst


def _cost_matrix(costs: CostTable, listed: IntArray) -> FloatArray:
    if not len(listed):
        raise InputError(
            "A table of costs needs a short list of labels, and these answers are open-ended. "
            "Give one number."
        )
    return costs.of(np.append(listed, OTHER)[:, None], listed)


def _cap(thresholds: Thresholds, max_error: float) -> dict[str, float]:
    if (last := thresholds.last_within(max_error)) is None:
        return {"threshold": math.inf, "deferred": 1.0, "decided_error": math.nan}
    if thresholds.decided[last] == 1:
        return {}
    return {
        "threshold": float(thresholds.threshold[last]),
        "deferred": float(1 - thresholds.decided[last]),
        "decided_error": float(thresholds.error[last]),
    }


def _unseen_label_notes(votes: Votes, tally: Tally, listed: IntArray) -> tuple[str, ...]:
    """Of the labels that win some plain vote, and are no labelled target's truth."""
    commonest, truths = tally.winners(tally.n_votes), votes.truth[votes.is_labelled]
    unseen = np.setdiff1d(np.intersect1d(commonest, listed), truths)
    if not len(unseen):
        return ()
    shares = np.array([np.mean(commonest == label) for label in unseen])
    return (
        unreliable(
            f"No labelled target has the truth {listing(votes.labels[unseen])}, which is the "
            f"commonest answer on {percent(shares.sum())} of all targets. The vote learns to avoid "
            f"such an answer. If it can be right, label {EXAMPLES} targets that truly have it: "
            f"about {roughly(EXAMPLES / shares.max())} more random labels would do."
        ),
    )
