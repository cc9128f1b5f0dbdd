"""Parallel maps on a thread pool. numpy releases the GIL while it sorts and counts."""

import os
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import suppress
from contextvars import Context, ContextVar
from functools import cache
from operator import call
from typing import cast

from xi_widgets.utils import tuning
from xi_widgets.utils.arrays import make_chunk_slices
from xi_widgets.utils.progress import track_progress

_is_worker = ContextVar("is_worker", default=False)


@cache
def _get_pool(process_id: int) -> ThreadPoolExecutor:
    """Return this process's pool: a fork inherits no threads. It fits several callers at once."""
    return ThreadPoolExecutor(4 * tuning.MAX_THREADS, "xi-widgets-worker")


def map_threads[T, R](function: Callable[[T], R], items: Sequence[T], description: str) -> list[R]:
    """Apply `function` to `items` in parallel, and return the results in order.

    Progress is reported under `description`. Nested calls run serially. An exception or an
    interrupt cancels the items that have not started.
    """
    if len(items) <= 1 or _is_worker.get():
        return [function(item) for item in items]
    futures: list[Future[R]] = [Future() for _ in items]
    pending = deque(zip(items, futures, strict=True))

    def run_until(is_done: Callable[[], bool]) -> None:
        _is_worker.set(True)
        with suppress(IndexError):  # No item is pending.
            while not is_done():
                item, future = pending.popleft()
                try:
                    result = function(item)
                except BaseException as error:  # noqa: BLE001 - the caller raises it
                    pending.clear()
                    future.set_exception(error)
                else:
                    future.set_result(result)

    def iter_results() -> Iterator[R]:
        for future in futures:
            # The caller also processes items; a new context confines its worker flag.
            Context().run(run_until, future.done)
            yield future.result()

    thread_count = min(os.process_cpu_count() or 1, tuning.MAX_THREADS, len(items))
    workers: list[Future[None]] = []
    try:
        pool = _get_pool(os.getpid())
        workers += (pool.submit(run_until, lambda: False) for _ in range(thread_count - 1))
        return list(track_progress(iter_results(), len(items), description))
    finally:
        pending.clear()
        wait([worker for worker in workers if not worker.cancel()])


def call_serially[R](function: Callable[[], R]) -> R:
    """Call `function` with every map inside it on this thread, for a caller that is parallel."""
    token = _is_worker.set(True)
    try:
        return function()
    finally:
        _is_worker.reset(token)


def map_items[T, R](
    function: Callable[[T], R], items: Sequence[T], values_per_item: int
) -> list[R]:
    """Apply `function` to `items`, and return the results in order.

    It uses threads only where the items are large enough to gain from them.
    """
    if values_per_item < tuning.MIN_PARALLEL_ITEM_VALUES:
        return [function(item) for item in track_progress(items, len(items), "Counting")]
    return map_threads(function, items, "Counting")


def call_concurrently[A, B](
    first: Callable[[], A], second: Callable[[], B], description: str
) -> tuple[A, B]:
    """Call two functions in parallel, as `map_threads` does, and return both results."""
    return cast("tuple[A, B]", tuple(map_threads(call, [first, second], description)))


def map_chunks[R](
    function: Callable[[slice], R], item_count: int, values_per_item: int = 1
) -> list[R]:
    """Apply `function` to cache-sized slices of `range(item_count)`, in parallel if many."""
    chunks = make_chunk_slices(item_count, values_per_item, tuning.CHUNK_VALUES)
    if len(chunks) < tuning.MIN_PARALLEL_CHUNKS:
        return [function(chunk) for chunk in chunks]
    return map_threads(function, chunks, "Counting")
