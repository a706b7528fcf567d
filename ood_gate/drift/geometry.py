"""Scaling, whitening and clustering of embeddings in float32, independent of their offset and scale."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Self

import numpy as np

from ood_gate.numerics.linalg import compute_squared_distances, l2_normalize
from ood_gate.utils.parallel import limit_blas_threads

_MAX_COORDINATE = 1e3  # in scaled units; clipped coordinates fit float16
_LIFT_COORDINATE = 0.5
_SHRINKAGE = 3.0  # in mean eigenvalues; from 1.5 to 10 does about as well on class hold-outs of four public sets
_NEAR_DUPLICATE_SQUARED_DISTANCE = 0.15  # about a cosine of 0.93 between sentence embeddings


@dataclass(frozen=True)
class EmbeddingScaler:
    """Maps embeddings to coordinates in which the reference has mean 0 and a mean squared norm of 1.

    Attributes:
        centre: (dimensions,) the reference's mean.
        scale: The reference's root mean squared distance from `centre`.
        projection: (dimensions, fewer dimensions), or None to keep every dimension.
    """

    centre: np.ndarray
    scale: float
    projection: np.ndarray | None = None

    @classmethod
    def fit(cls, embeddings: np.ndarray, max_dimensions: int | None = None) -> Self:
        """Fit on the reference's (rows, dimensions) `embeddings`.

        Above `max_dimensions`, add a random orthogonal projection, which approximately preserves distances (Johnson
        and Lindenstrauss).
        """
        centre = embeddings.mean(axis=0, dtype=np.float64)
        scale = float(np.linalg.norm(embeddings - centre) / np.sqrt(len(embeddings))) or 1.0
        if max_dimensions is None or len(centre) <= max_dimensions:
            return cls(centre, scale)
        with limit_blas_threads():
            basis, _ = np.linalg.qr(np.random.default_rng(0).normal(size=(len(centre), max_dimensions)))
        return cls(centre, scale, (basis * np.sqrt(len(centre) / max_dimensions)).astype(np.float32))

    def transform(self, embeddings: np.ndarray) -> np.ndarray:
        """Return the float32 coordinates of (..., dimensions) `embeddings`."""
        points = ((embeddings - self.centre) / self.scale).clip(-_MAX_COORDINATE, _MAX_COORDINATE).astype(np.float32)
        if self.projection is None:
            return points
        return (points @ self.projection).clip(-_MAX_COORDINATE, _MAX_COORDINATE)


@dataclass(frozen=True)
class Whitener:
    """Maps points to unit vectors in which high-variance axes count least, as in linear discriminant analysis.

    The difference between a new topic and a similar in-domain class then outweighs the subject that they have in
    common.

    Attributes:
        mean: (dimensions + 1,) of the points after `_lift_to_sphere`.
        matrix: (dimensions + 1, dimensions + 1) the inverse square root of their covariance, shrunk to the identity.
    """

    mean: np.ndarray
    matrix: np.ndarray

    @classmethod
    def fit(cls, points: np.ndarray) -> Self:
        """Fit on (rows, dimensions) scaled `points`."""
        lifted = _lift_to_sphere(points)
        mean = lifted.mean(axis=0)
        lifted -= mean
        covariance = lifted.T @ lifted / len(lifted)
        with limit_blas_threads():
            variances, axes = np.linalg.eigh(covariance)
        ridge = _SHRINKAGE * variances.sum() / min(lifted.shape) + 1e-6
        return cls(mean, axes / np.sqrt(variances + ridge))

    def transform(self, points: np.ndarray) -> np.ndarray:
        """Return the (..., dimensions + 1) whitened directions of scaled `points`."""
        return l2_normalize((_lift_to_sphere(points) - self.mean) @ self.matrix)


def _lift_to_sphere(points: np.ndarray) -> np.ndarray:
    """Append a constant coordinate and normalize, so that points of equal angle and different norm stay distinct."""
    return l2_normalize(np.concatenate([points, np.full_like(points[..., :1], _LIFT_COORDINATE)], axis=-1))


def compute_centroids(points: np.ndarray, clusters: Iterable[np.ndarray]) -> np.ndarray:
    """Return the (clusters, dimensions) means of `points` over each index array in `clusters`."""
    return np.array([points[indices].mean(axis=0) for indices in clusters], np.float32).reshape(-1, points.shape[1])


def select_diverse_points(points: np.ndarray, max_count: int) -> list[int]:
    """Return the indices of the first `max_count` `points` that are not near-duplicates of an earlier selected one."""
    is_duplicate = compute_squared_distances(points, points) <= _NEAR_DUPLICATE_SQUARED_DISTANCE
    is_covered = np.zeros(len(points), bool)
    selected: list[int] = []
    for index in range(len(points)):
        if len(selected) < max_count and not is_covered[index]:
            selected.append(index)
            is_covered |= is_duplicate[index]
    return selected


class WardTree:
    """Ward's (1963) hierarchical clustering of two or more points.

    Attributes:
        sizes: (nodes,) the number of points under each node. The leaves come first and the root last.
    """

    def __init__(self, points: np.ndarray) -> None:
        from scipy.cluster.hierarchy import leaves_list, linkage
        from scipy.spatial.distance import squareform

        merges = linkage(np.sqrt(squareform(compute_squared_distances(points, points), checks=False)), "ward")
        self.sizes = np.concatenate([np.ones(len(points)), merges[:, 3]]).astype(np.int64)
        self._children = merges[:, :2].astype(np.int64)
        # The points under each node are one slice of the leaf order.
        self._leaf_order: np.ndarray = leaves_list(merges)
        self._starts = np.zeros(len(self.sizes), np.int64)
        for node, (left, right) in reversed(list(enumerate(self._children, len(points)))):
            self._starts[left] = self._starts[node]
            self._starts[right] = self._starts[node] + self.sizes[left]
        self._stops = self._starts + self.sizes

    def get_leaves(self, node: int) -> np.ndarray:
        """Return the indices of the points under `node`."""
        return self._leaf_order[self._starts[node] : self._stops[node]]

    def sum_by_node(self, values: np.ndarray, nodes: np.ndarray) -> np.ndarray:
        """Return the (..., nodes) sums of (..., points) `values` over the points under each of `nodes`."""
        totals = np.insert(values[..., self._leaf_order].cumsum(axis=-1), 0, 0, axis=-1)
        return totals[..., self._stops[nodes]] - totals[..., self._starts[nodes]]

    def cut(self, count: int) -> list[np.ndarray]:
        """Return the point indices of each of `count` clusters. `count` is from 2 to the number of points."""
        top_children = self._children[len(self._children) - (count - 1) :].ravel()
        return [self.get_leaves(node) for node in top_children if node < len(self.sizes) - (count - 1)]
