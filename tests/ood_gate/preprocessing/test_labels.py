import numpy as np

from ood_gate.preprocessing.labels import parse_labels


def test_indicator_matrix_parses_like_label_lists():
    label_lists = [[0], [0, 2], [1, 2]]
    matrix = np.array([[label in row for label in range(3)] for row in label_lists], int)
    assert parse_labels(label_lists, 3) == [(0,), (0, 2), (1, 2)]
    assert parse_labels(matrix, 3) == [(0,), (0, 2), (1, 2)]
