"""Teams on every target, labelled or not: their values under each truth that a target may have."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from corrtom._core.exceptions import UnsupportedTable
from corrtom._core.types import BoolArray, FloatArray, IntArray
from corrtom._labelling.corrected import predicted_truths, weights_by_source
from corrtom._labelling.strata import Bands, label_bands, table_votes
from corrtom._tables.labels import joint_codes
from corrtom._tables.per_table import once_per_table
from corrtom._tables.table import ErrorTable
from corrtom._teams.own_rates import Members, OwnRates
from corrtom._teams.team_sums import Teams
from corrtom._votes.plurality import Tally
from corrtom._votes.rules import Rule
from corrtom._votes.truth_model import Predictions


@dataclass(frozen=True)
class Outcomes:
    """A row for each label given on a target, and one for all the others, if there are any.

    A truth that nobody gave makes every answer wrong, whichever it is.
    """

    target: IntArray
    # By target: its first row.
    start: IntArray
    n_votes: IntArray
    probability: FloatArray
    # By target: the row of its truth; -1 if it has none.
    true_row: IntArray
    # By answer: its row; -1 for a missing answer.
    of_answer: IntArray

    @classmethod
    def of(cls, predictions: Predictions) -> "Outcomes":
        candidates = predictions.candidates
        # Merge each target's candidates without a vote into the last of them.
        rows = np.arange(len(candidates))
        last_unnamed = candidates.max_by_target(np.where(candidates.n_votes, -1, rows))
        merged = np.where(candidates.n_votes, rows, last_unnamed[candidates.target])
        is_kept = merged == rows
        row = np.append((np.cumsum(is_kept) - 1)[merged], -1)
        target = candidates.target[is_kept]
        return cls(
            target=target,
            start=np.searchsorted(target, np.arange(len(candidates.start))),
            n_votes=candidates.n_votes[is_kept],
            probability=np.bincount(row[:-1], predictions.probability).astype(float),
            true_row=row[predictions.true_row],
            of_answer=row[candidates.of_answer],
        )

    def predicted(self, values: FloatArray) -> FloatArray:
        """By target, from (rows, columns)."""
        return np.add.reduceat(self.probability[:, None] * values, self.start)

    def answer_errors(self, target: IntArray) -> tuple[FloatArray, FloatArray]:
        """Each answer's predicted error, and its residual: 0 on an unlabelled target."""
        predicted = 1 - np.append(self.probability, 0)[self.of_answer]
        true_row = self.true_row[target]
        return predicted, np.where(true_row < 0, 0, (self.of_answer != true_row) - predicted)


@once_per_table
def outcomes(table: ErrorTable) -> Outcomes:
    return Outcomes.of(predicted_truths(table))


@dataclass(frozen=True)
class UnlabelledTeams:
    """`teams` extended to the unlabelled targets. Values are pairs: error rate, and failure."""

    teams: Teams

    @cached_property
    def usable(self) -> BoolArray:
        """By target, in the order of `Votes`."""
        return self._available >= self.teams.rule.n

    @cached_property
    def bands(self) -> Bands:
        return label_bands(self.teams.table, self.usable)

    @cached_property
    def clusters(self) -> IntArray:
        return table_votes(self.teams.table).cluster.take(self.usable).codes

    @cached_property
    def predicted(self) -> FloatArray:
        return self._outcomes.predicted(self._values)[self.usable]

    @cached_property
    def residuals(self) -> FloatArray:
        """Zero for an unlabelled target."""
        observed = self._values[self._outcomes.true_row[self.usable]]
        return np.where(self.bands.is_labelled[:, None], observed - self.predicted, 0)

    @property
    def corrected(self) -> FloatArray:
        return self.predicted + self.bands.weights[:, None] * self.residuals

    @cached_property
    def floor(self) -> FloatArray:
        """Each target's least values under any truth that it may have."""
        return self._extreme(np.minimum)

    @cached_property
    def ceiling(self) -> FloatArray:
        return self._extreme(np.maximum)

    def unknown_totals(self, directions: FloatArray) -> FloatArray:
        """For each direction, the unknown targets' totals under the truths that go furthest in it."""
        is_unknown = np.zeros(len(self.usable), dtype=bool)
        is_unknown[self.usable] = self.bands.is_unknown
        rows = is_unknown[self._outcomes.target]
        values, target = (
            self._values[rows],
            (np.cumsum(is_unknown) - 1)[self._outcomes.target[rows]],
        )
        start = np.flatnonzero(np.diff(target, prepend=-1))
        totals = []
        for direction in directions:
            score = values @ direction
            is_best = score == np.maximum.reduceat(score, start)[target]
            totals.append((is_best / np.bincount(target, is_best)[target]) @ values)
        return np.array(totals)

    @cached_property
    def rule(self) -> Rule:
        """For a vote, with the coincidence of wrong answers corrected like any other mean."""
        rule, found = self.teams.rule, self._outcomes
        if not rule.is_vote:
            return rule
        total = self._n_answers[found.target].astype(float)
        blank = total - np.bincount(found.target, found.n_votes)[found.target]
        alike = found.n_votes * (found.n_votes - 1.0)
        agreeing = np.bincount(found.target, alike)[found.target] - alike + blank * (blank - 1)
        wrong = total - found.n_votes
        pairs = np.column_stack([agreeing, wrong * (wrong - 1)])
        pairs /= np.maximum(total * (total - 1), 1)[:, None]
        predicted = found.predicted(pairs)[self.usable]
        residuals = pairs[found.true_row[self.usable]] - predicted
        n_agreeing, n_wrong = predicted.sum(axis=0) + self.bands.weights @ residuals
        if n_wrong <= 0:
            return rule
        return replace(rule, coincidence=float(np.clip(n_agreeing / n_wrong, 0, 1)))

    @cached_property
    def own_rates(self) -> OwnRates:
        votes, repeats = table_votes(self.teams.table), self.teams.has_repeats
        target, source = votes.target.codes, votes.source.codes
        errors: Any = np.column_stack(self._outcomes.answer_errors(target))
        if self.teams.is_mixed:
            cell, target, source = self._cells
            errors = np.column_stack([np.bincount(cell, x) / np.bincount(cell) for x in errors.T])
        members = Members.of(target, source, errors, repeats=repeats).on(self.usable)
        weights = weights_by_source(self.bands, members.target, members.source, members.weight)
        predicted, residuals = members.error.T
        corrected = members._replace(error=predicted + weights * residuals)
        return OwnRates(corrected, self.rule, repeats)

    @property
    def _outcomes(self) -> Outcomes:
        return outcomes(self.teams.table)

    @property
    def _n_answers(self) -> IntArray:
        return _n_answers(self.teams.table)

    @cached_property
    def _available(self) -> IntArray:
        return np.bincount(self._cells[1]) if self.teams.is_mixed else self._n_answers

    @cached_property
    def _cells(self) -> tuple[IntArray, IntArray, IntArray]:
        """Each answer's cell, and each cell's target and model."""
        votes = table_votes(self.teams.table)
        assert votes.model is not None
        cell = joint_codes([votes.target.codes, votes.model.codes])
        example = np.empty(cell.max() + 1, dtype=np.intp)
        example[cell] = np.arange(len(cell))
        return cell, votes.target.codes[example], votes.model.codes[example]

    @cached_property
    def _values(self) -> FloatArray:
        """By outcome."""
        found, rule = self._outcomes, self.teams.rule
        rows = np.flatnonzero((found.n_votes > 0) & self.usable[found.target])
        values = np.ones((len(found.target), 2))
        if self.teams.is_mixed and not rule.is_vote:
            values[rows] = self._mixed_values(rows)
            return values
        total = self._n_answers[found.target[rows]]
        wrong = total - found.n_votes[rows]
        values[rows, 0] = wrong / total
        values[rows, 1] = self._vote_failures()[rows] if rule.is_vote else rule.among(wrong, total)
        return values

    def _vote_failures(self) -> FloatArray:
        if (self._available < self._n_answers).any():
            raise UnsupportedTable(
                "fails='vote' is not offered for team='mixed' when a model has several samples."
            )
        tally = _outcome_tally(self.teams.table)
        failure = np.ones(len(self._outcomes.target) + 1)
        failure[tally.label] = tally.failure_if_true(self.teams.rule.n)
        return failure

    def _mixed_values(self, rows: IntArray) -> FloatArray:
        """Each of these outcomes is a pool, with a member for each model on its target."""
        cell, cell_target, _ = self._cells
        found, n_models = self._outcomes, self._available
        order = np.argsort(cell_target, kind="stable")
        first_cell = np.cumsum(n_models) - n_models
        place = np.empty_like(order)
        place[order] = np.arange(len(order)) - first_cell[cell_target[order]]

        size = n_models[found.target[rows]]
        first_member = np.full(len(found.target) + 1, -1)
        first_member[rows] = np.cumsum(size) - size
        named = np.flatnonzero(first_member[found.of_answer] >= 0)
        member = first_member[found.of_answer[named]] + place[cell[named]]
        right = np.bincount(member, 1 / np.bincount(cell)[cell[named]], minlength=size.sum())
        error, pool = np.maximum(1 - right, 0), np.repeat(np.arange(len(rows)), size)
        failure = self.teams.rule.unequal(error[:, None], pool)[:, 0]
        return np.column_stack([np.bincount(pool, error) / size, failure])

    def _extreme(self, choose: np.ufunc) -> FloatArray:
        possible = choose.reduceat(self._values, self._outcomes.start)[self.usable]
        observed = self._values[self._outcomes.true_row[self.usable]]
        return np.where(self.bands.is_labelled[:, None], observed, possible)


@once_per_table
def _n_answers(table: ErrorTable) -> IntArray:
    return np.bincount(table_votes(table).target.codes)


@once_per_table
def _outcome_tally(table: ErrorTable) -> Tally:
    """Its labels are the rows of `Outcomes`."""
    return Tally.of(table_votes(table).target.codes, outcomes(table).of_answer)
