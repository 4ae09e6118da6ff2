"""A kind of team's statistics with their intervals, under each of the options that users have."""

import math
from typing import NamedTuple

import numpy as np

from corrtom._core import checks
from corrtom._core.types import FloatArray
from corrtom._intervals.resampling import Intervals, Resampling, intervals
from corrtom._labelling.corrected import correction_notes, uses_unlabelled
from corrtom._labelling.strata import selection_notes
from corrtom._teams.sampled_readers import with_sampled_readers
from corrtom._teams.team_sums import ERROR_RATE, Teams
from corrtom._teams.unlabelled_intervals import corrected_intervals
from corrtom._teams.unlabelled_teams import UnlabelledTeams


class TeamEstimates(NamedTuple):
    # For the statistics asked for, in that order.
    limits: Intervals
    # Every statistic, at JOINT, RATIO and so on.
    values: FloatArray
    teams: Teams
    # None where only the labelled targets are used.
    extended: UnlabelledTeams | None
    notes: tuple[str, ...]

    @property
    def n_targets(self) -> int:
        """The labelled targets used."""
        return self.teams.n_targets

    @property
    def n_unlabelled(self) -> int:
        """The unlabelled targets used."""
        if self.extended is None:
            return 0
        return int(np.count_nonzero(self.extended.usable)) - self.n_targets

    def independent(self, baseline: str) -> float:
        """Failure under either baseline; NaN where the table cannot give it."""
        teams, extended = self.teams, self.extended
        if baseline == "pooled":
            return float((extended or teams).rule.independent(self.values[ERROR_RATE]))
        if not teams.knows_members:
            return math.nan
        failure = teams.own_rates_failure() if extended is None else extended.own_rates.failure
        return float(failure.mean())


def team_estimates(
    teams: Teams,
    settings: Resampling,
    statistics: tuple[int, ...],
    baseline: str = "pooled",
    unlabelled: str = "ignore",
    readers: str = "fixed",
) -> TeamEstimates:
    """Raises the warnings that it returns as notes."""
    checks.one_of("baseline", baseline, ("pooled", "readers"))
    checks.one_of("readers", readers, ("fixed", "sampled"))
    extended = UnlabelledTeams(teams) if uses_unlabelled(teams.table, unlabelled) else None
    if extended is None:
        sums = teams.sums(baseline)
        limits, values = intervals(sums.only(*statistics), settings), sums.estimates()
        notes = selection_notes(teams.table)
    else:
        limits, values = corrected_intervals(extended, baseline, statistics, settings)
        notes = correction_notes(teams.table, extended.bands, extended.usable)
    if readers == "sampled":
        limits = with_sampled_readers(limits, teams, baseline, statistics, settings.tail)
    notes = (*notes, *teams.baseline_notes(baseline), *limits.notes)
    return TeamEstimates(limits, values, teams, extended, notes)
