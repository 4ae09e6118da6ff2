"""The Good Judgment Project: forecasts of geopolitical questions."""

import re
from collections.abc import Collection, Hashable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from corrtom._core import checks
from corrtom._core.exceptions import InputError
from corrtom._core.types import FilePath, FloatArray, IntArray
from corrtom._core.wording import quoted
from corrtom._tables import views
from corrtom._tables.labels import NA_SPELLINGS, Coded, combine, encode, identifier, joint_codes
from corrtom._tables.long import as_errors
from corrtom._tables.numbers import finite_column
from corrtom._tables.table import ErrorTable
from corrtom.datasets._raters import LABEL, read_columns, read_typed
from corrtom.datasets._sources import Source, own_folder

_ADDRESS = "https://dataverse.harvard.edu/api/access/datafile/{}?format=original"
_MD5 = (
    "091ae92c90ec426772ea784a906d7ddb",
    "528d1bfbff2ab8da6ba2b599b3b80e26",
    "e5837d12b2a17d3ffd0f0bf1f46e61b0",
    "47041be832baed547963c0ffd0d71a9d",
)
QUESTIONS = Source(
    "gjp", "ifps.csv", _ADDRESS.format(2917330), "md5:5c703d02284f8b563399967c554f1417"
)
YEARS = {
    year: Source(
        "gjp",
        f"survey_fcasts.yr{year}.csv",
        _ADDRESS.format(2917350 + year),
        f"md5:{checksum}",
        tuple(f"survey_fcasts*yr{year}{suffix}" for suffix in (".tab", ".tsv", ".csv", "")),
    )
    for year, checksum in enumerate(_MD5, start=1)
}
_GROUPS = ("cond", "training", "team")
_TYPES = {
    **dict.fromkeys(("user_id", *_GROUPS, "ifp_id", "answer_option"), LABEL),
    "forecast_id": "float64",
    "fcast_type": "float64",
    "value": "float64",
    "timestamp": pa.timestamp("s"),
}
_WITHDRAWAL = 4
# The form in the published file, then those of a spreadsheet and of the codebook.
_DATE_FORMATS = ("%m/%d/%y", "%m/%d/%Y", "ISO8601")


def load_gjp(
    path: FilePath | None = None, *, years: Collection[int] | None = None, forecast: str = "first"
) -> ErrorTable:
    """The Good Judgment Project's survey forecasts (Mellers et al. 2014).

    A forecast on a closed question is wrong when its likeliest option did not happen. Ties are left
    out and counted, as are forecasts dated after the day on which their question closed.

    Parameters
    ----------
    path
        A folder with ifps.csv and any of the years.
    years
        Some of 1 to 4.
    forecast
        Each reader's "first" or "last" on a question.

    Returns
    -------
    An `ErrorTable` with `year`, `condition`, `training` and `team`. A team's label includes its year
    and condition, across which numbers repeat.

    References
    ----------
    Mellers et al. 2014; the data are doi:10.7910/DVN/BPCDH5. The paper, section 6.4.
    """
    checks.one_of("forecast", forecast, ("first", "last"))
    files = _forecast_files(path, years)
    closed = _closed_questions(QUESTIONS.located(path))
    by_year = [_forecasts(file, year, closed, forecast) for year, file in files.items()]
    frames, n_late = zip(*by_year, strict=True)
    forecasts = pd.concat(frames)
    # A question can stay open across years.
    rows = forecasts.sort_values("time", kind="stable").drop_duplicates(
        ["target", "reader"], keep=forecast
    )
    is_kept = rows.is_whole & ~rows.is_tied & rows.reader.notna()
    remarks = {
        "forecasts left out for being dated after their question closed": sum(n_late),
        "tied forecasts left out": (rows.is_whole & rows.is_tied).sum(),
        "forecasts left out for lacking an option": (~rows.is_whole).sum(),
        "questions' forecasts left out for lacking a user": rows.reader.isna().sum(),
        "closed questions with no forecast in the files read": len(closed) - rows.target.nunique(),
    }
    return views.with_remarks(
        as_errors(rows[is_kept].drop(columns=["time", "is_whole", "is_tied"])), remarks
    )


def _forecast_files(path: FilePath | None, years: Any) -> dict[int, Path]:
    wanted = [
        checks.whole_number("A year", y, 1, 4)
        for y in np.ravel(list(YEARS) if years is None else years)
    ]
    folder = own_folder("gjp") if path is None else Path(path).expanduser()
    found = {year: folder and YEARS[year].within(folder) for year in sorted(set(wanted))}
    if years is None and any(found.values()):
        return {year: file for year, file in found.items() if file}
    return {year: file or YEARS[year].located(path) for year, file in found.items()}


def _closed_questions(file: Path) -> pd.DataFrame:
    questions = read_columns(file, ["ifp_id", "q_status", "outcome", "n_opts"], ["date_closed"])
    is_closed = questions.q_status.astype(str).str.strip().str.lower() == "closed"
    closed = questions[is_closed].astype(str).set_index("ifp_id")
    ends = _day_ends(closed.date_closed, file) if "date_closed" in closed else np.inf
    return closed.assign(end=ends)


def _day_ends(dates: pd.Series, file: Path) -> FloatArray:
    """In seconds, and infinite where there is no date. Closing has no hour, so its day counts."""
    texts = dates.fillna("").str.strip()
    is_given = ~texts.isin(["", "NA"]).to_numpy()
    readings = [pd.to_datetime(texts, format=form, errors="coerce") for form in _DATE_FORMATS]
    days = max(readings, key=pd.Series.count)
    if (unread := is_given & days.isna()).any():
        raise InputError(
            f"{file.name} has the closing date {quoted(texts[unread].iloc[0])}, where the original "
            "has the form 12/31/11. A spreadsheet may have changed it."
        )
    ends = pd.DatetimeIndex(days).normalize().as_unit("s") + pd.Timedelta(days=1).as_unit("s")
    return np.where(is_given, ends.asi8, np.inf)


def _forecasts(file: Path, year: int, closed: pd.DataFrame, which: str) -> tuple[pd.DataFrame, int]:
    """Each reader's first or last forecast on each closed question, and how many came too late."""
    rows = read_typed(file, _TYPES)
    asked = encode(rows.ifp_id)
    user = encode(rows.user_id, _user).without(NA_SPELLINGS)
    question = np.append(closed.index.get_indexer(asked.labels), -1)[asked.codes]
    number = finite_column(rows.forecast_id)
    time = _times(rows.timestamp, file)
    used = np.flatnonzero((question >= 0) & (finite_column(rows.fcast_type) != _WITHDRAWAL))
    is_late = time[used] >= closed.end.to_numpy()[question[used]]
    if is_late.all():
        raise InputError(
            f"{file.name} has no forecast, made in time, on a question that ifps.csv lists as closed."
        )
    n_late = len(np.unique(number[used[is_late]]))
    used = used[~is_late]
    cell = joint_codes([user.codes[used].astype(np.int64) * len(closed) + question[used]])
    sign = 1 if which == "last" else -1
    for order in (time, number):
        is_wanted = _is_greatest(cell, sign * order[used])
        used, cell = used[is_wanted], cell[is_wanted]
    choices = _choices(rows, used, cell)
    chosen = choices.row.to_numpy()
    columns = {
        "target": closed.index.astype("category").array[question[chosen]],
        "reader": user.spread(chosen).categorical(),
        "answer": choices.answer.array,
        "truth": closed.outcome.astype("category").array[question[chosen]],
        "year": year,
        **_groups(rows, chosen, year),
        "time": time[chosen],
        "is_whole": choices.n_options.to_numpy() >= finite_column(closed.n_opts)[question[chosen]],
        "is_tied": choices.is_tied.to_numpy(),
    }
    return pd.DataFrame(columns), n_late


def _choices(rows: pd.DataFrame, used: IntArray, cell: IntArray) -> pd.DataFrame:
    """For each cell's forecast, which has a row per option, the likeliest option and its row."""
    option = encode(rows.answer_option.iloc[used])
    is_new = ~pd.Index(cell.astype(np.int64) * len(option) + option.codes).duplicated()
    used, cell = used[is_new], cell[is_new]
    is_top = _is_greatest(cell, finite_column(rows.value.iloc[used]))
    top = np.empty(cell.max() + 1, dtype=np.int64)
    top[cell[is_top]] = np.flatnonzero(is_top)
    columns = {
        "row": used[top],
        "answer": option.spread(is_new).spread(top).categorical(),
        "n_options": np.bincount(cell),
        "is_tied": np.bincount(cell, is_top) > 1,
    }
    return pd.DataFrame(columns)


def _groups(rows: pd.DataFrame, chosen: IntArray, year: int) -> dict[str, Any]:
    condition, training, team = (
        encode(rows[name].iloc[chosen]).without(NA_SPELLINGS) for name in _GROUPS
    )
    return {
        "condition": condition.categorical(),
        "training": training.categorical(),
        "team": _team_names(year, condition, training, team),
    }


def _user(name: Any) -> Hashable:
    # The codebook writes user 600 as 00600, and the first year's file does not.
    return identifier(re.sub(r"^\s*0+(?=\d)", "", str(name)))


def _is_greatest(cell: IntArray, values: Any) -> Any:
    greatest = np.full(cell.max() + 1, values.min())
    np.maximum.at(greatest, cell, values)
    return values == greatest[cell]


def _times(column: pd.Series, file: Path) -> IntArray:
    if column.dtype.kind == "M":
        return column.array.asi8
    stamps = column.astype("category").cat
    times = pd.to_datetime(stamps.categories, format="ISO8601", errors="coerce").as_unit("s")
    if (unread := times.isna()[stamps.codes]).any():
        raise InputError(
            f"{file.name} has the timestamp {quoted(column.iloc[unread.argmax()])}, where the original "
            "has the form 2011-08-31 16:17:18. A spreadsheet may have changed it."
        )
    return times.asi8[stamps.codes]


def _team_names(year: int, *parts: Coded) -> Any:
    teamed = np.flatnonzero(~parts[-1].blank)
    teams = combine([part.spread(teamed) for part in parts])
    codes = np.full(len(parts[-1].codes), -1)
    codes[teamed] = teams.codes
    names = ["{}-{}{}-{}".format(year, *label) for label in teams.labels]
    return pd.array(names, dtype="str").take(codes, allow_fill=True)
