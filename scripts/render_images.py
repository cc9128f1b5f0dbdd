"""Run the guide's code in JupyterLab, and save the manual's screenshots to docs/images.

Usage, after scripts/test has set up the environment:

    .venv/bin/python -m scripts.render_images [PAGE ...]

A PAGE is the stem of a file in docs/guide; the default is all. The data sets are loaded as in
notebooks/datasets.py.
"""

import io
import re
import shutil
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from PIL import Image
from playwright.sync_api import expect, sync_playwright

from tests.browser.explorer import ExplorerDriver
from tests.browser.notebooks import Notebook, write_notebook
from tests.browser.pages import TIMEOUT_MS, open_tab
from tests.browser.servers import REPOSITORY_ROOT, run_jupyter_server

DOCS_DIRECTORY = REPOSITORY_ROOT / "docs"
# The viewport is tall enough that JupyterLab's scroll container clips no output.
VIEWPORT = {"width": 1200, "height": 3000}
REPORT_VIEWPORT = {"width": 1000, "height": 760}
# By page: the file stem of its screenshot, and the explorer's tab to show (None for a chart).
SCREENSHOTS = {
    "review": ("performance", "Performance"),
    "leaks": ("leaks", "Findings"),
    "fairness": ("fairness", None),
    "drift": ("drift", "Drift"),
    "features": ("selection", "Selection"),
    "row": ("attributions", "Attributions"),
}


def read_code_blocks(page_name):
    text = (DOCS_DIRECTORY / "guide" / f"{page_name}.md").read_text(encoding="utf-8")
    return re.findall(r"^```python\n(.*?)^```", text, flags=re.DOTALL | re.MULTILINE)


def save_image(stem, screenshot):
    """Save PNG bytes with a 256-colour palette, which reduces the file size."""
    image = Image.open(io.BytesIO(screenshot)).convert("RGB")
    image = image.quantize(method=Image.Quantize.MAXCOVERAGE, kmeans=1)
    image.save(DOCS_DIRECTORY / "images" / f"{stem}.png", optimize=True)


def capture_overview(explorer):
    """Return a screenshot of the explorer down to its first row of tabs."""
    frame = explorer.root.bounding_box()
    subtabs = explorer.root.locator(".xi-subtab-bar").bounding_box()
    return explorer.page.screenshot(clip=frame | {"height": subtabs["y"] - frame["y"]})


def capture_report(browser, path):
    page = open_tab(browser, **REPORT_VIEWPORT).page
    page.goto(path.as_uri())
    ExplorerDriver(page).wait_until_idle()
    return page.screenshot()


def render_page(browser, server, page_name):
    """Run all of a page's code blocks, and take screenshots of the first one's output."""
    stem, tab_name = SCREENSHOTS[page_name]
    blocks = read_code_blocks(page_name)
    notebook = Notebook(open_tab(browser, **VIEWPORT), server, write_notebook(server.root, *blocks))
    notebook.run_all()
    notebook.get_cell(0).scroll_into_view_if_needed()
    output = notebook.get_output(0)
    if tab_name is None:
        save_image(stem, output.locator("img").screenshot())
    else:
        explorer = ExplorerDriver(output).wait_until_idle().open_tab(tab_name)
        panel = explorer.root.get_by_role("tabpanel", name=tab_name)
        if page_name == "drift":
            panel.get_by_text("target", exact=True).click()
        explorer.wait_until_idle().page.mouse.move(0, 0)
        save_image(stem, panel.screenshot())
        if page_name == "review":
            save_image("explorer", capture_overview(explorer))
            save_image("report", capture_report(browser, server.root / "review.html"))
    notebook.shut_down_kernel()
    notebook.page.context.close()


def main():
    expect.set_options(timeout=TIMEOUT_MS)
    with (
        TemporaryDirectory() as home,
        run_jupyter_server(Path(home)) as server,
        sync_playwright() as playwright,
    ):
        shutil.copy(REPOSITORY_ROOT / "notebooks" / "datasets.py", server.root)
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        for page_name in sys.argv[1:] or SCREENSHOTS:
            render_page(browser, server, page_name)


if __name__ == "__main__":
    main()
