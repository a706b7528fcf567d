"""Result files, and the loop that fills them.

A result file is a JSON object with one entry on each line: `"key": {"result": ..., "provenance": ...}`. Each entry has
its own provenance, because a run can be resumed at another commit or on another machine.
"""

import argparse
import json
import tempfile
import textwrap
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from filelock import FileLock

from benchmarks.provenance import Provenance, RequestedPrecision, collect_provenance, resolve_precision

RESULTS_DIRECTORY = Path(__file__).parent / "results"
_MAX_PRINTED_CHARACTERS = 1000


@dataclass(frozen=True)
class Measurement:
    """One entry of a result file, and the function that computes its result.

    Attributes:
        key: The key of the entry.
        measure: Returns the result, which must be serializable as JSON.
        packages: The packages other than oodsim whose versions affect the result.
        precision: The precision that the measurement requests of the encoder, or None if it encodes no text.
        external_versions: The versions of packages that run in another environment.
    """

    key: str
    measure: Callable[[], Any]
    packages: Sequence[str] = ()
    precision: RequestedPrecision | None = "int8"
    external_versions: Mapping[str, str] = field(default_factory=dict)


def add_output_option(parser: argparse.ArgumentParser, file_stem: str) -> None:
    parser.add_argument("--out", type=Path, default=RESULTS_DIRECTORY / f"{file_stem}.json", help="the result file")


def add_filter_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--only", default="", metavar="PREFIX", help="run the cases whose keys start with this")


def add_overwrite_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--again", action="store_true", help="overwrite stored entries instead of skipping them")


def run_measurements(path: Path, measurements: Iterable[Measurement], *, overwrite: bool) -> None:
    """Run and store each measurement in turn. Unless `overwrite` is true, skip those that `path` already holds."""
    for measurement in measurements:
        if not overwrite and measurement.key in read_json(path):
            print(f"{measurement.key}: already stored; pass --again to overwrite it", flush=True)
            continue
        provenance = collect_provenance(resolve_precision(measurement.precision), measurement.packages)
        provenance["versions"].update(measurement.external_versions)
        result = measurement.measure()
        store_entry(path, measurement.key, result, provenance)
        print(textwrap.shorten(f"{measurement.key}: {result}", _MAX_PRINTED_CHARACTERS), flush=True)


def store_entry(path: Path, key: str, result: Any, provenance: Provenance) -> None:
    """Add or replace one entry of the result file at `path`, which other processes may be updating too."""
    with FileLock(Path(tempfile.gettempdir(), f"oodsim-{path.name}.lock")):
        write_json(path, read_json(path) | {key: {"result": result, "provenance": provenance}})


def read_json(path: Path) -> dict[str, Any]:
    """Return the JSON object at `path`, or an empty one if the file does not exist."""
    return json.loads(path.read_text(encoding="utf-8")) if path.exists() else {}


def write_json(path: Path, content: Mapping[str, Any]) -> None:
    """Write `content` atomically, with one top-level key on each line."""
    path.parent.mkdir(parents=True, exist_ok=True)
    temporary_path = path.with_suffix(".part")
    lines = ",\n".join(f" {json.dumps(key)}: {json.dumps(value)}" for key, value in content.items())
    temporary_path.write_text(f"{{\n{lines}\n}}\n", encoding="utf-8")
    temporary_path.replace(path)


def compute_means(trials: Mapping[str, Sequence[float] | np.ndarray], decimal_count: int = 3) -> dict[str, float]:
    """Return the rounded mean of each named sequence of trial outcomes."""
    return {name: round(float(np.mean(values)), decimal_count) for name, values in trials.items()}
