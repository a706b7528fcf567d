import numpy as np
import pytest
from support import make_normal_vectors

from ood_gate.neighbors.ivf import Cells, InvertedFile


@pytest.mark.parametrize("dimension_count", [5, 16])
def test_search_probes_more_cells_when_points_are_excluded(dimension_count):
    points = (200 * make_normal_vectors(8000, dimension_count)).round()
    inverted_file = InvertedFile([points], Cells.fit([points], len(points)), max_coordinate=2000)
    excluded = np.ones((1, len(points)), bool)
    excluded[0, ::200] = False
    assert sorted(inverted_file.find_shortlist(points[:1], 64, excluded)[0]) == [-1] * 24 + list(range(0, 8000, 200))
