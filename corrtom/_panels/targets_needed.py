"""How many labelled targets would settle a comparison."""

import math
from typing import NamedTuple

from scipy import special

from corrtom._core import checks
from corrtom._core.conclusions import Conclusion
from corrtom._core.exceptions import InputError, unreliable
from corrtom._core.results import Result
from corrtom._core.wording import counted, facts_text, number, paragraph, percent, sample_text
from corrtom._panels.team_value import TeamValue

# The pilot's interval should not be much wider than its own variance implies.
_THIN_PILOT = 1.2
_FEW_CLUSTERS = 30
# A variance taken from k mistakes is itself uncertain by 1 / sqrt(k).
_FEW_MISTAKES = 20


class TargetsNeeded(Result):
    """The result of `targets_needed`; `estimate` is the number of targets, in all."""

    _glance = "estimate n_clusters difference power confidence_level pilot_targets"

    estimate: int
    n_clusters: int
    difference: float
    power: float
    confidence_level: float
    pilot_targets: int

    def _meaning(self) -> str:
        return Conclusion(
            "targets_needed.enough",
            f"With {counted(self.estimate, 'target')} like the pilot's, a true difference of "
            f"{number(self.difference)} gives a {100 * self.confidence_level:g}% interval clear of "
            f"zero about {percent(self.power)} of the time.",
        )

    def _text(self) -> list[str]:
        facts = {
            "targets": sample_text(self.estimate, self.n_clusters),
            "pilot": f"{self.pilot_targets:,}",
        }
        return ["Targets needed", facts_text(facts), paragraph(self._meaning())]


def targets_needed(result: Result, *, difference: float, power: float = 0.8) -> TargetsNeeded:
    """The targets with which a true `difference` would be clear, from a pilot's own variance.

    Clusters are taken to keep the pilot's average size.

    Parameters
    ----------
    result
        The pilot's `compare`, `team_value` or `select_team` (for the team against the best single
        one).
    difference
        In the result's units: 0.01 is one point of failure.
    power
        The chance wanted of seeing it clearly.

    Returns
    -------
    TargetsNeeded
        `estimate` is the number of labelled targets in all, and `n_clusters` that of clusters.

    Examples
    --------
    >>> import corrtom as ct
    >>> a, b = [[1], [0], [0], [0]] * 100, [[0], [1], [0], [0]] * 100  # they differ on half
    >>> pilot = ct.compare(a, b, ct.joint_failure, n=1, rng=0)
    >>> round(ct.targets_needed(pilot, difference=0.1).estimate, -2)
    400
    """
    pilot = _Pilot.of(result)
    if (size := abs(checks.finite_number("difference", difference))) == 0:
        raise InputError("difference must not be 0: no number of targets can show that.")
    if checks.open_probability("power", power) <= 1 - pilot.level:
        raise InputError(
            f"power must be above {1 - pilot.level:.3g}, which chance alone gives; got {power!r}."
        )
    n_clusters = max(2, math.ceil(pilot.n_clusters * pilot.growth(size, power)))
    notes: tuple[str, ...] = ()
    if pilot.is_thin or n_clusters < _FEW_CLUSTERS:
        notes = (unreliable("Take this as a floor: it rests on few informative cases."),)
    return TargetsNeeded(
        estimate=math.ceil(n_clusters * pilot.n_targets / pilot.n_clusters),
        n_clusters=n_clusters,
        difference=size,
        power=power,
        confidence_level=pilot.level,
        pilot_targets=pilot.n_targets,
        notes=notes,
    )


class _Pilot(NamedTuple):
    error: float
    # How far the limit lies beyond `critical` standard errors, to allow for an unseen disaster.
    allowance: float
    width: float
    level: float
    n_targets: int
    n_clusters: int
    has_few_mistakes: bool = False

    @classmethod
    def of(cls, result: Result) -> "_Pilot":
        fields = vars(result) if isinstance(result, Result) else {}
        if "_standard_error" not in fields:
            raise InputError(
                "targets_needed takes the result of compare, team_value or select_team."
            )
        if not 1e-12 < fields["_standard_error"] < math.inf:
            raise InputError(
                "The pilot has no usable variance: its sides never differ, or a value is infinite."
            )
        limits = result._tidy().iloc[-1]
        pilot = cls(
            error=fields["_standard_error"],
            allowance=0.0,
            width=limits.conf_high - limits.conf_low,
            level=fields["confidence_level"],
            n_targets=fields["n_targets"],
            n_clusters=fields["n_clusters"],
        )
        if not isinstance(result, TeamValue):
            return pilot
        margin = limits.estimate - limits.conf_low
        n_mistakes = result.error_rate * (1 - result.deferred) * result.n_targets
        return pilot._replace(
            allowance=max(0.0, margin - pilot.critical * pilot.error),
            has_few_mistakes=n_mistakes < _FEW_MISTAKES,
        )

    @property
    def is_thin(self) -> bool:
        return self.has_few_mistakes or self.width > _THIN_PILOT * 2 * self.critical * self.error

    @property
    def critical(self) -> float:
        return float(special.ndtri((1 + self.level) / 2))

    def growth(self, difference: float, power: float) -> float:
        """The g that solves: difference = spread / sqrt(g) + allowance / g."""
        spread = (self.critical + special.ndtri(power)) * self.error
        root = (spread + math.sqrt(spread**2 + 4 * self.allowance * difference)) / (2 * difference)
        return float(root**2)
