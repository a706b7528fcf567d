import json
import shutil
from contextlib import chdir
from typing import NamedTuple

import numpy as np
import pandas as pd
import pytest
from support import FILMS, MESSAGES

from ood_gate.cli import main

_CLASS_CENTRES = dict(zip(("card", "fee", "loan", "crypto", "spam"), 6 * np.eye(8), strict=False))
_IN_DOMAIN_CLASSES = ("card", "fee", "loan")
_TEXTS_TO_ESCAPE = ["=HYPERLINK(1)", "<script>alert(1)</script> [bold]tax[/nothing] \x1b[2J form"]


class CommandOutput(NamedTuple):
    exit_code: int
    stdout: str
    stderr: str


class TableFactory:
    """Creates tables of 8-dimensional vectors, with the predictions of a model that knows the in-domain classes."""

    def __init__(self, seed):
        self._rng = np.random.default_rng(seed)

    def create_rows(self, **row_counts):
        rng = self._rng
        labels = rng.permutation(np.repeat(list(row_counts), list(row_counts.values())))
        vectors = np.array([_CLASS_CENTRES[label] for label in labels]) + rng.normal(size=(len(labels), 8))
        confidences = rng.uniform(0.7, 1, len(labels)).round(3) ** 0.3
        is_correct = (rng.random(len(labels)) < confidences) & np.isin(labels, _IN_DOMAIN_CLASSES)
        predictions = np.where(is_correct, labels, np.where(labels == "card", "fee", "card"))
        columns = {"embedding": vectors.round(4).tolist(), "label": labels, "prediction": predictions}
        return pd.DataFrame(columns | {"confidence": confidences})

    def create_in_domain_rows(self, rows_per_class):
        return self.create_rows(**dict.fromkeys(_IN_DOMAIN_CLASSES, rows_per_class))

    def create_conversations(self, conversation_count, turn_count, column="conversation_id", noise_std=0.4):
        first_turns = self.create_in_domain_rows(conversation_count // len(_IN_DOMAIN_CLASSES))
        turns = first_turns.loc[first_turns.index.repeat(turn_count)].reset_index(names=column)
        noise = self._rng.normal(0, noise_std, (len(turns), 8))
        return turns.assign(embedding=(np.stack(turns.embedding) + noise).round(4).tolist())


@pytest.fixture(autouse=True)
def working_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def run_cli(capsys):
    """Return a function that runs `oodsim` in this process."""
    return lambda *arguments: CommandOutput(main([str(argument) for argument in arguments]), *capsys.readouterr())


@pytest.fixture
def run_json(run_cli):
    """Return a function that runs a command with `--json`, checks its exit code, and parses its output."""

    def run_json(*arguments):
        output = run_cli(*arguments, "--json")
        assert output.exit_code == json.loads(output.stdout or "{}").get("is_shifted", 0), output.stderr
        return json.loads(output.stdout)

    return run_json


@pytest.fixture
def text_files(working_directory):
    """Write train.csv with 120 film reviews, and new.csv with 42 other texts."""
    pd.DataFrame({"review": FILMS, "label": [0, 1] * 60}).to_csv("train.csv", index=False)
    pd.DataFrame({"distance": -3, "review": MESSAGES + _TEXTS_TO_ESCAPE}).to_csv("new.csv", index=False)


@pytest.fixture
def tables():
    return TableFactory(seed=1)


@pytest.fixture(scope="session")
def vector_gates_directory(tmp_path_factory):
    directory = tmp_path_factory.mktemp("vector_gates")
    factory = TableFactory(seed=0)
    with chdir(directory):
        factory.create_in_domain_rows(200).to_csv("vectors.csv", index=False)
        factory.create_in_domain_rows(200).to_csv("validation.csv", index=False)
        assert main(["fit", "vectors.csv", "--label-column", "label", "-o", "gate"]) == 0
        assert main(["update", "gate", "--validation", "validation.csv", "--max-error", "4%", "-o", "selective"]) == 0
    return directory


@pytest.fixture
def gate_path(vector_gates_directory, tmp_path):
    """A private copy of a gate with three classes, beside the vectors.csv that it was fitted on."""
    shutil.copytree(vector_gates_directory, tmp_path, dirs_exist_ok=True)
    return "gate"


@pytest.fixture
def selective_gate_path(gate_path):
    """That gate with `p_correct` from validation.csv, and `max_error=0.04`."""
    return "selective"


@pytest.fixture
def log(working_directory, tables):
    """Write log.csv: four weeks in two channels. From the third week, a quarter of "app" is a new topic."""
    parts = []
    for week, day in enumerate(("2026-03-03", "2026-03-10", "2026-03-17", "2026-03-24")):
        parts.append(tables.create_in_domain_rows(40).assign(sent=day, channel="web"))
        app_rows = tables.create_rows(card=40, fee=40, loan=40, crypto=40 * (week > 1))
        parts.append(app_rows.assign(sent=day, channel="app"))
    table = pd.concat(parts, ignore_index=True)
    table.to_csv("log.csv", index=False)
    return table
