"""Positive-unlabelled learning from traffic, with a significance test that guards against fitting noise.

An OOD topic is a region of embedding space where far rows are more frequent in the traffic than among the calibration
rows. An in-domain class that grew also has more near rows, so the excess that the near rows show is subtracted.
"""

import numpy as np

from ood_gate.detector.calibration import CalibrationSet, compute_target_calibration_size
from ood_gate.detector.cross_validation import refit_scorers
from ood_gate.numerics.leave_out import LeaveOutRidge
from ood_gate.preprocessing.batch import EncodedBatch
from ood_gate.preprocessing.dataset import EncodedDataset
from ood_gate.scorers.base import FitContext, ScoreTerm
from ood_gate.scorers.discriminator import RELATIVE_BANDWIDTH, TrafficDiscriminator
from ood_gate.scorers.ensemble import ScoreEnsemble, score_windows
from ood_gate.stats.conformal import get_min_calibration_size

# Tuned on the validation rows of the class hold-outs. A ramp is the interval over which a weight changes linearly
# between 0 and 1. The first three are in z-scores of the in-domain distances.
_FAR_RAMP = (-0.5, 1.0)
_SECOND_PASS_FAR_RAMP = (0.0, 1.5)
_NEAR_RAMP = (-0.5, 0.5)
_CLUSTERING_STATISTIC_RAMP = (2.0, 3.5)
_REDUNDANCY_P_VALUE_RAMP = (0.005, 0.025)
_RIDGE = 3.0
_TERM_WEIGHT = 0.8  # in standard deviations of the in-domain distances
_GROWTH_FACTOR = 1.5  # above 1, because the ridge penalty shrinks the estimate of a class's growth
_MAX_GROWTH = 0.3
_NEAR_SMOOTHING = 0.1
_TOP_TRAFFIC_FRACTION = 0.05

_MIN_ROWS = 50


def add_traffic_scorer(
    ensemble: ScoreEnsemble, calibration_set: CalibrationSet, traffic: EncodedDataset, context: FitContext, alpha: float
) -> tuple[ScoreEnsemble, CalibrationSet]:
    """Fit a `TrafficDiscriminator` on `traffic` against a subsample of `calibration_set`.

    Returns:
        The ensemble with the discriminator, and that subsample with its scores. Both arguments are returned unchanged
        if the traffic has no OOD topic that `ensemble` misses, or if there are too few rows for `alpha`.
    """
    subsample, train_indices = calibration_set.split_calibration_and_train(
        compute_target_calibration_size(alpha), context.training_data
    )
    traffic = traffic.drop_rows_in(context.training_data).drop_rows_in(subsample.dataset)
    min_in_domain_rows = max(_MIN_ROWS, get_min_calibration_size(alpha))
    if len(traffic) < _MIN_ROWS or min(len(subsample), len(train_indices)) < min_in_domain_rows:
        return ensemble, calibration_set

    in_domain = subsample.window_scores.batch
    pooled = EncodedBatch.concatenate([traffic.batch, in_domain])
    is_traffic = np.arange(len(pooled)) < len(traffic)
    distances = _compute_distances_to_subset(pooled, train_indices, ensemble, context)
    in_domain_distances = distances[~is_traffic][subsample.is_ordinary]
    z_scores = (distances - in_domain_distances.mean()) / (in_domain_distances.std() or 1.0)
    group_ids = np.concatenate([traffic.group_ids, len(traffic) + subsample.dependency_group_ids])
    ridge = LeaveOutRidge(pooled.windows.pool_vectors(), group_ids, RELATIVE_BANDWIDTH, _RIDGE)
    targets, topic_weight = _compute_targets(ridge, z_scores, is_traffic)
    topic_weight *= _compute_redundancy_discount(ridge.predict_leave_one_out(targets), z_scores, is_traffic)
    if not topic_weight:
        return ensemble, calibration_set

    scorer = TrafficDiscriminator.fit(ridge, pooled, targets)
    distance_std = ensemble.compute_distances(subsample.window_scores)[subsample.is_ordinary].std()
    weight = float(topic_weight * _TERM_WEIGHT * distance_std)
    term = ScoreTerm("traffic", scorer.name, weight, mean=0.0, std=float(scorer.predict(in_domain).std()))
    return ensemble.add_scorer(scorer, term), subsample.add_scores(scorer)


def _compute_distances_to_subset(
    batch: EncodedBatch, train_indices: np.ndarray, ensemble: ScoreEnsemble, context: FitContext
) -> np.ndarray:
    """Return the (rows,) distances of `batch` under scorers that see only the training rows at `train_indices`.

    Traffic and calibration rows must be scored against the same rows. Otherwise far traffic concentrates in the random
    gaps of the training data, where no held-out training row can lie, and looks like a topic.
    """
    is_excluded = np.ones(len(context.training_data), bool)
    is_excluded[train_indices] = False
    scorers = refit_scorers(ensemble.scorers, context, train_indices)
    scores = score_windows(scorers, context.training_index, batch, lambda rows: np.tile(is_excluded, (len(rows), 1)))
    return ensemble.compute_distances(scores)


def _compute_targets(ridge: LeaveOutRidge, z_scores: np.ndarray, is_traffic: np.ndarray) -> tuple[np.ndarray, float]:
    """Return the (rows,) regression targets, and a weight from 0 to 1 for the evidence that an OOD topic exists.

    Rows are left out one at a time. Dependency groups are known only for the calibration rows, and leaving out whole
    groups on one side would bias the tests.
    """
    residuals = is_traffic - _estimate_traffic_probability(z_scores, is_traffic)
    near_weights = np.interp(z_scores, _NEAR_RAMP, (1, 0))
    near_residuals = near_weights * residuals
    near_density = np.maximum(ridge.predict_leave_one_out(near_weights), 0) + _NEAR_SMOOTHING
    growth = (ridge.predict_leave_one_out(near_residuals) / near_density).clip(-_MAX_GROWTH, _MAX_GROWTH)
    growth = _GROWTH_FACTOR * _compute_clustering_weight(ridge, near_residuals) * growth
    far_weights = np.interp(z_scores, _FAR_RAMP, (0, 1))
    topic_weight = _compute_clustering_weight(ridge, far_weights * (residuals - growth))

    # A first pass locates the topic. Its scores raise the z-scores, so that the topic's near rows become targets too.
    excess = is_traffic - is_traffic.mean() - growth
    first_pass = ridge.predict_leave_one_out(far_weights * excess)
    z_scores = z_scores + _TERM_WEIGHT * np.maximum(first_pass, 0) / (first_pass[~is_traffic].std() or 1.0)
    return np.interp(z_scores, _SECOND_PASS_FAR_RAMP, (0, 1)) * excess, topic_weight


def _estimate_traffic_probability(z_scores: np.ndarray, is_traffic: np.ndarray) -> np.ndarray:
    """Return (rows,) the probability that a row is traffic given only its z-score, by isotonic regression."""
    from scipy.optimize import isotonic_regression

    order = np.argsort(z_scores)
    probabilities = np.empty(len(order))
    probabilities[order] = isotonic_regression(is_traffic[order].astype(float)).x
    return probabilities


def _compute_clustering_weight(ridge: LeaveOutRidge, residuals: np.ndarray) -> float:
    """Test whether `residuals` are correlated in embedding space, and map the test's z-score to a weight from 0 to 1.

    The sum of each residual times its leave-one-out prediction is a kernel U-statistic.
    """
    products = residuals * ridge.predict_leave_one_out(residuals)
    statistic = products.sum() / (np.sqrt(2 * products @ products) or 1.0)  # each pair of rows is counted twice
    return float(np.interp(statistic, _CLUSTERING_STATISTIC_RAMP, (0, 1)))


def _compute_redundancy_discount(predictions: np.ndarray, z_scores: np.ndarray, is_traffic: np.ndarray) -> float:
    """Return a factor from 0 to 1, which is 0 if the traffic rows with the top `predictions` are already flagged.

    The discriminator could then only add noise.
    """
    top_indices = np.argsort(-predictions[is_traffic])[: round(_TOP_TRAFFIC_FRACTION * is_traffic.sum())]
    p_value = np.mean(z_scores[~is_traffic] >= np.median(z_scores[is_traffic][top_indices]))
    return float(np.interp(p_value, _REDUNDANCY_P_VALUE_RAMP, (0, 1)))
