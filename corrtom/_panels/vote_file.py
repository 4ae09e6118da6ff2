"""The file of a saved vote: JSON, with a version, a kind and a checksum.

Users keep these files, so each key is spelled out here, and none may change within a version.
docs/methods/votes.md describes them.
"""

import hashlib
import json
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import pandas as pd
from scipy import sparse

from corrtom._core.exceptions import InputError
from corrtom._core.types import FilePath, FloatArray
from corrtom._core.wording import counted, quoted
from corrtom._files.writing import write_text
from corrtom._panels.answer_profile import Profile, Rates
from corrtom._panels.score_rule import Band, ScoreRule
from corrtom._panels.vote_rule import Rule, VoteRule
from corrtom._tables.labels import label_index
from corrtom._tables.table import Scale
from corrtom._votes.dawid_skene import Accuracies, Confusions
from corrtom._votes.features import Design
from corrtom._votes.score_features import ScoreDesign
from corrtom._votes.score_model import Line
from corrtom._votes.standard_scores import Standard
from corrtom._votes.truth_model import Coefficients

FORMAT, VERSION = "corrtom vote", 1
# The kinds, by what the readers give.
_LABELS, _SCORES = "labels", "scores"
_RATES = ("mean", "n_targets", "n_clusters", "cluster_size", "correlation")
_NUMBERS = """estimate conf_low conf_high deferred threshold decided_error confidence_level cost
    cost_low cost_high margin""".split()  # noqa: SIM905
_SETTINGS = "max_error has_costs n_readers n_targets n_unlabelled n_clusters n_resamples".split()  # noqa: SIM905
_COEFFICIENTS = ("overall", "intercepts", "voter_weights", "confidence_weights")
_STANDARD = ("margin", "centre", "spread", "reach")
_BAND = ("variance", "multiple", "level")
_FRAMES = ("rivals", "weights", "labels")
# The columns of those frames that hold names.
_NAMES = ("rule", "reader", "label", "truth")
_Vote = TypeVar("_Vote")


def write(vote: Mapping[str, Any], path: FilePath) -> None:
    """From a vote's fields."""
    rule, profile = vote["_rule"], vote["_profile"]
    result = {name: _numbers(vote[name]) for name in _NUMBERS} | {x: vote[x] for x in _SETTINGS}
    result |= {name: _saved_frame(vote[name]) for name in _FRAMES}
    rates = {name: _numbers(getattr(profile.rates, name)) for name in _RATES}
    content = {
        "format": FORMAT,
        "version": VERSION,
        "kind": _SCORES if isinstance(rule, ScoreRule) else _LABELS,
        "readers": _names(rule.sources),
        "labels": _names(rule.labels),
        "result": result
        | {"noun": vote["_noun"], "n_notes": vote["_n_notes"] or len(vote["notes"])},
        "rule": _saved_rule(rule),
        "drift": {"followed": profile.followed.tolist(), **rates},
    }
    write_text(json.dumps(content | {"checksum": _checksum(content)}) + "\n", path)


def read(path: FilePath, make: Callable[..., _Vote]) -> _Vote:
    """`make` takes a vote's fields."""
    file = Path(path).expanduser()
    try:
        return make(**_fields(_checked(json.loads(file.read_bytes()), file)))
    except InputError:
        raise
    except OSError as error:
        raise InputError(f"{file} cannot be read: {error.strerror}.") from None
    except (ValueError, LookupError, TypeError, RecursionError):
        raise _damaged(file, "is damaged, or is no saved vote") from None


def _checked(content: Any, file: Path) -> dict[str, Any]:
    if not isinstance(content, dict) or content.get("format") != FORMAT:
        raise InputError(f"{file} is no saved vote. FittedVote.save and --save write one.")
    if content["version"] > VERSION or content["kind"] not in (_LABELS, _SCORES):
        raise InputError(
            f"{file} was saved by a later corrtom: it is version {content['version']}, of the kind "
            f"{quoted(content['kind'])}. Upgrade corrtom to read it."
        )
    if content.pop("checksum") != _checksum(content):
        raise _damaged(file, "is damaged or was edited: it does not match its checksum")
    return content


def _damaged(file: Path, fault: str) -> InputError:
    return InputError(f"{file} {fault}. Restore it from a copy, or fit and save the vote again.")


def _checksum(content: Mapping[str, Any]) -> str:
    """Of the values, so that a formatter may indent, sort the keys, or write 1 for 1.0."""

    def number(text: str) -> float:
        return float(text) + 0.0  # which makes -0.0 into 0.0

    values = json.loads(json.dumps(content, allow_nan=False), parse_int=number, parse_float=number)
    return hashlib.sha256(json.dumps(values, sort_keys=True).encode()).hexdigest()


def _fields(content: Mapping[str, Any]) -> dict[str, Any]:
    result, drift = content["result"], content["drift"]
    rates = Rates(**{name: _array(drift[name]) for name in _RATES})
    note = f"The fit had {counted(result['n_notes'], 'note')}, which a saved vote does not keep."
    return {
        **{name: float(_array(result[name])) for name in _NUMBERS},
        **{name: result[name] for name in _SETTINGS},
        **{name: _frame(result[name]) for name in _FRAMES},
        "notes": (note,) if result["n_notes"] else (),
        "_n_notes": result["n_notes"],
        "_noun": result["noun"],
        "_rule": _rule(content),
        "_profile": Profile(np.array(drift["followed"], dtype=int), rates),
    }


def _saved_rule(rule: Any) -> dict[str, Any]:
    shared = {
        "is_team": rule.is_team,
        # As text, since many readers of JSON round a number of 63 bits.
        "seed": str(rule.seed),
        "costs": None if rule.costs is None else rule.costs.tolist(),
        "presence": rule.presence.tolist(),
        "standard": rule.standard and {x: _numbers(getattr(rule.standard, x)) for x in _STANDARD},
    }
    return shared | (_saved_scores(rule) if isinstance(rule, ScoreRule) else _saved_labels(rule))


def _rule(content: Mapping[str, Any]) -> Rule:
    saved, numbers = content["rule"], content["rule"]["standard"]
    standard = numbers and _standard(numbers)
    shared = {
        "labels": _index(content["labels"]),
        "sources": _index(content["readers"]),
        "presence": _array(saved["presence"]),
        "is_team": saved["is_team"],
        "seed": int(saved["seed"]),
        "costs": saved["costs"] and _array(saved["costs"]),
    }
    return (_score_rule if content["kind"] == _SCORES else _label_rule)(saved, shared, standard)


def _standard(saved: Mapping[str, Any]) -> Standard:
    margin, centre, spread, reach = (_array(saved[name]) for name in _STANDARD)
    return Standard(margin, centre, spread, float(reach))


def _saved_scores(rule: ScoreRule) -> dict[str, Any]:
    return {
        "level": rule.scale.level,
        "cutoff": rule.scale.cutoff,
        "quorum": rule.design.quorum,
        "noise": rule.design.noise,
        "coefficients": rule.line.coefficients.tolist(),
        "ends": _numbers([rule.line.floor, rule.line.ceiling]),
        "band": rule.band and {name: getattr(rule.band, name) for name in _BAND},
    }


def _score_rule(saved: Mapping[str, Any], shared: dict[str, Any], standard: Standard) -> Rule:
    return ScoreRule(
        **shared,
        scale=Scale(saved["level"], saved["cutoff"]),
        design=ScoreDesign(standard, saved["quorum"], saved["noise"]),
        line=Line(_array(saved["coefficients"]), *_array(saved["ends"])),
        band=saved["band"] and Band(*(float(saved["band"][name]) for name in _BAND)),
    )


def _saved_labels(rule: VoteRule) -> dict[str, Any]:
    design = rule.design
    return {
        "is_listed": bool(len(design.listed)),
        "has_other": design.has_other,
        "voter": design.voter.tolist(),
        "share_of_voter": design.weight.tolist(),
        "quorum": design.quorum,
        "scale": design.scale.tolist(),
        **{name: x[0].tolist() for name, x in zip(_COEFFICIENTS, rule.coefficients, strict=True)},
        "accuracies": design.accuracies.weights.tolist(),
        "confusions": design.confusions and _saved_confusions(design.confusions),
    }


def _label_rule(saved: Mapping[str, Any], shared: dict[str, Any], standard: Standard) -> Rule:
    codes = np.arange(len(shared["labels"]))
    design = Design(
        common=codes,
        listed=codes if saved["is_listed"] else codes[:0],
        has_other=saved["has_other"],
        voter=np.array(saved["voter"], dtype=int),
        weight=_array(saved["share_of_voter"]),
        confusions=saved["confusions"] and _confusions(saved["confusions"]),
        accuracies=Accuracies(_array(saved["accuracies"])),
        quorum=saved["quorum"],
        scale=_array(saved["scale"]),
        standard=standard,
    )
    coefficients = Coefficients(*(_array([saved[name]]) for name in _COEFFICIENTS))
    return VoteRule(**shared, design=design, coefficients=coefficients)


def _saved_confusions(confusions: Confusions) -> dict[str, Any]:
    gain = confusions.gain.tocoo()
    return {
        "log_prior": confusions.log_prior.tolist(),
        "log_total": confusions.log_total.tolist(),
        "gain": gain.data.tolist(),
        "gain_at": [gain.row.tolist(), gain.col.tolist()],
    }


def _confusions(saved: Mapping[str, Any]) -> Confusions:
    log_total = _array(saved["log_total"])
    shape = (log_total.size, log_total.shape[1])
    gain = sparse.csr_array((saved["gain"], saved["gain_at"]), shape, dtype=float)
    return Confusions(_array(saved["log_prior"]), log_total, gain)


def _saved_frame(frame: pd.DataFrame) -> list[list[Any]]:
    """Pairs of a header and a column, which keep their order whatever is done to the keys."""
    return [[name, _names(x) if name in _NAMES else _numbers(x)] for name, x in frame.items()]


def _frame(saved: list[list[Any]]) -> pd.DataFrame:
    return pd.DataFrame({name: _index(x) if name in _NAMES else _array(x) for name, x in saved})


def _numbers(values: Any) -> Any:
    """JSON has no NaN, which is written null, and no infinity, which is written as text."""
    array = np.asarray(values, dtype=float)
    plain = np.where(np.isnan(array), None, array.astype(object))  # type: ignore[call-overload]
    return np.where(np.isinf(array), np.where(array > 0, "Infinity", "-Infinity"), plain).tolist()


def _array(saved: Any) -> FloatArray:
    return np.array(saved, dtype=float)


def _names(names: Any) -> list[Any]:
    for name in (values := names.tolist()):
        try:
            json.dumps(name, allow_nan=False)
        except (TypeError, ValueError):
            raise InputError(
                f"The name {quoted(name)} is a {type(name).__name__} that JSON cannot hold, so the "
                "vote cannot be saved. Name readers and labels by text, numbers or Booleans."
            ) from None
    return list(values)


def _index(saved: list[Any]) -> pd.Index:
    return label_index(list(map(_tuples, saved)))


def _tuples(name: Any) -> Any:
    return tuple(map(_tuples, name)) if isinstance(name, list) else name
