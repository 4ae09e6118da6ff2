"""Repeating a call that costs money. The SDKs would also repeat one that may have been charged."""

import sys
from collections.abc import Callable
from dataclasses import replace
from threading import Event, Lock
from time import monotonic
from typing import TypeVar

from corrtom.llm._replies import Failure

T = TypeVar("T")
FIRST_WAIT, LONGEST_WAIT = 0.5, 60.0
# A rate limit is waited out for this long, and a wait is announced if the run would seem to hang.
_PATIENCE, _NOTICEABLE_WAIT = 300.0, 10.0


class Backoff:
    """One for each model, shared by all threads: a rate limit that one meets holds them all."""

    def __init__(self, name: str, max_retries: int) -> None:
        self.name, self.max_retries = name, max_retries
        self.halted = Event()  # ends every wait, when the run is stopping
        self._lock, self._resume_at = Lock(), 0.0
        self._limited_since: float | None = None

    def retried(self, call: Callable[[], T], may_repeat: Callable[[Failure], bool]) -> T:
        n_retries, not_before = 0, 0.0
        while True:
            while (wait := max(self._resume_at, not_before) - monotonic()) > 0:
                if self.halted.wait(wait):
                    raise Failure("The run stopped first.", is_unsent=True)
            try:
                result = call()
            except Failure as failure:
                if n_retries == self.max_retries or not may_repeat(failure):
                    raise
                if failure.is_rate_limit:
                    self._hold_all(failure)
                else:
                    wait = failure.delay or FIRST_WAIT * 2**n_retries
                    n_retries, not_before = n_retries + 1, monotonic() + min(wait, LONGEST_WAIT)
            else:
                with self._lock:
                    self._limited_since = None
                return result

    def _hold_all(self, limit: Failure) -> None:
        with self._lock:
            now = monotonic()
            self._limited_since = now if self._limited_since is None else self._limited_since
            # Waiting as long again as the limit has lasted doubles the waits, whatever the threads.
            lasted = now - self._limited_since
            wait = max(limit.delay or FIRST_WAIT, min(lasted, LONGEST_WAIT / 2))
            if lasted + wait > _PATIENCE:
                reason = f"Its rate limit outlasts {_PATIENCE / 60:.0f} minutes. {limit.reason}"
                raise replace(limit, reason=reason, is_lasting=True)
            if now + wait - max(now, self._resume_at) >= _NOTICEABLE_WAIT:
                print(f"\nWaiting {wait:.0f} s for the rate limit of {self.name}.", file=sys.stderr)
            self._resume_at = max(self._resume_at, now + wait)
