"""The Performance and Models tabs in real JupyterLab."""

import pytest
from playwright.sync_api import expect

from tests.browser.explorer import ExplorerDriver

SETUP = """
    import numpy as np
    import pandas as pd
    from sklearn.linear_model import LogisticRegression
    from sklearn.tree import DecisionTreeClassifier
    %load_ext xi_widgets

    class CountingTree(DecisionTreeClassifier):
        call_count = 0

        def predict_proba(self, X):
            CountingTree.call_count += 1
            return super().predict_proba(X)

    rng = np.random.default_rng(0)
    X = pd.DataFrame({"age": rng.integers(18, 80, 4000), "usage": rng.normal(size=4000)})
    logits = np.where(X["age"] > 70, -3, 3) * X["usage"]
    y = pd.Series(rng.logistic(size=4000) < logits, name="churn").astype(int)
    X_train, X_test, y_train, y_test = X[:2000], X[2000:], y[:2000], y[2000:]
    linear = LogisticRegression().fit(X_train, y_train)
    tree = CountingTree(max_depth=3, random_state=0).fit(X_train, y_train)
"""


@pytest.fixture(scope="module")
def notebook(open_module_notebook):
    opened = open_module_notebook(SETUP, "w = %xi linear\nw")
    yield opened
    assert opened.blocked_urls == opened.errors == []


@pytest.fixture
def explorer(notebook):
    return ExplorerDriver(notebook.get_output(1)).wait_until_idle().open_tab("Performance")


def test_tab_shows_every_section_without_layout_errors(notebook, explorer):
    accuracy = notebook.evaluate("w.explanation.compute_metrics().loc['accuracy', 'value']")
    expect(explorer.get_panel("performance").get_by_role("row").nth(1)).to_contain_text(
        f"{accuracy:.3f}"
    )
    for chart in ("cell_metric", "confusion", "calibration"):
        expect(explorer.get_chart(chart)).to_be_visible()
    assert explorer.find_layout_errors() + explorer.find_accessibility_violations() == []


def test_threshold_slider_updates_matrix_and_metrics(notebook, explorer):
    slider = explorer.get_by_role("slider", "Threshold")
    slider.press("ArrowLeft")
    expect(explorer.get_panel("performance")).to_contain_text("Metrics, at threshold 0.45")
    expected = notebook.evaluate(
        "int(((linear.predict_proba(X_test)[:, 1] >= 0.45) & (y_test == 0)).sum())"
    )
    assert str(expected) in explorer.get_chart_texts("confusion")
    slider.press("ArrowRight")
    expect(explorer.get_panel("performance").locator("strong")).to_have_text("Metrics")


def test_slice_click_shows_profile_rows_and_mask(notebook, explorer):
    rule, row_count = notebook.evaluate(
        "w.explanation.find_slices().table.loc[0, ['rule', 'row_count']].tolist()"
    )
    explorer.get_panel("slices").get_by_role("button").first.click()
    expect(explorer.profile_title).to_have_text(f"{rule}: share of churn = 1")
    expect(explorer.open_tab("Attributions").get_panel("rows")).to_contain_text(
        f"{row_count} rows where {rule}"
    )
    explorer.get_by_role("button", "Copy as code").click()
    notebook.execute(explorer.root.locator(".xi-code pre").text_content())
    assert notebook.evaluate("int(mask.sum())") == int(row_count)

    explorer.get_chart_text("ranking", "age").click()
    expect(explorer.profile_title).to_have_text("age: share of churn = 1")
    expect(explorer.get_by_role("button", "Clear slice")).to_have_count(0)


def test_other_model_runs_only_after_comparison_is_accepted(notebook, explorer):
    expect(explorer.root).to_contain_text("2 fitted models predict this target: linear, tree.")
    assert notebook.evaluate("CountingTree.call_count") == 0
    explorer.get_by_role("button", "Compare models").click()
    expect(explorer.get_by_role("tab", "Models")).to_have_attribute("aria-selected", "true")
    expect(explorer.get_panel("models").get_by_role("row").nth(1)).to_contain_text("better +")
    expect(explorer.get_panel("model_slices").get_by_role("listitem").first).to_contain_text("age")
    assert explorer.find_layout_errors() + explorer.find_accessibility_violations() == []

    explorer.get_by_role("button", "Copy as code").click()
    notebook.execute(explorer.root.locator(".xi-code pre").text_content())
    assert notebook.evaluate("compared_slices.table.loc[0, 'winner']") == "tree"
