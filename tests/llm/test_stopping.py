"""A run stops when no request would succeed, and only then."""

import signal
import socket
import threading
import time

import pytest

import corrtom as ct
from tests.llm.disk import full_disk
from tests.llm.server import error, fail, say

pytestmark = pytest.mark.filterwarnings("ignore:No reply yet")
ANTHROPIC, OPENAI = "anthropic/m", "openai/m"
MANY = {number: f"fine {number}" for number in range(200)}
NO_CREDIT = [
    error(429, "No credits remain.", type="insufficient_quota", code="credit_balance_exhausted"),
    error(429, "Monthly cap.", details={"error_code": "enforced_spend_limit_reached"}),
    error(400, "You have reached your specified workspace API usage limits."),
    error(400, "Your credit balance is too low to access the API."),
]
TOO_LONG = {
    "vLLM": "This model's maximum context length is 512 tokens. However, your prompt contains 900",
    "vLLM's engine": "The decoder prompt (length 900) is longer than the maximum model length of 512",
    "older vLLM": "'max_tokens' or 'max_completion_tokens' is too large: 9. This model's maximum "
    "context length is 512 tokens and your request has 510 input tokens",
    "llama.cpp": "request (900 tokens) exceeds the available context size (512 tokens)",
}


def test_running_out_of_credit_stops_at_once_and_the_run_resumes(server, model):
    prompts = dict(list(MANY.items())[:12])
    for round_, refusal in enumerate(NO_CREDIT, start=1):
        server.rejects = lambda _, n=2 * round_, no=refusal: len(server.paid) >= n and no
        with pytest.raises(ct.InputError, match=refusal[1]["error"]["message"]):
            server.run(prompts, model, concurrency=1, max_retries=0)
        assert len(server.bodies) == 3 * round_
    server.rejects = lambda _: None
    assert set(server.run(prompts, model).status) == {"ok"} and set(server.paid.values()) == {1}


def test_an_error_sent_under_status_200_is_read(server):
    server.rejects = lambda _: error(200, "Add more", code=402)
    with pytest.raises(ct.InputError, match="Add more"):
        server.run({1: "fine"}, "openai/m")


@pytest.mark.parametrize(
    ("model", "code", "n_good"),
    [(OPENAI, 503, 0), (ANTHROPIC, 503, 5), (ANTHROPIC, 400, 0), (OPENAI, 403, 5)],
)
def test_a_run_of_failures_stops_with_the_servers_reason(server, model, code, n_good):
    server.rejects = lambda _: len(server.paid) >= n_good and error(code, "Not today")
    with pytest.raises(ct.InputError, match="Not today"):
        server.run(MANY, model, concurrency=2, max_retries=0)
    assert len(server.bodies) < 25


@pytest.mark.parametrize("batch", [[], ["--batch"]])
def test_a_mistyped_address_is_an_error_and_writes_nothing(server, model, batch, cli, tmp_path):
    (tmp_path / "p.csv").write_text("target,prompt\n1,fine\n2,fine too\n")
    flags = ["--model", model, "--store", server.store, "--out", tmp_path / "a.csv", *batch]
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        address = f"http://127.0.0.1:{deaf.getsockname()[1]}"
        for url, message in (address, "No answer from 127.0.0.1"), (f"{address}x", "Invalid port"):
            status, _, said = cli(
                "llm", tmp_path / "p.csv", *flags, "--base-url", url, "--max-retries", 0
            )
            assert status == 2 and message in said
    assert not (tmp_path / "a.csv").exists()


@pytest.mark.parametrize(
    ("model", "bad"),
    [
        (ANTHROPIC, fail(400, "No.")),
        (OPENAI, fail(403, "Your input was flagged by moderation")),
        (OPENAI, fail(500, "Oops")),
    ],
)
def test_bad_prompts_do_not_block_the_rest_wherever_they_lie(server, model, bad):
    prompts = {n: f"{bad} {n}" if n < 10 else f"fine {n}" for n in range(15)}
    statuses = ["failed"] * 10 + ["ok"] * 5
    assert server.run(prompts, model, concurrency=1, max_retries=0).status.tolist() == statuses
    if "500" not in bad:  # a rerun meets nothing but these
        assert server.run(prompts, model).status.tolist() == statuses
    assert server.run(prompts, model, max_calls=0).answer.count() == 5


def test_a_full_disk_stops_the_run_before_it_pays(server):
    prompts = {number: f"{say('x' * 6000)} {number}" for number in range(30)}
    options = {"max_tokens": 1000, "concurrency": 2}
    with pytest.raises(ct.InputError, match="free some space"), full_disk(250_000):
        server.run(prompts, OPENAI, **options)
    assert (
        0 < len(server.paid) == server.run(prompts, OPENAI, dry_run=True, **options).answer.count()
    )


@pytest.mark.parametrize(("model", "n_answered"), [(ANTHROPIC, 0), (OPENAI, 3)])
def test_ctrl_c_says_what_it_waits_for_and_how_to_resume(server, model, n_answered, capsys):
    def interrupt():
        server.hanging.acquire(timeout=60)
        signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)
        time.sleep(0.1)
        server.released.set()

    server.hang_after = n_answered
    threading.Thread(target=interrupt).start()
    usual = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            server.run(MANY, model, concurrency=1)
    finally:
        signal.signal(signal.SIGINT, usual)
    said = capsys.readouterr().err
    assert "Waiting for 1 call" in said and "To resume" in said
    assert (
        server.run(MANY, model, dry_run=True).answer.count() == len(server.paid) == n_answered + 1
    )


@pytest.mark.parametrize("wording", TOO_LONG.values(), ids=TOO_LONG)
def test_prompts_too_long_for_the_model_do_not_stop_the_run(server, wording):
    prompts = {n: f"{fail(400, wording)} {n}" if n else "fine" for n in range(12)}
    assert (
        server.run(prompts, "openai/m", concurrency=1).status.tolist() == ["ok"] + ["failed"] * 11
    )
    assert len(server.bodies) == 12
