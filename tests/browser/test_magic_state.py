"""What a %xi explorer preserves in JupyterLab when its selection or the notebook changes."""

import pytest
from playwright.sync_api import expect

from tests.browser.explorer import ExplorerDriver
from tests.browser.notebooks import Notebook

SETUP = """
import numpy as np, pandas as pd
from sklearn.linear_model import LogisticRegression
from sklearn.tree import DecisionTreeClassifier
%load_ext xi_widgets
rng = np.random.default_rng(0)
df = pd.DataFrame(rng.normal(size=(300, 2)), columns=["signal", "noise"])
X = df.join(pd.get_dummies(rng.choice(["red", "green", "blue"], 300), prefix="color", dtype=int))
y = pd.Series(np.digitize(X["signal"] + rng.normal(size=300), [-1, 1]))
linear = LogisticRegression().fit(X, y)
tree = DecisionTreeClassifier(max_depth=3).fit(X, y)
df["grade"] = y
"""


@pytest.fixture(scope="module")
def notebook(open_module_notebook):
    notebook = open_module_notebook(SETUP, "w = %xi X y linear\nw", run=False)
    yield notebook
    assert notebook.errors == []


@pytest.fixture
def explorer(notebook):
    notebook.run_all()
    return ExplorerDriver(notebook.get_output(1)).wait_until_idle(k=10)


def select_option(explorer, name, label):
    explorer.get_by_role("combobox", name).select_option(label=label)


def test_reopened_notebook_shows_last_selection(open_notebook, jupyter, open_tab):
    notebook = open_notebook(SETUP, "del y\n%xi df --no-model")
    explorer = ExplorerDriver(notebook.get_output(1))
    expect(explorer.root).to_contain_text("Which is the target")
    select_option(explorer, "Target", "column grade")
    explorer.wait_until_idle(k=10)
    select_option(explorer, "Class", "2")
    explorer.root.get_by_role("spinbutton").fill("4")
    explorer.wait_until_idle(k=4).get_chart_text("ranking", "noise").click()
    alt_texts = ("Ranking for grade = 2, K = 4", "Profile of noise")
    for alt_text in alt_texts:
        expect(notebook.page.get_by_alt_text(alt_text)).to_be_attached()
        expect(notebook.page.get_by_alt_text(alt_text)).to_be_hidden()
    notebook.save()
    notebook.shut_down_kernel()

    reopened = Notebook(open_tab(), jupyter, notebook.path)
    for alt_text in alt_texts:
        expect(reopened.page.get_by_alt_text(alt_text)).to_be_visible()
    expect(reopened.get_cell(1)).to_contain_text("Using df and column grade.")
    reopened.shut_down_kernel()


def test_feature_tab_and_groups_survive_model_change(explorer):
    explorer.get_chart_text("ranking", "noise").click()
    explorer.open_tab("Attributions").get_by_role("searchbox", "Search rows").fill("12")
    explorer.get_by_role("button", "Group them").click()
    expect(explorer.get_chart_text("ranking", "color")).to_be_visible()

    select_option(explorer, "Model", "tree")
    expect(explorer.root).to_contain_text("DecisionTreeClassifier")
    expect(explorer.wait_until_idle().get_chart_text("ranking", "color")).to_be_visible()
    expect(explorer.profile_title).to_contain_text("noise")
    expect(explorer.get_by_role("tab", "Attributions")).to_have_attribute("aria-selected", "true")
    expect(explorer.get_by_role("searchbox", "Search rows")).to_have_value("12")

    explorer.open_tab("Data vs model")
    select_option(explorer, "Model", "(none)")
    expect(explorer.get_by_role("tab", "Data vs model")).to_have_count(0)
    expect(explorer.root.get_by_role("tabpanel")).to_have_count(1)
    expect(
        explorer.get_by_role("tablist", "Questions").get_by_role("tab", selected=True)
    ).to_have_count(1)


def test_copied_code_notes_refitted_model(notebook, explorer):
    code = explorer.root.locator("pre")
    explorer.get_by_role("button", "Copy as code").click()
    expect(code).to_contain_text("xw.explain(X, y, linear)")
    expect(code).not_to_contain_text("has changed")

    notebook.execute("linear.fit(X[:40], y[:40])")
    explorer.get_by_role("button", "Copy as code").click()
    expect(code).to_contain_text("# Note: the output of linear for X has changed")


def test_deleted_variable_shows_error_beside_last_charts(notebook, explorer):
    explorer.get_chart_text("ranking", "noise").click()
    expect(explorer.profile_title).to_contain_text("noise")
    notebook.execute("del tree")
    for _ in range(2):
        select_option(explorer, "Model", "tree")
        expect(explorer.root.get_by_role("alert")).to_contain_text("no variable named 'tree'")
        expect(explorer.get_by_role("combobox", "Model")).to_have_value("linear")
    expect(explorer.wait_until_idle().get_chart_text("ranking", "signal")).to_be_visible()
    expect(explorer.profile_title).to_contain_text("noise")


def test_model_list_excludes_imported_functions(notebook, explorer):
    notebook.execute("from sklearn.model_selection import cross_val_predict")
    select_option(explorer, "Model", "tree")
    expect(explorer.root).to_contain_text("DecisionTreeClassifier")
    options = explorer.get_by_role("combobox", "Model").get_by_role("option")
    expect(options).to_have_text(["linear", "tree", "(none)"])
