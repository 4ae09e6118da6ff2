import threading

import pytest


class Clock:
    """Time that passes only when someone waits."""

    def __init__(self):
        self.now = 0.0
        self.on_wait = lambda: None
        self._own, self._lock = threading.local(), threading.Lock()

    def monotonic(self):
        self._own.seen = self.now
        return self._own.seen

    def sleep(self, seconds):
        """Threads that wait at once wait side by side."""
        end = getattr(self._own, "seen", self.now) + seconds + 1e-9
        self.on_wait()
        with self._lock:
            self.now = max(self.now, end)


@pytest.fixture(autouse=True)
def clock(monkeypatch):
    fake = Clock()

    class Event(threading.Event):
        def wait(self, timeout):
            fake.sleep(timeout)
            return self.is_set()

    monkeypatch.setattr("corrtom.llm._retries.monotonic", fake.monotonic)
    monkeypatch.setattr("corrtom.llm._retries.Event", Event)
    monkeypatch.setattr("corrtom.llm._batches.time", fake)
    return fake


@pytest.fixture(autouse=True)
def no_certificates(monkeypatch, tmp_path):
    """None for each client to load: the stand-in speaks plain HTTP."""
    monkeypatch.delenv("SSL_CERT_FILE", raising=False)
    monkeypatch.setenv("SSL_CERT_DIR", str(tmp_path))


@pytest.fixture(params=["anthropic/m", "openai/m"])
def model(request):
    return request.param
