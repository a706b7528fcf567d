"""Search for near-duplicates: training rows that are variants of one another, and so must be held out together.

People often phrase things alike, and new inputs will too, so by default only a strict match is a near-duplicate. Loose
matches count for a row that has several strict matches, and throughout augmented data, which is recognized by nearly
all of its outlying rows having a loose match.

A cluster of over sqrt(rows) / 2 rows, such as a template or a tight class, is part of the distribution: new inputs will
fall in it too, so membership alone does not make its rows near-duplicates.
"""

import numpy as np

from ood_gate.scorers.training_index import TrainingIndex
from ood_gate.utils.batching import iter_slices

# A match lies within this fraction of the expected nearest-neighbour distance, or has nearly the same wording.
# Tuned on augmented CLINC150 rows and jittered vectors; see benchmarks/detection/validity.py.
_LOOSE_RADIUS = 0.5
_STRICT_RADIUS = 0.3
_MIN_AUGMENTED_FRACTION = 0.85
_OUTLYING_QUANTILE = 0.7
_MAX_PROBED_ROWS = 400
_NEIGHBOR_RANK_BOUNDS = (12, 100)
_GROUP_SIZE_BOUNDS = (6, 32)
_MAX_EXPANDED_MATCHES = 8
_QUERY_BATCH_SIZE = 256


class NearDuplicateFinder:
    """Finds the near-duplicates of training rows among their nearest neighbours in `training_index`."""

    def __init__(self, training_index: TrainingIndex) -> None:
        dataset = training_index.dataset
        self._training_index = training_index
        max_rank = len(training_index.row_indices) - 1
        self._neighbor_rank = min(max_rank, int(np.clip(len(dataset) // 10, *_NEIGHBOR_RANK_BOUNDS)))
        self._max_group_size = min(self._neighbor_rank, int(np.clip(np.sqrt(len(dataset)) / 2, *_GROUP_SIZE_BOUNDS)))
        _, self._wording_ids, sizes = np.unique(dataset.near_duplicate_ids, return_inverse=True, return_counts=True)
        self._is_template = sizes[self._wording_ids] > self._max_group_size
        self._is_augmented = self._detect_augmentation()

    def find_rows(self, indices: np.ndarray) -> list[np.ndarray]:
        """Return, for each training row in `indices`, the sorted indices of its near-duplicates and of itself."""
        loose_matches, strict_matches, _ = self._find_matches(indices)
        if self._is_augmented:
            matches = self._expand_matches(loose_matches)
        else:
            pairs = zip(loose_matches, strict_matches, strict=True)
            matches = [loose if len(strict) > 1 else strict for loose, strict in pairs]
        return [np.union1d(others, [index]) for index, others in zip(indices, matches, strict=True)]

    def _detect_augmentation(self) -> bool:
        """Return whether nearly all rows in sparse regions have a loose match."""
        loose_matches, _, radii = self._find_matches(np.arange(min(len(self._wording_ids), _MAX_PROBED_ROWS)))
        outlying = np.flatnonzero(radii >= np.quantile(radii, _OUTLYING_QUANTILE))
        return bool(np.mean([len(loose_matches[index]) > 0 for index in outlying]) >= _MIN_AUGMENTED_FRACTION)

    def _expand_matches(self, matches: list[np.ndarray]) -> list[np.ndarray]:
        """Add the loose matches of `matches`, since two variants can match their original but not each other."""
        expanded = np.unique(np.concatenate([rows[:_MAX_EXPANDED_MATCHES] for rows in matches]))
        matches_by_row = dict(zip(expanded.tolist(), self._find_matches(expanded)[0], strict=True))
        return [
            np.concatenate([rows, *(matches_by_row[row] for row in rows[:_MAX_EXPANDED_MATCHES])]) for rows in matches
        ]

    def _find_matches(self, indices: np.ndarray) -> tuple[list[np.ndarray], list[np.ndarray], np.ndarray]:
        """Return the loose matches, the strict matches and the neighbourhood radius of each row in `indices`."""
        training_index = self._training_index
        loose_matches: list[np.ndarray] = []
        strict_matches: list[np.ndarray] = []
        radii = np.empty(len(indices))
        for rows in iter_slices(len(indices), _QUERY_BATCH_SIZE):
            queries = indices[rows]
            vectors = training_index.dataset.batch.windows.take(queries).pool_vectors()
            neighbors = training_index.index.search_in_parallel(vectors, self._neighbor_rank + 1)
            candidates, distances = training_index.row_indices[neighbors.indices], neighbors.distances
            radii[rows] = distances[:, -1]

            # Inside a cluster that is too large to be a group of variants, use the cluster's own scale.
            scale = self._estimate_nearest_distance(distances, self._neighbor_rank)
            is_in_cluster = distances[:, [self._max_group_size]] <= _LOOSE_RADIUS * scale
            scale = np.where(is_in_cluster, self._estimate_nearest_distance(distances, self._max_group_size), scale)

            has_same_wording = self._wording_ids[candidates] == self._wording_ids[queries, None]
            has_same_wording &= ~self._is_template[queries, None]
            is_other_row = candidates != queries[:, None]
            is_loose = is_other_row & ((distances <= _LOOSE_RADIUS * scale) | has_same_wording)
            is_strict = is_other_row & ((distances <= _STRICT_RADIUS * scale) | has_same_wording)
            loose_matches += map(_select_distinct, candidates, is_loose, strict=True)
            strict_matches += map(_select_distinct, candidates, is_strict, strict=True)
        return loose_matches, strict_matches, radii

    def _estimate_nearest_distance(self, distances: np.ndarray, rank: int) -> np.ndarray:
        """Return (rows, 1) the expected nearest-neighbour distance, extrapolated from the neighbour at `rank`."""
        return distances[:, [rank]] * max(1, rank) ** (-1 / self._training_index.effective_dimension_count)


def _select_distinct(values: np.ndarray, mask: np.ndarray) -> np.ndarray:
    selected = values[mask]
    return np.unique(selected) if len(selected) > 1 else selected
