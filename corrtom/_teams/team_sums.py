"""An error table reduced to what redundancy statistics need: a few totals per cluster."""

from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np

from corrtom._core import checks
from corrtom._core.exceptions import UnsupportedTable, unreliable
from corrtom._core.types import BoolArray, FloatArray, IntArray
from corrtom._core.wording import counted, percent
from corrtom._intervals.resampling import design_effect
from corrtom._intervals.sums import Sums, Totals, Unseen
from corrtom._labelling.estimator import Estimator
from corrtom._tables import views
from corrtom._tables.labels import Coded
from corrtom._tables.table import ErrorTable
from corrtom._teams.own_rates import Members, OwnRates
from corrtom._votes.plurality import Scatter, check_can_vote, vote_failures, wrong_answers
from corrtom._votes.rules import Rule
from corrtom._votes.tally import table_tally

# The positions of `team_statistics`.
JOINT, RATIO, N_EFF, ERROR_RATE, INDEPENDENT = range(5)

_FEW_ANSWERS = 10
NO_MIXED_VOTE = (
    "fails='vote' is not offered for team='mixed' when a model has several samples. "
    "select_team(fails='vote', among='models') scores the votes of particular models, and "
    "fails='majority' is the vote if wrong samples always agree."
)


def team_statistics(totals: Totals, rule: Rule, own: OwnRates | None) -> list[FloatArray]:
    """ratio = joint / independent, and n_eff = n ln(joint) / ln(independent)."""
    error_rate = totals.errors / totals.n
    joint = totals.failures / totals.n
    if own is None:
        independent = rule.independent(error_rate)
        # Not from `independent`, since error_rate ** n underflows in large teams.
        log_per_member = np.log(error_rate)
    else:
        independent = np.where(error_rate > 0, own.independent(totals.own_rates, totals.n), 0)
        log_per_member = np.log(independent) / rule.n
    is_defined = np.isfinite(log_per_member) & (log_per_member < -1e-14)
    n_eff = np.where(is_defined, np.log(joint) / log_per_member, np.nan)
    ratio = np.where(independent > 0, joint / independent, np.nan)
    return [joint, ratio, n_eff, error_rate, independent]


@dataclass(frozen=True)
class Teams:
    """Every team of one kind, on the labelled targets that have enough readers for it."""

    table: ErrorTable
    rule: Rule
    is_mixed: bool
    # Each target's number of readers, or of models for a mixed team.
    available: IntArray

    @classmethod
    def checked(cls, table: ErrorTable, n: Any, fails: Any, team: str) -> "Teams":
        is_mixed = checks.one_of("team", team, ("random", "mixed")) == "mixed"
        available = (
            np.bincount(views.model_cells(table).target) if is_mixed else views.counts(table).total
        )
        if isinstance(n, str) and n == "all":
            everyone = table.n_readers if views.has_named_readers(table) else int(available.max())
            n = len(views.model_cells(table).source) if is_mixed else everyone
        rule = Rule.checked(checks.whole_number("n", n, 1), fails, may_vote=True)
        if rule.n > available.max():
            noun = "model" if is_mixed else "reader"
            raise UnsupportedTable(
                f"A team of n={rule.n} needs {rule.n} {noun}s on one target, but no target has "
                f"more than {available.max()}. Lower n, or check that target= names the thing "
                f"that several {noun}s judged."
            )
        if rule.is_vote:
            check_can_vote(table)
            if is_mixed and views.has_copies(table):
                raise UnsupportedTable(NO_MIXED_VOTE)
            pairs = wrong_answers(table_tally(table), Estimator(table).row)
            rule = replace(rule, scatter=Scatter.of(pairs.sum(axis=0)))
        return cls(table, rule, is_mixed, available)

    @property
    def kind(self) -> str:
        return "mixed" if self.is_mixed else "random"

    @cached_property
    def usable(self) -> BoolArray:
        return self.available >= self.rule.n

    @property
    def n_targets(self) -> int:
        return int(np.count_nonzero(self.usable))

    @property
    def n_dropped(self) -> int:
        """Targets with too few answers, or with no truth."""
        return len(self.usable) - self.n_targets + views.n_unscored_targets(self.table)

    @cached_property
    def clusters(self) -> Coded:
        clusters = views.clusters(self.table)
        return clusters if self.usable.all() else clusters.take(self.usable)

    @cached_property
    def per_target(self) -> tuple[FloatArray, FloatArray]:
        """Each usable target's error rate and chance that a team fails."""
        if self.is_mixed and not self.rule.is_vote:
            target, _, error, _ = self.own_rates.members
            error_rate = np.bincount(target, error) / np.bincount(target)
            return error_rate, self.rule.unequal(error[:, None], target)[:, 0]
        rows = slice(None) if self.usable.all() else self.usable
        wrong, total = (counts[rows] for counts in views.counts(self.table))
        if self.rule.is_vote:
            truths, size = Estimator(self.table).row[rows], np.array([self.rule.n])
            return wrong / total, vote_failures(table_tally(self.table), truths, size)[:, 0]
        return wrong / total, self.rule.among(wrong, total)

    @property
    def knows_members(self) -> bool:
        return self.is_mixed or not views.is_counts(self.table)

    @property
    def has_repeats(self) -> bool:
        """Whether a team can hold several samples of one model, each at the model's rate."""
        return not self.is_mixed and views.has_samples(self.table)

    def baseline_notes(self, baseline: str) -> tuple[str, ...]:
        if baseline == "pooled":
            return ()
        answered = np.bincount(self.own_rates.members.source)
        share = answered[answered < _FEW_ANSWERS].sum() / answered.sum()
        if share < 0.1 or self.n_targets < _FEW_ANSWERS:
            return ()
        return (
            unreliable(
                f"{percent(share)} of the answers come from readers with fewer than "
                f"{counted(_FEW_ANSWERS, 'answer')}. Their own rates echo the very errors being "
                "judged, which hides dependence: prefer baseline='pooled'."
            ),
        )

    def sums(self, baseline: str, size: float | None = None) -> Sums:
        """`size` is a pseudo-cluster's number of targets; by default the design effect."""
        checks.one_of("baseline", baseline, ("pooled", "readers"))
        own = self.own_rates if baseline == "readers" else None
        errors, failures = self.per_target
        columns = {"errors": errors, "failures": failures} | (own.columns() if own else {})
        formula = partial(team_statistics, rule=self.rule, own=own)
        return Sums.by_cluster(self.clusters.codes, columns, formula, *self.unseen(own, size))

    def unseen(self, own: OwnRates | None, size: float | None = None) -> list[Unseen]:
        """Half a cluster all wrong with half all right; and one on which the readers split."""
        error_rate, clusters = self.per_target[0], self.clusters.codes
        size = size or design_effect(clusters, error_rate)
        # The split pseudo-cluster stands for disagreement not yet seen, and yields to the real.
        is_split = (error_rate > 0) & (error_rate < 1)
        n_split = np.count_nonzero(np.bincount(clusters, is_split)) if size > 1 else 0
        split_size = max(1, size / (1 + n_split))

        def at(*rates: float) -> dict[str, Any]:
            values = {"errors": rates, "failures": self.rule.independent(np.array(rates))}
            return values | ({"own_rates": own.shared_evenly(1.0, np.array(rates))} if own else {})

        return [Unseen(size, **at(1.0, 0.0)), Unseen(split_size, 1.0, **at(0.5))]

    @cached_property
    def own_rates(self) -> OwnRates:
        table = self.table
        if self.is_mixed:
            target, source, wrong, total = views.model_cells(table)
            error: Any = wrong / total
        else:
            views.readers_or_samples(table, "baseline='readers'")
            sources = views.sources(table)
            assert sources is not None
            target, source, error = views.targets(table).codes, sources, views.errors(table)
        members = Members.of(target, source.codes, error, repeats=self.has_repeats)
        return OwnRates(members.on(self.usable), self.rule, self.has_repeats)
