"""A gate keeps its behaviour through a save and a load."""

import numpy as np
import pytest
from support import BANKING_TEXT, FILMS, MESSAGES, make_normal_vectors

from ood_gate import OODGate, encoders
from ood_gate.gate import get_state


def get_precision(gate):
    return get_state(gate).detector.featurizer.encoder.load().precision


def test_loaded_text_gate_gives_same_results(film_gate, saved_gate_directory):
    gate = OODGate.from_pretrained(saved_gate_directory)
    assert gate.check(MESSAGES) == film_gate.check(MESSAGES)
    assert gate.compare(MESSAGES) == film_gate.compare(MESSAGES)


@pytest.mark.parametrize("row_count", [30, 300])
def test_loaded_vector_gate_gives_same_verdicts(row_count, tmp_path):
    gate = OODGate().fit(make_normal_vectors(row_count), labels=np.arange(row_count) % 3)
    gate.save_pretrained(tmp_path)
    inputs = make_normal_vectors(20, seed=1)
    assert OODGate.from_pretrained(tmp_path).check(inputs) == gate.check(inputs)


def test_ungrouped_rows_stay_ungrouped_after_loading(tmp_path):
    gate = OODGate().fit(make_normal_vectors(60))
    gate.save_pretrained(tmp_path)
    assert OODGate.from_pretrained(tmp_path).check_training() == gate.check_training()


def test_texts_are_not_saved_by_default(saved_gate_directory):
    assert not any(b"screenplay" in path.read_bytes() for path in saved_gate_directory.iterdir())
    assert OODGate.from_pretrained(saved_gate_directory).explain(BANKING_TEXT).neighbours[0].text is None


def test_include_texts_saves_texts(film_gate, tmp_path):
    film_gate.save_pretrained(tmp_path, include_texts=True)
    assert OODGate.from_pretrained(tmp_path).explain(BANKING_TEXT) == film_gate.explain(BANKING_TEXT)


@pytest.mark.model
def test_different_encoder_is_rejected(saved_gate_directory):
    with pytest.raises(ValueError, match="differs from the one"):
        OODGate.from_pretrained(saved_gate_directory, encoder=encoders.MULTILINGUAL)


@pytest.mark.parametrize("precision", ["int8", "bf16"])
def test_distances_change_little_in_another_precision(precision, tmp_path, monkeypatch):
    monkeypatch.setenv("OODSIM_PRECISION", precision)
    gate = OODGate().fit(FILMS)
    if get_precision(gate) != precision:
        pytest.skip(f"This processor does not support {precision}.")
    gate.save_pretrained(tmp_path)
    monkeypatch.setenv("OODSIM_PRECISION", "f32")
    loaded_gate = OODGate.from_pretrained(tmp_path)
    assert get_precision(loaded_gate) == "f32"

    original_distances = np.array([verdict.distance for verdict in gate.check(MESSAGES)])
    loaded_distances = np.array([verdict.distance for verdict in loaded_gate.check(MESSAGES)])
    assert 0 < np.abs(loaded_distances - original_distances).mean() < gate.calibration_distances.std() / 5
