"""Attempts to recover small counts from the Performance tab of an exported page."""

from itertools import combinations

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest

import xi_widgets as xw
from tests.widgets.client import get_figure_data, request_panel
from tests.widgets.test_export_privacy import export_page, get_responses
from xi_widgets.results.export_policy import ExportPolicy
from xi_widgets.results.export_policy.outcomes import find_withheld_entries
from xi_widgets.results.performance.outcomes import THRESHOLDS

ROW_COUNT = 400


def is_small(counts):
    return (np.abs(counts) > 0) & (np.abs(counts) < 5)


def read_matrix(response):
    return np.array([int(text.replace(",", "")) for text in get_figure_data(response)["rows"]])


@pytest.fixture(scope="module")
def table():
    rng = np.random.default_rng(0)
    score = rng.normal(size=ROW_COUNT)
    p = 1 / (1 + np.exp(-1.5 * score))
    region = rng.choice(["north", "south", "east", "isle"], ROW_COUNT, p=[0.5, 0.3, 0.17, 0.03])
    y = (rng.random(ROW_COUNT) < p).astype(int)
    return pd.DataFrame({"age": rng.uniform(18, 80, ROW_COUNT), "region": region, "y": y, "p": p})


@pytest.fixture(scope="module")
def explanation(table):
    return xw.explain(table[["age", "region"]], table["y"], predictions=table["p"])


@pytest.fixture(scope="module")
def page(explanation):
    return export_page(explanation)


def test_difference_of_two_thresholds_has_no_small_count(explanation, page):
    matrices = [read_matrix(response) for response in get_responses(page, "confusion")]
    assert len(matrices) >= 4
    assert not is_small(np.array(matrices)).any()
    assert not any(is_small(a - b).any() for a, b in combinations(matrices, 2))
    assert len(get_responses(page, "performance")) == len(matrices)
    w = explanation.widget()
    exact = [read_matrix(request_panel(w, "confusion", threshold=t)) for t in THRESHOLDS]
    assert any(is_small(a - b).any() for a, b in combinations(exact, 2))


def test_calibration_points_end_at_published_thresholds(page):
    [response] = get_responses(page, "calibration")
    points = get_figure_data(response)
    row_counts = np.array(points["row_count"])
    positives = (row_counts * points["value"]).round()
    below = {tuple(read_matrix(each)[[0, 2]]) for each in get_responses(page, "confusion")}
    assert len(row_counts) >= 3
    assert (
        set(zip((row_counts - positives).cumsum()[:-1], positives.cumsum(), strict=False)) <= below
    )


def test_cell_rates_give_no_small_count_and_no_other_k(table, page):
    assert "k" not in page["panels"]["cell_metric"]["stateKeys"]
    for feature in (0, 1):
        cells = {
            metric: get_figure_data(
                *get_responses(page, "cell_metric", feature=feature, metric=metric)
            )
            for metric in ("selection_rate", "precision", "recall")
        }
        row_counts = np.array(cells["recall"]["row_count"])
        selection_rate, precision, recall = (np.array(each["value"]) for each in cells.values())
        selected = (row_counts * selection_rate).round()
        true_positives = (selected * precision).round()
        positives = (true_positives / recall).round()
        false_positives, false_negatives = selected - true_positives, positives - true_positives
        true_negatives = row_counts - positives - false_positives
        assert positives[0] == table["y"].sum()
        assert len(row_counts) > 2
        assert "isle" not in cells["recall"]["cell"]
        assert not is_small(
            [true_positives, false_positives, false_negatives, true_negatives]
        ).any()


def test_model_with_two_false_positives_has_no_matrix_and_no_rates(table):
    is_flipped = table.index.isin(table.index[table["y"] == 0][:2])
    predictions = np.where((table["y"] == 1) | is_flipped, 0.9, 0.1)
    page = export_page(xw.explain(table[["age"]], table["y"], predictions=predictions))
    for section in ("confusion", "calibration", "cell_metric"):
        assert {each["note"][:8] for each in get_responses(page, section)} == {"Withheld"}
    [metrics] = get_responses(page, "performance")
    names = [row[0]["text"] for row in metrics["table"]["rows"]]
    assert names == ["ROC AUC", "Log loss", "Brier score"]


def test_regression_page_holds_no_rows_residual(table):
    y = table["age"] + np.random.default_rng(1).normal(size=ROW_COUNT)
    y[7] += 5000
    page = export_page(xw.explain(table[["age"]], y, predictions=table["age"]))
    [residuals] = get_responses(page, "residuals")
    assert get_figure_data(residuals, "points")["residual"] == []
    assert not np.isin(
        get_figure_data(residuals, "bands")["predicted"], table["age"].round(3)
    ).any()
    # The outlier would make up the mean error of any cell.
    assert not any("figures" in each for each in get_responses(page, "cell_metric"))


def test_page_does_not_deny_slices_that_it_withholds(monkeypatch):
    monkeypatch.setattr(ExportPolicy, "select_slices", lambda *_: [])
    X = np.random.default_rng(0).random((600, 2))
    page = export_page(xw.explain(X, X[:, 0] > 0.5, predictions=(X[:, 0] > 0.5) ^ (X[:, 1] > 0.8)))
    assert "omits for privacy" in get_responses(page, "slices")[0]["note"]


def test_dask_page_says_what_it_omits(table):
    frame = dd.from_pandas(table[["age", "y", "p"]], npartitions=1)
    page = export_page(xw.explain(frame[["age", "y"]], "y", predictions=frame["p"]))
    for section in ("slices", "cell_metric"):
        assert "Not exported on Dask" in get_responses(page, section)[0]["note"]
    assert read_matrix(get_responses(page, "confusion", threshold=None)[0]).sum() == ROW_COUNT


@pytest.mark.parametrize("seed", range(20))
def test_withheld_entries_do_not_follow_from_row_and_column_totals(seed):
    rng = np.random.default_rng(seed)
    counts = rng.geometric(0.06, (5, 5)) - 1 + 50 * np.eye(5)
    is_withheld = find_withheld_entries(counts[..., None] * np.ones(3))
    totals = np.vstack([np.kron(np.eye(5), np.ones(5)), np.kron(np.ones(5), np.eye(5))])
    equations = totals[:, is_withheld.ravel()]
    is_determined = np.isclose(np.diag(np.linalg.pinv(equations) @ equations), 1)
    assert not is_small(counts[~is_withheld]).any()
    assert not is_small(counts[is_withheld][is_determined]).any()
    assert not is_small(equations @ counts[is_withheld]).any()
