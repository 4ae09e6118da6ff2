from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from statsmodels.discrete.discrete_model import Logit

import corrtom as ct
from corrtom._tables.votes import Votes
from corrtom._votes import logit, truth_model
from corrtom._votes.features import Overall, designed
from corrtom._votes.tally import OTHER
from corrtom._votes.truth_model import predict_truths
from validation.claims._votes import at_random, simulated


def votes_of(panel, labelled=None):
    return Votes.of(panel.table(labelled))


def predicted(votes):
    return predict_truths(votes, designed(votes), np.random.default_rng(0))


@pytest.mark.parametrize("kind", [np.array, sparse.csr_array])
def test_two_candidates_and_a_flat_prior_give_logistic_regression(kind, monkeypatch):
    monkeypatch.setattr(logit, "_moderation", lambda *_: 1)
    rng = np.random.default_rng(0)
    features = rng.normal(size=(800, 3))
    gaps = features[1::2] - features[::2]
    second = gaps @ [1, -0.5, 0] > rng.logistic(size=400)
    start = np.arange(0, 800, 2)
    choices = logit.Choices(kind(features), np.arange(800) // 2, start, start + second)
    flat = logit.Prior(np.zeros(3, int), np.array([1e9]), np.array([1e9]))
    found = logit.fit_logit(choices, 1.0 * (np.arange(400) < 300), flat)
    assert found == pytest.approx(Logit(second[:300], gaps[:300]).fit(disp=0).params, abs=1e-3)


@pytest.mark.parametrize("confidence", [None, "sure"])
def test_merging_like_targets_changes_no_probability(confidence, monkeypatch):
    rng, target = np.random.default_rng(0), np.arange(900) // 3
    truth = rng.integers(3, size=300)[target]
    is_right = rng.random(900) < 0.7
    columns = {
        "target": target,
        "reader": np.arange(900) % 3,
        "answer": np.where(is_right, truth, rng.integers(3, size=900)),
        "truth": truth,
        "sure": np.where(rng.random(900) < 0.3 + 0.5 * is_right, 0.9, 0.6),
    }
    votes = Votes.of(ct.as_errors(pd.DataFrame(columns), confidence=confidence))
    assert len(truth_model._patterns(votes, np.arange(300))[0]) < 200
    merged = predicted(votes).probability
    monkeypatch.setattr(truth_model, "_patterns", lambda _, x: 2 * [np.arange(len(x))])
    assert merged == pytest.approx(predicted(votes).probability, abs=1e-9)


def test_a_clusters_truths_do_not_move_its_own_probabilities():
    votes = votes_of(simulated(np.random.default_rng(0), 200, [0.1, 0.2, 0.3, 0.4], size=10))
    is_own = votes.cluster.codes == 3
    before = predicted(votes)
    after = predicted(replace(votes, truth=np.where(is_own, 1 - votes.truth, votes.truth)))
    own = is_own[before.tally.target]
    assert np.array_equal(before.probability[own], after.probability[own])
    assert not np.allclose(before.probability[~own], after.probability[~own])


@pytest.mark.parametrize("n_labels", [3, 20, 500])
def test_candidates_account_for_every_answer_and_truth(n_labels):
    panel = simulated(np.random.default_rng(0), 150, [0.3] * 4, n_labels=n_labels, asked=0.7)
    votes = votes_of(panel)
    found = predicted(votes)
    candidates = found.tally
    assert candidates.sum_by_target(found.probability) == pytest.approx(np.ones(150))
    assert np.array_equal(candidates.label[candidates.of_answer], votes.answer)
    assert np.array_equal(candidates.target[candidates.of_answer], votes.target.codes)
    n_right = (panel.answers == panel.truth[:, None]).sum(axis=1)
    assert np.array_equal(candidates.n_votes[candidates.true_rows(votes)], n_right)


def test_a_truth_that_nobody_gave_gets_its_share():
    panel = simulated(np.random.default_rng(0), 1000, [0.4] * 3, n_labels=5000)
    found = predicted(votes_of(panel))
    missed = np.mean((panel.answers != panel.truth[:, None]).all(axis=1))
    other = found.probability[found.tally.label == OTHER]
    assert other.mean() == pytest.approx(missed, abs=0.02)


@pytest.mark.parametrize("n_labels", [0, 1, 3])
def test_any_number_of_labels_gives_probabilities(n_labels):
    panel = simulated(np.random.default_rng(0), 30, [0.2] * 3)
    found = predicted(votes_of(panel, np.arange(30) < n_labels))
    assert found.probability.sum() == pytest.approx(30)


def test_a_sparse_crowd_is_weighed_with_few_labels():
    rng = np.random.default_rng(0)
    panel = simulated(rng, 2000, np.tile([0.1, 0.8], 50), shared=0, n_labels=8, asked=0.04)
    votes = votes_of(panel)
    found = predicted(replace(votes, truth=np.where(at_random(rng, panel, 60), votes.truth, -1)))
    answers = found.tally.winners(found.probability)
    assert np.mean(answers != votes.truth) < 0.65 * panel.plain_errors().mean()


def test_a_lone_answer_is_not_a_unanimous_panel():
    panel = simulated(np.random.default_rng(0), 5, [0] * 9)
    panel.answers[0, 1:] = -1
    _, inputs = designed(votes_of(panel))
    share = inputs.tally.max_by_target(Overall(*inputs.features()).share)
    assert share[0] == pytest.approx(share[1] / 9)
