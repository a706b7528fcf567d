"""A sparse matrix on plain NumPy arrays, which avoid the overhead of `scipy.sparse` on one short text."""

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Self

import numpy as np

if TYPE_CHECKING:
    from scipy.sparse import csr_array


@dataclass(frozen=True)
class SparseRows:
    """A matrix in compressed sparse row (CSR) form, with row lengths in place of row pointers.

    Attributes:
        columns: (entries,) column indices below 2^32, sorted within each row.
        values: (entries,).
        counts: (rows,) the number of entries in each row.
    """

    columns: np.ndarray
    values: np.ndarray
    counts: np.ndarray

    @classmethod
    def from_indicators(cls, columns: np.ndarray, counts: np.ndarray) -> Self:
        """Build a binary matrix, in which every entry is 1."""
        return cls(columns, np.ones(len(columns), np.int8), counts)

    @classmethod
    def concatenate(cls, matrices: list[Self]) -> Self:
        """Stack the rows of `matrices`."""
        return cls(
            np.concatenate([matrix.columns for matrix in matrices]),
            np.concatenate([matrix.values for matrix in matrices]),
            np.concatenate([matrix.counts for matrix in matrices]),
        )

    @property
    def row_indices(self) -> np.ndarray:
        """(entries,) the row of each entry."""
        return np.arange(len(self.counts)).repeat(self.counts)

    @cached_property
    def starts(self) -> np.ndarray:
        """(rows,) the index of each row's first entry."""
        return self.counts.cumsum() - self.counts

    def take(self, rows: np.ndarray) -> Self:
        """Select the rows at the indices `rows`, which may repeat."""
        counts = self.counts[rows]
        entries = (self.starts[rows] - (counts.cumsum() - counts)).repeat(counts) + np.arange(counts.sum())
        return type(self)(self.columns[entries], self.values[entries], counts)

    def filter_entries(self, mask: np.ndarray) -> Self:
        """Keep all rows, but only the entries where the (entries,) `mask` is True."""
        counts = np.bincount(self.row_indices[mask], minlength=len(self.counts))
        return type(self)(self.columns[mask], self.values[mask], counts)

    def scale(self, factor: float) -> Self:
        """Multiply every entry by `factor`."""
        return type(self)(self.columns, self.values * factor, self.counts)

    def to_scipy(self, column_count: int) -> csr_array:
        """Convert to a SciPy matrix with `column_count` columns."""
        from scipy.sparse import csr_array

        offsets = np.concatenate([[0], self.counts.cumsum()])
        return csr_array((self.values, self.columns, offsets), (len(self.counts), column_count))

    def multiply_dense(self, matrix: np.ndarray) -> np.ndarray:
        """Return the (rows, k) product with the dense (columns, k) `matrix`."""
        return self.to_scipy(len(matrix)) @ matrix

    def dot_rows(self, others: Self) -> np.ndarray:
        """Return the (rows, k) dot products of each row i with the rows k i to k i + k - 1 of `others`."""
        k = len(others.counts) // len(self.counts)
        if not len(self.columns):
            return np.zeros((len(self.counts), k))
        other_rows = others.row_indices
        # Packing (row, column) into one sorted key lets a single binary search match all entries.
        keys = self.row_indices << 32 | self.columns
        other_keys = other_rows // k << 32 | others.columns
        matches = keys[:-1].searchsorted(other_keys)
        products = np.where(keys[matches] == other_keys, self.values[matches] * others.values, 0)
        return np.bincount(other_rows, products, len(others.counts)).reshape(-1, k)
