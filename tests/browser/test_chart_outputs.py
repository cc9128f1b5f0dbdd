"""Charts in a browser that has no network, with markup and JavaScript property names as text."""

from playwright.sync_api import expect

from tests.browser.explorer import ExplorerDriver
from tests.charts.chart_factories import ChartInputs

MARKUP = "</script><script>window.executed=1</script>"
NAMES = ["constructor", "__proto__", "toString", "a.b[0]'\"\\"]
SETUP = f"""
import altair as alt, numpy as np, pandas as pd
import xi_widgets as xw

rng = np.random.default_rng(0)
names = {NAMES!r}
X = pd.DataFrame(rng.normal(size=(400, 5)), columns=[*names, {MARKUP!r}])
X["constructor"] = rng.choice(names, 400)
y = X["constructor"].where(X["__proto__"] > -1, "toString").to_numpy()
e = xw.explain(X, y, predictions=y, k=4)
"""


def test_charts_and_results_display_in_a_notebook_offline(open_notebook):
    cells = ["e.chart()", "e.k_curve().chart() & e.pairs().chart()", "e.by('constructor')"]
    notebook = open_notebook(SETUP, *cells)
    for index in range(1, len(cells) + 1):
        image = notebook.get_output(index).locator("img")
        expect(image).to_have_js_property("complete", True)
        assert image.evaluate("(image) => image.naturalWidth") > 300
    assert notebook.evaluate("alt.renderers.active") == "default"
    assert notebook.page.evaluate("window.executed") is None
    assert notebook.blocked_urls == notebook.errors == []


def test_every_explorer_chart_draws_special_names(open_notebook):
    notebook = open_notebook(SETUP, "e")
    console_errors = []
    notebook.page.on("console", lambda m: m.type == "error" and console_errors.append(m.text))
    explorer = ExplorerDriver(notebook.get_output(1)).wait_until_idle()
    texts = {}
    for _ in explorer.iterate_tabs():
        for figure in explorer.root.locator("[data-chart]").all():
            texts[figure.get_attribute("data-chart")] = figure.locator("text").all_text_contents()
    for chart in ["ranking", "distribution", "gaps", "class_matrix", "pair_matrix"]:
        assert set(NAMES) <= set(texts[chart]), chart
    for chart in ["pair_map", "waterfalls"]:
        assert "constructor" in " ".join(texts[chart]), chart
    assert notebook.page.evaluate("window.executed") is None
    assert console_errors == notebook.errors == []


def test_saved_page_shows_markup_as_text(open_tab, tmp_path):
    path = tmp_path / "chart.html"
    chart = ChartInputs(MARKUP).explanation.profile(MARKUP).chart()
    chart.save(path, inline=True, embed_options={"renderer": "svg"})
    tab = open_tab()
    tab.page.goto(path.as_uri())
    expect(tab.page.locator("svg .role-title-text")).to_contain_text(MARKUP)
    assert tab.page.evaluate("window.executed") is None
    assert tab.blocked_urls == tab.errors == []
