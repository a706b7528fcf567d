import numpy as np
import pytest

from ood_gate.stats.observations import TextCounts, select_observations


@pytest.mark.parametrize("size_ratio", [0.2, 1, 10])
def test_discounted_counts_match_distinct_reference_texts(size_ratio):
    rng = np.random.default_rng(0)
    rates = np.r_[np.full(100_000, 0.05), np.full(3000, 1.0), np.full(1000, 12.0)]
    reference_counts, counts = rng.poisson(rates), rng.poisson(size_ratio * rates)
    weights = counts * TextCounts(reference_counts[reference_counts > 0]).compute_discounts(reference_counts)
    for rate in (0.05, 1.0, 12.0):
        expected = np.count_nonzero(reference_counts[rates == rate])
        assert weights[rates == rate].sum() / size_ratio == pytest.approx(expected, rel=0.1)


def test_select_observations_keeps_fraction_of_large_groups():
    groups = np.r_[np.arange(3000), 3000 + np.arange(3000) // 5]
    indices = select_observations(np.arange(6000), np.ones(6000), groups)
    assert len(indices) == 2000
    assert np.mean(indices < 3000) == pytest.approx(0.5, abs=0.03)
