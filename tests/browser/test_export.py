"""The exported page, opened from a file with no kernel and no network."""

import numpy as np
import pandas as pd
import pytest
from playwright.sync_api import expect

import xi_widgets as xw
from tests.browser.explorer import ExplorerDriver
from tests.browser.firefox import run_firefox

ODD_NAME = "</script><b>x"
NOTES = "<img src=x>\nSecond line"


@pytest.fixture(scope="module")
def e():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(500, 3)), columns=["first", ODD_NAME, "last"])
    y = pd.Series(np.digitize(X["first"] + rng.normal(size=500), [-1, 1]), name="</title>")
    return xw.explain(X, y, predictions=np.digitize(X["first"], [-1, 1]), k=7)


@pytest.fixture(scope="module")
def path(e, tmp_path_factory):
    e.to_html(path := tmp_path_factory.mktemp("export") / "page.html", title=ODD_NAME, notes=NOTES)
    return path


def test_the_page_works_alone(open_tab, e, path):
    tab = open_tab(theme="dark", width=700)
    tab.page.goto(path.as_uri())
    explorer = ExplorerDriver(tab.page).wait_until_idle(k=7)
    expect(explorer.root).to_have_attribute("data-theme", "dark")
    expect(explorer.root).to_contain_text("It leaves out the Pairs and Attributions tabs")

    for _ in explorer.iterate_tabs():
        assert explorer.find_layout_errors() + explorer.find_accessibility_violations() == []
    explorer.get_by_role("slider", "K").press("End")
    explorer.get_by_role("radio", "Hellinger").check()
    explorer.get_by_role("combobox", "Class").select_option(label="2")
    explorer.get_chart_text("ranking", ODD_NAME).click()

    expect(explorer.wait_until_idle(k=100).profile_title).to_have_text(
        f"{ODD_NAME}: share of </title> = 2"
    )
    scores = e.at(k=100, separation="hellinger", label=2).scores()
    expected = {f"{excess:z.3f}".replace("-", "−") for excess in scores["data_excess"]}
    assert expected <= set(explorer.get_chart_texts("ranking"))
    assert tab.blocked_urls == tab.errors == []


def test_report_opens_on_its_summary_and_prints_every_chart_in_light_colors(open_tab, path):
    page = open_tab(theme="dark", width=370).page
    page.goto(path.as_uri())
    explorer = ExplorerDriver(page).wait_until_idle()
    expect(page).to_have_title(ODD_NAME)
    expect(explorer.root.locator("header")).to_contain_text(NOTES)
    summary = explorer.get_by_role("region", "Summary")
    slider = explorer.get_by_role("slider", "K")
    tops = [each.bounding_box()["y"] for each in (summary, explorer.get_chart("ranking"), slider)]
    assert tops == sorted(tops)
    assert page.evaluate("document.documentElement.scrollWidth") == 370
    summary.get_by_role("button", name="Findings").click()
    expect(explorer.get_panel("findings")).to_be_in_viewport()

    explorer.get_chart("confusion").evaluate("(svg) => window.chartBeforePrinting = svg")
    page.pdf()
    assert page.evaluate("chartBeforePrinting.isConnected")
    page.emulate_media(media="print")
    expect(slider).to_be_hidden()
    expect(explorer.get_chart_text("ranking", "first")).to_have_css("fill", "rgb(29, 35, 43)")


def test_reports_work_in_firefox(playwright, e, path, tmp_path):
    e.by("last").to_html(comparison := tmp_path / "comparison.html", title=ODD_NAME)
    xw.detect_drift({"x": [0, 1] * 50}, {"x": [0] * 100}).to_html(drift := tmp_path / "drift.html")
    root = "document.querySelector('.xi-explorer')"
    with run_firefox(tmp_path, playwright.firefox.executable_path) as firefox:
        firefox.open_file(path)
        firefox.wait_until(f"{root}?.ariaBusy === 'false'")
        text = firefox.evaluate(f"{root}.shadowRoot.querySelector('.xi-frame').textContent")
        assert NOTES in text
        assert "The model beats the baseline" in text
        firefox.evaluate(f"{root}.shadowRoot.querySelectorAll('[type=radio]')[1].click()")
        ranking = f"{root}.shadowRoot.querySelector('[data-chart=ranking] svg').textContent"
        score = e.at(separation="l2").scores().loc["first", "data_excess"]
        firefox.wait_until(f"{ranking}.includes('{score:.3f}')")
        assert firefox.print_to_pdf().startswith(b"%PDF")
        for static_path, expected in (comparison, ODD_NAME), (drift, "1 of 1 features drifted"):
            firefox.open_file(static_path)
            assert expected in firefox.evaluate("document.body.innerText")
            assert firefox.evaluate("document.querySelector('td i').offsetWidth") > 10
        assert firefox.errors == []
