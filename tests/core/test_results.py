import dataclasses

import numpy as np
import pytest

import corrtom as ct
from tests.helpers import rasch_errors

ERRORS = rasch_errors(np.random.default_rng(0), 100, [0] * 4)


def test_results_are_frozen_and_repeatable():
    result = ct.n_eff(ERRORS, rng=1)
    assert result == ct.n_eff(ERRORS, rng=1) != ct.n_eff(ERRORS, rng=2)
    with pytest.raises(dataclasses.FrozenInstanceError):
        result.estimate = 3


def test_tidy_hands_out_a_copy():
    result = ct.redundancy_curve(ERRORS)
    rows = ct.tidy(result)
    rows.loc[0, "n"] = 99
    assert ct.tidy(result).n.tolist() == [1, 2, 3, 4]


def test_only_results_can_be_tidied():
    with pytest.raises(ct.InputError, match="got float"):
        ct.glance(1.0)


def test_warnings_point_at_the_callers_line():
    with pytest.warns(ct.ReliabilityWarning) as caught:
        ct.n_eff(ERRORS[:10])
    assert caught[0].filename == __file__
