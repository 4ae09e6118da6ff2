"""Who may join a panel: their answers and prices, and the targets on which a team is scored."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from corrtom._core import checks
from corrtom._core.exceptions import InputError, UnsupportedTable, unreliable
from corrtom._core.types import BoolArray, FloatArray, IntArray
from corrtom._core.wording import label_text, listing, percent, quoted
from corrtom._labelling.estimator import Estimator
from corrtom._labelling.shares import Terms, answer_errors
from corrtom._panels.pools import Answers, Candidates, team_failures
from corrtom._tables import views
from corrtom._tables.labels import Coded, identifier
from corrtom._tables.table import ErrorTable
from corrtom._tables.votes import table_votes
from corrtom._votes.rules import RIGHT, WRONG, Rule
from corrtom._votes.tally import places

# From some candidates and a team of them to its loss on each of their targets.
Score = Callable[[Candidates, IntArray], FloatArray]
_FEWEST_COMMON_TARGETS = 10
# One can stand alone if it answered this share of the targets.
_COVERAGE = 0.9
# Past this many pairs of a model's sample and a possible truth, teams are scored by weights alone.
_MOST_SUPPOSED = 30_000_000


@dataclass(frozen=True)
class Roster:
    """A table's readers or models."""

    estimator: Estimator
    labels: pd.Index
    noun: str
    # Ungraded: codes of labels or, where the table has none, 1 for wrong against a truth of 0.
    answers: Answers
    # How many times each may sit on one panel.
    seats: IntArray

    @classmethod
    def of(
        cls, table: ErrorTable, purpose: str, among: str | None = None, most_seats: int = 1
    ) -> "Roster":
        among = among or ("readers" if views.has_named_readers(table) else "models")
        source = views.readers(table, purpose) if among == "readers" else views.models(table)
        if source is None:
            raise UnsupportedTable(
                f"{purpose} chooses among named readers or among models, and the table has no "
                "models. Pass model= when making it."
            )
        estimator = Estimator.of(table)
        if among == "models" and estimator.model is not None:
            n_rows = np.bincount(estimator.target) @ estimator.model.tally.n_asked
            estimator = estimator.without_model() if n_rows > _MOST_SUPPOSED else estimator
        seats = np.ones(len(source), dtype=int)
        if most_seats > 1 and among == "models":
            cells = views.model_cells(table)
            usual = pd.Series(cells.total).groupby(cells.source.codes).median()
            seats = np.minimum(usual.to_numpy(int), most_seats)
        return cls(estimator, source.labels, among[:-1], _answers(estimator, source, among), seats)

    def __len__(self) -> int:
        return len(self.labels)

    def names(self, members: Any) -> tuple[Any, ...]:
        return tuple(self.labels[members].tolist())

    @cached_property
    def has_many_labels(self) -> bool:
        """Whether a vote turns on more than how many are wrong."""
        given = self.answers.answer
        return bool(given.min() < 0 or np.count_nonzero(np.bincount(given)) > 2)

    @cached_property
    def present(self) -> sparse.csr_array:
        """Members by targets: 1 where it has an answer for each of its seats."""
        source, target, _, count = self.answers
        count = np.ones(len(source), dtype=np.int32) if count is None else count
        given = sparse.csr_array((count, (source, target)), (len(self), self.estimator.n_targets))
        given.data = (given.data >= np.repeat(self.seats, np.diff(given.indptr))).astype(np.int32)
        return given

    def n_present(self, members: Any) -> IntArray:
        """By target."""
        return self.present[members].sum(axis=0)

    def graded(self, members: IntArray, targets: IntArray, cases: IntArray) -> Candidates:
        """These members' answers, with each of these cases as a target. `targets` are the cases' own."""
        rows = np.concatenate([self._rows[member] for member in members])
        n_targets = self.estimator.n_targets
        of_target = sparse.csr_array(
            (np.ones(len(cases), bool), (targets, np.arange(len(cases)))), (n_targets, len(cases))
        )
        pairs = of_target[self.answers.target[rows]]
        rows, case = np.repeat(rows, np.diff(pairs.indptr)), pairs.indices
        source, given = self.answers.source[rows], self.answers.answer[rows]
        count = None if self.answers.n_like is None else self.answers.n_like[rows]
        is_right = (given == self.truth[cases][case]) & (given >= 0)
        answer = np.where(is_right, RIGHT, given + WRONG).astype(
            np.min_scalar_type(int(given.max()) + WRONG)
        )
        answers = Answers(places(members, len(self))[source], case, answer, count)
        return Candidates(answers, self.seats[members], len(cases), self.has_many_labels)

    def weighted_candidates(self, members: IntArray, targets: IntArray) -> Candidates:
        """On these labelled targets, each weighted for the targets that it stands for."""
        weights = self.estimator.accounts[0].weight[targets]
        candidates = self.graded(members, targets, targets)
        return replace(candidates, weights=weights / weights.mean() if np.ptp(weights) else None)

    def own_cases(self, team: IntArray) -> tuple[Candidates, IntArray, IntArray]:
        """On the targets that its members all answered: them, the team among them, and the cases."""
        members, seated = np.unique(team, return_inverse=True)
        targets = np.flatnonzero(self.n_present(members) == len(members))
        place, cases = self.estimator.cases_of(targets)
        return self.graded(members, targets[place], cases), seated, cases

    def losses(self, team: IntArray, score: Score) -> FloatArray:
        """By case; NaN on the targets that some member did not answer."""
        candidates, seated, cases = self.own_cases(team)
        losses = np.full(len(self.estimator.target), np.nan)
        losses[cases] = score(candidates, seated)
        return losses

    def errors(self, member: int) -> FloatArray:
        """One's own errors, by case."""
        return self.losses(np.array([member]), partial(team_failures, rule=Rule(1, "all")))

    @cached_property
    def truth(self) -> IntArray:
        """By case."""
        if views.has_labels(self.estimator.table):
            return self.estimator.truth
        return np.zeros(len(self.estimator.target), dtype=int)

    @cached_property
    def order(self) -> IntArray:
        """The members in an order that their names and places do not affect, to settle exact ties."""
        table = self.estimator.table
        source = views.readers(table, "") if self.noun == "reader" else views.models(table)
        assert source is not None
        return np.argsort(views.error_signatures(table, source), kind="stable")

    @cached_property
    def can_stand_alone(self) -> BoolArray:
        n_answered = self.present.sum(axis=1)
        return n_answered >= _COVERAGE * self.estimator.n_targets

    def excess_errors(self, group: IntArray | None = None) -> FloatArray:
        """Groups by members: each one's errors less the mean of all on the same targets.

        `group` is by target, and then only the labelled count. With none, there is one row, for all targets.
        """
        estimator, terms = self.estimator, self._terms
        weight = estimator.accounts[0].weight[terms.target]
        errors = terms.predicted + weight * terms.residual
        if group is not None:
            errors = weight * (terms.predicted + terms.residual)
        errors -= (np.bincount(terms.target, errors) / np.bincount(terms.target))[terms.target]
        row = 0 * terms.target if group is None else group[terms.target]
        totals = sparse.coo_array((errors, (row, terms.share))).toarray()
        return totals[:, : len(self)] / estimator.n_targets

    def best_single(self, block: IntArray, seen: FloatArray, is_allowed: Any = True) -> IntArray:
        """The member who errs least: on all targets, and then on the blocks of each row of `seen`."""
        errors = np.vstack(
            [self.excess_errors(), seen @ self.excess_errors(block)[: seen.shape[1]]]
        )
        is_allowed = is_allowed & np.ones(len(self), dtype=bool)
        if (is_allowed & self.can_stand_alone).any():
            is_allowed = is_allowed & self.can_stand_alone
        allowed = self.order[is_allowed[self.order]]
        return allowed[errors[:, allowed].round(12).argmin(axis=1)]

    def gap_notes(self, losses: FloatArray, rate: float, subject: str) -> tuple[str, ...]:
        """What the targets on which `losses` are NaN could change in their mean, `rate`."""
        share = float(self.estimator.mean(np.isnan(losses)))
        if not share:
            return ()
        message = (
            f"{subject} is scored on the {percent(1 - share)} of targets that all its members "
            f"answered. The rest could put its error over all targets anywhere from "
            f"{percent((1 - share) * rate)} to {percent((1 - share) * rate + share)}. Answers go "
            "missing more on hard targets, so try missing='wrong' too."
        )
        return (unreliable(message) if share > 0.2 else message,)

    @cached_property
    def _terms(self) -> Terms:
        return answer_errors(self.estimator, by_model=self.noun == "model").by_target()

    @cached_property
    def _rows(self) -> list[IntArray]:
        """Each member's rows of `answers`."""
        source = self.answers.source
        order = np.argsort(source.astype(np.min_scalar_type(len(self))), kind="stable")
        return np.split(order, np.cumsum(np.bincount(source))[:-1])


def check_enough_in_common(n_common: int, n_all: int, who: str) -> None:
    if n_common < min(_FEWEST_COMMON_TARGETS, n_all):
        raise UnsupportedTable(
            f"{who} have {n_common} of {n_all:,} targets in common, too few to judge them on. "
            "Keep those who answered the same targets. For a crowd, joint_failure(fails='vote') "
            "scores a random team's vote, and fit_vote weighs whoever answered."
        )


def member_positions(
    labels: pd.Index, names: Any, argument: str, repeats: bool = False
) -> list[int]:
    """A model's sample is named by its (model, reader), or by the text model/reader."""
    known = _positions(labels)
    wanted = [identifier(name) for name in (names if pd.api.types.is_list_like(names) else [names])]
    if unknown := [name for name in wanted if name not in known]:
        raise InputError(
            f"{argument} names {quoted(unknown[0])}, who is not among {listing(labels, 20)}."
        )
    positions = [known[name] for name in wanted]
    if not positions or (not repeats and len(set(positions)) < len(positions)):
        raise InputError(f"{argument} must name one or more, each once; got {listing(wanted)}.")
    return positions


def checked_prices(roster: Roster, prices: Any) -> FloatArray:
    """Each candidate's price. A reader without one of its own has its model's."""
    if not isinstance(prices, Mapping | pd.Series):
        raise InputError("prices must map each candidate to its price.")
    table = roster.estimator.table
    labels, models = roster.labels, views.models(table)
    given = [
        (identifier(name), checks.finite_number("A price", x, 0)) for name, x in prices.items()
    ]
    values = np.full(len(labels), np.nan)
    if roster.noun == "reader" and models is not None:
        own_model = models.codes[views.readers(table, "").first_rows()]
        readers, groups = _positions(labels), _positions(models.labels)
        for name, price in given:
            if name in groups and name not in readers:
                values[own_model == groups[name]] = price
        given = [(name, price) for name, price in given if name in readers or name not in groups]
    if given:
        names, amounts = zip(*given, strict=True)
        values[member_positions(labels, names, "prices")] = amounts
    if np.isnan(values).any():
        raise InputError(
            f"prices has none for {listing(labels[np.isnan(values)])}. Price each "
            f"{roster.noun}, or leave it out of the table."
        )
    return values


def _positions(labels: pd.Index) -> dict[Any, int]:
    by_text = {label_text(label): i for i, label in enumerate(labels)}
    return by_text | {label: i for i, label in enumerate(labels)}


def _answers(estimator: Estimator, source: Coded, among: str) -> Answers:
    table = estimator.table
    if views.is_counts(table):
        target, model, wrong, total = views.model_cells(table)
        count, answer = np.append(total - wrong, wrong), np.repeat([0, 1], len(target))
        columns = np.tile(model.codes, 2), np.tile(target, 2), answer, count
        return Answers(*(column[count > 0] for column in columns))
    if not views.has_labels(table):
        return Answers(source.codes, views.targets(table).codes, views.errors(table), None)
    votes = table_votes(table)
    codes = votes.source.codes if among == "readers" or votes.model is None else votes.model.codes
    # Those who answered no labelled target cannot be judged.
    is_kept = (codes < len(source)) & (votes.target.codes < estimator.n_targets)
    rows = slice(None) if is_kept.all() else is_kept
    return Answers(codes[rows], votes.target.codes[rows], votes.answer[rows], None)
