import numpy as np
import pytest
from metric_support import compute_value
from scipy.spatial.distance import cdist, jensenshannon
from scipy.special import softmax
from scipy.stats import wasserstein_distance
from support import make_normal_vectors


@pytest.mark.parametrize(
    ("name", "score_pair"),
    [
        ("cosine", np.dot),
        ("wasserstein", wasserstein_distance),
        ("jsd", lambda x, y: jensenshannon(softmax(x), softmax(y), base=2)),
    ],
)
def test_value_is_mean_score_over_all_pairs(name, score_pair):
    samples = make_normal_vectors(20), make_normal_vectors(20, seed=1)
    x, y = (vectors / np.linalg.norm(vectors, axis=1, keepdims=True) for vectors in samples)
    assert compute_value(name, x, y, paper=True) == pytest.approx(cdist(x, y, score_pair).mean())
