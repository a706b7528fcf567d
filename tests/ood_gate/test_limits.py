"""Input over a limit is rejected, in a process that lacks the memory and CPU time to process it."""

import gzip
import os
import resource
import subprocess
import sys

import pytest

_MAX_CPU_SECONDS = 60


def run_limited_python(max_gigabytes, *arguments):
    def set_limits():
        resource.setrlimit(resource.RLIMIT_DATA, (max_gigabytes * 10**9,) * 2)
        resource.setrlimit(resource.RLIMIT_CPU, (_MAX_CPU_SECONDS,) * 2)

    environment = os.environ | {"OMP_NUM_THREADS": "1"}  # each thread's buffers would count against the limit
    command = [sys.executable, *map(str, arguments)]
    return subprocess.run(command, env=environment, preexec_fn=set_limits, capture_output=True, text=True)


@pytest.mark.subprocess
def test_library_rejects_oversized_inputs(saved_gate_directory):
    script = f"""
import evaluate, numpy as np, pytest
from ood_gate import OODGate
cosine = evaluate.load("oodsim/cosine")
gate = OODGate.from_pretrained({str(saved_gate_directory)!r})
long_text = "word " * 50_000_000
texts = [f"text number {{i}} " * 20 for i in range(60_000)]
for call, message in [
    (lambda: gate.check(["fine", long_text]), "Row 1 .* the limit is 1,000,000"),
    (lambda: gate.explain(long_text), "the limit is 1,000,000"),
    (lambda: OODGate().fit([*texts, long_text]), "the limit is 1,000,000"),
    (lambda: OODGate().fit(np.ones((100, 100_000))), "the limit is 8,192"),
    (lambda: cosine.compute(references=[long_text], predictions=texts), "the limit is 1,000,000"),
    (lambda: cosine.compute(references=texts, predictions=texts, permutations=10**9), "0 to 100,000"),
]:
    with pytest.raises(ValueError, match=message):
        call()
"""
    process = run_limited_python(4, "-c", script)
    assert process.returncode == 0, process.stderr


@pytest.mark.packaging
def test_check_rejects_text_of_three_gigabytes(saved_gate_directory, tmp_path):
    """A JSON object has the highest limit. io/test_errors.py covers every format with a small limit."""
    path = tmp_path / "a.json.gz"
    path.write_bytes(gzip.compress(b'{"data": [{"text": "') + gzip.compress(b"word " * 2_000_000) * 300)
    process = run_limited_python(2, "-m", "ood_gate", "check", saved_gate_directory, path)
    assert process.returncode == 2, process.stderr
    assert "is longer than 256,000,000 characters" in process.stderr
    assert "Traceback" not in process.stderr
