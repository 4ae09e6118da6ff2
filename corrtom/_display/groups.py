"""The report's tables with a row for each model, each true label, or each of the user's groups."""

import math
from dataclasses import replace
from typing import Any

import pandas as pd

from corrtom._core.conclusions import Conclusion
from corrtom._core.exceptions import UnsupportedTable
from corrtom._core.wording import counted, label_text, listing, number, percent, quoted, span, spans
from corrtom._display.sections import (
    MOST_ROWS,
    Block,
    Options,
    Section,
    group_text,
    own_notes,
    shortened,
)
from corrtom._readers.accuracy import accuracy
from corrtom._readers.prevalence import prevalence
from corrtom._tables import views
from corrtom._tables.table import ErrorTable
from corrtom._teams.n_eff import NEff, n_eff

_MOST_NOTES, _MOST_NAMED = 5, 3


def models_section(table: ErrorTable, n: int, options: Options) -> Section:
    title = "Copies of one model, or different models"
    if not views.has_copies(table) or len(table.models) == 1:
        return Section("models", title, [])
    models = {label: group for (label,), group in views.groups(table, ["model"], "model")}
    clones = {label: _worth(group, n, options) for label, group in models.items()}
    mixed = _worth(table, n, {**options, "team": "mixed"})
    data = {"clones": _stacked("model", clones), "mixed": mixed}
    found = {f"{n} of {label_text(label)}": team for label, team in clones.items() if team}
    if not found:
        return Section("models", title, [], data)
    rows = sorted(found.items(), key=lambda row: row[1].joint)
    worths, finding = [team.estimate for team in found.values()], ""
    if mixed is not None:
        rows.insert(0, (f"{n} different models", mixed))
        if all(map(math.isfinite, [*worths, mixed.estimate])):
            extremes = dict.fromkeys(map(number, [min(worths), max(worths)]))
            finding = (
                f"{n} copies of one model are worth {' to '.join(extremes)}; {n} different models "
                f"are worth {number(mixed.estimate)}."
            )
    blocks = _team_blocks("team", rows, len(clones) - len(found), "model")
    return Section("models", title, blocks, data, finding)


def groups_section(table: ErrorTable, by: list[Any], n: int, options: Options) -> Section:
    teams = {
        tuple(labels) if len(by) > 1 else labels[0]: _worth(group, n, options)
        for labels, group in views.groups(table, by, "by")
    }
    rows = [(group_text(label), team) for label, team in teams.items() if team is not None]
    if len(rows) > MOST_ROWS:
        rows.sort(key=lambda row: -row[1].error_rate)
    header = label_text(tuple(by))
    blocks = _team_blocks(header, rows, len(teams) - len(rows), "group")
    return Section("groups", f"By {header}", blocks, {"by": by, "groups": _stacked("group", teams)})


def with_advice(section: Section, errors: pd.DataFrame) -> Section:
    """The advised rule's error in each group, the worst first, in place of the section's table."""
    worth = {group_text(x["group"]): x.get("n_eff") for x in section.data["groups"]}
    rows = errors[errors.n_labelled > 0]
    names = list(map(group_text, rows.group))
    shown = pd.DataFrame(
        {
            "group": names,
            "labels": rows.n_labelled.map("{:,}".format),
            "the advised rule is wrong": rows.estimate.map(percent),
            "interval": spans(rows.conf_low, rows.conf_high),
        }
    )
    if any(worth.values()):
        shown["n_eff"] = [number(x.estimate) if (x := worth.get(name)) else "" for name in names]
    blocks = shortened(shown, "groups, the worst,")
    if any(worth.values()):
        blocks.append("Note: n_eff is how many independent readers a random team is worth there.")
    finding = failing_groups(errors) or _unlabelled_groups(errors)
    return replace(section, blocks=blocks, data={**section.data, "advice": errors}, finding=finding)


def failing_groups(errors: pd.DataFrame) -> str:
    failing, clauses = errors[errors.is_worse | errors.rival_error.notna()], []
    for row in failing.head(_MOST_NAMED).itertuples():
        rival = f", and {quoted(row.rival)} alone on {percent(row.rival_error)}"
        own = f"in {quoted(group_text(row.group))} it is wrong on {percent(row.estimate)}"
        clauses.append(own if math.isnan(row.rival_error) else own + rival)
    if len(failing) > _MOST_NAMED:
        clauses.append(f"and it fails in {len(failing) - _MOST_NAMED:,} more")
    text = f"But that does not hold everywhere: {'; '.join(clauses)}. {_unlabelled_groups(errors)}"
    return Conclusion("report.group_fails", text.strip()) if clauses else ""


def _unlabelled_groups(errors: pd.DataFrame) -> str:
    names = list(map(group_text, errors.group[errors.n_labelled == 0]))
    return f"Nothing is known of {listing(names, _MOST_NAMED)}, for lack of labels." * bool(names)


def labels_section(table: ErrorTable, options: Options) -> Section:
    title = "Errors by true label"
    if not views.has_labels(table) or not 1 < len(views.labels(table, title).truth) <= MOST_ROWS:
        return Section("labels", title, [])
    shares = prevalence(table, **options)
    data: dict[str, Any] = {"prevalence": shares}
    groups = views.groups(table, ["truth"], "truth")
    scores = {label: accuracy(group, **options) for (label,), group in groups}
    data["by_label"] = [
        {"label": label, "accuracy": x.estimate, "conf_low": x.conf_low, "conf_high": x.conf_high}
        for label, x in scores.items()
    ]
    share = dict(zip(shares.shares.label, shares.shares.itertuples(), strict=True))
    rows = pd.DataFrame(
        {
            "truth": label_text(label),
            "answers wrong": percent(1 - score.estimate),
            "interval": span(1 - score.conf_high, 1 - score.conf_low, percent),
            "share of targets": percent(share[label].estimate),
            "share of answers": percent(share[label].answered),
        }
        for label, score in sorted(scores.items(), key=lambda item: item[1].estimate)
    )
    return Section("labels", title, [rows], data)


def _worth(table: ErrorTable, n: int, options: Options) -> NEff | None:
    try:
        return n_eff(table, n=n, unlabelled="use", **options)
    except UnsupportedTable:
        return None


def _team_blocks(
    header: str, teams: list[tuple[str, NEff]], n_too_small: int, noun: str
) -> list[Block]:
    cells = [
        [
            name,
            f"{team.n_targets:,}",
            percent(team.error_rate),
            percent(team.joint),
            number(team.estimate),
            span(team.conf_low, team.conf_high),
        ]
        for name, team in teams
    ]
    columns = [header, "targets", "error rate", "all wrong", "n_eff", "interval"]
    blocks = shortened(pd.DataFrame(cells, columns=columns), "rows") if teams else []
    if n_too_small:
        blocks.append(f"Note: Left out, with too few answers: {counted(n_too_small, noun)}.")
    noted: dict[str, list[str]] = {}
    for name, team in teams[:MOST_ROWS]:
        for note in own_notes(team):
            if getattr(note, "key", "").startswith("labels."):
                continue  # said of the whole table already
            noted.setdefault(note, []).append(name)
    notes = [f"Note on {', '.join(names)}: {note}" for note, names in noted.items()]
    if len(notes) > _MOST_NOTES:
        notes[_MOST_NOTES:] = ["Note: The JSON report has more notes on these rows."]
    return [*blocks, *notes]


def _stacked(header: str, teams: dict[Any, NEff | None]) -> list[dict[str, Any]]:
    return [{header: label, "n_eff": team} for label, team in teams.items()]
