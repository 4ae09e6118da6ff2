import numpy as np
from scipy import stats

from corrtom._intervals.shares import Moments, Rows, corrected_limits


def test_the_limits_of_a_skewed_mean_follow_the_bootstrap_t():
    rng = np.random.default_rng(0)
    values = 0.1 * stats.expon.ppf((np.arange(60) + 0.5) / 60)
    moments = Moments.of(Rows(np.zeros(60, int), np.arange(60), values, 1), np.ones(60))
    found = corrected_limits(moments, np.full(1, 1e-6), moments.n_clusters, 0.025)
    samples = rng.choice(values, (20_000, 60))
    t = (samples.mean(axis=1) - values.mean()) / stats.sem(samples, axis=1)
    reach = -np.quantile(t, 0.025) * stats.sem(values)
    # Student's t alone falls 16% short.
    assert 0.95 < (found.high[0] - values.mean()) / reach < 1.05
