"""The 1-Wasserstein distance: exact up to 20,000 x 20,000 distinct rows, and extrapolated from subsamples beyond."""

import numpy as np

from ood_gate.metrics.distances.base import PooledSamples, VectorMetric, build_energy_statistic
from ood_gate.metrics.distances.geometry import centre_samples, compute_distances, compute_scale
from ood_gate.metrics.distances.transport import compute_transport_plan
from ood_gate.stats.permutation import Statistic

MAX_EXACT_PAIRS = 20_000**2
MAX_EXACT_ROWS = 200_000
_MAX_SUBSAMPLE_PAIRS = 10_000**2
_MAX_SUBSAMPLE_ROWS = 50_000
_MAX_BLOCK_ROWS = 5_000  # of each side, for the per-row costs of an estimate
_SIZE_RATIO = 4  # Between consecutive subsample sizes of the extrapolation.


class Wasserstein(VectorMetric):
    """W1, the minimum mean of |x - y| over all couplings of the two samples."""

    max_test_rows = 4_000

    def __init__(self, pool: PooledSamples, seed: int) -> None:
        super().__init__(pool, seed)
        self.baseline_split_count = 4 if len(pool) <= 1_000 else 1  # A larger pool's splits differ by about 0.3%.

    def compute_value(self, split: np.ndarray) -> float:
        if _is_exact(split):
            return compute_exact_distance(self.pool, split)
        value, error = estimate_distance(self.pool, split, np.random.default_rng(self.seed))
        self.extra_results = {"is_estimate": True, "error": error}
        return value

    def compute_point_values(self) -> tuple[float, np.ndarray]:
        """Return the mean distance that the mass of each prediction travels."""
        split = self.pool.observed_split
        if _is_exact(split):
            value, costs = compute_point_costs(self.pool, split)
        else:
            value = self.compute_value(split)
            costs = _estimate_point_costs(self.pool, np.random.default_rng(self.seed))
            costs *= value / (costs.sum() or 1)
        return value, costs * split[1].sum() / split[1].clip(min=1)

    def build_statistic(self, point_ids: np.ndarray) -> Statistic:
        """Return the energy distance, which has the same ground cost and needs one product for all permutations."""
        (vectors,) = centre_samples(self.pool.take(point_ids))
        vectors /= compute_scale(vectors)
        return build_energy_statistic(compute_distances(vectors, vectors))


def compute_exact_distance(pool: PooledSamples, split: np.ndarray) -> float:
    return compute_point_costs(pool, split)[0]


def compute_point_costs(pool: PooledSamples, split: np.ndarray) -> tuple[float, np.ndarray]:
    """Return the distance, and (points,) its parts by the point of the second sample at which they arrive.

    Only the surplus at each point is transported. Under a metric cost, mass that both samples share does not move.
    """
    first_size, second_size = split.sum(axis=1)
    surplus = split[0] * second_size - split[1] * first_size  # Whole numbers sum exactly.
    if not surplus.any():
        return 0.0, np.zeros(len(pool))
    sign = np.sign(surplus[np.flatnonzero(surplus)[0]])
    surplus *= sign  # Solve the same problem for either order of the samples.
    sources, targets = np.flatnonzero(surplus > 0), np.flatnonzero(surplus < 0)
    plan = compute_transport_plan(pool.take(sources), pool.take(targets), surplus[sources], -surplus[targets])
    point_ids = targets[plan.target_indices] if sign > 0 else sources[plan.source_indices]
    total_mass = first_size * second_size
    return float(plan.cost / total_mass), np.bincount(point_ids, plan.masses * plan.distances, len(pool)) / total_mass


def estimate_distance(
    pool: PooledSamples, split: np.ndarray, rng: np.random.Generator, max_pairs: int = _MAX_SUBSAMPLE_PAIRS
) -> tuple[float, float]:
    """Return an estimate of the distance at full size and its error margin, from subsamples of about `max_pairs`.

    A subsample overestimates the distance, with a bias that decays about geometrically as its size is multiplied.
    So solve at three sizes, and extrapolate the geometric series.
    """
    first, second = (np.repeat(np.arange(len(pool)), counts.astype(int)) for counts in split)
    small, large = sorted((first, second), key=lambda point_ids: (len(point_ids), point_ids.tobytes()))
    small, large = rng.permutation(small), rng.permutation(large)
    use_whole_small = len(small) ** 2 < max_pairs // 4
    small_size = len(small)
    if not use_whole_small:
        small_size = min(len(small), int((max_pairs * len(small) / len(large)) ** 0.5) + 16)
    large_size = min(len(large), max_pairs // small_size, _MAX_SUBSAMPLE_ROWS)

    def solve_parts(part_count: int) -> list[float]:
        small_parts = [small] * part_count if use_whole_small else np.array_split(small[:small_size], part_count)
        large_parts = np.array_split(large[:large_size], part_count)
        return [
            compute_exact_distance(pool, _build_split(pool, *pair))
            for pair in zip(small_parts, large_parts, strict=True)
        ]

    smallest_distances = solve_parts(_SIZE_RATIO**2)
    middle_distances = solve_parts(_SIZE_RATIO)
    (largest_distance,) = solve_parts(1)
    first_decrease = np.mean(smallest_distances) - np.mean(middle_distances)
    second_decrease = np.mean(middle_distances) - largest_distance
    decay = float(np.clip(second_decrease / first_decrease, 0, 0.999)) if first_decrease > 0 else 0.0
    remaining_steps = np.log(len(large) / large_size) / np.log(_SIZE_RATIO)
    correction = second_decrease * decay * (1 - decay**remaining_steps) / (1 - decay)
    sampling_error = 3 * np.std(smallest_distances, ddof=1) / _SIZE_RATIO
    return float(max(0, largest_distance - correction)), float(abs(correction) / 2 + sampling_error)


def _estimate_point_costs(pool: PooledSamples, rng: np.random.Generator) -> np.ndarray:
    """Return costs in proportion to `compute_point_costs`, by transport of random references onto random blocks."""
    references, predictions = np.split(pool.point_ids, [len(pool.references)])
    references, predictions = np.sort(references), rng.permutation(np.sort(predictions))
    costs = np.zeros(len(pool))
    for block in np.array_split(predictions, -(-len(predictions) // _MAX_BLOCK_ROWS)):
        sample = rng.choice(references, min(len(references), _MAX_BLOCK_ROWS), replace=False)
        costs += len(block) * compute_point_costs(pool, _build_split(pool, sample, block))[1]
    return costs


def _is_exact(split: np.ndarray) -> bool:
    point_counts = np.count_nonzero(split, axis=1)
    return bool(point_counts.prod() <= MAX_EXACT_PAIRS and point_counts.sum() <= MAX_EXACT_ROWS)


def _build_split(pool: PooledSamples, *point_ids: np.ndarray) -> np.ndarray:
    return np.array([np.bincount(ids, minlength=len(pool)) for ids in point_ids], float)
