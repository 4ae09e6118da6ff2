"""Error tables from the logs of Inspect and of lm-evaluation-harness."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from corrtom._core.exceptions import InputError
from corrtom._core.types import Columns, FilePath
from corrtom._core.wording import counted, listing
from corrtom._files import inspect_logs, lm_eval_logs, runs
from corrtom._files.frames import existing_file
from corrtom._files.runs import Run
from corrtom._files.sources import expanded
from corrtom._tables import table_checks, views
from corrtom._tables.columns import name_list
from corrtom._tables.table import ErrorTable

Paths = FilePath | Sequence[FilePath]
Models = str | Sequence[str] | Mapping[Any, str] | None
# What Inspect writes about a folder of logs.
_MANIFESTS = ("logs.json", "listing.json", "eval-set.json")
# Other tools have an "eval" too. Inspect's says when it was created.
_INSPECT_JSON = rb'(?s)\A[^\w\[]*\{.*?"eval":\s*\{(?:[^{}]|\{[^{}]*\})*"created":\s*"'


def read_inspect(
    paths: Paths,
    *,
    scorer: Columns | None = None,
    missing: str = "drop",
    cluster: str | None = None,
    models: Models = None,
    threshold: float | None = None,
    truth: str | None = None,
) -> ErrorTable:
    """An error table from Inspect logs (.eval or .json), or folders or patterns of them.

    A target is (task, id). Epochs and repeated runs are samples of a model; `task`, `run` and
    `epoch` stay available. Runs of one model with different settings are different models, named
    as in "gpt@reasoning_effort=low". Of a run's retries and rescored copies only the last counts,
    and identical reruns and short trials are left out. It needs the `inspect` extra.

    Parameters
    ----------
    scorer
        Picks one of several; write "name/key" where a score is a dictionary. With a list, the
        scorers are the readers and their verdicts the answers: 1 for C, 0 for I. A target is then
        one output, (task, id, system, run, epoch), and the outputs for a sample are a cluster.
    missing
        As in `as_errors`. A sample that errored, or is scored N, is missing.
    cluster
        A key of the samples' metadata, or "task".
    models
        Your own name for each log's model: a list with one for each path, or a dict from path or
        file name. Logs with one name are samples of one model, whatever their settings.
    threshold
        The least score that counts as right. Partial credit is 0.5.
    truth
        A scorer whose verdicts are the truth, against which those of `scorer` are right or wrong.

    Returns
    -------
    ErrorTable
        Its `remarks` name the logs that were left out.
    """
    files = _files(paths, _is_inspect, "Inspect log")
    if truth is not None and scorer in (None, truth, [truth]):
        raise InputError(
            "With truth=, pass the other scorers, to be judged against it, as scorer=."
        )
    scorers = (
        None if scorer is None else list(dict.fromkeys(name_list(scorer) + [truth] * bool(truth)))
    )
    found, remarks = inspect_logs.read_runs(list(files), scorers, cluster, threshold)
    found, repeats = runs.without_repeats(_named(found, files, models))
    inspect_logs.check_same_questions(found)
    judges = scorers if scorers and len(scorers) > 1 else ()
    table = runs.table_of(found, missing, cluster, judges, truth)
    table = views.with_remarks(table, remarks | repeats)
    return views.with_doubts(table, inspect_logs.doubts(found, missing))


def read_lm_eval(
    paths: Paths,
    *,
    metric: Columns | None = None,
    filter: Columns | None = None,
    missing: str = "drop",
    cluster: str | None = None,
    models: Models = None,
    threshold: float | None = None,
) -> ErrorTable:
    """An error table from lm-evaluation-harness's `--log_samples` files, or folders of them.

    A target is (task, doc_id). The model is named by the results file beside the samples, or else
    by their folder. Runs are told apart, and repeats left out, as in `read_inspect`.

    Parameters
    ----------
    metric, filter
        Pick one where a task has several; give a list where tasks differ. Where the results file
        says that lower is better, 1 is wrong and `threshold` is the highest score that is right.
    cluster
        A field of the documents, or "task".
    missing, models, threshold
        As in `read_inspect`.

    Returns
    -------
    ErrorTable
    """
    files = _files(paths, _is_lm_eval, "samples_*.jsonl file")
    found = [lm_eval_logs.read_run(file, metric, filter, cluster, threshold) for file in files]
    found, repeats = runs.without_repeats(_named(found, files, models))
    table = views.with_remarks(runs.table_of(found, missing, cluster), repeats)
    table = views.with_doubts(table, [lm_eval_logs.UNPARSED] * runs.has_invalid(found))
    return table_checks.with_findings(table, lm_eval_logs.about_questions(found))


def log_reader(*paths: Path) -> Callable[..., ErrorTable] | None:
    """The reader for these files or folders, if they are logs or hold some."""
    files = [file for path in paths for file in _within(path)]
    kinds = {read_inspect: _is_inspect, read_lm_eval: _is_lm_eval}
    found: list[Any] = [read for read, is_log in kinds.items() if any(map(is_log, files))]
    if len(found) > 1:
        raise InputError(f"There are both Inspect and lm-eval logs in {paths[0]}. Give one kind.")
    return found[0] if found else None


def _within(path: Path) -> list[Path]:
    return sorted(file for file in (path.rglob("*") if path.is_dir() else [path]) if file.is_file())


def _begins_with(file: Path, pattern: bytes) -> bool:
    with file.open("rb") as stream:
        return bool(re.search(pattern, stream.read(4096) + stream.readline(1 << 20)))


def _is_manifest(file: Path) -> bool:
    return file.name in _MANIFESTS and not _begins_with(file, rb'\A\s*\{\s*"version"')


def _is_inspect(file: Path) -> bool:
    if file.suffix == ".json":
        return not _is_manifest(file) and _begins_with(file, _INSPECT_JSON)
    return file.suffix == ".eval" and _begins_with(file, rb"\A(PK|version https|\Z)")


def _is_lm_eval(file: Path) -> bool:
    return bool(lm_eval_logs.SAMPLES.fullmatch(file.name)) and _begins_with(
        file, rb'"doc_id"|\Aversion https|\A\Z'
    )


def _is_companion(file: Path) -> bool:
    """Whether a pattern such as logs/* has caught a file that only describes the logs."""
    is_results = re.search(r"_\d{4}-\d\d-\d\dT[\d.-]+\.json$", file.name) and not _is_inspect(file)
    return bool(is_results) or _is_manifest(file)


def _files(paths: Paths, is_log: Callable[[Path], bool], noun: str) -> dict[Path, int]:
    """Each log, and the position of the path that led to it."""
    files: dict[Path, int] = {}
    given = [paths] if isinstance(paths, str) or hasattr(paths, "__fspath__") else paths
    for position, entry in enumerate(given):
        for path in expanded(entry):
            found = list(filter(is_log, _within(path))) if path.is_dir() else [existing_file(path)]
            if not found:
                raise InputError(f"{path} holds no {noun}.")
            for file in found:
                if not _is_companion(file):
                    files.setdefault(existing_file(file).resolve(), position)
    if not files:
        raise InputError(f"Give at least one {noun}.")
    return files


def _named(found: list[Run], files: dict[Path, int], models: Models) -> list[Run]:
    names = {} if models is None else _model_names(files, models)
    apart = iter(runs.named_apart([run for run in found if run.file not in names]))
    return [
        replace(run, model=names[run.file]) if run.file in names else next(apart) for run in found
    ]


def _model_names(files: dict[Path, int], models: Any) -> dict[Path, str]:
    if isinstance(models, Mapping):
        return {file: name for key, name in models.items() for file in _meant(key, list(files))}
    names = name_list(models)
    if len(names) == 1:
        return dict.fromkeys(files, names[0])
    n_paths = max(files.values()) + 1
    # One folder's logs are taken in the order of their names.
    if len(names) == len(files) != n_paths:
        return dict(zip(files, names, strict=True))
    if len(names) != n_paths:
        raise InputError(
            f"models= has {counted(len(names), 'name')} for {counted(len(files), 'log')}. Give one "
            f"for each path, or for each of {listing(file.name for file in files)} in that order."
        )
    return {file: names[position] for file, position in files.items()}


def _meant(key: Any, files: list[Path]) -> list[Path]:
    """The logs that a file's name, or a path to a file or a folder, stands for."""
    path = Path(key).expanduser().resolve()
    found = [
        x for x in files if x.is_relative_to(path) or str(key) in (x.name, x.stem, x.parent.name)
    ]
    if not found:
        raise InputError(f"models= names {key}, which is none of {listing(x.name for x in files)}.")
    return found
