import numpy as np
from scipy.spatial.distance import cdist
from support import make_normal_vectors

from ood_gate.scorers.mahalanobis import MahalanobisScorer


def test_spread_matches_scipy_under_shrunk_covariance():
    classes = np.arange(300) % 3
    vectors = make_normal_vectors(300, 6) * np.arange(1, 7) + 4 * np.eye(6)[classes]
    queries = make_normal_vectors(20, 6, seed=1)
    means = np.array([vectors[classes == index].mean(axis=0) for index in range(3)])
    covariance = np.cov((vectors - means[classes]).T, bias=True)
    precision = np.linalg.inv(covariance + np.trace(covariance) / 12 * np.eye(6))
    expected = cdist(queries, means, "mahalanobis", VI=precision).min(axis=1)
    scores = MahalanobisScorer.from_vectors(vectors, classes).score_vectors(queries)
    np.testing.assert_allclose(scores["spread"], expected)
