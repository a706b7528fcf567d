import numpy as np
from support import make_normal_vectors

from ood_gate.analysis.projection import project_to_plane


def test_projection_separates_many_clusters():
    labels = np.repeat(range(30), 20)
    points = project_to_plane(6 * np.eye(30)[labels] + make_normal_vectors(600, 30) / 2)
    nearest = np.linalg.norm(points[:, None] - points, axis=2).argsort(axis=1)[:, 1]
    assert np.mean(labels[nearest] == labels) > 0.95


def test_projection_of_identical_points_is_finite():
    assert np.isfinite(project_to_plane(np.ones((2, 1)))).all()
