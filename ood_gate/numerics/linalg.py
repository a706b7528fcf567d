"""Normalization, pairwise distances and subspace iteration."""

from collections.abc import Callable

import numpy as np

from ood_gate.utils.parallel import limit_blas_threads


def l2_normalize(vectors: np.ndarray) -> np.ndarray:
    """Scale `vectors` to unit length along the last axis. A zero vector is unchanged.

    >>> l2_normalize(np.array([[3.0, 4.0], [0.0, 0.0]])).tolist()
    [[0.6, 0.8], [0.0, 0.0]]
    """
    norms = np.sqrt(np.vecdot(vectors, vectors))[..., None]
    return vectors / np.where(norms > 0, norms, 1)


def compute_squared_distances(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Return the (n, m) squared Euclidean distances between `first` (n, dimensions) and `second` (m, dimensions).

    The terms of |x|^2 - 2 x.y + |y|^2 cancel far from the origin, so centre the points first.
    """
    squared_distances = first @ second.T
    squared_distances *= -2
    squared_distances += np.vecdot(first, first)[:, None]
    squared_distances += np.vecdot(second, second)
    return np.maximum(squared_distances, 0, out=squared_distances)


def compute_proximities(points: np.ndarray, centres: np.ndarray) -> np.ndarray:
    """Return x.c - |c|^2 / 2 for each x in `points` and c in `centres`, with shape (points, centres).

    This equals (|x|^2 - |x - c|^2) / 2, so a row is largest at the nearest centre, and it costs less than the distance.
    """
    proximities = points @ centres.T
    proximities -= np.vecdot(centres, centres) / 2
    return proximities


def iterate_subspace(
    multiply: Callable[[np.ndarray], np.ndarray], basis: np.ndarray, iteration_count: int
) -> np.ndarray:
    """Approximate the leading eigenspace of a symmetric matrix by subspace iteration.

    Args:
        multiply: Returns the product of the (n, n) matrix with an (n, k) array.
        basis: (n, k) random starting vectors.
        iteration_count: The number of multiplications, at least 1.

    Returns:
        (n, k) orthonormal columns.
    """
    for _ in range(iteration_count):
        product = multiply(basis)
        with limit_blas_threads():
            basis = np.linalg.qr(product)[0]
    return basis
