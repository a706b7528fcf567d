"""Metrics between two histograms over a k-means quantization of the pool. All splits share one quantization."""

from abc import abstractmethod
from collections.abc import Callable

import numpy as np
import scipy.sparse
from scipy.special import rel_entr

from ood_gate.metrics.distances.base import PooledSamples, VectorMetric
from ood_gate.numerics.kmeans import assign_clusters, fit_kmeans
from ood_gate.stats.permutation import Statistic, normalize_splits

type FeatureMap = Callable[[np.ndarray], np.ndarray]

_MAX_FITTED_POINTS = 40_000


class HistogramMetric(VectorMetric):
    """Assigns each point to a bucket, which is a k-means cluster, and compares the two samples' bucket frequencies."""

    bounds = (0.0, 1.0)
    min_rows = 2
    max_test_rows = 200_000

    def __init__(self, pool: PooledSamples, seed: int) -> None:
        super().__init__(pool, seed)
        rng = np.random.default_rng(seed)
        fitted_ids = np.sort(rng.permutation(len(pool))[:_MAX_FITTED_POINTS])
        vectors = pool.take(fitted_ids)
        # Weight by observations, not copies. Buckets biased towards a retried sample would raise the false-alarm rate.
        weights = np.bincount(pool.build_observations().rows)[fitted_ids]
        feature_map = self.fit_feature_map(vectors, weights)
        features = feature_map(vectors)
        bucket_count = self.choose_bucket_count(min(len(pool.references), len(pool.predictions)))
        centres = fit_kmeans(features, weights, bucket_count, rng)
        batches = [features] if len(fitted_ids) == len(pool) else map(feature_map, pool.iter_batches())
        bucket_ids = np.concatenate([assign_clusters(batch, centres) for batch in batches])
        self._membership = scipy.sparse.eye_array(len(centres), format="csr")[bucket_ids]  # (points, buckets)

    @abstractmethod
    def choose_bucket_count(self, smaller_sample_size: int) -> int: ...

    @abstractmethod
    def fit_feature_map(self, vectors: np.ndarray, weights: np.ndarray) -> FeatureMap:
        """Fit the map from vectors to the centred float32 features that are clustered."""

    @abstractmethod
    def compare_histograms(self, p: np.ndarray, q: np.ndarray) -> float:
        """Compute the metric from two distributions of shape (buckets,)."""

    def compute_value(self, split: np.ndarray) -> float:
        return self.compare_histograms(*normalize_splits(split @ self._membership))

    def compute_point_values(self) -> tuple[float, np.ndarray]:
        """Divide the value's distance from its optimum among the predictions, by the surplus in their buckets.

        A bucket's surplus is the fraction of its predictions that exceeds the references' frequency, 1 - p / q.
        """
        p, q = normalize_splits(self.pool.observed_split @ self._membership)
        surplus = (q - p).clip(min=0)
        shares = np.divide(surplus, q * surplus.sum(), out=np.zeros(len(q)), where=surplus > 0)
        value = self.compare_histograms(p, q)
        optimum = self.compare_histograms(p, p)
        return value, optimum + (value - optimum) * (self._membership @ shares)

    def build_statistic(self, point_ids: np.ndarray) -> Statistic:
        """Return the Jensen-Shannon divergence, which unlike MAUVE does not saturate."""
        membership = self._membership[point_ids]
        return lambda splits: compute_js_divergence(
            normalize_splits(splits[:, 0] @ membership), normalize_splits(splits[:, 1] @ membership)
        )


def compute_js_divergence(p: np.ndarray, q: np.ndarray) -> np.ndarray:
    """Compute (KL(p | m) + KL(q | m)) / 2 with m = (p + q) / 2, in bits, along the last axis (Lin, 1991)."""
    mixture = (p + q) / 2
    nats = (rel_entr(p, mixture) + rel_entr(q, mixture)).sum(axis=-1) / 2
    return (nats / np.log(2)).clip(0, 1)
