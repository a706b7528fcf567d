"""Dynamic batching: small concurrent requests run as one batch, which is much cheaper than running each alone."""

import threading
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from ood_gate.utils.fork_safety import delay_fork


@dataclass(eq=False)
class _Job[Item]:
    items: list[Item]
    result: np.ndarray | None = None


class DynamicBatcher[Item]:
    """Calls `batch_function`, which returns one row for each item, on the items of all waiting threads.

    It has no timer and no thread of its own. While fewer than `max_concurrency` batches are running, a caller starts
    immediately, and runs the pending jobs of the other threads with its own.
    """

    def __init__(self, batch_function: Callable[[list[Item]], np.ndarray], max_concurrency: int) -> None:
        self._batch_function = batch_function
        self._free_slots = max_concurrency
        self._pending_jobs: list[_Job[Item]] = []
        self._condition = threading.Condition()

    def process_items(self, items: list[Item]) -> np.ndarray:
        """Return the rows for `items`, once this thread or another has computed them."""
        job = _Job(items)
        with delay_fork():  # A child process must not inherit an occupied slot.
            with self._condition:
                self._pending_jobs.append(job)
                self._condition.wait_for(
                    lambda: job.result is not None or (self._free_slots and job in self._pending_jobs)
                )
                if job.result is not None:
                    return job.result
                jobs, self._pending_jobs = self._pending_jobs, []
                self._free_slots -= 1
            try:
                self._run_jobs(jobs)
            finally:
                with self._condition:
                    # After an error or an interrupt, requeue the jobs of the other threads.
                    self._pending_jobs += [other for other in jobs if other.result is None and other is not job]
                    self._free_slots += 1
                    self._condition.notify_all()
        assert job.result is not None
        return job.result

    def _run_jobs(self, jobs: list[_Job[Item]]) -> None:
        rows = self._batch_function([item for job in jobs for item in job.items])
        start = 0
        for job in jobs:
            job.result = rows[start : start + len(job.items)]
            start += len(job.items)
