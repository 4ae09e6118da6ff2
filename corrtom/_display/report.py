"""The report: what to do with one table's readers, and why."""

import datetime
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from importlib.metadata import version
from numbers import Integral
from typing import Any

import pandas as pd
from threadpoolctl import threadpool_limits

from corrtom._core import checks
from corrtom._core.exceptions import InputError, notes_only
from corrtom._core.results import Result, to_json
from corrtom._core.types import Columns, FilePath, Seed
from corrtom._core.wording import label_text, listing, paragraph, text_width
from corrtom._display import page
from corrtom._display.contents import Contents
from corrtom._display.nouns import own_nouns, reworded
from corrtom._display.sections import Block, Code, Section
from corrtom._display.steps import Step, steps_section
from corrtom._display.summary import Summary, bullets
from corrtom._files.writing import write_text
from corrtom._intervals.resampling import Resampling
from corrtom._tables import views
from corrtom._tables.columns import name_list
from corrtom._tables.long import as_errors
from corrtom._tables.remarks import reading_notes
from corrtom._tables.table import ErrorTable
from corrtom._teams.team_sums import Teams

_LEAST_THREADED = 1_000_000


class Report(Result):
    """The result of `report`; `findings` are the sentences at its top, the decision first."""

    _glance = "n n_targets n_readers n_answers title seed"

    n: int
    n_targets: int
    n_readers: int
    n_answers: int
    findings: tuple[str, ...]
    title: str
    seed: int
    # What was read, in a line.
    _source: str
    # What makes this report again: a call, or a command line.
    _recipe: str
    _left_out: tuple[str, ...]
    _step: Step | None
    _sections: tuple[Section, ...]
    # Makes the results that only the JSON holds.
    _unshown: Callable[[], list[Section]]

    @property
    def _summary(self) -> Summary:
        return Summary.of(self._sections)

    def _text(self) -> list[str]:
        top = f"{self.title}\n{'=' * text_width(self.title)}\n{paragraph(self._source)}"
        sections, summary = self._filled_sections(made="Made"), self._summary
        first, details = ([s.text() for s in sections if s.is_detail == x] for x in (False, True))
        return [top, *summary.opening(), *first, *bullets("In detail", summary.others), *details]

    def __repr__(self) -> str:
        # The table's notes are in the sections already.
        return "\n\n".join(self._text())

    def _tidy(self) -> pd.DataFrame:
        return pd.DataFrame({"finding": self.findings})

    def _filled_sections(self, made: str) -> list[Section]:
        """The sections that have something to say, and then how they were made."""
        about: list[Block] = [f"Note: {text}" for text in self._left_out]
        about += [f"{made} by corrtom {version('corrtom')} from seed {self.seed}, with:"]
        filled = [section for section in self._sections if section.title and section.blocks]
        return [
            *filled,
            Section("about", "About this report", [*about, Code(self._recipe)], is_detail=True),
        ]

    def _repr_html_(self) -> str:
        sections = self._filled_sections(made=f"Made on {datetime.date.today()}")
        return page.fragment(self.title, self._source, self._summary, sections)

    def to_html(self, path: FilePath | None = None) -> str:
        """One self-contained page, with pictures. It is also written to `path`, if given."""
        text = page.page(self.title, self._repr_html_())
        if path is not None:
            write_text(text, path)
        return text

    def to_json(self) -> str:
        """Each section's results at full precision, under the section's key."""
        with notes_only():
            found = [*self._sections, *self._unshown()]
        sections = {section.key: section.data for section in found if section.title or section.data}
        about = {
            "title": self.title,
            "source": self._source,
            "version": version("corrtom"),
            "seed": self.seed,
            "made_with": self._recipe,
        }
        return to_json({"findings": self.findings, "advice": None, **sections, "about": about})


def report(
    errors: Any,
    *,
    by: Columns | None = None,
    n: int | None = None,
    mtp2: bool = False,
    n_resamples: int = 2000,
    confidence_level: float = 0.95,
    rng: Seed = None,
    title: str | None = None,
    prices: Mapping[Any, float] | None = None,
    costs: float | pd.DataFrame | None = None,
) -> Report:
    """What to do with a table's readers, what that buys, and why.

    Unlabelled targets are used where there are any. A table with no truth gets an account of what
    agreement can and cannot show, and one of scores shows each reader's against the truth. Caveats
    are printed in the report, not raised as warnings.

    Parameters
    ----------
    errors
        A table, with truths for some targets or for none.
    by
        Columns that group the targets. Each group gets the advised rule's error, and the opening
        names those where it clearly fails.
    n
        The size of a random team, and of the best few: by default 3, or 2 where no target has three answers.
    mtp2
        Add that slower test.
    rng
        The seed of every figure. If it is not a number, one is drawn and printed.
    title
        The report's heading.
    prices
        What one answer from each reader costs. The advice is then the cheapest rule that is as
        good as any, and not the simplest.
    costs
        What wrong decisions cost, as in `fit_vote`. The advice then goes by cost, and the other
        sections count every mistake alike.

    Returns
    -------
    Report
        Print it, or take `.to_html(path)` or `.to_json()`.
    """
    table = as_errors(errors)
    if costs is not None and not views.scale(table).truth_is_verdict:
        views.check_has_answers(table, "costs")
    if prices is not None and not table.n_targets:
        raise InputError("Prices are weighed against errors, and this table has no truth.")
    settings = Resampling.checked(n_resamples, confidence_level, rng)
    seed = int(rng) if isinstance(rng, Integral) else int(settings.rng.integers(2**31))
    options = {**settings.fields(), "rng": seed}
    size, groups = _team_size(table, n), None if by is None else name_list(by)
    # On small products, BLAS's extra threads only spin, at the cost of the one that works.
    n_threads = 1 if table.n_answers < _LEAST_THREADED else None
    contents = Contents(table, size, options, groups, mtp2, prices, costs)
    with notes_only(), threadpool_limits(n_threads, "blas"):
        sections = contents.sections()
    step = Step.of(table, next((dict(s.data) for s in sections if s.key == "advice"), {}))
    sections.append(steps_section(step, lambda x: x.in_python(seed, costs is not None)))
    in_own_words = partial(reworded, nouns=own_nouns(table))
    sections = [section.reworded(in_own_words) for section in sections]
    asked = {"by": by, "n": n, "mtp2": mtp2 or None, **options, "prices": prices, "costs": costs}
    return Report(
        n=size,
        n_targets=table.n_targets,
        n_readers=table.n_readers,
        n_answers=table.n_answers,
        findings=Summary.of(sections).findings(),
        title=label_text(title) if title else in_own_words("What these readers are worth"),
        seed=seed,
        notes=reading_notes(table),
        _source=_source(table, in_own_words(views.summary(table))),
        _recipe=_recipe(table, asked),
        _left_out=tuple(map(in_own_words, _left_out(sections))),
        _step=step,
        _sections=tuple(sections),
        # A fresh one, which does not keep every option's losses alive.
        _unshown=replace(contents).unshown,
    )


def made_by_command(
    result: Report,
    command: str,
    sources: list[str] | None,
    in_flags: Callable[[str], str],
    step_command: Callable[[Step], str],
) -> Report:
    """With commands and flags in place of Python, and the sources' names if no file gave them."""
    source = f"From {listing(sources, 4)}: {result._source}" if sources else result._source
    sections = [section for section in result._sections if section.key != "steps"]
    sections = [
        x.reworded(in_flags) for x in (*sections, steps_section(result._step, step_command))
    ]
    return replace(
        result,
        findings=Summary.of(sections).findings(),
        _recipe=command,
        _source=source,
        _left_out=tuple(map(in_flags, result._left_out)),
        _sections=tuple(sections),
    )


def _team_size(table: ErrorTable, n: int | None) -> int:
    if n is None:
        has_errors = table.n_targets and views.scale(table).has_errors
        return 2 if has_errors and views.counts(table).total.max() < 3 else 3
    size = checks.whole_number("n", n, 2)
    if table.n_targets:
        Teams.checked(table, size, "all", "random")  # a size that was asked for must be possible
    return size


def _left_out(sections: list[Section]) -> list[str]:
    """A sentence for each reason that a section could not be made."""
    titles: dict[str, list[str]] = {}
    said = {text for section in sections for text in (section.finding, *section.caveats)}
    for section in sections:
        if "unsupported" in section.data and section.data["unsupported"] not in said:
            titles.setdefault(section.data["unsupported"], []).append(section.title)
    return [f"Left out: {'; '.join(names)}. {reason}" for reason, names in titles.items()]


def _source(table: ErrorTable, sizes: str) -> str:
    files = views.origin(table)
    return f"From {listing(files, 4)}: {sizes}." if files else f"{sizes}."


def _recipe(table: ErrorTable, asked: Mapping[str, Any]) -> str:
    def written(arguments: Mapping[str, Any]) -> str:
        return ", ".join(f"{k}={_code(v)}" for k, v in arguments.items() if v is not None)

    text = f"report(errors, {written(asked)})"
    if columns := views.headers(table):
        text += f"  # on the columns {written(columns)}"
    if (scale := views.scale(table)).is_numeric:
        options = {"scale": scale.level, "cutoff": scale.cutoff, "tolerance": scale.tolerance}
        text += f", read with {written(options)}"
    return label_text(text)


def _code(value: Any) -> str:
    if isinstance(value, pd.DataFrame):
        return f"pandas.DataFrame({value.to_dict()!r})"
    return repr(value.to_dict() if isinstance(value, pd.Series) else value)
