"""Progress reporting for long computations."""

import time
from collections.abc import Callable, Generator, Iterable
from contextlib import contextmanager
from contextvars import ContextVar
from threading import current_thread, main_thread

lazy from tqdm.auto import tqdm

PROGRESS_DELAY_SECONDS = 1.0

type ProgressListener = Callable[[str, int, int], None]

_listener: ContextVar[ProgressListener | None] = ContextVar("progress_listener", default=None)


@contextmanager
def redirect_progress(listener: ProgressListener) -> Generator[None]:
    """Call `listener(description, completed_count, step_count)` in place of a progress bar."""
    token = _listener.set(listener)
    try:
        yield
    finally:
        _listener.reset(token)


def track_progress[T](steps: Iterable[T], step_count: int, description: str) -> Generator[T]:
    """Yield `steps`, and show a progress bar if they take longer than a second."""
    display_time = time.monotonic() + PROGRESS_DELAY_SECONDS
    listener = _listener.get()
    bar = None
    try:
        for completed_count, step in enumerate(steps, start=1):
            yield step
            if completed_count == step_count:
                continue
            if listener:
                listener(description, completed_count, step_count)
            elif time.monotonic() < display_time or current_thread() is not main_thread():
                continue  # Some frontends drop output from background threads.
            elif bar is None:
                bar = tqdm(
                    desc=description,
                    initial=completed_count,
                    total=step_count,
                    leave=False,
                    disable=None,  # No bar unless stderr is a terminal or this is a notebook.
                )
            else:
                bar.update()
    finally:
        if bar is not None:
            bar.close()
