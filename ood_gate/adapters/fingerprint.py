"""Identification of a model by its predictions on a few fixed probe inputs.

Predictions, unlike weights, can be compared for any callable, and stay the same when a model is wrapped, moved to
another device or converted. The probes are fixed, so a saved fingerprint holds none of the user's text.
"""

from collections.abc import Mapping
from itertools import zip_longest
from typing import Any

import numpy as np
from scipy.special import logit

from ood_gate.adapters.model import ModelAdapter, Rows
from ood_gate.adapters.predictions import Predictions
from ood_gate.exceptions import Parameter, ParameterError
from ood_gate.utils.samples import Samples

_PROBE_TEXTS = (
    "What is this, and how do I use it?",
    "It was not as good as they said it would be.",
    "Please tell me when my new order will arrive.",
    "The company said on Monday that its plans had changed.",
    "Thank you, that was a great help!",
    "Can you change the time and the name for me?",
)
# Options of transformers pipelines that change the meaning of a label or a score.
_SCORING_OPTIONS = ("candidate_labels", "function_to_apply", "hypothesis_template", "multi_label")
# Half precision moves a model's logits by less than this, which is too little to affect `p_correct`.
_LOGIT_TOLERANCE = 0.25
_MAX_CONFIDENCE = 0.999
_MAX_CHANGED_LABELS = 1  # rounding can flip a near tie


class Fingerprint:
    """A model's scoring options and its predictions on the probes. Each revision of a model is probed once.

    Attributes:
        options: The scoring options of the call, as text.
        input_kind: The probes that the model takes: "texts", "pairs", or the dimension count of its vectors.
        predictions: None if the model raised an error on the probes, or is not deterministic on them.
    """

    def __init__(self, options: dict[str, str], input_kind: str | int, predictions: Predictions | None) -> None:
        self.options = options
        self.input_kind = input_kind
        self.predictions = predictions
        self._verified_revision: tuple[object, ...] = ()

    def __reduce__(self) -> tuple[type[Fingerprint], tuple[object, ...]]:
        """Omit the verified revision, which refers to the model, from copies and pickles."""
        return Fingerprint, (self.options, self.input_kind, self.predictions)

    @classmethod
    def from_model(cls, model: ModelAdapter, samples: Samples, kwargs: Mapping[str, Any]) -> Fingerprint:
        """Probe `model` twice, with inputs of the same kind as `samples` and the scoring options in `kwargs`."""
        options = _select_scoring_options(kwargs)
        fingerprint = cls(_format_options(options), _get_input_kind(samples), None)
        try:
            first = Predictions.from_outputs(model(fingerprint._build_probes(), **options))
            second = Predictions.from_outputs(model(fingerprint._build_probes(), **options))
        except Exception:  # such as a lookup table, or a model that needs another input format
            return fingerprint
        fingerprint.predictions = first if _are_predictions_close(first, second) else None
        fingerprint._verified_revision = model.revision
        return fingerprint

    def verify_model(self, model: ModelAdapter, kwargs: Mapping[str, Any]) -> None:
        """Raise a `ParameterError` unless `model` and the scoring options in `kwargs` match this fingerprint."""
        self._verify_options(kwargs)
        if self._needs_probing(model):
            self._verify_outputs(model, model(self._build_probes(), **_select_scoring_options(kwargs)))

    async def verify_model_async(self, model: ModelAdapter, kwargs: Mapping[str, Any]) -> None:
        """Run `verify_model` without blocking the event loop."""
        self._verify_options(kwargs)
        if self._needs_probing(model):
            self._verify_outputs(model, await model.acall(self._build_probes(), **_select_scoring_options(kwargs)))

    def _verify_options(self, kwargs: Mapping[str, Any]) -> None:
        if (options := _format_options(_select_scoring_options(kwargs))) != self.options:
            raise ParameterError(
                t"The scoring options of this call are {options}, but those of {Parameter('fit_trust')} were "
                t"{self.options}, so the model's scores are not comparable. Pass the same keyword arguments to both."
            )

    def _needs_probing(self, model: ModelAdapter) -> bool:
        is_verified = all(
            current is verified or (isinstance(current, int) and current == verified)
            for current, verified in zip_longest(model.revision, self._verified_revision)
        )
        return self.predictions is not None and not is_verified

    def _verify_outputs(self, model: ModelAdapter, outputs: list[Any]) -> None:
        expected = self.predictions
        if expected is not None and not _are_predictions_close(expected, Predictions.from_outputs(outputs)):
            raise ParameterError(
                t"{Parameter('pipeline')} is not the model that {Parameter('fit_trust')} saw: its predictions on the "
                t"same inputs differ, so {Parameter('p_correct')} would be wrong. Run {Parameter('fit_trust')} again "
                t"with this model, or wrap the original model."
            )
        self._verified_revision = model.revision

    def _build_probes(self) -> Rows:
        if isinstance(self.input_kind, int):
            sinusoids = np.sin(np.outer(np.arange(1, len(_PROBE_TEXTS) + 1), np.arange(1, self.input_kind + 1)))
            return (sinusoids / np.linalg.norm(sinusoids, axis=1, keepdims=True)).astype(np.float32)
        if self.input_kind == "texts":
            return _PROBE_TEXTS
        return list(zip(_PROBE_TEXTS, reversed(_PROBE_TEXTS), strict=True))


def _get_input_kind(samples: Samples) -> str | int:
    if isinstance(samples, np.ndarray):
        return samples.shape[1]
    return "texts" if isinstance(samples[0], str) else "pairs"


def _select_scoring_options(kwargs: Mapping[str, Any]) -> dict[str, Any]:
    return {name: kwargs[name] for name in _SCORING_OPTIONS if kwargs.get(name) is not None}


def _format_options(options: Mapping[str, Any]) -> dict[str, str]:
    return {name: str(sorted(value) if isinstance(value, list | tuple) else value) for name, value in options.items()}


def _are_predictions_close(first: Predictions, second: Predictions) -> bool:
    logits = logit(np.clip([first.confidences, second.confidences], 1 - _MAX_CONFIDENCE, _MAX_CONFIDENCE))
    changed_count = sum(a != b for a, b in zip(first.labels, second.labels, strict=True))
    return changed_count <= _MAX_CHANGED_LABELS and np.abs(logits[0] - logits[1]).max() <= _LOGIT_TOLERANCE
