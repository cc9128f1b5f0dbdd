"""The Performance tab's responses, against direct computations on the rows."""

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest

import xi_widgets as xw
from tests.widgets.client import get_figure_data, request_panel
from xi_widgets.results.chart_data.performance import format_metric

ROW_COUNT = 3000


@pytest.fixture(scope="module")
def table():
    """`p` misses an effect of `plan` among the old."""
    rng = np.random.default_rng(0)
    X = pd.DataFrame(
        {
            "age": rng.integers(18, 80, ROW_COUNT),
            "plan": rng.choice(["basic", "plus", "pro"], ROW_COUNT),
            "usage": rng.normal(size=ROW_COUNT),
        }
    )
    p = 1 / (1 + np.exp(-3 * X["usage"]))
    is_missed = (X["age"] > 60) & (X["plan"] == "basic")
    return X.assign(
        y=(rng.random(ROW_COUNT) < np.where(is_missed, 1 - p, p)).astype(int),
        p=p,
        amount=X["usage"] + 3 * is_missed + rng.normal(size=ROW_COUNT),
        weight=rng.uniform(0.5, 2, ROW_COUNT),
    )


@pytest.fixture(scope="module")
def X(table):
    return table[["age", "plan", "usage"]]


@pytest.fixture(scope="module")
def explanation(table, X):
    return xw.explain(X, table["y"], predictions=table["p"])


def list_sections(explorer):
    sections = explorer._page["panels"]["performance"]["sections"]
    return [section for section in sections if section in explorer._page["panels"]]


def get_table_rows(response):
    return {row[0]["text"]: [cell["text"] for cell in row[1:]] for row in response["table"]["rows"]}


@pytest.mark.parametrize("threshold", [None, 0.2])
def test_metrics_table_equals_compute_metrics(explanation, threshold):
    rows = get_table_rows(request_panel(explanation.widget(), "performance", threshold=threshold))
    expected = explanation.compute_metrics(threshold=threshold)
    assert list(rows.values()) == [
        [f"{value:.3f}", f"{low:.3f} – {high:.3f}", format_metric(baseline)]
        for value, low, high, baseline in expected.to_numpy()
    ]


@pytest.mark.parametrize("threshold", [None, 0.05, 0.8])
def test_confusion_matrix_sums_weights(table, X, threshold):
    w = xw.explain(X, table["y"], predictions=table["p"], sample_weight=table["weight"]).widget()
    response = request_panel(w, "confusion", threshold=threshold)
    weights = table["weight"] / table["weight"].mean()
    expected = weights.groupby([table["y"], table["p"] >= (threshold or 0.5)]).sum()
    assert get_figure_data(response)["rows"] == [f"{count:,.0f}" for count in expected]


def test_slider_starts_at_the_threshold_of_the_models_own_labels(table, X):
    class TunedModel:
        classes_ = np.array([0, 1])

        def predict_proba(self, rows):
            p = 1 / (1 + np.exp(-3 * rows["usage"].to_numpy()))
            return np.column_stack([1 - p, p])

        def predict(self, rows):
            return (self.predict_proba(rows)[:, 1] >= 0.22).astype(int)

    page = xw.explain(X, table["y"], TunedModel()).widget()._page
    texts = [option["text"] for option in page["panels"]["confusion"]["controls"][0]["options"]]
    assert texts[texts.index("default") - 1 :][:3] == ["0.2", "default", "0.25"]
    assert page["defaultState"]["threshold"] is None


def test_calibration_points_are_means_of_adjacent_rows(table, explanation):
    points = get_figure_data(request_panel(explanation.widget(), "calibration"))
    codes = np.repeat(np.arange(len(points["row_count"])), points["row_count"])
    expected = table.sort_values("p")[["p", "y"]].groupby(codes).mean()
    assert len(expected) > 8
    np.testing.assert_allclose(points["predicted"], expected["p"], atol=1e-4)
    np.testing.assert_allclose(points["value"], expected["y"], atol=1e-4)


def test_cell_metric_equals_compute_metrics_by_feature(explanation):
    response = request_panel(
        explanation.widget(), "cell_metric", feature=1, metric="recall", threshold=0.3
    )
    cells = get_figure_data(response)
    expected = explanation.compute_metrics("plan", 0.3).xs("recall", level="metric")
    assert response["title"] == "Recall by plan, at threshold 0.3"
    assert cells["cell"] == ["all rows", *expected.index]
    np.testing.assert_allclose(cells["value"][1:], expected["value"], atol=1e-4)
    np.testing.assert_allclose(cells["start"][1:], expected["low"], atol=1e-4)


def test_residual_bands_are_quantiles_of_actual_minus_predicted(table, X):
    w = xw.explain(X, table["amount"], predictions=table["usage"]).widget()
    bands = get_figure_data(request_panel(w, "residuals"), "bands")
    rows = table.sort_values("usage")
    codes = np.repeat(np.arange(len(bands["row_count"])), bands["row_count"])
    expected = (rows["amount"] - rows["usage"]).groupby(codes).quantile(0.75, "nearest")
    np.testing.assert_allclose(bands["q75"], expected, atol=1e-3)


def test_selected_slice_gives_its_profile_rows_and_mask(table, X, explanation):
    w = explanation.widget()
    item = request_panel(w, "slices", threshold=0.4)["items"][0]
    mask = explanation.find_slices(threshold=0.4).get_mask(0)
    assert (item["tag"], "plan is basic" in item["text"]) == ("model error", True)

    profile = request_panel(w, "profile", **item["selection"])
    assert get_figure_data(profile, "cells")["rows"] == [ROW_COUNT, mask.sum(), (~mask).sum()]
    shares = get_figure_data(profile, "marks")["share"]
    np.testing.assert_allclose(shares[1::3], table.loc[mask, ["y", "p"]].mean(), atol=1e-4)

    for query in ("", "1"):
        listed = request_panel(w, "rows", row_query=query, **item["selection"])["items"]
        assert [mask[each["selection"]["row"]] for each in listed] == [True] * 6

    code = request_panel(w, "code", **item["selection"])["text"]
    namespace = {"X": X, "y": table["y"], "p": table["p"]}
    exec(code.replace("model=model", "predictions=p"), namespace)  # noqa: S102
    np.testing.assert_array_equal(namespace["mask"], mask)


def explain_case(case, table, X):
    classes = np.digitize(table["amount"], np.linspace(-2, 3, 13))
    scores = np.exp(-((table[["usage"]].to_numpy() - np.linspace(-2.2, 3.2, 14)) ** 2))
    match case:
        case "many classes":
            return xw.explain(X, classes, predictions=scores / scores.sum(axis=1, keepdims=True))
        case "hard labels":
            return xw.explain(X, table["y"], predictions=(table["p"] > 0.5).astype(int))
        case "regression":
            return xw.explain(
                X, table["amount"], predictions=table["usage"], sample_weight=table["weight"]
            )
        case _:
            frame = dd.from_pandas(table[[*X, "y", "p"]], npartitions=2)
            return xw.explain(frame[[*X, "y"]], "y", predictions=frame["p"])


@pytest.mark.parametrize(
    ("case", "sections", "note"),
    [
        ("many classes", ["confusion", "calibration"], "Select a class"),
        ("hard labels", ["confusion"], "need probabilities"),
        ("regression", ["residuals"], "best constant prediction"),
        ("dask", ["confusion", "calibration"], "ROC AUC is not computed on Dask"),
    ],
)
def test_every_section_has_content(table, X, case, sections, note):
    w = explain_case(case, table, X).widget()
    assert list_sections(w) == ["slices", "cell_metric", *sections]
    assert note in request_panel(w, "performance")["note"]
    for section in ["cell_metric", *sections]:
        assert request_panel(w, section)["figures"]
    selection = request_panel(w, "slices")["items"][0]["selection"]
    assert request_panel(w, "profile", **selection)["button"]["text"] == "Clear slice"
    assert "mask = " in request_panel(w, "code", **selection)["text"]


def test_class_metric_of_many_classes_needs_a_selected_class(table, X):
    w = explain_case("many classes", table, X).widget()
    for section in ("slices", "cell_metric"):
        assert "Select a class" in request_panel(w, section, metric="recall")["note"]
    assert request_panel(w, "cell_metric", metric="recall", label=5)["figures"]
    assert set(get_figure_data(request_panel(w, "confusion", label=5))["actual"]) == {"5", "not 5"}


def test_value_worse_than_the_baseline_is_marked(table, X):
    w = xw.explain(X, table["y"], predictions=np.where(table["p"] > 0.5, 0.9999, 0.0001)).widget()
    rows = request_panel(w, "performance")["table"]["rows"]
    assert [row[0]["text"] for row in rows if row[1]["tone"] == "worse"] == ["Log loss"]


def test_tab_needs_a_target_and_a_model(table, X):
    assert "performance" not in xw.explain(X, table["y"]).widget()._page["tabs"]
    assert "performance" not in xw.explain(X, predictions=table["p"]).widget()._page["tabs"]


@pytest.mark.parametrize(
    ("value", "scale", "expected"),
    [
        (0.4234, 1, "0.423"),
        (-0.0001, 1, "0.000"),
        (1234.5, 2000, "1,234"),
        (-2.26, 40, "−2.26"),
        (0.01234, 0.02, "0.0123"),
    ],
)
def test_format_metric(value, scale, expected):
    assert format_metric(value, scale) == expected
