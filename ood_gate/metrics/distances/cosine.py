"""Mean cosine similarity."""

import numpy as np

from ood_gate.metrics.distances.base import PooledSamples, VectorMetric
from ood_gate.metrics.distances.geometry import compute_unit_vectors
from ood_gate.stats.permutation import Statistic, compute_contrasts, normalize_splits


class Cosine(VectorMetric):
    """The mean of cos(x_i, y_j) over all pairs, which equals mean(x_i / |x_i|) . mean(y_j / |y_j|)."""

    bounds = (-1.0, 1.0)

    def __init__(self, pool: PooledSamples, seed: int) -> None:
        super().__init__(pool, seed)
        pool.require_nonzero_vectors()
        self._unit_vectors = np.concatenate([compute_unit_vectors(batch) for batch in pool.iter_batches()])

    def compute_value(self, split: np.ndarray) -> float:
        first_mean, second_mean = (weights @ self._unit_vectors for weights in normalize_splits(split))
        return float(np.clip(first_mean @ second_mean, *self.bounds))

    def compute_point_values(self) -> tuple[float, np.ndarray]:
        """Return each point's mean cosine to the references."""
        split = self.pool.observed_split
        reference_mean = normalize_splits(split)[0] @ self._unit_vectors
        return self.compute_value(split), (self._unit_vectors @ reference_mean).clip(*self.bounds)

    def build_statistic(self, point_ids: np.ndarray) -> Statistic:
        """Return the squared distance between the two means, since the mean cosine can increase under a shift."""
        offsets = self._unit_vectors[point_ids] - self._unit_vectors[point_ids[0]]
        return lambda splits: ((compute_contrasts(splits) @ offsets) ** 2).sum(axis=1)
