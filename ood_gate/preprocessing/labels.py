"""Parsing and encoding of training labels. A row has one class or several."""

import re
from collections.abc import Iterable
from itertools import chain
from typing import Any

import numpy as np

from ood_gate.numerics.sparse import SparseRows
from ood_gate.utils.validation import as_row_values, require_present

Label = str | int | float
RowLabels = list[tuple[Label, ...]]

_EMPTY_LABEL = "(no label)"
# The names that intent datasets and frameworks give to OOD rows. "other" is excluded: it is often a real class.
_CONVENTIONAL_OOD_LABEL = re.compile(
    r"oos|ood|out[\W_]?of[\W_]?(scope|domain|distribution)|off[\W_]?topic|nlu_fallback", re.I
)


def parse_labels(values: Any, row_count: int) -> RowLabels:
    """Return each row's classes. An entry of `values` is a label, a collection of labels, or a 0/1 indicator vector.

    >>> parse_labels(["card", ["card", "fee"]], 2), parse_labels(np.array([[0, 1, 1], [1, 0, 0]]), 2)
    ([('card',), ('card', 'fee')], [(1, 2), (0,)])
    """
    entries = as_row_values(values.to_numpy() if hasattr(values, "columns") else values, "labels", row_count)
    labels = []
    for index, entry in enumerate(entries):
        row = entry if isinstance(entry, list | tuple | set | frozenset | np.ndarray) else [entry]
        for label in row:
            require_present(label, "labels", index)
        labels.append(tuple(map(_to_json_scalar, row)))
    column_count = len(labels[0])
    if column_count > 1 and all(len(row) == column_count and set(row) <= {0, 1} for row in labels):
        labels = [tuple(column for column, is_set in enumerate(row) if is_set) for row in labels]
    return [row or (_EMPTY_LABEL,) for row in labels]


def sort_labels(labels: Iterable[Label]) -> tuple[Label, ...]:
    """Return the distinct `labels` in order, numbers before strings."""
    return tuple(sorted(set(labels), key=lambda label: (isinstance(label, str), label)))


def encode_labels(labels: RowLabels | None, row_count: int) -> tuple[tuple[Label, ...], SparseRows]:
    """Return the class names and a (rows, classes) indicator. Without `labels`, all rows are in one unnamed class."""
    if not labels:
        return (), SparseRows.from_indicators(np.zeros(row_count, np.int64), np.ones(row_count, np.int64))
    class_names = sort_labels(chain.from_iterable(labels))
    column_by_name = {name: column for column, name in enumerate(class_names)}
    columns = np.array([column for row in labels for column in sorted(column_by_name[label] for label in row)])
    return class_names, SparseRows.from_indicators(columns, np.array([len(row) for row in labels]))


def find_conventional_ood_labels(labels: Iterable[Label]) -> list[Label]:
    """Return the distinct `labels` that by convention mark OOD rows.

    >>> find_conventional_ood_labels(["balance", "Out of scope", "oos", "other"])
    ['Out of scope', 'oos']
    """
    return [label for label in sort_labels(labels) if _CONVENTIONAL_OOD_LABEL.fullmatch(str(label).strip())]


def _to_json_scalar(label: Any) -> Any:
    label = label.item() if isinstance(label, np.generic) else label
    return label if isinstance(label, str | int | float) else str(label)
