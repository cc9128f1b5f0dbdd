from itertools import combinations

import numpy as np
import pandas as pd
import pytest

import xi_widgets as xw
from xi_widgets.core.counting.cross_tables import CodeMapping
from xi_widgets.dask_backend import cross_tables


@pytest.mark.usefixtures("backend")
def test_cross_tables_of_selected_features_equal_pandas_crosstab(monkeypatch):
    monkeypatch.setattr(cross_tables, "MAX_ENTRIES_PER_PASS", 18)
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(200, 3)), columns=["unselected", "a", "b"])
    X["a"] = X["a"].mask(X["a"] > 1)
    X["text"] = rng.choice(list("pqr"), 200)
    context = xw.explain(X, np.arange(200) % 2)._context
    mappings = [
        CodeMapping(0, np.array([0.0]), np.arange(3)),
        CodeMapping(1, np.array([-1.0, 1.0]), np.array([0, 1, 0])),
        CodeMapping(2, None, np.array([0, 1, 1])),
    ]
    expected_codes = [(X["a"] >= 0) + 2 * X["a"].isna(), X["b"].between(-1, 1), X["text"] != "p"]

    tables = context.backend.select_features(np.arange(1, 4)).iterate_cross_tables(10, mappings)

    for table, pair in zip(tables, combinations(expected_codes, 2), strict=True):
        np.testing.assert_array_equal(table, pd.crosstab(*pair))
