"""Batch boundaries for processing arrays in bounded memory."""

from collections.abc import Iterator


def iter_slices(count: int, batch_size: int) -> Iterator[slice]:
    """Yield consecutive slices of at most `batch_size` indices that cover `range(count)`.

    >>> list(iter_slices(5, 3))
    [slice(0, 3, None), slice(3, 5, None)]
    """
    for start in range(0, count, batch_size):
        yield slice(start, min(start + batch_size, count))
