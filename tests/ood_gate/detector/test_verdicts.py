"""The distances, p-values and false-alarm rate of a fitted gate, on synthetic vectors and the sample texts."""

import numpy as np
import ot
import pytest
from scipy.spatial.distance import cdist
from support import BANKING, BANKING_TEXT, FILM_TEXT, FILMS, MESSAGES, compute_flagged_fraction, make_normal_vectors

from ood_gate import OODGate
from ood_gate.preprocessing import raw_dataset


def test_neighbours_term_is_the_partial_wasserstein_distance():
    train, point = make_normal_vectors(200), make_normal_vectors(1, seed=1)
    costs = cdist(point, train)
    transport_cost = ot.partial.partial_wasserstein2([1.0], np.full(200, 1 / 200), costs, m=10 / 200)
    explanation = OODGate().fit(train).explain(point[0])
    assert explanation.parts["neighbours"] == pytest.approx(transport_cost / (10 / 200), rel=1e-5)
    assert sum(explanation.parts.values()) == pytest.approx(explanation.verdict.distance, rel=1e-5)
    assert [neighbor.position for neighbor in explanation.neighbours] == costs[0].argsort()[:5].tolist()


def test_p_values_are_conformal():
    calibration = make_normal_vectors(19, seed=1)
    gate = OODGate(alpha=0.1).fit(make_normal_vectors(100), calibration=calibration)
    for verdict in gate.check(np.r_[make_normal_vectors(50, seed=2) * 1.2, calibration]):
        assert verdict.p_value == (1 + np.sum(gate.calibration_distances >= verdict.distance)) / 20
        assert verdict.is_ood == (verdict.p_value <= 0.1)


@pytest.mark.statistical
@pytest.mark.parametrize("kind", ["plain", "2d", "padded", "sorted", "repeated", "jittered", "grouped", "offset"])
def test_false_alarm_rate_is_alpha(kind):
    def measure_false_alarm_rate(seed):
        dimension_count = 2 if kind == "2d" else 32
        train = make_normal_vectors(400, dimension_count, seed)
        test = make_normal_vectors(500, dimension_count, seed + 100)
        if kind == "padded":
            train[:, 1:] = test[:, 1:] = 1
        if kind == "sorted":
            train = train[np.argsort(np.linalg.norm(train, axis=1))]
        if kind in ("repeated", "jittered", "grouped"):
            noise = {"repeated": 0, "jittered": 0.1, "grouped": 0.5}[kind]
            train = np.repeat(train, 4, axis=0) + noise * make_normal_vectors(1600, dimension_count, seed + 200)
            test += noise * make_normal_vectors(500, dimension_count, seed + 300)
        groups = np.arange(1600) // 4 if kind == "grouped" else None
        offset = 1e8 if kind == "offset" else 0
        return compute_flagged_fraction(OODGate(alpha=0.1, seed=seed).fit(train + offset, groups=groups), test + offset)

    assert 0.065 < np.mean([measure_false_alarm_rate(seed) for seed in range(15)]) < 0.12


@pytest.mark.parametrize("outlier", [1e6, 999_999_999])
def test_extreme_training_vectors_do_not_affect_verdicts(outlier):
    train, test = np.random.default_rng(0).normal(size=(2, 2000, 32))
    train[:3, 0] = outlier
    gate = OODGate().fit(train)
    assert 0.02 < compute_flagged_fraction(gate, test) < 0.08
    assert compute_flagged_fraction(gate, test + 1) > 0.7


def test_calibration_size_is_bounded_with_dominant_group():
    groups = np.r_[1:21, [0] * 6000]
    assert len(OODGate().fit(make_normal_vectors(len(groups), 2), groups=groups).calibration_distances) <= 2000 + 19


def test_min_training_size_in_error_is_sufficient():
    with pytest.raises(ValueError, match="at least 29 distinct rows, but has 28"):
        OODGate().fit(FILMS[:28] * 5)
    assert OODGate().fit(FILMS[:29]).check(BANKING_TEXT)[0].is_ood


def test_fit_rejects_too_few_calibration_rows():
    with pytest.raises(ValueError, match="at least 99 `calibration` rows"):
        OODGate(alpha=0.01).fit(FILMS, calibration=MESSAGES)


def test_fit_rejects_too_few_groups():
    with pytest.raises(ValueError, match="at least 19 rows that are not near-duplicates or in one group"):
        OODGate().fit(FILMS, groups=np.arange(len(FILMS)) % 4)


@pytest.mark.parametrize("labels", [[0] * 120, list(range(120)), ["common"] * 118 + ["rare", "rarer"]])
def test_fit_accepts_any_class_count(labels):
    gate = OODGate().fit(FILMS, labels=labels)
    assert compute_flagged_fraction(gate, BANKING) > 0.9
    assert not gate.check(FILM_TEXT)[0].is_ood


def test_subsampled_training_rows_keep_their_indices(monkeypatch):
    monkeypatch.setattr(raw_dataset, "MAX_VECTORS", 300)
    train = make_normal_vectors(5000)
    neighbors = OODGate().fit(train).explain(train[0], neighbours=1000).neighbours
    assert len(neighbors) == 300
    assert max(neighbor.position for neighbor in neighbors) > 4000
    for neighbor in neighbors:
        assert neighbor.distance == pytest.approx(np.linalg.norm(train[neighbor.position] - train[0]), abs=1e-5)


def test_blank_inputs_are_flagged():
    verdicts = OODGate().fit([*FILMS, "", " "]).check(["", FILM_TEXT, " \n", "\u200b"])
    assert [verdict.is_ood for verdict in verdicts] == [True, False, True, True]
    assert np.isfinite([verdict.distance for verdict in verdicts]).all()


def test_verdict_ignores_case_full_stop_and_typo(film_gate):
    variants = [FILM_TEXT, FILM_TEXT.upper(), FILM_TEXT[:-1], FILM_TEXT.replace("comedy", "comdey")]
    assert len(set(film_gate.check(variants))) == 1


def test_explain_distinguishes_meaning_from_form(film_gate):
    assert film_gate.explain(BANKING_TEXT).driver == "meaning"
    assert film_gate.explain(" ".join(MESSAGES[:2] + MESSAGES[3:6] + MESSAGES[7:9])).driver == "form"


def test_explain_quotes_the_nearest_training_row(film_gate):
    nearest = film_gate.explain(FILMS[7]).neighbours[0]
    assert (nearest.position, nearest.text) == (7, FILMS[7])
