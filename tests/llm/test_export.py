"""The answers file of `corrtom llm`."""

import pandas as pd
import pytest

from tests.llm.disk import full_disk


@pytest.fixture
def llm(server, cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "p.jsonl").write_text(
        '{"target": 1, "prompt": "prose", "truth": 1, "=cmd": "=1+1"}\n'
        '{"target": "NA", "prompt": "refuse", "truth": "A", "=cmd": "x"}\n'
    )
    flags = ["--store", server.store, "--base-url", server.urls["openai"], "--samples", 1]
    return lambda *more, model="openai/m": cli("llm", "p.jsonl", "--model", model, *flags, *more)


def test_mixed_truths_and_headers_like_formulas_are_written(llm):
    assert llm("--out", "a.parquet")[0] == llm()[0] == 0
    assert pd.read_parquet("a.parquet").truth.tolist() == ["1", "A"]
    assert pd.read_csv("answers.csv")[" =cmd"][0] == " =1+1"


def test_a_folder_or_an_unrelated_file_is_refused_before_any_call(llm, server, tmp_path):
    (tmp_path / "folder.csv").mkdir()
    (tmp_path / "answers.csv").write_text("target,answer\n1,mine\n")
    for out, message in ("folder.csv", "is a folder"), ("answers.csv", "not the answers of"):
        status, _, said = llm("--out", out)
        assert status == 2 and message in said
    assert "mine" in (tmp_path / "answers.csv").read_text() and not server.bodies


@pytest.mark.parametrize("suffix", ["csv", "jsonl", "parquet"])
def test_only_another_runs_answers_are_copied_aside(llm, tmp_path, suffix):
    out = tmp_path / f"a.{suffix}"
    for more in ["--max-calls", 1], [], ["--samples", 2]:
        assert "Note" not in llm("--out", out, *more)[1]
    before = out.read_bytes()
    assert f"a.1.{suffix}" in llm("--out", out, model="openai/other")[1]
    assert out.with_stem("a.1").read_bytes() == before != out.read_bytes()


def test_answers_without_served_by_are_replaced_and_a_change_of_model_is_noted(llm, server):
    server.served_by = "old"
    llm()
    pd.read_csv("answers.csv", keep_default_na=False).drop(columns="served_by").to_csv(
        "answers.csv", index=False
    )
    server.served_by = "new"
    assert "came from different models" in llm("--samples", 2)[1]
    assert pd.read_csv("answers.csv").served_by.tolist() == ["old", "new"] * 2


def test_a_failed_write_leaves_the_previous_answers(llm, tmp_path):
    llm()
    before = (tmp_path / "answers.csv").read_bytes()
    with full_disk(100):
        status, _, said = llm()
    assert status == 2 and "answers.csv cannot be written" in said
    assert (tmp_path / "answers.csv").read_bytes() == before


def test_a_run_with_no_reply_at_all_fails(llm, server, tmp_path):
    server.instead = lambda *_: (500, "Oops")
    status, _, said = llm("--max-retries", 0)
    assert status == 2 and "Oops" in said and not (tmp_path / "answers.csv").exists()


@pytest.mark.parametrize(
    "spoil",
    [
        lambda data: data[:6000],
        lambda data: data[:8192] + bytes(4096) + data[12288:],
        lambda data: data[:12270] + b"zz" + data[12272:],  # a key in the index, on the third page
        lambda data: data.replace(b'"No."', b"?No.?"),
    ],
)
def test_a_damaged_store_is_named_and_nothing_is_bought_again(llm, server, spoil):
    llm()
    server.store.write_bytes(spoil(server.store.read_bytes()))
    status, _, said = llm()
    assert status == 2 and "is damaged" in said and len(server.bodies) == 2
