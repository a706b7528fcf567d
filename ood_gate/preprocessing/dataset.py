"""A deduplicated, encoded dataset: the form in which a detector stores its training and auxiliary data."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from ood_gate.adapters import ModelStates
from ood_gate.numerics.sparse import SparseRows
from ood_gate.preprocessing.batch import EncodedBatch
from ood_gate.preprocessing.featurizers import Featurizer
from ood_gate.preprocessing.labels import Label, encode_labels, sort_labels
from ood_gate.preprocessing.matching import NO_MATCH, DuplicateIndex
from ood_gate.preprocessing.raw_dataset import RawDataset, assign_group_ids, count_rows_within_limits
from ood_gate.stats.observations import count_observations
from ood_gate.utils.samples import Samples, Text

StatesFunction = Callable[[Samples], ModelStates]
"""Runs the wrapped model on some rows, and returns their hidden states and logits."""

# A rarer row with many copies may belong to an oversampled class, whose copies do not recur in new inputs.
_MIN_FREQUENT_DUPLICATE_FRACTION = 0.01


@dataclass(frozen=True)
class EncodedDataset:
    """Distinct, non-blank rows, shuffled independently of their input order. Any prefix is a random subset.

    Attributes:
        batch: The encoded rows.
        source_indices: (rows,) the index of each row's first copy among all rows that the user passed.
        counts: (rows,) the number of copies of each row.
        effective_counts: (rows,) the number of observations of each row, after collapsing retries.
        group_hashes: (rows,) the hash of each row's group, or `NO_GROUP`.
        near_duplicate_ids: (rows,) equal for texts with nearly the same wording.
        is_representative: (rows,) False for rows that `update` received with selection bias. They do not calibrate.
        labels: (rows, classes) an indicator of each row's classes. Without labels, all rows are in class 0.
        class_names: The user's labels, sorted. Empty without labels.
        texts: The original texts, where available. Only training data keeps them.
        blank_count: The number of blank rows that came with these rows.
        total_row_count: The number of rows that the user passed, over `fit` and all updates.
    """

    batch: EncodedBatch
    source_indices: np.ndarray
    counts: np.ndarray
    effective_counts: np.ndarray
    group_hashes: np.ndarray
    near_duplicate_ids: np.ndarray
    is_representative: np.ndarray
    labels: SparseRows
    class_names: tuple[Label, ...]
    texts: list[Text | None] | None
    blank_count: int
    total_row_count: int

    @classmethod
    def from_raw(
        cls,
        raw: RawDataset,
        featurizer: Featurizer,
        *,
        is_training: bool = False,
        compute_states: StatesFunction | None = None,
    ) -> Self:
        """Encode `raw`, which must be deduplicated and not empty."""
        batch = featurizer.transform(raw.samples, raw.indices, is_training=is_training)
        states = compute_states(raw.get_original_samples()) if compute_states else None
        class_names, labels = encode_labels(raw.labels, len(raw))
        return cls(
            batch=replace(batch, texts=None, states=states),
            source_indices=raw.indices,
            counts=raw.counts,
            effective_counts=count_observations(raw.counts),
            group_hashes=raw.group_hashes,
            near_duplicate_ids=raw.near_duplicate_ids,
            is_representative=np.ones(len(raw), bool),
            labels=labels,
            class_names=class_names,
            texts=[*raw.get_original_samples()] if is_training and raw.texts else None,
            blank_count=raw.blank_count,
            total_row_count=len(raw.samples),
        )

    def __len__(self) -> int:
        return len(self.batch)

    @cached_property
    def class_indices(self) -> np.ndarray:
        """(rows,) the index in `class_names` of each row's first class."""
        return self.labels.columns[self.labels.starts]

    @cached_property
    def is_frequent_duplicate(self) -> np.ndarray:
        """(rows,) True for a row, such as "thanks", that is so frequent that new inputs will repeat it."""
        return (self.effective_counts > 1) & (self.counts >= _MIN_FREQUENT_DUPLICATE_FRACTION * self.counts.sum())

    @property
    def group_ids(self) -> np.ndarray:
        """(rows,) ids below the row count: equal within a group, and unique for an ungrouped row."""
        return assign_group_ids(self.group_hashes)

    def find_rows(self, batch: EncodedBatch) -> np.ndarray:
        """Return, for each row of `batch`, the index of the same row in this dataset, or `NO_MATCH`."""
        return self._duplicate_index.find_rows(batch)

    def take(self, indices: np.ndarray) -> Self:
        """Select the rows at `indices`, and drop the classes that none of them has."""
        labels = self.labels.take(indices)
        kept_classes, columns = np.unique(labels.columns, return_inverse=True)
        return replace(
            self,
            batch=self.batch.take(indices),
            source_indices=self.source_indices[indices],
            counts=self.counts[indices],
            effective_counts=self.effective_counts[indices],
            group_hashes=self.group_hashes[indices],
            near_duplicate_ids=self.near_duplicate_ids[indices],
            is_representative=self.is_representative[indices],
            labels=replace(labels, columns=columns),
            class_names=self.class_names and tuple(self.class_names[index] for index in kept_classes),
            texts=self.texts and [self.texts[index] for index in indices],
        )

    def drop_rows_in(self, other: EncodedDataset | None) -> Self:
        """Return the rows that are not in `other`."""
        if other is None:
            return self
        is_kept = other.find_rows(self.batch) == NO_MATCH
        return self if is_kept.all() else self.take(np.flatnonzero(is_kept))

    def restrict_terms(self, vocabulary: np.ndarray) -> Self:
        """Drop the terms whose hashes are not in `vocabulary`."""
        terms = self.batch.terms.filter_entries(np.isin(self.batch.terms.columns, vocabulary))
        return replace(self, batch=replace(self.batch, terms=terms))

    def merge(self, new: Self, max_rows: int | None = None) -> Self:
        """Return the union with `new`, within `max_rows` and the size limits.

        A row that is in both datasets gets the sum of its counts and its labels in `new`. The other rows of `new` are
        interleaved evenly, so that any prefix remains a random subset.
        """
        matches = self.find_rows(new.batch)
        repeated, added = np.flatnonzero(matches != NO_MATCH), np.flatnonzero(matches == NO_MATCH)
        stacked = self._stack_with(new)
        counts = stacked.counts.copy()
        np.add.at(counts, matches[repeated], new.counts[repeated])
        label_indices = np.arange(len(stacked))
        label_indices[matches[repeated]] = len(self) + repeated
        merged = replace(stacked, counts=counts, labels=stacked.labels.take(label_indices))

        quantiles = np.concatenate([(np.arange(count) + 0.5) / max(count, 1) for count in (len(self), len(added))])
        order = np.concatenate([np.arange(len(self)), len(self) + added])[np.argsort(quantiles, kind="stable")]
        character_counts = merged.batch.character_counts.sum(axis=1)[order]
        kept = order[: count_rows_within_limits(character_counts, new.batch.windows.vectors.shape[1])][:max_rows]
        blank_count = round(merged.blank_count * counts[kept].sum() / counts[order].sum())
        return replace(merged.take(kept), effective_counts=count_observations(counts[kept]), blank_count=blank_count)

    def _stack_with(self, new: Self) -> Self:
        """Append all rows of `new`, duplicates included, with their indices and ids offset past this dataset's."""
        class_names = sort_labels([*self.class_names, *new.class_names])
        offset = self.total_row_count
        return type(self)(
            batch=EncodedBatch.concatenate([self.batch, new.batch]),
            source_indices=np.concatenate([self.source_indices, offset + new.source_indices]),
            counts=np.concatenate([self.counts, new.counts]),
            effective_counts=np.concatenate([self.effective_counts, new.effective_counts]),
            group_hashes=np.concatenate([self.group_hashes, new.group_hashes]),
            near_duplicate_ids=np.concatenate([self.near_duplicate_ids, offset + new.near_duplicate_ids]),
            is_representative=np.concatenate([self.is_representative, new.is_representative]),
            labels=SparseRows.concatenate([self._remap_labels(class_names), new._remap_labels(class_names)]),
            class_names=class_names,
            texts=new.texts and (self.texts or [None] * len(self)) + new.texts,
            blank_count=self.blank_count + new.blank_count,
            total_row_count=offset + new.total_row_count,
        )

    def _remap_labels(self, class_names: tuple[Label, ...]) -> SparseRows:
        """Return `labels` with columns that index `class_names`, a sorted superset of this dataset's."""
        if not self.class_names:
            return self.labels
        column_by_name = {name: column for column, name in enumerate(class_names)}
        columns = np.array([column_by_name[name] for name in self.class_names])
        return replace(self.labels, columns=columns[self.labels.columns])

    @cached_property
    def _duplicate_index(self) -> DuplicateIndex:
        return DuplicateIndex.from_batch(self.batch)
