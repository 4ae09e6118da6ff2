"""What a fitted vote has to beat: the plain vote, the best reader and the best constant."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from corrtom._core.hashing import hashed, hashed_names, signatures
from corrtom._core.types import BoolArray, FloatArray, IntArray
from corrtom._intervals.folds import folds
from corrtom._intervals.sums import summed
from corrtom._labelling.estimator import Estimator
from corrtom._panels.costs import CostTable
from corrtom._panels.held_out import BEST, CONSTANT, MEAN, Pair, Rival
from corrtom._panels.roster import Roster
from corrtom._tables.votes import Votes, table_votes
from corrtom._votes.standard_scores import given_scores
from corrtom._votes.tally import places

# The choice of a rival is resampled this many times, on at most as many groups of clusters.
_REDRAWS = 200
# With no table of costs, the best constant is sought among this many of the commonest truths.
_MOST_CONSTANTS = 40
# A score's cutoff is sought among these of its quantiles, which are finer toward a rare class.
_QUANTILES = np.sin(np.linspace(0, np.pi / 2, 42)[1:-1]) ** 2
# A reader of scores can stand alone if it scored this share of the targets.
_COVERAGE = 0.9


class Choice(NamedTuple):
    """Among some options: the best on all the labels, and the best without each fold."""

    best: int
    by_fold: list[int]
    # How far being chosen lowers its mean loss.
    optimism: float

    def losses(self, of_option: Callable[[int], FloatArray], fold: IntArray) -> Pair:
        own = of_option(self.best)
        held_out = own
        for option in set(self.by_fold) - {self.best}:
            held_out = np.where(np.equal(self.by_fold, option)[fold], of_option(option), held_out)
        return own, held_out


class OwnScores(NamedTuple):
    """By labelled target of the table; NaN where there is no score."""

    mean: FloatArray
    # A row for each reader who could stand alone. A model has the mean of its samples.
    by_reader: FloatArray
    readers: list[Any]

    @classmethod
    def of(cls, votes: Votes, kept: IntArray, n_labelled: int) -> "OwnScores":
        """`kept` are the votes' targets among the table's."""
        target, source, score = given_scores(votes)
        counts = np.bincount(source, minlength=len(votes.source))
        rows = np.flatnonzero(votes.is_labelled[target])
        target, source, score = target[rows], source[rows], score[rows]
        able = np.flatnonzero(counts >= _COVERAGE * votes.n_targets)
        able = able if counts[able].sum() >= counts.sum() / 2 else able[:0]
        # Equals are ordered by what they did, and not by their names or places.
        marks = hashed(hashed_names(votes.target.labels[votes.is_labelled])[target], score)
        able = able[np.argsort(signatures(source, marks, len(counts))[able])]
        row = 1 + places(able, len(counts))[source].astype(np.int64)
        cell, size = row * n_labelled + kept[target], (len(able) + 1) * n_labelled
        total, count = (np.bincount(cell, x, size).reshape(-1, n_labelled) for x in (score, None))
        total[0], count[0] = total.sum(axis=0), count.sum(axis=0)
        means = total / np.where(count > 0, count, np.nan)
        # A model can have many scores, as samples, and yet few of the labelled targets.
        is_able = np.mean(count[1:, kept[votes.is_labelled]] > 0, axis=1) >= _COVERAGE / 2
        return cls(means[0], means[1:][is_able], votes.source.labels[able[is_able]].tolist())


@dataclass(frozen=True)
class Contest:
    """Chooses rivals on cost, and scores them on the fitted vote's own targets and folds."""

    estimator: Estimator
    costs: CostTable | None
    # By target; -1 for one that the team left.
    fold: IntArray
    rng: np.random.Generator

    def best_reader(self, roster: Roster, is_member: BoolArray) -> list[Rival]:
        """A sparse crowd has no reader that could stand alone."""
        judged = roster
        if self.costs is not None:
            parts = roster.labels, roster.noun, roster.answers, roster.seats
            judged = _CostedRoster(self.estimator, *parts, self.costs)
        n_answered, is_able = roster.present.sum(axis=1), is_member & roster.can_stand_alone
        if n_answered[is_able].sum() < n_answered[is_member].sum() / 2 or not is_able.any():
            return []
        fold = np.maximum(self.fold, 0)
        best, *by_fold = judged.best_single(fold, 1 - np.eye(fold.max() + 1), is_able)
        optimism = self._optimism(judged.excess_errors(self._groups)[:, is_able])
        choice, (name,) = Choice(best, by_fold, optimism), roster.names([best])
        error = choice.losses(roster.errors, self._case_fold)
        cost = error if self.costs is None else choice.losses(judged.errors, self._case_fold)
        return [Rival(BEST, error, cost, optimism, reader=name)]

    def constant(self) -> Rival:
        votes, totals = table_votes(self.estimator.table), self.estimator.label_totals()
        truth = votes.truth[votes.is_labelled]
        # Equals are ordered by their targets, and not by their names or places.
        marks = signatures(truth, hashed_names(votes.target.labels[: len(truth)]), len(totals))
        seen = np.unique(truth)
        options = seen[np.lexsort([marks[seen], -totals[seen].round(9)])]
        options = options[:_MOST_CONSTANTS] if self.costs is None else options
        losses = self._cost_of(np.arange(len(totals))[:, None], options)
        choice = self.chosen(lambda x: x @ _indicators(truth, len(totals)) @ losses)
        choice = choice._replace(best=int(np.argmin((totals @ losses).round(9))))
        (label,) = votes.labels[[options[choice.best]]].tolist()
        return self._rival(CONSTANT, choice, lambda x: (options[x], False))._replace(label=label)

    def at_cutoffs(self, own: OwnScores, no_and_yes: IntArray) -> list[Rival]:
        """For scores that have no cutoff: their mean and the best reader's, each given its best."""
        rivals = [self._at_cutoff(MEAN, own.mean[None], [None], no_and_yes)]
        if len(own.readers):
            rivals.append(self._at_cutoff(BEST, own.by_reader, own.readers, no_and_yes))
        return rivals

    def chosen(self, mean_losses: Callable[[sparse.csr_array], FloatArray]) -> Choice:
        """The function turns weights of the labelled targets into a loss for each option."""
        n_labelled = self.estimator.table.n_targets
        weight = self.estimator.accounts[0].weight[:n_labelled] * (self.fold[:n_labelled] >= 0)

        def by(group: IntArray) -> FloatArray:
            members = _indicators(np.maximum(group[:n_labelled], 0), group.max() + 1)
            return np.asarray(mean_losses(sparse.csr_array(members.T * (weight / weight.sum()))))

        folded, grouped = by(self.fold), by(self._groups)
        means = folded.sum(axis=0) - np.vstack([0 * folded[0], folded])
        best, *by_fold = (means / max(means.max(), 1e-300)).round(12).argmin(axis=1)
        return Choice(best, by_fold, self._optimism(grouped - grouped.mean(axis=1, keepdims=True)))

    def _at_cutoff(
        self, rule: str, scores: FloatArray, names: list[Any], no_and_yes: IntArray
    ) -> Rival:
        if_no, if_yes = (self._cost_of(self.estimator.truth, x) for x in no_and_yes)
        cutoffs = np.nanquantile(scores, _QUANTILES, axis=1, method="higher").T

        def of_reader(weights: sparse.csr_array, own: FloatArray, cuts: FloatArray) -> FloatArray:
            costs = np.where(own[:, None] >= cuts, if_yes[:, None], if_no[:, None])
            is_given = ~np.isnan(own)
            return np.asarray(weights @ (costs * is_given[:, None]) / is_given.mean())

        def decisions(option: int) -> tuple[IntArray, BoolArray]:
            own = scores[option // len(_QUANTILES)]
            return no_and_yes[1 * (own >= cutoffs.flat[option])], np.isnan(own)

        pairs = list(zip(scores, cutoffs, strict=True))
        choice = self.chosen(lambda x: np.hstack([of_reader(x, *pair) for pair in pairs]))
        reader, cutoff = names[choice.best // len(_QUANTILES)], float(cutoffs.flat[choice.best])
        return self._rival(rule, choice, decisions)._replace(reader=reader, cutoff=cutoff)

    def _rival(self, rule: str, choice: Choice, decisions: Callable[[int], Any]) -> Rival:
        """The function gives an option's decisions by case, and where it has none."""

        def losses(loss: Any) -> Pair:
            def of_option(option: int) -> FloatArray:
                decision, is_blank = decisions(option)
                is_left = is_blank | (self._case_fold < 0)
                return np.where(is_left, np.nan, loss(self.estimator.truth, decision))

            return choice.losses(of_option, self._case_fold)

        error = losses(np.not_equal)
        return Rival(rule, error, losses(self.costs.of) if self.costs else error, choice.optimism)

    def _cost_of(self, truth: Any, decision: Any) -> FloatArray:
        return 1.0 * (truth != decision) if self.costs is None else self.costs.of(truth, decision)

    @cached_property
    def _case_fold(self) -> IntArray:
        return self.fold[self.estimator.target]

    @cached_property
    def _groups(self) -> IntArray:
        return folds(self.estimator.named_clusters, _REDRAWS, self.rng)

    def _optimism(self, errors: FloatArray) -> float:
        """How much better the best column of a resample looks there than in the table itself."""
        noise = self.rng.standard_normal((_REDRAWS, len(errors)))
        shifts = noise @ (errors - errors.mean(axis=0))
        best = np.argmin(errors.sum(axis=0) + shifts, axis=1)
        return max(float(np.mean(shifts.mean(axis=1) - shifts[np.arange(_REDRAWS), best])), 0)


def _indicators(code: IntArray, count: int) -> sparse.csr_array:
    return sparse.csr_array((np.ones(len(code)), (np.arange(len(code)), code)), (len(code), count))


@dataclass(frozen=True)
class _CostedRoster(Roster):
    """One whose members are scored, and so chosen, by what their errors cost."""

    costs: CostTable

    def errors(self, member: int) -> FloatArray:
        votes, estimator = table_votes(self.estimator.table), self.estimator
        rows = np.flatnonzero(votes.source.codes == member)
        n_asked = np.bincount(votes.target.codes[rows], minlength=votes.n_targets)
        rows = rows[votes.answer[rows] >= 0]
        target, shape = votes.target.codes[rows], (votes.n_targets, len(votes.labels))
        chances = sparse.csr_array((1 / n_asked[target], (target, votes.answer[rows])), shape)
        cost = self.costs.expected(estimator.truth, chances[estimator.target])
        return np.where(n_asked[estimator.target] > 0, cost, np.nan)

    def excess_errors(self, group: IntArray | None = None) -> FloatArray:
        estimator, (predicted, residual) = self.estimator, self._excess
        weight = estimator.accounts[0].weight[:, None]
        if group is None:
            totals = np.sum(predicted + weight * residual, axis=0, keepdims=True)
        else:
            totals = summed(group, weight * (predicted + residual))
        found = np.zeros((len(totals), len(self)))
        found[:, self.can_stand_alone] = totals / estimator.n_targets
        return found

    @cached_property
    def _excess(self) -> FloatArray:
        """Predicted and residual, by target and able member: its cost less the mean of all."""
        costs = np.ma.masked_invalid(
            [self.errors(int(x)) for x in np.flatnonzero(self.can_stand_alone)]
        )
        return np.array(self.estimator.values((costs - costs.mean(axis=0)).filled(0).T)[:2])
