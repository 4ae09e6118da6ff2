"""Compiled counts of teams that are all wrong, for `excess_test` and `group_test`.

`trade` and `pair_failures` are twins of those in team_arrays.py, which says what they do.
"""

import numpy as np

from corrtom._core.bits import count_bits, lowest_bit, next_uniform
from corrtom._core.compiling import compiled
from corrtom._core.types import FloatArray, IntArray, Words

_ONE = np.uint64(1)


@compiled()
def trade(start: Words, asked: Words, matchings: IntArray, seeds: Words, tables: Words) -> None:
    table, keys = start.copy(), np.empty(64 * start.shape[1])
    for step in range(len(tables)):
        for round_ in range(matchings.shape[1]):
            state = seeds[step, round_]
            for pair in range(matchings.shape[3]):
                a, b = matchings[step, round_, 0, pair], matchings[step, round_, 1, pair]
                state = _trade_pair(table, asked, a, b, state, keys)
        for reader in range(len(table)):  # a slice assignment takes numba seconds to compile
            for i in range(table.shape[1]):
                tables[step, reader, i] = table[reader, i]


@compiled(inline="always")
def _trade_pair(
    table: Words, asked: Words, a: int, b: int, state: np.uint64, keys: FloatArray
) -> np.uint64:
    n_pooled = n_had = 0
    for i in range(table.shape[1]):
        pooled = (table[a, i] ^ table[b, i]) & asked[a, i] & asked[b, i]
        n_pooled += count_bits(pooled)
        n_had += count_bits(pooled & table[a, i])
    for position in range(n_pooled):
        state, keys[position] = next_uniform(state)
    cut, position = _cut(keys, n_pooled, n_had), 0
    for i in range(table.shape[1]):
        pooled = (table[a, i] ^ table[b, i]) & asked[a, i] & asked[b, i]
        rest, taken = pooled, np.uint64(0)
        while rest:
            taken |= lowest_bit(rest) * np.uint64(keys[np.uint64(position)] < cut)
            rest, position = rest & rest - _ONE, position + 1
        table[a, i] = table[a, i] & ~pooled | taken
        table[b, i] = table[b, i] & ~pooled | pooled & ~taken
    return state


@compiled(inline="always")
def _cut(keys: FloatArray, n_keys: int, n_wanted: int) -> float:
    """A number with just `n_wanted` of the first keys below it, by interpolation search."""
    low, n_low, high, n_high = 0.0, 0, 1.0, n_keys
    for _ in range(100):  # a few will do, unless two keys are equal
        cut, n_below = low + (high - low) * (n_wanted - n_low) / max(n_high - n_low, 1), 0
        for position in range(n_keys):
            n_below += keys[position] < cut
        if n_below == n_wanted:
            break
        if n_below < n_wanted:
            low, n_low = cut, n_below
        else:
            high, n_high = cut, n_below
    return cut


@compiled()
def pair_failures(wrong: Words, pairs: IntArray, groups: IntArray, result: FloatArray) -> None:
    for term in range(len(pairs)):
        a, b = wrong[pairs[term, 0]], wrong[pairs[term, 1]]
        if len(result) == 1:
            count = 0
            for i in range(len(a)):
                count += count_bits(a[i] & b[i])
            result[0, term] = count
            continue
        for i in range(len(a)):
            rest = a[i] & b[i]
            while rest:
                result[groups[64 * i + count_bits(lowest_bit(rest) - _ONE)], term] += 1
                rest &= rest - _ONE


@compiled()
def team_sums(
    starts: IntArray, members: IntArray, values: FloatArray, groups: IntArray, n: int
) -> FloatArray:
    """For each cell, the products of n members' values: summed over teams from one group, and over
    teams from n different groups. Cell i holds entries starts[i]:starts[i + 1]."""
    result = np.zeros((len(starts) - 1, 2))
    # Elementary symmetric polynomials, of orders 0 to n.
    within, across = np.zeros((groups.max() + 1, n + 1)), np.empty(n + 1)
    seen = np.empty(len(within), dtype=np.int64)
    for cell in range(len(result)):
        n_seen = 0
        for entry in range(starts[cell], starts[cell + 1]):
            group = groups[members[entry]]
            if within[group, 0] == 0:
                within[group, 0], seen[n_seen], n_seen = 1, group, n_seen + 1
            for order in range(n, 0, -1):
                within[group, order] += within[group, order - 1] * values[entry]
        across[0], across[1:] = 1, 0
        for group in seen[:n_seen]:
            result[cell, 0] += within[group, n]
            for order in range(n, 0, -1):
                across[order] += across[order - 1] * within[group, 1]
            within[group] = 0
        result[cell, 1] = across[n]
    return result
