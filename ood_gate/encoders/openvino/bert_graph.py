"""Build BERT (Devlin et al. 2019, arXiv:1810.04805) as an OpenVINO graph, directly from its weights.

The tokens of a batch are packed into one sequence, so that no linear layer processes padding. Only for attention are
they gathered into a grid, with one padded row for each window.
"""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from ood_gate.encoders.openvino.kernels import quantize_to_uint8, select_int8_kernel
from ood_gate.encoders.openvino.quantization import MAX_LEVEL, ActivationRange, ModelRanges, quantize_linear
from ood_gate.encoders.openvino.runtime import Graph, Node, openvino, ops

_PADDING_PENALTY = 1e4  # Subtracted from the attention scores of padding.


class GraphInputs(NamedTuple):
    """The inputs of the graph, in order."""

    embeddings: np.ndarray  # (tokens, hidden size): word embedding plus position embedding
    grid: np.ndarray  # (windows, columns): the index of the token in each cell
    query_grid: np.ndarray  # (windows, max length): `grid` without the columns that hold only padding
    cell_indices: np.ndarray  # (tokens,): each token's flat index in `query_grid`
    attention_mask: np.ndarray  # (windows, columns): 1 for a token, 0 for padding


class FloatBertBuilder:
    """Builds the graph from `GraphInputs` to the sum of each window's last hidden states, (windows, hidden size)."""

    def __init__(self, weights: Mapping[str, np.ndarray], config: Mapping[str, Any]) -> None:
        self._weights = weights
        self._config = config
        self._hidden_size = config["hidden_size"]
        self._head_count = config["num_attention_heads"]
        self._embeddings = ops.parameter([-1, self._hidden_size], np.float32)
        self._grid = ops.parameter([-1, -1], np.int32)
        self._query_grid = ops.parameter([-1, -1], np.int32)
        self._cell_indices = ops.parameter([-1], np.int32)
        self._attention_mask = ops.parameter([-1, -1], np.float32)
        penalties = ops.multiply(ops.subtract(self._attention_mask, np.float32(1)), np.float32(_PADDING_PENALTY))
        self._attention_bias = ops.unsqueeze(penalties, [1, 2])

    def build_graph(self) -> Graph:
        x = self._build_layer_norm(self._embeddings, "embeddings")
        for index in range(self._config["num_hidden_layers"]):
            layer = f"encoder.layer.{index}"
            context = self._build_attention(x, f"{layer}.attention.self")
            x = ops.add(x, self._build_linear(context, f"{layer}.attention.output.dense"))
            x = self._build_layer_norm(x, f"{layer}.attention.output")
            x = self._build_layer_norm(self._add_feed_forward(x, layer), f"{layer}.output")
        hidden_states = ops.multiply(ops.gather(x, self._grid, 0), ops.unsqueeze(self._attention_mask, [2]))
        parameters = [self._embeddings, self._grid, self._query_grid, self._cell_indices, self._attention_mask]
        return openvino.Model([ops.reduce_sum(hidden_states, [1])], parameters)

    def _build_attention(self, x: Node, name: str) -> Node:
        queries, keys, values = self._build_qkv(x, name)
        queries, keys = self._split_heads(queries, self._query_grid), self._split_heads(keys, self._grid)
        probabilities = ops.softmax(ops.add(ops.matmul(queries, keys, False, True), self._attention_bias), -1)
        context = ops.matmul(probabilities, self._split_heads(values, self._grid), False, False)
        context = ops.reshape(ops.transpose(context, [0, 2, 1, 3]), [-1, self._hidden_size], False)
        return ops.gather(context, self._cell_indices, 0)

    def _split_heads(self, x: Node, grid: Node) -> Node:
        """Convert from (tokens, hidden size) to (windows, heads, columns, head size)."""
        shape = [0, 0, self._head_count, self._hidden_size // self._head_count]
        return ops.transpose(ops.reshape(ops.gather(x, grid, 0), shape, True), [0, 2, 1, 3])

    def _build_qkv(self, x: Node, name: str) -> list[Node]:
        """Build the query, key and value projections."""
        return [_build_float_linear(x, weight, bias) for weight, bias in self._get_qkv_parameters(name)]

    def _get_qkv_parameters(self, name: str) -> list[tuple[np.ndarray, np.ndarray]]:
        """Return the three weights and biases, with the attention scale folded into those of the query."""
        scale = (self._hidden_size // self._head_count) ** -0.5
        (weight, bias), key, value = (self._get_parameters(f"{name}.{part}") for part in ("query", "key", "value"))
        return [(weight * scale, bias * scale), key, value]

    def _add_feed_forward(self, x: Node, layer: str) -> Node:
        hidden = ops.gelu(self._build_linear(x, f"{layer}.intermediate.dense"), "erf")
        return ops.add(x, self._build_linear(hidden, f"{layer}.output.dense"))

    def _build_linear(self, x: Node, name: str) -> Node:
        return _build_float_linear(x, *self._get_parameters(name))

    def _build_layer_norm(self, x: Node, name: str) -> Node:
        gain, bias = self._get_parameters(f"{name}.LayerNorm")
        standardized = ops.mvn(x, np.array([-1]), True, self._config["layer_norm_eps"], "inside_sqrt")
        return ops.add(ops.multiply(standardized, gain), bias)

    def _get_parameters(self, name: str) -> tuple[np.ndarray, np.ndarray]:
        return self._weights[f"{name}.weight"], self._weights[f"{name}.bias"]


class Int8BertBuilder(FloatBertBuilder):
    """Builds every linear layer in int8. Attention, residual connections and normalization stay in float."""

    def __init__(self, weights: Mapping[str, np.ndarray], config: Mapping[str, Any], ranges: ModelRanges) -> None:
        super().__init__(weights, config)
        self._ranges = ranges
        self._kernel = select_int8_kernel()

    def _build_linear(self, x: Node, name: str) -> Node:
        input_range = self._ranges[name]
        output = self._build_int8_linear(self._quantize_input(x, input_range), *self._get_parameters(name), input_range)
        return self._kernel.from_layout(output, self._hidden_size)

    def _build_qkv(self, x: Node, name: str) -> list[Node]:
        weights, biases = zip(*self._get_qkv_parameters(name), strict=True)
        input_range = self._ranges[name]
        levels = self._quantize_input(x, input_range)
        fused = self._build_int8_linear(levels, np.concatenate(weights), np.concatenate(biases), input_range)
        return ops.split(self._kernel.from_layout(fused, 3 * self._hidden_size), 1, 3).outputs()

    def _add_feed_forward(self, x: Node, layer: str) -> Node:
        """Compute the outlier neurons in a separate branch, so that their weights get separate scales."""
        up_name, down_name = f"{layer}.intermediate.dense", f"{layer}.output.dense"
        up_weight, up_bias = self._get_parameters(up_name)
        down_weight, down_bias = self._get_parameters(down_name)
        input_range = self._ranges[up_name]
        levels = self._quantize_input(x, input_range)

        def build_branch(neurons: np.ndarray, bias: np.ndarray) -> Node:
            hidden = ops.gelu(self._build_int8_linear(levels, up_weight[neurons], up_bias[neurons], input_range), "erf")
            hidden_range = self._ranges[down_name].take(neurons)
            # OpenVINO fuses this form of quantization into the kernel of the preceding product.
            low, high = map(self._kernel.broadcast_channels, (hidden_range.low, hidden_range.high))
            hidden_levels = quantize_to_uint8(hidden, low, high)
            output = self._build_int8_linear(hidden_levels, down_weight.take(neurons, 1), bias, hidden_range)
            return self._kernel.from_layout(output, self._hidden_size)

        outliers = self._ranges.get_outlier_channels(down_name)
        if len(outliers):
            x = ops.add(x, build_branch(outliers, np.zeros_like(down_bias)))
        return ops.add(x, build_branch(np.delete(np.arange(len(up_bias)), outliers), down_bias))

    def _quantize_input(self, x: Node, input_range: ActivationRange) -> Node:
        """Convert `x` to uint8 levels, in the kernel's layout."""
        scaled = ops.add(ops.multiply(x, 1 / input_range.step[None]), -input_range.low[None] / input_range.step)
        # The maximum changes no level. It stops OpenVINO from selecting its per-channel kernel, which is 8% slower.
        levels = quantize_to_uint8(ops.maximum(scaled, np.float32(-1)), np.float32(0), np.float32(MAX_LEVEL))
        return self._kernel.to_layout(levels, self._hidden_size)

    def _build_int8_linear(
        self, levels: Node, weight: np.ndarray, bias: np.ndarray, input_range: ActivationRange
    ) -> Node:
        layer = quantize_linear(weight, bias, input_range)
        product = self._kernel.build_product(levels, layer.weight, layer.scale)
        return ops.add(product, self._kernel.broadcast_channels(layer.bias))


def build_static_graph(graph: Graph, token_count: int, column_count: int) -> Graph:
    """Copy `graph` with static shapes for one window. The copy takes only `embeddings` and `attention_mask`."""
    static_graph = graph.clone()  # A clone shares the weights.
    parameters = GraphInputs(*static_graph.get_parameters())._asdict()
    indices = np.arange(token_count, dtype=np.int32)
    grid = np.pad(indices, (0, column_count - token_count))[None]
    for name, value in {"grid": grid, "query_grid": indices[None], "cell_indices": indices}.items():
        parameters[name].output(0).replace(ops.constant(value).output(0))
        static_graph.remove_parameter(parameters[name])
    hidden_size = parameters["embeddings"].partial_shape[1].get_length()
    static_graph.reshape({0: [token_count, hidden_size], 1: [1, column_count]})
    return static_graph


def _build_float_linear(x: Node, weight: np.ndarray, bias: np.ndarray) -> Node:
    return ops.add(ops.matmul(x, weight, False, True), bias[None])
