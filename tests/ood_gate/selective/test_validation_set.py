"""Which validation rows count, and what a refit of the gate does with them."""

import asyncio
import copy

import numpy as np
import pandas as pd
import pytest
from blobs import (
    AMBIGUOUS_ROW,
    LABELS,
    MODEL,
    ROWS,
    TEST,
    TRAIN,
    TYPICAL_ROW,
    VALIDATION,
    build_prediction_log,
    get_verdict_field,
    predict_p_correct,
)

from ood_gate import OODGate
from ood_gate.exceptions import TrustResetWarning

ADDED = slice(2000, 2300)


@pytest.mark.parametrize("copy_count", [3, 10])
def test_duplicate_validation_rows_count_once(gate, selective_gate, copy_count):
    gate.fit_trust(*(np.repeat(column[VALIDATION], copy_count, axis=0) for column in (ROWS, LABELS)))
    pd.testing.assert_frame_equal(gate.tradeoff(), selective_gate.tradeoff(), atol=1e-4)
    with pytest.raises(ValueError, match="there are 600 independent"):
        gate.max_error = 0.003  # feasible with three times as many rows


def test_frequent_duplicate_keeps_its_validation_weight(gate):
    rows, labels = np.r_[ROWS[VALIDATION], [TYPICAL_ROW] * 200], np.r_[LABELS[VALIDATION], ["refund"] * 200]
    assert gate.fit_trust(rows, labels).validation_accuracy == pytest.approx(MODEL.score(rows, labels))


def test_validation_group_counts_once(gate):
    groups = np.repeat(np.arange(100), 6)
    rows = ROWS[VALIDATION][groups] + np.random.default_rng(0).normal(0, 0.01, (600, 6))
    labels = LABELS[VALIDATION][groups]
    gate.fit_trust(rows, labels, groups=groups)
    for each_gate in (gate, copy.copy(gate).update(ROWS[ADDED], LABELS[ADDED])):
        with pytest.raises(ValueError, match="there are 100 independent"):
            each_gate.max_error = 0.02
    with pytest.raises(ValueError, match="there are 10 among 600"):
        gate.fit_trust(rows, labels, groups=groups // 10)
    with pytest.raises(ValueError, match="`groups` has 5 entries"):
        gate.fit_trust(rows, labels, groups=groups[:5])


def test_exchangeability_test_counts_duplicates_and_groups_once(selective_gate):
    rows = np.repeat(ROWS[TEST][:40], 20, axis=0)
    expected = pytest.approx(selective_gate.estimate(ROWS[TEST][:40]).validation_p_value, abs=0.02)
    assert selective_gate.estimate(rows).validation_p_value == expected
    near_duplicates = rows + np.random.default_rng(0).normal(0, 1e-5, rows.shape)
    assert selective_gate.estimate(near_duplicates, groups=np.arange(800) // 20).validation_p_value == expected


def test_fit_trust_rejects_only_training_rows(gate):
    with pytest.raises(ValueError, match="400 of the 400 validation rows are training rows"):
        gate.fit_trust(ROWS[TRAIN], LABELS[TRAIN])


def test_fit_trust_leaves_out_training_rows(gate, selective_gate):
    with pytest.warns(UserWarning, match="400 of the 1,000") as caught:
        gate.fit_trust(ROWS[:1000], LABELS[:1000])
    assert caught[0].filename == __file__
    assert predict_p_correct(gate) == pytest.approx(predict_p_correct(selective_gate))


def test_update_refits_p_correct_and_its_threshold(gate, selective_gate):
    gate.max_error = selective_gate.max_error = 0.03
    selective_gate.update(ROWS[ADDED], LABELS[ADDED])
    gate.update(ROWS[ADDED], LABELS[ADDED]).fit_trust(ROWS[VALIDATION], LABELS[VALIDATION])
    assert selective_gate(ROWS[TEST]) == gate(ROWS[TEST])


def test_fit_discards_p_correct(selective_gate):
    assert not selective_gate.fit(ROWS[TRAIN]).has_trust


def test_update_of_a_loaded_gate_discards_p_correct(selective_gate, tmp_path):
    selective_gate.save_pretrained(tmp_path)
    gate = OODGate.from_pretrained(tmp_path)
    with pytest.warns(TrustResetWarning, match="Run `fit_trust` again") as caught:
        gate.update(ROWS[ADDED], LABELS[ADDED])
    assert caught[0].filename == __file__
    assert not gate.has_trust


def test_max_error_without_p_correct_fails_every_call(selective_gate, tmp_path):
    selective_gate.max_error = 0.03
    selective_gate.save_pretrained(tmp_path)
    with pytest.warns(TrustResetWarning, match="raises an error if it is called with `max_error` set"):
        updated = OODGate.from_pretrained(tmp_path, MODEL).update(ROWS[ADDED], LABELS[ADDED])
    updated.save_pretrained(tmp_path)
    rows = ROWS[TEST][:5]
    calls = [
        lambda gate: gate(rows),
        lambda gate: gate(iter(rows)),
        lambda gate: asyncio.run(gate.acall(rows)),
        lambda gate: gate.check(rows, **build_prediction_log(rows)),
        lambda gate: gate.check_frame(rows, **build_prediction_log(rows)),
        lambda gate: gate.estimate(rows),
    ]
    for gate in (updated, OODGate.from_pretrained(tmp_path, MODEL), selective_gate.fit(ROWS[TRAIN])):
        for call in calls:
            with pytest.raises(ValueError, match="fit_trust"):
                call(gate)
        gate.fit_trust(ROWS[VALIDATION], LABELS[VALIDATION])
        assert get_verdict_field(gate([TYPICAL_ROW, AMBIGUOUS_ROW]), "abstain").tolist() == [False, True]
