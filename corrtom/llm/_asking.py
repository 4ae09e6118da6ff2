"""Asking one request at a time, in threads, and storing each reply as it arrives."""

import sys
import threading
from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial

from corrtom._core.progress import progress
from corrtom._core.wording import counted
from corrtom.llm._models import Model, Request
from corrtom.llm._outcomes import Outcomes
from corrtom.llm._replies import Failure, Reply

# Where in a model's remaining requests the probes are taken: bad prompts often lie together.
_PROBE_PLACES = (0, 1, 0.5, 0.25, 0.75, 0.125, 0.625, 0.875)
# Rejections come at once, but other failures only after their retries.
_SLOW_PROBES = 2
_BYTES_PER_TOKEN, _BYTES_PER_ROW = 6, 8192


@dataclass
class Asker:
    outcomes: Outcomes
    concurrency: int

    def ask(self, requests: list[Request]) -> None:
        """A model is tried alone at first, and after a run of failures, until it answers.

        So a bad key or name costs one call, and a stretch of bad prompts does not end the run.
        """
        if not requests:
            return
        ask = partial(self._ask, room=self._room(requests))
        unproven = list(dict.fromkeys(request.model for request in requests))
        while unproven:
            tried = {key for model in unproven for key in self._probe(model, requests, ask)}
            queue = deque(request for request in requests if request.key not in tried)
            _Pool(ask, queue, lambda: bool(self.outcomes.failing)).run(self.concurrency)
            requests, unproven = list(queue), list(self.outcomes.failing)

    def _probe(
        self, model: Model, requests: list[Request], ask: Callable[[Request], None]
    ) -> list[str]:
        """The keys of the probes made. Stops the run if the model is failing after them."""
        own = [request for request in requests if request.model is model]
        spread = [own[round(place * (len(own) - 1))] for place in _PROBE_PLACES] if own else []
        probes: dict[str, str] = {}
        n_slow = 0
        for request in spread:
            if request.prompt in probes:
                continue
            probes[request.prompt] = request.key
            _Pool(ask, deque([request]), lambda: False).run(1)
            if request.key not in self.outcomes.unstored:
                break
            n_slow += not self.outcomes.last_failure[model].is_rejection
            if n_slow == _SLOW_PROBES:
                break
        if model in self.outcomes.failing:
            raise self.outcomes.stop(model, self.outcomes.last_failure[model])
        return list(probes.values())

    def _ask(self, request: Request, room: int) -> None:
        self.outcomes.store.reserve(room)
        result = _result(request)
        if isinstance(result, Failure) and request.model.falls_back_after(result):
            result = _result(request)
        if isinstance(result, Reply) and result.is_final:
            self.outcomes.store.settle({request.key: (request.text, result)})
        self.outcomes.record(request, result)

    def _room(self, requests: list[Request]) -> int:
        """The bytes that the replies to all the calls under way could need."""
        longest = max(requests, key=lambda request: len(request.prompt))
        reply = _BYTES_PER_TOKEN * longest.model.settings.max_tokens
        return min(self.concurrency, len(requests)) * (len(longest.text) + reply + _BYTES_PER_ROW)


def _result(request: Request) -> Reply | Failure:
    ask = partial(request.model.ask, request.prompt)
    try:
        return request.model.backoff.retried(ask, lambda failure: failure.is_retryable)
    except Failure as failure:
        return failure


class _Pool:
    """Threads that work through a queue. Unlike an executor's, they can be left behind at exit."""

    def __init__(
        self, work: Callable[[Request], None], queue: deque[Request], pauses: Callable[[], bool]
    ) -> None:
        self._work, self._queue, self._pauses = work, queue, pauses
        self._changed = threading.Condition()
        self._n_under_way = self._n_done = 0
        self._is_paused = False
        self._errors: list[BaseException] = []
        self._models = {request.model for request in queue}

    def run(self, n_threads: int) -> None:
        """Leaves only when no call is under way, since those are already paid for."""
        total = len(self._queue)
        try:
            for _ in range(min(n_threads, total)):
                threading.Thread(target=self._serve, daemon=True).start()
            for _ in progress(self._completions(), "asking", total):
                pass
        except KeyboardInterrupt as interrupt:
            with self._changed:
                self._errors.insert(0, interrupt)
                self._end_waits()
                if self._n_under_way:
                    print(
                        f"\nWaiting for {counted(self._n_under_way, 'call')} under way, to keep what "
                        "is already paid for. Press Ctrl-C again to leave without.",
                        file=sys.stderr,
                    )
                self._changed.wait_for(lambda: not self._n_under_way)
        if self._errors:
            raise self._errors[0]

    def _end_waits(self) -> None:
        for model in self._models:
            model.backoff.halted.set()

    def _has_more(self) -> bool:
        return bool(self._queue) and not self._errors and not self._is_paused

    def _serve(self) -> None:
        while True:
            with self._changed:
                if not self._has_more():
                    return
                request = self._queue.popleft()
                self._n_under_way += 1
            try:
                self._work(request)
            except BaseException as error:
                self._errors.append(error)
                self._end_waits()
            with self._changed:
                self._is_paused |= self._pauses()
                self._n_under_way -= 1
                self._n_done += 1
                self._changed.notify()

    def _completions(self) -> Iterator[int]:
        n_shown, is_over = 0, False
        while not is_over:
            with self._changed:
                is_over = not self._n_under_way and not self._has_more()
                if not is_over and self._n_done == n_shown:
                    self._changed.wait(0.5)  # on Windows, an endless wait is deaf to Ctrl-C
                n_done = self._n_done
            yield from range(n_shown, n_done)
            n_shown = n_done
