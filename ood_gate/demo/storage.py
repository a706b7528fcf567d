"""Storage of users' files, in a private temporary directory for each server process."""

import atexit
import os
import shutil
import tempfile
from contextlib import suppress
from functools import cache
from pathlib import Path

from filelock import FileLock

_DIRECTORY_PREFIX = "oodsim-demo-"
_LOCK_FILE_NAME = "in-use.lock"


@cache
def get_served_directory() -> Path:
    """Return the directory for uploads and downloads, which the first call creates.

    It is deleted at exit or, if the process is killed, when the next server starts.
    """
    parent = Path(os.environ.get("GRADIO_TEMP_DIR") or tempfile.gettempdir())
    parent.mkdir(parents=True, exist_ok=True)
    _remove_stale_directories(parent)
    directory = Path(tempfile.mkdtemp(prefix=_DIRECTORY_PREFIX, dir=parent)).resolve()
    lock = FileLock(directory / _LOCK_FILE_NAME, thread_local=False)
    lock.acquire()
    atexit.register(shutil.rmtree, directory, ignore_errors=True)
    atexit.register(lock.release)
    served_directory = directory / "served"
    served_directory.mkdir()
    return served_directory


def create_download_directory() -> Path:
    """Create a directory with an unguessable name, since Gradio serves a file to anyone who knows its path."""
    return Path(tempfile.mkdtemp(prefix=os.urandom(16).hex(), dir=get_served_directory()))


def _remove_stale_directories(parent: Path) -> None:
    """Remove the demo's directories in `parent` whose lock no process holds."""
    for served_directory in parent.glob(f"{_DIRECTORY_PREFIX}*/served"):
        directory = served_directory.parent
        if directory.is_symlink():
            continue
        with suppress(OSError):  # Its server is running, or it belongs to another user.
            with FileLock(directory / _LOCK_FILE_NAME, timeout=0):
                pass
            shutil.rmtree(directory)
