"""The header's select for the dependence between rows, in real JupyterLab."""

from playwright.sync_api import expect

from tests.browser.explorer import ExplorerDriver

SETUP = """
import numpy as np, pandas as pd, xi_widgets as xw
rng = np.random.default_rng(0)
customer = np.repeat(np.arange(200), 10)
orders = pd.DataFrame(rng.normal(size=(200, 6))[customer]).add_prefix("noise")
orders["customer"] = customer
orders["returned"] = 2 * rng.normal(size=200)[customer] > rng.normal(size=2000)
w = xw.explain(orders, "returned").widget()
w
"""
COUNT_DISCOVERIES = "int((w.explanation.significance().data_q < 0.05).sum())"


def test_header_shows_and_changes_the_assumption(open_notebook):
    notebook = open_notebook(SETUP)
    explorer = ExplorerDriver(notebook.get_output(0)).wait_until_idle(k=10)
    select = explorer.get_by_role("combobox", "Assuming")
    expect(select.locator("option:checked")).to_have_text("clusters by customer (recognised)")
    explorer.open_tab("Findings")
    expect(explorer.root).to_contain_text("Rows that share a value of 'customer'")
    assert notebook.evaluate(COUNT_DISCOVERIES) == 0
    assert explorer.find_layout_errors() == []

    select.select_option(label="independent rows")
    expect(explorer.root).not_to_contain_text("Rows that share a value")
    expect(select.locator("option:checked")).to_have_text("independent rows")
    assert notebook.evaluate(COUNT_DISCOVERIES) == 7
    assert notebook.errors == []
