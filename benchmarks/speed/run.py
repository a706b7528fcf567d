"""Time oodsim and its peers. Run this on an idle machine. Each job overwrites its stored entry."""

import argparse
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

from benchmarks import data, results
from benchmarks.results import Measurement
from benchmarks.speed import commands, encoders, gate, methods, metrics
from benchmarks.speed.timing import Fixtures, Timing

JOBS: dict[str, Callable[[Fixtures], Iterator[Timing]]] = {
    "batch": gate.time_batch,
    "long_texts": gate.time_long_texts,
    "small_calls": gate.time_small_calls,
    "multilingual": gate.time_multilingual,
    "other_runtimes": gate.time_other_runtimes,
    "openvino_peer": encoders.time_openvino_peer,
    "encoders": encoders.time_encoders,
    "chats": gate.time_chats,
    "pipeline": gate.time_pipeline,
    "methods": methods.time_methods,
    "demo": methods.time_demo,
    "commands": commands.time_commands,
    "metrics": metrics.time_metrics,
}
_PACKAGES = ("torch", "sentence-transformers", "POT")


def main(parser: argparse.ArgumentParser, argv: list[str]) -> int:
    data.add_data_option(parser)
    results.add_output_option(parser, "speed")
    parser.add_argument("--jobs", nargs="+", choices=JOBS, default=list(JOBS))
    parser.add_argument(
        "--openvino-python", type=Path, help='the Python of an environment with "sentence-transformers[openvino]"'
    )
    arguments = parser.parse_args(argv)
    fixtures = Fixtures(arguments.data, arguments.openvino_python)
    for job in arguments.jobs:
        measurement = Measurement(
            job, partial(_run_job, job, fixtures), _PACKAGES, "float" if job == "metrics" else "int8"
        )
        try:
            results.run_measurements(arguments.out, [measurement], overwrite=True)
        except ModuleNotFoundError as error:
            _report_missing_peer(job, error)
    return 0


def _run_job(job: str, fixtures: Fixtures) -> dict[str, dict[str, float]]:
    """Return the timings of `job` by name. A missing peer ends the job, and is an error if nothing was timed."""
    timings = {}
    try:
        for timing in JOBS[job](fixtures):
            timings[timing.name] = {"ours": round(timing.seconds, 5), "peer": round(timing.peer_seconds, 5)}
    except ModuleNotFoundError as error:
        if not timings:
            raise
        _report_missing_peer(job, error)
    return timings


def _report_missing_peer(job: str, error: ModuleNotFoundError) -> None:
    print(f"{job}: skipped the timings that need {error.name}. docs/development.md says how to install the peers.")
