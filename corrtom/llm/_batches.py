"""Asking in batches. One is forgotten only when it is known what became of its requests."""

import re
import time
from collections import Counter
from dataclasses import dataclass, field
from itertools import chain, count

from corrtom._core.progress import progress
from corrtom.llm._models import BatchResults, Model, Request
from corrtom.llm._outcomes import Outcomes
from corrtom.llm._replies import Failure, Reply
from corrtom.llm._retries import FIRST_WAIT, LONGEST_WAIT

_BATCH_REQUESTS, _BATCH_BYTES = 10_000, 100_000_000
# The polls in a row that may fail before a batch is left to a later run.
_POLLS = 3
# How the store names a batch from just before its creation until its id is known.
_UNCONFIRMED = "unconfirmed "
_MOST_UNCONFIRMED = 2
_QUEUE_FULL = re.compile(r"token_limit_exceeded|enqueued token", re.IGNORECASE)
_QUEUE_LIMIT = re.compile(r"Limit: (\d[\d,]*) enqueued tokens")
_BYTES_PER_TOKEN = 3
# A full queue may have been others' doing, so batches grow again while they are accepted.
_GROWTH = 1.25


@dataclass
class Batcher:
    outcomes: Outcomes
    waits: bool
    resubmits: bool
    max_calls: int
    # The requests that are still to be sent, and this run's requests in each open batch.
    queue: list[Request] = field(default_factory=list)
    awaited: dict[str, list[Request]] = field(default_factory=dict)
    # The batches to buy again if their replies cannot be found.
    _replaceable: set[str] = field(default_factory=set)
    # The keys that count toward `max_calls`.
    _counted: set[str] = field(default_factory=set)
    # For a model whose queue has been full: the requests to send in its one batch at a time.
    _sizes: dict[Model, float] = field(default_factory=dict)
    _failed_polls: Counter[str] = field(default_factory=Counter)
    _fallen_back: set[str] = field(default_factory=set)
    # For an unconfirmed batch: those on the server that are known not to be it.
    _others: dict[str, set[str]] = field(default_factory=dict)
    # What went wrong in creating each of this run's unconfirmed batches.
    _unconfirmed: dict[str, Failure] = field(default_factory=dict)

    def admit(self, requests: list[Request]) -> None:
        """Await those that are in open batches, and queue the rest."""
        pending = self.outcomes.store.pending()
        for request in requests:
            if request.key in pending:
                self.awaited.setdefault(pending[request.key], []).append(request)
        self._replaceable = set(self.awaited if self.resubmits else ())
        self._enqueue([request for request in requests if request.key not in pending])

    def models(self) -> set[Model]:
        return {request.model for request in chain(self.queue, *self.awaited.values())}

    def take_queue(self) -> list[Request]:
        taken, self.queue = self.queue, []
        return taken

    def run(self, *, submits: bool) -> None:
        """Collect the open batches and, if it `submits`, send the queue in new ones."""
        pause = FIRST_WAIT
        for _ in progress(count(), "waiting for batches"):
            for batch in list(self.awaited):
                self._poll(batch)
            if submits and self._submit_what_fits():
                pause = FIRST_WAIT
            elif self.waits and self.awaited:
                time.sleep(pause)
                pause = min(2 * pause, LONGEST_WAIT)
            else:
                return

    def _submit_what_fits(self) -> bool:
        """Whether anything was sent."""
        has_sent = False
        for model in dict.fromkeys(request.model for request in self.queue):
            while chunk := self._next_chunk(model):
                self._submit(model, chunk)
                has_sent = True
        return has_sent

    def _next_chunk(self, model: Model) -> list[Request]:
        is_held_back = model in self._sizes and self._is_busy(model)
        if is_held_back or len(self._unconfirmed) >= _MOST_UNCONFIRMED:
            return []
        size = min(_BATCH_REQUESTS, int(self._sizes.get(model, _BATCH_REQUESTS)))
        chunk = _within([r for r in self.queue if r.model is model][:size], _BATCH_BYTES)
        keys = {request.key for request in chunk}
        self.queue = [request for request in self.queue if request.key not in keys]
        return chunk

    def _is_busy(self, model: Model) -> bool:
        return any(own[0].model is model for own in self.awaited.values())

    def _submit(self, model: Model, chunk: list[Request]) -> None:
        """The store hears of it first, so that no crash or lost answer leaves a batch unknown."""
        prompts = {request.key: request.prompt for request in chunk}
        try:
            with model.calling():
                tag = model.stage(prompts)
        except Failure as failure:
            self._refused(chunk, failure)
            return
        name = _UNCONFIRMED + tag
        self.outcomes.store.open_batch(name, {request.key: request.text for request in chunk})
        try:
            batch = _created(model, tag, prompts)
        except Failure as failure:
            if failure.had_no_effect:
                self.outcomes.store.settle({}, prompts)
                self._refused(chunk, failure)
            else:
                self.awaited[name] = chunk
                self._unconfirmed[name] = failure
        else:
            self.outcomes.store.rename_batch(name, batch)
            self.awaited[batch] = chunk

    def _refused(self, chunk: list[Request], failure: Failure) -> None:
        if not _is_too_large(failure):
            raise self.outcomes.stop(chunk[0].model, failure)
        self._shrink(chunk, failure)

    def _shrink(self, chunk: list[Request], failure: Failure) -> None:
        """A batch too large for the provider's queue costs nothing, and goes again in parts."""
        model = chunk[0].model
        if self._is_busy(model):  # our own batches may be what fills it
            size = len(chunk)
        elif len(chunk) == 1:
            raise self.outcomes.stop(model, failure)
        else:
            size = len(chunk) // 2
        if limit := _QUEUE_LIMIT.search(failure.reason):
            n_bytes = _BYTES_PER_TOKEN * int(limit[1].replace(",", ""))
            size = min(size, len(_within(chunk, n_bytes)))
        self._sizes[model] = size
        self._enqueue(chunk)

    def _enqueue(self, requests: list[Request]) -> None:
        uncounted = [request.key for request in requests if request.key not in self._counted]
        self._counted.update(uncounted[: self.max_calls - len(self._counted)])
        self.queue += [request for request in requests if request.key in self._counted]

    def _poll(self, batch: str) -> None:
        model = self.awaited[batch][0].model
        try:
            if batch.startswith(_UNCONFIRMED):
                batch = self._identify(batch)
            with model.calling():
                ended = None if batch.startswith(_UNCONFIRMED) else model.collect(batch)
        except Failure as failure:
            self._not_collected(batch, failure)
            return
        if ended is None:
            self._failed_polls[batch] = 0
        else:
            self._settle(batch, ended)

    def _identify(self, name: str) -> str:
        """The batch's id if it can be told yet, or else the same name."""
        model = self.awaited[name][0].model
        keys = self.outcomes.store.held(name)
        others = self._others.setdefault(name, set())
        others.update(self.awaited)
        with model.calling():
            batch = model.find(name.removeprefix(_UNCONFIRMED), keys, others)
        if batch is None:
            return name
        self.outcomes.store.rename_batch(name, batch)
        self.awaited[batch] = self.awaited.pop(name)
        return batch

    def _settle(self, batch: str, ended: BatchResults) -> None:
        held = self.outcomes.store.held(batch)
        found = {key: ended.results.get(key, ended.rest) for key in held}
        results = {key: result for key, result in found.items() if result is not None}
        final = {
            key: (held[key], result)
            for key, result in results.items()
            if isinstance(result, Reply) and result.is_final
        }
        self.outcomes.store.settle(final, results)
        own = self.awaited.pop(batch)
        model = own[0].model
        if ended.rest and not ended.results and _is_too_large(ended.rest):
            self._shrink(own, ended.rest)
            return
        if model in self._sizes:
            self._sizes[model] *= _GROWTH
        self._record([(request, results[request.key]) for request in own if request.key in results])
        if absent := [request for request in own if request.key not in results]:
            self.awaited[batch] = absent
            self._not_collected(batch, Failure("it has ended, but some results are absent.", 404))

    def _record(self, results: list[tuple[Request, Reply | Failure]]) -> None:
        """Replies first, so that a stop is told as coming after them."""
        for request, result in sorted(results, key=lambda pair: isinstance(pair[1], Failure)):
            is_first_try = request.key not in self._fallen_back
            if (
                isinstance(result, Failure)
                and is_first_try
                and request.model.falls_back_after(result)
            ):
                self._fallen_back.add(request.key)
                self._enqueue([request])
            else:
                self.outcomes.record(request, result)

    def _not_collected(self, batch: str, failure: Failure) -> None:
        """The batch stays in the store, unless the user has agreed to pay for it again."""
        own = self.awaited[batch]
        # A server that cannot list its batches will never show an unconfirmed one.
        is_missing = failure.code in (404, 410) or batch.startswith(_UNCONFIRMED)
        if failure.is_fatal and failure.code not in (404, 405):
            raise self.outcomes.stop(own[0].model, failure)
        self._failed_polls[batch] += 1
        if self.waits and self._failed_polls[batch] < _POLLS:
            return
        del self.awaited[batch]
        if is_missing and batch in self._replaceable:
            self.outcomes.store.settle({}, [request.key for request in own])
            self._enqueue(own)
            return
        shown = Reply("pending", reason=self._why_pending(batch, own[0].model, failure, is_missing))
        self.outcomes.unstored |= {request.key: shown for request in own}

    def _why_pending(self, batch: str, model: Model, failure: Failure, is_missing: bool) -> str:
        name = "A batch" if batch.startswith(_UNCONFIRMED) else f"Batch {batch}"
        lines = [f"{name} of {model} may be paid for, but could not be collected: {failure}"]
        if batch in self._unconfirmed:
            lines.append(f"Creating it gave: {self._unconfirmed[batch]}")
        lines.append("Run again to look once more.")
        if is_missing:
            lines.append("To pay for it anew if it is still not found, add resubmit=True.")
        return "\n".join(lines)


def _created(model: Model, tag: str, prompts: dict[str, str]) -> str:
    """Tried again only after a passing failure that certainly made no batch."""

    def create() -> str:
        with model.calling():
            return model.submit(tag, prompts)

    def may_repeat(failure: Failure) -> bool:
        return failure.is_retryable and failure.had_no_effect and not _is_too_large(failure)

    if batch := model.backoff.retried(create, may_repeat):
        return batch
    raise Failure("The server gave the batch no id.")


def _is_too_large(failure: Failure) -> bool:
    return failure.code == 413 or bool(_QUEUE_FULL.search(failure.reason))


def _within(requests: list[Request], n_bytes: int) -> list[Request]:
    """The first requests that fit in so many bytes, and at least one."""
    for position, request in enumerate(requests):
        n_bytes -= len(request.text)
        if n_bytes < 0:
            return requests[: max(position, 1)]
    return requests
