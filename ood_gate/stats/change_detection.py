"""Sequential change detection (Shiryaev, 1963; Roberts, 1966), and retrospective estimation of change points.

Each input has a likelihood ratio, whose mean is 1 before a change. The Shiryaev-Roberts statistic sums the likelihood
ratios of all possible change points, each with a prior weight:

    statistic <- (statistic + weight) * ratio

If the weights of all detectors sum to at most 1 for each input, then without a change the mean time until the sum of
their statistics reaches A is at least A.
"""

import numpy as np
from scipy.special import ndtr, ndtri

from ood_gate.stats.proportions import compute_log_likelihood_ratio

StateArrays = dict[str, np.ndarray]

# Each alternative for ranks: a fraction of the inputs is OOD, and their normal scores shift by so many deviations.
# Of five such sets, this one had the shortest delay on held-out classes of three public sets' validation rows.
_OOD_FRACTIONS, _SCORE_SHIFTS = np.array(
    [(0.05, 1.6), (0.1, 1.3), (0.1, 2.5), (0.4, 1.6), (1.0, 2.0), (1.0, 1.3), (1.0, 0.6)]
).T
_MAX_BINS = 64
# Each alternative for a rate: this fraction of the misses has become hits.
_HIT_FRACTIONS = np.array([0.1, 0.3, 0.9])
_CHANGE_POINT_PENALTY = 3.0  # a log-likelihood: an interval starts late or ends early only at odds of 20 to 1
_MIN_INTERVAL_SCORE = 1.0  # noise alone often gains this much log-likelihood


class ShiryaevRoberts:
    """A Shiryaev-Roberts statistic for each of `count` alternatives, with a CUSUM that estimates the change point.

    Attributes:
        arrays: The whole state. Its keys are part of the format of a saved monitor. "wealth" holds the statistics,
            "cusum" the largest likelihood ratio of any change point, and "starts" that change point.
    """

    def __init__(self, count: int) -> None:
        self.arrays: StateArrays = {
            "wealth": np.zeros(count),
            "cusum": np.zeros(count),
            "starts": np.zeros(count, np.int64),
        }

    @property
    def statistic(self) -> float:
        """The sum over the alternatives."""
        return float(self.arrays["wealth"].sum())

    @property
    def change_index(self) -> int:
        """The maximum-likelihood estimate of the first input after the change."""
        return int(self.arrays["starts"][self.arrays["cusum"].argmax()])

    def set_statistic(self, value: float, change_index: int | None = None) -> None:
        """Overwrite the state of a single alternative with the result of another test. None keeps `change_index`."""
        self.arrays["wealth"][0] = value
        if change_index is not None:
            self.arrays["starts"][0] = change_index

    def _accumulate(self, ratios: np.ndarray, weight: float, index: int) -> None:
        """Apply the (alternatives,) likelihood `ratios` of the input at `index`. They share `weight` equally."""
        arrays = self.arrays
        arrays["wealth"] = (arrays["wealth"] + weight / len(ratios)) * ratios
        arrays["starts"][arrays["cusum"] <= 1] = index
        arrays["cusum"] = np.maximum(arrays["cusum"], 1) * ratios


class RankChangeDetector(ShiryaevRoberts):
    """Detects an increase in values, from each one's rank among the calibration values and the stream so far.

    Those ranks are independent and uniform for any number of calibration values (Vovk, 2021). With ranks among the
    calibration values alone, their sampling error would accumulate over a long stream. The ranks are binned, so memory
    is constant: `arrays["larger"]` counts the values above each bin edge.

    Args:
        calibration: (values,) sorted.
    """

    def __init__(self, calibration: np.ndarray) -> None:
        super().__init__(len(_OOD_FRACTIONS))
        # Bins run from the largest calibration value to the smallest, and are narrowest at the large end.
        ranks = np.unique(np.geomspace(1, len(calibration), _MAX_BINS).round().astype(np.int64))
        self._negated_edges = -calibration[-ranks]
        self.arrays["larger"] = np.array([0, *ranks, len(calibration) + 1])

    def update(self, value: float, weight: float, index: int) -> None:
        """Observe `value`, the input at `index`, which has the prior `weight` as a change point."""
        larger_counts = self.arrays["larger"]
        bin_index = int(self._negated_edges.searchsorted(-value, side="right"))
        low, high = larger_counts[bin_index : bin_index + 2] / larger_counts[-1]
        # The bin's probability for an OOD input, divided by its probability for an in-domain input.
        ood_ratios = (ndtr(ndtri(high) + _SCORE_SHIFTS) - ndtr(ndtri(low) + _SCORE_SHIFTS)) / (high - low)
        self._accumulate(1 - _OOD_FRACTIONS + _OOD_FRACTIONS * ood_ratios, weight, index)
        larger_counts[bin_index + 1 :] += 1


class RateChangeDetector(ShiryaevRoberts):
    """Detects an increase in the rate of hits, over their rate in the calibration sample and the stream so far.

    Args:
        hits: The number of hits in the calibration sample.
        misses: The number of its other observations.
    """

    def __init__(self, hits: float, misses: float) -> None:
        super().__init__(len(_HIT_FRACTIONS))
        self.arrays["counts"] = np.array([misses, hits]) + 1.0

    def update(self, is_hit: bool, weight: float, index: int) -> None:
        """Observe `is_hit` for the input at `index`, which has the prior `weight` as a change point."""
        counts = self.arrays["counts"]
        hit_ratio = counts.sum() / counts[1] if is_hit else 0.0
        self._accumulate(1 - _HIT_FRACTIONS + _HIT_FRACTIONS * hit_ratio, weight, index)
        counts[int(is_hit)] += 1


def find_elevated_interval(
    hits: np.ndarray, totals: np.ndarray, reference_hits: float, reference_total: float
) -> tuple[int, ...]:
    """Find the consecutive periods with an elevated rate of hits, by penalized maximum binomial likelihood.

    One rate holds within the interval. A lower one holds outside it and in a reference sample.

    Args:
        hits: (periods,).
        totals: (periods,) the number of observations.
        reference_hits: The number of hits in the reference sample.
        reference_total: The number of its observations.

    Returns:
        The indices of the first and the last period, or () if no interval fits better than noise would.

    >>> find_elevated_interval(np.array([1, 0, 9, 12, 1]), np.full(5, 100), reference_hits=5, reference_total=1000)
    (2, 3)
    """
    best_score = _MIN_INTERVAL_SCORE
    best_interval: tuple[int, ...] = ()
    for first in range(len(totals)):
        inside_hits, inside_totals = hits[first:].cumsum(), totals[first:].cumsum()
        outside_hits = np.maximum(hits.sum() + reference_hits - inside_hits, 0)
        outside_totals = totals.sum() + reference_total - inside_totals
        scores = compute_log_likelihood_ratio(inside_hits, inside_totals, outside_hits, outside_totals)
        scores -= _CHANGE_POINT_PENALTY * (first > 0)
        scores[:-1] -= _CHANGE_POINT_PENALTY
        if scores.max() > best_score:
            best_score, best_interval = scores.max(), (first, first + int(scores.argmax()))
    return best_interval
