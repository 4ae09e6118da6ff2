"""Which sections a table gets, and in what order."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

from corrtom._core.conclusions import TableNote
from corrtom._core.exceptions import UnsupportedTable
from corrtom._core.progress import progress
from corrtom._display import causes, decision, groups, overview, scores, teamwork
from corrtom._display.advice import advice_sections
from corrtom._display.hard_targets import hard_targets_section
from corrtom._display.no_truth import agreement_by_group, agreement_sections
from corrtom._display.nouns import own_nouns, reworded
from corrtom._display.sections import Options, Section
from corrtom._intervals.resampling import Resampling
from corrtom._labelling.model import labelling
from corrtom._panels.advice import Advised, advised
from corrtom._panels.team_selection import LARGEST_TEAM
from corrtom._readers.accuracy import Accuracy, accuracy
from corrtom._tables import views
from corrtom._tables.table import ErrorTable

_SELECTED = "Labels must be placed at random for that, and these are not."
_UNPRICED = "They need readers or models whose answers are right or wrong."
_OPEN = ["agreement", "unknown", "advice", "prices", "why", "groups", "faults"]
_DETAILS = [
    "frontier",
    "vote",
    "panel",
    "team_size",
    "knee",
    "readers",
    "scores",
    "worth",
    "mean",
    "redundancy",
    "curve",
    "samples",
    "models",
    "causes",
    "excess",
    "mtp2",
    "hard_targets",
    "labels",
    "data",
]
_ON_LABELLED_TARGETS = ("samples", "causes", "excess", "mtp2")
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
        if table.n_targets:
            found += self._advice_sections()
            found += [_attempted(*step) for step in progress(list(self._steps()), "Report")]
        else:
            found += agreement_sections(table, self.n, self.options)
            found += [agreement_by_group(table, self.by, self.options)] if self.by else []
        found = _without_repeated_notes(
            sorted(found, key=lambda s: (_OPEN + _DETAILS).index(s.key))
        )
        return [replace(_with_scope(s, table), is_detail=s.key in _DETAILS) for s in found]

    def unshown(self) -> list[Section]:
        """For the JSON. Each chooses in its own way, and a page has one figure for a rule."""
        table, options, found = self.table, self.options, []
        if self.prices is not None:
            make = partial(decision.frontier_section, table, self.prices, options)
            found.append(_attempted("frontier", "", make))
        if table.n_targets and self._has_teams:
            make = partial(decision.panel_section, table, self._few, options)
            found.append(panel := _attempted("panel", "", make))
            if "unsupported" in panel.data:
                make = partial(decision.team_size_section, table, options)
                found.append(_attempted(*self._needing_random_labels("team_size", "", make)))
        return found

    @property
    def _few(self) -> int:
        """An even panel only ties where the next smaller one decides."""
        return min(max(3, self.n - 1 + self.n % 2), LARGEST_TEAM)

    @cached_property
    def _advised(self) -> Advised | str:
        """Or why there is no advice."""
        try:
            return advised(
                self.table, self._few, self.prices, self.costs, Resampling.checked(**self.options)
            )
        except UnsupportedTable as error:
            return str(error)

    def _advice_sections(self) -> Iterator[Section]:
        if isinstance(found := self._advised, str):
            yield Section("advice", "The advice", [], {"unsupported": found}, found)
            yield Section("vote", "A fitted vote", [], {"unsupported": found})
            return
        has_answers = views.has_labels(self.table) or views.scale(self.table).is_numeric
        if found.vote is not None:
            yield Section("vote", "", [], {"fit_vote": found.vote})
        elif has_answers:
            yield Section("vote", "A fitted vote", [], {"unsupported": found.advice.notes[0]})
        if len(found.advice.options) > 1:
            in_own_words = partial(reworded, nouns=own_nouns(self.table))
            yield from advice_sections(found.advice, has_answers, in_own_words)
        if self.prices is not None and found.advice.options.price.isna().all():
            yield _left_out("prices", "Prices", _UNPRICED)

    @property
    def _has_teams(self) -> bool:
        has_errors = views.scale(self.table).has_errors
        return has_errors and bool(views.counts(self.table).total.max() >= self.n)

    @cached_property
    def _accuracy(self) -> Accuracy:
        return accuracy(self.table, **self.options)

    def _steps(self) -> Iterator[_Step]:
        scale = views.scale(self.table)
        if self.by is not None:
            yield "groups", "Groups", partial(self._groups, self.by)
        if scale.is_numeric:
            yield from self._score_steps()
        if scale.has_errors:
            yield from self._error_steps()

    def _groups(self, by: list[Any]) -> Section:
        table, options, errors = self.table, self.options, None
        if not isinstance(found := self._advised, str) and len(found.advice.options) > 1:
            errors = found.by_group(by)
        if views.scale(table).has_errors:
            section = groups.groups_section(table, by, self.n, options)
        else:
            section = scores.groups_section(table, by, options)
        return section if errors is None else groups.with_advice(section, errors)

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
        for key, title, make in causes.SECTIONS:
            if self.mtp2 or key != "mtp2":
                yield self._needing_random_labels(key, title, partial(make, table, n, options))
        if not views.has_named_readers(table) and views.has_copies(table):
            samples = partial(teamwork.samples_section, table, options)
            yield self._needing_random_labels("samples", "More samples", samples)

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
    seen = {
        f"Note: {text}" for s in sections if s.key in ("advice", "redundancy") for text in s.caveats
    }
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
