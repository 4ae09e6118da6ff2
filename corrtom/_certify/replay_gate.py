"""A module's benefit from playing its own patterns of error, on a fixed set of episodes."""

import math
from typing import Any

import numpy as np

from corrtom._certify.answers import ERRORS_ONLY, guesses_values
from corrtom._certify.assumption import Direction, assumption_text, overturning_cost
from corrtom._certify.gains import Extremes, Gains, checked_worst, two_sample_intervals, unseen_text
from corrtom._certify.module_errors import ModuleErrors
from corrtom._certify.modules import module_output
from corrtom._certify.simulator import (
    Runner,
    Simulator,
    check_n_plays,
    episode_numbers,
)
from corrtom._core.conclusions import Conclusion
from corrtom._core.exceptions import InputError, unreliable
from corrtom._core.types import FloatArray, IntArray, Seed
from corrtom._core.wording import counted, facts_text, listing, number, paragraph
from corrtom._intervals.resampling import Intervals, Resampling, intervals
from corrtom._intervals.sums import Sums, Unseen
from corrtom._intervals.verdicts import MEANINGS, Decision, verdict_of

_DEFAULT_EPISODES = 250
_PLAYS_PER_EPISODE = 8


class ReplayGate(Decision):
    """The result of `replay_gate`."""

    _glance = """
        estimate conf_low conf_high verdict confidence_level n_resamples load paired n_episodes
        n_targets overturning_cost worst returns
    """

    load: float
    paired: bool
    n_episodes: int
    n_targets: int
    # As in `Gate`; NaN if paired.
    overturning_cost: float
    # As in `Certification`.
    worst: float
    returns: str
    _n_clusters: int
    _mean_gain: float

    def _meanings(self) -> list[str]:
        unpaired = [assumption_text(self.estimate)]
        assumed = [ERRORS_ONLY] * (self.returns == "errors") if self.paired else unpaired
        if self.verdict == "act":
            unseen = unseen_text(self.worst, self.n_episodes, self._n_clusters, self._mean_gain)
            return [Conclusion("replay_gate.act", MEANINGS["act"]), unseen, *assumed]
        if self.verdict == "defer":
            return [Conclusion("replay_gate.defer", MEANINGS["defer"]), *assumed]
        return [MEANINGS["undecided"]]

    def _text(self) -> list[str]:
        where = "each on its own episode" if self.paired else f"on {self.n_episodes:,} episodes"
        facts = self._facts() | {
            "module": f"{counted(self.n_targets, 'episode')}, {number(self.load)} errors in each",
            "replayed": where,
        }
        meaning = paragraph(" ".join(self._meanings()))
        return [f"Replay of a module's own {self.returns}", facts_text(facts), meaning]


def replay_gate(
    errors: Any,
    simulator: Simulator,
    *,
    episodes: Any = _DEFAULT_EPISODES,
    paired: bool = False,
    n_jobs: int | None = None,
    n_resamples: int = 2000,
    confidence_level: float = 0.95,
    rng: Seed = None,
    worst: float | None = None,
) -> ReplayGate:
    """A module's benefit from playing its own patterns of error, so that no order is dropped.

    Each row of `errors` is played on several of the `episodes`, drawn at random. Like `gate`, that
    assumes that the module's errors cost what errors placed at random do.

    Parameters
    ----------
    errors
        As for `gate`.
    paired
        Play each row on its own episode, which assumes no such thing. A table's targets are its
        episodes, and a list of `episodes` picks among them. For an array, or a table whose targets
        are only row numbers, `episodes` lists each row's episode. Given a bundled module's whole
        output, it plays the module's own answers.
    worst
        The lowest score that an episode could have. Without it, the verdict assumes that no
        disaster is far worse than those in the plays.

    Returns
    -------
    ReplayGate
        `estimate`, `conf_low`, `conf_high` and `verdict`. Unless paired, the verdict is withheld
        if the table's truths show an imbalance of misses and false alarms that could overturn it.
    """
    settings = Resampling.checked(n_resamples, confidence_level, rng)
    module = module_output(errors, simulator, None if paired else "errors")
    notes, bound = module.notes, checked_worst(worst)
    if paired:
        notes += _pairing_notes(module, episodes)
        module, episodes = _paired(module, episodes)
    runner = Runner.checked(simulator, episodes, n_jobs, module.answers)
    limits = (_own if paired else _crossed)(module, runner, bound, settings)
    estimate, low, high = limits.fields().values()
    objection = module.value_objection(guesses_values(simulator))
    if not paired and not objection:
        objection = Direction.of(module, runner.beliefs, settings.tail).objection(low, high)
    return ReplayGate(
        **limits.fields(),
        verdict="undecided" if objection else verdict_of(low, high),
        load=module.load,
        paired=bool(paired),
        n_episodes=len(runner.episodes),
        n_targets=len(module.wrong),
        overturning_cost=math.nan if paired else overturning_cost(estimate),
        worst=math.nan if bound is None else bound,
        returns="answers" if module.answers else "errors",
        _n_clusters=module.n_clusters if paired else len(runner.episodes),
        _mean_gain=estimate * float(runner.stakes.mean()),
        **settings.fields(),
        notes=(*notes, *limits.notes, *([unreliable(objection)] if objection else [])),
    )


def _pairing_notes(module: ModuleErrors, episodes: Any) -> tuple[str, ...]:
    """A count of episodes cannot say which row is which."""
    if np.ndim(episodes) > 0:
        return ()
    count, n_rows = len(episode_numbers(episodes)), len(module.wrong)
    is_default = count == _DEFAULT_EPISODES
    if module.is_bare and (is_default or count != n_rows):
        message = (
            f"The array does not say which episodes its rows are, so they were played as 0 to "
            f"{n_rows - 1:,}. If they are others, the result is not paired. List them in episodes=."
        )
        return (unreliable(message),)
    if not is_default and count != n_rows:
        message = (
            f"The table's own {counted(n_rows, 'episode')} were played, and not {count:,}. To play "
            "some of them, list their numbers in episodes=."
        )
        return (unreliable(message),)
    return ()


def _paired(module: ModuleErrors, episodes: Any) -> tuple[ModuleErrors, IntArray]:
    """The rows to play, and the episode of each."""
    targets = module.episode_numbers("paired=True")
    if np.ndim(episodes) == 0:
        return module, targets
    listed = episode_numbers(episodes)
    rows = module.episodes.get_indexer(listed)
    are_row_numbers = np.array_equal(targets, np.arange(len(targets)))
    if module.is_bare or (are_row_numbers and rows.min() < 0):
        if len(listed) != len(targets):
            raise InputError(f"{len(listed):,} episodes cannot pair with {len(targets):,} rows.")
        return module, listed
    if rows.min() < 0:
        raise InputError(
            f"With paired=True the table's targets are the episodes, and it has no target "
            f"{listing(listed[rows < 0], 3)}. List only its own, or leave episodes= out."
        )
    if are_row_numbers and len(listed) == len(targets) and not np.array_equal(listed, targets):
        raise InputError(
            "episodes= lists the table's own targets in another order, so a row could be either "
            "episode. Leave it out to go by the targets, or pass an array to go by the list."
        )
    return module.take(rows), listed


def _own(
    module: ModuleErrors, runner: Runner, worst: float | None, settings: Resampling
) -> Intervals:
    positions = np.arange(len(module.wrong))
    scores = runner.play(positions, module.wrong)
    extremes = _extremes(runner, positions, scores, runner.all_wrong(), worst)
    gains = Gains(scores - runner.passive, runner.stakes, module.clusters)
    return intervals(gains.sums(extremes.lowest, is_bound=extremes.is_bound), settings)


def _crossed(
    module: ModuleErrors, runner: Runner, worst: float | None, settings: Resampling
) -> Intervals:
    """Rows and episodes are both samples, and each play has one of each."""
    all_wrong, stakes = runner.all_wrong(), runner.stakes
    worst_loss = np.mean(all_wrong - runner.informed[: len(all_wrong)])
    position, scores = _crossed_plays(module, runner, settings.rng)
    losses = (scores - runner.informed[position]).reshape(len(module.wrong), -1)
    mean, extremes = losses.mean(), _extremes(runner, position, scores, all_wrong, worst)
    by_row = Sums.by_cluster(
        module.clusters,
        {"loss": losses.mean(axis=1)},
        lambda t: [t.loss / t.n],
        Unseen(module.design_effect, loss=[0, worst_loss]),
    )
    by_episode = Sums.by_cluster(
        None,
        {"excess": _influence(position, losses, stakes), "stake": stakes},
        lambda t: [t.excess / t.n, t.stake / t.n],
        *extremes.unseen(stakes, module.n_clusters, mean),
    )

    def benefit(loss: FloatArray, episodes: FloatArray) -> FloatArray:
        influence, stake = episodes[:, :1], episodes[:, 1:]
        return 1 + mean / stakes.mean() + (loss - mean + influence) / stake

    return two_sample_intervals(by_row, by_episode, benefit, settings)


def _extremes(
    runner: Runner,
    positions: IntArray,
    scores: FloatArray,
    all_wrong: FloatArray,
    worst: float | None,
) -> Extremes:
    """Over these plays, the informed ones, and those with every belief wrong."""
    positions = np.r_[positions, : len(runner.informed), : len(all_wrong)]
    return Extremes.of(np.r_[scores, runner.informed, all_wrong], positions, runner.passive, worst)


def _crossed_plays(
    module: ModuleErrors, runner: Runner, rng: np.random.Generator
) -> tuple[IntArray, FloatArray]:
    """Each play's episode and score. Every row is played as often, and its plays come together."""
    n_rows, n_episodes = len(module.wrong), len(runner.episodes)
    rounds = math.ceil(_PLAYS_PER_EPISODE * n_episodes / n_rows)
    check_n_plays(rounds * n_rows)
    position = rng.permutation(np.resize(rng.permutation(n_episodes), rounds * n_rows))
    return position, runner.play(position, np.repeat(module.wrong, rounds, axis=0))


def _influence(position: IntArray, losses: FloatArray, stakes: FloatArray) -> FloatArray:
    """Each episode's influence on loss over stake, in units of score."""
    n_episodes, mean = len(stakes), losses.mean()
    on_loss = np.bincount(position, losses.ravel() - mean) * n_episodes / losses.size
    influence = on_loss - mean / stakes.mean() * (stakes - stakes.mean())
    # Each play's own noise shows in both its row and its episode, and must count only once.
    between, own = np.mean(influence**2) / n_episodes, losses.var() / losses.size
    return influence * (math.sqrt(max(0, 1 - own / between)) if between > 0 else 0)
