"""Whether to act on a module, from playing its own errors on their own episodes."""

import math
from dataclasses import replace
from typing import Any, NamedTuple

import pandas as pd
from scipy import special

from corrtom._certify.answers import ERRORS_ONLY
from corrtom._certify.gains import checked_worst, unseen_text
from corrtom._certify.modules import Module
from corrtom._certify.simulator import (
    MAX_PLAYS,
    Runner,
    Simulator,
    check_informed_is_better,
    is_clearly_positive,
)
from corrtom._certify.trial import Trial, repairs
from corrtom._core import checks
from corrtom._core.conclusions import Conclusion
from corrtom._core.exceptions import unreliable
from corrtom._core.progress import clocked
from corrtom._core.types import Seed
from corrtom._core.wording import (
    facts_text,
    label_text,
    number,
    paragraph,
    percent,
    quoted,
    sample_text,
    table_text,
)
from corrtom._intervals.resampling import Intervals, Resampling, intervals
from corrtom._intervals.verdicts import MEANINGS, Decision, verdict_of

# This many episodes show, 98 times in 100, a kind of episode that is 1% of all.
_FIRST_LOOK = 400
# With `worst`, the lower limit holds whatever was not seen, so "act" need not wait for it.
_FIRST_BOUNDED_LOOK = 100
# An early look is not resampled unless its z-score is this share of the critical value.
_WORTH_A_LOOK = 0.75
_DRAWS_IN_A_TAIL = 2
_POWER = 0.8
_SHOWN_REPAIRS = 6


class Certification(Decision):
    """The result of `certify`."""

    _glance = """
        estimate conf_low conf_high verdict confidence_level n_resamples n_episodes n_clusters
        n_plays more_episodes load worst returns
    """

    n_episodes: int
    n_clusters: int
    # Every score that the simulator was asked for.
    n_plays: int
    # NaN unless more episodes could settle an "undecided".
    more_episodes: float
    load: float
    # NaN if it was not given.
    worst: float
    repairs: pd.DataFrame
    # What was played: the module's "answers", or only its "errors".
    returns: str
    _mean_gain: float
    _is_top_clear: bool
    _is_withheld: bool

    def _tidy(self) -> pd.DataFrame:
        return self.repairs

    def _meanings(self) -> list[str]:
        if self._is_withheld:
            return [MEANINGS["undecided"]]
        rest = [*self._top_repair(), *[ERRORS_ONLY] * (self.returns == "errors")]
        if self.verdict == "act":
            unseen = unseen_text(self.worst, self.n_episodes, self.n_clusters, self._mean_gain)
            return [Conclusion("certify.act", MEANINGS["act"]), unseen, *rest]
        if self.verdict == "defer":
            return [Conclusion("certify.defer", MEANINGS["defer"]), *rest]
        return [MEANINGS["undecided"], self._outlook(), *rest]

    def _outlook(self) -> str:
        if not self.n_episodes + self.more_episodes <= MAX_PLAYS // 4:
            return (
                "If the benefit is as estimated, no practical number of episodes would settle it."
            )
        return (
            f"If the benefit is as estimated, about {self.more_episodes:,.0f} more episodes would "
            "settle it; if it is nearer zero, far more."
        )

    def _top_repair(self) -> list[str]:
        if len(self.repairs) == 1:
            return []
        if self._is_top_clear:
            text = f"Repairing {quoted(self.repairs.belief[0])} would gain the most."
            return [Conclusion("certify.top_repair", text)]
        return ["These episodes do not show for certain which repair gains the most."]

    def _text(self) -> list[str]:
        facts = self._facts() | {
            "episodes": f"{sample_text(self.n_episodes, self.n_clusters)}, with "
            f"{number(self.load)} errors in each",
            "plays": f"{self.n_plays:,}",
        }
        rows = self.repairs.head(_SHOWN_REPAIRS)
        is_whole = len(rows) == len(self.repairs)
        heading = "repair" if is_whole else f"best {len(rows)} of {len(self.repairs)} repairs"
        shown = {
            heading: rows.belief.map(label_text),
            "wrong": rows.rate.map(percent),
            "benefit gained": rows.estimate,
            "from": rows.conf_low,
            "to": rows.conf_high,
        }
        return [
            f"A module's own {self.returns}, played on their own episodes",
            facts_text(facts),
            table_text(pd.DataFrame(shown)),
            paragraph(" ".join(self._meanings())),
        ]


@clocked("Certifying")
def certify(
    module: Any,
    simulator: Simulator,
    *,
    max_episodes: int = 20_000,
    worst: float | None = None,
    n_jobs: int | None = None,
    n_resamples: int = 2000,
    confidence_level: float = 0.95,
    rng: Seed = None,
    returns: str | None = None,
) -> Certification:
    """Whether to act on a module, by playing episodes with its errors until the verdict is clear.

    estimate = mean(score - passive) / mean(informed - passive). The episodes double from look to
    look, and the interval holds at all looks together. The module may err in any way that follows
    the episode.

    Parameters
    ----------
    module
        A function from episode numbers to their errors: a row per episode and a column per belief,
        with 1 or True for wrong. It is asked for episodes 0, 1, 2 and on, so train it on others.
        Or a complete error table, whose targets are episode numbers and whose readers are beliefs.
    max_episodes
        The budget. Each episode takes up to three plays, and one more for each repair.
    worst
        The lowest score that an episode could have. Without it, the verdict assumes that no
        disaster is far worse than those seen, with every belief wrong, in the first 400 episodes.
    n_jobs
        Workers for the simulator, as joblib counts them. Results do not depend on it.
    returns
        "answers" if the module gives its labels in place of errors, from a function or in a frame
        indexed by episode. They are played as they are, by the simulator's `truth` and `deploy`; use
        this wherever a belief has more than two values. With "errors", a wrong belief takes the
        value that the simulator's `play` gives it. By default a bundled module's answers are played,
        and any other module returns errors.

    Returns
    -------
    Certification
        `verdict` ("act", "defer" or "undecided"), `estimate`, `conf_low`, `conf_high`, `n_episodes`
        and `n_plays`. If undecided, `more_episodes` would settle it four times in five, were the
        estimate the truth. `tidy` gives the benefit gained by repairing each belief, best first.

    References
    ----------
    Beaumaster and Schrater (2026), section 6.5, on direct measurement. For `worst`: Learned-Miller
    and Thomas, arXiv:1905.06208.

    Examples
    --------
    The module is right 76% of the time, and with one life that is not enough.

    >>> import corrtom as ct
    >>> game = ct.sims.Hanabi(lives=1)
    >>> result = ct.certify(game.module, game, worst=0, rng=0)
    >>> result.verdict, result.n_episodes
    ('defer', 400)
    """
    settings = Resampling.checked(n_resamples, confidence_level, rng)
    budget = checks.whole_number("max_episodes", max_episodes, 1, MAX_PLAYS // 4)
    if returns is not None:
        checks.one_of("returns", returns, ("errors", "answers"))
    runner = Runner.empty(simulator, n_jobs, deploys=returns == "answers")
    empty = Trial.empty(runner, checked_worst(worst))
    supply = Module.checked(module, simulator, returns, budget, settings.rng)
    trial, look, limits = _played(empty, supply, settings)
    verdict = verdict_of(limits.low[0], limits.high[0])
    objection = None if returns else trial.objection
    more = _more_episodes(limits, len(trial.scores), settings.tail)
    gained, trial = repairs(trial, look.settings(settings), settings)
    return Certification(
        **limits.fields(),
        verdict="undecided" if objection else verdict,
        n_episodes=len(trial.scores),
        n_clusters=limits.n_clusters,
        n_plays=trial.n_plays,
        more_episodes=more if verdict == "undecided" and not objection else math.nan,
        load=float(trial.wrong.sum(axis=1).mean()),
        worst=math.nan if trial.worst is None else trial.worst,
        repairs=gained.frame,
        returns="answers" if trial.runner.answers else "errors",
        **settings.fields(),
        notes=(*supply.notes, *limits.notes, *([unreliable(objection)] if objection else [])),
        _mean_gain=float(trial.gains.gains.mean()),
        _is_top_clear=gained.is_top_clear,
        _is_withheld=bool(objection),
    )


class Look(NamedTuple):
    n_clusters: int
    # Its share of the chance of a false verdict on each side.
    tail: float

    def settings(self, overall: Resampling) -> Resampling:
        n_resamples = max(overall.n_resamples, math.ceil(_DRAWS_IN_A_TAIL / self.tail))
        return replace(overall, n_resamples=n_resamples, confidence_level=1 - 2 * self.tail)


def looks(first: int, last: int, tail: float) -> list[Look]:
    """Doubling samples. The last has half of the error rate, as the hardest cases end there."""
    early = [first << step for step in range(last.bit_length()) if first << step < last]
    if not early:
        return [Look(last, tail)]
    return [*(Look(count, tail / 2 / len(early)) for count in early), Look(last, tail / 2)]


def _played(trial: Trial, module: Module, settings: Resampling) -> tuple[Trial, Look, Intervals]:
    """The trial at the first look with a verdict, or else at the last."""
    first = _FIRST_LOOK if trial.worst is None else _FIRST_BOUNDED_LOOK
    *early, last = looks(first, module.n_clusters, settings.tail)
    for look in early:
        trial = trial.extended(module, module.n_episodes_in(look.n_clusters))
        if is_clearly_positive(-trial.runner.stakes):
            check_informed_is_better(trial.runner.stakes)
        if _is_promising(trial, look):
            limits = intervals(trial.sums(), look.settings(settings))
            if limits.low[0] > 0 or (limits.high[0] < 0 and look.n_clusters >= _FIRST_LOOK):
                return trial, look, limits
    trial = trial.extended(module, len(module.episodes))
    check_informed_is_better(trial.runner.stakes)
    return trial, last, intervals(trial.sums(), last.settings(settings))


def _is_promising(trial: Trial, look: Look) -> bool:
    """Passing over a look can only lower the chance of a false verdict, and saves its resampling."""
    is_far = abs(trial.gains.z_score()) > -_WORTH_A_LOOK * special.ndtri(look.tail)
    return bool(is_far) and is_clearly_positive(trial.runner.stakes)


def _more_episodes(limits: Intervals, n_episodes: int, tail: float) -> float:
    """The standard error shrinks as the root of n, and the allowance for unseen episodes as n."""
    estimate, error = float(limits.estimate[0]), limits.standard_error(0)
    if estimate == 0 or math.isnan(error):
        return math.inf
    critical = -special.ndtri(tail / 2)
    margin = estimate - limits.low[0] if estimate > 0 else limits.high[0] - estimate
    noise = (critical + special.ndtri(_POWER)) * error
    allowance = max(0, margin - critical * error)
    # The root of |estimate| = noise / growth + allowance / growth^2.
    growth = (noise + math.sqrt(noise**2 + 4 * allowance * abs(estimate))) / (2 * abs(estimate))
    more = n_episodes * max(growth**2 - 1, 0.1)
    return max(1.0, float(f"{more:.2g}") // 1)
