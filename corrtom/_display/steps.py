"""How to carry out the report's advice: in Python, or with a command."""

from collections.abc import Callable
from typing import Any, NamedTuple

from corrtom._core.wording import label_text
from corrtom._display.sections import Block, Code, Section
from corrtom._tables import views
from corrtom._tables.table import ErrorTable
from corrtom._tables.votes import table_votes


class Step(NamedTuple):
    """A vote that gives the advised rule's decisions."""

    is_plain: bool
    # Empty for everyone.
    team: tuple[Any, ...]

    @classmethod
    def of(cls, table: ErrorTable, advice: dict[str, Any]) -> "Step | None":
        """None where there are no answers to decide by, or no vote decides as the rule does."""
        kind, readers = advice.get("kind"), advice.get("readers", ())
        if kind == "fitted":
            return cls(False, ())
        if kind in (None, "constant") or not (views.has_labels(table) or kind == "single"):
            return None
        if views.scale(table).is_numeric and not views.has_labels(table):
            return cls(False, readers) if not views.scale(table).truth_is_verdict else None
        if kind == "plain":
            return cls(True, ())
        if not (readers and views.has_labels(table) and views.has_named_readers(table)):
            return None
        # With two labels a cascade decides as its three would.
        return (
            cls(True, readers) if kind != "cascade" or len(table_votes(table).labels) <= 2 else None
        )

    def in_python(self, seed: int, has_costs: bool) -> str:
        team = f", team={list(self.team)!r}" * bool(self.team)
        if self.is_plain:
            return f'ct.decide("plain", errors{team})'
        return (
            f"ct.decide(ct.fit_vote(errors{team}{', costs=costs' * has_costs}, rng={seed}), errors)"
        )


def steps_section(step: Step | None, written: Callable[[Step], str]) -> Section:
    blocks: list[Block] = []
    if step is not None:
        blocks = ["This gives its decision on every target:", Code(label_text(written(step)))]
    return Section("steps", "", blocks)
