"""Which patterns of errors to replay."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from corrtom._certify.simulator import belief_names, check_n_plays, episode_numbers
from corrtom._core import checks
from corrtom._core.exceptions import InputError
from corrtom._core.types import BoolArray, IntArray, Seed
from corrtom._core.wording import listing
from corrtom._theory.laws import block_members
from corrtom._theory.patterns import as_flags

DESIGNS = ("pairs", "load", "full")
ROLES = ("passive", "informed", "single", "pair", "load", "full", "check", "extra")
MAX_FULL_BELIEFS = 16
_RANDOM_CHECKS = 6


@dataclass(frozen=True)
class Plan:
    """The plays of a design, with the same roles in every episode."""

    beliefs: tuple[str, ...]
    episodes: IntArray
    # A row per play: its episode's position, its role's, and its errors.
    positions: IntArray
    roles: IntArray
    wrong: BoolArray

    @classmethod
    def checked(
        cls,
        beliefs: Any,
        episodes: Any,
        design: str,
        load: Any,
        patterns: Any,
        blocks: Any,
        rng: Seed,
    ) -> "Plan":
        names, numbers = belief_names(beliefs), episode_numbers(episodes)
        count, generator = len(names), checks.generator(rng)
        if checks.one_of("design", design, DESIGNS) != "load" and load is not None:
            raise InputError(f"load= applies to design='load', not to design={design!r}.")
        if design == "full":
            checks.whole_number(
                "The number of beliefs in a full design", count, 1, MAX_FULL_BELIEFS
            )
        n_terms, extra = count * (count + 1) // 2, _extra_patterns(patterns, names)
        check_n_plays(len(numbers) * ((1 << count if design == "full" else n_terms) + len(extra)))
        nothing, singles = np.zeros((1, count), dtype=bool), np.eye(count, dtype=bool)
        parts = [("passive", nothing), ("informed", nothing)]
        if design == "full":
            parts.append(("full", as_flags(np.arange(1, 1 << count), count)))
        elif design == "pairs":
            first, second = np.triu_indices(count, 1)
            parts += [("single", singles), ("pair", singles[first] | singles[second])]
        else:
            rate = _checked_load(load, count) / count
            parts.append(
                ("load", generator.random((len(numbers), n_terms, count), np.float32) < rate)
            )
        if design != "full":
            block = None if blocks is None else block_of_belief(blocks, names)
            parts += [("check", _fixed_checks(count, block))]
            parts += [("check", _random_checks(len(numbers), count, generator))]
        parts.append(("extra", extra))
        roles = [ROLES.index(role) for role, wrong in parts for _ in range(wrong.shape[-2])]
        spread = [np.broadcast_to(wrong, (len(numbers), *wrong.shape[-2:])) for _, wrong in parts]
        positions = np.repeat(np.arange(len(numbers)), len(roles))
        wrong = np.concatenate(spread, axis=1).reshape(-1, count)
        return cls(names, numbers, positions, np.tile(roles, len(numbers)), wrong)


def replay_plan(
    beliefs: Any,
    *,
    episodes: Any = 250,
    design: str = "pairs",
    load: float | None = None,
    patterns: Any = None,
    blocks: Any = None,
    rng: Seed = None,
) -> pd.DataFrame:
    """The rows that `inject` would play, for a simulator outside Python.

    Play each row's `episode` with the beliefs marked 1 wrong or, where `role` is "passive", without
    acting. Add the results as a `score` column, and give the table to `as_replays` or
    `read_replays`.

    Parameters
    ----------
    beliefs
        Their names, or how many there are.
    episodes, design, load, patterns
        As in `inject`.
    blocks
        Beliefs that tend to err together, which are then checked too.

    Returns
    -------
    A frame with a row per play: `episode`, `role`, and a 0/1 column per belief.

    Examples
    --------
    >>> import corrtom as ct
    >>> ct.replay_plan(["a", "b"], episodes=1)
       episode      role  a  b
    0        0   passive  0  0
    1        0  informed  0  0
    2        0    single  1  0
    3        0    single  0  1
    4        0      pair  1  1
    """
    plan = Plan.checked(beliefs, episodes, design, load, patterns, blocks, rng)
    frame = pd.DataFrame(plan.wrong.view(np.int8), columns=plan.beliefs)
    frame.insert(0, "role", pd.Categorical.from_codes(plan.roles, ROLES))
    frame.insert(0, "episode", plan.episodes[plan.positions])
    return frame


def block_of_belief(blocks: Any, beliefs: tuple[str, ...]) -> IntArray:
    """`blocks` gives each belief's block, or lists each block's beliefs by name or position."""
    if not np.isscalar(blocks) and not any(map(np.isscalar, blocks)):
        blocks = [_positions(block, beliefs, "blocks") for block in blocks]
        listed = {position for block in blocks for position in block}
        blocks += [[position] for position in range(len(beliefs)) if position not in listed]
    members = block_members(blocks)
    if (count := sum(map(len, members))) != len(beliefs):
        raise InputError(f"blocks has {count} entries for {len(beliefs)} beliefs.")
    return np.repeat(range(len(members)), list(map(len, members)))[
        np.argsort(np.concatenate(members))
    ]


def random_ranks(shape: tuple[int, ...], rng: np.random.Generator) -> IntArray:
    """A random order of the last axis: `ranks < k` picks k beliefs."""
    return rng.permuted(np.broadcast_to(np.arange(shape[-1], dtype=np.int8), shape), axis=-1)


def _checked_load(load: Any, count: int) -> float:
    value = count / 3 if load is None else checks.finite_number("load", load)
    if not 0 < value < count:
        raise InputError(f"load must lie strictly between 0 and the {count} beliefs; got {load!r}.")
    return value


def _fixed_checks(count: int, blocks: Any) -> BoolArray:
    patterns = np.ones((1, count), dtype=bool)
    if blocks is not None:
        patterns = np.vstack([patterns, blocks == np.arange(blocks.max() + 1)[:, None]])
    return np.unique(patterns[patterns.sum(axis=1) > 2], axis=0)


def _random_checks(n_episodes: int, count: int, rng: np.random.Generator) -> BoolArray:
    """Random patterns whose loads run evenly from three to all but one."""
    per_episode = min(_RANDOM_CHECKS, sum(math.comb(count, load) for load in range(3, count)))
    loads = np.resize(np.arange(3, count), (n_episodes, per_episode, 1))
    return random_ranks((n_episodes, per_episode, count), rng) < loads


def _extra_patterns(patterns: Any, beliefs: tuple[str, ...]) -> BoolArray:
    rows = []
    if isinstance(patterns, pd.DataFrame):
        patterns = [patterns.columns[row] for row in patterns.to_numpy(bool)]
    for pattern in [] if patterns is None else patterns:
        if np.isscalar(pattern):
            raise InputError("patterns must be a list of patterns, such as [['a', 'b', 'c']].")
        values = list(pattern)
        is_flags = len(values) == len(beliefs) and all(value in (0, 1) for value in values)
        positions = np.flatnonzero(values) if is_flags else _positions(values, beliefs, "patterns")
        rows.append(np.isin(range(len(beliefs)), positions))
    wrong = np.array(rows, dtype=bool).reshape(-1, len(beliefs))
    return wrong[wrong.any(axis=1) & ~pd.DataFrame(wrong).duplicated().to_numpy()]


def _positions(members: Any, beliefs: tuple[str, ...], argument: str) -> list[int]:
    for member in members:
        if isinstance(member, str) and member not in beliefs:
            raise InputError(
                f"{argument} names {member!r}, and the beliefs are {listing(beliefs, 20)}."
            )
    positions = [
        beliefs.index(member)
        if isinstance(member, str)
        else checks.whole_number(f"A position in {argument}", member, 0, len(beliefs) - 1)
        for member in members
    ]
    if len(set(positions)) < len(positions):
        raise InputError(f"An entry of {argument} lists a belief twice: {list(members)}.")
    return positions
