"""What a leaderboard settles, what it leaves open, and what would settle that."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import special

from corrtom._core.conclusions import Conclusion
from corrtom._core.types import IntArray
from corrtom._core.wording import Show, counted, listing, roughly
from corrtom._intervals.verdicts import margin_verdict
from corrtom._readers.standings import Gaps, Standings, joint_tail

_POWER = 0.8
# A gap that needs this many times the data is as good as none.
_HOPELESS = 1000


class Need(NamedTuple):
    """More for each of two systems. NaN where too little is known to say."""

    n_labels: float
    n_targets: float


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
        if worst.min() == 1:
            yield Conclusion("leaderboard.first", f"{self._names([worst.argmin()])} is first.")
        else:
            yield self._on_contenders(self.order[best[self.order] == 1])
        pairs = counted(len(best) * (len(best) - 1) // 2, "pair")
        if len(best) > 2 and (n_settled := int(np.sum(best - 1))):
            text = f"The order is settled for {n_settled:,} of {pairs} of {self.standings.by}s."
            yield Conclusion("leaderboard.order", text)

    def on_baseline(
        self, baseline: int, verdicts: pd.Series, margin: float, show: Show
    ) -> Iterator[str]:
        of = {x: self.order[verdicts[self.order] == x] for x in verdicts.dropna()}
        names = {verdict: self._names(systems) for verdict, systems in of.items()}
        other = f"the baseline {self._names([baseline])}"
        by_more = f" by more than {show(margin)}" * bool(margin)
        if "worse" in of:
            yield Conclusion("leaderboard.worse", f"Worse than {other}{by_more}: {names['worse']}.")
        if "undecided" in of:
            needs = [self._needed(x, baseline, margin, jointly=False) for x in of["undecided"]]
            yield f"Undecided against {other}: {names['undecided']}. {_advice(needs)}"
        if "no worse" in of:
            text = f"As good as {other}, to within {show(margin)}: {names['no worse']}."
            yield Conclusion("leaderboard.no_worse", text)
        if "better" in of:
            yield Conclusion("leaderboard.better", f"Better than {other}: {names['better']}.")
        yield from self._on_chance(baseline, verdicts, margin)

    def _on_contenders(self, contenders: IntArray) -> str:
        if len(contenders) < 2:
            return "First place is not settled: the pairs, each on its own targets, conflict."
        needs = [self._needed(contenders[0], x, 0, jointly=True) for x in contenders[1:]]
        return f"First place is not settled among {self._names(contenders)}. {_advice(needs)}"

    def _on_chance(self, baseline: int, verdicts: pd.Series, margin: float) -> Iterator[str]:
        lows = self.leads.joint_low
        shaky = [
            x
            for x in self.order
            if verdicts[x] not in (None, "undecided")
            and verdicts[x] != margin_verdict(lows[x, baseline], -lows[baseline, x], margin)
        ]
        if shaky:
            yield (
                "Among several verdicts, one may be luck. The ranks' stricter test does not confirm "
                f"{'that' if len(shaky) == 1 else 'those'} on {self._names(shaky)}."
            )

    def _names(self, systems: Any) -> str:
        return listing(self.standings.rows.system[systems])

    def _needed(self, first: int, second: int, margin: float, jointly: bool) -> Need:
        """To settle a gap that is as it looks, in `_POWER` of attempts."""
        distance = self.leads.estimate[first, second] + margin
        if distance < 0:
            first, second, distance = second, first, -distance
        low = (self.leads.joint_low if jointly else self.leads.low)[first, second]
        if not np.isfinite(low):
            return Need(np.nan, np.nan)
        n_labels, n_all, lasting = self.standings.evidence(first, second)
        z = -special.ndtri(joint_tail(self.tail, len(self.order)) if jointly else self.tail)
        variance = ((self.leads.estimate[first, second] - low) / z) ** 2
        wanted = (distance / (z + special.ndtri(_POWER))) ** 2
        if n_labels < 2:
            return Need(np.nan, np.nan)
        if wanted * _HOPELESS < variance:
            return Need(np.inf, np.inf)
        if (variance - lasting) * n_labels / n_all + lasting < wanted:
            return Need(n_labels * ((variance - lasting) / (wanted - lasting) - 1), 0)
        return Need(n_labels * (variance / wanted - 1), n_all * (variance / wanted - 1))


def _advice(needs: list[Need]) -> str:
    n_labels, n_targets = np.ceil(np.max(needs, axis=0))
    if np.isnan(n_labels):
        return "Some have too few labelled targets to be compared."
    if np.isinf(n_labels):
        return "A gap is too narrow to say how many labels would settle it."
    more = f"{roughly(n_labels)} more labels for each"
    if n_targets > n_labels:
        more += f", among {roughly(n_targets)} new targets,"
    elif n_targets:
        more = f"{roughly(n_labels)} more labelled targets for each"
    return f"If the gaps are as they look, about {more} would settle it."


def bias_findings(
    favoured: tuple[Any, ...], marked_down: tuple[Any, ...], n_systems: int
) -> Iterator[str]:
    parts = [f"favour {listing(favoured)}"] * bool(favoured)
    parts += [f"mark down {listing(marked_down)}"] * bool(marked_down)
    if parts:
        taste = f"{' and '.join(parts)}, against most other systems"
        if n_systems == 2:
            taste = f"favour {listing(favoured)} over {listing(marked_down)}"
        text = f"For an equal truth, the readers {taste}. The corrected figures allow for that."
        yield Conclusion("leaderboard.bias", text)
