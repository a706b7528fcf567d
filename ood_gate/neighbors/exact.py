"""A shortlist of each query's nearest points, by exhaustive search."""

from collections.abc import Iterable

import numpy as np

from ood_gate.numerics.top_k import find_smallest


class ExactScan:
    """Ranks points y by |y|^2 - 2 x.y, which is one matrix product for a batch of queries x.

    Args:
        batches: The points' coordinates, in arrays of shape (points, dimensions).
    """

    def __init__(self, batches: Iterable[np.ndarray]) -> None:
        coordinates = np.concatenate(list(batches))
        # One column per point: its coordinates, then its squared norm.
        self._columns = np.vstack([coordinates.T, np.vecdot(coordinates, coordinates)]).astype(np.float32, order="C")

    def find_shortlist(self, queries: np.ndarray, count: int, excluded: np.ndarray | None) -> np.ndarray:
        """Return the (queries, count) indices of the nearest points, unordered, with -1 where too few points remain.

        `excluded` is a (queries, points) mask of the points to skip.
        """
        weights = np.ones((len(queries), len(self._columns)), np.float32)
        weights[:, :-1] = -2 * queries
        scores = weights @ self._columns
        if excluded is not None:
            scores[excluded] = np.inf
        indices = find_smallest(scores, count)
        return indices if excluded is None else np.where(np.take_along_axis(excluded, indices, axis=1), -1, indices)
