"""Load a file of training rows with their labels and groups. `preprocessing.label_policy` has the rules for labels."""

from argparse import Namespace
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from ood_gate.cli.groups import GroupColumn, Groups
from ood_gate.cli.inputs import LoadedTable, match_columns
from ood_gate.cli.options import DEFAULT_ALPHA
from ood_gate.detector.calibration import compute_min_training_rows
from ood_gate.io import Table
from ood_gate.preprocessing.label_policy import (
    LABEL_COLUMN_NAMES,
    DetectedLabels,
    OODLabelPolicy,
    OODLabels,
    PartialRowLabels,
    list_distinct_labels,
    parse_label_columns,
)
from ood_gate.preprocessing.labels import RowLabels
from ood_gate.report.formatting import format_count, join_items
from ood_gate.utils.chats import UserTurn
from ood_gate.utils.samples import Samples, take_samples


@dataclass(frozen=True)
class LabelledTable:
    """A table with its label and group columns parsed.

    Attributes:
        loaded: The rows.
        labels: Each row's labels, or None without a label column.
        groups: Each row's group, or None without a group column.
        has_classes: False if `labels` is None, or comes from a detected column that only marks OOD rows.
    """

    loaded: LoadedTable
    labels: PartialRowLabels | None
    groups: Groups | None
    has_classes: bool

    @classmethod
    def from_table(
        cls,
        table: Table,
        arguments: Namespace,
        input_columns: list[str],
        label_columns: Iterable[str],
        group_column: GroupColumn,
        min_row_count: int = 0,
    ) -> Self:
        """Load `table`, and detect a label column if `label_columns` is empty.

        A detected label or group column is not used if it leaves under `min_row_count` independent rows.
        """
        named = [table.get_column(name) for name in label_columns]
        candidates = [] if named or arguments.no_label_column else match_columns(table, LABEL_COLUMN_NAMES)
        candidates = [name for name in candidates if name not in (*input_columns, group_column.name)]
        loaded = LoadedTable.from_table(table, input_columns, [*named, *candidates, group_column.name])
        loaded, groups = group_column.extract_groups(loaded, min_row_count)

        def parse_labels(columns: list[str]) -> PartialRowLabels:
            return parse_label_columns({name: loaded.cells[name] for name in columns}, arguments.label_separator)

        if not candidates:
            return cls(loaded, parse_labels(named) if named else None, groups, has_classes=bool(named))
        policy = get_ood_label_policy(arguments)
        assessments = ((name, policy.assess_column(parse_labels([name]), min_row_count)) for name in candidates)
        column, detected = max(assessments, key=lambda assessment: assessment[1].priority)
        return cls(
            loaded.add_note(_describe_detection(column, detected)), detected.labels, groups, detected.has_classes
        )

    def require_labels(self) -> RowLabels | None:
        """Return `labels`, or raise ValueError if a row's label is missing."""
        if self.labels is None:
            return None
        if None in self.labels:
            row_number = self.loaded.row_numbers[self.labels.index(None)]
            raise ValueError(
                f"Row {row_number} of {self.loaded.summary.source} has no label. Fill it in, or remove the row."
            )
        return [row or () for row in self.labels]


@dataclass(frozen=True)
class TrainingRows:
    """A training file, in the form that `OODGate.fit` takes.

    With classes, OOD rows stay in `loaded`, and their labels mark them. Without, they are moved to `ood_inputs`.
    """

    loaded: LoadedTable
    labels: RowLabels | None
    groups: Groups | None
    ood_labels: OODLabels
    ood_inputs: Samples | None = None

    @classmethod
    def from_table(
        cls, table: Table, arguments: Namespace, input_columns: list[str], group_column: GroupColumn
    ) -> Self:
        """Load the rows for a new gate from `table`."""
        min_row_count = compute_min_training_rows(arguments.alpha or DEFAULT_ALPHA)
        label_columns = arguments.label_column or []
        labelled = LabelledTable.from_table(table, arguments, input_columns, label_columns, group_column, min_row_count)
        loaded, labels, groups = labelled.loaded, labelled.require_labels(), labelled.groups
        if labels is None:
            reject_ood_label_option(arguments)
            return cls(loaded, None, groups, OODLabels())
        ood_labels = get_ood_label_policy(arguments).select_labels(labels)
        if labelled.has_classes:
            return cls(loaded, labels, groups, ood_labels)

        is_ood = np.array([ood_labels.is_ood_row(row) for row in labels])
        indices = np.flatnonzero(~is_ood)
        row_numbers = [loaded.row_numbers[index] for index in indices]
        in_domain = replace(loaded, inputs=take_samples(loaded.inputs, indices), row_numbers=row_numbers, cells={})
        in_domain_groups = groups and [groups[index] for index in indices]
        return cls(in_domain, None, in_domain_groups, ood_labels, take_samples(loaded.inputs, np.flatnonzero(is_ood)))

    def format_lines(self) -> list[str]:
        lines = [f"Read {self.loaded.summary}.", *describe_ood_labels(self.ood_labels)]
        if any(isinstance(text, UserTurn) for text in self.loaded.inputs):
            lines.append("Took each user turn that has a topic as a row, and grouped the turns of each chat.")
        return lines


def get_ood_label_policy(arguments: Namespace) -> OODLabelPolicy:
    return OODLabelPolicy(arguments.foreign_label or (), uses_conventions=not arguments.no_foreign_label)


def reject_ood_label_option(arguments: Namespace) -> None:
    """Raise ValueError if `--foreign-label` is set. Call this for a file without labels."""
    if arguments.foreign_label:
        raise ValueError("--foreign-label needs the rows' labels. Name their column with --label-column.")


def describe_ood_labels(ood_labels: OODLabels) -> list[str]:
    """Return an output line on the rows that `ood_labels` mark, if there are such labels."""
    if not ood_labels.labels:
        return []
    names = join_items([*map(repr, ood_labels.labels)])
    line = f"Took {format_count(ood_labels.row_count)} labelled {names} as foreign, and not as a class."
    return [f"{line} --no-foreign-label turns that off." if ood_labels.are_inferred else line]


def _describe_detection(column: str, detected: DetectedLabels) -> str:
    labels = detected.in_domain_labels
    match detected.problem:
        case None:
            return f"labels from column {column!r} (--no-label-column turns that off)"
        case "too_few_in_domain_rows":
            return f"column {column!r} not used for labels ({format_count(len(labels))} would be in-domain)"
        case "missing_labels":
            reason = f"it is empty in {format_count(labels.count(None))}"
        case "scores":
            reason = "it holds scores"
        case "class_count":
            reason = f"it has {format_count(len(list_distinct_labels(labels)), 'value')} in {format_count(len(labels))}"
    return f"column {column!r} not used for classes ({reason})"
