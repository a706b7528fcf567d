"""The false-alarm rate stays near alpha on small data, and on data with duplicates."""

import numpy as np
import pytest
from support import FILMS, SHARED_DATA_DIRECTORY, compute_flagged_fraction, make_normal_vectors

from benchmarks.detection import validity
from ood_gate import OODGate

FREQUENT_DUPLICATE = np.full((1, 16), 3.0)  # far from all other rows


def add_frequent_duplicate(vectors):
    return np.r_[vectors, np.repeat(FREQUENT_DUPLICATE, len(vectors) // 4, axis=0)]


def estimate_false_alarm_rate(fit_gate, transform_inputs=np.asarray):
    """Return the mean rate over 12 gates, each from `fit_gate` on 200 vectors and checked on 500."""
    rates = []
    for seed in range(12):
        gate = fit_gate(make_normal_vectors(200, seed=seed))
        rates.append(compute_flagged_fraction(gate, transform_inputs(make_normal_vectors(500, seed=seed + 100))))
    return np.mean(rates)


def test_frequent_duplicate_calibrates_with_its_count():
    gate = OODGate().fit(add_frequent_duplicate(make_normal_vectors(200)))
    assert gate.check(FREQUENT_DUPLICATE)[0].distance == 0
    assert len(gate.calibration_distances) == 250


def test_all_rows_of_small_dataset_calibrate(film_gate):
    assert len(film_gate.calibration_distances) == len(FILMS)


@pytest.mark.statistical
def test_false_alarm_rate_with_frequent_duplicate():
    def fit_gate(train):
        return OODGate(alpha=0.1).fit(add_frequent_duplicate(train))

    assert 0.08 < estimate_false_alarm_rate(fit_gate, add_frequent_duplicate) < 0.115


@pytest.mark.statistical
def test_false_alarm_rate_with_oversampled_class():
    def fit_gate(train):
        return OODGate(alpha=0.1).fit(np.r_[train, np.repeat(train[:110], 9, axis=0)])

    assert estimate_false_alarm_rate(fit_gate) < 0.115


@pytest.mark.statistical
@pytest.mark.parametrize("overlap_count", [75, 150])
def test_false_alarm_rate_with_training_rows_in_calibration_data(overlap_count):
    def fit_gate(train):
        unseen = make_normal_vectors(150 - overlap_count, seed=int(1e6 * abs(train[0, 0])))
        return OODGate(alpha=0.1).fit(train, calibration=np.r_[train[:overlap_count], unseen])

    assert 0.07 < estimate_false_alarm_rate(fit_gate) < 0.12


@pytest.mark.model
@pytest.mark.shared_data
@pytest.mark.large
def test_false_alarm_rate_on_real_texts_with_duplicates():
    rates = validity.measure_validity(SHARED_DATA_DIRECTORY, seed_count=2, cases=[validity.measure_untidy_samples])
    assert rates.pop("the stock reply itself") == 0
    assert {name: rate for name, rate in rates.items() if not 2.5 < rate < 8} == {}


@pytest.mark.model
@pytest.mark.shared_data
@pytest.mark.large
def test_recall_and_false_alarm_rate_on_small_real_datasets():
    cases = [validity.measure_small_samples, validity.measure_variability]
    rates = validity.measure_validity(SHARED_DATA_DIRECTORY, seed_count=1, cases=cases)
    assert min(rates[f"{row_count} rows, random letters"] for row_count in (50, 100, 200)) >= 90
    assert rates["150 reviews, short texts whose second half is news"] >= 60
    assert 2.5 < rates["400 rows, in-domain inputs"] < 6.5
