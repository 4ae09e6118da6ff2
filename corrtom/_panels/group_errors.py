"""The advised rule's error in each of the user's groups, and the groups in which it clearly fails."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from corrtom._core.types import BoolArray, FloatArray
from corrtom._intervals.resampling import Intervals
from corrtom._labelling.corrected_intervals import rate_intervals
from corrtom._panels.options import Option
from corrtom._panels.trial import Trial
from corrtom._tables.labels import Coded

# A smaller excess of errors is not worth a warning, however clear.
_LEAST_EXCESS = 0.02
_MOST_RIVALS = 100
_RATES = ["estimate", "conf_low", "conf_high", "rival_error"]


def group_errors(trial: Trial, option: Option, groups: Coded) -> pd.DataFrame:
    """A row for each group of targets, the worst first and those with no label last.

    `is_worse` says that the rule clearly errs more there than overall. `rival` is a reader who
    clearly errs less there than the rule. Both allow for the number of comparisons.
    """
    estimator = trial.estimator
    group = groups.codes.astype(np.intp) % (len(groups) + 1)
    n_targets = np.bincount(group)
    n_labelled = np.bincount(group[: estimator.table.n_targets], minlength=len(n_targets))
    names = [*groups.labels.tolist(), None]
    judge = _Judge(trial, option.error[0], int(np.count_nonzero(n_labelled)))
    rows = [
        {
            "group": names[code],
            "n_targets": int(n_targets[code]),
            "n_labelled": int(n_labelled[code]),
            **dict.fromkeys(_RATES, np.nan),
            "rival": None,
            "is_worse": False,
            **(judge.findings(group[estimator.target] == code) if n_labelled[code] else {}),
        }
        for code in np.flatnonzero(n_targets)
    ]
    frame = pd.DataFrame(rows, dtype=object).astype(
        dict.fromkeys(_RATES, float) | {"is_worse": bool}
    )
    return frame.sort_values("estimate", ascending=False, kind="stable", ignore_index=True)


@dataclass(frozen=True)
class _Judge:
    trial: Trial
    # By case.
    errors: FloatArray
    n_groups: int

    def findings(self, is_own: BoolArray) -> dict[str, Any]:
        own, (names, rivals) = self._rate(self.errors, is_own), self._rivals
        found = own.fields() | {"is_worse": self._is_clearly_over(own, self._overall, 1)}
        if names:
            rates = self.trial.estimator.rate(np.where(is_own[:, None], rivals, np.nan))
            best = int(rates.round(12).argmin())
            gap = self._rate(self.errors - rivals[:, best], is_own, lowest=-1.0)
            if self._is_clearly_over(gap, 0, len(names)):
                found |= {"rival": names[best], "rival_error": rates[best]}
        return found

    def _is_clearly_over(self, found: Intervals, bar: float, n_rivals: int) -> bool:
        """With the lower margin stretched, as a normal one would be by Bonferroni's correction."""
        tail = self.trial.settings.tail
        stretch = special.ndtri(tail / self.n_groups / n_rivals) / special.ndtri(tail)
        (estimate,), (low,) = found.estimate, found.low
        return bool(estimate - stretch * (estimate - low) > bar and estimate > bar + _LEAST_EXCESS)

    def _rate(self, losses: FloatArray, is_own: BoolArray, lowest: float = 0.0) -> Intervals:
        own = np.where(is_own, losses, np.nan)[:, None]
        return rate_intervals(self.trial.estimator, own, self.trial.settings, lowest)

    @cached_property
    def _overall(self) -> float:
        return float(self.trial.estimator.mean(self.errors))

    @cached_property
    def _rivals(self) -> tuple[tuple[Any, ...], FloatArray]:
        """Those who could stand alone, and their errors by case; no answer counts as wrong."""
        if (roster := self.trial.roster) is None:
            return (), np.empty(0)
        able = roster.order[roster.can_stand_alone[roster.order]]
        able = able[np.argsort(roster.excess_errors()[0, able].round(12), kind="stable")][
            :_MOST_RIVALS
        ]
        errors = [np.nan_to_num(roster.errors(int(member)), nan=1) for member in able]
        return roster.names(able), np.transpose(errors)
