"""Random trials: a validation set, and the kinds of traffic on which its predictor is evaluated."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np

from benchmarks.results import compute_means
from benchmarks.trust.dataset import PredictionDataset

VALIDATION_ROW_COUNT = 500
TRAFFIC_ROW_COUNT = 1000
OOD_FRACTIONS = (0.0, 0.1, 0.2, 0.3, 0.4)

TrialMetrics = dict[str, dict[str, float]]  # by kind of traffic, then by metric


@dataclass(frozen=True)
class Trial:
    """A validation set, and a batch of each kind of traffic."""

    validation: PredictionDataset
    traffic: dict[str, PredictionDataset]


def format_traffic_name(ood_fraction: float) -> str:
    return f"{ood_fraction:.0%} out of scope"


def sample_trial(dataset: PredictionDataset, seed: int) -> Trial:
    """Sample in-domain validation rows, and traffic with OOD rows, with typos and with label shift."""
    rng = np.random.default_rng(seed)
    traffic = _sample_ood_traffic(dataset, rng)
    traffic["typos"] = dataset.take(dataset.shuffle_indices("typos", rng)[:TRAFFIC_ROW_COUNT])

    # Each class's frequency is scaled by an exponential weight, so some nearly vanish and others double or triple.
    in_domain = dataset.shuffle_indices("in_domain", rng)
    classes, class_indices = np.unique(dataset.labels[in_domain], return_inverse=True)
    weights = rng.exponential(size=len(classes))[class_indices]
    label_shifted = rng.choice(in_domain, len(in_domain) // 3, replace=False, p=weights / weights.sum())
    traffic["changed class mix"] = dataset.take(label_shifted)
    return Trial(_sample_validation(dataset, rng), traffic)


def sample_ood_trial(dataset: PredictionDataset, seed: int) -> Trial:
    """Sample in-domain validation rows, and only the traffic with each of `OOD_FRACTIONS`."""
    rng = np.random.default_rng(seed)
    return Trial(_sample_validation(dataset, rng), _sample_ood_traffic(dataset, rng))


def sample_study_trial(name: str, dataset: PredictionDataset, seed: int) -> Trial:
    """Validate on half of the test set `name`. Its other half and each other test set are the traffic."""
    validation, remainder = np.array_split(dataset.shuffle_indices(name, np.random.default_rng(seed)), 2)
    others = {str(subset): dataset.select_subsets(subset) for subset in np.unique(dataset.subsets) if subset != name}
    return Trial(dataset.take(validation), {name: dataset.take(remainder), **others})


def move_validation_to_test_split(dataset: PredictionDataset) -> PredictionDataset:
    """Replace the validation rows by half of each class's in-domain test rows, so that both have one distribution."""
    dataset = dataset.select_subsets("in_domain", "ood")
    in_domain = np.flatnonzero(dataset.subsets == "in_domain")
    sorted_by_class = in_domain[np.argsort(dataset.labels[in_domain], kind="stable")]
    subsets = dataset.subsets.copy()
    subsets[sorted_by_class[::2]] = "validation"
    return replace(dataset, subsets=subsets)


def sample_mixture(
    dataset: PredictionDataset, ood_fraction: float, row_count: int, rng: np.random.Generator
) -> np.ndarray:
    """Return up to `row_count` indices: in-domain rows, then `ood_fraction` of OOD rows."""
    ood_count = round(ood_fraction * row_count)
    ood = dataset.shuffle_indices("ood", rng)[:ood_count]
    return np.concatenate([dataset.shuffle_indices("in_domain", rng)[: row_count - ood_count], ood])


def average_trials(trials: Iterable[TrialMetrics]) -> TrialMetrics:
    """Return the mean of each metric on each kind of traffic, over the trials that have it."""
    values: dict[str, dict[str, list[float]]] = {}
    for trial in trials:
        for kind, metrics in trial.items():
            for name, value in metrics.items():
                values.setdefault(kind, {}).setdefault(name, []).append(value)
    return {kind: compute_means(by_metric, decimal_count=6) for kind, by_metric in values.items()}


def _sample_validation(dataset: PredictionDataset, rng: np.random.Generator) -> PredictionDataset:
    return dataset.take(dataset.shuffle_indices("validation", rng)[:VALIDATION_ROW_COUNT])


def _sample_ood_traffic(dataset: PredictionDataset, rng: np.random.Generator) -> dict[str, PredictionDataset]:
    row_count = min(TRAFFIC_ROW_COUNT, int(np.sum(dataset.subsets == "in_domain")))
    return {
        format_traffic_name(fraction): dataset.take(sample_mixture(dataset, fraction, row_count, rng))
        for fraction in OOD_FRACTIONS
    }
