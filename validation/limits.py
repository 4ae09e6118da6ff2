"""Can each stated limit be reached, in how much memory, and does a long wait show progress?

Name part of a job to try only that one, and store nothing.
"""

import os
import pty
import re
import resource
import subprocess
import sys
import tempfile
import termios
import time
from contextlib import suppress
from pathlib import Path

import numpy as np
import pandas as pd

import corrtom as ct
from corrtom._core.exceptions import notes_only
from validation.common import machine, markdown, publish, seeded
from validation.speed_thm2 import ring

LONG_WAIT = 10
ADDRESS_SPACE = 19e9
rng = seeded("limits")


def errors(n_targets, n_readers):
    logits = 1.5 * rng.normal(size=(n_targets, 1)) + rng.normal(-1, 0.3, n_readers)
    return rng.logistic(size=logits.shape) < logits


def table(n_targets, n_readers):
    return ct.from_wide(errors(n_targets, n_readers), values="error")


def answers(n_targets, n_readers, n_labels):
    wrong = errors(n_targets, n_readers)
    truth = rng.integers(3, size=n_targets)
    labels = truth[:, None] + wrong * rng.integers(1, n_labels, wrong.shape)
    return ct.from_wide(labels % n_labels, values="answer", truth=truth)


def samples(n_targets, total):
    return ct.from_counts(rng.binomial(total, rng.beta(1, 2, n_targets)), total)


def long_csv(n_targets, n_readers):
    from pyarrow import csv, table

    with csv.CSVWriter("answers.csv", table({name: [0] for name in ROW}).schema) as file:
        for start in range(0, n_targets, 100_000):
            target, reader = np.divmod(np.arange(100_000 * n_readers), n_readers)
            cells = [start + target, reader, rng.integers(2, size=len(target))]
            file.write(table(cells, ROW))
    return "answers.csv"


ROW = ["target", "reader", "correct"]


class Toy:
    """A simulator that costs almost nothing, and breaks even at one error a play."""

    def __init__(self, count):
        self.beliefs = [f"belief {i}" for i in range(count)]

    def play(self, episodes, wrong):
        return 1 + np.sin(episodes) / 10 - wrong.sum(axis=1)

    def passive(self, episodes):
        return np.zeros(len(episodes))


def break_even_module(episodes):
    return np.column_stack([episodes % 2, 1 - episodes % 2]) == 1


def benefit(count):
    return (
        ct.unit_benefit([range(count)], fails="majority") - 0.1 * np.r_[0, rng.random(2**count - 1)]
    )


def gate_inputs():
    replays = ct.inject(Toy(16), episodes=30, design="full", rng=0)
    return ct.from_wide(
        pd.DataFrame(errors(2000, 16), columns=Toy(16).beliefs), values="error"
    ), replays


# For each job, what makes its arguments, and the call that is timed.
JOBS = {
    "`from_wide`, 200 million answers": (
        lambda: [rng.integers(2, size=(2_000_000, 100), dtype=np.int8)],
        lambda cells: ct.from_wide(cells, values="error"),
    ),
    "`read_errors`, a CSV of 200 million answers": (
        lambda: [long_csv(2_000_000, 100)],
        ct.read_errors,
    ),
    "`pairwise`, 4,000 readers x 1,000 targets": (lambda: [table(1000, 4000)], ct.pairwise),
    "`kish_n_eff`, the same": (lambda: [table(1000, 4000)], ct.kish_n_eff),
    "`families`, the same": (lambda: [table(1000, 4000)], ct.families),
    "`excess_test`, 300 readers x 1,000 targets": (lambda: [table(1000, 300)], ct.excess_test),
    "`excess_test` with a Rasch null, 100 readers x 500 targets": (
        lambda: [table(500, 100)],
        lambda x: ct.excess_test(x, null="rasch"),
    ),
    "`mtp2_test`, 6 readers x 5,000 targets": (lambda: [table(5000, 6)], ct.mtp2_test),
    "`fit_rasch`, 5,999 readers x 21 targets": (lambda: [table(21, 5999)], ct.fit_rasch),
    "`fit_2pl`, 3,000 readers x 1,000 targets": (lambda: [table(1000, 3000)], ct.fit_2pl),
    "`report`, 100 readers x 30,000 targets": (lambda: [table(30_000, 100)], ct.report),
    "`coherence`, 20 readers x 100,000 targets, a million labels": (
        lambda: [answers(100_000, 20, 10**6)],
        ct.coherence,
    ),
    "`joint_failure`, a vote of 500 on 1,000 targets": (
        lambda: [answers(1000, 600, 4)],
        lambda x: ct.joint_failure(x, n=500, fails="vote"),
    ),
    "`pass_at_k`, 10,000 values up to 100,000, from 10 samples": (
        lambda: [samples(1000, 10)],
        lambda x: ct.pass_at_k(x, range(10, 100_001, 10)),
    ),
    "`redundancy_curve`, extrapolated to 10,000": (
        lambda: [samples(1000, 10)],
        lambda x: ct.redundancy_curve(x, max_n=10_000, extrapolate=True),
    ),
    "`expected_benefit`, 22 beliefs": (
        lambda: [benefit(22)],
        lambda x: ct.expected_benefit(x, ct.independent_law([0.1] * 22)),
    ),
    "`benefit_bounds`, 500 counted beliefs": (
        lambda: [ct.count_benefit([1] * 251 + [-6] * 250), ct.count_law(np.full(501, 1 / 501))],
        ct.benefit_bounds,
    ),
    "`benefit_bounds`, 16 beliefs, 697 rates": (
        lambda: [benefit(16), ct.independent_law([0.1] * 16), 3],
        ct.benefit_bounds,
    ),
    "`thm2_check`, 14 beliefs, 1,471 rates, one accuracy": (
        lambda: [benefit(14), 4],
        lambda *given: ct.thm2_check(*given, accuracies=[0.9]),
    ),
    "`thm2_check`, a ring of triples on 500 beliefs, exact": (lambda: [ring(500)], ct.thm2_check),
    "`thm2_check`, the same on 2,000, bounded, with no curve": (
        lambda: [ring(2000)],
        lambda x: ct.thm2_check(x, accuracies=[]),
    ),
    "`thm1_check`, that ring on 1,000 episodes": (
        lambda: [ring(2000), table(1000, 2000)],
        ct.thm1_check,
    ),
    "`is_associated`, 5 beliefs": (
        lambda: [0.6 * ct.shared_law(0.3, [range(5)]) + 0.4 * rng.dirichlet(np.full(32, 50))],
        ct.is_associated,
    ),
    "`inject`, 64 beliefs, 19 million plays": (
        lambda: [Toy(64)],
        lambda x: ct.inject(x, episodes=9000),
    ),
    "`gate`, a full design of 16 beliefs on 30 episodes": (gate_inputs, ct.gate),
    "`certify`, 5 million episodes": (
        lambda: [break_even_module, Toy(2)],
        lambda *given: ct.certify(*given, max_episodes=5_000_000),
    ),
    "`frontier`, 100 readers x 1,000 targets": (
        lambda: [answers(1000, 100, 3)],
        lambda x: ct.frontier(x, prices=dict(enumerate(range(1, 101)))),
    ),
    "`select_team`, 25 of 100 readers x 1,000 targets": (
        lambda: [answers(1000, 100, 3)],
        lambda x: ct.select_team(x, n=25, fails="vote"),
    ),
    "`select_team`, 3 of 310 readers x 1,000 targets": (
        lambda: [table(1000, 310)],
        lambda x: ct.select_team(x, fails="majority"),
    ),
    "`llm.run`, a dry run of 2 million requests": (
        lambda: [
            pd.DataFrame({"target": range(500_000), "prompt": list(map(str, range(500_000)))})
        ],
        lambda x: ct.llm.run(
            x, "openai/none", store="store.sqlite", base_url="http://127.0.0.1:9/v1", dry_run=True
        ),
    ),
}


def do(name):
    """In a process of its own: print the seconds, and the gigabytes at the peak."""
    resource.setrlimit(resource.RLIMIT_AS, (int(ADDRESS_SPACE),) * 2)
    make, call = JOBS[name]
    with notes_only():
        arguments = make()
        print("started", file=sys.stderr, flush=True)
        start = time.perf_counter()
        call(*arguments)
    peak = int(Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0]) * 1024 / 1e9
    print(time.perf_counter() - start, peak)


def watched(name):
    terminal, stderr = pty.openpty()
    termios.tcsetwinsize(stderr, (24, 100))
    code = f"from validation.limits import do; do({name!r})"
    environment = os.environ | {"PYTHONPATH": str(Path.cwd()), "OPENAI_API_KEY": "none"}
    with tempfile.TemporaryDirectory() as folder:
        job = subprocess.Popen(
            [sys.executable, "-c", code],
            stdout=subprocess.PIPE,
            stderr=stderr,
            cwd=folder,
            env=environment,
        )
        os.close(stderr)
        shown = b""
        with suppress(OSError):  # how a terminal says that its process has ended
            while True:
                shown += os.read(terminal, 4096)
        seconds, peak = map(float, job.communicate()[0].split() or ["nan", "nan"])
    os.close(terminal)
    has_progress = bool(re.search(rb"\[\d\d:\d\d", shown.partition(b"started")[2]))
    print(
        name, seconds, peak, has_progress, shown.decode()[-500:] * bool(job.returncode), flush=True
    )
    return name, seconds, peak, "yes" if has_progress else ""


def main(parts):
    names = [name for name in JOBS if not parts or any(part in name for part in parts)]
    rows = pd.DataFrame(map(watched, names), columns=["job", "seconds", "peak (GB)", "progress"])
    if parts:
        return
    silent = rows.job[(rows.seconds > LONG_WAIT) & (rows.progress == "")]
    method = (
        "Each job runs once, in a new process on a terminal, with default options. The peak includes "
        "making its input. A file of 8 GB was not tried: reading needs several times a file's size."
    )
    aims = {
        "every job ends": rows.seconds.notna().all(),
        f"every job of over {LONG_WAIT} s shows progress ({len(silent)} do not)": silent.empty,
    }
    publish("Time and memory at the limits", [method, markdown(rows, 1), machine("numba")], aims)


if __name__ == "__main__":
    main(sys.argv[1:])
