import numpy as np
import pytest

from ood_gate.numerics.top_k import find_smallest


@pytest.mark.parametrize("order", ["C", "F"])
@pytest.mark.parametrize("seed", range(20))
def test_smallest_values_match_full_sort(seed, order):
    rng = np.random.default_rng(seed)
    count, shape = int(rng.integers(1, 20)), (rng.integers(0, 5), int(3000 ** rng.random()))
    values = np.asarray(rng.integers(0, 500, shape), order=order)  # with ties
    values[:, -1] = -1  # in the columns that no block covers, if there are any

    columns = find_smallest(values, count)
    assert np.array_equal(np.sort(np.take_along_axis(values, columns, axis=1)), np.sort(values)[:, :count])
    assert all(len(set(row)) == len(row) for row in columns)
