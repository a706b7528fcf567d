"""Every key that a release printed with `--json` is still printed."""

import json

from json_scenarios import COMMANDS, write_input_files
from support import ROOT


def collect_key_paths(value, prefix=""):
    if isinstance(value, dict):
        return {
            path for key, item in value.items() for path in {prefix + key} | collect_key_paths(item, f"{prefix}{key}.")
        }
    return {path for item in value for path in collect_key_paths(item, prefix)} if isinstance(value, list) else set()


def test_released_json_keys_are_kept(run_json):
    expected = json.loads((ROOT / "tests/ood_gate/released/json_keys.json").read_text())
    write_input_files()
    missing = {
        name: set(expected[name]) - collect_key_paths(run_json(*line.split())) for name, line in COMMANDS.items()
    }
    assert missing == {name: set() for name in expected}
