"""The explorer's charts in an 800 px window with JupyterLab's file browser open."""

import pytest

from tests.browser.explorer import ExplorerDriver

SETUP = """
import numpy as np, pandas as pd
import xi_widgets as xw

rng = np.random.default_rng(0)
names = [f"concentration of dissolved compound {index}" for index in range(16)]
X = pd.DataFrame(rng.normal(size=(600, 16)), columns=names)
X[names[1]] = rng.choice([f"Upper and Lower Town number {index}" for index in range(4)], 600)
signal = X[names[0]] + (X[names[1]].str[-1] == "0")
logits = np.outer(signal, np.arange(8) - 3.5) - (np.arange(8) - 3.5) ** 2 / 4
probabilities = np.exp(logits) / np.exp(logits).sum(axis=1, keepdims=True)
classes = (logits + rng.gumbel(size=logits.shape)).argmax(axis=1)
"""
CASES = {
    "classification": "xw.explain(X, classes, predictions=probabilities)",
    "regression": "xw.explain(X, signal + X[names[2]], predictions=signal)",
}
MIN_PLOT_PIXELS = 120
MIN_WATERFALL_PIXELS = 80

# Vega binds each SVG element to its scenegraph item, as `__data__`.
GET_PLOT_WIDTHS = """(figures) => figures.map((figure) => [
    figure.dataset.chart, figure.querySelector("g.root > g").__data__.width,
])"""
GET_WATERFALL_STEPS = """(bars) => bars
    .map((bar) => bar.__data__.datum)
    .filter((datum) => datum.start !== datum.end)
    .map((datum) => (datum.x - datum.x2) / (datum.end - datum.start))"""


@pytest.fixture(scope="module")
def notebook(open_module_notebook):
    notebook = open_module_notebook(SETUP, *CASES.values(), width=800)
    notebook.run_command("filebrowser:activate")
    notebook.page.evaluate("jupyterapp.shell.expandLeft()")
    return notebook


@pytest.fixture(params=CASES)
def explorer(notebook, request):
    explorer = ExplorerDriver(
        notebook.get_output(1 + list(CASES).index(request.param))
    ).wait_until_idle()
    assert explorer.root.bounding_box()["width"] < 480
    return explorer


def test_waterfall_steps_run_forwards_at_a_readable_scale(explorer):
    explorer.open_tab("Attributions")
    bars = explorer.get_chart("waterfalls").locator(".mark-rect path")
    pixels_per_range = bars.evaluate_all(GET_WATERFALL_STEPS)
    assert round(min(pixels_per_range)) >= MIN_WATERFALL_PIXELS
    labels = [text for text in explorer.get_chart_texts("waterfalls") if text.startswith("conc")]
    assert labels
    assert all(" = " in label or "number" in label for label in labels)


def test_every_plot_keeps_a_readable_width(explorer):
    faults = []
    for tab in explorer.iterate_tabs():
        widths = explorer.root.locator("[data-chart]").evaluate_all(GET_PLOT_WIDTHS)
        faults += [f"{name}: {width} px" for name, width in widths if width < MIN_PLOT_PIXELS]
        faults += [f"{tab}: {fault}" for fault in explorer.find_layout_errors()]
    assert faults == []
