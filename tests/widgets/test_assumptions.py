"""The assumed dependence in the header, the findings, the export and Copy as code."""

import numpy as np
import pandas as pd
import pytest

import xi_widgets as xw
from tests.backends import configure_dask, split_into_partitions
from tests.dependent_rows import simulate_clusters, simulate_repeated_rows, simulate_series
from tests.widgets.client import request_panel
from xi_widgets.widgets.export import build_exported_page


@pytest.fixture
def orders():
    sample = simulate_clusters(np.random.default_rng(0), 2, [6] * 60)
    dates = pd.date_range("2024", periods=360)[np.random.default_rng(1).permutation(360)]
    frame = pd.DataFrame(sample.X, columns=["a", "b"])
    return frame.assign(customer=sample.codes, placed=dates, y=sample.noise > 0)


def get_assumption(explorer):
    choice = explorer._page["dependence"]
    return choice["options"][choice["selected"]]


def select_assumption(explorer, option):
    index = explorer._page["dependence"]["options"].index(option)
    explorer._run_command("assume", {"index": index})


def get_messages(explanation):
    findings = explanation.findings()
    return findings.message[findings.kind == "dependent_rows"].tolist()


def test_text_and_export_state_the_assumption(orders):
    explanation = xw.explain(orders, "y")
    expected = " · clusters by customer (recognised)"
    assert repr(explanation).splitlines()[0].endswith(expected)
    page = build_exported_page(explanation._context)
    assert page["headline"].endswith(expected)
    assert page["dependence"] is None
    independent = xw.explain(orders, "y", assume_independent=True)
    assert repr(independent).splitlines()[0].endswith(" · independent rows")


def test_finding_reports_only_recognized_dependence(orders):
    [message] = get_messages(xw.explain(orders, "y"))
    assert message.startswith("Rows that share a value of 'customer' are alike in 'y' (correlation")
    for options in ({"groups": "customer"}, {"assume_independent": True}):
        assert get_messages(xw.explain(orders, "y", **options)) == []
    rng = np.random.default_rng(0)
    copies, series = simulate_repeated_rows(rng, 8), simulate_series(rng, 8, 0.9)
    assert "copies of each other" in get_messages(xw.explain(copies.X, copies.noise > 0))[0]
    assert "adjacent in the table" in get_messages(xw.explain(series.X, series.noise > 0))[0]


@pytest.mark.parametrize(
    ("option", "argument"),
    [
        ("independent rows", "assume_independent=True"),
        ("serial in row order", "time=range(360)"),
        ("serial by placed", "time=X['placed']"),
        ("clusters by a", "groups=X['a']"),
    ],
)
def test_selected_assumption_equals_its_copied_code(orders, option, argument):
    X, y = orders.drop(columns="y"), orders.y
    explorer = xw.explain(X, y, k=5).widget()
    explorer.feature = "b"
    select_assumption(explorer, option)
    assert (get_assumption(explorer), explorer.k, explorer.feature) == (option, 5, "b")
    code, namespace = request_panel(explorer, "code")["text"], {"X": X, "y": y}
    assert f"xw.explain(X, y, {argument})" in code
    exec(code, namespace)  # noqa: S102
    pd.testing.assert_frame_equal(namespace["explored"].scores(), explorer.explanation.scores())


def test_declared_dependence_can_be_selected_again(orders):
    explanation = xw.explain(orders, "y", groups="customer")
    explorer = explanation.widget()
    select_assumption(explorer, "independent rows")
    assert explorer.explanation._context.dependence.is_independent
    select_assumption(explorer, "clusters by customer")
    pd.testing.assert_frame_equal(explorer.explanation.scores(), explanation.scores())
    assert "groups='customer'" in request_panel(explorer, "code")["text"]


def test_constant_key_shows_an_error_and_keeps_the_assumption(orders):
    explorer = xw.explain(orders.assign(shop=1), "y").widget()
    select_assumption(explorer, "clusters by shop")
    assert "same value in every row" in explorer._page["error"]
    assert get_assumption(explorer) == "clusters by customer (recognised)"


def test_assumption_changes_on_dask(orders):
    with configure_dask():
        explorer = xw.explain(split_into_partitions(orders), "y").widget()
        select_assumption(explorer, "serial by placed")
        actual = explorer.explanation.significance().data_p
    expected = xw.explain(orders, "y", time=orders.placed).significance().data_p
    pd.testing.assert_series_equal(actual, expected, check_like=True)
