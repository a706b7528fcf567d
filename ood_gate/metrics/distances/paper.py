"""The protocol of Pokharel and Agrawal (2023): scores between single unit vectors, averaged over all pairs."""

from abc import abstractmethod

import numpy as np
from scipy.special import softmax

from ood_gate.metrics.distances.base import PooledSamples, VectorMetric, build_energy_statistic
from ood_gate.metrics.distances.geometry import compute_unit_vectors
from ood_gate.metrics.distances.histograms import compute_js_divergence
from ood_gate.metrics.distances.mauve import Mauve
from ood_gate.stats.permutation import Statistic, get_canonical_sample_mask, normalize_splits

__all__ = ["Cosine", "Jsd", "Mauve", "Wasserstein", "sample_row_indices"]

_ROWS_PER_SAMPLE = 20


def sample_row_indices(row_ids: np.ndarray, reference_count: int, seed: int) -> np.ndarray:
    """Return the sorted indices of 20 random rows of each sample.

    `row_ids` has shape (n + m,), and numbers the distinct rows of the references and then the predictions.
    """
    rng = np.random.default_rng(seed)
    order = np.argsort(row_ids)
    in_first = get_canonical_sample_mask(row_ids, reference_count)[order]
    indices = [rng.permutation(order[mask])[:_ROWS_PER_SAMPLE] for mask in (in_first, ~in_first)]
    return np.sort(np.concatenate(indices))


class _PairwiseMetric(VectorMetric):
    def __init__(self, pool: PooledSamples, seed: int) -> None:
        super().__init__(pool, seed)
        pool.require_nonzero_vectors()
        vectors = compute_unit_vectors(pool.take(np.arange(len(pool))))
        self._scores = self.score_pairs(vectors[:, None], vectors[None])

    @abstractmethod
    def score_pairs(self, x: np.ndarray, y: np.ndarray) -> np.ndarray:
        """Return (points, points) scores for `x` (points, 1, dimensions) and `y` (1, points, dimensions)."""

    def compute_value(self, split: np.ndarray) -> float:
        first_weights, second_weights = normalize_splits(split)
        return float(first_weights @ self._scores @ second_weights)

    def compute_point_values(self) -> tuple[float, np.ndarray]:
        split = self.pool.observed_split
        return self.compute_value(split), normalize_splits(split)[0] @ self._scores

    def build_statistic(self, point_ids: np.ndarray) -> Statistic:
        dissimilarities = np.abs(self._scores - self._scores[0, 0])  # A point's score with itself is the optimum.
        return build_energy_statistic(dissimilarities[np.ix_(point_ids, point_ids)])


class Cosine(_PairwiseMetric):
    def score_pairs(self, x: np.ndarray, y: np.ndarray) -> np.ndarray:
        return (x * y).sum(axis=-1)


class Wasserstein(_PairwiseMetric):
    def score_pairs(self, x: np.ndarray, y: np.ndarray) -> np.ndarray:
        """Treat the coordinates of each vector as a one-dimensional sample."""
        return np.abs(np.sort(x) - np.sort(y)).mean(axis=-1)


class Jsd(_PairwiseMetric):
    def score_pairs(self, x: np.ndarray, y: np.ndarray) -> np.ndarray:
        return np.sqrt(compute_js_divergence(softmax(x, axis=-1), softmax(y, axis=-1)))
