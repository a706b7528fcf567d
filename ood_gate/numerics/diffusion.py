"""Soft clusters from a random walk on a nearest-neighbour graph.

As in power iteration clustering (Lin and Cohen, 2010), each row starts with a random vector, which is repeatedly
replaced by the mean of its neighbours'. The rows of one cluster then share a direction, which other clusters do not.
"""

import numpy as np

from ood_gate.numerics.linalg import l2_normalize
from ood_gate.numerics.top_k import find_smallest
from ood_gate.utils.batching import iter_slices

_NEIGHBOR_COUNT = 10
_STEP_COUNT = 10  # from 6 to 16 gives the same AUROC on the validation hold-outs
_DIMENSION_COUNT = 48
_BATCH_SIZE = 128  # rows


def compute_diffusion_embedding(similarities: np.ndarray) -> np.ndarray:
    """Return a unit vector for each row of (rows, landmarks) `similarities`, whose first rows are the landmarks.

    >>> is_first_cluster = np.arange(40) < 20
    >>> vectors = compute_diffusion_embedding(1.0 * (is_first_cluster[:, None] == is_first_cluster))
    >>> (vectors[[1, 39]] @ vectors[0]).round(1).tolist()
    [1.0, -1.0]
    """
    from scipy.sparse import csr_array

    row_count, landmark_count = similarities.shape
    k = min(_NEIGHBOR_COUNT + 1, landmark_count)  # a landmark is its own nearest neighbour
    nearest = np.concatenate([find_smallest(-similarities[rows], k) for rows in iter_slices(row_count, _BATCH_SIZE)])
    edges = csr_array((np.ones(nearest.size), nearest.ravel(), k * np.arange(row_count + 1)), similarities.shape)
    graph = edges[:landmark_count] + edges[:landmark_count].T
    degrees = graph.sum(axis=1)[:, None]
    vectors = np.random.default_rng(0).standard_normal((landmark_count, _DIMENSION_COUNT))
    for _ in range(_STEP_COUNT - 1):
        vectors = graph @ vectors / degrees
    vectors = edges @ vectors
    return l2_normalize(vectors - vectors.mean(axis=0)).astype(np.float32)
