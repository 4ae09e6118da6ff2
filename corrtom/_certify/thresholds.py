"""The accuracy at which acting breaks even."""

import math
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from corrtom._certify.curves import BenefitCurve, Sweep
from corrtom._certify.designs import random_ranks
from corrtom._certify.simulator import Runner, Simulator
from corrtom._core.conclusions import Conclusion
from corrtom._core.exceptions import InputError, undefined, unreliable
from corrtom._core.results import Result
from corrtom._core.types import FloatArray, Seed
from corrtom._core.wording import estimate_text, facts_text, number, paragraph, percent
from corrtom._intervals.limits import student_quantile
from corrtom._intervals.resampling import Resampling, intervals
from corrtom._intervals.sums import Sums, Totals, Unseen
from corrtom._theory.counts import binomial

_WIDEST_STEP = 0.15
# Neighbouring accuracies share their errors, so a finer grid searches no further than this many.
_MOST_LOOKS = 10
_PROBED_ACCURACIES = np.linspace(0, 1, 101)
# The probe stops once more errors could move the gain by no more standard errors than this.
_NEGLIGIBLE = 0.25


class BreakEven(Result):
    """The result of `break_even` and `threshold_probe`."""

    _glance = """
        estimate conf_low conf_high threshold threshold_versus loss fitted r_squared method
        n_episodes confidence_level n_resamples
    """

    estimate: float
    conf_low: float
    conf_high: float
    threshold: float
    # NaN unless two curves are compared; `estimate` is then `threshold` less this.
    threshold_versus: float
    # Equation 1, B = a + (1 - a) loss: the fitted loss, its threshold, and the variance explained.
    loss: float
    fitted: float
    r_squared: float
    method: str
    n_episodes: int
    confidence_level: float
    n_resamples: int

    def _meanings(self) -> list[str]:
        if self.method == "difference":
            if self.conf_low > 0 or self.conf_high < 0:
                return [Conclusion("break_even.differ", "They clearly differ.")]
            return ["These episodes do not show a difference."]
        if math.isnan(self.estimate):
            return []
        if not self.conf_low > 0:
            return ["These episodes do not show that acting hurts at any accuracy tried."]
        text = (
            "Just below this interval, acting on beliefs with such errors is worse than not acting."
        )
        return [
            Conclusion("break_even.hurts_below", text),
            "A module whose errors fall otherwise has another threshold: see certify.",
        ]

    def _text(self) -> list[str]:
        if self.method == "difference":
            title = "Paired comparison of two break-even accuracies"
            both = f"{number(self.threshold)} and {number(self.threshold_versus)}"
            facts = {"thresholds": both, "difference": estimate_text(self)}
        else:
            title = f"Break-even accuracy, by {self.method}"
            facts = {
                "threshold": estimate_text(self),
                "Equation 1": f"{number(self.fitted)}, with a wrong belief worth "
                f"{number(self.loss)}; explains {percent(self.r_squared)} of the variance",
                "episodes": f"{self.n_episodes:,}",
            }
        meaning = paragraph(" ".join(self._meanings()))
        return [block for block in (title, facts_text(facts), meaning) if block]


def break_even(
    curve: BenefitCurve,
    *,
    versus: BenefitCurve | None = None,
    n_resamples: int = 2000,
    confidence_level: float = 0.95,
    rng: Seed = None,
) -> BreakEven:
    """The highest accuracy at which a `benefit_curve` crosses zero, and the fit of Equation 1.

    A curve that does not cross zero has no threshold: NaN, with a warning.

    Parameters
    ----------
    curve
        The result of `benefit_curve`.
    versus
        Another. The estimate is then this curve's threshold less that one's, paired on their
        episodes.

    Returns
    -------
    BreakEven
        `estimate`, `conf_low` and `conf_high`. Equation 1, B = a + (1 - a) loss, gives `loss`, its
        own threshold `fitted`, and `r_squared`.

    References
    ----------
    Beaumaster and Schrater (2026), Equation 1 and section 6.1.

    Examples
    --------
    >>> import corrtom as ct
    >>> accuracies = [0.5, 0.6, 0.7, 0.8, 0.9, 1]
    >>> one, five = (ct.benefit_curve(ct.sims.Hanabi(lives), accuracies, rng=0) for lives in (1, 5))
    >>> ct.break_even(one, versus=five, rng=0).conf_low > 0.1
    True
    """
    settings = Resampling.checked(n_resamples, confidence_level, rng)
    curves = [curve] if versus is None else [curve, versus]
    if not all(isinstance(each, BenefitCurve) for each in curves):
        raise InputError("break_even takes the result of benefit_curve.")
    return _break_even([each._sweep for each in curves], "sweep", settings)


def threshold_probe(
    simulator: Simulator,
    *,
    episodes: Any = 1000,
    n_jobs: int | None = None,
    n_resamples: int = 2000,
    confidence_level: float = 0.95,
    rng: Seed = None,
) -> BreakEven:
    """The break-even accuracy for independent errors, with no accuracies to choose.

    Each episode is replayed with one random belief wrong, then a second, and so on until more
    would hardly matter. Weighting those loads binomially gives the benefit at every accuracy.

    Parameters
    ----------
    simulator
        A bundled simulator, or a `Simulator` of your own.
    episodes
        How many are replayed.

    Returns
    -------
    BreakEven
        As from `break_even`.

    Examples
    --------
    >>> import corrtom as ct
    >>> round(ct.threshold_probe(ct.sims.Hanabi(lives=5), rng=0).estimate, 1)
    0.6
    """
    settings = Resampling.checked(n_resamples, confidence_level, rng)
    runner = Runner.checked(simulator, episodes, n_jobs)
    return _break_even([_probed(runner, settings.rng)], "probe", settings)


def _probed(runner: Runner, rng: np.random.Generator) -> Sweep:
    """Loads that are not played lie on a line from the last that was, to every belief wrong."""
    count, positions = len(runner.beliefs), np.arange(len(runner.episodes))
    ranks = random_ranks((len(positions), count), rng)
    weights = binomial(count, 1 - _PROBED_ACCURACIES)
    all_wrong = runner.play(positions, ranks < count) - runner.passive
    played = [runner.stakes]
    while True:
        between = np.linspace(played[-1], all_wrong, count - len(played) + 2)[1:]
        by_load = np.column_stack([*played, *between])
        if len(played) == count or _is_settled(by_load, weights, len(played)):
            break
        played.append(runner.play(positions, ranks < len(played)) - runner.passive)
    gains = by_load @ weights.T
    return Sweep(_PROBED_ACCURACIES, runner.episodes, runner.stakes, gains, by_load.min())


def _is_settled(by_load: FloatArray, weights: FloatArray, n_played: int) -> bool:
    """Whether the loads still unplayed could hardly move the gain at the threshold."""
    means = by_load.mean(axis=0)
    threshold = _crossings(_PROBED_ACCURACIES, (weights @ means)[None])[0]
    shares = binomial(len(means) - 1, 1 - threshold)
    error = np.std(by_load @ shares) / math.sqrt(len(by_load))
    return bool(threshold > 0 and shares[n_played:-1].sum() * np.ptp(means) <= _NEGLIGIBLE * error)


def _threshold_sums(sweep: Sweep) -> Sums:
    sums = sweep.sums()
    return replace(sums, evaluate=lambda t: _crossings(sweep.accuracies, sums.evaluate(t))[:, None])


def _difference_sums(first: Sweep, second: Sweep) -> Sums:
    rows = pd.Index(second.episodes).get_indexer(first.episodes)
    if rows.min() < 0 or len(second.episodes) != len(first.episodes):
        raise InputError("The curves are not paired. Play both on the same episodes.")

    def difference(t: Totals) -> list[FloatArray]:
        own = _crossings(first.accuracies, t.gain / t.stake[:, None])
        return [own - _crossings(second.accuracies, t.other_gain / t.other_stake[:, None])]

    columns = {"other_stake": second.stakes[rows], "other_gain": second.gains[rows]}
    unseen = [
        Unseen(**own, other_gain=other["gain"], other_stake=other["stake"])
        for own, other in zip(first.extremes(), second.extremes(), strict=True)
    ]
    return Sums.by_cluster(None, first.columns() | columns, difference, *unseen)


def _break_even(sweeps: list[Sweep], method: str, settings: Resampling) -> BreakEven:
    first, is_pair = sweeps[0], len(sweeps) == 2
    limits = intervals(_difference_sums(*sweeps) if is_pair else _threshold_sums(first), settings)
    points = [_point(sweep) for sweep in sweeps]
    fields = limits.fields()
    if any(math.isnan(threshold) for threshold, _ in points):
        fields = dict.fromkeys(fields, math.nan)
    elif not is_pair and limits.n_clusters > 1 and not _clearly_hurts(first, settings.tail):
        fields["conf_low"] = 0.0
    return BreakEven(
        **fields,
        threshold=points[0][0],
        threshold_versus=points[1][0] if is_pair else math.nan,
        **_equation_1(first.accuracies, first.sums().estimates()),
        method="difference" if is_pair else method,
        n_episodes=len(first.episodes),
        **settings.fields(),
        notes=(*(note for _, notes in points for note in notes), *limits.notes),
    )


def _clearly_hurts(sweep: Sweep, tail: float) -> bool:
    """Noise alone takes a curve that lies along zero below it somewhere, so allow for the search."""
    count = len(sweep.gains)
    critical = -student_quantile(count, tail / min(len(sweep.accuracies), _MOST_LOOKS))
    errors = sweep.gains.std(axis=0, ddof=1) / math.sqrt(count)
    return bool(np.any(sweep.gains.mean(axis=0) < critical * errors))


def _crossings(accuracies: FloatArray, benefits: FloatArray) -> FloatArray:
    """Each row's last zero, interpolated. Where it lies off the grid, its bound: 0 or 1."""
    is_negative = benefits < 0
    last = len(accuracies) - 1 - is_negative[:, ::-1].argmax(axis=1)
    following, rows = np.minimum(last + 1, len(accuracies) - 1), np.arange(len(benefits))
    below, above = benefits[rows, last], benefits[rows, following]
    share = below / np.where(below == above, 1, below - above)
    zero = accuracies[last] + share * (accuracies[following] - accuracies[last])
    return np.select([~is_negative.any(axis=1), last == following], [0.0, 1.0], zero)


def _point(sweep: Sweep) -> tuple[float, list[str]]:
    grid, benefits = sweep.accuracies, sweep.sums().estimates()
    if benefits[-1] < 0 or benefits.min() >= 0:
        found = (
            f"acting still hurts at accuracy {grid[-1]:g}, the highest tried"
            if benefits[-1] < 0
            else f"the curve never crosses zero down to accuracy {grid[0]:g}"
        )
        message = f"On these episodes {found}, so there is no threshold to give."
        return math.nan, [undefined(message)]
    last = np.flatnonzero(benefits < 0)[-1]
    message = (
        f"The zero is interpolated between accuracies {grid[last]:g} and {grid[last + 1]:g}, and the "
        "interval leaves out the error of that. Add accuracies between them."
    )
    is_coarse = grid[last + 1] - grid[last] > _WIDEST_STEP
    return float(_crossings(grid, benefits[None])[0]), [unreliable(message)] if is_coarse else []


def _equation_1(accuracies: FloatArray, benefits: FloatArray) -> dict[str, Any]:
    """Least squares from accuracy 0.5 up, as in the paper, or on all where that leaves too few."""
    used = (
        accuracies >= 0.5 if np.sum((accuracies >= 0.5) & (accuracies < 1)) > 1 else accuracies >= 0
    )
    a, b = accuracies[used], benefits[used]
    with np.errstate(divide="ignore", invalid="ignore"):
        loss = float((1 - a) @ (b - a) / np.sum((1 - a) ** 2))
        explained = 1 - np.sum((b - a - (1 - a) * loss) ** 2) / np.sum((b - b.mean()) ** 2)
    fitted = loss / (loss - 1) if loss < 0 else math.nan
    return {
        "loss": loss,
        "fitted": fitted,
        "r_squared": float(explained) if len(a) > 1 else math.nan,
    }
