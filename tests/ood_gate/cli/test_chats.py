import json
from pathlib import Path

import pytest
from support import BANKING, BANKING_TEXT, build_chat

from ood_gate import OODGate

CHAT = build_chat(BANKING_TEXT, "When did you send it?", "Write a poem about penguins.", "I cannot.", "OK, thanks")


def write_chats(name, chats):
    Path(name).write_text("".join(json.dumps({"request": {"messages": chat}}) + "\n" for chat in chats))


@pytest.fixture(autouse=True)
def training_chats(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_chats("train.jsonl", [build_chat("Hi", "Hello!", text, "Done.", "Thanks") for text in BANKING])


@pytest.mark.parametrize("chats", [[CHAT], [CHAT[:1], CHAT[:3], CHAT]], ids=["conversations", "requests"])
def test_check_judges_each_user_turn_once(run_json, chats):
    write_chats("log.jsonl", chats)
    strays = run_json("fit", "train.jsonl", "-o", "gate", "--ignore", "length", "--strays")["strays"]
    assert strays
    assert all(stray["text"] == BANKING[stray["row"] - 1] for stray in strays)
    assert OODGate.from_pretrained("gate").ignore == ("length",)

    result = run_json("check", "gate", "log.jsonl", "-o", "out.jsonl")
    assert "each user turn" in str(result["read"])
    rows = [json.loads(line) for line in Path("out.jsonl").read_text().splitlines()]
    assert [(len(row["request"]["messages"]), row["is_ood"]) for row in rows] == [(1, False), (3, True), (5, False)]


def test_compare_counts_user_turns(run_json):
    write_chats("log.jsonl", [CHAT] * 4)
    assert run_json("compare", "train.jsonl", "log.jsonl", "--ignore", "length", "--no-metrics")["new_rows"] == 12
