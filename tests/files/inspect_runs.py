"""Has Inspect write, in the working folder, the logs that test_logs.py reads. No model is called."""

from pathlib import Path

from inspect_ai import Task, eval, eval_retry, eval_set, score, task
from inspect_ai.dataset import Sample
from inspect_ai.log import ProvenanceData, invalidate_samples, read_eval_log, write_eval_log
from inspect_ai.model import ModelFallback, ModelOutput, ModelUsage, get_model
from inspect_ai.scorer import Score, accuracy, includes, scorer
from inspect_ai.solver import chain_of_thought, generate, solver

QUIET = {"display": "none", "log_realtime": False}


def samples():
    """The mock model's "yes" is wrong on the first."""
    return [
        Sample(str(i), id=i, target="no" if i == 1 else "yes", metadata={"passage": i % 2})
        for i in range(1, 5)
    ]


def mock(name, broken=None):
    def reply(messages, tools, choice, config):
        if messages[-1].text == broken:
            raise ValueError("broken")
        output = ModelOutput.from_content(
            "mock", "no" if config.reasoning_effort == "high" else "yes"
        )
        output.usage = ModelUsage()
        return output

    return get_model(f"mockllm/{name}", custom_outputs=reply)


@scorer(metrics=[accuracy()])
def moody():
    async def mark(state, target):
        return Score(value={(2, 2): "I", (4, 1): "N"}.get((state.sample_id, state.epoch), "C"))

    return mark


@scorer(metrics=[accuracy()])
def generous():
    async def mark(state, target):
        return Score(value="P")

    return mark


@scorer(metrics=[accuracy()])
def strict(wanted):
    async def mark(state, target):
        return Score(value="C" if target.text == wanted else "I")

    return mark


@solver
def flaky(broken):
    async def solve(state, generate):
        if state.sample_id == broken and not Path("mended").exists():
            raise ValueError("broken")
        return state

    return solve


@task
def fragile():
    return Task(samples(), solver=flaky(3), scorer=includes())


def toy(**options):
    return Task(samples(), name="toy", **{"scorer": includes()} | options)


def run(task, folder, name, broken=None, **options):
    (log,) = eval(task, log_dir=folder, **{"model": mock("a", broken)} | QUIET | options)
    written = Path(log.location)
    return read_eval_log(written.rename(written.with_stem(name)))


def main():
    twice = toy(scorer=[includes(), moody(), generous()], epochs=2)
    run(twice, "epochs", "run", broken="3", fail_on_error=False, log_format="json")

    errored = run(toy(), "errored", "run", broken="3", fail_on_error=False, score_on_error=True)
    errored.samples[0].model_fallbacks = [ModelFallback(model="a", fallback_model="b")]
    write_eval_log(errored, "errored/run.eval")

    low = run(toy(), "sweep", "1", reasoning_effort="low")
    run(toy(), "sweep", "2", reasoning_effort="high")
    run(toy(solver=[chain_of_thought(), generate()]), "sweep", "3", reasoning_effort="low")
    run(toy(), "sweep", "4", reasoning_effort="low", max_connections=1, seed=1)
    run(toy(), "sweep", "5", reasoning_effort="high", limit=2)

    silent = toy(solver=flaky(None))
    unscored = run(silent, "rescore", "run", model="mockllm/a", score=False)
    for name, wanted in ("run-scored", "yes"), ("run-scored-1", "no"):
        rescored = score(unscored, strict(wanted), display="none")
        write_eval_log(rescored, f"rescore/{name}.eval")

    marked = invalidate_samples(low, [low.samples[0].uuid], ProvenanceData(author="test"))
    write_eval_log(marked, "invalid.eval")

    (failed,) = eval(fragile(), model="mockllm/model", log_dir="retry", **QUIET)
    Path("mended").touch()
    eval_retry(failed, log_dir="retry", **QUIET)
    Path(failed.location).rename("retry/0.eval")

    eval_set(toy(), model=[mock("a"), mock("b")], log_dir="set", **QUIET)


if __name__ == "__main__":
    main()
