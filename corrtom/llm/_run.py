"""From prompts to a table of answers."""

import sys
from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from os import PathLike
from typing import Any

import numpy as np
import pandas as pd

from corrtom._core import checks
from corrtom._core.exceptions import InputError, unreliable
from corrtom._core.progress import clock
from corrtom._core.types import Columns, FilePath
from corrtom._core.wording import counted, label_text, listing, quoted
from corrtom._files.frames import read_frame
from corrtom._tables.build import complete_labels
from corrtom._tables.columns import ROW_NAMES, assign_roles, folded, name_list, row_name
from corrtom.llm._answers import AnswerFormat
from corrtom.llm._anthropic import Anthropic
from corrtom.llm._asking import Asker
from corrtom.llm._batches import Batcher
from corrtom.llm._models import Model, Request, Settings
from corrtom.llm._openai import OpenAI
from corrtom.llm._outcomes import Outcomes, charge_warnings
from corrtom.llm._replies import Reply
from corrtom.llm._store import opened

MAX_REQUESTS = 2_000_000
_PROVIDERS: dict[str, type[Model]] = {"anthropic": Anthropic, "openai": OpenAI}
RESULT_COLUMNS = "model reader answer status input_tokens output_tokens text reason".split()  # noqa: SIM905


def run(
    prompts: Any,
    models: Columns,
    *,
    samples: int = 4,
    store: FilePath,
    base_url: str | Mapping[str, str] | None = None,
    answers: Sequence[Any] | None = None,
    schema: Mapping[str, Any] | None = None,
    system: str | None = None,
    effort: str | None = None,
    temperature: float | None = None,
    max_tokens: int = 8192,
    concurrency: int = 8,
    max_retries: int = 4,
    batch: bool = False,
    wait: bool = True,
    max_calls: int | None = None,
    dry_run: bool = False,
    resubmit: bool = False,
    field: str | None = None,
) -> pd.DataFrame:
    """Ask each model each prompt `samples` times, and return a row per sample, for `as_errors`.

    Keys come from ANTHROPIC_API_KEY and OPENAI_API_KEY. A bad key, no credit, a wrong address or a
    run of failures stops it with an InputError, and the store keeps the replies so far.

    Parameters
    ----------
    prompts
        A mapping from target to text, or a frame or file with `target` and `prompt` columns. Other
        columns, such as `truth` and `cluster`, are carried into the result.
    models
        Each written "anthropic/NAME" or "openai/NAME".
    store
        The file that keeps every reply, so that a rerun asks only for those that never arrived.
    base_url
        A compatible server: one address, or one for each provider.
    answers, schema
        The allowed answers, or a JSON schema. With neither, the answer is all that follows any
        thinking.
    max_retries
        The retries of a call after a fault that is not charged for. Unless it is 0, rate limits are
        also waited out, for up to five minutes.
    batch, wait
        Use the providers' batch interfaces; without `wait`, leave open batches to a later run.
    max_calls, dry_run
        Send at most this many requests, or none. The rest have the status "unasked".
    resubmit
        Pay again for the batches of earlier runs whose replies cannot be found. Without it they
        stay "pending", with a warning.
    field
        The field of a JSON reply that is the answer, where another holds the reasoning, say. It
        changes no request, so stored replies can be read again with it for nothing.

    Returns
    -------
    A frame with `target`, `model`, `reader` (the sample, from 0), `answer`, `status`, the token
    counts, the reply's `text`, the provider's `reason`, the prompts' other columns, and `served_by`,
    the server's name for the model that replied. The answer is missing unless the status is "ok".
    "refusal", "truncated" and "unparseable" are final; "failed", "pending" and "unasked" are taken up
    by the next run.
    """
    table = _prompt_table(prompts)
    settings = Settings(
        system,
        AnswerFormat.checked(answers, schema, field),
        effort,
        None if temperature is None else checks.finite_number("temperature", temperature, 0),
        checks.whole_number("max_tokens", max_tokens, 1),
    )
    asked = _models(models, settings, base_url, checks.whole_number("max_retries", max_retries, 0))
    requests = _requests(table.prompt, asked, checks.whole_number("samples", samples, 1))
    concurrency = checks.whole_number("concurrency", concurrency, 1, 1000)
    cap = len(requests) if max_calls is None else checks.whole_number("max_calls", max_calls, 0)
    with opened(store, creates=not dry_run) as kept:
        outcomes = Outcomes(kept, len(set(table.prompt)))
        if not dry_run:
            batcher = Batcher(outcomes, waits=wait, resubmits=resubmit, max_calls=cap)
            _send(requests, Asker(outcomes, concurrency), batcher, in_batches=batch)
        with clock("reading the store"):
            replies = outcomes.replies(requests)
    result = _frame(table, requests, replies)
    if not dry_run:
        for warning in [*uncollected(result), *_gaps(result), *cautions(result)]:
            unreliable(warning)
    return result


def uncollected(result: pd.DataFrame) -> list[str]:
    """Why each batch that could not be collected was not."""
    return list(result.reason[result.status == "pending"].dropna().unique())


def failure_notes(result: pd.DataFrame) -> list[str]:
    reasons = result.reason[result.status == "failed"][:1]
    return [f"The first failure: {label_text(reason)}" for reason in reasons] + charge_warnings(
        result.reason
    )


def _gaps(result: pd.DataFrame) -> list[str]:
    n_left = int(result.status.isin(["failed", "unasked"]).sum())
    advice = f"No reply yet for {counted(n_left, 'sample')}; run again to ask for them."
    return [" ".join([advice, *failure_notes(result)])] if n_left else []


def cautions(result: pd.DataFrame) -> list[str]:
    """What would mislead an analysis of these answers."""
    served = result.served_by.groupby(result.model, sort=False).unique()
    notes = [
        f"The replies of {model} came from different models: {listing(names[pd.notna(names)])}."
        for model, names in served.items()
        if pd.notna(names).sum() > 1
    ]
    truths = [result[name].dropna() for name in result if folded(name) == "truth"]
    if (
        any(map(len, truths))
        and _holds_objects(result.answer.dropna())
        and not _holds_objects(truths[0])
    ):
        notes.append(
            "The answers are whole JSON objects and the truths are not, so all will count as wrong. "
            "Name the field that is the answer with field= (--field); no reply is paid for again."
        )
    return notes


def _holds_objects(values: pd.Series) -> bool:
    return len(values) > 0 and all(str(value).startswith("{") for value in values)


def _prompt_table(prompts: Any) -> pd.DataFrame:
    """`target` and `prompt`, then any other columns."""
    if isinstance(prompts, str | PathLike):
        prompts = read_frame(prompts, ["target", "prompt"])
    elif isinstance(prompts, Mapping | pd.Series):
        prompts = pd.DataFrame(list(prompts.items()), columns=["target", "prompt"])
    if not isinstance(prompts, pd.DataFrame):
        raise InputError("prompts must be a mapping from target to text, a frame or a file's path.")
    roles = {
        names[0]: role
        for role, names in assign_roles(prompts, {"target": None, "prompt": None}).items()
    }
    if len(roles) < 2 or prompts.empty:
        raise InputError(
            f"prompts needs rows with a target and a prompt; it has {len(prompts):,} rows of "
            f"{listing(prompts.columns)}."
        )
    frame = prompts.rename(columns=roles)
    if taken := [name for name in frame if folded(name) in (*RESULT_COLUMNS, "served_by")]:
        raise InputError(
            f"The result has its own {quoted(taken[0])}. Rename that column; a true answer is truth."
        )
    targets = complete_labels(frame.target, "target")
    if (repeated := pd.Index(targets.codes).duplicated()).any():
        raise InputError(f"Target {quoted(targets.label(repeated.argmax()))} has two prompts.")
    for row, text in enumerate(frame.prompt):
        if not isinstance(text, str) or not text.strip():
            raise InputError(
                f"The prompt on {row_name(frame.prompt, row)} is empty, or is not text."
            )
    others = [
        name for name in frame if name not in roles.values() and folded(name) not in ROW_NAMES
    ]
    return frame[["target", "prompt", *others]].assign(target=targets.labels).reset_index(drop=True)


def _models(models: Columns, settings: Settings, base_url: Any, max_retries: int) -> list[Model]:
    names = name_list(models)
    parts = [str(name).partition("/")[::2] for name in names]
    for name, (provider, model) in zip(names, parts, strict=True):
        if provider not in _PROVIDERS or not model:
            raise InputError(f"A model is written anthropic/NAME or openai/NAME; got {name!r}.")
    if not names or len(set(names)) < len(names):
        raise InputError(
            "List each model once, and at least one. samples= asks a model more often."
        )
    urls = _addresses(base_url, {provider for provider, _ in parts})
    return [
        _PROVIDERS[provider](model, settings, urls.get(provider), max_retries)
        for provider, model in parts
    ]


def _addresses(base_url: Any, providers: set[str]) -> dict[str, str]:
    if isinstance(base_url, str) and len(providers) > 1:
        raise InputError(
            "With two providers, give base_url for each: {'openai': ..., 'anthropic': ...}."
        )
    urls = dict.fromkeys(providers, base_url) if isinstance(base_url, str) else dict(base_url or {})
    is_http = all(str(url).startswith(("http://", "https://")) for url in urls.values())
    if urls.keys() - _PROVIDERS.keys() or not is_http:
        raise InputError(
            f"base_url takes addresses that begin http:// or https://, for {listing(_PROVIDERS)}."
        )
    return urls


def _requests(prompts: pd.Series, models: list[Model], samples: int) -> list[Request]:
    if (count := len(prompts) * len(models) * samples) > MAX_REQUESTS:
        raise InputError(
            f"That is {count:,} requests, and the limit for one run is {MAX_REQUESTS:,}."
        )
    for model in models:
        model.identity("")  # refuses settings that the provider lacks, before a store is made
    seen: Counter[str] = Counter()
    requests = []
    for prompt in prompts:
        for model in models:
            requests += [Request(model, prompt, (n, seen[prompt])) for n in range(samples)]
        seen[prompt] += 1
    return requests


def _send(requests: list[Request], asker: Asker, batcher: Batcher, *, in_batches: bool) -> None:
    """Ask for what the store lacks."""
    outcomes = asker.outcomes
    missing = outcomes.missing(requests)
    batcher.admit(missing)
    with ExitStack() as clients:
        # Every key is looked for before anything is paid for.
        for model in batcher.models():
            clients.callback(model.client.close)
        try:
            if not in_batches:
                asker.ask(batcher.take_queue())
            batcher.run(submits=in_batches)
            if not in_batches:  # what the batches gave back
                asker.ask(batcher.take_queue())
            outcomes.check_each_model_answered(missing)
        except InputError as error:
            raise InputError("\n".join([str(error), *outcomes.charge_warnings()])) from None
        except KeyboardInterrupt:
            kept = f"The replies so far, and any open batches, are kept in {outcomes.store.file}."
            advice = "To resume, run the same again."
            print("\nStopped.", kept, advice, *outcomes.charge_warnings(), file=sys.stderr)
            raise


def _frame(table: pd.DataFrame, requests: list[Request], replies: list[Reply]) -> pd.DataFrame:
    columns = dict(
        zip(RESULT_COLUMNS, zip(*map(_row, requests, replies), strict=True), strict=True)
    )
    columns |= {
        name: pd.array(columns[name], "Int64") for name in ("input_tokens", "output_tokens")
    }
    rows = np.repeat(range(len(table)), len(requests) // len(table))
    given = dict(table.take(rows).reset_index(drop=True).items())
    target, _ = given.pop("target"), given.pop("prompt")
    served_by = [reply.served_by for reply in replies]
    return pd.DataFrame({"target": target, **columns, **given, "served_by": served_by})


def _row(request: Request, reply: Reply) -> tuple[Any, ...]:
    settings, status = request.model.settings, reply.status
    text = reply.text.encode(errors="replace").decode()
    # From a server that gives no stop reason, only the count shows a cut-off.
    if status == "ok" and not reply.reason and (reply.output_tokens or 0) >= settings.max_tokens:
        status = "truncated"
    answer = settings.form.parsed(text) if status == "ok" else None
    if status == "ok" and answer is None:
        status = "unparseable"
    tokens = reply.input_tokens, reply.output_tokens
    return str(request.model), request.draw[0], answer, status, *tokens, text, reply.reason
