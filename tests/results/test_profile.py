import numpy as np
import pandas as pd
import pytest

import xi_widgets as xw
from xi_widgets.results.cell_tables import MAX_CATEGORIES, pool_cells


def test_profile_of_a_numeric_feature():
    X = pd.DataFrame({"age": [20, 21, 22, 23, 60, 61, 62, 63, np.nan, np.nan]})
    y = ["no", "no", "no", "yes", "yes", "yes", "yes", "yes", "no", "no"]
    result = xw.explain(X, y, k=2).profile("age")
    assert result.index.tolist() == ["20 – 23", "60 – 63", "missing"]
    assert result["rows"].tolist() == [4, 4, 2]
    assert result["high"].dropna().tolist() == [23, 63]
    assert result["data: yes"].tolist() == [0.25, 1, 0]
    assert result["data_part"].tolist() == pytest.approx([0.25, 0.5, 0.25])


@pytest.mark.parametrize(
    ("values", "names"),
    [
        ([0.99781, 0.99782, 1250000.5], ["0.99781", "0.99782", "1250000"]),
        ([2**60, 2**60 + 1, 2**60 + 2], [str(2**60 + i) for i in range(3)]),
        (["a", "missing", None], ["a", "missing", "(missing)"]),
        (
            pd.to_datetime(["2024-01-01", "2024-02-01", None]),
            ["2024-01-01", "2024-02-01", "missing"],
        ),
    ],
)
def test_cell_names_are_distinct(values, names):
    e = xw.explain(pd.DataFrame({"x": values}), [0, 1, 1])
    assert e.profile("x").index.tolist() == names


def test_pooling_keeps_the_largest_categories_and_every_row():
    letters = "abcdefghijklmnopqrst"
    X = pd.DataFrame({"x": np.repeat(list(letters), np.arange(1, 21))})
    names, row_counts, tables, _ = pool_cells(xw.explain(X, np.arange(len(X)) % 2)._context, 0)
    assert len(names) == MAX_CATEGORIES
    assert names == [*letters[5:], "5 others"]
    assert row_counts.tolist() == tables["data"].sum(axis=1).tolist() == [*range(6, 21), 15]


def test_ranges_of_negative_numbers_have_no_dash_between_minus_signs():
    names = xw.explain([-4, -3, 1, 2], [0, 0, 1, 1], k=2).profile("x0").index
    assert names.tolist() == ["-4 to -3", "1 to 2"]
