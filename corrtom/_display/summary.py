"""The top of the report: what to do, and why."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

from corrtom._core.conclusions import Conclusion
from corrtom._core.wording import estimate_text, number, paragraph, percent
from corrtom._display.sections import Section, heading
from corrtom._panels.fitted_vote import beats_constant

# The first of these sections that has a finding gives the decision.
_DECIDING = ("agreement", "frontier", "vote", "panel", "team_size", "knee")
_PANEL_FIRST = ("frontier", "panel")
_CHOICES = {"frontier", "vote", "panel", "team_size"}
_REASONS = ("worth", "redundancy", "models", "causes", "excess")
_NOTHING = "No target has two answers, so no team can be scored."


class Point(NamedTuple):
    claim: str
    caveats: tuple[str, ...] = ()

    def __str__(self) -> str:
        return " ".join([self.claim, *self.caveats])


class Summary(NamedTuple):
    decision: Point
    warning: str
    reasons: tuple[Point, ...]

    @classmethod
    def of(cls, sections: Sequence[Section]) -> "Summary":
        points = {s.key: Point(s.finding, s.caveats) for s in sections if s.finding}
        data = {key: value for section in sections for key, value in section.data.items()}
        panel, vote, priced = (data.get(key) for key in ("select_team", "fit_vote", "frontier"))
        order: Sequence[str] = _PANEL_FIRST if _panel_is_enough(panel, vote) else _DECIDING
        why: Sequence[str] = _REASONS
        if "vote" in points and _vote_comes_first(vote, priced):
            order, why = ("vote",), ("frontier", *_REASONS)
            points |= {"frontier": Point(_by_price(priced), priced.notes)} if priced else {}
        decisions = [points[key] for key in order if key in points]
        reasons = [points[key] for key in why if key in points]
        if (
            decisions
            and points.keys() & _CHOICES
            and not isinstance(decisions[0].claim, Conclusion)
        ):
            decisions[0] = decisions[0]._replace(claim=f"Undecided. {decisions[0].claim}")
        first, *rest = [*decisions[:1], *reasons] or [Point(_NOTHING)]
        return cls(first, str(points.get("faults", "")), tuple(rest))

    def findings(self) -> tuple[str, ...]:
        return tuple(filter(None, map(str, [self.decision, self.warning, *self.reasons])))

    def text(self) -> list[str]:
        lines = [paragraph(str(text)) for text in (self.decision, self.warning) if text]
        blocks = [f"{heading('What to do')}\n" + "\n\n".join(lines)]
        if self.reasons:
            bullets = [paragraph(str(point), "- ", "  ") for point in self.reasons]
            blocks.append("\n".join([heading("Why"), *bullets]))
        return blocks


def _vote_comes_first(vote: Any, priced: Any) -> bool:
    """Only its section knows of costs, of true scores, and of how well a constant does."""
    if vote is None or vote.has_costs or not math.isnan(vote.margin):
        return True
    return priced is not None and not _beats_constant(priced, vote)


def _panel_is_enough(panel: Any, vote: Any) -> bool:
    """Whether a few readers clearly beat one and a constant, and everyone promises no more."""
    if panel is None or vote is None or panel.better != "team":
        return False
    is_no_worse = panel.estimate <= vote.estimate or not (vote.rivals.difference_high < 0).all()
    return bool(is_no_worse) and _beats_constant(panel, vote)


def _beats_constant(rule: Any, vote: Any) -> bool:
    """Clearly in its own right, or by doing as well as a fitted vote that clearly does."""
    is_clear = rule.conf_high < vote.rivals.conf_low.iloc[-1]
    return bool(is_clear or (beats_constant(vote) and rule.estimate <= vote.estimate))


def _by_price(priced: Any) -> str:
    """The figures of a rule that is not advised."""
    return (
        f"By price, and with every mistake counted alike, the choice would be {priced.rule}. It "
        f"costs {number(priced.price)} a target; expect it to be wrong on "
        f"{estimate_text(priced, percent)}."
    )
