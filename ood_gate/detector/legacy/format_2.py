"""Support for gates saved in formats 1 and 2, whose training rows lack the sizes that `find_rows` matches on."""

import numpy as np

_MAX_COPY_DISTANCE_RATIO = 0.02


def estimate_training_mask(neighbor_distances: np.ndarray) -> np.ndarray:
    """Return (rows,) whether each row is a copy of a training row, from its sorted (rows, k) `neighbor_distances`.

    A copy is far nearer to its first neighbour than to its k-th.
    """
    return neighbor_distances[:, 0] < _MAX_COPY_DISTANCE_RATIO * neighbor_distances[:, -1]
