"""Whole episodes on Jumanji's Level-Based Foraging, under jit and vmap."""

import copy
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jumanji.environments.routing.lbf.env import LevelBasedForaging
from jumanji.environments.routing.lbf.generator import RandomGenerator

from corrtom.sims.foraging._policy import AGENTS, FOODS, GRID, LOAD, STEPS, act, no_orders

# Every call is padded to one shape, since each new shape takes seconds to compile.
BATCH = 256
ENVIRONMENT = LevelBasedForaging(
    RandomGenerator(GRID, AGENTS, FOODS, fov=GRID, max_agent_level=3, force_coop=False),
    time_limit=STEPS,
)


def in_batches(function: Callable[..., Any], *arrays: Any) -> Any:
    count, padded = len(arrays[0]), np.arange(BATCH)
    parts = [
        function(*(array[np.minimum(start + padded, count - 1)] for array in arrays))
        for start in range(0, count, BATCH)
    ]
    return jax.tree.map(lambda *leaves: np.concatenate(leaves)[:count], *parts)


@jax.jit
@jax.vmap
def levels(key: Any) -> Any:
    return ENVIRONMENT.reset(key)[0].agents.level


@jax.jit
@jax.vmap
def rollout(key: Any, believed: Any, harm: Any) -> tuple[Any, Any]:
    """The team's reward; and, by step, the level of the food that each agent lifted alone."""
    env = copy.copy(ENVIRONMENT)
    env.penalty = harm  # traced, so that every harm shares one compilation

    def step(carry: Any, noise: Any) -> Any:
        state, orders = carry
        actions, orders = act(state, orders, believed, noise)
        after, timestep = env.step(state, actions)
        gaps = jnp.abs(state.agents.position[:, None] - state.food_items.position).sum(axis=2)
        lifts = (gaps == 1) & (actions == LOAD)[:, None]
        is_alone = after.food_items.eaten & ~state.food_items.eaten & (lifts.sum(axis=0) == 1)
        return (after, orders), (
            timestep.reward.sum(),
            (lifts * is_alone * state.food_items.level).max(1),
        )

    start, _ = env.reset(key)
    noise = jax.random.uniform(start.key, (STEPS, AGENTS, 5))
    _, (rewards, lifted) = jax.lax.scan(step, (start, no_orders()), noise)
    return rewards.sum(), lifted.astype(jnp.int8)
