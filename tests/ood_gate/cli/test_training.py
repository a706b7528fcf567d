"""Detection and use of the label columns of a training file."""

import numpy as np
import pandas as pd
import pytest
from support import compute_flagged_fraction

from ood_gate import OODGate
from ood_gate.gate import get_state


def load_gate():
    return OODGate.from_pretrained("gate")


def get_notes(result):
    return " ".join(result["read"][0]["notes"])


@pytest.fixture
def spam_vectors(tables):
    return tables.create_rows(spam=50).embedding


@pytest.mark.parametrize("column", ["label", "Intent"])
def test_label_column_is_detected_unless_disabled(run_cli, run_json, tables, spam_vectors, column):
    table = tables.create_rows(card=100, fee=100, spam=40).replace({"label": {"spam": "out_of_scope"}})
    table.rename(columns={"label": column}).to_csv("train.csv", index=False)
    stdout = run_cli("fit", "train.csv", "-o", "gate").stdout
    assert f"labels from column {column!r}" in stdout
    assert "Took 40 rows labelled 'out_of_scope'" in stdout
    assert load_gate().classes == ["card", "fee"]
    assert compute_flagged_fraction(load_gate(), spam_vectors) > 0.9
    assert run_json("update", "gate", "train.csv")["foreign"] == 40

    run_json("fit", "train.csv", "-o", "gate", "--no-label-column")
    assert load_gate().classes == []
    assert compute_flagged_fraction(load_gate(), spam_vectors) < 0.3


def test_column_with_ood_label_is_preferred(run_json, tables):
    table = tables.create_rows(card=50, fee=50, spam=20).replace({"label": {"spam": "oos"}})
    table.assign(label_text=table.label, label=pd.factorize(table.label)[0]).to_csv("train.csv", index=False)
    assert run_json("fit", "train.csv", "-o", "gate")["foreign_labels"] == ["oos"]


@pytest.mark.parametrize(
    ("values", "expected_reason"),
    [
        (["a", "b", None] * 30, "classes (it is empty in 30 rows)"),
        ([None] * 90, "classes (it is empty in 90 rows)"),
        ([-1] * 90, "classes (it has 1 value in 90 rows)"),
        (range(90), "classes (it has 90 values in 90 rows)"),
        ([0.5, 1.5, 4.0] * 30, "classes (it holds scores)"),
        (["oos"] * 88 + ["a", "b"], "labels (2 rows would be in-domain)"),
    ],
)
def test_unusable_label_column_is_ignored(run_json, tables, values, expected_reason):
    table = tables.create_in_domain_rows(30).assign(label=values)
    table.to_csv("train.csv", index=False)
    assert get_notes(run_json("fit", "train.csv", "-o", "gate")) == f"column 'label' not used for {expected_reason}"
    expected = OODGate().fit(np.float32(table.embedding.tolist())).calibration_distances
    assert load_gate().calibration_distances == pytest.approx(expected)


def test_partly_empty_label_column_still_marks_ood_rows(run_json, tables, spam_vectors):
    table = pd.concat(
        [tables.create_rows(spam=40), tables.create_rows(card=100, fee=100), tables.create_rows(crypto=1)]
    )
    table.assign(label=table.label.map({"spam": "oos", "fee": "fee"})).to_csv("train.csv", index=False)
    assert run_json("fit", "train.csv", "-o", "gate", "--strays")["strays"][0]["row"] == 241
    assert load_gate().classes == []
    assert compute_flagged_fraction(load_gate(), spam_vectors) > 0.9

    tables.create_rows(card=40, fee=40, spam=20).to_csv("log.csv", index=False)
    expected = run_json("compare", "gate", "log.csv", "--no-metrics")["flagged"]
    assert expected >= 20
    assert run_json("compare", "train.csv", "log.csv", "--no-metrics")["flagged"] == expected
    assert run_json("report", "train.csv", "log.csv")["flagged"] == expected


def test_input_column_is_not_detected_as_label_column(run_json, tables):
    tables.create_in_domain_rows(30)[["embedding"]].rename(columns={"embedding": "category"}).to_csv("train.csv")
    assert get_notes(run_json("fit", "train.csv", "-o", "gate", "--column", "category")) == ""


@pytest.mark.parametrize(
    ("columns", "options", "expected"),
    [
        ({"tags": ["a|b", "b", "c"]}, ["--label-separator", "|"], ["a", "b", "c"]),
        ({"tags": [["a", "b"], ["b"], ["c"]]}, [], ["a", "b", "c"]),
        ({"tags": [[1, 1, 0], [0, 1, 0], [0, 0, 1]]}, [], ["0", "1", "2"]),
        ({"a": [1, 0, 0], "b": [True, True, False], "c": ["", "", "x"]}, [], ["a", "b", "c"]),
        ({"first": ["a", "b", "c"], "second": ["b", None, None]}, [], ["a", "b", "c"]),
    ],
)
def test_fit_reads_multilabel_columns(run_json, tables, columns, options, expected):
    table = tables.create_in_domain_rows(30).assign(**{name: cells * 30 for name, cells in columns.items()})
    table.to_csv("train.csv")
    label_options = [f"--label-column={name}" for name in columns]
    run_json("fit", "train.csv", "-o", "gate", "--column", "embedding", *options, *label_options)
    gate = load_gate()
    assert gate.classes == expected
    assert get_state(gate).detector.training_data.labels.counts.sum() == 120


@pytest.fixture
def fit_command(tables):
    """The arguments that fit on a file with a conventional OOD label. foreign.csv has 20 other OOD rows."""
    tables.create_rows(card=100, fee=100, spam=40).replace({"label": {"spam": "Out of scope"}}).to_csv("train.csv")
    tables.create_rows(crypto=20).to_csv("foreign.csv")
    return "fit", "train.csv", "--label-column", "label", "-o", "gate"


def test_conventional_ood_label_is_used_without_warning(run_cli, fit_command, spam_vectors):
    output = run_cli(*fit_command)
    assert "Took 40 rows labelled 'Out of scope' as foreign" in output.stdout
    assert output.stderr == ""
    assert compute_flagged_fraction(load_gate(), spam_vectors) > 0.9


def test_no_foreign_label_makes_ood_label_a_class(run_json, fit_command, spam_vectors):
    assert run_json(*fit_command, "--no-foreign-label", "--foreign", "foreign.csv")["foreign_labels"] == []
    assert compute_flagged_fraction(load_gate(), spam_vectors) < 0.3


def test_named_ood_label_adds_to_ood_file(run_json, fit_command):
    assert run_json(*fit_command, "--foreign-label", "FEE", "--foreign", "foreign.csv")["foreign_labels"] == ["fee"]
    assert len(get_state(load_gate()).detector.auxiliary.ood_examples) == 120


@pytest.mark.parametrize(
    ("options", "message"),
    [(("--column", "label"), "has another use too"), (("--foreign-label", "other"), "No row has the label 'other'")],
)
def test_fit_rejects_inconsistent_label_options(run_cli, fit_command, options, message):
    assert message in run_cli(*fit_command, *options).stderr
