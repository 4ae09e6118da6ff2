"""accuracy_curve where readers were given different targets."""

import numpy as np
import pytest

import corrtom as ct
from tests.helpers import rasch_errors


def batches(n_raters, skill=0.0):
    """Six batches from easy to hard, each with its own raters."""
    rng, errors = np.random.default_rng(0), np.full((1200, 6 * n_raters), np.nan)
    for batch, difficulty in enumerate(np.linspace(-2.5, 0.5, 6)):
        intercepts = difficulty + skill * np.linspace(-1, 1, n_raters)
        rows, columns = (
            slice(200 * batch, 200 * batch + 200),
            batch * n_raters + np.arange(n_raters),
        )
        errors[rows, columns] = rasch_errors(rng, 200, intercepts)
    return errors


def test_an_easy_batch_does_not_make_its_raters_accurate():
    result = ct.accuracy_curve(batches(18), rng=0)
    assert np.ptp(result.curve.error_rate) < 0.03  # the batches' rates span 0.45
    assert result.curve.n_targets.nunique() == 1 and "do not show" in result._meaning()


def test_real_skill_is_found_within_batches():
    assert "fail less than" in ct.accuracy_curve(batches(18, skill=1.5), rng=0)._meaning()


def test_bands_that_never_meet_are_not_compared():
    with pytest.warns(ct.ReliabilityWarning, match="scored on its own targets"):
        result = ct.accuracy_curve(batches(5, skill=1.5), bands=2, rng=0)
    assert "do not set one band against another" in result._meaning()


def test_the_paired_gap_shows_what_overlapping_intervals_hide():
    errors = rasch_errors(np.random.default_rng(0), 150, np.linspace(-1.3, -0.7, 240), slopes=2)
    result = ct.accuracy_curve(errors, rng=0)
    least, _, most = result.curve.itertuples()
    assert most.conf_high > least.conf_low and "fail less than" in result._meaning()
    assert result.difference == pytest.approx(least.estimate - most.estimate)
    assert least.n_targets == 150


def test_with_clear_bands_the_gap_is_the_paired_t_interval_of_half_the_targets():
    errors = rasch_errors(np.random.default_rng(0), 2000, [1] * 3 + [-1] * 3)
    gaps = errors[:, :3].all(axis=1) * 1.0 - errors[:, 3:].all(axis=1)
    result = ct.accuracy_curve(errors, bands=2, n_resamples=10_000, rng=0)
    expected = gaps.mean() + np.array([-1.96, 0, 1.96]) * gaps.std() / 1000**0.5
    found = result.difference_low, result.difference, result.difference_high
    assert found == pytest.approx(expected, abs=0.002)


def test_people_who_read_stories_differ_by_band(data):
    people = ct.read_errors(data / "pragmatics" / "people.csv", values="correct")
    assert ct.accuracy_curve(people, rng=0).difference_low > 0
