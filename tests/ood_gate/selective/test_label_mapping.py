"""Matching of true labels to the model's labels, through the gate."""

import numpy as np
import pandas as pd
import pytest
from blobs import CLASS_INDICES, LABELS, MODEL, ROWS, TEST, TRAIN, VALIDATION, predict_p_correct

from ood_gate import OODGate


@pytest.mark.parametrize(
    "labels", [CLASS_INDICES, CLASS_INDICES.astype(float), CLASS_INDICES.astype(str), np.char.upper(LABELS)]
)
def test_label_spelling_does_not_affect_results(selective_gate, labels):
    gate = OODGate(MODEL).fit(ROWS[TRAIN], labels[TRAIN]).fit_trust(ROWS[VALIDATION], pd.Series(labels[VALIDATION]))
    assert predict_p_correct(gate) == pytest.approx(predict_p_correct(selective_gate), abs=1e-4)
    sample = selective_gate.estimate(ROWS[TEST]).to_label[:50]
    expected = selective_gate.estimate(ROWS[TEST], {row: LABELS[TEST][row] for row in sample}).accuracy
    assert selective_gate.estimate(ROWS[TEST], {row: labels[TEST][row] for row in sample}).accuracy == expected


@pytest.mark.parametrize(
    ("labels", "message"),
    [
        (np.array(["a", "b", "c"])[CLASS_INDICES], "No label matches"),
        (2 - CLASS_INDICES, "numbered differently"),
        (CLASS_INDICES + 1, "numbered differently"),
        (np.where(LABELS == "refund", "refunds", LABELS), "'refunds'.*'refund'.*one class"),
        (np.where(np.arange(3000) == 403, None, LABELS), "Row 3 of `labels` is missing"),
        (LABELS[:900], "500 entries for 600 rows"),
    ],
)
def test_fit_trust_rejects_unmatched_labels(gate, labels, message):
    with pytest.raises(ValueError, match=message):
        gate.fit_trust(ROWS[VALIDATION], labels[VALIDATION])
    assert not gate.has_trust


def test_label_outside_the_model_classes_counts_as_an_error(gate):
    labels = np.where(np.arange(600) < 120, "other", LABELS[VALIDATION])
    gate.fit_trust(ROWS[VALIDATION], labels)
    assert gate.validation_accuracy == pytest.approx(MODEL.score(ROWS[VALIDATION], labels))
