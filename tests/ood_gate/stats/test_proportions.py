import numpy as np
import pytest
import scipy.stats

from ood_gate.stats.proportions import compute_log_likelihood_ratio, run_fisher_test


def sample_counts(rng):
    total, other_total = np.rint(10 ** rng.uniform(0, [6, 4])).astype(int)
    rate = rng.uniform(0.01, 0.8)
    return rng.binomial(total, rate * rng.uniform(1, 1.2)), total, rng.binomial(other_total, rate), other_total


@pytest.fixture(scope="module")
def counts():
    """(200, 4) cases of `hits`, `total`, `other_hits` and `other_total`."""
    rng = np.random.default_rng(0)
    return np.array([sample_counts(rng) for _ in range(200)])


@pytest.fixture(scope="module")
def is_greater(counts):
    return counts[:, 0] / counts[:, 1] > counts[:, 2] / counts[:, 3]


def test_fisher_test_matches_fisher_exact(counts, is_greater):
    for hits, total, other_hits, other_total in counts[is_greater]:
        table = [[hits, total - hits], [other_hits, other_total - other_hits]]
        expected = scipy.stats.fisher_exact(table, alternative="greater").pvalue
        assert run_fisher_test(hits, total, other_hits, other_total) == pytest.approx(expected, rel=1e-5)


def test_fisher_test_returns_one_unless_proportion_is_greater(counts, is_greater):
    assert set(run_fisher_test(*counts[~is_greater].T)) == {1}


def test_fisher_test_is_accurate_for_million_rows():
    expected = 3.093242251904321e-07  # the hypergeometric tail, summed with 40 digits
    assert run_fisher_test(21_000, 10**6, 20_000, 10**6) == pytest.approx(expected, rel=1e-8, abs=0)


def test_fisher_p_value_does_not_underflow_to_zero():
    assert run_fisher_test(10**6, 10**6, 0, 10**6) > 0


def test_log_likelihood_ratio_matches_g_test(counts, is_greater):
    for hits, total, other_hits, other_total in counts[is_greater]:
        table = [[hits, total - hits], [other_hits, other_total - other_hits]]
        g = scipy.stats.chi2_contingency(table, correction=False, lambda_="log-likelihood").statistic
        assert 2 * compute_log_likelihood_ratio(hits, total, other_hits, other_total) == pytest.approx(g, abs=1e-6)
