"""The gate's inputs to the correctness model: the part of a scored batch that is small enough to keep for every row."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ood_gate.detector import Detector, ScoredBatch


@dataclass(frozen=True)
class CorrectnessFeatures:
    """Per-row results of the detector. The four class fields are set only if `fit` had labels.

    Attributes:
        distances: (rows,). The gate's distance.
        classes: The names of the training classes.
        neighbor_classes: (rows, k). The classes of the nearest training rows, as indices into `classes`.
        neighbor_distances: (rows, k). Infinite where a row has fewer than k neighbours.
        class_scores: (rows, classes). The class head's score for each class.
        row_hashes: (rows,). Equal for exact duplicates, and never saved. None if all rows are distinct.
        p_values: (rows,). The gate's p-value. None if no row can be flagged.
    """

    distances: np.ndarray
    classes: list[str] | None = None
    neighbor_classes: np.ndarray | None = None
    neighbor_distances: np.ndarray | None = None
    class_scores: np.ndarray | None = None
    row_hashes: np.ndarray | None = None
    p_values: np.ndarray | None = None

    @classmethod
    def from_scored_batch(cls, detector: Detector, scored: ScoredBatch) -> CorrectnessFeatures:
        """Extract the features of `scored`, which is a result of `detector`."""
        row_hashes = detector.hash_rows(scored)
        if len(detector.class_names) < 2:
            return cls(scored.distances, row_hashes=row_hashes, p_values=scored.p_values)
        neighbor_indices, neighbor_distances = detector.find_neighbors(scored)
        return cls(
            scored.distances,
            classes=[str(name).strip() for name in detector.class_names],
            neighbor_classes=detector.training_data.class_indices[neighbor_indices],
            neighbor_distances=neighbor_distances,
            class_scores=scored.class_scores,
            row_hashes=row_hashes,
            p_values=scored.p_values,
        )

    @classmethod
    def concatenate(cls, chunks: Sequence[CorrectnessFeatures]) -> CorrectnessFeatures:
        arrays: dict[str, Any] = {
            name: np.concatenate([getattr(chunk, name) for chunk in chunks]) for name in chunks[0]._get_arrays()
        }
        return replace(chunks[0], **arrays)

    def take(self, indices: np.ndarray) -> CorrectnessFeatures:
        arrays: dict[str, Any] = {name: array[indices] for name, array in self._get_arrays().items()}
        return replace(self, **arrays)

    def predict_training_classes(self) -> list[str] | None:
        """Return each row's training class by the class head, or else by its nearest neighbour. None without labels."""
        if self.classes is None or self.neighbor_classes is None:
            return None
        indices = self.neighbor_classes[:, 0] if self.class_scores is None else self.class_scores.argmax(axis=1)
        return [self.classes[index] for index in indices]

    def _get_arrays(self) -> dict[str, np.ndarray]:
        return {name: value for name, value in vars(self).items() if isinstance(value, np.ndarray)}
