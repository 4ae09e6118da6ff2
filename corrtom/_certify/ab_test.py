"""The benefit of a deployment, from its own scores."""

import math
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import special

from corrtom._certify.gains import (
    Gains,
    check_worst_is_lowest,
    checked_worst,
    unseen_text,
    whole_cluster,
)
from corrtom._certify.simulator import check_informed_is_better, is_clearly_positive
from corrtom._core import checks
from corrtom._core.conclusions import Conclusion
from corrtom._core.exceptions import InputError, undefined
from corrtom._core.types import FloatArray, IntArray, Seed
from corrtom._core.wording import estimate_text, facts_text, number, paragraph, sample_text
from corrtom._intervals.resampling import (
    Intervals,
    Resampling,
    design_effect,
    effective_clusters,
    intervals,
)
from corrtom._intervals.sums import Sums, Totals, Unseen
from corrtom._intervals.verdicts import MEANINGS, Decision, verdict_of
from corrtom._tables.build import complete_labels

# The confidence sequence is tightest near eight times this many episodes, and changes slowly.
_MIXTURE_EPISODES = 40
_ARMS = ("the deployment", "the passive policy", "the informed policy")


class AbTest(Decision):
    """The result of `ab_test`."""

    _glance = """
        estimate conf_low conf_high verdict confidence_level n_resamples safety_bound safe
        n_episodes n_clusters worst sequential paired n_passive scaled
    """

    # The one-sided lower limit, and whether it is above zero.
    safety_bound: float
    safe: bool
    n_episodes: int
    n_clusters: int
    # NaN if it was not given.
    worst: float
    sequential: bool
    paired: bool
    # Unpaired, `n_episodes` and `n_clusters` are the deployment's, and this counts the other arm.
    n_passive: int
    # Whether the estimate is a benefit; if not, it is in the scores' own units.
    scaled: bool
    _mean_gain: float

    def _meanings(self) -> list[str]:
        if self.verdict == "act":
            unseen = unseen_text(self.worst, self.n_episodes, self.n_clusters, self._mean_gain)
            return [Conclusion("ab_test.act", MEANINGS["act"]), unseen]
        if self.verdict == "defer":
            return [Conclusion("ab_test.defer", MEANINGS["defer"])]
        return [MEANINGS["undecided"]]

    def _text(self) -> list[str]:
        gain = {"verdict": self.verdict, "gain": f"{estimate_text(self)}, in the scores' units"}
        episodes = sample_text(self.n_episodes, self.n_clusters)
        facts = (self._facts() if self.scaled else gain) | {
            "safety test": f"{'passed' if self.safe else 'not passed'}: the one-sided lower limit "
            f"is {number(self.safety_bound)}",
            "episodes": episodes
            if self.paired
            else f"{episodes} acting, {self.n_passive:,} passive",
            "looks": "as many as you like" if self.sequential else "one; for more, sequential=True",
        }
        title = f"{'Paired' if self.paired else 'Two-arm'} A/B test of a deployment"
        return [title, facts_text(facts), paragraph(" ".join(self._meanings()))]


def ab_test(
    scores: Any,
    passive: Any,
    informed: Any = None,
    *,
    cluster: Any = None,
    n_resamples: int = 2000,
    confidence_level: float = 0.95,
    rng: Seed = None,
    worst: float | None = None,
    sequential: bool = False,
    paired: bool = True,
) -> AbTest:
    """A deployment's measured benefit, from its scores and those of not acting.

    estimate = (mean(scores) - mean(passive)) / (mean(informed) - mean(passive)).

    Parameters
    ----------
    scores, passive
        Each episode's score when acting, and when not. Higher is better.
    informed
        The scores of acting on true beliefs. Without them there is no denominator: the estimate is
        the gain in the scores' own units, and the verdict means the same.
    cluster
        Labels episodes that are not independent. Unpaired, it holds such labels for each arm.
    worst
        The lowest score that an episode could have. Without it, the verdict assumes that no
        disaster is far worse than those in the sample.
    sequential
        Widen the interval so that it holds at all looks together. Call again as episodes arrive,
        with all of them so far, and stop whenever you like.
    paired
        True if the lists hold the same episodes in the same order. False if they are independent
        arms, of any sizes, to which episodes or clusters were assigned at random.

    Returns
    -------
    AbTest
        `estimate`, `conf_low`, `conf_high` and `verdict`. `safe` is the paper's safety test: whether
        the one-sided lower limit, `safety_bound`, is above zero.

    References
    ----------
    Beaumaster and Schrater (2026), section 6.5. For `worst`: Learned-Miller and Thomas,
    arXiv:1905.06208. For `sequential`: Waudby-Smith and others, arXiv:2103.06476.

    Examples
    --------
    Forty good episodes cannot rule out a rare score of -100.

    >>> import corrtom as ct
    >>> scores = [8, 9, 4, 9] * 10, [5, 6, 5, 4] * 10, [10] * 40
    >>> result = ct.ab_test(*scores, rng=0)
    >>> result.estimate, result.verdict, ct.ab_test(*scores, worst=-100, rng=0).verdict
    (0.5, 'act', 'undecided')
    """
    settings = Resampling.checked(n_resamples, confidence_level, rng)
    bound = checked_worst(worst)
    given = {"scores": scores, "passive": passive}
    given |= {} if informed is None else {"informed": informed}
    arms = [checks.finite_vector(name, values) for name, values in given.items()]
    check_worst_is_lowest(bound, dict(zip(_ARMS, arms, strict=False)))
    if paired:
        _check_paired([*given.values(), cluster])
    sample = (_paired if paired else _unpaired)(arms, cluster, bound)
    if sequential:
        limits = _sequence(sample, settings)
        safety_bound = float(limits.low[0])
    else:
        check_informed_is_better(*sample.stakes)
        limits = sample.intervals(settings)
        safety_bound = _one_sided(sample, settings) if limits.n_clusters > 1 else math.nan
    return AbTest(
        **limits.fields(),
        verdict=verdict_of(limits.low[0], limits.high[0]),
        safety_bound=safety_bound,
        safe=safety_bound > 0,
        n_episodes=len(arms[0]),
        n_clusters=sample.n_clusters,
        worst=math.nan if bound is None else bound,
        sequential=bool(sequential),
        paired=bool(paired),
        n_passive=len(arms[1]),
        scaled=informed is not None,
        **settings.fields(),
        notes=limits.notes,
        _mean_gain=float(arms[0].mean() - arms[1].mean()),
    )


class _Sample(NamedTuple):
    sums: Sums
    # The deployment's.
    n_clusters: int
    # The clusters' sizes in the arm that has fewest, which set the degrees of freedom.
    sizes: FloatArray
    # What `is_clearly_positive` needs to judge the informed policy's gain.
    stakes: list[FloatArray]

    def intervals(self, settings: Resampling) -> Intervals:
        return intervals(self.sums, settings, labels=self.sizes)


def _check_paired(given: list[Any]) -> None:
    lengths = [len(x) for x in given if x is not None]
    indexes = [x.index for x in given if isinstance(x, pd.Series)]
    if len(set(lengths)) > 1 or not all(index.equals(indexes[0]) for index in indexes):
        raise InputError(
            f"The scores are not paired: each list needs the same episodes in the same order. Their "
            f"lengths are {', '.join(map(str, lengths))}. For independent arms, pass paired=False."
        )


def _paired(arms: list[FloatArray], cluster: Any, worst: float | None) -> _Sample:
    acted, idle, *best = arms
    stakes = best[0] - idle if best else np.ones(len(idle))
    gains = Gains(acted - idle, stakes, _cluster_codes(cluster, acted))
    # The few episodes that differ may share a sign by chance, so either sign counts as possible.
    usual = _usual_size(gains.gains)
    lowest = -usual if worst is None else worst - idle.max()
    highest = max(usual, stakes.mean()) if best else usual
    sums = gains.sums(lowest, is_bound=worst is not None, highest=highest)
    return _Sample(sums, gains.n_clusters, np.bincount(gains.clusters).astype(float), [stakes])


def _usual_size(gains: FloatArray) -> float:
    """That of the gains that are not zero."""
    return float(np.median(np.abs(gains[gains != 0]))) if gains.any() else 0.0


def _unpaired(arms: list[FloatArray], cluster: Any, worst: float | None) -> _Sample:
    clusters = list(map(_cluster_codes, _clusters_by_arm(cluster, arms), arms))
    sizes = [np.bincount(codes).astype(float) for codes in clusters]
    # A label that recurs in another arm is another cluster.
    offsets = np.cumsum([0, *map(len, sizes)])
    codes = np.concatenate(list(map(np.add, clusters, offsets)))
    is_in = np.repeat(np.eye(len(arms)), list(map(len, arms)), axis=0)
    columns = {"count": is_in, "total": is_in * np.concatenate(arms)[:, None]}
    sums = Sums.by_cluster(codes, columns, _two_arm_gain, *_unseen(arms, clusters, worst))
    stakes = [arms[2], arms[1]] if arms[2:] else [np.ones(1)]
    return _Sample(sums, len(sizes[0]), min(sizes, key=effective_clusters), stakes)


def _two_arm_gain(totals: Totals) -> list[FloatArray]:
    acted, idle, *best = (totals.total / totals.count).T
    return [(acted - idle) / (best[0] - idle if best else 1)]


def _unseen(arms: list[FloatArray], clusters: list[IntArray], worst: float | None) -> list[Unseen]:
    """Each limit allows for half an episode more in both arms, at the extremes of any arm."""
    lowest, highest = min(map(np.min, arms)), max(map(np.max, arms))
    acted, idle = map(design_effect, clusters[:2], arms[:2])

    def halves(*episodes: tuple[int, float, float]) -> Unseen:
        arm, size, score = map(np.array, zip(*episodes, strict=True))
        is_in = np.eye(len(arms))[arm]
        return Unseen(size, count=is_in, total=is_in * score[:, None])

    # As when paired, a bound counts as a whole cluster: two halves.
    bad = [(0, acted, lowest)] if worst is None else [(0, whole_cluster(clusters[0]), worst)] * 2
    return [halves(*bad, (1, idle, highest)), halves((0, acted, highest), (1, idle, lowest))]


def _clusters_by_arm(cluster: Any, arms: list[FloatArray]) -> list[Any]:
    if cluster is None:
        return [None] * len(arms)
    lengths = list(map(len, arms))
    by_arm = list(cluster) if np.iterable(cluster) else []
    given = [len(labels) if np.ndim(labels) else None for labels in by_arm]
    if given not in (lengths[:2], lengths):
        raise InputError(
            "With paired=False, cluster must hold a list of labels for each arm, with lengths "
            f"{', '.join(map(str, lengths))}."
        )
    # The informed arm only sets the scale, and may go without.
    return [*by_arm, None][: len(arms)]


def _cluster_codes(cluster: Any, scores: FloatArray) -> IntArray:
    if cluster is None:
        return np.arange(len(scores))
    return complete_labels(pd.Series(list(cluster), name="cluster"), "cluster").codes


def _one_sided(sample: _Sample, settings: Resampling) -> float:
    level = 2 * settings.confidence_level - 1
    return float(sample.intervals(replace(settings, confidence_level=level)).low[0])


def _sequence(sample: _Sample, settings: Resampling) -> Intervals:
    """The usual interval, stretched from one look's critical value to that for all looks."""
    count = len(sample.sizes)
    if not is_clearly_positive(*sample.stakes):
        message = "So far the informed policy is not clearly better, so benefit has no scale."
        unknown = np.array([math.nan])
        return Intervals(unknown, unknown, unknown, count, (undefined(message),))
    once = sample.intervals(settings)
    stretch = mixture_boundary(count, settings.tail) / -special.ndtri(settings.tail)
    low, high = (once.estimate + stretch * (x - once.estimate) for x in (once.low, once.high))
    return replace(once, low=low, high=high)


def mixture_boundary(count: int, tail: float) -> float:
    """Robbins's normal mixture: a mean's z-score ever passes this, on one side, with chance `tail`."""
    time = count / _MIXTURE_EPISODES
    return math.sqrt((1 + 1 / time) * (math.log(1 + time) - 2 * math.log(2 * tail)))
