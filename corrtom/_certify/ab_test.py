"""The benefit of a deployment, from its own scores."""

import math
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from corrtom._certify.gains import Gains, check_worst_is_lowest, checked_worst, unseen_text
from corrtom._certify.simulator import check_informed_is_better, is_clearly_positive
from corrtom._core import checks
from corrtom._core.conclusions import Conclusion
from corrtom._core.exceptions import InputError, undefined
from corrtom._core.types import FloatArray, IntArray, Seed
from corrtom._core.wording import facts_text, number, paragraph, sample_text
from corrtom._intervals.resampling import Intervals, Resampling, intervals
from corrtom._intervals.sums import Sums
from corrtom._intervals.verdicts import MEANINGS, Decision, verdict_of
from corrtom._tables.build import complete_labels

# The confidence sequence is tightest near eight times this many episodes, and changes slowly.
_MIXTURE_EPISODES = 40


class AbTest(Decision):
    """The result of `ab_test`."""

    _glance = """
        estimate conf_low conf_high verdict confidence_level n_resamples safety_bound safe
        n_episodes n_clusters worst sequential
    """

    # The one-sided lower limit, and whether it is above zero.
    safety_bound: float
    safe: bool
    n_episodes: int
    n_clusters: int
    # NaN if it was not given.
    worst: float
    sequential: bool
    _mean_gain: float

    def _meanings(self) -> list[str]:
        if self.verdict == "act":
            unseen = unseen_text(self.worst, self.n_episodes, self.n_clusters, self._mean_gain)
            return [Conclusion("ab_test.act", MEANINGS["act"]), unseen]
        if self.verdict == "defer":
            return [Conclusion("ab_test.defer", MEANINGS["defer"])]
        return [MEANINGS["undecided"]]

    def _text(self) -> list[str]:
        facts = self._facts() | {
            "safety test": f"{'passed' if self.safe else 'not passed'}: the one-sided lower limit "
            f"is {number(self.safety_bound)}",
            "episodes": sample_text(self.n_episodes, self.n_clusters),
            "looks": "as many as you like" if self.sequential else "one; for more, sequential=True",
        }
        meaning = paragraph(" ".join(self._meanings()))
        return ["Paired A/B test of a deployment", facts_text(facts), meaning]


def ab_test(
    scores: Any,
    passive: Any,
    informed: Any,
    *,
    cluster: Any = None,
    n_resamples: int = 2000,
    confidence_level: float = 0.95,
    rng: Seed = None,
    worst: float | None = None,
    sequential: bool = False,
) -> AbTest:
    """A deployment's measured benefit, from three scores for each episode.

    estimate = mean(scores - passive) / mean(informed - passive).

    Parameters
    ----------
    cluster
        Labels episodes that are not independent.
    worst
        The lowest score that an episode could have. Without it, the verdict assumes that no
        disaster is far worse than those in the sample.
    sequential
        Widen the interval so that it holds at all looks together. Call again as episodes arrive,
        with all of them so far, and stop whenever you like.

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
    acted, idle, best, clusters = _paired(scores, passive, informed, cluster)
    check_worst_is_lowest(
        bound, {"the deployment": acted, "the passive policy": idle, "the informed policy": best}
    )
    sample = Gains(acted - idle, best - idle, clusters)
    sums = sample.sums() if bound is None else sample.sums(bound - idle.max(), is_bound=True)
    if sequential:
        limits = _sequence(sums, sample, settings)
        safety_bound = float(limits.low[0])
    else:
        check_informed_is_better(sample.stakes)
        limits = intervals(sums, settings)
        safety_bound = _one_sided(sums, settings) if sample.n_clusters > 1 else math.nan
    return AbTest(
        **limits.fields(),
        verdict=verdict_of(limits.low[0], limits.high[0]),
        safety_bound=safety_bound,
        safe=safety_bound > 0,
        n_episodes=len(acted),
        n_clusters=sample.n_clusters,
        worst=math.nan if bound is None else bound,
        sequential=bool(sequential),
        **settings.fields(),
        notes=limits.notes,
        _mean_gain=float(sample.gains.mean()),
    )


def _paired(
    scores: Any, passive: Any, informed: Any, cluster: Any
) -> tuple[FloatArray, FloatArray, FloatArray, IntArray]:
    given = {"scores": scores, "passive": passive, "informed": informed}
    acted, idle, best = (checks.finite_vector(name, values) for name, values in given.items())
    lengths = [len(x) for x in (acted, idle, best, cluster) if x is not None]
    indexes = [x.index for x in (*given.values(), cluster) if isinstance(x, pd.Series)]
    if len(set(lengths)) > 1 or not all(index.equals(indexes[0]) for index in indexes):
        raise InputError(
            f"The scores are not paired: each list needs the same episodes in the same order. Their "
            f"lengths are {', '.join(map(str, lengths))}."
        )
    if cluster is None:
        return acted, idle, best, np.arange(len(acted))
    labels = complete_labels(pd.Series(list(cluster), name="cluster"), "cluster")
    return acted, idle, best, labels.codes


def _one_sided(sums: Sums, settings: Resampling) -> float:
    level = 2 * settings.confidence_level - 1
    return float(intervals(sums, replace(settings, confidence_level=level)).low[0])


def _sequence(sums: Sums, sample: Gains, settings: Resampling) -> Intervals:
    """The usual interval, stretched from one look's critical value to that for all looks."""
    if not is_clearly_positive(sample.stakes):
        message = "So far the informed policy is not clearly better, so benefit has no scale."
        unknown = np.array([math.nan])
        return Intervals(unknown, unknown, unknown, sample.n_clusters, (undefined(message),))
    once = intervals(sums, settings)
    stretch = mixture_boundary(sample.n_clusters, settings.tail) / -special.ndtri(settings.tail)
    low, high = (once.estimate + stretch * (x - once.estimate) for x in (once.low, once.high))
    return replace(once, low=low, high=high)


def mixture_boundary(count: int, tail: float) -> float:
    """Robbins's normal mixture: a mean's z-score ever passes this, on one side, with chance `tail`."""
    time = count / _MIXTURE_EPISODES
    return math.sqrt((1 + 1 / time) * (math.log(1 + time) - 2 * math.log(2 * tail)))
