"""The report's warnings. Its opening is in `advice.py`, and what it quotes is under each function.

Its sentences that only describe, or decline to conclude, are listed in `descriptions.txt`.
"""

import numpy as np
import pandas as pd

import corrtom as ct
from corrtom._display.faults import likely_faults
from validation.claims import World, key_of
from validation.claims._tables import draw_errors, table_of

CLAIMS = {
    "report.copied": "The outcome describes the target, or was copied across readers",
    "report.odd_reader": "A reader is the answer key, in other labels, or has right and wrong swapped",
    "report.twins": "A reader was entered twice",
}
FAULTS = ("report.copied", "report.odd_reader", "report.twins")


def warned(table):
    keys = set(map(key_of, likely_faults(table)))
    return {key: key in keys for key in FAULTS}


def in_sets(errors, n_sets=4):
    frame = pd.DataFrame(errors).assign(part=np.arange(len(errors)) * n_sets // len(errors))
    return ct.from_wide(frame, values="error", readers=list(range(errors.shape[1])))


def strict_and_lenient(rng):
    truth = rng.random((1000, 1)) < 0.5
    evidence = 2.0 * truth - 1 + rng.normal(size=(1000, 1)) + 0.7 * rng.normal(size=(1000, 6))
    return warned(in_sets(1.0 * ((evidence > [-2, 1, 1, 1.5, 1.5, 2]) != truth)))


def near_copies(rng):
    """With an easy set, in which they seldom err and so seldom differ."""
    difficulty = rng.normal(size=400) - 1.2 * (np.arange(400) < 100)
    return warned(in_sets(draw_errors(rng, difficulty, [-12] * 3, slope=14)))


def one_expert(rng):
    return warned(in_sets(draw_errors(rng, rng.normal(size=400), [-5, -1, -1, -1, -1])))


def with_slips(rng):
    errors = draw_errors(rng, rng.normal(size=800), [-1.2] * 6)
    errors[:200] = errors[:200, :1]
    clean = draw_errors(rng, rng.normal(size=800), [-1.2] * 6)
    swapped = np.column_stack([clean[:, 0], clean[:, :5], 1 - clean[:, 5]])
    return warned(table_of(swapped)) | {"report.copied": warned(in_sets(errors))["report.copied"]}


WORLDS = [
    World("One lenient judge among five strict ones", strict_and_lenient, false=FAULTS),
    World("Three near-copies, on four sets of which one is easy", near_copies, false=FAULTS),
    World("One expert, wrong on 2%, among four poor readers", one_expert, false=FAULTS),
    World("A copied outcome, a swapped column and a repeated one", with_slips, true=FAULTS),
]
