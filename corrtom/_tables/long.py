"""Error tables from long frames: one row per answer."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from corrtom._core import checks
from corrtom._core.exceptions import InputError
from corrtom._core.progress import clock
from corrtom._core.types import Columns
from corrtom._core.wording import quoted
from corrtom._tables import build, inputs, scales, table_checks, views
from corrtom._tables.alignment import Layout, lined_up, split_values
from corrtom._tables.columns import IDENTIFIERS, all_names, assign_roles, folded, row_name
from corrtom._tables.doubts import Doubt
from corrtom._tables.label_design import with_label_design
from corrtom._tables.labels import Coded, combine, encode
from corrtom._tables.limits import check_size
from corrtom._tables.missing import MissingCodes, NaValues
from corrtom._tables.outcome_columns import Roles, consumed_columns, no_column, outcome_kind
from corrtom._tables.outcomes import Outcome, Scoring, answer_outcome
from corrtom._tables.spellings import encode_labels
from corrtom._tables.table import ErrorTable, Scale
from corrtom._tables.wide import from_wide


def as_errors(
    data: Any,
    *,
    target: Columns | None = None,
    reader: Columns | None = None,
    model: str | None = None,
    cluster: Any = None,
    error: str | None = None,
    correct: str | None = None,
    answer: str | None = None,
    truth: Any = None,
    missing: str = "drop",
    na_values: NaValues = None,
    duplicates: str = "refuse",
    score: str | None = None,
    threshold: float | None = None,
    labelled_by: Columns | None = None,
    label_chance: str | None = None,
    scale: str | None = None,
    cutoff: float | None = None,
    tolerance: float | None = None,
    confidence: str | None = None,
) -> ErrorTable:
    """An error table from a long frame, with a row per answer, or from a 2-D array.

    Each argument names a column, and defaults to the column of its own name in any letter case.
    A dotted name, such as "provider.id", reaches into nested objects.

    Parameters
    ----------
    data
        A table of pandas, polars, Arrow or Hugging Face, a dict of columns or a list of dicts; or
        an array with a row per target and a column per reader, where 1 is wrong and NaN is not
        asked. An ErrorTable is returned as it is.
    target, reader
        What was judged, and by whom. Either may list several columns.
    model
        Groups readers that are samples of one thing; a reader is then (model, reader). Without a
        reader column the models are the readers. If `target` and `model` are both passed, a
        model's repeated rows for a target are its samples. So are the entries of a list in the
        outcome's cell.
    cluster
        Groups targets that are not independent. Intervals resample whole clusters.
    error, correct, answer, truth
        The outcome: exactly one of `error` (1 is wrong), `correct` (1 is right), `score`, or
        `answer`, which is scored wherever `truth` has a value. `truth` and `cluster` may also be a
        list by row, a dict by target, or a Series, which is refused where those two would differ.
        `truth=False` says that there is no truth, whatever the columns are called.
    missing
        "drop" leaves missing answers out and counts them. "wrong" takes every reader to have
        been asked every target, and counts blank and absent answers alike as errors.
    na_values
        Texts or numbers that mean "missing" in the outcome, truth and cluster, besides NA and the
        like. NA in a truth or a cluster is refused as ambiguous: list it here, or pass an empty
        list to make it a label.
    duplicates
        Where a reader answers a target twice: "refuse", or keep the "first" or the "last" row.
    score, threshold
        A column of graded scores, and the least score that counts as right.
    labelled_by
        How the targets that have a truth were chosen: "random"; "answers", as in the flagged, the
        disputed or the least sure; "truth", as in so many of each class; or columns, within whose
        groups they are random. Figures are weighted for it. By default it is found from the table.
    label_chance
        A column with each target's known chance of being labelled. Either of these two may be
        declared on an ErrorTable.
    scale
        "nominal", as by default: the answers are labels. "ordinal" or "interval": they are numbers,
        such as ratings or probabilities, and their order or their distance counts.
    cutoff, tolerance
        With a scale, either says what is right. A number at or above `cutoff` is a yes, unless it
        is a truth in a column of only 0 and 1. An answer within `tolerance` of the truth is right.
    confidence
        A column with the reader's confidence in its answer, for `fit_vote` to use.

    Returns
    -------
    ErrorTable
        Its `remarks` count what was left out, and name labels that look like slips.

    Examples
    --------
    >>> import pandas as pd, corrtom as ct
    >>> frame = pd.DataFrame({"item": [1, 1, 2, 2], "judge": list("abab"), "correct": [1, 0, 1, 1]})
    >>> ct.as_errors(frame, target="item", reader="judge")
    ErrorTable: 4 answers, 2 targets, 2 readers
    """
    checks.one_of("missing", missing, ("drop", "wrong"))
    checks.one_of("duplicates", duplicates, ("refuse", "first", "last"))
    named = {"target": target, "reader": reader, "model": model, "cluster": cluster}
    named |= {"error": error, "correct": correct, "answer": answer, "truth": truth}
    if score is not None or (threshold is not None and error is correct is answer is None):
        named["score"] = "score" if score is None else score
    if confidence is not None:
        named["confidence"] = confidence
    level = scales.checked_scale(scale, cutoff, tolerance, missing, confidence)
    passed = [role for role, value in (named | {"scale": scale}).items() if value is not None]
    if not _is_long(data, passed):
        table = _from_other(data, passed, missing, na_values)
        return with_label_design(table, labelled_by, label_chance)
    with clock("Building the table"):
        rows = _Rows.of(
            inputs.as_frame(data), named, needs_answers=level.is_numeric or confidence is not None
        )
        scoring = Scoring.of(rows.kind, MissingCodes.of(na_values), threshold)
        table = _table(rows, scoring, level, missing, duplicates, seeks_truth=truth is not False)
    return with_label_design(table, labelled_by, label_chance)


def _table(
    rows: "_Rows",
    scoring: Scoring,
    scale: Scale,
    missing: str,
    duplicates: str,
    *,
    seeks_truth: bool,
) -> ErrorTable:
    n_given = len(rows.frame)
    if duplicates != "refuse":
        rows = rows.without_duplicates(duplicates)
    remarks = {build.DUPLICATES: n_given - len(rows.frame)}
    rows = rows.with_lists_as_samples()
    unscored = _unscored(rows, scoring.na)
    outcome, doubts = _outcome(rows, scoring, scale, unscored)
    table = views.with_remarks(build.scored(unscored, outcome, missing), remarks)
    others = [name for name in table._kept if name not in rows.claimed and seeks_truth]
    if rows.kind == "score" and seeks_truth and "answer" not in map(folded, rows.frame):
        truth = rows.frame[[name for name in rows.frame if folded(name) == "truth"]]
        found = table_checks.truth_beside_scores(truth, rows.roles["score"][0], scoring.na)
        table = table_checks.with_findings(table, list(found))
    return table_checks.checked(views.with_doubts(table, doubts), others, scoring.na)


@dataclass(frozen=True)
class _Rows:
    """A long frame, and what its columns mean."""

    frame: pd.DataFrame
    roles: Roles
    # Which of OUTCOMES says right or wrong.
    kind: str
    headers: Mapping[str, str]
    # Whether a model's repeated rows for a target are its samples.
    has_samples: bool
    # Columns that the table has no need to keep.
    consumed: frozenset[Hashable]

    @classmethod
    def of(cls, frame: pd.DataFrame, named: Mapping[str, Any], needs_answers: bool) -> "_Rows":
        check_size(len(frame))
        if not len(frame):
            raise InputError("The table has no rows.")
        names, values = split_values(frame, named)
        frame = inputs.flattened(frame, all_names(names.values()))
        roles = assign_roles(frame, names)
        if "target" not in roles:
            raise no_column("target", frame)
        if needs_answers:
            scales.check_answers(roles, named, frame.columns)
        kind = "answer" if needs_answers else outcome_kind(roles, named, frame)
        used = (*IDENTIFIERS, "cluster", kind, "confidence", *["truth"] * (kind == "answer"))
        consumed = consumed_columns(roles, named, kind)
        roles = {role: roles[role] for role in used if role in roles}
        is_sampled = named["target"] is not None and named["model"] is not None
        has_samples = is_sampled and "reader" not in roles
        rows = cls(frame, roles, kind, build.header_names(roles), has_samples, consumed)
        for role, given in values.items():
            layout = Layout(frame.index, rows.targets, roles["target"])
            rows = rows.with_column(role, lined_up(given, role, layout))
        return rows

    @cached_property
    def sources(self) -> dict[Hashable, Coded]:
        """The columns that name targets, readers and models."""
        return {
            name: build.complete_labels(self.frame[name], role)
            for role in IDENTIFIERS
            for name in self.roles.get(role, [])
        }

    @cached_property
    def targets(self) -> Coded:
        return self.coded("target")

    @property
    def claimed(self) -> set[Hashable]:
        return {*self.roles, *(name for names in self.roles.values() for name in names)}

    def column(self, role: str) -> pd.Series:
        return self.frame[self.roles[role][0]]

    def coded(self, *roles: str) -> Coded:
        """The columns of these roles as one."""
        names = dict.fromkeys(name for role in roles for name in self.roles.get(role, []))
        if not names:
            raise no_column("reader", self.frame)
        return combine([self.sources[name] for name in names])

    def with_column(self, role: str, values: Any) -> "_Rows":
        name = f"the {role} given"
        frame = self.frame.assign(**{name: values})
        roles: Roles = {**self.roles, role: [name]}
        return replace(self, frame=frame, roles=roles, consumed=self.consumed | {name})

    def without_duplicates(self, keep: str) -> "_Rows":
        who = ("model", "reader") if self.roles.keys() & {"model", "reader"} else ("target",)
        is_dropped = build.is_duplicate(self.targets, self.coded(*who), keep)
        return replace(self, frame=self.frame[~is_dropped]) if is_dropped.any() else self

    def with_lists_as_samples(self) -> "_Rows":
        lists = inputs.sample_lists(self.column(self.kind), may_be_text=self.kind != "answer")
        if lists is None:
            return self
        if "confidence" in self.roles:
            raise InputError("confidence= needs a row for each answer, and these rows hold lists.")
        roles = dict(self.roles)
        roles["model"] = [*roles.get("model", []), *roles.pop("reader", [])]
        rows = replace(self, roles=roles)
        if not roles["model"]:
            rows = rows.with_column("model", "model")
        if not rows.has_samples:
            _readers(rows)
        return replace(rows, frame=inputs.exploded(rows.frame, lists), has_samples=True)


def _is_long(data: Any, passed: list[str]) -> bool:
    """A dict or a list of dicts is wide, with a key for each reader, unless it has roles."""
    if isinstance(data, pd.DataFrame) or inputs.is_foreign(data):
        return True
    keys = data[0] if inputs.is_records(data) else data
    if not isinstance(keys, Mapping):
        return False
    names = set(map(folded, keys))
    return bool(passed) or ("target" in names and not names.isdisjoint({"reader", "model"}))


def _from_other(data: Any, passed: list[str], missing: str, na_values: NaValues) -> ErrorTable:
    if isinstance(data, ErrorTable) and missing != "drop":
        passed = [*passed, "missing"]
    if passed:
        raise InputError(f"{passed[0]}= applies to a frame, but data is a {type(data).__name__}.")
    if isinstance(data, ErrorTable):
        return data
    if isinstance(data, str) or hasattr(data, "__fspath__"):
        raise InputError(f"Expected a table but got {quoted(data)}. Read a file with read_errors.")
    return from_wide(data, values="error", missing=missing, na_values=na_values)


def _outcome(
    rows: _Rows, scoring: Scoring, scale: Scale, unscored: ErrorTable
) -> tuple[Outcome, list[Doubt]]:
    if rows.kind != "answer":
        return Outcome.of_errors(scoring.errors(rows.column(rows.kind))), []
    column = rows.column("truth") if "truth" in rows.roles else None
    if scale.is_numeric:
        scores, source = (
            scales.scores_of(rows.column("answer"), scoring.na),
            views.sources(unscored),
        )
        assert source is not None
        outcome = scales.score_outcome(
            scale, scores, column, rows.targets, source.codes, scoring.na
        )
        return outcome, []
    answer, truth, doubts = encode_labels([rows.column("answer")], column)
    outcome = answer_outcome(answer, truth, rows.targets, scoring.na, getattr(column, "name", None))
    if "confidence" in rows.roles:
        outcome = scales.with_confidence(outcome, rows.column("confidence"), scoring.na)
    return replace(outcome, scale=scale), doubts


def _unscored(rows: _Rows, na: MissingCodes) -> ErrorTable:
    targets = rows.targets
    readers, is_named = _readers(rows)
    clusters = None
    if "cluster" in rows.roles:
        clusters = build.cluster_labels(rows.column("cluster"), targets, na)
    return ErrorTable(
        _target=targets,
        _wrong=np.zeros(len(rows.frame), np.int8),
        _reader=readers,
        _model=rows.coded("model") if "model" in rows.roles else None,
        _cluster=clusters,
        _kept=_kept(rows, clusters),
        _named=is_named,
        _headers=rows.headers,
    )


def _kept(rows: _Rows, clusters: Coded | None) -> pd.DataFrame:
    """The user's columns, with those that are called like their role under exactly that name."""
    roles, sources = rows.roles, dict(rows.sources)
    if clusters is not None:
        sources[roles["cluster"][0]] = clusters
    identifiers = [role for role in (*IDENTIFIERS, "cluster") if role in roles]
    own_name = {role for role in identifiers if list(map(folded, roles[role])) == [role]}
    kept = rows.frame.drop(columns=list(rows.consumed))
    kept = kept.rename(columns={roles[role][0]: role for role in own_name})
    sources |= {role: sources[roles[role][0]] for role in own_name}
    labels = ("answer", "truth") if rows.kind == "answer" else ()
    taken = {"error", "correct", "reader", *identifiers, *labels} - own_name
    return build.kept_columns(kept, sources, taken)


def _readers(rows: _Rows) -> tuple[Coded, bool]:
    """Each row's reader, and whether readers keep their identity across targets."""
    targets = rows.targets
    readers = rows.coded("model", "reader")
    row = build.first_repeat(targets, readers)
    if row is None:
        return readers, True
    if rows.has_samples:
        pairs = pd.DataFrame({"target": targets.codes, "model": readers.codes})
        return combine([readers, encode(pairs.groupby(["target", "model"]).cumcount())]), False
    raise InputError(
        f"Reader {quoted(readers.label(row))} answers target {quoted(targets.label(row))} a "
        f"second time on {row_name(rows.column('target'), row)}. Pass duplicates='first' or "
        "duplicates='last', or add the column that tells them apart to target= or reader=. If "
        "they are repeated samples of a model, pass both target= and model=, and no reader."
    )
