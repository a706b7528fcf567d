"""Kernel ridge regression on embeddings x, with a Gaussian kernel k, and on sparse features t, with a linear one.

    f(x, t) = (k(x, Z) + t T') a = k(x, Z) a + t v

The landmarks (Z, T) are the first rows. If they are all rows, the regression is exact. Otherwise it is the Nystrom
method (Williams and Seeger, 2001), whose time to fit is linear in the number of rows.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Self

import numpy as np

from ood_gate.numerics.sparse import SparseRows
from ood_gate.utils.batching import iter_slices
from ood_gate.utils.parallel import limit_blas_threads

if TYPE_CHECKING:
    from scipy.sparse import csr_array

# Vectors are rounded to integers, with this median norm. Their dot products are then exact in float32, so a kernel
# value does not depend on the batch that it is computed in.
_QUANTIZED_NORM = 1500
_MIN_EXPONENT = -30  # avoids subnormal numbers, which are slow
_JITTER = 1e-4
_BATCH_SIZE = 2048  # rows
# Blocks of these sizes fit in the processor's cache.
_CACHED_ROW_COUNT = 32
_DENSE_LANDMARK_COUNT = 128


@dataclass(frozen=True)
class GaussianKernel:
    """The Gaussian (RBF) kernel between vectors and fixed landmarks, in quantized coordinates.

    Attributes:
        centre: (dimensions,) the origin of the quantized coordinates.
        scale: The factor from a vector's offset from `centre` to those coordinates.
        landmarks: (landmarks, dimensions), quantized.
        bandwidth: A squared distance in quantized coordinates.
    """

    centre: np.ndarray
    scale: float
    landmarks: np.ndarray
    bandwidth: float

    @classmethod
    def fit(cls, landmarks: np.ndarray, relative_bandwidth: float) -> Self:
        """Quantize `landmarks`. `relative_bandwidth` is a fraction of the typical squared distance between two."""
        centre = np.median(landmarks[:200], axis=0).astype(np.float32)
        offsets = landmarks - centre
        scale = _QUANTIZED_NORM / (float(np.median(np.linalg.norm(offsets, axis=1))) or 1)
        return cls(centre, scale, (offsets * np.float32(scale)).round(), relative_bandwidth * 2 * _QUANTIZED_NORM**2)

    def __call__(self, vectors: np.ndarray) -> np.ndarray:
        """Return k(`vectors`, Z), as (vectors, landmarks) float32."""
        quantized = ((vectors - self.centre) * np.float32(self.scale)).round().clip(-1e12, 1e12)
        return self._evaluate_quantized(quantized)

    def compute_gram(self) -> np.ndarray:
        """Return k(Z, Z), as (landmarks, landmarks) float32."""
        return self._evaluate_quantized(self.landmarks)

    def _evaluate_quantized(self, points: np.ndarray) -> np.ndarray:
        values = points @ self.landmarks.T
        for rows in iter_slices(len(points), _CACHED_ROW_COUNT):
            exponents = values[rows]
            exponents -= self._half_squared_norms
            exponents -= np.vecdot(points[rows], points[rows])[:, None] / 2
            exponents *= np.float32(2 / self.bandwidth)
            np.exp(exponents.clip(_MIN_EXPONENT, 0, out=exponents), out=exponents)
        return values

    @cached_property
    def _half_squared_norms(self) -> np.ndarray:
        return np.vecdot(self.landmarks, self.landmarks) / 2


@dataclass(frozen=True)
class KernelRidge:
    """A fitted regression.

    Attributes:
        kernel: k, with the landmarks Z.
        dual: a, with shape (landmarks, targets).
        linear: v, with shape (sparse features, targets).
    """

    kernel: GaussianKernel
    dual: np.ndarray
    linear: np.ndarray

    @classmethod
    def fit(
        cls, kernel: GaussianKernel, similarities: np.ndarray, sparse: csr_array, targets: np.ndarray, ridge: float
    ) -> Self:
        """Fit the (rows, targets) `targets`, given the result of `compute_similarities` for `kernel` and `sparse`."""
        from scipy import linalg

        row_count, landmark_count = similarities.shape
        if row_count == landmark_count:
            matrix, right_side = similarities.copy(), targets
            matrix[np.diag_indices_from(matrix)] += ridge
        else:  # these normal equations square the condition number, so they need float64
            matrix = ridge * similarities[:landmark_count].astype(np.float64)
            matrix[np.diag_indices_from(matrix)] += _JITTER
            right_side = np.zeros((landmark_count, targets.shape[1]))
            for rows in iter_slices(row_count, _BATCH_SIZE):
                block = similarities[rows].astype(np.float64)
                matrix += block.T @ block
                right_side += block.T @ targets[rows]
        with limit_blas_threads():
            factor = linalg.cho_factor(matrix.T, overwrite_a=True, check_finite=False)
            dual = linalg.cho_solve(factor, right_side, check_finite=False).astype(np.float32, order="C")
        return cls(kernel, dual.astype(np.float64), sparse[:landmark_count].T @ dual)

    def predict(self, vectors: np.ndarray, sparse: SparseRows | None) -> np.ndarray:
        """Return f(`vectors`, `sparse`), with shape (rows, targets)."""
        predictions = self.kernel(vectors) @ self.dual  # in float64, so the batch affects only the last bits
        if sparse is not None and len(self.linear):
            predictions += sparse.multiply_dense(self.linear)
        return predictions

    def to_state(self) -> dict[str, np.ndarray]:
        """Return the arrays to save. Their keys are part of the storage format."""
        return {
            "centre": self.kernel.centre,
            "scale": np.array(self.kernel.scale),
            "landmarks": self.kernel.landmarks,
            "bandwidth": np.array(self.kernel.bandwidth),
            "dual": self.dual.astype(np.float32),
            "linear": self.linear,
        }

    @classmethod
    def from_state(cls, state: Mapping[str, np.ndarray]) -> Self:
        """Restore a regression from the result of `to_state`."""
        kernel = GaussianKernel(state["centre"], float(state["scale"]), state["landmarks"], float(state["bandwidth"]))
        return cls(kernel, state["dual"].astype(np.float64), state["linear"])


def compute_similarities(kernel: GaussianKernel, vectors: np.ndarray, sparse: csr_array) -> np.ndarray:
    """Return k(x, Z) + t T' for each row, as (rows, landmarks) float32. The first rows must be the landmarks."""
    landmark_count = len(kernel.landmarks)
    similarities = kernel.compute_gram() if len(vectors) == landmark_count else kernel(vectors)
    # Nearly all pairs of texts share a word, so a dense factor is several times as fast as a sparse product.
    for landmarks in iter_slices(landmark_count if sparse.nnz else 0, _DENSE_LANDMARK_COUNT):
        similarities[:, landmarks] += sparse @ sparse[landmarks].T.toarray(order="C")
    return similarities
