"""Readers for the public datasets, which are stored as `<dataset>/<split>.jsonl.gz`."""

import argparse
import gzip
import json
import random
from pathlib import Path
from typing import Any

Record = dict[str, Any]


def add_data_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--data", type=Path, default=Path("../shared/data"), help="the directory that holds `ood/` and `study/`"
    )


def read_records(path: Path) -> list[Record]:
    """Return the records of a gzipped JSON Lines file, in file order."""
    if not path.exists():
        raise SystemExit(f"{path} does not exist. Pass --data a directory with the layout in docs/development.md.")
    with gzip.open(path, "rt", encoding="utf-8") as lines:
        return [json.loads(line) for line in lines]


def load_records(directory: Path, split: str, seed: int = 0) -> list[Record]:
    """Return the records of `split` in the dataset at `directory`, shuffled with `seed`."""
    records = read_records(directory / f"{split}.jsonl.gz")
    return random.Random(seed).sample(records, len(records))


def load_texts(directory: Path, split: str, seed: int = 0) -> list[str]:
    """Return the texts of `load_records(directory, split, seed)`, in the same order."""
    return [record.get("text") or record["sentence"] for record in load_records(directory, split, seed)]
