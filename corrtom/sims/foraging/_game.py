"""Level-Based Foraging as a simulator, and the module that infers levels by watching."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from corrtom._certify.simulator import episode_numbers
from corrtom._core import checks
from corrtom._core.extras import required
from corrtom._core.types import FloatArray, IntArray
from corrtom.sims._domain import NO_BELIEF, Domain, ModuleOutput, seeds, uniforms

_AGENTS, _STEPS = 6, 50
_WORLD, _WRONG = 20, 21
# The level for each code. An estimate may be 0 or 4, which no agent has; the last is no belief.
_LEVELS = np.array([1, 2, 3, 4, 0, -1], dtype=np.int32)


@dataclass(frozen=True)
class Foraging(Domain):
    """Jumanji's Level-Based Foraging, with a coordinator that forms coalitions from believed levels.

    Six agents of hidden level 1 to 3 have 50 steps to lift eight foods. Left alone, each goes to the
    nearest food that it can lift by itself. `harm` is the environment's penalty for a failed load.
    A wrong belief is either other level ("uniform"), any lower one down to 0 ("under"), or one too
    high ("over"). It needs the `sims` extra.
    """

    harm: float = 0.5
    error_kind: str = "uniform"

    beliefs = tuple(f"agent_{agent}" for agent in range(_AGENTS))
    blocks = tuple(range(_AGENTS))
    observers = (0,) * _AGENTS
    labels = (1, 2, 3)

    def __post_init__(self) -> None:
        checks.finite_number("harm", self.harm, 0)
        checks.one_of("error_kind", self.error_kind, ("uniform", "under", "over"))
        _engine()

    def module(self, episodes: Any = 250, *, steps: int = 10) -> ModuleOutput:
        """Each agent's level as the heaviest food it lifts alone in the first passive `steps`, or 1."""
        numbers, watched = episode_numbers(episodes), checks.whole_number("steps", steps, 1, _STEPS)
        _, lifted = self._rollouts(numbers, np.full((len(numbers), _AGENTS), NO_BELIEF))
        return self._output(numbers, np.maximum(lifted[:, :watched].max(axis=1), 1) - 1)

    def _true_codes(self, episodes: IntArray) -> IntArray:
        return _engine().in_batches(_engine().levels, _keys(episodes)) - 1

    def _wrong_codes(self, episodes: IntArray, truth: IntArray) -> IntArray:
        chance = uniforms(episodes, _WRONG, _AGENTS)
        if self.error_kind == "uniform":
            return (truth + 1 + (chance < 0.5)) % 3
        if self.error_kind == "over":
            return truth + 1
        return ((chance * (truth + 1)).astype(int) - 1) % 5

    def _scores(self, episodes: IntArray, codes: IntArray) -> FloatArray:
        return self._rollouts(episodes, codes)[0].astype(float)

    def _rollouts(self, episodes: IntArray, codes: IntArray) -> Any:
        harms = np.full(len(episodes), self.harm, dtype=np.float32)
        return _engine().in_batches(_engine().rollout, _keys(episodes), _LEVELS[codes], harms)


def _engine() -> Any:
    return required("corrtom.sims.foraging._rollout", "sims")


def _keys(episodes: IntArray) -> Any:
    return (seeds(episodes, _WORLD, 2) >> 32).astype(np.uint32)
