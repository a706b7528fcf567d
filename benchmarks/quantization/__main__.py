"""Measure the input range of each linear layer of the default encoders, and store it for int8 quantization.

The calibration inputs are `texts.txt` (model-written, in many styles and languages), the bundled samples, long
concatenations of both, and random tokens. They include no benchmark dataset. Saved gates depend on the stored ranges,
so an existing file is never overwritten.
"""

from pathlib import Path

import numpy as np
from safetensors.numpy import save_file

from benchmarks.provenance import REPOSITORY_ROOT
from ood_gate import encoders
from ood_gate.encoders.hub import locate_model
from ood_gate.encoders.openvino.bert_graph import FloatBertBuilder
from ood_gate.encoders.openvino.bert_model import BertModel, read_bert_model
from ood_gate.encoders.openvino.encoder import OpenVINOEncoder
from ood_gate.encoders.openvino.quantization import MAX_LEVEL, ActivationRange, get_ranges_path
from ood_gate.encoders.openvino.runtime import Node, openvino

# These values gave the highest cosine similarity to f32 on 130 validation rows of four datasets. Clipping costs far
# more accuracy than a coarse quantization step.
RANGE_MARGIN = 1.15  # multiplies the largest observed deviation from the mean
MIN_RELATIVE_RANGE = 1.1  # relative to the median channel; a rarely active channel's own range is unreliable
OUTLIER_NEURON_COUNT = 64
MAX_RELATIVE_WEIGHT_STEP = 0.35  # a layer gets an outlier branch only if that shrinks its weight step below this
GELU_MINIMUM = -0.17


class RecordingBertBuilder(FloatBertBuilder):
    """Builds the float graph, and records the input node of each linear layer."""

    layer_inputs: dict[str, Node]

    def _build_linear(self, x: Node, name: str) -> Node:
        self.layer_inputs[name] = x
        return super()._build_linear(x, name)

    def _build_qkv(self, x: Node, name: str) -> list[Node]:
        self.layer_inputs[name] = x
        return super()._build_qkv(x, name)


def build_calibration_windows(encoder: OpenVINOEncoder, vocabulary_size: int) -> list[list[int]]:
    """Return the token ids of each calibration input."""
    rng = np.random.default_rng(0)
    paths = [Path(__file__).with_name("texts.txt"), *sorted(REPOSITORY_ROOT.glob("tests/samples/*.txt"))]
    lines = [line for path in paths for line in path.read_text(encoding="utf-8").splitlines()]
    long_texts = [" ".join(rng.choice(lines, 14)) for _ in range(8)]
    text_windows = encoder.split_texts(["", *lines, *long_texts]).contents
    # Both ends of a vocabulary hold special and unused tokens.
    lengths = [1, 2, 3, 5, 8, 12, 20, 40] * 20
    return text_windows + [rng.integers(1000, vocabulary_size - 100, length).tolist() for length in lengths]


def record_activations(model: BertModel) -> dict[str, np.ndarray]:
    """Return the (tokens, channels) inputs of each linear layer on the calibration windows."""
    builder = RecordingBertBuilder(model.read_weights(), model.config)
    builder.layer_inputs = {}
    parameters = builder.build_graph().get_parameters()
    graph = openvino.Model(list(builder.layer_inputs.values()), parameters)
    compiled = openvino.Core().compile_model(graph, "CPU", {"INFERENCE_PRECISION_HINT": "f32"})
    encoder = OpenVINOEncoder(model, "f32")
    activations: dict[str, list[np.ndarray]] = {name: [] for name in builder.layer_inputs}
    for window in build_calibration_windows(encoder, model.tokenizer.get_vocab_size()):
        outputs = compiled(list(encoder._network.build_inputs([window])))
        for index, name in enumerate(activations):
            activations[name].append(outputs[index][: len(window) + 2])
    return {name: np.concatenate(chunks) for name, chunks in activations.items()}


def compute_range(activations: np.ndarray, follows_gelu: bool) -> ActivationRange:
    """Return the quantization range of each channel of the (tokens, channels) `activations`."""
    mean = activations.mean(axis=0)
    high = mean + RANGE_MARGIN * (activations.max(axis=0) - mean)
    low = GELU_MINIMUM if follows_gelu else mean + RANGE_MARGIN * (activations.min(axis=0) - mean)
    step = np.maximum(high - low, MIN_RELATIVE_RANGE * np.median(high - low)) / MAX_LEVEL
    if follows_gelu:  # most GELU outputs are near zero, so zero must be a quantization level
        return ActivationRange(np.floor(GELU_MINIMUM / step) * step, step, mean)
    return ActivationRange((low + high - MAX_LEVEL * step) / 2, step, mean)


def find_outlier_neurons(weight: np.ndarray, step: np.ndarray) -> np.ndarray | None:
    """Return the indices of the input channels that dominate `weight * step`, or None if none do."""
    scaled_weight = np.abs(weight * step)
    largest = np.argsort(-np.linalg.norm(scaled_weight, axis=0), kind="stable")[:OUTLIER_NEURON_COUNT]
    full_step = np.linalg.norm(scaled_weight.max(axis=1))
    reduced_step = np.linalg.norm(np.delete(scaled_weight, largest, axis=1).max(axis=1))
    return np.sort(largest).astype(np.int32) if reduced_step < MAX_RELATIVE_WEIGHT_STEP * full_step else None


def store_ranges(model_name: str) -> None:
    """Measure and save the activation ranges of `model_name`, unless its file exists."""
    model = read_bert_model(locate_model(model_name))
    assert model
    weights = model.read_weights()
    path = get_ranges_path(weights)
    if path.exists():
        print(f"{model_name}: {path.name} already exists")
        return
    arrays = {}
    for layer, activations in record_activations(model).items():
        follows_gelu = activations.shape[1] == model.config["intermediate_size"]
        layer_range = compute_range(activations, follows_gelu)
        arrays[layer] = np.stack([layer_range.low, layer_range.step, layer_range.mean]).astype(np.float32)
        neurons = find_outlier_neurons(weights[f"{layer}.weight"], layer_range.step) if follows_gelu else None
        if neurons is not None:
            arrays[f"{layer}.outliers"] = neurons
    path.parent.mkdir(exist_ok=True)
    save_file(arrays, path, metadata={"model": model_name})
    branch_count = sum(key.endswith(".outliers") for key in arrays)
    print(f"{model_name}: stored {path.name}, with {branch_count} outlier branches")


if __name__ == "__main__":
    store_ranges(encoders.ENGLISH)
    store_ranges(encoders.MULTILINGUAL)
