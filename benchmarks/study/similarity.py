"""The metric values and gate distances of each cell, computed by oodsim."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from benchmarks.study.label_aware import compute_label_aware_distance
from benchmarks.study.profiles import MPNET, Profile
from benchmarks.study.splits import Split
from ood_gate import OODGate, encoders
from ood_gate.metrics.compute import compute_metric
from ood_gate.metrics.distances import METRICS


def measure_similarities(
    encoder_name: str, profile: Profile, splits: dict[str, Split], predictions: Mapping[str, list[int]]
) -> dict[str, Any]:
    """Return each metric for each cell, on whole samples and under the paper's protocol.

    The test sets are truncated to one size, because the metrics depend on the sample size. A cell whose key is in
    `predictions`, which has the predicted class of each test row, also gets the label-aware distance.
    """
    encoder = encoders.load(encoder_name)
    max_train_rows, max_test_rows = None, min(len(split.test) for split in splits.values())
    if encoder_name == MPNET and profile.max_mpnet_rows:
        max_train_rows, max_test_rows = profile.max_mpnet_rows[0], min(profile.max_mpnet_rows[1], max_test_rows)
    train_vectors, test_vectors = {}, {}
    for name, split in splits.items():
        train_vectors[name] = encoder.embed([row.model_input for row in split.train[:max_train_rows]])
        test_vectors[name] = encoder.embed([row.model_input for row in split.test[:max_test_rows]])

    def measure_cell(train_name: str, test_name: str) -> dict[str, Any]:
        train, test = train_vectors[train_name], test_vectors[test_name]

        def compute_value(metric: str, **options: Any) -> float:
            return _round_value(compute_metric(metric, train, test, permutations=0, **options)[metric])

        whole = {metric: compute_value(metric) for metric in METRICS}
        if predicted := predictions.get(f"{train_name} {test_name}"):
            labels = np.array([row.label for row in splits[train_name].train[:max_train_rows]])
            distance = compute_label_aware_distance(train, labels, test, np.array(predicted[:max_test_rows]))
            whole["label-aware"] = _round_value(distance)
        seeds = range(profile.paper_protocol_seed_count)
        paper = {metric: [compute_value(metric, paper=True, seed=seed) for seed in seeds] for metric in METRICS}
        return {"rows": [len(train), len(test)], "whole": whole, "paper": paper}

    return {f"{train} {test}": measure_cell(train, test) for train in splits for test in splits}


def measure_gate_distances(encoder_name: str, splits: dict[str, Split]) -> dict[str, Any]:
    """Return, for each cell, the distance of each test row under a gate without labels, and the flagged fraction."""
    cells = {}
    for train_name, train_split in splits.items():
        gate = OODGate(encoder=encoder_name).fit([row.model_input for row in train_split.train])
        for test_name, test_split in splits.items():
            verdicts = gate.check([row.model_input for row in test_split.test])
            cells[f"{train_name} {test_name}"] = {
                "distances": [round(verdict.distance, 3) for verdict in verdicts],
                "flagged": round(float(np.mean([verdict.is_ood for verdict in verdicts])), 4),
            }
    return cells


def _round_value(value: float) -> float:
    return float(f"{value:.5g}")
