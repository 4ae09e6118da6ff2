"""The top of the report: what to do, and why."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from corrtom._core.conclusions import Conclusion
from corrtom._core.wording import paragraph
from corrtom._display.sections import Section, heading
from corrtom._panels.fitted_vote import beats_constant

# The first of these sections that has a finding gives the decision.
_DECIDING = ("agreement", "frontier", "vote", "panel", "team_size", "knee")
_PANEL_FIRST = ("frontier", "panel")
_CHOICES = {"frontier", "vote", "panel", "team_size"}
_REASONS = ("redundancy", "models", "causes", "excess")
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
        panel, vote = data.get("select_team"), data.get("fit_vote")
        order, why = _PANEL_FIRST if _panel_is_enough(panel, vote) else _DECIDING, _REASONS
        if _vote_comes_first(panel, vote):
            order, why = ("vote",), ("frontier", *_REASONS)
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


def _vote_comes_first(panel: Any, vote: Any) -> bool:
    """Only its section knows of costs, and that nothing may do better than a constant."""
    if vote is None or vote.has_costs:
        return vote is not None
    constant = vote.rivals.conf_low.iloc[-1]
    return not (beats_constant(vote) or (panel is not None and panel.conf_high < constant))


def _panel_is_enough(panel: Any, vote: Any) -> bool:
    """Whether a few readers clearly beat one, and a vote of everyone promises no more."""
    if panel is None or vote is None or panel.better != "team":
        return False
    return bool(panel.estimate <= vote.estimate or not (vote.rivals.difference_high < 0).all())
