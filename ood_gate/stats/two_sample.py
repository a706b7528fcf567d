"""Permutation tests on two pooled samples of independent rows: an upper-tail test, and MMD."""

import numpy as np

from ood_gate.stats.permutation import compute_joint_p_value, iter_permutations

_TAIL_OFFSET = 0.01  # makes the second rank score nearly constant over the largest 1% of the values
_EXCESS_QUANTILE = 0.9
_BANDWIDTH = 0.25  # of the median squared distance; of 0.15, 0.25 and 0.5, the most powerful on four public sets
_NEAR_DUPLICATE_THRESHOLD = 0.2  # of the median squared distance
_MAX_NEAR_DUPLICATE_FRACTION = 0.01  # of the pairs; in few dimensions, most close pairs are not duplicates


def run_tail_test(values: np.ndarray, contrast: np.ndarray, permutation_count: int, rng: np.random.Generator) -> float:
    """Return the p-value for the alternative that the first sample has more large `values`.

    Let t be the fraction of the pooled values that are at least as large as a row's. The statistics are the contrasts
    of three scores: -log(t) (Savage's scores); 1 / (t + 0.01), which weights only the extreme tail; and the excess over
    the pooled 90th percentile, which gives a few very large values more power than their ranks have.

    Args:
        values: (rows,) pooled.
        contrast: (rows,) from `build_contrast`.
        permutation_count: The number of random splits.
        rng: Their source.
    """
    tail_fractions = 1 - np.searchsorted(np.sort(values), values) / len(values)
    excess = np.maximum(values - np.quantile(values, _EXCESS_QUANTILE), 0)
    scores = np.column_stack([-np.log(tail_fractions), 1 / (tail_fractions + _TAIL_OFFSET), excess])
    statistics = [contrasts @ scores for contrasts in iter_permutations(contrast, permutation_count, rng)]
    return compute_joint_p_value(np.concatenate(statistics))


def run_mmd_test(
    squared_distances: np.ndarray, contrast: np.ndarray, permutation_count: int, rng: np.random.Generator
) -> tuple[float, np.ndarray]:
    """Test the maximum mean discrepancy (Gretton et al., 2012).

    MMD^2 = w' K w, for the contrast w and a centred Gaussian kernel K. The entries of K for near-duplicates are set to
    0, since copies within one sample are no evidence of a shift.

    Args:
        squared_distances: (rows, rows) between the pooled rows. This array is overwritten.
        contrast: (rows,) from `build_contrast`.
        permutation_count: The number of random splits.
        rng: Their source.

    Returns:
        The p-value, and the (rows,) witness function K w.
    """
    subsample = squared_distances[::7, ::3]  # enough for quantiles; it is a view, so the next line rescales it too
    squared_distances /= np.median(subsample) or 1.0
    threshold = min(_NEAR_DUPLICATE_THRESHOLD, np.quantile(subsample, _MAX_NEAR_DUPLICATE_FRACTION))
    is_duplicate = squared_distances <= threshold
    np.fill_diagonal(is_duplicate, True)

    squared_distances *= np.float32(-1 / _BANDWIDTH)
    kernel = np.exp(squared_distances, out=squared_distances)
    means = kernel.mean(axis=0)
    kernel -= means
    kernel -= (means - means.mean())[:, None]
    kernel[is_duplicate] = 0
    statistics = [
        np.vecdot(contrasts @ kernel, contrasts) for contrasts in iter_permutations(contrast, permutation_count, rng)
    ]
    return compute_joint_p_value(np.concatenate(statistics)[:, None]), kernel @ contrast.astype(np.float32)
