"""Rate limits are waited out, on a fake clock, and no call that may be charged for is repeated."""

import signal
import threading

import pytest

import corrtom as ct
from tests.llm.server import HANG_UP, error, say

pytestmark = pytest.mark.filterwarnings("ignore:No reply yet")
PROMPTS = {number: f"fine {number}" for number in range(6)}
SLOW_DOWN = error(429, "Slow down")
RETRY_INFO = {"@type": "type.googleapis.com/google.rpc.RetryInfo", "retryDelay": "60s"}
IN_FLIGHT = {"reason": "in_flight_budget_exhausted", "limit_source": "openrouter_in_flight_budget"}
USAGE = {"usage": {"prompt_tokens": 7, "completion_tokens": 0}}


def with_usage(response, usage=USAGE):
    return response[0], response[1] | usage


@pytest.mark.parametrize(
    ("headers", "limit"),
    [
        ({"retry-after-ms": 60_000}, SLOW_DOWN),
        ({"retry-after": 60}, SLOW_DOWN),
        ({"retry-after": 60}, error(402, "Retry after requests settle.", metadata=IN_FLIGHT)),
        ({"retry-after": 60}, error(200, "Slow down", code=429, type="rate_limit_error")),
        ({}, (429, [{"error": {"code": 429, "details": [RETRY_INFO]}}])),
        ({}, error(429, "Please retry in 60.0s.")),
        ({"retry-after": "soon"}, error(429, "Please try again in 0m59.5s500ms.")),
    ],
)
def test_a_limit_of_a_minute_is_waited_for_as_the_server_says(
    server, model, clock, headers, limit, capsys
):
    server.headers, server.rejects = headers, lambda _: clock.now < 60 and limit
    assert server.run({1: "fine"}, model).status[0] == "ok"
    assert len(server.bodies) == 2 and clock.now == pytest.approx(60)
    assert f"Waiting 60 s for the rate limit of {model}" in capsys.readouterr().err


@pytest.mark.parametrize("seconds", ["", 0, -1, "nan", 0.1])
def test_it_is_outlasted_without_good_advice(server, clock, seconds):
    server.headers = {"retry-after": seconds}
    server.rejects = lambda _: clock.now < 60 and SLOW_DOWN
    assert server.run({1: "fine"}, "openai/m").status[0] == "ok"
    assert len(server.bodies) < 15 and clock.now <= 90


def test_a_limit_that_one_worker_meets_holds_them_all(server, clock):
    is_held, all_held, sent_at = threading.Event(), threading.Barrier(3, timeout=30), []

    def rejects(body):
        sent_at.append(round(clock.now))
        if body["messages"][0]["content"] == "fine 1" and not clock.now:
            return SLOW_DOWN
        if len(server.paid) == 1:  # the others' first calls end once the limit has been met
            is_held.wait(30)

    def wait_for_the_others():
        is_held.set()
        all_held.wait()

    server.headers, server.rejects, clock.on_wait = (
        {"retry-after": 60},
        rejects,
        wait_for_the_others,
    )
    assert set(server.run(PROMPTS, "openai/m", concurrency=3).status) == {"ok"}
    assert sent_at.count(0) <= 4 and set(sent_at) == {0, 60} and len(sent_at) == 7


def test_patience_is_renewed_by_each_reply(server, clock):
    server.headers = {"retry-after": 120}
    server.rejects = lambda _: len(server.bodies) % 2 and SLOW_DOWN
    assert set(server.run(PROMPTS, "openai/m", concurrency=1).status) == {"ok"}
    assert clock.now == pytest.approx(720)


@pytest.mark.parametrize(("message", "longest"), [("Slow down", 300), ("Try again in 7h2m.", 0)])
def test_a_limit_that_lasts_stops_the_run_with_its_reason(server, clock, message, longest):
    server.headers, server.rejects = {}, lambda _: server.paid and error(429, message)
    with pytest.raises(ct.InputError, match=f"(?s)outlasts 5 minutes.*{message}.*Run again"):
        server.run(PROMPTS, "openai/m", concurrency=1)
    assert longest - 30 <= clock.now <= longest


def test_a_batch_waits_for_a_limit_too(server, model, clock):
    server.headers = {}
    server.instead = lambda _, path: path.endswith("/batches") and clock.now < 60 and SLOW_DOWN
    assert set(server.run(PROMPTS, model, batch=True).status) == {"ok"} and len(server.batches) == 1


def test_ctrl_c_ends_a_wait_and_sends_nothing_more(server, monkeypatch):
    class Interrupted(threading.Event):
        def wait(self, timeout):
            signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)
            return super().wait(30)

    monkeypatch.setattr("corrtom.llm._retries.Event", Interrupted)
    server.headers, server.rejects = {"retry-after": 60}, lambda _: SLOW_DOWN
    usual = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            server.run(PROMPTS, "openai/m")
    finally:
        signal.signal(signal.SIGINT, usual)
    assert len(server.bodies) == 1


@pytest.mark.parametrize(
    ("advice", "failure", "max_retries", "n_sent"),
    [
        ("true", error(400, "Odd"), 2, 3),
        ("false", SLOW_DOWN, 2, 1),
        ("false", error(503, "Down"), 2, 1),
        ("", error(503, "Down"), 2, 3),
        ("", with_usage(error(503, "Down"), {"usage": {"prompt_tokens": 0, "cost": 0.0}}), 2, 3),
        ("", error(429, "Request too large for m on tokens per min"), 2, 1),
        ("", SLOW_DOWN, 0, 1),
    ],
)
def test_a_free_failure_is_retried_as_advised(server, model, advice, failure, max_retries, n_sent):
    server.headers, server.rejects = {"x-should-retry": advice}, lambda _: server.paid and failure
    replies = server.run({1: "fine", 2: "fine too"}, model, max_retries=max_retries)
    assert len(server.bodies) == 1 + n_sent and "charged" not in replies.reason[1]


@pytest.mark.parametrize(
    "failure",
    [
        (HANG_UP,),
        error(408, "Request timeout"),
        error(504, "Gateway timeout"),
        error(200, "Upstream", code=502, type="api_error"),
        with_usage(error(200, "Upstream", code=429, type="rate_limit_error")),
        with_usage(error(500, "Oops")),
        with_usage(error(400, "adaptive max_tokens max_completion_tokens")),
    ],
)
def test_a_call_that_may_be_charged_is_never_repeated_unasked(server, model, failure):
    server.headers = {"x-should-retry": "true"}
    server.afterwards = lambda *_: len(server.paid) == 2 and failure
    with pytest.warns(ct.ReliabilityWarning, match="1 failed call may have been charged"):
        replies = server.run({1: "fine", 2: "fine too"}, model, max_retries=4, effort="low")
    assert server.paid.total() == 2 and "may have been charged" in replies.reason[1]


def test_possible_charges_are_told_behind_another_failure_and_at_a_stop(server):
    prompts = {1: "fine", 2: "long", 3: say("A", "error"), 4: "fail [408, 0]"}
    with pytest.warns(ct.ReliabilityWarning, match="long m.*2 failed calls may have been charged"):
        server.run(prompts, "openai/m")
    with pytest.raises(ct.InputError, match="(?s)Pay up.*2 failed calls may have been charged"):
        server.run(prompts | {5: 'fail [402, "Pay up"]'}, "openai/m", concurrency=1, system="s")
