"""`GateState`, which connects the detector to selective prediction, drift detection and persistence.

`drift`, `evaluation` and `selective.predictor` are imported on first use: they need slow SciPy subpackages, such as
`scipy.optimize`, that `check` does not.
"""

import os
import warnings
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from ood_gate.adapters import ModelAdapter, OwnClassifierAdapter, Predictions, adapt_model
from ood_gate.adapters.model import Rows
from ood_gate.detector import Detector, ScoredBatch
from ood_gate.encoders import Encoder
from ood_gate.evaluation.results import Evaluation
from ood_gate.exceptions import Parameter, ParameterError, ParameterTypeError, TrustResetWarning
from ood_gate.persistence.document import Document
from ood_gate.persistence.schema import deserialize_detector, serialize_detector
from ood_gate.preprocessing.dataset import StatesFunction
from ood_gate.results import AnswerVerdict, Classification, Verdict
from ood_gate.selective.batch import PredictedBatch
from ood_gate.selective.features import CorrectnessFeatures
from ood_gate.utils.fork_safety import delay_fork
from ood_gate.utils.samples import Samples
from ood_gate.utils.validation import as_rows

if TYPE_CHECKING:
    from ood_gate.drift.results import DriftAnalysis, Shift, Timeline
    from ood_gate.drift.stream.monitor import Monitor
    from ood_gate.drift.timeline.grid import Grid
    from ood_gate.selective.accuracy import Estimate
    from ood_gate.selective.predictor import SelectivePredictor


@dataclass(frozen=True)
class GateState:
    """A fitted gate at one moment. Each call works on one state, so a concurrent refit never mixes two gates.

    `predictor` is None until `fit_trust` has run. The last four attributes are those of `OODGate`. In the methods,
    `group_ids` is (rows,) integers that are equal within a dependency group.
    """

    detector: Detector
    predictor: SelectivePredictor | None
    pipeline: object
    alpha: float
    max_error: float | None
    seed: int

    # Scoring

    @property
    def states_function(self) -> StatesFunction | None:
        """The function from samples to the pipeline's hidden states, if the detector uses them."""
        return get_states_function(self.pipeline) if self.detector.uses_hidden_states else None

    def score_in_chunks(self, inputs: object) -> Iterator[ScoredBatch]:
        """Validate `inputs`, and score them lazily, in order."""
        return self.detector.score_in_chunks(self.detector.validate_inputs(inputs), self.states_function)

    def score(self, inputs: object) -> ScoredBatch:
        """Score one or more `inputs` as one batch."""
        return ScoredBatch.concatenate(list(self.score_in_chunks(inputs)))

    def score_model_rows(
        self, model: ModelAdapter, rows: Rows, args: tuple[Any, ...], kwargs: Mapping[str, Any], first_row: int = 0
    ) -> tuple[Samples, Iterable[ScoredBatch], list[Any] | None]:
        """Score `rows`, which are in the input format of `model`. Errors number them from `first_row`.

        Returns:
            The validated samples, their scored chunks, and the model's outputs. The outputs are None unless the
            model is the gate's own classifier, or the detector needs hidden states, for which `model` is called with
            `args` and `kwargs`.
        """
        samples = self.detector.validate_inputs(model.extract_texts(rows, kwargs), first_row=first_row)
        if isinstance(model, OwnClassifierAdapter):
            chunks = list(self.score_in_chunks(samples))
            pairs = (pair for scored in chunks for pair in zip(*self.detector.classify(scored), strict=True))
            return samples, chunks, [{"label": label, "score": float(confidence)} for label, confidence in pairs]
        if self.detector.uses_hidden_states and len(samples):
            outputs, states = model.call_with_states(rows, *args, **kwargs)
            return samples, [self.detector.score(samples, states)], outputs
        return samples, self.detector.score_in_chunks(samples), None

    # Classification

    @property
    def can_classify(self) -> bool:
        """Whether the gate has the two or more classes that `classify` needs."""
        return len(self.detector.class_names) > 1

    @property
    def has_own_p_correct(self) -> bool:
        """Whether `fit_trust` has run on the predictions of `classify`."""
        return self.predictor is not None and self.predictor.is_for_own_classifier

    def require_classes(self, name: str) -> None:
        """Raise a `ParameterError` that names the public API `name`, unless `can_classify`."""
        if not self.can_classify:
            raise ParameterError(
                t"{Parameter(name)} requires at least 2 classes, but this gate has {len(self.detector.class_names)}. "
                t"Fit it with {Parameter('labels')}."
            )

    def classify(self, scored: ScoredBatch) -> list[Classification]:
        """Return the label and the verdict of each row of `scored`. This requires `can_classify`."""
        labels, confidences = self.detector.classify(scored)
        verdicts = scored.to_verdicts(self.alpha)
        if self.has_own_p_correct:
            predictions = Predictions.from_columns(labels, confidences)
            verdicts = self.add_p_correct(verdicts, self.extract_features(scored), predictions, range(len(scored)))
        return [
            Classification(label, confidence, **{"abstain": verdict.is_ood} | vars(verdict))
            for label, confidence, verdict in zip(labels, confidences.tolist(), verdicts, strict=True)
        ]

    # Selective prediction

    def get_model(self, kwargs: Mapping[str, Any]) -> ModelAdapter:
        """Return the wrapped model, which will get `kwargs`, or else the gate's own classifier."""
        if self.pipeline is not None:
            return adapt_model(self.pipeline)
        if not self.can_classify:
            raise ParameterError(
                t"This gate wraps no model and has no classes. Pass it a {Parameter('pipeline')}, fit it with "
                t"{Parameter('labels')}, or use {Parameter('check')}. {Parameter('fit_trust')} and "
                t"{Parameter('estimate')} also accept logged {Parameter('predictions')} and {Parameter('confidences')}."
            )
        if kwargs:
            raise ParameterTypeError(
                t"{Parameter(min(kwargs))} would be passed to a model, but this gate wraps no model. Remove it."
            )
        return OwnClassifierAdapter(self.detector.class_names)

    def get_verified_model(self, kwargs: Mapping[str, Any]) -> ModelAdapter:
        """Like `get_model`, but raise a `ParameterError` if `predictor` is for the other kind of classifier."""
        model = self.get_model(kwargs)
        if self.predictor is None or self.has_own_p_correct == isinstance(model, OwnClassifierAdapter):
            return model
        if self.pipeline is None:
            raise ParameterError(
                t"This gate wraps no model, but {Parameter('fit_trust')} ran on a model's predictions. Pass that "
                t"model as {Parameter('pipeline')}, or its logged {Parameter('predictions')} and "
                t"{Parameter('confidences')}."
            )
        raise ParameterError(
            t"{Parameter('fit_trust')} ran on the gate's own classifier, and not on {Parameter('pipeline')}. Run it "
            t"again with this model."
        )

    def require_predictor(self, name: str) -> SelectivePredictor:
        """Return `predictor`, or raise a `ParameterError` that says that the public API `name` needs it."""
        if self.predictor is None:
            raise ParameterError(
                t"{Parameter(name)} requires labelled validation rows. Pass them to {Parameter('fit_trust')} first."
            )
        return self.predictor

    def predict_with_model(self, inputs: object, model: ModelAdapter, kwargs: Mapping[str, Any]) -> PredictedBatch:
        """Run the detector and `model` on `inputs`, once each. `kwargs` go to the model."""
        if isinstance(model, OwnClassifierAdapter):
            return self.attach_predictions(inputs, None)
        rows = model.normalize_rows(as_rows(inputs, "inputs"), kwargs)
        samples, chunks, outputs = self.score_model_rows(model, rows, (), kwargs)
        predictions = Predictions.from_outputs(model(rows, **kwargs) if outputs is None else outputs)
        return PredictedBatch.from_chunks(self.detector, samples, predictions, chunks)

    def attach_predictions(self, inputs: object, predictions: Predictions | None) -> PredictedBatch:
        """Run the detector on `inputs`, which have the model's `predictions`, or else get its own classifier's."""
        samples = self.detector.validate_inputs(inputs)
        chunks = self.detector.score_in_chunks(samples, self.states_function)
        return PredictedBatch.from_chunks(self.detector, samples, predictions, chunks)

    def fit_predictor(
        self,
        batch: PredictedBatch,
        labels: Iterable[object],
        groups: Iterable[object] | None,
        model: ModelAdapter | None,
        kwargs: Mapping[str, Any],
    ) -> SelectivePredictor:
        """Fit a predictor on a validation `batch`. The arguments are those of `SelectivePredictor.fit`."""
        with delay_fork():
            from ood_gate.selective.predictor import SelectivePredictor

        return SelectivePredictor.fit(batch, labels, groups, self.alpha, model, kwargs)

    def refit_predictor(self, detector: Detector) -> SelectivePredictor | None:
        """Return `predictor` refitted for an updated `detector`. If that is impossible, warn and return None."""
        if self.predictor is None:
            return None
        cause = "a saved gate does not hold its validation rows."
        if validation_set := self.predictor.validation_set:
            updated = replace(self, detector=detector)
            predictions = None if self.has_own_p_correct else validation_set.predictions
            batch = updated.attach_predictions(validation_set.samples, predictions)
            try:
                return self.predictor.refit(batch, detector.class_names)
            except ValueError as error:
                cause = str(error)
        warning = TrustResetWarning(
            t"The update changed the distances, so this gate has no {Parameter('p_correct')}, and raises an error if "
            t"it is called with {Parameter('max_error')} set. Run {Parameter('fit_trust')} again. It was not refitted "
            t"automatically: {cause}"
        )
        warnings.warn(warning, skip_file_prefixes=(f"{Path(__file__).parent}{os.sep}",))
        return None

    def extract_features(self, scored: ScoredBatch) -> CorrectnessFeatures:
        """Return the part of `scored` that `p_correct` depends on."""
        return CorrectnessFeatures.from_scored_batch(self.detector, scored)

    def build_answer_verdicts(self, batch: PredictedBatch) -> list[AnswerVerdict]:
        """Return the verdict, with `p_correct` and `abstain`, of every row of `batch`."""
        verdicts = self.detector.build_verdicts(batch.features.distances, self.alpha)
        predictor = self.require_predictor("p_correct")
        return predictor.build_answer_verdicts(verdicts, batch.features, batch.predictions, self.max_error)

    def add_p_correct(
        self,
        verdicts: Sequence[Verdict],
        features: CorrectnessFeatures,
        predictions: Predictions,
        rows: Sequence[int] | np.ndarray,
    ) -> list[Verdict]:
        """Return `verdicts` with an `AnswerVerdict` at each of `rows`, which `features` and `predictions` cover."""
        predictor = self.require_predictor("p_correct")
        selected = [verdicts[row] for row in rows]
        answer_verdicts = predictor.build_answer_verdicts(selected, features, predictions, self.max_error)
        merged = list(verdicts)
        for row, verdict in zip(rows, answer_verdicts, strict=True):
            merged[row] = verdict
        return merged

    def estimate_accuracy(
        self,
        features: CorrectnessFeatures,
        predictions: Predictions,
        labels: Mapping[int, object] | None = None,
        group_ids: np.ndarray | None = None,
    ) -> Estimate:
        """Estimate the accuracy of `predictions`, given true `labels` by row index. The result has no `verdicts`."""
        return self.require_predictor("estimate").estimate_accuracy(
            features, predictions, labels, self.seed, max_error=self.max_error, groups=group_ids
        )

    # Evaluation

    def evaluate(self, in_domain: object, ood: object) -> Evaluation:
        """Measure the detector on the inputs that are not None, or else by holding out its own classes."""
        from ood_gate.evaluation.class_holdout import estimate_new_class_detection
        from ood_gate.evaluation.measurement import EvaluatedRows, measure_detector

        def score_rows(inputs: object, name: str) -> EvaluatedRows | None:
            if inputs is None:
                return None
            chunks = self.detector.score_in_chunks(self.detector.validate_inputs(inputs, name), self.states_function)
            return EvaluatedRows.from_chunks(self.detector, chunks, name)

        if in_domain is None and ood is None:
            return estimate_new_class_detection(self.detector, self.alpha)
        return measure_detector(
            self.detector, score_rows(in_domain, "in_domain"), score_rows(ood, "foreign"), self.alpha
        )

    # Drift detection

    def analyze_batch(self, scored: ScoredBatch, group_ids: np.ndarray | None = None) -> DriftAnalysis[Shift]:
        """Test `scored` against the detector's drift reference."""
        from ood_gate.drift.batch_test import analyze_batch

        return analyze_batch(self.detector, scored, alpha=self.alpha, seed=self.seed, group_ids=group_ids)

    def analyze_timeline(
        self, chunks: Iterable[ScoredBatch], grid: Grid, group_ids: np.ndarray | None = None, min_share: float = 0.0
    ) -> DriftAnalysis[Timeline]:
        """Test each period and segment of `grid`, whose rows are those of `chunks`, against the drift reference."""
        from ood_gate.drift.timeline.analysis import analyze_timeline
        from ood_gate.drift.timeline.scored_log import ScoredLog

        if not isinstance(min_share, int | float | np.floating) or not 0 <= min_share <= 1:
            raise ParameterError(
                t"{Parameter('min_share')} must be a number from 0 to 1, such as 0.02; got {min_share!r}."
            )
        log = ScoredLog.from_chunks(self.detector, chunks, grid, group_ids, self.alpha)
        return analyze_timeline(log, alpha=self.alpha, seed=self.seed, min_share=min_share)

    def create_monitor(self, run_length: float) -> Monitor:
        """Return a stream monitor with at least `run_length` in-domain inputs to a false alarm, on average."""
        from ood_gate.drift.stream.monitor import Monitor

        return Monitor(self.detector, run_length, self.states_function)

    # Persistence

    def to_document(self, include_texts: bool) -> Document:
        """Serialize everything but the pipeline. The training texts are included only if `include_texts`."""
        trust = None
        if self.predictor:
            with delay_fork():
                from ood_gate.persistence.selective import serialize_predictor

            trust = serialize_predictor(self.predictor)
        document = serialize_detector(self.detector, include_texts)
        settings = {"alpha": self.alpha, "max_error": self.max_error, "seed": int(self.seed)}
        return Document(settings | document.settings | {"trust": trust}, document.arrays)

    @classmethod
    def from_document(cls, document: Document, encoder: Encoder | None, **load_options: Any) -> GateState:
        """Deserialize a state without a pipeline. `encoder` replaces the saved one, and `load_options` load it."""
        settings = document.settings
        detector = deserialize_detector(document, encoder, **load_options)
        predictor = None
        if trust := settings.get("trust"):
            with delay_fork():
                from ood_gate.persistence.selective import deserialize_predictor

            predictor = deserialize_predictor(trust, settings["alpha"])
        return cls(detector, predictor, None, settings["alpha"], settings.get("max_error"), settings["seed"])


def get_states_function(pipeline: object) -> StatesFunction:
    """Return the function that computes the hidden states of `pipeline`."""
    if pipeline is None:
        raise ParameterTypeError(
            t"A gate with {Parameter('hidden_states', True)} requires its text-classification pipeline; got "
            t"{Parameter('pipeline', None)}."
        )
    return adapt_model(pipeline).compute_states
