"""Whatever corrtom concludes, and every interval that it gives, is in the claims study."""

import ast
import dataclasses
import inspect
import re
from pathlib import Path

import pytest

import corrtom as ct
from corrtom._core.conclusions import Conclusion
from corrtom._panels import fitted_vote
from tests.display import tables
from tests.laws import tables as laws
from validation.claims import _rates, subjects
from validation.claims._caveats import CALIBRATED, KNOWN_MISSES
from validation.common import RESULTS

SUBJECTS = subjects()
CLAIMS = [key for subject in SUBJECTS.values() for key in subject.CLAIMS]
WORLDS = [world for subject in SUBJECTS.values() for world in subject.WORLDS]


def test_every_conclusion_in_the_source_is_listed():
    calls = [
        node
        for file in Path(ct.__file__).parent.rglob("*.py")
        for node in ast.walk(ast.parse(file.read_text("utf-8")))
        if isinstance(node, ast.Call) and ast.unparse(node.func) == "Conclusion"
    ]
    looked_up = [call.args[0] for call in calls if not isinstance(call.args[0], ast.Constant)]
    assert [ast.unparse(node) for node in looked_up] == ["_KEYS[beaten]"]
    keys = {call.args[0].value for call in calls if isinstance(call.args[0], ast.Constant)}
    keys |= set(fitted_vote._KEYS.values())
    assert keys and keys - set(CLAIMS) == set()


@pytest.mark.parametrize("key", CLAIMS)
def test_a_claim_has_two_false_worlds_and_a_true_one(key):
    assert sum(key in world.false for world in WORLDS) >= 2
    assert any(key in world.true for world in WORLDS)


def test_every_function_with_a_verdict_or_an_interval_is_studied():
    def functions_of(keys):
        return {key.replace("(", ".").partition(".")[0] for key in keys}

    judged = functions_of(CLAIMS)
    covered = functions_of(key for world in WORLDS for key in world.intervals)
    exempt = {"report", "prop3_check"}  # the one is studied by sentence; the other has no interval
    lacking = []
    for module, name in [(x, name) for x in (ct, ct.sims) for name in x.__all__]:
        if not inspect.isfunction(function := getattr(module, name)) or name in exempt:
            continue
        kind = function.__annotations__["return"]
        fields = (
            {f.name for f in dataclasses.fields(kind)} if dataclasses.is_dataclass(kind) else ()
        )
        if "confidence_level" in inspect.signature(function).parameters and name not in covered:
            lacking.append(f"the interval of {name}")
        if "verdict" in fields and name not in judged:
            lacking.append(f"the verdict of {name}")
    assert lacking == []


@pytest.mark.parametrize("name", SUBJECTS)
def test_every_world_has_its_recorded_rates(name):
    assert {world: set(rates) - {"runs"} for world, rates in _rates.stored(name).items()} == {
        world.name: {*world.false, *world.true, *world.intervals} for world in SUBJECTS[name].WORLDS
    }


@pytest.mark.parametrize("name", SUBJECTS)
def test_recorded_rates_are_within_their_bounds_or_are_known_misses(name):
    """Mend a miss or explain it. If it may be chance, rerun that world with more runs."""
    rows = _rates.rows_of(name)
    missed = rows[rows.aim == _rates.MISSED]
    known = {(miss.world, miss.key) for miss in KNOWN_MISSES if miss.subject == name}
    assert set(zip(missed.world, missed.key, strict=True)) == known
    assert rows.runs.min() >= 20


@pytest.mark.parametrize("name", SUBJECTS)
def test_rates_of_a_tenth_would_all_be_misses(name, monkeypatch):
    tenths = {
        world.name: {key: 0.1 for _, key in world.keys_by_role()} | {"runs": 400}
        for world in SUBJECTS[name].WORLDS
    }
    monkeypatch.setattr(_rates, "stored", lambda _: tenths)
    assert set(_rates.rows_of(name).aim) == {_rates.MISSED}


@pytest.mark.parametrize(
    ("role", "rate", "runs", "aim"),
    [
        ("false", 0.065, 400, ""),
        ("false", 0.0675, 400, _rates.MISSED),
        ("true", 0.8, 400, ""),
        ("true", 0.7975, 400, _rates.MISSED),
        ("intervals", 0.92, 400, ""),
        ("intervals", 0.9175, 400, _rates.MISSED),
        ("intervals", 0.9, 100, _rates.UNSETTLED),
        ("intervals", 0.8, 100, _rates.MISSED),
        ("intervals", float("nan"), 100, _rates.MISSED),
    ],
)
def test_a_rate_is_judged_by_its_role_and_its_runs(role, rate, runs, aim):
    assert _rates.judged(role, rate, runs) == aim


def test_every_known_miss_is_in_a_subject():
    assert {miss.subject for miss in KNOWN_MISSES} <= set(SUBJECTS)


@pytest.mark.parametrize("constant", CALIBRATED, ids=lambda constant: constant.name)
def test_a_calibrated_constant_has_other_worlds_that_report_on_it(constant):
    for key in constant.keys:
        studied = {x.name for x in WORLDS if key in (*x.false, *x.true, *x.intervals)}
        assert studied & set(constant.worlds) and studied - set(constant.worlds)
    assert set(constant.worlds) <= {world.name for world in WORLDS}


def reports():
    frame, options = tables.verdicts(n_targets=300), {"n_resamples": 99, "rng": 0}
    frame = frame.set_axis(["target", "truth", "reader", "answer"], axis=1)
    yield ct.report(frame, mtp2=True, prices={f"j{i}": 5 - i for i in range(5)}, **options)
    yield ct.report(frame.assign(truth=frame.truth.where(frame.target < 100)), **options)
    yield ct.report(frame.drop(columns="truth"), **options)
    yield ct.report(frame[frame.reader == "j0"], **options)
    yield ct.report(tables.samples(), **options)
    yield ct.report(tables.crowd(60, 200), **options)
    yield ct.report(ct.from_counts([0, 1, 2, 3] * 20, 3), **options)
    yield from (ct.report(laws.table(kind), **options) for kind in ("scores", "cutoff", "chances"))
    yield ct.report(laws.data("scores").with_columns(truth=None).table(), **options)


def plain_sentences(report):
    """Those that are neither conclusions nor notes, without their names and numbers."""
    for section in report._sections:
        for text in [section.finding, *section.blocks]:
            if isinstance(text, str) and not isinstance(text, Conclusion) and text[:4] != "Note":
                text = re.sub(r"(?<!\w)'[^']*'(, '[^']*')*", "X", text)
                text = re.sub(r"(over |under )?(?<![A-Za-z])-?\d+([.,]\d+)*(?![A-Z])%?", "N", text)
                yield from filter(None, re.split(r"(?<=\.) ", text))


def test_the_report_has_no_sentence_that_the_study_has_not_seen():
    """A new sentence is either a Conclusion, with its worlds, or is listed as a description."""
    known = (RESULTS.parent / "claims" / "descriptions.txt").read_text("utf-8").splitlines()
    said = {sentence for report in reports() for sentence in plain_sentences(report)}
    assert len(said) > 40 and sorted(said - set(known)) == []
