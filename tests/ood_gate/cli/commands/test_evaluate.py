import shlex
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from support import BANKING, FILMS

from ood_gate.encoders import ENGLISH, MULTILINGUAL


@pytest.fixture
def evaluation_files(gate_path, tables):
    tables.create_in_domain_rows(300).to_csv("in.csv", index=False)
    pd.concat([tables.create_rows(crypto=49), tables.create_rows(card=1)]).to_csv("out.csv", index=False)
    return "--in-domain", "in.csv", "--foreign", "out.csv"


def test_evaluate_names_the_file_row_of_a_miss_and_writes_a_plot(run_json, evaluation_files):
    (result,) = run_json("evaluate", "gate", *evaluation_files, "-o", "plot.png")["gates"]
    assert result["recall"] == 0.98
    assert result["false_alarm_rate"] < 0.1
    assert [miss["file_row"] for miss in result["misses"]] == [51]
    assert Path("plot.png").read_bytes().startswith(b"\x89PNG")


def test_evaluate_compares_gates_on_the_same_rows(run_cli, evaluation_files, tables):
    tables.create_rows(card=100, fee=100, loan=100, crypto=100).to_csv("more.csv", index=False)
    output = run_cli("evaluate", "more.csv", "gate", *evaluation_files)
    assert output.stdout.startswith("gate has the highest AUROC.")


def test_printed_command_removes_excess_false_alarms(run_cli, gate_path, tables):
    for name in ("live rows.csv", "later.csv"):
        rows = tables.create_in_domain_rows(100)
        rows.assign(embedding=(np.stack(rows.embedding) + 0.6).tolist()).to_csv(name, index=False)
    stdout = run_cli("evaluate", gate_path, "--in-domain", "live rows.csv").stdout
    command = shlex.split(stdout.partition("run: oodsim ")[2].splitlines()[0])
    assert run_cli(*command).exit_code == 0
    assert "clearly more than alpha" not in run_cli("evaluate", gate_path, "--in-domain", "later.csv").stdout


def test_fit_prints_the_estimate_of_evaluate(run_cli, gate_path):
    headline = " ".join(run_cli("evaluate", gate_path).stdout.partition("For each alpha")[0].split())
    assert "of a new class" in headline
    assert headline in run_cli("fit", "vectors.csv", "-o", "other").stdout


def test_encoder_option_needs_a_training_file(run_cli, gate_path):
    output = run_cli("evaluate", gate_path, "--encoder", ENGLISH)
    assert output.exit_code == 2
    assert "Pass the training file" in output.stderr


@pytest.mark.large
def test_evaluate_fits_a_gate_for_each_encoder(run_json):
    Path("train.txt").write_text("\n".join(FILMS))
    Path("out.txt").write_text("\n".join(BANKING))
    gates = run_json("evaluate", "train.txt", "--foreign", "out.txt", "--encoder", ENGLISH, "--encoder", MULTILINGUAL)[
        "gates"
    ]
    assert [gate["encoder"] for gate in gates] == [ENGLISH, MULTILINGUAL]
    assert all(gate["auroc"] > 0.9 for gate in gates)
