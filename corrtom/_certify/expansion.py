"""The benefit's low-order terms, estimated from replays, and what they miss.

Every estimate is the mean of a value per episode, in units of score. Resampling episodes is then
one matrix product, and keeps the replays paired.
"""

import itertools
import math
from dataclasses import dataclass
from typing import Any, TypeAlias
from weakref import WeakKeyDictionary

import numpy as np
import pandas as pd
import scipy
from scipy import sparse

from corrtom._certify.replays import INFORMED, LOAD, Replays, pattern_keys
from corrtom._core.exceptions import InputError
from corrtom._core.types import BoolArray, FloatArray, IntArray

# A pattern drawn at random speaks for itself once it has been played this often.
_WELL_PLAYED = 30
# A residual counts, in full, if it lies beyond this many standard errors.
_CLEAR = 2.5
_BATCH_CELLS = 8_000_000

Sets: TypeAlias = list[tuple[int, ...]]
# The terms by order, kept while the replays live, since they often certify many modules.
_FITTED: WeakKeyDictionary[Replays, dict[int, tuple[Sets, FloatArray]]] = WeakKeyDictionary()


@dataclass(frozen=True)
class Expansion:
    replays: Replays
    # The beliefs of each term, and a column of its coefficient by episode.
    sets: Sets
    terms: FloatArray

    @classmethod
    def of(cls, replays: Replays, order: int) -> "Expansion":
        known = _FITTED.setdefault(replays, {})
        if order not in known:
            fitted = cls._fitted(replays, order)
            known[order] = fitted.sets, fitted.terms
        return cls(replays, *known[order])

    @classmethod
    def _fitted(cls, replays: Replays, order: int) -> "Expansion":
        count = len(replays.beliefs)
        sizes = range(1, min(order, 2) + 1)
        sets = [s for size in sizes for s in itertools.combinations(range(count), size)]
        if replays.design == "load":
            lower = cls(replays, sets, _regressed(replays, sets))
        else:
            lower = cls(replays, [], np.empty((replays.n_episodes, 0)))
            for size in sizes:
                lower = lower._with([s for s in sets if len(s) == size])
        if order < 3:
            return lower
        played = lower.own_keys()
        triples = played[np.bitwise_count(played) == 3].tolist()
        return lower._with(
            sorted(tuple(p for p in range(count) if key >> p & 1) for key in triples)
        )

    def _with(self, sets: Sets) -> "Expansion":
        """A set's term is what the smaller sets' terms leave of its own pattern's loss."""
        terms = np.hstack([self.terms, self.residuals(self.rows_of(_keys_of(sets)))])
        return Expansion(self.replays, self.sets + sets, terms)

    def own_keys(self) -> Any:
        """The patterns played often enough to be judged on their own."""
        replays = self.replays
        counts = pd.Series(replays._key[replays._role > INFORMED]).value_counts(sort=False)
        return counts.index[counts >= min(replays.n_episodes, _WELL_PLAYED)].to_numpy(np.uint64)

    def rows_of(self, keys: Any) -> Any:
        """A sparse row for each of these patterns, which marks its replays."""
        which = pd.Index(keys).get_indexer(self.replays._key)
        rows = np.flatnonzero((which >= 0) & (self.replays._role > INFORMED))
        return sparse.csr_array((np.ones(len(rows)), (which[rows], rows)), (len(keys), len(which)))

    def residuals(self, classes: Any) -> FloatArray:
        """By episode, the mean of score less prediction over each class of replays."""
        replays, n_episodes = self.replays, len(self.terms)
        coefficients = self.terms.mean(axis=0)
        rows = np.unique(classes.indices)
        shares = sparse.diags_array(1 / classes.sum(axis=1)) @ classes[:, rows]
        design = products(replays._wrong[rows], self.sets)
        errors = replays._loss[rows] - design @ coefficients
        cells = np.arange(len(rows)), replays._episode.codes[rows]
        shape = len(rows), n_episodes
        own, presence = (
            n_episodes * (shares @ sparse.csr_array((x, cells), shape)).toarray().T
            for x in (errors, np.ones(len(rows)))
        )
        # A class that is drawn at random is not in every episode equally.
        own += (1 - presence) * (shares @ errors)
        return own - (self.terms - coefficients) @ (shares @ design).T


def products(wrong: BoolArray, sets: Sets) -> Any:
    """A sparse matrix that says, for each pattern and set, whether the whole set is wrong."""
    masks = _keys_of(sets)
    keys, step = pattern_keys(wrong)[:, None], max(1, _BATCH_CELLS // max(1, len(sets)))
    batches = [keys[start : start + step] for start in range(0, max(1, len(keys)), step)]
    return sparse.vstack([sparse.csr_array(b & masks == masks) for b in batches], "csr", float)


def _keys_of(sets: Sets) -> Any:
    return np.array([sum(1 << p for p in s) for s in sets], dtype=np.uint64)


def _regressed(replays: Replays, sets: Sets) -> FloatArray:
    """Least squares on the random patterns, with each episode's influence on it."""
    rows: IntArray = np.flatnonzero(replays._role == LOAD)
    design, losses = products(replays._wrong[rows], sets), replays._loss[rows]
    inverse, rank = scipy.linalg.pinvh((design.T @ design).toarray(), rtol=1e-11, return_rank=True)
    if rank < len(sets):
        raise InputError(
            f"The {len(rows):,} random patterns cannot tell the {len(sets):,} terms apart. Play more "
            "episodes, or set load nearer half the beliefs."
        )
    coefficients = inverse @ (design.T @ losses)
    cells = replays._episode.codes[rows], np.arange(len(rows))
    scores = sparse.csr_array((losses - design @ coefficients, cells)) @ design
    return coefficients + replays.n_episodes * (scores @ inverse)


@dataclass(frozen=True)
class DroppedOrders:
    """Each of a module's patterns gets the residual measured on it, or else on others of its load."""

    # Patterns by classes of replays; a row of zeros has no class.
    membership: Any
    # Episodes by classes, in units of score.
    residuals: FloatArray
    # Whether any of the module's patterns has three or more errors and nothing to be judged by.
    is_blind: bool
    # How far down and up the patterns that were not replayed could still move the score.
    reach: tuple[float, float]

    @classmethod
    def of(cls, expansion: Expansion, patterns: BoolArray, which: IntArray) -> "DroppedOrders":
        """For a module whose episodes have `patterns[which]`."""
        shares = np.bincount(which, minlength=len(patterns)) / len(which)
        replays, own_keys = expansion.replays, expansion.own_keys()
        keys, loads = pattern_keys(patterns), patterns.sum(axis=1)
        is_own = pd.Index(own_keys).get_indexer(keys) >= 0
        is_other = ~is_own & (loads > 0)
        classes, stand_in = _classes_by_load(expansion, own_keys, loads[is_other])
        rows = np.r_[np.flatnonzero(is_own), np.flatnonzero(is_other)[: len(stand_in)]]
        columns = np.r_[np.arange(is_own.sum()), is_own.sum() + stand_in]
        own_classes = expansion.rows_of(keys[is_own])
        classes = sparse.vstack([own_classes, classes], format="csr")
        membership = sparse.csr_array(
            (np.ones(len(rows)), (rows, columns)), (len(keys), classes.shape[0])
        )
        unseen = is_other & (loads > 2) & (shares > 0)
        is_blind = bool(unseen.any()) and not (replays._wrong.sum(axis=1) > 2).any()
        reach = _reach(expansion, own_keys, patterns[unseen], shares[unseen])
        return cls(membership, expansion.residuals(classes), is_blind, reach)

    def own_residuals(
        self, which: IntArray, positions: IntArray, is_needed: BoolArray
    ) -> FloatArray:
        """For each of these patterns that needs one, its class's average residual."""
        members = sparse.diags_array(is_needed.astype(float)) @ self.membership[which]
        residuals = self.residuals[positions]
        average = residuals.mean(axis=0)
        # The second part has mean zero, and carries the averages' own sampling error.
        return members @ average + (residuals - average) @ members.mean(axis=0)


def _classes_by_load(expansion: Expansion, own_keys: Any, loads: Any) -> tuple[Any, Any]:
    """A class for each load, of the replays drawn at random; and the nearest for each given load."""
    replays = expansion.replays
    played = np.bitwise_count(replays._key).astype(np.int64)
    is_used = (replays._role > INFORMED) & (played > 0)
    is_scattered = is_used & (pd.Index(own_keys).get_indexer(replays._key) < 0)
    # Where a load has only patterns played in their own right, those stand for it.
    is_used = is_scattered | (is_used & (played > 2) & ~np.isin(played, played[is_scattered]))
    available, which = np.unique(played[is_used], return_inverse=True)
    cells = which, np.flatnonzero(is_used)
    classes = sparse.csr_array((np.ones(len(which)), cells), (len(available), len(played)))
    if not available.size:
        return classes, available
    return classes, np.abs(available - 0.1 - loads[:, None]).argmin(axis=1)


def _reach(
    expansion: Expansion, own_keys: Any, unseen: BoolArray, shares: FloatArray
) -> tuple[float, float]:
    """A residual on a large pattern may all belong to the part of it that the module gets wrong most.

    If the dropped terms share a sign, the module's loss is at most that residual times its highest rate
    for three of the pattern's beliefs (for two, where pairs were dropped too).
    """
    large = own_keys[np.bitwise_count(own_keys) > 3]
    if not len(unseen) or not len(large):
        return 0.0, 0.0
    residuals = expansion.residuals(expansion.rows_of(large))
    noise = _CLEAR * residuals.std(axis=0) / math.sqrt(max(1, len(residuals) - 1))
    clear = np.where(np.abs(residuals.mean(axis=0)) > noise, residuals.mean(axis=0), 0)
    has_pairs = any(len(s) == 2 for s in expansion.sets)
    bounds = [0.0]
    for key, residual in zip(large[clear != 0].tolist(), clear[clear != 0], strict=True):
        wrong = unseen[:, [p for p in range(unseen.shape[1]) if key >> p & 1]].astype(float)
        if has_pairs:
            rates = [
                np.triu((wrong[:, p + 1 :].T * (shares * wrong[:, p])) @ wrong[:, p + 1 :], 1).max()
                for p in range(wrong.shape[1] - 2)
            ]
        else:
            rates = [np.triu((wrong.T * shares) @ wrong, 1).max()]
        bounds.append(residual * max(rates))
    return min(bounds), max(bounds)
