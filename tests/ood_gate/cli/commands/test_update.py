from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import contextmanager
from pathlib import Path

import pandas as pd
import pytest
from support import BANKING, BANKING_TEXT, FILM_TEXT, FILMS, compute_flagged_fraction

from ood_gate import OODGate
from ood_gate.cli.commands import update
from ood_gate.cli.parser import build_parser
from ood_gate.gate import get_state


def count_training_rows(gate_path):
    return len(get_state(OODGate.from_pretrained(gate_path)).detector.training_data)


@pytest.mark.parametrize("has_classes", [True, False])
def test_update_reads_to_label_file(run_cli, run_json, tables, has_classes):
    tables.create_in_domain_rows(150).to_csv("train.csv")
    run_json("fit", "train.csv", "-o", "gate", *([] if has_classes else ["--no-label-column"]))
    tables.create_rows(card=100, fee=100, loan=100, crypto=80, spam=80).to_csv("log.csv", index=False)
    assert "'oodsim_label'" in run_cli("report", "gate", "log.csv", "--to-label", "rows.xlsx").stdout
    assert "No row of rows.xlsx has a label yet" in run_cli("update", "gate", "rows.xlsx").stderr

    table = pd.read_excel("rows.xlsx")
    table["oodsim_label"] = table.label.replace({"spam": "Foreign", "card": "CARD"}).where(table.index % 5 > 0)
    table.to_excel("rows.xlsx", index=False)
    crypto_vectors = tables.create_rows(crypto=100).embedding
    assert compute_flagged_fraction(OODGate.from_pretrained("gate"), crypto_vectors) > 0.9
    result = run_json("update", "gate", "rows.xlsx")
    assert result["unlabelled"] == table.oodsim_label.isna().sum()
    assert result["foreign"] == (table.oodsim_label == "Foreign").sum() > 0
    assert result["added"] == len(table) - result["unlabelled"] - result["foreign"]
    gate = OODGate.from_pretrained("gate")
    assert gate.classes == (["card", "crypto", "fee", "loan"] if has_classes else [])
    assert compute_flagged_fraction(gate, crypto_vectors) < 0.4
    assert compute_flagged_fraction(gate, tables.create_rows(spam=100).embedding) > 0.9


def test_update_uses_recorded_input_column_and_keeps_texts(run_json, film_gate):
    film_gate.save_pretrained("gate", include_texts=True)
    pd.DataFrame({"asked": BANKING[:60], "text": FILMS[:60]}).to_csv("log.csv", index=False)
    run_json("report", "gate", "log.csv", "--column", "asked", "--to-label", "rows.csv")
    pd.read_csv("rows.csv").assign(label="banking").to_csv("rows.csv", index=False)
    assert run_json("update", "gate", "rows.csv")["read"][0]["columns"] == ["asked"]
    gate = OODGate.from_pretrained("gate")
    assert gate.explain(FILM_TEXT).neighbours[0].text in FILMS
    assert gate.explain(BANKING_TEXT).neighbours[0].text in BANKING


def test_update_accepts_only_ood_rows(run_json, gate_path, tables):
    tables.create_rows(spam=20).assign(label="foreign").to_csv("spam.csv")
    result = run_json("update", gate_path, "spam.csv")
    assert (result["added"], result["foreign"]) == (0, 20)


def test_update_matches_integer_classes(run_json, tables):
    train = tables.create_rows(card=100, fee=100)
    OODGate().fit(train.embedding, (train.label == "fee").astype(int)).save_pretrained("gate")
    tables.create_rows(fee=20).assign(label=[1, None] * 10).to_csv("fees.csv")
    assert run_json("update", "gate", "fees.csv")["added"] == 10
    assert OODGate.from_pretrained("gate").classes == [0, 1]


def test_gate_with_classes_takes_unlabelled_rows_only_as_traffic(run_cli, gate_path, tables):
    tables.create_rows(fee=20)[["embedding"]].to_csv("unlabelled.csv")
    tables.create_rows(spam=20).to_csv("spam.csv")
    assert "--traffic" in run_cli("update", gate_path, "unlabelled.csv").stderr
    assert run_cli("update", gate_path, "--traffic", "unlabelled.csv", "--foreign", "spam.csv").exit_code == 0


@pytest.fixture
def new_rows_path(working_directory, tables):
    tables.create_in_domain_rows(10).to_csv("more.csv")
    return "more.csv"


def test_update_in_place_refuses_to_drop_p_correct(run_cli, selective_gate_path, new_rows_path):
    output = run_cli("update", selective_gate_path, new_rows_path)
    assert output.exit_code == 2
    assert "--validation" in output.stderr
    assert OODGate.from_pretrained(selective_gate_path).has_trust


def test_update_to_other_directory_drops_p_correct(run_cli, selective_gate_path, new_rows_path):
    output = run_cli("update", selective_gate_path, new_rows_path, "-o", "updated")
    assert (output.exit_code, output.stderr) == (0, "")
    assert "no p_correct" in output.stdout
    assert OODGate.from_pretrained("updated").max_error is None


def test_update_with_validation_keeps_max_error(run_json, selective_gate_path, new_rows_path):
    result = run_json("update", selective_gate_path, new_rows_path, "--validation", "validation.csv")
    assert result["has_trust"]
    assert result["max_error"] == 0.04


def test_update_reports_flagged_count_of_added_rows(run_cli, run_json, gate_path, tables):
    added = pd.concat([tables.create_rows(card=9), tables.create_rows(crypto=3)])
    pd.concat([tables.create_rows(spam=5).assign(label="foreign"), added]).to_csv("more.csv", index=False)
    stdout = run_cli("update", gate_path, "more.csv", "-o", "updated").stdout
    expected = sum(verdict.is_ood for verdict in OODGate.from_pretrained("updated").check(added.embedding))
    assert 0 < expected < 12
    assert f"flags {expected} of the 12 added rows" in stdout
    result = run_json("update", gate_path, "more.csv")
    assert (result["added_flagged"], result["added_checked"]) == (expected, 12)


@contextmanager
def start_during_update(monkeypatch, function, *arguments):
    """Run `function` in a thread, from after the next update's load. It has time to finish, unless a lock blocks it."""
    futures, update_gate = [], OODGate.update

    def update_after_delay(gate, *args, **kwargs):
        monkeypatch.setattr(OODGate, "update", update_gate)
        futures.append(pool.submit(function, *arguments))
        wait(futures, timeout=1)
        return update_gate(gate, *args, **kwargs)

    with ThreadPoolExecutor(1) as pool:
        monkeypatch.setattr(OODGate, "update", update_after_delay)
        yield
    futures[0].result()


def test_concurrent_updates_keep_all_rows(run_json, gate_path, tables, monkeypatch):
    tables.create_in_domain_rows(1).to_csv("first.csv")
    tables.create_in_domain_rows(2).to_csv("second.csv")
    other_arguments = build_parser().parse_args(["update", str(Path(gate_path).resolve()), "second.csv"])
    with start_during_update(monkeypatch, update.run_command, other_arguments):
        run_json("update", gate_path, "first.csv")
    assert count_training_rows(gate_path) == 609
    assert len(list(Path(gate_path).iterdir())) == 2


def test_concurrent_save_is_applied_after_update(run_json, gate_path, tables, new_rows_path, monkeypatch):
    other_gate = OODGate().fit(tables.create_in_domain_rows(20).embedding)
    with start_during_update(monkeypatch, other_gate.save_pretrained, gate_path):
        run_json("update", gate_path, new_rows_path)
    assert count_training_rows(gate_path) == 60
