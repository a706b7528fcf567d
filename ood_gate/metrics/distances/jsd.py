"""The Jensen-Shannon distance."""

import numpy as np

from ood_gate.metrics.distances.geometry import compute_scale
from ood_gate.metrics.distances.histograms import FeatureMap, HistogramMetric, compute_js_divergence

_MAX_BUCKETS = 256


class Jsd(HistogramMetric):
    """The square root of the Jensen-Shannon divergence in bits, which is a metric (Endres and Schindelin, 2003)."""

    def choose_bucket_count(self, smaller_sample_size: int) -> int:
        return min(max(2, round(smaller_sample_size**0.5)), _MAX_BUCKETS)

    def fit_feature_map(self, vectors: np.ndarray, weights: np.ndarray) -> FeatureMap:
        centre = vectors.mean(axis=0)
        scale = compute_scale(vectors - centre)
        return lambda rows: ((rows - centre) / scale).astype(np.float32)

    def compare_histograms(self, p: np.ndarray, q: np.ndarray) -> float:
        return float(np.sqrt(compute_js_divergence(p, q)))
