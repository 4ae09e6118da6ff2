"""What a leaderboard settles, what it leaves open, and what would settle that."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from corrtom._core.conclusions import Conclusion
from corrtom._core.types import FloatArray, IntArray
from corrtom._core.wording import Show, counted, listing, roughly
from corrtom._readers.standings import Gaps, Standings, joint_tail

_POWER = 0.8
# A gap that needs this many times the data is as good as none.
_HOPELESS = 1000


@dataclass(frozen=True)
class Findings:
    standings: Standings
    # Turned, if need be, so that a positive gap is a lead.
    leads: Gaps
    # The systems, the best first.
    order: IntArray
    tail: float

    def on_ranks(self) -> Iterator[str]:
        best, worst = self.leads.ranks()
        leader, by = self.order[0], self.standings.by
        if worst.min() == 1:
            yield Conclusion("leaderboard.first", f"{self._names([worst.argmin()])} is first.")
        else:
            rivals = self.order[1:][~(self.leads.joint_low[leader, self.order[1:]] > 0)]
            tail = joint_tail(self.tail, len(best))
            needs = [self._needed(leader, x, self.leads.joint_low, 0, tail) for x in rivals]
            contenders = self._names(self.order[best[self.order] == 1])
            yield f"First place is not settled{f' among {contenders}' * bool(contenders)}. {self._advice(needs)}"
        n_pairs = len(best) * (len(best) - 1) // 2
        if n_settled := int(np.sum(best - 1)):
            yield Conclusion(
                "leaderboard.order",
                f"The order is settled for {n_settled:,} of {counted(n_pairs, 'pair')} of {by}s.",
            )

    def on_baseline(
        self, baseline: int, verdicts: pd.Series, margin: float, show: Show
    ) -> Iterator[str]:
        other = f"the baseline, {self._names([baseline])}"
        by_more = f" by more than {show(margin)}" * bool(margin)
        of = {x: self.order[verdicts[self.order] == x] for x in verdicts.dropna()}
        if "worse" in of:
            text = f"Worse than {other}{',' * bool(margin)}{by_more}: {self._names(of['worse'])}."
            yield Conclusion("leaderboard.worse", text)
        if "undecided" in of:
            needs = [
                self._needed(x, baseline, self.leads.low, margin, self.tail)
                for x in of["undecided"]
            ]
            yield f"Undecided against {other}: {self._names(of['undecided'])}. {self._advice(needs)}"
        if "no worse" in of:
            text = f"Not behind {other},{by_more}: {self._names(of['no worse'])}."
            yield Conclusion("leaderboard.no_worse", text)
        if "better" in of:
            yield Conclusion(
                "leaderboard.better", f"Better than {other}: {self._names(of['better'])}."
            )

    def _names(self, systems: Any) -> str:
        return listing(self.standings.rows.system[systems])

    def _needed(
        self, first: int, second: int, low: FloatArray, margin: float, tail: float
    ) -> tuple[float, float]:
        """More labels for each of two systems, and more targets, that would settle their gap."""
        estimate = self.leads.estimate[first, second]
        rows = self.standings.rows.loc[[first, second]]
        n_labels, n_all = rows.n_targets.min(), rows.n_all.min()
        if np.isnan(estimate) or n_labels < 2:
            return np.nan, np.nan
        if estimate + margin < 0:
            first, second, estimate, margin = second, first, -estimate, -margin
        z = -special.ndtri(tail)
        variance = ((estimate - low[first, second]) / z) ** 2
        wanted = ((estimate + margin) / (z + special.ndtri(_POWER))) ** 2
        if wanted * _HOPELESS < variance:
            return np.inf, np.inf
        lasting = self.standings.lasting_variance(first, second)
        if (variance - lasting) * n_labels / n_all + lasting < wanted:
            return n_labels * ((variance - lasting) / (wanted - lasting) - 1), 0
        return n_labels * (variance / wanted - 1), n_all * (variance / wanted - 1)

    def _advice(self, needs: list[tuple[float, float]]) -> str:
        n_labels, n_targets = np.max(needs, axis=0)
        if np.isnan(n_labels):
            return "Some have no labelled targets to be compared on."
        if np.isinf(n_labels):
            return "The gap is too small to say how many labels would settle it."
        more = f"{roughly(n_labels)} more labels for each"
        if n_targets > n_labels:
            more += f", among {roughly(n_targets)} new targets,"
        elif n_targets:
            more = f"{roughly(n_labels)} more labelled targets for each"
        return f"If the gaps are as they look, about {more} would settle it."


def bias_findings(favoured: tuple[Any, ...], marked_down: tuple[Any, ...]) -> Iterator[str]:
    parts = [f"favour {listing(favoured)}"] * bool(favoured)
    parts += [f"mark down {listing(marked_down)}"] * bool(marked_down)
    if parts:
        yield Conclusion(
            "leaderboard.bias",
            f"For an equal truth, the readers {' and '.join(parts)}, against most other systems. "
            "The corrected figures allow for that.",
        )
