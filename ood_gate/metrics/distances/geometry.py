"""Euclidean geometry that is numerically stable far from the origin and at any scale."""

import numpy as np

from ood_gate.numerics.linalg import l2_normalize
from ood_gate.utils.batching import iter_slices

_ROW_BATCH_SIZE = 512
# If |x - y|^2 is at least this fraction of |x|^2, the distance's relative error in float32 is below 1e-5.
_MIN_ACCURATE_FRACTION = 0.05
_MAX_CLOSE_PAIRS_PER_ROW = 8  # With more, the whole batch is recomputed in float64.


def centre_samples(*samples: np.ndarray) -> list[np.ndarray]:
    """Subtract the mean of the first sample from every sample."""
    centre = samples[0].mean(axis=0, dtype=np.float64)
    return [sample - centre for sample in samples]


def compute_scale(*samples: np.ndarray) -> float:
    """Return the maximum absolute coordinate, or 1 if all are 0. Samples divided by it can be squared in float32."""
    return float(max(max(sample.max(), -sample.min()) for sample in samples)) or 1.0


def compute_unit_vectors(vectors: np.ndarray) -> np.ndarray:
    """L2-normalize the nonzero rows `vectors`. They are rescaled first, so that their squares cannot underflow."""
    return l2_normalize(vectors / np.abs(vectors).max(axis=1, keepdims=True))


def compute_distances(x: np.ndarray, y: np.ndarray, out: np.ndarray | None = None) -> np.ndarray:
    """Return the (n, m) float32 distances between the centred float64 `x` (n, dimensions) and `y` (m, dimensions).

    |x - y|^2 = |x|^2 - 2 x.y + |y|^2 is one matrix product in float32. Its terms cancel for close pairs, whose
    distances are therefore recomputed in float64. If `out` is given, the result is written to it.
    """
    squared_norms = np.vecdot(x, x)
    left = np.column_stack([x, squared_norms, np.ones(len(x))])
    right = np.column_stack([-2 * y, np.ones(len(y)), np.vecdot(y, y)])
    right_float32 = right.astype(np.float32)
    close_thresholds = (_MIN_ACCURATE_FRACTION * squared_norms).astype(np.float32)
    distances = np.empty((len(x), len(y)), np.float32) if out is None else out
    for batch in iter_slices(len(x), _ROW_BATCH_SIZE):
        block = np.matmul(left[batch].astype(np.float32), right_float32.T, out=distances[batch])
        close_pairs = np.flatnonzero(block < close_thresholds[batch, None])
        if len(close_pairs) > _MAX_CLOSE_PAIRS_PER_ROW * len(block):
            np.maximum(left[batch] @ right.T, 0, out=block)
        else:
            rows, columns = np.divmod(close_pairs, len(y))
            differences = x[batch.start + rows] - y[columns]
            block[rows, columns] = np.vecdot(differences, differences)
        np.sqrt(block, out=block)
    return distances
