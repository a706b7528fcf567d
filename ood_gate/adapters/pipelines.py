"""The adapter for the pipelines of transformers 4 and 5."""

import copy
from collections.abc import Hashable, Mapping
from itertools import islice
from typing import Any

from ood_gate.adapters.model import ModelAdapter, Rows, has_base_class
from ood_gate.adapters.states import ModelStates, record_states

_CLASSIFICATION = "TextClassificationPipeline"
_ZERO_SHOT = "ZeroShotClassificationPipeline"
_QUESTION_ANSWERING = "QuestionAnsweringPipeline"
# These fail on a long input unless they get `truncation=`. Summarization and translation are text-to-text.
_OPT_IN_TRUNCATION_CLASSES = (_CLASSIFICATION, "FeatureExtractionPipeline", "Text2TextGenerationPipeline")
# For a list of one input, these return that input's output without the outer list.
_UNWRAPPING_CLASSES = ("FillMaskPipeline", _QUESTION_ANSWERING)
_STATES_BATCH_SIZE = 16


class PipelineAdapter(ModelAdapter):
    """A transformers pipeline. Inputs are truncated to the network's token limit, unless the user sets `truncation`."""

    def __init__(self, pipeline: Any) -> None:
        super().__init__(pipeline)
        self._pipeline = pipeline

    @property
    def returns_bare_dict(self) -> bool:
        return has_base_class(self._pipeline, _ZERO_SHOT, _QUESTION_ANSWERING)

    @property
    def classes(self) -> list[Hashable] | None:
        if not self._is_classifier:
            return None
        names = self._pipeline.model.config.id2label
        return [names[index] for index in sorted(names)]

    @property
    def revision(self) -> tuple[object, ...]:
        network = self._pipeline.model
        layers = reversed(list(network.children())) if hasattr(network, "children") else ()
        last_weights = islice((weight for layer in layers for weight in reversed(list(layer.parameters()))), 1)
        # A tensor's version counts its in-place changes, such as an optimizer's steps.
        versions = [weight._version for weight in last_weights if not weight.is_inference()]
        return (self._pipeline, network, *versions)

    @property
    def _is_classifier(self) -> bool:
        return has_base_class(self._pipeline, _CLASSIFICATION)

    def call_with_states(self, rows: Rows, *args: Any, **kwargs: Any) -> tuple[list[Any], ModelStates]:
        if not self._is_classifier:
            raise self._build_hidden_states_error()
        with record_states(self._pipeline.model) as batches:
            outputs = self(rows, *args, **kwargs)
        return outputs, ModelStates.concatenate(batches)

    def compute_states(self, rows: Rows) -> ModelStates:
        batch_size = _STATES_BATCH_SIZE if self._has_pad_token() else 1
        _, states = self.call_with_states(rows, truncation=True, batch_size=batch_size, is_split_into_words=False)
        return states

    def _has_pad_token(self) -> bool:
        sources = (self._pipeline.tokenizer, self._pipeline.model.config)
        return all(getattr(source, "pad_token_id", None) is not None for source in sources)

    def _get_tokenizer_options(self, kwargs: Mapping[str, Any]) -> dict[str, Any]:
        """Return the tokenizer options that the user passed to the pipeline's constructor or in `kwargs`."""
        return {**self._pipeline._preprocess_params, **kwargs, **kwargs.get("tokenize_kwargs", {})}

    def _is_split_into_words(self, kwargs: Mapping[str, Any]) -> bool:
        # A token-classification pipeline reads this option only from the call.
        options = self._get_tokenizer_options(kwargs) if self._is_classifier else kwargs
        return super()._is_split_into_words(options)

    def _run_model(self, rows: list[Any], args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        pipeline = self._pipeline
        if max_tokens := _get_token_limit(pipeline.model):
            pipeline = _apply_token_limit(pipeline, max_tokens)
            kwargs = {**self._get_truncation_options(max_tokens, kwargs), **kwargs}
        is_split = self._is_split_into_words(kwargs)
        inputs = [self._convert_row(row, is_split) for row in rows]
        is_single_text = len(inputs) == 1 and isinstance(inputs[0], str)
        if is_single_text and type(pipeline).__name__ == _CLASSIFICATION and "top_k" not in kwargs:
            return pipeline(inputs[0], *args, **kwargs)  # the same list of one, without the cost of a DataLoader
        outputs = pipeline(inputs, *args, **kwargs)
        if len(rows) == 1 and has_base_class(pipeline, *_UNWRAPPING_CLASSES):
            return [outputs]
        return outputs

    def _get_truncation_options(self, max_tokens: int, kwargs: Mapping[str, Any]) -> dict[str, Any]:
        options = self._get_tokenizer_options(kwargs)
        if "truncation" in options or not has_base_class(self._pipeline, *_OPT_IN_TRUNCATION_CLASSES):
            return {}
        if self._is_classifier and "max_length" not in options:
            # The tokenizer's own limit may be lower than the network's.
            return {"truncation": True, "max_length": max_tokens}
        return {"truncation": True}

    def _convert_row(self, row: Any, is_split_into_words: bool) -> Any:
        """Return a pair or a list of words in the pipeline's input format, and any other `row` unchanged."""
        if not isinstance(row, list | tuple):
            return row
        if self._is_classifier:
            return {"text": list(row)} if is_split_into_words else {"text": row[0], "text_pair": row[1]}
        if has_base_class(self._pipeline, _QUESTION_ANSWERING):
            return {"question": row[0], "context": row[1]}
        return list(row) if is_split_into_words else row


def _get_token_limit(network: Any) -> int | None:
    """Return the number of tokens for which `network` has position embeddings, or None if it has no such limit."""
    position_count = getattr(network.config, "max_position_embeddings", None)
    if not isinstance(position_count, int) or position_count <= 0:
        return None
    embeddings = getattr(getattr(network, "base_model", None), "embeddings", None)
    padding_index = getattr(getattr(embeddings, "position_embeddings", None), "padding_idx", None)
    # In RoBERTa and related architectures, position ids start after the padding index.
    return position_count if padding_index is None else position_count - padding_index - 1


def _apply_token_limit(pipeline: Any, max_tokens: int) -> Any:
    """Return `pipeline`, or a shallow copy limited to `max_tokens` if its tokenizer's limit is higher."""
    if pipeline.tokenizer is None or pipeline.tokenizer.model_max_length <= max_tokens:
        return pipeline
    limited = copy.copy(pipeline)
    limited.tokenizer = copy.copy(pipeline.tokenizer)
    limited.tokenizer.model_max_length = max_tokens
    return limited
