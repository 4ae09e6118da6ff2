"""What corrtom asks of a simulator, and running one with its promises checked."""

import math
import sys
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from numbers import Integral
from typing import Any, Protocol, runtime_checkable

import numpy as np
import pandas as pd

from corrtom._certify.answers import Answers, can_deploy
from corrtom._core import checks
from corrtom._core.exceptions import InputError
from corrtom._core.progress import progress
from corrtom._core.types import BoolArray, FloatArray, IntArray
from corrtom._core.wording import listing, number
from corrtom._intervals.limits import student_quantile
from corrtom._tables.columns import ROW_NAMES, folded
from corrtom._tables.labels import identifier

MAX_BELIEFS = 64
MAX_PLAYS = 20_000_000
RESERVED = ("episode", "role", "score")
# Chunks depend on the work alone, never on the workers, so that a resumed run finds its own.
_MOST_CHUNK_ROWS, _FEWEST_CHUNKS = 4096, 8
_REPEATED_ROWS = 8
_ALL_WRONG_EPISODES = 256


@runtime_checkable
class Simulator(Protocol):
    """A task that can be replayed with chosen beliefs wrong.

    An episode's number must fix all of its chance, so that two plays of it differ only by the
    beliefs. Higher scores are better.

    To be played with a module's own answers, it needs `truth(episodes)`, the true answers with a
    row per episode and a column per belief, and `deploy(episodes, answers)`, the scores of acting
    on such answers. It then needs no `play`.
    """

    @property
    def beliefs(self) -> Sequence[str]:
        """A name for each belief."""

    def play(self, episodes: IntArray, wrong: BoolArray) -> FloatArray:
        """Each episode's score when acting, with the beliefs in its row of `wrong` mistaken."""

    def passive(self, episodes: IntArray) -> FloatArray:
        """Each episode's score without acting on any belief."""


@dataclass(frozen=True)
class Runner:
    """A simulator with its two reference policies played on some episodes."""

    simulator: Any
    beliefs: tuple[str, ...]
    episodes: IntArray
    passive: FloatArray
    informed: FloatArray
    n_jobs: int | None
    # If a module's answers are known, they are deployed; else the simulator picks wrong values.
    answers: Answers | None = None

    @classmethod
    def empty(cls, simulator: Any, n_jobs: int | None, *, deploys: bool = False) -> "Runner":
        beliefs = beliefs_of(simulator, deploys=deploys)
        if n_jobs is not None and (not isinstance(n_jobs, Integral) or n_jobs == 0):
            raise InputError(f"n_jobs must be None, a count, or -1 for all cores; got {n_jobs!r}.")
        return cls(simulator, beliefs, np.empty(0, np.int64), np.empty(0), np.empty(0), n_jobs)

    @classmethod
    def checked(
        cls, simulator: Any, episodes: Any, n_jobs: int | None, answers: Answers | None = None
    ) -> "Runner":
        empty = cls.empty(simulator, n_jobs, deploys=answers is not None)
        runner = empty.extended(episode_numbers(episodes), answers)
        check_informed_is_better(runner.stakes)
        return runner

    def extended(self, episodes: IntArray, answers: Answers | None = None) -> "Runner":
        if self.answers and answers:
            answers = self.answers.joined(answers)
        runner = replace(self, episodes=np.append(self.episodes, episodes), answers=answers)
        passive = _scores(self.simulator, "passive", self.n_jobs, episodes)
        positions = np.arange(len(self.episodes), len(runner.episodes))
        informed = runner._acted(positions, np.zeros((len(episodes), len(self.beliefs)), bool))
        return replace(
            runner,
            passive=np.append(self.passive, passive),
            informed=np.append(self.informed, informed),
        )

    @property
    def stakes(self) -> FloatArray:
        return self.informed - self.passive

    def play(self, positions: IntArray, wrong: BoolArray) -> FloatArray:
        """Scores of the episodes at these positions. A row with no error needs no new play."""
        scores, erring = self.informed[positions], np.flatnonzero(wrong.any(axis=1))
        if erring.size:
            scores[erring] = self._acted(positions[erring], wrong[erring])
        return scores

    def _acted(self, positions: IntArray, wrong: BoolArray) -> FloatArray:
        episodes = self.episodes[positions]
        if self.answers is None:
            return _scores(self.simulator, "play", self.n_jobs, episodes, wrong)
        believed = self.answers.believed(positions, wrong)
        return _scores(self.simulator, "deploy", self.n_jobs, episodes, believed)

    def all_wrong(self) -> FloatArray:
        """Scores of the first episodes with every belief wrong."""
        count = min(_ALL_WRONG_EPISODES, len(self.episodes))
        return self.play(np.arange(count), np.ones((count, len(self.beliefs)), bool))

    def lowest_gain(self) -> float:
        """Over the passive policy, with every belief wrong: a guide to the worst that is possible."""
        scores = self.all_wrong()
        return float(np.min(scores - self.passive[: len(scores)]))


def beliefs_of(simulator: Any, *, deploys: bool = False) -> tuple[str, ...]:
    acting = (
        ["truth(episodes)", "deploy(episodes, answers)"] if deploys else ["play(episodes, wrong)"]
    )
    names = ["beliefs", *(call.partition("(")[0] for call in acting), "passive"]
    if lacking := [name for name in names if not hasattr(simulator, name)]:
        message = (
            f"A simulator needs beliefs, {', '.join(acting)} and passive(episodes); this "
            f"{type(simulator).__name__} lacks {listing(lacking)}."
        )
        if can_deploy(simulator) and lacking == ["play"]:
            message += " To play a module's answers, use certify with returns='answers'."
        raise InputError(message)
    if isinstance(simulator, type):
        raise InputError(f"Pass a simulator, such as {simulator.__name__}(), and not its class.")
    return belief_names(simulator.beliefs)


def belief_names(beliefs: Any) -> tuple[str, ...]:
    if isinstance(beliefs, str) or not hasattr(beliefs, "__len__"):
        raise InputError(f"beliefs must be a list of names; got {beliefs!r}.")
    checks.whole_number("The number of beliefs", len(beliefs), 1, MAX_BELIEFS)
    names = tuple(str(name).strip() for name in beliefs)
    if (repeated := pd.Series(map(identifier, names)).duplicated()).any():
        raise InputError(f"Two beliefs are called {names[repeated.argmax()]!r}.")
    if taken := [name for name in names if folded(name) in {*RESERVED, *ROW_NAMES}]:
        raise InputError(
            f"A belief cannot be called {taken[0]!r}: the table of replays needs that."
        )
    return names


def episode_numbers(episodes: Any) -> IntArray:
    if np.ndim(episodes) == 0:
        return np.arange(checks.whole_number("episodes", episodes, 1, MAX_PLAYS))
    numbers = np.array(episodes)
    if numbers.ndim != 1 or not numbers.size or numbers.dtype.kind not in "iu":
        raise InputError("episodes must be a count, or a list of whole episode numbers.")
    if (repeated := pd.Index(numbers).duplicated()).any():
        raise InputError(f"Episode {numbers[repeated][0]} is listed twice, and would count twice.")
    return numbers.astype(np.int64)


def check_n_plays(count: int) -> None:
    if count > MAX_PLAYS:
        raise InputError(
            f"That is {count:,} plays, and the limit is {MAX_PLAYS:,}. Use fewer episodes or patterns."
        )


def is_clearly_positive(values: FloatArray, less: FloatArray | None = None) -> bool:
    """Their mean, less that of an independent sample if one is given."""
    mean, margin = _mean_and_margin(values, less)
    return mean > margin


def check_informed_is_better(stakes: FloatArray, less: FloatArray | None = None) -> None:
    """Benefit is a share of the informed policy's gain, so that gain must be clear."""
    if not is_clearly_positive(stakes, less):
        mean, margin = map(number, _mean_and_margin(stakes, less))
        raise InputError(
            f"The informed policy is not clearly better than the passive one: it gains {mean}, give "
            f"or take {margin}, so benefit has no scale. Check that higher scores are better, or "
            "play more episodes."
        )


def n_calls(n_rows: int) -> int:
    """The scores that the simulator is asked for: these rows, and a few of them again."""
    return int(n_rows + min(n_rows, _REPEATED_ROWS))


def _mean_and_margin(values: FloatArray, less: FloatArray | None = None) -> tuple[float, float]:
    less = np.zeros(1) if less is None else less
    return float(values.mean() - less.mean()), math.hypot(_margin(values), _margin(less))


def _margin(values: FloatArray) -> float:
    count = len(values)
    if count == 1:
        return 0.0
    return float(student_quantile(count, 0.025) * values.std(ddof=1) / count**0.5)


def _scores(
    simulator: Any, method: str, n_jobs: int | None, episodes: IntArray, *beliefs: Any
) -> FloatArray:
    from joblib.parallel import delayed

    def task(rows: Any) -> Any:
        # Dask would send each argument to a worker on its own, and then move them to the task.
        arguments = [values[rows] for values in (episodes, *beliefs)]
        return delayed(partial(_called, simulator, method, *arguments))()

    size = min(_MOST_CHUNK_ROWS, max(256, -(-len(episodes) // _FEWEST_CHUNKS)))
    chunks = [slice(start, start + size) for start in range(0, len(episodes), size)]
    # A few rows again, in another order and company, show chance that the episode does not fix.
    again = np.unique(np.linspace(0, len(episodes) - 1, _REPEATED_ROWS).astype(int))[::-1]
    played = _workers(n_jobs)(map(task, [*chunks, again]))
    *parts, repeats = progress(played, "playing", len(chunks) + 1)
    scores = np.concatenate(parts)
    tolerance = 1e-6 * np.abs(scores).mean()
    if (differs := np.flatnonzero(np.abs(scores[again] - repeats) > tolerance)).size:
        row = again[differs[0]]
        raise InputError(
            f"The simulator is not repeatable: {method} scored "
            f"episode {episodes[row]} as {scores[row]:g} and then {repeats[differs[0]]:g}. Seed each "
            "episode's chance from its own number, as numpy.random.default_rng(episode) does."
        )
    return scores


def _workers(n_jobs: int | None) -> Any:
    from joblib.parallel import MultiprocessingBackend, Parallel, get_active_backend

    backend, configured = get_active_backend()
    if isinstance(backend, MultiprocessingBackend) and "jax" in sys.modules:
        # JAX hangs in a forked process, so these workers start afresh.
        return Parallel(n_jobs or configured, "loky", return_as="generator")
    return Parallel(n_jobs, return_as="generator" if backend.supports_return_generator else "list")


def _called(simulator: Any, name: str, episodes: IntArray, *beliefs: Any) -> FloatArray:
    returned = getattr(simulator, name)(*map(np.copy, (episodes, *beliefs)))
    try:
        scores = np.array(returned, dtype=float)
    except (TypeError, ValueError):
        raise InputError(f"The simulator's {name} must return numbers, one per episode.") from None
    if scores.shape != episodes.shape:
        raise InputError(
            f"The simulator's {name} must return one score per episode, of shape {episodes.shape}; "
            f"it returned shape {scores.shape}."
        )
    if (bad := np.flatnonzero(~np.isfinite(scores))).size:
        raise InputError(
            f"The simulator's {name} scored episode {episodes[bad[0]]} as {scores[bad[0]]}."
        )
    return scores
