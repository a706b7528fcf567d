"""Run the BERT graph on windows of token ids: form the batches, and select the compiled model for each."""

from collections.abc import Mapping
from functools import partial
from itertools import chain

import numpy as np

from ood_gate.encoders.openvino.bert_graph import FloatBertBuilder, GraphInputs, Int8BertBuilder, build_static_graph
from ood_gate.encoders.openvino.bert_model import BertModel
from ood_gate.encoders.openvino.kernels import select_int8_kernel
from ood_gate.encoders.openvino.precision import choose_float_precision
from ood_gate.encoders.openvino.quantization import ModelRanges
from ood_gate.encoders.openvino.runtime import GraphRunner
from ood_gate.utils.fork_safety import delay_fork
from ood_gate.utils.parallel import get_core_count

SPECIAL_TOKEN_COUNT = 2  # One at each end of a window.
MAX_UNSPLIT_TOKENS = 128  # Up to this many tokens are not distributed over the cores.

_MAX_BATCH_TOKENS = 768  # The activations of such a batch fit in the processor's cache.
_MIN_THROUGHPUT_TOKENS = 4_000  # Encoding this many takes about as long as compiling the graph again.
_SIMD_WIDTH = 16  # Attention is fastest on whole vector registers, and its sums are then independent of the batch.
# Padding is at most a third of each length. Beyond the last, a second core gains more than a static shape does.
_STATIC_LENGTHS = (12, 16, 24, 32, 48)
_MAX_STATIC_WINDOWS = 3  # up to this many run faster one by one than as a batch


class BertNetwork:
    """Maps windows of token ids to the sums of their last hidden states.

    The graph is compiled on demand in up to three configurations: for latency, with up to four cores on each batch;
    for throughput, with one core on each batch; and with static shapes, for a few short windows.

    Attributes:
        precision: The requested precision, or a float precision if the model has no int8 ranges.
        stream_count: The number of batches that the latency configuration runs concurrently.
    """

    def __init__(self, model: BertModel, precision: str, tuned_weights: Mapping[str, np.ndarray]) -> None:
        weights = model.read_weights()
        self._start_token_id, self._end_token_id = model.tokenizer.encode("").ids
        self._word_embeddings = weights["embeddings.word_embeddings.weight"]
        first_segment_embedding = weights["embeddings.token_type_embeddings.weight"][0]
        self._position_embeddings = weights["embeddings.position_embeddings.weight"] + first_segment_embedding

        ranges = ModelRanges.load_bundled(weights) if precision == "int8" else None
        # Fine-tuning moves the activations little, so the pretrained model's ranges still hold them.
        weights |= {name: array.astype(np.float32) for name, array in tuned_weights.items()}
        float_precision = choose_float_precision() if precision == "int8" else precision
        self.precision = "int8" if ranges else float_precision
        builder = Int8BertBuilder(weights, model.config, ranges) if ranges else FloatBertBuilder(weights, model.config)
        self._graph = builder.build_graph()

        core_count = get_core_count()
        self.stream_count = max(1, core_count // 4)
        self._create_runner = partial(GraphRunner, float_precision=float_precision, is_int8=bool(ranges))
        dynamic_graph = select_int8_kernel().optimize_dynamic_graph(self._graph) if ranges else self._graph
        self._latency_runner = self._create_runner(dynamic_graph, core_count, self.stream_count)
        self._throughput_runner = self._create_runner(dynamic_graph, core_count, stream_count=core_count)
        self._static_runners: dict[int, GraphRunner] = {}
        self._batched_token_count = 0

    def run_windows(self, windows: list[list[int]]) -> np.ndarray:
        """Return the sum of each window's last hidden states, with shape (windows, hidden size)."""
        # Each static runner holds its own copy of the weights, which is small only in int8.
        is_short = max(map(len, windows)) + SPECIAL_TOKEN_COUNT <= _STATIC_LENGTHS[-1]
        if self.precision == "int8" and is_short and len(windows) <= _MAX_STATIC_WINDOWS:
            return np.concatenate([self._run_with_static_shape(window) for window in windows])
        if len(windows) > 1:
            return self._run_in_batches(windows)
        return self._latency_runner.run_batches([self.build_inputs(windows, token_multiple=_SIMD_WIDTH // 2)])[0]

    def compile_runners(self) -> None:
        """Compile every configuration now, instead of on its first use."""
        windows = [[self._end_token_id] * (length - SPECIAL_TOKEN_COUNT) for length in _STATIC_LENGTHS]
        for window in windows:
            self.run_windows([window])
        self._latency_runner.run_batches([self.build_inputs(windows[:1])])
        if get_core_count() > 1:
            self._batched_token_count += _MIN_THROUGHPUT_TOKENS
            self.run_windows(windows * get_core_count())

    def build_inputs(self, windows: list[list[int]], token_multiple: int = _SIMD_WIDTH) -> GraphInputs:
        """Pack `windows`, of which the first must be the longest, and pad the tokens to a `token_multiple`.

        Padding limits the number of distinct shapes, for each of which OpenVINO compiles kernels.
        """
        ids = list(chain.from_iterable((self._start_token_id, *window, self._end_token_id) for window in windows))
        lengths = np.array([len(window) + SPECIAL_TOKEN_COUNT for window in windows])
        is_token = np.arange(_round_up(lengths[0], _SIMD_WIDTH)) < lengths[:, None]
        grid = np.zeros(is_token.shape, np.int32)
        grid[is_token] = np.arange(len(ids))
        max_length = lengths[0] if len(windows) > 1 else grid.size
        cell_indices = np.zeros(_round_up(len(ids), token_multiple), np.int32)
        cell_indices[: len(ids)] = np.flatnonzero(is_token[:, :max_length])
        ids += [0] * (len(cell_indices) - len(ids))
        embeddings = self._word_embeddings.take(ids, 0) + self._position_embeddings.take(cell_indices % max_length, 0)
        return GraphInputs(embeddings, grid, grid[:, :max_length].copy(), cell_indices, is_token.astype(np.float32))

    def _run_with_static_shape(self, window: list[int]) -> np.ndarray:
        """Skip shape inference, which takes a third of the time for a short text."""
        token_count = len(window) + SPECIAL_TOKEN_COUNT
        length = next(length for length in _STATIC_LENGTHS if length >= token_count)
        column_count = _round_up(length, _SIMD_WIDTH)
        if length not in self._static_runners:
            with delay_fork():
                graph = build_static_graph(self._graph, length, column_count)
            thread_count = get_core_count() if select_int8_kernel().parallelizes_short_texts else self.stream_count
            self._static_runners.setdefault(length, self._create_runner(graph, thread_count, self.stream_count))
        ids = [self._start_token_id, *window] + [self._end_token_id] * (length - token_count + 1)
        embeddings = self._word_embeddings.take(ids, 0) + self._position_embeddings[:length]
        attention_mask = np.zeros((1, column_count), np.float32)
        attention_mask[:, :token_count] = 1
        return self._static_runners[length].run_batches([(embeddings, attention_mask)])[0]

    def _run_in_batches(self, windows: list[list[int]]) -> np.ndarray:
        lengths = np.array([len(window) + SPECIAL_TOKEN_COUNT for window in windows])
        batches = _group_by_length(lengths)
        inputs = (self.build_inputs([windows[index] for index in batch]) for batch in batches)
        if len(batches) > 1 and get_core_count() > 1:
            self._batched_token_count += lengths.sum()
        if len(batches) > 1 and self._batched_token_count > _MIN_THROUGHPUT_TOKENS:
            outputs = self._throughput_runner.run_batches(inputs, pipelined=True)
        else:
            outputs = self._latency_runner.run_batches(inputs)
        sums = np.empty((len(windows), self._word_embeddings.shape[1]), np.float32)
        sums[np.concatenate(batches)] = np.concatenate(outputs)
        return sums


def _round_up(value: int, multiple: int) -> int:
    return value + -value % multiple


def _group_by_length(lengths: np.ndarray) -> list[np.ndarray]:
    """Split the window indices, by decreasing length, into batches that give every core the same number of tokens."""
    order = np.argsort(-lengths, kind="stable")
    cumulative_tokens = np.cumsum(lengths[order])
    token_count = cumulative_tokens[-1]
    core_count = get_core_count()
    batch_count = 1
    if token_count > MAX_UNSPLIT_TOKENS:
        batch_count = (token_count // _MAX_BATCH_TOKENS // core_count + 1) * core_count
    batch_indices = (cumulative_tokens - 1) * batch_count // token_count
    # Also split at each power of 2, so that no window is padded to more than twice its length.
    length_buckets = np.log2(lengths[order].clip(2 * _SIMD_WIDTH)).astype(int)
    return np.split(order, np.flatnonzero(np.diff(batch_indices) | np.diff(length_buckets)) + 1)
