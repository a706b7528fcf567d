"""A directory always holds one complete gate, and corruption is detected."""

import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from support import make_normal_vectors

from ood_gate import OODGate

INPUTS = make_normal_vectors(3)


@pytest.fixture(scope="module")
def gates():
    return [OODGate().fit(make_normal_vectors(40, seed=seed)) for seed in range(3)]


def check_saved_gate(directory):
    return OODGate.from_pretrained(directory).check(INPUTS)


def list_suffixes(directory):
    return sorted(path.suffix for path in directory.iterdir())


def test_saved_gate_consists_of_manifest_and_arrays(saved_gate_directory):
    assert list_suffixes(saved_gate_directory) == [".json", ".safetensors"]


def test_interrupted_save_keeps_previous_gate(gates, tmp_path, monkeypatch):
    replace_path = Path.replace

    def fail_on_manifest(path, target):
        if target.suffix == ".json":
            raise InterruptedError
        return replace_path(path, target)

    gates[0].save_pretrained(tmp_path)
    with monkeypatch.context() as patch, pytest.raises(InterruptedError):
        patch.setattr(Path, "replace", fail_on_manifest)
        gates[1].save_pretrained(tmp_path)
    assert check_saved_gate(tmp_path) == gates[0].check(INPUTS)

    gates[1].save_pretrained(tmp_path)
    assert check_saved_gate(tmp_path) == gates[1].check(INPUTS)
    assert list_suffixes(tmp_path) == [".json", ".safetensors"]


def test_load_retries_when_save_replaces_arrays(gates, tmp_path, monkeypatch):
    read_bytes, pending_gates = Path.read_bytes, [gates[1]]

    def save_before_reading_arrays(path):
        if path.suffix == ".safetensors" and pending_gates:
            pending_gates.pop().save_pretrained(tmp_path)
        return read_bytes(path)

    gates[0].save_pretrained(tmp_path)
    monkeypatch.setattr(Path, "read_bytes", save_before_reading_arrays)
    assert check_saved_gate(tmp_path) == gates[1].check(INPUTS)


def test_loads_during_concurrent_saves_get_a_complete_gate(gates, tmp_path):
    expected = [gate.check(INPUTS) for gate in gates]
    loads_finished, started = threading.Event(), threading.Barrier(len(gates) + 1, timeout=60)

    def save_repeatedly(gate):
        started.wait()
        gate.save_pretrained(tmp_path)
        while not loads_finished.is_set():
            gate.save_pretrained(tmp_path)

    gates[0].save_pretrained(tmp_path)
    with ThreadPoolExecutor(len(gates)) as executor:
        futures = [executor.submit(save_repeatedly, gate) for gate in gates]
        try:
            started.wait()
            for _ in range(50):
                assert check_saved_gate(tmp_path) in expected
        finally:
            loads_finished.set()
    for future in futures:
        future.result()
    assert check_saved_gate(tmp_path) in expected
    assert list_suffixes(tmp_path) == [".json", ".safetensors"]


@pytest.mark.parametrize(
    ("pattern", "corrupt", "message"),
    [
        ("*.json", lambda content: content[:50], "damaged: gate.json"),
        ("*.json", lambda content: b"[]", "damaged: gate.json"),
        ("*.json", lambda content: content.replace(b"0.05", b"0.5", 1), "damaged: gate.json"),
        ("*.json", lambda content: content.replace(b'version": 4', b'version": 99'), "version 99.*Upgrade"),
        ("*.safetensors", lambda content: content[:-1] + bytes([content[-1] ^ 1]), "damaged: gate-"),
    ],
)
def test_corrupt_or_newer_gate_is_rejected(gates, tmp_path, pattern, corrupt, message):
    gates[0].save_pretrained(tmp_path)
    (path,) = tmp_path.glob(pattern)
    path.write_bytes(corrupt(path.read_bytes()))
    with pytest.raises(ValueError, match=message):
        OODGate.from_pretrained(tmp_path)


def test_directory_without_gate_is_rejected(tmp_path):
    with pytest.raises(FileNotFoundError, match=r"no gate\.json"):
        OODGate.from_pretrained(tmp_path)


def test_new_gate_has_default_file_mode(gates, tmp_path):
    directory, reference_file = tmp_path / "gate", tmp_path / "reference"
    reference_file.touch()
    gates[0].save_pretrained(directory)
    assert {path.stat().st_mode for path in directory.iterdir()} == {reference_file.stat().st_mode}


def test_save_keeps_file_mode_of_replaced_gate(gates, tmp_path):
    gates[0].save_pretrained(tmp_path)
    (tmp_path / "gate.json").chmod(0o600)
    gates[0].save_pretrained(tmp_path)
    assert {path.stat().st_mode & 0o777 for path in tmp_path.iterdir()} == {0o600}
