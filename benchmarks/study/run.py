"""Fine-tune on twelve datasets or on your own, measure their similarities, and analyse. A run reuses finished steps."""

import argparse
import json
import re
import zlib
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from benchmarks import results
from benchmarks.provenance import collect_provenance
from benchmarks.study.own_datasets import read_sources
from benchmarks.study.profiles import EMBEDDINGS, PROFILES, Profile
from benchmarks.study.splits import Split, prepare_splits
from ood_gate import OODGate, encoders
from ood_gate.detector.calibration import compute_min_training_rows

_PACKAGES = ("torch", "transformers", "sentence-transformers")
_CUSTOM_OPTIONS = ("model", "encoder", "datasets", "seed")


def main(parser: argparse.ArgumentParser, argv: list[str]) -> int:
    parser.add_argument("--profile", choices=PROFILES, default="cpu")
    parser.add_argument("--model", help="the transformer to fine-tune, by Hub id or directory; by default, BERT")
    parser.add_argument(
        "--encoder", action="append", help="an encoder for the metrics; repeat it for several. The gate gets the first"
    )
    parser.add_argument("--datasets", type=Path, metavar="FILE", help="a TOML file of datasets, in place of the twelve")
    parser.add_argument("--seed", type=int, help="of the splits and of training (0)")
    parser.add_argument("--data", type=Path, help="a directory of <dataset>/<split>.jsonl.gz; by default, the Hub")
    parser.add_argument("--out", type=Path, help="by default, benchmarks/results/study/<profile>")
    parser.add_argument(
        "--tasks", nargs="+", metavar="TASK", help="to run some tasks, or to divide them between processes"
    )
    parser.add_argument("--analyse-only", action="store_true", help="use the results in --out, and train nothing")
    arguments = parser.parse_args(argv)
    if not arguments.out and (names := [name for name in _CUSTOM_OPTIONS if getattr(arguments, name) is not None]):
        parser.error(f"--{names[0]} would overwrite the stored results. Pass --out with another directory.")
    try:
        profile = _build_profile(arguments)
    except (ValueError, OSError) as error:
        parser.error(f"Cannot use {arguments.datasets}: {error}")
    if unknown := [task for task in arguments.tasks or () if task not in profile.tasks]:
        parser.error(f"There is no task {unknown[0]!r}. Pass any of: {', '.join(profile.tasks)}.")

    output_directory = arguments.out or results.RESULTS_DIRECTORY / "study" / arguments.profile
    if arguments.analyse_only:
        for name in profile.sources:
            stored = results.read_json(output_directory / "performance" / f"{name}.json").get("settings")
            if stored and (stored["model"], stored["seed"]) != (profile.model, profile.seed):
                parser.error(f"These results are for --model {stored['model']} --seed {stored['seed']}. Pass those.")
    else:
        try:  # every input is verified before the hours of training
            splits = {task: prepare_splits(task, profile, arguments.data) for task in arguments.tasks or profile.tasks}
            _verify_models(profile, splits)
        except (ValueError, OSError) as error:
            parser.error(str(error))
        for task, task_splits in splits.items():
            _run_task(task, profile, task_splits, output_directory)

    from benchmarks.study.report import write_report

    return write_report(output_directory, profile)


def _build_profile(arguments: argparse.Namespace) -> Profile:
    profile = PROFILES[arguments.profile]
    embeddings = {
        re.sub(r"[^\w.-]+", "-", name).strip("-."): EMBEDDINGS.get(name, name) for name in arguments.encoder or ()
    }
    return replace(
        profile,
        model=arguments.model or profile.model,
        embeddings=embeddings or profile.embeddings,
        sources=read_sources(arguments.datasets) if arguments.datasets else profile.sources,
        seed=profile.seed if arguments.seed is None else arguments.seed,
    )


def _verify_models(profile: Profile, splits_by_task: dict[str, dict[str, Split]]) -> None:
    """Raise OSError or ValueError if a model cannot be loaded, or if a training set is too small for a gate."""
    import transformers

    tokenizer = transformers.AutoTokenizer.from_pretrained(profile.model)
    if tokenizer.pad_token is None or tokenizer.sep_token is None:
        raise ValueError(f"{profile.model} has no padding or separator token. Pass an encoder model such as BERT.")
    for name in profile.embeddings.values():
        encoders.load(name)
    min_row_count = compute_min_training_rows(OODGate().alpha)
    for name, split in (item for splits in splits_by_task.values() for item in splits.items()):
        print(f"{name}: {len(split.train):,} training rows and {len(split.test):,} test rows")
        if len(split.train) < min_row_count or len(split.test) < 2:
            raise ValueError(
                f"{name} gets {len(split.train)} training rows and {len(split.test)} test rows, but needs "
                f"{min_row_count} and 2. Add rows to the smallest dataset of its task, which sets the size of all."
            )


def _run_task(task: str, profile: Profile, splits: dict[str, Split], output_directory: Path) -> None:
    from benchmarks.study import performance, similarity, training

    predictions: dict[str, list[int]] = {}
    for name in splits:
        settings = performance.describe_settings(name, profile, splits)
        measure = partial(performance.measure_performance, name, profile, splits)
        path = output_directory / "performance" / f"{name}.json"
        cells = _run_step(path, settings, training.get_compute_precision(), measure).get("cells", {})
        predictions |= {f"{name} {test}": cell["predictions"] for test, cell in cells.items() if "predictions" in cell}

    row_counts = {name: [len(split.train), len(split.test)] for name, split in splits.items()}
    settings = {"seed": profile.seed, "rows": row_counts, "checksums": [split.checksum for split in splits.values()]}
    for embedding, encoder in profile.embeddings.items():
        step_settings = settings | {"encoder": encoder, "predictions": zlib.crc32(json.dumps(predictions).encode())}
        measure = partial(similarity.measure_similarities, encoder, profile, splits, predictions)
        _run_step(
            output_directory / embedding / f"{task}.json", step_settings, encoders.load(encoder).precision, measure
        )
    encoder = profile.embeddings[profile.main_embedding]
    precision = encoders.load(encoder, precision="int8").precision
    measure = partial(similarity.measure_gate_distances, encoder, splits)
    _run_step(output_directory / "gate" / f"{task}.json", settings | {"encoder": encoder}, precision, measure)


def _run_step(
    path: Path, settings: dict[str, Any], precision: str, measure: Callable[[], dict[str, Any]]
) -> dict[str, Any]:
    """Store and return the result of `measure`, unless `path` holds a successful result with the same `settings`."""
    stored = results.read_json(path)
    if stored.get("settings") != settings or "failed" in stored:
        print(f"Measuring {path.parent.name}/{path.stem}", flush=True)
        stored = {"settings": settings, "provenance": collect_provenance(precision, _PACKAGES)} | measure()
        results.write_json(path, stored)
    return stored
