"""Runs from the files that lm-evaluation-harness writes with `--log_samples`."""

import json
import re
from collections import Counter
from pathlib import Path
from typing import Any

from corrtom._core.exceptions import InputError
from corrtom._core.wording import quoted
from corrtom._files import runs
from corrtom._files.frames import existing_file, read_text
from corrtom._files.json_tables import json_lines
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
    task, date = name[1], name[2] or ""
    model, settings, lower_is_better = _system(file, task, date)
    sign = -1 if measure in lower_is_better else 1
    samples = [
        _sample(record, measure, sign, cluster, threshold, f"Line {line} of {file.name}")
        for line, record in records.items()
    ]
    if settings is None:
        first = min(records.values(), key=lambda record: str(record["doc_id"]))
        settings = {"prompt": str(first.get("prompt_hash", ""))[:6]}
    return Run(file, date, task, model, runs.settings_text(settings), samples)


def about_questions(found: list[Run]) -> list[Doubt]:
    """The hash of a document differs between honest runs if it has an image or shuffled choices."""
    hashes = runs.differing(found, "question")
    changed = set(hashes).intersection(runs.differing(found, "size"))
    remark = "documents matched by doc_id though their doc_hash differs between runs"
    if changed:
        advice = "So does their text. If the runs used different data, read them apart."
        return [Doubt(remark, advice, len(changed))]
    return [Doubt(f"{remark}, as with images or shuffled choices", "", len(hashes))]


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
    record: dict[str, Any],
    metric: str,
    sign: int,
    cluster: str | None,
    threshold: float | None,
    where: str,
) -> Response:
    doc = record.get("doc") or {}
    inverted = f"answers scored by {quoted(metric)}, of which lower is better"
    return Response(
        id=record["doc_id"],
        epoch=1,
        correct=runs.correctness(record.get(metric), threshold, where, sign=sign),
        question=record.get("doc_hash"),
        output=hash(str(record.get("resps"))),
        cluster=runs.cluster_of(doc, cluster, where),
        is_invalid=record.get("filtered_resps") == ["[invalid]"],
        size=max((len(x) for x in doc.values() if isinstance(x, str)), default=None),
        remarks=(inverted,) * (sign < 0),
    )


def _system(samples: Path, task: str, date: str) -> tuple[str, dict[str, Any] | None, set[str]]:
    """The model's name and settings, and the inverted metrics, from NAME_<date>.json."""
    found = sorted(samples.parent.glob(f"*_{date}.json")) if date else []
    if not found:
        return samples.parent.name, None, set()
    file = min(found, key=lambda file: not file.name.startswith("results_"))
    try:
        results = json.loads(read_text(existing_file(file)))
        settings, inverted = _settings(results, task), _lower_is_better(results, task)
    except (json.JSONDecodeError, AttributeError, RecursionError):
        raise InputError(f"{file.name}, which names the model, is not whole JSON.") from None
    prefix = file.stem.removesuffix(f"_{date}")
    name = results.get("model_name") or (samples.parent.name if prefix == "results" else prefix)
    variants = [str(x) for key in _VARIANTS if (x := settings.pop(key, "main")) != "main"]
    others = {key: value for key, value in settings.items() if value != name}
    return "@".join(dict.fromkeys([name, *variants])), others, inverted


def _lower_is_better(results: dict[str, Any], task: str) -> set[str]:
    # Older results say so only in the task's configuration.
    listed = results.get("configs", {}).get(task, {}).get("metric_list") or []
    directions = {str(entry.get("metric")): entry.get("higher_is_better") for entry in listed}
    directions |= results.get("higher_is_better", {}).get(task) or {}
    return {metric for metric, is_higher in directions.items() if is_higher is False}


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
