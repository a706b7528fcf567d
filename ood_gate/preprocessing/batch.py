"""The encoded form of a batch of rows, which is the input of every scorer."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from ood_gate.adapters import ModelStates
from ood_gate.encoders import Windows
from ood_gate.numerics.sparse import SparseRows
from ood_gate.utils.hashing import hash_vectors
from ood_gate.utils.samples import Text

MIN_TOLERANCE = 0.02  # exceeds the rounding error by which one text's embedding varies between batches


@dataclass(frozen=True)
class EncodedBatch:
    """Encoded rows. A text has one or more windows; a vector has one window, no terms and sizes of 0.

    Attributes:
        windows: The float32 embeddings of each row's windows.
        terms: (rows, term hashes) an indicator of each row's hashed words.
        sizes: (rows, 3) the character count of each side of a pair, then the term count, which includes rare terms.
        texts: The normalized texts. None for vectors, and for a saved or concatenated batch.
        states: The wrapped model's hidden states and logits, if the detector uses them.
        tolerance: The maximum distance between a row's embedding and the stored embedding of the same text.
    """

    windows: Windows
    terms: SparseRows
    sizes: np.ndarray
    texts: list[Text] | None = None
    states: ModelStates | None = None
    tolerance: float = MIN_TOLERANCE

    @classmethod
    def from_windows(cls, windows: Windows) -> Self:
        """Build a batch that has embeddings only."""
        empty_terms = SparseRows.from_indicators(np.zeros(0, np.uint32), np.zeros_like(windows.window_counts))
        return cls(windows, empty_terms, np.zeros((len(windows.window_counts), 3), np.int32))

    def __len__(self) -> int:
        return len(self.sizes)

    @property
    def character_counts(self) -> np.ndarray:
        """(rows, 2) the length of each side of a pair. The second is 0 for a single text."""
        return self.sizes[:, :2]

    @property
    def term_counts(self) -> np.ndarray:
        """(rows,) the number of distinct terms, including those that were dropped from `terms`."""
        return self.sizes[:, 2]

    @cached_property
    def signatures(self) -> np.ndarray:
        """(rows,) int64, equal for duplicates: a vector's hash, or a text's packed character and token counts."""
        if not self.sizes.any():
            return hash_vectors(self.windows.vectors)
        token_counts = np.add.reduceat(self.windows.token_counts.astype(np.int64), self.windows.start_indices)
        return self.character_counts.astype(np.int64) @ np.array([1 << 42, 1 << 21]) + token_counts

    def repeat_per_window(self, values: np.ndarray) -> np.ndarray:
        """Expand (rows, ...) `values` to (windows, ...)."""
        if len(self.windows.vectors) == len(self):
            return values
        return np.repeat(values, self.windows.window_counts, axis=0)

    def take(self, indices: np.ndarray) -> Self:
        """Select the rows at `indices`."""
        return type(self)(
            windows=self.windows.take(indices),
            terms=self.terms.take(indices),
            sizes=self.sizes[indices],
            texts=None if self.texts is None else [self.texts[index] for index in indices],
            states=None if self.states is None else self.states.take(indices),
            tolerance=self.tolerance,
        )

    @classmethod
    def concatenate(cls, batches: list[Self]) -> Self:
        """Stack the rows of `batches`, without their `texts`."""
        states = [batch.states for batch in batches if batch.states is not None]
        return cls(
            windows=Windows.concatenate([batch.windows for batch in batches]),
            terms=SparseRows.concatenate([batch.terms for batch in batches]),
            sizes=np.concatenate([batch.sizes for batch in batches]),
            states=ModelStates.concatenate(states) if states else None,
            tolerance=max(batch.tolerance for batch in batches),
        )
