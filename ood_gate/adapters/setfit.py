"""The adapter for SetFit models, whose own call returns labels without scores."""

from collections.abc import Hashable
from typing import Any

import numpy as np

from ood_gate.adapters.model import PlainInputAdapter


class SetFitAdapter(PlainInputAdapter):
    """A single-label classifier with `predict_proba` and `labels`. It outputs `{"label", "score"}`."""

    def __init__(self, model: Any) -> None:
        super().__init__(self._predict)
        self._model = model

    @property
    def classes(self) -> list[Hashable] | None:
        labels = self._model.labels
        if self._head_classes is None:
            return None if labels is None else list(labels)
        # A scikit-learn head orders its columns by its own classes, which are names or indices into `labels`.
        return [name if isinstance(name, str) or not labels else labels[name] for name in self._head_classes.tolist()]

    @property
    def revision(self) -> tuple[object, ...]:
        return (self._model, self._head_classes)

    @property
    def _head_classes(self) -> np.ndarray | None:
        return getattr(getattr(self._model, "model_head", None), "classes_", None)

    def _predict(self, rows: list[Any], **kwargs: Any) -> list[Any]:
        probabilities = np.array(self._model.predict_proba(rows, **kwargs).tolist())  # a tensor may be on a GPU
        classes = self.classes or range(probabilities.shape[1])
        return [{"label": classes[scores.argmax()], "score": float(scores.max())} for scores in probabilities]


def is_setfit_classifier(model: object) -> bool:
    """Return whether `model` has SetFit's interface and predicts one label for each input."""
    has_interface = callable(model) and hasattr(model, "predict_proba") and hasattr(model, "labels")
    return has_interface and not getattr(model, "multi_target_strategy", None)
