from support import ROOT

from ood_gate import OODGate

ITEMS = ["bag", "suitcase", "backpack", "guitar", "pram", "trunk", "rucksack", "bicycle"]


def test_format_2_gate_finds_topics():
    gate = OODGate.from_pretrained(ROOT / "tests/ood_gate/released/format_2_labels")
    texts = [f"My {item} was lost at the airport in {city}" for item in ITEMS for city in ("Rome", "Oslo", "Lima")]
    for topics in (gate.compare(texts).topics, gate.timeline(texts).topics):
        assert len(topics[0].rows) >= 20
        assert "airport" in " ".join(topics[0].keywords)
