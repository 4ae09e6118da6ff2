import numpy as np
import pandas as pd
import pytest
from scipy import stats

import corrtom as ct


@pytest.fixture
def frame():
    values = np.random.default_rng(0).exponential(size=40)
    return pd.DataFrame({"game": np.repeat(np.arange(40), 3), "x": np.repeat(values, 3)})


@pytest.mark.parametrize("method", ["percentile", "bca"])
def test_matches_scipy_on_the_clusters_values(frame, method):
    theirs = stats.bootstrap((frame.x[::3],), np.mean, method=method, n_resamples=20_000, rng=0)
    ours = ct.cluster_bootstrap(
        frame, lambda rows: rows.x.mean(), cluster="game", method=method, n_resamples=3000, rng=0
    )
    assert (ours.conf_low, ours.conf_high) == pytest.approx(theirs.confidence_interval, rel=0.03)


def test_a_cluster_drawn_twice_counts_twice_in_a_groupby(frame):
    grouped, plain = (
        ct.cluster_bootstrap(frame, statistic, cluster="game", n_resamples=30, rng=0).replicates
        for statistic in (lambda r: r.groupby("game").x.mean().mean(), lambda r: r.x.mean())
    )
    assert grouped == pytest.approx(plain)


def test_labels_are_kept_for_a_statistic_that_reads_them(frame):
    frame = frame.assign(x=frame.game**2, game=frame.game**2)
    of_label, of_value = (
        ct.cluster_bootstrap(frame, statistic, cluster="game", n_resamples=30, rng=0).replicates
        for statistic in (lambda r: r.game.mean(), lambda r: r.x.mean())
    )
    assert of_label == pytest.approx(of_value)


def test_a_constant_statistic_gets_no_interval(frame):
    with pytest.warns(ct.UndefinedWarning, match="same value"):
        result = ct.cluster_bootstrap(frame, lambda _: 0, cluster=None, n_resamples=20)
    assert np.isnan(result.conf_low)


def test_bad_input(frame):
    with pytest.raises(ct.InputError, match="one number"):
        ct.cluster_bootstrap(frame, lambda rows: rows.x, cluster="game")
    with pytest.raises(ct.InputError, match="empty on row 0"):
        ct.cluster_bootstrap(frame.assign(game=frame.game.shift()), len, cluster="game")


@pytest.mark.parametrize("grouped", [lambda r: r.groupby("target").error.min().mean(), ct.n_eff])
def test_the_targets_of_a_cluster_drawn_twice_stay_apart(grouped):
    wrong = np.random.default_rng(0).random((90, 3)) < np.repeat([0.2, 0.8], 45)[:, None]
    rows = ct.from_wide(wrong, values="error", cluster=np.arange(90) // 3).to_frame()
    rows["all_wrong"] = rows.groupby("target").error.transform("min")

    def plain(rows):
        joint = rows.all_wrong.mean()
        return np.log(joint) / np.log(rows.error.mean()) if grouped is ct.n_eff else joint

    ours, expected = (
        ct.cluster_bootstrap(rows, statistic, cluster="cluster", n_resamples=12, rng=0).replicates
        for statistic in (grouped, plain)
    )
    assert ours == pytest.approx(expected)


def test_a_statistic_that_reads_the_targets_names_is_told_that_copies_share_them(frame):
    frame = frame.assign(round=frame.game // 2)
    result = ct.cluster_bootstrap(frame, lambda r: r.game.mean(), cluster="round", n_resamples=50)
    assert "reads the values of 'game'" in result.notes[0]
    assert result.replicates.std() > 1
