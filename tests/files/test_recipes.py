"""The guide's recipes, run as printed on small files in each tool's layout."""

import json
import re
import shlex
from itertools import product
from pathlib import Path

import pandas as pd
import pytest

import corrtom as ct
from corrtom._cli import options
from corrtom._cli.main import _parser
from corrtom._tables import views
from corrtom._tables.votes import Votes

GUIDE = (Path(__file__).parents[2] / "docs" / "error-tables.md").read_text("utf-8")
RECIPES = dict(re.findall(r"^\| ([\w ]+) \| `((?:corrtom|ct\.).*)` \|$", GUIDE, re.M))
# Of two readers on three targets, only the second differs, and only on the first target.
CELLS = [(t, r, (t, r) != (0, 1)) for t, r in product(range(3), range(2))]
WORDS = {True: "good", False: "bad"}


def save(name, *objects):
    Path(name).write_text("\n".join(map(json.dumps, objects)))


def promptfoo():
    rows = [
        {"testIdx": t, "promptIdx": r, "provider": {"id": f"m{r}"}, "success": ok, "error": None}
        for t, r, ok in CELLS
    ]
    save("promptfoo.json", {"evalId": "e", "results": {"prompts": [{}], "results": rows}})


def openai_evals():
    for reader in range(2):
        events = [
            {"sample_id": f"s.{t}", "type": kind, "data": data}
            for t, r, ok in CELLS
            for kind, data in (("sampling", {"sampled": "x"}), ("match", {"correct": ok}))
            if r == reader
        ]
        save(f"evals-{reader}.jsonl", {"spec": {"eval_name": "s"}}, {"final_report": {}}, *events)


def evalplus():
    tasks = {}
    for t, _, ok in CELLS:
        row = {"task_id": f"P/{t}", "base_status": "pass" if ok else "timeout"}
        tasks.setdefault(row["task_id"], []).append(row)
    save("m_eval_results.json", {"date": "", "hash": "", "eval": tasks})


def prodigy():
    rows = [
        {"_input_hash": t, "_session_id": f"s{r}", "accept": [WORDS[ok]], "answer": "accept"}
        for t, r, ok in CELLS
    ]
    save("prodigy.jsonl", *rows, rows[0] | {"_session_id": "s2", "answer": "ignore"})


def label_studio():
    tasks = [{"id": t, "data": {"text": "x"}, "annotations": []} for t in range(4)]
    for t, r, ok in CELLS:
        result = [{"value": {"choices": [WORDS[ok]]}}]
        row = {"task": t, "completed_by": r, "result": result, "ground_truth": False}
        tasks[t]["annotations"].append(row)
    save("studio.json", tasks)


def google_forms():
    rows = ["Timestamp,Q0,Q1,Q2", "1/2/2025 9:00,good,good,good", "1/2/2025 9:05,bad,good,good"]
    Path("form.csv").write_text("\n".join(rows))


def spss():
    frame = pd.DataFrame({"item": [0, 1, 2, 3], "a": [1, 1, 1, 9], "b": [0, 1, 1, 9]})
    labels = {name: {1: "good", 0: "bad"} for name in "ab"}
    pytest.importorskip("pyreadstat").write_sav(
        frame, "ratings.sav", variable_value_labels=labels, missing_ranges={"a": [9], "b": [9]}
    )


WRITERS = {
    "promptfoo": promptfoo,
    "OpenAI evals": openai_evals,
    "evalplus": evalplus,
    "Prodigy": prodigy,
    "Label Studio": label_studio,
    "Google Forms": google_forms,
    "SPSS": spss,
}


def table_by(recipe):
    if recipe.startswith("ct."):
        return eval(recipe, {"ct": ct, "pd": pd})
    words = shlex.split(recipe)[1:]
    arguments = _parser(words).parse_args(words)
    return options.load_table(arguments.sources, arguments)


# pyreadstat 1.2 draws it from pandas 2.
@pytest.mark.filterwarnings("ignore:ChainedAssignmentError:FutureWarning")
@pytest.mark.parametrize("tool", WRITERS | RECIPES)
def test_a_recipe_reads_its_tools_export(tool, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    WRITERS[tool]()
    table = table_by(RECIPES[tool])
    if table.n_targets:
        is_odd, target = views.errors(table), views.targets(table).codes
    else:
        votes = Votes.of(table)
        is_odd, target = votes.labels[votes.answer] == "bad", votes.target.codes
    assert sorted(zip(target, is_odd, strict=True)) == [(t, not ok) for t, _, ok in CELLS]
    assert not views.doubts(table)
