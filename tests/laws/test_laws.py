"""The laws that every function of a table obeys, on tables of every kind."""

import functools
import inspect
import json

import numpy as np
import pandas as pd
import pytest

import corrtom as ct
from corrtom._labelling.model import labelling
from corrtom._tables import views
from corrtom._tables.votes import table_votes
from corrtom._votes.features import designed
from corrtom._votes.truth_model import predict_truths
from tests.helpers import one_line, tiny_tables
from tests.laws.tables import EXEMPT, KINDS, QUICK, STATISTICS, data, result, sources, table, trio

pytestmark = tiny_tables
every_kind = pytest.mark.parametrize("kind", KINDS)
every_function = pytest.mark.parametrize("name", STATISTICS)


def test_every_function_is_tried_or_exempt():
    functions = [name for name in ct.__all__ if inspect.isfunction(getattr(ct, name))]
    exempt = " ".join(EXEMPT.values()).split()
    assert sorted([*{name.split()[0] for name in STATISTICS}, *exempt]) == sorted(functions)
    for name in EXEMPT["takes no table"].split():
        assert "errors" not in inspect.signature(getattr(ct, name)).parameters


@every_function
def test_every_function_takes_some_kind(name):
    assert any(result(name, table(kind)) is not None for kind in KINDS)


# Blind


@every_kind
def test_decisions_ignore_truths(kind):
    given, vote = data(kind), result("fit_vote", table(kind))
    truths = given.frame.groupby("target").truth.first()
    moved = given.frame.target.map(dict(zip(truths.index, truths[::-1], strict=True)))
    for other in (
        given.with_columns(truth=moved),
        given._replace(frame=given.frame.drop(columns="truth")),
    ):
        assert ct.decide(vote, other.table()).equals(result("decide", table(kind)))
        assert ct.agreement(other.table(), **QUICK).estimate == pytest.approx(
            result("agreement", table(kind)).estimate
        )


@every_kind
def test_a_held_out_decision_ignores_its_own_truth(kind):
    def held_out(errors, target):
        votes = table_votes(errors)
        found = predict_truths(votes, designed(votes), np.random.default_rng(0))
        rows = found.tally.target == votes.target.labels.get_loc(target)
        return found.probability[rows], found.probability[~rows]

    given = data(kind)
    known = given.frame.dropna()
    target, wrong = known[known.answer != known.truth].iloc[0][["target", "answer"]]
    changed = given.with_columns(truth=given.frame.truth.mask(given.frame.target == target, wrong))
    before, after = held_out(table(kind), target), held_out(changed.table(), target)
    assert before[0] == pytest.approx(after[0], abs=1e-9)
    assert before[1] != pytest.approx(after[1], abs=1e-9)


@every_kind
def test_the_error_of_the_decisions_is_the_one_claimed(kind):
    truth = data(kind).frame.groupby("target").truth.first()
    if truth.notna().all():
        decisions, vote = result("decide", table(kind)), result("fit_vote", table(kind))
        error = np.mean(decisions.answer.to_numpy() != truth[decisions.target].to_numpy())
        assert vote.conf_low <= error <= vote.conf_high


# Spelling


@functools.cache
def respelled(kind):
    """Rows and columns shuffled, and new names that sort the other way."""
    frame = data(kind).frame.sample(frac=1, random_state=0).iloc[:, ::-1]
    names = {
        x: frame[x].map(lambda name: f"{99 - int(name[1:])}_{name}")
        for x in ("reader", "model")
        if x in frame
    }
    labels = {
        x: frame[x].map(lambda label: f"L{10**7 - int(label)}", "ignore")
        for x in ("answer", "truth")
    }
    return data(kind)._replace(frame=frame.assign(**names, **labels)).table()


def estimates(found):
    """Every estimate and verdict, in an order that no name affects."""
    if isinstance(found, ct.results.Report):
        return [*values_under("estimate", json.loads(found.to_json()))], []
    frames = [found] if isinstance(found, pd.DataFrame) else [ct.glance(found), ct.tidy(found)]
    numbers = [
        "estimate",
        "in_sample",
        "failure",
        "independent",
        "probability",
        "weight",
        "deferred",
        "shrunk",
    ]
    return (
        [
            x
            for frame in frames
            for name in numbers
            if name in frame
            for x in np.sort(frame[name].astype(float))
        ],
        [getattr(found, name, None) for name in ("verdict", "better", "advice")],
    )


def values_under(key, value):
    if isinstance(value, list):
        yield from sorted(x for item in value for x in values_under(key, item))
    elif isinstance(value, dict):
        for name, item in value.items():
            yield from (
                [item] if name == key and isinstance(item, float) else values_under(key, item)
            )


@every_kind
@every_function
def test_order_and_names_change_nothing(name, kind):
    if name == "report" and kind not in ("samples", "few labels"):
        return  # its parts are each tried on every kind
    first, second = result(name, table(kind)), result(name, respelled(kind))
    assert (first is None) == (second is None)
    if first is not None:
        (numbers, verdicts), expected = estimates(second), estimates(first)
        assert numbers == pytest.approx(expected[0], rel=1e-4, abs=1e-6, nan_ok=True)
        assert verdicts == expected[1]


# One answer


def of(errors, names):
    return errors.query(f"{'reader' if errors.readers else 'model'} in @names")


@every_kind
def test_a_reader_has_one_accuracy(kind):
    errors = table(kind)
    error = 1 - ct.tidy(result("accuracy", errors)).set_index("reader").estimate
    board = ct.tidy(result("leaderboard", errors)).set_index("system").estimate
    assert board[error.index].tolist() == pytest.approx((1 - error).tolist())
    for name in sources(errors)[:3]:
        alone = of(errors, [name])
        assert 1 - ct.accuracy(alone, **QUICK).estimate == pytest.approx(error[name])
        assert ct.joint_failure(alone, n=1, unlabelled="use", **QUICK).estimate == pytest.approx(
            error[name]
        )
        if errors.readers:
            value = ct.team_value(errors, team=[name], rule="vote", defer_cost=1, **QUICK)
            assert value.error_rate == pytest.approx(error[name])
    if kind == "crowd":
        return
    best = result("fit_vote", errors).rivals.iloc[1]
    single = result("select_team", errors).comparisons.iloc[-1]
    assert (best.reader,) == single.team == (result("frontier", errors).single,)
    assert [best.estimate, single.in_sample] == pytest.approx([error[best.reader]] * 2)
    overall = result("accuracy", errors).estimate
    assert result("belief_knee", errors).accuracy == pytest.approx(overall)
    assert ct.n_eff(errors, n=1, unlabelled="use", **QUICK).error_rate == pytest.approx(1 - overall)


@pytest.mark.parametrize("kind", [kind for kind in KINDS if kind not in ("crowd", "samples")])
def test_a_named_vote_has_one_error(kind):
    errors, use = table(kind), {"fails": "vote", "unlabelled": "use", **QUICK}
    team = trio(errors)
    expected = ct.joint_failure(of(errors, team), **use).estimate
    found = [
        ct.tidy(ct.redundancy_curve(of(errors, team), **use)).estimate.iloc[-1],
        result("team_value", errors).error_rate,
        ct.select_team(errors, fails="vote", keep=team, **QUICK).in_sample,
    ]
    if kind != "gaps":  # there the fitted vote also takes the targets that only some answered
        found.append(ct.fit_vote(errors, team=team, **QUICK).rivals.estimate[0])
    assert found == pytest.approx([expected] * len(found))
    for rule in ct.tidy(result("frontier", errors)).query("kind == 'vote'").itertuples():
        assert rule.in_sample == pytest.approx(
            ct.joint_failure(of(errors, rule.team), **use).estimate
        )


def test_a_report_uses_one_setting_throughout():
    report = json.loads(result("report", table("few labels")).to_json())
    plain, best, _ = report["vote"]["fit_vote"]["rivals"]
    assert plain["estimate"] == pytest.approx(
        report["curve"]["vote_curve"]["curve"][-1]["estimate"]
    )
    accuracy = {row["reader"]: row["accuracy"] for row in report["readers"]["readers"]}
    single = report["panel"]["select_team"]["comparisons"][-1]
    assert [best["estimate"], single["in_sample"]] == pytest.approx(
        [1 - accuracy[best["reader"]]] * 2
    )


# Parts


@every_kind
def test_the_parts_add_up_to_the_whole(kind):
    errors = table(kind)
    for name, options in (
        ("accuracy", {}),
        ("joint_failure", {"fails": "any", "n": 2, "unlabelled": "use"}),
    ):
        statistic = functools.partial(getattr(ct, name), **options, **QUICK)
        whole, groups = statistic(errors), ct.by(errors, "topic", statistic).set_index("topic")
        assert (groups.n_targets.sum(), groups.n_unlabelled.sum()) == (
            whole.n_targets,
            whole.n_unlabelled,
        )
        sizes = groups.n_targets + groups.n_unlabelled
        assert np.average(groups.estimate, weights=sizes) == pytest.approx(whole.estimate)
        assert statistic(errors.query("topic == 'y'")).estimate == pytest.approx(
            groups.estimate["y"]
        )


def test_a_part_keeps_the_labelling_of_the_whole():
    errors = table("disputes")
    assert not labelling(errors).is_random
    with pytest.warns(ct.ReliabilityWarning, match="not like the rest"):
        ct.joint_failure(errors.query("reader == 'r0'").query("topic == 'x'"), n=1, **QUICK)
    parts = [labelling(part) for _, part in views.groups(errors, ["truth"], "")]
    assert sum(part.accounts[0].weight.sum() for part in parts) == pytest.approx(400)


# Alone


@every_kind
def test_a_target_is_decided_alone_as_in_a_batch(kind):
    given, batch = data(kind), result("decide", table(kind))
    # The least sure have the ties.
    for row in batch[batch.probability > 0].nsmallest(4, "probability").itertuples():
        own = given.frame[given.frame.target == row.target].drop(columns="truth")[::-1]
        (alone,) = ct.decide(
            result("fit_vote", table(kind)), given._replace(frame=own).table()
        ).itertuples()
        assert (alone.answer, alone.deferred) == (row.answer, row.deferred)
        assert alone.probability == pytest.approx(row.probability)


# Nothing vanishes


@functools.cache
def flawed(kind):
    """With blanks left out, a target that nobody answered, and answers spelled as no truth is."""
    frame = data(kind, is_noise=True).frame.astype({"answer": object, "truth": object})
    frame = frame.replace({x: {0: "no", 1: "yes"} for x in ("answer", "truth")})
    frame.loc[frame.dropna().query("answer == 'yes'").index[:9], "answer"] = "yess"
    frame.loc[(frame.target == 5) | (frame.index == 100), "answer"] = None
    return data(kind)._replace(frame=frame)


@functools.cache
def flawed_table(kind):
    return flawed(kind).table()


def names_the_flaws(text):
    flaws = ["'yess'", "Missing answers left out: 7 of 720", "for want of an answer: 1 of 120"]
    return [flaw for flaw in flaws if flaw not in one_line(text)] == []


@every_function
def test_every_result_names_what_was_left_out_and_each_check(name):
    found = result(name, flawed_table("named"))
    found = result(name, flawed_table("samples")) if found is None else found
    notes = found.attrs["notes"] if isinstance(found, pd.DataFrame) else found.notes
    assert names_the_flaws(" ".join(notes))
    assert isinstance(found, pd.DataFrame) or names_the_flaws(found)


@pytest.mark.parametrize(
    "command", ["report", "vote", "team --fails vote", "team --team r0 r1 r2 --defer-cost 1"]
)
def test_every_command_does_too(command, cli, tmp_path):
    flawed("named").frame.to_csv(tmp_path / "a.csv", index=False)
    name, *flags = command.split()
    assert names_the_flaws(cli(name, tmp_path / "a.csv", *flags, "--n-resamples", 49)[1])


# Nothing from nothing


def test_no_rule_is_said_to_beat_the_commonest_truth_on_noise():
    said = {name: [] for name in ("fit_vote", "select_team", "frontier", "team_value", "accuracy")}
    for kind in KINDS:
        for seed in range(2):
            errors = data(kind, seed, is_noise=True).table()
            for name, claims in said.items():
                if (found := result(name, errors)) is None:
                    continue
                # Always answering 0 is wrong on 40% of targets, which is team_value's cost of deferring.
                lowest = {"team_value": 0, "accuracy": 0.6}.get(name)
                claims.append(found.conf_high < 0.4 if lowest is None else found.conf_low > lowest)
    assert min(map(len, said.values())) >= 12
    assert max(map(np.mean, said.values())) <= 0.05
