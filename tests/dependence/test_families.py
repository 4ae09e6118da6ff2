import itertools

import numpy as np
import pandas as pd
import pytest

import corrtom as ct
from corrtom._dependence.difficulty import account_of_failure
from corrtom._dependence.families import membership_text
from tests.helpers import one_line, tiny_tables
from validation.claims._readers import Readers

UNRELATED = {"slope": 0, "own": 4.0, "intercept": -2.5}


def drawn(*camps, **design):
    return Readers(camps, **{"n_targets": 1500, **design}).draw(np.random.default_rng(0))


def families(errors, **options):
    return ct.families(errors, n_resamples=400, rng=0, **options)


def groups_of(result):
    return sorted(sorted(rows.reader) for _, rows in result.members.groupby("family"))


@pytest.mark.parametrize(
    "design",
    [
        {},
        {"slope": (0.7, 1.5, 2.5)},
        {"lumpy": True},
        {"slope": 4, "intercept": (-6, -6, 0)},
        {"kind": "samples"},
        {"answers": 4, "n_targets": 5000},
    ],
    ids=str,
)
def test_one_difficulty_is_one_family(design):
    result = families(drawn(4, 4, 4, **design))
    assert (result.verdict, result.n_families) == ("one", 1)
    assert result.estimate == pytest.approx(1, abs=0.1)


@pytest.mark.parametrize("camps", [(6, 6), (9, 3), (4, 4, 4), (2,) * 6])
def test_unrelated_families_are_found_whole(camps):
    result = families(drawn(*camps, n_targets=8000, **UNRELATED))
    truth = np.split(np.arange(12), np.cumsum(camps)[:-1])
    assert groups_of(result) == [family.tolist() for family in truth]
    assert (result.verdict, result.unclear) == ("several", ())
    assert result.estimate == pytest.approx(0, abs=0.1)


@pytest.mark.parametrize("kind", ["readers", "samples"])
def test_the_share_is_the_covariance_across_over_that_of_all_pairs(kind):
    design = {"own": 1.5, "spread": 0, "n_targets": 4000}
    frame = drawn(6, 6, **design).to_frame()
    covariance = np.cov(frame.error.to_numpy().reshape(-1, 12).T)
    share = covariance[:6, 6:].mean() / covariance[np.triu_indices(12, 1)].mean()
    result = families(drawn(6, 6, kind=kind, **design))
    assert result.estimate == pytest.approx(share, abs=0.005)
    assert result.conf_low < share < result.conf_high < result.conf_low + 0.12


def test_kappa_pools_the_pairs_of_each_two_given_groups():
    table = drawn(2, 3, 2, own=1.0, n_targets=300, kind="vendor")
    wrong = table.to_frame().error.to_numpy().reshape(-1, 7)
    vendor, rates = np.array([0, 0, 1, 1, 1, 2, 2]), wrong.mean(axis=0)
    result = families(table, group="vendor")
    assert result.members.family.tolist() == vendor.tolist() and len(result.kappa) == 6
    for row in ct.tidy(result).itertuples():
        pairs = itertools.combinations(range(7), 2)
        a, b = np.transpose([p for p in pairs if (*vendor[[*p]],) == (row.family_a, row.family_b)])
        chance = np.mean(rates[a] * (1 - rates[b]) + rates[b] * (1 - rates[a]))
        assert row.kappa == pytest.approx(1 - np.mean(wrong[:, a] != wrong[:, b]) / chance)
        assert row.conf_low < row.kappa < row.conf_high


def test_independent_readers_beside_a_family_are_in_none():
    result = families(drawn(4, 8, slope=0, own=(4.0, 0)))
    assert result.verdict == "some" and result.members.family.tolist() == [1] * 4 + [0] * 8


def test_a_model_unrelated_to_the_other_three_is_a_family():
    table = drawn(4, 4, 4, 4, slope=(2, 2, 2, 0), own=(0, 0, 0, 2.0), kind="samples")
    assert groups_of(families(table)) == [[0, 1, 2], [3]]


def test_the_digits_models_are_one_family_whatever_their_blind_spots():
    result = families(ct.datasets.load_example("digits"))
    assert result.verdict == "one" and result.estimate > 0.85


def test_one_noisy_reader_is_not_a_family():
    assert families(drawn(7, 1, slope=(1.5, 0), n_targets=3000)).verdict == "one"


def test_readers_who_belong_nowhere_are_not_named():
    result = families(drawn(4, 4, 3, slope=0, own=(3.0, 3.0, 0)))
    assert result.unclear == (8, 9, 10) and "'9'" not in membership_text(result)


def test_a_crowd_too_thin_to_show_its_families_is_not_called_one_family():
    result = families(drawn(150, 150, slope=0, own=2.0, n_targets=400, answers=5))
    assert result.verdict == "undecided" and result.conf_low < 0


def test_pools_that_share_no_target_are_not_called_one_family():
    frame = drawn(12).to_frame()
    assert families(frame[frame.reader % 2 == frame.target % 2]).verdict == "undecided"


def test_a_leaning_is_named_but_mere_inaccuracy_is_not():
    table = drawn(8, 4, slope=1, prevalence=0.5, leaning=(-1, 1))
    found = families(table).leanings.set_index("family")
    shares = table.to_frame().groupby(lambda row: row % 12 >= 8).answer.mean()
    assert found.label.to_dict() == {1: 0, 2: 1}
    assert (found.share[2], found.others[2]) == pytest.approx((shares[True], shares[False]))
    unequal = families(drawn(6, 6, slope=0.5, own=2.0, intercept=(-3, -0.7), prevalence=0.1))
    assert unequal.verdict == "several" and unequal.leanings.empty


def test_copies_in_a_cluster_add_no_precision():
    wrong = drawn(6, 6, own=1.5, n_targets=400).to_frame().error.to_numpy().reshape(-1, 12)
    cluster = np.repeat(np.arange(400), 9)
    once, again = (
        families(wrong),
        families(ct.from_wide(wrong[cluster], values="error", cluster=cluster)),
    )
    assert again.conf_high - again.conf_low > 0.8 * (once.conf_high - once.conf_low)


def test_the_judges_split_into_strict_and_lenient(data):
    frame = pd.read_csv(data / "judges" / "civil_comments.csv", index_col="target")
    result = families(ct.from_wide(frame, values="answer"))
    assert result.verdict == "several" and result.conf_high < 0.1
    strictest = result.members.set_index("reader").family[
        frame.drop(columns="truth").mean().idxmax()
    ]
    assert (strictest, 1) == tuple(result.leanings.iloc[0][["family", "label"]])


@tiny_tables
@pytest.mark.parametrize(
    "errors",
    [np.zeros((30, 4)), np.ones((30, 5)), np.tile(np.eye(4), (9, 1)), np.eye(4), np.eye(6)[:, :3]],
)
def test_tables_with_nothing_shared_are_undecided(errors):
    result = families(errors)
    assert result.verdict == "undecided" and np.isnan(result.estimate)
    assert "nan" not in one_line(result).lower().split()


@pytest.mark.parametrize(
    ("errors", "options", "message"),
    [
        (ct.from_counts([1, 2], [3, 3]), {}, "which reader"),
        (np.eye(8)[:, :2], {}, "three readers"),
        (drawn(5, n_targets=9, kind="samples"), {}, "two models"),
        (np.eye(3), {}, "4 targets"),
        (drawn(4, n_targets=9), {"group": "target"}, "exactly one target"),
    ],
)
def test_tables_that_cannot_show_families_are_refused(errors, options, message):
    with pytest.raises(ct.InputError, match=message):
        families(errors, **options)


@pytest.mark.parametrize("own", [0, 1.0, 1.5])
def test_the_failure_from_difficulty_is_that_of_readers_without_their_blind_spots(own):
    table = drawn(3, 3, 3, 3, own=own, spread=0, n_targets=6000, kind="models")
    account = account_of_failure(table, 3, families(table))
    # Readers of three different models share nothing else.
    mixed = ct.joint_failure(table, team="mixed", n_resamples=10, rng=0).estimate
    share = (mixed - account.independent) / (account.observed - account.independent)
    assert account.share == pytest.approx(share, abs=0.05)
    assert account.from_difficulty == pytest.approx(mixed, rel=0.05)
