"""Validation of the arguments of `OODGate.fit` and `OODGate.update`."""

import os
import reprlib
import warnings
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

import numpy as np

from ood_gate.exceptions import OODLabelWarning, Parameter, ParameterError
from ood_gate.preprocessing.labels import Label, find_conventional_ood_labels, parse_labels, sort_labels
from ood_gate.preprocessing.raw_dataset import RawDataset
from ood_gate.stats.groups import NO_GROUP, group_pairs_by_shared_text
from ood_gate.utils.chats import UserTurn, list_turns
from ood_gate.utils.hashing import hash_texts, mix_bits
from ood_gate.utils.samples import Samples, concatenate_samples, has_pairs, take_samples
from ood_gate.utils.validation import as_group_hashes, as_samples, require_same_kind

_MAX_PAIR_GROUP_FRACTION = 0.05  # a side that more pairs share is a template, which new inputs will have too
_PACKAGE_DIRECTORY = f"{Path(__file__).parents[1]}{os.sep}"


@dataclass(frozen=True)
class FitInputs:
    """The validated data of one call to `fit` or `update`. A dataset is None if it was not passed.

    In all but `ood_examples`, a chat has one row for each of its user turns.

    Attributes:
        training: The argument `data` with its `labels` and `groups`, without the rows that have only `ood_labels`.
        calibration: The argument `calibration`.
        traffic: The argument `traffic`.
        ood_examples: The inputs in the argument `foreign`, and the rows of `data` that have only `ood_labels`.
        ood_labels: The labels that mark OOD rows, including those of earlier calls.
    """

    training: RawDataset | None
    calibration: RawDataset | None
    traffic: RawDataset | None
    ood_examples: RawDataset | None
    ood_labels: tuple[Label, ...]

    @classmethod
    def from_arguments(
        cls,
        data: Samples | None,
        labels: Any,
        groups: Any,
        calibration: Any,
        traffic: Any,
        foreign: Any,
        known_ood_labels: tuple[Label, ...] = (),
        known_classes: tuple[Label, ...] = (),
    ) -> Self:
        """Parse the arguments of `OODGate.fit`. An update also passes the detector's OOD labels and class names."""
        if data is None and (labels is not None or groups is not None):
            raise ParameterError(
                t"{Parameter('labels')} and {Parameter('groups')} describe the rows of {Parameter('data')}, which is "
                t"None. Pass those rows too."
            )
        training = None if data is None else _build_dataset(data, labels, groups)
        present_labels = {label for row in training.labels or [] for label in row} if training else set()
        ood_labels, ood_samples = _parse_foreign_argument(foreign, present_labels, known_ood_labels, known_classes)
        if training and present_labels and ood_labels:
            training, ood_samples = _move_ood_rows(training, ood_labels, ood_samples)

        calibration_data = None if calibration is None else _build_dataset(as_samples(calibration, "calibration"))
        traffic_samples = _parse_optional_samples(traffic, "traffic")
        return cls(
            training=training and _expand_chats(training),
            calibration=calibration_data and _expand_chats(calibration_data),
            traffic=None if traffic_samples is None else _expand_chats(_build_dataset(traffic_samples)),
            ood_examples=None if ood_samples is None else RawDataset.from_samples(ood_samples),
            ood_labels=ood_labels,
        )

    @property
    def samples_by_parameter(self) -> dict[str, Samples]:
        """The samples of each dataset that was passed, under the name of its parameter in `OODGate.fit`."""
        datasets = {
            "data": self.training,
            "calibration": self.calibration,
            "traffic": self.traffic,
            "foreign": self.ood_examples,
        }
        return {name: dataset.samples for name, dataset in datasets.items() if dataset is not None}

    @property
    def has_chats(self) -> bool:
        """Whether any training row is a user turn."""
        return self.training is not None and any(isinstance(text, UserTurn) for text in self.training.texts)

    def map_datasets(self, transform: Callable[[RawDataset], RawDataset]) -> Self:
        """Apply `transform` to each dataset that has rows."""
        return replace(
            self,
            training=self.training and transform(self.training),
            calibration=self.calibration and transform(self.calibration),
            traffic=self.traffic and transform(self.traffic),
            ood_examples=self.ood_examples and transform(self.ood_examples),
        )


def _expand_chats(dataset: RawDataset) -> RawDataset:
    """Give each user turn a row, with its chat's labels and group. A chat without a group becomes one."""
    if not any(isinstance(text, UserTurn) and text.earlier_turns for text in dataset.texts):
        return dataset
    turns_by_sample = [list_turns(sample) for sample in dataset.samples]
    turn_counts = np.array([len(turns) for turns in turns_by_sample])
    hashes = hash_texts("\0".join(map(str, turns_by_sample[index])) for index in dataset.indices)
    salted_hashes = mix_bits(hashes + np.unique(hashes).sum()).view(np.int64)  # as in `_hash_pair_groups`
    is_new_group = (dataset.group_hashes == NO_GROUP) & (turn_counts[dataset.indices] > 1)
    grouped = replace(dataset, group_hashes=np.where(is_new_group, salted_hashes, dataset.group_hashes))
    return replace(
        grouped.take(np.arange(len(dataset)).repeat(turn_counts[dataset.indices])),
        samples=[turn for turns in turns_by_sample for turn in turns],
        indices=np.flatnonzero(np.isin(np.arange(len(turn_counts)), dataset.indices).repeat(turn_counts)),
    )


def _build_dataset(samples: Samples, labels: Any = None, groups: Any = None) -> RawDataset:
    row_labels = None if labels is None else parse_labels(labels, len(samples))
    group_hashes = _hash_pair_groups(samples) if groups is None else as_group_hashes(groups, "groups", len(samples))
    return RawDataset.from_samples(samples, row_labels, group_hashes)


def _hash_pair_groups(samples: Samples) -> np.ndarray | None:
    """Return (rows,) group hashes for the pairs that share a side, such as questions on one context."""
    if isinstance(samples, np.ndarray) or not has_pairs(samples):
        return None
    group_ids = group_pairs_by_shared_text(samples, max_group_fraction=_MAX_PAIR_GROUP_FRACTION)
    # The salt keeps these groups distinct from those of another call, without revealing the hash of any one row.
    salt = hash_texts(set(samples)).sum()
    return np.where(group_ids == NO_GROUP, NO_GROUP, mix_bits(group_ids + salt).view(np.int64))


def _parse_optional_samples(inputs: Any, name: str) -> Samples | None:
    """Convert `inputs` to samples, or to None if it is None or empty."""
    samples = [] if inputs is None else as_samples(inputs, name, allow_empty=True)
    return samples if len(samples) else None


def _parse_foreign_argument(
    foreign: Any, present_labels: set[Label], known_ood_labels: tuple[Label, ...], known_classes: tuple[Label, ...]
) -> tuple[tuple[Label, ...], Samples | None]:
    """Return the OOD labels and the OOD examples that `foreign` specifies.

    `foreign` is False (all `present_labels` are classes), a label, a collection of labels, inputs, or None. In the last
    two cases, conventional OOD labels such as "oos" are detected, with a warning.
    """
    if foreign is False:
        return tuple(label for label in known_ood_labels if label not in present_labels), None
    if np.isscalar(foreign):
        if foreign not in present_labels and foreign not in known_ood_labels:
            raise ParameterError(
                t"{Parameter('foreign')} is {reprlib.repr(foreign)}, which does not occur in {Parameter('labels')}. "
                t"Pass a label that some rows have, or a list of OOD inputs."
            )
        foreign = [foreign]
    is_scalar_collection = isinstance(foreign, list | tuple | set) and foreign and all(map(np.isscalar, foreign))
    if is_scalar_collection and set(foreign) <= present_labels.union(known_ood_labels):
        return sort_labels([*known_ood_labels, *(label for label in present_labels if label in foreign)]), None

    known_labels = (*known_ood_labels, *known_classes)
    detected = [label for label in find_conventional_ood_labels(present_labels) if label not in known_labels]
    if detected:
        warning = OODLabelWarning(
            t"Rows labelled {', '.join(map(repr, detected))} are taken as OOD examples, not as a class of the "
            t"domain. Pass {Parameter('foreign', False)} to keep them as a class."
        )
        warnings.warn(warning, skip_file_prefixes=(_PACKAGE_DIRECTORY,))
    return (*known_ood_labels, *detected), _parse_optional_samples(foreign, "foreign")


def _move_ood_rows(
    training: RawDataset, ood_labels: tuple[Label, ...], ood_samples: Samples | None
) -> tuple[RawDataset, Samples | None]:
    """Remove `ood_labels` from the rows of `training`, and move the rows that have no other label to `ood_samples`."""
    labels = [tuple(label for label in row if label not in ood_labels) for row in training.labels or []]
    is_ood = np.array([not row for row in labels])
    if is_ood.any():
        moved = take_samples(training.samples, training.indices[is_ood])
        if ood_samples is not None:
            require_same_kind(ood_samples, "foreign", moved, "data")
        ood_samples = moved if ood_samples is None else concatenate_samples([ood_samples, moved])
    return replace(training, labels=labels).take(np.flatnonzero(~is_ood)), ood_samples
