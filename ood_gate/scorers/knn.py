"""The kNN distance, which is the cost of transporting an input onto the nearest k / n of the training mass.

    d(x) = min over classes c of (1 / k) * sum of |x - y| over the k nearest points y of class c

That is a partial 1-Wasserstein distance (Caffarelli and McCann, 2010) and, with one class, the distance to measure
(Chazal, Cohen-Steiner and Merigot, 2011).
"""

from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar, Self

import numpy as np

from ood_gate.neighbors import Neighbors
from ood_gate.preprocessing.batch import EncodedBatch
from ood_gate.scorers.base import FitContext, Scores, ScoreTerm, State
from ood_gate.scorers.training_index import TrainingIndex

NEIGHBOR_COUNT = 10  # a smaller k is sensitive to mislabelled rows, and a larger one blurs small classes
SCORE_NAME = "knn"
_MIN_LONG_TEXT_WINDOWS = 1.5  # mean windows per training text


@dataclass(frozen=True)
class KNNScorer:
    """The mean distance to `k` neighbours of one class. For passages `k` is 1, since a question is about only one."""

    name: ClassVar[str] = "knn"
    needs_refit_per_fold: ClassVar[bool] = False

    training_index: TrainingIndex
    k: int

    @classmethod
    def fit(cls, context: FitContext, indices: np.ndarray) -> Self:
        return cls(context.training_index, 1 if context.has_passages else NEIGHBOR_COUNT)

    def score(self, batch: EncodedBatch, neighbors: Neighbors) -> Scores:
        # A point that is not among `neighbors` counts as lying at their maximum distance, so its margin is 0.
        max_distances = np.where(np.isfinite(neighbors.distances), neighbors.distances, 0).max(axis=1)
        margins = np.maximum(max_distances[:, None] - neighbors.distances, 0)
        if len(self._k_by_class) == 1:
            return {SCORE_NAME: max_distances - margins[:, : self.k].sum(axis=1) / self._k_by_class[0]}
        classes = self._point_classes[neighbors.indices]
        return {SCORE_NAME: max_distances - self._compute_max_class_mean(margins, classes)}

    def get_terms(self, context: FitContext) -> list[ScoreTerm]:
        """For long texts, penalize kNN z-scores above 2, so that text-level scores do not mask an OOD window.

        The kNN distance itself is always a term: `ScoreEnsemble.fit` adds it.
        """
        has_long_texts = len(self.training_index.row_indices) >= _MIN_LONG_TEXT_WINDOWS * len(context.training_data)
        return [ScoreTerm("isolation", SCORE_NAME, 10.0, threshold=2.0)] if has_long_texts else []

    def to_state(self) -> State:
        return {"k": np.array(self.k)}

    @classmethod
    def from_state(cls, state: State, training_index: TrainingIndex) -> Self:
        return cls(training_index, int(state["k"]))

    def _compute_max_class_mean(self, margins: np.ndarray, classes: np.ndarray) -> np.ndarray:
        """Return (queries,) the maximum, over classes, of the mean of the class's first `k` margins.

        `margins` and `classes` are (queries, neighbours). A run is the neighbours of one query in one class.
        """
        query_count, neighbor_count = margins.shape
        order = (classes.argsort(axis=1, kind="stable") + neighbor_count * np.arange(query_count)[:, None]).ravel()
        classes = classes.ravel()[order]
        is_run_start = np.ones(len(order), bool)
        is_run_start[1:] = classes[1:] != classes[:-1]
        is_run_start[::neighbor_count] = True
        run_ids = is_run_start.cumsum() - 1
        ranks = np.arange(len(order)) - np.flatnonzero(is_run_start)[run_ids]
        sums = np.bincount(run_ids, margins.ravel()[order] * (ranks < self.k))
        return np.maximum.reduceat(sums / self._k_by_class[classes[is_run_start]], run_ids[::neighbor_count])

    @cached_property
    def _point_classes(self) -> np.ndarray:
        return self.training_index.dataset.class_indices[self.training_index.row_indices]

    @cached_property
    def _k_by_class(self) -> np.ndarray:
        """(classes,) `k`, or the point count of a class that has fewer points."""
        return np.bincount(self._point_classes).clip(1, self.k)
