import numpy as np

from benchmarks.detection.evaluation import compute_ranking_metrics, evaluate_detector
from benchmarks.detection.problem import DetectionProblem


def test_ranking_metrics_match_worked_example():
    assert compute_ranking_metrics([1, 2, 3, 4], [2.5, 5]) == {"auroc": 75, "at_95_recall": 50}


def test_evaluate_detector_reports_flag_rates_of_each_test_set():
    def score_by_length(texts):
        lengths = np.array([len(text) for text in texts])
        return lengths, lengths > 3

    problem = DetectionProblem([], None, [], ["a", "bb", "ccc", "dddd"], {"near": ["ee", "fffff"], "far": ["gggggg"]})
    metrics = evaluate_detector(score_by_length, problem)
    assert metrics["near"]["at_alpha"] == 25
    assert metrics["near"]["recall"] == 50
    assert metrics["far"]["recall"] == 100
