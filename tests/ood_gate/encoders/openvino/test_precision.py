import json
import os
from pathlib import Path

import pytest
from encoder_support import VARIED_TEXTS, compute_cosines, load_int8_encoder, requires_x86, run_script

from ood_gate import encoders
from ood_gate.encoders import ENGLISH
from ood_gate.encoders.config import EncoderConfig
from ood_gate.encoders.openvino.kernels import ConvolutionKernel, MatMulKernel, select_int8_kernel

CPUINFO_PATH = Path("/proc/cpuinfo")


@requires_x86
def test_int8_override_applies_only_to_new_gates(monkeypatch):
    monkeypatch.setenv("OODSIM_PRECISION", "int8")
    config = EncoderConfig.create(ENGLISH)
    assert config.to_json()["precision"] == "int8"
    assert config.load().precision == "int8"
    saved_in_float = config.to_json() | {"precision": "float", "prompts": {}, "revision": None}
    assert EncoderConfig.from_json(saved_in_float).load() is encoders.load(ENGLISH)
    assert encoders.load(ENGLISH).precision in ("f32", "bf16")


def test_invalid_precision_override_is_rejected(monkeypatch):
    monkeypatch.setenv("OODSIM_PRECISION", "fp16")
    with pytest.raises(RuntimeError, match="f32, bf16 or int8"):
        encoders.load(ENGLISH)


@requires_x86
def test_int8_gate_falls_back_to_float_if_int8_is_not_faster(monkeypatch):
    monkeypatch.setenv("OODSIM_PRECISION", "int8")
    saved = EncoderConfig.create(ENGLISH).to_json()
    monkeypatch.delenv("OODSIM_PRECISION")
    monkeypatch.setattr(select_int8_kernel(), "is_faster_than_float", lambda: False)
    assert saved["precision"] == "int8"
    assert EncoderConfig.from_json(saved).load() is encoders.load(ENGLISH)


@requires_x86
@pytest.mark.skipif(not CPUINFO_PATH.exists() or "ONEDNN_MAX_CPU_ISA" in os.environ, reason="reads the real CPU flags")
def test_kernel_and_default_precision_match_cpu_flags():
    flags = set(CPUINFO_PATH.read_text().split())
    assert type(select_int8_kernel()) is (MatMulKernel if flags & {"avx512bw", "avx_vnni"} else ConvolutionKernel)
    expects_int8 = bool(flags & {"avx512bw", "avx_vnni", "vaes"})
    assert (encoders.load(ENGLISH, precision="int8").precision == "int8") == expects_int8


@requires_x86
@pytest.mark.subprocess
@pytest.mark.parametrize("max_isa", ["AVX2", "AVX512_CORE"])
def test_int8_without_vnni_matches_native_int8(max_isa):
    if max_isa == "AVX512_CORE" and isinstance(select_int8_kernel(), ConvolutionKernel):
        pytest.skip("without AVX-512, this repeats the AVX2 case")
    script = f"""
import json, numpy as np
from ood_gate import encoders
from ood_gate.encoders.openvino.kernels import select_int8_kernel
encoder = encoders.load(encoders.ENGLISH, precision="int8")
texts = {VARIED_TEXTS}
vectors = encoder.embed(texts)
np.testing.assert_allclose([encoder.embed([text])[0] for text in texts], vectors, atol=1e-6)
print(json.dumps([encoder.precision, type(select_int8_kernel()).__name__, vectors.tolist()]))
"""
    output = run_script(script, ONEDNN_MAX_CPU_ISA=max_isa, OODSIM_PRECISION="int8").stdout
    precision, kernel_name, vectors = json.loads(output)
    assert precision == "int8"
    if max_isa == "AVX2":
        assert kernel_name == "ConvolutionKernel"
    cosines = compute_cosines(load_int8_encoder(ENGLISH).embed(VARIED_TEXTS), vectors)
    assert cosines.mean() > 0.999
    assert cosines.min() > 0.995
