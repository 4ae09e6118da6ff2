"""The table's model of labelling, as a leaderboard of systems uses it."""

from collections.abc import Hashable
from typing import NamedTuple

import numpy as np
from scipy import special

from corrtom._core.conclusions import Assumption
from corrtom._core.exceptions import InputError
from corrtom._core.types import FloatArray, IntArray
from corrtom._labelling.estimator import Estimator
from corrtom._labelling.model import labelling
from corrtom._labelling.notes import estimator_notes
from corrtom._labelling.weights import Weights
from corrtom._readers.system_means import Layout, Means
from corrtom._tables import views
from corrtom._tables.label_design import target_groups
from corrtom._tables.labels import joint_codes
from corrtom._tables.remarks import reading_notes
from corrtom._tables.table import ErrorTable
from corrtom._tables.votes import table_votes

# The chance of doubting labels that are random within each system.
_LEVEL = 0.05
_WITHIN_SYSTEMS = Assumption(
    "Each system's labels are assumed to be a random sample of its targets, drawn at its own rate. "
    "If they were chosen in another way, pass labelled_by=."
)


class Accounts(NamedTuple):
    """Of how the labels were chosen. The first gives the estimates, and limits span them all."""

    weights: list[Weights]
    notes: tuple[str, ...]

    @classmethod
    def of(cls, table: ErrorTable, column: Hashable, layout: Layout, tail: float) -> "Accounts":
        is_labelled = np.arange(len(layout.system)) < table.n_targets
        by_system = [Weights.of_strata(layout.system, is_labelled)]
        if not table.n_targets:
            return cls(by_system, tuple(reading_notes(table)))
        estimator = (
            Estimator(table, labelling(table)) if table.n_unlabelled else Estimator.of(table)
        )
        found, design = estimator.labelling, views.label_design(table)
        first, *others = estimator.accounts
        if table.n_unlabelled and found and not found.is_random:
            if design is None and _systems_explain(views.whole(table), column):
                return cls(by_system, (_WITHIN_SYSTEMS, *reading_notes(table)))
            if design is None or (design.chance is None and design.basis != "truth"):
                first = _within_systems(first, found.stratum, layout)
        weights = [x for account in (first, *others) for x in _with_extremes(account, tail)]
        return cls(weights, estimator_notes(estimator))

    def means(self, layout: Layout, predicted: FloatArray, truth: FloatArray) -> list[Means]:
        return [Means.of(layout, predicted, truth, x.if_labelled) for x in self.weights]


def _within_systems(account: Weights, stratum: IntArray, layout: Layout) -> Weights:
    """A system with labels in each of its strata has its own weights, as its rates may differ."""
    own = Weights.of_strata(joint_codes([layout.system, stratum]), account.is_labelled)
    is_lacking = layout.total(own.is_unknown & ~account.is_unknown)[layout.system] > 0
    return Weights(account.is_labelled, np.where(is_lacking, account.if_labelled, own.if_labelled))


def _with_extremes(account: Weights, tail: float) -> list[Weights]:
    """Where labels were chosen by the truth, the weights are themselves estimates."""
    moved = account.extremes(-special.ndtri(tail)) if account.classes else []
    is_labelled, others = account.is_labelled, account.if_labelled
    return [account, *(Weights(is_labelled, np.where(is_labelled, x, others)) for x in moved)]


def _systems_explain(table: ErrorTable, column: Hashable) -> bool:
    """Mantel and Haenszel's test that, within systems, no stratum has more labels than its due."""
    try:
        systems = target_groups(table, column)
    except InputError:  # the column may name systems only in a part of the table
        return False
    votes, found = table_votes(table), labelling(table)
    assert found is not None
    layout = Layout(systems.codes + 1, votes.cluster.codes, len(systems) + 1)
    rate, n_strata = layout.mean(votes.is_labelled)[layout.system], len(found.clauses)
    for stratum in range(n_strata):
        side = layout.centred(1.0 * (found.stratum == stratum))
        surplus = np.bincount(layout.cluster, side * (votes.is_labelled - rate))
        variance = max(surplus @ surplus, rate * (1 - rate) @ side**2, 1)
        if surplus.sum() ** 2 > special.chdtri(1, _LEVEL / n_strata) * variance:
            return False
    return True
