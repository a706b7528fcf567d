"""The model of P(prediction is correct), fitted on validation rows. It does not depend on `alpha` or `max_error`."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from numbers import Integral

import numpy as np

from ood_gate.adapters import Predictions, parse_labels
from ood_gate.exceptions import Parameter, ParameterError, ParameterTypeError
from ood_gate.selective.features import CorrectnessFeatures
from ood_gate.selective.independence import select_independent_rows
from ood_gate.selective.label_mapping import LabelVocabulary, map_labels_to_classes, match_labels, validate_label_naming
from ood_gate.selective.regression import DistanceDamping, SignalRegression
from ood_gate.selective.signals import Signals, build_signals

MIN_VALIDATION_ROWS = 20
_IN_DOMAIN_CONFIDENCE_WEIGHT = 0.5  # against 1 for the distance; chosen on 16 class hold-outs


@dataclass(frozen=True)
class ValidationScores:
    """The independent validation rows as numbers, each (rows,). They are saved with the gate, unlike their texts.

    Attributes:
        is_correct: Whether the prediction equals the true label.
        has_ood_label: Whether the true label is one that the model cannot predict.
        p_correct: The leave-one-out result of `CorrectnessModel.predict`.
        confidence_logits: The logit of the model's probability.
        distances: The gate's distance.
        p_values: The gate's p-value. If None, flags have no effect on `p_correct` or `abstain`.
    """

    is_correct: np.ndarray
    has_ood_label: np.ndarray
    p_correct: np.ndarray
    confidence_logits: np.ndarray
    distances: np.ndarray
    p_values: np.ndarray | None

    @property
    def signals(self) -> Signals:
        return {"confidence": self.confidence_logits, "distance": self.distances}


@dataclass(frozen=True)
class CorrectnessModel:
    """The probability that one model's prediction is correct, given one detector's features.

    Attributes:
        vocabulary: The model's labels.
        class_mapping: The training class of each of those labels. Empty if `fit` had no labels.
        regression: The probability of a correct prediction, on inputs distributed like the validation rows.
        damping: The factor on that probability for distant inputs.
        in_domain_regression: The same probability, given that the input is in-domain.
        confidence_regression: The in-domain probability from the model's confidence alone.
        validation: The rows on which all of these were fitted.
        unknown_label_rate: The expected fraction of predictions whose label is a real class that `vocabulary` lacks.

    Example:
        >>> rng = np.random.default_rng(0)
        >>> confidences = rng.uniform(0.5, 1, 500)
        >>> labels = np.where(rng.random(500) < confidences, "yes", "no")
        >>> features = CorrectnessFeatures(rng.normal(1, 0.1, 500))
        >>> predictions = Predictions(["yes"] * 500, confidences)
        >>> model = CorrectnessModel.fit(features, predictions, labels, classes=["no", "yes"])
        >>> confident = Predictions.from_columns(["yes", "yes"], [0.9, 0.9])
        >>> model.predict(CorrectnessFeatures(np.array([1.0, 2.0])), confident).round(1)
        array([0.9, 0.5])
    """

    vocabulary: LabelVocabulary
    class_mapping: dict[str, str]
    regression: SignalRegression
    damping: DistanceDamping
    in_domain_regression: SignalRegression
    confidence_regression: SignalRegression
    validation: ValidationScores
    unknown_label_rate: float

    @classmethod
    def fit(
        cls,
        features: CorrectnessFeatures,
        predictions: Predictions,
        labels: Iterable[object],
        classes: Sequence[object] | None = None,
        groups: np.ndarray | None = None,
    ) -> CorrectnessModel:
        """Fit on the independent observations among rows that the model was not trained on.

        Args:
            features: The detector's features of those rows.
            predictions: The model's predictions on them.
            labels: Their true labels.
            classes: The model's labels in its own order, if it lists them.
            groups: (rows,). Dependency group ids.
        """
        parsed_labels = parse_labels(labels, "labels")
        rows = select_independent_rows(features, groups)
        if len(rows) < MIN_VALIDATION_ROWS:
            raise ParameterError(
                t"{Parameter('fit_trust')} requires at least {MIN_VALIDATION_ROWS} independent validation rows, and "
                t"works best with a few hundred, but there are {len(rows)} among {len(parsed_labels):,}: duplicates, "
                t"and the rows of one group, count once. Label more rows that the model was not trained on."
            )

        # Labels are matched on all rows, and the regressions are fitted on the independent ones.
        if classes is None:
            vocabulary = LabelVocabulary(sorted(set(predictions.labels)), is_complete=False)
        else:
            vocabulary = LabelVocabulary(parse_labels(classes, "classes"), is_complete=True)
        true_labels = vocabulary.translate_labels(parsed_labels, predictions.labels)
        validate_label_naming(parsed_labels, true_labels, predictions.labels, vocabulary.names)
        is_correct = (np.array(true_labels) == np.array(predictions.labels))[rows]
        if not is_correct.any():
            raise ValueError("The model is wrong on every validation row. Check that the labels are in row order.")
        has_ood_label = vocabulary.compute_ood_mask(true_labels, features.classes or [])[rows]
        class_mapping = _fit_class_mapping(vocabulary, features, predictions)

        features, predictions = features.take(rows), predictions.take(rows)
        has_unknown_label = np.zeros(len(rows), bool)
        if not vocabulary.is_complete:
            vocabulary = replace(vocabulary, other_names=sorted(set(true_labels).difference(vocabulary.names)))
            has_unknown_label = _compute_singleton_mask(
                predictions.labels, [true_labels[row] for row in rows], features.classes or []
            )

        signals = build_signals(features, predictions, class_mapping)
        regression, leave_one_out = SignalRegression.fit(signals, is_correct)
        damping = DistanceDamping.fit(features.distances[is_correct], len(vocabulary.names))
        in_domain = {name: values[~has_ood_label] for name, values in signals.items()}
        in_domain_correct = is_correct[~has_ood_label]
        in_domain_regression, _ = SignalRegression.fit(in_domain, in_domain_correct)
        confidence_regression, _ = SignalRegression.fit({"confidence": in_domain["confidence"]}, in_domain_correct)
        return cls(
            vocabulary=vocabulary,
            class_mapping=class_mapping,
            regression=regression,
            damping=damping,
            in_domain_regression=in_domain_regression,
            confidence_regression=confidence_regression,
            validation=ValidationScores(
                is_correct=is_correct,
                has_ood_label=has_ood_label,
                p_correct=leave_one_out * damping.compute_factors(features.distances) * ~has_unknown_label,
                confidence_logits=signals["confidence"],
                distances=features.distances,
                p_values=features.p_values,
            ),
            unknown_label_rate=float(has_unknown_label.mean()),
        )

    def predict(self, features: CorrectnessFeatures, predictions: Predictions) -> np.ndarray:
        """Return (rows,): the probability that each prediction is correct, ignoring flags. An unknown label gets 0."""
        factors = self.damping.compute_factors(features.distances) * ~self.compute_unknown_label_mask(predictions)
        return self.regression.predict(self.compute_signals(features, predictions)) * factors

    def compute_signals(self, features: CorrectnessFeatures, predictions: Predictions) -> Signals:
        """Return the inputs of the regressions, or raise a `ParameterError` if `predictions` are another model's."""
        # One unknown label may be a rare class. Several, and no known label, indicate another model.
        if len(set(predictions.labels)) > 1 and self.compute_unknown_label_mask(predictions).all():
            raise ParameterError(
                t"The model predicted {min(predictions.labels)!r}, which is none of the labels of the validation rows. "
                t"Run {Parameter('fit_trust')} again with this model."
            )
        return build_signals(features, predictions, self.class_mapping)

    def compute_unknown_label_mask(self, predictions: Predictions) -> np.ndarray:
        """Return (rows,): True where the predicted label is in neither the vocabulary nor the training classes."""
        names = [*self.vocabulary.names, *self.vocabulary.other_names, *self.class_mapping]
        matches = match_labels(predictions.labels, names)
        return np.array([label not in matches for label in predictions.labels], dtype=bool)

    def compute_in_domain_scores(self, signals: Signals) -> np.ndarray:
        """Return (rows,): a score that is low for OOD rows, which have a high distance and often a low confidence."""
        confidence = self.in_domain_regression.compute_z_scores(signals, "confidence")
        distance = self.in_domain_regression.compute_z_scores(signals, "distance")
        return _IN_DOMAIN_CONFIDENCE_WEIGHT * confidence - distance

    def compute_correctness(self, labels: Mapping[int, object], predictions: Predictions) -> dict[int, bool]:
        """Return, for each row index in `labels`, whether that row of `predictions` matches the true label."""
        if not isinstance(labels, Mapping):
            raise ParameterTypeError(
                t"{Parameter('labels')} must be a dict; got an object of type {type(labels).__name__}. Pass "
                t"{{index: label}} for the first rows of {Parameter('to_label')}."
            )
        for row in labels:
            if not isinstance(row, Integral) or not 0 <= row < len(predictions):
                raise ParameterError(
                    t"The keys of {Parameter('labels')} must be row indices from 0 to {len(predictions) - 1}, as in "
                    t"{Parameter('to_label')}; got {row!r}."
                )
        rows = [int(row) for row in labels]
        predicted = [predictions.labels[row] for row in rows]
        matches = match_labels(predicted, self.vocabulary.names)
        predicted = [matches.get(label, label) for label in predicted]
        true_labels = self.vocabulary.translate_labels(parse_labels(labels.values(), "labels", rows), predicted)
        return {row: label == prediction for row, label, prediction in zip(rows, true_labels, predicted, strict=True)}


def _compute_singleton_mask(predictions: list[str], true_labels: list[str], training_classes: list[str]) -> np.ndarray:
    """Return (rows,): True where no other row and no training class has the predicted label.

    Its mean is the Good-Turing estimate of the rate at which new rows get a label that the vocabulary lacks.
    """
    row_counts = Counter(label for pair in zip(predictions, true_labels, strict=True) for label in set(pair))
    matches = match_labels(predictions, training_classes)
    return np.array([row_counts[label] == 1 and label not in matches for label in predictions])


def _fit_class_mapping(
    vocabulary: LabelVocabulary, features: CorrectnessFeatures, predictions: Predictions
) -> dict[str, str]:
    """Map the labels of `vocabulary` to training classes. The result is empty if `features` has no classes."""
    predicted_classes = features.predict_training_classes()
    if predicted_classes is None or features.classes is None:
        return {}
    class_mapping = map_labels_to_classes(vocabulary.names, predictions.labels, predicted_classes, features.classes)
    is_by_name = class_mapping == match_labels(vocabulary.names, features.classes)
    if is_by_name and not vocabulary.is_complete:
        # The model may later predict a class that it predicted for no validation row.
        return {name: name for name in features.classes} | class_mapping
    return class_mapping
