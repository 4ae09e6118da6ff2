import json

import pytest

from tests.helpers import one_line


def test_the_eleven_model_file(cli, data):
    flags = [
        "--target",
        "qset",
        "--target",
        "question_id",
        "--reader",
        "llm",
        "--correct",
        "correct",
    ]
    command = ["report", data / "llm/llm-confidence-correct.csv", *flags]
    status, text, _ = cli(*command)
    assert status == 0
    assert "n_eff is 1.22" in text and "qset is 'halu_eval_qa'" in one_line(text)
    _, text, _ = cli(*command, "--query", "qset != 'halu_eval_qa'")
    assert "n_eff is 1.47" in text and "Warning" not in text


def test_json_is_all_that_is_printed_and_repeats(cli):
    command = ["report", "digits", "--json", "--query", "target < 10", "--by", "model"]
    status, text, errors = cli(*command)
    assert (status, errors) == (0, "")
    assert json.loads(text)["data"]["n_targets"] == 10
    assert cli(*command)[1] == text


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["nowhere.csv"], "No file nowhere.csv"),
        (["digits", "--by", "colour"], "--by 'colour' names no column"),
        (["digits", "--n", "30"], "no target has more than 20"),
        (["digits", "--query", "model == tree"], "Put text in quotes"),
        (["digits", "--target", "x"], "takes no --target"),
    ],
)
def test_bad_input_is_one_message_and_status_2(cli, arguments, message):
    status, text, errors = cli("report", *arguments)
    assert (status, text) == (2, "")
    assert message in errors and errors.count("\n") == 1
