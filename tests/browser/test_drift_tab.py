"""The Drift tab in real JupyterLab."""

from playwright.sync_api import expect

from tests.browser.explorer import ExplorerDriver
from tests.magic.cells import FOREST, IMPORTS, SPLIT, TABLE


def test_click_shows_both_distributions(open_notebook):
    setup = [IMPORTS, TABLE, SPLIT, FOREST, "X_test['sugar'] += 2", "%load_ext xi_widgets"]
    notebook = open_notebook("\n".join(setup), "%xi X_test y_test forest")
    explorer = ExplorerDriver(notebook.get_output(1)).wait_until_idle(k=10)
    expect(explorer.root).to_contain_text("Drift is measured from X_train and y_train")
    explorer.open_tab("Drift")
    distributions = explorer.get_chart("distributions")

    explorer.get_panel("drift").get_by_role("button", name="target").click()
    expect(distributions).to_contain_text("target")
    explorer.get_chart_text("shifts", "sugar").click()
    expect(distributions).to_contain_text("sugar")
    expect(explorer.profile_title).to_contain_text("sugar")
    assert explorer.find_layout_errors() + explorer.find_accessibility_violations() == []
    assert notebook.errors == notebook.blocked_urls == []
