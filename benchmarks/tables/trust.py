"""The tables of docs/benchmarks/trust.md, and the study page's table of accuracy estimates."""

from collections.abc import Iterable
from statistics import fmean
from typing import Any

from benchmarks.study.analysis import StudyResults
from benchmarks.tables.blocks import Block, ResultReader
from benchmarks.tables.formatting import DATASET_TITLES, MISSING_CELL, format_table
from benchmarks.trust import sampling
from benchmarks.trust.estimates import compute_equivalent_label_count
from benchmarks.trust.guarantee import NEW_INTENT_DATASETS
from benchmarks.trust.models import MODELS
from benchmarks.trust.problems import TRAIN_ROW_COUNTS

Metrics = dict[str, float]
Runs = dict[str, dict[str, Any]]  # oodsim's results, by dataset

_ESTIMATES, _WITHIN_TEST_SPLIT = "estimates", "estimates within the test split"
_OOD_TRAFFIC = [sampling.format_traffic_name(fraction) for fraction in sampling.OOD_FRACTIONS]
_INTERVAL_LABEL_COUNTS = (0, 20, 50, 100)


def _read_classifier_runs(reader: ResultReader) -> dict[str, Runs]:
    """Return the stored runs of each model that has any."""
    runs: dict[str, Runs] = {}
    for model in MODELS:
        for dataset in TRAIN_ROW_COUNTS:
            key = f"{model}/{dataset}: oodsim"
            for _, result in reader.iter_rows("trust", {f"{model} on {DATASET_TITLES[dataset]}": key}):
                runs.setdefault(model, {})[dataset] = result
    return runs


def _read_study_runs(reader: ResultReader) -> Runs:
    """Return the runs on the study's models, or no runs unless all are stored."""
    study = StudyResults(reader.directory / "study/cpu")
    names = study.models_above_chance
    if not (runs := reader.read_results("trust", [f"study/{name}: oodsim" for name in names])):
        reader.missing_rows.append("the study's models")
        return {}
    for provenance in study.read_provenance("gate"):
        reader.cite(provenance, "oodsim", "the study's distances")
    return dict(zip(names, runs, strict=True))


def _merge_peer_errors(reader: ResultReader, group: str, runs: Runs, section: str) -> dict[str, dict[str, Metrics]]:
    """Return the metrics of `section` by dataset and traffic, with the errors of the other estimators added."""
    merged = {}
    for dataset, run in runs.items():
        peers = [
            reader.read_result("trust", f"{group}/{dataset}: baselines", "the baselines"),
            reader.read_result("trust", f"{group}/{dataset}: nannyml", "nannyml"),
        ]
        merged[dataset] = {kind: dict(metrics) for kind, metrics in run[section].items()}
        for peer in filter(None, peers):
            for kind, errors in peer[section].items():
                merged[dataset][kind] |= errors
    return merged


def _select(runs: Iterable[dict[str, Any]], section: str, kinds: Iterable[str]) -> list[Metrics]:
    return [run[section][kind] for run in runs for kind in kinds]


def _list_kinds(runs: Runs, section: str) -> list[str]:
    return list(next(iter(runs.values()))[section])


def _format_mean(cells: list[Metrics], name: str, decimal_count: int = 1) -> str:
    """Return the mean of the metric `name` in per cent, if all `cells` have it."""
    if not all(name in metrics for metrics in cells):
        return MISSING_CELL
    return f"{100 * fmean(metrics[name] for metrics in cells):.{decimal_count}f}"


def _format_with_confidence(cells: list[Metrics], name: str, decimal_count: int) -> str:
    ours, baseline = (_format_mean(cells, key, decimal_count) for key in (name, f"confidence {name}"))
    return f"{ours} ({baseline})"


def _format_aurc_change(cells: list[Metrics]) -> str:
    return f"{fmean(metrics['excess aurc'] / metrics['confidence excess aurc'] for metrics in cells) - 1:+z.0%}"


def _format_ranking(reader: ResultReader) -> str:
    rows = []
    for model, runs in _read_classifier_runs(reader).items():
        for kind in _list_kinds(runs, "ranking"):
            labelled = _select(runs.values(), "ranking", [kind])
            unlabelled = _select(runs.values(), "ranking without labels", [kind])
            changes = map(_format_aurc_change, (labelled, unlabelled))
            rows.append([model, kind, *changes, _format_with_confidence(labelled, "calibration error", 1)])
    if runs := _read_study_runs(reader):
        for kind in _list_kinds(runs, "ranking"):
            cells = _select(runs.values(), "ranking", [kind])
            calibration = _format_with_confidence(cells, "calibration error", 1)
            rows.append(["the study's BERT", kind, MISSING_CELL, _format_aurc_change(cells), calibration])
    header = ["model", "traffic", "E-AURC change, `fit` with labels", "E-AURC change, `fit` without labels"]
    return format_table([*header, "calibration error (of confidence)"], rows)


def _format_guarantee(reader: ResultReader) -> str:
    titles = {"accepted": "inputs accepted", "violated": "trials violated", "unreachable": "trials unreachable"}
    rows = []
    for model, runs in _read_classifier_runs(reader).items():
        for kind in _list_kinds(runs, "guarantee"):
            cells = _select(runs.values(), "guarantee", [kind])
            rows.append([model, kind, *(_format_with_confidence(cells, name, 0) for name in titles)])
    return format_table(["model", "target and traffic", *titles.values()], rows)


def _format_new_intents(reader: ResultReader) -> str:
    columns = {
        "unreachable": ("target unreachable", 0),
        "withdrawn": ("guarantee withdrawn", 0),
        "true error": ("true error of accepted rows", 1),
        "estimated error": ("`accepted_error`", 1),
        "covered": ("interval coverage", 0),
        "true error without flags": ("true error if flags are ignored", 1),
    }
    keys = {DATASET_TITLES[dataset]: f"new intents/{dataset}: oodsim" for dataset in NEW_INTENT_DATASETS}
    rows = [
        [dataset, fraction, *(_format_mean([metrics], name, decimals) for name, (_, decimals) in columns.items())]
        for dataset, result in reader.iter_rows("trust", keys)
        for fraction, metrics in result.items()
    ]
    return format_table(["dataset", "new intents", *(title for title, _ in columns.values())], rows)


def _format_estimates(reader: ResultReader) -> str:
    methods = ("if_foreign_wrong", "CBPE", "CBPE, top label", "ATC", "DoC", "COT")
    rows = []
    for model, runs in _read_classifier_runs(reader).items():
        published = _merge_peer_errors(reader, model, runs, _ESTIMATES)
        within_test = _merge_peer_errors(reader, model, runs, _WITHIN_TEST_SPLIT)
        groups = {DATASET_TITLES[dataset]: [by_kind] for dataset, by_kind in published.items()}
        groups |= {"**mean**": [*published.values()], "mean, validated on test rows": [*within_test.values()]}
        for title, group in groups.items():
            cells = [by_kind[kind] for by_kind in group for kind in _OOD_TRAFFIC]
            rows.append([model, title, *(_format_mean(cells, method) for method in methods)])
    return format_table(["model", "dataset", f"`{methods[0]}`", *methods[1:]], rows)


def _format_intervals(reader: ResultReader) -> str:
    runs = [run for model_runs in _read_classifier_runs(reader).values() for run in model_runs.values()]
    ood_cells = _select(runs, _ESTIMATES, _OOD_TRAFFIC[1:])
    cells_by_traffic = {
        "in-domain": _select(runs, _ESTIMATES, _OOD_TRAFFIC[:1]),
        "10% to 40% OOD": ood_cells,
        "changed class mix": _select(runs, _ESTIMATES, ["changed class mix"]),
        "typos": _select(runs, _ESTIMATES, ["typos"]),
        "in-domain, validated on test rows": _select(runs, _WITHIN_TEST_SPLIT, _OOD_TRAFFIC[:1]),
        "10% to 40% OOD, validated on test rows": _select(runs, _WITHIN_TEST_SPLIT, _OOD_TRAFFIC[1:]),
        "the study's cross-dataset cells": [
            metrics
            for name, run in _read_study_runs(reader).items()
            for test_set, metrics in run[_ESTIMATES].items()
            if test_set != name
        ],
    }

    def format_interval(cells: list[Metrics], count: int) -> str:
        return f"{_format_mean(cells, f'covered, {count} labels', 0)}%, {_format_mean(cells, f'width, {count} labels')}"

    rows = [
        [traffic, *(format_interval(cells, count) for count in _INTERVAL_LABEL_COUNTS)]
        for traffic, cells in cells_by_traffic.items()
        if cells
    ]
    table = format_table(["traffic", *(f"{count} labels" for count in _INTERVAL_LABEL_COUNTS)], rows)
    if not ood_cells:
        return table
    squared_error = fmean(metrics["squared error, 100 labels"] for metrics in ood_cells)
    variance = fmean(metrics["label variance"] for metrics in ood_cells)
    count = compute_equivalent_label_count(squared_error, variance, sampling.TRAFFIC_ROW_COUNT)
    return f"{table}\n\nOn OOD traffic, the first 100 rows of `to_label` give the error of {count:.0f} random labels."


def _format_study_estimates(reader: ResultReader) -> str:
    if not (runs := _read_study_runs(reader)):
        return ""
    methods = {
        "no change": "the validation accuracy",
        "CBPE, top label": "NannyML's CBPE",
        "ATC": "ATC",
        "DoC": "DoC",
        "if_foreign_answerable": "`if_foreign_answerable`",
        "if_foreign_wrong": "`if_foreign_wrong`",
        "error, 50 random labels": "50 random labels",
        "error, 50 labels": "`estimate` with its first 50 labels",
    }
    merged = _merge_peer_errors(reader, "study", runs, _ESTIMATES)
    own = [by_test_set[name] for name, by_test_set in merged.items()]
    cross = [metrics for name, by_test_set in merged.items() for test, metrics in by_test_set.items() if test != name]
    rows = [[title, _format_mean(own, key), _format_mean(cross, key)] for key, title in methods.items()]
    return format_table(["estimate", f"{len(own)} own cells", f"{len(cross)} cross-dataset cells"], rows)


BLOCKS = {
    "ranking": Block(_format_ranking, "trust --parts classifiers study"),
    "guarantee": Block(_format_guarantee, "trust --parts classifiers"),
    "new-intents": Block(_format_new_intents, "trust --parts new-intents"),
    "estimates": Block(_format_estimates, "trust --parts classifiers"),
    "intervals": Block(_format_intervals, "trust --parts classifiers study"),
    "study-estimates": Block(_format_study_estimates, "trust --parts study"),
}
