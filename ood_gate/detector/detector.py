"""The fitted detector, and its path from inputs to p-values: segment, featurize, score, sum, calibrate."""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

import numpy as np

from ood_gate.adapters import ModelStates
from ood_gate.detector.classifier import TemperatureScaling, compute_vote_weights
from ood_gate.detector.drift_reference import DriftReference
from ood_gate.detector.embeddings import require_embeddings, score_embeddings
from ood_gate.detector.legacy.format_2 import estimate_training_mask
from ood_gate.detector.messages import EncodedMessages, score_messages
from ood_gate.detector.scored_batch import ScoredBatch, build_verdicts
from ood_gate.preprocessing.batch import EncodedBatch
from ood_gate.preprocessing.dataset import EncodedDataset, StatesFunction
from ood_gate.preprocessing.featurizers import Featurizer, TextFeaturizer
from ood_gate.preprocessing.labels import Label
from ood_gate.preprocessing.matching import NO_MATCH
from ood_gate.results import Verdict
from ood_gate.scorers.base import FitContext
from ood_gate.scorers.ensemble import ScoreEnsemble, score_windows
from ood_gate.scorers.hidden_states import HiddenStateScorer
from ood_gate.scorers.knn import NEIGHBOR_COUNT
from ood_gate.scorers.training_index import TrainingIndex
from ood_gate.segments.segmenter import Segmenter
from ood_gate.stats.conformal import Calibration
from ood_gate.utils.batching import iter_slices
from ood_gate.utils.chats import UserTurn
from ood_gate.utils.hashing import hash_vectors
from ood_gate.utils.progress import Stage, track_progress, track_substage
from ood_gate.utils.samples import Samples, is_blank
from ood_gate.utils.validation import as_samples

_CHUNK_SIZE = 512  # rows
_MAX_DEDUPLICATED_ROWS = 16_384
_MAX_SPLIT_P_VALUE = 0.1  # a row-like bare text with a larger p-value is judged whole
_BLANK_MARGIN = 0.01  # a blank input's distance exceeds every calibration distance by at least this


@dataclass(frozen=True)
class AuxiliaryDatasets:
    """The optional data of a fit. The detector keeps it, so that `update_detector` can refit on old and new rows.

    Attributes:
        calibration: In-domain inputs that calibrate the detector instead of the training rows.
        traffic: Unlabelled inputs from production.
        ood_examples: Inputs that are known to be OOD: the argument `foreign`, and the rows with `ood_labels`.
        ood_labels: The labels that mark OOD rows in the training data.
    """

    calibration: EncodedDataset | None = None
    traffic: EncodedDataset | None = None
    ood_examples: EncodedDataset | None = None
    ood_labels: tuple[Label, ...] = ()

    def map_datasets(self, transform: Callable[[EncodedDataset], EncodedDataset]) -> Self:
        """Apply `transform` to each dataset that is present."""
        return replace(
            self,
            calibration=self.calibration and transform(self.calibration),
            traffic=self.traffic and transform(self.traffic),
            ood_examples=self.ood_examples and transform(self.ood_examples),
        )


@dataclass(frozen=True)
class Detector:
    """The fitted state. It is immutable: a fit or an update builds a new one.

    Attributes:
        featurizer: Encodes texts or vectors.
        training_index: The training data, with its nearest-neighbour index.
        ensemble: The scorers, and the terms that sum their scores into a distance.
        calibration: Maps distances to p-values.
        drift_reference: The in-domain observations that drift tests compare with.
        auxiliary: The calibration data, traffic and OOD examples of the fit.
        supports_update: False for a gate saved in format 1 or 2, which lacks the row data that a refit needs.
        segmenter: Selects the segments of a text that are scored. None for vectors, and for formats 1 to 3.
        temperature_scaling: Converts the class head's scores to probabilities.
    """

    featurizer: Featurizer
    training_index: TrainingIndex
    ensemble: ScoreEnsemble
    calibration: Calibration
    drift_reference: DriftReference
    auxiliary: AuxiliaryDatasets
    supports_update: bool = True
    segmenter: Segmenter | None = None
    temperature_scaling: TemperatureScaling = field(default_factory=TemperatureScaling)

    @property
    def training_data(self) -> EncodedDataset:
        return self.training_index.dataset

    @property
    def class_names(self) -> tuple[Label, ...]:
        return self.training_data.class_names

    @property
    def has_texts(self) -> bool:
        """Whether the training texts are available. By default a saved gate does not have them."""
        return self.training_data.texts is not None

    @cached_property
    def hidden_state_scorer(self) -> HiddenStateScorer | None:
        return next((scorer for scorer in self.ensemble.scorers if isinstance(scorer, HiddenStateScorer)), None)

    @property
    def uses_hidden_states(self) -> bool:
        return self.hidden_state_scorer is not None

    @property
    def is_fine_tuned(self) -> bool:
        return isinstance(self.featurizer, TextFeaturizer) and bool(self.featurizer.encoder.tuned_weights)

    @property
    def fit_context(self) -> FitContext:
        """The context that the scorers were fitted in, for refitting them on a subset of the training rows."""
        return FitContext(self.training_index, self.auxiliary.calibration, self.featurizer.has_passages)

    @cached_property
    def embedding_detector(self) -> Detector:
        """The detector that scores the results of `embed`. It is fitted on first use, and is never saved."""
        from ood_gate.detector.fit import fit_embedding_detector  # that module imports this one

        return fit_embedding_detector(self)

    @cached_property
    def blank_distance(self) -> float:
        """The distance of every blank text. NaN for a detector on vectors or on hidden states."""
        if not isinstance(self.featurizer, TextFeaturizer) or self.uses_hidden_states:
            return np.nan
        return float(self.score([""]).distances[0])

    def validate_inputs(self, inputs: object, name: str = "inputs", first_row: int = 0) -> Samples:
        """Convert `inputs` to texts or vectors of the training data's kind, or to embeddings of its texts.

        Errors refer to the argument as `name`, and number its rows from `first_row`.
        """
        samples = as_samples(inputs, name, allow_empty=True, first_row=first_row)
        if len(samples):
            self.require_kind(samples, name)
        return samples

    def require_kind(self, samples: Samples, name: str) -> None:
        """Raise `ParameterError`, naming the argument `name`, unless this detector can score `samples`."""
        if self.are_embeddings(samples) and self.supports_update and not self.uses_hidden_states:
            require_embeddings(self, np.asarray(samples), name)
        else:
            self.featurizer.require_kind(samples, name)

    def are_embeddings(self, samples: Samples) -> bool:
        """Return whether `samples` are vectors, although this detector was fitted on texts."""
        return isinstance(samples, np.ndarray) and isinstance(self.featurizer, TextFeaturizer)

    def score(self, samples: Samples, states: ModelStates | None = None) -> ScoredBatch:
        """Score one or more validated `samples`. If `uses_hidden_states`, their `states` are required."""
        if self.are_embeddings(samples):
            return score_embeddings(self, np.asarray(samples))
        return self._rescore_far_rows(self._score_encoded(samples, *self._encode_samples(samples, states)))

    def score_in_chunks(self, samples: Samples, compute_states: StatesFunction | None = None) -> Iterator[ScoredBatch]:
        """Score any number of validated `samples` in bounded memory, and yield the chunks in order.

        A text that repeats within `_MAX_DEDUPLICATED_ROWS` rows is scored once.
        """
        if self.are_embeddings(samples):
            yield from (self.score(samples[rows]) for rows in iter_slices(len(samples), _CHUNK_SIZE))
            return
        compute_states = compute_states if self.uses_hidden_states else None
        if len(samples) <= _CHUNK_SIZE:
            if len(samples):
                distinct, indices = _deduplicate_texts(samples)
                scored = self.score(distinct, compute_states(distinct) if compute_states else None)
                yield scored if indices is None else replace(scored.take(indices), samples=samples)
            return
        with track_progress(len(samples), "Checking") as stage:
            for rows in iter_slices(len(samples), _MAX_DEDUPLICATED_ROWS):
                distinct, indices = _deduplicate_texts(samples[rows])
                chunks = self._score_pipelined(distinct, compute_states, stage)
                if indices is None:
                    yield from chunks
                else:
                    scored = ScoredBatch.concatenate(list(chunks)).take(indices)
                    stage.update(len(indices) - len(distinct))
                    yield replace(scored, samples=samples[rows])

    def embed(self, inputs: object) -> np.ndarray:
        """Return (inputs, dimensions) the embeddings that `score` would use. Vectors are returned as a copy."""
        samples = self.validate_inputs(inputs)
        if isinstance(samples, np.ndarray):
            return samples.copy()
        if not samples:
            return self.training_index.index.points[:0]
        if self.segmenter and not self.uses_hidden_states and not all(map(self.segmenter.is_plain, samples)):
            return np.concatenate([scored.embeddings for scored in self.score_in_chunks(samples)])
        return self.featurizer.transform(samples).windows.pool_vectors()

    def build_verdicts(self, distances: np.ndarray, alpha: float) -> list[Verdict]:
        """Return the verdict for each of the (rows,) `distances` at the false-alarm rate `alpha`."""
        return build_verdicts(distances, self.calibration.compute_p_values(distances), alpha)

    def hash_rows(self, scored: ScoredBatch) -> np.ndarray:
        """Return (rows,) int64 hashes, equal for exact duplicates after normalization. They must never be saved."""
        samples = scored.samples
        return hash_vectors(samples) if isinstance(samples, np.ndarray) else self.featurizer.hash_rows(samples)

    def decompose_distances(self, scored: ScoredBatch) -> dict[str, np.ndarray]:
        """Return the (rows,) parts of the distances, under the keys of `Explanation.parts`."""
        return self.ensemble.decompose_distances(scored.window_scores)

    def find_neighbors(self, scored: ScoredBatch) -> tuple[np.ndarray, np.ndarray]:
        """Return the nearest training rows to each row's farthest window, nearest first.

        Returns:
            (rows, at most `NEIGHBOR_COUNT`) indices into `training_data`, and their distances in the user's units.
        """
        windows = self.ensemble.find_farthest_windows(scored.window_scores)
        neighbors = scored.window_scores.neighbors
        return (
            self.training_index.row_indices[neighbors.indices[windows, :NEIGHBOR_COUNT]],
            neighbors.distances[windows, :NEIGHBOR_COUNT] * self.featurizer.scale,
        )

    def classify(self, scored: ScoredBatch) -> tuple[list[Label], np.ndarray]:
        """Return each row's most probable class, and (rows,) its probability.

        Without a class head, as for passages or for classes of one row, the nearest training rows vote.
        """
        if scored.class_scores is not None:
            probabilities = self.temperature_scaling.compute_probabilities(scored.class_scores)
            class_indices = probabilities.argmax(axis=1)
        else:
            neighbor_indices, distances = self.find_neighbors(scored)
            classes = self.training_data.class_indices[neighbor_indices]
            probabilities = np.matvec(classes[:, :, None] == classes[:, None, :], compute_vote_weights(distances))
            class_indices = classes[np.arange(len(scored)), probabilities.argmax(axis=1)]
        return [self.class_names[index] for index in class_indices], probabilities.max(axis=1).clip(max=1)

    def compute_training_mask(self, scored: ScoredBatch) -> np.ndarray:
        """Return (rows,) whether each row is a training row or an OOD example of the fit.

        Frequent duplicates are False, because new inputs repeat them too.
        """
        if not self.supports_update:
            return estimate_training_mask(self.find_neighbors(scored)[1])
        mask = np.zeros(len(scored), bool)
        for dataset in filter(None, [self.training_data, self.auxiliary.ood_examples]):
            matches = dataset.find_rows(scored.batch)
            mask |= (matches != NO_MATCH) & ~dataset.is_frequent_duplicate[matches]
        return mask

    def _score_pipelined(
        self, samples: Samples, compute_states: StatesFunction | None, stage: Stage
    ) -> Iterator[ScoredBatch]:
        """Score one chunk while the next is encoded, because much of encoding holds the GIL and leaves cores idle."""
        with ThreadPoolExecutor(1) as executor:
            pending = []
            for rows in iter_slices(len(samples), _CHUNK_SIZE):
                chunk = samples[rows]
                with track_substage(stage, len(chunk)):
                    encoded = self._encode_samples(chunk, compute_states(chunk) if compute_states else None)
                pending.append(executor.submit(self._score_encoded, chunk, *encoded))
                if len(pending) > 1:
                    yield self._rescore_far_rows(pending.pop(0).result())
            yield self._rescore_far_rows(pending.pop().result())

    def _encode_samples(
        self, samples: Samples, states: ModelStates | None
    ) -> tuple[EncodedBatch | EncodedMessages, np.ndarray]:
        """Return the encoded rows and their (rows,) mask of blank texts."""
        if isinstance(samples, np.ndarray):
            return replace(self.featurizer.transform(samples), states=states), np.zeros(len(samples), bool)
        if self.segmenter is None:  # the calibration of an older gate is for a chat's last message
            samples = [text[text.last_message_start :] if isinstance(text, UserTurn) else text for text in samples]
        blank_mask = np.array([is_blank(text) for text in samples])
        if blank_mask.any():  # encode every blank text as "", so that all get one distance
            samples = ["" if blank else text for text, blank in zip(samples, blank_mask, strict=True)]
        if self.segmenter is None or all(map(self.segmenter.is_plain, samples)):
            batch = self.featurizer.transform(samples)
            return batch if states is None else replace(batch, states=states), blank_mask
        assert isinstance(self.featurizer, TextFeaturizer)
        contents = [self.segmenter.extract_whole_text(text) for text in samples]
        return EncodedMessages.from_texts(samples, contents, self.segmenter, self.featurizer, states), blank_mask

    def _score_encoded(
        self, samples: Samples, encoded: EncodedBatch | EncodedMessages, blank_mask: np.ndarray
    ) -> ScoredBatch:
        if isinstance(encoded, EncodedMessages):
            window_scores, distances, spans = score_messages(
                encoded, self.ensemble, self.training_index, self.calibration
            )
        else:
            window_scores = score_windows(self.ensemble.scorers, self.training_index, encoded)
            distances, spans = self.ensemble.compute_distances(window_scores), [None] * len(encoded)
        distances[blank_mask] = np.maximum(distances[blank_mask], self.calibration.distances[-1] + _BLANK_MARGIN)
        p_values = self.calibration.compute_p_values(distances)
        return ScoredBatch(samples, window_scores, distances, p_values, blank_mask, spans)

    def _rescore_far_rows(self, scored: ScoredBatch) -> ScoredBatch:
        """Score by segments the row-like texts that `scored` took whole and gave a small p-value.

        This calls the encoder, so it runs in the caller's thread: a user's encoder may not be thread-safe.
        """
        if self.segmenter is None or scored.texts is None:
            return scored
        texts = {
            row: scored.texts[row]
            for row in np.flatnonzero((scored.p_values <= _MAX_SPLIT_P_VALUE) & ~scored.is_blank).tolist()
            if scored.spans[row] is None and self.segmenter.extract_plain_content(scored.texts[row]) is None
        }
        if not texts:
            return scored
        assert isinstance(self.featurizer, TextFeaturizer)
        far = scored.take(np.array([*texts]))
        encoded = EncodedMessages.from_texts(
            [*texts.values()], [None] * len(far), self.segmenter, self.featurizer, far.batch.states
        )
        indices = np.arange(len(scored))
        indices[[*texts]] = len(scored) + np.arange(len(far))
        return ScoredBatch.concatenate([scored, self._score_encoded(far.samples, encoded, far.is_blank)]).take(indices)


def _deduplicate_texts(samples: Samples) -> tuple[Samples, np.ndarray | None]:
    """Return the distinct texts and each row's index among them, or `samples` and None if no text repeats."""
    if isinstance(samples, np.ndarray):
        return samples, None
    keys = [(text, text.context, text.last_message_start) if isinstance(text, UserTurn) else text for text in samples]
    texts_by_key = dict(zip(keys, samples, strict=True))
    if len(texts_by_key) == len(samples):
        return samples, None
    indices = {key: index for index, key in enumerate(texts_by_key)}
    return list(texts_by_key.values()), np.array([indices[key] for key in keys])
