"""Device selection, with a mock of two GPUs whose tensors and models are on the CPU."""

import contextlib
import sys
from types import SimpleNamespace

import numpy as np
import pytest
from support import FILMS, MESSAGES

from ood_gate import OODGate, encoders
from ood_gate.cli import main
from ood_gate.encoders import devices, loading
from ood_gate.gate import get_state

pytestmark = pytest.mark.model


@pytest.fixture(autouse=True)
def clear_device_cache():
    devices._resolve_device.cache_clear()
    yield
    devices._resolve_device.cache_clear()


@pytest.fixture
def mock_gpus(monkeypatch):
    import sentence_transformers
    import torch

    gpus = SimpleNamespace(has_kernels=True, has_native_bf16=True, model_devices=[], batch_sizes=[])
    create_ones = torch.ones

    def create_ones_on_cpu(*args, device=None, **kwargs):
        if str(device).startswith("cuda") and not gpus.has_kernels:
            raise RuntimeError("CUDA error: no kernel image is available for execution on the device")
        return create_ones(*args, **kwargs)

    class MockGPUModel(sentence_transformers.SentenceTransformer):
        def __init__(self, *args, device, **kwargs):
            gpus.model_devices.append(device)
            super().__init__(*args, device="cpu", **kwargs)

        def encode(self, *args, batch_size, **kwargs):
            gpus.batch_sizes.append(batch_size)
            return super().encode(*args, **kwargs)

    monkeypatch.setattr(torch, "ones", create_ones_on_cpu)
    monkeypatch.setattr(sentence_transformers, "SentenceTransformer", MockGPUModel)
    monkeypatch.setattr(loading, "_load_named_model", loading._load_named_model.__wrapped__)
    monkeypatch.setattr(devices, "import_optional", lambda *_: torch)
    functions = {
        "is_available": lambda: True,
        "init": lambda: None,
        "device_count": lambda: 2,
        "current_device": lambda: 0,
        "device": lambda name: contextlib.nullcontext(),
        "is_bf16_supported": lambda including_emulation=True: including_emulation or gpus.has_native_bf16,
    }
    for name, function in functions.items():
        monkeypatch.setattr(torch.cuda, name, function)
    monkeypatch.setenv("PATH", "")  # no nvidia-smi
    return gpus


@pytest.mark.parametrize(
    ("requested", "local_rank", "expected"),
    [
        (None, "", "cuda:0"),
        (None, "1", "cuda:1"),
        ("cuda", "1", "cuda:1"),
        ("CUDA", "2", "cuda:0"),
        ("cuda:0", "1", "cuda:0"),
        (1, "", "cuda:1"),
        (-1, "", "cpu"),
    ],
)
def test_bare_cuda_follows_the_local_rank(mock_gpus, monkeypatch, requested, local_rank, expected):
    monkeypatch.setenv("LOCAL_RANK", local_rank)
    assert devices.resolve_device(devices.parse_device(requested)) == expected


def test_machine_without_a_driver_does_not_import_torch(monkeypatch):
    monkeypatch.delitem(sys.modules, "torch", raising=False)
    monkeypatch.setattr(devices, "_DRIVER_LIBRARY", "libabsent.so")
    assert devices.resolve_device(None) is None
    assert "torch" not in sys.modules


def test_gpu_without_kernels_falls_back_unless_it_was_requested(mock_gpus):
    mock_gpus.has_kernels = False
    with pytest.warns(UserWarning, match="runs on the CPU.*no kernel image"):
        assert type(encoders.load(encoders.ENGLISH)).__name__ == "OpenVINOEncoder"
    with pytest.raises(ValueError, match=r"`device='cuda'` cannot be used.*no kernel image"):
        encoders.load(encoders.ENGLISH, device="cuda")


@pytest.mark.parametrize(
    ("model_type", "has_native_bf16", "expected"),
    [("bert", False, "float16"), ("t5", True, "bfloat16"), ("t5", False, "float32")],
)
def test_half_precision_avoids_overflow_and_emulation(mock_gpus, model_type, has_native_bf16, expected):
    mock_gpus.has_native_bf16 = has_native_bf16
    assert str(devices.choose_cuda_dtype("cuda:0", model_type)) == f"torch.{expected}"


def test_gate_on_a_gpu_runs_in_half_precision_with_the_same_distances(mock_gpus, film_gate, saved_gate_directory):
    gate = OODGate.from_pretrained(saved_gate_directory, device="cuda:1")
    encoder = get_state(gate).detector.featurizer.encoder.load()
    assert (mock_gpus.model_devices, encoder.precision) == (["cuda:1"], "f16")
    actual, expected = ([verdict.distance for verdict in each.check(MESSAGES[:6])] for each in (gate, film_gate))
    np.testing.assert_allclose(actual, expected, rtol=0.05)

    encoder.embed(["A short text."])
    encoder.embed([" ".join(FILMS[:8])])
    assert mock_gpus.batch_sizes[-2] > 1000
    assert mock_gpus.batch_sizes[-1] * encoder.window_size == 32_768


def test_cpu_device_leaves_the_gpu_unused(mock_gpus):
    gate = OODGate(device="cpu").fit(FILMS[:40])
    assert type(get_state(gate).detector.featurizer.encoder.load()).__name__ == "OpenVINOEncoder"
    assert mock_gpus.model_devices == []


@pytest.mark.parametrize(
    "arguments",
    ["fit a.txt -o gate", "compare a.txt b.txt", "matrix a.txt b.txt", "select a.txt b.txt --count 2 -o c.csv"],
)
def test_commands_reject_an_unknown_device(arguments, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "a.txt").write_text("\n".join(FILMS))
    (tmp_path / "b.txt").write_text("\n".join(MESSAGES))
    assert main([*arguments.split(), "--device", "gpu"]) == 2
    assert "--device gpu cannot be used. Pass --device cpu" in capsys.readouterr().err
