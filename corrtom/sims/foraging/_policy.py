"""The passive heuristic and the coalition planner, as JAX functions of Jumanji's state."""

import itertools
from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np

GRID, AGENTS, FOODS, STEPS = 10, 6, 8, 50
NOOP, LOAD, NONE = 0, 5, -1
# Jumanji's actions 1 to 4.
_MOVES = np.array([[-1, 0], [1, 0], [0, -1], [0, 1]])
_FAR = 99
# Coalitions of up to three, a member repeated to fill the row.
_MEMBERS = np.array(
    [[*c, c[0], c[0]][:3] for n in (1, 2, 3) for c in itertools.combinations(range(AGENTS), n)]
)
_IS_MEMBER = (_MEMBERS[:, :, None] == np.arange(AGENTS)).any(axis=1)
_SIZES = _IS_MEMBER.sum(axis=1)
# A coalition that has not eaten after this many steps is disbanded.
_PATIENCE = 18
_STEPS_PER_ORDER = 5
_HESITATION = 0.12


class Orders(NamedTuple):
    # Each agent's food, or NONE, and the step at which that order lapses.
    food: Any
    until: Any
    # Each food's loads so far. The coordinator keeps its beliefs, but sends a level more after each.
    tries: Any


def no_orders() -> Orders:
    return Orders(jnp.full(AGENTS, NONE), jnp.zeros(AGENTS, int), jnp.zeros(FOODS, int))


def act(state: Any, orders: Orders, believed: Any, noise: Any) -> tuple[Any, Orders]:
    """The agents' actions. Those whose believed level is NONE follow the heuristic.

    `noise` is (agents, 5) uniform numbers that break ties and deadlocks.
    """
    at, foods = state.agents.position, state.food_items
    spots = foods.position[:, None] + _MOVES
    # One load counts toward every adjacent food, so a spot beside two is never used.
    beside = (_distance(spots[:, :, None], foods.position) == 1) & ~foods.eaten
    is_usable = ~foods.eaten[:, None] & (beside.sum(axis=2) == 1)
    steps = _distance(at[:, None, None], spots)
    is_taken = (steps == 0).any(axis=0) & (steps != 0)
    steps = jnp.where(is_usable & ~is_taken, steps, _FAR)
    nearest = steps.min(axis=2)

    orders = _planned(state, orders, believed, nearest, is_usable.sum(axis=1))
    alone = jnp.where(foods.level <= state.agents.level[:, None], nearest, _FAR)
    own_choice = jnp.where(alone.min(axis=1) < _FAR, alone.argmin(axis=1), NONE)
    is_goal = jnp.where(believed == NONE, own_choice, orders.food)[:, None] == jnp.arange(FOODS)
    to_go = jnp.where(is_goal[:, :, None], steps, _FAR).reshape(AGENTS, -1)
    is_there, has_goal = to_go.min(axis=1) == 0, to_go.min(axis=1) < _FAR

    is_ordered = orders.food[:, None] == jnp.arange(FOODS)
    is_ready = is_ordered.any(axis=0) & ~(is_ordered & ~is_there[:, None]).any(axis=0)
    loads = is_there & ((believed == NONE) | (is_ordered & is_ready).any(axis=1))
    is_in_the_way = ~has_goal & (
        _distance(at[:, None], foods.position) + foods.eaten * _FAR == 1
    ).any(1)
    walk = _step_toward(state, spots.reshape(-1, 2)[to_go.argmin(axis=1)], has_goal, noise)
    actions = jnp.select([loads, (has_goal & ~is_there) | is_in_the_way], [LOAD, walk], NOOP)
    return actions, Orders(
        jnp.where(loads, NONE, orders.food), orders.until, orders.tries + is_ready
    )


def _planned(state: Any, orders: Orders, believed: Any, nearest: Any, n_spots: Any) -> Orders:
    """End the orders that are over. When one is due, form the coalition that eats fastest."""
    foods, now = state.food_items, state.step_count
    is_free = (orders.food == NONE) | foods.eaten[orders.food] | (now >= orders.until)
    food = jnp.where(is_free, NONE, orders.food)
    is_open = ~foods.eaten & ~(food[:, None] == jnp.arange(FOODS)).any(axis=0)
    steps = jnp.where((is_free & (believed != NONE))[:, None], nearest, _FAR)[_MEMBERS].max(axis=1)
    is_able = ((_IS_MEMBER * believed).sum(axis=1)[:, None] >= foods.level + orders.tries) & (
        _SIZES[:, None] <= n_spots
    )
    worth = jnp.where(
        is_open & is_able & (steps < _FAR), foods.level / (_SIZES[:, None] * (steps + 2)), 0
    )
    coalition, chosen = jnp.divmod(worth.argmax(), FOODS)
    joins = jnp.asarray(_IS_MEMBER)[coalition] & (worth.max() > 0) & (now % _STEPS_PER_ORDER == 0)
    return Orders(
        jnp.where(joins, chosen, food),
        jnp.where(joins, now + _PATIENCE, orders.until),
        orders.tries,
    )


def _step_toward(state: Any, goals: Any, has_goal: Any, noise: Any) -> Any:
    at, foods = state.agents.position, state.food_items
    cells = at[:, None] + _MOVES
    is_blocked = (
        ((cells < 0) | (cells >= GRID)).any(axis=2)
        | (_distance(cells[:, :, None], at) == 0).any(axis=2)
        | ((_distance(cells[:, :, None], foods.position) == 0) & ~foods.eaten).any(axis=2)
    )
    cost = has_goal[:, None] * _distance(cells, goals[:, None]) + noise[:, :4] + _FAR * is_blocked
    # Two agents who keep stepping onto one cell would block each other for ever.
    return jnp.where(noise[:, 4] < _HESITATION, NOOP, 1 + cost.argmin(axis=1))


def _distance(a: Any, b: Any) -> Any:
    return jnp.abs(a[..., 0] - b[..., 0]) + jnp.abs(a[..., 1] - b[..., 1])
