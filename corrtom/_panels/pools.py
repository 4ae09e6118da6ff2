"""The candidates' answers, laid out so that many teams can be scored at once.

A team is a row of candidates' positions. A model's sample is drawn at random, apart from the other
models', and without replacement where the model sits more than once.
"""

import itertools
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import special

from corrtom._core.exceptions import UnsupportedTable
from corrtom._core.types import FloatArray, IntArray
from corrtom._votes.rules import BLANK, RIGHT, Rule

# From an array of answers for each member to a number for each target.
Score = Callable[[Sequence[IntArray]], Any]

_CACHED_CELLS, _BATCH_CELLS = 200_000, 2_000_000
_MOST_DRAWS = 3_000_000
# Stands for any of the wrong answers that only one sample gave.
_UNIQUE = -1


class Answers(NamedTuple):
    """A row per answer or, where there is `n_like`, per count of like answers."""

    source: IntArray
    target: IntArray
    answer: IntArray
    n_like: IntArray | None


@dataclass(frozen=True)
class Candidates:
    """Readers or models, with their graded answers to targets that all of them answered."""

    answers: Answers
    # How many times each may sit on one panel.
    seats: IntArray
    n_targets: int
    # Whether a vote turns on more than how many are wrong.
    has_many_labels: bool
    # By target, averaging 1; None where they are all alike.
    weights: FloatArray | None = None

    def __len__(self) -> int:
        return len(self.seats)

    @cached_property
    def has_samples(self) -> bool:
        """Whether some candidate has several answers to a target, of which a team draws its own."""
        count = self.answers.n_like
        n_answers = len(self.answers.source) if count is None else count.sum()
        return bool(n_answers > len(self) * self.n_targets)

    @cached_property
    def matrix(self) -> IntArray:
        """Candidates by targets, where each has one answer."""
        source, target, answer, _ = self.answers
        matrix = np.empty((len(self), self.n_targets), dtype=answer.dtype)
        matrix[source, target] = answer
        return matrix


@dataclass(frozen=True)
class Pool:
    candidates: Candidates
    rule: Rule
    # The first target of each block. Totals are kept by block, so that one pass serves every split.
    starts: IntArray

    def failures(self, teams: IntArray) -> FloatArray:
        """Teams, of any one size, by targets."""
        raise NotImplementedError

    def work(self, n_teams: int, size: int) -> float:
        """The effort of scoring so many teams, in units of about a nanosecond."""
        raise NotImplementedError

    def totals_with_each(self, teams: IntArray, newcomers: IntArray) -> FloatArray:
        """The failures of each team with each newcomer, in the order of `joined`, by block."""
        batches = self.batches(joined(teams, newcomers))
        return np.vstack([self.by_block(self.failures(batch)) for batch in batches])

    def by_block(self, values: Any) -> FloatArray:
        return np.add.reduceat(self.weighted(values), self.starts, axis=-1, dtype=float)

    def weighted(self, values: Any) -> Any:
        return values if self.candidates.weights is None else values * self.candidates.weights

    def batches(self, teams: IntArray, cells: int = _BATCH_CELLS) -> list[IntArray]:
        step = max(1, cells // self.candidates.n_targets)
        return [teams[start : start + step] for start in range(0, len(teams), step)]

    def _total(self, values: Any) -> FloatArray:
        """Candidates by targets: the sum of a value over each one's answers."""
        source, target, _, count = self.candidates.answers
        shape = len(self.candidates), self.candidates.n_targets
        weights = values if count is None else values * count
        cells = np.ravel_multi_index((source, target), shape)
        totals: Any = np.bincount(cells, np.broadcast_to(weights, cells.shape), shape[0] * shape[1])
        return totals.reshape(shape)

    @cached_property
    def _n_answers(self) -> FloatArray:
        return self._total(1)

    @cached_property
    def _n_wrong(self) -> FloatArray:
        return self._total(self.candidates.answers.answer != RIGHT)


class _ErrorPool(Pool):
    """For rules that count errors. Failure is linear in a newcomer's errors: a matrix product."""

    @cached_property
    def _wrong(self) -> Any:
        if self.candidates.has_samples:
            return self._n_wrong / self._n_answers
        return (self.candidates.matrix != RIGHT).view(np.uint8)

    @cached_property
    def _rates(self) -> Any:
        # Single precision counts exactly up to 16 million, and multiplies twice as fast.
        return self._wrong if self.candidates.has_samples else self._wrong.astype(np.float32)

    def failures(self, teams: IntArray) -> FloatArray:
        at_least = self._at_least(teams)
        return np.mean([at_least(k) for k in self.rule.resized(teams.shape[1]).thresholds], axis=0)

    def work(self, n_teams: int, size: int) -> float:
        n_cells = n_teams * self.candidates.n_targets
        if not self.candidates.has_samples:
            return n_cells / 16
        # Most of it goes on the teams that lack one member, which many teams share.
        return n_cells * (1 / 16 + 4 * size**3 / len(self.candidates))

    def totals_with_each(self, teams: IntArray, newcomers: IntArray) -> FloatArray:
        thresholds = self.rule.resized(teams.shape[1] + 1).thresholds
        rates = self._rates[_as_slice(newcomers)]
        blocks = [slice(*ends) for ends in itertools.pairwise([*self.starts, rates.shape[1]])]
        parts = []
        for batch in self.batches(teams):
            at_least = self._at_least(batch)
            lost: Any = sum(at_least(k) for k in thresholds)
            at_stake = self.weighted(sum(at_least(k - 1) for k in thresholds) - lost).astype(
                rates.dtype
            )
            added = np.stack([at_stake[:, block] @ rates[:, block].T for block in blocks], axis=-1)
            parts.append((added + self.by_block(lost)[:, None]).reshape(-1, len(blocks)))
        return np.vstack(parts) / len(thresholds)

    def _at_least(self, teams: IntArray) -> Callable[[int], Any]:
        """From k to each team's chance, on each target, that at least k members are wrong."""
        shape = len(teams), self.candidates.n_targets
        if not self.candidates.has_samples:
            n_wrong = np.zeros(shape, dtype=np.uint8)
            for members in teams.T:
                n_wrong += self._wrong[members]
            return lambda k: (n_wrong >= k).view(np.uint8)
        tails = [np.ones(shape), *[np.zeros(shape)] * (teams.shape[1] + 1)]
        for rates in (self._wrong[members] for members in teams.T):
            tails[1:] = [more + (fewer - more) * rates for fewer, more in itertools.pairwise(tails)]
        return tails.__getitem__


class _RepeatPool(Pool):
    """For rules that count errors, where a model may sit more than once."""

    def failures(self, teams: IntArray) -> FloatArray:
        chances = self.rule.resized(teams.shape[1]).by_number_wrong
        return np.array([chances @ self._number_wrong(team) for team in teams])

    def work(self, n_teams: int, size: int) -> float:
        return n_teams * (self.candidates.n_targets * size**2 * 2 + 50_000)

    def _number_wrong(self, team: IntArray) -> FloatArray:
        """Its law on each target: the convolution of each model's."""
        law = np.ones((1, self.candidates.n_targets))
        for model, n_seats in zip(*np.unique(team, return_counts=True), strict=True):
            grown = np.zeros((len(law) + n_seats, law.shape[1]))
            for n_wrong, chance in enumerate(self._hypergeometric[model][n_seats - 1]):
                grown[n_wrong : n_wrong + len(law)] += law * chance
            law = grown
        return law

    @cached_property
    def _hypergeometric(self) -> list[list[FloatArray]]:
        """By model and number of seats."""

        def law(wrong: FloatArray, total: FloatArray, n: int) -> FloatArray:
            k = np.arange(n + 1)[:, None]
            return (
                special.comb(wrong, k) * special.comb(total - wrong, n - k) / special.comb(total, n)
            )

        models = zip(self._n_wrong, self._n_answers, self.candidates.seats, strict=True)
        return [[law(wrong, total, n + 1) for n in range(seats)] for wrong, total, seats in models]


class AnswerPool(Pool):
    """For rules that turn on the answers themselves, where each candidate has one a target."""

    def mean(self, score: Score, teams: IntArray) -> FloatArray:
        """Teams by targets."""
        return score([self.candidates.matrix[members] for members in teams.T])

    def failures(self, teams: IntArray) -> FloatArray:
        return self.mean(self.rule.resized(teams.shape[1]).failure, teams)

    def work(self, n_teams: int, size: int) -> float:
        return n_teams * self.candidates.n_targets * size

    def totals_with_each(self, teams: IntArray, newcomers: IntArray) -> FloatArray:
        return self.scores_with_each(
            self.rule.resized(teams.shape[1] + 1).failure, teams, newcomers
        )

    def scores_with_each(self, score: Score, teams: IntArray, newcomers: IntArray) -> FloatArray:
        """Broadcasting does once whatever does not involve the newcomer."""
        rows = []
        for batch in self.batches(teams, _CACHED_CELLS // len(newcomers)):
            seated = [self.candidates.matrix[members, None] for members in batch.T]
            parts = [
                self.by_block(score([*seated, self.candidates.matrix[None, part]]))
                for part in self.batches(newcomers, _CACHED_CELLS)
            ]
            rows.append(np.concatenate(parts, axis=1).reshape(-1, len(self.starts)))
        return np.vstack(rows)


class _SamplePool(AnswerPool):
    """The same for models with several samples, by listing every way to draw a team's answers."""

    def mean(self, score: Score, teams: IntArray) -> FloatArray:
        draws = map(self._draws, teams)
        return np.array(
            [np.bincount(target, chance * score(drawn)) for target, chance, drawn in draws]
        )

    def work(self, n_teams: int, size: int) -> float:
        n_draws = np.sum(self._n_kinds.mean(axis=0) ** size)
        return float(n_teams * size * (20 * n_draws + 50_000))

    def scores_with_each(self, score: Score, teams: IntArray, newcomers: IntArray) -> FloatArray:
        batches = self.batches(joined(teams, newcomers))
        return np.vstack([self.by_block(self.mean(score, batch)) for batch in batches])

    @cached_property
    def _kinds(self) -> tuple[IntArray, IntArray]:
        """Each distinct answer and its count, by model and then target."""
        return self._counts.index.get_level_values("answer").to_numpy(), self._counts.to_numpy()

    @cached_property
    def _counts(self) -> pd.Series:
        source, target, answer, count = self.candidates.answers
        rows = pd.DataFrame({"source": source, "target": target, "answer": answer.astype(int)})
        rows["n"] = 1 if count is None else count
        is_unique = (rows.groupby(["target", "answer"]).n.transform("sum") == 1) & (answer > BLANK)
        rows.loc[is_unique, "answer"] = _UNIQUE
        return rows.groupby(["source", "target", "answer"]).n.sum()

    @cached_property
    def _n_kinds(self) -> IntArray:
        """Candidates by targets."""
        sizes = self._counts.groupby(level=["source", "target"]).size()
        return sizes.to_numpy().reshape(len(self.candidates), -1)

    @cached_property
    def _first_kind(self) -> IntArray:
        return np.cumsum(self._n_kinds).reshape(self._n_kinds.shape) - self._n_kinds

    def _draws(self, team: IntArray) -> tuple[IntArray, FloatArray, list[IntArray]]:
        """A row for each target and way to draw the answers: its target, chance and answers."""
        if self._n_kinds[team].prod(axis=0, dtype=float).sum() > _MOST_DRAWS:
            raise UnsupportedTable(
                f"These models give too many different answers to list every vote of {len(team)}. "
                "Try a smaller team, or fails='majority', which takes wrong samples to agree."
            )
        answer, count = self._kinds
        target = np.arange(self.candidates.n_targets)
        chance = np.ones(len(target))
        drawn: list[IntArray] = []
        for seat, model in enumerate(team):
            n_kinds = self._n_kinds[model, target]
            parent = np.repeat(np.arange(len(target)), n_kinds)
            offset = self._first_kind[model, target] - (np.cumsum(n_kinds) - n_kinds)
            kind = offset[parent] + np.arange(len(parent))
            target = target[parent]
            drawn = [earlier[parent] for earlier in drawn]
            n_left = count[kind] - sum(earlier == kind for earlier in drawn)
            n_all_left = self._n_answers[model, target] - np.sum(team[:seat] == model)
            chance = chance[parent] * n_left / n_all_left
            drawn.append(kind)
        answers = [answer[kind] for kind in drawn]
        return (
            target,
            chance,
            [np.where(a == _UNIQUE, a - seat, a) for seat, a in enumerate(answers)],
        )


def pool_for(candidates: Candidates, rule: Rule, starts: IntArray) -> Pool:
    """The quickest pool that can score this rule."""
    if rule.is_vote and candidates.has_many_labels:
        return answer_pool(candidates, rule, starts)
    kind = _RepeatPool if candidates.seats.max() > 1 else _ErrorPool
    return kind(candidates, replace(rule, fails="majority") if rule.is_vote else rule, starts)


def team_failures(candidates: Candidates, team: IntArray, rule: Rule) -> FloatArray:
    """By target."""
    return pool_for(candidates, rule, np.zeros(1, dtype=int)).failures(team[None])[0]


def answer_pool(candidates: Candidates, rule: Rule, starts: IntArray) -> AnswerPool:
    return (_SamplePool if candidates.has_samples else AnswerPool)(candidates, rule, starts)


def joined(teams: IntArray, newcomers: IntArray) -> IntArray:
    """The first team with each newcomer, then the second, and so on."""
    return np.column_stack(
        [np.repeat(teams, len(newcomers), axis=0), np.tile(newcomers, len(teams))]
    )


def _as_slice(positions: IntArray) -> Any:
    """Rising positions as a slice if they have no gap, which saves a copy."""
    first, last = positions[0], positions[-1]
    return slice(first, last + 1) if last - first + 1 == len(positions) else positions
