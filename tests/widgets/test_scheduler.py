from threading import Event

import pytest

from tests.widgets.client import poll_until
from xi_widgets.utils import progress
from xi_widgets.widgets.scheduler import (
    PREFETCH_QUEUE,
    JobScheduler,
    Pending,
    get_cell_running_event,
)


@pytest.fixture
def scheduler():
    scheduler = JobScheduler()
    yield scheduler
    scheduler.cancel()
    get_cell_running_event().clear()


def make_infinite_job(finished):
    def run_until_cancelled():
        try:
            for _ in progress.track_progress(iter(int, 1), 10**9, "Spinning"):
                finished.wait(0.001)
        finally:
            finished.set()

    return run_until_cancelled


def poll_job(
    scheduler, queue, key, compute, predicate=lambda result: not isinstance(result, Pending)
):
    return poll_until(lambda: scheduler.poll("page", queue, key, compute), predicate)


def test_long_job_reports_progress_and_does_not_block_other_queues(scheduler):
    result = poll_job(
        scheduler, "tab", 1, make_infinite_job(Event()), lambda result: result.progress
    )
    assert result.progress["description"] == "Spinning"
    assert poll_job(scheduler, "main", 1, lambda: {"done": 1}) == {"done": 1}


def test_new_job_key_cancels_the_previous_job(scheduler):
    poll_job(
        scheduler, "tab", 1, make_infinite_job(finished := Event()), lambda result: result.progress
    )
    assert poll_job(scheduler, "tab", 2, lambda: {"done": 2}) == {"done": 2}
    assert finished.is_set()


def test_prefetch_job_is_cancelled_while_notebook_cell_runs(scheduler):
    poll_job(
        scheduler,
        PREFETCH_QUEUE,
        1,
        make_infinite_job(finished := Event()),
        lambda result: result.progress,
    )
    get_cell_running_event().set()
    assert finished.wait(60)
    calls = []
    scheduler.poll("page", PREFETCH_QUEUE, 2, lambda: calls.append(1))
    assert not calls
    get_cell_running_event().clear()
    assert poll_job(scheduler, PREFETCH_QUEUE, 2, lambda: {"done": 2}) == {"done": 2}


def test_poll_until_times_out():
    with pytest.raises(TimeoutError):
        poll_until(lambda: False, bool, timeout=0)
