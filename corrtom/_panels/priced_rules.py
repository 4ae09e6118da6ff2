"""Every single reader, vote and cascade that `frontier` weighs, with its price and its errors."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from corrtom._core.exceptions import UnsupportedTable
from corrtom._core.progress import progress
from corrtom._core.types import FloatArray, IntArray
from corrtom._panels.pools import (
    AnswerPool,
    Candidates,
    Pool,
    answer_pool,
    joined,
    pool_for,
    team_failures,
)
from corrtom._panels.search import every_team, n_teams
from corrtom._votes.rules import BLANK, RIGHT, Rule

_MOST_RULES, _MOST_WORK = 750_000, 1.5e10


def differ(answers: Sequence[IntArray]) -> Any:
    return (answers[0] != answers[1]) | (answers[0] == BLANK)


def cascade_failure(answers: Sequence[IntArray]) -> Any:
    """The first two decide if they agree, and otherwise the third does, unless it is blank."""
    first, _, third = answers
    is_asked = differ(answers)
    failure = (~is_asked & (first != RIGHT)) | (is_asked & (third != RIGHT))
    if (is_blank := third == BLANK).any():
        return np.where(is_blank, Rule(2, "vote").failure(answers[:2]), failure)
    return failure


def failures_of(kind: str, candidates: Candidates, team: IntArray) -> FloatArray:
    """By target."""
    rule = Rule(len(team), "vote")
    if kind != "cascade":
        return team_failures(candidates, team, rule)
    return answer_pool(candidates, rule, np.zeros(1, dtype=int)).mean(cascade_failure, team[None])[
        0
    ]


class Option(NamedTuple):
    kind: str
    team: IntArray


class _Batch(NamedTuple):
    kind: str
    teams: IntArray
    price: FloatArray
    # Teams by blocks.
    totals: FloatArray


@dataclass(frozen=True)
class Scorer:
    votes: Pool
    answers: AnswerPool
    prices: FloatArray

    @classmethod
    def of(
        cls, candidates: Candidates, prices: FloatArray, max_n: int, starts: IntArray
    ) -> "Scorer":
        rule = Rule(max_n, "vote")
        return cls(
            pool_for(candidates, rule, starts), answer_pool(candidates, rule, starts), prices
        )

    def escalated(self, pair: IntArray) -> float:
        """The share of targets on which these two differ."""
        return float(self.answers.weighted(self.answers.mean(differ, pair[None])).mean())

    def sizes(self) -> tuple[list[int], tuple[str, ...]]:
        """The sizes of vote that are worth trying and can be; and a note of those that cannot."""
        candidates = self.votes.candidates
        largest = min(self.votes.rule.n, int(candidates.seats.sum()))
        # Two only tie, and with two labels no even vote beats the best of its odd ones.
        sizes = [1, *range(3, largest + 1, 1 if candidates.has_many_labels else 2)]
        n_rules = n_teams(candidates.seats, 2) * len(candidates)
        work = self.answers.work(n_rules, 3) / 2
        for place, size in enumerate(sizes[1:], 1):
            n_rules += n_teams(candidates.seats, size)
            work += self.votes.work(n_teams(candidates.seats, size), size)
            if n_rules <= _MOST_RULES and work <= _MOST_WORK:
                continue
            if size > 3:
                return sizes[:place], (
                    f"Votes of {size} or more were not tried: there are too many.",
                )
            raise UnsupportedTable(
                f"frontier would try {n_rules:,} rules on {candidates.n_targets:,} targets, which "
                f"is too many. Keep the candidates that you might use, or try select_team."
            )
        return sizes, ()

    def batches(self, sizes: list[int]) -> Iterator[_Batch]:
        seats = self.votes.candidates.seats
        for size in sizes:
            for partial, newcomers in progress(list(every_team(seats, size)), f"Votes of {size}"):
                teams = joined(partial, newcomers)
                totals = self.votes.totals_with_each(partial, newcomers)
                kind = "single" if size == 1 else "vote"
                yield _Batch(kind, teams, self.prices[teams].sum(axis=1), totals)
        if 3 in sizes:
            pairs = np.vstack([joined(*batch) for batch in every_team(seats, 2)])
            yield from map(self._cascades, progress(pairs, "Cascades"))

    def _cascades(self, pair: IntArray) -> _Batch:
        seats = self.votes.candidates.seats
        thirds = np.flatnonzero(seats > np.bincount(pair, minlength=len(seats)))
        price = self.prices[pair].sum() + self.escalated(pair) * self.prices[thirds]
        totals = self.answers.scores_with_each(cascade_failure, pair[None], thirds)
        return _Batch("cascade", joined(pair[None], thirds), price, totals)


@dataclass(frozen=True)
class PricedRules:
    """The options from the cheapest up. At one price, the simpler and earlier comes first."""

    price: FloatArray
    # Options by choices: the errors on the targets that each choice sees. In single precision.
    errors: Any
    kind: Any
    # Padded with -1.
    teams: IntArray

    @classmethod
    def of(cls, scorer: Scorer, sizes: list[int], seen: FloatArray) -> "PricedRules":
        kinds, teams, prices, errors = [], [], [], []
        for batch in scorer.batches(sizes):
            kinds.append(np.full(len(batch.teams), batch.kind))
            teams.append(np.full((len(batch.teams), sizes[-1]), -1, dtype=np.int32))
            teams[-1][:, : batch.teams.shape[1]] = batch.teams
            prices.append(batch.price)
            errors.append((batch.totals @ seen.T).astype(np.float32))
        price = np.concatenate(prices)
        # Sums such as 0.1 + 0.2 and 0.3 are one price.
        order = np.argsort(price.astype(np.float32), kind="stable")
        return cls(
            price[order],
            np.vstack(errors)[order],
            np.concatenate(kinds)[order],
            np.vstack(teams)[order],
        )

    def option(self, place: int) -> Option:
        return Option(str(self.kind[place]), self.teams[place][self.teams[place] >= 0])

    def best_by_price(self) -> IntArray:
        """Budgets by choices: the best option that each can afford.

        The budgets are those at which the choice on all the data changes, and then no limit.
        """
        overall, price = self.errors[:, 0], self.price.astype(np.float32)
        records = np.flatnonzero(overall < np.append(np.inf, np.minimum.accumulate(overall)[:-1]))
        ends = np.unique(np.searchsorted(price, price[records], side="right"))
        choices = np.arange(self.errors.shape[1])
        best = [np.zeros_like(choices)]
        for start, end in zip([0, *ends], ends, strict=False):
            new = start + self.errors[start:end].argmin(axis=0)
            is_better = self.errors[new, choices] < self.errors[best[-1], choices]
            best.append(np.where(is_better, new, best[-1]))
        return np.array([*best[1:], self.errors.argmin(axis=0)])

    def place_of(self, single: IntArray) -> IntArray:
        """Of each of these candidates alone."""
        singles = np.flatnonzero(self.kind == "single")
        return singles[np.argsort(self.teams[singles, 0])][single]

    def held_out_errors(self, best: IntArray) -> FloatArray:
        """For each row of choices, the mean over halvings of the errors on the unseen halves."""
        on_halves = best[:, 1:]
        unseen = self.errors[on_halves, 0] - self.errors[on_halves, np.arange(1, best.shape[1])]
        return 2 * unseen.mean(axis=1, dtype=float)
