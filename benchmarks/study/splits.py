"""Equal-sized splits of a task's datasets, with no overlap between training and test rows."""

import json
import random
import zlib
from collections import defaultdict
from dataclasses import dataclass
from itertools import chain, zip_longest
from pathlib import Path

from benchmarks.study.profiles import Profile
from benchmarks.study.sources import DatasetSource, Row


@dataclass(frozen=True)
class Split:
    """The rows of one dataset. `is_resplit` is true if they do not follow its published splits."""

    train: list[Row]
    test: list[Row]
    is_resplit: bool

    @property
    def checksum(self) -> int:
        """Changes with any row, so that a result on other rows is not reused."""
        return zlib.crc32(json.dumps([[vars(row) for row in rows] for rows in (self.train, self.test)]).encode())


def prepare_splits(task: str, profile: Profile, study_directory: Path | None) -> dict[str, Split]:
    """Return the split of each dataset of `task`, with at most the row counts of `profile`."""
    config, seed = profile.get_config(task), profile.seed
    sources = {name: profile.sources[name] for name in profile.list_datasets(task)}
    full = {
        name: _load_full_split(source, config.train_row_count, study_directory, seed)
        for name, source in sources.items()
    }
    # WNLI has too few labelled rows for a full test set, and must not shrink the other two.
    test_sizes = [len(split.test) for name, split in full.items() if not sources[name].needs_resplit]
    test_row_count = min([config.test_row_count, *test_sizes])
    test_sets = {name: _shuffle_rows(split.test, sources[name], seed)[:test_row_count] for name, split in full.items()}

    test_keys = {row.group_key for rows in test_sets.values() for row in rows}
    train_sets = {name: [row for row in split.train if row.group_key not in test_keys] for name, split in full.items()}
    train_row_count = min(config.train_row_count, *map(len, train_sets.values()))
    return {
        name: Split(
            _shuffle_rows(train_sets[name], sources[name], seed)[:train_row_count], test_sets[name], split.is_resplit
        )
        for name, split in full.items()
    }


def _load_full_split(source: DatasetSource, train_row_count: int, study_directory: Path | None, seed: int) -> Split:
    train, test = source.load_rows(study_directory)
    if train and not source.needs_resplit:
        return Split(train, test, is_resplit=False)
    return _split_by_group(train + test, train_row_count, seed)


def _split_by_group(rows: list[Row], train_row_count: int, seed: int) -> Split:
    """Hold out whole groups: the rows beyond `train_row_count`, but between a tenth and a half of `rows`."""
    max_test_rows = max(len(rows) // 10, min(len(rows) - train_row_count, len(rows) // 2))
    groups = defaultdict(list)
    for row in rows:
        groups[row.group_key].append(row)
    train: list[Row] = []
    test: list[Row] = []
    for group in random.Random(seed).sample(list(groups.values()), len(groups)):
        (test if len(test) + len(group) <= max_test_rows else train).extend(group)
    return Split(train, test, is_resplit=True)


def _shuffle_rows(rows: list[Row], source: DatasetSource, seed: int) -> list[Row]:
    """Shuffle `rows`. If `source` balances classes, those alternate, so every prefix is as balanced as possible."""
    rows_by_class = defaultdict(list)
    for row in random.Random(seed).sample(rows, len(rows)):
        rows_by_class[row.label if source.balances_classes else None].append(row)
    return [row for row in chain.from_iterable(zip_longest(*rows_by_class.values())) if row]
