"""The top of the report: what to do, and why."""

from collections.abc import Sequence
from typing import NamedTuple

from corrtom._core.wording import paragraph
from corrtom._display.sections import Block, Section, block_text, heading

# The first of these sections that has a finding gives the decision.
_DECIDING = ("agreement", "advice", "knee")
_OTHERS = ("knee", "readers", "worth", "redundancy", "models", "causes", "excess")
_NOTHING = "No target has two answers, so no team can be scored."


class Point(NamedTuple):
    claim: str
    caveats: tuple[str, ...] = ()

    def __str__(self) -> str:
        return " ".join([self.claim, *self.caveats])


class Summary(NamedTuple):
    decision: Point
    # How to carry it out.
    steps: tuple[Block, ...]
    warning: str
    reasons: tuple[Point, ...]
    # What else was found.
    others: tuple[Point, ...]

    @classmethod
    def of(cls, sections: Sequence[Section]) -> "Summary":
        points = {s.key: Point(s.finding, s.caveats) for s in sections if s.finding}
        blocks = {section.key: section.blocks for section in sections}
        decision = next((points.pop(key) for key in _DECIDING if key in points), Point(_NOTHING))
        if "groups" in points:
            decision = decision._replace(claim=f"{decision.claim} {points['groups'].claim}")
        others = [points[key] for key in _OTHERS if key in points]
        return cls(
            decision,
            tuple(blocks.get("steps", ())),
            str(points.get("faults", "")),
            tuple(Point(str(reason)) for reason in blocks.get("why", ())),
            tuple(
                Point(x.claim, tuple(y for y in x.caveats if y not in decision.caveats))
                for x in others
            ),
        )

    def findings(self) -> tuple[str, ...]:
        points = [self.decision, self.warning, *self.reasons, *self.others]
        return tuple(filter(None, map(str, points)))

    def opening(self) -> list[str]:
        claim, caveats = self.decision
        blocks = filter(None, [claim, *self.steps, *caveats, self.warning])
        text = f"{heading('What to do')}\n" + "\n\n".join(map(block_text, blocks))
        return [text, *bullets("Why", self.reasons)]


def bullets(title: str, points: Sequence[Point]) -> list[str]:
    lines = [paragraph(str(point), "- ", "  ") for point in points]
    return ["\n".join([heading(title), *lines])] if points else []
