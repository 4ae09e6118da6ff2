"""What a team is worth: joint failure and n_eff (Proposition 3)."""

import math
from functools import cached_property
from typing import Any

import numpy as np

from corrtom._core.conclusions import Conclusion
from corrtom._core.exceptions import undefined
from corrtom._core.results import Result
from corrtom._core.types import FloatArray, Seed
from corrtom._core.wording import (
    counted,
    estimate_text,
    facts_text,
    number,
    paragraph,
    percent,
    with_interval,
)
from corrtom._intervals.resampling import Resampling
from corrtom._labelling.notes import labels_text
from corrtom._tables.long import as_errors
from corrtom._teams.sampled_readers import sampled_unit
from corrtom._teams.team_estimates import TeamEstimates, team_estimates
from corrtom._teams.team_sums import ERROR_RATE, INDEPENDENT, JOINT, N_EFF, RATIO, Teams
from corrtom._votes.rules import Rule

NOT_A_RANKING = (
    "n_eff measures redundancy, not quality: a team with a higher n_eff can still be wrong more "
    "often. Compare teams by how often they fail."
)


class _TeamResult(Result):
    estimate: float
    conf_low: float
    conf_high: float
    n: int
    error_rate: float
    independent: float
    n_targets: int
    n_dropped: int
    n_clusters: int
    team: str
    baseline: str
    method: str
    confidence_level: float
    n_resamples: int
    unlabelled: str
    n_unlabelled: int
    readers: str
    _found: TeamEstimates

    @cached_property
    def _other_independent(self) -> float:
        """Failure under independence with the baseline not asked for, which only print needs."""
        return self._found.independent("pooled" if self.baseline == "readers" else "readers")

    def _members(self) -> str:
        return counted(self.n, "different model" if self.team == "mixed" else "reader")

    def _scope(self) -> str:
        unit = sampled_unit(self._found.teams)
        if self.readers == "fixed":
            return f"held fixed: the interval is for these {unit}s on new targets"
        return f"sampled: the interval is for new {unit}s like these, on new targets"

    def _baselines(self) -> tuple[str, str]:
        names = ("at the pooled error rate", "each at its own error rate")
        return names if self.baseline == "pooled" else (names[1], names[0])

    def _independent_facts(self) -> dict[str, str]:
        asked, other = self._baselines()
        text = f"{percent(self.independent)} {asked}"
        if baselines_differ(self):
            text += f"; {percent(self._other_independent)} {other}"
        return {"if independent": text, "targets": targets_text(self), "readers": self._scope()}


def targets_text(result: _TeamResult) -> str:
    found = result._found
    n_ignored = found.teams.table.n_unlabelled if found.corrected is None else 0
    text = labels_text(result.n_targets, result.n_unlabelled, result.n_clusters)
    causes = {"had too few answers": result.n_dropped - n_ignored, "had no truth": n_ignored}
    left_out = [f"{count:,} more {cause}" for cause, count in causes.items() if count > 0]
    return f"{text} ({'; '.join(left_out)})" if left_out else text


def baselines_differ(result: _TeamResult) -> bool:
    return abs(result._other_independent - result.independent) > 0.05 * result.independent


class NEff(_TeamResult):
    """The result of `n_eff`."""

    _glance = """
        estimate conf_low conf_high n error_rate independent n_targets n_dropped n_clusters team
        baseline method confidence_level n_resamples joint unlabelled n_unlabelled readers
    """

    joint: float

    def _text(self) -> list[str]:
        facts = {"n_eff": estimate_text(self)}
        if baselines_differ(self) and self.joint > 0 and self._other_independent > 0:
            other = self.n * math.log(self.joint) / math.log(self._other_independent)
            facts[""] = f"{number(other)} against independent readers {self._baselines()[1]}"
        facts["error rate"] = percent(self.error_rate)
        facts[f"all {self.n} wrong"] = percent(self.joint)
        blocks = [
            f"Effective size of a team of {self._members()}",
            facts_text(facts | self._independent_facts()),
        ]
        return blocks if math.isnan(self.estimate) else [*blocks, paragraph(self._meaning())]

    def _meaning(self) -> str:
        if math.isinf(self.estimate):
            text = "No team was ever all wrong, so these data put no ceiling on n_eff."
            if not math.isfinite(self.conf_low):
                return text
            return Conclusion("n_eff.at_least", f"{text} It is at least {number(self.conf_low)}.")
        return (
            f"A team of {self._members()} is all wrong as often as {number(self.estimate)} "
            f"independent readers would be. {NOT_A_RANKING}"
        )


class JointFailure(_TeamResult):
    """The result of `joint_failure`."""

    _glance = """
        estimate conf_low conf_high n error_rate independent n_targets n_dropped n_clusters team
        baseline method confidence_level n_resamples fails ratio ratio_low ratio_high unlabelled
        n_unlabelled readers
    """

    fails: int | str
    ratio: float
    ratio_low: float
    ratio_high: float

    def _text(self) -> list[str]:
        facts = {
            "team fails": estimate_text(self, percent),
            "ratio": with_interval(
                self.ratio, self.ratio_low, self.ratio_high, self.confidence_level
            ),
            "error rate": percent(self.error_rate),
        }
        meaning = f"Such a team fails on {percent(self.estimate)} of targets"
        if not math.isnan(self.ratio):
            meaning += f", {number(self.ratio)} times as often as independent readers would"
        return [
            f"Joint failure of a team of {self._members()}: {Rule(self.n, self.fails)}",
            facts_text(facts | self._independent_facts()),
            paragraph(f"{meaning}."),
        ]


def n_eff(
    errors: Any,
    *,
    n: int | str = 3,
    team: str = "random",
    baseline: str = "pooled",
    method: str = "bayes",
    n_resamples: int = 2000,
    confidence_level: float = 0.95,
    rng: Seed = None,
    unlabelled: str = "ignore",
    readers: str = "fixed",
) -> NEff:
    """How many independent readers a team of `n` is worth.

    n_eff = n ln(joint) / ln(independent), where joint is the chance that n distinct readers of a
    target are all wrong. With the pooled baseline that is ln(joint) / ln(error rate). It is not
    clipped to [1, n], and is infinite when no team is ever all wrong.

    Parameters
    ----------
    errors
        An ErrorTable, or anything that `as_errors` takes.
    n
        The team's size, or "all" for every reader. Targets with fewer answers are dropped.
    team
        "random": any n readers of a target. "mixed": n different models, one sample of each.
    baseline
        "pooled": independent readers at the mean error rate. "readers": each member at its own.
    method
        "bayes", which covers even when joint failures are rare, "percentile" or "bca".
        All resample clusters.
    unlabelled
        "ignore": describe the labelled targets. "use": describe all targets, predicting the truth
        of the unlabelled and correcting by the labelled. That allows for how the labels were
        chosen, and is tighter when they are random. A table whose `labelled_by` or `label_chance`
        says that they are not is always corrected.
    readers
        "fixed": the interval is for these readers on new targets. "sampled": for the population
        that they were drawn from, by a jackknife over readers (over models, for mixed teams and
        for samples). It needs more readers than n.

    Returns
    -------
    `estimate`, `conf_low` and `conf_high`; `error_rate`, `joint` and `independent`, in which every
    target counts once; `n_targets` and `n_unlabelled`, the labelled and unlabelled targets used;
    and `n_dropped`, all other targets: those with too few answers and, unless unlabelled="use",
    those with no truth.

    References
    ----------
    Proposition 3 of the paper. For unlabelled="use": Angelopoulos, Duchi and Zrnic (2023), "PPI++:
    Efficient Prediction-Powered Inference", arXiv:2311.01453.

    Examples
    --------
    >>> import corrtom as ct
    >>> result = ct.n_eff([[1, 1, 1]] * 10 + [[1, 0, 0]] * 30 + [[0, 0, 0]] * 60, rng=0)
    >>> round(result.error_rate, 2), round(result.joint, 2), round(result.estimate, 2)
    (0.2, 0.1, 1.43)

    Three independent readers who err 20% of the time would all be wrong on 0.8% of targets.
    These are on 10%, as often as 1.43 independent ones.
    """
    settings = Resampling.checked(n_resamples, confidence_level, rng, method)
    teams = Teams.checked(as_errors(errors), n, "all", team)
    options: dict[str, Any] = {"baseline": baseline, "unlabelled": unlabelled, "readers": readers}
    found = team_estimates(teams, settings, (N_EFF,), **options)
    return NEff(**_fields(found, settings, N_EFF) | options, joint=float(found.values[JOINT]))


def joint_failure(
    errors: Any,
    *,
    n: int | str = 3,
    fails: int | str = "all",
    team: str = "random",
    baseline: str = "pooled",
    method: str = "bayes",
    n_resamples: int = 2000,
    confidence_level: float = 0.95,
    rng: Seed = None,
    unlabelled: str = "ignore",
    readers: str = "fixed",
) -> JointFailure:
    """How often a team of `n` fails, and its `ratio` to independent readers.

    Parameters
    ----------
    fails
        When it fails: "all" of its members are wrong, "any" is, a "majority" are (a tie counts one
        half), at least that many are, or its "vote" is: the commonest answer, with a tie a fair
        draw. A vote needs the answers themselves. It is set against readers who err independently,
        and whose wrong answers agree as often as they do here.

    The other arguments are those of `n_eff`.

    Returns
    -------
    `estimate`, `conf_low` and `conf_high` for the share of targets on which a team fails; `ratio`,
    `ratio_low` and `ratio_high` for that over `independent`; and `error_rate`, `n_targets`,
    `n_unlabelled` and `n_dropped` as in `n_eff`.

    Examples
    --------
    >>> import corrtom as ct
    >>> errors = [[1, 1, 1]] * 10 + [[1, 0, 0]] * 30 + [[0, 0, 0]] * 60
    >>> round(ct.joint_failure(errors, rng=0).ratio, 1)
    12.5
    """
    settings = Resampling.checked(n_resamples, confidence_level, rng, method)
    teams = Teams.checked(as_errors(errors), n, fails, team)
    options: dict[str, Any] = {"baseline": baseline, "unlabelled": unlabelled, "readers": readers}
    found = team_estimates(teams, settings, (JOINT, RATIO), **options)
    ratio, low, high = found.limits.fields(1).values()
    fields = _fields(found, settings, RATIO) | options
    return JointFailure(**fields, fails=fails, ratio=ratio, ratio_low=low, ratio_high=high)


def _fields(found: TeamEstimates, settings: Resampling, statistic: int) -> dict[str, Any]:
    """Those that both kinds of result have. A note explains `statistic` if it is undefined."""
    teams = found.teams
    return {
        **found.limits.fields(),
        "n": teams.rule.n,
        "error_rate": float(found.values[ERROR_RATE]),
        "independent": float(found.values[INDEPENDENT]),
        "n_targets": teams.n_targets,
        "n_unlabelled": found.n_unlabelled,
        "n_dropped": teams.n_dropped - found.n_unlabelled,
        "n_clusters": found.limits.n_clusters,
        "team": teams.kind,
        "method": settings.method,
        **settings.fields(),
        "notes": (*_undefined_notes(found.values, statistic), *found.notes),
        "_found": found,
    }


def _undefined_notes(values: FloatArray, statistic: int) -> tuple[str, ...]:
    if not np.isnan(values[statistic]):
        return ()
    cause = "Too few readers ever err for independent ones to fail together"
    if values[ERROR_RATE] in (0, 1):
        cause = "Every answer is wrong" if values[ERROR_RATE] else "There are no errors"
    name = "n_eff" if statistic == N_EFF else "the ratio to independent readers"
    return (undefined(f"{cause}, so {name} is undefined."),)
