import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import corrtom as ct
from corrtom._tables import views
from corrtom._tables.table_checks import all_labels

CASES = Path(__file__).parent / "cases"
inspect_warns = pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore::ResourceWarning")


@pytest.fixture(scope="module")
def fresh_logs(tmp_path_factory):
    pytest.importorskip("inspect_ai")
    folder = tmp_path_factory.mktemp("inspect")
    shutil.copy(Path(__file__).with_name("inspect_runs.py"), folder)
    subprocess.run([sys.executable, folder / "inspect_runs.py"], check=True, cwd=folder)
    return folder


def errors_by_model(table):
    return table.to_frame().groupby("model").error.agg(list).to_dict()


@inspect_warns
def test_epochs_are_samples(fresh_logs):
    table = ct.read_inspect(fresh_logs / "epochs", scorer="moody", cluster="passage")
    rows = table.to_frame()
    assert rows.query("error == 1")[["id", "epoch"]].to_numpy().tolist() == [[2, 2]]
    assert (table.n_readers, rows.cluster.nunique()) == (2, 2)
    assert table.remarks["missing answers left out"] == 3
    assert "an accuracy of 66.7% for mockllm/a" in repr(table)
    assert not views.doubts(ct.read_inspect(fresh_logs / "epochs", scorer="moody", missing="wrong"))
    generous = ct.read_inspect(fresh_logs / "epochs", scorer="generous", threshold=0.5)
    assert errors_by_model(generous) == {"mockllm/a": [0] * 6}


@inspect_warns
def test_an_error_that_was_scored_counts_as_in_inspect_and_fallbacks_are_named(fresh_logs):
    from inspect_ai.log import read_eval_log

    log = read_eval_log(fresh_logs / "errored" / "run.eval", header_only=True)
    table = ct.read_inspect(fresh_logs / "errored")
    assert table.to_frame().error.mean() == 0.5
    # Older versions of Inspect leave that sample out of their own figure.
    own = log.results.scores[0]
    assert own.metrics["accuracy"].value == {4: 1 / 2, 3: 2 / 3}[own.scored_samples]
    assert list(table.remarks.values()) == [1, 1] and "'b' stood in for 'a'" in str(table.remarks)


@inspect_warns
def test_several_scorers_are_readers(fresh_logs, cli):
    folder = fresh_logs / "epochs"
    table = ct.read_inspect(folder, scorer=["includes", "moody", "generous"])
    assert (table.readers, table.n_unlabelled) == (("includes", "moody", "generous"), 6)
    assert set(all_labels(table, "answer")) == {0, 0.5, 1}
    judged = ct.read_inspect(folder, scorer=["moody", "generous"], truth="includes", threshold=0.5)
    wrong = judged.to_frame().query("error == 1").groupby("reader")[["id", "epoch"]]
    assert {name: rows.to_numpy().tolist() for name, rows in wrong} == {
        "moody": [[1, 1], [1, 2], [2, 2]],
        "generous": [[1, 1], [1, 2]],
    }
    assert judged.to_frame().cluster.nunique() == 3
    flags = "--scorer", "moody", "--scorer", "x"
    assert "has no scorer 'x'" in cli("report", folder, *flags)[2]


@inspect_warns
def test_a_sweep_is_told_apart_by_its_settings_and_repeats_are_left_out(fresh_logs):
    table = ct.read_inspect(fresh_logs / "sweep")
    assert errors_by_model(table) == {
        "mockllm/a@reasoning_effort=low,solver=generate": [1, 0, 0, 0],
        "mockllm/a@reasoning_effort=high,solver=generate": [0, 1, 1, 1],
        "mockllm/a@reasoning_effort=low,solver=chain_of_thought+generate": [1, 0, 0, 0],
    }
    assert [remark.split(" left")[0] for remark in table.remarks] == [
        "trial runs",
        "identical reruns",
    ]
    low, high = sorted((fresh_logs / "sweep").iterdir())[:2]
    assert ct.read_inspect([low, high], models=["x", "y"]).models == ("x", "y")
    assert ct.read_inspect([low, high], models={high.name: "y"}).models == ("mockllm/a", "y")
    assert ct.read_inspect([low, high], models="x").n_readers == 2


@inspect_warns
def test_a_retry_replaces_the_run_that_failed(fresh_logs):
    failed, _ = sorted((fresh_logs / "retry").iterdir())
    with pytest.raises(ct.InputError, match="ended by an error.*eval-retry"):
        ct.read_inspect(failed)
    table = ct.read_inspect(fresh_logs / "retry")
    assert errors_by_model(table) == {"mockllm/model": [1, 1, 1, 1]}
    assert failed.name in str(table.remarks)


@inspect_warns
def test_a_rescored_copy_is_the_same_run(fresh_logs):
    folder = fresh_logs / "rescore"
    with pytest.raises(ct.InputError, match="unscored"):
        ct.read_inspect(folder / "run.eval")
    assert errors_by_model(ct.read_inspect(folder)) == {"mockllm/a": [0, 1, 1, 1]}
    first = [folder / "run.eval", folder / "run-scored.eval"]
    assert errors_by_model(ct.read_inspect(first)) == {"mockllm/a": [1, 0, 0, 0]}


@inspect_warns
def test_invalid_samples_are_named_until_the_query_removes_them(fresh_logs):
    table = ct.read_inspect(fresh_logs / "invalid.eval")
    assert table.remarks == {"answers in samples that are marked invalid": 1}
    assert not views.doubts(table.query(repr(table).split("use the query ")[1]))


@inspect_warns
def test_an_eval_set(fresh_logs, cli):
    files = sorted((fresh_logs / "set").glob("[!.]*"), reverse=True)
    assert files[0].name == "logs.json"
    for paths in fresh_logs / "set", fresh_logs / "set" / "*":
        assert sorted(ct.read_inspect(paths).models) == ["mockllm/a", "mockllm/b"]
    report = cli("report", *files, "--cluster", "passage", "--json", "--n-resamples", 20)[1]
    assert json.loads(report)["data"]["n_clusters"] == 2


@inspect_warns
@pytest.mark.parametrize(
    ("scorer", "message"),
    [(None, "3 scorers. Pass scorer="), ("generous", "partial credit 'P'"), ("x", "no scorer 'x'")],
)
def test_a_scorer_must_be_chosen_and_binary(fresh_logs, scorer, message):
    with pytest.raises(ct.InputError, match=message):
        ct.read_inspect(fresh_logs / "epochs", scorer=scorer)


@inspect_warns
def test_real_inspect_logs(data):
    pytest.importorskip("inspect_ai")
    folder = data / "logs" / "inspect"
    arc = ct.read_inspect(sorted(folder.glob("data_arc_*"))).to_frame()
    assert arc.groupby("model", sort=False).error.agg(list).tolist() == [[0, 1, 1], [0] * 5]
    assert ct.read_inspect(list(folder.glob("log_formats.*"))).n_answers == 1
    assert ct.read_inspect(folder / "log_streaming.eval").n_readers == 2
    for pattern, message in ("2025-02*", "unscored"), ("2025-05*", "was cancelled"):
        with pytest.raises(ct.InputError, match=message):
            ct.read_inspect(next(folder.glob(pattern)))


def test_real_lm_eval_logs(data):
    folder = data / "logs" / "lm_eval"
    with pytest.raises(ct.InputError, match="2 metrics.*'acc', 'acc_norm'"):
        ct.read_lm_eval(folder)
    rows = ct.read_lm_eval(folder, metric=["acc", "exact_match"]).to_frame()
    assert rows.groupby("task").size().to_dict() == {
        "arc_easy": 2,
        "gsm8k": 3,
        "math_perturbed_full": 10,
    }
    assert set(rows.model[rows.task == "gsm8k"]) == {"tinyllama"}


def write_run(
    folder, day, model, scores, doc_hash="h", arguments="", name="results", doc=None, **more
):
    date = f"2026-01-0{day}T10-00-00.5"
    rows = [
        {"doc_id": i, "filter": name, "metrics": ["em"], "em": score * scale, "doc_hash": doc_hash}
        | {"doc": doc}
        for name, scale in (("strict", 0), ("loose", 1))
        for i, score in enumerate(scores)
    ]
    (folder / f"samples_my_task_{date}.jsonl").write_text("\n".join(map(json.dumps, rows)))
    results = {"model_name": model, "config": {"model_args": arguments}} | more
    (folder / f"{name}_{date}.json").write_text(json.dumps(results))


def test_lm_eval_runs_filters_and_revisions(tmp_path, cli):
    write_run(tmp_path, 1, "a", [1, 0])
    write_run(tmp_path, 2, "a", [1, 1], arguments="pretrained=a,revision=main")
    write_run(tmp_path, 3, "a", [0, 0], arguments="pretrained=a,revision=step9")
    rows = ct.read_lm_eval(tmp_path, filter="loose").to_frame()
    assert rows.groupby("model").error.agg(list).to_dict() == {"a": [0, 1, 0, 0], "a@step9": [1, 1]}
    assert "2 filters. Pass --filter" in cli("report", tmp_path)[2]


def test_lm_eval_results_under_any_name_and_repeats_of_a_run(tmp_path):
    write_run(tmp_path, 1, "a", [1, 0], arguments="batch_size=1,api_key=x", name="first")
    write_run(tmp_path, 2, "a", [1, 0], arguments="batch_size=8,api_key=y", name="again")
    write_run(tmp_path, 3, "a", [0], name="trial")
    write_run(tmp_path, 4, "b", [1, 0], name="second")
    write_run(tmp_path, 5, "", [0, 1], name="third")
    table = ct.read_lm_eval(tmp_path / "*", filter="loose")
    assert errors_by_model(table) == {"a": [0, 1], "b": [0, 1], "third": [1, 0]}
    assert list(table.remarks.values()) == [1, 1]


def test_a_tasks_own_settings_do_not_split_a_model(tmp_path):
    for day, task, shots in (1, "arc", 25), (2, "gsm8k", 5):
        row = {"doc_id": 0, "doc": {"topic": task}, "acc": 0.0, "filtered_resps": ["[invalid]"]}
        (tmp_path / f"samples_{task}_2026-01-0{day}T1.jsonl").write_text(json.dumps(row))
        results = {"model_name": "m", "n-shot": {task: shots}}
        (tmp_path / f"results_2026-01-0{day}T1.json").write_text(json.dumps(results))
    table = ct.read_lm_eval(tmp_path, cluster="topic")
    assert (table.models, table.to_frame().cluster.tolist()) == (("m",), ["arc", "gsm8k"])
    assert "marked [invalid]: 2" in repr(table)
    with pytest.raises(ct.InputError, match="Pass cluster= with one of 'task', 'topic'"):
        ct.read_lm_eval(tmp_path, cluster="subject")


@pytest.mark.parametrize(
    "results",
    [
        {"higher_is_better": {"my_task": {"em": False}}},
        {"configs": {"my_task": {"metric_list": [{"metric": "em", "higher_is_better": False}]}}},
    ],
)
def test_a_metric_of_which_lower_is_better(tmp_path, results):
    write_run(tmp_path, 1, "a", [1, 0, 0], **results)
    table = ct.read_lm_eval(tmp_path, filter="loose")
    assert errors_by_model(table) == {"a": [1, 0, 0]} and "lower is better" in str(table.remarks)
    write_run(tmp_path, 1, "a", [0.2, 0.3, 0.4], **results)
    with pytest.raises(ct.InputError, match="partial credit '0.2'.*highest score"):
        ct.read_lm_eval(tmp_path, filter="loose")
    table = ct.read_lm_eval(tmp_path, filter="loose", threshold=0.3)
    assert errors_by_model(table) == {"a": [0, 0, 1]}


@pytest.mark.filterwarnings("ignore::corrtom.ReliabilityWarning")
@pytest.mark.parametrize(("text", "is_check"), [("Which? no, yes", False), ("Another one", True)])
def test_documents_whose_hashes_differ_are_read_and_named(tmp_path, text, is_check):
    write_run(tmp_path, 1, "a", [1], doc={"query": "Which? yes, no"})
    write_run(tmp_path, 2, "b", [0], "other", doc={"query": text})
    table = ct.read_lm_eval(tmp_path, filter="loose")
    assert errors_by_model(table) == {"a": [0], "b": [1]} and "doc_hash" in str(table.remarks)
    assert bool(views.doubts(table)) == is_check


def test_other_files_called_eval_are_not_taken_for_inspects(tmp_path, cli):
    (tmp_path / "a.eval").write_text("target,reader\n1,a\n")
    assert "The outcome has no column" in cli("report", tmp_path / "a.eval")[2]
    assert "--records 'eval'" in cli("report", CASES / "code_eval_results.json")[2]
