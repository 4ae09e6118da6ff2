"""Which of a long frame's columns say what is right."""

from collections.abc import Hashable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from corrtom._core.exceptions import InputError
from corrtom._core.wording import listing
from corrtom._tables.columns import IDENTIFIERS, OUTCOMES
from corrtom._tables.missing import MissingCodes
from corrtom._tables.outcomes import Scoring
from corrtom._tables.spellings import encode_labels

Roles = dict[str, list[Hashable]]


def no_column(role: str, frame: pd.DataFrame) -> InputError:
    return InputError(
        f"No column says which {role} a row is about: pass {role}= with one of "
        f"{listing(frame.columns, 20)}. If each reader has a column of its own, the table is "
        "wide: pass values= to from_wide or read_errors."
    )


def outcome_kind(roles: Roles, named: Mapping[str, Any], frame: pd.DataFrame) -> str:
    kinds = [kind for kind in OUTCOMES if named.get(kind) is not None]
    if named["truth"] is False:
        kinds = kinds or [kind for kind in ["answer"] if kind in roles]
    elif named["truth"] is not None:
        kinds = list(dict.fromkeys([*kinds, "answer"]))
    if not kinds:
        kinds = [kind for kind in OUTCOMES if kind in roles]
        if len(kinds) > 1 and "truth" not in roles:
            kinds = [kind for kind in kinds if kind != "answer"]
        if kinds == ["error", "answer"] and _flags_match_answers(frame, roles):
            return "answer"
    if not kinds and not roles.keys() & {"reader", "model"}:
        raise no_column("reader", frame)
    if len(kinds) != 1:
        cause = f"could be any of {listing(kinds)}" if kinds else "has no column"
        raise InputError(
            f"The outcome {cause}. Pass exactly one of error= (1 is wrong), correct= (1 is "
            "right), answer= with truth=, or score= with threshold=. The columns are "
            f"{listing(frame.columns, 20)}."
        )
    if kinds[0] not in roles:
        raise InputError(
            f"Scoring needs both answer= and truth=. The columns are {listing(frame.columns, 20)}."
        )
    return kinds[0]


def consumed_columns(roles: Roles, named: Mapping[str, Any], kind: str) -> frozenset[Hashable]:
    consumed = {"score": [], "answer": ["answer", "truth"]}.get(kind, [kind])
    # An error column beside unnamed answers has been checked to repeat them.
    if kind == "answer" and named["answer"] is None and named["truth"] is None:
        consumed.append("error")
    grouping = [name for role in (*IDENTIFIERS, "cluster") for name in roles.get(role, [])]
    return frozenset(name for role in consumed for name in roles.get(role, [])).difference(grouping)


def _flags_match_answers(frame: pd.DataFrame, roles: Roles) -> bool:
    """Whether `error` only repeats `answer` and `truth`, as it does in `to_frame()`."""
    try:
        errors = Scoring("error", MissingCodes.of(None)).errors(frame[roles["error"][0]])
        answer, truth, _ = encode_labels([frame[roles["answer"][0]]], frame[roles["truth"][0]])
    except InputError:
        return False
    assert truth is not None
    is_wrong = answer.codes_in(truth.labels) != truth.codes
    return np.array_equal(errors, is_wrong) and not answer.blank.any()
