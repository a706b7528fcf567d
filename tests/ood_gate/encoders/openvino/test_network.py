import numpy as np
import pytest
from encoder_support import load_int8_encoder, requires_x86, run_script
from support import FILMS

from ood_gate.encoders import ENGLISH
from ood_gate.encoders.openvino.runtime import GraphRunner


@requires_x86
def test_single_window_of_any_length_matches_batch():
    encoder = load_int8_encoder(ENGLISH)
    words = " ".join(FILMS).split()
    token_ids = encoder.split_texts([" ".join(words[:80])]).contents[0]
    windows = [token_ids[:length] for length in range(66)]  # Covers every static shape, and lengths beyond the last.
    single_vectors = np.concatenate([encoder.encode_windows([window]) for window in windows])
    np.testing.assert_allclose(single_vectors, encoder.encode_windows(windows), atol=1e-4)
    assert sorted(encoder._network._static_runners) == [12, 16, 24, 32, 48]


@requires_x86
def test_nothing_is_compiled_after_warm_up(monkeypatch):
    encoder = load_int8_encoder(ENGLISH)
    encoder.warm_up()
    monkeypatch.setattr(GraphRunner, "_compile_and_run_first", lambda *_: pytest.fail("A graph was compiled."))
    for window_count, length in [(1, 1), (1, 13), (1, 20), (1, 28), (1, 40), (1, 70), (3, 9), (16, 9)]:
        assert len(encoder.encode_windows([[2_000] * length] * window_count)) == window_count


@pytest.mark.subprocess
def test_pipelined_batches_match_single_texts_without_torch_or_telemetry():
    script = """
import sys, numpy as np
from ood_gate import encoders
texts = [f"row {index} " * (1 + index % 60) for index in range(99)]
encoder = encoders.load(encoders.ENGLISH, precision="int8")
vectors = encoder.embed(texts)
assert encoder._network._throughput_runner._pools_by_pid
np.testing.assert_allclose(vectors[::7], [encoder.embed([text])[0] for text in texts[::7]], atol=1e-6)
assert not {"torch", "openvino_telemetry", "transformers"} & set(sys.modules)
"""
    assert run_script(script, OMP_NUM_THREADS="2").stderr == ""
