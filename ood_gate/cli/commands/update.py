"""`oodsim update`: add rows to a saved gate, and save it again."""

import math
import os
from argparse import Namespace
from contextlib import nullcontext
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Self

import numpy as np

from ood_gate import OODGate
from ood_gate.cli.auxiliary_files import AUXILIARY_ROLES, AuxiliaryFiles, validate_gate_directory
from ood_gate.cli.groups import GroupColumn, Groups
from ood_gate.cli.inputs import InputOptions, match_columns
from ood_gate.cli.json_output import serialize_gate, serialize_summaries
from ood_gate.cli.options import get_gate_options
from ood_gate.cli.output import CommandResult
from ood_gate.cli.to_label import LABEL_COLUMN, apply_recorded_input_columns, drop_earlier_turns
from ood_gate.cli.training import LabelledTable, describe_ood_labels, get_ood_label_policy, reject_ood_label_option
from ood_gate.io import ReadSummary, find_added_column
from ood_gate.persistence.directory import lock_directory
from ood_gate.preprocessing.label_policy import (
    ANNOTATION_OOD_LABEL,
    LABEL_COLUMN_NAMES,
    OODLabels,
    list_distinct_labels,
    normalize_label_spelling,
)
from ood_gate.preprocessing.labels import Label, RowLabels
from ood_gate.report.formatting import format_count, join_items
from ood_gate.utils.samples import Samples, take_samples

_MAX_CHECKED_ROWS = 2_000  # each is encoded a second time


def run_command(arguments: Namespace) -> CommandResult:
    if not any(getattr(arguments, name) for name in ("train", "validation", *AUXILIARY_ROLES)):
        raise ValueError("There is nothing to add. Pass labelled rows, --foreign, --traffic or --validation.")
    output_directory = arguments.output or Path(arguments.gate)
    is_in_place = output_directory.is_dir() and os.path.realpath(output_directory) == os.path.realpath(arguments.gate)
    # The lock spans load to save, since anything saved in between would be overwritten.
    with lock_directory(output_directory) if is_in_place else nullcontext():
        return _update_gate(arguments, output_directory, is_in_place)


def _update_gate(arguments: Namespace, output_directory: Path, is_in_place: bool) -> CommandResult:
    gate = OODGate.from_pretrained(arguments.gate, **get_gate_options(arguments))
    if arguments.output is None and not is_in_place:
        raise ValueError(f"{arguments.gate} is on the Hub. Name a directory for the updated gate with -o.")
    validate_gate_directory(output_directory)
    changes_detector = any(getattr(arguments, name) for name in ("train", *AUXILIARY_ROLES))
    loses_p_correct = gate.has_trust and changes_detector and not arguments.validation
    if loses_p_correct and is_in_place:
        raise ValueError(
            "An update changes the distances, so this gate would lose its p_correct. Pass the --validation file again, "
            "or save a gate without p_correct elsewhere, with -o."
        )
    rows = _NewRows.from_arguments(arguments, gate) if arguments.train else _NewRows()
    auxiliary_files = AuxiliaryFiles.from_arguments(arguments)

    include_texts = gate.has_texts
    if changes_detector:
        auxiliary_files.fit_gate(
            gate, gate.update, rows.inputs, rows.labels, rows.groups, rows.ood_labels, rows.ood_inputs
        )
    else:
        auxiliary_files.fit_trust(gate)
    if not gate.has_trust:
        gate.max_error = None
    is_flagged = rows.check_added_rows(gate)
    gate.save_pretrained(output_directory, include_texts=include_texts)

    lines = rows.format_lines()
    if is_flagged:
        noun = "added row" if len(is_flagged) == rows.added_count else "sampled added row"
        lines.append(f"The updated gate flags {sum(is_flagged):,} of the {format_count(len(is_flagged), noun)}.")
    lines += auxiliary_files.format_lines(gate)
    if loses_p_correct:
        lines.append("This gate has no p_correct and no max_error until you update it with --validation.")
    data = {
        "added": rows.added_count,
        "added_checked": len(is_flagged),
        "added_flagged": sum(is_flagged),
        "foreign": rows.ood_labels.row_count,
        "unlabelled": rows.unlabelled_count,
        "new_classes": rows.new_classes,
        **serialize_gate(gate),
        "read": serialize_summaries(filter(None, [rows.summary, *auxiliary_files.summaries.values()])),
    }
    return CommandResult(data, f"Saved the gate in {output_directory}.", lines)


@dataclass(frozen=True)
class _NewRows:
    """The labelled rows of a file, in the form that `OODGate.update` takes. The default stands for no file.

    For a gate with classes, OOD rows stay in `inputs`, and `labels` marks them. Otherwise they are in `ood_inputs`.
    """

    summary: ReadSummary | None = None
    inputs: Samples | None = None
    labels: RowLabels | None = None
    groups: Groups | None = None
    ood_labels: OODLabels = field(default_factory=OODLabels)
    ood_inputs: Samples | None = None
    unlabelled_count: int = 0
    new_classes: list[Label] = field(default_factory=list)

    @classmethod
    def from_arguments(cls, arguments: Namespace, gate: OODGate) -> Self:
        classes = gate.classes
        labelled = _load_labelled_table(arguments, needs_labels=bool(classes))
        inputs, summary, groups = labelled.loaded.inputs, labelled.loaded.summary, labelled.groups
        if labelled.labels is None:
            if classes:
                raise ValueError(
                    f"This gate has classes, and no labels were read from {summary.source}. Name their column with "
                    "--label-column, pass unlabelled rows as --traffic, or fit the gate with --no-label-column."
                )
            reject_ood_label_option(arguments)
            return cls(summary, inputs, groups=groups)

        labelled_indices = np.flatnonzero([row is not None for row in labelled.labels])
        if not len(labelled_indices):
            raise ValueError(
                f"No row of {summary.source} has a label yet. Give each a class or {ANNOTATION_OOD_LABEL!r}."
            )
        labels = [row for row in labelled.labels if row is not None]
        labels = normalize_label_spelling(labels, [*classes, *gate.foreign_labels])
        ood_labels = get_ood_label_policy(arguments).select_update_labels(labels, classes, gate.foreign_labels)
        is_ood = np.array([ood_labels.is_ood_row(row) for row in labels])
        indices = labelled_indices if classes else labelled_indices[~is_ood]
        known_labels = {*classes, *ood_labels.labels}
        return cls(
            summary,
            inputs=take_samples(inputs, indices) if len(indices) else None,
            labels=labels if classes else None,
            groups=[groups[index] for index in indices] if groups and len(indices) else None,
            ood_labels=ood_labels,
            ood_inputs=take_samples(inputs, labelled_indices[is_ood]) if is_ood.any() and not classes else None,
            unlabelled_count=len(inputs) - len(labelled_indices),
            new_classes=[label for label in list_distinct_labels(labels) if classes and label not in known_labels],
        )

    @property
    def added_count(self) -> int:
        """The number of rows that become in-domain training rows."""
        return self.summary.row_count - self.unlabelled_count - self.ood_labels.row_count if self.summary else 0

    def check_added_rows(self, gate: OODGate) -> list[bool]:
        """Return whether `gate` flags each in-domain row, for at most `_MAX_CHECKED_ROWS` evenly spaced ones."""
        if self.inputs is None or not self.added_count:
            return []
        labels = self.labels or [()] * len(self.inputs)
        indices = np.flatnonzero([not self.ood_labels.is_ood_row(row) for row in labels])
        indices = indices[:: math.ceil(len(indices) / _MAX_CHECKED_ROWS)]
        return [verdict.is_ood for verdict in gate.check(take_samples(self.inputs, indices))]

    def format_lines(self) -> list[str]:
        if self.summary is None:
            return []
        lines = [f"Read {self.summary}.", f"Added {format_count(self.added_count)} to the training rows."]
        lines += describe_ood_labels(self.ood_labels)
        if self.unlabelled_count:
            lines.append(f"Left out {format_count(self.unlabelled_count)} with no label.")
        if self.new_classes:
            lines.append(f"New classes: {join_items([*map(repr, self.new_classes)])}. Train your model on them too.")
        return lines


def _load_labelled_table(arguments: Namespace, needs_labels: bool) -> LabelledTable:
    """Load `arguments.train`, by default with the `--to-label` column, or if `needs_labels` a conventional one.

    Unlike a column that `LabelledTable` detects, the default may have empty cells and any number of classes.
    """
    options = InputOptions.from_arguments(arguments)
    label_columns = arguments.label_column or []
    with options.open_table(arguments.train, [*(label_columns or [LABEL_COLUMN]), arguments.group_column]) as table:
        input_columns = apply_recorded_input_columns(table, options).get_input_columns(table)
        group_column = GroupColumn.from_table(table, arguments, input_columns, is_required=True)
        candidates = [find_added_column(LABEL_COLUMN, table.columns)]
        candidates += match_columns(table, LABEL_COLUMN_NAMES) if needs_labels else []
        default_column = None if label_columns or arguments.no_label_column else next(filter(None, candidates), None)
        if default_column is None:
            return LabelledTable.from_table(table, arguments, input_columns, label_columns, group_column)
        labelled = LabelledTable.from_table(table, arguments, input_columns, [default_column], group_column)
        loaded = drop_earlier_turns(table, labelled.loaded)
    return replace(labelled, loaded=loaded.add_note(f"labels from column {default_column!r}"))
