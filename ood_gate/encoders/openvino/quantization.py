"""Static int8 quantization of the linear layers of the default encoders.

A layer y = W x + b, with W of shape (outputs, inputs), is computed in integers:

    q = clip(round((x - low) / step), 0, 255)      `low` and `step` are (inputs,)
    V = round(W diag(step) / scale)                `scale` is (outputs, 1), the minimum that keeps |V| <= 127
    y = scale * (V q) + b + W mean - scale * V (mean - low) / step

Each input channel has its own step, which is folded into the weights (SmoothQuant: Xiao et al. 2023, arXiv:2211.10438).
The last terms make the layer exact at the mean input (bias correction: Nagel et al. 2019, arXiv:1906.04721).

Without VNNI, a processor adds each pair of adjacent products in 16 bits. The sum of each pair of adjacent weights is
therefore bounded by 128 too, which prevents overflow: 255 x 128 < 2^15. That costs about a quarter of a bit.

The activation ranges are measured once, by `python -m benchmarks.quantization`, and ship with the package. So no user
data is needed for calibration, no text affects another's embedding, and V is the same on every machine.
"""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from safetensors.numpy import load_file

MAX_LEVEL = 255

_RANGES_DIRECTORY = Path(__file__).with_name("ranges")


@dataclass(frozen=True)
class ActivationRange:
    """The range and the mean of one layer's input channels. Each array has shape (inputs,)."""

    low: np.ndarray
    step: np.ndarray
    mean: np.ndarray

    @property
    def high(self) -> np.ndarray:
        return self.low + MAX_LEVEL * self.step

    def take(self, channels: np.ndarray) -> ActivationRange:
        return ActivationRange(self.low[channels], self.step[channels], self.mean[channels])


@dataclass(frozen=True)
class Int8Linear:
    weight: np.ndarray  # (outputs, inputs), int8
    scale: np.ndarray  # (outputs, 1)
    bias: np.ndarray  # (outputs,)


@dataclass(frozen=True)
class ModelRanges:
    """The activation ranges of one model's linear layers, by layer name."""

    arrays: Mapping[str, np.ndarray]

    @classmethod
    def load_bundled(cls, weights: Mapping[str, np.ndarray]) -> ModelRanges | None:
        """Return the ranges that ship with the package for the model with `weights`, if any."""
        path = get_ranges_path(weights)
        return cls(load_file(path)) if path.exists() else None

    def __getitem__(self, layer: str) -> ActivationRange:
        return ActivationRange(*self.arrays[layer])

    def get_outlier_channels(self, layer: str) -> np.ndarray:
        """Return the channels whose large activations would leave too few levels for the other channels' weights."""
        return self.arrays.get(f"{layer}.outliers", np.zeros(0, np.int32))


def get_ranges_path(weights: Mapping[str, np.ndarray]) -> Path:
    """Name the file by a hash of a slice of every tensor, which a copy of a model shares and a fine-tune does not."""
    digest = hashlib.sha256()
    for name in sorted(weights):
        if name.startswith("encoder.") or name.endswith("embeddings.weight"):
            digest.update(weights[name].ravel()[:1024].tobytes())
    return _RANGES_DIRECTORY / f"{digest.hexdigest()[:16]}.safetensors"


def quantize_linear(weight: np.ndarray, bias: np.ndarray, input_range: ActivationRange) -> Int8Linear:
    """Quantize the layer with `weight` of shape (outputs, inputs) and `bias` of shape (outputs,)."""
    smoothed = weight * input_range.step
    pair_sums = smoothed[:, 0::2] + smoothed[:, 1::2]
    max_magnitudes = np.maximum(np.abs(smoothed).max(axis=1), np.abs(pair_sums).max(axis=1))
    scale = max_magnitudes[:, None] / np.float32(127)
    rounded = np.rint(smoothed / scale)
    # Sum with NumPy in float64, and not with BLAS, whose summation order depends on the processor.
    exact_mean_output = (weight * input_range.mean).sum(axis=1, dtype=np.float64)
    mean_level = (input_range.mean - input_range.low) / input_range.step
    quantized_mean_output = scale[:, 0] * (rounded * mean_level).sum(axis=1, dtype=np.float64)
    corrected_bias = bias + exact_mean_output - quantized_mean_output
    return Int8Linear(rounded.astype(np.int8, order="C"), scale, corrected_bias.astype(np.float32))
