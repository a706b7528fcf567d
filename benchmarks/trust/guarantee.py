"""The `max_error` guarantee: how often it is violated without shift, and whether it is withdrawn under shift."""

from contextlib import suppress
from dataclasses import replace

import numpy as np

from benchmarks.trust import sampling
from benchmarks.trust.dataset import PredictionDataset
from benchmarks.trust.sampling import VALIDATION_ROW_COUNT, TrialMetrics
from ood_gate.selective.predictor import SelectivePredictor
from ood_gate.selective.regression import SignalRegression
from ood_gate.stats.risk_control import find_threshold

NEW_INTENT_DATASETS = ("banking77_oos_clean", "clinc150")
_MAX_ERRORS = (0.02, 0.05)
_OOD_FRACTIONS = (0.0, 0.2)
_POPULATION_SIZE = 2000
_NEW_INTENT_FRACTIONS = (0.0, 0.05, 0.14)
_NEW_INTENT_MAX_ERROR = 0.05
_NEW_INTENT_IN_DOMAIN_ROW_COUNT = 860


def evaluate_guarantee(dataset: PredictionDataset, seed: int) -> TrialMetrics:
    """Return the coverage and the violations of one trial, for `p_correct` and for calibrated confidence alone.

    The validation rows are sampled with replacement from a finite population, whose true error is therefore known.
    """
    metrics = {}
    for ood_fraction in _OOD_FRACTIONS:
        indices = sampling.sample_mixture(dataset, ood_fraction, _POPULATION_SIZE, np.random.default_rng(0))
        population = dataset.take(indices)
        validation = population.take(np.random.default_rng(seed).integers(len(population), size=VALIDATION_ROW_COUNT))
        predictor = validation.fit_predictor()
        for max_error in _MAX_ERRORS:
            ours = _summarize_mask(_accept_by_p_correct(predictor, population, max_error), population, max_error)
            baseline = _summarize_mask(_accept_by_confidence(predictor, population, max_error), population, max_error)
            case = f"`max_error={max_error}`, {ood_fraction:.0%} OOD"
            metrics[case] = ours | {f"confidence {name}": value for name, value in baseline.items()}
    return metrics


def evaluate_new_intents(dataset: PredictionDataset, seed: int) -> TrialMetrics:
    """Return the metrics of one trial with in-domain validation rows, by the fraction of OOD rows in the batch.

    `dataset` must be a class hold-out, whose validation rows and in-domain rows have one distribution.
    """
    rng = np.random.default_rng(seed)
    in_domain = rng.permutation(np.flatnonzero(np.isin(dataset.subsets, ["validation", "in_domain"])))
    validation = dataset.take(in_domain[:VALIDATION_ROW_COUNT])
    in_domain = in_domain[VALIDATION_ROW_COUNT:][:_NEW_INTENT_IN_DOMAIN_ROW_COUNT]
    ood = dataset.shuffle_indices("ood", rng)
    predictor, flagless_predictor = validation.fit_predictor(), _drop_flags(validation).fit_predictor()

    metrics: TrialMetrics = {}
    for fraction in _NEW_INTENT_FRACTIONS:
        batch = dataset.take(np.concatenate([in_domain, ood[: round(len(in_domain) * fraction / (1 - fraction))]]))
        is_accepted = _accept_by_p_correct(predictor, batch, _NEW_INTENT_MAX_ERROR)
        case = metrics[f"{fraction:.0%}"] = {"unreachable": float(is_accepted is None)}
        if is_accepted is None:
            continue
        estimate = predictor.estimate_accuracy(
            batch.features, batch.predictions, seed=seed, max_error=_NEW_INTENT_MAX_ERROR
        )
        assert estimate.accepted_error is not None
        assert estimate.accepted_error_interval is not None
        true_error = float(np.mean(~batch.is_correct[is_accepted]))
        low, high = estimate.accepted_error_interval
        case["withdrawn"] = float(not estimate.guarantee_applies)
        case["true error"] = true_error
        case["estimated error"] = estimate.accepted_error
        case["covered"] = float(low <= true_error <= high)
        is_accepted = _accept_by_p_correct(flagless_predictor, _drop_flags(batch), _NEW_INTENT_MAX_ERROR)
        if is_accepted is not None:
            case["true error without flags"] = float(np.mean(~batch.is_correct[is_accepted]))
    return metrics


def _accept_by_p_correct(
    predictor: SelectivePredictor, traffic: PredictionDataset, max_error: float
) -> np.ndarray | None:
    """Return the mask of the rows that the gate accepts, or None if `max_error` cannot be guaranteed."""
    p_correct = predictor.predict_p_correct(traffic.features, traffic.predictions)
    with suppress(ValueError):
        return predictor.compute_accepted_mask(traffic.features, p_correct, max_error)
    return None


def _accept_by_confidence(
    predictor: SelectivePredictor, traffic: PredictionDataset, max_error: float
) -> np.ndarray | None:
    """Return the mask of the same procedure on calibrated confidence alone, or None if it finds no threshold."""
    model = predictor.correctness_model
    validation_signals = {"confidence": model.validation.confidence_logits}
    regression, _ = SignalRegression.fit(validation_signals, model.validation.is_correct)
    threshold = find_threshold(regression.predict(validation_signals), model.validation.is_correct, max_error)
    if threshold is None:
        return None
    return regression.predict(model.compute_signals(traffic.features, traffic.predictions)) >= threshold


def _summarize_mask(is_accepted: np.ndarray | None, traffic: PredictionDataset, max_error: float) -> dict[str, float]:
    if is_accepted is None:
        return {"accepted": 0.0, "violated": 0.0, "unreachable": 1.0}
    is_violated = np.sum(is_accepted & ~traffic.is_correct) > max_error * is_accepted.sum()
    return {"accepted": float(is_accepted.mean()), "violated": float(is_violated), "unreachable": 0.0}


def _drop_flags(dataset: PredictionDataset) -> PredictionDataset:
    """Remove the gate's p-values, so that a flagged row is not rejected for being flagged."""
    return replace(dataset, features=replace(dataset.features, p_values=None))
