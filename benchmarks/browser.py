"""A notebook in JupyterLab in Chromium, opened as the browser tests open it."""

import shutil
import sys
import tempfile
from contextlib import contextmanager
from pathlib import Path

from playwright.sync_api import sync_playwright

ROOT = Path(__file__).resolve().parent.parent
sys.path.insert(0, str(ROOT))

from tests.browser.notebooks import Notebook, write_notebook  # noqa: E402
from tests.browser.pages import open_tab  # noqa: E402
from tests.browser.servers import run_jupyter_server  # noqa: E402


@contextmanager
def open_notebook(*cells):
    with (
        tempfile.TemporaryDirectory() as directory,
        run_jupyter_server(Path(directory)) as server,
        sync_playwright() as playwright,
    ):
        chromium = shutil.which("chromium") or shutil.which("chromium-browser")
        tab = open_tab(playwright.chromium.launch(executable_path=chromium))
        yield Notebook(tab, server, write_notebook(server.root, *cells))
