import functools
import hashlib
import http.server
import io
import re
import zipfile

import pytest

import corrtom as ct
from corrtom.datasets import _cifar10h, _crema_d, _diplomacy
from corrtom.datasets._sources import Source
from tests.helpers import serving

CONTENT = b"a,b\n1,2\n"
TABLE = Source(
    "toy", "t.csv", "http://127.0.0.1:9/t.csv", f"sha256:{hashlib.sha256(CONTENT).hexdigest()}"
)


@pytest.fixture
def online(tmp_path, monkeypatch):
    """The folder that a loopback server offers."""
    (tmp_path / "online" / "toy").mkdir(parents=True)
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=tmp_path / "online")
    with serving(handler) as address:
        monkeypatch.setenv("CORRTOM_MIRROR", address)
        monkeypatch.setenv("CORRTOM_CACHE", str(tmp_path / "cache"))
        monkeypatch.setenv("CORRTOM_DATA", str(tmp_path / "own"))
        yield tmp_path / "online" / "toy"


def test_a_download_is_cached_and_own_files_come_first(online, tmp_path):
    (online / "t.csv").write_bytes(CONTENT)
    cached = TABLE.located(None)
    (online / "t.csv").unlink()
    assert TABLE.located(None) == cached and cached.read_bytes() == CONTENT
    (tmp_path / "own" / "toy").mkdir(parents=True)
    (tmp_path / "own" / "toy" / "t.csv").write_text("mine")
    assert TABLE.located(None).read_text() == "mine"


@pytest.mark.filterwarnings("ignore::ResourceWarning")
@pytest.mark.parametrize(
    ("served", "message"),
    [
        (CONTENT[:-2], "truncated or altered"),
        (None, r"could not be downloaded \(HTTP 404 .*/t.csv and put it in"),
    ],
)
def test_nothing_spoilt_stays_in_the_cache(online, tmp_path, served, message):
    (tmp_path / "cache" / "toy").mkdir(parents=True)
    (tmp_path / "cache" / "toy" / "t.csv").write_text("spoilt earlier")
    if served:
        (online / "t.csv").write_bytes(served)
    with pytest.raises(ct.InputError, match=message):
        TABLE.located(None)
    assert not list((tmp_path / "cache" / "toy").iterdir())


@pytest.mark.parametrize(
    "spoil", [lambda data: data[:-9], lambda data: data.replace(b"1,2", b"1,3")]
)
def test_a_zip_file_is_checked_by_its_own_checksums(online, tmp_path, spoil):
    with zipfile.ZipFile(packed := io.BytesIO(), "w") as archive:
        archive.writestr("t.csv", CONTENT)
    (online / "t.zip").write_bytes(spoil(packed.getvalue()))
    with pytest.raises(ct.InputError, match="truncated or altered"):
        Source("toy", "t.zip", TABLE.url, None).located(None)
    assert not list((tmp_path / "cache" / "toy").iterdir())


def test_a_server_that_blocks_the_default_user_agent_lets_us_in(tmp_path, monkeypatch):
    class Picky(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(200 if self.headers["user-agent"].startswith("corrtom/") else 403)
            self.end_headers()
            self.wfile.write(CONTENT)

    with serving(Picky) as address:
        monkeypatch.setenv("CORRTOM_MIRROR", address)
        monkeypatch.setenv("CORRTOM_CACHE", str(tmp_path))
        assert TABLE.located(None).read_bytes() == CONTENT


def test_each_github_file_is_pinned_to_a_commit():
    crema = _crema_d.VOTES, _crema_d.RESPONSES, _crema_d.FIRST_CLICKS
    for source in (_cifar10h.COUNTS, _cifar10h.LABELS, _cifar10h.RAW, *crema, *_diplomacy.SPLITS):
        assert re.search(f"/raw/[0-9a-f]{{40}}/.*{source.name}$", source.url)
    assert "/DenisPeskoff/" in _diplomacy.SPLITS[0].url
