"""Replays: scores of the same episodes under injected errors, and the table that stores them."""

import itertools
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from corrtom._certify.answers import guesses_values
from corrtom._certify.designs import MAX_FULL_BELIEFS, ROLES, Plan
from corrtom._certify.simulator import (
    RESERVED,
    Runner,
    Simulator,
    belief_names,
    beliefs_of,
    check_informed_is_better,
    check_n_plays,
)
from corrtom._core.exceptions import InputError
from corrtom._core.progress import clocked
from corrtom._core.types import BoolArray, FilePath, FloatArray, IntArray, Seed
from corrtom._core.wording import counted, listing, quoted
from corrtom._files.frames import read_frame
from corrtom._tables.build import complete_labels
from corrtom._tables.columns import ROW_NAMES, assign_roles, folded, row_name
from corrtom._tables.labels import Coded
from corrtom._tables.numbers import finite_column
from corrtom._tables.outcomes import complete_flags
from corrtom._theory.patterns import as_flags

PASSIVE, INFORMED, SINGLE, PAIR, LOAD, FULL, CHECK, EXTRA = range(len(ROLES))
_DESIGN_ROLES = {"pairs": (SINGLE, PAIR), "load": (LOAD,), "full": (FULL,)}


@dataclass(frozen=True, repr=False, eq=False)
class Replays:
    """Scores of the same episodes under injected errors. Immutable.

    Make them with `inject`, `as_replays` or `read_replays`; store them with
    `replays.to_frame().to_csv(path, index=False)`.
    """

    beliefs: tuple[str, ...]
    design: str
    _episode: Coded
    _role: IntArray
    _wrong: BoolArray
    _score: FloatArray
    # Known only to `inject`: see `guesses_values`.
    _values_are_guessed: bool = False

    @property
    def n_episodes(self) -> int:
        return len(self._episode)

    @property
    def benefit(self) -> FloatArray:
        """From a full design: the benefit of each of the 2^P patterns, as the theory takes it."""
        if self.design != "full":
            raise InputError(f"benefit needs design='full'; these replays are {self.design!r}.")
        rows = (self._role == FULL) | (self._role == INFORMED)
        losses = np.bincount(self._key[rows].astype(np.int64), self._loss[rows])
        return 1 + losses / self._stakes.sum()

    def to_frame(self) -> pd.DataFrame:
        """The stored format: `episode`, `role`, `score`, and a 0/1 column per belief."""
        frame = pd.DataFrame(self._wrong.astype(np.int8), columns=self.beliefs)
        frame.insert(0, "score", self._score.copy())
        frame.insert(0, "role", pd.array(ROLES).take(self._role))
        frame.insert(0, "episode", self._episode.labels[self._episode.codes])
        return frame

    def __repr__(self) -> str:
        counts = {"play": len(self._role), "episode": self.n_episodes, "belief": len(self.beliefs)}
        parts = [counted(count, noun) for noun, count in counts.items()]
        return f"Replays: {', '.join(parts)}, design {self.design!r}"

    @cached_property
    def _key(self) -> Any:
        return pattern_keys(self._wrong)

    def _losses_of(self, positions: IntArray, wrong: BoolArray) -> FloatArray:
        """Where the episode at a position was played with that very pattern; NaN elsewhere."""
        keys = pattern_keys(wrong)
        rows = (self._role != PASSIVE) & np.isin(self._key, keys)
        losses = pd.Series(self._loss[rows]).groupby([self._episode.codes[rows], self._key[rows]])
        return losses.mean().reindex(pd.MultiIndex.from_arrays([positions, keys])).to_numpy()

    def _plays(self) -> tuple[FloatArray, IntArray, FloatArray]:
        """Each row's score and episode, and each episode's passive score."""
        return self._score, self._episode.codes, self._reference(PASSIVE)

    def _reference(self, role: int) -> FloatArray:
        rows = self._role == role
        return np.bincount(self._episode.codes[rows], self._score[rows]).astype(float)

    @cached_property
    def _stakes(self) -> FloatArray:
        """What the informed policy gains in each episode."""
        return self._reference(INFORMED) - self._reference(PASSIVE)

    @cached_property
    def _loss(self) -> FloatArray:
        """Each row's score, less its episode's informed score."""
        return self._score - self._reference(INFORMED)[self._episode.codes]


@clocked("Injecting errors")
def inject(
    simulator: Simulator,
    *,
    episodes: Any = 250,
    design: str = "pairs",
    load: float | None = None,
    patterns: Any = None,
    n_jobs: int | None = None,
    rng: Seed = None,
) -> Replays:
    """Replay a simulator's episodes with chosen beliefs wrong. No module is needed.

    Each episode is played passively, informed, under the design's patterns, and under a few with
    three or more errors (all wrong, each of the simulator's `blocks`, and some at random), with
    which `gate` checks the orders that it drops.

    Parameters
    ----------
    episodes
        A count, or the episodes' numbers.
    design
        "pairs": each belief alone and each pair. "load": as many random patterns, with `load`
        errors on average (by default a third of the beliefs); set it near the module's own load.
        "full": all 2^P patterns, for up to 16 beliefs.
    patterns
        More patterns to play: each the names of its wrong beliefs, or a 0/1 entry per belief.
    n_jobs
        Workers, as joblib counts them. Results do not depend on it.

    Returns
    -------
    Replays
        For `gate`. One set serves any number of modules.

    References
    ----------
    Beaumaster and Schrater (2026), section 6.5.
    """
    blocks = getattr(simulator, "blocks", None)
    plan = Plan.checked(beliefs_of(simulator), episodes, design, load, patterns, blocks, rng)
    runner = Runner.checked(simulator, plan.episodes, n_jobs)
    scores = runner.play(plan.positions, plan.wrong)
    scores[plan.roles == PASSIVE] = runner.passive
    episode = Coded(plan.positions, pd.Index(plan.episodes))
    return Replays(
        plan.beliefs, design, episode, plan.roles, plan.wrong, scores, guesses_values(simulator)
    )


@clocked("Checking the replays")
def as_replays(frame: Any) -> Replays:
    """Replays from a frame in the stored format: that of `replay_plan`, with a `score`.

    Parameters
    ----------
    frame
        A row for each play.

    Returns
    -------
    Replays
        Checked to hold every row of their design, once in each episode.
    """
    if isinstance(frame, Replays):
        return frame
    if not isinstance(frame, pd.DataFrame):
        raise InputError(
            f"Expected Replays or a frame; got {type(frame).__name__}. See read_replays."
        )
    check_n_plays(len(frame))
    columns = {
        role: names[0] for role, names in assign_roles(frame, dict.fromkeys(RESERVED)).items()
    }
    if frame.empty or len(columns) < len(RESERVED):
        raise InputError(
            "Replays need rows with an episode, a role, a score and a 0/1 column per belief. This "
            f"table has {counted(len(frame), 'row')} of {listing(frame.columns, 20)}."
        )
    names = [
        name for name in frame if name not in columns.values() and folded(name) not in ROW_NAMES
    ]
    beliefs, roles = belief_names(names), _role_codes(frame[columns["role"]])
    designs = [design for design, own in _DESIGN_ROLES.items() if np.isin(own, roles).any()]
    if len(designs) != 1:
        raise InputError(
            "Replays must follow one design: roles single and pair, or load, or full. These have "
            f"{listing(np.array(ROLES)[np.unique(roles)])}."
        )
    episode = complete_labels(frame[columns["episode"]], "episode")
    wrong = np.column_stack([complete_flags(frame[name]) for name in names])
    scores = finite_column(frame[columns["score"]]).copy()
    replays = Replays(beliefs, designs[0], episode, roles, wrong, scores)
    _check_loads(replays, frame[columns["role"]])
    _check_paired(replays)
    check_informed_is_better(replays._stakes)
    return replays


def read_replays(path: FilePath, *, sheet: str | None = None) -> Replays:
    """`as_replays` of a CSV, TSV, Parquet, JSON Lines or xlsx file.

    Parameters
    ----------
    path
        The file.
    sheet
        The sheet of a workbook.

    Returns
    -------
    Replays
    """
    return as_replays(read_frame(path, RESERVED, sheet))


def pattern_keys(wrong: BoolArray) -> Any:
    """Each pattern as an integer, with bit p set where belief p is wrong."""
    packed = np.zeros((len(wrong), 8), dtype=np.uint8)
    packed[:, : -(-wrong.shape[1] // 8)] = np.packbits(wrong, axis=1, bitorder="little")
    return packed.view("<u8").ravel()


def _role_codes(column: pd.Series) -> IntArray:
    coded = complete_labels(column, "role")
    codes = pd.Index(ROLES).get_indexer(list(map(folded, coded.labels)))[coded.codes]
    if (unknown := np.flatnonzero(codes < 0)).size:
        raise InputError(
            f"The role on {row_name(column, int(unknown[0]))} is {quoted(coded.label(unknown[0]))}; "
            f"the roles are {listing(ROLES)}."
        )
    return codes


def _check_loads(replays: Replays, column: pd.Series) -> None:
    wanted = np.array([0, 0, 1, 2, -1, -1, -1, -1])[replays._role]
    loads = replays._wrong.sum(axis=1)
    if (bad := np.flatnonzero((wanted >= 0) & (wanted != loads))).size:
        raise InputError(
            f"The {ROLES[replays._role[bad[0]]]} row on {row_name(column, int(bad[0]))} has "
            f"{counted(loads[bad[0]], 'wrong belief')}, not {wanted[bad[0]]}. 1 must mean wrong."
        )


def _needed_patterns(replays: Replays) -> dict[int, BoolArray]:
    """By role, the patterns that the design plays in every episode."""
    count, roles = len(replays.beliefs), replays._role
    nothing = np.zeros((1, count), dtype=bool)
    needed = {PASSIVE: nothing, INFORMED: nothing}
    if replays.design == "pairs":
        for role, size in (SINGLE, 1), (PAIR, 2):
            sets = itertools.combinations(range(count), size)
            needed[role] = np.array([np.isin(range(count), s) for s in sets]).reshape(-1, count)
    elif replays.design == "full":
        if count > MAX_FULL_BELIEFS:
            raise InputError(f"A full design has at most {MAX_FULL_BELIEFS} beliefs; got {count}.")
        needed[FULL] = as_flags(np.arange(1, 1 << count), count)
    elif (lone := np.setdiff1d(replays._episode.codes, replays._episode.codes[roles == LOAD])).size:
        raise InputError(f"Episode {quoted(replays._episode.labels[lone[0]])} has no load row.")
    return needed


def _check_paired(replays: Replays) -> None:
    """Every episode needs each of the design's patterns, exactly once."""
    for role, patterns in _needed_patterns(replays).items():
        check_n_plays(len(patterns) * replays.n_episodes)
        which = pd.Index(pattern_keys(patterns.astype(bool))).get_indexer(replays._key)
        rows = (replays._role == role) & (which >= 0)
        found = np.zeros((len(patterns), replays.n_episodes), dtype=np.int32)
        np.add.at(found, (which[rows], replays._episode.codes[rows]), 1)
        for pattern, episode in np.argwhere(found != 1)[:1]:
            names = listing(itertools.compress(replays.beliefs, patterns[pattern]), 16)
            row = f"{ROLES[role]} row with {names} wrong" if names else f"{ROLES[role]} row"
            if not found[pattern].any():
                raise InputError(f"The replays have no {row}. Play every row of replay_plan.")
            raise InputError(
                f"Episode {quoted(replays._episode.labels[episode])} has "
                f"{found[pattern, episode] or 'no'} {row}, so the replays are not paired. Every "
                "episode needs each row of the plan once."
            )
