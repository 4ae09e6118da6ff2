"""Time to fit a vote and decide every target, beside crowd-kit's Dawid-Skene."""

import time
import warnings

import numpy as np
import pandas as pd
from crowdkit.aggregation import DawidSkene

import corrtom as ct
from validation.common import machine, markdown, publish, seeded

N_LABELLED = 1000
# Answers per target, readers, and labels.
SHAPES = {"20 judges, 2 labels": (20, 20, 2), "5 of 2,000 raters, 4 labels": (5, 2000, 4)}

METHOD = f"""CPU seconds on one thread, in one run, with {N_LABELLED:,} targets labelled; the best
of three, and one run of ten million. corrtom's time is that of `fit_vote` with a cap and then `decide`,
and "reading" that of `as_errors` on the long frame. Dawid-Skene starts from the frame, with its
defaults and the same labels. Readers share each target's difficulty."""


def answers(n_answers, per_target, n_readers, n_labels):
    rng, n_targets = seeded("speed_votes", n_readers), n_answers // per_target
    target = np.repeat(np.arange(n_targets), per_target)
    seat = np.tile(np.arange(per_target), n_targets)
    reader = seat + per_target * rng.integers(n_readers // per_target, size=n_answers)
    latent = 0.6 * rng.normal(size=n_targets)[target] + 0.8 * rng.normal(size=n_answers)
    is_wrong = latent > rng.uniform(0.2, 1.2, n_readers)[reader]
    truth = rng.integers(n_labels, size=n_targets)
    answer = (truth[target] + is_wrong * rng.integers(1, n_labels, size=n_answers)) % n_labels
    return pd.DataFrame({"target": target, "reader": reader, "answer": answer}), pd.Series(truth)


def cpu_timed(function, *arguments):
    start = time.process_time()
    value = function(*arguments)
    return time.process_time() - start, value


def fit_and_decide(table):
    return ct.decide(ct.fit_vote(table, max_error=0.1, rng=0), table).answer


def ours(frame, truth):
    frame = frame.assign(truth=frame.target.map(truth[:N_LABELLED]))
    reading, table = cpu_timed(ct.as_errors, frame)
    seconds, decided = cpu_timed(fit_and_decide, table)
    return seconds, reading, np.mean(decided == truth)


def theirs(frame, truth):
    frame = frame.set_axis(["task", "worker", "label"], axis=1)
    seconds, model = cpu_timed(DawidSkene().fit, frame, truth[:N_LABELLED].rename_axis("task"))
    return seconds, np.mean(model.labels_.sort_index().to_numpy() == truth)


def measured(name, shape):
    table = answers(10**6, *shape)
    seconds, reading, accuracy = np.min([ours(*table) for _ in range(3)], axis=0)
    rival_seconds, rival_accuracy = np.min([theirs(*table) for _ in range(3)], axis=0)
    larger = ours(*answers(10**7, *shape))[0]
    return {
        "a million answers": name,
        "corrtom, s": seconds,
        "reading, s": reading,
        "Dawid-Skene, s": rival_seconds,
        "times as fast": rival_seconds / seconds,
        "with reading": rival_seconds / (seconds + reading),
        "accuracy": accuracy,
        "Dawid-Skene's": rival_accuracy,
        "ten million, s": larger,
        "growth": larger / seconds,
    }


def main():
    found = pd.DataFrame([measured(*item) for item in SHAPES.items()])
    aims = {
        "at least twice as fast as Dawid-Skene": found["times as fast"].min() >= 2,
        "the same, with reading the frame counted": found["with reading"].min() >= 2,
        "ten times the answers take at most 13 times as long": found.growth.max() <= 13,
    }
    blocks = [METHOD, machine("crowd-kit"), markdown(found, 2)]
    publish("Speed of fitting and deciding", blocks, aims)


if __name__ == "__main__":
    with warnings.catch_warnings(action="ignore"):
        main()
