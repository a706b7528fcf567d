import numpy as np
import pytest
from metric_support import compute_value
from scipy.spatial.distance import cdist
from scipy.stats import wasserstein_distance
from support import make_normal_vectors

from ood_gate.metrics.distances import compute_vector_metric, simplex, transport, wasserstein
from ood_gate.metrics.distances.base import PooledSamples


def solve_dense_problem(x, y):
    """Solve on all edges with POT, in float64 and to convergence."""
    return simplex.lp.emd2([], [], cdist(x, y), numItermax=10**9)


@pytest.mark.parametrize(
    ("n", "m", "dimension_count"),
    [(1, 1, 3), (1, 300, 8), (37, 90, 5), (900, 700, 2), (1500, 401, 64), (10_000, 11, 8), (1500, 1500, 32)],
)
def test_distance_matches_dense_solution(n, m, dimension_count):
    x, y = make_normal_vectors(n, dimension_count), make_normal_vectors(m, dimension_count, seed=1) + 0.3
    assert compute_value("wasserstein", x, y) == pytest.approx(solve_dense_problem(x, y), abs=1e-5)


def test_in_place_sinkhorn_kernel_matches_dense_solution(monkeypatch):
    monkeypatch.setattr(transport, "_MAX_COPIED_PAIRS", 0)
    x, y = make_normal_vectors(900), make_normal_vectors(800, seed=1)
    assert compute_value("wasserstein", x, y) == pytest.approx(solve_dense_problem(x, y), abs=1e-5)


def test_parallel_blocks_match_dense_solution(monkeypatch):
    monkeypatch.setattr(transport, "_MIN_PARALLEL_PAIRS", 0)
    monkeypatch.setattr(transport, "_BLOCK_PAIRS", 20_000)
    monkeypatch.setattr(transport, "get_core_count", lambda: 3)
    x, y = make_normal_vectors(900), make_normal_vectors(800, seed=1)
    assert compute_value("wasserstein", x, y) == pytest.approx(solve_dense_problem(x, y), abs=1e-5)


def test_one_dimensional_distance_matches_scipy():
    x, y = make_normal_vectors(1500, 1), make_normal_vectors(1100, 1, seed=1) ** 2
    assert compute_value("wasserstein", x, y) == pytest.approx(wasserstein_distance(x[:, 0], y[:, 0]), rel=1e-6)


@pytest.mark.parametrize("seed", range(4))
def test_distance_is_exact_with_ties_duplicates_and_distant_clusters(seed):
    rng = np.random.default_rng(seed)
    x, y = (rng.integers(0, 4, (size, 6)) + 1e4 * (np.arange(size)[:, None] % 2) for size in (1000, 800))
    distance = compute_value("wasserstein", x, y)
    assert distance == pytest.approx(solve_dense_problem(x, y), rel=1e-5)
    assert compute_value("wasserstein", y, x) == pytest.approx(distance, rel=1e-5)


@pytest.mark.parametrize("scale", [1e-9, 1, 1e9])
def test_translation_far_from_origin_costs_its_length(scale):
    x = (make_normal_vectors(800, 4) + 1e6) * scale
    assert compute_value("wasserstein", x, x + np.array([3, 4, 0, 0]) * scale) == pytest.approx(5 * scale, rel=1e-5)


@pytest.mark.statistical
@pytest.mark.parametrize(("shift", "dimension_count"), [(0, 64), (0.3, 64), (1, 3)])
def test_estimate_is_within_its_margin(shift, dimension_count):
    x, y = make_normal_vectors(3000, dimension_count), make_normal_vectors(3000, dimension_count, seed=1) + shift
    pool = PooledSamples(x, y)
    estimate, margin = wasserstein.estimate_distance(pool, pool.observed_split, np.random.default_rng(0), 600**2)
    expected = compute_value("wasserstein", x, y)
    assert abs(estimate - expected) <= margin
    assert margin < 0.2 * expected


def test_result_above_exact_limit_is_marked_as_estimate(monkeypatch):
    monkeypatch.setattr(wasserstein, "MAX_EXACT_PAIRS", 1000)
    result = compute_vector_metric("wasserstein", make_normal_vectors(200), make_normal_vectors(200, seed=1))
    assert result["wasserstein_is_estimate"] is True
    assert result["wasserstein_error"] > 0
