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
    # Of the gap between those, and the least that the data allow; None unless there is one family.
    share: float | None = None
    least_share: float | None = None

    @property
    def from_difficulty(self) -> float | None:
        if self.share is None or self.independent is None:
            return None
        return self.independent + self.share * (self.observed - self.independent)

    @property
    def is_nearly_all(self) -> bool:
        if self.share is None or self.least_share is None:
            return False
        return self.share >= _NEARLY_ALL and self.least_share >= _NEARLY_ALL_AT_LEAST

    @property
    def is_most(self) -> bool:
        return self.least_share is not None and self.least_share > 0.5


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
    if families is None or families.verdict != "one" or observed <= independent:
        return account
    between = np.array([families.estimate, families.conf_low]) * families._part_used
    whole, shared, least = (
        families._one_difficulty.excess_failure(part * families._mean_covariance, n)
        for part in (1, *np.clip(between, 0, 1))
    )
    if not whole > 0 or np.isnan(between).any():
        return account
    return account._replace(share=shared / whole, least_share=least / whole)
