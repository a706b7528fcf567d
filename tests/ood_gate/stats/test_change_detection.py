import numpy as np
import pytest

from ood_gate.stats.change_detection import RankChangeDetector, RateChangeDetector


@pytest.mark.parametrize(
    ("make_detector", "equally_likely_inputs"),
    [
        (lambda: RankChangeDetector(np.arange(9.0)), np.arange(10) - 0.5),
        (lambda: RateChangeDetector(hits=0, misses=8), [True] + [False] * 9),
    ],
    ids=["rank", "rate"],
)
def test_likelihood_ratio_has_mean_one_under_null(make_detector, equally_likely_inputs):
    statistics = []
    for value in equally_likely_inputs:
        detector = make_detector()
        detector.update(value, weight=1.0, index=0)
        statistics.append(detector.statistic)
    assert np.mean(statistics) == pytest.approx(1)
    assert np.ptp(statistics) > 0.5
