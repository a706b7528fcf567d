"""Two-stage nearest-neighbour search: a shortlist on the leading principal axes, re-ranked in all dimensions."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from ood_gate.neighbors.exact import ExactScan
from ood_gate.neighbors.ivf import Cells, InvertedFile
from ood_gate.numerics.pca import compute_inlier_mask, compute_principal_axes
from ood_gate.utils.batching import iter_slices
from ood_gate.utils.fork_safety import ForkSafeLock, delay_fork
from ood_gate.utils.parallel import get_core_count, limit_blas_threads, parallel_map
from ood_gate.utils.validation import MAX_COORDINATE

MAX_EXACT_POINTS = 30_000  # above this, the inverted file is faster than `ExactScan`
SHORTLIST_SIZE = 64
_MAX_PCA_POINTS = 24_000
_POINT_BATCH_SIZE = 24_000
_QUERY_BATCH_SIZE = 128
_RERANK_BATCH_SIZE = 16  # queries; their shortlisted points then fit in the CPU cache
_MIN_POINTS_TO_TRUNCATE = 2_000  # a smaller index keeps all of its axes
_MIN_AXES, _MAX_AXES = 64, 256
_EXPLAINED_VARIANCE = 0.7
# Projections are rounded to integers, with this median norm. Their dot products are then exact in float32, so a
# query's shortlist does not depend on its batch.
_QUANTIZED_NORM = 1000

_build_lock = ForkSafeLock()

Exclusion = Callable[[np.ndarray], np.ndarray]
"""Maps query indices to a (queries, points) mask of the points to skip."""


@dataclass(frozen=True)
class Neighbors:
    """The result of a search, nearest first.

    Attributes:
        indices: (queries, count) indices of points, or -1 where too few points remain.
        distances: (queries, count) Euclidean distances, which are infinite where the index is -1.
    """

    indices: np.ndarray
    distances: np.ndarray

    def take(self, rows: np.ndarray | slice) -> Self:
        """Select the results of the queries at `rows`."""
        return type(self)(self.indices[rows], self.distances[rows])

    @classmethod
    def concatenate(cls, batches: list[Self]) -> Self:
        """Stack the results for several `batches` of queries."""
        if len(batches) == 1:
            return batches[0]
        return cls(np.vstack([batch.indices for batch in batches]), np.vstack([batch.distances for batch in batches]))


@dataclass(frozen=True)
class Index:
    """A searchable set of points.

    Attributes:
        points: (points, dimensions) float32.
        centre: (dimensions,) their mean.
        axes: (dimensions, axes) principal axes, scaled so that the median point has the norm `_QUANTIZED_NORM`.
        cells: The inverted file's partition, or None for an index that is searched exhaustively.
    """

    points: np.ndarray
    centre: np.ndarray
    axes: np.ndarray
    cells: Cells | None = None

    @classmethod
    def fit(cls, points: np.ndarray) -> Self:
        """Index `points`, which must be in random order, since the axes and cells are fitted on the first rows."""
        sample = points[:_MAX_PCA_POINTS]
        sample = sample[compute_inlier_mask(sample)]
        centre = sample.mean(axis=0, dtype=np.float64)
        centred = sample - centre.astype(np.float32)
        variances, axes = compute_principal_axes(centred, _MAX_AXES)
        if len(points) >= _MIN_POINTS_TO_TRUNCATE and points.shape[1] > 2 * _MIN_AXES:
            axis_count = np.searchsorted(variances.cumsum(), _EXPLAINED_VARIANCE * centred.var(axis=0).sum()) + 1
            axes = axes[:, : max(_MIN_AXES, axis_count)]
        median_norm = np.median(np.linalg.norm(centred, axis=1)) or 1
        index = cls(points, centre, axes * (_QUANTIZED_NORM / median_norm))
        if len(points) <= MAX_EXACT_POINTS:
            return index
        return replace(index, cells=Cells.fit(index._iter_projected_points(), len(points)))

    def search(self, queries: np.ndarray, count: int = SHORTLIST_SIZE, exclusion: Exclusion | None = None) -> Neighbors:
        """Find the `count` nearest points to each of the (queries, dimensions) `queries`, on the caller's thread."""
        count = min(count, len(self.points))
        results = []
        for batch in iter_slices(len(queries), _QUERY_BATCH_SIZE):
            excluded = exclusion(np.arange(batch.start, batch.stop)) if exclusion else None
            shortlist = self._backend.find_shortlist(self._project_vectors(queries[batch]), count, excluded)
            results.append(self._rerank_shortlist(queries[batch], shortlist))
        return Neighbors.concatenate(results)

    def search_in_parallel(self, queries: np.ndarray, count: int) -> Neighbors:
        """Run `search` on all cores. Do not call it from within `parallel_map`."""
        self.prepare()
        batches = np.array_split(queries, min(get_core_count(), len(queries)))
        with limit_blas_threads():
            return Neighbors.concatenate(parallel_map(lambda batch: self.search(batch, count), batches))

    def prepare(self) -> None:
        """Build the search backend now. Concurrent callers build it only once, since it can take gigabytes."""
        if "_backend" not in vars(self):
            with delay_fork(), _build_lock:
                self._backend  # noqa: B018

    def _rerank_shortlist(self, queries: np.ndarray, shortlist: np.ndarray) -> Neighbors:
        distances = np.empty(shortlist.shape)
        for batch in iter_slices(len(queries), _RERANK_BATCH_SIZE):
            offsets = self.points.take(shortlist[batch], axis=0)
            offsets -= queries[batch, None]
            distances[batch] = np.sqrt(np.vecdot(offsets, offsets))
        distances[shortlist < 0] = np.inf
        query_indices = np.arange(len(queries))[:, None]
        order = np.argsort(distances, axis=1)
        return Neighbors(shortlist[query_indices, order], distances[query_indices, order])

    def _iter_projected_points(self) -> Iterator[np.ndarray]:
        for batch in iter_slices(len(self.points), _POINT_BATCH_SIZE):
            yield self._project_vectors(self.points[batch])

    def _project_vectors(self, vectors: np.ndarray) -> np.ndarray:
        return ((vectors - self.centre) @ self.axes).round().clip(-MAX_COORDINATE, MAX_COORDINATE)

    @cached_property
    def _backend(self) -> ExactScan | InvertedFile:
        if not self.cells:
            return ExactScan(self._iter_projected_points())
        max_offset = np.sqrt(np.vecdot(self.points, self.points).max()) + np.linalg.norm(self.centre)
        max_coordinate = float(max_offset * np.linalg.norm(self.axes[:, 0]))
        return InvertedFile(self._iter_projected_points(), self.cells, max_coordinate)
