"""Detection of selection bias in the rows that an update adds, to keep biased rows out of the calibration.

Rows are often labelled because they were flagged. If such rows calibrated, each update would raise the threshold.
"""

from dataclasses import replace

import numpy as np

from ood_gate.detector.detector import Detector
from ood_gate.neighbors import Index
from ood_gate.preprocessing.dataset import EncodedDataset
from ood_gate.scorers.ensemble import score_windows

_MIN_TESTED_ROWS = 20
_MAX_TESTED_ROWS = 2_000
_SIGNIFICANCE_LEVEL = 0.01
_NEIGHBOR_RANK = 5


def mark_representative_rows(added: EncodedDataset, detector: Detector) -> EncodedDataset:
    """Set `is_representative` on the `added` rows, given the `detector` that was fitted without them.

    All are representative if their distances are no larger than a random sample's. Otherwise only those in a new region
    are, since no earlier calibration row represents that region.
    """
    is_unbiased = len(added) >= _MIN_TESTED_ROWS and _compute_bias_p_value(added, detector) > _SIGNIFICANCE_LEVEL
    return added if is_unbiased else replace(added, is_representative=_compute_new_region_mask(added, detector))


def _compute_bias_p_value(added: EncodedDataset, detector: Detector) -> float:
    """Return the one-sided Mann-Whitney p-value for `added` having larger distances than the calibration rows."""
    from scipy.stats import mannwhitneyu

    batch = added.batch.take(np.arange(min(len(added), _MAX_TESTED_ROWS)))
    window_scores = score_windows(detector.ensemble.scorers, detector.training_index, batch)
    distances = detector.ensemble.compute_distances(window_scores)
    return float(mannwhitneyu(distances, detector.calibration.distances, alternative="greater").pvalue)


def _compute_new_region_mask(added: EncodedDataset, detector: Detector) -> np.ndarray:
    """Return (rows,) whether most of each added row's nearest neighbours are added rows too."""
    if len(added) <= _NEIGHBOR_RANK:
        return np.zeros(len(added), bool)
    windows = added.batch.windows
    vectors = windows.vectors[windows.start_indices]
    added_distances = Index.fit(vectors).search_in_parallel(vectors, 2 * _NEIGHBOR_RANK).distances
    training_distances = detector.training_index.index.search_in_parallel(vectors, 2 * _NEIGHBOR_RANK).distances
    return added_distances[:, _NEIGHBOR_RANK] < training_distances[:, :_NEIGHBOR_RANK].max(axis=1)
