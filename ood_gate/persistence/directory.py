"""A gate's files: the manifest `gate.json`, and the safetensors file that is named after its checksum."""

import hashlib
import json
import os
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import numpy as np
import safetensors.numpy

from ood_gate.persistence.document import FORMAT_VERSION, Document, Json
from ood_gate.persistence.migrations import migrate_document

MANIFEST = "gate.json"
ARRAYS_PATTERN = f"gate-{'?' * 16}.safetensors"
_TEMPORARY_FILE = ".gate-draft"
_LOCK_FILE = ".gate-lock"


def save_document(directory: Path, document: Document) -> None:
    """Write `document` to `directory` atomically.

    Saves are serialized by a lock, and the manifest is replaced last, so the directory always holds one complete gate.
    """
    content = safetensors.numpy.save({key: np.require(array, None, "C") for key, array in document.arrays.items()})
    checksum = hashlib.sha256(content).hexdigest()
    manifest = {"format_version": FORMAT_VERSION, **document.settings, "arrays_sha256": checksum}
    manifest_text = json.dumps(manifest | {"sha256": _compute_manifest_checksum(manifest)}, indent=1)
    arrays_file_name = _get_arrays_file_name(checksum)
    directory.mkdir(parents=True, exist_ok=True)
    with lock_directory(directory):
        _write_atomically(directory, arrays_file_name, content)
        _write_atomically(directory, MANIFEST, manifest_text.encode())
        for path in directory.glob(ARRAYS_PATTERN):
            if path.name != arrays_file_name:
                path.unlink(missing_ok=True)


def read_document(read_file: Callable[[str], bytes], source: object) -> Document:
    """Read a gate, verify its checksums, and migrate it to the current format.

    Args:
        read_file: Returns the content of the file with a given name, or raises `FileNotFoundError`.
        source: The gate's location, for error messages.
    """
    while True:
        manifest_content = read_file(MANIFEST)
        manifest = _parse_manifest(manifest_content, source)
        arrays_file_name = _get_arrays_file_name(manifest["arrays_sha256"])
        try:
            content = read_file(arrays_file_name)
            break
        except FileNotFoundError:
            if read_file(MANIFEST) == manifest_content:  # otherwise a concurrent save replaced the gate: retry
                raise
    if hashlib.sha256(content).hexdigest() != manifest["arrays_sha256"]:
        raise _build_corruption_error(source, arrays_file_name)
    return migrate_document(Document(manifest, safetensors.numpy.load(content)), manifest["format_version"])


@contextmanager
def lock_directory(directory: Path) -> Iterator[None]:
    """Block saves to `directory` by other threads and processes. The lock is reentrant, so its holder can save."""
    from filelock import FileLock

    lock_path = directory.resolve() / _LOCK_FILE
    with FileLock(lock_path, is_singleton=True) as lock:
        try:
            yield
        finally:
            # filelock detects that the file it waited for was deleted. On Windows it deletes the file itself.
            if lock.lock_counter == 1:
                with suppress(OSError):
                    lock_path.unlink()


def _write_atomically(directory: Path, file_name: str, content: bytes) -> None:
    """Write through a temporary file with a fixed name, so that a save replaces what an interrupted one left."""
    temporary_path = directory / _TEMPORARY_FILE
    temporary_path.unlink(missing_ok=True)
    with temporary_path.open("xb") as file:
        file.write(content)
        file.flush()
        os.fsync(file.fileno())
    if (directory / MANIFEST).exists():
        shutil.copymode(directory / MANIFEST, temporary_path)
    temporary_path.replace(directory / file_name)


def _parse_manifest(content: bytes, source: object) -> Json:
    """Parse the manifest, and raise `ValueError` if it is corrupt or of a newer format."""
    try:
        manifest = json.loads(content)
        version = manifest["format_version"]
        is_intact = version > FORMAT_VERSION or manifest.pop("sha256") == _compute_manifest_checksum(manifest)
    except ValueError, KeyError, TypeError:
        is_intact = False
    if not is_intact:
        raise _build_corruption_error(source, MANIFEST)
    if version > FORMAT_VERSION:
        raise ValueError(
            f"The gate at {source} has format version {version}, newer than {FORMAT_VERSION}. Upgrade oodsim."
        )
    return manifest


def _build_corruption_error(source: object, file_name: str) -> ValueError:
    return ValueError(
        f"The gate at {source} is damaged: {file_name} does not match its checksum. Copy it again, or fit it again."
    )


def _get_arrays_file_name(checksum: str) -> str:
    return f"gate-{checksum[:16]}.safetensors"


def _compute_manifest_checksum(manifest: Json) -> str:
    return hashlib.sha256(json.dumps(manifest, sort_keys=True).encode()).hexdigest()
