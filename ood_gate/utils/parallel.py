"""Use of the CPU cores: a thread-based map, and a limit on BLAS threads that prevents oversubscription."""

import os
import sys
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from typing import TYPE_CHECKING

from ood_gate.utils.fork_safety import ForkSafeLock, delay_fork, register_child_callback

if TYPE_CHECKING:
    from threadpoolctl import LibController


@cache
def get_core_count() -> int:
    """Return `OMP_NUM_THREADS` if it is set, or else the cores that CPU affinity and container limits allow."""
    setting = os.environ.get("OMP_NUM_THREADS", "")
    if setting.isdecimal() and int(setting):
        return int(setting)
    with delay_fork():
        import joblib

    return joblib.cpu_count()


def parallel_map[Item, Result](function: Callable[[Item], Result], items: Sequence[Item]) -> list[Result]:
    """Apply `function`, which should release the GIL, to `items` on one thread per core. Keep their order."""
    if len(items) == 1 or get_core_count() == 1:
        return [function(item) for item in items]
    with ThreadPoolExecutor(get_core_count()) as pool:
        return list(pool.map(function, items))


def limit_blas_threads() -> _BlasThreadLimit:
    """Return a context manager within which BLAS is single-threaded, for the whole process.

    Use it around `parallel_map`, since idle BLAS threads spin and starve our threads, the encoder and the user's model.
    Use it around every matrix decomposition too. That is thousands of small steps, each of which waits for all BLAS
    threads, so it can take 100 times as long while one core is busy.
    """
    return _blas_limit


class _BlasThreadLimit:
    """A reference-counted limit: the first thread to enter sets it, and the last to exit restores the thread counts."""

    def __init__(self) -> None:
        self._lock = ForkSafeLock()
        self._holder_ids: list[int] = []
        self._original_counts: dict[str, tuple[LibController, int]] = {}

    def __enter__(self) -> None:
        with delay_fork(), self._lock:
            for library in _find_blas_libraries("scipy.linalg.lapack" in sys.modules):
                if library.filepath not in self._original_counts:
                    self._original_counts[library.filepath] = library, library.num_threads
                    _set_thread_count(library, 1)
            self._holder_ids.append(threading.get_ident())

    def __exit__(self, *_: object) -> None:
        with delay_fork(), self._lock:
            self._holder_ids.remove(threading.get_ident())
            self._restore_if_unused()

    def drop_other_holders(self) -> None:
        """Release the limit on behalf of the threads that do not exist in a forked child."""
        self._holder_ids = [thread_id for thread_id in self._holder_ids if thread_id == threading.get_ident()]
        self._restore_if_unused()

    def _restore_if_unused(self) -> None:
        while self._original_counts and not self._holder_ids:
            _, (library, count) = self._original_counts.popitem()
            _set_thread_count(library, count)


@cache
def _find_blas_libraries(is_scipy_loaded: bool) -> list[LibController]:
    """Return the loaded BLAS libraries. `is_scipy_loaded` is the cache key, since SciPy loads a BLAS of its own."""
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController().select(user_api="blas").lib_controllers


def _set_thread_count(library: LibController, count: int) -> None:
    library.set_num_threads(count)
    # From version 3.8, threadpoolctl ignores calls by other threads until this one releases control.
    if hasattr(library, "clear_controlling_thread"):
        library.clear_controlling_thread()


_blas_limit = _BlasThreadLimit()
register_child_callback(_blas_limit.drop_other_holders)
