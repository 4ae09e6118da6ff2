"""How much of a team's failure comes from difficulty that all its readers share."""

from typing import NamedTuple

import numpy as np

from corrtom._dependence.families import Families
from corrtom._tables.table import ErrorTable
from corrtom._teams.team_sums import Teams

_NEARLY_ALL, _NEARLY_ALL_AT_LEAST = 0.9, 0.75


class Account(NamedTuple):
    """The chance that a team is all wrong: if independent, and as observed."""

    # None for counts, which do not give readers' own rates.
    independent: float | None
    observed: float
    # Of the gap between those; None unless the families have an estimate.
    share: float | None = None
    share_low: float | None = None
    share_high: float | None = None
    is_one_family: bool = False

    @property
    def from_difficulty(self) -> float | None:
        if self.share is None or self.independent is None:
            return None
        return self.independent + self.share * (self.observed - self.independent)

    @property
    def is_nearly_all(self) -> bool:
        if not self.is_one_family or self.share is None or self.share_low is None:
            return False
        return self.share >= _NEARLY_ALL and self.share_low >= _NEARLY_ALL_AT_LEAST

    @property
    def is_most(self) -> bool:
        return self.is_one_family and self.share_low is not None and self.share_low > 0.5


def account_of_failure(table: ErrorTable, n: int, families: Families | None) -> Account:
    """Only the covariance between the weakest split's sides is put down to shared difficulty.

    A normal difficulty turns each covariance into a failure. Only the ratio of two such failures is
    used, in which most of that model's misfit cancels.
    """
    teams = Teams.checked(table, n, "all", "random")
    observed = float(teams.per_target[1].mean())
    if not teams.knows_members:
        return Account(None, observed)
    independent = float(teams.own_rates.failure.mean())
    account = Account(independent, observed)
    if families is None or observed <= independent:
        return account
    between = np.array([families.estimate, families.conf_low, families.conf_high])
    if np.isnan(between).any():
        return account
    whole, *shared = (
        families._one_difficulty.excess_failure(part * families._mean_covariance, n)
        for part in (1, *np.clip(between * families._part_used, 0, 1))
    )
    if not whole > 0:
        return account
    share, low, high = (max(part / whole, 0.0) for part in shared)
    return Account(independent, observed, share, low, high, families.verdict == "one")
