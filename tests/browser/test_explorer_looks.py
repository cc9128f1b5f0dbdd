"""Every view of awkward data, narrow and wide, light and dark."""

import pytest
from playwright.sync_api import expect

from tests.browser.explorer import ExplorerDriver

DATA = """
import numpy as np, pandas as pd
import xi_widgets as xw

rng = np.random.default_rng(0)
n = 600
long = "a feature with a name that goes on and on, number {}"
X = pd.DataFrame(rng.normal(size=(n, 5000)), columns=map(long.format, range(5000)))
signal = X.iloc[:, 0]
kinds = np.array([f"a rather long name for class {c}" for c in range(50)])
kind = kinds[(signal.rank() - 1).astype(int) * 50 // n]
houses = pd.DataFrame({
    long.format(0): signal,
    "town": rng.choice([f"Upper and Lower Town {t}" for t in range(30)], n),
    "built": pd.Timestamp("1990") + pd.to_timedelta(rng.integers(0, 9000, n), "D"),
})
images = rng.integers(0, 255, size=(n, 6, 8, 3))
"""
CASES = {
    "50 classes": "xw.explain(X.iloc[:, :25], kind, predictions=np.roll(kind, 1))",
    "5,000 features": "xw.explain(X, signal > 0, predictions=1 / (1 + np.exp(-signal)))",
    "1 feature": "xw.explain(X.iloc[:, :1], signal > 0)",
    "regression": "xw.explain(houses, 1e5 * (signal + X.iloc[:, 1]), predictions=1e5 * signal)",
    "images": "xw.explain(images, images[:, 2, 5, 1] // 90, predictions=images[:, 1, 1, 0] // 90)",
}


@pytest.fixture(scope="module")
def notebook(open_module_notebook):
    return open_module_notebook(DATA, "case()", run=False)


def show_case(notebook, case):
    notebook.execute(f"case = lambda: {CASES[case]}")
    if not notebook.evaluate("'X' in dir()"):
        notebook.run_cell(0)
    notebook.run_cell(1)
    return ExplorerDriver(notebook.get_output(1)).wait_until_idle()


@pytest.mark.parametrize("case", CASES)
def test_nothing_is_clipped_or_overlaps_and_axe_finds_nothing_serious(notebook, case):
    explorer = show_case(notebook, case)
    errors = []
    for width, theme in [(1400, "light"), (700, "dark")]:
        notebook.page.emulate_media(color_scheme=theme)
        notebook.page.set_viewport_size({"width": width, "height": 1000})
        expect(explorer.root).to_have_attribute("data-theme", theme)
        for tab in explorer.iterate_tabs():
            tab_errors = explorer.find_layout_errors()
            if case == "50 classes":
                tab_errors += explorer.find_accessibility_violations()
            errors += [f"{width} px, {tab}: {error}" for error in tab_errors]
    explorer.get_by_role("slider", "K").fill("15")
    assert errors + explorer.wait_until_idle(k=100).find_layout_errors() == []
    assert notebook.errors == []


def test_a_click_on_a_pixel_shows_its_profile(notebook):
    explorer = show_case(notebook, "images")
    name = notebook.evaluate(f"{CASES['images']}.scores().index[0]")
    expect(explorer.profile_title).to_contain_text(name)
    explorer.get_by_role("figure", "Heat maps").first.press("ArrowUp")
    expect(explorer.profile_title).not_to_contain_text(name)
    image = explorer.get_chart("heat_maps").locator("image").first
    box = image.bounding_box()
    image.click(position={"x": box["width"] * 5.5 / 8, "y": box["height"] * 2.5 / 6})
    expect(explorer.profile_title).to_contain_text(name)


def test_tooltip_at_the_bottom_of_the_window_is_fully_visible(notebook):
    notebook.page.set_viewport_size({"width": 1400, "height": 500})
    explorer = show_case(notebook, "regression")
    legend_entry = explorer.get_by_role("button", "chance")
    legend_entry.evaluate("(element) => element.scrollIntoView({block: 'end'})")
    legend_entry.hover()
    tooltip = explorer.root.get_by_role("tooltip")
    expect(tooltip).to_be_in_viewport(ratio=0.99)
    assert tooltip.bounding_box()["y"] < legend_entry.bounding_box()["y"]
