"""Logistic regression under a Gaussian prior with a nonzero mean, which scikit-learn's penalty cannot express.

The weights w minimize  sum_i log(1 + exp(x_i w)) - y_i x_i w  +  sum_j (w_j - mean_j)^2 / (2 std_j^2).
"""

from dataclasses import dataclass

import numpy as np
from scipy import optimize
from scipy.special import expit


@dataclass(frozen=True)
class LogisticFit:
    """A fitted regression.

    Attributes:
        weights: (features,).
        held_out_logits: (rows,) the approximate leave-one-out logits.
        held_out_loss: The total negative log-likelihood under `held_out_logits`.
    """

    weights: np.ndarray
    held_out_logits: np.ndarray
    held_out_loss: float


def fit_logistic(
    features: np.ndarray, outcomes: np.ndarray, prior_mean: np.ndarray, prior_std: np.ndarray
) -> LogisticFit:
    """Compute the maximum a posteriori weights for `features` (rows, features) and boolean `outcomes` (rows,).

    A leave-one-out logit is one Newton step from the full fit (Rad and Maleki, 2020):
    logit_i + h_i (p_i - y_i) / (1 - p_i (1 - p_i) h_i), where h_i = x_i H^-1 x_i and H is the Hessian.
    """
    precision = 1 / prior_std**2

    def compute_loss_and_gradient(weights: np.ndarray) -> tuple[float, np.ndarray]:
        logits = features @ weights
        prior_gradient = precision * (weights - prior_mean)
        loss = _compute_log_loss(logits, outcomes) + prior_gradient @ (weights - prior_mean) / 2
        return loss, features.T @ (expit(logits) - outcomes) + prior_gradient

    def compute_hessian(weights: np.ndarray) -> np.ndarray:
        p = expit(features @ weights)
        return (features.T * (p * (1 - p))) @ features + np.diag(precision)

    weights = optimize.minimize(
        compute_loss_and_gradient, prior_mean, jac=True, hess=compute_hessian, method="trust-exact"
    ).x
    logits = features @ weights
    p = expit(logits)
    leverage = np.vecdot(features @ np.linalg.inv(compute_hessian(weights)), features)
    held_out_logits = logits + leverage * (p - outcomes) / (1 - p * (1 - p) * leverage)
    return LogisticFit(weights, held_out_logits, _compute_log_loss(held_out_logits, outcomes))


def _compute_log_loss(logits: np.ndarray, outcomes: np.ndarray) -> float:
    return float(np.sum(np.logaddexp(0, logits) - outcomes * logits))
