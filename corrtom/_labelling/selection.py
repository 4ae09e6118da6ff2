"""Whether some kinds of target were labelled more often than others, and which.

The targets are split in two wherever the rate of labelling clearly differs, and each side again.
If there is no first split, the labels look random. Otherwise the leaves are strata, within which
the labelled targets are taken to be a random sample.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from scipy import special

from corrtom._core.types import BoolArray, FloatArray, IntArray
from corrtom._core.wording import percent
from corrtom._labelling.traits import Trait

# The chance, at most, of splitting targets that were labelled at random.
_LEVEL = 0.04
_MOST_STRATA = 64
# Once labels are known to be selective, the main traits split a stratum untested: if each side
# has this many labels, or if one has none where this many were due.
_ENOUGH_LABELS, _DUE_LABELS = 8, 3


class Stratum(NamedTuple):
    targets: IntArray
    # Clauses that are true of its targets.
    clauses: tuple[str, ...] = ()


class Split(NamedTuple):
    trait: Trait
    # The levels on one side.
    levels: IntArray
    # The likelihood-ratio statistic, and the log of the number of splits that it was the best of.
    statistic: float
    log_tried: float

    def log_p(self, design_effect: float = 1.0) -> float:
        z = math.sqrt(max(self.statistic, 0) / design_effect)
        return float(math.log(2) + special.log_ndtr(-z) + self.log_tried)

    def sides(self, stratum: Stratum) -> Iterator[Stratum]:
        level = self.trait.level[stratum.targets]
        is_first = np.isin(level, self.levels)
        for side in is_first, ~is_first:
            clause = self.trait.describe(np.unique(level[side]))
            yield Stratum(stratum.targets[side], (*stratum.clauses, clause))


@dataclass(frozen=True)
class Selection:
    """By target."""

    is_labelled: BoolArray
    cluster: IntArray
    # Families of traits, which share the tests' level equally.
    families: Sequence[Sequence[Trait]]

    def clear_split(self, stratum: Stratum, n_tests: int = 1) -> Split | None:
        """The clearest, if chance cannot explain it after Bonferroni's correction."""
        if self.is_labelled[stratum.targets].mean() in (0, 1):
            return None
        families = [family for family in self.families if family]
        found = [
            split._replace(
                log_tried=split.log_tried + math.log(len(family) * len(families) * n_tests)
            )
            for family in families
            for trait in family
            if (split := self._best_split(trait, stratum.targets))
        ]
        for split in sorted(found, key=lambda split: round(split.log_p(), 6)):
            if split.log_p() > math.log(_LEVEL):
                break
            if split.log_p(self._design_effect(split, stratum.targets)) < math.log(_LEVEL):
                return split
        return None

    def strata(self, start: Sequence[Stratum], main: Sequence[Trait]) -> list[Stratum]:
        done: list[Stratum] = []
        waiting = list(start)
        while waiting and len(done) + len(waiting) < _MOST_STRATA:
            stratum = waiting.pop(int(np.argmax([len(each.targets) for each in waiting])))
            split = self.clear_split(stratum) or self._affordable_split(stratum, main)
            if split is None:
                done.append(stratum)
            else:
                waiting += split.sides(stratum)
        return done + waiting

    def evidence(self, split: Split, stratum: Stratum) -> str:
        side = min(split.sides(stratum), key=lambda side: len(side.clauses[-1]))
        labelled, n_labels = (self.is_labelled[x.targets].sum() for x in (side, stratum))
        rest = (len(side.targets) - labelled) / (len(stratum.targets) - n_labels)
        among = f", among targets where {' and '.join(stratum.clauses)}" * bool(stratum.clauses)
        return (
            f"{side.clauses[-1]} on {percent(labelled / n_labels)} of them and on {percent(rest)} "
            f"of the unlabelled{among}"
        )

    def _counts(self, trait: Trait, targets: IntArray) -> tuple[IntArray, IntArray, FloatArray]:
        """The levels that occur, with their targets and their labels."""
        level = trait.level[targets]
        sizes, labels = np.bincount(level), np.bincount(level, self.is_labelled[targets])
        levels = np.flatnonzero(sizes)
        return levels, sizes[levels], labels[levels].astype(float)

    def _best_split(self, trait: Trait, targets: IntArray) -> Split | None:
        levels, sizes, labels = self._counts(trait, targets)
        if (m := len(levels)) < 2:
            return None
        order = np.arange(m) if trait.is_ordered else np.argsort(labels / sizes, kind="stable")
        size, found = np.cumsum(sizes[order]), np.cumsum(labels[order])
        apart = _log_likelihood(found[:-1], size[:-1])
        apart += _log_likelihood(found[-1] - found[:-1], size[-1] - size[:-1])
        statistic = 2 * (apart - _log_likelihood(found[-1], size[-1]))
        # Unordered levels could have been divided in any way.
        tried = m - 1.0 if trait.is_ordered or m == 2 else special.comb(m, np.arange(1, m)) * m / 2
        log_tried = np.broadcast_to(np.log(tried), m - 1)
        cut = int(np.argmax(statistic / 2 - log_tried))
        return Split(trait, levels[order[: cut + 1]], statistic[cut], log_tried[cut])

    def _affordable_split(self, stratum: Stratum, main: Sequence[Trait]) -> Split | None:
        for trait in main:
            levels, sizes, labels = self._counts(trait, stratum.targets)
            is_due = (labels == 0) & (sizes * labels.sum() / sizes.sum() >= _DUE_LABELS)
            is_enough = np.minimum(labels, labels.sum() - labels) >= _ENOUGH_LABELS
            if (is_allowed := is_due | is_enough).any() and labels.sum() < sizes.sum():
                return Split(trait, levels[[np.argmax(sizes * is_allowed)]], 0, 0)
        return None

    def _design_effect(self, split: Split, targets: IntArray) -> float:
        """The variance had whole clusters been labelled at random, over that for single targets."""
        is_labelled, cluster = self.is_labelled[targets], self.cluster[targets]
        side = np.isin(split.trait.level[targets], split.levels)
        side, rate = side - side.mean(), is_labelled.mean()
        size = np.maximum(np.bincount(cluster), 1)
        if size.max() == 1:
            return 1.0
        own_rate, total = np.bincount(cluster, is_labelled) / size, np.bincount(cluster, side)
        squares = np.bincount(cluster, side**2) - total**2 / size
        within = np.sum(own_rate * (1 - own_rate) * squares * size / np.maximum(size - 1, 1))
        between = np.sum(((own_rate - rate) * total) ** 2)
        return float(max((within + between) / (rate * (1 - rate) * np.sum(side**2)), 1))


def _log_likelihood(labels: Any, size: Any) -> FloatArray:
    return special.xlogy(labels, labels / size) + special.xlogy(size - labels, 1 - labels / size)
