"""The serialized form of a gate, independent of where it is stored."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

FORMAT_VERSION = 4

Json = dict[str, Any]
Arrays = dict[str, np.ndarray]


@dataclass(frozen=True)
class Document:
    """JSON `settings`, and `arrays` under path-like keys such as "samples/training/vectors"."""

    settings: Json
    arrays: Arrays


def add_prefix(prefix: str, arrays: Mapping[str, np.ndarray | None]) -> Arrays:
    """Return the `arrays` that are not None, with "`prefix`/" prepended to each key."""
    return {f"{prefix}/{key}": array for key, array in arrays.items() if array is not None}


def select_by_prefix(prefix: str, arrays: Arrays) -> Arrays:
    """Return the `arrays` whose keys start with "`prefix`/", with that removed."""
    return {key.removeprefix(f"{prefix}/"): array for key, array in arrays.items() if key.startswith(f"{prefix}/")}
