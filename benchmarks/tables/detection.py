"""The tables of docs/benchmarks/detection.md."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path
from statistics import fmean
from typing import Any

import numpy as np

from benchmarks.detection import auxiliary_data, sets, validity
from benchmarks.detection.evaluation import Metrics, compute_ranking_metrics
from benchmarks.detection.holdouts import (
    DATASETS,
    HOLDOUT_NAMES,
    MAIN_DATASETS,
    MAIN_HOLDOUT_NAMES,
    SHORT_TEXT_DATASETS,
)
from benchmarks.study.analysis import StudyResults, list_cross_cells
from benchmarks.study.sources import SOURCES
from benchmarks.tables.blocks import Block, ResultReader
from benchmarks.tables.formatting import DATASET_TITLES, format_number, format_table

# For each detector, its column title and the tool that its provenance names.
GATE_COLUMNS = {
    "gate": ("gate", "oodsim"),
    "gate+labels": ("gate with labels", "oodsim"),
    "fast+labels": ('gate with labels and `encoder="fast"`', "oodsim"),
    "gate+model": ("gate with labels and `hidden_states`", "oodsim"),
}
PEER_COLUMNS = {
    "cleanlab": ("cleanlab", "cleanlab"),
    "pyod-fast": ("PyOD fast", "pyod"),
    "pyod-default": ("PyOD default", "pyod"),
    "softmax": ("softmax", "softmax"),
}
_COLUMNS = GATE_COLUMNS | PEER_COLUMNS


@dataclass(frozen=True)
class ProblemGroup:
    """The problems whose mean is one row of a table. `ood_set` selects one of their OOD sets; None selects all."""

    title: str
    problems: Sequence[str]
    ood_set: str | None = None


HOLDOUTS = ProblemGroup(f"{len(HOLDOUT_NAMES)} class hold-outs of {len(DATASETS)} datasets", HOLDOUT_NAMES)
PEER_HOLDOUTS = ProblemGroup("16 class hold-outs of four datasets", MAIN_HOLDOUT_NAMES)
FAR_OOD_GROUPS = [
    ProblemGroup(f"far OOD, {DATASET_TITLES[name.partition('/')[0]]}", [name]) for name in sets.FAR_OOD_SOURCES
]
_HOLDOUT_GROUPS = [
    HOLDOUTS,
    PEER_HOLDOUTS,
    *(
        ProblemGroup(f"4 hold-outs of {DATASET_TITLES[dataset]}", [n for n in HOLDOUT_NAMES if n.startswith(dataset)])
        for dataset in DATASETS
    ),
]
_PUBLISHED_GROUPS = [ProblemGroup(f"published {DATASET_TITLES[dataset]}", [dataset]) for dataset in MAIN_DATASETS]
_PAIRS = ProblemGroup("24 dataset pairs", tuple(SOURCES))
_LANGUAGE_GROUPS = [
    ProblemGroup("9 languages, another topic", sets.LANGUAGES, "classes"),
    ProblemGroup("9 languages, another language", sets.LANGUAGES, "languages"),
]

_UNTIDY_SAMPLE_TITLES = {
    "each row five times": "each row five times",
    "each row with four augmented copies": "each row with four augmented copies",
    "a fifth of the rows with four augmented copies": "a fifth of the rows with four augmented copies",
    "a tenth of the rows blank, on the other inputs": "a tenth of the rows blank; inputs that are not blank",
    "a tenth of all rows one stock reply": "one frequent duplicate is a tenth of the rows and of the inputs",
    "the stock reply itself": "the same gate; that duplicate as the only input",
    "half of `calibration=` in training": "half of the `calibration=` rows are training rows",
    "all of `calibration=` in training": "all `calibration=` rows are training rows",
}
_ABLATION_TITLES = {
    "length auroc": "AUROC, SST-2 against IMDb",
    "typo false alarms": "false alarms with a typo",
    "random letters recall": "recall on random letters",
}


def compute_group_mean(reader: ResultReader, group: ProblemGroup, detector: str, metric: str) -> float | None:
    """Return the mean of `metric` over `group`, or None unless it is stored for `detector` on every problem."""
    if (group, detector) == (_PAIRS, "softmax"):
        return _compute_study_softmax_mean(reader, metric)
    keys = [f"{problem} {detector}" for problem in group.problems]
    entries = reader.read_entries("detection", keys)
    selected = [
        metrics for entry in entries for name, metrics in entry["result"].items() if group.ood_set in (None, name)
    ]
    mean = _average(selected, metric) if selected else None
    if mean is not None:
        for entry in entries:
            reader.cite(entry["provenance"], _COLUMNS[detector][1])
    return mean


def _compute_study_softmax_mean(reader: ResultReader, metric: str) -> float | None:
    """On the dataset pairs, the softmax baseline is the confidence of the study's own models."""
    study, pair_metrics = _evaluate_study_softmax(reader.directory / "study/cpu")
    if metric not in pair_metrics[0]:
        return None
    for provenance in study.read_provenance("performance"):
        reader.cite(provenance, "softmax")
    return fmean(metrics[metric] for metrics in pair_metrics)


@cache
def _evaluate_study_softmax(directory: Path) -> tuple[StudyResults, list[Metrics]]:
    study = StudyResults(directory)
    scores = {cell: -np.array(stored["confidences"]) for cell, stored in study.cells.items()}
    return study, [
        compute_ranking_metrics(scores[name, name], scores[cell])
        for name in SOURCES
        for cell in list_cross_cells(study.performance, name)
    ]


def _format_comparison(metric: str, groups: list[ProblemGroup], reader: ResultReader) -> str:
    """Return `metric` for each detector, on those of `groups` on which the gate was measured."""
    rows = []
    for group in groups:
        if compute_group_mean(reader, group, "gate", metric) is None:
            reader.missing_rows.append(group.title)
            continue
        means = [compute_group_mean(reader, group, detector, metric) for detector in _COLUMNS]
        rows.append([group.title, *map(format_number, means)])
    return format_table(["problems", *(title for title, _ in _COLUMNS.values())], rows)


def _format_edits(reader: ResultReader) -> str:
    rates, datasets = reader.read_result("detection", "validity"), ("clinc150", "banking77_oos", "sst2")
    rows = [[edit, *(rates[f"{dataset}, {edit}"] for dataset in datasets)] for edit in validity.EDITS if rates]
    return format_table(["edit of every input", *(DATASET_TITLES[dataset] for dataset in datasets)], rows)


def _format_untidy_samples(reader: ResultReader) -> str:
    rates = reader.read_result("detection", "validity")
    rows = [[title, rates[key]] for key, title in _UNTIDY_SAMPLE_TITLES.items() if rates]
    return format_table(["training set of 600 CLINC150 rows", "false alarms"], rows)


def _format_small_samples(reader: ResultReader) -> str:
    if not (rates := reader.read_result("detection", "validity")):
        return ""
    rows = [
        [
            f"{count} CLINC150 rows",
            rates[f"{count} rows, in-domain inputs"],
            "random letters",
            rates[f"{count} rows, random letters"],
        ]
        for count in (50, 100, 200)
    ]
    rows.append(
        [
            "150 IMDb reviews",
            rates["150 reviews, in-domain inputs"],
            "600 characters, of which the second half is news",
            rates["150 reviews, short texts whose second half is news"],
        ]
    )
    return (
        f"{format_table(['training set', 'false alarms', 'OOD inputs', 'recall'], rows)}\n\n"
        f"Gates on 400 BANKING77 rows have {rates['400 rows, in-domain inputs']}% false alarms on average, and "
        f"{rates['400 rows, fits that flag 2.5% to 8%']:.0f}% of them have between 2.5% and 8%."
    )


def _format_updates(reader: ResultReader) -> str:
    if not (rates := reader.read_result("detection", "updates")):
        return ""
    cycles = map(str, range(len(rates["recall"])))
    return format_table(["cycles", *cycles], [[name, *values] for name, values in rates.items()])


def _format_auxiliary_data(reader: ResultReader) -> str:
    names = auxiliary_data.HOLDOUT_NAMES
    if not (runs := reader.read_results("detection", [f"{name} learning" for name in names])):
        return ""
    rows = []
    for case in dict.fromkeys(case for run in runs for case in run):
        case_runs = {name: run for name, run in zip(names, runs, strict=True) if case in run}
        baseline = np.array([run[auxiliary_data.BASELINE_CASE]["auroc"] for run in case_runs.values()])
        auroc = np.array([run[case]["auroc"] for run in case_runs.values()])
        datasets = np.array([name.partition("/")[0] for name in case_runs])
        min_gain = min((auroc - baseline)[datasets == dataset].mean() for dataset in set(datasets))
        error_reduction = 1 - (100 - auroc.mean()) / (100 - baseline.mean())
        rates = [_average([run[case] for run in case_runs.values()], key) for key in ("at_alpha", "affected_at_alpha")]
        rows.append(
            [case, f"{auroc.mean():.1f}", f"{error_reduction:z.0%}", f"{min_gain:+z.1f}", *map(format_number, rates)]
        )
    header = ["data given to `fit`", "AUROC", "error reduction", "smallest AUROC gain on a dataset", "false alarms"]
    return format_table([*header, "false alarms on affected rows"], rows)


def _average(runs: list[dict[str, Any]], key: str) -> float | None:
    return fmean(run[key] for run in runs) if all(key in run for run in runs) else None


def _format_retrieval(reader: ResultReader) -> str:
    rows = [
        [*name.rpartition("/")[2].split(", "), format_number(metrics["auroc"]), format_number(metrics["caught_at_5"])]
        for name, metrics in reader.read_result("detection", "retrieval").items()
    ]
    return format_table(["encoder", "detector", "AUROC", "recall at 5% false alarms"], rows)


def _format_messages(reader: ResultReader) -> str:
    rows = [
        [title, format_number(rates["gate"]), format_number(rates["top cosine"])]
        for title, rates in reader.read_result("detection", "messages").items()
    ]
    return format_table(["flagged", "gate", "top cosine"], rows)


def _format_ablation(reader: ResultReader) -> str:
    rows = [
        [component, *(format_number(metrics.get(key)) for key in _ABLATION_TITLES)]
        for component, metrics in reader.read_result("detection", "ablation").items()
    ]
    return format_table(["removed component", *_ABLATION_TITLES.values()], rows)


def _format_joint_ablation(reader: ResultReader) -> str:
    by_mode = reader.read_result("detection", "joint ablation")
    header = [f"{metric}, {mode}" for mode in by_mode for metric in ("AUROC", "far recall")]
    rows = []
    for removed in dict.fromkeys(removed for variants in reversed(by_mode.values()) for removed in variants):
        cells = []
        for variants in by_mode.values():
            if removed not in variants:
                cells += [format_number(None)] * 2
                continue
            values = np.array(variants[removed])  # (seeds, metrics)
            errors = (values - variants["none"]).std(axis=0, ddof=1) / np.sqrt(len(values))
            cells += [f"{mean:.1f} ± {error:.1f}" for mean, error in zip(values.mean(axis=0), errors, strict=True)]
        rows.append([removed, *cells])
    return format_table(["removed terms", *header], rows)


def _format_fine_tuning(reader: ResultReader) -> str:
    """Compare on those hold-outs of each dataset for which a fine-tuned gate's result is stored."""
    rows = []
    for dataset in SHORT_TEXT_DATASETS:
        names = [name for name in HOLDOUT_NAMES if name.startswith(dataset)]
        names = [name for name in names if reader.read_entries("detection", [f"{name} gate+fine-tune"])]
        if not names:
            reader.missing_rows.append(DATASET_TITLES[dataset])
            continue
        results = [
            reader.read_results("detection", [f"{name} {detector}" for name in names])
            for detector in ("gate+labels", "gate+fine-tune")
        ]
        means = [
            fmean(result["classes"][metric] for result in column)
            for metric in ("auroc", "recall", "at_alpha")
            for column in results
        ]
        rows.append((DATASET_TITLES[dataset], len(names), means))
    if rows:
        rows.append(
            ("mean", sum(count for _, count, _ in rows), np.mean([means for *_, means in rows], axis=0).tolist())
        )
    header = [
        f"{metric}{variant}" for metric in ("AUROC", "recall", "false alarms") for variant in ("", ", fine-tuned")
    ]
    cells = [[title, str(count), *map(format_number, means)] for title, count, means in rows]
    return format_table(["dataset", "hold-outs", *header], cells)


def _format_estimates(reader: ResultReader) -> str:
    rows = []
    keys = {DATASET_TITLES[dataset]: f"{dataset} estimates" for dataset in SHORT_TEXT_DATASETS}
    holdouts: Any
    for title, holdouts in reader.iter_rows("detection", keys):
        cells = [title, str(max(holdout["classes"] for holdout in holdouts))]
        for metric in ("auroc", "recall"):
            figures = [
                (each[metric]["estimate"], each[metric]["actual"], *each[metric]["interval"]) for each in holdouts
            ]
            estimate, actual, low, high = 100 * np.transpose(figures)
            covered_count = np.count_nonzero((low <= actual) & (actual <= high))
            cells += [
                *map(format_number, (np.abs(estimate - actual).mean(), (high - low).mean())),
                f"{covered_count} of {len(actual)}",
            ]
        rows.append(cells)
    header = [f"{metric}: {name}" for metric in ("AUROC", "recall") for name in ("error", "width", "covered")]
    return format_table(["dataset", "classes", *header], rows)


_RANKING_GROUPS = [*_HOLDOUT_GROUPS, *_PUBLISHED_GROUPS, _PAIRS, *_LANGUAGE_GROUPS]
_SUMMARY_GROUPS = [HOLDOUTS, PEER_HOLDOUTS, *_PUBLISHED_GROUPS, _PAIRS]
BLOCKS = {
    "auroc": Block(
        partial(_format_comparison, "auroc", _RANKING_GROUPS), "detection --sets holdouts four pairs languages"
    ),
    "false-alarms-at-95-recall": Block(
        partial(_format_comparison, "at_95_recall", _SUMMARY_GROUPS), "detection --sets holdouts four pairs"
    ),
    "recall": Block(
        partial(_format_comparison, "recall", [*_HOLDOUT_GROUPS, *_PUBLISHED_GROUPS, *FAR_OOD_GROUPS]),
        "detection --sets holdouts four far",
    ),
    "false-alarms": Block(
        partial(_format_comparison, "at_alpha", _SUMMARY_GROUPS), "detection --sets holdouts four pairs"
    ),
    "edits": Block(_format_edits, "detection --sets validity"),
    "untidy-samples": Block(_format_untidy_samples, "detection --sets validity"),
    "small-samples": Block(_format_small_samples, "detection --sets validity"),
    "updates": Block(_format_updates, "detection --sets updates"),
    "auxiliary-data": Block(_format_auxiliary_data, "detection --sets learning"),
    "messages": Block(_format_messages, "detection --sets messages"),
    "retrieval": Block(_format_retrieval, "detection --sets retrieval"),
    "fine-tuning": Block(_format_fine_tuning, "detection --sets holdouts --detectors gate+labels gate+fine-tune"),
    "class-estimates": Block(_format_estimates, "detection --sets estimates"),
    "joint-ablation": Block(_format_joint_ablation, "weights"),
    "ablation": Block(_format_ablation, "detection --sets ablation"),
}
