"""Recall and false alarms under a weekly cycle of labelling `to_label` and calling `update`."""

from pathlib import Path

from benchmarks.detection.evaluation import compute_flagged_percentage
from benchmarks.detection.holdouts import load_holdout
from ood_gate import OODGate

_TRAIN_ROW_COUNT = 1_500
_CYCLE_COUNT = 10


def measure_updates(data_directory: Path, split: str) -> dict[str, list[float]]:
    """Return recall on unseen BANKING77 intents and false alarms, in per cent, after `fit` and after each cycle.

    Each cycle's log is in-domain, and the rows that `timeline` selects from it are added with their true labels.
    """
    problem = load_holdout("banking77_oos/0", data_directory, split)
    assert problem.labels
    gate = OODGate().fit(problem.train[:_TRAIN_ROW_COUNT], problem.labels[:_TRAIN_ROW_COUNT])
    texts = [*problem.train[_TRAIN_ROW_COUNT:], *problem.unused]
    labels = [*problem.labels[_TRAIN_ROW_COUNT:], *problem.unused_labels]
    rates: dict[str, list[float]] = {"recall": [], "false alarms": []}
    for cycle in range(_CYCLE_COUNT + 1):
        if cycle:
            log_indices = range(cycle - 1, len(texts), _CYCLE_COUNT)
            timeline = gate.timeline([texts[index] for index in log_indices])
            selected = [log_indices[index] for index in timeline.to_label]
            gate.update([texts[index] for index in selected], [labels[index] for index in selected])
        rates["recall"].append(round(compute_flagged_percentage(gate, problem.ood["classes"]), 1))
        rates["false alarms"].append(round(compute_flagged_percentage(gate, problem.in_domain), 1))
    return rates
