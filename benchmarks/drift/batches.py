"""Power of `compare`, alibi-detect and Evidently on batches with OOD rows or changed class proportions."""

from collections import defaultdict
from collections.abc import Callable
from pathlib import Path
from unittest import mock

import numpy as np

from benchmarks import data
from benchmarks.drift.pool import NO_SHIFT, TextPool, load_shared_pools
from benchmarks.results import compute_means
from ood_gate.drift import batch_test

_GATE_COUNT = 30  # the rates of `compare` vary between gates
_SCAN_TRIAL_COUNT = 20
_SCAN_BATCH_SIZE = 1_000
_SCAN_TOPIC_ROW_COUNT = 20

Statistic = Callable[[np.ndarray], float]  # maps the row indices of a batch to a drift score


def measure_power(dataset_directory: Path) -> dict[str, float]:
    """Return, for each case, the fraction of batches that `compare` calls shifted at `alpha=0.05`."""
    alarms = defaultdict(list)
    for pool in (TextPool(dataset_directory, seed) for seed in range(_GATE_COUNT)):
        for case, indices in pool.iter_batches(shifted_count=2, unshifted_count=2):
            alarms[case].append(pool.gate.compare(pool.texts[indices]).is_shifted)
    return compute_means(alarms)


def measure_scan_gain(dataset_directory: Path) -> dict[str, float]:
    """Return the power of `compare` on 1,000 rows of which 2% are one held-out class, with and without the scan."""
    ood_records = data.load_records(dataset_directory, "ood_test")
    labels = sorted({record["label"] for record in ood_records})
    alarms = defaultdict(list)
    for seed, label in enumerate(labels[:_SCAN_TRIAL_COUNT]):
        pool = TextPool(dataset_directory, seed)
        topic = [record["text"] for record in ood_records if record["label"] == label][:_SCAN_TOPIC_ROW_COUNT]
        batch = [*topic, *pool.texts[pool.in_domain_indices[: _SCAN_BATCH_SIZE - len(topic)]]]
        alarms["with the scan"].append(pool.gate.compare(batch).is_shifted)
        with mock.patch.object(batch_test, "MAX_OBSERVATIONS_WITHOUT_SCAN", len(batch)):
            alarms["without the scan"].append(pool.gate.compare(batch).is_shifted)
    return compute_means(alarms)


def measure_alibi_detect_power(dataset_directory: Path) -> dict[str, float]:
    from alibi_detect.cd import MMDDrift

    def fit_statistic(pool: TextPool) -> Statistic:
        detector = MMDDrift(pool.embeddings[pool.train_indices], backend="pytorch", n_permutations=1)
        return lambda indices: detector.predict(pool.embeddings[indices])["data"]["distance"]

    return _measure_peer_power(dataset_directory, fit_statistic)


def measure_evidently_power(dataset_directory: Path) -> dict[str, float]:
    import pandas as pd
    from evidently.legacy.utils.data_drift_utils import calculate_text_drift_score

    def fit_statistic(pool: TextPool) -> Statistic:
        reference = pd.Series(pool.texts[pool.train_indices])
        return lambda indices: calculate_text_drift_score(reference, pd.Series(pool.texts[indices]), bootstrap=False)[0]

    return _measure_peer_power(dataset_directory, fit_statistic)


def _measure_peer_power(dataset_directory: Path, fit_statistic: Callable[[TextPool], Statistic]) -> dict[str, float]:
    """Return a peer's power in each case, at the threshold that gives 5% alarms on unshifted batches of that size."""
    scores = defaultdict(list)
    for pool in load_shared_pools(dataset_directory):
        statistic = fit_statistic(pool)
        for case, indices in pool.iter_batches(shifted_count=10, unshifted_count=20):
            scores[case].append(statistic(indices))
    alarms = {}
    for case in scores:
        size, shift = case.split(", ")
        if shift != NO_SHIFT:
            alarms[case] = scores[case] > np.quantile(scores[f"{size}, {NO_SHIFT}"], 0.95)
    return compute_means(alarms, decimal_count=2)
