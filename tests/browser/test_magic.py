"""%xi in real JupyterLab."""

import pytest
from playwright.sync_api import expect

from tests.magic.cells import IMPORTS, TYPICAL_NOTEBOOK

DRAWN = ".xi-explorer[aria-busy=false][data-k]"
CELLS = {
    "setup": "\n".join([IMPORTS, *TYPICAL_NOTEBOOK, "%load_ext xi_widgets"]),
    "alone": "%xi",
    "kept": "w = %xi df --target quality -k 20 --separation kuiper --label 7\nw",
    "second model": "linear = LogisticRegression().fit(X_train_scaled, y_train)",
    "asking": "asked = %xi -k 4\nasked",
}


@pytest.fixture(scope="module")
def notebook(open_module_notebook):
    opened = open_module_notebook(*CELLS.values())
    yield opened
    assert opened.blocked_urls == []
    assert opened.errors == []


def get_cell_output(notebook, cell):
    return notebook.get_output(list(CELLS).index(cell))


def get_select(output, role):
    return output.get_by_role("combobox", name=role, exact=True)


def test_explorer_describes_selection_and_reselects_rows(notebook):
    output = get_cell_output(notebook, "alone")
    explorer = output.locator(DRAWN)
    expect(explorer).to_contain_text("Picked X_test, y_test and forest.")
    expect(explorer.locator("svg text", has_text="fixed acidity").first).to_be_visible()
    expect(explorer).to_contain_text("100 × 3")

    get_select(output, "Rows").select_option("X_train")
    expect(explorer).to_contain_text("300 × 3")
    expect(explorer).to_contain_text("These look like training rows")
    expect(get_select(output, "Target")).to_have_value("y_train")

    output.get_by_role("button", name="Copy as code").click()
    expect(output.get_by_text("Copied")).to_be_visible()
    copied = notebook.page.evaluate("navigator.clipboard.readText()")
    assert "xw.explain(X_train, y_train, forest" in copied


def test_options_set_controls_and_command_returns_explorer(notebook):
    explorer = get_cell_output(notebook, "kept").locator(DRAWN)
    expect(explorer).to_have_attribute("data-k", "20")
    assert notebook.evaluate("w.k, w.separation, w.label") == [20, "kuiper", 7]
    notebook.execute("w.k = 5")
    expect(explorer).to_have_attribute("data-k", "5")


def test_ambiguous_model_prompts_and_failed_selection_recovers(notebook):
    output = get_cell_output(notebook, "asking")
    expect(output).to_contain_text("Which model: forest or linear?")

    get_select(output, "Model").select_option("linear")
    expect(output.locator(DRAWN)).to_contain_text("LogisticRegression")
    expect(get_select(output, "Rows")).to_have_value("X_test_scaled")
    assert notebook.evaluate("asked.explanation.k") == 4

    notebook.execute("del X_train")
    get_select(output, "Rows").select_option("X_train")
    expect(output.get_by_role("alert")).to_contain_text("no variable named 'X_train'")
    get_select(output, "Model").select_option("forest")
    expect(output.locator(DRAWN)).to_contain_text("RandomForestClassifier")
    expect(output.get_by_role("alert")).to_have_count(0)
