"""Abstention, `max_error`, `tradeoff` and `estimate`, through the gate."""

import numpy as np
import pytest
from blobs import (
    AMBIGUOUS_ROW,
    CLASSES,
    DISTANT_ROW,
    LABELS,
    MODEL,
    ROWS,
    TEST,
    TRAIN,
    TYPICAL_ROW,
    VALIDATION,
    build_prediction_log,
    get_verdict_field,
)

from ood_gate import OODGate
from ood_gate.exceptions import ParameterError
from ood_gate.report.tradeoff import plot_tradeoff


def create_ood_rows(row_count, seed):
    """Return rows that are flagged, and confidently predicted as "billing"."""
    return np.random.default_rng(seed).normal(0, 0.5, (row_count, 6)) + np.array([4, 0, 0, 0, 0, 5])


def test_max_error_holds_on_test_rows(selective_gate):
    selective_gate.max_error = 0.02
    is_accepted = ~get_verdict_field(selective_gate(ROWS[TEST]), "abstain")
    is_wrong = MODEL.predict(ROWS[TEST]) != LABELS[TEST]
    assert is_wrong[is_accepted].mean() <= 0.02 < is_wrong.mean()
    assert is_accepted.mean() > 0.5


@pytest.mark.parametrize("max_error", [None, 0.05, 0.3])
@pytest.mark.parametrize("alpha", [0.01, 0.05, 0.15])
def test_flagged_input_is_rejected(selective_gate, tmp_path, alpha, max_error):
    selective_gate.save_pretrained(tmp_path)
    selective_gate.alpha, selective_gate.max_error = alpha, max_error
    for gate in (selective_gate, OODGate.from_pretrained(tmp_path, MODEL, alpha=alpha, max_error=max_error)):
        verdicts = gate.check_frame(ROWS[TEST], **build_prediction_log(ROWS[TEST]))
        flagged = verdicts[verdicts.is_ood]
        assert set(flagged.abstain) == {True}
        assert flagged.p_correct.max() <= 1 / len(CLASSES)
        if max_error is None:
            assert verdicts.abstain.equals(verdicts.is_ood)


@pytest.mark.parametrize("max_error", [None, 0.05])
@pytest.mark.parametrize(("ood_label", "is_accepted"), [("billing", True), ("other", False)])
def test_flagged_input_is_accepted_only_if_validation_supports_it(gate, ood_label, is_accepted, max_error):
    gate.fit_trust(np.r_[ROWS[VALIDATION], create_ood_rows(150, seed=0)], np.r_[LABELS[VALIDATION], [ood_label] * 150])
    gate.max_error = max_error
    outputs = gate(create_ood_rows(30, seed=1))
    assert get_verdict_field(outputs, "is_ood").all()
    assert (get_verdict_field(outputs, "abstain") != is_accepted).all()
    assert ((get_verdict_field(outputs, "p_correct") > 0.9) == is_accepted).all()


def test_infeasible_max_error_names_a_feasible_one(gate):
    gate.max_error = 0.001
    with pytest.raises(ParameterError, match="fit_trust"):
        gate([TYPICAL_ROW])
    with pytest.raises(ParameterError, match=r"2,302 validation rows.*`max_error=\S+` can be guaranteed") as raised:
        gate.fit_trust(ROWS[VALIDATION], LABELS[VALIDATION])
    with pytest.raises(ParameterError, match=r"`max_error=0\.001` cannot be guaranteed at 90% confidence"):
        gate([TYPICAL_ROW])
    gate.max_error = raised.value.parameters[-1].value
    assert get_verdict_field(gate([TYPICAL_ROW, AMBIGUOUS_ROW]), "abstain").tolist() == [False, True]


def test_inaccurate_model_cannot_certify_max_error(gate):
    gate.fit_trust(ROWS[VALIDATION], np.where(np.arange(600) % 4, LABELS[VALIDATION], "delivery"))
    with pytest.raises(ParameterError, match="no `p_correct` threshold passes"):
        gate.max_error = 0.02
    assert gate.max_error is None


def test_validation_accuracy_is_the_model_score(gate, selective_gate):
    assert gate.validation_accuracy is None
    assert selective_gate.validation_accuracy == pytest.approx(MODEL.score(ROWS[VALIDATION], LABELS[VALIDATION]))


def test_validation_coverage_approximates_the_accepted_fraction(gate, selective_gate):
    assert gate.validation_coverage is None
    assert selective_gate.validation_coverage == pytest.approx(1 - selective_gate.alpha, abs=0.03)
    selective_gate.max_error = 0.02
    accepted_fraction = 1 - get_verdict_field(selective_gate(ROWS[VALIDATION]), "abstain").mean()
    assert selective_gate.validation_coverage == pytest.approx(accepted_fraction, abs=0.02)


def test_tradeoff_tabulates_validation_errors(selective_gate):
    table = selective_gate.tradeoff()
    is_wrong = MODEL.predict(ROWS[VALIDATION]) != LABELS[VALIDATION]
    most_confident = np.argsort(-build_prediction_log(ROWS[VALIDATION])["confidences"])[:300]
    assert table["error"][0] == pytest.approx(is_wrong.mean())
    assert table["answered"][10] == 0.5
    assert table["confidence_error"][10] == pytest.approx(is_wrong[most_confident].mean())
    assert table["errors_avoided"][10] > 0.9
    assert plot_tradeoff(table).axes[0].lines[0].get_ydata().tolist() == table["errors_avoided"].tolist()


def test_estimate_includes_flagged_rows(selective_gate):
    selective_gate.on_ood = "raise"
    rows = np.r_[ROWS[TEST][:700], ROWS[TEST][700:1000] + 4 * np.eye(6)[5]]
    labels = np.r_[LABELS[TEST][:700], ["other"] * 300]
    true_accuracy, estimate = np.mean(MODEL.predict(rows) == labels), selective_gate.estimate(rows)
    assert estimate.accuracy is None
    assert estimate.if_foreign_wrong == pytest.approx(true_accuracy, abs=0.04)
    low, high = selective_gate.estimate(rows, labels={row: labels[row] for row in estimate.to_label[:100]}).interval
    assert low <= true_accuracy <= high < low + 0.15


def test_estimate_reports_whether_the_guarantee_applies(selective_gate):
    assert selective_gate.estimate(ROWS[TEST]).guarantee_applies is None
    selective_gate.max_error = 0.05
    assert selective_gate.estimate(ROWS[TEST]).guarantee_applies
    assert selective_gate.estimate(np.r_[ROWS[TEST], create_ood_rows(200, seed=0)]).guarantee_applies is False
    assert selective_gate.estimate([DISTANT_ROW]).accepted_error is None


@pytest.mark.parametrize("fallback_confidence", [0.7, 1.0])
@pytest.mark.parametrize("is_logged", [True, False])
def test_fallback_label_counts_as_an_error(gate, is_logged, fallback_confidence):
    validation_log = build_prediction_log(ROWS[VALIDATION]) if is_logged else {}
    gate.fit_trust(ROWS[VALIDATION], LABELS[VALIDATION], **validation_log).max_error = 0.05
    log = build_prediction_log(ROWS[TEST])
    is_fallback = log["confidences"] < 0.9
    predictions = np.where(is_fallback, "nlu_fallback", log["predictions"])
    confidences = np.where(is_fallback, fallback_confidence, log["confidences"])
    estimate = gate.estimate(ROWS[TEST], predictions=predictions, confidences=confidences)
    assert estimate.accuracy == pytest.approx(np.mean(predictions == LABELS[TEST]), abs=0.03)
    assert estimate.guarantee_applies is False
    assert {(verdict.p_correct, verdict.abstain) for verdict in np.array(estimate.verdicts)[is_fallback]} == {(0, True)}


def test_rare_classes_absent_from_validation_are_not_errors(tmp_path):
    labels = np.random.default_rng(0).choice([f"class {index}" for index in range(200)], len(ROWS))
    fitted = OODGate().fit(ROWS[TRAIN])
    fitted.fit_trust(ROWS[400:700], labels[400:700], predictions=labels[400:700], confidences=[0.99] * 300)
    fitted.save_pretrained(tmp_path)
    assert np.isin(labels[TEST], labels[400:700]).mean() < 0.85
    for gate in (fitted, OODGate.from_pretrained(tmp_path)):
        assert gate.estimate(ROWS[TEST], predictions=labels[TEST], confidences=[0.99] * 2000).accuracy > 0.93
