"""Randomized principal component analysis, and removal of the extreme points that would dominate it."""

import numpy as np

from ood_gate.numerics.linalg import iterate_subspace
from ood_gate.utils.parallel import limit_blas_threads

_MAX_RELATIVE_DEVIATION = 100  # as a multiple of the median point's
_POWER_ITERATIONS = 2


def compute_inlier_mask(points: np.ndarray) -> np.ndarray:
    """Return a (points,) mask that is False for extreme points, such as those that hold a sentinel value.

    One such point would dominate a mean or a covariance.
    """
    deviations = np.abs(points - np.median(points[:100], axis=0)).max(axis=1)
    return deviations <= (_MAX_RELATIVE_DEVIATION * np.median(deviations) or np.inf)


def compute_principal_axes(centred: np.ndarray, max_axes: int) -> tuple[np.ndarray, np.ndarray]:
    """Compute up to `max_axes` principal axes of `centred`, which has shape (points, dimensions).

    Randomized subspace iteration (Halko, Martinsson and Tropp, 2011) keeps the cost linear in the dimensions.

    Returns:
        The (axes,) variances in decreasing order, and the (dimensions, axes) unit vectors.

    >>> variances, axes = compute_principal_axes(np.array([[-2.0, 0.0], [2.0, 0.0]]), 1)
    >>> variances.round(3).tolist(), np.abs(axes).round(3).tolist()
    ([4.0], [[1.0], [0.0]])
    """
    dimension_count = centred.shape[1]
    basis = np.eye(dimension_count) if dimension_count <= max_axes else _find_leading_subspace(centred, max_axes)
    projected = (centred @ basis.astype(centred.dtype)).astype(np.float64)
    covariance = projected.T @ projected / len(centred)
    with limit_blas_threads():
        variances, rotation = np.linalg.eigh(covariance)
    return variances[::-1].clip(0), basis @ rotation[:, ::-1]


def _find_leading_subspace(centred: np.ndarray, max_axes: int) -> np.ndarray:
    def multiply_by_scatter(basis: np.ndarray) -> np.ndarray:
        return ((centred @ basis.astype(centred.dtype)).T @ centred).T.astype(np.float64)

    start = np.random.default_rng(0).standard_normal((centred.shape[1], min(max_axes, len(centred))))
    return iterate_subspace(multiply_by_scatter, start, _POWER_ITERATIONS)
