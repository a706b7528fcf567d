from itertools import islice

import numpy as np
import pytest

from ood_gate.stats.groups import NO_GROUP
from ood_gate.stats.observations import PooledObservations


def make_observations(first_counts, second_counts):
    """Pool two disjoint samples, given the number of copies of each distinct row."""
    counts = [*first_counts, *second_counts]
    rows = np.repeat(np.arange(len(counts)), counts)
    return PooledObservations.from_rows(rows, rows < len(first_counts))


def sample_splits(observations, count):
    return np.array(list(islice(observations.iter_random_splits(np.random.default_rng(0)), count)))


@pytest.mark.parametrize(
    ("counts", "expected_count"),
    [
        ([2, 3] * 20, 40),
        ([1] * 90 + [5], 91),
        ([10] * 30, 30),
        ([1] * 90 + [10], 100),
        ([3] * 90 + [30], 100),
        ([40, 60], 100),
    ],
)
def test_only_frequent_duplicate_counts_as_several_observations(counts, expected_count):
    observations = make_observations([1] * 50, counts)
    assert np.count_nonzero(~observations.in_first) == expected_count
    assert observations.get_observed_split()[1, 50:].tolist() == counts


def test_random_split_keeps_retry_counts_in_their_sample():
    splits = sample_splits(make_observations([1] * 6, [2, 3, 3]), 50)
    assert (np.sort(splits) == [[0] * 3 + [1] * 6, [0] * 6 + [2, 3, 3]]).all()
    assert (splits > 0).any(axis=0).all()


def test_random_split_never_divides_group():
    rows = np.arange(24)
    observations = PooledObservations.from_rows(rows, rows < 12, np.where(rows < 21, rows // 3, NO_GROUP))
    is_undivided = np.ptp(sample_splits(observations, 50).reshape(50, 2, 8, 3), axis=3).max(axis=(0, 1)) == 0
    assert is_undivided.tolist() == [True] * 7 + [False]


def test_subsample_drops_from_larger_sample_first():
    subsample, original_rows = make_observations([1] * 100, [2] * 5).subsample(20, np.random.default_rng(0))
    assert subsample.get_observed_split().sum(axis=1).tolist() == [15, 10]
    assert original_rows[-5:].tolist() == [100, 101, 102, 103, 104]
