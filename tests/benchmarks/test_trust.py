import numpy as np
import pytest

from benchmarks.trust import sampling
from benchmarks.trust.dataset import PredictionDataset
from benchmarks.trust.estimates import compute_equivalent_label_count
from benchmarks.trust.ranking import compute_excess_aurc
from ood_gate.selective.features import CorrectnessFeatures


def test_validation_rows_from_test_split_are_disjoint_from_traffic():
    subsets = np.repeat(["validation", "in_domain", "typos", "ood"], 40)
    labels = np.tile(["a", "b"], 80)
    row_ids = CorrectnessFeatures(np.arange(160.0))
    dataset = PredictionDataset(row_ids, ["a", "b"], labels, labels, np.ones(160), None, subsets)

    trial = sampling.sample_ood_trial(sampling.move_validation_to_test_split(dataset), seed=0)

    validation_ids = set(trial.validation.features.distances)
    assert len(validation_ids) == 20
    assert validation_ids < set(range(40, 80))
    for ood_fraction, traffic in zip(sampling.OOD_FRACTIONS, trial.traffic.values(), strict=True):
        assert validation_ids.isdisjoint(traffic.features.distances)
        assert np.mean(traffic.subsets == "ood") == pytest.approx(ood_fraction)


def test_average_trials_skips_trials_without_metric():
    trials = [{"typos": {"unreachable": 1}}, {"typos": {"unreachable": 0, "error": 0.2}}]
    assert sampling.average_trials(trials) == {"typos": {"unreachable": 0.5, "error": 0.2}}


@pytest.mark.parametrize(("scores", "expected"), [([3, 1, 2], 0), ([2, 3, 1], (1 + 1 / 2) / 3)])
def test_excess_aurc_matches_worked_example(scores, expected):
    assert compute_excess_aurc(np.array(scores), np.array([True, False, True])) == pytest.approx(expected)


def test_equivalent_label_count_recovers_random_sample_size():
    rng = np.random.default_rng(0)
    is_correct = np.arange(400) < 280
    squared_error = np.mean([(rng.permutation(is_correct)[:100].mean() - 0.7) ** 2 for _ in range(2000)])
    assert compute_equivalent_label_count(squared_error, 0.7 * 0.3, 400) == pytest.approx(100, rel=0.07)
