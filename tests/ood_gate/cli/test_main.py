"""The command as a process."""

import json
import os
import subprocess
import sys

import pytest
from support import BANKING_TEXT, FILM_TEXT

pytestmark = pytest.mark.subprocess


@pytest.mark.parametrize("stdin", [f"{FILM_TEXT}\n{BANKING_TEXT}\n", f"id;text\n1;{FILM_TEXT}\n2;{BANKING_TEXT}\n"])
def test_dash_reads_standard_input(saved_gate_directory, stdin):
    command = [sys.executable, "-m", "ood_gate", "check", saved_gate_directory, "-", "--json"]
    result = json.loads(subprocess.check_output(command, input=stdin, text=True))
    assert result["rows"] == 2
    assert [(row["row"], row["text"]) for row in result["farthest"]] == [(2, BANKING_TEXT)]


@pytest.mark.parametrize(("new_path", "expected_code"), [("vectors.csv", 0), ("missing.csv", 2)])
def test_closed_pipe_does_not_change_exit_code(gate_path, new_path, expected_code):
    reader, writer = os.pipe()
    os.close(reader)  # as `head` does
    command = [sys.executable, "-m", "ood_gate", "check", gate_path, new_path]
    with open(writer, "wb") as pipe:
        assert subprocess.run(command, stdout=pipe, stderr=pipe).returncode == expected_code


def test_help_does_not_import_numpy_or_rich():
    script = (
        "import sys; from ood_gate.cli.parser import build_parser; build_parser().format_help(); "
        "print({'numpy', 'rich'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "set()\n"
