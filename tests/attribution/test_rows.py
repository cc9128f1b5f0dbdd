"""Row search and row explanations of the Attributions tab."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import xi_widgets as xw
from xi_widgets.results.row_search import get_row_orders
from xi_widgets.results.rows import explain_row, find_rows


@pytest.fixture(scope="module")
def classification_data():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(
        {"size": rng.normal(size=90), "town": rng.choice(["a", "b", None], 90)},
        index=[f"Person {i}" for i in range(90)],
    )
    proba = pd.DataFrame(rng.dirichlet([1, 1, 1], 90), X.index, ["cat", "dog", "eel"])
    return X, rng.choice(proba.columns, 90), proba


def test_model_equals_cohort_shapley_and_steps_sum_to_each_value(classification_data):
    X, y, proba = classification_data
    explanation = xw.explain(X, y, predictions=proba)
    for context, label in [
        (explanation._context, proba.iloc[4].idxmax()),
        (explanation.at(label="eel")._context, "eel"),
    ]:
        result = explain_row(context, 4)
        indicator, probability = y == label, proba[label]
        for source, values in {
            "data": indicator,
            "model": probability,
            "residual": indicator - probability,
        }.items():
            waterfall = result.waterfalls[source]
            assert waterfall.start == pytest.approx(values.mean())
            assert waterfall.start + waterfall.steps.sum() == pytest.approx(
                np.asarray(values, float)[4]
            )
        expected = xw.cohort_shapley(X, probability, rows=4)
        assert_allclose(result.values["model"], expected.values.iloc[0], atol=1e-12)
        assert result.cohort_rows == expected.cohort_rows.item()
        assert label in result.quantities["model"]


def test_data_only_and_model_only_explanations_have_one_source(classification_data):
    X, y, proba = classification_data
    data = xw.explain(X, y)._context
    assert explain_row(data, 3).quantities == {"data": f"share with class = {y[3]}"}
    assert list(get_row_orders(data)) == ["first"]
    model = xw.explain(X, predictions=proba)._context
    assert list(explain_row(model, 3).waterfalls) == ["model"]
    assert find_rows(model)["row"][0] == proba.max(axis=1).argmax()


@pytest.mark.parametrize("feature_count", [3, 30])
def test_integer_weights_equal_repeated_rows_for_the_model(feature_count):
    rng = np.random.default_rng(0)
    X, weights = rng.normal(size=(70, feature_count)), rng.integers(1, 5, 70)
    y, y_pred = X[:, 0] + X[:, 1], X[:, 0]
    weighted = explain_row(xw.explain(X, y, predictions=y_pred, sample_weight=weights)._context, 0)
    repeated_indices = np.arange(70).repeat(weights)
    repeated = explain_row(
        xw.explain(
            X[repeated_indices], y[repeated_indices], predictions=y_pred[repeated_indices]
        )._context,
        0,
    )
    assert_allclose(weighted.values["model"], repeated.values["model"], atol=1e-10)
    assert weighted.method == ("exact" if feature_count == 3 else "igcs")
    steps = weighted.waterfalls["residual"].steps
    assert len(steps) == min(feature_count, 12) + 1
    assert steps[:-1].sum() == pytest.approx(weighted.values["residual"].sum())


def test_row_argument_indexes_the_original_table():
    X = pd.DataFrame({"a": [1, 2, 3, 4], "b": [1, 1, 0, 0], "c": [5, 5, 5, None]})
    explanation = xw.explain(
        X, [np.nan, 0.5, 1.5, 9.5], predictions=[0, 0.4, 5, 9], feature_groups={"ab": ["a", "b"]}
    )
    assert find_rows(explanation._context, "wrong")["row"].tolist() == [2, 3, 1]
    assert find_rows(explanation._context, "closest", "3")["summary"].tolist() == [
        "actual 9.5, predicted 9"
    ]
    assert set(explain_row(explanation._context, 3).waterfalls["data"].labels) == {
        "ab",
        "c is missing",
        "Its own outcome",
    }
    with pytest.raises(ValueError, match="row=0"):
        explain_row(explanation._context, 0)
    with pytest.raises(ValueError, match="order='confident'"):
        find_rows(explanation._context, "confident")


def test_find_rows_sorts_by_order_and_filters_by_query(classification_data):
    X, y, proba = classification_data
    context = xw.explain(X, y, predictions=proba)._context
    margin = proba.max(axis=1) - proba.to_numpy()[range(90), proba.columns.get_indexer(y)]
    assert find_rows(context, "wrong", max_rows=5)["label"].tolist() == list(
        margin.nlargest(5).index
    )
    result = find_rows(context, "confident", "Person 7")["label"].tolist()
    assert (result[0], len(result)) == ("Person 7", 11)
    assert find_rows(context, "first", "EEL", 90)["row"].tolist() == list(
        np.flatnonzero(y == "eel")
    )
    assert find_rows(context, query="(nobody").empty
