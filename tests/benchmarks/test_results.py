import platform
import subprocess

import pytest

from benchmarks import provenance, results
from benchmarks.results import Measurement

RESULT_FILES = sorted(results.RESULTS_DIRECTORY.glob("*.json"))
STUDY_FILES = sorted(results.RESULTS_DIRECTORY.glob("study/*/*/*.json"))


def store_result(path, key, result, *, overwrite=False):
    results.run_measurements(path, [Measurement(key, lambda: result, ["numpy"], precision=None)], overwrite=overwrite)


def read_results(path):
    return {key: entry["result"] for key, entry in results.read_json(path).items()}


def test_run_measurements_records_provenance(tmp_path):
    store_result(tmp_path / "results.json", "first", 1)
    stored = results.read_json(tmp_path / "results.json")["first"]["provenance"]
    assert stored.keys() == provenance.Provenance.__required_keys__
    assert list(stored["versions"]) == ["python", "oodsim", "numpy"]
    assert stored["versions"]["python"] == platform.python_version()


@pytest.mark.parametrize(("overwrite", "expected"), [(False, 1), (True, 3)])
def test_run_measurements_replaces_entry_only_with_overwrite(tmp_path, overwrite, expected):
    path = tmp_path / "results.json"
    store_result(path, "first", 1)
    store_result(path, "second", 2)
    store_result(path, "first", 3, overwrite=overwrite)
    assert read_results(path) == {"first": expected, "second": 2}


def test_commit_is_marked_dirty_only_by_source_changes(tmp_path, monkeypatch):
    def run_git(*arguments):
        identity = ["-c", "user.name=Test", "-c", "user.email=test@example.com"]
        return subprocess.check_output(["git", *identity, *arguments], cwd=tmp_path, text=True).strip()

    monkeypatch.setattr(provenance, "REPOSITORY_ROOT", tmp_path)
    get_commit = provenance._get_commit.__wrapped__
    run_git("init", "--quiet")
    run_git("commit", "--quiet", "--allow-empty", "--message", "Start")
    commit = run_git("rev-parse", "--short", "HEAD")

    results.write_json(tmp_path / "benchmarks/results/detection.json", {})
    assert get_commit() == commit
    (tmp_path / "benchmarks/data.py").touch()
    assert get_commit() == f"{commit}-dirty"


@pytest.mark.parametrize("path", RESULT_FILES, ids=lambda path: path.name)
def test_committed_entries_have_provenance(path):
    for entry in results.read_json(path).values():
        assert entry["provenance"].keys() >= provenance.Provenance.__required_keys__


def test_committed_study_files_have_provenance():
    assert STUDY_FILES
    for path in STUDY_FILES:
        assert results.read_json(path)["provenance"].keys() >= provenance.Provenance.__required_keys__
