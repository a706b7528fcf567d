from pathlib import Path

import numpy as np
import pytest


@pytest.fixture(autouse=True)
def dataset_files(working_directory, tables):
    tables.create_rows(card=60).to_csv("cards.csv")
    tables.create_rows(card=45, fee=15).to_csv("mixed.csv")
    tables.create_rows(loan=60).to_csv("loans.csv")


def test_matrix_writes_values_and_heat_map(run_json):
    result = run_json("matrix", "cards.csv", "mixed.csv", "loans.csv", "-o", "map.png")
    assert result["names"] == ["cards", "mixed", "loans"]
    assert np.argsort(result["values"][0]).tolist() == [0, 1, 2]
    assert Path("map.png").read_bytes().startswith(b"\x89PNG")


def test_matrix_headline_names_closest_pair(run_cli):
    stdout = run_cli("matrix", "loans.csv", "cards.csv", "mixed.csv").stdout
    assert stdout.startswith("The closest pair is cards and mixed.")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([], "Pass 2 to 50 datasets"),
        (["cards.csv"], "each only once"),
        (["mixed.csv", "--metric", "kl"], "--metric must be one of"),
        (["mixed.csv", "--column", "body"], "no column 'body'"),
        (["mixed.csv", "-o", "map.gif"], ".png, .svg, .pdf"),
    ],
)
def test_matrix_rejects_invalid_arguments(run_cli, arguments, message):
    output = run_cli("matrix", "cards.csv", *arguments)
    assert output.exit_code == 2
    assert message in output.stderr
