"""From a batch to its distances: neighbour search, each scorer's scores, then their standardized, weighted sum."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from ood_gate.encoders import Windows
from ood_gate.neighbors import Neighbors
from ood_gate.preprocessing.batch import EncodedBatch
from ood_gate.preprocessing.matching import NO_MATCH
from ood_gate.scorers import knn
from ood_gate.scorers.base import OODScorer, Scores, ScoreTerm
from ood_gate.scorers.training_index import RowExclusion, TrainingIndex
from ood_gate.utils.batching import iter_slices
from ood_gate.utils.parallel import limit_blas_threads, parallel_map

_IS_FREQUENT_DUPLICATE = "is_frequent_duplicate"  # a boolean entry of `Scores`
_SCORING_BATCH_SIZE = 256  # rows; the intermediate arrays then fit in the CPU cache
_WINSORIZING_QUANTILES = (0.01, 0.99)


@dataclass(frozen=True)
class WindowScores:
    """A batch, with the raw scores and the nearest training points of each of its windows."""

    batch: EncodedBatch
    scores: Scores
    neighbors: Neighbors

    def take(self, indices: np.ndarray) -> Self:
        """Select the rows at `indices`, with all their windows."""
        batch = self.batch.take(indices)
        offsets = self.batch.windows.start_indices[indices] - batch.windows.start_indices
        window_indices = batch.repeat_per_window(offsets) + np.arange(len(batch.windows.vectors))
        scores = {name: values[window_indices if values.ndim == 1 else indices] for name, values in self.scores.items()}
        return type(self)(batch, scores, self.neighbors.take(window_indices))

    @classmethod
    def concatenate(cls, chunks: Sequence[Self]) -> Self:
        """Stack the rows of `chunks`."""
        if len(chunks) == 1:
            return chunks[0]
        return cls(
            EncodedBatch.concatenate([chunk.batch for chunk in chunks]),
            _concatenate_scores([chunk.scores for chunk in chunks]),
            Neighbors.concatenate([chunk.neighbors for chunk in chunks]),
        )


def score_windows(
    scorers: Sequence[OODScorer],
    training_index: TrainingIndex,
    batch: EncodedBatch,
    exclusion: RowExclusion | None = None,
) -> WindowScores:
    """Search the neighbours of each window of `batch`, and run the `scorers`, in parallel over chunks of rows.

    `exclusion` takes row indices of `batch`, and masks the training rows that must not be their neighbours.
    """

    def score_chunk(rows: slice) -> tuple[Scores, Neighbors]:
        indices = np.arange(rows.start, rows.stop)
        chunk = batch if len(indices) == len(batch) else batch.take(indices)
        window_rows = indices[chunk.windows.text_indices]
        window_exclusion = exclusion and (lambda windows: exclusion(window_rows[windows]))
        neighbors = training_index.find_neighbors(chunk.windows.vectors, window_exclusion)
        scores: Scores = {}
        if duplicates := training_index.frequent_duplicates:
            scores[_IS_FREQUENT_DUPLICATE] = chunk.repeat_per_window(duplicates.find_rows(chunk) != NO_MATCH)
        for scorer in scorers:
            scores |= scorer.score(chunk, neighbors)
        return scores, neighbors

    training_index.index.prepare()
    with limit_blas_threads():
        results = parallel_map(score_chunk, list(iter_slices(len(batch), _SCORING_BATCH_SIZE)))
    return WindowScores(
        batch,
        _concatenate_scores([scores for scores, _ in results]),
        Neighbors.concatenate([neighbors for _, neighbors in results]),
    )


@dataclass(frozen=True)
class ScoreEnsemble:
    """The fitted scorers, and the standardized terms whose sum is the distance."""

    scorers: tuple[OODScorer, ...]
    terms: tuple[ScoreTerm, ...]

    @classmethod
    def fit(
        cls, scorers: Sequence[OODScorer], terms: Sequence[ScoreTerm], in_domain_scores: Scores, scale: float
    ) -> Self:
        """Standardize `terms` on `in_domain_scores`, and prepend the kNN distance, which sets the unit.

        A term whose score is constant in-domain is dropped. `scale` converts embedding distances to the user's units.
        """
        knn_std = scale * _compute_winsorized_moments(in_domain_scores[knn.SCORE_NAME])[1]
        standardized = [ScoreTerm("neighbours", knn.SCORE_NAME, scale, mean=0.0, std=1.0)]
        for term in terms:
            if term.std is None:
                mean, std = _compute_winsorized_moments(in_domain_scores[term.score_name])
                if std <= 1e-6 * abs(mean):
                    continue
                term = replace(term, mean=mean, std=std)
            standardized.append(replace(term, weight=term.weight * knn_std))
        return cls(tuple(scorers), tuple(standardized))

    def add_scorer(self, scorer: OODScorer, term: ScoreTerm) -> Self:
        """Return an ensemble that also has `scorer` and its `term`, which must already be standardized."""
        return type(self)((*self.scorers, scorer), (*self.terms, term))

    def compute_distances(self, window_scores: WindowScores) -> np.ndarray:
        """Return (rows,) each row's distance."""
        values = _pool_top_half(self._evaluate_terms(window_scores.scores), window_scores.batch.windows)
        return _round_to_float32(values.sum(axis=0))

    def decompose_distances(self, window_scores: WindowScores) -> dict[str, np.ndarray]:
        """Return (rows,) arrays by `ScoreTerm.part`, which sum to the distances."""
        values = _pool_top_half(self._evaluate_terms(window_scores.scores), window_scores.batch.windows)
        parts: dict[str, np.ndarray] = {}
        for term, term_values in zip(self.terms, values, strict=True):
            parts[term.part] = parts.get(term.part, 0) + term_values
        return {name: _round_to_float32(part) for name, part in parts.items()}

    def find_farthest_windows(self, window_scores: WindowScores) -> np.ndarray:
        """Return (rows,) the index, among all windows, of each row's window with the largest distance."""
        windows = window_scores.batch.windows
        if len(windows.vectors) == len(window_scores.batch):
            return np.arange(len(windows.vectors))
        distances = self._evaluate_terms(window_scores.scores).sum(axis=0)
        return np.lexsort((-distances, windows.text_indices))[windows.start_indices]

    def _evaluate_terms(self, scores: Scores) -> np.ndarray:
        """Return (terms, windows) the value of each term."""
        weight, threshold, cap, mean, std = self._term_parameters
        values = np.array([scores[term.score_name] for term in self.terms], np.float64)
        values = weight * np.minimum(np.maximum((values - mean) / std - threshold, 0), cap)
        # Frequent training duplicates are in-domain by definition: set all their terms to 0.
        return values * ~scores[_IS_FREQUENT_DUPLICATE] if _IS_FREQUENT_DUPLICATE in scores else values

    @cached_property
    def _term_parameters(self) -> np.ndarray:
        """(5, terms, 1) the weight, threshold, cap, mean and standard deviation of each term."""
        parameters = [
            (term.weight, term.threshold, np.inf if term.cap is None else term.cap, term.mean, term.std)
            for term in self.terms
        ]
        return np.array(parameters, np.float64).T[:, :, None]


def _concatenate_scores(chunks: Sequence[Scores]) -> Scores:
    if len(chunks) == 1:
        return chunks[0]
    return {name: np.concatenate([chunk[name] for chunk in chunks]) for name in chunks[0]}


def _compute_winsorized_moments(values: np.ndarray) -> tuple[float, float]:
    """Return the mean and standard deviation of `values` after clipping the outer 1% on each side."""
    winsorized = values.clip(*np.quantile(values, _WINSORIZING_QUANTILES, method="nearest"))
    return float(winsorized.mean()), float(winsorized.std())


def _round_to_float32(values: np.ndarray) -> np.ndarray:
    """Drop the low bits of `values`, which depend on the composition of the batch."""
    return values.astype(np.float32).astype(np.float64)


def _pool_top_half(values: np.ndarray, windows: Windows) -> np.ndarray:
    """Pool (terms, windows) `values` to (terms, rows): the mean over the half of a row's windows with the largest sum.

    An in-domain opening then cannot mask an OOD text, and one outlying window among many does not flag a text.
    """
    if values.shape[1] == len(windows.window_counts):
        return values
    row_indices = windows.text_indices
    top_counts = (windows.window_counts + 1) // 2
    order = np.lexsort((-values.sum(axis=0).astype(np.float32), row_indices))
    ranks = np.arange(len(row_indices)) - windows.start_indices[row_indices]
    top_windows = order[ranks < top_counts[row_indices]]
    return np.add.reduceat(values[:, top_windows], top_counts.cumsum() - top_counts, axis=1) / top_counts
