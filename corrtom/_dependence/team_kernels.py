"""Compiled counts of teams that are all wrong, for `excess_test` and `group_test`.

Errors are packed as bits: a row of words per reader, a bit per target. On the report's path, callers
supply the arrays to fill, as numba compiles each kind of allocation on the first report.
"""

import numpy as np

from corrtom._core.bits import Words, count_bits, lowest_bit, next_uniform
from corrtom._core.compiling import compiled
from corrtom._core.types import FloatArray, IntArray

_ONE = np.uint64(1)


@compiled()
def pack(starts: IntArray, source: IntArray, flags: IntArray, bits: Words) -> None:
    for target in range(len(starts) - 1):
        for entry in range(starts[target], starts[target + 1]):
            bits[source[entry], target >> 6] |= np.uint64(flags[entry]) << np.uint64(target & 63)


@compiled()
def trade(wrong: Words, asked: Words, n_trades: int, seed: int) -> None:
    """Curveball trades, in place: two random readers reassign the targets on which they differ.

    Every reader's and target's total is kept, and each trade is as likely as its reverse.
    """
    state, (n_readers, n_words) = np.uint64(seed), wrong.shape
    for _ in range(n_trades):
        state, uniform = next_uniform(state)
        a, b = divmod(int(uniform * n_readers * (n_readers - 1)), n_readers - 1)
        b += b >= a
        n_left = n_owed = 0
        for i in range(n_words):
            differ = (wrong[a, i] ^ wrong[b, i]) & asked[a, i] & asked[b, i]
            n_left += count_bits(differ)
            n_owed += count_bits(differ & wrong[a, i])
        for i in range(n_words):
            differ = (wrong[a, i] ^ wrong[b, i]) & asked[a, i] & asked[b, i]
            rest, given_to_a = differ, np.uint64(0)
            while rest:
                state, uniform = next_uniform(state)
                goes_to_a = uniform * n_left < n_owed
                given_to_a |= lowest_bit(rest) * np.uint64(goes_to_a)
                rest, n_left, n_owed = rest & rest - _ONE, n_left - 1, n_owed - goes_to_a
            wrong[a, i] = wrong[a, i] & ~differ | given_to_a
            wrong[b, i] = wrong[b, i] & ~differ | differ & ~given_to_a


@compiled()
def pair_failures(wrong: Words, pairs: IntArray, groups: IntArray, result: FloatArray) -> None:
    """Counts the targets that both of each pair get wrong, with a row for each group."""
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
def count_by_team(bits: Words, team: IntArray, counts: IntArray) -> None:
    """For each team and target, how many members' bits are set. A reader of team -1 is in none."""
    for reader in range(len(team)):
        if team[reader] < 0:
            continue
        for i in range(bits.shape[1]):
            rest = bits[reader, i]
            while rest:
                counts[team[reader], 64 * i + count_bits(lowest_bit(rest) - _ONE)] += 1
                rest &= rest - _ONE


@compiled()
def team_failures(
    wrong: IntArray, asked: IntArray, ways: FloatArray, groups: IntArray, result: FloatArray
) -> None:
    """The chance that n of a team's members are all wrong, summed by group; ways[k] is C(k, n)."""
    for team in range(len(wrong)):
        for target in range(len(groups)):
            if ways[wrong[team, target]]:
                result[groups[target], team] += (
                    ways[wrong[team, target]] / ways[asked[team, target]]
                )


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
