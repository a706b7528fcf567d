"""Select the OpenVINO backend's precision from the processor's features and `OODSIM_PRECISION`."""

import os
from functools import cache

from ood_gate.encoders.openvino.kernels import select_int8_kernel
from ood_gate.encoders.openvino.runtime import IS_X86, openvino
from ood_gate.encoders.precision import get_precision_override

_ISAS_WITHOUT_BF16 = {"SSE41", "AVX", "AVX2", "AVX2_VNNI", "AVX2_VNNI_2", "AVX512_CORE", "AVX512_CORE_VNNI"}


def choose_precision(requested_precision: str) -> str:
    """Return "int8", "bf16" or "f32" for a `requested_precision` of "int8" or "float".

    "float", which the metrics and gates fitted in float request, never gives int8, whatever `OODSIM_PRECISION` is.
    """
    override = get_precision_override()
    if requested_precision != "int8" or override in ("f32", "bf16"):
        return choose_float_precision()
    if override == "int8" and not IS_X86:
        raise RuntimeError("OODSIM_PRECISION is int8, which needs an x86 processor. Leave it unset.")
    use_int8 = override == "int8" or (IS_X86 and select_int8_kernel().is_faster_than_float())
    return "int8" if use_int8 else choose_float_precision()


def choose_float_precision() -> str:
    """Return "bf16" if it is native, and otherwise "f32". Arm's default, f16, can overflow."""
    return "bf16" if get_precision_override() != "f32" and _has_bf16() else "f32"


@cache
def _has_bf16() -> bool:
    # OpenVINO reports bf16 even if the ISA limit excludes it, and then fails to compile.
    max_isa = os.environ.get("ONEDNN_MAX_CPU_ISA") or os.environ.get("DNNL_MAX_CPU_ISA", "")
    if not IS_X86 or max_isa.upper() in _ISAS_WITHOUT_BF16:
        return False
    return "BF16" in openvino.Core().get_property("CPU", "OPTIMIZATION_CAPABILITIES")
