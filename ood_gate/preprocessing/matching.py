"""Lookup of exact duplicates among stored rows. For privacy no text hash is stored, so rows match by embedding."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from ood_gate.preprocessing.batch import EncodedBatch

NO_MATCH = -1
_QUERY_BATCH_SIZE = 128


@dataclass(frozen=True)
class DuplicateIndex:
    """Stored rows, as their (rows,) `EncodedBatch.signatures` and their (rows, dimensions) pooled embeddings."""

    signatures: np.ndarray
    vectors: np.ndarray

    @classmethod
    def from_batch(cls, batch: EncodedBatch) -> Self:
        return cls(batch.signatures, batch.windows.pool_vectors())

    def find_rows(self, batch: EncodedBatch) -> np.ndarray:
        """Return (rows,) the index of the stored row that matches each row of `batch`, or `NO_MATCH`.

        A match has the same signature, and an embedding within `batch.tolerance`.
        """
        order, sorted_signatures = self._sorted_signatures
        starts, ends = (np.searchsorted(sorted_signatures, batch.signatures, side) for side in ("left", "right"))
        matches = np.full(len(batch), NO_MATCH)
        queries = np.flatnonzero(ends > starts)
        if not len(queries):
            return matches

        # Where several stored rows have a query's signature, select the nearest, for a batch of such queries at a time.
        vectors = batch.windows.pool_vectors()
        matches[queries] = order[starts[queries]]
        ambiguous = queries[(ends - starts)[queries] > 1]
        ambiguous = ambiguous[np.argsort(starts[ambiguous], kind="stable")]
        is_batch_start = np.diff(starts[ambiguous], prepend=-1) > 0
        is_batch_start[::_QUERY_BATCH_SIZE] = True
        for rows in np.split(ambiguous, np.flatnonzero(is_batch_start))[1:]:
            candidates = order[starts[rows[0]] : ends[rows[0]]]
            matches[rows] = candidates[(vectors[rows] @ self.vectors[candidates].T).argmax(axis=1)]  # unit vectors

        errors = np.linalg.norm(vectors[queries] - self.vectors[matches[queries]], axis=1)
        is_different = errors > batch.tolerance * np.linalg.norm(vectors[queries], axis=1).clip(1)
        matches[queries[is_different]] = NO_MATCH
        return matches

    @cached_property
    def _sorted_signatures(self) -> tuple[np.ndarray, np.ndarray]:
        """The order that sorts `signatures`, and the sorted values."""
        order = np.argsort(self.signatures, kind="stable")
        return order, self.signatures[order]
