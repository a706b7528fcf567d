"""Clustering of near-duplicate texts, by the overlap of their word unigrams and bigrams."""

import numpy as np

from ood_gate.numerics.sparse import SparseRows
from ood_gate.utils.batching import iter_slices

# At this cosine between their term sets, two texts are held out together. It is tuned on augmented CLINC150 rows; see
# benchmarks/detection/validity.py.
STRICT_COSINE = 0.75
# At this cosine, they do not count as independent rows for the privacy rule.
LOOSE_COSINE = 0.5
_BOILERPLATE_FRACTION = 0.1  # of the rows; a more frequent term describes the domain, and is ignored
_MIN_BOILERPLATE_ROWS = 12
_BLOCKING_TERM_COUNT = 4
_PAIR_BATCH_SIZE = 4096


def group_near_duplicates(terms: SparseRows, min_cosine: float) -> np.ndarray:
    """Return (rows,) group indices: the connected components of the pairs of rows with similar sets of `terms`.

    Only rows that have one of their rarest shared terms in common are compared, so the time is linear in the terms.

    >>> from ood_gate.text.terms import hash_terms
    >>> texts = ["call me on 555 0134 today", "a dull film", "please call me on 555 0134 today"]
    >>> group_near_duplicates(hash_terms(texts, has_bigrams=True), STRICT_COSINE).tolist()
    [0, 1, 0]
    """
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    row_count = len(terms.counts)
    _, term_indices, frequencies = np.unique(terms.columns, return_inverse=True, return_counts=True)
    frequencies = frequencies[term_indices]
    is_specific = frequencies <= max(_MIN_BOILERPLATE_ROWS, _BOILERPLATE_FRACTION * row_count)
    sizes = terms.filter_entries(is_specific).counts
    is_shared = is_specific & (frequencies > 1)
    shared = terms.filter_entries(is_shared)

    pairs = _find_candidate_pairs(shared, frequencies[is_shared])
    overlaps = np.zeros(pairs.shape[1])
    for batch in iter_slices(len(overlaps), _PAIR_BATCH_SIZE):
        first, second = pairs[:, batch]
        overlaps[batch] = shared.take(first).dot_rows(shared.take(second))[:, 0]
    edges = pairs[:, overlaps >= min_cosine * np.sqrt(sizes[pairs].prod(axis=0))]
    graph = coo_array((np.ones(edges.shape[1]), edges), shape=(row_count, row_count))
    return connected_components(graph, directed=False)[1].astype(np.int64)


def _find_candidate_pairs(terms: SparseRows, frequencies: np.ndarray) -> np.ndarray:
    """Return (2, pairs) row indices. Each row is paired with the first and the previous row in each of its blocks.

    A block is the rows that have the same term among their `_BLOCKING_TERM_COUNT` rarest.
    """
    entry_rows = terms.row_indices
    rarest_first = np.lexsort((frequencies, entry_rows))
    chosen = rarest_first[np.arange(len(entry_rows)) - terms.starts[entry_rows] < _BLOCKING_TERM_COUNT]
    chosen = chosen[np.argsort(terms.columns[chosen], kind="stable")]
    columns, rows = terms.columns[chosen], entry_rows[chosen]
    block_starts = np.searchsorted(columns, columns)
    later = np.flatnonzero(block_starts < np.arange(len(rows)))
    return np.unique(np.hstack([[rows[block_starts[later]], rows[later]], [rows[later - 1], rows[later]]]), axis=1)
