"""CIFAR-10H: people's labels for the CIFAR-10 test images."""

import tempfile
import zipfile
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from corrtom._core import checks
from corrtom._core.exceptions import InputError
from corrtom._core.types import FilePath
from corrtom._tables import views
from corrtom._tables.counts import counts_from_frame
from corrtom._tables.labels import encode
from corrtom._tables.long import as_errors
from corrtom._tables.outcomes import complete_flags
from corrtom._tables.table import ErrorTable
from corrtom.datasets._raters import (
    LABEL,
    check_choices,
    check_rater_options,
    first_and_quick,
    read_typed,
)
from corrtom.datasets._sources import GITHUB, Source

_HOME = f"{GITHUB}/jcpeterson/cifar-10h/raw"
COUNTS = Source(
    "cifar10h",
    "cifar10h-counts.npy",
    f"{_HOME}/597cbc5f07266c9405b830ee4a53463539124c4f/data/cifar10h-counts.npy",
    "sha256:9b36b4550349af56c79083356312eb4af856cc5fd3caf1f669d40b9d0bbb69ff",
)
LABELS = Source(
    "cifar10h",
    "cifar10_test_set_original_labels.npy",
    f"{GITHUB}/cleanlab/label-errors/raw/e3ea63914629b0481d0d58c301110cb6c043cc69/"
    "original_test_labels/cifar10_test_set_original_labels.npy",
    "sha256:8fba587d5b11011df52b2a20eb4a272eeaf20c2d162554059f714d4b78d23aed",
)
RAW = Source(
    "cifar10h",
    "cifar10h-raw.zip",
    # We do not know its checksum.
    f"{_HOME}/3faed743726269cd8d9b8d3c430888ae13ce7c57/data/cifar10h-raw.zip",
    None,
    ("cifar10h-raw.csv", "cifar10h-raw*.csv"),
)
_CLASSES = (
    "airplane",
    "automobile",
    "bird",
    "cat",
    "deer",
    "dog",
    "frog",
    "horse",
    "ship",
    "truck",
)
_ROLES = {"annotator_id": "reader", "chosen_category": "answer", "true_category": "truth"}
# The file's name for the image, and its README's.
_TARGETS = ("cifar10_test_test_idx", "cifar10_test_set_idx")
_TYPES = {
    **dict.fromkeys(("annotator_id", "is_attn_check", _TARGETS[0]), "int32"),
    **dict.fromkeys(("chosen_category", "true_category"), LABEL),
    "reaction_time": "float64",
}


def load_cifar10h(
    path: FilePath | None = None,
    *,
    readers: bool = False,
    min_attention: float | None = None,
    max_seconds: float | None = None,
) -> ErrorTable:
    """CIFAR-10H (Peterson et al. 2019; CC BY-NC-SA 4.0, so not for commercial use).

    Parameters
    ----------
    path
        A folder of the original files.
    readers
        Give a row per answer, without the attention checks. By default, the vote counts of 10,000
        images.
    min_attention
        With `readers`: drop annotators who passed less than this share of their checks.
    max_seconds
        With `readers`: drop slower answers.

    Returns
    -------
    An `ErrorTable` of counts with each image's `category`, or of single answers.

    References
    ----------
    Peterson, Battleday, Griffiths and Russakovsky 2019. The paper, section 6.4.
    """
    check_rater_options(readers, min_attention=min_attention, max_seconds=max_seconds)
    if readers:
        return _answers(_raw_rows(RAW.located(path)), min_attention, max_seconds)
    votes = _array(COUNTS.located(path), 2)
    labels = _array(LABELS.located(path), 1)
    if (
        votes.shape != (len(labels), len(_CLASSES))
        or not np.isin(labels, range(len(_CLASSES))).all()
    ):
        raise InputError(f"{COUNTS.name} and {LABELS.name} do not describe the same images.")
    total = votes.sum(axis=1)
    labels = labels.astype(int)
    counts = {"wrong": total - votes[range(len(votes)), labels], "total": total}
    frame = pd.DataFrame(
        {"target": range(len(votes)), "category": np.take(_CLASSES, labels), **counts}
    )
    return counts_from_frame(frame, wrong="wrong", total="total")


def _array(file: Path, n_dimensions: int) -> Any:
    try:
        array = np.load(file)
    except (OSError, ValueError, EOFError):
        raise InputError(f"{file.name} is truncated, or is not a NumPy file.") from None
    if np.ndim(array) != n_dimensions or array.dtype.kind not in "iuf":
        raise InputError(f"{file.name} is not the original file: it has shape {np.shape(array)}.")
    return array


def _raw_rows(file: Path) -> pd.DataFrame:
    if file.suffix == ".zip":
        try:
            with zipfile.ZipFile(file) as archive, tempfile.TemporaryDirectory() as folder:
                return _raw_rows(Path(archive.extract("cifar10h-raw.csv", folder)))
        except (zipfile.BadZipFile, KeyError):
            raise InputError(f"{file.name} is truncated, or lacks cifar10h-raw.csv.") from None
    rows = read_typed(file, _TYPES, _TARGETS)
    if not any(name in rows for name in _TARGETS):
        raise InputError(f"{file.name} is not the original file: it has no column {_TARGETS[0]!r}.")
    return rows.rename(columns=_ROLES | dict.fromkeys(_TARGETS, "target"))


def _answers(rows: pd.DataFrame, min_attention: Any, max_seconds: Any) -> ErrorTable:
    check_choices(rows, _CLASSES)
    is_check = complete_flags(rows.is_attn_check)
    tests = rows[is_check]
    is_used = ~is_check
    remarks = {"attention checks left out": len(tests)}
    if min_attention is not None:
        is_right = tests.answer.astype(str) == tests.truth.astype(str)
        passed = is_right.groupby(tests.reader, observed=True).mean()
        failed = passed.index[passed < checks.finite_number("min_attention", min_attention, 0, 1)]
        is_used &= ~rows.reader.isin(failed).to_numpy()
        remarks["inattentive annotators left out"] = len(failed)
    rows = rows[is_used]
    is_kept, more = first_and_quick(
        encode(rows.target).codes, encode(rows.reader).codes, rows.reaction_time, max_seconds
    )
    return views.with_remarks(
        as_errors(rows.loc[is_kept, ["target", *_ROLES.values()]]), remarks | more
    )
