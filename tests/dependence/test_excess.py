import itertools
from collections import Counter

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from scipy import stats

import corrtom as ct
from corrtom._dependence import excess_nulls, team_arrays, team_kernels
from corrtom._dependence.latent import tetrachoric
from corrtom._tables.matrix import Answers
from tests.helpers import error_arrays, one_line, rasch_errors, tiny_tables

MODELS = {reader: "abc"[reader // 4] for reader in range(12)}


def words(flags):
    return (flags.T @ (1 << np.arange(len(flags)))).astype(np.uint64)[:, None].copy()


def reachable(errors):
    """Every table that swaps within fully answered two-by-two squares can reach."""
    found, queue = {}, [errors]
    while queue:
        table = queue.pop()
        if found.setdefault(words(table == 1).tobytes(), table) is table:
            for cells in itertools.product(
                *(itertools.combinations(range(n), 2) for n in table.shape)
            ):
                square = table[np.ix_(*cells)]
                if np.all(square.sum(axis=0) == 1) and np.all(square.sum(axis=1) == 1):
                    queue.append(table.copy())
                    queue[-1][np.ix_(*cells)] = 1 - square
    return found


@settings(max_examples=20)
@given(error_arrays(targets=(3, 5), readers=(3, 4)))
def test_the_sampler_is_uniform_on_the_tables_it_can_reach(errors):
    tables, rng = reachable(errors), np.random.default_rng(0)
    chain = excess_nulls.exact_tables(
        words(errors == 1), words(errors >= 0), 3000 * len(tables), rng
    )
    seen = Counter(table.tobytes() for table in np.concatenate(list(chain))[74::75])
    assert set(seen) == set(tables)
    assert len(tables) == 1 or stats.chisquare(list(seen.values())).pvalue > 1e-4


@pytest.mark.parametrize(
    ("n_readers", "missing", "models"), [(3, 0, None), (7, 0.6, None), (12, 0.1, MODELS)]
)
def test_plain_and_compiled_kernels_give_the_very_same_test(
    monkeypatch, n_readers, missing, models
):
    errors = rasch_errors(
        np.random.default_rng(0), 150, np.linspace(-2, 1, n_readers), missing=missing
    )
    errors[:, 0] = np.nan_to_num(errors[:, 0])
    table = ct.from_wide(errors, values="error", models=models, cluster=np.arange(150) // 3)
    found = []
    for kernels in team_arrays, team_kernels:
        for module in "excess_nulls", "excess_terms":
            monkeypatch.setattr(f"corrtom._dependence.{module}.kernels_for", lambda _, k=kernels: k)
        found.append(ct.excess_test(table, n_resamples=60, rng=0).to_json())
    assert found[0] == found[1]


def test_a_chain_goes_on_from_one_stack_of_tables_to_the_next(monkeypatch):
    monkeypatch.setattr("corrtom._tables.matrix._BATCH_CELLS", 1)
    errors = np.eye(12)
    chain = excess_nulls.exact_tables(
        words(errors == 1), words(errors >= 0), 50, np.random.default_rng(0)
    )
    n_moved = [np.sum(tables[0] != words(errors == 1)) for tables in chain]
    assert len(n_moved) == 50 and np.mean(n_moved) > 10  # 11 when mixed, and 8.8 after one step


@given(error_arrays(targets=(3, 4), readers=(3, 3), missing=False))
def test_swaps_reach_every_complete_table_with_the_same_totals(errors):
    rows = [{*itertools.permutations(row)} for row in errors]
    alike = [t for t in itertools.product(*rows) if np.array_equal(np.sum(t, 0), errors.sum(0))]
    assert len(reachable(errors)) == len(alike)


@tiny_tables
@pytest.mark.parametrize("models", [None, dict(enumerate("aabb"))])
def test_the_exact_null_matches_enumeration(models):
    errors = np.array([[1, 1, 0, 0], [1, 1, 0, np.nan], [0, 0, 1, 1], [0, 1, 0, 0], [1, 0, 1, 1]])
    joint = np.array([np.sum(t[:, 0] * t[:, 1]) for t in reachable(errors).values()])
    table = ct.from_wide(errors, values="error", models=models)
    row = ct.tidy(ct.excess_test(table, n=2, n_resamples=10_000, rng=0)).iloc[0]
    assert row.estimate == pytest.approx(2 / joint.mean(), rel=0.03)
    assert row.p_value == pytest.approx(np.mean(joint >= 2), abs=0.02)


@pytest.mark.parametrize(
    "options",
    [{}, {"null": "rasch"}, {"null": "2pl"}, {"null": "rasch", "leave_one_out": True}],
    ids=str,
)
@pytest.mark.parametrize("cluster", [None, np.arange(1000) // 10], ids=["targets", "clusters"])
def test_every_null_finds_a_planted_blind_spot_and_no_other(options, cluster):
    rng = np.random.default_rng(0)
    errors = rasch_errors(rng, 1000, [-1.5] * 12)
    options = {**options, "n_resamples": 200, "rng": 0}

    def tested():
        holed = np.where(rng.random(errors.shape) < 0.1, np.nan, errors)
        table = ct.from_wide(holed, values="error", models=MODELS, cluster=cluster)
        return ct.tidy(ct.excess_test(table, **options)).set_index("model")

    assert tested().estimate.to_numpy() == pytest.approx(1, abs=0.25)
    errors[rng.random(1000) < 0.12, :4] = 1
    terms = tested()
    assert terms.p_adjusted["a"] < 0.01 and terms.estimate["a"] > terms.null_high["a"]
    assert terms.query("p_adjusted <= 0.05").index.tolist() == ["a"]


def planted(n_readers, models=None):
    rng = np.random.default_rng(0)
    own = 3 * rng.normal(size=(6000, 1)) * (np.arange(n_readers) < 4)
    errors = rasch_errors(rng, 6000, own - 1.5)
    return ct.from_wide(errors, values="error", models=models)


@pytest.mark.parametrize("models", [MODELS, None], ids=["models", "pairs"])
def test_one_blind_spot_distorts_the_others_null_but_accuses_no_one_else(models):
    terms = ct.tidy(ct.excess_test(planted(12, models), n_resamples=200, rng=0))
    is_guilty = terms.model == "a" if models else terms.reader_b < 4
    assert (terms.p_unadjusted[~is_guilty] < 0.01).any()
    assert (terms.p_adjusted <= 0.05).equals(is_guilty)


def test_of_two_models_neither_is_named():
    result = ct.excess_test(planted(8, dict(enumerate("aaaabbbb"))), n_resamples=200, rng=0)
    assert result.p_value < 0.01 and result._meaning().key == "excess_test.any"
    assert "it takes three models" in one_line(result)


def test_pairs_are_offered_as_readers_beside_their_models():
    errors = pd.DataFrame(rasch_errors(np.random.default_rng(0), 200, [0] * 3), columns=[*"xyz"])
    table = ct.from_wide(errors, values="error", models=dict(zip("xyz", "abc", strict=True)))
    terms = ct.tidy(ct.excess_test(table, n_resamples=50, rng=0))
    assert (terms.model + terms.model_b).tolist() == ["ab", "ac", "bc"]
    assert (terms.reader + terms.reader_b).tolist() == ["xy", "xz", "yz"]
    assert terms.p_value.equals(terms.p_unadjusted)


def test_a_large_table_is_not_copied_for_every_sample():
    answers = Answers.of_readers(ct.as_errors(np.eye(60)[np.arange(6000) % 60]), "")
    copied = excess_nulls._one_sample_at_a_time(answers, np.arange(60) < 40)
    assert copied.by_source(copied.total).tolist() == [1200] * 40 + [8 * 6000] * 20
    assert set(copied.by_target(copied.total)) == {21}


@pytest.mark.parametrize(
    ("rates", "correlation"), [((0.3, 0.3), -0.5), ((0.05, 0.4), 0.7), ((0.02, 0.02), 0.95)]
)
def test_latent_correlations_are_the_bivariate_normals(rates, correlation):
    normal = stats.multivariate_normal(cov=[[1, correlation], [correlation, 1]])
    both, (a, b) = normal.cdf(stats.norm.ppf(rates)), rates
    found = tetrachoric(both, a - both, b - both, 1 - a - b + both)
    assert found == pytest.approx(correlation, abs=0.003)


def test_samples_sorted_by_outcome_give_the_same_ratio():
    errors = rasch_errors(np.random.default_rng(0), 500, [-1] * 12)
    named = ct.from_wide(errors, values="error", models=MODELS)
    rows = named.to_frame().sort_values("error")[["target", "model", "error"]]
    samples = ct.as_errors(rows, target="target", model="model")
    a, b = (
        ct.tidy(ct.excess_test(t, rng=0)).sort_values("model").estimate for t in (named, samples)
    )
    assert a.to_numpy() == pytest.approx(b.to_numpy(), abs=0.01)


@pytest.mark.parametrize(
    ("models", "options", "message"),
    [
        ("aaaa", {}, "two or more models"),
        ("aabb", {}, "Lower n"),
        ("abcd", {"null": "2pl", "leave_one_out": True}, "several samples"),
        ("abcd", {"null": "irt"}, "must be one of"),
    ],
)
def test_unsupported_requests_say_why(models, options, message):
    table = ct.from_wide(pd.DataFrame(np.eye(4)), values="error", models=dict(enumerate(models)))
    with pytest.raises(ct.InputError, match=message):
        ct.excess_test(table, **options)


def two_models():
    """Samples of a, which err together, and of b, which err apart; as counts and as rows."""
    rng = np.random.default_rng(0)
    wrong = np.r_[4 * (rng.random(200) < 0.3), rng.binomial(4, 0.3, 200)]
    counts = pd.DataFrame({"target": np.tile(range(200), 2), "model": np.repeat(["a", "b"], 200)})
    rows = counts.loc[counts.index.repeat(4)].assign(error=(np.arange(4) < wrong[:, None]).ravel())
    return ct.from_counts(wrong, 4, **counts), ct.as_errors(rows, target="target", model="model")


@pytest.mark.parametrize("null", ["exact", "rasch"])
def test_counts_by_model_give_what_their_rows_do(null):
    counts, rows = (ct.excess_test(x, null=null, n_resamples=99, rng=0) for x in two_models())
    pd.testing.assert_frame_equal(counts.terms, rows.terms)


def test_a_model_that_is_never_tested_is_said_not_to_be():
    result = ct.excess_test(two_models()[0], n_resamples=99, rng=0)
    assert result.terms.tested.tolist() == [True, False]
    assert [line.split()[0] for line in str(result).splitlines() if "not tested" in line] == ["b"]


def test_counts_of_too_many_samples_are_refused_unwritten():
    with pytest.raises(ct.InputError, match="2,000,000,000 samples"):
        ct.excess_test(ct.from_counts([1, 2], 10**9, target=[0, 0], model=["a", "b"]))
