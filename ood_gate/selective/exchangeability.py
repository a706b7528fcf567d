"""A test of the assumption behind `max_error`: that a batch is exchangeable with the validation rows.

Each signal gets a two-sided rank test with Savage's scores, -log(1 - rank), which weight the upper tail most. A small
fraction of OOD rows shows there. The signals' p-values are combined by Bonferroni's correction.
"""

import numpy as np
from scipy import special

from ood_gate.selective.signals import TIE_TOLERANCE, Signals

SIGNIFICANCE_LEVEL = 0.05


def stack_risk_signals(signals: Signals, has_unknown_label: np.ndarray) -> np.ndarray:
    """Return (2, rows): the distance and the negated confidence, which is infinite where `has_unknown_label`."""
    return np.stack([signals["distance"], np.where(has_unknown_label, np.inf, -signals["confidence"])])


def compute_exchangeability_p_value(validation: np.ndarray, batch: np.ndarray) -> float:
    """Return the p-value for two samples of independent observations, each from `stack_risk_signals`."""
    p_values = [_compute_savage_p_value(*samples) for samples in zip(validation, batch, strict=True)]
    return min(1.0, len(p_values) * min(p_values))


def _compute_savage_p_value(reference: np.ndarray, batch: np.ndarray) -> float:
    pooled = np.concatenate([reference, batch])
    ordered = np.sort(pooled)
    ranks = (ordered.searchsorted(pooled - TIE_TOLERANCE) + ordered.searchsorted(pooled + TIE_TOLERANCE, "right")) / 2
    if np.ptp(ranks) == 0:
        return 1.0
    scores = -np.log1p(-ranks / len(pooled))
    # The mean and variance of the batch's sum are exact under permutation.
    variance = scores.var() * len(reference) * len(batch) / (len(pooled) - 1)
    z_score = np.sum(scores[len(reference) :] - scores.mean()) / np.sqrt(variance)
    return float(2 * special.ndtr(-abs(z_score)))
