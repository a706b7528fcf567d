"""Windows: the consecutive parts of a text that each fit the model's maximum sequence length."""

from dataclasses import dataclass, field
from itertools import pairwise

import numpy as np

from ood_gate.numerics.linalg import l2_normalize


@dataclass(frozen=True)
class Windows:
    """The encoded windows of a list of texts, ordered by text.

    Attributes:
        vectors: Shape (windows, dimensions). The unit vector of each window.
        token_counts: Shape (windows,). The number of tokens without the prompt; at least 1.
        window_counts: Shape (texts,). The number of windows of each text.
        unknown_fractions: Shape (windows,). The fraction of tokens that are the unknown token; zeros by default.
    """

    vectors: np.ndarray
    token_counts: np.ndarray
    window_counts: np.ndarray
    unknown_fractions: np.ndarray = field(default_factory=lambda: np.zeros(0, np.float32))

    def __post_init__(self) -> None:
        if not len(self.unknown_fractions):
            object.__setattr__(self, "unknown_fractions", np.zeros(len(self.vectors), np.float32))

    @classmethod
    def concatenate(cls, parts: list[Windows]) -> Windows:
        if len(parts) == 1:
            return parts[0]
        return cls(
            np.concatenate([part.vectors for part in parts]),
            np.concatenate([part.token_counts for part in parts]),
            np.concatenate([part.window_counts for part in parts]),
            np.concatenate([part.unknown_fractions for part in parts]),
        )

    @property
    def start_indices(self) -> np.ndarray:
        """The index of each text's first window, with shape (texts,)."""
        return np.cumsum(self.window_counts) - self.window_counts

    @property
    def text_indices(self) -> np.ndarray:
        """The index of each window's text, with shape (windows,)."""
        return np.arange(len(self.window_counts)).repeat(self.window_counts)

    def take(self, indices: np.ndarray) -> Windows:
        """Return the windows of the texts at `indices`."""
        counts = self.window_counts[indices]
        new_start_indices = np.cumsum(counts) - counts
        selected = np.repeat(self.start_indices[indices] - new_start_indices, counts) + np.arange(counts.sum())
        return Windows(self.vectors[selected], self.token_counts[selected], counts, self.unknown_fractions[selected])

    def pool_vectors(self) -> np.ndarray:
        """Return the normalized, token-weighted mean of each text's windows, with shape (texts, dimensions)."""
        if len(self.vectors) == len(self.window_counts):
            return self.vectors
        weighted = self.vectors * self.token_counts[:, None].astype(np.float32)
        means = l2_normalize(np.add.reduceat(weighted, self.start_indices))
        return np.where(self.window_counts[:, None] == 1, self.vectors[self.start_indices], means)


def split_token_ranges(token_count: int, max_tokens: int) -> list[tuple[int, int]]:
    """Split `token_count` tokens into the minimum number of windows, whose lengths differ by at most 1.

    >>> split_token_ranges(10, max_tokens=8)
    [(0, 5), (5, 10)]
    """
    if token_count <= max_tokens:
        return [(0, token_count)]
    window_count = -(-token_count // max_tokens)
    return list(pairwise(token_count * index // window_count for index in range(window_count + 1)))


def split_character_spans(text: str, token_offsets: list[tuple[int, int]], max_tokens: int) -> list[tuple[int, int]]:
    """Return the character span of each window of `split_token_ranges`. The spans partition `text`."""
    boundaries = [token_offsets[start][0] for start, _ in split_token_ranges(len(token_offsets), max_tokens)[1:]]
    return list(pairwise([0, *boundaries, len(text)]))
