import os

import pytest

from ood_gate.io import open_atomic

pytestmark = pytest.mark.skipif(os.name == "nt", reason="needs POSIX modes")


def test_open_atomic_creates_file_with_default_mode(write_file, tmp_path):
    with open_atomic(tmp_path / "new") as file:
        file.write(b"new")
    assert (tmp_path / "new").stat().st_mode == write_file("reference", "").stat().st_mode


def test_open_atomic_replaces_link_target_with_same_mode(write_file, tmp_path):
    private_path, link = write_file("private", "old"), tmp_path / "link"
    private_path.chmod(0o600)
    link.symlink_to(private_path)
    with open_atomic(link) as file:
        file.write(b"new")
    assert link.is_symlink()
    assert private_path.read_text() == "new"
    assert private_path.stat().st_mode & 0o777 == 0o600
