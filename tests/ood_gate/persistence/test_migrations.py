"""Gates that released versions saved keep their verdicts. The fixtures in `released/` are never regenerated."""

import json
from dataclasses import asdict

import numpy as np
import pytest
from support import BANKING, ROOT, SHARED_DATA_DIRECTORY

from ood_gate import OODGate
from ood_gate.gate import get_state

RELEASED_DIRECTORY = ROOT / "tests/ood_gate/released"
FORMAT_2_TEXT_GATES = ["labels", "pairs", "small"]
FORMAT_3_GATES = ["labels_trust", "long_texts", "passages", "traffic_texts", "traffic_vectors", "index"]


@pytest.fixture
def f32_precision(monkeypatch):
    """Select the precision in which the expected verdicts were recorded."""
    monkeypatch.setenv("OODSIM_PRECISION", "f32")


def load_released_gates(name, output_directory, **options):
    """Return the released gate `name`, and the same gate after a round trip through the current format."""
    gate = OODGate.from_pretrained(RELEASED_DIRECTORY / name, **options)
    gate.save_pretrained(output_directory, include_texts=True)
    return gate, OODGate.from_pretrained(output_directory, **options)


def read_expected(name, file_name="expected.json"):
    return json.loads((RELEASED_DIRECTORY / name / file_name).read_text())


def assert_verdicts(gate, inputs, expected):
    actual = [[verdict.distance, verdict.p_value] for verdict in gate.check(inputs)]
    np.testing.assert_allclose(actual, expected, rtol=1e-4)


def test_format_1_keeps_verdicts_with_encoder_object(tmp_path):
    class LetterCountEncoder:
        def encode(self, texts):
            return np.array([[text.count(letter) for letter in "aeiourst"] for text in texts], float)

    inputs = (RELEASED_DIRECTORY / "format_1/inputs.txt").read_text().splitlines()
    for gate in load_released_gates("format_1", tmp_path, encoder=LetterCountEncoder()):
        assert_verdicts(gate, inputs, read_expected("format_1"))


def test_format_2_keeps_verdicts_with_ivf_index(tmp_path):
    expected = read_expected("format_2_index")
    for gate in load_released_gates("format_2_index", tmp_path):
        assert len(get_state(gate).detector.training_index.index.cells.centres) == 4
        assert_verdicts(gate, expected["inputs"], expected["verdicts"])


@pytest.mark.usefixtures("f32_precision")
@pytest.mark.parametrize(
    "name",
    [
        *(f"format_2_{name}" for name in FORMAT_2_TEXT_GATES),
        *(f"format_3_{name}" for name in FORMAT_3_GATES),
        *(pytest.param(f"format_{version}_hidden_states", marks=pytest.mark.model) for version in (2, 3)),
    ],
)
def test_released_gate_keeps_verdicts_and_explanations(name, tmp_path, request):
    pipeline = request.getfixturevalue("sentiment_pipeline") if name.endswith("hidden_states") else None
    gate, resaved_gate = load_released_gates(name, tmp_path, pipeline=pipeline)
    expected = read_expected(name)
    assert_verdicts(gate, expected["inputs"], expected["verdicts"])
    assert_verdicts(resaved_gate, expected["inputs"], expected["verdicts"])
    for sample, parts, neighbours in zip(expected["inputs"], expected["parts"], expected["neighbours"], strict=True):
        explanation = resaved_gate.explain(sample)
        assert explanation.parts == pytest.approx(parts, abs=1e-4)
        assert [neighbour.position for neighbour in explanation.neighbours] == neighbours
        if name.startswith("format_2"):
            assert (explanation.neighbours[0].text is not None) == (name == "format_2_labels")


def test_format_2_supports_drift_tests():
    gate = OODGate.from_pretrained(RELEASED_DIRECTORY / "format_2_small")
    questions = [f"How do I reset the password of router number {index}?" for index in range(40)]
    assert gate.compare(questions).is_shifted
    assert gate.monitor(run_length=100).update(questions).alarm


def test_format_2_rejects_refits(tmp_path):
    for gate in load_released_gates("format_2_small", tmp_path):
        with pytest.raises(ValueError, match="Fit it again"):
            gate.update(BANKING)
        with pytest.raises(ValueError, match="Fit it again"):
            gate.check_training()


@pytest.mark.usefixtures("f32_precision")
def test_format_3_keeps_p_correct_and_tradeoff(tmp_path):
    expected = read_expected("format_3_labels_trust")
    for gate in load_released_gates("format_3_labels_trust", tmp_path):
        verdicts = gate.check(
            expected["inputs"], predictions=expected["predictions"], confidences=expected["confidences"]
        )
        assert gate.max_error == expected["max_error"]
        assert [verdict.p_correct for verdict in verdicts] == pytest.approx(expected["p_correct"], abs=1e-4)
        assert [verdict.abstain for verdict in verdicts] == expected["abstain"]
        tradeoff = gate.tradeoff()
        for column, values in expected["tradeoff"].items():
            np.testing.assert_allclose(tradeoff[column], values, atol=1e-6)


@pytest.mark.usefixtures("f32_precision")
def test_format_3_monitor_resumes_from_saved_state(tmp_path):
    saved = read_expected("format_3_labels_trust", "monitor.json")
    for gate in load_released_gates("format_3_labels_trust", tmp_path):
        monitor = gate.monitor(saved["run_length"])
        monitor.load_state_dict(saved["state"])
        assert asdict(monitor.status) == saved["state"]["status"]
        assert monitor.update([]).evidence == pytest.approx(saved["state"]["status"]["evidence"])
        status = monitor.update(saved["later_inputs"])
        assert status.seen == saved["later_status"]["seen"]
        assert status.alarm_at == saved["later_status"]["alarm_at"]


@pytest.mark.usefixtures("f32_precision")
def test_format_3_supports_update():
    gate = OODGate.from_pretrained(RELEASED_DIRECTORY / "format_3_long_texts")
    *added, held_out = (" ".join(np.random.default_rng(seed).choice(BANKING, 12)) for seed in range(31))
    assert gate.check([held_out])[0].is_ood
    assert not gate.update(added).check([held_out])[0].is_ood


@pytest.mark.shared_data
@pytest.mark.parametrize("version", [1, 2, 3])
def test_released_gate_on_public_data_keeps_verdicts(version):
    directory = SHARED_DATA_DIRECTORY / "gates" / f"format_{version}"
    texts, flags, p_values = zip(*json.loads((directory / "expected.json").read_text()), strict=True)
    verdicts = OODGate.from_pretrained(directory).check(texts)
    # The tolerance covers the encoder's precision, which depends on the processor.
    assert np.abs(np.subtract([verdict.p_value for verdict in verdicts], p_values)).mean() < 0.02
    assert np.mean([verdict.is_ood == flag for verdict, flag in zip(verdicts, flags, strict=True)]) >= 0.98


@pytest.mark.shared_data
def test_monitor_on_public_data_resumes_from_saved_state():
    directory = SHARED_DATA_DIRECTORY / "gates" / "format_3"
    state = json.loads((directory / "monitor.json").read_text())
    monitor = OODGate.from_pretrained(directory).monitor()
    monitor.load_state_dict(state)
    assert asdict(monitor.status) == state["status"]
    assert monitor.update(BANKING).seen == state["status"]["seen"] + len(BANKING)
