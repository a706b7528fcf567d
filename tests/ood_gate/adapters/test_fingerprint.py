"""A gate with `p_correct` accepts only the model that `fit_trust` saw."""

import asyncio
import copy
import pickle

import pytest
from blobs import CLASS_INDICES, CLASSES, LABELS, MODEL, ROWS, TEST, TRAIN, VALIDATION, create_selective_gate
from sklearn.linear_model import LogisticRegression

from ood_gate import OODGate
from ood_gate.adapters import adapt_model

INPUTS = ROWS[TEST][:50]


@pytest.fixture
def saved_gate(tmp_path):
    """A gate that is also saved in `tmp_path`."""
    gate = create_selective_gate()
    gate.max_error = 0.02
    gate.save_pretrained(tmp_path)
    return gate


def test_loaded_gate_accepts_an_equivalent_model(saved_gate, tmp_path):
    async def run_model(rows):
        return adapt_model(MODEL)(rows)

    assert OODGate.from_pretrained(tmp_path, copy.deepcopy(MODEL))(INPUTS) == saved_gate(INPUTS)
    assert asyncio.run(OODGate.from_pretrained(tmp_path, run_model)(INPUTS)) == saved_gate(INPUTS)


def test_unpickled_gate_accepts_its_model(saved_gate):
    assert pickle.loads(pickle.dumps(saved_gate))(INPUTS) == saved_gate(INPUTS)


@pytest.mark.usefixtures("saved_gate")
def test_loaded_gate_rejects_another_model_until_refitted(tmp_path):
    gate = OODGate.from_pretrained(tmp_path, LogisticRegression(C=0.001).fit(ROWS[TRAIN], LABELS[TRAIN]))
    for method in (gate, gate.estimate, lambda rows: asyncio.run(gate.acall(rows))):
        with pytest.raises(ValueError, match="not the model that `fit_trust` saw"):
            method(INPUTS)
    assert len(gate.fit_trust(ROWS[VALIDATION], LABELS[VALIDATION])(INPUTS)) == len(INPUTS)


def test_gate_rejects_a_model_retrained_in_place():
    gate = create_selective_gate()
    gate.pipeline = copy.deepcopy(MODEL)
    gate(INPUTS)
    gate.pipeline.fit(ROWS[TRAIN], CLASSES[2 - CLASS_INDICES[TRAIN]])
    with pytest.raises(ValueError, match="not the model"):
        gate(INPUTS)
