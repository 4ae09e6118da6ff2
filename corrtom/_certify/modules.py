"""A module as `certify` takes it: a supply of episodes, and its errors or answers on them."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from corrtom._certify.answers import Answers, can_deploy
from corrtom._certify.module_errors import ModuleErrors, belief_positions, is_bundled
from corrtom._certify.simulator import beliefs_of, episode_numbers
from corrtom._core.exceptions import InputError
from corrtom._core.types import BoolArray, IntArray
from corrtom._core.wording import counted, quoted
from corrtom._tables.table import ErrorTable


@dataclass(frozen=True)
class Module:
    """The episodes within the budget, in the order of play, with each cluster's together."""

    episodes: IntArray
    clusters: IntArray
    # What it gives on a slice of the episodes.
    output_on: Callable[[slice], ModuleErrors]
    notes: tuple[str, ...] = ()

    @classmethod
    def checked(
        cls, module: Any, simulator: Any, returns: str | None, budget: int, rng: np.random.Generator
    ) -> "Module":
        if callable(module):
            episodes: IntArray = np.arange(budget)
            return cls(
                episodes, episodes, lambda rows: _called(module, episodes[rows], simulator, returns)
            )
        if isinstance(module, np.ndarray | list | tuple) and returns != "answers":
            raise InputError(
                "An array does not say which episodes its rows are. Pass a function from episode "
                "numbers to errors, or from_wide(pandas.DataFrame(array, episodes), values='error')."
            )
        table = _shuffled(module_output(module, simulator, returns), budget, rng)
        episodes, positions = table.episode_numbers("certify"), np.arange(len(table.wrong))
        return cls(episodes, table.clusters, lambda rows: table.take(positions[rows]), table.notes)

    @property
    def n_clusters(self) -> int:
        return int(self.clusters[-1]) + 1

    def n_episodes_in(self, n_clusters: int) -> int:
        return int(np.searchsorted(self.clusters, n_clusters))


def _shuffled(table: ModuleErrors, budget: int, rng: np.random.Generator) -> ModuleErrors:
    """Whole clusters in a random order, since a table's first rows need not be like the rest."""
    table = table.take(np.argsort(table.episode_numbers("certify")))
    place = rng.permutation(table.n_clusters)[table.clusters]
    ends = np.cumsum(np.bincount(place))
    if ends[0] > budget:
        raise InputError(f"max_episodes is {budget:,}, and one cluster has {ends[0]:,} episodes.")
    return table.take(np.argsort(place, kind="stable")[: ends[ends <= budget][-1]])


def _called(module: Any, episodes: IntArray, simulator: Any, returns: str | None) -> ModuleErrors:
    returned = module(episodes.copy())
    if _has_answers_to_play(returned, simulator, returns):
        return _answered(
            returned.answers if is_bundled(returned) else returned, episodes, simulator
        )
    beliefs = beliefs_of(simulator)
    if is_bundled(returned) or isinstance(returned, ErrorTable):
        table = ModuleErrors.checked(returned, beliefs)
        return table.take(_rows_of(episodes, table.episodes))
    wrong = _flags(_in_order(returned, episodes, beliefs), episodes, beliefs)
    return ModuleErrors(wrong, pd.Index(episodes), np.arange(len(wrong)), None, is_bare=True)


def _answered(given: Any, episodes: IntArray, simulator: Any) -> ModuleErrors:
    beliefs, count = beliefs_of(simulator, deploys=True), len(episodes)
    given, truth = (
        _in_order(x, episodes, beliefs) for x in (given, simulator.truth(episodes.copy()))
    )
    answers = Answers.checked(given, truth, (count, len(beliefs)))
    return ModuleErrors(
        answers.wrong, pd.Index(episodes), np.arange(count), None, False, answers=answers
    )


def _has_answers_to_play(output: Any, simulator: Any, returns: str | None) -> bool:
    return returns == "answers" if returns else is_bundled(output) and can_deploy(simulator)


def module_output(output: Any, simulator: Any, returns: str | None) -> ModuleErrors:
    """From a table of errors, or a frame of answers whose index holds the episodes."""
    if not _has_answers_to_play(output, simulator, returns):
        return ModuleErrors.checked(output, beliefs_of(simulator))
    frame = output.answers if is_bundled(output) else output
    if not isinstance(frame, pd.DataFrame):
        raise InputError(
            "Answers must come from a function of episode numbers, or in a frame with the episodes "
            f"as its index and a column per belief; got {type(frame).__name__}."
        )
    return _answered(frame, episode_numbers(frame.index), simulator)


def _in_order(cells: Any, episodes: IntArray, beliefs: tuple[str, ...]) -> Any:
    """A frame lined up by its beliefs and, if its index holds them, its episodes; else unchanged."""
    if not isinstance(cells, pd.DataFrame):
        return cells
    cells = cells.iloc[:, np.argsort(belief_positions(cells.columns, beliefs))]
    is_indexed = cells.index.name == "episode" or set(cells.index) == set(episodes)
    return cells.iloc[_rows_of(episodes, cells.index)] if is_indexed else cells


def _rows_of(episodes: IntArray, answered: pd.Index) -> IntArray:
    if answered.has_duplicates:
        twice = answered[answered.duplicated()][0]
        raise InputError(f"The module returned episode {quoted(twice)} twice.")
    rows = answered.get_indexer(episodes)
    if rows.min() < 0:
        raise InputError(f"The module returned no row for episode {episodes[rows < 0][0]}.")
    return rows


def _flags(returned: Any, episodes: IntArray, beliefs: tuple[str, ...]) -> BoolArray:
    shape = len(episodes), len(beliefs)
    wanted = f"The module must return its errors, with 1 or True for wrong, in shape {shape}"
    try:
        values = np.array(returned, dtype=float)
    except (TypeError, ValueError) as error:
        raise InputError(
            f"{wanted}; it returned something else ({error}). For labels, pass returns='answers'."
        ) from None
    if values.shape != shape:
        raise InputError(
            f"{wanted}: a row for each of {counted(shape[0], 'episode')} and a column per belief. "
            f"It returned {'None' if returned is None else f'shape {values.shape}'}."
        )
    for row, column in np.argwhere((values != 0) & (values != 1))[:1]:
        raise InputError(
            f"{wanted}; it returned {values[row, column]:g} for {quoted(beliefs[column])} in episode "
            f"{episodes[row]}. Compare its answers with the truth, or pass returns='answers'."
        )
    return values == 1
