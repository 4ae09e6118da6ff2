"""The baseline in which each member of a team errs independently at its own rate."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from corrtom._core.hashing import examples, hashed, signatures
from corrtom._core.types import BoolArray, FloatArray, IntArray
from corrtom._tables.labels import joint_codes
from corrtom._votes.rules import Rule

_SAMPLED_POOLS = 256
_SAMPLED_MEMBERS = 4000


class Members(NamedTuple):
    """Who can join a team: a row per target and reader, sample or model."""

    target: IntArray
    source: IntArray
    error: Any
    # A source's samples of one target share a weight of 1, so that reruns do not count it twice.
    weight: FloatArray

    @classmethod
    def of(cls, target: IntArray, source: IntArray, error: Any, *, repeats: bool) -> "Members":
        if not repeats:
            return cls(target, source, error, np.ones(len(target)))
        cell = joint_codes([target, source])
        return cls(target, source, error, 1 / np.bincount(cell)[cell])

    def on(self, is_kept: BoolArray) -> "Members":
        """Those of the targets kept, which are numbered afresh."""
        if is_kept.all():
            return self
        rows = is_kept[self.target]
        target = (np.cumsum(is_kept) - 1)[self.target[rows]]
        return Members(target, self.source[rows], self.error[rows], self.weight[rows])


class _Followed(NamedTuple):
    """An even sample of the targets' pools, on which the baseline is recomputed in resamples.

    That is exact for a complete table, and bounds the cost for a sparse crowd.
    """

    sources: IntArray
    # By member of a sampled pool: its place in `sources`, and its pool.
    source: IntArray
    pool: IntArray
    # By pool: its share of the sample.
    share: FloatArray


@dataclass(frozen=True)
class OwnRates:
    """Its columns of totals are the baseline, then each source's errors, then its targets."""

    members: Members
    rule: Rule
    # Whether a source can fill several places in one pool, as a model's samples do.
    repeats: bool
    # By target, where the labelled targets are weighted.
    weights: FloatArray | None = None

    @cached_property
    def answered(self) -> FloatArray:
        """Each source's targets."""
        return np.bincount(self.members.source, self.members.weight).astype(float)

    @cached_property
    def rates(self) -> FloatArray:
        members = self.members
        weight = members.weight * (1 if self.weights is None else self.weights[members.target])
        errors, answered = (
            np.bincount(members.source, x) for x in (weight * members.error, weight)
        )
        return np.clip(errors / np.maximum(answered, 1e-9), 0, 1)

    @cached_property
    def failure(self) -> FloatArray:
        """Each target's chance of failure."""
        is_present = self.answered > 0
        if not self.repeats and len(self.members.target) == self._n_targets * is_present.sum():
            rates = self.rates[is_present, None]
            whole = self.rule.unequal(rates, np.zeros(len(rates), dtype=np.intp))
            return np.full(self._n_targets, whole[0, 0])
        source, pool = self._pool_members(np.arange(self._pools.max() + 1))
        return self.rule.unequal(self.rates[source, None], pool)[self._pools, 0]

    def columns(self) -> dict[str, Any]:
        """A block with a row per target."""
        members = self.members
        cells = (members.target, members.source)
        by_source = [
            sparse.csc_array((values, cells))[:, self._followed.sources]
            for values in (members.weight * members.error, members.weight)
        ]
        return {"own_rates": sparse.hstack([self.failure[:, None], *by_source], format="csr")}

    def shared_evenly(self, n_targets: float, errors: FloatArray) -> FloatArray:
        """A row of that block for each total of errors."""
        share = self.answered[self._followed.sources] / self._n_targets
        targets = np.full(len(errors), n_targets)
        held = targets * self.failure.mean()
        return np.column_stack([held, np.outer(errors, share), np.outer(targets, share)])

    def independent(self, totals: FloatArray, n_targets: FloatArray) -> FloatArray:
        """The baseline in each replicate, moved as the sources' resampled rates move it."""
        errors, answered = np.split(totals[:, 1:].T, 2)
        rates = self.rates[self._followed.sources, None]
        moved = self._sampled_failure(np.where(answered > 0, errors / answered, rates))
        held = totals[:, 0] / n_targets
        return held * moved / self._at_estimate if self._at_estimate > 0 else held + moved

    @cached_property
    def _n_targets(self) -> int:
        return int(self.members.target.max()) + 1

    @cached_property
    def _at_estimate(self) -> float:
        return float(self._sampled_failure(self.rates[self._followed.sources, None])[0])

    def _sampled_failure(self, rates: FloatArray) -> FloatArray:
        followed = self._followed
        rates = np.clip(rates, 0, 1)
        return followed.share @ self.rule.unequal(rates[followed.source], followed.pool)

    @cached_property
    def _followed(self) -> _Followed:
        mean_pool = len(self.members.target) / self._n_targets
        n_picks = int(np.clip(_SAMPLED_MEMBERS / mean_pool, 8, _SAMPLED_POOLS))
        picks = ((np.arange(n_picks) + 0.5) * self._n_targets / n_picks).astype(int)
        pools, repeats = np.unique(np.sort(self._pools)[picks], return_counts=True)
        source, pool = self._pool_members(pools)
        sources, source = np.unique(source, return_inverse=True)
        return _Followed(sources, source, pool, repeats / n_picks)

    @cached_property
    def _pools(self) -> IntArray:
        """Numbers the targets so that those with the same members share a number."""
        marks = hashed(self.members.source)
        return joint_codes([signatures(self.members.target, marks, self._n_targets)])

    def _pool_members(self, pools: IntArray) -> tuple[IntArray, IntArray]:
        """The members of these pools, and the position in `pools` that each belongs to."""
        position = np.full(self._n_targets, -1)
        position[examples(self._pools)[pools]] = np.arange(len(pools))
        of_member = position[self.members.target]
        return self.members.source[of_member >= 0], of_member[of_member >= 0]
