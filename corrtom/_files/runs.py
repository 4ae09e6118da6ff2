"""Runs of an evaluation harness: which are one system, which repeat another, and their table."""

import hashlib
import json
import math
import re
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

from corrtom._core import checks
from corrtom._core.exceptions import InputError
from corrtom._core.wording import listing, quoted
from corrtom._tables import views
from corrtom._tables.columns import name_list
from corrtom._tables.labels import answer_label, identifier
from corrtom._tables.long import as_errors
from corrtom._tables.table import ErrorTable

INVALID = "invalid"
_OUTPUT = ["task", "id", "system", "run", "epoch"]
# Inspect's P is partial credit, and its N is "no answer".
_MARKS = {"C": 1.0, "P": 0.5, "I": 0.0, "N": math.nan, "yes": 1.0, "no": 0.0, None: math.nan}
# How a model is reached, how fast, and with what luck: none of it makes another system.
_INCIDENTAL = re.compile(
    r"(.*[_.])?(seed|timeout|key|secret|password|url|headers|device|dir|logprobs|epochs)"
    r"|(.*(hf|api|auth|access)_)?token"
    r"|max_(retries|connections)|adaptive_connections|cache(_prompt)?|(max_)?batch(_size)?"
    r"|num_concurrent|device_map|parallelize|trust_remote_code|gpu_memory_utilization"
    r"|(tensor|data|pipeline)_parallel_size|tokenized_requests|port"
)
# Other settings may be a task's own, and so tell runs apart only on shared samples.
_OF_THE_MODEL = re.compile(r"\dbit|quant|gptq|awq|lora|reasoning|effort|think")
# Where an object happened to be in memory.
_ADDRESS = re.compile(r" at 0x[0-9a-fA-F]+")
_LONGEST_SETTING = 40
# Runs that agree on every sample, with this many right and as many wrong, did not do so by luck.
_FEWEST_MATCHES = 10


class Response(NamedTuple):
    id: Hashable
    epoch: int
    # 1, 0 or NaN; or a verdict for each of several scorers.
    correct: Any
    # Stand-ins for the question and for the model's output.
    question: Hashable
    output: Hashable
    cluster: Any = None
    is_invalid: bool = False
    is_unanswered: bool = False
    # The length of the question's longest text, which shuffling its choices leaves as it is.
    size: int | None = None
    # What the table's remarks should count it under.
    remarks: tuple[str, ...] = ()


@dataclass(frozen=True, eq=False)
class Run:
    """One model on one task."""

    file: Path
    name: str
    task: str
    model: str
    settings: Mapping[str, Any]
    samples: list[Response]

    @cached_property
    def ids(self) -> frozenset[Hashable]:
        return frozenset(identifier(sample.id) for sample in self.samples)

    @cached_property
    def outcomes(self) -> dict[Any, str]:
        # As text, so that NaN equals NaN.
        return {(sample.id, sample.epoch): str(sample.correct) for sample in self.samples}

    def repeats(self, other: "Run") -> bool:
        """Whether the other run has every one of these results."""
        if not self.outcomes.items() <= other.outcomes.items():
            return False
        counts = Counter(self.outcomes.values())
        ours, theirs = ({(s.id, s.epoch, s.output) for s in run.samples} for run in (self, other))
        return min(counts["0.0"], counts["1.0"]) >= _FEWEST_MATCHES or ours <= theirs


def settings_text(settings: Mapping[str, Any]) -> dict[str, str]:
    """The settings that could make another system, each as a short text."""
    kept = {k: x for k, x in settings.items() if x not in (None, "", [], {})}
    texts = {key: _short(value) for key, value in kept.items() if not _INCIDENTAL.fullmatch(key)}
    return {key: x for key, x in texts.items() if not (key.startswith("load_in_") and x == "False")}


def chosen(argument: str, found: Iterable[str], wanted: Any, file: Path) -> str:
    """The first wanted name that a log has or, if none is wanted, its only one."""
    names, wanted = list(dict.fromkeys(found)), None if wanted is None else name_list(wanted)
    matches = names if wanted is None else [name for name in wanted if name in names][:1]
    if len(matches) != 1:
        cause = (
            f"has no {argument} {listing(wanted)}" if wanted else f"has {len(names)} {argument}s"
        )
        raise InputError(f"{file.name} {cause}. Pass {argument}= with one of {listing(names)}.")
    return matches[0]


def verdict(value: Any) -> Hashable:
    """A score as a number, which is NaN for no answer; or else as a label."""
    label = answer_label(value) if isinstance(value, str | int | float | None) else str(value)
    key: Any = label.lower() if isinstance(label, str) and len(label) > 1 else label
    return float(label) if isinstance(label, int | float) else _MARKS.get(key, label)


def correctness(value: Any, threshold: float | None, where: str, *, sign: int = 1) -> float:
    """1 for right, 0 for wrong, or NaN for no answer. `sign` is -1 where lower is better."""
    score = verdict(value)
    if not isinstance(score, float):
        raise InputError(
            f"{where} has the score {quoted(value)}, which is neither right nor wrong. Choose a "
            "measure that is, or score the samples yourself and use as_errors."
        )
    if math.isnan(score) or (threshold is None and score in (0, 1)):
        return score if sign > 0 else 1 - score
    if threshold is None:
        kind = "partial credit" if 0 < score < 1 else "the score"
        raise InputError(
            f"{where} has {kind} {quoted(value)}, which is neither right nor wrong. Pass threshold=, "
            f"the {'least' if sign > 0 else 'highest'} score that counts as right, or choose "
            "another measure."
        )
    return float(sign * score >= sign * checks.finite_number("threshold", threshold))


def cluster_of(fields: Mapping[str, Any], name: str | None, where: str) -> Any:
    """The field of a sample that has this name, which may be dotted."""
    if name is None or (name == "task" and name not in fields):
        return None
    value: Any = fields
    for key in [name] if name in fields else re.sub(r"^(metadata|doc)\.", "", name).split("."):
        value = value.get(key) if isinstance(value, Mapping) else None
    if value is None:
        raise InputError(
            f"{where} has no {quoted(name)}, which leaves it without a cluster. Pass cluster= with "
            f"one of {listing(dict.fromkeys(['task', *fields]), 20)}."
        )
    return json.dumps(value, default=str) if isinstance(value, list | dict) else value


def named_apart(runs: list[Run]) -> list[Run]:
    """Runs under one model's name, renamed by the settings in which they differ."""
    same_model = _grouped(runs, "model")
    return [replace(run, model=_full_name(run, same_model[run.model,])) for run in runs]


def without_repeats(runs: list[Run]) -> tuple[list[Run], dict[str, int]]:
    """Leave out what would pass for another sample of a model, and is not one."""
    trials: list[Run] = []
    copies: list[Run] = []
    for group in _grouped(runs, "model", "task").values():
        trials += [run for run in group if any(run.ids < other.ids for other in group)]
        kept: list[Run] = []
        for run in sorted(group, key=lambda run: -len(run.samples)):
            if run not in trials:
                (copies if any(map(run.repeats, kept)) else kept).append(run)
    remarks = {
        **left_out("trial runs left out, on part of a longer run's samples", trials),
        **left_out("identical reruns left out", copies),
    }
    return [run for run in runs if run not in trials and run not in copies], remarks


def has_invalid(runs: list[Run]) -> bool:
    return any(sample.is_invalid for run in runs for sample in run.samples)


def left_out(remark: str, runs: list[Any]) -> dict[str, int]:
    return {f"{remark} ({listing([run.file.name for run in runs], 3)})": len(runs)}


def table_of(
    runs: list[Run],
    missing: str,
    cluster: str | None,
    scorers: Sequence[str] = (),
    truth: str | None = None,
) -> ErrorTable:
    """The models are the readers, unless `scorers` are: of which `truth` may be one."""
    rows = [(run.task, run.model, run.name, *sample) for run in runs for sample in run.samples]
    frame = pd.DataFrame(rows, columns=["task", "model", "run", *Response._fields])
    kept = frame[["task", "id", "model", "run", "epoch", "correct"]]
    if frame.is_invalid.any():
        kept = kept.assign(**{INVALID: frame.is_invalid})
    if cluster is not None:
        kept = kept.assign(
            cluster=frame.cluster.astype(object).where(frame.cluster.notna(), frame.task)
        )
    options: dict[str, Any] = {"missing": missing, "na_values": []}
    if scorers:
        table = as_errors(
            _by_scorer(kept, scorers, truth),
            target=_OUTPUT,
            **options,
            truth=None if truth else False,
        )
    else:
        table = as_errors(kept, target=["task", "id"], model="model", correct="correct", **options)
    table = views.with_remarks(table, Counter(chain.from_iterable(frame.remarks)))
    table = views.with_headers(table, {} if cluster is None else {"cluster": cluster})
    return views.with_origin(table, [run.file.name for run in runs])


def differing(runs: list[Run], field: str) -> list[tuple[str, Hashable]]:
    """The task and id of each sample on which the runs do not all have one value of a field."""
    values = defaultdict(set)
    for run in runs:
        for sample in run.samples:
            values[run.task, identifier(sample.id)].add(getattr(sample, field))
    return [key for key, found in values.items() if len(found - {None}) > 1]


def _by_scorer(outputs: pd.DataFrame, scorers: Sequence[str], truth: str | None) -> pd.DataFrame:
    """A row per output and scorer. The outputs for one sample are a cluster, unless one is named."""
    verdicts = pd.DataFrame(outputs.correct.tolist(), columns=scorers, dtype=object)
    outputs = outputs.drop(columns="correct").rename(columns={"model": "system"})
    if "cluster" not in outputs and outputs.duplicated(["task", "id"]).any():
        outputs["cluster"] = outputs.task + "/" + outputs.id.astype(str)
    if truth is not None:
        outputs["truth"] = verdicts.pop(truth)
    parts = [outputs.assign(reader=name, answer=answers) for name, answers in verdicts.items()]
    return pd.concat(parts, ignore_index=True)


def _short(value: Any) -> str:
    if isinstance(value, str):
        value = _ADDRESS.sub("", value)
    if isinstance(value, str | int | float):
        text = str(answer_label(value))
        if len(text) <= _LONGEST_SETTING and text.isprintable():
            return text
    whole = _ADDRESS.sub("", json.dumps(value, sort_keys=True, default=str))
    return f"#{hashlib.sha256(whole.encode()).hexdigest()[:6]}"


def _grouped(runs: list[Run], *fields: str) -> dict[tuple[Any, ...], list[Run]]:
    groups = defaultdict(list)
    for run in runs:
        groups[tuple(getattr(run, field) for field in fields)].append(run)
    return groups


def _full_name(run: Run, same_model: list[Run]) -> str:
    rivals = [x for x in same_model if x.task == run.task and not x.ids.isdisjoint(run.ids)]
    apart = [
        f"{key}={value}"
        for key, value in sorted(run.settings.items())
        if any(
            x.settings.get(key) != value
            for x in (same_model if _OF_THE_MODEL.search(key) else rivals)
        )
    ]
    return f"{run.model}@{','.join(apart)}" if apart else run.model
