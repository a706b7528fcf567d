"""Exact optimal transport under Euclidean cost, by column generation.

The problem is to minimize sum_ij P_ij C_ij over plans P >= 0, of shape (n, m), whose rows sum to the supply and whose
columns sum to the demand. A plan is optimal if potentials u (n,) and v (m,) leave every reduced cost C_ij - u_i - v_j
non-negative, and zero where P_ij > 0 (Peyré and Cuturi, "Computational Optimal Transport", 2019, chapter 3).

Few of the n x m edges carry mass. Sinkhorn iterations select candidate edges, the network simplex solves the problem
restricted to those, and edges with a negative reduced cost are added until the duality gap proves the plan optimal.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from itertools import batched, chain

import numpy as np
import scipy.sparse

from ood_gate.metrics.distances.geometry import centre_samples, compute_distances, compute_scale
from ood_gate.metrics.distances.simplex import solve_network_simplex
from ood_gate.numerics.top_k import find_smallest
from ood_gate.utils.batching import iter_slices
from ood_gate.utils.parallel import get_core_count, limit_blas_threads, parallel_map
from ood_gate.utils.progress import track_progress

_MAX_RELATIVE_GAP = 1e-6

# These affect only time and memory. They were tuned on sentence embeddings, at 1,000 and 5,000 rows a side.
_MAX_DENSE_PAIRS = 100_000
_EDGES_PER_POINT = 10
_SINKHORN_ITERATIONS = 20
_OVERRELAXATION = 1.6
_TEMPERATURE_DIVISOR = 40
_BLOCK_PAIRS = 500_000  # Such a block fits in the processor's cache.
_MIN_PARALLEL_PAIRS = 4_000_000
_MAX_COPIED_PAIRS = 150_000_000  # With more, the Sinkhorn kernel overwrites the cost matrix.


@dataclass(frozen=True)
class TransportPlan:
    """The edges that carry mass. Each attribute has shape (edges,)."""

    source_indices: np.ndarray
    target_indices: np.ndarray
    masses: np.ndarray
    distances: np.ndarray

    @property
    def cost(self) -> float:
        return float(self.masses @ self.distances)


def compute_transport_plan(
    sources: np.ndarray, targets: np.ndarray, supply: np.ndarray, demand: np.ndarray
) -> TransportPlan:
    """Return the plan with the minimum total of mass times distance.

    Args:
        sources: Shape (n, dimensions).
        targets: Shape (m, dimensions).
        supply: Shape (n,). Positive whole numbers.
        demand: Shape (m,). Positive whole numbers, with the same sum as `supply`.

    >>> compute_transport_plan(np.array([[0.0], [1.0]]), np.array([[3.0]]), np.ones(2), np.array([2.0])).cost
    5.0
    """
    if len(sources) < len(targets):
        plan = compute_transport_plan(targets, sources, demand, supply)
        return replace(plan, source_indices=plan.target_indices, target_indices=plan.source_indices)
    sources, targets = centre_samples(sources, targets)
    scale = compute_scale(sources, targets)
    plan = _TransportProblem(sources / scale, targets / scale, supply, demand).solve()
    return replace(plan, distances=scale * plan.distances)


class _TransportProblem:
    """The edge from source i to target j is represented by its flat index, i m + j."""

    def __init__(self, sources: np.ndarray, targets: np.ndarray, supply: np.ndarray, demand: np.ndarray) -> None:
        self.sources, self.targets = sources, targets
        self.supply, self.demand = supply, demand
        self.costs = compute_distances(sources, targets)

    def solve(self) -> TransportPlan:
        if self.costs.size <= _MAX_DENSE_PAIRS or len(self.targets) <= _EDGES_PER_POINT:
            masses, _, _ = solve_network_simplex(self.supply, self.demand, self.costs)
            return self._build_plan(masses)
        u, v = self._estimate_potentials()
        edges = _compute_union(self._find_feasible_edges(), self._find_cheapest_edges(u, v))
        with track_progress(None, "Transport", " rounds") as stage:
            while True:
                masses, u, v = self._solve_restricted(edges, u, v)
                plan = self._build_plan(masses)
                violated_edges, gap = self._find_violated_edges(u, v)
                extended_edges = _compute_union(edges, violated_edges)
                if gap <= _MAX_RELATIVE_GAP * plan.cost or len(extended_edges) == len(edges):
                    return plan
                edges = extended_edges
                stage.update()

    def _solve_restricted(
        self, edges: np.ndarray, u: np.ndarray, v: np.ndarray
    ) -> tuple[scipy.sparse.coo_array, np.ndarray, np.ndarray]:
        """Return the optimal plan on `edges`, and its potentials.

        Reducing the costs by the previous potentials `u` and `v` preserves the optimal plan, and halves the time.
        """
        rows, columns = np.divmod(edges, len(self.targets))
        reduced_costs = self.costs[rows, columns].astype(np.float64) - u[rows] - v[columns]
        min_cost = reduced_costs.min()
        costs = scipy.sparse.coo_array((reduced_costs - min_cost, (rows, columns)), self.costs.shape)
        plan, delta_u, delta_v = solve_network_simplex(self.supply, self.demand, costs)
        return plan, u + delta_u + min_cost, v + delta_v

    def _build_plan(self, masses: scipy.sparse.coo_array) -> TransportPlan:
        """Compute the edges' distances from the points in float64, since `self.costs` is float32."""

        def measure_edges(block: slice) -> np.ndarray:
            differences = self.sources[masses.row[block]] - self.targets[masses.col[block]]
            return np.sqrt(np.vecdot(differences, differences))

        distances = np.concatenate(_map_blocks(measure_edges, masses.nnz, self.sources.shape[1]))
        return TransportPlan(masses.row, masses.col, masses.data, distances)

    def _find_feasible_edges(self) -> np.ndarray:
        """Return the edges of the monotone plan along one axis, which is always feasible, and optimal in 1D."""
        axis = self.sources[np.vecdot(self.sources, self.sources).argmax()]
        rows, columns = np.argsort(self.sources @ axis), np.argsort(self.targets @ axis)
        cumulative_supply, cumulative_demand = self.supply[rows].cumsum(), self.demand[columns].cumsum()
        breakpoints = _compute_union(cumulative_supply, cumulative_demand)
        edge_rows = rows[np.searchsorted(cumulative_supply, breakpoints)]
        return edge_rows * len(columns) + columns[np.searchsorted(cumulative_demand, breakpoints)]

    def _estimate_potentials(self) -> tuple[np.ndarray, np.ndarray]:
        """Return u = T log a and v = T log b, from the Sinkhorn plan diag(a) exp(-C / T) diag(b) (Cuturi, 2013)."""
        overwrite_costs = self.costs.size > _MAX_COPIED_PAIRS
        u = self.costs.min(axis=1)
        kernel = np.subtract(self.costs, u[:, None], out=self.costs if overwrite_costs else None)
        v = kernel.min(axis=0)
        temperature = float((kernel[:: len(kernel) // 100 + 1] - v).mean()) / _TEMPERATURE_DIVISOR + 1e-12

        def exponentiate_block(block: slice) -> None:
            exponents = (v - kernel[block]) / temperature
            np.exp(exponents.clip(min=-45, out=exponents), out=kernel[block])  # The floor avoids slow subnormals.

        _map_blocks(exponentiate_block, *kernel.shape)
        log_a, log_b = _run_sinkhorn(kernel, self.supply, self.demand)
        if overwrite_costs:
            compute_distances(self.sources, self.targets, out=self.costs)
        return u + temperature * log_a, v + temperature * log_b

    def _find_cheapest_edges(self, u: np.ndarray, v: np.ndarray) -> np.ndarray:
        """Return the edges with the lowest reduced costs at each source and each target."""
        source_count, target_count = self.costs.shape
        columns = _map_blocks(
            lambda block: find_smallest(self.costs[block] - v, _EDGES_PER_POINT), source_count, target_count
        )
        rows = _map_blocks(
            lambda block: find_smallest(self.costs.T[block] - u, _EDGES_PER_POINT), target_count, source_count
        )
        source_edges = np.arange(source_count)[:, None] * target_count + np.concatenate(columns)
        target_edges = np.concatenate(rows) * target_count + np.arange(target_count)[:, None]
        return np.concatenate([source_edges, target_edges], axis=None)

    def _find_violated_edges(self, u: np.ndarray, v: np.ndarray) -> tuple[np.ndarray, float]:
        """Return the cheapest edges of each source that has a negative reduced cost, and a bound on the duality gap."""

        def search_block(block: slice) -> tuple[np.ndarray, float]:
            reduced_costs = self.costs[block] - v
            violations = (u[block] - reduced_costs.min(axis=1)).clip(min=0)
            rows = np.flatnonzero(violations > 1e-12)
            edges = (block.start + rows[:, None]) * len(v) + find_smallest(reduced_costs[rows], _EDGES_PER_POINT)
            return edges, self.supply[block] @ violations

        edges, gaps = zip(*_map_blocks(search_block, *self.costs.shape), strict=True)
        return np.concatenate(edges, axis=None), sum(gaps)


def _run_sinkhorn(kernel: np.ndarray, supply: np.ndarray, demand: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return log a and log b, by overrelaxed Sinkhorn iterations, which converge faster (Thibault et al., 2017)."""
    supply, demand = (supply / supply.sum()).astype(np.float32), (demand / demand.sum()).astype(np.float32)
    a, b = np.ones_like(supply), np.ones_like(demand)

    @np.errstate(all="ignore")  # An overflow degrades the initial edges, but not the final result.
    def update_rows(power: float, block: slice) -> np.ndarray:
        """Update a[block], and return its part of the column sums. Both products read the block from the cache."""
        a[block] *= (supply[block] / (a[block] * np.dot(kernel[block], b))) ** power
        return np.dot(a[block], kernel[block])

    with np.errstate(all="ignore"):
        for iteration in range(_SINKHORN_ITERATIONS):
            power = _OVERRELAXATION if 1 < iteration < _SINKHORN_ITERATIONS - 1 else 1
            column_sums = sum(_map_blocks(partial(update_rows, power), *kernel.shape))
            b *= (demand / (b * column_sums)) ** power
        return np.nan_to_num(np.log(a), posinf=0, neginf=0), np.nan_to_num(np.log(b), posinf=0, neginf=0)


def _compute_union(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Compute `np.union1d` by sorting, which is ten times as fast as its hash table."""
    values = np.sort(np.concatenate([first, second]))
    return values[np.r_[True, values[1:] != values[:-1]]]


def _map_blocks[Result](function: Callable[[slice], Result], row_count: int, column_count: int) -> list[Result]:
    """Apply `function` to each block of rows of a matrix, on all cores if the matrix is large."""
    blocks = list(iter_slices(row_count, max(16, _BLOCK_PAIRS // column_count)))
    if row_count * column_count < _MIN_PARALLEL_PAIRS:
        return [*map(function, blocks)]
    parts = batched(blocks, math.ceil(len(blocks) / get_core_count()), strict=False)
    with limit_blas_threads():
        return [*chain.from_iterable(parallel_map(lambda part: [*map(function, part)], [*parts]))]
