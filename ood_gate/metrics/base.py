"""The base class of the four `evaluate` modules, which adapts `evaluate.Metric` to two samples of unequal size."""

import io
import json
from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import Any

import datasets
import evaluate
import numpy as np
from evaluate.module import CombinedEvaluations

from ood_gate.encoders import STATIC_BERT, Encoder
from ood_gate.exceptions import Parameter, ParameterError
from ood_gate.metrics.compute import compute_metric
from ood_gate.metrics.embedding import choose_encoder, share_embeddings
from ood_gate.utils.samples import Samples, concatenate_samples
from ood_gate.utils.validation import as_rows, as_samples, reject_token_ids, require_same_kind

_SIDES = ("references", "predictions")
_OPTIONS = ("encoder", "device", "permutations", "groups", "seed", "per_row")
_INPUTS_DESCRIPTION = """
Args:
    references: The training sample: texts, text pairs or vectors.
    predictions: The new sample, in the same form. The two sizes may differ.
    encoder: "fast", a Hub id, a directory, a function or an object with `encode`. By default, chosen by language.
    device: Where the encoder runs, such as "cpu" or "cuda". By default, on a GPU if torch has one.
    permutations: The number of random splits for the p-value (199). With 0, only the value is returned.
    groups: For dependent rows, a group name for each reference and then for each prediction.
    seed: The seed of all random choices.
    per_row: Also return `<name>_per_row`, a value for each prediction. Their mean is the metric's value.
Returns:
    The value, `<name>_baseline` (the value under no shift) and `<name>_p_value` (a permutation test of no shift).
"""
_CITATION = """@inproceedings{pokharel-agrawal-2023-estimating,
  title = {Estimating Semantic Similarity between In-Domain and Out-of-Domain Samples},
  author = {Pokharel and Agrawal},
  booktitle = {*SEM},
  year = {2023}
}"""

type BatchesBySide = dict[str, list[Samples]]

# `evaluate.combine` calls each metric separately with the same texts. Wrap it so that they are encoded only once.
CombinedEvaluations.compute = share_embeddings()(CombinedEvaluations.compute)


class TwoSampleMetric(evaluate.Metric, ABC):
    """A metric between two samples, as `evaluate.load("oodsim/...")` returns it.

    Added rows are buffered in memory, because `evaluate`'s Arrow cache requires equal sizes and casts invalid values
    to strings.

    Attributes:
        used_encoder: The encoder of the latest result, whether given or chosen; None if that was on vectors.

    >>> metric = evaluate.load("oodsim/cosine")
    >>> result = metric.compute(references=["A dull film.", "A fine film."], predictions=["Where is my card?"])
    >>> metric.used_encoder
    'sentence-transformers/all-MiniLM-L6-v2'
    """

    @property
    @abstractmethod
    def summary(self) -> str:
        """The metric's one-line description."""

    def __init__(self, config_name: str | None = None, **settings: Any) -> None:
        if config_name not in (None, "default", "paper"):
            raise ParameterError(t"{Parameter('config_name')} must be 'paper' or None; got {config_name!r}.")
        self._default_options = {option: settings.pop(option) for option in _OPTIONS if option in settings}
        _reject_unknown_options(set(settings).difference(evaluate.EvaluationModule.__init__.__code__.co_varnames))
        self._clear_buffer()
        self.used_encoder: Encoder | None = None
        super().__init__(config_name, seed=0, **settings)

    def __len__(self) -> int:
        return max(sum(map(len, batches)) for batches in self._buffer.values())

    def add(self, *, prediction: Any = None, reference: Any = None, **plural_arguments: Any) -> None:
        """Add one prediction, one reference, or one of each."""
        # `evaluate.combine` passes single rows as `predictions` and `references`.
        rows = {"predictions": prediction, "references": reference} | plural_arguments
        batches = {side: [row] for side, row in rows.items() if row is not None}
        self.add_batch(**batches or {"predictions": [None]})  # Without a row, raise the error for a missing value.

    def add_batch(self, *, predictions: Any = None, references: Any = None) -> None:
        """Add any number of predictions, references, or both."""
        for side, batch in self._validate_batches(references, predictions).items():
            self._buffer[side].append(batch.copy())
        self._last_compute_failed = False

    def compute(self, *, predictions: Any = None, references: Any = None, **options: Any) -> dict[str, Any] | None:
        """Compare the two samples, including the rows added before. Return None in all processes but the first.

        After an error, the added rows are kept for a retry, unless the retry passes both samples itself.
        """
        _reject_unknown_options(set(options).difference(_OPTIONS))
        if self._last_compute_failed and predictions is not None and references is not None:
            self._clear_buffer()
        self._last_compute_failed = True
        new_batches = self._validate_batches(references, predictions)
        batches = {side: self._buffer[side] + ([new_batches[side]] if side in new_batches else []) for side in _SIDES}
        if self.num_process > 1:
            batches = self._gather_batches(batches)
        result = self._compute_result(batches, options) if self.process_id == 0 else None
        self._clear_buffer()
        return result

    def _clear_buffer(self) -> None:
        self._buffer: BatchesBySide = {side: [] for side in _SIDES}
        self._last_compute_failed = False

    def _validate_batches(self, references: Any, predictions: Any) -> dict[str, Samples]:
        """Return the non-empty batches by side. They must be of the same kind as each other and the buffered ones."""
        arguments = zip(_SIDES, (references, predictions), strict=True)
        converted = {side: _convert_batch(data, side) for side, data in arguments if data is not None}
        new_batches = {side: batch for side, batch in converted.items() if len(batch)}
        named_batches = [(f"earlier `{side}`", batches[0]) for side, batches in self._buffer.items() if batches]
        named_batches += new_batches.items()
        for name, batch in named_batches[1:]:
            first_name, first_batch = named_batches[0]
            require_same_kind(batch, name, first_batch, first_name)
        return new_batches

    def _compute_result(self, batches: BatchesBySide, options: dict[str, Any]) -> dict[str, Any]:
        # For a side without rows, `as_samples` raises the error for an empty sample.
        references, predictions = (
            concatenate_samples(batches[side]) if batches[side] else as_samples([], side) for side in _SIDES
        )
        options = {option: value for option, value in (self._default_options | options).items() if value is not None}
        is_paper = self.config_name == "paper"
        encoder = choose_encoder([references, predictions], options.pop("encoder", STATIC_BERT if is_paper else None))
        result = compute_metric(self.name, references, predictions, encoder=encoder, paper=is_paper, **options)
        self.used_encoder = encoder
        return result

    def _gather_batches(self, batches: BatchesBySide) -> BatchesBySide:
        """Collect all processes' rows in the first. Each sends one serialized value per side through `evaluate`."""
        super().add_batch(**{side: [_serialize_batches(batches[side])] for side in _SIDES})
        return super().compute()

    def _info(self) -> evaluate.MetricInfo:
        features = datasets.Features({side: datasets.Value("large_binary") for side in _SIDES})
        return evaluate.MetricInfo(self.summary, _CITATION, features, _INPUTS_DESCRIPTION, license="Apache-2.0")

    def _compute(self, **serialized: list[bytes]) -> BatchesBySide:
        """Deserialize the values of `_gather_batches`, on whose behalf `evaluate` calls this method."""
        return {side: [_deserialize_batch(value) for value in values if value] for side, values in serialized.items()}


def _convert_batch(data: Any, side: str) -> Samples:
    if isinstance(data, Iterator):
        data = list(data)
    samples = as_samples(data, side, allow_empty=True)
    if isinstance(samples, np.ndarray):
        reject_token_ids(as_rows(data, side), side)
    return samples


def _reject_unknown_options(names: set[str]) -> None:
    if names:
        raise TypeError(f"There is no option {', '.join(sorted(names))}. The options are {', '.join(_OPTIONS)}.")


def _serialize_batches(batches: list[Samples]) -> bytes:
    """Concatenate `batches`, as JSON for texts and in the `.npy` format for vectors."""
    if not batches:
        return b""
    samples = concatenate_samples(batches)
    if isinstance(samples, list):
        return json.dumps(samples).encode()
    buffer = io.BytesIO()
    np.save(buffer, samples, allow_pickle=False)
    return buffer.getvalue()


def _deserialize_batch(value: bytes) -> Samples:
    return as_samples(json.loads(value), "rows") if value.startswith(b"[") else np.load(io.BytesIO(value))
