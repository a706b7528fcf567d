import numpy as np
import pytest
import scipy.stats

from ood_gate.stats.permutation import build_contrast
from ood_gate.stats.two_sample import run_tail_test

CONTRAST = build_contrast(30, 50)


@pytest.mark.statistical
def test_tail_test_p_value_is_uniform_under_null():
    rng = np.random.default_rng(0)
    p_values = [run_tail_test(rng.normal(size=80), CONTRAST, 99, rng) for _ in range(1500)]
    for level in (0.05, 0.2, 0.5):
        assert scipy.stats.binomtest(sum(p <= level for p in p_values), len(p_values), level).pvalue > 0.001


def test_tail_test_does_not_reject_tied_values():
    assert run_tail_test(np.ones(80), CONTRAST, 99, np.random.default_rng(0)) > 0.05
