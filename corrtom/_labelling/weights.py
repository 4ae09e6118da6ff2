"""How many targets each labelled one stands for, under one account of how they were chosen."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from corrtom._core.types import BoolArray, FloatArray, IntArray


@dataclass(frozen=True)
class Classes:
    """For labels chosen by the truth, where the size of each class is itself an estimate."""

    # By target: its class, or -1 if it is unlabelled.
    of_target: IntArray
    # By class, in the whole table: its labels.
    n_labels: FloatArray
    # The whole table's clusters by classes: what each adds to the error in the classes' sizes.
    influence: FloatArray


@dataclass(frozen=True)
class Weights:
    """By target, in the order of `Votes`."""

    is_labelled: BoolArray
    # One over its chance of a label; 0 where that chance is 0, so that its truth may be anything.
    if_labelled: FloatArray
    classes: Classes | None = None

    @classmethod
    def of_strata(cls, stratum: IntArray, is_labelled: BoolArray) -> "Weights":
        sizes, labels = np.bincount(stratum), np.bincount(stratum, is_labelled)
        return cls(is_labelled, ((labels > 0) * sizes / np.maximum(labels, 1))[stratum])

    @cached_property
    def weight(self) -> FloatArray:
        return self.if_labelled * self.is_labelled

    @cached_property
    def is_unknown(self) -> BoolArray:
        return self.if_labelled == 0

    @property
    def typical(self) -> float:
        """Near the largest weight, unless few targets are of the kind that has it."""
        return float(self.weight @ self.weight**2 / (self.weight @ self.weight + 1e-300))

    def of_targets(self, targets: IntArray) -> "Weights":
        classes = self.classes and replace(self.classes, of_target=self.classes.of_target[targets])
        return Weights(self.is_labelled[targets], self.if_labelled[targets], classes)

    def source_scale(self, target: IntArray, source: IntArray) -> FloatArray:
        """By source, from its targets: a factor that makes its labelled ones stand for all its own.

        One that answered most of the targets has its share of the labels, and needs none.
        """
        wanted, found = (np.bincount(source, x[target]) for x in (~self.is_unknown, self.weight))
        is_sparse = (np.bincount(source) < len(self.weight) / 2) & (found > 0)
        return np.where(is_sparse, wanted / np.maximum(found, 1e-300), 1)

    def extremes(self, z: float) -> list[FloatArray]:
        """The weights, with each class's size moved by z standard errors either way."""
        if (classes := self.classes) is None:
            return [self.weight]
        covariance = classes.influence.T @ classes.influence
        moves = z * covariance / np.sqrt(np.maximum(covariance.diagonal(), 1e-300))[:, None]
        changes = np.vstack([moves, -moves]) / classes.n_labels
        return [
            np.maximum(self.weight + x[classes.of_target], 1) * self.is_labelled for x in changes
        ]
