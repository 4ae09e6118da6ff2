import numpy as np
import pandas as pd
import pytest

import corrtom as ct
from corrtom._labelling.strata import Bands, label_bands, selection_gap, selection_notes


def answers(rng, n_targets, shift=0.0):
    rates = 1 / (1 + np.exp(1.5 + shift + rng.normal(size=n_targets)))
    return (rng.random((n_targets, 5)) < rates[:, None]).astype(int)


def table_of(given, is_labelled, cluster=None):
    truth = np.where(is_labelled, 0, np.nan)
    return ct.from_wide(pd.DataFrame(given), values="answer", truth=truth, cluster=cluster)


def test_weights_restore_each_level_of_agreement():
    share = np.repeat([0.6, 0.8, 1.0], [100, 300, 600])
    is_labelled = np.isin(np.arange(1000), [*range(50), *range(100, 110), 400, 401])
    bands = Bands.of(share, is_labelled)
    assert bands.weights[[0, 100, 400, 999]].tolist() == [2, 30, 300, 0]
    assert not bands.is_unknown.any()


def test_labelling_the_most_disputed_leaves_the_rest_unknown():
    share = np.repeat(np.arange(10, 21) / 20, 100)
    bands = Bands.of(share, np.arange(1100) < 230)
    assert bands.is_unknown.tolist() == (share > 0.6).tolist()
    assert bands.weights.sum() == pytest.approx(300)


def test_unanimous_targets_are_a_band_apart():
    given = np.repeat([[0, 0, 0], [0, 0, 1]], [3, 197], axis=0)
    bands = label_bands(table_of(given, np.arange(200) % 10 == 5))
    assert (bands.sizes.tolist(), bands.n_labels.tolist()) == ([197, 3], [20, 0])


@pytest.mark.parametrize("n_clusters", [1000, 5])
def test_labelling_disagreements_draws_a_warning(n_clusters):
    given = answers(np.random.default_rng(0), 1000)
    is_labelled = given.any(axis=1) & (np.arange(1000) < 100)
    table = table_of(given, is_labelled, np.arange(1000) % n_clusters)
    with pytest.warns(ct.ReliabilityWarning, match="not like the rest"):
        assert len(selection_notes(table)) == 1
    assert selection_notes(table_of(given, np.ones(1000, dtype=bool))) == ()


def test_labelling_whole_clusters_at_random_does_not():
    rng, cluster = np.random.default_rng(0), np.arange(1000) // 25
    tables = (
        table_of(answers(rng, 1000, 2 * rng.normal(size=40)[cluster]), cluster < 8, cluster)
        for _ in range(25)
    )
    assert sum(selection_gap(table) is not None for table in tables) <= 1
