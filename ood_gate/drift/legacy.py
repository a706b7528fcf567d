"""Drift inputs that a gate of format 1 or 2 did not save."""

import numpy as np

from ood_gate.numerics.linalg import compute_squared_distances

_NEIGHBOR_RANK = 5


def estimate_reference_p_values(points: np.ndarray) -> np.ndarray:
    """Return (rows,) p-values for reference `points` that have no held-out distances, by ranking their kNN distance."""
    rank = min(_NEIGHBOR_RANK, len(points) - 1)
    squared_distances = np.partition(compute_squared_distances(points, points), rank, axis=1)[:, rank]
    return 1 - np.searchsorted(np.sort(squared_distances), squared_distances) / len(points)
