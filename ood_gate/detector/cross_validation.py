"""Out-of-fold scores for training rows. A row is held out together with its group and its near-duplicates."""

from collections.abc import Iterator, Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from typing import Self

import numpy as np

from ood_gate.detector.near_duplicates import NearDuplicateFinder
from ood_gate.scorers import TRAINABLE_SCORERS
from ood_gate.scorers.base import FitContext, OODScorer
from ood_gate.scorers.ensemble import WindowScores, score_windows
from ood_gate.scorers.training_index import TrainingIndex
from ood_gate.stats.groups import NO_GROUP
from ood_gate.utils.parallel import limit_blas_threads, parallel_map
from ood_gate.utils.progress import track_progress

_MAX_FOLDS = 8  # with fewer, each fold trains on too few rows, and the false-alarm rate falls well below alpha
_REFITTED_SCORERS = {scorer.name: scorer for scorer in TRAINABLE_SCORERS if scorer.needs_refit_per_fold}


@dataclass(frozen=True)
class GroupFoldSplitter:
    """A group K-fold split of some training rows, the test rows. Its `test_indices` arguments index `row_indices`.

    Attributes:
        row_indices: (test rows,) their indices in the training data.
        near_duplicates: For each test row, the training indices of its near-duplicates and of itself.
        dependency_group_ids: (test rows,) from 0, and equal for rows that share a group or are near-duplicates.
        group_hashes: (training rows,) each training row's group, or `NO_GROUP`.
    """

    row_indices: np.ndarray
    near_duplicates: list[np.ndarray]
    dependency_group_ids: np.ndarray
    group_hashes: np.ndarray

    @classmethod
    def build(cls, training_index: TrainingIndex, row_indices: np.ndarray) -> Self:
        """Find the near-duplicates and the dependency group of each training row in `row_indices`."""
        group_hashes = training_index.dataset.group_hashes
        near_duplicates = NearDuplicateFinder(training_index).find_rows(row_indices) if len(row_indices) else []
        id_by_row = np.full(len(group_hashes), -1)
        id_by_group: dict[int, int] = {}
        ids = np.empty(len(row_indices), np.int64)
        for test_index, (row, duplicates) in enumerate(zip(row_indices, near_duplicates, strict=True)):
            if group_hashes[row] != NO_GROUP:
                ids[test_index] = id_by_group.setdefault(group_hashes[row], test_index)
            elif id_by_row[row] >= 0:
                ids[test_index] = id_by_row[row]
            else:
                ids[test_index] = id_by_row[duplicates] = test_index
        return cls(row_indices, near_duplicates, np.unique(ids, return_inverse=True)[1], group_hashes)

    def iter_folds(self) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Yield each fold's test indices, and the indices of the training rows that scorers may be fitted on.

        A dependency group stays in one fold, and each fold holds out about an eighth of the training data.
        """
        if not len(self.row_indices):
            return
        held_out_fraction = 1 - len(self.get_train_indices(np.arange(len(self.row_indices)))) / len(self.group_hashes)
        fold_count = max(1, round(_MAX_FOLDS * held_out_fraction))
        for fold in range(fold_count):
            if len(test_indices := np.flatnonzero(self.dependency_group_ids % fold_count == fold)):
                yield test_indices, self.get_train_indices(test_indices)

    def get_train_indices(self, test_indices: np.ndarray) -> np.ndarray:
        """Return the training rows that neither share a group with, nor are near-duplicates of, these test rows."""
        test_groups = np.setdiff1d(self.group_hashes[self.row_indices[test_indices]], [NO_GROUP])
        is_excluded = np.isin(self.group_hashes, test_groups)
        for test_index in test_indices:
            is_excluded[self.near_duplicates[test_index]] = True
        return np.flatnonzero(~is_excluded)

    def build_exclusion_mask(self, test_indices: np.ndarray) -> np.ndarray:
        """Return a (test rows, training rows) mask of each test row's group and near-duplicates."""
        test_groups = self.group_hashes[self.row_indices[test_indices], None]
        if (test_groups == NO_GROUP).all():
            mask = np.zeros((len(test_indices), len(self.group_hashes)), bool)
        else:
            mask = (test_groups == self.group_hashes) & (test_groups != NO_GROUP)
        for row_mask, test_index in zip(mask, test_indices, strict=True):
            row_mask[self.near_duplicates[test_index]] = True
        return mask


def score_out_of_fold(
    scorers: Sequence[OODScorer], context: FitContext, splitter: GroupFoldSplitter
) -> tuple[np.ndarray, WindowScores]:
    """Score the test rows of `splitter`, of which there is at least one, with `scorers` refitted without their fold.

    New inputs are scored by the scorers fitted on all rows, not by each fold's as in cross-conformal prediction, so no
    bound on the false-alarm rate is proved. Their distances are slightly smaller, and measured rates are below alpha.

    Returns:
        The test indices, fold by fold, and the scores of those rows in the same order.
    """

    def score_fold(fold: tuple[np.ndarray, np.ndarray]) -> WindowScores:
        test_indices, train_indices = fold
        return score_windows(
            refit_scorers(scorers, context, train_indices),
            context.training_index,
            context.training_data.batch.take(splitter.row_indices[test_indices]),
            lambda rows: splitter.build_exclusion_mask(test_indices[rows]),
        )

    folds = list(splitter.iter_folds())
    # There are several folds only for small data, where one core per fold is faster than multithreaded BLAS.
    with track_progress(None, "Calibrating"), limit_blas_threads() if len(folds) > 1 else nullcontext():
        fold_scores = parallel_map(score_fold, folds)
    return np.concatenate([test_indices for test_indices, _ in folds]), WindowScores.concatenate(fold_scores)


def refit_scorers(scorers: Sequence[OODScorer], context: FitContext, train_indices: np.ndarray) -> list[OODScorer]:
    """Return `scorers`, with those that have `needs_refit_per_fold` refitted on the rows at `train_indices`."""
    if len(train_indices) == len(context.training_data):
        return list(scorers)
    refitted = [
        _REFITTED_SCORERS[scorer.name].fit(context, train_indices) if scorer.name in _REFITTED_SCORERS else scorer
        for scorer in scorers
    ]
    return [scorer for scorer in refitted if scorer]
