"""MAUVE, after Pillutla et al., "MAUVE: Measuring the Gap Between Neural Text and Human Text" (NeurIPS 2021)."""

import numpy as np
from scipy.special import rel_entr

from ood_gate.metrics.distances.base import PooledSamples
from ood_gate.metrics.distances.geometry import compute_unit_vectors
from ood_gate.metrics.distances.histograms import FeatureMap, HistogramMetric
from ood_gate.utils.parallel import limit_blas_threads

# The authors' defaults, which keep the scores comparable with theirs.
_ROWS_PER_BUCKET = 10
_EXPLAINED_VARIANCE = 0.9
_SCALING_CONSTANT = 5
_MIXTURE_WEIGHTS = np.linspace(1e-6, 1 - 1e-6, 25)[:, None]

_MAX_BUCKETS = 500
_MIN_VARIANCE = 1e-13  # Unit vectors with less total variance differ only by float32 rounding.


class Mauve(HistogramMetric):
    """The area under the divergence curve of two histograms p and q.

    For each mixture r = t p + (1 - t) q, the curve has the point (exp(-c KL(q | r)), exp(-c KL(p | r))), with c = 5.
    The histograms are over k-means clusters of the unit vectors' leading principal components.
    """

    def __init__(self, pool: PooledSamples, seed: int) -> None:
        pool.require_nonzero_vectors()
        super().__init__(pool, seed)

    def choose_bucket_count(self, smaller_sample_size: int) -> int:
        return min(max(2, round(smaller_sample_size / _ROWS_PER_BUCKET)), _MAX_BUCKETS)

    def fit_feature_map(self, vectors: np.ndarray, weights: np.ndarray) -> FeatureMap:
        unit_vectors = compute_unit_vectors(vectors)
        weights = weights / weights.sum()
        centre = weights @ unit_vectors
        axes = _compute_leading_axes(((unit_vectors - centre) * np.sqrt(weights)[:, None]).astype(np.float32))
        return lambda rows: (compute_unit_vectors(rows) - centre).astype(np.float32) @ axes

    def compare_histograms(self, p: np.ndarray, q: np.ndarray) -> float:
        mixtures = _MIXTURE_WEIGHTS * p + (1 - _MIXTURE_WEIGHTS) * q
        p_coordinates = np.exp(-_SCALING_CONSTANT * rel_entr(p, mixtures).sum(axis=1))
        q_coordinates = np.exp(-_SCALING_CONSTANT * rel_entr(q, mixtures).sum(axis=1))
        area = np.trapezoid(np.r_[1, q_coordinates, 0], np.r_[0, p_coordinates, 1])
        return float(np.clip(area, 0, 1))


def _compute_leading_axes(deviations: np.ndarray) -> np.ndarray:
    """Return the exact principal axes, (dimensions, axes), that explain 90% of `deviations` (n, dimensions)."""
    use_gram_matrix = len(deviations) < deviations.shape[1]  # It is smaller then, and has the same eigenvalues.
    scatter = deviations @ deviations.T if use_gram_matrix else deviations.T @ deviations
    with limit_blas_threads():
        variances, axes = np.linalg.eigh(scatter)
    variances, axes = variances[::-1], axes[:, ::-1]
    if variances.sum() < _MIN_VARIANCE:
        return np.zeros((deviations.shape[1], 1), np.float32)
    axis_count = 1 + np.argmax(variances.cumsum() >= _EXPLAINED_VARIANCE * variances.sum())
    if use_gram_matrix:
        return deviations.T @ axes[:, :axis_count] / np.sqrt(variances[:axis_count])
    return np.ascontiguousarray(axes[:, :axis_count])
