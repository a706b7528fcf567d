"""The tables of docs/benchmarks/study.md. `python -m benchmarks study` prints the public ones for any profile."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from benchmarks.study import analysis
from benchmarks.study.analysis import Cell, CellValues, StudyResults, convert_to_distances, read_published
from benchmarks.study.profiles import EMBEDDINGS, PROFILES, TASKS, Profile
from benchmarks.study.sources import SOURCES
from benchmarks.tables.blocks import Block, ResultReader
from benchmarks.tables.formatting import format_table
from ood_gate.metrics.distances import METRICS

_PROFILE = PROFILES["cpu"]
_PAPER_SIZE_PROFILE = replace(
    PROFILES["paper"].select_tasks(["choice"]), embeddings={name: EMBEDDINGS[name] for name in ("minilm", "static")}
)
_PAPER_SIZE_ARGUMENTS = (
    f"study --profile paper --tasks choice --model {EMBEDDINGS['minilm']} --encoder minilm --encoder static "
    "--out benchmarks/results/study/paper-choice"
)
_LABEL_AWARE = "label-aware"
_STATISTICS = ("Kendall positive", "Pearson positive", "correlation with the drop", "correlation with the gap")


def format_cells(study: StudyResults) -> str:
    """Return the paper's Tables 3 and 4, with each published value in brackets after ours."""
    measured = {"performance": study.performance}
    measured |= {metric: study.read_metric(study.profile.main_embedding, metric) for metric in METRICS}
    published = {column: read_published(column) for column in measured}

    def format_value(column: str, cell: Cell) -> str:
        value = f"{measured[column][cell]:.2f}".replace("nan", "failed")
        return f"{value} ({published[column][cell]:g})" if cell in published[column] else value

    rows = [
        [*cell, *(format_value(column, cell) for column in measured), f"{stored['flagged']:.0%}"]
        for cell, stored in study.read_cells("gate").items()
    ]
    return format_table(["training set", "test set", *measured, "flagged"], rows)


def format_correlations(study: StudyResults) -> str:
    """Return how well each metric identifies the own test set and correlates with performance, on whole samples."""
    rows = []
    if analysis.has_published_datasets(study):
        for metric in METRICS:
            distances = convert_to_distances(metric, read_published(metric))
            statistics = _format_statistics(distances, read_published("performance"), list(study.runs))
            rows.append(["published", metric, analysis.count_own_closest(distances), *statistics])
    for embedding in study.profile.embeddings:
        for metric in METRICS:
            distances = _read_distances(study, embedding, metric)
            statistics = _format_statistics(distances, study.performance, study.models_above_chance)
            rows.append([embedding, metric, analysis.count_own_closest(distances), *statistics])
    return format_table(["embedding", "metric", f"own test set closest, of {len(study.runs)}", *_STATISTICS], rows)


def format_label_aware(study: StudyResults) -> str:
    """Return the statistics of `format_correlations` for the label-aware distance and the others, on the same cells."""
    rows = []
    for embedding in study.profile.embeddings:
        cells = study.read_metric(embedding, _LABEL_AWARE)
        names = [name for name in study.models_above_chance if (name, name) in cells]
        is_complete = all(cell in cells for cell, stored in study.cells.items() if "predictions" in stored)
        for metric in (_LABEL_AWARE, *METRICS) if names and is_complete else ():
            statistics = _format_statistics(_read_distances(study, embedding, metric), study.performance, names)
            rows.append([embedding, metric, *statistics])
    return format_table(["embedding", "metric", *_STATISTICS], rows)


def _format_statistics(distances: CellValues, performance: CellValues, names: list[str]) -> list[str]:
    """Return the columns `_STATISTICS`, over the training sets `names`."""
    counts = analysis.count_positive_correlations(distances, performance, names)
    pooled = [
        analysis.compute_pooled_correlation(distances, performance, names, same_test_set=same_test_set)
        for same_test_set in (False, True)
    ]
    return [
        *(f"{count}/{len(names)}" for count in counts),
        *(
            "too few cells" if np.isnan(value) else f"{value:.2f} ({low:.2f} to {high:.2f})"
            for value, low, high in pooled
        ),
    ]


def format_paper_protocol(study: StudyResults) -> str:
    """Return the mean and the range over seeds of two counts, under the paper's protocol of 20 rows a side."""
    names = study.models_above_chance
    rows = []
    for embedding in study.profile.embeddings:
        cells = study.read_cells(embedding)
        for metric in METRICS:
            own_closest, kendall = [], []
            for seed in range(study.profile.paper_protocol_seed_count):
                values = {cell: stored["paper"][metric][seed] for cell, stored in cells.items()}
                distances = convert_to_distances(metric, values)
                own_closest.append(analysis.count_own_closest(distances))
                kendall.append(analysis.count_positive_correlations(distances, study.performance, names)[0])
            summaries = [f"{np.mean(counts):.1f} ({_format_range(counts)})" for counts in (own_closest, kendall)]
            rows.append([embedding, metric, *summaries])
    header = [
        "embedding",
        "metric",
        f"own test set closest, of {len(study.runs)}",
        f"Kendall positive, of {len(names)}",
    ]
    return format_table(header, rows)


def format_selective_scores(study: StudyResults) -> str:
    """Return the mean score of the accepted rows at 50% coverage, by task and selection rule."""
    rows = [
        [task, *(f"{np.interp(0.5, analysis.COVERAGES, curve):.3f}" for curve in curves.values())]
        for task, curves in analysis.compute_coverage_curves(study).items()
    ]
    return format_table(["task", "by distance", "by confidence", "by both", "at random"], rows)


def _format_findings(study: StudyResults) -> str:
    names = study.models_above_chance
    best_on_own_count = sum(
        all(
            study.performance[name, name] > study.performance[cell]
            for cell in analysis.list_cross_cells(study.performance, name)
        )
        for name in names
    )
    distances = {
        metric: [_read_distances(study, embedding, metric) for embedding in _PROFILE.embeddings] for metric in METRICS
    }
    own_closest = ", ".join(
        f"`{metric}` {_format_range([analysis.count_own_closest(each) for each in by_embedding])}"
        for metric, by_embedding in distances.items()
    )
    kendall = ", ".join(
        f"`{metric}` "
        + _format_range([analysis.count_positive_correlations(each, study.performance, names)[0] for each in values])
        for metric, values in distances.items()
    )
    correlations = [
        analysis.compute_pooled_correlation(each, study.performance, names)[0]
        for by_embedding in distances.values()
        for each in by_embedding
    ]
    ours, published = (
        _format_range([performance[cell] for cell in performance if cell.count("sst2") == 1], ".2f")
        for performance in (study.performance, read_published("performance"))
    )
    rows = [
        ["Models do best on their own test set", f"{best_on_own_count} of the {len(names)} that beat chance do"],
        ["A dataset's own test set is the closest", f"of {len(SOURCES)} training sets: {own_closest}"],
        ["Distance predicts the drop in performance", f"pooled correlations of {_format_range(correlations, '.2f')}"],
        ["Wasserstein is the best metric", f"positive Kendall correlations, of {len(names)}: {kendall}"],
        [f"SST-2 and the review sets do not transfer (accuracy {published})", f"accuracy {ours}"],
    ]
    return format_table(["the paper's claim", "our measurement; ranges are over embeddings or cells"], rows)


def _format_settings(study: StudyResults) -> str:
    rows = []
    for task in TASKS:
        paper = PROFILES["paper"].configs[task]
        runs = [study.runs[name] for name in _PROFILE.list_datasets(task)]
        settings = runs[0]["settings"]
        ours = settings["recipe"]
        row_counts = f"{settings['train_rows']:,} / {_format_range(list(settings['test_rows'].values()), ',')}"
        rows.append(
            [
                task,
                f"{row_counts} ({paper.train_row_count:,} / {paper.test_row_count:,})",
                f"{ours['max_length']} ({paper.max_length})",
                f"{ours['learning_rate']:g}, {ours['batch_size']}, {ours['epochs']} "
                f"({paper.learning_rate:g}, {paper.batch_size}, {paper.epoch_count})",
                f"{sum(run['cpu_seconds'] for run in runs) / 60:.0f}",
            ]
        )
    header = ["task", "training / test rows", "maximum tokens", "learning rate, batch size, epochs", "core-minutes"]
    return format_table(header, rows)


def _read_distances(study: StudyResults, embedding: str, metric: str) -> CellValues:
    return convert_to_distances(metric, study.read_metric(embedding, metric))


def _format_range(values: list[float] | list[int], format_spec: str = "") -> str:
    return " to ".join(dict.fromkeys(format(value, format_spec) for value in (min(values), max(values))))


def _create_block(
    format_study: Callable[[StudyResults], str],
    *steps: str,
    directory: str = "cpu",
    profile: Profile = _PROFILE,
    arguments: str = "study",
) -> Block:
    """Return the block of a table that uses the models' scores and the results of `steps` in `directory`."""

    def format_body(reader: ResultReader) -> str:
        study = StudyResults(reader.directory / "study" / directory, profile)
        for provenance in study.read_provenance("performance"):
            reader.cite(provenance, "transformers", "the models")
        for step in steps:
            for provenance in study.read_provenance(step):
                reader.cite(provenance, "oodsim", "the gate's figures" if step == "gate" else "the similarities")
        return format_study(study)

    return Block(format_body, arguments)


_create_paper_size_block = partial(
    _create_block, directory="paper-choice", profile=_PAPER_SIZE_PROFILE, arguments=_PAPER_SIZE_ARGUMENTS
)

BLOCKS = {
    "study-findings": _create_block(_format_findings, *_PROFILE.embeddings),
    "study-correlations": _create_block(format_correlations, *_PROFILE.embeddings),
    "study-label-aware": _create_block(format_label_aware, *_PROFILE.embeddings),
    "study-paper-protocol": _create_block(format_paper_protocol, *_PROFILE.embeddings),
    "study-selective-scores": _create_block(format_selective_scores, "gate"),
    "study-cells": _create_block(format_cells, "minilm", "gate"),
    "study-paper-size-cells": _create_paper_size_block(format_cells, "minilm", "gate"),
    "study-paper-size-correlations": _create_paper_size_block(format_correlations, *_PAPER_SIZE_PROFILE.embeddings),
    "study-settings": _create_block(_format_settings),
}
