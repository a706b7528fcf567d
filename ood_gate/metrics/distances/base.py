"""The interface of a metric on vectors.

Both samples are pooled, and their distinct vectors are the points. A split has shape (2, points), and counts each
point in each of two samples. The observed samples are one split; the baseline and the test use random ones.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import ClassVar

import numpy as np

from ood_gate.exceptions import Parameter, ParameterError
from ood_gate.stats.observations import PooledObservations
from ood_gate.stats.permutation import Statistic, compute_contrasts, get_canonical_sample_mask
from ood_gate.utils.batching import iter_slices
from ood_gate.utils.hashing import number_distinct_vectors

_POINT_BATCH_SIZE = 1024


class PooledSamples:
    """The points of two samples, numbered independently of the row order. Neither sample is copied.

    Attributes:
        point_ids: Shape (n + m,). The point of each reference and then each prediction.
        observed_split: Shape (2, points). The split into the references and the predictions.
    """

    def __init__(self, references: np.ndarray, predictions: np.ndarray) -> None:
        self.references, self.predictions = references, predictions
        self.point_ids = number_distinct_vectors([references, predictions])
        self._first_row_indices = np.unique(self.point_ids, return_index=True)[1]
        ids_by_sample = np.split(self.point_ids, [len(references)])
        self.observed_split = np.array([np.bincount(ids, minlength=len(self)) for ids in ids_by_sample], float)

    def __len__(self) -> int:
        return len(self._first_row_indices)

    def build_observations(self, group_ids: np.ndarray | None = None) -> PooledObservations:
        """Collapse retries into observations, with the two samples in a canonical order."""
        in_first = get_canonical_sample_mask(self.point_ids, len(self.references))
        return PooledObservations.from_rows(self.point_ids, in_first, group_ids)

    def take(self, point_ids: np.ndarray) -> np.ndarray:
        """Return the vectors of `point_ids` in float64, with shape (points, dimensions)."""
        row_indices = self._first_row_indices[point_ids]
        is_reference = row_indices < len(self.references)
        vectors = np.empty((len(row_indices), self.references.shape[1]))
        vectors[is_reference] = self.references[row_indices[is_reference]]
        vectors[~is_reference] = self.predictions[row_indices[~is_reference] - len(self.references)]
        return vectors

    def iter_batches(self) -> Iterator[np.ndarray]:
        """Yield the vectors of all points, in batches."""
        for batch in iter_slices(len(self), _POINT_BATCH_SIZE):
            yield self.take(np.arange(batch.start, batch.stop))

    def require_nonzero_vectors(self) -> None:
        for side, vectors in (("references", self.references), ("predictions", self.predictions)):
            is_nonzero = vectors.any(axis=1)
            if not is_nonzero.all():
                raise ParameterError(
                    t"Row {is_nonzero.argmin()} of {Parameter(side)} is all zeros and has no direction. Remove it."
                )


class VectorMetric(ABC):
    """A distance or a similarity between the two samples of any split of `pool`.

    Attributes:
        bounds: The minimum and the maximum possible value.
        min_rows: The minimum size of each sample.
        baseline_split_count: The number of random splits that the baseline averages.
        max_test_rows: The test subsamples a pool with more observations than this.
        extra_results: Further entries for the result, which describe the latest value.
    """

    bounds: ClassVar[tuple[float, float]] = (0.0, np.inf)
    min_rows: ClassVar[int] = 1
    baseline_split_count = 20
    max_test_rows = 20_000

    def __init__(self, pool: PooledSamples, seed: int) -> None:
        self.pool, self.seed = pool, seed
        self.extra_results: dict[str, float] = {}

    @abstractmethod
    def compute_value(self, split: np.ndarray) -> float:
        """Compute the metric for `split`, which has shape (2, points)."""

    @abstractmethod
    def compute_point_values(self) -> tuple[float, np.ndarray]:
        """Return the value of the observed split, and (points,) values whose mean over the predictions equals it."""

    @abstractmethod
    def build_statistic(self, point_ids: np.ndarray) -> Statistic:
        """Return the test statistic for splits of only `point_ids`."""


def build_energy_statistic(dissimilarities: np.ndarray) -> Statistic:
    """Return the energy distance, 2 E d(x, y) - E d(x, x') - E d(y, y') (Székely and Rizzo, 2004).

    It equals -w' D w for the contrast w of a split, and `dissimilarities` D of shape (points, points).
    """

    def compute_energy_distances(splits: np.ndarray) -> np.ndarray:
        contrasts = compute_contrasts(splits).astype(dissimilarities.dtype)
        return -((contrasts @ dissimilarities) * contrasts).sum(axis=1, dtype=np.float64)

    return compute_energy_distances
