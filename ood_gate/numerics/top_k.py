"""Selection of the smallest values in each row of a matrix."""

import numpy as np

_BLOCK_SIZE = 12  # columns; measured fastest for 2,000 to 30,000 columns
_MIN_BLOCKS_PER_RESULT = 3


def find_smallest(values: np.ndarray, count: int) -> np.ndarray:
    """Return the (rows, count) columns of the smallest `values` in each row, unordered. Fewer columns are all returned.

    The k smallest values lie in the k blocks with the smallest minima, so the other blocks are skipped. A block is a
    strided set of columns, which makes its minimum a vectorized reduction, in either memory order.

    >>> np.sort(find_smallest(np.arange(1000, 0, -1)[None], 2)).tolist()
    [[998, 999]]
    """
    row_count, column_count = values.shape
    block_count = column_count // _BLOCK_SIZE
    if block_count <= _MIN_BLOCKS_PER_RESULT * count:
        return _partition_columns(values, count)
    blocked_count = block_count * _BLOCK_SIZE
    minima = values[:, :blocked_count].reshape(row_count, _BLOCK_SIZE, block_count).min(axis=1)
    candidates = np.empty((row_count, count * _BLOCK_SIZE + column_count - blocked_count), np.intp)
    candidates[:, count * _BLOCK_SIZE :] = np.arange(blocked_count, column_count)
    blocks = _partition_columns(minima, count)[:, None] + np.arange(0, blocked_count, block_count)[:, None]
    candidates[:, : count * _BLOCK_SIZE] = blocks.reshape(row_count, count * _BLOCK_SIZE)
    rows = np.arange(row_count)[:, None]
    return candidates[rows, _partition_columns(values[rows, candidates], count)]


def _partition_columns(values: np.ndarray, count: int) -> np.ndarray:
    """The result is a copy, since a view would keep the indices of all columns in memory."""
    return values.argpartition(min(count, values.shape[1]) - 1, axis=1)[:, :count].copy()
