"""Settings for every test: unit, doctest, notebook and browser."""

import os
from pathlib import Path

import pytest

os.environ.setdefault("XI_WIDGETS_DATA", str(Path(__file__).parent.parent / "shared" / "data"))
os.environ.setdefault("XI_WIDGETS_QUICK", "1")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    report = yield
    return _refuse_skip_in_ci(report)


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report():
    report = yield
    return _refuse_skip_in_ci(report)


def _refuse_skip_in_ci(report):
    if report.skipped and os.environ.get("CI"):
        report.outcome = "failed"
        report.longrepr = f"CI allows no skipped test: {report.longrepr}"
    return report
