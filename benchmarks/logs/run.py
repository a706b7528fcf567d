"""Time, memory and agreement of the engines of `oodsim report`. Each command runs in its own process."""

import argparse
import io
import json
import multiprocessing
import resource
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager, redirect_stdout
from functools import partial
from pathlib import Path
from typing import Any
from unittest.mock import patch

import numpy as np
import pyarrow.parquet as pq

from benchmarks import results
from benchmarks.logs.synthetic import HashingEncoder, generate_texts, write_log
from benchmarks.results import Measurement
from ood_gate import OODGate, cli

ENGINES = ("local", "ray")
ROW_COUNTS = (2_000_000, 20_000_000)
AGREEMENT_ROW_COUNT = 300_000  # more than the driver keeps, so that the sample is compared too
GRID_ENCODERS = ("default", "stand-in")
_GRID_ROW_COUNT, _GRID_SEGMENT_COUNT = 20_000, 1_000
_STATIC_ENCODER = "minishlab/potion-base-8M"
_SEGMENT_COUNT = 10
_TRAINING_ROW_COUNT = 500


def main(parser: argparse.ArgumentParser, argv: list[str]) -> int:
    results.add_output_option(parser, "logs")
    results.add_filter_option(parser)
    arguments = parser.parse_args(argv)
    cases = [
        Measurement("grid default", partial(measure_grid, None)),
        Measurement("grid stand-in", partial(measure_grid, HashingEncoder()), precision=None),
        Measurement("agreement", measure_agreement, ["ray"], precision=None),
        *(
            Measurement(f"{engine} {count:,}", partial(measure_size, engine, count), ["ray"] * (engine == "ray"), None)
            for count in ROW_COUNTS
            for engine in ENGINES
        ),
    ]
    results.run_measurements(
        arguments.out, [case for case in cases if case.key.startswith(arguments.only)], overwrite=True
    )
    return 0


def measure_size(engine: str, row_count: int) -> dict[str, Any]:
    """Return the cost of a report with its page on `row_count` rows, and what it found of the planted topic."""
    with _create_inputs(_STATIC_ENCODER, row_count, _SEGMENT_COUNT) as (directory, topic_row_count):
        report, cost = _run_report(directory, None, "--engine", engine)
    return cost | {
        "rows": report["rows"],
        "since": report["since"],
        "topic rows": sum(topic["rows"] for topic in report["topics"]),
        "planted rows": topic_row_count,
    }


def measure_agreement() -> dict[str, Any]:
    """Compare the local report with that of Ray, also when the worker that has the log's middle row is killed."""
    with _create_inputs(HashingEncoder(), AGREEMENT_ROW_COUNT, _SEGMENT_COUNT) as (directory, _):
        middle_text = pq.read_table(directory / "log")["text"][AGREEMENT_ROW_COUNT // 2].as_py()
        crashing_encoder = HashingEncoder(middle_text, directory / "killed")
        reports = {
            "local": _run_report(directory, HashingEncoder())[0],
            "ray": _run_report(directory, HashingEncoder(), "--engine", "ray")[0],
            "ray, a worker killed": _run_report(directory, crashing_encoder, "--engine", "ray")[0],
        }
        if not (directory / "killed").exists():
            raise RuntimeError(f"No worker was killed, since none was given the text {middle_text!r}.")
    return {
        name: {
            "rows": report["rows"],
            "flagged": report["flagged"],
            "is_shifted": report["is_shifted"],
            "topic rows": [topic["rows"] for topic in report["topics"]],
            "equals local": report == reports["local"],
        }
        for name, report in reports.items()
    }


def measure_grid(encoder: HashingEncoder | None) -> dict[str, Any]:
    """Return the cost of `check`, and of a report with its page that has many more cells than it could test."""
    with _create_inputs(encoder, _GRID_ROW_COUNT, _GRID_SEGMENT_COUNT) as (directory, _):
        _, check_cost = _run_command(encoder, "check", directory / "gate", directory / "log")
        report, report_cost = _run_report(directory, encoder)
    return {"check": check_cost, "report": report_cost, "cells": len(report["periods"]) + len(report["segments"]) + 1}


@contextmanager
def _create_inputs(
    encoder: HashingEncoder | str | None, row_count: int, segment_count: int
) -> Iterator[tuple[Path, int]]:
    """Yield a directory that has "gate" and "log", and the number of rows in the log's new topic."""
    with tempfile.TemporaryDirectory() as name:
        texts = generate_texts(np.zeros(_TRAINING_ROW_COUNT, bool), np.random.default_rng(0)).to_pylist()
        OODGate(encoder=encoder).fit(texts).save_pretrained(Path(name, "gate"))
        yield Path(name), write_log(Path(name, "log"), row_count, segment_count)


def _run_report(directory: Path, encoder: HashingEncoder | None, *options: str) -> tuple[Any, dict[str, float]]:
    paths = directory / "gate", directory / "log"
    return _run_command(encoder, "report", *paths, "--by", "segment", "-o", directory / "report.html", *options)


def _run_command(encoder: HashingEncoder | None, *arguments: object) -> tuple[Any, dict[str, float]]:
    """Return the JSON output of `oodsim`, with the duration, CPU time and peak memory of its process."""
    start = time.perf_counter()
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as executor:
        output, usage = executor.submit(_call_main, encoder, [*map(str, arguments), "--json"]).result()
    return json.loads(output), {
        "seconds": round(time.perf_counter() - start, 1),
        "CPU seconds": round(usage.ru_utime + usage.ru_stime, 1),
        "GB": round(usage.ru_maxrss * 1024 / 1e9, 2),  # Linux counts in KiB
    }


def _call_main(encoder: HashingEncoder | None, argv: list[str]) -> tuple[str, resource.struct_rusage]:
    # No option of the command takes an encoder object.
    load_gate = partial(OODGate.from_pretrained, encoder=encoder)
    with patch.object(OODGate, "from_pretrained", load_gate), redirect_stdout(io.StringIO()) as output:
        if cli.main(argv) == cli.EXIT_ERROR:
            raise RuntimeError(f"oodsim {' '.join(argv)} failed.")
    return output.getvalue(), resource.getrusage(resource.RUSAGE_SELF)
