"""A shortlist of each query's nearest points, from the nearest k-means cells: faiss's inverted file (IVF).

Jegou, Douze and Schmid, "Product quantization for nearest neighbor search", 2011.
"""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import chain
from types import ModuleType
from typing import Self

import numpy as np

from ood_gate.utils.fork_safety import delay_fork
from ood_gate.utils.parallel import get_core_count, parallel_map

_POINTS_PER_CELL = 256
_TRAINING_POINTS_PER_CELL = 24
_PROBE_COUNT = 12  # cells; on a million clustered vectors, OOD detection is then as good as with exact neighbours
_MAX_FLOAT16_COORDINATE = 8192  # up to here, the rounding error of float16 is at most 2
_SIMD_LANES = 16


@dataclass(frozen=True)
class Cells:
    """A k-means partition of points.

    Attributes:
        centres: (cells, dimensions).
        assignments: (points,) the index of each point's cell.
    """

    centres: np.ndarray
    assignments: np.ndarray

    @classmethod
    def fit(cls, batches: Iterable[np.ndarray], point_count: int) -> Self:
        """Train k-means on the first `batches`, and assign the points of all. The points must be in random order."""
        cell_count = point_count // _POINTS_PER_CELL
        batches = iter(batches)
        training_batches = [next(batches)]
        while sum(map(len, training_batches)) < cell_count * _TRAINING_POINTS_PER_CELL:
            training_batches.append(next(batches))
        with _use_single_threaded_faiss() as faiss:
            kmeans = faiss.Kmeans(training_batches[0].shape[1], cell_count, niter=5, min_points_per_centroid=1)
            kmeans.train(np.concatenate(training_batches))

        def assign_cells(points: np.ndarray) -> np.ndarray:
            with _use_single_threaded_faiss():
                return kmeans.index.search(points, 1)[1][:, 0]

        assignments = []
        for batch in chain(training_batches, batches):
            assignments += parallel_map(assign_cells, np.array_split(batch, get_core_count()))
        return cls(kmeans.centroids.round(), np.concatenate(assignments))


class InvertedFile:
    """Searches only the cells nearest to a query.

    Args:
        batches: The points' coordinates, in arrays of shape (points, dimensions).
        cells: The partition of those points.
        max_coordinate: A bound on the coordinates' magnitude. If it is small enough, they are stored as float16.
    """

    def __init__(self, batches: Iterable[np.ndarray], cells: Cells, max_coordinate: float) -> None:
        centres = _pad_dimensions(cells.centres)
        cell_count, dimension_count = centres.shape
        with _use_single_threaded_faiss() as faiss:
            quantizer = faiss.IndexFlatL2(dimension_count)
            quantizer.add(centres)
            if max_coordinate <= _MAX_FLOAT16_COORDINATE:
                self._index = faiss.IndexIVFScalarQuantizer(
                    quantizer, dimension_count, cell_count, faiss.ScalarQuantizer.QT_fp16, faiss.METRIC_L2, False
                )
            else:
                self._index = faiss.IndexIVFFlat(quantizer, dimension_count, cell_count)
            self._index.is_trained = True
            for batch in batches:
                assignments = cells.assignments[self._index.ntotal :][: len(batch)]
                faiss.contrib.ivf_tools.add_preassigned(self._index, _pad_dimensions(batch), assignments)

    def find_shortlist(self, queries: np.ndarray, count: int, excluded: np.ndarray | None) -> np.ndarray:
        """Approximate `ExactScan.find_shortlist`. A query that finds fewer than `count` points probes more cells."""
        queries = _pad_dimensions(queries)
        if excluded is None:
            indices = self._search_cells(queries, count, _PROBE_COUNT, None)
        else:  # faiss takes one mask per search, so each query is searched separately below
            indices = np.full((len(queries), count), -1)
        for row in np.flatnonzero(indices[:, -1] < 0):
            mask = None if excluded is None else excluded[row]
            for probe_count in _PROBE_COUNT * 4 ** np.arange(10):
                indices[row] = self._search_cells(queries[row, None], count, int(probe_count), mask)
                if indices[row, -1] >= 0 or probe_count >= self._index.nlist:
                    break
        return indices

    def _search_cells(
        self, queries: np.ndarray, count: int, probe_count: int, excluded: np.ndarray | None
    ) -> np.ndarray:
        with _use_single_threaded_faiss() as faiss:
            selector = None if excluded is None else faiss.IDSelectorBitmap(~np.packbits(excluded, bitorder="little"))
            parameters = faiss.SearchParametersIVF(nprobe=probe_count, sel=selector)
            return self._index.search(queries, count, params=parameters)[1]


@contextmanager
def _use_single_threaded_faiss() -> Iterator[ModuleType]:
    """Yield faiss without its OpenMP pool, which would compete with our threads and hang in a forked process."""
    with delay_fork():
        import faiss
        import faiss.contrib.ivf_tools

    thread_count = faiss.omp_get_max_threads()
    faiss.omp_set_num_threads(1)
    try:
        yield faiss
    finally:
        faiss.omp_set_num_threads(thread_count)


def _pad_dimensions(points: np.ndarray) -> np.ndarray:
    """Zero-pad the dimensions to a multiple of `_SIMD_LANES`. Otherwise faiss reads float16 four times as slowly."""
    padded = np.zeros((len(points), points.shape[1] + -points.shape[1] % _SIMD_LANES), np.float32)
    padded[:, : points.shape[1]] = points
    return padded
