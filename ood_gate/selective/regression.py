"""The two factors of `p_correct`: a logistic regression on the signals, and a damping of distant inputs.

    p_correct = sigmoid(b + sum_j w_j z_j) * (1 - (1 - floor) clip((distance - start) / span, 0, 1))

Here z_j is a signal's z-score among the validation rows. A regression alone would learn from in-domain rows that
distance hardly matters, and give a high probability to an OOD input on which the model happens to be confident. The
second factor lowers the probability beyond the distances of the correct validation rows, down to that of a guess: the
floor is one over the number of classes, and at least a fifth.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from ood_gate.numerics.logistic import LogisticFit, fit_logistic
from ood_gate.selective.signals import Signals

# Each weight's prior mean and standard deviation, from fits on 16 class hold-outs. A few hundred rows hold only a few
# dozen errors, which is too few to fit the weights without a prior.
_INTERCEPT_PRIOR = (2.0, 3.0)
_SIGNAL_PRIORS = {"confidence": (0.8, 0.5), "distance": (-0.3, 0.25), "vote": (0.4, 0.4), "margin": (1.0, 0.6)}
_DISABLED_PRIOR = (0.0, 1e-3)
_OPTIONAL_SIGNAL_GROUPS = (("vote", "margin"), ("distance",))
_MIN_LOG_LIKELIHOOD_GAIN = 1.5  # on left-out rows
_MAX_Z_SCORE = 6.0  # so that one extreme distance, or a confidence rounded to 1, cannot dominate

# In units of the gap between the median and the 95th percentile of the correct rows' distances. On the same hold-outs,
# an earlier start worsened in-domain calibration, and a later one worsened the ranking of OOD rows.
_DAMPING_START = 1.3
_DAMPING_SPAN = 0.8
_MIN_DAMPING_FLOOR = 0.2  # above zero, so that the other signals still rank distant inputs


@dataclass(frozen=True)
class SignalRegression:
    """A logistic regression on the z-scores of some signals.

    Attributes:
        signal_names: The signals, in the order of the arrays.
        means: (signals,).
        scales: (signals,). The standard deviations, or 1 for a constant signal.
        weights: (1 + signals,). The intercept comes first.
    """

    signal_names: list[str]
    means: np.ndarray
    scales: np.ndarray
    weights: np.ndarray

    @classmethod
    def fit(cls, signals: Signals, is_correct: np.ndarray) -> tuple[SignalRegression, np.ndarray]:
        """Regress `is_correct` (rows,) on `signals`. Also return each row's leave-one-out probability, (rows,)."""
        names = [name for name, values in signals.items() if np.isfinite(values).any()]
        values = np.column_stack([signals[name] for name in names])
        means = np.nanmean(values, axis=0)
        deviations = np.nanstd(values, axis=0)
        scales = np.where(deviations > 1e-9 * np.abs(means), deviations, 1.0)
        design = _build_design_matrix(values, means, scales)

        def fit_with_priors(priors: dict[str, tuple[float, float]]) -> LogisticFit:
            prior_mean, prior_std = np.array([_INTERCEPT_PRIOR, *(priors[name] for name in names)]).T
            return fit_logistic(design, is_correct, prior_mean, prior_std)

        # Forward selection: every group of signals helps a topic classifier, but for entailment they are noise.
        priors = dict.fromkeys(_SIGNAL_PRIORS, _DISABLED_PRIOR) | {"confidence": _SIGNAL_PRIORS["confidence"]}
        best = fit_with_priors(priors)
        for group in _OPTIONAL_SIGNAL_GROUPS:
            candidate_priors = priors | {name: _SIGNAL_PRIORS[name] for name in group}
            candidate = fit_with_priors(candidate_priors)
            if candidate.held_out_loss < best.held_out_loss - _MIN_LOG_LIKELIHOOD_GAIN:
                priors, best = candidate_priors, candidate
        return cls(names, means, scales, best.weights), expit(best.held_out_logits)

    def compute_z_scores(self, signals: Signals, name: str) -> np.ndarray:
        """Return (rows,): the unclipped z-scores of the signal `name`."""
        index = self.signal_names.index(name)
        return (signals[name] - self.means[index]) / self.scales[index]

    def predict(self, signals: Signals) -> np.ndarray:
        """Return (rows,): the probability of a correct prediction."""
        values = np.column_stack([signals[name] for name in self.signal_names])
        return expit(_build_design_matrix(values, self.means, self.scales) @ self.weights)


@dataclass(frozen=True)
class DistanceDamping:
    """A factor on `p_correct` that falls linearly from 1 at the distance `start` to `floor` at `start + span`."""

    start: float
    span: float
    floor: float

    @classmethod
    def fit(cls, distances: np.ndarray, class_count: int) -> DistanceDamping:
        """Fit on the `distances` of the correctly predicted rows."""
        # Equal distances count once, or a frequent duplicate could shrink the range to a point.
        median, upper = np.quantile(np.unique(distances), [0.5, 0.95])
        gap = upper - median or abs(median) or 1.0
        chance = 1 / max(class_count, 2)  # a classifier has two classes even if it predicted only one
        return cls(float(median + _DAMPING_START * gap), float(_DAMPING_SPAN * gap), max(chance, _MIN_DAMPING_FLOOR))

    def compute_factors(self, distances: np.ndarray) -> np.ndarray:
        return 1 - (1 - self.floor) * np.clip((distances - self.start) / self.span, 0, 1)


def _build_design_matrix(values: np.ndarray, means: np.ndarray, scales: np.ndarray) -> np.ndarray:
    """Return (rows, 1 + signals): a column of ones, then the clipped z-scores of `values`, with 0 for NaN."""
    z_scores = ((values - means) / scales).clip(-_MAX_Z_SCORE, _MAX_Z_SCORE)
    design = np.ones((len(values), 1 + len(means)))
    design[:, 1:] = np.where(np.isnan(z_scores), 0, z_scores)
    return design
