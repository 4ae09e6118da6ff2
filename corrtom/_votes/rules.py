"""When a team fails on a target: a given team, or the average of all that could be formed."""

import functools
import itertools
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import special

from corrtom._core import checks
from corrtom._core.types import BoolArray, FloatArray, IntArray
from corrtom._votes.plurality import Scatter, failure_by_number_wrong

_STATE_CELLS = 4_000_000
# Graded answers: those from WRONG up share a code when they agree.
RIGHT, BLANK, WRONG = range(3)


class Ballot(NamedTuple):
    """The count of a given team's answers, which are an array for each member. A blank abstains."""

    # For each member, whether no answer is commoner than its own.
    leads: list[BoolArray]
    # How many members gave the commonest answer; and how many lead, which is more in a tie.
    most: IntArray
    n_leading: IntArray

    @classmethod
    def of(cls, answers: Sequence[IntArray]) -> "Ballot":
        support: list[Any] = [np.min_scalar_type(len(answers)).type(1)] * len(answers)
        for i, j in itertools.combinations(range(len(answers)), 2):
            agree = (answers[i] == answers[j]).view(np.uint8)
            support[i] = support[i] + agree
            support[j] = support[j] + agree
        if len(answers) == 1:
            support = [np.ones(answers[0].shape, dtype=np.uint8)]
        for i, own in enumerate(answers):
            if (is_blank := own == BLANK).any():
                support[i] = support[i] * ~is_blank
        most = functools.reduce(np.maximum, support)
        leads = [own == most for own in support]
        return cls(leads, most, count_true(leads))

    def is_won_with(self, n_votes: int) -> BoolArray:
        """Whether one answer has at least so many votes, and more than any other."""
        return (self.most >= n_votes) & (self.n_leading == self.most)

    def chance(self, holds: Sequence[BoolArray]) -> FloatArray:
        """That the winning answer, after a fair draw among ties, is of a kind marked by member."""
        marked = count_true([leads & own for leads, own in zip(self.leads, holds, strict=True)])
        return marked / self.n_leading


def count_true(masks: Sequence[BoolArray]) -> IntArray:
    """In the smallest type that can hold it, since searches count billions."""
    zero = np.min_scalar_type(len(masks)).type(0)
    return sum((mask.view(np.uint8) for mask in masks), start=zero)


@dataclass(frozen=True)
class Rule:
    """When a team of n fails: by how many members are wrong or, for "vote", by what they answer."""

    n: int
    fails: int | str
    # For a vote's baselines.
    scatter: Scatter = field(default_factory=Scatter)

    @classmethod
    def checked(cls, n: int, fails: Any, *, may_vote: bool = False) -> "Rule":
        if not isinstance(fails, str):
            return cls(n, checks.whole_number("fails", fails, 1, n))
        names = ("all", "any", "majority", "vote") if may_vote else ("all", "any", "majority")
        return cls(n, checks.one_of("fails", fails, names))

    @property
    def is_vote(self) -> bool:
        return self.fails == "vote"

    @property
    def thresholds(self) -> tuple[int, ...]:
        """The team fails with at least k members wrong, averaged over these k."""
        assert not self.is_vote, "A vote turns on the answers, and not only on how many are wrong."
        if self.fails == "majority":
            # Averaging two thresholds makes a tie count one half.
            return tuple({(self.n + 1) // 2, self.n // 2 + 1})
        return (self.n if self.fails == "all" else 1 if self.fails == "any" else int(self.fails),)

    @property
    def by_number_wrong(self) -> FloatArray:
        """The chance of failure with 0 to n members wrong; for a vote, under its baseline."""
        if self.is_vote:
            return failure_by_number_wrong(self.n, self.scatter)
        return np.mean([np.arange(self.n + 1) >= k for k in self.thresholds], axis=0)

    def __str__(self) -> str:
        tie = "" if self.n % 2 else " (a tie counts half)"
        words: dict[int | str, str] = {
            "all": f"all {self.n} are wrong",
            "any": f"any of the {self.n} is wrong",
            "majority": f"most of the {self.n} are wrong{tie}",
            "vote": f"the commonest answer of the {self.n} is wrong (a tie is a fair draw)",
        }
        return words.get(self.fails, f"at least {self.fails} of the {self.n} are wrong")

    def resized(self, n: int) -> "Rule":
        return replace(
            self, n=n, fails=self.fails if isinstance(self.fails, str) else min(self.fails, n)
        )

    def failure(self, answers: Sequence[IntArray]) -> FloatArray:
        """For a given team, from an array of answers for each member."""
        wrong = [own != RIGHT for own in answers]
        if self.is_vote:
            return Ballot.of(answers).chance(wrong)
        return self.by_number_wrong[count_true(wrong)]

    def among(self, wrong: IntArray, total: IntArray) -> FloatArray:
        """For n distinct readers drawn from `total`, of whom `wrong` are wrong. Not for a vote."""
        kinds, distinct = pd.factorize(total * (total.max() + 1) + wrong)
        totals, wrongs = np.divmod(distinct, total.max() + 1)
        teams = _teams_by_number_wrong(self.n, wrongs, totals - wrongs)
        with np.errstate(invalid="ignore"):  # too few readers make no team
            return (np.sum(teams * self.by_number_wrong, axis=1) / teams.sum(axis=1))[kinds]

    def independent(self, error_rate: Any) -> FloatArray:
        """For n independent readers with one error rate."""
        rate = np.clip(error_rate, 0, 1)
        steps = np.diff(self.by_number_wrong)
        tails = (
            steps[k - 1] * special.betainc(k, self.n - k + 1, rate)
            for k in np.flatnonzero(steps) + 1
        )
        return sum(tails)  # type: ignore[return-value]

    def unequal(self, rates: FloatArray, pools: IntArray) -> FloatArray:
        """For n distinct members of each pool, who err independently at their own rates.

        `rates` is (members, replicates), `pools` numbers each member's pool from 0, and the
        result is (pools, replicates).
        """
        sizes = np.bincount(pools)
        members = np.argsort(pools, kind="stable")
        starts = np.cumsum(sizes) - sizes
        largest_first = np.argsort(-sizes, kind="stable")
        width = (self.n + 1) * np.count_nonzero(self.by_number_wrong) * rates.shape[1]
        step = max(1, _STATE_CELLS // width)
        failure = np.empty((len(sizes), rates.shape[1]))
        for start in range(0, len(sizes), step):
            chunk = largest_first[start : start + step]
            failure[chunk] = self._symmetric_means(rates, members, starts[chunk], sizes[chunk])
        return failure

    def _symmetric_means(
        self, rates: FloatArray, members: IntArray, starts: IntArray, sizes: IntArray
    ) -> FloatArray:
        # state[j, r]: the chance that exactly r of j members, drawn from those seen, are right.
        # Means, unlike the symmetric polynomials' sums, cannot overflow.
        by_number_right = np.trim_zeros(self.by_number_wrong[::-1], "b")
        state = np.zeros((self.n + 1, len(by_number_right), len(sizes), rates.shape[1]))
        state[0, 0] = 1
        for seen in range(1, int(sizes[0]) + 1):
            active = np.count_nonzero(sizes >= seen)
            rate = rates[members[starts[:active] + seen - 1]]
            live = state[: seen + 1, :, :active]
            joined = live[:-1] * rate
            joined[:, 1:] += live[:-1, :-1] * (1 - rate)
            is_drawn = (np.arange(1, len(live)) / seen)[:, None, None, None]
            live[1:] *= 1 - is_drawn
            live[1:] += is_drawn * joined
        return np.tensordot(by_number_right, state[self.n], axes=1)


def _teams_by_number_wrong(n: int, wrong: IntArray, right: IntArray) -> FloatArray:
    """Each row is proportional to a hypergeometric law. Importing scipy.stats would cost 0.5 s."""
    n_wrong = np.arange(n + 1)
    taken_and_left = n_wrong, wrong[:, None] - n_wrong, n - n_wrong, right[:, None] - (n - n_wrong)
    log_ways = -sum(special.gammaln(count + 1) for count in taken_and_left)
    return np.exp(log_ways - np.nan_to_num(np.max(log_ways, axis=1, keepdims=True)))
