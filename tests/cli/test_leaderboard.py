"""`corrtom leaderboard`, its page and its pictures."""

import json

import numpy as np
import pytest
from matplotlib.figure import Figure

import corrtom as ct
from validation._boards import Scene, judged_frame, judged_table

NAMES = {0: "old", 1: "<script>$x^$", 2: "new"}
FLAGS = "--values answer --target prompt --target system --cluster prompt --system system"


@pytest.fixture(scope="module")
def frame():
    scene = Scene((0.0, -0.8, 0.7), bias=1.5, n_prompts=200, n_labels=60)
    frame = judged_frame(*scene.sample(np.random.default_rng(0)))
    return frame.assign(system=frame.system.map(NAMES))


@pytest.fixture
def run(cli, frame, tmp_path):
    frame.to_csv(tmp_path / "a.csv", index=False)
    return lambda *flags: cli("leaderboard", tmp_path / "a.csv", *FLAGS.split(), *flags)


def board_of(frame, **options):
    return ct.leaderboard(judged_table(frame, scale="interval"), system="system", **options)


def drawn(result):
    return ct.plot(result, ax=Figure().subplots())


@pytest.mark.parametrize(
    ("flags", "status"),
    [
        ("", 0),
        ("--baseline old", 3),
        ("--baseline old --margin 0.7", 3),
        ("--baseline old --margin 1.5", 0),
        ("--baseline new --lower-is-better", 0),
    ],
)
def test_the_exit_status_is_the_check(run, flags, status):
    assert run("--scale", "interval", *flags.split())[0] == status


def test_json_is_the_librarys(run, frame):
    out = run("--scale", "interval", "--baseline", "old", "--json")[1]
    assert json.loads(out) == json.loads(board_of(frame, baseline="old").to_json())


def test_a_refusal_names_flags(run):
    status, _, error = run()
    assert status == 2 and "--label" in error and "--scale 'interval'" in error


def test_readers_are_ranked_with_no_system(cli):
    status, out, _ = cli("leaderboard", "digits", "--system", "model", "--baseline", "tree")
    assert status == 0 and "'neighbours' is first." in out


def test_the_page_is_written_when_the_check_fails_and_keeps_names_as_text(run, tmp_path):
    status = run("--scale", "interval", "--baseline", "old", "--html", tmp_path / "a.html")[0]
    page = (tmp_path / "a.html").read_text("utf-8")
    assert status == 3 and "<script>" not in page and "&lt;script&gt;$x^$" in page
    assert page.count("<table>") == 2 and "<img" in page and "assumed to be a random sample" in page


def test_the_picture_has_raw_and_corrected_figures_and_ranks(frame):
    board = board_of(frame, baseline="old")
    ax, rows = drawn(board), ct.tidy(board)
    lines = {line.get_label(): line.get_xdata() for line in ax.lines}
    assert list(ax.lines[0].get_xdata()) == rows.estimate.tolist()
    assert list(lines["raw"]) == rows.answered.tolist() and lines["baseline"][0] == rows.estimate[1]
    assert [x.get_text() for x in ax.child_axes[0].get_yticklabels()] == ["1", "2", "3"]


def test_raw_figures_on_another_scale_get_their_own_axis(frame):
    board = board_of(frame.assign(truth=frame.truth / 10))
    ax = drawn(board)
    assert ax.get_xlim()[1] < 0.5
    assert list(ax.figure.axes[1].lines[0].get_xdata()) == ct.tidy(board).answered.tolist()


def test_the_output_of_by_is_drawn():
    groups = ct.by(ct.datasets.load_example("digits"), "model", ct.accuracy, n_resamples=20, rng=0)
    ax = drawn(groups)
    assert [x.get_text() for x in ax.get_yticklabels()] == groups.model.tolist()
    assert [x[0, 0] for x in ax.collections[0].get_segments()] == groups.conf_low.tolist()
    with pytest.raises(ct.InputError, match="has an estimate for each row"):
        drawn(groups.drop(columns="estimate"))
