"""Corrected shares by the thousand, such as each reader's accuracy, without resampling."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from scipy import special

from corrtom._core.hashing import examples
from corrtom._core.types import FloatArray, IntArray
from corrtom._intervals.resampling import Intervals, effective_clusters
from corrtom._intervals.shares import Limits, Moments, Rows, corrected_limits, observed_limits
from corrtom._labelling.estimator import Estimator
from corrtom._labelling.weights import Weights
from corrtom._tables import views
from corrtom._tables.labels import joint_codes
from corrtom._tables.votes import table_votes


class Terms(NamedTuple):
    """A row per share and target. Values lie from 0 to 1."""

    share: IntArray
    target: IntArray
    predicted: FloatArray
    # Zero for an unlabelled target. With no model nothing is predicted, and this is the value.
    residual: FloatArray
    n_shares: int
    # Whether each share is over every target, and rows of zeros are left out.
    is_over_all: bool = False

    def by_target(self) -> "Terms":
        """With the mean of a share's rows for each target, such as a model's samples."""
        cell = joint_codes([self.target, self.share])
        rows, size = examples(cell), np.bincount(cell)
        predicted, residual = (np.bincount(cell, x) / size for x in (self.predicted, self.residual))
        return Terms(self.share[rows], self.target[rows], predicted, residual, self.n_shares)


def share_limits(estimator: Estimator, terms: Terms, tail: float) -> Limits:
    """The estimates of the first account of the labels, within limits that span them all."""
    first, *others = (_Shares(estimator, terms, x).limits(tail) for x in estimator.accounts)
    low = np.minimum.reduce([first.low, *(each.low for each in others)])
    high = np.maximum.reduce([first.high, *(each.high for each in others)])
    return first._replace(low=low, high=high)


def answer_errors(estimator: Estimator, by_model: bool = False) -> Terms:
    """By row of the table, with its source or model as the share: how often its answers are wrong."""
    table = estimator.table
    if estimator.model is None:
        sources = views.models(table) if by_model else views.sources(table)
        errors = views.error_rates(table)
        assert sources is not None
        return Terms(sources.codes, views.targets(table).codes, 0 * errors, errors, len(sources))
    votes, (tally, chance) = table_votes(table), estimator.model
    sources = votes.model if by_model and votes.model else votes.source
    source, target = sources.codes, votes.target.codes
    is_labelled = votes.is_labelled[target]
    is_wrong = is_labelled & (votes.answer != votes.truth[target])
    # As in `Estimator.values`: where no label shows an error, what the model predicts is noise.
    is_flawless = (np.bincount(source, is_wrong) == 0) & (np.bincount(source, is_labelled) > 0)
    is_unseen = (
        is_flawless[source] & ~estimator.accounts[0].is_unknown[target] & (votes.answer >= 0)
    )
    predicted = np.where(is_unseen, 0, 1 - np.append(chance, 0)[tally.of_answer])
    return Terms(source, target, predicted, is_labelled * (is_wrong - predicted), len(sources))


class _Shares(NamedTuple):
    estimator: Estimator
    terms: Terms
    weights: Weights

    def limits(self, tail: float) -> Limits:
        if self.estimator.model:
            return self._with_model(tail)
        terms, weight = self.terms, self.weights.weight
        moments = self._moments(weight[terms.target] * terms.residual, weight)
        if self.estimator.labelling is None:
            return observed_limits(
                moments, self._total(terms.residual**2) / moments.n_targets, tail
            )
        size, n_labels = self._count(weight), self._count(np.ones(len(weight)))
        moments = self._with_class_sizes(moments, weight[terms.target] * terms.residual, weight)
        typical = self.estimator.typical_weight(self.weights)
        unseen = typical / (size + typical) * np.array([moments.mean, 1 - moments.mean])
        limits = corrected_limits(
            moments._replace(n_targets=n_labels), unseen, moments.n_clusters, tail
        )
        known = size / (size + self.estimator.n_passed_over(self.weights))
        return limits._replace(low=known * limits.low, high=1 - known * (1 - limits.high))

    def _with_model(self, tail: float) -> Limits:
        terms, weights, ones = self.terms, self.weights, np.ones(self.estimator.n_targets)
        weight = weights.weight[terms.target]
        if not terms.is_over_all:
            weight = weight * weights.source_scale(terms.target, terms.share)[terms.share]
        values = terms.predicted + weight * terms.residual
        moments = self._with_class_sizes(self._moments(values, ones), values, ones)
        size, n_clusters, effect = self._surprise(weight)
        limits = corrected_limits(moments, size * effect / moments.n_targets, n_clusters, tail)
        n_labels = self._count(weights.is_labelled)
        if self.estimator.labelling and self.estimator.labelling.is_random:
            limits = limits._replace(**_within_wilson(limits, n_clusters, tail))

        guessed = (
            self._total(terms.predicted * weights.is_unknown[terms.target]) / moments.n_targets
        )
        unknown = self._count(weights.is_unknown) / moments.n_targets
        low, high = (limits.low - guessed).clip(0, 1), (limits.high + unknown - guessed).clip(0, 1)
        limits = limits._replace(low=low, high=high)
        if not (is_complete := n_labels == moments.n_targets).any():
            return limits
        seen = (terms.predicted + terms.residual).clip(0, 1)
        observed = observed_limits(
            self._moments(seen, ones), self._total(seen**2) / moments.n_targets, tail
        )
        return Limits(*np.where(is_complete, observed, limits))

    def _rows(self, values: FloatArray) -> Rows:
        terms = self.terms
        return Rows(terms.share, self.estimator.cluster[terms.target], values, terms.n_shares)

    def _total(self, by_row: FloatArray) -> FloatArray:
        return np.bincount(self.terms.share, by_row, self.terms.n_shares).astype(float)

    def _count(self, by_target: Any) -> FloatArray:
        """By share, the total over its targets."""
        if self.terms.is_over_all:
            return np.full(self.terms.n_shares, by_target.sum())
        return self._total(by_target[self.terms.target])

    def _moments(self, values: FloatArray, size: FloatArray) -> Moments:
        if self.terms.is_over_all:
            sizes = np.bincount(self.estimator.cluster, size).astype(float)
            return Moments.over_all(self._rows(values), sizes)
        return Moments.of(self._rows(values), size[self.terms.target])

    def _surprise(self, weight: FloatArray) -> tuple[FloatArray, FloatArray, FloatArray]:
        """By share: the others that a surprise stands for, the labels' clusters and design effect."""
        terms, is_labelled = self.terms, self.weights.is_labelled
        if terms.is_over_all:
            # One figure serves all the shares, from how far each target's truth was unexpected.
            missed = np.bincount(terms.target, np.abs(terms.residual), len(is_labelled)) / 2
            rows = Rows(0 * self.estimator.cluster, self.estimator.cluster, missed, 1)
            weight = self.weights.weight
        else:
            rows, is_labelled = self._rows(terms.residual), is_labelled[terms.target]
        rows, weight = rows.take(is_labelled), weight[is_labelled]
        cells, (total, size) = rows.merged(weight, np.ones(len(weight)))
        with np.errstate(divide="ignore", invalid="ignore"):
            typical = np.nan_to_num(rows.total(weight**3) / rows.total(weight**2))
            mean = rows.total(rows.value) / rows.total()
            together = cells.total((cells.value - size * mean[cells.share]) ** 2)
            apart = rows.total((rows.value - mean[rows.share]) ** 2)
            average = np.nan_to_num(rows.total() / cells.total(), nan=1)
            effect = np.where(apart > 1e-12, np.clip(together / apart, 1, average), average)
            n_clusters = np.nan_to_num(cells.total(total) ** 2 / cells.total(total**2))
        return np.maximum(typical - 1, 1), n_clusters, effect

    def _with_class_sizes(self, moments: Moments, values: FloatArray, size: FloatArray) -> Moments:
        """With the variance that comes of estimating how many targets each class has."""
        terms, classes = self.terms, self.weights.classes
        if classes is None:
            return moments
        in_class = classes.of_target[:, None] == np.arange(len(classes.n_labels))
        by_target = classes.influence[self.estimator.cluster]

        def centred(by_row: FloatArray, size: FloatArray, columns: FloatArray) -> FloatArray:
            """Shares by classes: the totals of (value - mean * size) * columns."""
            totals = np.array([self._total(by_row * x[terms.target]) for x in columns.T]).T
            return (
                totals
                - moments.mean[:, None] * np.array([self._count(size * x) for x in columns.T]).T
            )

        # With no model, a class's size also counts in the denominator.
        slope = centred(terms.residual, np.full(len(size), not self.estimator.model), in_class)
        slope /= classes.n_labels * moments.n_targets[:, None]
        crossed = centred(values, size, by_target) / moments.n_targets[:, None]
        added = np.sum(
            slope * (slope @ (classes.influence.T @ classes.influence) + 2 * crossed), axis=1
        )
        return moments._replace(variance=np.maximum(moments.variance + added, 0), third=0 * added)


def no_wider_than_labels(limits: Intervals, estimator: Estimator, tail: float) -> Intervals:
    """For a rate over all targets."""
    if estimator.model is None or not (estimator.labelling and estimator.labelling.is_random):
        return limits
    sizes = np.bincount(estimator.cluster[: estimator.table.n_targets]).astype(float)
    return replace(limits, **_within_wilson(limits, effective_clusters(sizes), tail))


def _within_wilson(limits: Limits | Intervals, n_labels: Any, tail: float) -> dict[str, Any]:
    """Random labels alone would give Wilson's interval, so no wider one is needed."""
    estimate, pseudo = limits.estimate, special.ndtri(tail) ** 2
    centre = (n_labels * estimate + pseudo / 2) / (n_labels + pseudo)
    margin = np.sqrt(pseudo * (n_labels * estimate * (1 - estimate) + pseudo / 4)) / (
        n_labels + pseudo
    )
    low, high = np.maximum(limits.low, centre - margin), np.minimum(limits.high, centre + margin)
    return {"low": np.minimum(low, estimate), "high": np.maximum(high, estimate)}
