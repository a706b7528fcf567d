"""The probability that each row of a batch is OOD, when the OOD fraction is unknown.

A row's rank u among in-domain validation rows, by a score that is low for OOD rows, is uniform if the row is in-domain.
A batch's ranks therefore follow the two-groups model (Efron, Tibshirani, Storey and Tusher, 2001)

    f(u) = (1 - fraction) * Beta(u; 1, 1 + drift) + fraction * Beta(u; a, b),   a < 1 < b,

and a row's probability of being OOD is the second term divided by f(u). Unlike a count of flags, this also finds the
OOD rows among the lower in-domain ranks. Without drift, the first term is uniform. With drift, all in-domain rows are
slightly more distant, as later traffic is: that depletes the highest ranks, whereas OOD rows concentrate in the lowest.
The posterior over (drift, fraction, a, b) is computed on a grid, from binned ranks.
"""

from dataclasses import dataclass
from itertools import product

import numpy as np
from scipy import special

from ood_gate.selective.signals import TIE_TOLERANCE

_BIN_EDGES = np.array([0, 0.01, 0.025, 0.05, 0.1, 0.2, 0.3, 0.4, 0.6, 1])
_BIN_COUNT = len(_BIN_EDGES) - 1
_OOD_FRACTIONS = np.linspace(0, 1, 101)
# The shapes (a, b) and the prior were chosen on 16 class hold-outs. A smaller b reads noise in the middle ranks as OOD.
_OOD_SHAPES = list(product((0.1, 0.2, 0.3, 0.45, 0.6), (3, 5, 8, 12)))
_ZERO_FRACTION_PRIOR = 0.3
# Chosen on class hold-outs: plain, with typos and with unseen threads. A larger or more probable drift masks OOD rows.
_DRIFT_PRIOR = {0.0: 0.9, 0.25: 0.05, 0.5: 0.05}
_MAX_KNOWN_OOD_WEIGHT = 30  # in rows; the batch's OOD rows may be of another kind than the validation set's


@dataclass(frozen=True)
class OODMixture:
    """The posterior over a grid of two-groups mixtures.

    Attributes:
        bins: (rows,). The bin of each row's rank.
        weights: (mixtures,). Each mixture's posterior probability.
        p_ood_by_bin: (mixtures, bins). The probability, under each mixture, that a row in each bin is OOD.
        drift: The posterior mean of the drift.
    """

    bins: np.ndarray
    weights: np.ndarray
    p_ood_by_bin: np.ndarray
    drift: float

    @classmethod
    def fit(cls, scores: np.ndarray, in_domain_scores: np.ndarray, ood_scores: np.ndarray) -> OODMixture:
        """Fit on a batch's `scores`, given those of the in-domain and of the OOD validation rows (possibly none)."""
        bins = _assign_rank_bins(scores, in_domain_scores)
        ood_masses = np.array([_compute_beta_masses(a, b) for a, b in _OOD_SHAPES])  # (shapes, bins)
        in_domain_masses = np.array([_compute_beta_masses(1, 1 + drift) for drift in _DRIFT_PRIOR])  # (drifts, bins)
        fractions = _OOD_FRACTIONS[:, None, None]
        # (drifts, fractions, shapes, bins)
        masses = (1 - fractions) * in_domain_masses[:, None, None] + fractions * ood_masses

        # The ranks come from a finite validation set, so the batch's effective size is less than its row count.
        counts = np.bincount(bins, minlength=_BIN_COUNT) * len(in_domain_scores) / (len(in_domain_scores) + len(scores))
        ood_counts = np.bincount(_assign_rank_bins(ood_scores, in_domain_scores), minlength=_BIN_COUNT)
        ood_weights = ood_counts * _MAX_KNOWN_OOD_WEIGHT / max(len(ood_scores), _MAX_KNOWN_OOD_WEIGHT)
        fraction_prior = np.full(len(_OOD_FRACTIONS), (1 - _ZERO_FRACTION_PRIOR) / (len(_OOD_FRACTIONS) - 1))
        fraction_prior[0] = _ZERO_FRACTION_PRIOR
        prior = np.outer(list(_DRIFT_PRIOR.values()), fraction_prior)
        log_posterior = np.log(prior)[..., None] + np.log(ood_masses) @ ood_weights + np.log(masses) @ counts

        posterior = special.softmax(log_posterior)
        p_ood_by_bin = (fractions * ood_masses / masses).reshape(posterior.size, -1)
        drift = posterior.sum(axis=(1, 2)) @ list(_DRIFT_PRIOR)
        return cls(bins, posterior.ravel(), p_ood_by_bin, float(drift))

    def compute_p_ood(self) -> np.ndarray:
        """Return (rows,): the posterior probability that each row is OOD."""
        return (self.weights @ self.p_ood_by_bin)[self.bins]

    def compute_ood_contribution_variance(self, values: np.ndarray, mask: np.ndarray) -> float:
        """Return the posterior variance of the OOD rows' contribution to the mean of `values[mask]`."""
        contributions = self.p_ood_by_bin @ np.bincount(self.bins[mask], values[mask], _BIN_COUNT) / mask.sum()
        return float(self.weights @ (contributions - self.weights @ contributions) ** 2)


def _compute_beta_masses(a: float, b: float) -> np.ndarray:
    """Return (bins,): the probability of each bin under Beta(a, b)."""
    return np.diff(special.betainc(a, b, _BIN_EDGES))


def _assign_rank_bins(scores: np.ndarray, reference_scores: np.ndarray) -> np.ndarray:
    """Return (rows,): the bin of the rank of each of `scores` among `reference_scores`."""
    reference_scores = np.sort(reference_scores)
    lower_ranks = np.searchsorted(reference_scores, scores - TIE_TOLERANCE, side="left")
    upper_ranks = np.searchsorted(reference_scores, scores + TIE_TOLERANCE, side="right")
    # The golden-ratio sequence spreads ties, such as a frequent duplicate's, evenly over their range of ranks.
    offsets = np.empty(len(scores))
    offsets[np.argsort(scores, kind="stable")] = (0.5 + np.arange(len(scores)) * (np.sqrt(5) - 1) / 2) % 1
    ranks = (lower_ranks + offsets * (upper_ranks - lower_ranks + 1)) / (len(reference_scores) + 1)
    return np.searchsorted(_BIN_EDGES[1:-1], ranks)
