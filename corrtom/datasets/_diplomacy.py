"""Diplomacy: players' judgements of whether each message they received was a lie."""

import pandas as pd

from corrtom._core.exceptions import InputError
from corrtom._core.types import FilePath
from corrtom._files.frames import read_text
from corrtom._files.json_tables import json_lines
from corrtom._tables.long import as_errors
from corrtom._tables.table import ErrorTable
from corrtom.datasets._sources import GITHUB, Source

_COMMIT = "a75fb49ea736a36b3ed9a9565f6d71d826728a35"
_HOME = f"{GITHUB}/DenisPeskoff/2020_acl_diplomacy/raw/{_COMMIT}/data"
_CHECKSUMS = {
    "train": "833d8ef26561bbd1921e9f5e730b2ebea0a59cec24f7082bfdcacb8b6cf30792",
    "validation": "6b2ca19991c7596693ea61b34b1be2d6ada3fcf6710472edd4afed841556e571",
    "test": "2061ee7f040d6d8016760cb146d7821fef57cfbb4ced868f233e63854257c050",
}
SPLITS = [
    Source("diplomacy", f"{split}.jsonl", f"{_HOME}/{split}.jsonl", f"sha256:{checksum}")
    for split, checksum in _CHECKSUMS.items()
]


def load_diplomacy(path: FilePath | None = None) -> ErrorTable:
    """Diplomacy messages (Peskov et al. 2020), for `belief_knee`. True means truthful.

    A target is a message, with its sender's label as the truth. Its one reader is the player who
    received it, and a cluster is a dialogue.

    Parameters
    ----------
    path
        A folder of the three original files.

    Returns
    -------
    An `ErrorTable` with one answer for each message that its receiver judged.

    References
    ----------
    Peskov et al. 2020, doi:10.18653/v1/2020.acl-main.353. The paper, section 6.4.
    """
    rows = []
    for file in (split.located(path) for split in SPLITS):
        for line, dialogue in json_lines(read_text(file), file.name):
            try:
                labels = (
                    dialogue[key] for key in ("receivers", "receiver_labels", "sender_labels")
                )
                place = f"{file.stem}-{line}", dialogue["game_id"]
                rows += [(*place, *message) for message in zip(*labels, strict=True)]
            except (KeyError, TypeError, ValueError):
                raise InputError(
                    f"Line {line} of {file.name} is not a Diplomacy dialogue."
                ) from None
    frame = pd.DataFrame(rows, columns=["dialogue", "game", "player", "answer", "truth"])
    return as_errors(
        frame.reset_index(names="target"),
        reader=["game", "player"],
        cluster="dialogue",
        na_values=["NOANNOTATION"],
    )
