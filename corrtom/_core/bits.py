"""Bit counts and a random number generator for compiled loops."""

import numpy as np

from corrtom._core.compiling import compiled


@compiled(inline="always")
def count_bits(word: np.uint64) -> int:
    word = word - (word >> np.uint64(1) & np.uint64(0x5555555555555555))
    pairs = np.uint64(0x3333333333333333)
    word = (word & pairs) + (word >> np.uint64(2) & pairs)
    word = word + (word >> np.uint64(4)) & np.uint64(0x0F0F0F0F0F0F0F0F)
    return np.int64(word * np.uint64(0x0101010101010101) >> np.uint64(56))  # type: ignore[return-value]


@compiled(inline="always")
def lowest_bit(word: np.uint64) -> np.uint64:
    return word & (~word + np.uint64(1))


@compiled(inline="always")
def next_uniform(state: np.uint64) -> tuple[np.uint64, float]:
    """SplitMix64: the next state, and a number in [0, 1)."""
    state = np.uint64(state) + np.uint64(0x9E3779B97F4A7C15)
    mixed = (state ^ state >> np.uint64(30)) * np.uint64(0xBF58476D1CE4E5B9)
    mixed = (mixed ^ mixed >> np.uint64(27)) * np.uint64(0x94D049BB133111EB)
    return state, np.int64((mixed ^ mixed >> np.uint64(31)) >> np.uint64(11)) * 2.0**-53
