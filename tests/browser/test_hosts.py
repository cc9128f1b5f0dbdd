"""The explorer outside JupyterLab, and a saved notebook without its kernel."""

import shutil
import subprocess
import sys
import tarfile
from pathlib import Path

import anywidget
import psutil
import pytest
from playwright.sync_api import expect

from tests.browser.explorer import ExplorerDriver
from tests.browser.notebooks import Notebook, write_notebook
from tests.browser.servers import HOST, build_isolated_environment, find_free_port, run_server

SETUP = """
import numpy as np, pandas as pd, xi_widgets as xw
table = pd.DataFrame(np.random.default_rng(0).normal(size=(500, 2)), columns=["signal", "noise"])
e = xw.explain(table, table["signal"].to_numpy() > 0)
"""
SHOW = ("e", "e.at(k=3).widget()")
RERUN_MESSAGE = "run this cell again"

# URL pattern: the npm package and the file in it that nbconvert's HTML loads from a CDN.
CDN_FILES = {
    "**/require.min.js": ("requirejs@2.3.8", "require.js"),
    "**/embed-amd.js": ("@jupyter-widgets/html-manager@1.0.15", "dist/embed-amd.js"),
}

MARIMO_APP = """
import marimo
app = marimo.App(width="full")

@app.cell
def _():
{setup}
    return (e,)

@app.cell
def _(e):
    e
    return

@app.cell
def _(e):
    e.at(k=3).widget()
    return
"""


def assert_two_live_explorers(page):
    first, second = (page.locator(".xi-explorer").nth(index) for index in range(2))
    for explorer, k in ((first, "10"), (second, "3")):
        expect(explorer).to_have_attribute("data-k", k)
        expect(explorer.locator("svg text", has_text="signal").first).to_be_visible()
    # k=7 is not a slider preset, so it is never prefetched and needs the kernel.
    box = first.get_by_role("spinbutton")
    box.fill("7")
    box.press("Enter")
    expect(first).to_have_attribute("data-k", "7")
    expect(first).to_have_attribute("aria-busy", "false")
    expect(second).to_have_attribute("data-k", "3")
    expect(get_pictures(page)).to_have_count(0)


def get_pictures(page):
    return page.get_by_alt_text("Features ranked by").filter(visible=True)


def assert_two_pictures(page):
    expect(get_pictures(page)).to_have_count(2)
    for picture in get_pictures(page).all():
        assert picture.bounding_box()["width"] > 200


def test_notebook_7(open_notebook):
    notebook = open_notebook(SETUP, *SHOW, app="notebook")
    assert_two_live_explorers(notebook.page)
    assert notebook.blocked_urls == []


@pytest.mark.parametrize("app", ["lab", "notebook"])
def test_keys_are_not_shortcuts_and_a_kernel_restart_is_reported(open_notebook, app):
    notebook = open_notebook(SETUP, "e", app=app)
    explorer = ExplorerDriver(notebook.get_output(1)).wait_until_idle(k=10)
    notebook.errors.clear()  # Notebook 7 raises an error of its own while it starts.
    cell_count = notebook.page.locator(".jp-Cell").count()
    search_box = explorer.get_by_role("searchbox", "Search features")
    search_box.click()
    notebook.page.keyboard.type("abddxm")
    expect(search_box).to_have_value("abddxm")
    search_box.fill("")
    explorer.get_by_role("slider", "K").press("ArrowUp")
    explorer.wait_until_idle(k=12).get_chart_text("ranking", "signal").click()
    notebook.page.keyboard.press("ArrowDown")
    expect(explorer.profile_title).to_contain_text("noise")
    expect(notebook.page.locator(".jp-Cell")).to_have_count(cell_count)

    notebook.page.evaluate("jupyterapp.shell.currentWidget.sessionContext.restartKernel()")
    explorer.get_by_role("spinbutton", "Number of cells").fill("7")
    expect(explorer.root.get_by_role("alert")).to_contain_text("has no kernel")
    expect(explorer.get_panel("ranking")).to_contain_text("Not available without a kernel")
    expect(explorer.wait_until_idle(k=12).root).not_to_contain_text("Waiting")
    notebook.run_all()
    expect(explorer.wait_until_idle(k=10).root).not_to_contain_text(RERUN_MESSAGE)
    assert notebook.errors == []


def test_explorer_resumes_when_an_unresponsive_kernel_replies(open_notebook):
    notebook = open_notebook(SETUP, "e")
    explorer = ExplorerDriver(notebook.get_output(1)).wait_until_idle(k=10)
    # Equivalent to a notebook cell that holds the GIL.
    kernel_process = psutil.Process(notebook.evaluate("__import__('os').getpid()"))
    kernel_process.suspend()
    try:
        explorer.get_by_role("spinbutton", "Number of cells").fill("7")
        expect(explorer.root.get_by_role("alert")).to_contain_text("If it is busy")
    finally:
        kernel_process.resume()
    expect(explorer.wait_until_idle(k=7).root.get_by_role("alert")).to_have_count(0)


def mock_cdn(page, download_directory):
    """Serve the widget manager from npm tarballs; installing it would add 120 MB to every build."""
    scripts = {
        "https://*/npm/anywidget*/**": (
            Path(anywidget.__file__).parent / "nbextension/index.js"
        ).read_bytes()
    }
    for pattern, (package, file_name) in CDN_FILES.items():
        command = [shutil.which("npm"), "pack", "--silent", "--prefer-offline", package]
        tarball = subprocess.check_output(command, cwd=download_directory, text=True).strip()
        with tarfile.open(download_directory / tarball) as archive:
            scripts[pattern] = archive.extractfile(f"package/{file_name}").read()
    for pattern, body in scripts.items():
        page.route(
            pattern,
            lambda route, _, body=body: route.fulfill(body=body, content_type="text/javascript"),
        )


def test_nbconvert_output_with_a_network_does_not_wait_for_a_kernel(open_tab, tmp_path):
    path = write_notebook(tmp_path, SETUP, "e", "w = e.widget()\nw", "w.k = 3")
    command = ["nbconvert", "--to=html", "--execute", path]
    subprocess.run(
        [sys.executable, "-m", *command], env=build_isolated_environment(tmp_path), check=True
    )
    page = open_tab().page
    mock_cdn(page, tmp_path)
    page.goto(path.with_suffix(".html").as_uri())
    for index in range(2):
        root = page.locator(".xi-explorer").nth(index)
        expect(root.get_by_role("alert")).to_contain_text("has no kernel")
        expect(root).to_have_attribute("aria-busy", "false")
        expect(root).not_to_contain_text("Waiting")
    expect(page.locator("[data-chart=ranking]")).to_contain_text("signal")
    # The saved state has no response for k=3, so the second explorer keeps its picture.
    expect(get_pictures(page)).to_have_count(1)


def test_voila(jupyter, open_tab):
    tab = open_tab()
    path = write_notebook(jupyter.root, SETUP, *SHOW)
    tab.page.goto(jupyter.build_url(f"voila/render/{path.name}"))
    assert_two_live_explorers(tab.page)


def test_marimo(open_tab, tmp_path):
    (tmp_path / "app.py").write_text(MARIMO_APP.format(setup=SETUP.replace("\n", "\n    ")))
    port, tab = find_free_port(), open_tab()
    command = ["marimo", "run", "app.py", "--headless", f"--host={HOST}", f"--port={port}"]
    with run_server(command, tmp_path, port):
        tab.page.goto(f"http://{HOST}:{port}")
        assert_two_live_explorers(tab.page)
    assert tab.errors == []


@pytest.fixture(scope="module")
def saved(open_module_notebook):
    """A notebook that was run in JupyterLab and saved, and whose kernel is gone."""
    notebook = open_module_notebook(SETUP, *SHOW)
    expect(notebook.page.locator(".xi-explorer[aria-busy=false]")).to_have_count(2)
    notebook.save()
    notebook.shut_down_kernel()
    return notebook.path


def test_a_reopened_notebook_shows_pictures(saved, jupyter, open_tab):
    reopened = Notebook(open_tab(), jupyter, saved)
    assert_two_pictures(reopened.page)
    reopened.shut_down_kernel()


def test_a_saved_notebook_is_small(saved):
    assert saved.stat().st_size < 100_000


@pytest.mark.parametrize("options", [[], ["--execute"]], ids=["as saved", "executed"])
def test_nbconvert_shows_pictures(saved, options, open_tab, tmp_path):
    command = ["nbconvert", "--to=html", f"--output-dir={tmp_path}", *options, saved]
    subprocess.run(
        [sys.executable, "-m", *command], env=build_isolated_environment(tmp_path), check=True
    )
    page = open_tab().page
    page.goto((tmp_path / saved.name).with_suffix(".html").as_uri())
    assert_two_pictures(page)
