"""The accuracy estimate, on simulated traffic whose true accuracy is known."""

from functools import cache

import numpy as np
import pytest
from scipy import stats

from ood_gate.adapters import Predictions
from ood_gate.selective.correctness import CorrectnessModel
from ood_gate.selective.features import CorrectnessFeatures
from ood_gate.selective.predictor import SelectivePredictor


class SimulatedBatch:
    """A calibrated model that always predicts "yes". OOD rows have a lower confidence and a higher distance.

    The prediction on an OOD row is wrong, unless `is_answerable`. `accuracy_drop` is invisible in the signals.
    """

    def __init__(self, seed, row_count=1000, ood_fraction=0.0, is_answerable=False, accuracy_drop=0.0):
        rng = np.random.default_rng(seed)
        is_ood = np.arange(row_count) < ood_fraction * row_count
        confidences = np.where(is_ood, rng.beta(5, 2, row_count), rng.beta(9, 1, row_count))
        self.is_correct = (rng.random(row_count) < confidences - accuracy_drop) & (is_answerable | ~is_ood)
        self.labels = np.where(self.is_correct, "yes", np.where(is_ood & (not is_answerable), "other", "no"))
        self.features = CorrectnessFeatures(rng.normal(size=row_count) + 2.5 * is_ood)
        self.predictions = Predictions(["yes"] * row_count, confidences)
        self.accuracy = self.is_correct.mean()

    def fit_predictor(self):
        return SelectivePredictor(CorrectnessModel.fit(self.features, self.predictions, self.labels, ["no", "yes"]))

    def estimate_accuracy(self, predictor, labelled_rows=(), seed=0, max_error=None):
        labels = {row: self.labels[row] for row in labelled_rows}
        return predictor.estimate_accuracy(self.features, self.predictions, labels, seed, max_error=max_error)


@cache
def fit_in_domain_predictor(seed, row_count=500):
    return SimulatedBatch(seed, row_count).fit_predictor()


@pytest.fixture
def predictor():
    return fit_in_domain_predictor(0)


def is_in_interval(value, estimate):
    return estimate.interval[0] <= value <= estimate.interval[1]


def get_interval_width(estimate):
    return estimate.interval[1] - estimate.interval[0]


def estimate_with_max_error(seed, label_count=0, **traffic):
    """Return the estimate for a batch under `max_error=0.1`, and the true error rate of its accepted rows."""
    predictor, batch = fit_in_domain_predictor(seed), SimulatedBatch(1000 + seed, **traffic)
    labelled_rows = batch.estimate_accuracy(predictor).to_label[:label_count]
    is_accepted = predictor.predict_p_correct(batch.features, batch.predictions) >= predictor.select_threshold(0.1)
    return batch.estimate_accuracy(predictor, labelled_rows, max_error=0.1), 1 - batch.is_correct[is_accepted].mean()


def test_in_domain_batch_has_a_point_estimate(predictor):
    batch = SimulatedBatch(1)
    estimate = batch.estimate_accuracy(predictor)
    assert estimate.accuracy == pytest.approx(batch.accuracy, abs=0.04)
    assert is_in_interval(batch.accuracy, estimate)
    assert get_interval_width(estimate) < 0.1
    assert sorted(estimate.to_label) == list(range(1000))


def test_batch_with_ood_rows_has_two_estimates(predictor):
    wrong, answerable = SimulatedBatch(1, ood_fraction=0.3), SimulatedBatch(1, ood_fraction=0.3, is_answerable=True)
    estimate = wrong.estimate_accuracy(predictor)
    assert estimate.accuracy is None
    assert estimate.if_foreign_wrong == pytest.approx(wrong.accuracy, abs=0.04)
    assert estimate.if_foreign_answerable == pytest.approx(answerable.accuracy, abs=0.04)
    assert is_in_interval(wrong.accuracy, estimate)
    assert is_in_interval(answerable.accuracy, estimate)


@pytest.mark.parametrize("ood_fraction", [0, 0.2])
def test_in_domain_drift_is_not_counted_as_ood(ood_fraction):
    errors = []
    for seed in range(10):
        batch = SimulatedBatch(100 + seed, ood_fraction=ood_fraction)
        distances = batch.features.distances
        is_near = distances < -0.6  # a quarter of the in-domain rows
        distances[is_near] = stats.truncnorm.rvs(-0.6, np.inf, size=is_near.sum(), random_state=seed)
        errors.append(batch.estimate_accuracy(fit_in_domain_predictor(seed)).if_foreign_wrong - batch.accuracy)
    assert np.abs(errors).mean() < 0.04


@pytest.mark.parametrize("ood_fraction", [0, 0.2, 0.4])
def test_validation_set_may_contain_ood_rows(ood_fraction):
    batch = SimulatedBatch(1, ood_fraction=ood_fraction)
    estimate = batch.estimate_accuracy(SimulatedBatch(0, 600, ood_fraction=0.2).fit_predictor())
    assert estimate.if_foreign_wrong == pytest.approx(batch.accuracy, abs=0.04)


@pytest.mark.statistical
@pytest.mark.parametrize(
    ("ood_fraction", "is_answerable"), [(0, False), (0.1, False), (0.3, False), (0.3, True), (1.0, False)]
)
def test_interval_narrows_with_labels_at_nominal_coverage(ood_fraction, is_answerable):
    is_covered, widths = [], []
    for seed in range(20):
        predictor = fit_in_domain_predictor(seed, 400)
        batch = SimulatedBatch(100 + seed, ood_fraction=ood_fraction, is_answerable=is_answerable)
        unlabelled = batch.estimate_accuracy(predictor, seed=seed)
        samples = [unlabelled.to_label[:count] for count in (3, 25, 100, 400)]
        estimates = [unlabelled, *(batch.estimate_accuracy(predictor, sample, seed) for sample in samples)]
        is_covered.append([is_in_interval(batch.accuracy, estimate) for estimate in estimates])
        widths.append([get_interval_width(estimate) for estimate in estimates])
    assert np.mean(is_covered, axis=0).min() >= 0.85  # 90%, minus the sampling error of 20 trials
    assert (np.diff(np.median(widths, axis=0)) < 0).all()


@pytest.mark.statistical
@pytest.mark.parametrize("row_count", [10, 1000])
def test_exchangeability_test_seldom_rejects_an_unshifted_batch(row_count):
    estimates = [
        SimulatedBatch(100 + seed, row_count).estimate_accuracy(fit_in_domain_predictor(seed % 20, 300))
        for seed in range(100)
    ]
    assert np.mean([estimate.validation_p_value <= 0.05 for estimate in estimates]) <= 0.1


def test_ood_rows_invalidate_the_guarantee():
    estimates, errors = zip(*(estimate_with_max_error(seed, ood_fraction=0.14) for seed in range(10)), strict=True)
    assert {estimate.guarantee_applies for estimate in estimates} == {False}
    assert np.mean([estimate.accepted_error for estimate in estimates]) == pytest.approx(np.mean(errors), abs=0.02)
    for estimate, error in zip(estimates, errors, strict=True):
        assert estimate.accepted_error_interval[0] <= error <= estimate.accepted_error_interval[1]


@pytest.mark.parametrize(("label_count", "tolerance"), [(300, 0.07), (1000, 1e-9)])
def test_labels_correct_the_accepted_error(label_count, tolerance):
    estimate, error = estimate_with_max_error(0, label_count, accuracy_drop=0.3)
    assert estimate.accepted_error == pytest.approx(error, abs=tolerance)


def test_labels_reveal_a_drop_that_signals_miss(predictor):
    batch = SimulatedBatch(1, accuracy_drop=0.35)
    unlabelled = batch.estimate_accuracy(predictor)
    assert not is_in_interval(batch.accuracy, unlabelled)
    assert is_in_interval(batch.accuracy, batch.estimate_accuracy(predictor, unlabelled.to_label[:100]))


def test_labels_outside_the_sample_do_not_bias_the_estimate(predictor):
    batch = SimulatedBatch(1)
    assert is_in_interval(batch.accuracy, batch.estimate_accuracy(predictor, np.flatnonzero(~batch.is_correct)[:30]))


def test_sample_tolerates_skipped_rows(predictor):
    batch = SimulatedBatch(1, ood_fraction=0.3)
    sample = np.delete(batch.estimate_accuracy(predictor).to_label[:100], [0, 7, 50])
    estimate = batch.estimate_accuracy(predictor, sample)
    assert estimate.accuracy == pytest.approx(batch.accuracy, abs=0.06)
    assert get_interval_width(estimate) < 0.2


@pytest.mark.parametrize("row_count", [1, 7, 300])
def test_fully_labelled_estimate_is_exact(predictor, row_count):
    batch = SimulatedBatch(1, row_count, ood_fraction=0.3)
    estimate = batch.estimate_accuracy(predictor, range(row_count))
    assert (estimate.accuracy, *estimate.interval) == (batch.accuracy,) * 3


def test_frequent_duplicate_is_not_counted_as_ood():
    validation, batch = SimulatedBatch(0, 500), SimulatedBatch(1)
    for rows, duplicates in ((validation, slice(150)), (batch, slice(300))):
        rows.features.distances[duplicates] = 1.5
        rows.predictions.confidences[duplicates] = 0.9
        rows.labels[duplicates] = "yes"
    predictor = validation.fit_predictor()
    estimate = batch.estimate_accuracy(predictor)
    assert estimate.accuracy == pytest.approx(np.mean(batch.labels == "yes"), abs=0.03)
    batch.features.distances[:300] += 1e-5  # rounding, as on another processor
    assert batch.estimate_accuracy(predictor).validation_p_value == pytest.approx(estimate.validation_p_value, abs=0.01)


@pytest.mark.parametrize(
    ("labels", "message"),
    [
        ({1000: "yes"}, "from 0 to 999.*got 1000"),
        ({-1: "yes"}, "from 0 to 999.*got -1"),
        ({5: None}, "Row 5"),
        (["yes"], "`labels` must be a dict"),
    ],
)
def test_estimate_rejects_invalid_labels(predictor, labels, message):
    batch = SimulatedBatch(1)
    with pytest.raises((TypeError, ValueError), match=message):
        predictor.estimate_accuracy(batch.features, batch.predictions, labels)
