import os
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

import corrtom as ct
from tests.helpers import serving
from tests.llm.server import KEY, State, handler

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=40,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def data():
    folder = os.environ.get("CORRTOM_DATA")
    if not folder:
        pytest.skip("CORRTOM_DATA does not name a folder of the public data files")
    return Path(folder)


@pytest.fixture
def cli(capsys):
    """Run the command line; returns (status, standard output, standard error)."""
    from corrtom._cli.main import main

    def run(*arguments):
        return main(list(map(str, arguments))), *capsys.readouterr()

    return run


@pytest.fixture(autouse=True)
def no_downloads(monkeypatch, tmp_path_factory):
    """Whatever a test fetches comes from this machine, and goes to a cache of its own."""
    monkeypatch.setenv("CORRTOM_MIRROR", "http://127.0.0.1:9")
    monkeypatch.setenv("CORRTOM_CACHE", str(tmp_path_factory.getbasetemp() / "cache"))
    monkeypatch.setenv("no_proxy", "127.0.0.1")


@pytest.fixture
def server(monkeypatch, tmp_path):
    """Both providers on loopback, with dummy keys; `.run` is `ct.llm.run` aimed at them."""
    pytest.importorskip("anthropic")
    pytest.importorskip("openai")
    state = State()
    with serving(handler(state)) as address:
        state.urls, state.store = (
            {"anthropic": address, "openai": f"{address}/v1"},
            tmp_path / "store",
        )
        for name, url in state.urls.items():
            monkeypatch.setenv(f"{name.upper()}_API_KEY", KEY)
            monkeypatch.setenv(f"{name.upper()}_BASE_URL", url)
        defaults = {"store": state.store, "base_url": state.urls, "samples": 1, "max_retries": 1}
        state.run = lambda *given, **options: ct.llm.run(*given, **defaults | options)
        yield state
        state.released.set()
