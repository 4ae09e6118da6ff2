"""No valid answer is lost to the way in which a server words it."""

import json
import sqlite3
from contextlib import closing

import pandas as pd
import pytest

import corrtom as ct
from corrtom.llm._answers import AnswerFormat
from tests.llm.server import error, say, schema_in

pytestmark = pytest.mark.filterwarnings("ignore:No reply yet")
either_way = pytest.mark.parametrize("batch", [False, True])
YES = '{"answer": "Yes please"}'
PARTS = [
    {"type": "thinking", "thinking": [{"type": "text", "text": "No"}]},
    {"type": "text", "text": YES},
]
FAULTS = ["error", "abort", "insufficient_system_resource", "schema_enforcement_failed"]


@either_way
def test_an_answer_survives_its_wrapping_and_its_stop_reason(server, model, batch):
    texts = ['{"answer": "yes Please"}', f"<think>No</think>\n{YES}", f"```json\n{YES}\n```", PARTS]
    prompts = [*map(say, texts), *(say(YES, reason) for reason in ("eos", "eos_token", None))]
    options = {"answers": ["Yes please", "No"], "batch": batch}
    replies = server.run(dict(enumerate(prompts)), model, **options)
    assert replies.answer.tolist() == ["Yes please"] * 7
    assert server.run(dict(enumerate(prompts)), model, dry_run=True, **options).equals(replies)


@pytest.mark.parametrize(
    ("text", "answer"),
    [
        ("no", "No"),
        ('"NO"', "No"),
        ("it", "it"),
        ('{"answer": "It"}', None),  # either of two labels
        ("So IT</think>No", "No"),
        ('[THINK]IT[/THINK]```{"answer": "No"}```', "No"),
        ("```\r\nNo\r\n```", "No"),
        ("<think>No", None),
        ('<think>{"answer": "No"}</think>', None),
        ('Here: ```json\n{"answer": "No"}\n```', None),
        ('```\n{"answer": "No"}\n```\n```\n{"answer": "it"}\n```', None),
        pytest.param("[" * 100_000, None, id="deep"),
    ],
)
def test_only_a_whole_reply_is_an_answer(text, answer):
    pytest.importorskip("jsonschema")
    assert AnswerFormat.checked(["No", "it", "IT"], None).parsed(text) == answer


def test_capitals_are_mended_anywhere_in_a_schema_and_only_in_labels():
    pytest.importorskip("jsonschema")
    label = {"anyOf": [{"$ref": "#/$defs/colour"}, {"const": "None seen"}]}
    schema = {
        "$defs": {"colour": {"enum": ["Dark red", 1]}},
        "properties": {"seen": {"items": label}, "note": {"type": "string"}},
    }
    text = '{"seen": ["Dark Red", "none seen"], "note": "dark RED</think>"}'
    answer = json.loads(AnswerFormat.checked(None, schema).parsed(text))
    assert answer == {"seen": ["Dark red", "None seen"], "note": "dark RED</think>"}


def test_without_a_format_thinking_is_not_the_answer(server, model):
    texts = ["<think>5?</think> 4", "<think>5?", "Write <think> and </think>.", "```\n4\n```"]
    replies = server.run(dict(enumerate(map(say, texts))), model)
    assert replies.answer.fillna("").tolist() == ["4", "", *texts[2:]]
    assert replies.text.tolist() == texts


@pytest.mark.parametrize("options", [{}, {"answers": ["A", "B"]}])
def test_a_thought_block_is_thinking(server, options):
    replies = server.run(
        {1: say("<thought>B?</thought>A"), 2: say("<thought>B")}, "openai/m", **options
    )
    assert replies.answer.fillna("").tolist() == ["A", ""]


def test_geminis_filters_are_refusals(server):
    reasons = [
        "SAFETY",
        "content_filter: PROHIBITED_CONTENT",
        "content_filter: OTHER",
        "RECITATION",
    ]
    replies = server.run({reason: say(None, reason) for reason in reasons}, "openai/m")
    assert set(replies.status) == {"refusal"} and replies.reason.tolist() == reasons


def test_a_reply_cut_short_by_an_error_is_no_answer(server):
    choice = {"message": {"content": "4"}, "error": {"code": 502, "message": "Disconnected"}}
    server.instead = lambda *_: (200, {"choices": [choice]})
    assert server.run({1: "fine"}, "openai/m").status[0] == "failed"


def test_field_picks_the_answer_from_replies_already_paid_for(server, model, cli, tmp_path):
    texts = ['{"why": "a", "pick": "yes"}', '{"why": "b", "pick": "No"}', '{"why": "c"}']
    prompts = pd.DataFrame({"target": [1, 2, 3], "prompt": map(say, texts), "truth": "Yes"})
    schema = {"properties": {"why": {"type": "string"}, "pick": {"enum": ["Yes", "No"]}}}
    with pytest.warns(ct.ReliabilityWarning, match="all will count as wrong.*field="):
        server.run(prompts, model, schema=schema)
    replies = server.run(prompts, model, schema=schema, field="pick")
    assert replies.status.tolist() == ["ok", "ok", "unparseable"] and server.paid.total() == 3
    assert ct.as_errors(replies).to_frame().error.tolist() == [False, True]
    with pytest.raises(ct.InputError, match="one of .*why.*pick.*got 'answer'"):
        server.run(prompts, model, schema=schema, field="answer")
    prompts.to_csv(tmp_path / "p.csv", index=False)
    flags = ["--model", model, "--store", server.store, "--base-url", server.urls[model[:-2]]]
    cli(
        "llm",
        tmp_path / "p.csv",
        *flags,
        "--out",
        tmp_path / "a.csv",
        "--field",
        "why",
        "--samples",
        1,
    )
    assert pd.read_csv(tmp_path / "a.csv").answer.tolist() == ["a", "b", "c"]  # with no schema


@either_way
def test_the_model_that_served_each_reply_is_kept_and_a_change_is_remarked(server, model, batch):
    server.served_by = "m-january"
    assert server.run({1: "fine"}, model, batch=batch).served_by.tolist() == ["m-january"]
    server.served_by = "m-june"
    with pytest.warns(ct.ReliabilityWarning, match="different models.*m-january.*m-june"):
        replies = server.run({1: "fine"}, model, batch=batch, samples=2)
    assert replies.served_by.tolist() == ["m-january", "m-june"]


def test_with_no_stop_reason_a_reply_at_the_limit_is_cut_off(server, model):
    assert server.run({1: say("4", None)}, model, max_tokens=3).status[0] == "truncated"


@either_way
def test_a_servers_fault_is_asked_again(server, model, batch):
    prompts = {reason: say("A", reason) for reason in [*FAULTS, "length"]}
    for _ in range(2):
        replies = server.run(prompts, model, batch=batch)
    assert replies.status.tolist() == ["failed"] * 4 + ["truncated"]
    assert [server.paid[prompt] for prompt in prompts.values()] == [2, 2, 2, 2, 1]


def test_rows_that_the_first_release_misread_are_read_rightly(server, model):
    rows = [("truncated", YES, reason) for reason in ("eos", "eos_token", None, *FAULTS)]
    rows += [("ok", PARTS, "stop"), ("truncated", YES, "length"), ("refusal", "No.", "stop")]
    prompts = {number: f"fine {number}" for number in range(len(rows))}
    server.run(prompts, model, concurrency=1)
    with closing(sqlite3.connect(server.store)) as store, store:
        for (status, text, reason), prompt in zip(rows, prompts.values(), strict=True):
            store.execute(
                "UPDATE replies SET status = ?, text = ?, reason = ? WHERE request LIKE ?",
                [status, json.dumps(text), reason, f'%"{prompt}"%'],
            )
    statuses = ["ok"] * 3 + ["failed"] * 4 + ["ok", "truncated", "refusal"]
    read = server.run(prompts, model, dry_run=True)
    assert read.status.tolist() == statuses and set(read.answer.dropna()) == {YES}
    for _ in range(2):
        assert set(server.run(prompts, model).status[:8]) == {"ok"}
    assert [server.paid[prompt] for prompt in prompts.values()] == [1] * 3 + [2] * 4 + [1] * 3


@either_way
def test_the_token_limit_goes_by_the_name_that_the_server_knows(server, batch):
    prompts = {number: f"fine {number}" for number in range(3)}
    server.rejects = lambda body: "max_completion_tokens" in body and error(422, "extra_forbidden")
    assert set(server.run(prompts, "openai/mistral", max_tokens=9, batch=batch).status) == {"ok"}
    assert [body["max_tokens"] for body in server.bodies] == [9] * 3
    advice = "'max_tokens' is not supported with this model. Use 'max_completion_tokens' instead."
    server.rejects = lambda body: "max_tokens" in body and error(400, advice)
    assert set(server.run(prompts, "openai/gateway", max_tokens=9, batch=batch).status) == {"ok"}
    assert server.bodies[-1]["max_completion_tokens"] == 9 and set(server.paid.values()) == {2}


@either_way
def test_a_model_without_adaptive_thinking_gets_the_effort_alone(server, batch):
    refusal = error(400, "adaptive thinking is not supported on this model")
    server.rejects = lambda body: "thinking" in body and refusal
    for _ in range(2):
        replies = server.run({1: "fine 1", 2: "fine 2"}, "anthropic/m", effort="low", batch=batch)
    assert set(replies.status) == {"ok"} and set(server.paid.values()) == {1}
    assert server.bodies[-1]["output_config"] == {"effort": "low"}
    server.rejects = lambda body: error(400, "This model does not support the effort parameter.")
    with pytest.raises(ct.InputError, match="does not support the effort"):
        server.run({1: "fine"}, "anthropic/older", effort="low", batch=batch)


def test_a_users_schema_is_adapted_by_the_sdk_and_still_enforced(server, model):
    schema = {"type": "object", "properties": {"n": {"type": "integer", "maximum": 5}}}
    before = json.dumps(schema)
    replies = server.run({1: say('{"n": 4}'), 2: say('{"n": 6}')}, model, schema=schema)
    assert replies.status.tolist() == ["ok", "unparseable"] and json.dumps(schema) == before
    sent = schema_in(server.bodies[0])
    assert sent["additionalProperties"] is False
    assert (
        sent["required"] == ["n"] if "openai" in model else "maximum" not in sent["properties"]["n"]
    )
    counts = {"type": "object", "additionalProperties": {"type": "integer"}}
    server.run({1: "fine"}, model, schema=counts)
    assert schema_in(server.bodies[-1]) == counts
