"""The regression of a true score on the readers' scores."""

import numpy as np
import pandas as pd
import pytest

import corrtom as ct
from corrtom._tables.votes import table_votes
from corrtom._votes.score_model import predict_scores


def panel(n_targets=200, noise=(0.2, 1, 1, 2)):
    rng = np.random.default_rng(0)
    truth = rng.normal(size=n_targets)
    scores = truth[:, None] + rng.normal(size=(n_targets, len(noise))) * noise
    return pd.DataFrame(scores).add_prefix("r").assign(truth=truth)


def predicted(frame):
    votes = table_votes(ct.from_wide(frame, values="answer", scale="interval"))
    found = predict_scores(votes, np.random.default_rng(0)).predicted
    return pd.Series(found, votes.target.labels).sort_index().to_numpy()


def test_with_many_labels_it_is_least_squares():
    frame = panel(4000)
    design = np.column_stack([np.ones(4000), frame.drop(columns="truth")])
    exact = design @ np.linalg.lstsq(design, frame.truth, rcond=None)[0]
    assert np.abs(predicted(frame) - exact).max() < 0.03


def test_units_and_constant_readers_change_nothing():
    frame = panel()
    frame = frame.mask(np.random.default_rng(1).random(frame.shape) < [0, 0.2, 0.2, 0.2, 0.7])
    expected = predicted(frame)
    assert predicted(frame.assign(r1=100 * frame.r1 + 7, same=0.1)) == pytest.approx(expected)
    assert predicted(frame.assign(truth=1e9 + frame.truth)) - 1e9 == pytest.approx(
        expected, abs=1e-4
    )


@pytest.mark.parametrize("target", [0, 5])
def test_a_prediction_ignores_its_own_truth(target):
    frame = panel()
    changed = frame.assign(truth=frame.truth.mask(frame.index == target, 50))
    is_same = np.isclose(predicted(frame), predicted(changed))
    assert is_same[target]
    assert is_same.mean() == 0.1
