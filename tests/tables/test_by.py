import pytest

import corrtom as ct


@pytest.fixture(scope="module")
def digits():
    return ct.datasets.load_example("digits")


def test_each_row_is_the_glance_of_its_group(digits):
    rows = ct.by(digits, "model", ct.n_eff, n=2, rng=0).set_index("model")
    alone = ct.glance(ct.n_eff(digits.query("model == 'tree'"), n=2, rng=0))
    assert rows.loc["tree"].to_dict() == alone.iloc[0].to_dict()


def test_a_small_group_is_a_row_of_nan_and_a_warning(digits):
    table = digits.query("reader not in ['tree-0', 'tree-1']")
    with pytest.warns(ct.UndefinedWarning, match="For model 'tree'.*no target has more than 2"):
        rows = ct.by(table, "model", ct.n_eff)
    assert rows.estimate.isna().tolist() == [False] * 4 + [True]
    with pytest.warns(ct.UndefinedWarning):
        assert list(ct.by(table, "model", ct.n_eff, n=9).columns) == list(rows.columns)


def test_blank_values_form_a_group_and_clashing_names_are_kept_apart(digits):
    frame = digits.to_frame()
    rows = ct.by(frame.assign(team=frame.truth.where(frame.truth == 8)), "team", ct.n_eff)
    assert rows.team_group.isna().tolist() == [True, False]
    assert rows.n_targets.sum() == digits.n_targets


def test_a_bad_argument_is_an_error_and_not_a_row_of_nan(digits):
    with pytest.raises(ct.InputError, match="baseline"):
        ct.by(digits, "model", ct.n_eff, baseline="none")


def test_detail_stacks_each_groups_tidy_rows(digits):
    rows = ct.by(digits, "model", ct.redundancy_curve, detail=True, n_resamples=20, rng=0)
    alone = ct.tidy(ct.redundancy_curve(digits.query("model == 'tree'"), n_resamples=20, rng=0))
    assert len(rows) == 5 * 4
    assert rows[rows.model == "tree"].estimate.tolist() == alone.estimate.tolist()


def test_a_users_function_may_return_a_number(digits):
    rows = ct.by(digits, "model", lambda group: group.to_frame().error.mean())
    expected = digits.to_frame().groupby("model").error.mean()
    assert rows.set_index("model").estimate.to_dict() == expected.to_dict()
    with pytest.raises(ct.InputError, match="a number or a corrtom result; got DataFrame"):
        ct.by(digits, "model", ct.ErrorTable.to_frame)
