"""Runs from the files that lm-evaluation-harness writes with `--log_samples`."""

import json
import re
from collections import Counter
from pathlib import Path
from typing import Any

from corrtom._core.exceptions import InputError
from corrtom._files import runs
from corrtom._files.frames import existing_file, json_lines, read_text
from corrtom._files.runs import INVALID, Response, Run
from corrtom._tables.doubts import Doubt

SAMPLES = re.compile(r"samples_(.+?)(?:_(\d{4}-\d\d-\d\dT[\d.-]+))?\.jsonl")
# Arguments that make another model of one name, even where there is no other to tell it from.
_VARIANTS = ("revision", "peft", "delta", "gguf_file")
UNPARSED = Doubt(
    "answers that lm-eval's filter could not find in the output, and marked [invalid]",
    f"They count as wrong, as they do there. Try another filter=, or use the query {INVALID} != True",
    flag=INVALID,
)


def read_run(
    file: Path, metric: Any, filter: Any, cluster: str | None, threshold: float | None
) -> Run:
    name, records = SAMPLES.fullmatch(file.name), dict(json_lines(read_text(file), file.name))
    if name is None or any("doc_id" not in record for record in records.values()):
        raise InputError(f"{file.name} is not a samples_*.jsonl file written by --log_samples.")
    records = _under_one_filter(records, filter, file)
    metrics = (key for record in records.values() for key in _metrics(record))
    measure = runs.chosen("metric", metrics, metric, file)
    samples = [
        _sample(record, measure, cluster, threshold, f"Line {line} of {file.name}")
        for line, record in records.items()
    ]
    task, date = name[1], name[2] or ""
    model, settings = _system(file, task, date)
    if settings is None:
        first = min(records.values(), key=lambda record: str(record["doc_id"]))
        settings = {"prompt": str(first.get("prompt_hash", ""))[:6]}
    return Run(file, date, task, model, runs.settings_text(settings), samples)


def _under_one_filter(records: dict[int, Any], wanted: Any, file: Path) -> dict[int, Any]:
    filters = {line: record.get("filter", "none") for line, record in records.items()}
    name = runs.chosen("filter", filters.values(), wanted, file)
    kept = {line: record for line, record in records.items() if filters[line] == name}
    doc_id, count = Counter(record["doc_id"] for record in kept.values()).most_common(1)[0]
    if count > 1:
        raise InputError(f"{file.name} has document {doc_id} {count} times under one filter.")
    return kept


def _metrics(record: dict[str, Any]) -> list[str]:
    # Older logs do not list their metrics.
    return record.get("metrics", [key for key, x in record.items() if isinstance(x, float | bool)])


def _sample(
    record: dict[str, Any], metric: str, cluster: str | None, threshold: float | None, where: str
) -> Response:
    return Response(
        id=record["doc_id"],
        epoch=1,
        correct=runs.correctness(record.get(metric), threshold, where),
        question=record.get("doc_hash"),
        output=hash(str(record.get("resps"))),
        cluster=runs.cluster_of(record.get("doc") or {}, cluster, where),
        is_invalid=record.get("filtered_resps") == ["[invalid]"],
    )


def _system(samples: Path, task: str, date: str) -> tuple[str, dict[str, Any] | None]:
    """The model's name and settings, from results_<date>.json or NAME_<date>.json."""
    found = sorted(samples.parent.glob(f"*_{date}.json")) if date else []
    if not found:
        return samples.parent.name, None
    file = min(found, key=lambda file: not file.name.startswith("results_"))
    try:
        results = json.loads(read_text(existing_file(file)))
        settings = _settings(results, task)
    except (json.JSONDecodeError, AttributeError):
        raise InputError(f"{file.name}, which names the model, is not whole JSON.") from None
    prefix = file.stem.removesuffix(f"_{date}")
    name = results.get("model_name") or (samples.parent.name if prefix == "results" else prefix)
    variants = [str(x) for key in _VARIANTS if (x := settings.pop(key, "main")) != "main"]
    others = {key: value for key, value in settings.items() if value != name}
    return "@".join(dict.fromkeys([name, *variants])), others


def _settings(results: dict[str, Any], task: str) -> dict[str, Any]:
    config = results.get("config", {})
    of_task = results.get("configs", {}).get(task, {})
    return {
        **_arguments(of_task.get("generation_kwargs")),
        **_arguments(config.get("gen_kwargs")),
        **_arguments(config.get("model_args")),
        "backend": config.get("model"),
        "shots": results.get("n-shot", {}).get(task, of_task.get("num_fewshot")),
        "system": results.get("system_instruction"),
        "chat_template": results.get("chat_template"),
        "fewshot_as_multiturn": results.get("fewshot_as_multiturn") or None,
        "template": [of_task.get(key) for key in ("description", "doc_to_text") if key in of_task],
    }


def _arguments(given: Any) -> dict[str, Any]:
    if isinstance(given, str):
        return dict(re.findall(r"(\w+)=([^,]*)", given))
    return dict(given or {})
