"""Locks and `os.fork` hooks that prevent deadlocks in a child forked from a multithreaded process.

A child has only the thread that forked it, so it inherits other threads' locks in the locked state. Our own locks are
reset in the child (`ForkSafeLock`). Those of the import system and of native libraries cannot be, so the fork waits
until no thread is in code that takes them (`delay_fork`).

Importing this module registers the hooks for every `os.fork` in the process.
"""

import os
import sys
import threading
import time
import weakref
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

# filelock's fork hook blocks the Hub downloads that our hook waits for, so ours must run first. Hooks run in reverse
# order of registration.
import filelock  # noqa: F401

_NATIVE_THREAD_TIMEOUT = 1.0  # seconds; a pool's workers need a millisecond, or more on an overloaded machine
_POLL_INTERVAL = 0.001

_locks: weakref.WeakSet[ForkSafeLock] = weakref.WeakSet()
_child_callbacks: list[Callable[[], None]] = []
_fork_lock = threading.RLock()  # held during a fork, so that no thread enters `delay_fork`
_delaying_threads: set[int] = set()
_last_delay_end_time = 0.0


class ForkSafeLock:
    """A `threading.Lock` that is unlocked in a forked child, whichever thread of the parent held it.

    Copying or unpickling it creates a new, unlocked lock.

    >>> with ForkSafeLock():
    ...     pass
    """

    def __init__(self) -> None:
        self._lock = threading.Lock()
        _locks.add(self)

    def __enter__(self) -> None:
        self._lock.acquire()

    def __exit__(self, *_: object) -> None:
        if self._lock.locked():  # it is already unlocked in a child that the holder itself forked
            self._lock.release()

    def __reduce__(self) -> tuple[type[ForkSafeLock], tuple[()]]:
        return ForkSafeLock, ()


@contextmanager
def delay_fork() -> Iterator[None]:
    """Make a fork by another thread wait until this block ends. It is reentrant, and not mutually exclusive.

    Use it around imports and native code. To avoid deadlock, enter it before acquiring a `ForkSafeLock`, and do not
    wait inside it for another thread that enters it.
    """
    global _last_delay_end_time
    thread_id = threading.get_ident()
    if thread_id in _delaying_threads:
        yield
        return
    try:
        with _fork_lock:
            _delaying_threads.add(thread_id)
        yield
    finally:
        _last_delay_end_time = time.monotonic()
        _delaying_threads.discard(thread_id)


def register_child_callback(callback: Callable[[], None]) -> None:
    """Run `callback` in each forked child, after the locks are reset and before torch's threads are limited."""
    _child_callbacks.append(callback)


def _wait_before_fork() -> None:
    _fork_lock.acquire()
    while _delaying_threads - {threading.get_ident()}:
        time.sleep(_POLL_INTERVAL)
    # OpenVINO's workers poll for more work after a job, and hold a oneTBB lock while they do.
    while time.monotonic() < _last_delay_end_time + _NATIVE_THREAD_TIMEOUT and _has_running_native_thread():
        time.sleep(_POLL_INTERVAL)


def _has_running_native_thread() -> bool:
    """Return whether a thread unknown to `threading` is running. This needs Linux, as does a safe fork."""
    python_thread_ids = {str(thread.native_id) for thread in threading.enumerate()}
    for task in Path("/proc/self/task").glob("*"):
        with suppress(OSError):  # the thread has exited
            if task.name not in python_thread_ids and "State:\tR" in (task / "status").read_text():
                return True
    return False


def _reset_child_state() -> None:
    _fork_lock.release()
    for lock in _locks:
        lock._lock = threading.Lock()
    for callback in _child_callbacks:
        callback()
    # torch's OpenMP pool would wait forever for threads that exist only in the parent. `DataLoader` does the same.
    if set_num_threads := getattr(sys.modules.get("torch"), "set_num_threads", None):
        set_num_threads(1)


if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_wait_before_fork, after_in_parent=_fork_lock.release, after_in_child=_reset_child_state)
