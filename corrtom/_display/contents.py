"""Which sections a table gets, and in what order."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

from corrtom._core.conclusions import TableNote
from corrtom._core.exceptions import UnsupportedTable
from corrtom._core.progress import progress
from corrtom._display import causes, decision, groups, overview, panels, scores, teamwork
from corrtom._display.hard_targets import hard_targets_section
from corrtom._display.no_truth import agreement_sections
from corrtom._display.sections import Options, Section
from corrtom._labelling.model import labelling
from corrtom._readers.accuracy import Accuracy, accuracy
from corrtom._tables import views
from corrtom._tables.table import ErrorTable

_SELECTED = "Labels must be placed at random for that, and these are not."
_ORDER = """faults agreement unknown frontier vote panel team_size knee readers scores worth mean
    redundancy curve samples models causes excess mtp2 hard_targets labels groups data"""
_ON_LABELLED_TARGETS = ("samples", "causes", "excess", "mtp2")
_CHOICES = ("frontier", "vote", "panel")
# A section's key, its title if it is left out, and how to make it.
_Step = tuple[str, str, Callable[[], Section]]


@dataclass(frozen=True)
class Contents:
    table: ErrorTable
    n: int
    options: Options
    by: list[Any] | None
    mtp2: bool
    prices: Mapping[Any, float] | None
    costs: Any = None

    def sections(self) -> list[Section]:
        table = self.table
        found = [overview.data_section(table), overview.faults_section(table)]
        if not table.n_targets:
            found += agreement_sections(table, self.n, self.options)
        else:
            found += [_attempted(*step) for step in progress(list(self._steps()), "Report")]
            if self._has_teams and not any(s.finding for s in found if s.key in _CHOICES):
                found.append(_attempted(*self._team_size()))
        if any(section.key == "frontier" and section.blocks for section in found):
            # Its rules include the best panel, whose figures are not to be given twice.
            found = [replace(s, blocks=[]) if s.key == "panel" else s for s in found]
        order = _ORDER.split()
        found = _without_repeated_notes(sorted(found, key=lambda s: order.index(s.key)))
        return [_with_scope(section, table) for section in found]

    @property
    def _has_teams(self) -> bool:
        has_errors = views.scale(self.table).has_errors
        return has_errors and bool(views.counts(self.table).total.max() >= self.n)

    @cached_property
    def _accuracy(self) -> Accuracy:
        return accuracy(self.table, **self.options)

    def _steps(self) -> Iterator[_Step]:
        table, options, scale = self.table, self.options, views.scale(self.table)
        if self.by is not None:
            yield "groups", "Groups", partial(self._groups, self.by)
        if self.prices is not None:
            priced = partial(decision.frontier_section, table, self.prices, options)
            yield "frontier", "Error against price", priced
        has_choice = views.has_labels(table) and (self._has_teams or self.costs is not None)
        if scale.is_numeric or has_choice:
            yield (
                "vote",
                "A fitted vote",
                partial(decision.vote_section, table, options, self.costs),
            )
        if scale.is_numeric:
            yield from self._score_steps()
        if scale.has_errors:
            yield from self._error_steps()

    def _groups(self, by: list[Any]) -> Section:
        if views.scale(self.table).has_errors:
            return groups.groups_section(self.table, by, self.n, self.options)
        return scores.groups_section(self.table, by, self.options)

    def _score_steps(self) -> Iterator[_Step]:
        table, options, scale = self.table, self.options, views.scale(self.table)
        yield "scores", scores.SCORES, lambda: scores.scores_section(self._accuracy)
        if not scale.has_errors and table.n_readers > 1:
            yield "worth", scores.WORTH, partial(scores.worth_section, table, options)
        if not (scale.has_labels and scale.truth_is_verdict):
            yield "mean", scores.MEAN, partial(scores.mean_section, table, options)

    def _error_steps(self) -> Iterator[_Step]:
        table, n, options = self.table, self.n, self.options
        yield "readers", "Readers", lambda: overview.readers_section(table, self._accuracy)
        yield "labels", "Errors by true label", partial(groups.labels_section, table, options)
        yield "redundancy", "Teams", partial(teamwork.redundancy_section, table, n, options)
        if self._has_teams:
            yield from self._team_steps()
        elif views.has_labels(table):
            yield "knee", "Acting on one reader", partial(decision.knee_section, table, options)

    def _team_steps(self) -> Iterator[_Step]:
        table, n, options = self.table, self.n, self.options
        yield "curve", "Larger teams", partial(teamwork.curve_section, table, options)
        yield "models", "Models", partial(groups.models_section, table, n, options)
        yield "hard_targets", "Hard targets", partial(hard_targets_section, table, n)
        yield "panel", panels.TITLE, partial(panels.panel_section, table, n, options)
        for key, title, make in causes.SECTIONS:
            if self.mtp2 or key != "mtp2":
                yield self._needing_random_labels(key, title, partial(make, table, n, options))
        if not views.has_named_readers(table) and views.has_copies(table):
            samples = partial(teamwork.samples_section, table, options)
            yield self._needing_random_labels("samples", "More samples", samples)

    def _team_size(self) -> _Step:
        make = partial(decision.team_size_section, self.table, self.options)
        return self._needing_random_labels("team_size", "One answer or three", make)

    def _needing_random_labels(self, key: str, title: str, make: Callable[[], Section]) -> _Step:
        if (found := labelling(self.table)) is None or found.is_random:
            return key, title, make
        return key, title, partial(_left_out, key, title, _SELECTED)


def _attempted(key: str, title: str, make: Callable[[], Section]) -> Section:
    try:
        return make()
    except UnsupportedTable as error:
        return _left_out(key, title, str(error))
    except MemoryError:
        return _left_out(key, title, "It ran out of memory. Try a sample of the targets.")


def _left_out(key: str, title: str, reason: str) -> Section:
    return Section(key, title, [], {"unsupported": reason})


def _with_scope(section: Section, table: ErrorTable) -> Section:
    if not (table.n_unlabelled and section.blocks and section.key in _ON_LABELLED_TARGETS):
        return section
    note = (
        f"Note: These figures come from the {table.n_targets:,} labelled targets alone, so they can "
        "differ from those that use every target."
    )
    return replace(section, blocks=[*section.blocks, note])


def _without_repeated_notes(sections: list[Section]) -> list[Section]:
    """A note or caveat is given once. The table's own are in its Data and among its faults."""
    seen = {f"Note: {text}" for s in sections if s.key == "redundancy" for text in s.caveats}
    warned = {text for s in sections if s.key == "faults" for text in s.data["warnings"]}
    trimmed = []
    for section in sections:
        notes = {b for b in section.blocks if isinstance(b, str) and b.startswith("Note: ")}
        blocks = [b for b in section.blocks if not (isinstance(b, str) and b in seen)]
        caveats = tuple(
            text
            for text in section.caveats
            if text not in warned and not isinstance(text, TableNote)
        )
        trimmed.append(replace(section, blocks=blocks, caveats=caveats))
        seen |= notes
    return trimmed
