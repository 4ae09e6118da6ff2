"""What `select_team` returns, and how it reads."""

import math
from collections import Counter
from typing import Any

import pandas as pd

from corrtom._core.conclusions import Conclusion
from corrtom._core.results import Result
from corrtom._core.wording import (
    estimate_text,
    facts_text,
    label_text,
    listing,
    number,
    paragraph,
    percent,
    quoted,
    sample_text,
    spans,
    table_text,
)
from corrtom._votes.rules import Rule

LARGEST_TEAM = 25
_SHOWN_ADDITIONS = 10


class TeamSelection(Result):
    """The result of `select_team`; `estimate` is the held-out share of targets failed."""

    _glance = """
        estimate conf_low conf_high team in_sample stability n fails price exact n_candidates
        n_targets n_dropped n_clusters confidence_level n_resamples better n_repeated n_mended
        n_added single_low single_high
    """

    estimate: float
    conf_low: float
    conf_high: float
    team: tuple[Any, ...]
    # The team's failure on the targets that chose it, which flatters it.
    in_sample: float
    # The share of resamples in which this team beats its closest rivals.
    stability: float
    # A row for each rival way to choose; the best single one is last.
    comparisons: pd.DataFrame
    # Which clearly fails less: the "team" or the best "single" one; or "undecided".
    better: str
    # The interval of the best single one's held-out `failure`.
    single_low: float
    single_high: float
    # With `keep`: a row for each candidate, and the change in failure when it alone joins.
    additions: pd.DataFrame
    # The best single one's errors that the team repeats and mends, and the team's own. A tie counts
    # in part. NaN for models with several samples.
    n_repeated: float
    n_mended: float
    n_added: float
    n: int
    fails: int | str
    price: float
    exact: bool
    n_candidates: int
    n_targets: int
    # Labelled targets that some candidate did not answer, or answered too few times for `repeats`.
    n_dropped: int
    n_clusters: int
    confidence_level: float
    n_resamples: int
    # That of the comparison with the best single one.
    _standard_error: float
    _noun: str

    def _tidy(self) -> pd.DataFrame:
        return self.comparisons

    def _shown(self) -> pd.DataFrame:
        rows = self.comparisons
        columns = {
            "rival choice": rows.term,
            "rival fails": rows.failure.map(percent),
            "team minus rival": rows.estimate.map(percent),
            "interval": spans(rows.conf_low, rows.conf_high),
        }
        return pd.DataFrame(columns)

    def _meaning(self) -> str:
        single = self.comparisons.iloc[-1]
        rival = f"the best single {self._noun}, {listing(single.team)}"
        if single.team == self.team:
            return f"This is the best single {self._noun}."
        cheaper = ""
        if single.price < self.price:
            cheaper = (
                f" Alone, it costs {number(single.price)} against the team's {number(self.price)}; "
                "frontier compares every size at every price."
            )
        if self.better == "team":
            return Conclusion("select_team.team", f"The team clearly fails less than {rival}.")
        if self.better == "single":
            text = f"The team clearly fails more than {rival}, which is the better choice.{cheaper}"
            return Conclusion("select_team.single", text)
        return f"These data do not show whether the team fails less than {rival}.{cheaper}"

    def _text(self) -> list[str]:
        facts = {
            "team": team_text(self.team),
            "fails": f"{percent(self.in_sample)} of the targets that chose it, which flatter it",
            "expect": f"{estimate_text(self, percent)} of a team so chosen",
            "picked again": f"in {percent(self.stability)} of resamples",
            "search": "every team" if self.exact else "greedy with swaps, which may miss the best",
            "targets": sample_text(self.n_targets, self.n_clusters, self.n_dropped),
        }
        if not math.isnan(self.price):
            facts["price"] = number(self.price)
        rule = Rule(self.n, self.fails)
        return [
            paragraph(f"The best {self.n} of {self.n_candidates:,}, which fail if {rule}"),
            facts_text(facts),
            table_text(self._shown()),
            *self._additions_text(),
            paragraph(self._meaning()),
        ]

    def _additions_text(self) -> list[str]:
        rows = self.additions.head(_SHOWN_ADDITIONS)
        if rows.empty:
            return []
        columns = {
            "those kept, with": rows.candidate.map(quoted),
            "fail": rows.failure.map(percent),
            "change": rows.estimate.map(percent),
            "interval": spans(rows.conf_low, rows.conf_high),
        }
        caveat = "Each interval holds for a candidate named beforehand; the top row is flattered."
        return [table_text(pd.DataFrame(columns)), paragraph(caveat)]


def team_text(team: tuple[Any, ...]) -> str:
    """Names are given whole, since long ones may differ anywhere."""
    seats = Counter(team).items()
    return ", ".join(f"{n} samples of " * (n > 1) + f"'{label_text(name)}'" for name, n in seats)
