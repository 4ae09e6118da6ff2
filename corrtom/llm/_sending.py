"""Sending requests, one by one or in batches, and storing each reply as it arrives."""

import hashlib
import json
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from corrtom._core.exceptions import InputError
from corrtom._core.progress import progress
from corrtom.llm._providers import Provider
from corrtom.llm._store import Reply, Store

_FATAL_CODES = (401, 402, 403, 404)
_BATCH_REQUESTS, _BATCH_BYTES = 10_000, 100_000_000
_FIRST_WAIT, _LONGEST_WAIT = 0.5, 60.0


@dataclass(frozen=True)
class Request:
    model: str
    provider: Provider
    body: dict[str, Any]
    # Which sample, and which of the targets that have this very prompt: each gets its own reply.
    draw: tuple[int, int]

    @cached_property
    def text(self) -> str:
        parts = {"provider": self.provider.name, "server": self.provider.server, "body": self.body}
        return json.dumps({**parts, "draw": self.draw})

    @cached_property
    def key(self) -> str:
        return hashlib.sha256(self.text.encode()).hexdigest()


@dataclass
class Sender:
    store: Store
    # The models that have answered with these settings, so that a 400 is about the prompt alone.
    proven: set[str]
    failures: dict[str, Reply] = field(default_factory=dict)

    def ask(self, requests: list[Request], concurrency: int) -> None:
        """Each model's first request goes alone, so that a bad key or name costs one call."""
        firsts = {request.model: request for request in reversed(requests)}
        for request in reversed(firsts.values()):
            self._ask(request)
        stopped = threading.Event()

        def ask(request: Request) -> None:
            try:
                if not stopped.is_set():
                    self._ask(request)
            except BaseException:
                stopped.set()
                raise

        rest = [request for request in requests if request is not firsts[request.model]]
        # Leaving the pool waits for the calls under way, which are already paid for.
        with ThreadPoolExecutor(concurrency) as pool:
            try:
                list(progress(pool.map(ask, rest), "asking", len(rest)))
            finally:
                stopped.set()

    def submit(self, requests: list[Request]) -> None:
        for model in dict.fromkeys(request.model for request in requests):
            own = [request for request in requests if request.model == model]
            size = max(1, min(_BATCH_REQUESTS, _BATCH_BYTES // max(len(r.text) for r in own)))
            for chunk in (own[start : start + size] for start in range(0, len(own), size)):
                try:
                    batch = chunk[0].provider.submit(
                        {request.key: request.body for request in chunk}
                    )
                except chunk[0].provider.sdk.APIError as error:
                    self._failed(chunk, error)
                else:
                    self.store.open_batch(batch, {request.key: request.text for request in chunk})

    def collect(self, requests: dict[str, Request], *, waits: bool) -> None:
        """Fetch the open batches that hold any of these requests."""
        batches, pause = self.store.batches(), _FIRST_WAIT
        batches = {name: held for name, held in batches.items() if held.keys() & requests.keys()}
        for name, held in progress(batches.items(), "batches"):
            own = [requests[key] for key in held if key in requests]
            while not self._collected(name, held, own) and waits:
                time.sleep(pause)
                pause = min(2 * pause, _LONGEST_WAIT)

    def _collected(self, batch: str, held: dict[str, str], own: list[Request]) -> bool:
        """Whether there is no more to wait for in this run."""
        provider = own[0].provider
        try:
            replies = provider.collect(batch)
        except provider.sdk.APIError as error:
            if isinstance(error, provider.sdk.NotFoundError):  # deleted, or too old
                self.store.close_batch(batch)
            self._failed(own, error)
            return True
        if replies is None:
            return False
        absent = replies.get("", Reply("failed", reason="The batch ended without it."))
        for key, text in held.items():
            self._keep(key, text, replies.get(key, absent))
        self.store.close_batch(batch)
        if own[0].model not in self.proven and all(key in self.failures for key in held):
            raise InputError(
                f"{own[0].model} answered none of a batch: {self.failures[own[0].key].reason}"
            )
        self.proven.add(own[0].model)
        return True

    def _ask(self, request: Request) -> None:
        try:
            reply = request.provider.ask(request.body)
        except request.provider.sdk.APIError as error:
            self._failed([request], error)
        except (ValueError, LookupError, TypeError, AttributeError) as error:
            self._failed(
                [request], f"The server's reply is not in the provider's format: {error!r}"
            )
        else:
            self._keep(request.key, request.text, reply)
            self.proven.add(request.model)

    def _keep(self, key: str, text: str, reply: Reply) -> None:
        if reply.status == "failed":
            self.failures[key] = reply
        else:
            self.store.keep(key, text, reply)

    def _failed(self, requests: list[Request], error: Any) -> None:
        model, reply = requests[0].model, requests[0].provider.failure(error)
        code = getattr(error, "status_code", None)
        is_misconfigured = model not in self.proven and (
            code in (400, 422) or isinstance(error, str)
        )
        if (
            code in _FATAL_CODES
            or is_misconfigured
            or getattr(error, "code", "") == "insufficient_quota"
        ):
            raise InputError(f"{model} cannot be asked: {reply.reason}") from None
        self.failures |= {request.key: reply for request in requests}
