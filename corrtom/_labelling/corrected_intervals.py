"""Intervals for an estimator's means.

Corrected values are resampled by cluster, as observed ones would be. Three things are added: the
totals stay within what any truths could give; a pseudo-target stands for a large residual not yet
seen; and targets that no label stands for may have any truth.
"""

import itertools
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse

from corrtom._core.types import BoolArray, FloatArray, IntArray
from corrtom._intervals.resampling import (
    Intervals,
    Resampling,
    design_effect,
    design_effects,
    intervals,
    merged_at_random,
)
from corrtom._intervals.sums import Sums, Totals, Unseen
from corrtom._labelling.estimator import Estimator, Values, along
from corrtom._labelling.weights import Weights

Formula = Callable[[Totals], Sequence[FloatArray]]
# Corrected values are all distinct, so more clusters than this are merged at random.
_MAX_ROWS = 1024


def corrected_intervals(
    estimator: Estimator,
    losses: Mapping[str, Any],
    formula: Formula,
    settings: Resampling,
    *unseen: Unseen,
    is_used: BoolArray | None = None,
    known: Mapping[str, Any] | None = None,
) -> Intervals:
    """For a formula in the totals of these losses, and of `known` columns with a row per target used.

    The first of `unseen` holds the extreme targets.
    """
    used = np.arange(estimator.n_targets) if is_used is None else np.flatnonzero(is_used)
    columns = {name: Values(*(x[used] for x in estimator.values(y))) for name, y in losses.items()}
    job = _Job(estimator, columns, known or {}, formula, unseen, used)
    if estimator.labelling is None:
        return intervals(job.plain(), settings)
    first, *others = (job.limits(weights, settings) for weights in estimator.accounts)
    low = np.fmin.reduce([first.low, *(each.low for each in others)])
    high = np.fmax.reduce([first.high, *(each.high for each in others)])
    return replace(first, low=low, high=high)


def rate_intervals(
    estimator: Estimator, losses: FloatArray, settings: Resampling, lowest: Any = 0.0
) -> Intervals:
    """`Estimator.rate` with its interval, for columns that lie from `lowest` to 1."""
    is_scored, losses = ~np.isnan(losses), np.nan_to_num(losses)
    n_labelled = estimator.table.n_targets
    size = design_effects(estimator.cluster[:n_labelled], losses[:n_labelled])
    # Half a pseudo-cluster at each extreme stands for outcomes not yet seen.
    unseen = Unseen(loss=np.array([size, size * lowest]), scored=size[None])
    scored = 1.0 * estimator.by_target(is_scored)
    is_used = scored.any(axis=1)
    found = corrected_intervals(
        estimator,
        {"loss": losses},
        lambda t: [t.loss / t.scored],
        settings,
        unseen,
        is_used=is_used,
        known={"scored": scored[is_used]},
    )
    return replace(found, low=np.maximum(found.low, lowest), high=np.minimum(found.high, 1))


@dataclass(frozen=True)
class _Job:
    estimator: Estimator
    columns: Mapping[str, Values]
    known: Mapping[str, Any]
    formula: Formula
    unseen: Sequence[Unseen]
    used: IntArray

    def plain(self) -> Sums:
        columns = {name: values.residual for name, values in self.columns.items()}
        cluster = pd.factorize(self.estimator.cluster[self.used])[0]
        return Sums.by_cluster(cluster, {**columns, **self.known}, self.formula, *self.unseen)

    def limits(self, account: Weights, settings: Resampling) -> Intervals:
        """The hull over whatever truths the targets that no label stands for may have."""
        weights, cluster = account.of_targets(self.used), self.estimator.cluster[self.used]
        build = self._with_model if self.estimator.model else self._weighted
        columns, unseen, shifts = build(account, weights)

        def formula(totals: Totals) -> list[FloatArray]:
            return [x for shift in shifts for x in self.formula(self._moved(totals, shift))]

        totals = self._by_cluster(columns, weights, cluster)
        sums = Sums.by_cluster(None, totals, formula, *unseen)
        sums = replace(sums, totals=merged_at_random(sums.totals, _MAX_ROWS, settings.rng))
        n_labels = np.bincount(cluster, weights.is_labelled).astype(float)
        evidence = np.bincount(cluster, weights.weight).astype(float)
        found = intervals(sums, settings, labels=n_labels[n_labels > 0], weights=evidence)
        estimate, low, high = np.reshape(
            [found.estimate, found.low, found.high], (3, len(shifts), -1)
        )
        replicates = None if found.replicates is None else found.replicates[:, : low.shape[1]]
        low, high = (
            np.minimum(np.fmin.reduce(low), estimate[0]),
            np.maximum(np.fmax.reduce(high), estimate[0]),
        )
        n_clusters = len(np.unique(cluster))
        return Intervals(estimate[0], low, high, n_clusters, found.notes, replicates)

    def _weighted(self, account: Weights, weights: Weights) -> "_Plan":
        weight, typical = weights.weight, self.estimator.typical_weight(account)
        plain = {name: values.residual for name, values in self.columns.items()} | dict(self.known)
        columns = {"n": weight} | {name: _scaled(weight, x) for name, x in plain.items()}
        unseen = [Unseen(np.multiply(x.size, typical), x.weight, **x.values) for x in self.unseen]
        n_unknown = self.estimator.n_passed_over(account)
        extremes = self.unseen[0].targets() if n_unknown else []
        shifts = [{name: n_unknown * x for name, x in row.items()} for row in extremes]
        return _Plan(columns, unseen, [{}, *shifts])

    def _with_model(self, account: Weights, weights: Weights) -> "_Plan":
        columns: dict[str, Any] = {"n": np.ones(len(self.used))}
        surprises: list[dict[str, Any]] = [{}, {}]
        ranges = []
        for name, values in self.columns.items():
            columns[name] = values.predicted + _scaled(weights.weight, values.residual)
            columns[f"{name}_floor"], columns[f"{name}_ceiling"] = bounds = values[2:]
            rooms = [_scaled(~weights.is_labelled, bound - values.predicted) for bound in bounds]
            ranges.append([room[weights.is_unknown].sum(axis=0) for room in rooms])
            for surprise, room in zip(surprises, rooms, strict=True):
                surprise[name] = _typical(_scaled(np.maximum(weights.if_labelled - 1, 0), room))
        # Half a labelled target each way, whose truth the model did not expect.
        size = self._design_effect(weights)
        unseen = [*map(self._bounded, self.unseen), *(Unseen(size, n=0, **x) for x in surprises)]
        corners = itertools.product(*ranges) if weights.is_unknown.any() else ()
        shifts = [dict(zip(self.columns, corner, strict=True)) for corner in corners]
        return _Plan(columns | dict(self.known), unseen, [{}, *shifts])

    def _design_effect(self, weights: Weights) -> float:
        cluster, is_labelled = self.estimator.cluster[self.used], weights.is_labelled
        first = next(iter(self.columns.values())).residual.reshape(len(cluster), -1)[:, 0]
        return design_effect(cluster[is_labelled], first[is_labelled])

    def _bounded(self, unseen: Unseen) -> Unseen:
        """A pseudo-cluster's truths are known, so it is its own floor and ceiling."""
        names = self.columns.keys() & unseen.values.keys()
        bounds = {f"{x}_{side}": unseen.values[x] for x in names for side in ("floor", "ceiling")}
        return Unseen(unseen.size, unseen.weight, **unseen.values, **bounds)

    def _moved(self, totals: Totals, shift: Mapping[str, Any]) -> Totals:
        """With these amounts added, as far as any truths allow."""
        found = {name: total + shift.get(name, 0) for name, total in vars(totals).items()}
        for name in self.columns if self.estimator.model else ():
            found[name] = np.clip(found[name], found[f"{name}_floor"], found[f"{name}_ceiling"])
        return Totals(**found)

    def _by_cluster(
        self, columns: Mapping[str, Any], weights: Weights, cluster: IntArray
    ) -> dict[str, Any]:
        """Each class's mean residual counts once for each target in it, and that number is uncertain."""
        classes = weights.classes
        if classes is None:
            cluster = np.unique(cluster, return_inverse=True)[1]
        n_clusters = cluster.max() + 1 if classes is None else len(classes.influence)
        places = (cluster, np.arange(len(cluster)))
        by_cluster = sparse.csr_array((np.ones(len(cluster)), places), (n_clusters, len(cluster)))
        totals = {name: by_cluster @ column for name, column in columns.items()}
        if classes is not None:
            residuals = {name: values.residual for name, values in self.columns.items()}
            if not self.estimator.model:
                residuals["n"] = np.ones(len(cluster))
            in_class = classes.of_target == np.arange(len(classes.n_labels))[:, None]
            for name, residual in residuals.items():
                totals[name] += classes.influence @ (
                    in_class / classes.n_labels[:, None] @ residual
                )
        return totals


class _Plan(NamedTuple):
    # By target.
    columns: Mapping[str, Any]
    unseen: Sequence[Unseen]
    # Amounts that the totals may be off by. The first is none.
    shifts: Sequence[Mapping[str, Any]]


def _scaled(by_row: Any, values: Any) -> Any:
    return values * along(by_row, values)


def _typical(effects: FloatArray) -> FloatArray:
    """As one pseudo-cluster's values. Targets count by how far they could move a total."""
    total = effects.sum(axis=0)
    return np.reshape(np.sum(effects**2, axis=0) / np.where(total == 0, 1, total), (1, -1))
