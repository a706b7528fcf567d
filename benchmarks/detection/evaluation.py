"""Detection metrics, in per cent. A higher score means that an input is more likely to be OOD."""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np
from numpy.typing import ArrayLike
from scipy.stats import mannwhitneyu

from benchmarks.detection.problem import DetectionProblem
from ood_gate import OODGate
from ood_gate.utils.samples import Text

ScoreFunction = Callable[[list[Text]], tuple[ArrayLike, ArrayLike]]
"""Maps texts to their OOD scores, and to their flags at a nominal false-alarm rate of 5%."""

Metrics = dict[str, float]


def evaluate_detector(score: ScoreFunction, problem: DetectionProblem) -> dict[str, Metrics]:
    """Return the metrics on each OOD test set of `problem`.

    These are the ranking metrics, "at_alpha" (flagged in-domain rows) and "recall" (flagged OOD rows).
    """
    in_domain_scores, in_domain_flags = score(problem.in_domain)
    metrics = {}
    for name, texts in problem.ood.items():
        ood_scores, ood_flags = score(texts)
        flag_rates = {"at_alpha": compute_percentage(in_domain_flags), "recall": compute_percentage(ood_flags)}
        metrics[name] = compute_ranking_metrics(in_domain_scores, ood_scores) | flag_rates
    return metrics


def evaluate_gate(gate: OODGate, problem: DetectionProblem) -> dict[str, Metrics]:
    return evaluate_detector(partial(score_with_gate, gate), problem)


def score_with_gate(gate: OODGate, texts: Sequence[Text]) -> tuple[np.ndarray, np.ndarray]:
    """Return the distance and the flag of each text."""
    verdicts = gate.check(texts)
    return np.array([verdict.distance for verdict in verdicts]), np.array([verdict.is_ood for verdict in verdicts])


def compute_flagged_percentage(gate: OODGate, texts: Sequence[Text]) -> float:
    _, is_flagged = score_with_gate(gate, texts)
    return 100 * float(is_flagged.mean())


def compute_ranking_metrics(in_domain_scores: ArrayLike, ood_scores: ArrayLike) -> Metrics:
    """Return "auroc", and "at_95_recall": the false-alarm rate at the threshold that flags 95% of the OOD rows."""
    threshold = np.quantile(np.asarray(ood_scores), 0.05, method="lower")
    return {
        "auroc": compute_auroc(in_domain_scores, ood_scores),
        "at_95_recall": compute_percentage(np.asarray(in_domain_scores) >= threshold),
    }


def compute_auroc(in_domain_scores: ArrayLike, ood_scores: ArrayLike) -> float:
    pair_count = np.size(in_domain_scores) * np.size(ood_scores)
    return round(100 * float(mannwhitneyu(ood_scores, in_domain_scores).statistic) / pair_count, 2)


def compute_percentage(mask: ArrayLike) -> float:
    return round(100 * float(np.mean(np.asarray(mask))), 2)
