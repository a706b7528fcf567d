import numpy as np
import pytest
from scipy.spatial.distance import cdist
from support import make_normal_vectors

from ood_gate.neighbors.exact import ExactScan


@pytest.mark.parametrize("point_count", [5, 13, 700, 3001])
def test_shortlist_has_nearest_points_that_are_not_excluded(point_count):
    points = (100 * make_normal_vectors(point_count)).round()
    queries = (100 * make_normal_vectors(20, seed=1)).round()
    excluded = make_normal_vectors(20, point_count, seed=2) > 0.5
    distances = np.where(excluded, np.inf, cdist(queries, points))
    shortlist = ExactScan([points]).find_shortlist(queries, min(point_count, 64), excluded)
    shortlist_distances = np.where(shortlist >= 0, np.take_along_axis(distances, shortlist, axis=1), np.inf)
    assert np.array_equal(np.sort(shortlist_distances), np.sort(distances)[:, :64])
