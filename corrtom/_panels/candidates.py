"""Who may join a panel: their answers on the targets that all of them answered, and their prices."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from corrtom._core import checks
from corrtom._core.exceptions import InputError, UnsupportedTable, unreliable
from corrtom._core.types import FloatArray, IntArray
from corrtom._core.wording import label_text, listing, quoted
from corrtom._labelling.strata import selection_notes
from corrtom._tables import views
from corrtom._tables.labels import Coded, identifier
from corrtom._tables.table import ErrorTable
from corrtom._votes.rules import RIGHT

FEWEST_COMMON_TARGETS = 10


class Answers(NamedTuple):
    """A row per answer or, where there is a `weight`, per count of like answers."""

    source: IntArray
    target: IntArray
    # RIGHT, or a code for the wrong answer: the same for all, where labels are not known.
    answer: IntArray
    weight: IntArray | None


@dataclass(frozen=True)
class Candidates:
    """Readers or models. The clusters are in random order, and the targets in their clusters'."""

    labels: pd.Index
    noun: str
    answers: Answers
    # How many times each may sit on one panel.
    seats: IntArray
    # By target.
    clusters: IntArray
    # Whether two wrong answers to a target can differ in a way that changes a vote.
    has_many_labels: bool
    n_dropped: int
    notes: tuple[str, ...]

    @classmethod
    def of(
        cls, table: ErrorTable, among: str, most_seats: int, purpose: str, rng: np.random.Generator
    ) -> "Candidates":
        source = _sources(table, among, purpose)
        n_given = _n_given(table, among)
        seats = np.ones(len(source), dtype=int)
        if most_seats > 1 and n_given is not None:
            usual = n_given.groupby("source").total.median().to_numpy()
            seats = np.minimum(usual.astype(int), most_seats)
        n_present = views.counts(table).total
        if n_given is not None:
            n_present = np.bincount(n_given.target, n_given.total >= seats[n_given.source])
        common = np.flatnonzero(n_present == len(source))
        notes = common_target_notes(len(common), table.n_targets, f"The {len(source):,} {among}")
        clusters = views.clusters(table).take(common).codes
        if clusters.max() == 0:
            raise UnsupportedTable(
                f"{purpose} needs two clusters: one to choose on, and one to score."
            )
        clusters = rng.permutation(clusters.max() + 1)[clusters]
        order = np.argsort(clusters, kind="stable")
        return cls(
            labels=source.labels,
            noun=among[:-1],
            answers=_answers(table, source, common[order]),
            seats=seats,
            clusters=clusters[order],
            has_many_labels=_has_many_labels(table),
            n_dropped=table.n_targets - len(common),
            notes=(*notes, *selection_notes(table)),
        )

    def __len__(self) -> int:
        return len(self.labels)

    @property
    def n_targets(self) -> int:
        return len(self.clusters)

    @property
    def has_samples(self) -> bool:
        """Whether some candidate has several answers to a target, of which a team draws its own."""
        count = self.answers.weight
        n_answers = len(self.answers.source) if count is None else count.sum()
        return bool(n_answers > len(self) * self.n_targets)

    def names(self, members: Any) -> tuple[Any, ...]:
        return tuple(self.labels[members].tolist())


def default_among(table: ErrorTable) -> str:
    return "readers" if views.has_named_readers(table) else "models"


def member_positions(
    labels: pd.Index, names: Any, argument: str, repeats: bool = False
) -> list[int]:
    """A model's sample is named by its (model, reader), or by the text model/reader."""
    known = _positions(labels)
    wanted = [identifier(name) for name in (names if pd.api.types.is_list_like(names) else [names])]
    if unknown := [name for name in wanted if name not in known]:
        raise InputError(
            f"{argument} names {quoted(unknown[0])}, who is not among {listing(labels, 20)}."
        )
    positions = [known[name] for name in wanted]
    if not positions or (not repeats and len(set(positions)) < len(positions)):
        raise InputError(f"{argument} must name one or more, each once; got {listing(wanted)}.")
    return positions


def common_target_notes(n_common: int, n_all: int, who: str) -> tuple[str, ...]:
    if n_common < min(FEWEST_COMMON_TARGETS, n_all):
        raise UnsupportedTable(
            f"{who} have {n_common} of {n_all:,} targets in common, too few to judge them on. "
            "Keep those who answered the same targets. For a crowd, joint_failure(fails='vote') "
            "scores a random team's vote, and fit_vote weighs whoever answered."
        )
    if n_common == n_all:
        return ()
    message = (
        f"Only the {n_common:,} of {n_all:,} targets that all answered are used. Answers go missing "
        "more on hard targets, so try missing='wrong' too."
    )
    return (unreliable(message) if n_common < 0.8 * n_all else message,)


def checked_prices(table: ErrorTable, candidates: Candidates, prices: Any) -> FloatArray:
    """Each candidate's price. A reader without one of its own has its model's."""
    if not isinstance(prices, Mapping | pd.Series):
        raise InputError("prices must map each candidate to its price.")
    labels, models = candidates.labels, views.models(table)
    given = [
        (identifier(name), checks.finite_number("A price", x, 0)) for name, x in prices.items()
    ]
    values = np.full(len(labels), np.nan)
    if candidates.noun == "reader" and models is not None:
        own_model = models.codes[views.readers(table, "").first_rows()]
        readers, groups = _positions(labels), _positions(models.labels)
        for name, price in given:
            if name in groups and name not in readers:
                values[own_model == groups[name]] = price
        given = [(name, price) for name, price in given if name in readers or name not in groups]
    if given:
        names, amounts = zip(*given, strict=True)
        values[member_positions(labels, names, "prices")] = amounts
    if np.isnan(values).any():
        raise InputError(
            f"prices has none for {listing(labels[np.isnan(values)])}. Price each "
            f"{candidates.noun}, or leave it out of the table."
        )
    return values


def graded_answers(table: ErrorTable) -> IntArray:
    """Each row's answer: RIGHT, or a code that wrong answers share when they agree."""
    is_wrong = views.errors(table) == 1
    if not views.has_labels(table):
        return is_wrong.view(np.uint8)
    answer = views.labels(table, "").answer
    # A missing answer, coded -1, is a wrong answer of its own.
    return np.where(is_wrong, answer.codes + 2, RIGHT).astype(np.min_scalar_type(len(answer) + 1))


def _positions(labels: pd.Index) -> dict[Any, int]:
    by_text = {label_text(label): i for i, label in enumerate(labels)}
    return by_text | {label: i for i, label in enumerate(labels)}


def _sources(table: ErrorTable, among: str, purpose: str) -> Coded:
    if among == "readers":
        return views.readers(table, purpose)
    if (models := views.models(table)) is None:
        raise UnsupportedTable(
            f"{purpose} chooses among named readers or among models, and the table has no "
            "models. Pass model= when making it."
        )
    return models


def _n_given(table: ErrorTable, among: str) -> pd.DataFrame | None:
    """How many answers each model gave to each target. A reader gives one."""
    if among == "readers":
        return None
    cells = views.model_cells(table)
    return pd.DataFrame(
        {"target": cells.target, "source": cells.source.codes, "total": cells.total}
    )


def _answers(table: ErrorTable, source: Coded, targets: IntArray) -> Answers:
    """The answers to these targets, which are renumbered in the order given."""
    position = np.full(table.n_targets, -1, dtype=np.int32)
    position[targets] = np.arange(len(targets))
    if views.is_counts(table):
        cells = views.model_cells(table)
        count = np.concatenate([cells.total - cells.wrong, cells.wrong])
        answer = np.repeat([RIGHT, 1], len(cells.target))
        target = np.tile(position[cells.target], 2)
        rows = (target >= 0) & (count > 0)
        return Answers(
            np.tile(cells.source.codes, 2)[rows], target[rows], answer[rows], count[rows]
        )
    target = position[views.targets(table).codes]
    kept = slice(None) if len(targets) == table.n_targets else target >= 0
    return Answers(source.codes[kept], target[kept], graded_answers(table)[kept], None)


def _has_many_labels(table: ErrorTable) -> bool:
    if not views.has_labels(table):
        return False
    answer = views.labels(table, "").answer
    return len(answer) + bool(answer.blank.any()) > 2
