"""Background jobs: each runs in its own thread, reports its progress, and can be cancelled."""

import logging
import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from ood_gate.demo.views import render_error, render_note
from ood_gate.utils.progress import Cancelled, redirect_progress, track_progress

MAX_SAMPLE_JOBS = 8  # each may hold two samples of the maximum size, with their embeddings
_USER_ERRORS = (ValueError, TypeError, OSError, ModuleNotFoundError)

_sample_job_slots = threading.BoundedSemaphore(MAX_SAMPLE_JOBS)


@dataclass(frozen=True)
class JobResult:
    """The HTML that a panel shows, the files to download by suffix, and a `value` for dependent jobs."""

    html: str
    downloads: Mapping[str, Path] = field(default_factory=dict)
    value: object = None


class Job:
    """Runs `function` in a new thread, which starts at once.

    Attributes:
        result: None until `function` has returned, raised or been cancelled.
        stages: The completed and the total steps of each running stage, by its description.

    >>> Job(lambda: JobResult("Done")).wait().html
    'Done'
    """

    def __init__(self, function: Callable[[], JobResult]) -> None:
        self.result: JobResult | None = None
        self.stages: dict[str, tuple[int, int | None]] = {}
        self._is_cancelled = False
        self._thread = threading.Thread(target=self._run, args=[function], daemon=True)
        self._thread.start()

    def cancel(self) -> None:
        """Stop the job at its next progress update."""
        self._is_cancelled = True

    def wait(self) -> JobResult:
        self._thread.join()
        assert self.result
        return self.result

    def _run(self, function: Callable[[], JobResult]) -> None:
        try:
            with redirect_progress(self._record_progress):
                self.result = function()
        except Cancelled:
            self.result = JobResult(render_note("Stopped."))
        except _USER_ERRORS as error:
            self.result = JobResult(render_error(str(error)))
        except Exception:
            logging.getLogger(__name__).exception("A job failed.")
            self.result = JobResult(render_error("The demo failed on this input. The server's log has the details."))

    def _record_progress(self, description: str, completed: int, total: int | None) -> None:
        if self._is_cancelled:
            raise Cancelled
        # Stages nest. One without a total ends when the next one reports.
        running = {name: (steps, end) for name, (steps, end) in self.stages.items() if end and steps < end}
        self.stages = running | {description: (completed, total)}


def report_stage(description: str) -> None:
    """Report the start of a stage whose length is unknown."""
    with track_progress(None, description):
        pass


@contextmanager
def reserve_sample_job() -> Iterator[None]:
    """Hold one of `MAX_SAMPLE_JOBS` slots for work on a user's samples, or raise ValueError if none is free.

    Checking one text needs no slot, so it is never refused.
    """
    if not _sample_job_slots.acquire(blocking=False):
        raise ValueError(f"The demo is working on {MAX_SAMPLE_JOBS} other samples. Try again in a minute.")
    try:
        yield
    finally:
        _sample_job_slots.release()
