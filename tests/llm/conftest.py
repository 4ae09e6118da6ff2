import pytest


@pytest.fixture(autouse=True)
def quick(monkeypatch, tmp_path):
    """Short waits, and no certificates for each client to load: the stand-in speaks plain HTTP."""
    monkeypatch.delenv("SSL_CERT_FILE", raising=False)
    monkeypatch.setenv("SSL_CERT_DIR", str(tmp_path))
    monkeypatch.setattr("corrtom.llm._batches.FIRST_WAIT", 0.001)


@pytest.fixture(params=["anthropic/m", "openai/m"])
def model(request):
    return request.param
