"""The study's figures of performance drops, of correlations and of selective prediction."""

from itertools import cycle
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from benchmarks.study import analysis
from benchmarks.study.analysis import StudyResults
from ood_gate.examples import STUDY_TASK_NAMES
from ood_gate.metrics.distances import METRICS
from ood_gate.report.figures import BLUE, GREEN, GREY, PURPLE, RED, create_figure


def plot_drop_against_distance(cells: list[dict[str, Any]]) -> Figure:
    """Plot each OOD test set's performance drop against its distance, both relative to the in-domain test set.

    Args:
        cells: One for each pair of a training set and a test set, as in `ood_gate/data/study.json`.
    """
    figure, axes = create_figure(6.4, 4)
    ood_cells = [cell for cell in cells if cell["trained"] != cell["tested"] and cell["learned"]]
    tasks = dict.fromkeys(cell["task"] for cell in cells)
    for task, colour, marker in zip(tasks, cycle((BLUE, GREEN, RED, PURPLE)), cycle("os^Dv")):
        task_cells = [cell for cell in ood_cells if cell["task"] == task]
        distances, drops = [cell["extra_distance"] for cell in task_cells], [cell["drop"] for cell in task_cells]
        axes.scatter(distances, drops, c=colour, marker=marker, label=STUDY_TASK_NAMES.get(task, task))
    axes.axhline(0, color=GREY, linewidth=1)
    axes.set(xlabel="Wasserstein distance beyond the own test set's", ylabel="drop in accuracy or F1")
    figure.legend(loc="outside upper center", ncols=4, frameon=False, fontsize=9)
    return figure


def plot_correlations(study: StudyResults) -> Figure:
    """Plot the paper's Figure 1 and ours, with signs such that blue is the expected direction for every metric."""
    datasets = list(study.runs)
    measured = {metric: study.read_metric(study.profile.main_embedding, metric) for metric in METRICS}
    sources = {"ours": (measured, study.performance, study.models_above_chance)}
    if analysis.has_published_datasets(study):
        published = {metric: analysis.read_published(metric) for metric in METRICS}
        sources = {"published": (published, analysis.read_published("performance"), datasets)} | sources
    figure, axes_grid = create_figure(11, 4.2, 1, 2 * len(sources))
    column_labels = ["wass." if metric == "wasserstein" else metric for metric in METRICS]
    for source_index, (source, (values, performance, names)) in enumerate(sources.items()):
        distances = [analysis.convert_to_distances(metric, values[metric]) for metric in METRICS]
        correlations = np.array(
            [[analysis.compute_correlations(each, performance, name) for each in distances] for name in datasets]
        )
        correlations[[name not in names for name in datasets]] = np.nan
        for method_index, method in enumerate(("Kendall", "Pearson")):
            axes = axes_grid[len(sources) * method_index + source_index]
            row_labels = [name if axes is axes_grid[0] else "" for name in datasets]
            _draw_heat_map(axes, correlations[..., method_index], row_labels, column_labels)
            axes.set_title(f"{method}, {source}", fontsize=10)
    return figure


def plot_coverage_curves(study: StudyResults) -> Figure:
    """Plot the score of the accepted rows against the coverage, for each task and selection rule."""
    tasks = study.profile.tasks
    figure, _ = create_figure(11, 3.1, 1, len(tasks))
    curves_by_task = analysis.compute_coverage_curves(study)
    legend_lines = {}
    for axes, task in zip(figure.axes, tasks, strict=True):
        axes.set(title=task, xlabel="fraction accepted")
        for (rule, curve), colour in zip(curves_by_task.get(task, {}).items(), (BLUE, RED, GREEN, GREY), strict=False):
            (legend_lines[rule],) = axes.plot(analysis.COVERAGES, curve, color=colour)
    figure.axes[0].set_ylabel("accuracy or F1 of accepted rows")
    if legend_lines:
        figure.legend(legend_lines.values(), legend_lines.keys(), loc="outside upper center", ncols=4, frameon=False)
    return figure


def _draw_heat_map(axes: Any, correlations: np.ndarray, row_labels: list[str], column_labels: list[str]) -> None:
    image = axes.imshow(correlations, aspect="auto", cmap="RdBu", vmin=-1, vmax=1)
    axes.set_xticks(range(len(column_labels)), column_labels, fontsize=8)
    axes.set_yticks(range(len(row_labels)), row_labels, fontsize=8)
    axes.tick_params(length=0)
    axes.spines[:].set_visible(False)
    for (row, column), value in np.ndenumerate(correlations):
        is_dark = np.isfinite(value) and np.dot(image.to_rgba(value)[:3], (0.3, 0.6, 0.1)) < 0.5
        label = f"{value:.2f}" if np.isfinite(value) else "-"
        axes.text(column, row, label, ha="center", va="center", fontsize=8, color="white" if is_dark else "black")
