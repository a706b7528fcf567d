"""Two-sample permutation tests: random splits of pooled rows, and the p-value of a statistic among them.

Both sources of splits put the observed split first:

- `iter_permutations` shuffles a vector with one entry per row, for rows that are already independent.
- `compute_permuted_statistics` shuffles the units of `PooledObservations`, for rows with retries and groups.

A contrast is a vector of row weights that sum to 1 over the first sample and to -1 over the second. Its dot product
with pooled values is the difference between the samples' means.
"""

from collections.abc import Callable, Iterator
from itertools import batched, islice

import numpy as np

from ood_gate.stats.observations import PooledObservations
from ood_gate.utils.batching import iter_slices

Statistic = Callable[[np.ndarray], np.ndarray]
"""Maps splits of shape (splits, 2, distinct rows) to (splits,) values that increase with a shift."""

_PERMUTATION_BATCH_SIZE = 250
_MAX_BATCH_ELEMENTS = 4_000_000
# Rounding must not break a tie in favour of the observed split.
_TIE_TOLERANCE = 1e-5  # relative to the observed statistic
_JOINT_TIE_TOLERANCE = 1e-6  # relative to the largest statistic of its kind


def build_contrast(first_size: int, second_size: int) -> np.ndarray:
    """Return the contrast of two concatenated samples of equally weighted rows."""
    return np.repeat([1 / first_size, -1 / second_size], [first_size, second_size])


def normalize_splits(splits: np.ndarray) -> np.ndarray:
    """Convert each sample's counts in `splits` to a distribution over the distinct rows."""
    return splits / splits.sum(axis=-1, keepdims=True)


def compute_contrasts(splits: np.ndarray) -> np.ndarray:
    """Convert (splits, 2, distinct rows) counts to (splits, distinct rows) contrasts."""
    distributions = normalize_splits(splits)
    return distributions[:, 0] - distributions[:, 1]


def get_canonical_sample_mask(rows: np.ndarray, first_size: int) -> np.ndarray:
    """Return a mask of one of two concatenated samples, chosen by the ids in `rows` and not by the samples' order.

    A test that permutes this mask has the same p-value when the samples are swapped.
    """
    first, second = (np.sort(sample).tolist() for sample in np.split(rows, [first_size]))
    in_first = np.arange(len(rows)) < first_size
    return in_first if first <= second else ~in_first


def iter_permutations(split: np.ndarray, permutation_count: int, rng: np.random.Generator) -> Iterator[np.ndarray]:
    """Yield `split`, a (rows,) contrast or mask, and `permutation_count` shuffles, in (splits, rows) float32 arrays."""
    for batch in iter_slices(1 + permutation_count, _PERMUTATION_BATCH_SIZE):
        splits = np.tile(split.astype(np.float32), (batch.stop - batch.start, 1))
        shuffled = splits if batch.start else splits[1:]
        rng.permuted(shuffled, axis=1, out=shuffled)
        yield splits


def compute_permuted_statistics(
    statistic: Statistic, observations: PooledObservations, permutation_count: int, rng: np.random.Generator
) -> np.ndarray:
    """Evaluate `statistic` on the observed split of `observations`, and then on `permutation_count` random ones.

    Each value is multiplied by n m / (n + m). Groups of unequal size change the sample sizes n and m between splits,
    and under the null hypothesis a squared distance between the samples is inversely proportional to that factor.
    """

    def compute_scaled_statistics(splits: np.ndarray) -> np.ndarray:
        sizes = splits.sum(axis=2)
        return (statistic(splits).T * sizes.prod(axis=1) / sizes.sum(axis=1)).T

    observed = observations.get_observed_split()
    results = [compute_scaled_statistics(observed[None])]
    random_splits = islice(observations.iter_random_splits(rng), permutation_count)
    for batch in batched(random_splits, 1 + _MAX_BATCH_ELEMENTS // observed.size, strict=False):
        results.append(compute_scaled_statistics(np.array(batch)))
    return np.concatenate(results)


def compute_p_value(observed: float, permuted: np.ndarray) -> float:
    """Return (1 + the number of `permuted` statistics that are at least `observed`) / (1 + their total number).

    The observed split counts as one of the permutations, so the result is never 0 (Phipson and Smyth, 2010).

    >>> compute_p_value(3.0, np.array([1.0, 2.0, 3.0]))
    0.5
    """
    is_as_extreme = permuted >= observed - _TIE_TOLERANCE * abs(observed)
    return (1 + int(np.count_nonzero(is_as_extreme))) / (1 + len(permuted))


def compute_joint_p_value(statistics: np.ndarray) -> float:
    """Return the p-value of the most extreme of several statistics, by Westfall and Young's minP (1993).

    Args:
        statistics: (1 + permutations, kinds of statistic), with the observed values in row 0.
    """
    tolerances = _JOINT_TIE_TOLERANCE * np.abs(statistics).max(axis=0)
    statistics = np.vstack([statistics[0] - tolerances, statistics[1:]])
    ranks = np.column_stack([np.searchsorted(np.sort(column), column) for column in statistics.T])
    max_ranks = ranks.max(axis=1) + ranks.mean(axis=1) / len(ranks)  # the mean rank breaks ties
    return float(np.mean(max_ranks >= max_ranks[0]))
