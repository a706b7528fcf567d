"""Weighted k-means that uses only matrix products.

The k-means of scikit-learn and of faiss use OpenMP, which hangs in a forked worker and, on macOS, can abort when
torch has loaded its own copy.
"""

import numpy as np
import scipy.sparse

from ood_gate.numerics.linalg import compute_proximities

_MAX_RESTARTS = 5
_RESTART_BUDGET = 100_000  # points x clusters x restarts; poor seeds matter with few clusters and average out with many
_MAX_ITERATIONS = 50
_CONVERGED_FRACTION = 0.002  # of the points that still change cluster; further iterations do not move the metrics
_CANDIDATES_PER_CENTRE = 20
_DUPLICATE_TOLERANCE = 1e-6  # of a squared norm: a smaller squared distance is rounding error


def fit_kmeans(points: np.ndarray, weights: np.ndarray, cluster_count: int, rng: np.random.Generator) -> np.ndarray:
    """Find centres c that locally minimize sum_i w_i min_k |x_i - c_k|^2, by Lloyd's algorithm (1982).

    Args:
        points: (points, dimensions), centred.
        weights: (points,).
        cluster_count: The number of centres. Fewer are returned if there are fewer distinct points.
        rng: The source of the initial centres.

    Returns:
        (clusters, dimensions).
    """
    restart_count = int(np.clip(_RESTART_BUDGET // (len(points) * cluster_count), 1, _MAX_RESTARTS))
    solutions = [
        refine_centres(points, weights, _choose_seeds(points, weights, cluster_count, rng))
        for _ in range(restart_count)
    ]
    return max(solutions, key=lambda centres: weights @ compute_proximities(points, centres).max(axis=1))


def assign_clusters(points: np.ndarray, centres: np.ndarray) -> np.ndarray:
    """Return the (points,) index of each point's nearest centre."""
    return compute_proximities(points, centres).argmax(axis=1)


def refine_centres(
    points: np.ndarray, weights: np.ndarray, seeds: np.ndarray, max_iterations: int = _MAX_ITERATIONS
) -> np.ndarray:
    """Run Lloyd's iterations from the (clusters, dimensions) `seeds`, and return the centres."""
    centres = seeds.copy()
    weights = weights.astype(points.dtype)
    labels = np.full(len(points), -1)
    for _ in range(max_iterations):
        previous_labels, labels = labels, assign_clusters(points, centres)
        if np.mean(labels != previous_labels) <= _CONVERGED_FRACTION:
            break
        membership = scipy.sparse.csc_array((weights, labels, np.arange(len(points) + 1)), (len(centres), len(points)))
        cluster_weights = np.bincount(labels, weights, len(centres))[:, None]
        np.divide(membership @ points, cluster_weights, out=centres, where=cluster_weights > 0)
    return centres


def _choose_seeds(points: np.ndarray, weights: np.ndarray, cluster_count: int, rng: np.random.Generator) -> np.ndarray:
    """Run k-means++ (Arthur and Vassilvitskii, 2007) on a subsample of `points`.

    A point is sampled in proportion to its weight times its squared distance from the nearest earlier seed.
    """
    subsample = rng.choice(len(points), min(len(points), 1000 + _CANDIDATES_PER_CENTRE * cluster_count), replace=False)
    points, weights = points[subsample], weights[subsample]
    squared_norms = np.vecdot(points, points)
    squared_distances = np.full(len(points), np.inf)
    sampling_weights = weights
    seeds: list[np.ndarray] = []
    while len(seeds) < cluster_count and sampling_weights.any():
        cumulative = sampling_weights.cumsum()
        seed = points[np.searchsorted(cumulative, rng.random() * cumulative[-1], side="right")]
        seeds.append(seed)
        squared_distances = np.minimum(squared_distances, squared_norms - 2 * (points @ seed) + seed @ seed)
        sampling_weights = weights * squared_distances * (squared_distances > _DUPLICATE_TOLERANCE * squared_norms)
    return np.array(seeds)
