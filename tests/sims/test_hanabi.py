import pickle

import numpy as np
import pandas as pd
import pytest

import corrtom as ct
from corrtom.sims import Hanabi
from corrtom.sims.hanabi._compiled import shuffled_decks


@pytest.mark.filterwarnings("ignore::ResourceWarning")  # HLE leaves its header open
@pytest.mark.parametrize(("lives", "rounds"), [(1, 2), (3, 0), (5, 4)])
def test_the_engines_agree_on_every_move(lives, rounds):
    pytest.importorskip("hanabi_learning_environment")
    episodes, beliefs = (
        np.arange(12) + lives * 12,
        np.random.default_rng(0).integers(-1, 2, (12, 12)),
    )
    ours, theirs = (Hanabi(lives, rounds, e)._moves(episodes, beliefs) for e in ("compiled", "hle"))
    assert all(map(np.array_equal, ours, theirs))


def test_decks_are_whole_and_evenly_shuffled():
    decks = shuffled_decks(np.random.default_rng(0).integers(2**63, size=20_000, dtype=np.uint64))
    assert (np.sort(decks) == np.repeat(np.arange(25), [3, 2, 2, 2, 1] * 5)).all()
    assert (decks % 5 == 0).mean(axis=0) == pytest.approx(0.3, abs=0.015)


def test_the_reference_teams_score_as_the_paper_says():
    for game in Hanabi(1), Hanabi(5):
        assert 10.5 < game.passive(3000).mean() < 14
        assert game.deploy(3000, game.truth(3000)).mean() > 18


def test_deploy_is_play_with_the_same_errors_and_passive_with_no_answers():
    game, episodes = pickle.loads(pickle.dumps(Hanabi())), np.arange(100, 200)
    module = game.module(episodes)
    wrong = module.answers.to_numpy() != game.truth(episodes)
    shuffled = module.answers.iloc[::-1, ::-1]
    assert np.array_equal(game.deploy(episodes, shuffled), game.play(episodes, wrong))
    assert np.array_equal(game.deploy(episodes, np.full((100, 12), None)), game.passive(episodes))
    assert module.errors.to_frame().error.tolist() == wrong.ravel().tolist()


def test_the_module_is_public_and_never_wrong_about_a_player_it_has_read():
    game = Hanabi(rounds=2)
    guessing, deferring = game.module(2000), game.module(2000, defer=True)
    assert deferring.errors.to_frame().error.sum() == 0
    read = deferring.answers.notna().to_numpy().mean()
    assert guessing.errors.to_frame().error.mean() == pytest.approx((1 - read) / 2, abs=0.015)
    assert ct.n_eff(guessing.teammates, rng=0).estimate == pytest.approx(1)
    assert game.deploy(2000, deferring.answers).mean() > game.deploy(2000, guessing.answers).mean()


def test_a_fatal_misplay_scores_zero():
    game = Hanabi(lives=1)
    outcomes = game.outcomes(500, game.module(500).answers)
    assert outcomes.fatal.any() and (outcomes.score[outcomes.fatal] == 0).all()
    assert (outcomes.fatal == (outcomes.misplays == 1)).all() and outcomes.critical_lost.any()


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: Hanabi(lives=0), "lives must be"),
        (lambda: Hanabi().deploy(1, [["C"] * 12]), "'C', and the labels are 'A', 'B'"),
        (lambda: Hanabi().deploy(2, [["A"] * 12]), r"shape \(2, 12\)"),
        (lambda: Hanabi().deploy(1, pd.DataFrame({"x": ["A"]})), "no column for 'p0_about_p1'"),
        (lambda: ct.inject(Hanabi), "not its class"),
    ],
)
def test_bad_arguments_are_named(call, message):
    with pytest.raises(ct.InputError, match=message):
        call()
