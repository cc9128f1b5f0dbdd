"""Results and closed explorers hold no reference to the table's private copy."""

import gc
import weakref

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

import xi_widgets as xw
from tests.widgets.client import request_panel


def make_explanation():
    """Return an explanation, and a weak reference to its copy of the numeric columns."""
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(600, 3)), columns=["a", "b", "c"])
    X["plan"] = rng.choice(["basic", "plus"], len(X))
    y = rng.random(len(X)) < expit(3 * X["a"] * np.where(X["b"] > 0.5, -1, 1))
    e = xw.explain(X, y, predictions=expit(3 * X["a"]))
    values = e._context.dataset.inputs.table.blocks[0].values
    return e, weakref.ref(values if values.base is None else values.base)


CALLS = {
    "scores": lambda e: e.scores(),
    "profile": lambda e: e.profile("a"),
    "pair profile": lambda e: e.profile("a", "plan"),
    "significance": lambda e: e.significance(),
    "intervals": lambda e: e.intervals(),
    "k_curve": lambda e: e.k_curve("a"),
    "n_curve": lambda e: e.n_curve("a"),
    "bootstrap": lambda e: e.bootstrap(20),
    "findings": lambda e: e.findings(),
    "pairs": lambda e: e.pairs(),
    "compute_metrics": lambda e: e.compute_metrics(by="plan"),
    "find_slices": lambda e: e.find_slices(),
    "compared slices": lambda e: xw.compare({"a": e, "b": e}).find_slices(),
    "chart": lambda e: e.chart(),
}


@pytest.mark.parametrize("call", CALLS.values(), ids=CALLS)
def test_a_result_does_not_keep_the_table_alive(call):
    e, table_reference = make_explanation()
    result = call(e)
    assert table_reference() is not None
    del e
    gc.collect()
    assert table_reference() is None
    if hasattr(result, "chart"):
        assert result.chart() is not None


def test_close_frees_the_table_while_the_explorer_is_referenced():
    e, table_reference = make_explanation()
    explorer = e.widget()
    request_panel(explorer, "findings")
    del e
    gc.collect()
    assert table_reference() is not None
    explorer.close()
    assert table_reference() is None
    with pytest.raises(ValueError, match="explorer is closed"):
        explorer.explanation.scores()
