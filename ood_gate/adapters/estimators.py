"""The adapter for scikit-learn estimators and pipelines, with the output format of a text-classification pipeline."""

from collections.abc import Hashable
from typing import Any

import numpy as np

from ood_gate.adapters.model import PlainInputAdapter, has_base_class

# The prediction of these estimators need not be their most probable class.
_CUSTOM_DECISION_RULE_CLASSES = ("BaseSVC", "FixedThresholdClassifier", "TunedThresholdClassifierCV")


class EstimatorAdapter(PlainInputAdapter):
    """An estimator. A classifier outputs `{"label", "score"}`, without the score if it has no `predict_proba`."""

    def __init__(self, estimator: Any) -> None:
        super().__init__(self._predict)
        self._estimator = estimator

    @property
    def classes(self) -> list[Hashable] | None:
        classes = getattr(self._estimator, "classes_", None)
        return classes.tolist() if isinstance(classes, np.ndarray) and classes.ndim == 1 else None

    @property
    def revision(self) -> tuple[object, ...]:
        # Each `fit` allocates a new `classes_` array.
        return (self._estimator, vars(_get_final_estimator(self._estimator)).get("classes_"))

    def _predict(self, rows: list[Any], **kwargs: Any) -> list[Any]:
        estimator = self._estimator
        classes = self.classes
        if classes is None or getattr(_get_final_estimator(estimator), "multilabel_", False):
            return np.asarray(estimator.predict(rows, **kwargs)).tolist()
        if not hasattr(estimator, "predict_proba"):
            return [{"label": label} for label in np.asarray(estimator.predict(rows, **kwargs)).tolist()]

        probabilities = np.asarray(estimator.predict_proba(rows, **kwargs))
        if has_base_class(_get_final_estimator(estimator), *_CUSTOM_DECISION_RULE_CLASSES):
            class_indices = [classes.index(label) for label in estimator.predict(rows, **kwargs)]
        else:
            class_indices = probabilities.argmax(axis=1).tolist()
        return [
            {"label": classes[index], "score": float(scores[index])}
            for index, scores in zip(class_indices, probabilities, strict=True)
        ]


def _get_final_estimator(estimator: Any) -> Any:
    """Return the estimator that makes the prediction, inside any pipelines and parameter searches."""
    if hasattr(estimator, "best_estimator_"):
        return _get_final_estimator(estimator.best_estimator_)
    if hasattr(estimator, "steps"):
        _, last_step = estimator.steps[-1]
        return _get_final_estimator(last_step)
    return estimator
