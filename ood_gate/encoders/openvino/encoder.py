"""The `TextEncoder` of the OpenVINO backend."""

from collections.abc import Mapping
from typing import Any, Self

import numpy as np

from ood_gate.encoders.generic import load_torch_model
from ood_gate.encoders.openvino.batching import DynamicBatcher
from ood_gate.encoders.openvino.bert_model import BertModel
from ood_gate.encoders.openvino.network import MAX_UNSPLIT_TOKENS, SPECIAL_TOKEN_COUNT, BertNetwork
from ood_gate.encoders.token_ids import TokenIdEncoder


class OpenVINOEncoder(TokenIdEncoder):
    """Runs `model` in `precision`."""

    special_token_count = SPECIAL_TOKEN_COUNT

    def __init__(self, model: BertModel, precision: str, tuned_weights: Mapping[str, np.ndarray] | None = None) -> None:
        super().__init__(model.files, model.tokenizer, model.window_size, model.model_settings)
        self._model = model
        self._network = BertNetwork(model, precision, tuned_weights or {})
        self._batcher = DynamicBatcher(self._network.run_windows, max_concurrency=self._network.stream_count)
        self.precision = self._network.precision

    def with_weights(self, weights: Mapping[str, np.ndarray]) -> Self:
        return type(self)(self._model, self.precision, weights).with_prompts(self.prompts)

    def copy_torch_model(self) -> Any:
        return load_torch_model(self._model.files, "cpu")

    def encode_windows(self, windows: list[list[int]]) -> np.ndarray:
        if sum(map(len, windows)) <= MAX_UNSPLIT_TOKENS:
            return self._batcher.process_items(windows)
        return self._network.run_windows(windows)

    def warm_up(self) -> None:
        self._network.compile_runners()
