"""Nearest-neighbour search over the windows of the training data."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from ood_gate.neighbors import Index, Neighbors
from ood_gate.neighbors.index import SHORTLIST_SIZE
from ood_gate.numerics.pca import compute_inlier_mask
from ood_gate.preprocessing.dataset import EncodedDataset
from ood_gate.utils.parallel import limit_blas_threads

_MAX_RANK_POINTS = 400

RowExclusion = Callable[[np.ndarray], np.ndarray]
"""Maps the indices of some queries to a (queries, training rows) mask of the rows that the search must skip."""


@dataclass(frozen=True)
class TrainingIndex:
    """The training data, and an index whose points are the embeddings of its windows."""

    dataset: EncodedDataset
    index: Index

    @classmethod
    def fit(cls, dataset: EncodedDataset) -> Self:
        return cls(dataset, Index.fit(dataset.batch.windows.vectors))

    @cached_property
    def row_indices(self) -> np.ndarray:
        """(points,) the index in `dataset` of each point's row."""
        return self.dataset.batch.windows.text_indices

    @cached_property
    def frequent_duplicates(self) -> EncodedDataset:
        return self.dataset.take(np.flatnonzero(self.dataset.is_frequent_duplicate))

    @cached_property
    def effective_dimension_count(self) -> int:
        """The dimension count of the embeddings, or their rank if most dimensions are constant or collinear."""
        points = (self.index.points[:_MAX_RANK_POINTS] - self.index.centre) @ self.index.axes
        inliers = points[compute_inlier_mask(points)]
        with limit_blas_threads():
            rank = int(np.linalg.matrix_rank(inliers, rtol=0.01))
        return max(1, rank) if 2 * rank <= min(points.shape) else self.index.points.shape[1]

    def find_neighbors(self, vectors: np.ndarray, exclusion: RowExclusion | None = None) -> Neighbors:
        """Return the `SHORTLIST_SIZE` nearest points to each of the (queries, dimensions) `vectors`.

        A point whose row has an effective count of n is repeated n times.
        """
        point_exclusion = exclusion and (lambda queries: exclusion(queries).take(self.row_indices, axis=1))
        neighbors = self.index.search(vectors, SHORTLIST_SIZE, point_exclusion)
        if self._point_counts is None:
            return neighbors
        counts = self._point_counts[neighbors.indices]
        neighbor_count = counts.shape[1]
        for query in np.flatnonzero((counts > 1).any(axis=1)):
            ranks = np.repeat(np.arange(neighbor_count), counts[query])[:neighbor_count]
            neighbors.indices[query] = neighbors.indices[query, ranks]
            neighbors.distances[query] = neighbors.distances[query, ranks]
        return neighbors

    @cached_property
    def _point_counts(self) -> np.ndarray | None:
        """(points,) the effective count of each point's row, or None if all are 1."""
        counts = self.dataset.effective_counts
        return counts.clip(max=SHORTLIST_SIZE)[self.row_indices] if counts.max() > 1 else None
