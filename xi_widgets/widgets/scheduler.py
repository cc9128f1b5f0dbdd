"""Run the explorer's computations on threads, so that they do not block notebook cells.

Some hosts drop messages sent from a worker thread. Workers therefore never send: the page polls
until its job is done, and each intermediate reply carries the job's progress.
"""

from collections import defaultdict
from collections.abc import Callable
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor, wait
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from threading import Event
from typing import Any

from IPython.core.getipython import get_ipython

from xi_widgets.utils.progress import redirect_progress
from xi_widgets.widgets.messages import Progress

# The maximum time for which one poll blocks the kernel.
POLL_TIMEOUT_SECONDS = 0.04
PREFETCH_QUEUE = "prefetch"


# One thread per queue, so that a slow tab never delays the ranking.
_executors_by_queue: dict[str, ThreadPoolExecutor] = defaultdict(
    lambda: ThreadPoolExecutor(1, "xi-widgets")
)


class JobCancelled(BaseException):
    """Raised in a worker to unwind a cancelled job; `except Exception` does not catch it."""


@dataclass(frozen=True)
class Pending:
    """The result of polling an unfinished job. `progress` is None until its first report."""

    progress: Progress | None


class Job[T]:
    """One call of `compute` on the thread of `queue`, cancellable at each progress report."""

    def __init__(self, queue: str, key: object, compute: Callable[[], T]) -> None:
        self.key = key
        self.progress: Progress | None = None
        self._is_prefetch = queue == PREFETCH_QUEUE
        self._is_cancelled = False
        self.future: Future[T] = _executors_by_queue[queue].submit(self._run, compute)

    def cancel(self) -> None:
        """Cancel the job before it starts or, if it is running, at its next progress report."""
        self._is_cancelled = True
        self.future.cancel()

    def _run(self, compute: Callable[[], T]) -> T:
        self._raise_if_cancelled()
        with redirect_progress(self._report_progress):
            return compute()

    def _report_progress(self, description: str, completed: int, total: int) -> None:
        self.progress = {"description": description, "completed": completed, "total": total}
        self._raise_if_cancelled()

    def _raise_if_cancelled(self) -> None:
        """Raise `JobCancelled` if cancelled, or if this is a prefetch and a notebook cell runs."""
        if self._is_cancelled or (self._is_prefetch and get_cell_running_event().is_set()):
            raise JobCancelled


class JobScheduler:
    """The running jobs of one explorer: at most one for each client and queue."""

    def __init__(self) -> None:
        self._jobs: dict[tuple[str, str], Job[Any]] = {}
        get_cell_running_event()

    def poll[T](
        self, client_id: str, queue: str, key: object, compute: Callable[[], T]
    ) -> T | Pending:
        """Return the result of `compute` if it is ready, else the job's progress.

        A `key` that differs from that of the queue's running job cancels and replaces it.
        """
        job: Job[T] | None = self._jobs.pop((client_id, queue), None)
        if job is None or job.key != key:
            if job:
                job.cancel()
            job = Job(queue, key, compute)
        # An interrupt aimed at a notebook cell can be raised here; the poll still needs a reply.
        with suppress(KeyboardInterrupt):
            wait([job.future], POLL_TIMEOUT_SECONDS)
        if not job.future.done():
            self._jobs[client_id, queue] = job
            return Pending(job.progress)
        try:
            return job.future.result()
        except JobCancelled, CancelledError:
            return Pending(None)

    def cancel(self) -> None:
        """Cancel the jobs of all clients and queues."""
        while self._jobs:
            self._jobs.popitem()[1].cancel()


@cache
def get_cell_running_event() -> Event:
    """Return an event that is set while a notebook cell runs.

    JupyterLab delivers the page's requests even then.
    """
    running = Event()
    if shell := get_ipython():
        # A cell that creates the first explorer has already fired pre_run_cell. A widget
        # callback (comm_msg) never fires post_run_cell.
        if getattr(shell, "parent_header", {}).get("msg_type") != "comm_msg":
            running.set()
        shell.events.register("pre_run_cell", lambda _: running.set())
        shell.events.register("post_run_cell", lambda _: running.clear())
    return running


def format_error(error: Exception) -> str:
    """Return the message to show for `error`.

    This package raises ValueError and TypeError with complete messages; others need their type.
    """
    is_complete = isinstance(error, ValueError | TypeError) and str(error)
    return str(error) if is_complete else f"Python raised {type(error).__name__}: {error}"
