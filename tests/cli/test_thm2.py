import json

import pytest


@pytest.mark.parametrize(
    "text",
    [
        "benefit\n1\n0.5\n0.5\n-3\n",
        "a,b,benefit\n1,1,-3\n0,0,1\n0,1,0.5\n1,0,0.5\n",
        "A;B; Benefit\r\nFALSE;FALSE;1\r\nTRUE;FALSE;0,5\r\nFALSE;TRUE;0,5\r\nTRUE;TRUE;-3\r\n",
        "beliefs,coefficient\n,1\n0,-0.5\n1,-0.5\n1 0,-3\n",
        'beliefs,fails,weight\n0,any,0.5\n1,1,0.5\n"0, 1",All,3\n',
        "load,benefit\n2,-3\n0,1\n1,0.5\n",
    ],
)
def test_every_layout_of_a_task_gives_one_answer(cli, tmp_path, text):
    (tmp_path / "task.csv").write_text(text)
    status, out, _ = cli("thm2", tmp_path / "task.csv", "--json")
    assert status == 0
    assert json.loads(out)["window_high"] == pytest.approx(0.75)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("value\n1\n-1\n", "needs a benefit column"),
        ("a,b,benefit\n0,0,1\n0,0,1\n0,1,1\n1,1,-1\n", "Each pattern needs one row"),
        ("beliefs,coefficient\n0 1,1\n1 0,2\n", "line 3 repeats"),
        ("beliefs,fails\n0 1,any\n2-5,all\n", "line 3 has '2-5'"),
        ("beliefs,fails,wieght\n0 1,any,3\n", "needs a benefit column"),
        ("benefit\n1\nx\n", "line 3"),
        ("benefit\n1\n2\n", "below zero"),
    ],
)
def test_a_bad_task_is_explained(cli, tmp_path, text, message):
    (tmp_path / "task.csv").write_text(text)
    status, _, error = cli("thm2", tmp_path / "task.csv")
    assert status == 2 and message in error


def test_without_a_file_it_sweeps(cli):
    assert "on 5 of 5 tasks" in cli("thm2", "--n-tasks", 5)[1]


def test_the_note_on_rounding_leads_to_a_verdict(cli, tmp_path):
    (tmp_path / "task.csv").write_text("benefit\n1\n0.333333\n0.333333\n-0.333333\n")
    assert "--tolerance 5e-07" in " ".join(cli("thm2", tmp_path / "task.csv")[1].split())
    assert "certifiable  yes" in cli("thm2", tmp_path / "task.csv", "--tolerance", 5e-7)[1]


@pytest.mark.parametrize(("order", "verdict"), [(1, False), (3, True)])
def test_thirty_agents_from_a_list_of_units(cli, tmp_path, order, verdict):
    rows = [f"{p} {(p + 1) % 30} {(p + 2) % 30},all,0.1" for p in range(30)]
    (tmp_path / "task.csv").write_text("\n".join(["beliefs,fails,weight", *rows]))
    found = json.loads(cli("thm2", tmp_path / "task.csv", "--order", order, "--json")[1])
    assert (found["n_beliefs"], found["certifiable"]) == (30, verdict)
    assert found["threshold"] == pytest.approx(1 - 3 ** (-1 / 3))


@pytest.mark.parametrize(
    "text",
    [
        "beliefs;fails;weight\n1,0;all;3\n2,0;all;1\n",
        "beliefs;fails;weight\n1,10;all;3\n2,20;all;1\n",
        'beliefs,fails,weight\n"1,100",all,3\n"2,200",all,1\n',
        "beliefs,fails,weight\n1 100,all,3\n2 200,all,1\n",
    ],
)
def test_a_pair_of_beliefs_is_not_read_as_one_number(cli, tmp_path, text):
    (tmp_path / "task.csv").write_text(text)
    status, out, error = cli("thm2", tmp_path / "task.csv", "--json")
    assert status == 0, error
    assert json.loads(out)["degree"] == 2
