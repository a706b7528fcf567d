"""The tables of docs/benchmarks/published.md."""

from itertools import product
from statistics import fmean

from benchmarks.published import KNOWN_RATIOS, TEXTOIR_DATASETS, VARIANTS
from benchmarks.tables.blocks import Block, ResultReader
from benchmarks.tables.formatting import format_number, format_table

_CELLS = list(product(TEXTOIR_DATASETS, KNOWN_RATIOS))
_DATASET_TITLES = {"banking": "BANKING", "oos": "OOS", "stackoverflow": "StackOverflow"}
# The highest of ADB, KNNCL, DA-ADB and DA-ADB on Llama in each of `_CELLS`, from TEXTOIR's README at commit 606dd65.
_BEST_PUBLISHED = (77.01, 83.67, 86.52, 84.54, 88.86, 90.48, 82.83, 86.91, 86.84)
_SEEDS = range(10)
_VARIANT_TITLES = ("gate", "gate with `fine_tune`")


def compute_textoir_means(reader: ResultReader) -> list[float | None]:
    """Return the mean over the cells for each of `VARIANTS`, or None if one of its cells is not stored."""
    return [fmean(map(fmean, cells)) if all(cells) else None for cells in _read_textoir_scores(reader).values()]


def _read_textoir_scores(reader: ResultReader) -> dict[str, list[list[float]]]:
    return {
        variant: [
            [
                score
                for seed in _SEEDS
                for score in reader.read_results("published", [f"textoir {dataset} {ratio} {seed} {variant}"])
            ]
            for dataset, ratio in _CELLS
        ]
        for variant in VARIANTS
    }


def _format_textoir(reader: ResultReader) -> str:
    scores = _read_textoir_scores(reader)
    if not all(scores["gate"]):
        return ""
    rows = [
        [_DATASET_TITLES[dataset], f"{float(ratio):.0%}", format_number(best), *map(_format_cell, cells)]
        for (dataset, ratio), best, *cells in zip(_CELLS, _BEST_PUBLISHED, *scores.values(), strict=True)
    ]
    rows.append(["mean", "", *map(format_number, [fmean(_BEST_PUBLISHED), *compute_textoir_means(reader)])])
    return format_table(["dataset", "known classes", "best published", *_VARIANT_TITLES], rows)


def _format_cell(scores: list[float]) -> str:
    return f"{fmean(scores):.1f} ({len(scores)})" if scores else format_number(None)


def _format_other_benchmarks(reader: ResultReader) -> str:
    def format_results(name: str) -> list[str]:
        results = (reader.read_results("published", [f"{name} {variant}"]) for variant in VARIANTS)
        return [format_number(result[0] if result else None) for result in results]

    rows = [
        ["semantic-router, accuracy", "92.0 local; 94.5 OpenAI; 97.8 hosted", *format_results("router")],
        ["NLP-ADBench BBC News, AUROC", "93.2 local; 97.3 OpenAI", *format_results("bbc")],
    ]
    has_results = reader.read_entries("published", ["router gate"])
    return format_table(["benchmark", "best published", *_VARIANT_TITLES], rows) if has_results else ""


BLOCKS = {
    "textoir": Block(_format_textoir, "published"),
    "router-and-bbc": Block(_format_other_benchmarks, "published"),
}
