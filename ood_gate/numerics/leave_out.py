"""Exact kernel ridge regression, with closed-form cross-validated predictions (Allen, 1974).

    f(x) = k(x, X) a,    a = A y,    A = (k(X, X) + ridge * I)^-1

With the rows G left out, the prediction at those rows is y_G - (A_GG)^-1 a_G.
"""

import numpy as np

from ood_gate.numerics.kernel_ridge import GaussianKernel, KernelRidge


class LeaveOutRidge:
    """One Cholesky factorization, which is reused for any number of `targets` of shape (rows,).

    Args:
        vectors: (rows, dimensions).
        group_ids: (rows,) equal for rows that `predict_leave_group_out` leaves out together.
        relative_bandwidth: As for `GaussianKernel.fit`.
        ridge: The L2 penalty.
    """

    def __init__(self, vectors: np.ndarray, group_ids: np.ndarray, relative_bandwidth: float, ridge: float) -> None:
        from scipy import linalg

        self._kernel = GaussianKernel.fit(vectors, relative_bandwidth)
        gram = self._kernel.compute_gram()
        gram[np.diag_indices_from(gram)] += ridge
        cholesky_factor = linalg.cholesky(gram.T, overwrite_a=True, check_finite=False)
        self._factor, _ = linalg.lapack.strtri(cholesky_factor, overwrite_c=True)  # A = factor factor'
        self._diagonal = np.einsum("ij,ij->i", self._factor, self._factor)
        _, group_indices, sizes = np.unique(group_ids, return_inverse=True, return_counts=True)
        group_rows = (np.flatnonzero(group_indices == group) for group in np.flatnonzero(sizes > 1))
        self._group_blocks = [(rows, self._factor[rows] @ self._factor[rows].T) for rows in group_rows]

    def fit_regression(self, targets: np.ndarray) -> KernelRidge:
        """Fit `targets` on all rows."""
        dual = self._solve_dual(targets)[:, None].astype(np.float64)
        return KernelRidge(self._kernel, dual, np.zeros((0, 1), np.float32))

    def predict_leave_one_out(self, targets: np.ndarray) -> np.ndarray:
        """Predict each row's target from all other rows."""
        return targets - (self._solve_dual(targets) / self._diagonal).astype(np.float64)

    def predict_leave_group_out(self, targets: np.ndarray) -> np.ndarray:
        """Predict each row's target from the rows outside its group."""
        dual = self._solve_dual(targets)
        residuals = dual / self._diagonal
        for rows, block in self._group_blocks:
            residuals[rows] = np.linalg.solve(block, dual[rows])
        return targets - residuals.astype(np.float64)

    def _solve_dual(self, targets: np.ndarray) -> np.ndarray:
        return self._factor @ (targets.astype(np.float32) @ self._factor)
