"""The error of `estimate`, and the coverage and width of its interval, with no labels and with a few."""

import numpy as np

from benchmarks.trust.dataset import PredictionDataset
from benchmarks.trust.sampling import Trial, TrialMetrics
from ood_gate.selective.accuracy import Estimate
from ood_gate.selective.predictor import SelectivePredictor

LABEL_COUNTS = (10, 20, 50, 100)
_MIN_LABELS_FOR_POINT_ERROR = 50


def evaluate_estimates(trial: Trial, seed: int) -> TrialMetrics:
    predictor = trial.validation.fit_predictor()
    return {kind: _evaluate_on_traffic(predictor, traffic, seed) for kind, traffic in trial.traffic.items()}


def compute_equivalent_label_count(squared_error: float, label_variance: float, row_count: int) -> float:
    """Return how many random labels, sampled without replacement from `row_count` rows, give `squared_error`."""
    return row_count / (1 + (row_count - 1) * squared_error / label_variance)


def _evaluate_on_traffic(predictor: SelectivePredictor, traffic: PredictionDataset, seed: int) -> dict[str, float]:
    accuracy = float(traffic.is_correct.mean())
    estimate = predictor.estimate_accuracy(traffic.features, traffic.predictions, seed=seed)
    metrics = {
        "if_foreign_wrong": abs(estimate.if_foreign_wrong - accuracy),
        "if_foreign_answerable": abs(estimate.if_foreign_answerable - accuracy),
        "undecided": float(estimate.accuracy is None),
        "label variance": accuracy * (1 - accuracy),
        **_evaluate_interval(estimate, accuracy, label_count=0),
    }
    for count in LABEL_COUNTS:
        labels = {index: traffic.labels[index] for index in estimate.to_label[:count]}
        labelled = predictor.estimate_accuracy(traffic.features, traffic.predictions, labels, seed)
        metrics |= _evaluate_interval(labelled, accuracy, count)
        if count >= _MIN_LABELS_FOR_POINT_ERROR:
            assert labelled.accuracy is not None
            random_indices = np.random.default_rng(seed).permutation(len(traffic))[:count]
            metrics[f"error, {count} labels"] = abs(labelled.accuracy - accuracy)
            metrics[f"squared error, {count} labels"] = (labelled.accuracy - accuracy) ** 2
            metrics[f"error, {count} random labels"] = abs(traffic.is_correct[random_indices].mean() - accuracy)
    return metrics


def _evaluate_interval(estimate: Estimate, accuracy: float, label_count: int) -> dict[str, float]:
    low, high = estimate.interval
    return {
        f"covered, {label_count} labels": float(low - 1e-9 <= accuracy <= high + 1e-9),
        f"width, {label_count} labels": high - low,
    }
