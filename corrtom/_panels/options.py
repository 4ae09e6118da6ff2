"""The ways to use a table's readers, each scored on every target and with the same folds.

A missing answer abstains, and a target that a rule leaves without an answer counts as wrong.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cache, cached_property, partial
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from corrtom._core.exceptions import UnsupportedTable
from corrtom._core.types import FloatArray, IntArray
from corrtom._core.wording import number, quoted
from corrtom._labelling.estimator import Estimator
from corrtom._panels.held_out import BEST, CONSTANT, HeldOut, Rival
from corrtom._panels.pools import Answers, Candidates, pool_for
from corrtom._panels.priced_rules import PricedRules, Scorer, failures_of
from corrtom._panels.roster import Roster
from corrtom._panels.search import Search
from corrtom._panels.team_selection import team_text
from corrtom._panels.vote_job import N_FOLDS
from corrtom._panels.vote_rivals import Choice
from corrtom._tables import views
from corrtom._tables.votes import table_votes
from corrtom._teams.team_estimates import CorrectedTeams
from corrtom._teams.team_sums import Teams
from corrtom._votes.rules import Rule
from corrtom._votes.tally import table_tally

# From the simplest.
KINDS = ("constant", "single", "vote", "cascade", "plain", "fitted")
_LARGEST_PRICED = 5


class Option(NamedTuple):
    kind: str
    rule: str
    # Empty for a constant, and where readers are taken at random.
    readers: tuple[Any, ...]
    # Two rows, by case: its own losses, and those of the one chosen without the case's fold.
    error: FloatArray
    # By source, its mean number of answers to a target.
    asked: FloatArray
    # The same as `error`, but as shares of the worst cost.
    cost: FloatArray | None = None

    @property
    def losses(self) -> FloatArray:
        return self.error if self.cost is None else self.cost


@dataclass(frozen=True)
class Everyone:
    """The options that need no search for a team."""

    estimator: Estimator
    roster: Roster | None

    def of_vote(self, held_out: HeldOut, rivals: list[Rival]) -> Iterator[Option]:
        has_costs = held_out.cost is not None
        for rival in rivals:
            yield self.of_rival(rival)._replace(cost=_filled(rival.cost) if has_costs else None)
        error, cost = (x and np.array([x.fitted] * 2) for x in (held_out.error, held_out.cost))
        name = f"a fitted vote of {self._all}"
        yield Option("fitted", name, self._names, _filled(error), self._asked, cost)

    def of_rival(self, rival: Rival) -> Option:
        error = _filled(rival.error)
        if rival.rule == CONSTANT:
            name = f"always answering {quoted(rival.label)}"
            # Between even classes, each fold would choose the one that it lacks.
            return Option("constant", name, (), error[[0, 0]], 0 * self._asked)
        cutoff = "" if np.isnan(rival.cutoff) else f", with a cutoff of {number(rival.cutoff)}"
        if rival.rule != BEST:
            name = f"a {rival.rule} of {self._all}{cutoff}"
            return Option("plain", name, self._names, error, self._asked)
        name = _alone(rival.reader, self.estimator) + cutoff
        asked = np.array([float(each == rival.reader) for each in self._names])
        return Option("single", name, (rival.reader,), error, asked)

    def plain(self) -> Option:
        """Where only right and wrong are known, wrong answers are taken to agree."""
        estimator = self.estimator
        name, (wrong, total) = f"a majority of {self._all}", estimator.counts
        error = (1 + np.sign(2 * wrong - total)) / 2
        if views.has_labels(estimator.table):
            tally = table_tally(estimator.table)
            name = f"a plain vote of {self._all}"
            error = 1 - tally.winning_chances(tally.n_votes)[estimator.row]
        return Option("plain", name, self._names, np.array([error] * 2), self._asked)

    def at_random(self, size: int, plain: Option) -> Iterator[Option]:
        """One answer, and the vote of a few. A target with fewer answers uses all that it has."""
        wrong, total = self.estimator.counts
        each = self._asked / self._asked.sum()
        yield Option("single", "one answer at random", (), np.array([wrong / total] * 2), each)
        if np.median(total) > size:
            fails, noun = _voting(self.estimator)
            table = self.estimator.table
            teams = CorrectedTeams(Teams.checked(table, size, fails, "random"), self.estimator)
            error = np.where(total >= size, teams.losses[1], plain.error)
            yield Option("vote", f"a {noun} of {size} answers at random", (), error, size * each)

    @cached_property
    def _names(self) -> tuple[Any, ...]:
        if self.roster is not None:
            return tuple(self.roster.labels.tolist())
        table = self.estimator.table
        return () if views.is_counts(table) else tuple(table_votes(table).source.labels.tolist())

    @cached_property
    def _asked(self) -> FloatArray:
        table = self.estimator.table
        if self.roster is not None:
            answers = self.roster.answers
            return np.bincount(answers.source, answers.n_like) / self.estimator.n_targets
        if views.is_counts(table):
            return np.array([views.counts(table).total.mean()])
        votes = table_votes(table)
        return np.bincount(votes.source.codes) / votes.n_targets

    @property
    def _all(self) -> str:
        table = self.estimator.table
        if not views.has_named_readers(table) or self._asked.mean() < 0.5:
            return "each target's answers"
        return {1: "the one reader", 2: "both readers"}.get(
            table.n_readers, f"all {table.n_readers:,} readers"
        )


@dataclass(frozen=True)
class Shortlist:
    """The options that are found by a search, among those who answered nearly every target."""

    roster: Roster
    # By target.
    fold: IntArray

    @property
    def n_seats(self) -> int:
        return int(self.roster.seats[self._able].sum())

    def best_few(self, size: int) -> Iterator[Option]:
        """Their vote; and for three, their cascade, with the two who agree most asked first."""
        pool = pool_for(self._candidates, Rule(size, "vote"), self._starts)
        search = Search(pool, np.empty(0, int), np.zeros(len(self._able)), np.inf)
        teams = list(map(tuple, search.best(self._seen).teams))
        yield self._option([("vote", team) for team in teams])
        if size == 3:
            yield self._option([("cascade", self._in_order(team)) for team in teams])

    def best_by_price(self, prices: FloatArray) -> list[Option]:
        """The best at each price at which the best changes, the cheapest first."""
        scorer = replace(self._scorer, prices=prices[self._able])
        try:
            rules = PricedRules.of(scorer, scorer.sizes()[0], self._seen)
        except UnsupportedTable:
            rules = PricedRules.of(scorer, [1], self._seen)
        choices = (map(rules.option, places) for places in rules.best_by_price()[:-1])
        return [self._option([(kind, tuple(team)) for kind, team in x]) for x in choices]

    def _option(self, rules: list[tuple[str, tuple[int, ...]]]) -> Option:
        """The first is chosen on all the labels, and the others without each fold."""
        best, *by_fold = map(rules.index, rules)
        fold = self.fold[self.roster.estimator.target]
        error = np.array(Choice(best, by_fold, 0).losses(lambda x: self._losses(*rules[x]), fold))
        kind, team = rules[0]
        members, shares = self._able[list(team)], np.ones(len(team))
        n_first = 2 if kind == "cascade" else len(team)
        names = self.roster.names([*sorted(members[:n_first]), *members[n_first:]])
        name = f"a {_voting(self.roster.estimator)[1]} of {team_text(names)}"
        if kind == "single":
            name = _alone(names[0], self.roster.estimator)
        if kind == "cascade":
            pair = (
                team_text(names[:2])
                if names[0] == names[1]
                else " and ".join(team_text((x,)) for x in names[:2])
            )
            name = f"{pair}, then {team_text(names[2:])} if they differ"
            shares[2] = self._scorer.escalated(np.array(team[:2]))
        asked = np.bincount(members, shares, len(self.roster)).astype(float)
        return Option(kind, name, names, error, asked)

    def _in_order(self, trio: tuple[int, ...]) -> tuple[int, ...]:
        first = min(combinations(trio, 2), key=lambda x: self._scorer.escalated(np.array(x)))
        return (*first, sum(trio) - sum(first))

    @cached_property
    def _losses(self) -> Callable[[str, tuple[int, ...]], FloatArray]:
        padded, able = self._padded, self._able
        return cache(lambda kind, team: padded.losses(able[list(team)], partial(failures_of, kind)))

    @cached_property
    def _able(self) -> IntArray:
        return self.roster.order[self.roster.can_stand_alone[self.roster.order]]

    @cached_property
    def _padded(self) -> Roster:
        """With a blank for each answer that an able member lacks."""
        roster, (source, target, answer, count) = self.roster, self.roster.answers
        each = np.ones(len(source), dtype=int) if count is None else count
        given = sparse.csr_array((each, (source, target)), roster.present.shape)[self._able]
        lacking = np.maximum(roster.seats[self._able, None] - given.toarray(), 0)
        member, gap = (x.repeat(lacking[lacking > 0]) for x in lacking.nonzero())
        if not len(gap):
            return roster
        blanks = self._able[member], gap, np.full(len(gap), -1), np.ones(len(gap), dtype=int)
        answers = Answers(*map(np.append, (source, target, answer, each), blanks))
        return replace(roster, answers=answers)

    @cached_property
    def _labelled(self) -> IntArray:
        """In order of fold."""
        return np.argsort(self.fold[: self.roster.estimator.table.n_targets], kind="stable")

    @property
    def _starts(self) -> IntArray:
        return np.flatnonzero(np.diff(self.fold[self._labelled], prepend=-1))

    @property
    def _seen(self) -> FloatArray:
        """Choices by the folds that have labels: on all of them, and then without each fold."""
        return 1.0 * (np.arange(-1, N_FOLDS)[:, None] != self.fold[self._labelled[self._starts]])

    @cached_property
    def _candidates(self) -> Candidates:
        return self._padded.weighted_candidates(self._able, self._labelled)

    @cached_property
    def _scorer(self) -> Scorer:
        return Scorer.of(self._candidates, np.zeros(len(self._able)), _LARGEST_PRICED, self._starts)


def _filled(losses: Any) -> FloatArray:
    return np.nan_to_num(losses, nan=1)


def _voting(estimator: Estimator) -> tuple[str, str]:
    """When a few readers fail, and what to call their rule."""
    return ("vote", "plain vote") if views.has_labels(estimator.table) else ("majority", "majority")


def _alone(name: Any, estimator: Estimator) -> str:
    is_reader = views.has_named_readers(estimator.table)
    return f"{team_text((name,))} alone" if is_reader else f"one sample of {team_text((name,))}"
