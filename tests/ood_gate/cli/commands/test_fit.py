from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from ood_gate import OODGate


def test_fit_passes_auxiliary_files_to_gate(run_json, tables):
    train = tables.create_in_domain_rows(60)
    auxiliary = {
        "traffic": tables.create_rows(card=90, crypto=30),
        "foreign": tables.create_rows(spam=20),
        "calibration": tables.create_in_domain_rows(30),
    }
    tables_by_parameter = {"data": train, **auxiliary}
    for name, table in tables_by_parameter.items():
        table.to_csv(f"{name}.csv")
    result = run_json("fit", "data.csv", "-o", "gate", *(f"--{name}={name}.csv" for name in auxiliary))
    inputs = {name: np.float32(table.embedding.tolist()) for name, table in tables_by_parameter.items()}
    expected = OODGate().fit(**inputs, labels=train.label).calibration_distances
    assert len(result["read"]) == 4
    assert OODGate.from_pretrained("gate").calibration_distances == pytest.approx(expected)


def test_training_outliers_have_file_row_numbers(run_json, tables):
    table = pd.concat([tables.create_in_domain_rows(100), tables.create_rows(spam=1)])
    table = table.sample(frac=1, random_state=0).reset_index(drop=True)
    table.to_csv("train.csv", index=False)
    outliers = run_json("fit", "train.csv", "-o", "gate", "--strays", "outliers.csv")["strays"]
    written = pd.read_csv("outliers.csv")
    assert outliers[0]["file_row"] == table.index[table.label == "spam"][0] + 2
    assert written.label[0] == "spam"
    assert written.file_row.tolist() == [outlier["file_row"] for outlier in outliers]


def test_infeasible_max_error_saves_nothing(run_cli, tables):
    tables.create_in_domain_rows(50).to_csv("train.csv")
    tables.create_in_domain_rows(50).to_csv("validation.csv")
    output = run_cli("fit", "train.csv", "-o", "gate", "--validation", "validation.csv", "--max-error", "0.001")
    assert output.exit_code == 2
    assert "--max-error 0.001 cannot be guaranteed" in output.stderr
    assert not Path("gate").exists()
