"""The in-domain reference sample that drift tests compare new data with."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from ood_gate.detector.calibration import CalibrationSet
from ood_gate.preprocessing.batch import EncodedBatch
from ood_gate.preprocessing.dataset import EncodedDataset
from ood_gate.preprocessing.featurizers import Featurizer
from ood_gate.preprocessing.labels import Label
from ood_gate.preprocessing.matching import NO_MATCH
from ood_gate.stats.observations import TextCounts, select_observations
from ood_gate.text.keywords import WordCounts

NO_CLASS = -1
_MAX_EMBEDDINGS = 2_000


@dataclass(frozen=True)
class DriftReference:
    """Independent, non-blank observations, selected from the calibration rows.

    Attributes:
        dataset: Their source: the user's calibration data, or else the training data.
        all_distances: (observations,) their held-out distances, sorted.
        embeddings: (rows, dimensions) of a random subset of at most 2,000 observations.
        distances: (rows,) the distances of that subset. None for a gate saved in format 1 or 2.
        labels: (rows,) the classes of that subset, as indices into `class_names` or `NO_CLASS`.
        class_names: The training labels.
        word_counts: The document frequencies of the training words. None for vectors, and for formats 1 and 2.
    """

    dataset: EncodedDataset
    all_distances: np.ndarray
    embeddings: np.ndarray
    distances: np.ndarray | None
    labels: np.ndarray
    class_names: tuple[Label, ...]
    word_counts: WordCounts | None

    @classmethod
    def build(
        cls,
        calibration_set: CalibrationSet,
        distances: np.ndarray,
        featurizer: Featurizer,
        class_names: tuple[Label, ...],
        word_counts: WordCounts | None,
    ) -> Self:
        """Select the observations from `calibration_set`, whose rows have these (rows,) `distances`."""
        dataset, indices, is_ordinary = calibration_set.dataset, calibration_set.indices, calibration_set.is_ordinary
        # Weight every distinct row equally: all frequent duplicates calibrate, but only a fraction of the other rows.
        sampling_rate = is_ordinary.sum() / max(1, np.count_nonzero(~dataset.is_frequent_duplicate))
        weights = np.where(is_ordinary, 1, sampling_rate)
        observations = select_observations(indices, weights, calibration_set.dependency_group_ids)
        subset = np.random.default_rng(0).permutation(observations)[:_MAX_EMBEDDINGS]
        return cls(
            dataset=dataset,
            all_distances=np.sort(distances[observations]),
            embeddings=featurizer.restore_embeddings(calibration_set.window_scores.batch.take(subset)),
            distances=distances[subset],
            labels=dataset.class_indices[indices[subset]] if dataset.class_names else np.full(len(subset), NO_CLASS),
            class_names=class_names,
            word_counts=word_counts,
        )

    def __len__(self) -> int:
        return len(self.all_distances)

    @cached_property
    def text_counts(self) -> TextCounts:
        """The number of copies of each distinct row of `dataset`."""
        return TextCounts(self.dataset.counts)

    @property
    def blank_count(self) -> float:
        """The expected number of blank observations beside these, at the rate of blank rows in `dataset`."""
        return len(self) * self.dataset.blank_count / self.text_counts.row_count

    def count_copies(self, batch: EncodedBatch) -> np.ndarray:
        """Return (rows,) the number of copies in `dataset` of each row of `batch`."""
        matches = self.dataset.find_rows(batch)
        return np.where(matches == NO_MATCH, 0, self.dataset.counts[matches])
