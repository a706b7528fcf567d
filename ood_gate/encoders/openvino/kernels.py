"""The product of uint8 activations and int8 weights, as the operation that OpenVINO runs fastest on this processor."""

from functools import cache
from pathlib import Path

import numpy as np

from ood_gate.encoders.openvino.runtime import Graph, Node, openvino, ops

_TO_CHANNELS_FIRST, _TO_CHANNELS_LAST = [0, 3, 1, 2], [0, 2, 3, 1]


class MatMulKernel:
    """For AVX-512 or VNNI. Its layout is (tokens, channels), as in the rest of the graph."""

    parallelizes_short_texts = False  # On Zen 5, these products finish before a second core can contribute.

    def is_faster_than_float(self) -> bool:
        return True

    def to_layout(self, x: Node, channel_count: int) -> Node:
        """Convert from (tokens, channels) to the layout of `build_product`."""
        return x

    def from_layout(self, x: Node, channel_count: int) -> Node:
        """Invert `to_layout`."""
        return x

    def broadcast_channels(self, values: np.ndarray) -> np.ndarray:
        """Reshape `values` from (channels,) so that they broadcast over the layout."""
        return values[None]

    def build_product(self, levels: Node, weight: np.ndarray, scale: np.ndarray) -> Node:
        """Build `levels @ (scale * weight).T`."""
        return ops.matmul(levels, _dequantize_weight(weight, scale), False, True)

    def optimize_dynamic_graph(self, graph: Graph) -> Graph:
        """Return an equivalent of `graph` that is faster under dynamic shapes."""
        return graph


class ConvolutionKernel(MatMulKernel):
    """For AVX2, where an int8 matrix product is as slow as a float one, and a 1 x 1 convolution up to twice as fast.

    Its layout is one image whose pixels are the tokens: (1, channels, 1, tokens).
    """

    parallelizes_short_texts = True  # On Zen 3, a second core saves a sixth to a third of the time.

    def is_faster_than_float(self) -> bool:
        """Test for VAES as a proxy for two integer multipliers per core. AMD introduced both with Zen 3."""
        return _has_vaes()

    def to_layout(self, x: Node, channel_count: int) -> Node:
        return ops.transpose(ops.reshape(x, [1, 1, -1, channel_count], False), _TO_CHANNELS_FIRST)

    def from_layout(self, x: Node, channel_count: int) -> Node:
        return ops.reshape(ops.transpose(x, _TO_CHANNELS_LAST), [-1, channel_count], False)

    def broadcast_channels(self, values: np.ndarray) -> np.ndarray:
        return values[None, :, None, None]

    def build_product(self, levels: Node, weight: np.ndarray, scale: np.ndarray) -> Node:
        filters = _dequantize_weight(weight[:, :, None, None], scale[:, :, None, None])
        return ops.convolution(levels, filters, strides=[1, 1], pads_begin=[0, 0], pads_end=[0, 0], dilations=[1, 1])

    def optimize_dynamic_graph(self, graph: Graph) -> Graph:
        """Rewrite `from_layout` with the only transposition that OpenVINO vectorizes, `_TO_CHANNELS_FIRST`.

        OpenVINO removes `_TO_CHANNELS_LAST` under static shapes, but runs it as a scalar copy under dynamic ones.
        """
        graph = graph.clone()  # A clone shares the weights.
        for node in graph.get_ops():
            if node.get_type_name() == "Transpose" and node.input_value(1).node.data.tolist() == _TO_CHANNELS_LAST:
                image = node.input_value(0)
                matrix = ops.reshape(image, [1, 1, image.partial_shape[1].get_length(), -1], False)
                node.output(0).replace(ops.transpose(matrix, _TO_CHANNELS_FIRST).output(0))
        return graph


@cache
def select_int8_kernel() -> MatMulKernel:
    """Compile a small matrix product, and select `MatMulKernel` if OpenVINO runs it with oneDNN's fast `brgemm`."""
    size = 64
    x = ops.parameter([size, size], np.float32)
    levels = quantize_to_uint8(x, np.float32(0), np.float32(1))
    product = MatMulKernel().build_product(levels, np.ones((size, size), np.int8), np.full((size, 1), 0.5, np.float32))
    settings = {"INFERENCE_PRECISION_HINT": "f32", "INFERENCE_NUM_THREADS": 1}
    compiled = openvino.Core().compile_model(openvino.Model([product], [x]), "CPU", settings)
    primitives = [node.get_rt_info()["primitiveType"].astype(str) for node in compiled.get_runtime_model().get_ops()]
    return MatMulKernel() if any(primitive.startswith("brgemm") for primitive in primitives) else ConvolutionKernel()


def quantize_to_uint8(x: Node, low: np.ndarray | np.float32, high: np.ndarray | np.float32) -> Node:
    """Map `x` linearly to integers, from 0 at `low` to 255 at `high`."""
    return ops.fake_quantize(x, low, high, np.float32(0), np.float32(255), 256)


@cache
def _has_vaes() -> bool:
    cpuinfo_path = Path("/proc/cpuinfo")
    return cpuinfo_path.exists() and "vaes" in cpuinfo_path.read_text().split()


def _dequantize_weight(weight: np.ndarray, scale: np.ndarray) -> Node:
    return ops.multiply(ops.convert(ops.constant(weight), np.float32), scale)
