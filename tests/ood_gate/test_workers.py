"""A gate in worker processes: `datasets.map`, Ray Data and a forked pool."""

import subprocess
import sys

import datasets
import pytest
from support import MESSAGES

pytestmark = [pytest.mark.subprocess, pytest.mark.no_embedding_cache]

_TIMEOUT_SECONDS = 240


def test_gate_runs_in_datasets_map_workers(film_gate):
    expected = [verdict.distance for verdict in film_gate.check(MESSAGES)]  # this starts the runtime before the fork
    mapped = datasets.Dataset.from_dict({"text": MESSAGES}).map(
        lambda batch: {"distance": [verdict.distance for verdict in film_gate.check(batch["text"])]},
        batched=True,
        batch_size=8,
        num_proc=2,
    )
    assert list(mapped["distance"]) == pytest.approx(expected, abs=1e-6)


@pytest.mark.packaging
def test_ray_worker_loads_the_encoder_once(saved_gate_directory):
    script = f"""
import os
import numpy as np
from ood_gate import OODGate
from ood_gate.encoders import loading
from ood_gate.engines.ray_cluster import connect_to_cluster, import_ray

class GateActor:
    def __init__(self, gate):
        self.gate = gate
    def __call__(self, batch):
        distances = [verdict.distance for verdict in self.gate.check(batch["text"])]
        load_count = loading._load_named_model.cache_info().misses
        return batch | {{"distance": distances, "load_count": [load_count] * len(distances)}}

os.environ.pop("RAY_ADDRESS", None)
ray = import_ray()
gate, texts = OODGate.from_pretrained({str(saved_gate_directory)!r}), {MESSAGES}
with connect_to_cluster(num_cpus=3):
    rows = ray.data.from_items([{{"text": text}} for text in texts]).map_batches(
        GateActor, fn_constructor_args=[gate], batch_size=5, compute=ray.data.ActorPoolStrategy(size=2)
    ).take_all()
distance_by_text = {{row["text"]: row["distance"] for row in rows}}
expected = [verdict.distance for verdict in gate.check(texts)]
np.testing.assert_allclose([distance_by_text[text] for text in texts], expected, atol=1e-6)
assert {{row["load_count"] for row in rows}} == {{2}}  # the static backend is tried first
"""
    subprocess.run([sys.executable, "-c", script], check=True, timeout=_TIMEOUT_SECONDS)


@pytest.mark.model
def test_forked_worker_without_cuda_falls_back_to_the_cpu(saved_gate_directory):
    """The GPU is a mock that works only in the parent process. The child gets torch's own CUDA error."""
    script = f"""
import multiprocessing, os
import numpy as np, sentence_transformers, torch
from ood_gate.gate import OODGate, get_state

parent_pid, init_cuda, create_ones = os.getpid(), torch.cuda.init, torch.ones
torch.ones = lambda *args, device=None, **kwargs: create_ones(*args, **kwargs)
torch.cuda.current_device = lambda: 0
torch.cuda.is_available = lambda: True
torch.cuda._is_in_bad_fork = lambda: os.getpid() != parent_pid
torch.cuda.init = lambda: None if os.getpid() == parent_pid else init_cuda()

class MockGPUModel(sentence_transformers.SentenceTransformer):
    def __init__(self, *args, device, **kwargs):
        assert device == "cuda:0"
        super().__init__(*args, device="cpu", **kwargs)
    def encode(self, *args, **kwargs):
        torch.cuda.init()
        return super().encode(*args, **kwargs)
sentence_transformers.SentenceTransformer = MockGPUModel

def check_messages(reload):
    gate = OODGate.from_pretrained({str(saved_gate_directory)!r}) if reload else parent_gate
    distances = [verdict.distance for verdict in gate.check({MESSAGES[:20]})]
    return type(get_state(gate).detector.featurizer.encoder.load()).__name__, distances

parent_gate = OODGate.from_pretrained({str(saved_gate_directory)!r})
backend, expected = check_messages(reload=False)
assert backend == "GenericEncoder"
with multiprocessing.get_context("fork").Pool(1) as pool:
    for backend, distances in pool.map(check_messages, [False, True]):
        assert backend == "OpenVINOEncoder"
        np.testing.assert_allclose(distances, expected, rtol=0.05)
"""
    subprocess.run([sys.executable, "-c", script], check=True, timeout=_TIMEOUT_SECONDS)
