"""Progress reporting: a bar on a terminal or in a notebook, or calls to a listener that can cancel the work."""

import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from dataclasses import dataclass

from ood_gate.utils.fork_safety import delay_fork

ProgressListener = Callable[[str, int, int | None], object]
"""Called with a stage's description, its completed steps, and its total steps or None if that is unknown."""

_listener: ContextVar[ProgressListener | None] = ContextVar("listener", default=None)


class Cancelled(Exception):
    """Raised by a listener to stop the work."""


@dataclass
class Stage:
    """The progress of one stage of work, which goes to `listener` and to `advance_bar` if they are set."""

    description: str
    total: int | None
    listener: ProgressListener | None = None
    advance_bar: Callable[[int], object] | None = None
    completed: int = 0

    def update(self, steps: int = 1) -> None:
        """Report that `steps` more steps are complete."""
        self.completed += steps
        if self.listener:
            self.listener(self.description, self.completed, self.total)
        if self.advance_bar:
            self.advance_bar(steps)


@contextmanager
def redirect_progress(listener: ProgressListener) -> Iterator[None]:
    """Send the progress of the current thread or asyncio task to `listener`, and draw no bar.

    It is called when a stage starts and after each update. An exception that it raises, such as `Cancelled`, stops the
    work and propagates to the caller.

    >>> with redirect_progress(print), track_progress(3, "Counting") as stage:
    ...     stage.update(2)
    Counting 0 3
    Counting 2 3
    """
    token = _listener.set(listener)
    try:
        yield
    finally:
        _listener.reset(token)


@contextmanager
def track_progress(total: int | None, description: str, unit: str = " rows") -> Iterator[Stage]:
    """Start a stage of `total` steps. If standard error is interactive, a bar appears there after two seconds."""
    stage = Stage(description, total, _listener.get())
    with ExitStack() as stack:
        if stage.listener is None and is_stderr_interactive():
            with delay_fork():
                from tqdm import tqdm

                bar = tqdm(total=total, desc=description, unit=unit, delay=2, mininterval=0.5, leave=False)
            stage.advance_bar = stack.enter_context(bar).update
        stage.update(0)
        yield stage


@contextmanager
def track_substage(stage: Stage, steps: int) -> Iterator[None]:
    """Count the block as `steps` steps of `stage`. A stage nested in the block advances `stage` proportionally."""
    start = stage.completed

    def advance_parent(description: str, completed: int, total: int | None) -> None:
        stage.update(max(0, start + steps * completed // (total or completed + 1) - stage.completed))

    with redirect_progress(advance_parent):
        yield
    stage.update(start + steps - stage.completed)


def is_stderr_interactive() -> bool:
    """Return whether standard error is a terminal or a notebook cell, as opposed to a file or a pipe."""
    if sys.stderr is None or getattr(sys.stderr, "closed", False):
        return False
    # Jupyter, Colab and VS Code all replace the stream with one from ipykernel.
    is_notebook = type(sys.stderr).__module__.startswith(("ipykernel", "marimo"))
    return is_notebook or (hasattr(sys.stderr, "isatty") and sys.stderr.isatty())
