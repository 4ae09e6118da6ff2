"""Playing a module's own answers, where a belief can be wrong in several ways."""

from functools import partial

import numpy as np
import pandas as pd
import pytest

import corrtom as ct
from tests.certify.toys import uniforms
from tests.helpers import one_line

QUICK = {"n_resamples": 200, "rng": 0}
certify = partial(ct.certify, max_episodes=400, **QUICK)
TEAM, EPISODES = ct.sims.Assignment(), np.arange(400)
ASSUMED = "value that the simulator gives it"


class Dial:
    """Two dials of four positions. One step off costs 0.5, and the opposite position costs 4."""

    beliefs = ("left", "right")

    def truth(self, episodes):
        return (4 * uniforms(episodes, 2)).astype(int)

    def deploy(self, episodes, answers):
        return 1 - np.array([0, 0.5, 4, 0.5])[(answers - self.truth(episodes)) % 4] @ [1, 0.5]

    def passive(self, episodes):
        return np.zeros(len(episodes))

    def module(self, episodes):
        return (self.truth(episodes) + 2 * (uniforms(episodes, 2, salt=1) < 0.3)) % 4

    def errors(self, episodes):
        return self.module(episodes) != self.truth(episodes)


class MildDial(Dial):
    def play(self, episodes, wrong):
        return self.deploy(episodes, self.truth(episodes) + wrong)


def deployed(simulator, episodes, answers):
    scores = (simulator.deploy(episodes, x) for x in (answers, simulator.truth(episodes)))
    own, informed = (np.sum(x - simulator.passive(episodes)) for x in scores)
    return own / informed


def test_answers_are_played_as_given_and_repaired_to_the_truth():
    dial = Dial()
    result = certify(dial.module, dial, returns="answers")
    assert (result.verdict, result.returns) == ("defer", "answers")
    assert result.estimate == pytest.approx(deployed(dial, EPISODES, dial.module(EPISODES)))
    gains = dial.errors(EPISODES).mean(axis=0) * [4, 2]
    assert result.repairs.estimate.tolist() == pytest.approx(gains)
    assert ASSUMED not in one_line(result)


def test_a_verdict_from_errors_alone_says_whose_wrong_values_it_played():
    dial = MildDial()
    errors = dial.errors(EPISODES)
    for result in (
        certify(dial.errors, dial),
        ct.replay_gate(errors, dial, episodes=EPISODES, paired=True, **QUICK),
        ct.replay_gate(errors, dial, **QUICK),
        ct.gate(errors, ct.inject(dial), **QUICK),
    ):
        assert result.verdict == "act" and ASSUMED in one_line(result)


def test_answers_that_are_known_and_not_played_give_no_verdict():
    dial = MildDial()
    cells = {"target": np.repeat(EPISODES, 2), "reader": np.tile(dial.beliefs, 400)}
    labels = {"answer": dial.module(EPISODES).ravel(), "truth": dial.truth(EPISODES).ravel()}
    frame = pd.DataFrame(cells | labels)
    for judge, source in (ct.certify, dial), (ct.replay_gate, dial), (ct.gate, ct.inject(dial)):
        with pytest.warns(ct.ReliabilityWarning, match="wrong in several ways"):
            result = judge(frame, source, **QUICK)
        assert result.verdict == "undecided" and result.conf_low > 0
    assert certify(frame, dial, returns="errors").verdict == "act"


def test_a_frame_of_answers_is_matched_by_episode_and_belief():
    dial, episodes = Dial(), EPISODES + 900
    frame = pd.DataFrame(dial.module(episodes), episodes, dial.beliefs).iloc[::-1, ::-1]
    result = certify(frame, dial, returns="answers")
    assert result.estimate == pytest.approx(deployed(dial, episodes, dial.module(episodes)))


def test_an_answer_not_yet_given_counts_at_its_measured_cost():
    class Steep(Dial):
        def deploy(self, episodes, answers):
            return 1 - 999 * (answers != self.truth(episodes)).any(axis=1)

    flawless = [certify(x.truth, x, returns="answers").verdict for x in (Dial(), Steep())]
    assert flawless == ["act", "undecided"]


def test_a_bundled_modules_answers_are_played_by_default():
    pytest.importorskip("sklearn")
    output = TEAM.module(400)
    expected = deployed(TEAM, EPISODES, output.answers)
    for result in (
        certify(TEAM.module, TEAM),
        certify(output, TEAM),
        ct.replay_gate(output, TEAM, paired=True, **QUICK),
    ):
        assert (result.verdict, result.estimate) == ("act", pytest.approx(expected))
    assert certify(TEAM.module, TEAM, returns="errors").verdict == "defer"


def test_its_errors_alone_are_not_rejected_on_the_simulators_default_values():
    within = np.equal.outer(*[np.repeat(range(4), (3, 3, 2, 2))] * 2)
    errors = TEAM.surrogate(60, within / within.sum(axis=1, keepdims=True)).errors
    for judge, source in (ct.certify, TEAM), (ct.gate, ct.inject(TEAM, episodes=30, rng=0)):
        with pytest.warns(ct.ReliabilityWarning, match="wrong in several ways"):
            assert judge(errors, source, **QUICK).verdict == "undecided"
    assert certify(errors, ct.sims.Assignment(error_kind="within")).verdict == "act"


def test_a_missing_answer_is_played_as_a_deferral():
    game = ct.sims.Hanabi(lives=1)
    result = certify(partial(game.module, defer=True), game)
    expected = deployed(game, EPISODES, game.module(400, defer=True).answers)
    assert (result.verdict, result.estimate) == ("act", pytest.approx(expected))


def test_simulate_replays_the_modules_own_wrong_labels(cli, tmp_path):
    pytest.importorskip("sklearn")
    assert cli("simulate", "assignment", "--episodes", 20, "--out", tmp_path)[0] == 0
    errors, replays = (
        ct.read_errors(tmp_path / "errors.csv"),
        ct.read_replays(tmp_path / "replays.csv"),
    )
    expected = deployed(TEAM, EPISODES[:20], TEAM.module(20).answers)
    assert ct.gate(errors, replays, **QUICK).own == pytest.approx(expected)
    single = pd.read_csv(tmp_path / "replays.csv").query("role == 'single' and worker_3 == 1")
    believed, own = TEAM.truth(20), TEAM.module(20).answers.worker_3.to_numpy()
    erred = own != believed[:, 3]
    believed[:, 3] = own
    assert erred.any() and single.score[erred].tolist() == pytest.approx(
        TEAM.deploy(20, believed)[erred]
    )


@pytest.mark.parametrize(
    ("module", "simulator", "returns", "message"),
    [
        (Dial().module, Dial(), None, "lacks 'play'.*returns='answers'"),
        (Dial().module, MildDial(), None, "returned [23] for.*returns='answers'"),
        (Dial().module, Dial(), "labels", "returns must be one of"),
        (Dial().module, object(), "answers", "lacks 'beliefs', 'truth', 'deploy'"),
        (lambda e: Dial().module(e).T, Dial(), "answers", r"returned shape \(2, 400\)"),
        (lambda e: Dial().module(e).astype(str), Dial(), "answers", "answers are text"),
        (Dial().module(EPISODES), Dial(), "answers", "episodes as its index"),
    ],
)
def test_answers_that_cannot_be_played_are_refused(module, simulator, returns, message):
    with pytest.raises(ct.InputError, match=message):
        certify(module, simulator, returns=returns)
