"""Time of the commands as whole processes, against scripts that do the same job or only encode the same texts."""

import csv
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from benchmarks.speed.timing import Fixtures, Timing, time_call
from ood_gate import OODGate, encoders

_LOAD_MODEL = f"import pandas as pd, sentence_transformers as st; model = st.SentenceTransformer({encoders.ENGLISH!r})"
_ENCODE_SCRIPT = f"{_LOAD_MODEL}\nimport sys; [model.encode(pd.read_csv(name).text.tolist()) for name in sys.argv[1:]]"
# Evidently gets precomputed training embeddings, because `oodsim report` gets a saved gate.
_EVIDENTLY_SCRIPT = f"""{_LOAD_MODEL}
import numpy as np
from evidently.legacy.metrics import EmbeddingsDriftMetric
from evidently.legacy.pipeline.column_mapping import ColumnMapping
from evidently.legacy.report import Report

reference = pd.DataFrame(np.load("train.npy")).add_prefix("e")
current = pd.DataFrame(model.encode(pd.read_csv("log.csv").text.tolist())).add_prefix("e")
report = Report(metrics=[EmbeddingsDriftMetric("text")])
mapping = ColumnMapping(embeddings=dict(text=list(reference)))
report.run(reference_data=reference, current_data=current, column_mapping=mapping)
report.save_html("evidently.html")
"""


def time_commands(fixtures: Fixtures) -> Iterator[Timing]:
    train, labels = fixtures.load_labelled_texts("ood/banking77", "test")
    log = fixtures.load_texts("ood/banking77", "train")[:10_000]
    with tempfile.TemporaryDirectory() as directory:

        def time_oodsim(command_line: str) -> float:
            # Exit code 1 means that a shift was found.
            return time_call(_run_python, ["-m", "ood_gate", *command_line.split()], directory, exit_codes=(0, 1))

        def time_script(script: str, *arguments: str) -> float:
            return time_call(_run_python, ["-c", script, *arguments], directory, exit_codes=(0,))

        OODGate().fit(train, labels).save_pretrained(Path(directory, "gate"))
        OODGate(encoder="fast").fit(train, labels).save_pretrained(Path(directory, "fast"))
        files = {"ten": log[:10], "log": log, "first": train[:1000], "second": log[:1000]}
        for name, texts in (files | {"other": fixtures.load_texts("ood/clinc150", "train")[:1000]}).items():
            _write_log(Path(directory, f"{name}.csv"), texts)

        yield Timing(
            "`oodsim check`, ten rows",
            min(time_oodsim("check gate ten.csv") for _ in range(2)),
            min(time_script(_ENCODE_SCRIPT, "ten.csv") for _ in range(2)),
        )
        peer_seconds = time_script(_ENCODE_SCRIPT, "log.csv")
        yield Timing("`oodsim check`, 10,000 rows", time_oodsim("check gate log.csv -o out.csv"), peer_seconds)
        yield Timing(
            "`oodsim check`, 10,000 rows, `--encoder fast`", time_oodsim("check fast log.csv -o out.csv"), peer_seconds
        )
        peer_seconds = time_script(_ENCODE_SCRIPT, "first.csv", "second.csv")
        yield Timing("`oodsim compare`, 1,000 + 1,000 rows", time_oodsim("compare first.csv second.csv"), peer_seconds)
        yield Timing(
            "`oodsim evaluate`, 1,000 + 1,000 rows",
            time_oodsim("evaluate gate --in-domain second.csv --foreign other.csv"),
            time_script(_ENCODE_SCRIPT, "second.csv", "other.csv"),
        )
        yield Timing(
            "`oodsim select`, 100 of 1,000 rows for 1,000",
            time_oodsim("select first.csv second.csv --count 100 -o selected.csv"),
            peer_seconds,
        )

        import evidently  # noqa: F401  # if it is not installed, the ModuleNotFoundError skips the last timing

        np.save(Path(directory, "train.npy"), fixtures.peer_encoder.encode(train))
        yield Timing(
            "`oodsim report`, 10,000 rows, against Evidently's embedding drift report",
            time_oodsim("report gate log.csv --time time -o report.html"),
            time_script(_EVIDENTLY_SCRIPT),
        )


def _run_python(arguments: list[str], directory: str, exit_codes: tuple[int, ...]) -> None:
    process = subprocess.run([sys.executable, *arguments], cwd=directory, capture_output=True, text=True)
    if process.returncode not in exit_codes:
        raise RuntimeError(f"The timed process exited with code {process.returncode}:\n{process.stderr}")


def _write_log(path: Path, texts: list[str]) -> None:
    rows = [(f"2026-03-{1 + index % 28:02}", text) for index, text in enumerate(texts)]
    with path.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows([("time", "text"), *rows])
