"""Products of sparse rows, against dense ones."""

import numpy as np
from support import make_normal_vectors

from ood_gate.numerics.sparse import SparseRows


def make_mostly_zero_matrix(row_count):
    return make_normal_vectors(row_count, seed=row_count) * (make_normal_vectors(row_count, seed=1) > 0.8)


def to_sparse(matrix):
    return SparseRows(matrix.nonzero()[1], matrix[matrix != 0], np.count_nonzero(matrix, axis=1))


FIRST, SECOND = make_mostly_zero_matrix(5), make_mostly_zero_matrix(15)
FIRST[2] = 0


def test_dot_rows_matches_dense_product():
    expected = np.vecdot(FIRST[:, None], SECOND.reshape(5, 3, -1))
    np.testing.assert_allclose(to_sparse(FIRST).dot_rows(to_sparse(SECOND)), expected)


def test_multiply_dense_matches_dense_product():
    np.testing.assert_allclose(to_sparse(FIRST).multiply_dense(SECOND.T), FIRST @ SECOND.T)
