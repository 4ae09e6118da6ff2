"""A kind of team's statistics with their intervals, over the labelled targets or over all."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from corrtom._core import checks
from corrtom._core.exceptions import UnsupportedTable
from corrtom._core.hashing import examples
from corrtom._core.types import BoolArray, FloatArray, IntArray
from corrtom._intervals.resampling import Intervals, Resampling, intervals
from corrtom._intervals.sums import Totals
from corrtom._labelling.corrected_intervals import corrected_intervals
from corrtom._labelling.estimator import Estimator
from corrtom._labelling.notes import estimator_notes
from corrtom._labelling.shares import answer_errors
from corrtom._tables.labels import joint_codes
from corrtom._tables.votes import table_votes
from corrtom._teams.own_rates import Members, OwnRates
from corrtom._teams.sampled_readers import with_sampled_readers
from corrtom._teams.team_sums import ERROR_RATE, NO_MIXED_VOTE, Teams, team_statistics
from corrtom._votes.plurality import Scatter, vote_failures, wrong_answers
from corrtom._votes.rules import Rule
from corrtom._votes.tally import table_tally


@dataclass(frozen=True)
class CorrectedTeams:
    """`teams` on every case of an estimator."""

    teams: Teams
    estimator: Estimator

    @cached_property
    def available(self) -> IntArray:
        """By target: its readers, or its models for a mixed team."""
        if self.estimator.model is None:
            return self.teams.available
        return (
            np.bincount(self._cells[1])
            if self.teams.is_mixed
            else self.estimator.model.tally.n_asked
        )

    @cached_property
    def usable(self) -> BoolArray:
        return self.available >= self.teams.rule.n

    @cached_property
    def rule(self) -> Rule:
        """For a vote, with the scatter of wrong answers corrected like any other mean."""
        rule, estimator = self.teams.rule, self.estimator
        if not rule.is_vote:
            return rule
        pairs = wrong_answers(table_tally(estimator.table), estimator.row)
        return replace(rule, scatter=Scatter.of(estimator.mean(pairs)))

    @cached_property
    def losses(self) -> FloatArray:
        """The error rate and a team's chance of failing, each by case."""
        estimator, rule = self.estimator, self.teams.rule
        if estimator.model is None:
            losses = np.zeros((2, estimator.n_targets))
            losses[:, self.usable] = self.teams.per_target
            return losses
        tally = estimator.model.tally
        # A truth that nobody gave makes every answer wrong.
        losses = np.ones((2, len(tally)))
        rows = np.flatnonzero((tally.n_votes > 0) & self.usable[tally.target])
        total = tally.n_asked[tally.target[rows]]
        wrong = total - tally.n_votes[rows]
        if rule.is_vote:
            if (self.available < tally.n_asked).any():
                raise UnsupportedTable(NO_MIXED_VOTE)
            losses[:, rows] = wrong / total, vote_failures(tally, rows, np.array([rule.n]))[:, 0]
        elif self.teams.is_mixed:
            losses[:, rows] = self._mixed_losses(rows)
        else:
            losses[:, rows] = wrong / total, rule.among(wrong, total)
        return losses[:, estimator.row]

    @cached_property
    def own_rates(self) -> OwnRates:
        weights, repeats = self.estimator.accounts[0], self.teams.has_repeats
        if self.estimator.model is None:
            return replace(
                self.teams.own_rates, rule=self.rule, weights=weights.weight[self.usable]
            )
        terms = answer_errors(self.estimator, by_model=self.teams.is_mixed)
        terms = terms.by_target() if self.teams.is_mixed else terms
        weight = (
            weights.weight[terms.target]
            * weights.source_scale(terms.target, terms.share)[terms.share]
        )
        errors = terms.predicted + weight * terms.residual
        members = Members.of(terms.target, terms.share, errors, repeats=repeats)
        return OwnRates(members.on(self.usable), self.rule, repeats)

    def intervals(self, baseline: str, settings: Resampling) -> Intervals:
        """For every one of `team_statistics`."""
        own = self.own_rates if baseline == "readers" else None
        known = own.columns() if own else {}
        if own:
            known["counted"] = np.bincount(own.members.target, own.members.error) / np.bincount(
                own.members.target
            )

        def formula(totals: Totals) -> list[FloatArray]:
            if self.rule.fails == "all":
                totals.failures = np.minimum(totals.failures, totals.errors)
            if own and self.estimator.model:
                # Whatever else moves the error rate moves every reader's alike.
                totals.own_rates = totals.own_rates + own.shared_evenly(
                    0.0, totals.errors - totals.counted
                )
            return team_statistics(totals, self.rule, own)

        unseen = self.teams.unseen(own)
        for each in unseen:
            each.values["counted"] = each.values["errors"]
        losses = dict(zip(["errors", "failures"], self.losses, strict=True))
        return corrected_intervals(
            self.estimator, losses, formula, settings, *unseen, is_used=self.usable, known=known
        )

    @cached_property
    def _cells(self) -> tuple[IntArray, IntArray]:
        """Each answer's pair of target and model, and each such pair's target."""
        votes = table_votes(self.teams.table)
        assert votes.model is not None
        cell = joint_codes([votes.target.codes, votes.model.codes])
        return cell, votes.target.codes[examples(cell)]

    def _mixed_losses(self, rows: IntArray) -> tuple[FloatArray, FloatArray]:
        """Each of these rows of the tally is a pool, with a member for each model on its target."""
        cell, cell_target = self._cells
        tally, n_models = table_tally(self.teams.table), self.available
        order = np.argsort(cell_target, kind="stable")
        place = np.empty_like(order)
        place[order] = np.arange(len(order)) - (np.cumsum(n_models) - n_models)[cell_target[order]]

        size = n_models[tally.target[rows]]
        first_member = np.full(len(tally) + 1, -1)
        first_member[rows] = np.cumsum(size) - size
        named = np.flatnonzero(first_member[tally.of_answer] >= 0)
        member = first_member[tally.of_answer[named]] + place[cell[named]]
        right = np.bincount(member, 1 / np.bincount(cell)[cell[named]], minlength=size.sum())
        error, pool = np.maximum(1 - right, 0), np.repeat(np.arange(len(rows)), size)
        return np.bincount(pool, error) / size, self.teams.rule.unequal(error[:, None], pool)[:, 0]


class TeamEstimates(NamedTuple):
    # For the statistics asked for, in that order.
    limits: Intervals
    # Every statistic, at JOINT, RATIO and so on.
    values: FloatArray
    teams: Teams
    # None where the labelled targets are taken as they are.
    corrected: CorrectedTeams | None
    notes: tuple[str, ...]

    @property
    def n_unlabelled(self) -> int:
        """The unlabelled targets used."""
        usable = (self.corrected or self.teams).usable
        return int(np.count_nonzero(usable)) - self.teams.n_targets

    def independent(self, baseline: str) -> float:
        """Failure under either baseline; NaN where the table cannot give it."""
        teams = self.corrected or self.teams
        if baseline == "pooled":
            return float(teams.rule.independent(self.values[ERROR_RATE]))
        return float(teams.own_rates.failure.mean()) if self.teams.knows_members else math.nan


def team_estimates(
    teams: Teams,
    settings: Resampling,
    statistics: tuple[int, ...],
    baseline: str = "pooled",
    unlabelled: str = "ignore",
    readers: str = "fixed",
) -> TeamEstimates:
    """Raises the warnings that it returns as notes."""
    checks.one_of("baseline", baseline, ("pooled", "readers"))
    checks.one_of("readers", readers, ("fixed", "sampled"))
    estimator = Estimator.of(teams.table, unlabelled)
    corrected = None if estimator.labelling is None else CorrectedTeams(teams, estimator)
    if corrected is None:
        sums = teams.sums(baseline)
        limits, values = intervals(sums.only(*statistics), settings), sums.estimates()
    else:
        every = corrected.intervals(baseline, settings)
        limits, values = every.only(*statistics), every.estimate
    if readers == "sampled":
        limits = with_sampled_readers(limits, teams, baseline, statistics, settings.tail)
    notes = estimator_notes(estimator, (corrected or teams).usable)
    return TeamEstimates(
        limits, values, teams, corrected, (*limits.notes, *teams.baseline_notes(baseline), *notes)
    )
