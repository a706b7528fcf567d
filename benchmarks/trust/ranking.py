"""Ranking quality and calibration of `p_correct`, compared with the classifier's confidence."""

import numpy as np

from benchmarks.trust import sampling
from benchmarks.trust.dataset import PredictionDataset
from benchmarks.trust.sampling import TRAFFIC_ROW_COUNT, VALIDATION_ROW_COUNT, TrialMetrics
from ood_gate.selective.predictor import SelectivePredictor
from ood_gate.selective.risk_coverage import compute_cumulative_errors

_BIN_COUNT = 10


def compute_excess_aurc(scores: np.ndarray, is_correct: np.ndarray) -> float:
    """Return the area under the risk-coverage curve, less that of a perfect ranking (E-AURC; Geifman et al., 2019)."""
    perfect_errors = compute_cumulative_errors(is_correct.astype(float), is_correct)
    excess_errors = compute_cumulative_errors(scores, is_correct) - perfect_errors
    return float(np.mean(excess_errors / np.arange(1, len(scores) + 1)))


def compute_calibration_error(probabilities: np.ndarray, is_correct: np.ndarray) -> float:
    """Return the expected calibration error, over bins with equal counts."""
    bins = np.array_split(np.argsort(probabilities), _BIN_COUNT)
    return float(sum(abs(np.sum(probabilities[indices] - is_correct[indices])) for indices in bins) / len(is_correct))


def evaluate_ranking(dataset: PredictionDataset, seed: int) -> TrialMetrics:
    """Return the metrics of one trial on in-domain traffic, and on 20% OOD traffic with two validation sets."""
    trial = sampling.sample_trial(dataset, seed)
    predictor = trial.validation.fit_predictor()
    rng = np.random.default_rng(seed)
    mixture = sampling.sample_mixture(dataset, 0.2, VALIDATION_ROW_COUNT + TRAFFIC_ROW_COUNT, rng)
    validation, traffic = map(dataset.take, np.split(rng.permutation(mixture), [VALIDATION_ROW_COUNT]))
    return {
        "in-domain": _compute_metrics(predictor, trial.traffic[sampling.format_traffic_name(0)]),
        "20% OOD": _compute_metrics(predictor, trial.traffic[sampling.format_traffic_name(0.2)]),
        "20% OOD, in validation too": _compute_metrics(validation.fit_predictor(), traffic),
    }


def evaluate_study_ranking(name: str, dataset: PredictionDataset, seed: int) -> TrialMetrics:
    """Return the metrics of one trial for the study's model `name`, on its own test set and on all three."""
    trial = sampling.sample_study_trial(name, dataset, seed)
    predictor = trial.validation.fit_predictor()
    shuffled = np.random.default_rng(seed).permutation(len(dataset))
    validation, traffic = map(dataset.take, np.split(shuffled, [min(VALIDATION_ROW_COUNT, len(dataset) // 2)]))
    # The same seed reproduces the trial's validation rows.
    own_validation, _ = np.array_split(dataset.shuffle_indices(name, np.random.default_rng(seed)), 2)
    remainder = dataset.take(np.setdiff1d(np.arange(len(dataset)), own_validation))
    return {
        "own test set": _compute_metrics(predictor, trial.traffic[name]),
        "all three test sets, validated on all three": _compute_metrics(validation.fit_predictor(), traffic),
        "all three test sets, validated on its own": _compute_metrics(predictor, remainder),
    }


def _compute_metrics(predictor: SelectivePredictor, traffic: PredictionDataset) -> dict[str, float]:
    p_correct = predictor.predict_p_correct(traffic.features, traffic.predictions)
    return {
        "excess aurc": compute_excess_aurc(p_correct, traffic.is_correct),
        "confidence excess aurc": compute_excess_aurc(traffic.confidences, traffic.is_correct),
        "calibration error": compute_calibration_error(p_correct, traffic.is_correct),
        "confidence calibration error": compute_calibration_error(traffic.confidences, traffic.is_correct),
    }
