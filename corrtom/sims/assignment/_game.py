"""Task assignment as a simulator, and modules that read its snapshots."""

import functools
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import special

from corrtom._certify.simulator import episode_numbers
from corrtom._core import checks
from corrtom._core.exceptions import InputError
from corrtom._core.extras import required
from corrtom._core.types import FloatArray, IntArray
from corrtom.sims._domain import NO_BELIEF, Domain, ModuleOutput, episode_list, seeds, uniforms
from corrtom.sims.assignment._compiled import play_episodes
from corrtom.sims.assignment._rules import IDLE, LABELS, ROUNDS, TYPE_OF, WORKERS, Features

_RULES, _ROUNDS, _WRONG, _SNAPSHOT, _REPORTS, _SURROGATE = range(10, 16)
_BATCH = 256
_REPORT_NOISE = 0.6
_SAME_TYPE = TYPE_OF[:, None] == TYPE_OF
_KINDS = {"uniform": _SAME_TYPE | True, "within": _SAME_TYPE, "across": ~_SAME_TYPE}


@dataclass(frozen=True)
class Assignment(Domain):
    """A coordinator assigns twelve workers in turn, by what it believes their hidden rules are.

    Left alone, a worker picks some task of its own type, which is good but not best. A task of the
    wrong type wastes the assignment, and ejects the worker for up to as long again as `harm` goes
    from 0 to 1.

    Parameters
    ----------
    error_kind
        Where a wrong belief falls: "uniform", "within" the true type, "across" types, or as in a
        10 x 10 confusion matrix with a row for each true rule.
    self_organisation, welfare_decay, social_needs
        Features that `knee_factorial` switches off.

    Examples
    --------
    >>> import corrtom as ct
    >>> team = ct.sims.Assignment(harm=1, error_kind="within")
    >>> bool(ct.benefit_curve(team, [0.5], episodes=200, rng=0).curve.conf_low[0] > 0)
    True
    """

    harm: float = 0.5
    error_kind: Any = "uniform"
    self_organisation: bool = True
    welfare_decay: bool = True
    social_needs: bool = True

    beliefs = tuple(f"worker_{seat}" for seat in range(WORKERS))
    blocks = tuple(range(WORKERS))
    observers = (0,) * WORKERS
    labels = LABELS

    def __post_init__(self) -> None:
        checks.finite_number("harm", self.harm, 0, 1)
        if isinstance(self.error_kind, str):
            checks.one_of("error_kind", self.error_kind, list(_KINDS))
        else:
            rows = _checked_confusion("error_kind", self.error_kind).tolist()
            object.__setattr__(self, "error_kind", tuple(map(tuple, rows)))

    def module(self, episodes: Any = 300, *, snapshots: int = 1000) -> ModuleOutput:
        """The labels of a logistic classifier, trained on that many other episodes' snapshots."""
        numbers = episode_numbers(episodes)
        classifier = _trained(checks.whole_number("snapshots", snapshots, 1, 100_000))
        return self._output(numbers, classifier.predict(_features(numbers)).reshape(-1, WORKERS))

    def snapshots(self, episodes: Any) -> list[str]:
        """Each episode's one passive round, as text for a language model."""
        return [
            "\n".join(
                f"{name}: chose task {LABELS[task]}, reported satisfaction {report:.2f}"
                for name, task, report in zip(self.beliefs, *snapshot, strict=True)
            )
            for snapshot in zip(*_snapshots(episode_list(episodes)), strict=True)
        ]

    def confusion(self, episodes: Any, answers: Any) -> FloatArray:
        """For each true rule, the share of its answers that gave each label."""
        numbers, counts = episode_list(episodes), np.zeros((len(LABELS), len(LABELS)))
        truth, codes = self._true_codes(numbers), self._codes(numbers, answers)
        np.add.at(counts, (truth[codes != NO_BELIEF], codes[codes != NO_BELIEF]), 1)
        if (unseen := np.flatnonzero(counts.sum(axis=1) == 0)).size:
            raise InputError(f"No worker with the rule {LABELS[unseen[0]]} has an answer.")
        return counts / counts.sum(axis=1, keepdims=True)

    def surrogate(self, episodes: Any, confusion: Any) -> ModuleOutput:
        """A module that draws each label independently, from the true rule's row of `confusion`."""
        numbers, shares = episode_numbers(episodes), _checked_confusion("confusion", confusion)
        chance = uniforms(numbers, _SURROGATE, WORKERS)
        return self._output(numbers, _drawn(shares, self._true_codes(numbers), chance))

    def _true_codes(self, episodes: IntArray) -> IntArray:
        return (len(LABELS) * uniforms(episodes, _RULES, WORKERS)).astype(np.int64)

    def _wrong_codes(self, episodes: IntArray, truth: IntArray) -> IntArray:
        is_named, is_wrong = isinstance(self.error_kind, str), ~np.eye(len(LABELS), dtype=bool)
        shares = is_wrong * np.array(
            _KINDS[self.error_kind] if is_named else self.error_kind, float
        )
        # A rule that the module never mistakes still needs a wrong value to replay.
        shares = np.where(shares.any(axis=1, keepdims=True), shares, is_wrong)
        return _drawn(shares, truth, uniforms(episodes, _WRONG, WORKERS))

    @property
    def _features(self) -> Features:
        switches = self.self_organisation, self.welfare_decay, self.social_needs
        return Features(float(self.harm), *map(bool, switches))

    def _chance(self, episodes: IntArray) -> Any:
        return seeds(episodes, _ROUNDS, ROUNDS)

    def _scores(self, episodes: IntArray, codes: IntArray) -> FloatArray:
        scores, beliefs = np.empty(len(episodes)), np.ascontiguousarray(codes, dtype=np.int64)
        for start in range(0, len(episodes), _BATCH):
            rows = slice(start, start + _BATCH)
            truth, chance = self._true_codes(episodes[rows]), self._chance(episodes[rows])
            scores[rows] = play_episodes(truth, beliefs[rows], chance, self._features)[0]
        return scores


def _checked_confusion(name: str, given: Any) -> FloatArray:
    size = len(LABELS)
    if np.ndim(np.array(given, dtype=object)) != 2 or np.shape(given) != (size, size):
        raise InputError(f"{name} must be a {size} x {size} confusion matrix, a row per true rule.")
    shares = checks.probabilities(f"The confusion matrix {name}", np.ravel(given)).reshape(
        size, size
    )
    if (off := np.flatnonzero(np.abs(shares.sum(axis=1) - 1) > 1e-6)).size:
        raise InputError(
            f"Each row of the confusion matrix {name} must sum to 1; row {off[0]} sums to "
            f"{shares[off[0]].sum():g}."
        )
    return shares


def _drawn(shares: FloatArray, truth: IntArray, chance: FloatArray) -> IntArray:
    edges = np.cumsum(shares, axis=1)
    return (chance[..., None] >= (edges / edges[:, -1:])[truth]).sum(axis=-1)


def _snapshots(episodes: IntArray) -> tuple[IntArray, FloatArray]:
    """The task that each worker chose in one passive round, and a noisy report of how it felt."""
    team = Assignment()
    truth, chance = team._true_codes(episodes), seeds(episodes, _SNAPSHOT, 1)
    _, tasks, felt = play_episodes(truth, np.full_like(truth, IDLE), chance, team._features)
    noise = special.ndtri(uniforms(episodes, _REPORTS, WORKERS))
    return tasks, np.round(felt + _REPORT_NOISE * noise, 2)


def _features(episodes: IntArray) -> FloatArray:
    tasks, reports = _snapshots(episodes)
    tasks, reports = tasks.ravel(), reports.ravel()
    chosen, kind = np.eye(len(LABELS))[tasks], np.eye(TYPE_OF.max() + 1)[TYPE_OF[tasks]]
    return np.hstack([kind, chosen, chosen * reports[:, None]])


@functools.lru_cache(maxsize=16)
def _trained(n_snapshots: int) -> Any:
    # Negative episode numbers keep the training data apart from those that users count up from 0.
    episodes = -1 - np.arange(n_snapshots)
    model = required("sklearn.linear_model", "sims").LogisticRegression(max_iter=1000)
    return model.fit(_features(episodes), Assignment()._true_codes(episodes).ravel())
