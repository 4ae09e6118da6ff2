"""Frames made of drawn clusters, in which two copies of one cluster stay apart."""

import math
from collections.abc import Callable, Hashable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
import pandas as pd

from corrtom._core.types import IntArray
from corrtom._core.wording import listing


@dataclass(frozen=True)
class Samples:
    rows: pd.DataFrame
    clusters: IntArray
    # The columns that get new labels in each copy, as codes; -1 stays blank.
    relabelled: Mapping[Hashable, IntArray] = field(default_factory=dict)
    notes: tuple[str, ...] = ()

    @classmethod
    def for_statistic(
        cls,
        rows: pd.DataFrame,
        clusters: IntArray,
        cluster_columns: list[Hashable],
        statistic: Callable[[pd.DataFrame], float],
        estimate: float,
    ) -> "Samples":
        """Relabels every column of names whose values make no difference to the statistic."""
        samples = cls(rows, clusters)

        def with_column(name: Hashable, codes: IntArray) -> "Samples | None":
            trial = replace(samples, relabelled={**samples.relabelled, name: codes})
            try:
                value = statistic(trial.of(np.arange(clusters.max() + 1)))
            except Exception:  # the statistic cannot do without the labels, whatever it raises
                return None
            return trial if math.isclose(value, estimate, abs_tol=1e-14) else None

        # One of the cluster's own columns is enough to tell copies apart.
        trials = (with_column(name, np.zeros_like(clusters)) for name in cluster_columns[::-1])
        samples = next(filter(None, trials), samples)
        still_merged = []
        for name, codes in _nested_names(rows.drop(columns=cluster_columns), clusters):
            if trial := with_column(name, codes):
                samples = trial
            elif codes.max() + 1 < len(codes):
                still_merged.append(name)
        if not still_merged:
            return samples
        note = (
            f"The statistic reads the values of {listing(still_merged)}, so copies of a cluster "
            "share them. If it also groups by them, copies merge and the interval is too narrow."
        )
        return replace(samples, notes=(note,))

    def of(self, drawn: IntArray) -> pd.DataFrame:
        order, starts, sizes = self._layout
        copy = np.repeat(np.arange(len(drawn)), sizes[drawn])
        within = np.arange(len(copy)) - (np.cumsum(sizes[drawn]) - sizes[drawn])[copy]
        positions = order[starts[drawn][copy] + within]
        sample = self.rows.take(positions).reset_index(drop=True)
        for name, codes in self.relabelled.items():
            # Negative, so that they cannot pass for the numbers 0, 1, 2 that they replace.
            labels = -1 - (copy * len(codes) + codes[positions])
            sample[name] = np.where(codes[positions] < 0, np.nan, labels) if -1 in codes else labels
        return sample

    @cached_property
    def _layout(self) -> tuple[IntArray, IntArray, IntArray]:
        """The rows in order of cluster, and where each cluster starts, and its size."""
        sizes = np.bincount(self.clusters)
        return np.argsort(self.clusters, kind="stable"), np.cumsum(sizes) - sizes, sizes


def _nested_names(rows: pd.DataFrame, clusters: IntArray) -> Iterator[tuple[Hashable, IntArray]]:
    """The columns in which no value occurs in two clusters, fractions apart, as codes."""
    for name, column in rows.loc[:, ~rows.columns.duplicated(keep=False)].items():
        if column.dtype.kind == "f" and (column % 1 > 0).any():
            continue
        try:
            codes, values = pd.factorize(column)
        except TypeError:  # lists are no names
            continue
        is_given = codes >= 0
        home = np.zeros(len(values), dtype=clusters.dtype)
        home[codes[is_given]] = clusters[is_given]
        if len(values) and np.array_equal(home[codes[is_given]], clusters[is_given]):
            yield name, codes
