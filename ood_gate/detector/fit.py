"""Fitting and updating a detector.

`fit_detector` encodes the user's data. `update_detector` encodes only the new rows and merges them with the stored
ones. Both then call `_fit_and_calibrate`, which is the method itself.
"""

from collections.abc import Mapping
from contextlib import nullcontext
from dataclasses import replace

import numpy as np

from ood_gate.detector.calibration import (
    CalibrationSet,
    compute_min_stable_alpha,
    require_calibration_size,
    require_training_size,
)
from ood_gate.detector.classifier import TemperatureScaling
from ood_gate.detector.contents import (
    add_traffic_boilerplate,
    extract_contents,
    fit_boilerplate,
    fit_segmenter,
    mask_boilerplate,
)
from ood_gate.detector.detector import AuxiliaryDatasets, Detector
from ood_gate.detector.drift_reference import DriftReference
from ood_gate.detector.embeddings import keep_embeddings_only
from ood_gate.detector.fine_tuning import fine_tune_featurizer
from ood_gate.detector.inputs import FitInputs
from ood_gate.detector.legacy.format_3 import drop_private_terms
from ood_gate.detector.outlier_exposure import add_ood_example_scorer
from ood_gate.detector.pu_learning import add_traffic_scorer
from ood_gate.detector.selection_bias import mark_representative_rows
from ood_gate.encoders import MULTILINGUAL, Encoder, choose_default_encoder
from ood_gate.encoders.config import EncoderConfig
from ood_gate.exceptions import Parameter, ParameterError
from ood_gate.preprocessing.dataset import EncodedDataset, StatesFunction
from ood_gate.preprocessing.featurizers import IGNORABLE_FORMS, Featurizer, TextFeaturizer, VectorFeaturizer
from ood_gate.preprocessing.matching import NO_MATCH
from ood_gate.preprocessing.raw_dataset import RawDataset
from ood_gate.scorers import LEGACY_SCORERS, fit_scorers
from ood_gate.scorers.base import FitContext, TrainableScorer
from ood_gate.scorers.ensemble import ScoreEnsemble
from ood_gate.scorers.hidden_states import MAX_HIDDEN_STATE_ROWS, HiddenStateScorer
from ood_gate.scorers.training_index import TrainingIndex
from ood_gate.segments.probe import TopicProbe
from ood_gate.segments.segmenter import Segmenter
from ood_gate.text.keywords import WordCounts, count_training_words
from ood_gate.utils.parallel import limit_blas_threads
from ood_gate.utils.validation import require_same_kind

MAX_CALIBRATION_ROWS = 100_000
MAX_TRAFFIC_ROWS = 10_000  # the fit time is cubic in this count
MAX_OOD_EXAMPLES = 3_000
# On fewer values (windows * dimensions), BLAS threads gain little, and they slow a busy machine down.
_MIN_VALUES_FOR_BLAS_THREADS = 1_000_000
_FORM_BY_PART = {"language": "language", "wording": "language", "length": "length"}


def fit_detector(
    inputs: FitInputs,
    *,
    encoder: Encoder | None,
    device: str | None,
    prompts: Mapping[str, str] | None,
    ignored_forms: tuple[str, ...],
    compute_states: StatesFunction | None,
    fine_tune: bool,
    alpha: float,
    seed: int,
) -> Detector:
    """Fit a new detector.

    Args:
        inputs: The training data, which is required, and the auxiliary data.
        encoder: The embedding model for texts, or None to choose one by their language.
        device: The encoder's device, or None to select one.
        prompts: The encoder's prompts by role, or None for its own.
        ignored_forms: The argument `ignore`.
        compute_states: If given, the wrapped model's hidden states are scored too.
        fine_tune: Whether to fine-tune the encoder on the training data's classes.
        alpha: The false-alarm rate, which sets the minimum number of calibration rows.
        seed: Sets the row order, and so which rows calibrate.
    """
    featurizer, segmenter = _fit_preprocessing(inputs, encoder, device, prompts, ignored_forms)
    inputs, segmenter = _apply_segmenter(inputs, segmenter, featurizer)
    assert inputs.training is not None
    featurizer, training_data, word_counts = _encode_training_data(inputs.training, featurizer, seed)
    if training_data is None:
        raise ParameterError(
            t"Every row of {Parameter('data')} is blank or has an OOD label, or is a chat without a topic. "
            t"Pass in-domain texts."
        )
    require_training_size(len(training_data), alpha, has_calibration_data=inputs.calibration is not None)
    if fine_tune:
        if not isinstance(featurizer, TextFeaturizer) or segmenter is None:
            raise ParameterError(t"{Parameter('fine_tune', True)} needs texts, but {Parameter('data')} has vectors.")
        held_out_alpha = alpha if inputs.calibration is None else None
        featurizer, training_data = fine_tune_featurizer(
            featurizer, training_data, [*inputs.training.samples], held_out_alpha, seed
        )
        segmenter = replace(segmenter, probe=TopicProbe.load_or_fit(featurizer))

    hidden_state_scorer = None
    if compute_states:
        rows = replace(inputs.training, indices=training_data.source_indices)
        samples = rows.get_original_samples(MAX_HIDDEN_STATE_ROWS)
        hidden_state_scorer = HiddenStateScorer.fit(compute_states(samples))

    auxiliary = _encode_auxiliary_data(inputs, featurizer, compute_states, seed)
    if inputs.calibration is not None:
        auxiliary = _validate_calibration(auxiliary, training_data, alpha, bool(compute_states or fine_tune))
    return _fit_and_calibrate(featurizer, segmenter, training_data, auxiliary, hidden_state_scorer, word_counts, alpha)


def update_detector(
    detector: Detector, inputs: FitInputs, *, compute_states: StatesFunction | None, alpha: float, seed: int
) -> Detector:
    """Refit on the rows of `detector` and `inputs` together. The other arguments are those of `fit_detector`.

    A row's latest label wins: a new OOD example leaves the training data, and a new training row is no OOD example.
    """
    _validate_update(detector, inputs)
    previous = drop_private_terms(detector)
    inputs, segmenter = _apply_segmenter(inputs, detector.segmenter, previous.featurizer)
    featurizer, added, word_counts = _encode_training_data(inputs.training, previous.featurizer, seed, previous)
    old, new = previous.auxiliary, _encode_auxiliary_data(inputs, featurizer, compute_states, seed)
    if added and old.calibration is None:
        added = mark_representative_rows(added, detector)

    training_data = _merge_datasets(previous.training_data.drop_rows_in(new.ood_examples), added)
    if training_data is None or len(training_data) < 2:
        raise ParameterError(
            t"{Parameter('foreign')} contains the gate's training rows, so that none are left. Pass other rows."
        )
    old_calibration = old.calibration and old.calibration.drop_rows_in(new.ood_examples)
    old_ood_examples = old.ood_examples and old.ood_examples.drop_rows_in(added).drop_rows_in(new.calibration)
    auxiliary = AuxiliaryDatasets(
        calibration=_merge_datasets(old_calibration, new.calibration, MAX_CALIBRATION_ROWS),
        traffic=_merge_datasets(old.traffic, new.traffic, MAX_TRAFFIC_ROWS),
        ood_examples=_merge_datasets(old_ood_examples, new.ood_examples, MAX_OOD_EXAMPLES),
        ood_labels=new.ood_labels,
    )
    if old.calibration is not None or inputs.calibration is not None:
        has_trained_network = bool(compute_states) or detector.is_fine_tuned
        auxiliary = _validate_calibration(auxiliary, training_data, alpha, has_trained_network)
    return _fit_and_calibrate(
        featurizer, segmenter, training_data, auxiliary, detector.hidden_state_scorer, word_counts, alpha
    )


def upgrade_detector(detector: Detector, alpha: float) -> Detector:
    """Return `detector` if its scorers can be fitted on a subset of its rows, and else a new detector on those rows."""
    if not any(type(scorer) in LEGACY_SCORERS for scorer in detector.ensemble.scorers):
        return detector
    return _fit_and_calibrate(
        detector.featurizer, detector.segmenter, detector.training_data, detector.auxiliary, None, None, alpha
    )


def fit_embedding_detector(detector: Detector) -> Detector:
    """Fit a detector on the embeddings alone of the texts of `detector`, with as many calibration rows."""
    assert isinstance(detector.featurizer, TextFeaturizer)
    return _fit_and_calibrate(
        featurizer=replace(detector.featurizer, ignored_forms=IGNORABLE_FORMS),
        segmenter=None,
        training_data=keep_embeddings_only(detector.training_data),
        auxiliary=detector.auxiliary.map_datasets(keep_embeddings_only),
        hidden_state_scorer=None,
        word_counts=None,
        alpha=compute_min_stable_alpha(detector.calibration),
    )


def _fit_and_calibrate(
    featurizer: Featurizer,
    segmenter: Segmenter | None,
    training_data: EncodedDataset,
    auxiliary: AuxiliaryDatasets,
    hidden_state_scorer: HiddenStateScorer | None,
    word_counts: WordCounts | None,
    alpha: float,
) -> Detector:
    """Build a detector from encoded data."""
    # The auxiliary data is saved too, so it may keep only the terms that passed the training data's privacy filter.
    vocabulary = np.unique(training_data.batch.terms.columns)
    auxiliary = auxiliary.map_datasets(lambda dataset: dataset.restrict_terms(vocabulary))

    # 1. Index the training data, and fit each scorer that applies to it.
    is_small = training_data.batch.windows.vectors.size < _MIN_VALUES_FOR_BLAS_THREADS
    with limit_blas_threads() if is_small else nullcontext():
        context = FitContext(TrainingIndex.fit(training_data), auxiliary.calibration, featurizer.has_passages)
        scorers: list[TrainableScorer | HiddenStateScorer] = [*fit_scorers(context)]
    if hidden_state_scorer:
        scorers.append(hidden_state_scorer)

    # 2. Score in-domain rows that the scorers have not seen, by cross-validation where they are training rows.
    calibration_set = CalibrationSet.build(scorers, context, alpha)

    # 3. Standardize each score on those rows. The weighted sum of the standardized scores is the distance.
    terms = [term for scorer in scorers for term in scorer.get_terms(context)]
    terms = [term for term in terms if _FORM_BY_PART.get(term.part) not in featurizer.ignored_forms]
    ensemble = ScoreEnsemble.fit(scorers, terms, calibration_set.get_ordinary_scores(), featurizer.scale)

    # 4. Add a discriminator for the traffic, which also subsamples the calibration rows, and one for the OOD examples.
    if auxiliary.traffic:
        ensemble, calibration_set = add_traffic_scorer(ensemble, calibration_set, auxiliary.traffic, context, alpha)
    if auxiliary.ood_examples:
        ensemble, calibration_set = add_ood_example_scorer(ensemble, calibration_set, auxiliary.ood_examples, context)

    # 5. The distances of the calibration rows define the conformal p-values and the reference for drift tests.
    distances = ensemble.compute_distances(calibration_set.window_scores)
    return Detector(
        featurizer=featurizer,
        training_index=context.training_index,
        ensemble=ensemble,
        calibration=calibration_set.to_calibration(distances),
        drift_reference=DriftReference.build(
            calibration_set, distances, featurizer, training_data.class_names, word_counts
        ),
        auxiliary=auxiliary,
        segmenter=segmenter,
        temperature_scaling=TemperatureScaling.fit(calibration_set),
    )


def _fit_preprocessing(
    inputs: FitInputs,
    encoder: Encoder | None,
    device: str | None,
    prompts: Mapping[str, str] | None,
    ignored_forms: tuple[str, ...],
) -> tuple[Featurizer, Segmenter | None]:
    """Check that all `inputs` are of one kind, texts or vectors, and fit the featurizer, and for texts a segmenter."""
    samples_by_parameter = inputs.samples_by_parameter
    training_samples = samples_by_parameter["data"]
    for name, samples in samples_by_parameter.items():
        require_same_kind(samples, name, training_samples, "data")
    if isinstance(training_samples, np.ndarray):
        return VectorFeaturizer.fit(training_samples), None

    boilerplate = fit_boilerplate(inputs.training, inputs.calibration)
    training_texts = mask_boilerplate(training_samples, boilerplate)
    calibration_texts = mask_boilerplate(inputs.calibration.texts, boilerplate) if inputs.calibration else None
    if encoder is None:
        encoder = MULTILINGUAL if "language" in ignored_forms else choose_default_encoder(training_texts)
    featurizer = TextFeaturizer.fit(EncoderConfig.create(encoder, prompts, device), training_texts, calibration_texts)
    return replace(featurizer, ignored_forms=ignored_forms), fit_segmenter(inputs, boilerplate, featurizer)


def _apply_segmenter(
    inputs: FitInputs, segmenter: Segmenter | None, featurizer: Featurizer
) -> tuple[FitInputs, Segmenter | None]:
    """Return the contents of `inputs`, and `segmenter` with the boilerplate of their traffic."""
    if segmenter is None or isinstance(featurizer, VectorFeaturizer):
        return inputs, None
    segmenter = add_traffic_boilerplate(segmenter, inputs.traffic, featurizer)
    return extract_contents(inputs, segmenter, featurizer), segmenter


def _encode_training_data(
    raw: RawDataset | None, featurizer: Featurizer, seed: int, previous: Detector | None = None
) -> tuple[Featurizer, EncodedDataset | None, WordCounts | None]:
    """Deduplicate and encode the training rows in `raw`. An update passes the `previous` detector.

    For privacy, only the words that several independent rows share are kept, in all three results.

    Returns:
        The featurizer with the new words in its speller; the encoded rows, or None if there are none; and the word
        counts of the previous and the new rows together.
    """
    previous_counts = previous.drift_reference.word_counts if previous else None
    distinct = None if raw is None else raw.deduplicate(featurizer, seed)
    if not distinct:
        return featurizer, None, previous_counts
    if isinstance(featurizer, VectorFeaturizer):
        return featurizer, EncodedDataset.from_raw(distinct, featurizer), None

    featurizer = featurizer.extend_speller(distinct.texts, distinct.provenance)
    dataset = EncodedDataset.from_raw(distinct, featurizer, is_training=True)
    vocabulary = distinct.provenance.select_shared(dataset.batch.terms.columns, dataset.batch.terms.row_indices)
    if previous:
        vocabulary = np.union1d(vocabulary, previous.training_data.batch.terms.columns)
    word_counts = count_training_words(distinct.texts, distinct.provenance)
    if previous_counts is not None:
        word_counts = previous_counts.merge(word_counts)
    return featurizer, dataset.restrict_terms(vocabulary), word_counts


def _encode_auxiliary_data(
    inputs: FitInputs, featurizer: Featurizer, compute_states: StatesFunction | None, seed: int
) -> AuxiliaryDatasets:
    """Deduplicate and encode the calibration data, traffic and OOD examples of `inputs`."""

    def encode_dataset(raw: RawDataset | None, max_rows: int) -> EncodedDataset | None:
        distinct = None if raw is None else raw.deduplicate(featurizer, seed, max_rows)
        return EncodedDataset.from_raw(distinct, featurizer, compute_states=compute_states) if distinct else None

    return AuxiliaryDatasets(
        calibration=encode_dataset(inputs.calibration, MAX_CALIBRATION_ROWS),
        traffic=encode_dataset(inputs.traffic, MAX_TRAFFIC_ROWS),
        ood_examples=encode_dataset(inputs.ood_examples, MAX_OOD_EXAMPLES),
        ood_labels=inputs.ood_labels,
    )


def _validate_calibration(
    auxiliary: AuxiliaryDatasets, training_data: EncodedDataset, alpha: float, excludes_training_rows: bool
) -> AuxiliaryDatasets:
    """Return `auxiliary`, or raise `ParameterError` if it has too few calibration rows for `alpha`.

    Set `excludes_training_rows` to drop those if a network was trained on them, since that cannot be cross-validated.
    """
    calibration = auxiliary.calibration
    if calibration and excludes_training_rows:
        is_kept = (training_data.find_rows(calibration.batch) == NO_MATCH) | calibration.is_frequent_duplicate
        calibration = calibration.take(np.flatnonzero(is_kept))
    require_calibration_size(calibration, alpha, excludes_training_rows=excludes_training_rows)
    return replace(auxiliary, calibration=calibration)


def _validate_update(detector: Detector, inputs: FitInputs) -> None:
    """Raise `ValueError` unless `detector` supports updates and `inputs` match its kind of data and labels."""
    if not detector.supports_update:
        raise ParameterError(
            t"This gate was saved by oodsim 0.2 or earlier, without the data that {Parameter('update')} needs. "
            t"Fit it again on its training rows; it can be updated from then on."
        )
    if not inputs.samples_by_parameter:
        raise ParameterError(
            t"There is nothing to add. Pass training rows, {Parameter('calibration')}, {Parameter('traffic')} or "
            t"{Parameter('foreign')}."
        )
    for name, samples in inputs.samples_by_parameter.items():
        detector.featurizer.require_kind(samples, name)
    if inputs.training is None:
        return
    if inputs.training.labels is not None and not detector.class_names:
        raise ParameterError(
            t"This gate was fitted without labels. Omit {Parameter('labels')}, or fit the gate again with labels."
        )
    if inputs.training.labels is None and detector.class_names:
        raise ParameterError(
            t"This gate was fitted with labels. Pass {Parameter('labels')} for the new rows, or pass the rows as "
            t"{Parameter('traffic')}."
        )


def _merge_datasets(
    old: EncodedDataset | None, new: EncodedDataset | None, max_rows: int | None = None
) -> EncodedDataset | None:
    """Return the union of `old` and `new` within `max_rows`, or None if it is empty."""
    if old is None or new is None:
        return old or new or None
    return old.merge(new, max_rows)
