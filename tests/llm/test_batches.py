"""A batch is never bought twice unless the user says so."""

import pytest

import corrtom as ct
from tests.llm.server import HANG_UP, error

PROMPTS = {number: f"fine {number}" for number in range(6)}
ONCE = dict.fromkeys(PROMPTS.values(), 1)


def on(method, ending, *responses):
    """A hook that gives these responses in turn to such calls, and then lets them pass."""
    left = list(responses)
    return lambda m, path: m == method and path.endswith(ending) and left and left.pop(0)


def is_answered(server, model, **options):
    return set(server.run(PROMPTS, model, batch=True, **options).status) == {"ok"}


def assert_asks(server, model, match="resubmit=True", **options):
    with pytest.warns(ct.ReliabilityWarning, match=match):
        assert "pending" in set(server.run(PROMPTS, model, batch=True, **options).status)


@pytest.mark.parametrize("ending", ["batch0", ("/results", "/content")])
def test_one_404_while_collecting_is_waited_out(server, model, ending):
    server.instead = on("GET", ending, error(404, "Who?"))
    assert is_answered(server, model) and server.paid == ONCE


def test_a_batch_that_stays_missing_is_bought_again_only_on_request(server, model):
    server.instead = lambda _, path: "batch0" in path and error(404, "Who?")
    assert_asks(server, model)
    assert_asks(server, model, wait=False)
    server.instead = lambda _, path: "batch0" in path and error(500, "Oops")
    assert_asks(server, model, "Oops", resubmit=True)
    assert server.paid == ONCE
    server.instead = lambda _, path: "batch0" in path and error(404, "Who?")
    with pytest.warns(ct.ReliabilityWarning, match="4 samples"):
        server.run(PROMPTS, model, batch=True, resubmit=True, max_calls=2)
    assert server.paid.total() == 8


@pytest.mark.parametrize("response", [error(504, "Gateway timeout"), (HANG_UP,), (200, "<html>")])
def test_a_batch_whose_creation_goes_unanswered_is_found(server, model, response):
    server.afterwards = on("POST", "/batches", response, response)
    assert is_answered(server, model, max_retries=4) and server.paid == ONCE


def test_an_unconfirmed_batch_is_told_from_another_of_its_size_by_a_later_run(server, model):
    server.batches_end = False
    server.afterwards = on("POST", "/batches", error(504, "Gateway timeout"))
    server.instead = on("GET", "/batches", *[error(500, "Oops")] * 2)
    assert_asks(server, model, "Gateway timeout", wait=False)
    body = {"model": "m", "messages": [{"content": "theirs"}]}
    theirs = [{"custom_id": f"x{number}", "params": body} for number in PROMPTS]
    server.new_batch(theirs, model[:-2], "their file")
    del server.paid["theirs"]
    server.run(PROMPTS, model, batch=True, wait=False, resubmit=True)
    server.batches_end = True
    assert is_answered(server, model) and server.paid == ONCE


def test_a_batch_that_may_not_exist_is_asked_about(server, model, cli, tmp_path):
    server.instead = on("POST", "/batches", error(502, "Bad gateway"))
    assert_asks(server, model, resubmit=True)  # which is for the batches of earlier runs
    (tmp_path / "p.csv").write_text("target,prompt\n0,fine 0")
    command = ["llm", tmp_path / "p.csv", "--model", model, "--store", server.store, "--samples", 1]
    command += ["--base-url", server.urls[model[:-2]], "--out", tmp_path / "a.csv", "--batch"]
    status, _, said = cli(*command)
    assert status == 2 and "--resubmit" in said and not server.paid
    assert cli(*command, "--resubmit")[0] == 0
    assert is_answered(server, model, resubmit=True) and server.paid == ONCE


def test_a_creation_that_is_turned_down_is_safe_to_repeat(server, model):
    server.instead = on(
        "POST", "/batches", error(400, "credit balance is too low"), error(429, "Slow")
    )
    with pytest.raises(ct.InputError, match="too low"):
        is_answered(server, model)
    assert is_answered(server, model) and server.paid == ONCE


def test_an_ended_batch_without_its_results_address(server, model):
    server.batch_fields = {"results_url": None, "output_file_id": None}
    server.instead = lambda _, path: path.endswith("/results") and error(404, "Gone")
    assert_asks(server, model)
    server.instead = lambda *_: None
    del server.batch_fields["output_file_id"]
    assert is_answered(server, model) and server.paid == ONCE


@pytest.mark.filterwarnings("ignore:No reply yet")
def test_a_batch_that_expired_unanswered_is_simply_asked_again(server, model):
    counts = {"succeeded": 0, "completed": 0}
    ended = {"status": "expired", "results_url": None, "output_file_id": None}
    server.batch_fields = ended | {"request_counts": counts}
    replies = server.run(PROMPTS, model, batch=True)
    assert set(replies.status) == {"failed"} and "charged" not in replies.reason[0]
    server.batch_fields = {}
    assert is_answered(server, model)


def test_results_that_arrive_in_part_are_fetched_again(server, model):
    def some(_, path):
        return ("good" in path or "results" in path) and (
            200,
            *[*server.results("batch0", path)][:2],
        )

    server.instead = some
    assert_asks(server, model)
    server.instead = lambda *_: None
    assert is_answered(server, model) and server.paid == ONCE


@pytest.mark.filterwarnings("ignore:No reply yet")
@pytest.mark.parametrize("wait", [True, False])
def test_a_batch_over_the_queues_limit_goes_in_parts(server, wait):
    server.queue_limit = 2
    assert is_answered(server, "openai/m", wait=wait) and server.paid == ONCE


def test_the_queues_stated_limit_sizes_the_parts_and_a_full_queue_stops_the_run(server):
    server.queue_limit = 2
    long = {number: f"fine {number} {'x' * 120_000}" for number in range(8)}
    server.run(long, "openai/m", batch=True)
    assert len(server.batches["batch1"]["rows"]) == 2
    server.queue_limit = 0.5
    with pytest.raises(ct.InputError, match="Enqueued token limit"):
        is_answered(server, "openai/m")
