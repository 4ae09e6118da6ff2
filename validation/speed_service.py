"""A vote in service: the time for one target, the memory for a sparse crowd, and a fit to scores."""

import inspect
import time

import numpy as np
import pandas as pd

import corrtom as ct
from validation.claims._score_panels import scoring
from validation.common import machine, markdown, notes_only, peak_memory, publish, seeded

CROWD = """
import warnings, corrtom as ct, numpy as np, pandas as pd
warnings.simplefilter("ignore")
{}
table = ct.as_errors(crowd())
"""
USES = {
    "the table alone": "",
    "fit_vote and decide": "ct.decide(ct.fit_vote(table, max_error=0.1, rng=0), table)",
    "accuracy": "ct.accuracy(table, rng=0)",
}


def crowd(n_targets=40_000, n_raters=20_000, n_labels=38):
    """Five answers a target, and 2,000 truths."""
    rng, target = np.random.default_rng(0), np.arange(n_targets).repeat(5)
    reader = np.tile(np.arange(5), n_targets) + 5 * rng.integers(n_raters // 5, size=len(target))
    truth = rng.integers(n_labels, size=n_targets)[target]
    is_wrong = rng.random(len(target)) < rng.uniform(0.1, 0.5, n_raters)[reader]
    answer = np.where(is_wrong, rng.integers(n_labels, size=len(target)), truth)
    truth = np.where(target % 20 == 0, truth, np.nan)
    return pd.DataFrame({"target": target, "reader": reader, "answer": answer, "truth": truth})


def cpu_seconds(function, calls=1):
    """For one call: the best of three rounds."""
    rounds = []
    for _ in range(3):
        start = time.process_time()
        for _ in range(calls):
            function()
        rounds.append((time.process_time() - start) / calls)
    return min(rounds)


def panel(n_targets, n_readers):
    scores = scoring(seeded("speed_service"), n_targets, np.linspace(0.5, 1.5, n_readers))
    frame = scores.frame(np.arange(n_targets) % max(n_targets // 1000, 1) == 0)
    verdicts = frame.assign(answer=1 * (frame.answer > 0), truth=np.sign(frame.truth).clip(0))
    return {
        "verdicts": (verdicts, {}),
        "scores, for a verdict": (frame.assign(truth=verdicts.truth), {"scale": "interval"}),
        "scores, for a score": (frame, {"scale": "interval"}),
    }


def one_target(frame, options):
    vote = ct.fit_vote(ct.as_errors(frame, **options), rng=0)
    rows = frame[frame.target == 0].drop(columns="truth")
    answers = dict(zip(rows.reader.tolist(), rows.answer.tolist(), strict=True))
    as_dict = 1000 * cpu_seconds(lambda: ct.decide(vote, answers), 200)
    as_table = 1000 * cpu_seconds(lambda: ct.decide(vote, rows), 20)
    return as_dict, as_table, as_table / as_dict


def fit_seconds(frame, options):
    tables = [ct.as_errors(frame, **options) for _ in range(3)]  # a table keeps its shared fits
    return cpu_seconds(lambda: ct.fit_vote(tables.pop(), rng=0))


def main():
    alone = pd.DataFrame(
        [(name, *one_target(*x)) for name, x in panel(600, 5).items()],
        columns=["five readers give", "from a dict, ms", "from a frame, ms", "times as fast"],
    )
    start = CROWD.format(inspect.getsource(crowd))
    memory = pd.Series({use: peak_memory(start + code) for use, code in USES.items()})
    fits = pd.Series({name: fit_seconds(*x) for name, x in panel(50_000, 20).items()})
    aims = {
        "one target from a dict takes under 1.3 ms": alone["from a dict, ms"].max() < 1.3,
        "and under a tenth of the time from a frame": alone["times as fast"].min() > 10,
        "the crowd takes under 0.4 GB": memory.max() < 0.4,
        "a fit to scores takes no longer than one to verdicts": fits.idxmax() == "verdicts",
    }
    blocks = [
        f"CPU time on one thread, the best of three. {machine()}",
        "## One target",
        "`decide`, given a dict or a long frame of the same answers.",
        markdown(alone, 2),
        "## A sparse crowd",
        "The peak of a whole process, for 200,000 answers from 20,000 raters on 38 labels.",
        markdown(memory.rename_axis("use").reset_index(name="GB"), 2),
        "## A million answers",
        "`fit_vote` on 20 readers and 50,000 targets, of which 1,000 are labelled.",
        markdown(fits.rename_axis("the readers give").reset_index(name="seconds"), 2),
    ]
    publish("Speed of a vote in service", blocks, aims)


if __name__ == "__main__":
    with notes_only():
        main()
