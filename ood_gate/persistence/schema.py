"""The detector's schema in format 4.

Every stored key is a literal here or in a scorer's `to_state`, so renaming a field cannot change the format. Several
keys differ from the field that they store: "reader" is the featurizer, "features" are the scorers, "weights" are the
score terms, "samples" are the datasets, and "baseline" is the drift reference.
"""

from typing import Any

import numpy as np

from ood_gate.adapters import ModelStates
from ood_gate.detector.classifier import TemperatureScaling
from ood_gate.detector.detector import AuxiliaryDatasets, Detector
from ood_gate.detector.drift_reference import NO_CLASS, DriftReference
from ood_gate.encoders import Encoder, Windows
from ood_gate.encoders.config import EncoderConfig
from ood_gate.neighbors import Index
from ood_gate.neighbors.ivf import Cells
from ood_gate.numerics.sparse import SparseRows
from ood_gate.persistence.document import Arrays, Document, Json, add_prefix, select_by_prefix
from ood_gate.preprocessing.batch import EncodedBatch
from ood_gate.preprocessing.dataset import EncodedDataset
from ood_gate.preprocessing.featurizers import Featurizer, TextFeaturizer, VectorFeaturizer
from ood_gate.scorers import SCORERS_BY_NAME
from ood_gate.scorers.base import ScoreTerm
from ood_gate.scorers.ensemble import ScoreEnsemble
from ood_gate.scorers.training_index import TrainingIndex
from ood_gate.segments.boilerplate import Boilerplate
from ood_gate.segments.probe import TopicProbe
from ood_gate.segments.segmenter import Segmenter
from ood_gate.stats.conformal import Calibration
from ood_gate.stats.groups import NO_GROUP
from ood_gate.text.keywords import WordCounts
from ood_gate.text.ngrams import NgramSet
from ood_gate.text.spelling import Speller

_STORED_NO_GROUP = 0


def serialize_detector(detector: Detector, include_texts: bool) -> Document:
    """Convert `detector` to a document, with its training texts only if `include_texts`."""
    featurizer_document = _serialize_featurizer(detector.featurizer)
    calibration, auxiliary = detector.calibration, detector.auxiliary
    word_counts = detector.drift_reference.word_counts
    optional_datasets = {
        "calibration": auxiliary.calibration,
        "traffic": auxiliary.traffic,
        "foreign": auxiliary.ood_examples,
    }
    datasets = {"training": detector.training_data} | {key: data for key, data in optional_datasets.items() if data}
    dataset_documents = {key: _serialize_dataset(dataset, include_texts) for key, dataset in datasets.items()}

    settings = {
        **featurizer_document.settings,
        "features": [scorer.name for scorer in detector.ensemble.scorers],
        "weights": [_serialize_term(term) for term in detector.ensemble.terms],
        "samples": {key: document.settings for key, document in dataset_documents.items()},
        "can_update": detector.supports_update,
        "foreign_labels": list(auxiliary.ood_labels),
        "calibration_blanks": calibration.blank_count,
        "temperature": detector.temperature_scaling.temperature,
        "word_rows": 0 if word_counts is None else word_counts.row_count,
    }
    arrays = {
        **featurizer_document.arrays,
        **_serialize_index(detector.training_index.index),
        **_serialize_drift_reference(detector.drift_reference),
        "calibration/distances": calibration.distances,
        "calibration/counts": calibration.counts,
        "calibration/groups": calibration.groups,
    }
    if detector.segmenter:
        segmenter_document = _serialize_segmenter(detector.segmenter)
        settings["segmenter"] = segmenter_document.settings
        arrays |= add_prefix("segmenter", segmenter_document.arrays)
    for key, document in dataset_documents.items():
        arrays |= add_prefix(f"samples/{key}", document.arrays)
    for scorer in detector.ensemble.scorers:
        arrays |= add_prefix(f"features/{scorer.name}", scorer.to_state())
    return Document(settings, arrays)


def deserialize_detector(document: Document, encoder: Encoder | None, **load_options: Any) -> Detector:
    """Restore a detector. `encoder` overrides the saved encoder, and `load_options` apply to loading it."""
    settings, arrays = document.settings, document.arrays
    datasets = {
        key: _deserialize_dataset(dataset_settings, select_by_prefix(f"samples/{key}", arrays))
        for key, dataset_settings in settings["samples"].items()
    }
    training_data = datasets["training"]
    training_index = TrainingIndex(training_data, _deserialize_index(arrays, training_data.batch.windows.vectors))
    scorers = tuple(
        SCORERS_BY_NAME[name].from_state(select_by_prefix(f"features/{name}", arrays), training_index)
        for name in settings["features"]
    )
    return Detector(
        featurizer=_deserialize_featurizer(document, encoder, load_options),
        training_index=training_index,
        ensemble=ScoreEnsemble(scorers, tuple(map(_deserialize_term, settings["weights"]))),
        calibration=Calibration(
            distances=arrays["calibration/distances"],
            counts=arrays["calibration/counts"],
            groups=arrays["calibration/groups"],
            blank_count=settings["calibration_blanks"],
        ),
        drift_reference=_deserialize_drift_reference(document, datasets),
        auxiliary=AuxiliaryDatasets(
            calibration=datasets.get("calibration"),
            traffic=datasets.get("traffic"),
            ood_examples=datasets.get("foreign"),
            ood_labels=tuple(settings["foreign_labels"]),
        ),
        supports_update=settings["can_update"],
        segmenter=_deserialize_segmenter(document),
        temperature_scaling=TemperatureScaling(settings.get("temperature", TemperatureScaling.temperature)),
    )


def _serialize_featurizer(featurizer: Featurizer) -> Document:
    if isinstance(featurizer, VectorFeaturizer):
        return Document({"encoder": None, "reader": {"scale": featurizer.scale}}, {"reader/centre": featurizer.centre})
    settings = {
        "normalization": list(featurizer.normalization_steps),
        "halves": featurizer.splits_in_half,
        "most_unknown": featurizer.max_unknown_fraction,
        "training_role": featurizer.training_role,
        "has_bigrams": featurizer.has_bigrams,
        "ignored_forms": list(featurizer.ignored_forms),
    }
    arrays = add_prefix("tuned_weights", featurizer.encoder.tuned_weights)
    if speller := featurizer.speller:
        arrays |= add_prefix(
            "speller", {"words": speller.words, "counts": speller.counts, "ngrams": speller.ngrams.bits}
        )
    return Document({"encoder": featurizer.encoder.to_json(), "reader": settings}, arrays)


def _deserialize_featurizer(document: Document, encoder: Encoder | None, load_options: Json) -> Featurizer:
    settings = document.settings["reader"]
    if document.settings["encoder"] is None:
        return VectorFeaturizer(document.arrays["reader/centre"], settings["scale"])
    speller = select_by_prefix("speller", document.arrays)
    tuned_weights = select_by_prefix("tuned_weights", document.arrays)
    return TextFeaturizer(
        encoder=EncoderConfig.from_json(document.settings["encoder"], encoder, tuned_weights, **load_options),
        normalization_steps=tuple(settings["normalization"]),
        speller=Speller(speller["words"], speller["counts"], NgramSet(speller["ngrams"])) if speller else None,
        splits_in_half=settings["halves"],
        max_unknown_fraction=settings["most_unknown"],
        training_role=settings["training_role"],
        has_bigrams=settings["has_bigrams"],
        ignored_forms=tuple(settings.get("ignored_forms", ())),
    )


def _serialize_segmenter(segmenter: Segmenter) -> Document:
    boilerplate, probe = segmenter.boilerplate, segmenter.probe
    settings = {
        "max_segment_count": segmenter.max_segment_count,
        "prefixes": sorted(boilerplate.prefixes),
        "suffixes": sorted(boilerplate.suffixes),
        "segments": sorted(boilerplate.segments),
    }
    arrays = {
        "centre": probe.centre,
        "embedding_weights": probe.embedding_weights,
        "term_weights": probe.term_weights,
        "bias": probe.bias,
    }
    return Document(settings, arrays)


def _deserialize_segmenter(document: Document) -> Segmenter | None:
    settings, arrays = document.settings.get("segmenter"), select_by_prefix("segmenter", document.arrays)
    if settings is None:
        return None
    prefixes, suffixes = (frozenset(map(tuple, settings[key])) for key in ("prefixes", "suffixes"))
    return Segmenter(
        boilerplate=Boilerplate(prefixes, suffixes, frozenset(settings["segments"])),
        probe=TopicProbe(arrays["centre"], arrays["embedding_weights"], arrays["term_weights"], arrays["bias"]),
        max_segment_count=settings["max_segment_count"],
    )


def _serialize_index(index: Index) -> Arrays:
    """Omit the points, which are stored with the training data."""
    arrays = {"index/centre": index.centre, "index/axes": index.axes}
    if index.cells:
        arrays |= {"index/cell_centres": index.cells.centres, "index/cell_assignments": index.cells.assignments}
    return arrays


def _deserialize_index(arrays: Arrays, points: np.ndarray) -> Index:
    cells = None
    if "index/cell_centres" in arrays:
        cells = Cells(arrays["index/cell_centres"], arrays["index/cell_assignments"])
    return Index(points, arrays["index/centre"], arrays["index/axes"], cells)


def _serialize_term(term: ScoreTerm) -> Json:
    return {
        "part": term.part,
        "signal": term.score_name,
        "weight": term.weight,
        "start": term.threshold,
        "cap": term.cap,
        "mean": term.mean,
        "deviation": term.std,
    }


def _deserialize_term(settings: Json) -> ScoreTerm:
    return ScoreTerm(
        part=settings["part"],
        score_name=settings["signal"],
        weight=settings["weight"],
        threshold=settings["start"],
        cap=settings["cap"],
        mean=settings["mean"],
        std=settings["deviation"],
    )


def _serialize_dataset(dataset: EncodedDataset, include_texts: bool) -> Document:
    batch = dataset.batch
    settings = {
        "class_names": list(dataset.class_names),
        "blanks": dataset.blank_count,
        "given": dataset.total_row_count,
        "texts": dataset.texts if include_texts else None,
    }
    arrays = {
        "vectors": batch.windows.vectors,
        "window_tokens": batch.windows.token_counts,
        "window_counts": batch.windows.window_counts,
        "terms": batch.terms.columns,
        "term_counts": batch.terms.counts,
        "sizes": batch.sizes,
        "positions": dataset.source_indices,
        "counts": dataset.counts,
        "occasions": dataset.effective_counts,
        "groups": np.where(dataset.group_hashes == NO_GROUP, _STORED_NO_GROUP, dataset.group_hashes),
        "near_duplicate_ids": dataset.near_duplicate_ids,
        "is_representative": dataset.is_representative,
        "labels": dataset.labels.columns,
        "label_counts": dataset.labels.counts,
    }
    if batch.states is not None:
        arrays |= {"hidden_states": batch.states.hidden, "logits": batch.states.logits}
    return Document(settings, arrays)


def _deserialize_dataset(settings: Json, arrays: Arrays) -> EncodedDataset:
    batch = EncodedBatch(
        windows=Windows(arrays["vectors"], arrays["window_tokens"], arrays["window_counts"]),
        terms=SparseRows.from_indicators(arrays["terms"], arrays["term_counts"]),
        sizes=arrays["sizes"],
        states=ModelStates(arrays["hidden_states"], arrays["logits"]) if "logits" in arrays else None,
    )
    return EncodedDataset(
        batch=batch,
        source_indices=arrays["positions"],
        counts=arrays["counts"],
        effective_counts=arrays["occasions"],
        group_hashes=np.where(arrays["groups"] == _STORED_NO_GROUP, NO_GROUP, arrays["groups"]),
        near_duplicate_ids=arrays["near_duplicate_ids"],
        is_representative=arrays["is_representative"],
        labels=SparseRows.from_indicators(arrays["labels"], arrays["label_counts"]),
        class_names=tuple(settings["class_names"]),
        texts=settings["texts"] and [tuple(text) if isinstance(text, list) else text for text in settings["texts"]],
        blank_count=settings["blanks"],
        total_row_count=settings["given"],
    )


def _serialize_drift_reference(reference: DriftReference) -> Arrays:
    arrays = {
        "embeddings": reference.embeddings,
        "all_distances": reference.all_distances,
        "distances": reference.distances,
        "labels": reference.labels,
    }
    if reference.word_counts is not None:
        arrays |= {"words": reference.word_counts.words, "word_counts": reference.word_counts.counts}
    return add_prefix("baseline", arrays)


def _deserialize_drift_reference(document: Document, datasets: dict[str, EncodedDataset]) -> DriftReference:
    arrays = select_by_prefix("baseline", document.arrays)
    word_counts = None
    if "words" in arrays:
        word_counts = WordCounts(arrays["words"], arrays["word_counts"], document.settings["word_rows"])
    return DriftReference(
        dataset=datasets.get("calibration", datasets["training"]),
        all_distances=arrays["all_distances"],
        embeddings=arrays["embeddings"],
        distances=arrays.get("distances"),
        labels=arrays.get("labels", np.full(len(arrays["embeddings"]), NO_CLASS)),
        class_names=datasets["training"].class_names,
        word_counts=word_counts,
    )
