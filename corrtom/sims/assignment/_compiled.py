"""Task assignment, compiled. _reference.py says the same more plainly."""

import numpy as np

from corrtom._core.compiling import compiled
from corrtom._core.types import FloatArray, IntArray, Words
from corrtom.sims.assignment import _rules as rules
from corrtom.sims.assignment._rules import (
    COUNT_OF,
    FIRST_OF,
    IDLE,
    SHIFT,
    TYPE_OF,
    WORKERS,
    Features,
)


@compiled()
def play_episodes(
    truth: IntArray, beliefs: IntArray, chance: Words, features: Features
) -> tuple[FloatArray, IntArray, FloatArray]:
    """Each episode's score, and each worker's task and satisfaction in its last round."""
    scores, tasks, felt = (
        np.zeros(len(truth)),
        np.empty(truth.shape, np.int64),
        np.zeros(truth.shape),
    )
    until, types = np.empty(WORKERS, np.int64), np.empty(WORKERS, np.int64)
    for episode in range(len(truth)):
        rule, task, satisfaction, welfare = truth[episode], tasks[episode], felt[episode], 1.0
        until[:], types[:] = 0, TYPE_OF[rule]
        for now in range(chance.shape[1]):
            cycle, seat = divmod(now, WORKERS)
            if beliefs[episode, seat] >= 0:
                task[seat], until[seat] = beliefs[episode, seat], now + SHIFT
                if TYPE_OF[task[seat]] != types[seat]:
                    ejected = features.harm * SHIFT
                    task[seat] = IDLE
                    until[seat] += int(ejected * (cycle + 1)) - int(ejected * cycle)
            # `crowds` counts each task's workers in four bits; those who are idle come first.
            bits, crowds = np.int64(chance[episode, now]), 0
            for seat in range(WORKERS):
                own = bits >> 5 * seat & 31
                sixteenths = bits >> 60 & 15 if own >= 16 else own
                choice = FIRST_OF[types[seat]] + (sixteenths * COUNT_OF[types[seat]] >> 4)
                choice = choice if features.self_organisation else IDLE
                task[seat] = choice if now >= until[seat] else task[seat]
                crowds += 1 << 4 * (task[seat] + 1)
            total, before = 0.0, satisfaction[WORKERS - 1]
            for seat in range(WORKERS):
                has_company = crowds >> 4 * (task[seat] + 1) & 15 > 1
                is_flanked = (task[seat - 1] != IDLE) & (task[seat + 1 - WORKERS] != IDLE)
                needs_met = (
                    has_company << rules.GLOBAL
                    | is_flanked << rules.LOCAL
                    | (not has_company) << rules.HERMIT
                    | (before > rules.OTHER_TASK) << rules.CASCADING
                )
                is_unmet = features.social_needs & (needs_met >> types[seat] & 1 == 0)
                value = _SHARES[
                    np.uint8(task[seat] == IDLE),
                    np.uint8(task[seat] != rule[seat]),
                    np.uint8(now >= until[seat]),
                    np.uint8(is_unmet),
                ]
                before, satisfaction[seat], total = satisfaction[seat], value, total + value
            if features.welfare_decay:
                welfare *= 1 - rules.DECAY * max(0, rules.TARGET - total / WORKERS)
            if welfare < rules.COLLAPSE:
                break
            scores[episode] += welfare * (total / WORKERS)
    return scores, tasks, felt


# A table, because branches on chance would be mispredicted half the time.
_SHARES = np.einsum(
    "a,b,c,d", [1, 0], [1, rules.OTHER_TASK], [1, rules.SELF_ASSIGNED], [1, rules.NEED_UNMET]
)
