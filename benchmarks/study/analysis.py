"""Statistics of the stored results. A cell is a pair of a training set and a test set of the same task."""

import csv
import warnings
from functools import cached_property
from itertools import combinations
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy import stats

from benchmarks import results
from benchmarks.provenance import Provenance
from benchmarks.study.profiles import PROFILES, Profile
from ood_gate.metrics.distances import HIGHER_IS_CLOSER

Cell = tuple[str, str]  # the training set and the test set
CellValues = dict[Cell, float]

COVERAGES = np.linspace(0.1, 1, 19)
_BOOTSTRAP_SAMPLE_COUNT = 2000


class StudyResults:
    """The result files of `profile` in `directory`.

    Attributes:
        profile: The study's settings.
        runs: The content of each training set's performance file; empty if it has not run.
        cells: The per-row "scores" and "confidences" of each finished cell, and their mean "performance".
        performance: The accuracy or F1 of every cell; NaN if it is unfinished.
    """

    def __init__(self, directory: Path, profile: Profile = PROFILES["cpu"]) -> None:
        self._directory, self.profile = directory, profile
        self.runs = {name: results.read_json(directory / "performance" / f"{name}.json") for name in profile.sources}
        cells = [(train, test) for train in self.runs for test in profile.list_datasets(self.get_task(train))]
        self.cells = {
            (train, test): stored for train, test in cells if (stored := self.runs[train].get("cells", {}).get(test))
        }
        self.performance = {cell: self.cells[cell]["performance"] if cell in self.cells else np.nan for cell in cells}

    @cached_property
    def models_above_chance(self) -> list[str]:
        """The training sets whose model has all its cells, and beats chance on its own by two standard errors."""
        own_scores = {
            name: np.array(self.cells[name, name]["scores"]) for name in self.runs if name not in self.unfinished_runs
        }
        return [
            name
            for name, scores in own_scores.items()
            if scores.mean() - 2 * stats.sem(scores) > self.runs[name]["chance"]
        ]

    @cached_property
    def unfinished_runs(self) -> dict[str, str]:
        """The reason for each training set that lacks a cell."""
        names = [train for train, test in self.performance if (train, test) not in self.cells]
        return {name: self.runs[name].get("failed", "not run") for name in names}

    def get_task(self, dataset: str) -> str:
        return self.profile.sources[dataset].task

    def read_cells(self, step: str) -> dict[Cell, Any]:
        """Return each cell's stored result, or None if it has none. `step` is an embedding or "gate"."""
        files = {path.stem: results.read_json(path) for path in (self._directory / step).glob("*.json")}
        return {cell: files.get(self.get_task(cell[0]), {}).get(" ".join(cell)) for cell in self.performance}

    def read_metric(self, embedding: str, metric: str) -> CellValues:
        """Return the value of `metric` on the whole samples of each cell that has one."""
        cells = self.read_cells(embedding)
        return {cell: stored["whole"][metric] for cell, stored in cells.items() if metric in stored["whole"]}

    def read_provenance(self, step: str) -> list[Provenance]:
        """Return the provenance of each file of `step`, which is an embedding, "gate" or "performance"."""
        return [results.read_json(path)["provenance"] for path in sorted((self._directory / step).glob("*.json"))]


def read_published(column: str) -> CellValues:
    """Return a column of the paper's Table 4."""
    with Path(__file__).with_name("published.csv").open(encoding="utf-8") as file:
        return {(row["trained"], row["tested"]): float(row[column]) for row in csv.DictReader(file)}


def has_published_datasets(study: StudyResults) -> bool:
    """Return whether `study` has exactly the paper's cells."""
    return study.performance.keys() == read_published("performance").keys()


def list_cells(values: CellValues, train: str) -> list[Cell]:
    return [cell for cell in values if cell[0] == train]


def list_cross_cells(values: CellValues, train: str) -> list[Cell]:
    """Return the cells of `values` that test the model of `train` on another dataset."""
    return [cell for cell in list_cells(values, train) if cell[1] != train]


def convert_to_distances(metric: str, values: CellValues) -> CellValues:
    """Negate `values` if `metric` is a similarity, so that lower is always closer."""
    return {cell: -value if metric in HIGHER_IS_CLOSER else value for cell, value in values.items()}


def compute_correlations(distances: CellValues, performance: CellValues, train: str) -> tuple[float, float]:
    """Return Kendall's and Pearson's correlation of closeness with performance, over the cells of `train`."""
    cells = list_cells(performance, train)
    x, y = [-distances[cell] for cell in cells], [performance[cell] for cell in cells]
    with warnings.catch_warnings(action="ignore", category=stats.ConstantInputWarning):
        return stats.kendalltau(x, y).statistic, stats.pearsonr(x, y).statistic


def count_positive_correlations(distances: CellValues, performance: CellValues, names: list[str]) -> tuple[int, int]:
    """Return for how many of the training sets `names` each of `compute_correlations` is positive.

    Only the signs are needed, and pairwise differences give them hundreds of times faster than SciPy.
    """
    kendall_count = pearson_count = 0
    for name in names:
        products = [
            (distances[second] - distances[first]) * (performance[first] - performance[second])
            for first, second in combinations(list_cells(performance, name), 2)
        ]
        kendall_count += int(np.sign(products).sum() > 0)
        pearson_count += int(sum(products) > 0)
    return kendall_count, pearson_count


def count_own_closest(distances: CellValues) -> int:
    """Return the number of training sets whose own test set is strictly the closest."""
    return sum(
        all(distances[train, train] < distances[cell] for cell in list_cross_cells(distances, train))
        for train, test in distances
        if train == test
    )


def compute_pooled_correlation(
    distances: CellValues, performance: CellValues, names: list[str], *, same_test_set: bool = False
) -> tuple[float, float, float]:
    """Return Spearman's correlation of extra distance with the drop in performance, and its 95% interval.

    The points are the cross-dataset cells of `names`, and the bootstrap resamples training sets. Both differences are
    from the model's own cell or, with `same_test_set`, from the own cell of the model trained for the test set.
    """

    def compute_differences(cell: Cell) -> tuple[float, float]:
        reference_name = cell[1] if same_test_set else cell[0]
        if reference_name not in names:
            return np.nan, np.nan
        reference = (reference_name, reference_name)
        return distances[cell] - distances[reference], performance[reference] - performance[cell]

    if not names:
        return np.nan, np.nan, np.nan
    rows = [[compute_differences(cell) for cell in list_cross_cells(performance, name)] for name in names]
    points = np.array([row + [(np.nan, np.nan)] * (max(map(len, rows)) - len(row)) for row in rows])
    (observed,) = _compute_spearman(points[None])
    if np.isnan(observed):
        return np.nan, np.nan, np.nan
    resampled = np.random.default_rng(0).integers(len(names), size=(_BOOTSTRAP_SAMPLE_COUNT, len(names)))
    low, high = np.nanquantile(_compute_spearman(points[resampled]), [0.025, 0.975])
    return observed, low, high


def _compute_spearman(samples: np.ndarray) -> np.ndarray:
    """Return one correlation for each sample of (samples, ..., 2), ignoring NaN points; NaN if under three remain."""
    x, y = (pd.DataFrame(samples[..., axis].reshape(len(samples), -1)).rank(axis=1) for axis in (0, 1))
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):  # a constant sample gives NaN
        return x.corrwith(y, axis=1).where(x.count(axis=1) > 2).to_numpy()


def compute_coverage_curves(study: StudyResults) -> dict[str, dict[str, np.ndarray]]:
    """Return the mean score of the accepted rows at each of `COVERAGES`, by task and selection rule.

    The inputs are a task's test sets together, and the mean is over its models that beat chance.
    """
    gate_cells = study.read_cells("gate")
    curves: dict[str, list[list[list[float]]]] = {}
    for name in study.models_above_chance:
        cells = list_cells(study.performance, name)
        scores = np.concatenate([study.cells[cell]["scores"] for cell in cells])
        distance_ranks = stats.rankdata(np.concatenate([gate_cells[cell]["distances"] for cell in cells]))
        uncertainty_ranks = stats.rankdata(-np.concatenate([study.cells[cell]["confidences"] for cell in cells]))
        tie_breakers = np.random.default_rng(0).random(len(scores))
        model_curves = []
        for ranks in (distance_ranks, uncertainty_ranks, distance_ranks + uncertainty_ranks):
            sorted_scores = scores[np.lexsort((tie_breakers, ranks))]
            model_curves.append([sorted_scores[: round(coverage * len(scores))].mean() for coverage in COVERAGES])
        curves.setdefault(study.get_task(name), []).append([*model_curves, [scores.mean()] * len(COVERAGES)])
    rules = ("distance", "confidence", "both", "random")
    return {task: dict(zip(rules, np.mean(values, axis=0), strict=True)) for task, values in curves.items()}
