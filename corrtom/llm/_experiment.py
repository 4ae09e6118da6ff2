"""The paper's experiment: prompts that ask for beliefs, and teams made of the replies."""

import json
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from corrtom._certify.simulator import episode_numbers
from corrtom._core import checks
from corrtom._core.exceptions import InputError
from corrtom._core.types import Columns, IntArray
from corrtom._core.wording import listing, quoted
from corrtom._tables import views
from corrtom._tables.columns import name_list
from corrtom._theory.patterns import members
from corrtom.llm._answers import choice_schema
from corrtom.sims import Assignment, Hanabi, ModuleOutput
from corrtom.sims._domain import NO_BELIEF
from corrtom.sims.hanabi._table import COLOUR, DISCARD, NO_MOVE, PLAY, PLAYERS, parts_of

KINDS = ("clone", "public", "mixed", "half-swapped")
_COLOURS = ("red", "yellow", "green", "white", "blue")
_HANABI = """\
Four players are playing Hanabi with four cards each. A hand's slots run from 1 (oldest) to 4 \
(newest); when a card leaves, the newer ones move down and a new card takes slot 4.

Each player privately reads the hints they receive in one of two conventions:
A: a {0} hint means "play the newest card touched", and a {1} hint means "keep these cards".
B: a {1} hint means "play the newest card touched", and a {0} hint means "keep these cards".

A player who has been told to play a card, or knows one to be playable, plays it on their next turn. \
Those who give hints do not know anyone's convention.

The game so far:
{2}

Which convention does each player use? Reply with a JSON object that gives "A" or "B" for each of \
player_0, player_1, player_2 and player_3."""
_ASSIGNMENT = """\
Each of twelve workers follows one hidden rule. The rules, named by type and number, are {0}. Left \
alone, a worker picks at random a task of their own type. The task named like their rule satisfies \
them about twice as much as the type's other tasks, but reports of satisfaction are noisy.

One round in which all chose for themselves:
{1}

Which rule does each worker follow? Reply with a JSON object that gives a rule for each of worker_0 \
to worker_11."""


def hanabi_prompts(episodes: Any = 250, *, rounds: int = 2, swapped: bool = False) -> pd.DataFrame:
    """For `run`: each game's public opening, with both dialects described.

    Parameters
    ----------
    episodes
        How many games.
    rounds
        The rounds of the opening.
    swapped
        Exchange the dialects' definitions under their labels; `team` undoes that.

    Returns
    -------
    A frame with `target` (the game's number), `prompt`, `rounds` and `swapped`.

    References
    ----------
    The paper, section 6.3. Its prompts are not public, so the wording is ours.
    """
    numbers = episode_numbers(episodes)
    kinds = ("rank", "colour") if swapped else ("colour", "rank")
    transcripts = ("\n".join(_turns(log)) for log in _openings(numbers, rounds))
    prompts = [_HANABI.format(*kinds, transcript) for transcript in transcripts]
    return pd.DataFrame(
        {"target": numbers, "prompt": prompts, "rounds": rounds, "swapped": bool(swapped)}
    )


def hinted(episodes: Any = 250, *, rounds: int = 2) -> pd.DataFrame:
    """Which teammates got a hint in the opening, the only evidence of a dialect.

    Parameters
    ----------
    episodes, rounds
        As in `hanabi_prompts`.

    Returns
    -------
    A frame with a row per `episode` and `teammate`, and the flag `hinted`.
    """
    numbers = episode_numbers(episodes)
    receivers = [
        {receiver for kind, receiver, _ in map(parts_of, log[:, 0]) if 0 <= kind < PLAY}
        for log in _openings(numbers, rounds)
    ]
    rows = [
        (e, p, p in seen)
        for e, seen in zip(numbers, receivers, strict=True)
        for p in range(PLAYERS)
    ]
    return pd.DataFrame(rows, columns=["episode", "teammate", "hinted"])


def assignment_prompts(episodes: Any = 300) -> pd.DataFrame:
    """For `run`: each episode's snapshot of one passive round.

    Parameters
    ----------
    episodes
        How many to describe.

    Returns
    -------
    A frame with `target` (the episode's number) and `prompt`.

    References
    ----------
    The paper, section 6.3. Its prompts are not public, so the wording is ours.
    """
    numbers = episode_numbers(episodes)
    workers = Assignment()
    prompts = [_ASSIGNMENT.format(", ".join(workers.labels), x) for x in workers.snapshots(numbers)]
    return pd.DataFrame({"target": numbers, "prompt": prompts})


def answer_schema(simulator: Hanabi | Assignment) -> dict[str, Any]:
    """The `schema` to run that simulator's prompts with.

    Parameters
    ----------
    simulator
        A `Hanabi` or an `Assignment`.

    Returns
    -------
    A JSON schema that asks for one label for each teammate.
    """
    return choice_schema(_teammate_names(simulator), simulator.labels)


def team(
    replies: pd.DataFrame, simulator: Hanabi | Assignment, models: Columns, *, kind: str = "clone"
) -> ModuleOutput:
    """A team's beliefs, from the result of `run` on the paper's prompts.

    Parameters
    ----------
    replies
        The result of `run`.
    simulator
        The one that the prompts describe.
    models
        Those whose replies to use.
    kind
        In Hanabi, "clone" gives observer i sample i of one model, "public" gives them all its first
        sample, "mixed" shares the models among them, and "half-swapped" is a clone team whose last
        two read the swapped prompts (concatenate both runs). In task assignment one sample labels
        every worker, and "mixed" shares the workers among the models.

    Returns
    -------
    A `ModuleOutput`. A member with no answer defers in `answers`. `errors` has the complete episodes,
    and counts the rest in its remarks.

    References
    ----------
    The paper, section 6.3 and Table 2.
    """
    teammates = _teammate_names(simulator)
    names = name_list(models)
    _check(replies, simulator, names, kind)
    rows = replies if "swapped" in replies else replies.assign(swapped=False)
    episodes = rows.target.unique()
    samples = _samples(simulator, names, kind, bool(rows.swapped.all()))
    labels = {s: _labels(rows, *s).reindex(episodes, columns=teammates) for s in set(samples)}
    columns = [labels[s][teammates[t]] for s, t in zip(samples, simulator.blocks, strict=True)]
    output = simulator.scored(episodes, np.column_stack(columns))
    is_complete = output.answers.notna().all(axis=1).to_numpy()
    if not is_complete.any():
        raise InputError("No episode has an answer from every member of the team.")
    complete = simulator.scored(episodes[is_complete], output.answers).errors
    remarks = {"episodes left out for want of a member's answer": np.sum(~is_complete)}
    return replace(output, errors=views.with_remarks(complete, remarks))


def _check(replies: pd.DataFrame, simulator: Any, names: list[str], kind: str) -> None:
    if (checks.one_of("kind", kind, KINDS) == "mixed") != (len(names) > 1) or not names:
        raise InputError(
            f"A mixed team takes several models, and any other kind one; got {len(names)}."
        )
    if absent := {"target", "model", "reader", "answer"} - set(getattr(replies, "columns", ())):
        raise InputError(f"replies must be the result of run; it has no {listing(sorted(absent))}.")
    if "rounds" in replies and set(replies.rounds) != {getattr(simulator, "rounds", None)}:
        raise InputError(
            f"The prompts showed {replies.rounds.iloc[0]} rounds of Hanabi, unlike {simulator}."
        )


def _samples(
    simulator: Any, models: list[str], kind: str, is_swapped: bool
) -> list[tuple[str, int, bool]]:
    """For each belief, the model, the sample, and whether it read the swapped prompt."""
    if isinstance(simulator, Assignment):
        if kind == "half-swapped":
            raise InputError("Only Hanabi has swapped prompts.")
        return [(models[worker % len(models)], 0, False) for worker in simulator.blocks]
    return [
        (
            models[observer % len(models)],
            0 if kind == "public" else observer // len(models),
            observer >= 2 if kind == "half-swapped" else is_swapped,
        )
        for observer in simulator.observers
    ]


def _labels(rows: pd.DataFrame, model: str, sample: int, swapped: bool) -> pd.DataFrame:
    own = rows[(rows.model == model) & (rows.reader == sample) & (rows.swapped == swapped)]
    if own.empty or own.target.duplicated().any():
        prompts = " on the swapped prompts" if swapped else ""
        raise InputError(
            f"The team needs one sample {sample} of {quoted(model)}{prompts} "
            f"for each episode. The replies have {rows.reader.max() + 1} samples of "
            f"{listing(rows.model.unique())}."
        )
    own = own.dropna(subset="answer")
    try:
        labels = pd.DataFrame(
            [dict(json.loads(text)) for text in own.answer], own.target, dtype=object
        )
    except (ValueError, TypeError):
        raise InputError(
            "The answers are not JSON objects. Run with schema=answer_schema(...)."
        ) from None
    return labels.replace({"A": "B", "B": "A"}) if swapped else labels


def _teammate_names(simulator: Any) -> list[str]:
    if not isinstance(simulator, Hanabi | Assignment):
        raise InputError(
            f"The prompts are for Hanabi and Assignment; got {type(simulator).__name__}."
        )
    noun = "player" if isinstance(simulator, Hanabi) else "worker"
    return [f"{noun}_{teammate}" for teammate in sorted(set(simulator.blocks))]


def _openings(episodes: IntArray, rounds: int) -> IntArray:
    game = Hanabi(lives=5, rounds=rounds)
    _, logs = game._moves(episodes, np.full((len(episodes), len(game.beliefs)), NO_BELIEF))
    return logs[:, : rounds * PLAYERS]


def _turns(log: IntArray) -> Iterator[str]:
    fireworks = [0] * len(_COLOURS)
    for turn, (move, shown) in enumerate(log[log[:, 0] != NO_MOVE].tolist()):
        kind, receiver, value = parts_of(move)
        if kind < PLAY:
            hint = (
                f"colour hint ({_COLOURS[value]})" if kind == COLOUR else f"rank hint ({value + 1})"
            )
            slots = ", ".join(str(slot + 1) for slot in members(shown))
            action = f"gives player_{receiver} a {hint}, touching slots: {slots}"
        else:
            colour, rank = divmod(shown, 5)
            fits = kind == PLAY and fireworks[colour] == rank
            fireworks[colour] += fits
            verb = "discards" if kind == DISCARD else "plays" if fits else "misplays"
            action = f"{verb} slot {value + 1}, a {_COLOURS[colour]} {rank + 1}"
        yield f"{turn + 1}. player_{turn % PLAYERS} {action}."
