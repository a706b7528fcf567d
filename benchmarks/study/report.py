"""The outputs of a study: tables on standard output, and figures and a summary in the result directory."""

from pathlib import Path
from typing import Any

from benchmarks import results
from benchmarks.study import plots
from benchmarks.study.analysis import StudyResults
from benchmarks.study.profiles import Profile
from benchmarks.tables import study as tables


def write_report(directory: Path, profile: Profile) -> int:
    """Analyse the tasks that have finished in `directory`. Return the exit code: 1 if none has, or if a step failed."""
    finished_tasks = [task for task in profile.tasks if (directory / "gate" / f"{task}.json").exists()]
    if other_tasks := [task for task in profile.tasks if task not in finished_tasks]:
        print(f"These tasks have not finished, and are not analysed: {', '.join(other_tasks)}.")
    if not finished_tasks:
        return 1
    study = StudyResults(directory, profile.select_tasks(finished_tasks))
    unfinished = study.unfinished_runs
    for name, reason in unfinished.items():
        print(f"FAILED: the cells of {name} ({reason})")
    if missing_steps := [step for step in (*profile.embeddings, "gate") if None in study.read_cells(step).values()]:
        print(f"Cannot analyse yet: some tasks have no results for {', '.join(missing_steps)}.")
        return 1

    at_chance = [name for name in study.runs if name not in (*study.models_above_chance, *unfinished)]
    print(f"At chance level, and excluded from the correlations: {', '.join(at_chance) or 'none'}\n")
    formatted = (
        tables.format_cells(study),
        tables.format_correlations(study),
        tables.format_label_aware(study),
        tables.format_paper_protocol(study),
        tables.format_selective_scores(study),
    )
    print(*filter(None, formatted), sep="\n\n")

    cells = summarize_cells(study)
    results.write_json(directory / "summary.json", {"cells": cells})
    plots.plot_drop_against_distance(cells).savefig(directory / "drop.png")
    plots.plot_correlations(study).savefig(directory / "correlations.png")
    plots.plot_coverage_curves(study).savefig(directory / "gate.png")
    return int(bool(unfinished))


def summarize_cells(study: StudyResults) -> list[dict[str, Any]]:
    """Return the performance and the Wasserstein distance of each cell, in the format that the demo reads."""
    distances = study.read_metric(study.profile.main_embedding, "wasserstein")
    return [
        {
            "task": study.get_task(train),
            "trained": train,
            "tested": test,
            "learned": train in study.models_above_chance,
            "performance": study.performance[train, test],
            "drop": round(study.performance[train, train] - study.performance[train, test], 4),
            "wasserstein": distances[train, test],
            "extra_distance": round(distances[train, test] - distances[train, train], 4),
        }
        for train, test in study.performance
    ]
