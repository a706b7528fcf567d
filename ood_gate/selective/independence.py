"""Selection of the rows of a validation set or a batch that count as independent observations."""

import numpy as np

from ood_gate.selective.features import CorrectnessFeatures
from ood_gate.stats.observations import count_observations, select_observations


def select_independent_rows(features: CorrectnessFeatures, groups: np.ndarray | None = None) -> np.ndarray:
    """Return the sorted indices of one row for each observation of a text, thinned to one for each dependency group.

    `groups` is (rows,): integers that are equal within a dependency group.

    >>> select_independent_rows(CorrectnessFeatures(np.ones(6), row_hashes=np.array([7, 7, 7, 8, 9, 9]))).tolist()
    [0, 3, 4]
    """
    hashes = np.arange(len(features.distances)) if features.row_hashes is None else features.row_hashes
    _, text_ids, counts = np.unique(hashes, return_inverse=True, return_counts=True)
    order = np.argsort(text_ids, kind="stable")
    copy_indices = np.arange(len(hashes)) - np.repeat(counts.cumsum() - counts, counts)
    rows = order[copy_indices < np.repeat(count_observations(counts), counts)]
    if groups is not None:
        rows = rows[select_observations(hashes[rows], np.ones(len(rows)), groups[rows])]
    return np.sort(rows)
