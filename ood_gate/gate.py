"""`OODGate`, the public interface. It validates arguments and delegates all computation."""

import inspect
import os
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import fields, replace
from numbers import Integral, Real
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from ood_gate.adapters import Predictions, adapt_model
from ood_gate.detector import Detector
from ood_gate.detector.explain import explain_input
from ood_gate.detector.fit import fit_detector, update_detector
from ood_gate.detector.inputs import FitInputs
from ood_gate.detector.training_outliers import check_training_rows
from ood_gate.encoders import Encoder
from ood_gate.encoders.devices import parse_device
from ood_gate.evaluation.results import Evaluation
from ood_gate.exceptions import Parameter, ParameterError, ParameterTypeError
from ood_gate.persistence.directory import save_document
from ood_gate.persistence.hub import load_document, push_document
from ood_gate.preprocessing.featurizers import parse_ignored_forms
from ood_gate.preprocessing.labels import Label
from ood_gate.results import Classification, Explanation, Verdict
from ood_gate.routing import GatedCall, OnOOD
from ood_gate.state import GateState, get_states_function
from ood_gate.stats.conformal import get_min_calibration_size
from ood_gate.utils.fork_safety import ForkSafeLock
from ood_gate.utils.validation import as_group_ids, as_rows, as_samples, is_single_input

if TYPE_CHECKING:
    import pandas as pd

    from ood_gate.drift.results import Shift, Timeline
    from ood_gate.drift.stream.monitor import Monitor
    from ood_gate.selective.accuracy import Estimate
    from ood_gate.selective.predictor import SelectivePredictor

Inputs = Iterable[Any]  # a text, or texts, pairs, chats or vectors in any container


class OODGate:
    """Flags inputs that are far from the training data, with a false-alarm rate of at most `alpha`.

    Args:
        pipeline: The model to wrap: a transformers text pipeline, a scikit-learn estimator, a SetFit model, or any
            callable, sync or async, from a list of inputs to a list of outputs. `check` needs none. Without one, a
            gate with classes answers with its own classifier, that of `classify`.
        alpha: The maximum fraction of new in-domain inputs that are flagged.
        on_ood: The action on a flagged input: "flag", "skip" (no model call), "raise", or a fallback callable.
        max_error: After `fit_trust`, the maximum error rate among accepted inputs. The others get "abstain", and the
            action of `on_ood`.
        encoder: "fast", a Hub id, a directory, a function from texts to vectors, or an object with `encode` or
            `embed_documents`. By default, a small model for the language of the training data.
        device: Where the encoder runs, such as "cpu", "cuda" or "cuda:1". By default, on a GPU if torch has one.
        prompts: The encoder's prefixes for a "query" and for a "document". By default, the model's own.
        ignore: "language", "length" or both: differences of form that should not flag a text. With "language", the
            default encoder is multilingual.
        hidden_states: Also use the pipeline's own hidden states. `fit` then requires `calibration`.
        seed: The seed for the choice of calibration rows, and for the permutation tests.

    Example:
        >>> import numpy as np
        >>> train = np.random.default_rng(0).normal(size=(200, 8))
        >>> gate = OODGate(lambda rows: ["a reply"] * len(rows), on_ood="skip").fit(train)
        >>> [result["output"] for result in gate([np.zeros(8), np.full(8, 5.0)])]
        ['a reply', None]
    """

    pipeline: object
    encoder: Encoder | None
    device: str | None
    prompts: Mapping[str, str] | None
    ignore: tuple[str, ...]
    hidden_states: bool
    seed: int
    _on_ood: OnOOD
    _alpha: float
    _max_error: float | None
    # One attribute, so that a refit replaces both atomically. Readers take no lock; `_fit_lock` serializes writers.
    _fitted: "tuple[Detector, SelectivePredictor | None] | None"
    _fit_lock: ForkSafeLock

    def __init__(
        self,
        pipeline: object = None,
        alpha: float = 0.05,
        *,
        on_ood: OnOOD = "flag",
        max_error: float | None = None,
        encoder: Encoder | None = None,
        device: str | int | None = None,
        prompts: Mapping[str, str] | None = None,
        ignore: str | Collection[str] = (),
        hidden_states: bool = False,
        seed: int = 0,
    ) -> None:
        if pipeline is not None:
            adapt_model(pipeline)  # raises if it is not a model
        if not isinstance(seed, Integral) or not 0 <= seed < 2**63:
            raise ParameterError(t"{Parameter('seed')} must be an integer from 0 to 2**63 - 1; got {seed!r}.")
        self.pipeline = pipeline
        self.on_ood = on_ood
        self.encoder = encoder
        self.device = parse_device(device)
        self.prompts = prompts
        self.ignore = parse_ignored_forms(ignore)
        self.hidden_states = hidden_states
        self.seed = seed
        self._fitted = None
        self._fit_lock = ForkSafeLock()
        self.alpha = alpha
        self.max_error = max_error

    @property
    def on_ood(self) -> OnOOD:
        """The action on a flagged input: "flag", "skip", "raise" or a fallback callable. You can set it at any time.

        Example:
            >>> OODGate(on_ood="skip").on_ood
            'skip'
        """
        return self._on_ood

    @on_ood.setter
    def on_ood(self, on_ood: OnOOD) -> None:
        if not callable(on_ood) and on_ood not in ("flag", "skip", "raise"):
            raise ParameterError(
                t"{Parameter('on_ood')} must be 'flag', 'skip', 'raise' or a fallback callable; got {on_ood!r}."
            )
        self._on_ood = on_ood

    @property
    def task(self) -> str:
        """The wrapped model's task, which `evaluate.evaluator` reads. A model without one is a text classifier.

        Example:
            >>> OODGate().task
            'text-classification'
        """
        return getattr(self.pipeline, "task", "text-classification")

    @property
    def alpha(self) -> float:
        """The maximum fraction of in-domain inputs that are flagged. You can set it after fitting too.

        Example:
            >>> import numpy as np
            >>> gate = OODGate().fit(np.random.default_rng(0).normal(size=(200, 8)))
            >>> gate.alpha = 0.01
            >>> gate.check([np.full(8, 5.0)])[0].is_ood
            True
        """
        return self._alpha

    @alpha.setter
    def alpha(self, alpha: float) -> None:
        if not isinstance(alpha, Real) or not 0 < alpha < 1:
            raise ParameterError(t"{Parameter('alpha')} must be between 0 and 1, such as 0.05; got {alpha!r}.")
        if self._fitted:
            row_count, min_count = len(get_state(self).detector.calibration), get_min_calibration_size(alpha)
            if row_count < min_count:
                raise ParameterError(
                    t"{Parameter('alpha', float(alpha))} needs {min_count} calibration rows, but this gate has "
                    t"{row_count}. Fit a new gate with that value."
                )
        self._alpha = float(alpha)

    @property
    def max_error(self) -> float | None:
        """The bound on the error rate of accepted inputs, with 90% confidence, on traffic like the validation rows.

        Setting a rate that those rows cannot certify raises an error, which names the lowest rate that they can.

        Example:
            >>> OODGate(max_error=0.02).max_error  # `fit_trust` has an example of its effect
            0.02
        """
        return self._max_error

    @max_error.setter
    def max_error(self, max_error: float | None) -> None:
        if max_error is not None:
            if not isinstance(max_error, Real) or not 0 < max_error < 1:
                raise ParameterError(
                    t"{Parameter('max_error')} must be between 0 and 1, such as 0.02, or None; got {max_error!r}."
                )
            if predictor := self._get_predictor():
                predictor.select_threshold(float(max_error))  # raises if the validation rows cannot certify it
        self._max_error = None if max_error is None else float(max_error)

    @property
    def has_trust(self) -> bool:
        """Whether `fit_trust` has run, so that predictions come with `p_correct`.

        Example:
            >>> OODGate().has_trust
            False
        """
        return self._get_predictor() is not None

    @property
    def validation_accuracy(self) -> float | None:
        """The model's accuracy on the validation rows of `fit_trust`, or None before that.

        Example:
            >>> import numpy as np
            >>> train, rows = np.random.default_rng(0).normal(size=(2, 200, 8))
            >>> labels = ["yes"] * 180 + ["no"] * 20
            >>> gate = OODGate().fit(train).fit_trust(rows, labels, predictions=["yes"] * 200, confidences=[0.9] * 200)
            >>> gate.validation_accuracy
            0.9
        """
        predictor = self._get_predictor()
        return predictor.validation_accuracy if predictor else None

    @property
    def validation_coverage(self) -> float | None:
        """The fraction of validation rows on which the gate does not abstain. None before `fit_trust`.

        Example:
            >>> import numpy as np
            >>> train, rows = np.random.default_rng(0).normal(size=(2, 200, 8))
            >>> labels, confidences = ["yes"] * 160 + ["no"] * 40, [0.99] * 160 + [0.5] * 40
            >>> gate = OODGate(max_error=0.05).fit(train)
            >>> gate = gate.fit_trust(rows, labels, predictions=["yes"] * 200, confidences=confidences)
            >>> 0.6 < gate.validation_coverage <= 0.8
            True
        """
        predictor = self._get_predictor()
        return predictor.compute_validation_coverage(self._max_error) if predictor else None

    @property
    def calibration_distances(self) -> np.ndarray:
        """The sorted distances of held-out in-domain rows, from which p-values are computed.

        Example:
            >>> import numpy as np
            >>> gate = OODGate().fit(np.random.default_rng(0).normal(size=(200, 8)))
            >>> gate.calibration_distances.shape
            (200,)
        """
        calibration = get_state(self).detector.calibration
        return np.repeat(calibration.distances, calibration.counts)

    @property
    def classes(self) -> list[Label]:
        """The training classes, without `foreign_labels`. Empty if the gate was fitted without labels.

        Example:
            >>> import numpy as np
            >>> OODGate().fit(np.random.default_rng(0).normal(size=(200, 8)), ["b", "a"] * 100).classes
            ['a', 'b']
        """
        return list(get_state(self).detector.class_names)

    @property
    def foreign_labels(self) -> list[Label]:
        """The labels whose rows `fit` and `update` take as OOD examples.

        Example:
            >>> import numpy as np
            >>> rows = np.random.default_rng(0).normal(size=(220, 8)) + np.repeat([[0], [9]], [200, 20], axis=0)
            >>> OODGate().fit(rows, ["a", "b"] * 100 + ["spam"] * 20, foreign="spam").foreign_labels
            ['spam']
        """
        return list(get_state(self).detector.auxiliary.ood_labels)

    @property
    def has_texts(self) -> bool:
        """Whether the gate holds its training texts. A loaded gate does only if it was saved with `include_texts`.

        Example:
            >>> import numpy as np
            >>> OODGate().fit(np.random.default_rng(0).normal(size=(200, 8))).has_texts
            False
        """
        return get_state(self).detector.has_texts

    def fit(
        self,
        data: Inputs,
        labels: Iterable[Any] | None = None,
        *,
        groups: Iterable[Any] | None = None,
        calibration: Inputs | None = None,
        traffic: Inputs | None = None,
        foreign: Inputs | Label | None = None,
        fine_tune: bool = False,
    ) -> Self:
        """Fit and calibrate the gate. The rows may be in any order, and may include duplicates and blanks.

        Args:
            data: The training data: texts, text pairs, vectors or chats. Each user turn of a chat becomes a row, here
                and in `calibration` and `traffic`.
            labels: Each row's class, or a list of its classes. They improve detection.
            groups: A name for each row, equal for rows that depend on each other, such as one customer's.
            calibration: In-domain inputs, if those differ from the training rows, as questions do from passages.
            traffic: Unlabelled inputs from production. The gate learns to detect the OOD topics among them.
            foreign: Inputs known to be OOD, or the label that marks them in `labels`. By default that is any
                conventional OOD label, such as "out_of_scope"; False takes every label as a class.
            fine_tune: Also train the encoder on `labels`, which takes minutes and needs the `torch` extra. It helps
                most on short texts. Checking is as fast as before, and needs no torch.

        Returns:
            The gate.

        Example:
            >>> import numpy as np
            >>> rng = np.random.default_rng(0)
            >>> labels = np.repeat([0, 1], 100)
            >>> gate = OODGate().fit(rng.normal(size=(200, 8)) + 9 * labels[:, None], labels)
            >>> gate.check([np.full(8, 4.5)])[0].is_ood
            True
        """
        inputs = FitInputs.from_arguments(as_samples(data, "data"), labels, groups, calibration, traffic, foreign)
        if self.hidden_states and calibration is None:
            raise ParameterError(
                t"{Parameter('hidden_states', True)} requires {Parameter('calibration')}: in-domain inputs that the "
                t"model was not trained on. Got {Parameter('calibration', None)}."
            )
        with self._fit_lock:
            detector = fit_detector(
                inputs,
                encoder=self.encoder,
                device=parse_device(self.device),
                prompts=self.prompts,
                ignored_forms=parse_ignored_forms(self.ignore),
                compute_states=get_states_function(self.pipeline) if self.hidden_states else None,
                fine_tune=fine_tune,
                alpha=self.alpha,
                seed=self.seed,
            )
            self._fitted = (detector, None)
        return self

    def update(
        self,
        data: Inputs | None = None,
        labels: Iterable[Any] | None = None,
        *,
        groups: Iterable[Any] | None = None,
        calibration: Inputs | None = None,
        traffic: Inputs | None = None,
        foreign: Inputs | Label | None = None,
    ) -> Self:
        """Add rows to a fitted or loaded gate, and calibrate it again. The arguments are those of `fit`.

        A fine-tuned encoder is kept as it is: the scorers are fitted on the new rows as with a pretrained one.

        It needs none of the earlier training texts. `p_correct` is refitted on the validation rows of `fit_trust`; a
        loaded gate lacks those, so it warns that `fit_trust` must run again.

        Example:
            >>> import numpy as np
            >>> rng = np.random.default_rng(0)
            >>> gate = OODGate().fit(rng.normal(size=(200, 8)))
            >>> gate.update(rng.normal(9, size=(100, 8))).check([np.full(8, 9.0)])[0].is_ood
            False
        """
        with self._fit_lock:
            state = get_state(self)
            samples = None if data is None else as_samples(data, "data")
            ood_labels, classes = state.detector.auxiliary.ood_labels, state.detector.class_names
            inputs = FitInputs.from_arguments(
                samples, labels, groups, calibration, traffic, foreign, ood_labels, classes
            )
            detector = update_detector(
                state.detector, inputs, compute_states=state.states_function, alpha=state.alpha, seed=state.seed
            )
            self._fitted = (detector, state.refit_predictor(detector))
        return self

    def fit_trust(
        self,
        data: Inputs,
        labels: Iterable[Any],
        *,
        groups: Iterable[Any] | None = None,
        predictions: Iterable[Any] | None = None,
        confidences: Iterable[Any] | None = None,
        **kwargs: Any,
    ) -> Self:
        """Fit `p_correct`, the probability that each prediction is correct. A later `fit` discards it.

        The predictions are the wrapped model's, or those that you pass, or else those of `classify`.

        Args:
            data: A few hundred inputs that the model was not trained on. Any that are training rows are left out.
            labels: Their true labels. One that the model cannot predict counts as an error.
            groups: A name for each row, equal within a conversation or other group, which counts as one observation.
            predictions: The model's label for each row, if you have them already. The gate then needs no model.
            confidences: The model's probability for each of `predictions`.
            kwargs: Passed to the model, such as `batch_size` or `candidate_labels`.

        Returns:
            The gate.

        Example:
            >>> from sklearn.datasets import make_blobs
            >>> from sklearn.linear_model import LogisticRegression
            >>> rows, labels = make_blobs(900, centers=[[-2, 0], [2, 0]], random_state=0)
            >>> gate = OODGate(LogisticRegression().fit(rows[:400], labels[:400])).fit(rows[:400], labels[:400])
            >>> gate.fit_trust(rows[400:], labels[400:]).max_error = 0.01
            >>> [result["ood"]["abstain"] for result in gate([[2, 0], [0, 0], [20, 0]])]
            [False, True, True]
        """
        with self._fit_lock:
            state = get_state(self)
            if predictions is None and confidences is None:
                model = state.get_model(kwargs)
                batch = state.predict_with_model(data, model, kwargs)
            else:
                model = None
                batch = state.attach_predictions(data, _parse_logged_predictions(predictions, confidences, kwargs))
            predictor = state.fit_predictor(batch, labels, groups, model, kwargs)
            self._fitted = (state.detector, predictor)
        # This raises if `max_error` cannot be certified. The gate keeps the predictor, so another rate can be set.
        predictor.select_threshold(self._max_error)
        return self

    def tradeoff(self) -> "pd.DataFrame":
        """Tabulate inputs rejected against errors avoided, on the validation rows of `fit_trust`.

        Returns:
            A row for each 5% of inputs rejected, lowest `p_correct` first. The columns are the fractions `answered`
            (accepted) and `handed_over` (rejected), the `min_p_correct` and the `error` rate among accepted inputs,
            the fraction of all `errors_avoided`, and the last two for confidence alone, as `confidence_error` and
            `confidence_errors_avoided`. `ood_gate.report.tradeoff.plot_tradeoff` plots it.

        Example:
            >>> import numpy as np
            >>> train, rows = np.random.default_rng(0).normal(size=(2, 200, 8))
            >>> labels = ["yes"] * 180 + ["no"] * 20
            >>> confidences = [0.9] * 180 + [0.6] * 20
            >>> gate = OODGate().fit(train).fit_trust(rows, labels, predictions=["yes"] * 200, confidences=confidences)
            >>> gate.tradeoff()["confidence_errors_avoided"].tolist()[:3]
            [0.0, 0.5, 1.0]
        """
        return get_state(self).require_predictor("tradeoff").build_tradeoff_table()

    def estimate(
        self,
        inputs: Inputs,
        labels: Mapping[int, Any] | None = None,
        *,
        groups: Iterable[Any] | None = None,
        predictions: Iterable[Any] | None = None,
        confidences: Iterable[Any] | None = None,
        **kwargs: Any,
    ) -> "Estimate":
        """Estimate the classifier's accuracy on a batch, without labels. Every row counts, whatever `on_ood` is.

        The estimate also says whether the guarantee of `max_error` applies to this batch.

        Args:
            inputs: The batch.
            labels: The true labels of the first rows of an earlier estimate's `to_label`, by index. A label for
                any other row counts for that row alone.
            groups: As for `fit_trust`.
            predictions: As for `fit_trust`.
            confidences: As for `fit_trust`.
            kwargs: Passed to the model.

        Example:
            >>> from sklearn.datasets import make_blobs
            >>> from sklearn.linear_model import LogisticRegression
            >>> rows, labels = make_blobs(1400, centers=[[-1, 0], [1, 0]], random_state=0)
            >>> gate = OODGate(LogisticRegression().fit(rows[:400], labels[:400])).fit(rows[:400], labels[:400])
            >>> low, high = gate.fit_trust(rows[400:900], labels[400:900]).estimate(rows[900:]).interval
            >>> low < gate.pipeline.score(rows[900:], labels[900:]) < high
            True
        """
        state = get_state(self)
        predictor = state.require_predictor("estimate")
        if predictions is None and confidences is None:
            model = state.get_verified_model(kwargs)
            if predictor.fingerprint:
                predictor.fingerprint.verify_model(model, kwargs)
            batch = state.predict_with_model(inputs, model, kwargs)
        else:
            batch = state.attach_predictions(inputs, _parse_logged_predictions(predictions, confidences, kwargs))
        estimate = state.estimate_accuracy(batch.features, batch.predictions, labels, _parse_groups(groups, len(batch)))
        return replace(estimate, verdicts=state.build_answer_verdicts(batch))

    def check(
        self, inputs: Inputs, *, predictions: Iterable[Any] | None = None, confidences: Iterable[Any] | None = None
    ) -> list[Verdict]:
        """Return one verdict for each input, in order. A verdict does not depend on the other inputs.

        Of a chat, the user's last turn is judged, in the context of the assistant's turn before it.

        After `fit_trust`, a log's `predictions` and `confidences` make each an `AnswerVerdict`, with `p_correct`.

        Example:
            >>> import numpy as np
            >>> gate = OODGate().fit(np.random.default_rng(0).normal(size=(200, 8)))
            >>> [verdict.is_ood for verdict in gate.check([np.zeros(8), np.full(8, 5.0)])]
            [False, True]
        """
        state = get_state(self)
        if predictions is None and confidences is None:
            return [verdict for scored in state.score_in_chunks(inputs) for verdict in scored.to_verdicts(state.alpha)]
        state.require_predictor("p_correct")
        batch = state.attach_predictions(inputs, Predictions.from_columns(predictions, confidences))
        return list(state.build_answer_verdicts(batch))

    def check_frame(
        self, inputs: Inputs, *, predictions: Iterable[Any] | None = None, confidences: Iterable[Any] | None = None
    ) -> "pd.DataFrame":
        """Return the verdicts of `check` as a DataFrame, with a column for each field. A Series' index is kept.

        Example:
            >>> import numpy as np, pandas as pd
            >>> gate = OODGate().fit(np.random.default_rng(0).normal(size=(200, 2)))
            >>> gate.check_frame(pd.Series({"near": [0.0, 0.0], "far": [9.0, 9.0]}))["is_ood"].to_dict()
            {'near': False, 'far': True}
        """
        import pandas as pd

        index = inputs.index if isinstance(inputs, pd.Series) else None
        verdicts = self.check(inputs, predictions=predictions, confidences=confidences)
        columns = [field.name for field in fields(verdicts[0] if verdicts else Verdict)]
        return pd.DataFrame(map(vars, verdicts), index, columns)

    def classify(self, inputs: Inputs) -> list[Classification]:
        """Return each input's most probable training class with its verdict. The gate must be fitted with labels.

        Example:
            >>> import numpy as np
            >>> train = np.random.default_rng(0).normal(size=(200, 8)) + np.repeat([[0], [9]], 100, axis=0)
            >>> gate = OODGate().fit(train, ["low"] * 100 + ["high"] * 100)
            >>> [(result.label, result.is_ood) for result in gate.classify([np.full(8, 9.0), np.full(8, 3.0)])]
            [('high', False), ('low', True)]
        """
        state = get_state(self)
        state.require_classes("classify")
        if state.max_error is not None and state.pipeline is None:
            state.require_predictor("max_error")
        return [result for scored in state.score_in_chunks(inputs) for result in state.classify(scored)]

    def __call__(self, inputs: Inputs, *args: Any, **kwargs: Any) -> Any:
        """Return the model's output for each input, with its verdict under "ood". Other arguments go to the model.

        An iterator is consumed lazily, and gives an iterator. If the model is async, await the call.

        Example:
            >>> import numpy as np
            >>> gate = OODGate(lambda rows: [{"label": "yes"} for _ in rows])
            >>> (result,) = gate.fit(np.random.default_rng(0).normal(size=(200, 8)))([np.full(8, 5.0)])
            >>> result["label"], result["ood"]["is_ood"]
            ('yes', True)
        """
        call = self._create_call(args, kwargs)
        if call.model.is_async:
            return self.acall(inputs, *args, **kwargs)
        if isinstance(inputs, Iterator):
            return call.process_stream(inputs)
        outputs = call.process_batch(call.model.normalize_rows(as_rows(inputs, "inputs"), kwargs))
        return outputs[0] if is_single_input(inputs) and call.model.returns_bare_dict else outputs

    async def acall(self, inputs: Inputs, *args: Any, **kwargs: Any) -> Any:
        """Call the gate from async code. The gate's own work, and a sync model's, runs in a thread.

        Example:
            >>> import asyncio, numpy as np
            >>> async def model(rows):
            ...     return ["a reply"] * len(rows)
            >>> gate = OODGate(model).fit(np.random.default_rng(0).normal(size=(200, 8)))
            >>> asyncio.run(gate.acall([np.zeros(8)]))[0]["output"]
            'a reply'
        """
        call = self._create_call(args, kwargs)
        outputs = await call.process_batch_async(call.model.normalize_rows(as_rows(inputs, "inputs"), kwargs))
        return outputs[0] if is_single_input(inputs) and call.model.returns_bare_dict else outputs

    def explain(self, sample: Any, neighbours: int = 5) -> Explanation:
        """Explain one input by its nearest training rows, its most distant segment or window, and its score terms.

        Example:
            >>> import numpy as np
            >>> train = np.random.default_rng(0).normal(size=(200, 8))
            >>> OODGate().fit(train).explain(train[7]).neighbours[0].position
            7
        """
        state = get_state(self)
        return explain_input(state.detector, state.score([sample]), state.alpha, neighbours)

    def embed(self, inputs: Inputs) -> np.ndarray:
        """Return the embeddings that the gate scores, of shape (inputs, dimensions). Vectors are returned unchanged.

        You can store them, and pass them to `check`, `compare` or `timeline` in place of the texts.

        Example:
            >>> from ood_gate.examples import film_reviews
            >>> OODGate().fit(film_reviews()).embed(["A fine film.", "A dull one."]).shape
            (2, 384)
        """
        return get_state(self).detector.embed(inputs)

    def check_training(self) -> dict[int, Verdict]:
        """Return each training row's leave-one-out verdict, by its index. The flagged rows may be outliers.

        A duplicated row is listed once. Blank rows and OOD examples are not listed.

        Example:
            >>> import numpy as np
            >>> train = np.random.default_rng(0).normal(size=(200, 8))
            >>> train[42] += 5
            >>> verdicts = OODGate().fit(train).check_training()
            >>> max(verdicts, key=lambda row: verdicts[row].distance)
            42
        """
        state = get_state(self)
        return check_training_rows(state.detector, state.alpha)

    def evaluate(self, in_domain: Inputs | None = None, foreign: Inputs | None = None) -> Evaluation:
        """Measure how well the gate works on inputs that it was not fitted on. Either argument may be omitted.

        With neither, a gate with at least three classes estimates the result for a new class by holding out its own.

        Args:
            in_domain: Inputs that should pass, ideally from production.
            foreign: Inputs that should be flagged.

        Example:
            >>> from sklearn.datasets import make_blobs
            >>> rows, labels = make_blobs(300, centers=[[0, 0], [1, 0], [30, 0], [0, 30]], random_state=0)
            >>> evaluation = OODGate().fit(rows, labels).evaluate()
            >>> sorted(evaluation.hardest_classes[:2]), round(evaluation.class_aurocs[3], 2)
            ([0, 1], 1.0)
        """
        return get_state(self).evaluate(in_domain, foreign)

    def compare(self, inputs: Inputs, *, groups: Iterable[Any] | None = None) -> "Shift":
        """Test a batch for a shift from the training data, by OOD rows or by changed proportions of in-domain ones.

        Args:
            inputs: The batch.
            groups: A name for each row, equal for rows that depend on each other. Pairs that share a text need none.

        Example:
            >>> import numpy as np
            >>> rng = np.random.default_rng(0)
            >>> gate = OODGate().fit(rng.normal(size=(200, 8)))
            >>> gate.compare(np.r_[rng.normal(size=(80, 8)), rng.normal(4, size=(20, 8))]).cause
            'foreign rows'
        """
        state = get_state(self)
        samples = as_samples(inputs, "inputs")
        group_ids = _parse_groups(groups, len(samples))
        return state.analyze_batch(state.score(samples), group_ids).result

    def timeline(
        self,
        inputs: Inputs,
        times: Iterable[Any] | None = None,
        every: str | None = None,
        by: Iterable[Any] | None = None,
        *,
        groups: Iterable[Any] | None = None,
        min_share: float = 0.0,
        day_first: bool | None = None,
        time_format: str | None = None,
    ) -> "Timeline":
        """Find the periods and segments in which a log shifted, and its new topics. Each input is encoded once.

        Args:
            inputs: The log's rows.
            times: Each row's time: a datetime, a date as text, or epoch seconds or milliseconds.
            every: "hour", "day", "week" or "month". By default, one that suits the log's span.
            by: Each row's segment, such as its channel.
            groups: As for `compare`.
            min_share: A shift of less than this fraction of the rows is ignored, however significant it is.
            day_first: Whether 01/02 is the first of February, if `times` is ambiguous.
            time_format: The `strptime` pattern of `times`, such as "%y/%m/%d". The clock time may be left out of it.

        Example:
            >>> import numpy as np
            >>> rng = np.random.default_rng(0)
            >>> gate = OODGate().fit(rng.normal(size=(400, 8)))
            >>> log = np.r_[rng.normal(size=(170, 8)), rng.normal(4, size=(30, 8))]
            >>> times = ["2026-03-02"] * 100 + ["2026-03-09"] * 100
            >>> [period.is_shifted for period in gate.timeline(log, times, every="week").periods]
            [False, True]
        """
        from ood_gate.drift.timeline.grid import Grid

        state = get_state(self)
        samples = as_samples(inputs, "inputs")
        grid = Grid.from_columns(len(samples), times, every, by, day_first, time_format)
        group_ids = _parse_groups(groups, len(samples))
        return state.analyze_timeline(state.score_in_chunks(samples), grid, group_ids, min_share).result

    def monitor(self, run_length: float = 10_000) -> "Monitor":
        """Create a stream monitor, with on average at least `run_length` in-domain inputs to a false alarm.

        It keeps the gate's current state, and is not affected by a later `fit` or `update`.

        Example:
            >>> import numpy as np
            >>> gate = OODGate().fit(np.random.default_rng(0).normal(size=(200, 8)))
            >>> monitor = gate.monitor()
            >>> bool(monitor.update(np.random.default_rng(1).normal(5, size=(50, 8))).alarm)
            True
        """
        return get_state(self).create_monitor(run_length)

    def save_pretrained(self, path: str | os.PathLike[str], *, include_texts: bool = False) -> None:
        """Write the gate, without its model, to a directory. An earlier gate there is replaced atomically.

        Args:
            path: The directory, which is created if it does not exist.
            include_texts: Also save the training texts, so that `explain` can quote them.

        Example:
            >>> import tempfile, numpy as np
            >>> train = np.random.default_rng(0).normal(size=(200, 8))
            >>> gate = OODGate().fit(train)
            >>> with tempfile.TemporaryDirectory() as path:
            ...     gate.save_pretrained(path)
            ...     OODGate.from_pretrained(path).check(train) == gate.check(train)
            True
        """
        save_document(Path(path), get_state(self).to_document(include_texts))

    @classmethod
    def from_pretrained(
        cls,
        path: str | os.PathLike[str],
        pipeline: object = None,
        *,
        token: str | bool | None = None,
        revision: str | None = None,
        local_files_only: bool = False,
        **options: Any,
    ) -> Self:
        """Load a gate that any release saved.

        Args:
            path: A directory or a Hub id.
            pipeline: The model to wrap.
            token: For a private gate or encoder on the Hub.
            revision: The gate's branch, tag or commit on the Hub.
            local_files_only: Use only cached files.
            options: Constructor arguments, such as `alpha`, `max_error`, `on_ood`, `encoder` and `device`.

        Example:
            >>> import tempfile, numpy as np
            >>> with tempfile.TemporaryDirectory() as path:
            ...     OODGate().fit(np.random.default_rng(0).normal(size=(200, 8))).save_pretrained(path)
            ...     OODGate.from_pretrained(path, alpha=0.1).alpha
            0.1
        """
        hub_options = {"token": token, "local_files_only": local_files_only}
        document = load_document(path, revision=revision, **hub_options)
        device = parse_device(options.get("device"))
        saved = GateState.from_document(document, options.get("encoder"), device=device, **hub_options)
        defaults: dict[str, Any] = {"seed": saved.seed, "hidden_states": saved.detector.uses_hidden_states}
        ignored_forms = saved.detector.featurizer.ignored_forms
        defaults["ignore"] = ignored_forms
        gate = cls(pipeline, **defaults | options)
        if gate.ignore != ignored_forms and saved.detector.fit_context.is_text:
            raise ParameterError(
                t"{Parameter('ignore')} is {gate.ignore!r}, but this gate was fitted with {ignored_forms!r}. Fit a new "
                t"gate with that value."
            )
        gate._fitted = (saved.detector, saved.predictor)
        gate.alpha = options.get("alpha", saved.alpha)
        # The saved `max_error` is not validated here, so that a gate that cannot certify it can still be loaded.
        gate._max_error = saved.max_error
        if "max_error" in options:
            gate.max_error = options["max_error"]
        return gate

    def push_to_hub(
        self, repo_id: str, *, private: bool = True, include_texts: bool = False, token: str | None = None
    ) -> str:
        """Upload the gate, to a private repository by default, and return its URL.

        Example:
            >>> gate.push_to_hub("my-name/my-gate")  # doctest: +SKIP
        """
        return push_document(get_state(self).to_document(include_texts), repo_id, private, token)

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """Return the constructor's arguments, as scikit-learn's estimators do.

        Example:
            >>> OODGate(alpha=0.1).get_params()["alpha"]
            0.1
        """
        return {name: getattr(self, name) for name in inspect.signature(OODGate).parameters}

    def __sklearn_clone__(self) -> Self:
        """Return an unfitted gate around the same model, which stays fitted."""
        return type(self)(**self.get_params())

    def _get_predictor(self) -> "SelectivePredictor | None":
        return get_state(self).predictor if self._fitted else None

    def _create_call(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> GatedCall:
        state = get_state(self)
        model = state.get_verified_model(kwargs)
        if state.max_error is not None:  # fail before any input is scored if it cannot be certified
            state.require_predictor("max_error").select_threshold(state.max_error)
        return GatedCall(state, model, self.on_ood, args, kwargs)


def get_state(gate: OODGate) -> GateState:
    """Return the current state of a fitted `gate`. This is internal: for the gate, `analysis`, benchmarks and tests."""
    fitted = gate._fitted
    if fitted is None:
        raise ParameterError(
            t"This gate is not fitted. Call {Parameter('fit')} first, or load a gate with "
            t"{Parameter('from_pretrained')}."
        )
    detector, predictor = fitted
    alpha = gate.alpha
    predictor = predictor and predictor.with_alpha(alpha)
    return GateState(detector, predictor, gate.pipeline, alpha, gate.max_error, gate.seed)


def _parse_groups(groups: Iterable[Any] | None, row_count: int) -> np.ndarray | None:
    return None if groups is None else as_group_ids(groups, "groups", row_count)


def _parse_logged_predictions(
    predictions: Iterable[Any] | None, confidences: Iterable[Any] | None, model_kwargs: Mapping[str, Any]
) -> Predictions:
    """Parse a log's columns. They replace the model's call, so `model_kwargs` must be empty."""
    if model_kwargs:
        raise ParameterTypeError(
            t"{Parameter(min(model_kwargs))} would be passed to the model, which is not called when "
            t"{Parameter('predictions')} are given. Remove it."
        )
    return Predictions.from_columns(predictions, confidences)
