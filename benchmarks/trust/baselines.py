"""Other label-free estimators of accuracy, which use the same validation rows as `estimate`."""

import json
import subprocess
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from scipy import optimize, special

from benchmarks.trust.dataset import PredictionDataset
from benchmarks.trust.sampling import Trial, TrialMetrics

Accuracies = dict[str, dict[str, float]]  # by method, then by kind of traffic


def estimate_no_change(validation: PredictionDataset, traffic: PredictionDataset) -> float:
    return float(validation.is_correct.mean())


def estimate_atc(validation: PredictionDataset, traffic: PredictionDataset) -> float:
    """Return the fraction of `traffic` above the confidence threshold that gives the validation accuracy.

    This is average thresholded confidence (Garg et al., 2022).
    """
    threshold = np.quantile(_calibrate_confidences(validation, validation), 1 - validation.is_correct.mean())
    return float(np.mean(_calibrate_confidences(traffic, validation) > threshold))


def estimate_doc(validation: PredictionDataset, traffic: PredictionDataset) -> float:
    """Return the validation accuracy less the drop in mean confidence (DoC; Guillory et al., 2021)."""
    drop = _calibrate_confidences(validation, validation).mean() - _calibrate_confidences(traffic, validation).mean()
    return float(validation.is_correct.mean() - drop)


def estimate_cot(validation: PredictionDataset, traffic: PredictionDataset) -> float:
    """Return one less the cost of transporting the predicted probabilities onto the validation labels.

    This is confidence optimal transport (Lu et al., 2023). Under the maximum norm, a row's cost for class k is 1 - p_k.
    """
    import ot

    class_frequencies = np.bincount(_encode_labels(validation), minlength=len(validation.classes)) / len(validation)
    costs = 1 - _apply_temperature_scaling(traffic, validation)
    return float(1 - ot.emd2(ot.unif(len(traffic)), class_frequencies, costs, numItermax=10**7))


def evaluate_baselines(trial: Trial) -> TrialMetrics:
    """Return the absolute error of each method in this module. COT needs every class's probability."""
    methods: dict[str, Callable[[PredictionDataset, PredictionDataset], float]]
    methods = {"no change": estimate_no_change, "ATC": estimate_atc, "DoC": estimate_doc}
    if trial.validation.probabilities is not None:
        methods["COT"] = estimate_cot
    accuracies = {
        name: {kind: method(trial.validation, traffic) for kind, traffic in trial.traffic.items()}
        for name, method in methods.items()
    }
    return _compute_errors(trial, accuracies)


def evaluate_cbpe(trials: list[Trial], validation: PredictionDataset, python: Path) -> list[TrialMetrics]:
    """Return the absolute error of NannyML's CBPE in each trial, by running cbpe.py with the interpreter `python`.

    CBPE needs two rows of every class, so `validation` is all validation rows and not a trial's sample of them.
    """
    request = {
        "validation": _serialize_dataset(validation),
        "trials": [{kind: _serialize_dataset(traffic) for kind, traffic in trial.traffic.items()} for trial in trials],
    }
    script = Path(__file__).with_name("cbpe.py")
    output = subprocess.check_output([python, "-I", script], input=json.dumps(request), text=True)
    return [_compute_errors(trial, accuracies) for trial, accuracies in zip(trials, json.loads(output), strict=True)]


def get_nannyml_version(python: Path) -> str:
    code = "from importlib.metadata import version; print(version('nannyml'))"
    return subprocess.check_output([python, "-I", "-c", code], text=True).strip()


def _compute_errors(trial: Trial, accuracies: Accuracies) -> TrialMetrics:
    return {
        kind: {method: abs(by_kind[kind] - traffic.is_correct.mean()) for method, by_kind in accuracies.items()}
        for kind, traffic in trial.traffic.items()
    }


def _serialize_dataset(dataset: PredictionDataset) -> dict[str, Any]:
    return {
        "probabilities": None if dataset.probabilities is None else dataset.probabilities.round(6).tolist(),
        "labels": _encode_labels(dataset).tolist(),
        "confidences": dataset.confidences.tolist(),
        "is_correct": dataset.is_correct.tolist(),
    }


def _encode_labels(dataset: PredictionDataset) -> np.ndarray:
    """Return (rows,): the index of each true label in `dataset.classes`, or -1."""
    class_indices = {name: index for index, name in enumerate(dataset.classes)}
    return np.array([class_indices.get(label, -1) for label in dataset.labels])


def _calibrate_confidences(dataset: PredictionDataset, validation: PredictionDataset) -> np.ndarray:
    if dataset.probabilities is None:
        return dataset.confidences
    return _apply_temperature_scaling(dataset, validation).max(axis=1)


def _apply_temperature_scaling(dataset: PredictionDataset, validation: PredictionDataset) -> np.ndarray:
    """Return the probabilities of `dataset` at the temperature fitted on `validation`, as all three papers advise."""
    logits = _compute_log_probabilities(validation)
    true_logits = logits[np.arange(len(validation)), _encode_labels(validation)]

    def compute_loss(inverse_temperature: float) -> float:
        return np.sum(special.logsumexp(inverse_temperature * logits, axis=1) - inverse_temperature * true_logits)

    inverse_temperature = optimize.minimize_scalar(compute_loss, bounds=(0.05, 20)).x
    return special.softmax(inverse_temperature * _compute_log_probabilities(dataset), axis=1)


def _compute_log_probabilities(dataset: PredictionDataset) -> np.ndarray:
    assert dataset.probabilities is not None
    return np.log(dataset.probabilities.astype(float).clip(1e-30))
