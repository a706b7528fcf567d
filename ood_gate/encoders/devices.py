"""Select the device of a transformer, per process: a child that is forked after CUDA was initialized cannot use it."""

import ctypes
import os
import sys
import warnings
from functools import cache
from importlib.util import find_spec
from typing import Any

from ood_gate.encoders.precision import get_precision_override
from ood_gate.exceptions import Parameter, ParameterError, ParameterTypeError
from ood_gate.utils.imports import import_optional

CPU = "cpu"
_DRIVER_LIBRARY = "nvcuda.dll" if os.name == "nt" else "libcuda.so.1"
_FLOAT16_MODEL_TYPES = ("bert", "distilbert", "mpnet", "roberta", "xlm-roberta")  # others, such as T5, can overflow


def parse_device(device: object) -> str | None:
    """Convert the argument `device`, a name, a `torch.device` or a GPU's index, to a name. None selects one."""
    if device is None or device == "auto":
        return None
    if isinstance(device, int) and not isinstance(device, bool):
        return CPU if device < 0 else f"cuda:{device}"  # as in a transformers pipeline
    if isinstance(device, str) or hasattr(device, "type"):
        return str(device).strip().lower().replace("cpu:0", CPU)
    raise ParameterTypeError(t"{Parameter('device')} is {device!r}. Pass a name such as 'cpu', 'cuda' or 'cuda:1'.")


def resolve_device(requested: str | None) -> str | None:
    """Return the device that `requested` denotes in this process, or raise `ParameterError` if it is not usable.

    For None, return a CUDA device, or "cpu" if there is a GPU that torch cannot use, or else None.
    """
    return CPU if requested == CPU else _resolve_device(requested, os.environ.get("LOCAL_RANK", ""), os.getpid())


def is_accelerator(device: str | None) -> bool:
    return device not in (None, CPU)


def choose_cuda_dtype(device: str, model_type: str) -> Any:
    """Return the fastest dtype on the CUDA `device` that does not overflow in a transformer of `model_type`."""
    import torch

    if get_precision_override() == "f32":
        return torch.float32
    if model_type in _FLOAT16_MODEL_TYPES:
        return torch.float16
    with torch.cuda.device(device):
        return torch.bfloat16 if torch.cuda.is_bf16_supported(including_emulation=False) else torch.float32


@cache
def _resolve_device(requested: str | None, local_rank: str, process_id: int) -> str | None:
    if requested is None and not _has_cuda():
        return None
    torch = import_optional("torch", "torch")
    try:
        device = requested or "cuda"
        if device == "cuda":
            torch.cuda.init()
            index = int(local_rank) % torch.cuda.device_count() if local_rank.isdecimal() else None
            device = f"cuda:{torch.cuda.current_device() if index is None else index}"
        torch.ones(1, device=device).add(1).item()  # fails if torch has no kernels for this GPU
    except (RuntimeError, AssertionError, ImportError) as error:  # torch raises each, depending on its build
        cause = str(error).strip().partition("\n")[0]
        if requested is not None:
            raise ParameterError(
                t"{Parameter('device', requested)} cannot be used. Pass {Parameter('device', CPU)}, or a device that "
                t"this build of torch supports. Cause: {cause}"
            ) from error
        warnings.warn(f"The encoder runs on the CPU, because torch cannot use the GPU: {cause}", stacklevel=1)
        return CPU
    return device


def _has_cuda() -> bool:
    if not find_spec("sentence_transformers"):
        return False
    if not sys.modules.get("torch"):  # importing it takes seconds, so look for the driver first
        try:
            ctypes.CDLL(_DRIVER_LIBRARY)
        except OSError:
            return False
    import torch

    return torch.cuda.is_available()
