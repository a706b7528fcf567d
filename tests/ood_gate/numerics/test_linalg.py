import numpy as np
import pytest
from scipy.spatial.distance import cdist
from support import make_normal_vectors

from ood_gate.numerics.linalg import compute_proximities, compute_squared_distances, iterate_subspace

POINTS, CENTRES = make_normal_vectors(30), make_normal_vectors(7, seed=1)


def test_squared_distances_match_scipy():
    assert compute_squared_distances(POINTS, CENTRES) == pytest.approx(cdist(POINTS, CENTRES, "sqeuclidean"))


def test_proximities_rank_centres_by_distance():
    assert np.array_equal(np.argsort(-compute_proximities(POINTS, CENTRES)), np.argsort(cdist(POINTS, CENTRES)))


def test_subspace_iteration_finds_leading_eigenspace():
    matrix = np.diag([1.0, 9.0, 2.0, 8.0])
    basis = iterate_subspace(lambda vectors: matrix @ vectors, make_normal_vectors(4, 2), 20)
    assert basis @ basis.T == pytest.approx(np.diag([0, 1, 0, 1]), abs=1e-9)
