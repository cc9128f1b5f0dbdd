import lightgbm
import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import xgboost
from sklearn import metrics
from sklearn.compose import TransformedTargetRegressor
from sklearn.dummy import DummyRegressor
from sklearn.ensemble import GradientBoostingRegressor, HistGradientBoostingRegressor
from sklearn.linear_model import LinearRegression, QuantileRegressor
from sklearn.tree import DecisionTreeRegressor

import xi_widgets as xw
from tests.faulty_models import FunctionRegressor
from tests.widgets.client import request_panel
from xi_widgets.inputs.models import adapt_model
from xi_widgets.results.summary import format_headline
from xi_widgets.widgets.metric_display import build_metrics_table


def sample_uneven_noise(row_count=3000):
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(row_count, 2)), columns=["level", "spread"])
    return X, X["level"] + rng.normal(size=row_count) * np.exp(X["spread"] / 2)


def predict_upper_decile(X):
    return X[:, 0] + 1.28155 * np.exp(X[:, 1] / 2)


@pytest.mark.parametrize(
    ("model", "expected"),
    [
        (GradientBoostingRegressor(loss="quantile", alpha=0.8, n_estimators=2), 0.8),
        (GradientBoostingRegressor(n_estimators=2), None),
        (HistGradientBoostingRegressor(loss="quantile", quantile=0.1, max_iter=2), 0.1),
        (HistGradientBoostingRegressor(loss="absolute_error", max_iter=2), 0.5),
        (DecisionTreeRegressor(criterion="absolute_error"), 0.5),
        (QuantileRegressor(quantile=np.float64(0.3), alpha=0.01), 0.3),
        (TransformedTargetRegressor(QuantileRegressor()), 0.5),
        (DummyRegressor(strategy="quantile", quantile=0.7), 0.7),
        (LinearRegression(), None),
        (lightgbm.LGBMRegressor(objective="quantile", alpha=0.8, verbose=-1), 0.8),
        (lightgbm.LGBMRegressor(objective="mae", verbose=-1), 0.5),
        (xgboost.XGBRegressor(objective="reg:quantileerror", quantile_alpha=0.8), 0.8),
        (xgboost.XGBRegressor(objective="reg:absoluteerror"), 0.5),
    ],
)
def test_quantile_is_read_from_model(model, expected):
    assert adapt_model(model.fit(*sample_uneven_noise(50))).description.quantile == expected


def test_quantile_is_read_from_statsmodels():
    X, y = sample_uneven_noise(50)
    assert adapt_model(sm.QuantReg(y, X).fit(q=0.8)).description.quantile == 0.8


@pytest.mark.usefixtures("backend")
def test_metrics_and_header_compare_with_constant_quantile():
    X, y = sample_uneven_noise()
    model = FunctionRegressor(predict_upper_decile, "quantile", 0.9)
    explanation = xw.explain(X, y, model)
    table = explanation.compute_metrics()
    constant = np.full(len(y), np.quantile(y, 0.9, method="inverted_cdf"))
    for column, predictions in {"value": model.predict(X), "baseline": constant}.items():
        expected = [
            metrics.mean_pinball_loss(y, predictions, alpha=0.9),
            metrics.mean_absolute_error(y, predictions),
            metrics.root_mean_squared_error(y, predictions),
            metrics.r2_score(y, predictions),
            np.mean(predictions - y),
        ]
        np.testing.assert_allclose(table[column], expected)
    value, baseline = table.loc["pinball_loss", ["value", "baseline"]]
    assert format_headline(explanation._context.dataset).endswith(
        f"pinball loss {value:.3g} at quantile 0.9 (baseline {baseline:.3g})"
    )
    table.loc["rmse", "baseline"] = 0
    assert "'worse'" not in str(build_metrics_table(table))


@pytest.mark.usefixtures("backend")
@pytest.mark.parametrize("metric", [None, "mae", "bias"])
def test_slices_of_correct_quantile_model_are_uncertain(metric):
    model = FunctionRegressor(predict_upper_decile, "quantile", 0.9)
    slices = xw.explain(*sample_uneven_noise(), model).find_slices(metric)
    assert slices.metric == (metric or "pinball_loss")
    assert set(slices.table["cause"]) == {"uncertain"}


def test_agreement_is_not_tested_for_quantile_model():
    model = FunctionRegressor(predict_upper_decile, "quantile", 0.9)
    explanation = xw.explain(*sample_uneven_noise(500), model)
    with pytest.raises(ValueError, match=r"does not apply to a model of quantile 0\.9"):
        explanation.check_agreement()
    note = request_panel(explanation.widget(), "agreement")["note"]
    assert "no test applies" in note
    assert "grey band" not in note


def test_slice_of_shifted_quantile_is_model_error():
    X, y = sample_uneven_noise()
    model = FunctionRegressor(predict_upper_decile, "quantile", 0.9)
    slices = xw.explain(X, y + 3 * (X > 0.5).all(axis=1), model).find_slices()
    assert slices.table["cause"][0] == "model_error"


def test_different_quantiles_are_not_compared_by_pinball_loss():
    X, y = sample_uneven_noise()
    models = {q: FunctionRegressor(predict_upper_decile, "quantile", q) for q in (0.9, 0.5)}
    comparison = xw.compare({str(q): xw.explain(X, y, model) for q, model in models.items()})
    assert np.isnan(comparison.compute_metrics().loc[("0.5", "pinball_loss"), "difference"])
    assert comparison.find_slices().metric == "mae"
