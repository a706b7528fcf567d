"""The p-values of `compare` under no shift, pooled over cases with different kinds of dependent rows.

Fitting is most of the cost, so each gate tests several batches. Their p-values are positively correlated, so the
binomial bound is stricter than its nominal 95%; the Bonferroni correction in `compare` leaves a margin for that.
"""

from unittest.mock import patch

import numpy as np
import pytest
from mixtures import add_frequent_duplicate, add_retries, sample_groups, sample_in_domain, sample_topic
from scipy.stats import binom
from support import make_normal_vectors

from ood_gate import OODGate

pytestmark = pytest.mark.statistical

GATES_PER_CASE = 15
BATCHES_PER_GATE = 6


def sample_augmented(seed):
    rows = np.repeat(sample_in_domain(200, seed), [1] * 170 + [5] * 30, axis=0)
    return rows + 0.01 * make_normal_vectors(len(rows), 32, seed)


def sample_with_frequent_duplicate(row_count, seed, has_retries=False):
    rows = add_frequent_duplicate(sample_in_domain(row_count, seed), seed)
    return add_retries(rows, seed) if has_retries else rows


def sample_with_templates(row_count, seed):
    """Return rows of which a third, all of one class, are near-duplicates of twelve templates."""
    count = row_count // 3
    templates = sample_topic(12, 0, component=0)[np.random.default_rng(seed).integers(12, size=count)]
    return np.r_[templates + 0.02 * make_normal_vectors(count, 32, seed), sample_in_domain(row_count - count, seed)]


# For each case, functions from a seed to (rows, groups): for the training sample, and for a batch.
CASES = {
    "independent": (lambda seed: (sample_in_domain(200, seed), None), lambda seed: (sample_in_domain(80, seed), None)),
    "augmented": (lambda seed: (sample_augmented(seed), None), lambda seed: (sample_in_domain(80, seed), None)),
    "retries": (
        lambda seed: (sample_in_domain(200, seed), None),
        lambda seed: (add_retries(sample_in_domain(80, seed), seed), None),
    ),
    "frequent duplicate": (
        lambda seed: (sample_with_frequent_duplicate(200, seed), None),
        lambda seed: (sample_with_frequent_duplicate(80, seed, has_retries=seed % 2 == 1), None),
    ),
    "templates": (
        lambda seed: (sample_with_templates(300, seed), None),
        lambda seed: (sample_with_templates(150, seed), None),
    ),
    "groups": (lambda seed: sample_groups(80, 4, seed), lambda seed: sample_groups(30, 4, seed)),
}


@pytest.fixture(scope="module")
def p_values():
    """A list for each case. Every sample has its own seed."""
    seeds = iter(range(len(CASES) * GATES_PER_CASE * (1 + BATCHES_PER_GATE)))
    by_case = {name: [] for name in CASES}
    # The Wasserstein distance is half the cost of `compare`, and is computed after the p-value.
    with patch("ood_gate.drift.batch_test._compute_wasserstein", return_value=(0.0, 0.0)):
        for name, (sample_training, sample_batch) in CASES.items():
            for _ in range(GATES_PER_CASE):
                seed = next(seeds)
                rows, groups = sample_training(seed)
                gate = OODGate(seed=seed).fit(rows, groups=groups)
                for _ in range(BATCHES_PER_GATE):
                    rows, groups = sample_batch(next(seeds))
                    by_case[name].append(gate.compare(rows, groups=groups).p_value)
    return by_case


@pytest.mark.parametrize("level", [0.05, 0.1, 0.2])
def test_pooled_false_alarm_rate_is_at_most_level(p_values, level):
    pooled = np.concatenate(list(p_values.values()))
    assert np.count_nonzero(pooled <= level) <= binom.ppf(0.95, len(pooled), level)


@pytest.mark.parametrize("case", CASES)
def test_no_single_case_doubles_false_alarm_rate(p_values, case):
    values = np.array(p_values[case])
    assert values.min() > 0
    assert np.mean(values <= 0.05) <= 0.1
    assert np.mean(values <= 0.2) <= 0.4
