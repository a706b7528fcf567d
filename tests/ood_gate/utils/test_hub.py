import pytest

from ood_gate.utils.hub import is_hub_id


@pytest.mark.parametrize(
    ("source", "expected", "expected_if_strict"),
    [
        ("acme/gate", True, True),
        ("acme/gate-1.5", True, True),
        ("exports/log.csv", True, False),
        ("exports.old/log", True, False),
        ("gate", False, False),
        ("acme/gates/first", False, False),
        ("./gate", False, False),
        ("acme/my gate", False, False),
        ("saved/gate", False, False),
    ],
)
def test_is_hub_id_rejects_paths(tmp_path, monkeypatch, source, expected, expected_if_strict):
    (tmp_path / "saved" / "gate").mkdir(parents=True)
    monkeypatch.chdir(tmp_path)
    assert is_hub_id(source) == expected
    assert is_hub_id(source, strict=True) == expected_if_strict
