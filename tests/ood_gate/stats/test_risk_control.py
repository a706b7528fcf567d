import numpy as np
import pytest
from scipy import stats

from ood_gate.stats.risk_control import find_min_max_error, find_threshold, get_min_validation_size


@pytest.mark.statistical
@pytest.mark.parametrize(
    "get_error_rate",
    [
        lambda p: 1 - p,
        lambda p: np.minimum(3 * (1 - p), 1),
        lambda p: np.full(len(p), 0.052),
        lambda p: np.where(p > 0.97, 0.2, 0.02),
    ],
    ids=["calibrated", "overconfident", "just above max_error", "worst at highest scores"],
)
def test_guarantee_holds_with_stated_confidence(get_error_rate):
    rng = np.random.default_rng(0)
    population = np.linspace(0.8, 1, 2001)
    violation_count = 0
    for _ in range(200):
        scores = rng.choice(population, 400)
        threshold = find_threshold(scores, rng.random(400) > get_error_rate(scores), 0.05)
        violation_count += threshold is not None and get_error_rate(population[population >= threshold]).mean() > 0.05
    assert violation_count <= stats.binom.ppf(0.95, 200, 0.1)


def test_threshold_passes_binomial_test_at_near_optimal_coverage():
    rng = np.random.default_rng(1)
    scores = rng.uniform(0.8, 1, 20_000)
    correct = rng.random(len(scores)) < scores
    is_accepted = scores >= find_threshold(scores, correct, 0.05)
    assert stats.binomtest(np.sum(~correct[is_accepted]), is_accepted.sum(), 0.05, alternative="less").pvalue <= 0.1
    assert 0.43 < is_accepted.mean() < 0.53  # the true error rate reaches 5% at a coverage of 0.5


def test_tied_scores_are_accepted_together():
    correct = np.arange(400) < 300
    assert find_threshold(np.full(400, 0.9), correct, 0.05) is None
    assert find_threshold(np.where(correct, 0.9, 0.5), correct, 0.05) == 0.9


def test_min_validation_size_is_exact():
    scores, correct = np.linspace(0.9, 1, 114), np.ones(114, bool)
    assert get_min_validation_size(0.02) == 114
    assert find_threshold(scores, correct, 0.02) == 0.9
    assert find_threshold(scores[1:], correct[1:], 0.02) is None


def test_min_max_error_is_next_round_rate():
    assert find_min_max_error(np.linspace(0.9, 1, 113), np.ones(113, bool)) == 0.025
