"""Errors packed as bits, in plain NumPy: a row of words per reader, a bit per target.

`trade` and `pair_failures` have compiled twins in team_kernels.py, which give the very same results.
"""

import sys
from importlib import import_module
from typing import Any

import numpy as np

from corrtom._core.types import FloatArray, IntArray, Words

# Work is counted in errors traded, of about 50 ns each here. Loading numba takes most of a second,
# and compiling several.
_MOST_AT_ONCE, _MOST_IN_ALL = 8e6, 6e7
_work_done = 0.0
_BEYOND_KEYS = np.array([2**63], dtype=np.uint64)


def kernels_for(work: float) -> Any:
    """This module while that is quicker than waiting for numba. No result depends on the choice."""
    global _work_done
    _work_done += work
    is_small = work <= _MOST_AT_ONCE and _work_done <= _MOST_IN_ALL and "numba" not in sys.modules
    return import_module(__name__ if is_small else "corrtom._dependence.team_kernels")


def unpacked(bits: Words) -> Any:
    return np.unpackbits(bits.view(np.uint8), axis=-1, bitorder="little")


def trade(start: Words, asked: Words, matchings: IntArray, seeds: Words, tables: Words) -> None:
    """Fills `tables` with the steps of a global curveball chain, of some rounds each.

    In a round, matched readers pool the targets that just one of the two got wrong, and the first
    takes back as many as it had: those with the smallest random keys. So every reader's and target's
    total is kept, and each round is as likely as its reverse.
    """
    table, is_asked = unpacked(start).view(bool), unpacked(asked).view(bool)
    n_pairs, width = matchings.shape[-1], table.shape[1]
    pair_starts = np.arange(n_pairs + 1) * width
    pair_keys = np.arange(n_pairs, dtype=np.uint64).repeat(width) << 53
    counters = np.arange(1, n_pairs * width + 1, dtype=np.uint64) * 0x9E3779B97F4A7C15
    for step, rounds in enumerate(matchings):
        for matching, seed in zip(rounds, seeds[step], strict=True):
            rows, both_asked = table.take(matching, axis=0), is_asked.take(matching, axis=0)
            first, second = rows[0].ravel(), rows[1].ravel()
            (pooled,) = ((first ^ second) & (both_asked[0] & both_asked[1]).ravel()).nonzero()
            (had,) = first[pooled].nonzero()
            ends = pooled.searchsorted(pair_starts)
            n_had = had.searchsorted(ends)
            keys = _splitmix(counters[: len(pooled)] + seed) | pair_keys[pooled]
            ranked = np.concatenate([np.sort(keys), _BEYOND_KEYS])
            cuts = ranked[ends[:-1] + n_had[1:] - n_had[:-1]]
            first[pooled] = is_taken = keys < cuts.repeat(ends[1:] - ends[:-1])
            second[pooled] = ~is_taken
            table[matching] = rows
        tables[step] = np.packbits(table, axis=1, bitorder="little").view(np.uint64)


def _splitmix(states: Words) -> Words:
    """The 53 bits that `next_uniform` makes of each state."""
    mixed = (states ^ states >> 30) * 0xBF58476D1CE4E5B9
    mixed = (mixed ^ mixed >> 27) * 0x94D049BB133111EB
    return (mixed ^ mixed >> 31) >> 11


def pair_failures(wrong: Words, pairs: IntArray, groups: IntArray, result: FloatArray) -> None:
    """Counts the targets that both of each pair get wrong, with a row for each group."""
    both = wrong[pairs[:, 0]] & wrong[pairs[:, 1]]
    if len(result) == 1:
        result[0] = np.bitwise_count(both).sum(axis=1)
    else:
        term, target = unpacked(both).view(bool).nonzero()
        counts = np.bincount(groups[target] * len(pairs) + term, minlength=result.size)
        result[:] = counts.reshape(result.shape)
