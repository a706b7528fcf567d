"""The optimal transport dataset distance (Alvarez-Melis and Fusi, 2020), between two labelled samples.

Moving the row (x, y) onto (x', y') costs |x - x'|^2 + W2(y, y')^2, where W2 is the 2-Wasserstein distance between the
first sample's rows of class y and the second's of class y'. Both levels are solved exactly.
"""

import numpy as np

from ood_gate.metrics.distances.simplex import solve_network_simplex
from ood_gate.numerics.linalg import compute_squared_distances


def compute_label_aware_distance(x: np.ndarray, y: np.ndarray, other_x: np.ndarray, other_y: np.ndarray) -> float:
    """Return the distance between the (rows, dimensions) `x` with the labels `y`, and `other_x` with `other_y`."""
    costs = compute_squared_distances(x.astype(np.float64), other_x.astype(np.float64))
    for label in np.unique(y):
        for other_label in np.unique(other_y):
            block = np.ix_(y == label, other_y == other_label)
            costs[block] += _compute_mean_cost(costs[block])
    return _compute_mean_cost(costs) ** 0.5


def _compute_mean_cost(costs: np.ndarray) -> float:
    """Return the cost of the optimal plan between two uniform distributions."""
    row_count, column_count = costs.shape
    plan, _, _ = solve_network_simplex(
        np.full(row_count, 1.0 * column_count), np.full(column_count, 1.0 * row_count), costs
    )
    return float(plan.data @ costs[plan.row, plan.col]) / costs.size
