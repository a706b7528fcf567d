"""The order in which to label rows, and the accuracy that their labels imply: stratified sampling (Neyman, 1934).

Rows are sorted by their probability p of being correct, and split into strata with equal sums of sqrt(p (1 - p)).
Drawing one random row from each stratum, round by round, then gives Neyman's allocation wherever the labelling stops.
The accuracy is the mean of the strata's labelled accuracies, weighted by their sizes, which is unbiased for any p.
"""

from dataclasses import dataclass

import numpy as np

STRATUM_COUNT = 10
_MIN_VARIANCE = 0.02  # so that the sample still includes rows on which p is confidently wrong
_MAX_SKIPPED_FRACTION = 0.2  # of a prefix of the order, which may stay unlabelled
# Each stratum's variance is shrunk towards the one that p predicts, with the weight of this many rows, so that a few
# correct rows do not give a variance of zero.
_PRIOR_ROW_COUNT = 2


@dataclass(frozen=True)
class StratifiedSampler:
    """A labelling order for a batch.

    Attributes:
        p_correct: (rows,). p, above.
        strata: (rows,). Each row's stratum.
        order: (rows,). Every row's index, in the order in which to label them.
    """

    p_correct: np.ndarray
    strata: np.ndarray
    order: np.ndarray

    @classmethod
    def from_probabilities(cls, p_correct: np.ndarray, seed: int) -> StratifiedSampler:
        rng = np.random.default_rng(seed)
        row_count = len(p_correct)
        shuffled = rng.permutation(row_count)
        ascending = shuffled[np.argsort(p_correct[shuffled], kind="stable")]
        deviations = np.sqrt(compute_bernoulli_variance(p_correct[ascending]))
        strata = np.empty(row_count, np.int64)
        strata[ascending] = (np.cumsum(deviations) - deviations / 2) / deviations.sum() * STRATUM_COUNT

        rounds = np.empty(row_count, np.int64)
        for stratum in range(STRATUM_COUNT):
            members = np.flatnonzero(strata == stratum)
            rounds[members] = rng.permutation(len(members))
        indices_in_round = rng.permutation(STRATUM_COUNT)[strata]
        return cls(p_correct, strata, np.lexsort((indices_in_round, rounds)))

    def compute_sample_mask(self, is_labelled: np.ndarray) -> np.ndarray:
        """Return (rows,): True for the labelled rows in the longest prefix of `order` that has few unlabelled rows.

        Only those are a random sample. Any other row may have been labelled because it looked wrong.
        """
        labelled_fractions = np.cumsum(is_labelled[self.order]) / np.arange(1, len(self.order) + 1)
        prefix_length = np.flatnonzero(labelled_fractions >= 1 - _MAX_SKIPPED_FRACTION).max(initial=-1) + 1
        is_in_prefix = np.zeros(len(self.order), bool)
        is_in_prefix[self.order[:prefix_length]] = True
        return is_in_prefix & is_labelled

    def estimate_accuracy(
        self, is_target: np.ndarray, is_sampled: np.ndarray, is_correct: np.ndarray
    ) -> tuple[float, float]:
        """Estimate the accuracy of the unlabelled rows `is_target`, and its variance. All arguments are (rows,)."""
        accuracy = variance = 0.0
        for stratum in np.unique(self.strata[is_target]):
            p_correct = self.p_correct[is_target & (self.strata == stratum)]
            outcomes = is_correct[is_sampled & (self.strata == stratum)]
            sample_size = len(outcomes)
            weight = len(p_correct) / is_target.sum()
            if sample_size == 0:
                accuracy += weight * is_correct[is_sampled].mean()
                variance += weight / 4  # an upper bound, even if the errors of all such strata are correlated
                continue
            prior_variance = compute_bernoulli_variance((p_correct.mean() + outcomes.mean()) / 2)
            sum_of_squares = sample_size * outcomes.var() + _PRIOR_ROW_COUNT * prior_variance
            row_variance = sum_of_squares / (sample_size - 1 + _PRIOR_ROW_COUNT)
            accuracy += weight * outcomes.mean()
            variance += weight**2 * row_variance * (1 / sample_size + 1 / len(p_correct))
        return min(float(accuracy), 1.0), float(variance)


def compute_bernoulli_variance(p: np.ndarray | float) -> np.ndarray:
    """Return p (1 - p), with a lower bound."""
    return np.maximum(p * (1 - p), _MIN_VARIANCE)
