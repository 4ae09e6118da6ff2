import numpy as np
import pytest
from scipy import stats

import corrtom as ct
from tests.helpers import one_line, rasch_errors


@pytest.fixture
def pair():
    errors = rasch_errors(np.random.default_rng(0), 1500, [-1] * 4 + [-1.3] * 4, slopes=4)
    return errors[:, :4], errors[:, 4:]


def test_interval_is_that_of_the_paired_differences(pair):
    a, b = (stats.hypergeom.sf(2, 4, side.sum(axis=1), 3) for side in pair)
    result = ct.compare(*pair, ct.joint_failure, n_resamples=10_000, rng=0)
    assert result.estimate == pytest.approx(np.mean(a - b))
    paired = stats.ttest_rel(a, b).confidence_interval()
    assert (result.conf_low, result.conf_high) == pytest.approx(tuple(paired), abs=0.001)


@pytest.mark.parametrize("baseline", ["pooled", "readers"])
def test_clusters_are_matched_by_label_not_position(pair, baseline):
    shuffled = ct.as_errors(pair[1]).to_frame().sample(frac=1, random_state=0)
    plain, mixed_up = (
        ct.compare(pair[0], b, ct.n_eff, baseline=baseline, n_resamples=200, rng=0)
        for b in (pair[1], shuffled)
    )
    assert (mixed_up.conf_low, mixed_up.conf_high) == pytest.approx(
        (plain.conf_low, plain.conf_high)
    )


def test_only_shared_clusters_count(pair):
    with pytest.warns(ct.ReliabilityWarning, match="500 targets"):
        result = ct.compare(pair[0], pair[1][:1000], ct.n_eff, n=2, rng=0)
    assert (result.n_clusters, result.n_dropped) == (1000, 500)
    assert result.estimate_a == pytest.approx(ct.n_eff(pair[0][:1000], n=2).estimate)


def test_options_b_changes_one_side(pair):
    result = ct.compare(pair[0], pair[0], ct.joint_failure, n=2, options_b={"n": 4}, rng=0)
    assert result.estimate_b == pytest.approx(pair[0].all(axis=1).mean())
    assert result.conf_low > 0


def test_two_infinite_values_have_no_difference():
    errors = np.tile(np.eye(3), (10, 1))
    with pytest.warns(ct.UndefinedWarning, match="has no value"):
        assert np.isnan(ct.compare(errors, errors, ct.n_eff).estimate)


def test_what_cannot_be_paired_is_refused(pair):
    frame = ct.as_errors(pair[1]).to_frame()
    clustered = frame.assign(cluster=frame.target // 10)
    for a, b, message in [
        (frame, frame.assign(target=frame.target + 9000), "share no cluster"),
        (frame, clustered, "Only one"),
        (clustered, frame.assign(cluster=frame.target % 10), "different clusters"),
    ]:
        with pytest.raises(ct.InputError, match=message):
            ct.compare(a, b, ct.n_eff)
    with pytest.raises(ct.InputError, match="cluster_bootstrap"):
        ct.compare(*pair, np.mean)
    with pytest.raises(ct.InputError, match="no option 'fails'"):
        ct.compare(*pair, ct.n_eff, fails="any")


def with_passages(errors):
    frame = ct.as_errors(errors).to_frame()
    return frame.assign(cluster=frame.target // 10)


def test_targets_that_one_table_lacks_are_left_out_of_their_clusters(pair):
    whole = with_passages(pair[0])
    easier = whole[(whole.groupby("target").error.transform("sum") < 4) | (whole.target % 10 < 3)]
    with pytest.warns(ct.ReliabilityWarning, match="only one table can score"):
        result = ct.compare(whole, easier, ct.joint_failure, rng=0)
    assert (result.estimate, result.n_targets) == (0, easier.target.nunique())
    assert (result.n_dropped, result.n_dropped_targets) == (0, 1500 - result.n_targets)
    assert "do not show" in str(result)


def test_shared_clusters_with_other_targets_do_not_blame_the_readers(pair):
    a, b = with_passages(pair[0]), with_passages(0 * pair[0])
    with pytest.warns(ct.ReliabilityWarning, match="share clusters but no target"):
        result = ct.compare(a, b.assign(target=b.target + 9000), ct.joint_failure, rng=0)
    assert result.n_clusters == 150 and "on other targets" in result._meaning()


def test_independent_experiments_get_welchs_interval(pair):
    a, b = pair[0][:400], pair[1][400:]
    result = ct.compare(a, b, ct.accuracy, paired=False, n_resamples=10_000, rng=0)
    welch = stats.ttest_ind(1 - a.mean(axis=1), 1 - b.mean(axis=1), equal_var=False)
    assert (result.conf_low, result.conf_high) == pytest.approx(
        welch.confidence_interval(), abs=0.003
    )
    assert (result.n_targets, result.n_dropped_targets, result.notes) == (1500, 0, ())
    assert result.estimate_b == pytest.approx(ct.accuracy(b, n_resamples=10).estimate)
    assert "drew their targets in the same way" in one_line(result)


@pytest.mark.parametrize("statistic", [ct.accuracy, ct.joint_failure])
def test_a_margin_decides_between_worse_and_no_worse(pair, statistic):
    def verdict(a, b, margin):
        return ct.compare(a, b, statistic, margin=margin, n_resamples=500, rng=0).verdict

    gap = abs(ct.compare(*pair, statistic, n_resamples=10).estimate)
    assert [verdict(*pair, margin) for margin in (0, gap, 0.1)] == [
        "worse",
        "undecided",
        "no worse",
    ]
    assert verdict(*pair[::-1], 0.1) == "better"
    text = one_line(ct.compare(*pair, statistic, margin=0.1, rng=0))
    assert "as good as b" in text and ". Table" in text.partition("as good as b")[2]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"margin": -0.1}, "margin must"),
        ({"margin": 2}, "from 0 to 1"),
        ({"n": 3}, "no option 'n'"),
    ],
)
def test_options_that_accuracy_cannot_take_are_refused(pair, options, message):
    with pytest.raises(ct.InputError, match=message):
        ct.compare(*pair, ct.accuracy, **options)
