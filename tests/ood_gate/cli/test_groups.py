"""Detection and use of the group column."""

import numpy as np
import pytest

from ood_gate import OODGate
from ood_gate.cli import inputs
from ood_gate.gate import get_state


def count_training_groups():
    """Count the distinct groups of the saved gate. All rows without a group count as one."""
    return len(set(get_state(OODGate.from_pretrained("gate")).detector.training_data.group_hashes))


def get_notes(result, file_index=0):
    return " ".join(result["read"][file_index]["notes"])


@pytest.mark.parametrize("column", ["conversation_id", "ThreadId", "Chat ID", "chat-id", "gen_ai.conversation.id"])
def test_fit_detects_group_column(run_cli, tables, column):
    tables.create_conversations(45, 2, column).to_csv("train.csv", index=False)
    assert f"45 groups from column {column!r}" in run_cli("fit", "train.csv", "-o", "gate").stdout
    assert count_training_groups() == 45


def test_update_detects_group_column_unless_disabled(run_json, tables):
    tables.create_conversations(45, 2).to_csv("train.csv", index=False)
    assert "group" not in get_notes(run_json("fit", "train.csv", "-o", "gate", "--no-group-column"))
    assert count_training_groups() == 1
    tables.create_conversations(6, 2).to_json("more.jsonl", orient="records", lines=True)
    assert "6 groups" in get_notes(run_json("update", "gate", "more.jsonl"))
    assert count_training_groups() == 7


@pytest.mark.parametrize("command", [("compare", "--no-metrics"), ("report",)])
def test_conversations_in_both_files_are_no_shift(run_json, tables, command):
    tables.create_conversations(300, 2, "chat_id").to_csv("train.csv", index=False)
    tables.create_conversations(30, 12).to_csv("log.csv", index=False)
    arguments = (*command, "train.csv", "log.csv")
    result = run_json(*arguments)
    assert "'chat_id'" in get_notes(result)
    assert "30 groups from column 'conversation_id'" in get_notes(result, 1)
    assert not result["is_shifted"]
    assert result["p_value"] == run_json(*arguments, "--group-column", "conversation_id")["p_value"]
    assert result["p_value"] != run_json(*arguments, "--no-group-column")["p_value"]


def test_named_group_column_reaches_metrics(run_json, gate_path, tables):
    tables.create_conversations(30, 12, "customer", noise_std=0.2).to_csv("visits.csv")
    assert run_json("compare", "vectors.csv", "visits.csv", "--no-metrics")["is_shifted"]
    grouped = run_json("compare", "vectors.csv", "visits.csv", "--group-column", "customer")
    assert not grouped["is_shifted"]
    assert grouped["wasserstein_p_value"] > 0.05


def test_worker_thread_ids_do_not_hide_shift(run_json, gate_path, tables):
    rows = tables.create_rows(card=150, fee=150, loan=150, crypto=150)
    rows.assign(thread_id=[1, 2, 3, 4] * 150).to_csv("log.csv", index=False)
    result = run_json("report", gate_path, "log.csv")
    assert result["is_shifted"]
    assert "not used for groups" in get_notes(result, -1)


@pytest.mark.parametrize("values", [[7] * 90, [0, 1, 2] * 30, range(90), [None] * 90])
def test_unusable_group_column_is_ignored(run_json, tables, values):
    tables.create_in_domain_rows(30).assign(conversation_id=values).to_csv("train.csv", index=False)
    assert "not used for groups" in get_notes(run_json("fit", "train.csv", "-o", "gate"))
    assert count_training_groups() == 1


def test_validation_groups_reach_fit_trust(run_json, gate_path, tables):
    table = tables.create_conversations(300, 3)
    table.to_csv("validation.csv", index=False)
    assert "300 groups" in get_notes(run_json("update", gate_path, "--validation", "validation.csv", "-o", "updated"))
    model_outputs = {"predictions": table.prediction, "confidences": table.confidence}
    arguments = (np.float32(table.embedding.tolist()), table.label)
    grouped, ungrouped = (
        OODGate.from_pretrained(gate_path)
        .fit_trust(*arguments, **model_outputs, groups=groups)
        .estimate(table.embedding, **model_outputs)
        .interval
        for groups in (table.conversation_id, None)
    )
    actual = OODGate.from_pretrained("updated").estimate(table.embedding, **model_outputs).interval
    assert actual == pytest.approx(grouped, abs=1e-4)
    assert actual != pytest.approx(ungrouped, abs=1e-4)


def test_check_passes_groups_to_guarantee_test(run_json, selective_gate_path, tables):
    table = tables.create_conversations(30, 12)
    table.to_csv("log.csv", index=False)
    result = run_json("check", selective_gate_path, "log.csv")
    gate, vectors = OODGate.from_pretrained(selective_gate_path), np.float32(table.embedding.tolist())
    grouped, ungrouped = (
        gate.estimate(vectors, predictions=table.prediction, confidences=table.confidence, groups=groups)
        for groups in (table.conversation_id, None)
    )
    assert "30 groups from column 'conversation_id'" in get_notes(result)
    assert result["estimate"]["validation_p_value"] == pytest.approx(grouped.validation_p_value)
    assert result["estimate"]["validation_p_value"] != pytest.approx(ungrouped.validation_p_value)


def test_check_does_not_load_inputs_to_read_groups(run_json, selective_gate_path, tables, monkeypatch):
    tables.create_conversations(30, 4).to_csv("log.csv", index=False)
    read_inputs, row_counts = inputs.Table.read_inputs, []

    def count_read_rows(table, *columns, rows=None):
        samples = read_inputs(table, *columns, rows=rows)
        row_counts.append(len(samples))
        return samples

    monkeypatch.setattr(inputs, "_MAX_CHUNK_ROWS", 50)
    monkeypatch.setattr(inputs.Table, "read_inputs", count_read_rows)
    run_json("check", selective_gate_path, "log.csv")
    assert row_counts == [50, 50, 20]
