"""Runs from Inspect's logs, one for each evaluation however often it was retried or rescored."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd

from corrtom._core.exceptions import InputError
from corrtom._core.extras import required
from corrtom._core.progress import progress
from corrtom._core.wording import label_text, percent, quoted
from corrtom._files import runs
from corrtom._files.runs import INVALID, Response, Run
from corrtom._tables.doubts import Doubt

_LIMITS = [f"{kind}_limit" for kind in ("message", "token", "turn", "time", "working", "cost")]
# What `inspect score` calls its copies.
_RESCORED = re.compile(r"-scored(?:-(\d+))?$")
_MARKED_INVALID = Doubt(
    "answers in samples that are marked invalid",
    f"They are counted. Run them again with `inspect eval-retry`, or use the query {INVALID} != True",
    flag=INVALID,
)


@dataclass(frozen=True, eq=False)
class Log:
    """What is needed of one file. `scores` has each sample's values, by scorer."""

    file: Path
    status: str
    # A retry keeps the task's id; a rescored copy keeps the evaluation's and the run's too.
    task_id: str
    eval_id: str
    run_id: str
    time: tuple[str, str]
    run: Run
    scores: list[dict[str, Any]]

    @property
    def work(self) -> tuple[Any, ...]:
        return self.run.task, self.run.model, *sorted(self.run.settings.items())

    @property
    def n_usable(self) -> int:
        n_scored = sum(any(x is not None for x in scores.values()) for scores in self.scores)
        return n_scored - sum(sample.is_invalid for sample in self.run.samples)

    def is_copy_of(self, other: "Log") -> bool:
        # Old logs have no eval_id, and get a new one each time that they are read.
        is_same_run = (self.run_id, self.time) == (other.run_id, other.time)
        return self.eval_id == other.eval_id or is_same_run

    @property
    def n_rescorings(self) -> int:
        match = _RESCORED.search(self.file.stem)
        return 1 + int(match[1] or 0) if match else 0


def read_runs(
    files: list[Path], scorers: list[str] | None, cluster: str | None, threshold: float | None
) -> tuple[list[Run], dict[str, int]]:
    logs = [_log(file, cluster) for file in progress(files, "Reading logs")]
    finished = [log for log in logs if log.status == "success"]
    failed = [log for log in logs if log.status != "success"]
    for log in failed:
        _check_replaced(log, finished)
    attempts = defaultdict(list)
    for log in finished:
        attempts[log.task_id, log.work].append(log)
    found = [_final_run(group, scorers, threshold) for group in attempts.values()]
    used = {run.file for run in found}
    return found, {
        **runs.left_out("unfinished logs left out for a finished one", failed),
        **runs.left_out(
            "other logs of a run that was retried, rescored or copied, left out",
            [log for log in finished if log.file not in used],
        ),
    }


def check_same_questions(found: list[Run]) -> None:
    for task, name in runs.differing(found, "question")[:1]:
        raise InputError(
            f"Sample {quoted(name)} of {quoted(task)} is not the same question in every log. The "
            "runs used different data, or shuffled it before numbering: read them apart."
        )


def doubts(found: list[Run], missing: str) -> Iterator[Doubt]:
    samples = [(run, sample) for run in found for sample in run.samples]
    if runs.has_invalid(found):
        yield _MARKED_INVALID
    n_unanswered = sum(sample.is_unanswered for _, sample in samples)
    if missing != "drop" or not n_unanswered:
        return
    rows = [(r.model, str(r.file), s.id, s.correct, s.is_unanswered) for r, s in samples]
    frame = pd.DataFrame(rows, columns=["model", "file", "id", "correct", "is_unanswered"])
    frame["correct"] = frame.correct.mask(frame.is_unanswered, 0)
    # Inspect takes the mean over a sample's epochs first.
    by_sample = frame.groupby(["model", "file", "id"], sort=False).correct.mean()
    accuracy = by_sample.groupby("model").mean()[frame.model[frame.is_unanswered].unique()]
    figures = [f"{percent(share)} for {label_text(model)}" for model, share in accuracy.items()]
    yield Doubt(
        f"answers scored N, which Inspect counts as wrong for an accuracy of {', '.join(figures)}",
        "Here they are left out, as no answer. Pass missing='wrong' to count them.",
        n_unanswered,
    )


def _log(file: Path, cluster: str | None) -> Log:
    read = required("inspect_ai.log", "inspect").read_eval_log
    try:
        log = read(str(file), exclude_fields={"messages", "events", "attachments", "store"})
    except Exception as error:  # Inspect passes on whatever its parsers raise
        raise InputError(f"{file.name} is not a whole Inspect log: {quoted(error)}") from None
    spec, samples = log.eval, log.samples or []
    settings = runs.settings_text(_settings(log))
    responses = [_sample(sample, cluster, file) for sample in samples]
    return Log(
        file=file,
        status=log.status,
        task_id=spec.task_id or spec.eval_id,
        eval_id=spec.eval_id,
        run_id=spec.run_id,
        time=(spec.created, log.stats.completed_at),
        run=Run(file, file.stem, spec.task, spec.model, settings, responses),
        scores=[_scores(sample, spec.config) for sample in samples],
    )


def _settings(log: Any) -> dict[str, Any]:
    spec, steps = log.eval, log.plan.steps
    configs = [
        config.model_dump(exclude_none=True)
        for config in (spec.model_generate_config, log.plan.config)
    ]
    return {
        **{key: x for step in steps for key, x in step.params_passed.items()},
        **{f"task.{key}": value for key, value in spec.task_args.items()},
        **spec.model_args,
        **configs[0],
        **configs[1],
        **{limit: getattr(spec.config, limit, None) for limit in _LIMITS},
        **{role: getattr(x, "model", x) for role, x in (spec.model_roles or {}).items()},
        **(spec.solver_args or {}),
        "solver": "+".join(step.solver for step in steps) or spec.solver,
        "task_version": spec.task_version,
    }


def _sample(sample: Any, cluster: str | None, file: Path) -> Response:
    """Not yet scored."""
    question = sample.input if isinstance(sample.input, str) else sample.input[-1].text
    return Response(
        id=sample.id,
        epoch=sample.epoch,
        correct=0.0,
        question=hash(question),
        output=hash(sample.output.completion),
        cluster=runs.cluster_of(
            sample.metadata, cluster, f"Sample {quoted(sample.id)} of {file.name}"
        ),
        is_invalid=sample.invalidation is not None,
        remarks=tuple(_remarks(sample)),
    )


def _remarks(sample: Any) -> Iterator[str]:
    if sample.error and sample.scores:
        yield "samples that ended in an error, and have a score all the same"
    # Older versions of Inspect have no such field.
    for call in getattr(sample, "model_fallbacks", None) or ():
        asked, served = quoted(call.model), quoted(call.fallback_model)
        yield f"samples in which {served} stood in for {asked}, and which count as they were scored"


def _scores(sample: Any, config: Any) -> dict[str, Any]:
    values: dict[str, Any] = {}
    for name, score in (sample.scores or {}).items():
        if isinstance(score.value, dict):
            values |= {f"{name}/{key}": value for key, value in score.value.items()}
        else:
            values[name] = score.value
    is_void = sample.error and not getattr(config, "score_on_error", None)
    return dict.fromkeys(values) if is_void else values


def _check_replaced(log: Log, finished: list[Log]) -> None:
    """A log that ended early may be left out only if the same work was finished in another."""
    if not any(other.task_id == log.task_id or other.work == log.work for other in finished):
        state = {"started": "unfinished", "error": "ended by an error"}.get(log.status, log.status)
        raise InputError(
            f"The run in {log.file.name} was {state}, so its samples are an arbitrary part of the "
            "task. Finish it with `inspect eval-retry` and read the new log too, or leave it out."
        )


def _final_run(attempts: list[Log], scorers: list[str] | None, threshold: float | None) -> Run:
    """The last attempt. With several scorers, each sample has the verdicts of them all."""
    last = max(attempts, key=lambda log: (log.time, log.n_usable))
    copies = sorted(filter(last.is_copy_of, attempts), key=lambda log: -log.n_rescorings)
    if not any(scores for log in copies for scores in log.scores):
        raise InputError(
            f"{last.file.name} is unscored, or has no samples. Score it with `inspect score`."
        )
    marked = partial(runs.correctness, threshold=threshold)
    if scorers is None or len(scorers) == 1:
        return _latest(copies, scorers, marked)
    grade = (lambda value, where: runs.verdict(value)) if threshold is None else marked
    found = [_latest(copies, scorer, grade) for scorer in scorers]
    verdicts = [{(x.id, x.epoch): x.correct for x in run.samples} for run in found]
    samples = [
        x._replace(correct=tuple(own.get((x.id, x.epoch)) for own in verdicts), is_unanswered=False)
        for x in found[0].samples
    ]
    return replace(found[0], samples=samples)


def _latest(copies: list[Log], scorer: Any, grade: Callable[..., Any]) -> Run:
    """From the latest copy that has the scorer."""
    names = [name for log in copies for scores in log.scores for name in scores]
    name = runs.chosen("scorer", names, scorer, copies[0].file)
    latest, *others = (log for log in copies if any(name in scores for scores in log.scores))
    run = _scored(latest, name, grade)
    for other in others:
        is_as_late = other.n_rescorings == latest.n_rescorings
        if is_as_late and _scored(other, name, grade).outcomes != run.outcomes:
            raise InputError(
                f"{latest.file.name} and {other.file.name} are one run, scored differently. Give "
                "only one of them."
            )
    return run


def _scored(log: Log, scorer: str, grade: Callable[..., Any]) -> Run:
    samples = []
    for sample, scores in zip(log.run.samples, log.scores, strict=True):
        value, where = scores.get(scorer), f"Sample {quoted(sample.id)} of {log.file.name}"
        correct = grade(value, where=where)
        samples.append(sample._replace(correct=correct, is_unanswered=value == "N"))
    return replace(log.run, samples=samples)
