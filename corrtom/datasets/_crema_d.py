"""CREMA-D: people's judgements of the emotion acted in a clip."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from corrtom._core import checks
from corrtom._core.exceptions import InputError
from corrtom._core.types import BoolArray, FilePath
from corrtom._tables import views
from corrtom._tables.columns import ROW_NAMES
from corrtom._tables.counts import counts_from_frame
from corrtom._tables.labels import encode
from corrtom._tables.long import as_errors
from corrtom._tables.numbers import finite_column
from corrtom._tables.table import ErrorTable
from corrtom.datasets._raters import (
    LABEL,
    check_choices,
    check_rater_options,
    checked_times,
    first_and_quick,
    read_columns,
    read_typed,
)
from corrtom.datasets._sources import GITHUB, Source

_HOME = f"{GITHUB}/CheyneyComputerScience/CREMA-D/raw/1658cd342dff90010aa843eaeebd53610a08b1dc"
VOTES = Source(
    "crema_d",
    "tabulatedVotes.csv",
    f"{_HOME}/processedResults/tabulatedVotes.csv",
    "sha256:774d9d759cb5caf2542758a39eca8c0f1d2777f9987ff5d5adf8066d192f377b",
)
RESPONSES = Source(
    "crema_d",
    "finishedResponses.csv",
    f"{_HOME}/finishedResponses.csv",
    "sha256:5eab9668f6adc2666b0179ae80553a50a5172dbc9812e582cd0ffa7bc0dd237e",
    ("finishedResponses*.csv",),
)
FIRST_CLICKS = Source(
    "crema_d",
    "finishedEmoResponses.csv",
    f"{_HOME}/finishedEmoResponses.csv",
    "sha256:e6d44cbbf1dca05746c789f87ecdbf975e01cb142bba88266f23189a47bb4667",
    ("finishedEmoResponses*.csv",),
)
# What joins an answer to its first click, and the limit on that in the published counts.
_QUESTION = ("sessionNums", "queryType", "questNum")
_DISTRACTED_MILLISECONDS = 10_000
MODALITIES = ("voice", "face", "both")
_EMOTIONS = "ADFHNS"
_ROLES = {"localid": "reader", "clipName": "clip", "respEmo": "answer", "dispEmo": "truth"}


def load_crema_d(
    path: FilePath | None = None,
    *,
    readers: bool = False,
    modality: str | None = None,
    max_seconds: float | None = None,
    published_filter: bool = False,
) -> ErrorTable:
    """CREMA-D (Cao et al. 2014; ODbL 1.0). A target is a clip in one modality, and a cluster a clip.

    Parameters
    ----------
    path
        A folder of the original files.
    readers
        Give a row per answer. By default, the published vote counts, which leave out answers whose
        first click took over 10 s.
    modality
        Keep "voice", "face" or "both".
    max_seconds
        With `readers`: the most time to the finished answer, which comes after the first click.
    published_filter
        With `readers`: leave out the answers that the published counts do.

    Returns
    -------
    An `ErrorTable` of counts or of single answers, with `clip` and `modality`.

    References
    ----------
    Cao, Cooper, Keutmann, Gur, Nenkova and Verma 2014; the filter is in their
    processFinishedResponses.R. The paper, section 6.4.
    """
    check_rater_options(readers, max_seconds=max_seconds, published_filter=published_filter or None)
    if modality is not None:
        checks.one_of("modality", modality, MODALITIES)
    roles: dict[str, Any] = {"target": ["clip", "modality"], "cluster": "clip"}
    if not readers:
        rows = _only(_votes(VOTES.located(path)), modality)
        return counts_from_frame(rows, wrong="wrong", total="total", **roles)
    rows = _only(_responses(RESPONSES.located(path), published_filter), modality)
    target = encode(rows["clip"]).codes * len(MODALITIES) + rows.modality.array.codes
    is_kept, remarks = first_and_quick(target, encode(rows.reader).codes, rows.ttr, max_seconds)
    if published_filter:
        is_distracted = _is_distracted(rows, FIRST_CLICKS.located(path))
        remarks["answers left out for a first click after 10 s"] = np.sum(is_kept & is_distracted)
        is_kept = is_kept & ~is_distracted
    return views.with_remarks(
        as_errors(rows.loc[is_kept, [*_ROLES.values(), "modality"]], **roles), remarks
    )


def _responses(file: Path, with_question: bool) -> pd.DataFrame:
    numbers = ["ttr", *(_QUESTION if with_question else ["queryType"])]
    types = dict.fromkeys(_ROLES, LABEL) | dict.fromkeys(numbers, "float64")
    rows = read_typed(file, types).rename(columns=_ROLES)
    check_choices(rows, list(_EMOTIONS))
    return rows.assign(modality=_modalities(finite_column(rows.queryType), file))


def _is_distracted(rows: pd.DataFrame, file: Path) -> BoolArray:
    """As published: any slow first click on a question removes it, and one with no time does not."""
    clicks = read_typed(file, dict.fromkeys(["ttr", *_QUESTION], "float64"))
    slow = clicks[checked_times(clicks.ttr) > _DISTRACTED_MILLISECONDS]
    return _questions(rows).isin(_questions(slow))


def _questions(rows: pd.DataFrame) -> pd.MultiIndex:
    return pd.MultiIndex.from_arrays([finite_column(rows[name]) for name in _QUESTION])


def _votes(file: Path) -> pd.DataFrame:
    rows = read_columns(file, [*_EMOTIONS, "fileName"], list(ROW_NAMES))
    clips = rows.fileName.astype(str).str.strip()
    truth = pd.Index(list(_EMOTIONS)).get_indexer(clips.str.extract(r"^[^_]*_[^_]*_(.)")[0])
    numbers = rows.drop(columns=[*_EMOTIONS, "fileName"])
    if numbers.shape[1] != 1 or truth.min() < 0:
        raise InputError(f"{file.name} is not the original file: it lacks its row or clip names.")
    votes = np.column_stack([finite_column(rows[emotion]) for emotion in _EMOTIONS])
    columns = {
        "clip": clips,
        "modality": _modalities(finite_column(numbers.iloc[:, 0]) // 100_000, file),
        "emotion": np.take(list(_EMOTIONS), truth),
        "wrong": votes.sum(axis=1) - votes[range(len(votes)), truth],
        "total": votes.sum(axis=1),
    }
    return pd.DataFrame(columns)


def _modalities(numbers: Any, file: Path) -> pd.Categorical:
    if not np.isin(numbers, (1, 2, 3)).all():
        raise InputError(
            f"{file.name} is not the original file: its modalities are not 1, 2 and 3."
        )
    return pd.Categorical.from_codes(numbers.astype(int) - 1, MODALITIES)


def _only(rows: pd.DataFrame, modality: str | None) -> pd.DataFrame:
    return rows if modality is None else rows[rows.modality == modality]
