import json

import numpy as np
import pytest

import corrtom as ct
from corrtom._core.exceptions import notes_only
from corrtom._core.results import to_json
from corrtom._dependence.difficulty import Account
from corrtom._display import causes
from tests.helpers import one_line
from validation.claims._readers import Readers

OPTIONS = {"n_resamples": 200, "confidence_level": 0.95, "rng": 0}


def drawn(*camps, **design):
    return Readers(camps, **{"n_targets": 1500, **design}).draw(np.random.default_rng(0))


def why(table):
    with notes_only():
        section = causes.difficulty_section(table, 3, OPTIONS)
    return section, json.loads(to_json(section.data))


def blind_spots(**design):
    design = {"intercept": -1.5, "kind": "models", **design}
    return causes.blind_spots_section(drawn(4, 4, 4, **design), 3, OPTIONS)


@pytest.mark.parametrize("lumpy", [False, True])
def test_one_difficulty_accounts_for_nearly_all(lumpy):
    section, data = why(drawn(12, lumpy=lumpy))
    assert section.finding.key == "report.difficulty_all"
    assert data["share_from_difficulty"] > 0.9 and data["families"]["verdict"] == "one"
    assert data["independent"] < data["from_difficulty"] <= data["observed"]


def test_unrelated_families_are_not_put_down_to_difficulty():
    section, data = why(drawn(6, 6, slope=0, own=4.0))
    assert section.finding.key == "families.several" and "accounts for" not in section.text()
    assert "includes '6', '7', '8', '9', '10', '11'." in one_line(section.text())
    assert data["share_from_difficulty"] < 0.05 and data["share_low"] == pytest.approx(0)


def test_models_own_errors_are_not_put_down_to_difficulty():
    section, _ = why(drawn(4, 4, 4, own=1.5, kind="models"))
    assert section.finding.key == "report.difficulty_most"


def test_opposed_families_are_found_though_they_cancel_in_the_mean():
    section, data = why(drawn(6, 6, slope=0, prevalence=0.5, leaning=(-1, 1)))
    assert data["association_test"]["p_value"] > 0.05
    assert section.finding.key == "families.leaning" and "leans to the answer '1'" in section.text()


@pytest.mark.parametrize(
    "table", [drawn(6, slope=0), drawn(5, kind="samples"), ct.from_counts([0, 0, 3, 1] * 20, 3)]
)
def test_an_unknown_cause_keeps_its_keys_and_makes_no_finding(table):
    section, data = why(table)
    assert section.finding == "" and data["observed"] > 0
    assert data["share_from_difficulty"] is None and data["from_difficulty"] is None


def test_a_blind_spot_is_named_alone_with_its_test_and_the_other_cause():
    section = blind_spots(own=(2.5, 0, 0))
    assert "1 of 3 models" in section.finding and "The largest is '0'," in section.finding
    assert "wrong labels" in section.finding
    assert "feel difficulty unequally (2PL)" in one_line(section.text())


def test_a_trifling_excess_is_no_blind_spot():
    section = blind_spots(n_targets=8000, intercept=(1, 0, 0), own=(1.0, 0, 0))
    row = section.data["exact"].terms.iloc[0]
    assert row.p_adjusted < 0.05 and row.estimate < 1.1
    assert section.finding == "" and "at least 1.1 times" in one_line(section.text())


def test_a_steep_model_has_no_blind_spot():
    section = blind_spots(n_targets=3000, slope=(3, 1, 1), intercept=(-2.5, -1.5, -1.5))
    assert section.data["exact"].p_value < 0.05 and section.finding == ""


def test_wrong_labels_are_offered_in_place_of_a_blind_spot():
    section = blind_spots(n_targets=3000, intercept=(-4, -2.5, -1), wrong_labels=0.03)
    assert section.finding == ""
    assert "For '0', these data do not tell a blind spot from wrong" in one_line(section.text())


def test_models_with_many_runs_are_sampled_and_not_refused():
    table = drawn(40, 40, 40, n_targets=600, own=(2.5, 0, 0), kind="models")
    section = causes.blind_spots_section(table, 3, OPTIONS)
    assert "The largest is '0'," in section.finding and "up to 5 of a model's" in section.text()


def test_only_readers_who_mostly_meet_get_a_picture():
    assert why(drawn(6, n_targets=200))[0].picture is not None
    assert why(drawn(3, n_targets=200))[0].picture is None
    assert why(drawn(100, n_targets=200, answers=4, slope=3))[0].picture is None


@pytest.mark.parametrize(
    ("share", "least", "said"),
    [(0.95, 0.8, "nearly all"), (0.95, 0.6, "most"), (0.95, 0.4, None), (0.6, 0.55, "most")],
)
def test_an_amount_is_claimed_only_if_its_lower_limit_allows(share, least, said):
    sentence = causes._amount(Account(0.01, 0.1, share, least, 1, is_one_family=True))
    assert not causes._amount(Account(0.01, 0.1, share, least, 1))
    assert f"accounts for {said} of" in sentence if said else not sentence
