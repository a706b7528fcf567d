"""The first argument of `compare` and `report`: a saved gate, or a training file."""

import os
from argparse import Namespace
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from ood_gate import OODGate
from ood_gate.cli.groups import GroupColumn
from ood_gate.cli.inputs import InputOptions
from ood_gate.cli.options import get_gate_options
from ood_gate.cli.training import TrainingRows
from ood_gate.io import ReadSummary
from ood_gate.persistence.directory import MANIFEST
from ood_gate.preprocessing.labels import Label
from ood_gate.utils.hub import is_hub_id
from ood_gate.utils.samples import Samples


@dataclass(frozen=True)
class Reference:
    """What new rows are compared with. Exactly one of `saved_gate` and `training` is set.

    Attributes:
        source: The argument.
        saved_gate: The gate that `source` names.
        training: The rows of the file that `source` names.
        has_named_group_column: Whether that file has the `--group-column`, so that the new rows need not.
    """

    source: str
    saved_gate: OODGate | None = None
    training: TrainingRows | None = None
    has_named_group_column: bool = False

    @property
    def description(self) -> ReadSummary | str:
        return self.training.loaded.summary if self.training else self.source

    @property
    def summaries(self) -> list[ReadSummary]:
        return [self.training.loaded.summary] if self.training else []

    @property
    def foreign_argument(self) -> Samples | list[Label] | Literal[False]:
        """The value for the `foreign` parameter of `OODGate.fit`: OOD examples, their labels, or False."""
        if self.training is None:
            return False
        ood_inputs = self.training.ood_inputs
        return self.training.ood_labels.foreign_argument if ood_inputs is None else ood_inputs

    def get_or_fit_gate(self, arguments: Namespace) -> OODGate:
        """Return the saved gate, or fit one as `oodsim fit` would."""
        if (training := self.training) is None:
            assert self.saved_gate
            return self.saved_gate
        gate = OODGate(**get_gate_options(arguments))
        return gate.fit(training.loaded.inputs, training.labels, groups=training.groups, foreign=self.foreign_argument)

    def format_lines(self) -> list[str]:
        return self.training.format_lines() if self.training else []


def load_reference(arguments: Namespace, max_rows: int) -> Reference:
    """Load `arguments.train` as a saved gate if it is one, or else as a training file of at most `max_rows` rows."""
    source = arguments.train
    if saved_gate := _load_gate_if_exists(source, arguments):
        if arguments.label_column or arguments.foreign_label:
            raise ValueError(
                f"{source} is a fitted gate, and --label-column and --foreign-label describe a training file. "
                "Remove those options."
            )
        return Reference(source, saved_gate)
    options = InputOptions.from_arguments(arguments)
    with options.open_table(source, [*(arguments.label_column or []), arguments.group_column], max_rows) as table:
        input_columns = options.get_input_columns(table)
        group_column = GroupColumn.from_table(table, arguments, input_columns)
        training = TrainingRows.from_table(table, arguments, input_columns, group_column)
        return Reference(source, None, training, table.find_column(arguments.group_column) is not None)


def _load_gate_if_exists(source: str, arguments: Namespace) -> OODGate | None:
    path = Path(source)
    if path.name == MANIFEST:
        path = path.parent
    if os.path.isfile(path / MANIFEST):
        return OODGate.from_pretrained(path, **get_gate_options(arguments))
    if is_hub_id(source, strict=True):
        with suppress(FileNotFoundError, ConnectionError):  # it may be the id of a dataset, even of a cached one
            return OODGate.from_pretrained(source, **get_gate_options(arguments))
    return None
