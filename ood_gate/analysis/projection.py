"""Neighbour-preserving projection of embeddings to two dimensions.

PCA alone hides a small topic among dozens of classes, so it is only the initialization. Each step then follows the
gradient of UMAP's objective with the kernel q = 1 / (1 + d^2) (McInnes, Healy and Melville, 2018): a point is
attracted to its nearest neighbours by 2 q (y_j - y_i), and repelled from negative samples by 2 q (y_i - y_k) / d^2.
"""

import numpy as np

from ood_gate.drift.results import MapSample
from ood_gate.numerics.linalg import compute_proximities, iterate_subspace

_NEIGHBOR_COUNT = 8
_NEGATIVE_SAMPLE_COUNT = 24
_STEP_COUNT = 100
_PCA_ITERATION_COUNT = 8
_INITIAL_STD = 4
_INITIAL_LEARNING_RATE = 0.25
_MAX_REPULSION = 4


def project_map_sample(sample: MapSample) -> tuple[np.ndarray, np.ndarray]:
    """Project the new rows and the reference rows of `sample` jointly. Return the (points, 2) coordinates of each."""
    coordinates = project_to_plane(np.concatenate([sample.embeddings, sample.baseline]))
    return coordinates[: len(sample.rows)], coordinates[len(sample.rows) :]


def project_to_plane(embeddings: np.ndarray) -> np.ndarray:
    """Project (points, dimensions) `embeddings` to (points, 2). Time and memory are quadratic in the points."""
    rng = np.random.default_rng(0)
    centred = embeddings - embeddings.mean(axis=0)
    centred = (centred / (np.abs(centred).max() or 1)).astype(np.float32)
    initial = rng.normal(size=(len(centred), 2)).astype(np.float32)
    initial = iterate_subspace(lambda basis: centred @ (centred.T @ basis), initial, _PCA_ITERATION_COUNT)
    initial = initial * _INITIAL_STD / (initial.std() or 1) + rng.normal(0, 0.01, initial.shape)

    points = (initial[:, 0] + 1j * initial[:, 1]).astype(np.complex64)  # (x, y) as x + iy
    neighbors = _find_neighbors(centred)
    for learning_rate in np.linspace(_INITIAL_LEARNING_RATE, 0, _STEP_COUNT, endpoint=False, dtype=np.float32):
        to_neighbors = points[neighbors] - points[:, None]
        attraction = np.vecdot(2 / (1 + _compute_squared_norms(to_neighbors)), to_neighbors)
        negatives = rng.integers(len(points), size=(len(points), _NEGATIVE_SAMPLE_COUNT))
        from_negatives = points[:, None] - points[negatives]
        squared_norms = _compute_squared_norms(from_negatives)
        repulsion = np.vecdot(2 / ((1 + squared_norms) * (squared_norms + _MAX_REPULSION**-2)), from_negatives)
        points += learning_rate * (attraction + repulsion)
    return np.stack([points.real, points.imag], axis=1)


def _compute_squared_norms(offsets: np.ndarray) -> np.ndarray:
    return offsets.real**2 + offsets.imag**2


def _find_neighbors(points: np.ndarray) -> np.ndarray:
    """Return (points, neighbours + 1) indices. They include the point itself, which adds no attraction."""
    neighbor_count = min(_NEIGHBOR_COUNT, len(points) - 1)
    return np.argpartition(-compute_proximities(points, points), neighbor_count, axis=1)[:, : neighbor_count + 1]
