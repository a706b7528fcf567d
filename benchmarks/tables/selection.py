"""The tables of docs/benchmarks/selection.md."""

import numpy as np

from benchmarks.selection import CLASSIFIERS, DATASETS, ROW_COUNTS, SELECTORS
from benchmarks.tables.blocks import Block, ResultReader
from benchmarks.tables.formatting import DATASET_TITLES, format_table

_DETAILED_ROW_COUNT = 500


def _format_means(reader: ResultReader) -> str:
    runs = reader.read_results("selection", DATASETS)
    rows = [
        [classifier, selector, *(f"{mean:.1f}" for mean in np.mean([run[classifier][selector] for run in runs], 0))]
        for classifier in CLASSIFIERS
        for selector in (SELECTORS if runs else ())
    ]
    return format_table(["classifier", "selection", *(f"{count:,} rows" for count in ROW_COUNTS)], rows)


def _format_datasets(reader: ResultReader) -> str:
    index = ROW_COUNTS.index(_DETAILED_ROW_COUNT)
    rows = [
        [title, *(f"{run[CLASSIFIERS[0]][selector][index]:.1f}" for selector in SELECTORS)]
        for title, run in reader.iter_rows("selection", {DATASET_TITLES[name]: name for name in DATASETS})
    ]
    return format_table(["target", *SELECTORS], rows)


BLOCKS = {"selection": Block(_format_means, "selection"), "selection-datasets": Block(_format_datasets, "selection")}
