"""A user's own datasets for the study, as a TOML file with one table for each. docs/guides/study.md has its keys."""

import re
import tomllib
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, ClassVar

from benchmarks.study.sources import SOURCES, DatasetSource, Row
from ood_gate.cli.inputs import InputOptions, LoadedTable, match_columns
from ood_gate.preprocessing.label_policy import LABEL_COLUMN_NAMES
from ood_gate.utils.samples import Text
from ood_gate.utils.validation import format_cell_name, is_missing

_KEYS = ("task", "train", "test", "column", "pair_column", "label_column", "labels")
_NAME = re.compile(r"\w[\w.-]*")  # a name becomes a file's name
_DEFAULT_TASK = "classification"

type LabelledText = tuple[Text, str]


@dataclass(frozen=True)
class FileSource:
    """A classification dataset from files. Without `test` rows, the study holds out some of `train`."""

    balances_classes: ClassVar[bool] = False

    task: str
    train: list[Row] = field(repr=False)
    test: list[Row] = field(repr=False)

    @property
    def needs_resplit(self) -> bool:
        return not self.test

    def load_rows(self, study_directory: Path | None) -> tuple[list[Row], list[Row]]:
        return self.train, self.test


def read_sources(path: Path) -> dict[str, DatasetSource]:
    """Read the datasets that the file at `path` describes, and raise ValueError unless a study can run on them."""
    tables = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    for name, table in tables.items():
        _validate_table(name, table)
    tasks = {name: table.get("task", _DEFAULT_TASK) if table else SOURCES[name].task for name, table in tables.items()}
    if not tasks:
        raise ValueError("It has no dataset. Add a table, such as [tickets], for each.")
    for task, count in Counter(tasks.values()).items():
        if count < 2:
            raise ValueError(f"The task {task!r} has one dataset. Add another, on which its model can be tested.")

    splits = {name: _read_splits(name, table, path.parent) for name, table in tables.items() if table}
    classes = {name: sorted({label for rows in pair for _, label in rows}) for name, pair in splits.items()}
    all_classes = {name: classes.get(name, ["0", "1"]) for name in tables}  # those of the study's own datasets
    for name, labels in classes.items():
        if len(labels) < 2:
            raise ValueError(f"[{name}] has only the label {labels[0]!r}. Name another column as `label_column`.")
        for other in (other for other in tables if tasks[other] == tasks[name] and all_classes[other] != labels):
            raise ValueError(
                f"Only [{name}] has the labels {sorted({*labels} - {*all_classes[other]})}, and only [{other}] has "
                f"{sorted({*all_classes[other]} - {*labels})}. Datasets of one task need the same ones. Rename them "
                "with the key `labels`, or remove their rows."
            )

    def build_source(name: str) -> FileSource:
        train, test = ([_build_row(text, classes[name].index(label)) for text, label in rows] for rows in splits[name])
        return FileSource(tasks[name], train, test)

    return {name: build_source(name) if table else SOURCES[name] for name, table in tables.items()}


def _validate_table(name: str, table: object) -> None:
    if not isinstance(table, dict):
        raise ValueError(f"{name!r} is not a table. Put each dataset's keys under a line such as [tickets].")
    if not table:
        if name not in SOURCES:
            raise ValueError(f"[{name}] is empty. Give it a `train` file, or name one of: {', '.join(SOURCES)}.")
        return
    if unknown := [key for key in table if key not in _KEYS]:
        raise ValueError(f"[{name}] has the unknown key {unknown[0]!r}. The keys are {', '.join(_KEYS)}.")
    for key, value in table.items():
        if not isinstance(value, dict if key == "labels" else str):
            raise ValueError(f"`{key}` of [{name}] is {value!r}. Make it a {'table' if key == 'labels' else 'string'}.")
    if "train" not in table:
        raise ValueError(f"[{name}] has no `train`. Set it to the file of its training rows.")
    if name in SOURCES:
        raise ValueError(f"[{name}] is one of the study's datasets. Leave its table empty, or choose another name.")
    if table.get("task") in ("choice", "qa"):
        raise ValueError(f"[{name}] has the task {table['task']!r}. A file's task must be a classification.")
    for value in (name, table.get("task", _DEFAULT_TASK)):
        if not _NAME.fullmatch(value):
            raise ValueError(f"{value!r} cannot name a file. Use only letters, digits, '_', '-' and '.'.")


def _read_splits(name: str, table: Mapping[str, Any], directory: Path) -> list[list[LabelledText]]:
    return [_read_file(name, directory / table[split], table) if split in table else [] for split in ("train", "test")]


def _read_file(name: str, path: Path, settings: Mapping[str, Any]) -> list[LabelledText]:
    options, label_column = (
        InputOptions(settings.get("column"), settings.get("pair_column")),
        settings.get("label_column"),
    )
    with options.open_table(str(path), [label_column]) as table:
        candidates = [table.get_column(label_column)] if label_column else match_columns(table, LABEL_COLUMN_NAMES)
        if not candidates:
            raise ValueError(f"{path} has no label column. Name one as `label_column` of [{name}].")
        loaded = LoadedTable.from_table(table, options.get_input_columns(table), candidates[:1])
    if not isinstance(loaded.inputs, list):
        raise ValueError(f"{path} holds vectors. Name a column of texts as `column` of [{name}].")
    renamed = {format_cell_name(old): format_cell_name(new) for old, new in settings.get("labels", {}).items()}
    rows = []
    for number, text, cell in zip(loaded.row_numbers, loaded.inputs, loaded.cells[candidates[0]], strict=True):
        if is_missing(cell) or not (label := format_cell_name(cell)):
            raise ValueError(f"Row {number} of {path} has no label. Fill it in, or remove the row.")
        rows.append((text, renamed.get(label, label)))
    return rows


def _build_row(text: Text, label: int) -> Row:
    return Row(str(text), label=label) if isinstance(text, str) else Row(*text, label=label)
