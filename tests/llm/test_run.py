import json
import sqlite3
import subprocess
import sys
from contextlib import closing

import pandas as pd
import pytest

import corrtom as ct
from tests.llm.server import KEY

pytest.importorskip("anthropic")
pytest.importorskip("openai")
pytestmark = pytest.mark.filterwarnings("ignore:No reply yet")
PROMPTS = {
    word: f"{word} please" for word in ("fine", "busy", "down", "long", "refuse", "cut", "prose")
}
STATUSES = ["ok", "ok", "failed", "failed", "refusal", "truncated", "unparseable"]


def test_each_kind_of_reply_gets_its_status_and_only_failures_are_asked_again(server, model):
    with pytest.warns(ct.ReliabilityWarning, match="2 samples.*down m"):
        first = server.run(PROMPTS, model, answers=["A", "B"])
    assert first.status.tolist() == STATUSES and first.answer.dropna().tolist() == ["A", "A"]
    assert (first.input_tokens.sum(), first.output_tokens.sum()) == (35, 15)
    server.is_healthy, before = True, server.tries.copy()
    assert server.run(PROMPTS, model, answers=["A", "B"]).status[2] == "ok"
    assert server.tries - before == {"down": 1, "long": 1}
    table = ct.as_errors(first, truth=pd.Series("A", list(PROMPTS)))
    assert table.n_answers == 2 and table.remarks["of those, with status 'refusal'"] == 1
    assert KEY.encode() not in server.store.read_bytes()


def test_a_batch_is_remembered_matched_by_id_and_partly_retried(server, model):
    server.batches_end, options = False, {"answers": ["A", "B"], "batch": True}
    server.tries["busy"] = 1
    assert set(server.run(PROMPTS, model, wait=False, **options).status) == {"pending"}
    server.batches_end = True
    assert server.run(PROMPTS, model, answers=["A", "B"]).status.tolist() == STATUSES
    assert (len(server.batches), len(server.bodies)) == (1, 7)
    server.is_healthy = True
    assert server.run(PROMPTS, model, **options).status[2] == "ok" and len(server.bodies) == 9


def test_a_killed_run_resumes_with_no_reply_lost_or_stored_twice(server):
    prompts = {i: f"serial {i}" for i in range(5)}
    models = ["openai/m", "openai/other"]
    options = {"store": str(server.store), "base_url": server.urls, "samples": 3, "concurrency": 2}
    server.hang_after = 13
    code = f"import corrtom as ct; ct.llm.run({prompts}, {models}, **{options})"
    with subprocess.Popen([sys.executable, "-c", code]) as child:
        assert server.hanging.acquire(timeout=120) and server.hanging.acquire(timeout=60)
        with pytest.raises(ct.InputError, match="another run is using it"):
            server.run(prompts, models)
        child.kill()
    server.hang_after = None
    serials = server.run(prompts, models, samples=3).answer.astype(int)
    assert sorted(serials) == [*range(1, 14), *range(16, 33)]
    with closing(sqlite3.connect(server.store)) as store:
        assert store.execute("SELECT count(*) FROM replies").fetchone() == (30,)


@pytest.mark.parametrize("batch", [False, True])
def test_a_bad_key_or_model_stops_at_once(server, model, batch, monkeypatch):
    with pytest.raises(ct.InputError, match="unknown.*fine unknown"):
        server.run(PROMPTS, model.replace("/m", "/unknown"), batch=batch)
    assert batch or len(server.bodies) == 1
    monkeypatch.setenv(f"{model[:-2].upper()}_API_KEY", "wrong-key")
    with pytest.raises(ct.InputError, match=r"Incorrect API key \[key\]"):
        server.run(PROMPTS, model, batch=batch)
    assert server.tries["bad key"] == 1


def test_only_what_changed_is_a_new_request(server):
    def calls(prompts, **options):
        before = len(server.bodies)
        server.run(prompts, "openai/m", **options)
        return len(server.bodies) - before

    assert calls({1: "fine", 2: "fine"}) == 2
    assert [calls({"renamed": "fine"}), calls({1: "fine"}, samples=3), calls({1: "fine now"})] == [
        0,
        2,
        1,
    ]
    settings = {
        "effort": "high",
        "temperature": 0,
        "system": "Be brief.",
        "max_tokens": 9,
        "answers": ["A"],
    }
    assert [calls({1: "fine"}, **{name: value}) for name, value in settings.items()] == [1] * 5


def test_settings_reach_each_provider_in_its_own_form(server):
    server.run({1: "fine"}, ["anthropic/m", "openai/a/b"], effort="high", answers=["A", "B"])
    ours, theirs = sorted(server.bodies, key=lambda body: body["model"], reverse=True)
    schema = ours["output_config"]["format"]["schema"]
    assert (ours["thinking"], ours["output_config"]["effort"]) == ({"type": "adaptive"}, "high")
    assert (theirs["model"], theirs["reasoning_effort"]) == ("a/b", "high")
    assert theirs["response_format"]["json_schema"]["schema"] == schema
    assert schema["properties"]["answer"]["enum"] == ["A", "B"]


def test_a_dry_run_counts_and_a_cap_limits(server):
    prompts = {i: f"fine {i}" for i in range(5)}
    assert set(server.run(prompts, "openai/m", dry_run=True).status) == {"unasked"}
    assert not server.bodies and not server.store.exists()
    assert (
        server.run(prompts, "openai/m", max_calls=2).status.tolist() == ["ok"] * 2 + ["unasked"] * 3
    )


def test_the_first_store_format_opens(tmp_path):
    """Written by the first release. Never change it: every later release must open it."""
    with closing(sqlite3.connect(tmp_path / "store")) as store:
        store.executescript(FORMAT_1)
    options = {"answers": ["A", "B"], "system": "s", "effort": "low", "samples": 1, "dry_run": True}
    urls = dict.fromkeys(["anthropic", "openai"], "http://127.0.0.1:9")
    result = ct.llm.run(
        {1: "q"}, ["anthropic/m", "openai/m"], store=tmp_path / "store", base_url=urls, **options
    )
    assert result[["answer", "status"]].fillna("").to_numpy().tolist() == [
        ["B", "ok"],
        ["", "pending"],
    ]


def test_a_store_of_the_first_format_is_migrated_whole_but_not_by_a_dry_run(server):
    first = server.run({1: "serial 1"}, "openai/m")
    server.batches_end = False
    server.run({2: "serial 2"}, "openai/m", batch=True, wait=False)
    with closing(sqlite3.connect(server.store)) as store:
        store.executescript("ALTER TABLE replies DROP served_by; PRAGMA user_version = 1")
    before = server.store.read_bytes()
    assert server.run({1: "serial 1"}, "openai/m", dry_run=True).equals(first)
    assert server.store.read_bytes() == before
    server.batches_end, server.served_by = True, "m-1"
    replies = server.run({n: f"serial {n}" for n in (1, 2, 3)}, "openai/m")
    assert replies.answer.tolist() == ["1", "2", "3"] and server.paid.total() == 3
    assert replies.served_by.fillna("").tolist() == ["", "", "m-1"]


@pytest.mark.parametrize(
    ("script", "message"),
    [("CREATE TABLE mine (x)", "not a corrtom store"), (None, "not a database"), ("", "format 3")],
)
def test_another_file_is_refused_and_left_alone(server, script, message):
    if script is None:
        server.store.write_text("my notes " * 50)
    else:
        with closing(sqlite3.connect(server.store)) as store:
            store.executescript(script or f"{FORMAT_1} PRAGMA user_version = 3")
    before = server.store.read_bytes()
    with pytest.raises(ct.InputError, match=message):
        server.run({1: "fine"}, "openai/m")
    assert server.store.read_bytes() == before


def test_the_command_line_goes_from_a_file_to_a_table(server, cli, tmp_path):
    rows = [f"{i};{'refuse' if i == 0 else 'fine'} {i};{'AB'[i % 2]}" for i in range(30)]
    (tmp_path / "prompts.csv").write_text("\n".join(["Target;Prompt;Truth", *rows]))
    flags = ["--model", "openai/m", "--store", server.store, "--base-url", server.urls["openai"]]
    command = [
        "llm",
        tmp_path / "prompts.csv",
        *flags,
        "--out",
        tmp_path / "out.csv",
        "--answers",
        "A",
        "B",
    ]
    assert json.loads(cli(*command, "--dry-run", "--json")[1])["n_to_ask"] == 120
    assert "No call is left" in cli(*command)[1]
    table = ct.read_errors(tmp_path / "out.csv")
    assert table.remarks["of those, with status 'refusal'"] == 4
    assert table.to_frame().error.mean() == pytest.approx(15 / 29)


FORMAT_1 = """
CREATE TABLE replies (key TEXT PRIMARY KEY, request TEXT NOT NULL, status TEXT NOT NULL,
    text TEXT NOT NULL, input_tokens INTEGER, output_tokens INTEGER, reason TEXT);
CREATE TABLE pending (key TEXT PRIMARY KEY, request TEXT NOT NULL, batch TEXT NOT NULL);
PRAGMA application_id = 1668575085;
PRAGMA user_version = 1;
INSERT INTO replies VALUES ('050716a975a3207d8dc2c63f9d2a361cab8296ab3ffeccc518cdffa86ce682eb',
    '{}', 'ok', '"B"', 7, 3, 'end_turn');
INSERT INTO pending VALUES ('5d5fd0a9d7e449a6471ec62c873710400efd98ce1e219cf7e22db05df6950d6c', '{}', 'b');
"""
