import io
import os
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from xi_widgets.utils import progress
from xi_widgets.utils.parallel import call_serially, map_threads
from xi_widgets.utils.scratch import cast_to_scratch, get_scratch_array


@pytest.fixture(params=[1, 2, 8], autouse=True)
def core_count(request, monkeypatch):
    monkeypatch.setattr(os, "process_cpu_count", lambda: request.param)
    return request.param


def test_results_keep_their_order_through_nested_calls():
    def compute_products(i):
        time.sleep(i % 3 / 1000)
        return map_threads(lambda j: i * j, range(4), "Inner")

    assert map_threads(compute_products, range(30), "Outer") == [
        [0, i, 2 * i, 3 * i] for i in range(30)
    ]


def test_all_threads_run_concurrently(core_count):
    barrier = threading.Barrier(core_count, timeout=30)
    arrivals = map_threads(lambda _: barrier.wait(), range(core_count), "Meeting")
    assert sorted(arrivals) == list(range(core_count))


@pytest.mark.parametrize("error", [ValueError, IndexError, KeyboardInterrupt])
def test_the_earliest_error_is_raised_and_no_work_outlives_it(error):
    started, finished = [], []

    def run_item(i):
        started.append(i)
        time.sleep(0.02 if i == 3 else 0.001)
        finished.append(i)
        if i >= 3:
            raise error(i)

    with pytest.raises(error, match=r"^3$"):
        map_threads(run_item, range(1000), "Failing")
    assert sorted(started) == sorted(finished)
    assert len(started) < 1000


def test_only_the_outer_call_reports_progress():
    reports = []
    with progress.redirect_progress(lambda *report: reports.append(report)):
        map_threads(
            lambda _: list(progress.track_progress(range(3), 3, "Inner")), range(4), "Outer"
        )
    assert reports == [("Outer", done, 4) for done in (1, 2, 3)]


@pytest.mark.parametrize("is_terminal", [False, True])
def test_progress_bar_is_written_only_to_a_terminal(monkeypatch, is_terminal):
    stream = io.StringIO()
    stream.isatty = lambda: is_terminal
    monkeypatch.setattr(sys, "stderr", stream)
    monkeypatch.setattr(progress, "PROGRESS_DELAY_SECONDS", 0)
    assert list(progress.track_progress(range(3), 3, "Counting")) == [0, 1, 2]
    assert bool(stream.getvalue()) == is_terminal


def test_scratch_buffer_is_reused_within_a_thread_only():
    first = cast_to_scratch(np.arange(8, dtype=np.uint8), np.intp)
    with ThreadPoolExecutor(1) as pool:
        pool.submit(cast_to_scratch, np.zeros(8, dtype=np.uint8), np.intp).result()
    assert first.tolist() == list(range(8))
    assert np.shares_memory(first, get_scratch_array((2, 2), np.float32))


def test_call_serially_keeps_every_map_on_the_calling_thread():
    def get_thread_id(_):
        time.sleep(0.001)
        return threading.get_ident()

    thread_ids = call_serially(lambda: map_threads(get_thread_id, range(20), "Items"))
    assert set(thread_ids) == {threading.get_ident()}
