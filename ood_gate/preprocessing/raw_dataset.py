"""A dataset before encoding, its deduplication, and the limits on its size."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from ood_gate.numerics.sparse import SparseRows
from ood_gate.preprocessing.featurizers import Featurizer
from ood_gate.preprocessing.labels import RowLabels
from ood_gate.stats.groups import NO_GROUP
from ood_gate.text.near_duplicates import LOOSE_COSINE, STRICT_COSINE, group_near_duplicates
from ood_gate.text.privacy import Provenance
from ood_gate.text.terms import hash_terms
from ood_gate.utils.hashing import mix_bits
from ood_gate.utils.samples import Samples, Text, is_blank, join_text, take_samples

MAX_VECTORS = 1_000_000
MAX_VECTOR_VALUES = 400_000_000  # rows * dimensions
MAX_TEXTS = 250_000
MAX_CHARACTERS = 30_000_000
_MIN_KEPT_TEXTS = 1_000  # kept even if they exceed `MAX_CHARACTERS`


@dataclass(frozen=True)
class RawDataset:
    """A selection of the user's texts or vectors, not yet encoded.

    Attributes:
        samples: All texts or vectors that the user passed. They are indexed, never copied.
        indices: (rows,) the index of each row in `samples`.
        counts: (rows,) the number of copies of each row; 1 before `deduplicate`.
        group_hashes: (rows,) the hash of each row's group, or `NO_GROUP`.
        labels: Each row's classes, or None for an unlabelled dataset.
        blank_count: The number of blank rows that `deduplicate` dropped, scaled to the rows that it kept.
        original_samples: `samples` before each text was reduced to its content, or None if none was.
    """

    samples: Samples
    indices: np.ndarray
    counts: np.ndarray
    group_hashes: np.ndarray
    labels: RowLabels | None
    blank_count: int = 0
    original_samples: Samples | None = None

    @classmethod
    def from_samples(
        cls, samples: Samples, labels: RowLabels | None = None, group_hashes: np.ndarray | None = None
    ) -> Self:
        """Select all `samples`. `labels` and `group_hashes` have one entry for each."""
        row_count = len(samples)
        if group_hashes is None:
            group_hashes = np.full(row_count, NO_GROUP)
        return cls(samples, np.arange(row_count), np.ones(row_count, np.int64), group_hashes, labels)

    def __len__(self) -> int:
        return len(self.indices)

    @cached_property
    def texts(self) -> list[Text]:
        """The selected texts. Empty for vectors."""
        return [self.samples[index] for index in self.indices] if isinstance(self.samples, list) else []

    def get_original_samples(self, max_rows: int | None = None) -> Samples:
        """Return the first `max_rows` selected rows as the user passed them."""
        samples = self.samples if self.original_samples is None else self.original_samples
        return take_samples(samples, self.indices[:max_rows])

    @property
    def near_duplicate_ids(self) -> np.ndarray:
        """(rows,) ids below the row count, equal for texts with nearly the same wording."""
        return group_near_duplicates(self._terms, STRICT_COSINE) if self.texts else np.arange(len(self))

    @cached_property
    def provenance(self) -> Provenance:
        """Which texts are independent of each other, for the privacy filter. Not defined for vectors."""
        return Provenance(assign_group_ids(self.group_hashes), group_near_duplicates(self._terms, LOOSE_COSINE))

    def take(self, indices: np.ndarray) -> Self:
        """Select the rows at `indices`."""
        return replace(
            self,
            indices=self.indices[indices],
            counts=self.counts[indices],
            group_hashes=self.group_hashes[indices],
            labels=None if self.labels is None else [self.labels[index] for index in indices.tolist()],
        )

    def deduplicate(self, featurizer: Featurizer, seed: int, max_rows: int | None = None) -> Self:
        """Drop blank rows, merge exact duplicates, and keep a random subset within `max_rows` and the size limits.

        The result is sorted by a hash of each row and `seed`, so it is shuffled independently of the input order.
        A merged row has the labels of all its copies.
        """
        non_blank = self
        if isinstance(self.samples, list):
            non_blank = self.take(np.flatnonzero([not is_blank(text) for text in self.texts]))
        hashes = mix_bits(featurizer.hash_rows(self.samples)[non_blank.indices] + seed)
        _, first_indices, distinct_ids, counts = np.unique(
            hashes, return_index=True, return_inverse=True, return_counts=True
        )
        group_hashes = np.full(len(counts), np.iinfo(np.int64).max)
        np.minimum.at(group_hashes, distinct_ids, non_blank.group_hashes)
        labels = None if non_blank.labels is None else _merge_labels(non_blank.labels, distinct_ids, len(counts))
        distinct = replace(
            self, indices=non_blank.indices[first_indices], counts=counts, group_hashes=group_hashes, labels=labels
        )

        kept = distinct.take(np.arange(len(distinct))[: distinct._get_row_limit()][:max_rows])
        kept_fraction = kept.counts.sum() / len(non_blank) if len(non_blank) else 1
        return replace(kept, blank_count=round((len(self) - len(non_blank)) * kept_fraction))

    def _get_row_limit(self) -> int:
        if isinstance(self.samples, np.ndarray):
            return count_rows_within_limits(np.zeros(len(self)), self.samples.shape[1])
        return count_rows_within_limits(np.array([len(join_text(text)) for text in self.texts]), 1)

    @cached_property
    def _terms(self) -> SparseRows:
        return hash_terms(self.texts, has_bigrams=True)


def assign_group_ids(group_hashes: np.ndarray) -> np.ndarray:
    """Return (rows,) the index of the first row of each row's group. A row with `NO_GROUP` gets its own index."""
    _, first_indices, group_indices = np.unique(group_hashes, return_index=True, return_inverse=True)
    return np.where(group_hashes == NO_GROUP, np.arange(len(group_hashes)), first_indices[group_indices])


def count_rows_within_limits(character_counts: np.ndarray, dimension_count: int) -> int:
    """Return the maximum number of leading rows that a dataset keeps. Vectors have `character_counts` of 0."""
    if not character_counts.any():
        return min(MAX_VECTORS, MAX_VECTOR_VALUES // dimension_count)
    return int(np.clip(np.searchsorted(character_counts.cumsum(), MAX_CHARACTERS), _MIN_KEPT_TEXTS, MAX_TEXTS))


def _merge_labels(labels: RowLabels, distinct_ids: np.ndarray, distinct_count: int) -> RowLabels:
    """Return the union of `labels` over the rows with each of the `distinct_ids`."""
    merged: RowLabels = [()] * distinct_count
    for row_labels, distinct_id in zip(labels, distinct_ids.tolist(), strict=True):
        merged[distinct_id] = tuple({*merged[distinct_id], *row_labels})
    return merged
