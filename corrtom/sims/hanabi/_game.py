"""Hanabi as a simulator, and its public Bayesian module."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from corrtom._certify.simulator import episode_numbers
from corrtom._core import checks
from corrtom._core.types import FloatArray, IntArray
from corrtom.sims._domain import NO_BELIEF, Domain, ModuleOutput, episode_list, seeds, uniforms
from corrtom.sims.hanabi import _compiled, _hle
from corrtom.sims.hanabi._table import NO_MOVE, PLAYERS

_PAIRS = [(o, t) for o in range(PLAYERS) for t in range(PLAYERS) if o != t]
_DECK, _DIALECTS, _COINS = range(3)


@dataclass(frozen=True)
class Hanabi(Domain):
    """Four players, each with a hidden dialect: twelve beliefs, each player's about each other's.

    In dialect A a colour hint means "play the newest card touched" and a rank hint "keep these";
    B is the reverse. Losing the last of `lives` scores zero. The first `rounds` rounds are played
    passively, and are what a module watches. `engine="hle"` plays the same games on the Hanabi
    Learning Environment.

    >>> import corrtom as ct
    >>> game = ct.sims.Hanabi()
    >>> bool(game.passive(500).mean() < game.deploy(500, game.truth(500)).mean())
    True
    """

    lives: int = 3
    rounds: int = 2
    engine: str = "compiled"

    beliefs = tuple(f"p{observer}_about_p{teammate}" for observer, teammate in _PAIRS)
    observers = tuple(observer for observer, _ in _PAIRS)
    blocks = tuple(teammate for _, teammate in _PAIRS)
    labels = ("A", "B")

    def __post_init__(self) -> None:
        checks.whole_number("lives", self.lives, 1, 5)
        checks.whole_number("rounds", self.rounds, 0, _compiled.MAX_TURNS // PLAYERS)
        checks.one_of("engine", self.engine, ("compiled", "hle"))

    def module(self, episodes: Any = 250, *, defer: bool = False) -> ModuleOutput:
        """The public Bayesian module's beliefs after the opening.

        It knows a dialect once a player's play, or failure to play, contradicts the other. For an
        unread player all observers share one coin flip or, with `defer`, hold no belief.
        """
        numbers = episode_numbers(episodes)
        no_beliefs = np.full((len(numbers), len(self.beliefs)), NO_BELIEF)
        read = self._outcomes(numbers, no_beliefs)[:, [_compiled.READ]] >> np.arange(PLAYERS) & 1
        guesses = NO_BELIEF if defer else uniforms(numbers, _COINS, PLAYERS) < 0.5
        believed = np.where(read, self._dialects(numbers), guesses)
        return self._output(numbers, believed[:, self.blocks])

    def outcomes(self, episodes: Any, answers: Any) -> pd.DataFrame:
        """What `deploy` plays, in detail: `score`, `misplays`, `fatal` and `critical_lost`.

        `fatal` is whether a misplay took the last life. A critical card is the last copy of one
        that could still have been played.
        """
        numbers = episode_list(episodes)
        found = self._outcomes(numbers, self._codes(numbers, answers))
        columns = {
            "score": found[:, _compiled.SCORE],
            "misplays": found[:, _compiled.MISPLAYS],
            "fatal": found[:, _compiled.MISPLAYS] == self.lives,
            "critical_lost": found[:, _compiled.CRITICAL_LOST],
        }
        return pd.DataFrame(columns, pd.Index(numbers, name="episode"))

    def _dialects(self, episodes: IntArray) -> IntArray:
        return (seeds(episodes, _DIALECTS, 1) >> np.arange(PLAYERS, dtype=np.uint64) & 1).astype(
            np.int8
        )

    def _true_codes(self, episodes: IntArray) -> IntArray:
        return self._dialects(episodes)[:, self.blocks]

    def _wrong_codes(self, episodes: IntArray, truth: IntArray) -> IntArray:
        return 1 - truth

    def _scores(self, episodes: IntArray, codes: IntArray) -> FloatArray:
        return self._outcomes(episodes, codes)[:, _compiled.SCORE].astype(float)

    def _moves(self, episodes: IntArray, codes: IntArray) -> tuple[IntArray, IntArray]:
        """Each game's outcomes, and its log of turns."""
        log = np.full((len(episodes), _compiled.MAX_TURNS, 2), NO_MOVE, dtype=np.int16)
        return self._outcomes(episodes, codes, log), log

    def _outcomes(self, episodes: IntArray, codes: IntArray, log: Any = None) -> IntArray:
        beliefs = np.full((len(episodes), PLAYERS, PLAYERS), NO_BELIEF, dtype=np.int8)
        beliefs[:, self.observers, self.blocks] = codes
        decks = _compiled.shuffled_decks(seeds(episodes, _DECK, 1).ravel())
        log = np.empty((1, _compiled.MAX_TURNS, 2), dtype=np.int16) if log is None else log
        play_games: Any = _hle.play_games if self.engine == "hle" else _compiled.play_games
        return play_games(
            decks, self._dialects(episodes), beliefs, int(self.lives), int(self.rounds), log
        )
