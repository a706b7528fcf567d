import numpy as np
import pytest
from metric_support import compute_value
from scipy.spatial.distance import cdist
from support import make_normal_vectors

from ood_gate.metrics.distances import compute_vector_metric


def test_value_is_mean_over_all_pairs():
    x, y = make_normal_vectors(40).astype(np.float32), (make_normal_vectors(7, seed=1) * 9).astype(np.int64)
    assert compute_value("cosine", x, y) == pytest.approx(1 - cdist(x, y, "cosine").mean())


def test_p_value_detects_shift_that_increases_value():
    references = make_normal_vectors(300) + 0.5
    result = compute_vector_metric("cosine", references, make_normal_vectors(100, seed=1) * 0.1 + 0.5)
    assert result["cosine"] > compute_value("cosine", references, make_normal_vectors(100, seed=2) + 0.5)
    assert result["cosine_p_value"] == 0.005
