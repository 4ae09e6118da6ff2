import numpy as np
import pandas as pd
import pytest

import corrtom as ct
from tests.certify.toys import Toy

BENEFIT = [1, 0.5, 0.25, 0, 0.75, 0.5, 0, -2, *np.linspace(0, -3, 8)]
# Written by the first release. Never change it: every later release must open it.
FORMAT_1 = """episode,role,score,left,right
7,passive,2.0,0,0
7,informed,6.0,0,0
7,single,5.0,1,0
7,single,4.0,0,1
7,pair,-2.0,1,1
"""


@pytest.fixture
def frame():
    return ct.inject(Toy(BENEFIT), episodes=3, rng=0).to_frame()


@pytest.mark.filterwarnings("ignore::corrtom.UndefinedWarning")
def test_the_first_stored_format_opens(tmp_path):
    (tmp_path / "replays.csv").write_text(FORMAT_1)
    replays = ct.read_replays(tmp_path / "replays.csv")
    assert replays.to_frame().to_csv(index=False, lineterminator="\n") == FORMAT_1
    assert ct.gate([[1, 0], [1, 1]], replays).estimate == (0.75 - 1) / 2


@pytest.mark.parametrize("design", ["pairs", "load", "full"])
@pytest.mark.parametrize("style", [{}, {"sep": ";", "decimal": ",", "encoding": "utf-16"}], ids=str)
def test_replays_survive_a_file_in_any_row_order(tmp_path, design, style):
    replays = ct.inject(
        Toy(BENEFIT, 0.1), episodes=40, design=design, patterns=[["b0", "b1", "b3"]], rng=0
    )
    replays.to_frame().sample(frac=1, random_state=0).to_csv(tmp_path / "r.csv", **style)
    read, errors = ct.read_replays(tmp_path / "r.csv"), np.tile(np.tri(4, k=-2), (10, 1))
    assert (read.design, read.beliefs, read.n_episodes) == (design, replays.beliefs, 40)
    assert ct.gate(errors, read).estimate == pytest.approx(ct.gate(errors, replays).estimate)


@pytest.mark.parametrize("design", ["pairs", "load", "full"])
def test_a_plan_played_elsewhere_equals_inject(design):
    toy = Toy(BENEFIT, 0.1)
    plan = ct.replay_plan(toy.beliefs, episodes=[9, 4, 6, 1], design=design, rng=0)
    episodes, wrong = plan.episode.to_numpy(), plan[toy.beliefs].to_numpy(bool)
    plan["score"] = np.where(
        plan.role == "passive", toy.passive(episodes), toy.play(episodes, wrong)
    )
    expected = ct.inject(toy, episodes=[9, 4, 6, 1], design=design, rng=0).to_frame()
    pd.testing.assert_frame_equal(ct.as_replays(plan).to_frame(), expected)
    assert wrong.all(axis=1).any() and (wrong.sum(axis=1) == 3).any()


def test_a_full_design_gives_the_benefit_array(frame):
    assert ct.inject(Toy(BENEFIT), episodes=2, design="full").benefit == pytest.approx(BENEFIT)
    with pytest.raises(ct.InputError, match="design='full'"):
        _ = ct.as_replays(frame).benefit


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda f: f.query("not (role == 'single' and b2 == 1)"), "no single row with 'b2' wrong"),
        (lambda f: f.query("not (role == 'pair' and b0 + b1 == 2)"), "no pair row with 'b0', 'b1'"),
        (
            lambda f: f.drop(index=0),
            "Episode '0' has no passive row, so the replays are not paired",
        ),
        (lambda f: pd.concat([f, f[3:4]]), "has 2 single row"),
        (lambda f: f.assign(score=f.score.where(f.index != 5)), "row 5 has 'nan'"),
        (lambda f: f.assign(score=-f.score), "not clearly better than the passive"),
        (lambda f: f.assign(b0=1 - f.b0), "1 must mean wrong"),
        (lambda f: f.replace({"role": {"check": "test"}}), "is 'test'"),
        (lambda f: f.drop(columns="score"), "a score"),
    ],
)
def test_spoilt_replays_are_refused(frame, spoil, message):
    with pytest.raises(ct.InputError, match=message):
        ct.as_replays(spoil(frame))


@pytest.mark.parametrize(
    ("play", "message"),
    [
        (lambda e, w: np.ones((len(e), 1)), r"returned shape \(30, 1\)"),
        (lambda e, w: np.where(e == 4, np.nan, 20), "episode 4 as nan"),
        (lambda e, w: 20 + np.random.default_rng().random(len(e)), "not repeatable"),
        (lambda e, w: 20 + np.random.default_rng(0).random(len(e)), "not repeatable"),
        (lambda e, w: 10 * np.sin(e) + np.cos(e), "not clearly better"),
    ],
)
def test_a_simulator_that_breaks_its_promises_is_refused(play, message):
    toy = Toy(BENEFIT)
    toy.play = play
    with pytest.raises(ct.InputError, match=message):
        ct.inject(toy, episodes=30)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"episodes": [1, 1]}, "twice"),
        ({"episodes": 10**7}, "limit"),
        ({"load": 2}, "applies to design='load'"),
        ({"design": "load", "load": 4}, "strictly between"),
        ({"patterns": [["b0", "nobody"]]}, "'nobody'"),
    ],
)
def test_bad_designs_are_refused(options, message):
    with pytest.raises(ct.InputError, match=message):
        ct.inject(Toy(BENEFIT), **options)
