"""A classifier's predictions as labels and confidences, from the model's outputs or from a log's columns."""

import reprlib
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ood_gate.exceptions import Parameter, ParameterError, ParameterTypeError
from ood_gate.utils.validation import is_missing, require_row_count

_ROUNDING_TOLERANCE = 1e-4  # by which a float32 softmax may exceed 1


@dataclass(frozen=True)
class Predictions:
    """Each row's predicted label, as text, and the model's probability for it.

    Attributes:
        labels: (rows,) strings.
        confidences: (rows,) between 0 and 1.
    """

    labels: list[str]
    confidences: np.ndarray

    def __len__(self) -> int:
        return len(self.labels)

    @classmethod
    def from_outputs(cls, outputs: Sequence[object]) -> Predictions:
        """Parse model `outputs`: each a `{"label", "score"}` dict, a list of such dicts, or a zero-shot dict.

        Example:
            >>> Predictions.from_outputs([[{"label": 0, "score": 0.25}, {"label": 1, "score": 0.75}]])
            Predictions(labels=['1'], confidences=array([0.75]))
        """
        top = [_select_top_candidate(output) for output in outputs]
        return cls.from_columns([candidate["label"] for candidate in top], [candidate["score"] for candidate in top])

    @classmethod
    def from_columns(cls, predictions: Iterable[object] | None, confidences: Iterable[object] | None) -> Predictions:
        """Parse a log's columns. `confidences` may hold numbers written as text."""
        if predictions is None or confidences is None:
            raise ParameterTypeError(
                t"Pass both {Parameter('predictions')} and {Parameter('confidences')}: each row's predicted label, "
                t"and its probability."
            )
        labels = parse_labels(predictions, "predictions")
        probabilities = [_parse_probability(confidence, row) for row, confidence in enumerate(confidences)]
        require_row_count(probabilities, "confidences", len(labels))
        return cls(labels, np.array(probabilities, dtype=np.float64))

    @classmethod
    def concatenate(cls, chunks: Sequence[Predictions]) -> Predictions:
        labels = [label for chunk in chunks for label in chunk.labels]
        return cls(labels, np.concatenate([chunk.confidences for chunk in chunks]))

    def take(self, indices: np.ndarray) -> Predictions:
        return Predictions([self.labels[index] for index in indices], self.confidences[indices])


def parse_labels(values: Iterable[object], name: str, rows: Sequence[int] | None = None) -> list[str]:
    """Return the class labels in `values` as text.

    An error names the parameter `name`, and the row by its entry in `rows` or else by its index.
    """
    if isinstance(values, str | Mapping) or not isinstance(values, Iterable):
        raise ParameterTypeError(
            t"{Parameter(name)} must be a list with one label for each row; got {reprlib.repr(values)}."
        )
    labels = []
    for index, value in enumerate(values.tolist() if hasattr(values, "tolist") else values):
        row = index if rows is None else rows[index]
        if isinstance(value, list | tuple | set | dict | np.ndarray):
            raise ParameterTypeError(
                t"Row {row} of {Parameter(name)} is {reprlib.repr(value)}. Pass one label for each row."
            )
        if is_missing(value) or not (label := str(value).strip()):
            raise ParameterError(t"Row {row} of {Parameter(name)} is missing. Fill it in, or remove the row.")
        labels.append(label)
    return labels


def _select_top_candidate(output: Any) -> Mapping[str, Any]:
    """Return the `{"label", "score"}` dict with the highest score in one model `output`."""
    if isinstance(output, Mapping) and "labels" in output and "scores" in output:
        pairs = zip(output["labels"], output["scores"], strict=True)
        output = [{"label": label, "score": score} for label, score in pairs]
    candidates = output if isinstance(output, list | tuple) else [output]
    if not candidates or not all(isinstance(each, Mapping) and {"label", "score"} <= set(each) for each in candidates):
        raise ParameterTypeError(
            t"The model returned {reprlib.repr(output)}, which is not a label with a score. {Parameter('p_correct')} "
            t"requires a classifier with probabilities: a classification pipeline, an estimator with `predict_proba`, "
            t'or a function that returns {{"label": ..., "score": ...}} for each input.'
        )
    return max(candidates, key=lambda candidate: candidate["score"])


def _parse_probability(confidence: Any, row: int) -> float:
    try:
        probability = float(confidence)
    except TypeError, ValueError:
        probability = np.nan
    if not 0 <= probability <= 1 + _ROUNDING_TOLERANCE:
        raise ValueError(
            f"The confidence of row {row} is {reprlib.repr(confidence)}. It must be the probability of the predicted "
            "label, from 0 to 1, and not a logit or a percentage."
        )
    return min(probability, 1.0)
