"""The rules of Hanabi, compiled."""

from typing import Any

import numpy as np

from corrtom._core.bits import next_uniform
from corrtom._core.compiling import compiled
from corrtom._core.types import IntArray, Words
from corrtom.sims.hanabi._policy import choose, is_critical
from corrtom.sims.hanabi._table import (
    COPIES,
    DECK,
    DISCARD,
    EVERY_CARD,
    HAND,
    PLAY,
    PLAYERS,
    RANK,
    TABLE,
    TOKENS,
    cards_with,
    due_slots,
    inlined,
    mark,
    oldest,
    parts_of,
    touched_by,
)

# The columns of an outcome; READ is a mask of the players whose dialect the opening showed.
SCORE, MISPLAYS, CRITICAL_LOST, READ, N_OUTCOMES = range(5)
# The columns of a logged turn: the move, and the card played or the slots touched.
MOVE, SHOWN = range(2)
MAX_TURNS = 100
_SORTED_DECK = np.repeat(np.arange(25), np.tile(COPIES, 5)).astype(np.int8)


@compiled()
def shuffled_decks(seeds: Words) -> IntArray:
    decks = np.empty((len(seeds), DECK), dtype=np.int8)
    for game, state in enumerate(seeds):
        for i in range(DECK):
            state, uniform = next_uniform(state)
            j = int(uniform * (i + 1))
            decks[game, i] = decks[game, j]
            decks[game, j] = _SORTED_DECK[i]
    return decks


@compiled()
def play_games(
    decks: IntArray, dialects: IntArray, beliefs: IntArray, lives: int, rounds: int, log: IntArray
) -> IntArray:
    """A row of outcomes per game. `log` has a page for each game, or one that they all overwrite."""
    outcomes = np.zeros((len(decks), N_OUTCOMES), dtype=np.int32)
    tables, blank = np.zeros(1, dtype=TABLE), np.zeros(1, dtype=TABLE)
    for game in range(len(decks)):
        tables[0] = blank[0]
        table, deck, believed, page = tables[0], decks[game], beliefs[game], game % len(log)
        table.tokens, table.playable = TOKENS, cards_with(RANK, 0)
        for player in range(PLAYERS):
            table.dialect[player] = dialects[game, player]
            for slot in range(HAND):
                _draw(table, player, deck[HAND * player + slot])
        dealt, turns_left, turn, score, misplays = PLAYERS * HAND, PLAYERS, 0, 0, 0
        while turns_left and misplays < lives and score < 25:
            player, is_opening = turn % PLAYERS, turn < rounds * PLAYERS
            move = choose(table, player, believed, is_opening)
            if is_opening and gives_away(table, player):
                outcomes[game, READ] |= 1 << player
            mark(table, player, move)
            kind, receiver, value = parts_of(move)
            turns_left -= dealt == DECK
            if kind < PLAY:
                shown = _tell(table, receiver, kind, value)
            else:
                shown = _take(table, player, value)
                if kind == PLAY and table.playable >> shown & 1:
                    score += 1
                    _build(table, shown)
                else:
                    outcomes[game, CRITICAL_LOST] += is_critical(table, shown)
                    table.discarded[shown] += 1
                    table.tokens += kind == DISCARD
                    misplays += kind == PLAY
                if dealt < DECK:
                    _draw(table, player, deck[dealt])
                    dealt += 1
            log[page, turn, MOVE], log[page, turn, SHOWN] = move, shown
            turn += 1
        outcomes[game, SCORE], outcomes[game, MISPLAYS] = score * (misplays < lives), misplays
    return outcomes


@compiled()
def gives_away(table: Any, player: int) -> bool:
    """Whether this turn's play, or the lack of one, would be otherwise in the other dialect."""
    in_a, in_b = due_slots(table, player, 0), due_slots(table, player, 1)
    return (in_a == 0) != (in_b == 0) or oldest(in_a) != oldest(in_b)


@inlined
def _draw(table: Any, player: int, card: int) -> None:
    slot = table.sizes[player]
    table.cards[player, slot], table.possible[player, slot] = card, EVERY_CARD
    table.sizes[player] += 1


@inlined
def _take(table: Any, player: int, slot: int) -> int:
    card = table.cards[player, slot]
    table.sizes[player] -= 1
    for later in range(slot, table.sizes[player]):
        table.cards[player, later] = table.cards[player, later + 1]
        table.possible[player, later] = table.possible[player, later + 1]
    return card


@inlined
def _tell(table: Any, receiver: int, kind: int, value: int) -> int:
    slots, named = touched_by(table, receiver, kind, value), cards_with(kind, value)
    for slot in range(table.sizes[receiver]):
        table.possible[receiver, slot] &= named if slots >> slot & 1 else ~named
    table.tokens -= 1
    return slots


@inlined
def _build(table: Any, card: int) -> None:
    table.fireworks[card // 5] += 1
    table.playable ^= 1 << card
    if card % 5 < 4:
        table.playable |= 2 << card
    else:
        table.tokens = min(TOKENS, table.tokens + 1)
