"""From prompts to a table of answers."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from corrtom._core import checks
from corrtom._core.exceptions import InputError, unreliable
from corrtom._core.types import Columns, FilePath
from corrtom._core.wording import counted, listing
from corrtom._tables.columns import name_list
from corrtom.llm._prompts import RESULT_COLUMNS, AnswerFormat, prompt_table
from corrtom.llm._providers import PROVIDERS, Provider, Settings
from corrtom.llm._sending import Request, Sender
from corrtom.llm._store import Reply, opened

MAX_REQUESTS = 2_000_000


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
) -> pd.DataFrame:
    """Ask each model each prompt `samples` times, and return a row per sample, for `as_errors`.

    The columns are `target`, `model`, `reader` (the sample, from 0), `answer`, `status`, the token
    counts, the reply's `text` and the provider's `reason`. The answer is missing unless the status is
    "ok". "refusal", "truncated" and "unparseable" are final; "failed", "pending" and "unasked" are
    taken up by the next run. Keys come from ANTHROPIC_API_KEY and OPENAI_API_KEY.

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
        The allowed answers, or a JSON schema. With neither, the answer is the reply's whole text.
    batch, wait
        Use the providers' batch interfaces; without `wait`, leave open batches to a later run.
    max_calls, dry_run
        Send at most this many requests, or none. The rest have the status "unasked".
    """
    table, form = prompt_table(prompts), AnswerFormat.checked(answers, schema)
    warmth = None if temperature is None else checks.finite_number("temperature", temperature, 0)
    settings = Settings(
        system, form.schema, effort, warmth, checks.whole_number("max_tokens", max_tokens, 1)
    )
    providers = _providers(models, base_url, checks.whole_number("max_retries", max_retries, 0))
    requests = _requests(
        table.prompt, providers, checks.whole_number("samples", samples, 1), settings
    )
    workers = checks.whole_number("concurrency", concurrency, 1, 1000)
    limit = None if max_calls is None else checks.whole_number("max_calls", max_calls, 0)
    with opened(store, creates=not dry_run) as kept:
        lacking = {r.key: r for r in requests if kept.reply(r.key) is None}
        sender = Sender(kept, {r.model for r in requests if r.key not in lacking})
        if lacking and not dry_run:
            _send(sender, lacking, limit, workers, batch, wait)
        open_keys = {key: Reply("pending") for held in kept.batches().values() for key in held}
        unkept = open_keys | sender.failures
        replies = [kept.reply(r.key) or unkept.get(r.key, Reply("unasked")) for r in requests]
    result = _frame(table, requests, replies, form)
    if not dry_run and (left := result[result.status.isin(["failed", "unasked"])]).size:
        reason = "".join(f" The first failure: {text}" for text in left.reason.dropna()[:1])
        unreliable(
            f"No reply yet for {counted(len(left), 'sample')}; run again to ask for them.{reason}"
        )
    return result


def _providers(models: Columns, base_url: Any, max_retries: int) -> dict[str, Provider]:
    names = name_list(models)
    parts = [str(name).partition("/") for name in names]
    for name, (provider, _, model) in zip(names, parts, strict=True):
        if provider not in PROVIDERS or not model:
            raise InputError(f"A model is written anthropic/NAME or openai/NAME; got {name!r}.")
    if not names or len(set(names)) < len(names):
        raise InputError(
            "List each model once, and at least one. samples= asks a model more often."
        )
    used = {provider for provider, _, _ in parts}
    if isinstance(base_url, str) and len(used) > 1:
        raise InputError(
            "With two providers, give base_url for each: {'openai': ..., 'anthropic': ...}."
        )
    urls = dict.fromkeys(used, base_url) if isinstance(base_url, str) else dict(base_url or {})
    if urls.keys() - PROVIDERS.keys() or not all(
        str(x).startswith(("http://", "https://")) for x in urls.values()
    ):
        raise InputError(
            f"base_url takes addresses that begin http:// or https://, for {listing(PROVIDERS)}."
        )
    made = {provider: PROVIDERS[provider](urls.get(provider), max_retries) for provider in used}
    return {name: made[provider] for name, (provider, _, _) in zip(names, parts, strict=True)}


def _requests(
    prompts: pd.Series, providers: dict[str, Provider], samples: int, settings: Settings
) -> list[Request]:
    if (count := len(prompts) * len(providers) * samples) > MAX_REQUESTS:
        raise InputError(
            f"That is {count:,} requests, and the limit for one run is {MAX_REQUESTS:,}."
        )
    seen: Counter[str] = Counter()
    requests = []
    for prompt in prompts:
        for model, provider in providers.items():
            body = provider.body(model.partition("/")[2], prompt, settings)
            requests += [
                Request(model, provider, body, (sample, seen[prompt])) for sample in range(samples)
            ]
        seen[prompt] += 1
    return requests


def _send(
    sender: Sender,
    lacking: dict[str, Request],
    limit: int | None,
    workers: int,
    batch: bool,
    wait: bool,
) -> None:
    pending = {key for held in sender.store.batches().values() for key in held}
    new = [request for key, request in lacking.items() if key not in pending][:limit]
    # Every key is looked for before anything is paid for.
    clients = [
        p.client for p in {r.provider for r in (*new, *(lacking[k] for k in pending & {*lacking}))}
    ]
    try:
        if batch:
            sender.submit(new)
        else:
            sender.ask(new, workers)
        sender.collect(lacking, waits=wait)
    finally:
        for client in clients:
            client.close()


def _frame(
    table: pd.DataFrame, requests: list[Request], replies: list[Reply], form: AnswerFormat
) -> pd.DataFrame:
    rows = []
    for request, reply in zip(requests, replies, strict=True):
        text = reply.text.encode(errors="replace").decode()
        answer = form.parsed(text) if reply.status == "ok" else None
        status = "unparseable" if reply.status == "ok" and answer is None else reply.status
        tokens = reply.input_tokens, reply.output_tokens
        rows.append((request.model, request.draw[0], answer, status, *tokens, text, reply.reason))
    results = pd.DataFrame(rows, columns=RESULT_COLUMNS).astype(
        dict.fromkeys(RESULT_COLUMNS[4:6], "Int64")
    )
    given = table.take(np.repeat(range(len(table)), len(rows) // len(table))).reset_index(drop=True)
    return pd.concat([given[["target"]], results, given.iloc[:, 2:]], axis=1)
