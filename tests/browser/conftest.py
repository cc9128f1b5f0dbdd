import shutil
from contextlib import ExitStack
from functools import partial

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.browser import pages
from tests.browser.notebooks import Notebook, write_notebook
from tests.browser.servers import run_jupyter_server

expect.set_options(timeout=pages.TIMEOUT_MS)


# Playwright keeps an event loop running, which must be gone before nbval and Dask start theirs.
@pytest.fixture(scope="package")
def playwright():
    with sync_playwright() as instance:
        yield instance


@pytest.fixture(scope="package")
def browser(playwright):
    path = shutil.which("chromium") or shutil.which("chromium-browser")
    return playwright.chromium.launch(executable_path=path)


@pytest.fixture(scope="package")
def jupyter(tmp_path_factory):
    with run_jupyter_server(tmp_path_factory.mktemp("jupyter")) as server:
        yield server


@pytest.fixture
def open_tab(browser):
    """`open_tab(theme="light", width=1400, height=1000)`: a blank page with no network access."""
    with ExitStack() as cleanup:
        yield partial(_open_tab, cleanup, browser)


@pytest.fixture
def open_notebook(browser, jupyter):
    """`open_notebook(*cell_sources, app="lab", run=True, **open_tab's options)`: a Notebook."""
    with ExitStack() as cleanup:
        yield partial(_open_notebook, cleanup, browser, jupyter)


@pytest.fixture(scope="module")
def open_module_notebook(browser, jupyter):
    """Like `open_notebook`, for a notebook that a module's tests share."""
    with ExitStack() as cleanup:
        yield partial(_open_notebook, cleanup, browser, jupyter)


def _open_tab(cleanup, browser, **tab_options):
    tab = pages.open_tab(browser, **tab_options)
    cleanup.callback(tab.page.context.close)
    return tab


def _open_notebook(cleanup, browser, jupyter, *sources, app="lab", run=True, **tab_options):
    tab = _open_tab(cleanup, browser, **tab_options)
    notebook = Notebook(tab, jupyter, write_notebook(jupyter.root, *sources), app)
    cleanup.callback(notebook.shut_down_kernel)
    if run:
        notebook.run_all()
    return notebook
