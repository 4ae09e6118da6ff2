"""The same policy on the Hanabi Learning Environment, which supplies every rule and all knowledge."""

import functools
from typing import Any

import numpy as np

from corrtom._core.extras import required
from corrtom._core.types import IntArray
from corrtom.sims.hanabi import _compiled as columns
from corrtom.sims.hanabi._policy import choose, is_critical
from corrtom.sims.hanabi._table import COLOUR, DISCARD, PLAY, PLAYERS, TABLE, mark, parts_of

_CARDS = [(colour, rank) for colour in range(5) for rank in range(5)]


def play_games(
    decks: IntArray, dialects: IntArray, beliefs: IntArray, lives: int, rounds: int, log: IntArray
) -> IntArray:
    """As the compiled `play_games`."""
    hle = _library()
    rules = hle.HanabiGame({"players": PLAYERS, "max_life_tokens": lives})
    outcomes = np.zeros((len(decks), columns.N_OUTCOMES), dtype=np.int32)
    for game, outcome in enumerate(outcomes):
        state, deck, turn = rules.new_initial_state(), iter(decks[game]), 0
        table: Any = np.zeros(1, dtype=TABLE)[0]
        table["dialect"] = dialects[game]
        while not state.is_terminal():
            if (player := state.cur_player()) == hle.CHANCE_PLAYER_ID:
                state.apply_move(_deals()[next(deck)])
                continue
            _observe(state, table)
            is_opening = turn < rounds * PLAYERS
            move = choose(table, player, beliefs[game], is_opening)
            outcome[columns.READ] |= (is_opening and columns.gives_away(table, player)) << player
            mark(table, player, move)
            shown, is_lost = _apply(state, player, move)
            outcome[columns.CRITICAL_LOST] += is_lost and is_critical(table, shown)
            log[game % len(log), turn] = move, shown
            turn += 1
        outcome[[columns.SCORE, columns.MISPLAYS]] = state.score(), lives - state.life_tokens()
    return outcomes


def _library() -> Any:
    return required("hanabi_learning_environment.pyhanabi", "hle")


@functools.cache
def _deals() -> dict[int, Any]:
    """The move that deals each card. HLE has no way to make one, so they come from random deals."""
    hle = _library()
    moves: dict[int, Any] = {}
    rules = hle.HanabiGame({"players": PLAYERS, "seed": 0})
    while len(moves) < len(_CARDS):
        state = rules.new_initial_state()
        while state.cur_player() == hle.CHANCE_PLAYER_ID:
            state.deal_random_card()
        for move in (item.move() for item in state.move_history()):
            moves[5 * move.color() + move.rank()] = move
    return moves


def _observe(state: Any, table: Any) -> None:
    observation = state.observation(0)  # it owns the knowledge, and must outlive it
    hands = zip(state.player_hands(), observation.card_knowledge(), strict=True)
    for player, (hand, knowledge) in enumerate(hands):
        table["sizes"][player] = len(hand)
        for slot, (card, known) in enumerate(zip(hand, knowledge, strict=True)):
            ranks = sum(known.rank_plausible(rank) << rank for rank in range(5))
            table["cards"][player, slot] = 5 * card.color() + card.rank()
            table["possible"][player, slot] = sum(
                ranks << 5 * colour for colour in range(5) if known.color_plausible(colour)
            )
    pile = [5 * card.color() + card.rank() for card in state.discard_pile()]
    table["discarded"] = np.bincount(np.array(pile, dtype=int), minlength=len(_CARDS))
    table["fireworks"], table["tokens"] = state.fireworks(), state.information_tokens()
    table["playable"] = sum(state.card_playable_on_fireworks(*c) << i for i, c in enumerate(_CARDS))


def _apply(state: Any, player: int, move: int) -> tuple[int, bool]:
    """The card shown or the slots touched, and whether a card went to the discard pile."""
    (kind, receiver, value), moves = parts_of(move), _library().HanabiMove
    if kind >= PLAY:
        made = (moves.get_discard_move if kind == DISCARD else moves.get_play_move)(value)
    else:
        reveal = moves.get_reveal_color_move if kind == COLOUR else moves.get_reveal_rank_move
        made = reveal((receiver - player) % PLAYERS, value)
    if not state.move_is_legal(made):  # HLE would abort the process
        raise RuntimeError(f"The policy chose {made}, which is illegal in\n{state}")
    state.apply_move(made)
    observation = state.observation(player)
    item = observation.last_moves()[0]
    if kind < PLAY:
        return sum(1 << slot for slot in item.card_info_revealed()), False
    return 5 * item.color() + item.rank(), not item.scored()
