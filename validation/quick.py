"""`python -m validation --quick`: every claim and interval on fresh seeds. It stores nothing.

A check is one key in one world, or in all its worlds pooled. Its evidence is the likelihood ratio of
worse rates against the bound. While the bound holds, the chance that this ever reaches x is at most
1/x (Ville's inequality), however the runs are shared out. So runs may follow bad luck at no cost.
"""

import argparse
import os
import secrets
import shlex
import time
import traceback
from collections import defaultdict
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import partial
from itertools import cycle
from multiprocessing import get_context
from typing import NamedTuple

import numpy as np
from joblib import cpu_count
from scipy import stats

from validation.claims import FULL_RUNS, MOST_WRONG, subjects, worlds_of, wrong_share
from validation.claims._caveats import KNOWN_MISSES
from validation.common import notes_only, seeded

# The chance of any alarm in a whole run in which every bound holds.
FALSE_ALARM = 0.01
CPU_MINUTES, ROUNDS, FIRST_RUNS, MOST_RUNS = 16, 16, 5, 4000
# The worse rates, as parts of the way from the bound to 1.
_EXCESSES = np.array([0.02, 0.04, 0.08, 0.16, 0.32, 0.64, 0.96])
_THREAD_LIMITS = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "NUMBA_NUM_THREADS")
_WORDS = {"false": "asserted falsely", "true": "not asserted", "intervals": "did not cover"}


class Check(NamedTuple):
    role: str
    key: str
    # Each is (subject, name).
    worlds: tuple[tuple[str, str], ...]


class Batch(NamedTuple):
    """Some runs of one world."""

    # By (role, key), how many went wrong.
    wrong: dict[tuple[str, str], int]
    seconds: list[float]
    error: str = ""


@dataclass
class Tally:
    wrong: dict[tuple[str, str], int]
    runs: int = 0
    # CPU seconds a run, without those spent once on the world's truths.
    cost: float = 0.0
    error: str = ""

    def add(self, batch):
        self.wrong = {key: count + batch.wrong.get(key, 0) for key, count in self.wrong.items()}
        if len(batch.seconds) >= FIRST_RUNS:
            self.cost = max(np.mean(batch.seconds[1:]), 1e-4)
        self.runs += len(batch.seconds)
        self.error = batch.error


def log_evidence(wrong, runs, bound):
    """That more than `bound` of runs go wrong."""
    worse = bound + (1 - bound) * _EXCESSES
    each = wrong * np.log(worse / bound) + (runs - wrong) * np.log((1 - worse) / (1 - bound))
    return np.logaddexp.reduce(each) - np.log(len(worse))


def checks_of(keys):
    """`keys` has each world's (role, key) pairs. A key with several worlds is also pooled."""
    worlds = defaultdict(list)
    for world, own in keys.items():
        for role_and_key in own:
            worlds[role_and_key].append(world)
    single = [Check(*key, (world,)) for key, found in worlds.items() for world in found]
    return single + [Check(*key, tuple(found)) for key, found in worlds.items() if len(found) > 1]


class Search:
    """The runs so far, and the checks that they have failed."""

    def __init__(self, keys):
        self.tallies = {world: Tally(dict.fromkeys(own, 0)) for world, own in keys.items()}
        self.checks = checks_of(keys)
        self.threshold = np.log(len(self.checks) / FALSE_ALARM)
        # By check: its wrong runs and all its runs, when it failed.
        self.failed = {}
        self.seconds = 0.0

    def counts(self, check):
        tallies = [self.tallies[world] for world in check.worlds]
        return sum(x.wrong[check.role, check.key] for x in tallies), sum(x.runs for x in tallies)

    def evidence(self, check):
        return log_evidence(*self.counts(check), MOST_WRONG[check.role])

    def run(self, plan, draw):
        """`draw` takes (world, run numbers) pairs, and gives a Batch for each."""
        done = {world: self.tallies[world].runs for world in plan}
        jobs = [(world, range(done[world], done[world] + plan[world])) for world in plan]
        for world, batch in zip(plan, draw(jobs), strict=True):
            self.tallies[world].add(batch)
            self.seconds += sum(batch.seconds)
        for check in self.checks:
            if self.evidence(check) >= self.threshold:
                self.failed.setdefault(check, self.counts(check))

    def suspicions(self):
        """By world, the most evidence in any open check; a pool's is shared among its worlds."""
        found = dict.fromkeys(self.tallies, 0.0)
        for check in set(self.checks) - set(self.failed):
            evidence = np.exp(self.evidence(check))
            share = 1 + (evidence - 1) / len(check.worlds)
            found |= {world: max(found[world], share) for world in check.worlds}
        return found

    def plan(self, seconds):
        """Time goes as the root of a run's cost, and as the suspicion, if there is any."""
        weights = {
            world: np.sqrt(tally.cost) * np.clip(suspicion, 1, len(self.tallies))
            for world, suspicion in self.suspicions().items()
            if not (tally := self.tallies[world]).error
            and tally.runs < (MOST_RUNS if suspicion > 1 else FULL_RUNS)
        }
        scale, plan = seconds / (sum(weights.values()) or 1), {}
        for world, weight in weights.items():
            tally = self.tallies[world]
            plan[world] = int(np.clip(round(scale * weight / tally.cost), 1, max(tally.runs, 100)))
        return plan

    def spend(self, seconds, draw):
        """After the first few runs, which find each world's truths and its cost."""
        self.run(dict.fromkeys(self.tallies, FIRST_RUNS), draw)
        end = self.seconds + seconds
        for left in range(ROUNDS, 0, -1):
            if self.seconds < end and (plan := self.plan((end - self.seconds) / left)):
                self.run(plan, draw)

    def detectable(self, runs, bound):
        """The least rate at which so many runs fail a check nine times in ten."""
        failing = [k for k in range(runs + 1) if log_evidence(k, runs, bound) >= self.threshold]
        return stats.beta.ppf(0.9, failing[0], runs - failing[0] + 1) if failing else None

    def faults(self, seed):
        for (subject, name), tally in self.tallies.items():
            if tally.error:
                yield f"{subject}, {name}: run {tally.runs} raised\n{tally.error}"
        for check, (wrong, runs) in self.failed.items():
            (subject, name), *others = check.worlds
            place = f"{len(check.worlds)} worlds pooled" if others else name
            yield (
                f"{check.key}, {place}: {_WORDS[check.role]} in {wrong} of {runs} runs "
                f"({wrong / runs:.1%}, where the bound is {MOST_WRONG[check.role]:.1%})"
            )
            if not others:
                again = f"{subject} --only {shlex.quote(name)} --seed {seed} --runs {runs}"
                yield f"    python -m validation --quick {again}"

    def reach(self):
        runs = [tally.runs for tally in self.tallies.values()]
        yield f"{len(self.checks)} checks in {len(runs)} worlds took {self.seconds / 60:.1f} CPU minutes."
        yield "Rates that these runs catch nine times in ten, before any more are spent on them:"
        for label, count in ("least run", min(runs)), ("median", int(np.median(runs))):
            rates = {role: self.detectable(count, bound) for role, bound in MOST_WRONG.items()}
            words = [f"{_WORDS[role]} {rate:.0%}" for role, rate in rates.items() if rate]
            yield f"  the {label} world, {count} runs: {', '.join(words) or 'none'}"


def observed(seed, subject, name, runs):
    world = worlds_of(subject)[name]
    wrong, seconds = dict.fromkeys(world.keys_by_role(), 0), []
    for run in runs:
        start = time.process_time()
        try:
            with notes_only():
                seen = world.observe(seeded("quick", seed, subject, name, run))
            wrong = {(r, k): n + wrong_share(r, int(seen[k])) for (r, k), n in wrong.items()}
        except Exception:  # One broken world must not hide the others.
            return Batch(wrong, seconds, traceback.format_exc())
        seconds.append(time.process_time() - start)
    return Batch(wrong, seconds)


@contextmanager
def workers(seed, worlds, count):
    """Gives a `draw`. Each world keeps to one process, which so computes its truths only once."""
    if count == 1:
        yield lambda jobs: [observed(seed, *world, runs) for world, runs in jobs]
        return
    os.environ.update(dict.fromkeys(_THREAD_LIMITS, "1"))
    with ExitStack() as stack:
        pools = [ProcessPoolExecutor(1, get_context("spawn")) for _ in range(count)]
        pool_of = dict(zip(worlds, cycle(map(stack.enter_context, pools))))

        def draw(jobs):
            futures = [pool_of[world].submit(observed, seed, *world, runs) for world, runs in jobs]
            return [future.result() for future in futures]

        yield draw


def aloud(draw, jobs):
    print(f"{sum(len(runs) for _, runs in jobs):,} runs in {len(jobs)} worlds", flush=True)
    return draw(jobs)


def keys_of(names):
    known = {(miss.subject, miss.world, miss.key) for miss in KNOWN_MISSES}
    return {
        (subject, name): [x for x in world.keys_by_role() if (subject, name, x[1]) not in known]
        for subject in names
        for name, world in worlds_of(subject).items()
    }


def parser_of():
    parser = argparse.ArgumentParser(prog="python -m validation --quick")
    parser.add_argument("subjects", nargs="*", help="check only these")
    parser.add_argument("--only", default="", metavar="TEXT", help="worlds with this in their name")
    parser.add_argument("--seed", type=int, help="draw the data of an earlier check again")
    size = parser.add_mutually_exclusive_group()
    size.add_argument(
        "--minutes", type=float, help=f"of CPU; by default these worlds' share of {CPU_MINUTES}"
    )
    size.add_argument("--runs", type=int, help="so many of each world, however long they take")
    parser.add_argument("--jobs", type=int, default=min(cpu_count(), 4))
    return parser


def main(words):
    """The exit status: 1 if a rate is clearly beyond its bound, or a world raises."""
    parser, every = parser_of(), subjects()
    arguments = parser.parse_args(words)
    if unknown := set(arguments.subjects) - set(every):
        parser.error(f"No subject {min(unknown)}. They are: {', '.join(every)}.")
    keys = keys_of(arguments.subjects or every)
    keys = {world: own for world, own in keys.items() if own and arguments.only in world[1]}
    if arguments.jobs < 1:
        parser.error("--jobs must be at least 1.")
    if not keys:
        parser.error(f"No world has {arguments.only!r} in its name.")
    seed = secrets.randbelow(10**9) if arguments.seed is None else arguments.seed
    print(f"Seed {seed}. To draw the same data again, add --seed {seed}.", flush=True)
    minutes = arguments.minutes or CPU_MINUTES * len(keys) / len(keys_of(every))
    search = Search(keys)
    with workers(seed, keys, arguments.jobs) as draw:
        if arguments.runs:
            search.run(dict.fromkeys(keys, arguments.runs), partial(aloud, draw))
        else:
            search.spend(60 * minutes, partial(aloud, draw))
    faults = list(search.faults(seed))
    skipped = [
        f"Not checked, as a known miss: {miss.key}, {miss.world}."
        for miss in KNOWN_MISSES
        if (miss.subject, miss.world) in keys
    ]
    verdict = ["FAILED", *faults] if faults else ["Passed: no rate is clearly beyond its bound."]
    print("", *search.reach(), *skipped, "", *verdict, sep="\n")
    return int(bool(faults))
