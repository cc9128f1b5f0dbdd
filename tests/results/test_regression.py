import numpy as np
import pandas as pd
import pytest
from scipy import stats

import xi_widgets as xw
from tests import reference
from tests.simulations import compute_summed_xi
from xi_widgets.results.summary import format_headline


def test_cvm_matches_the_reference():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(500, 2))
    y = (X[:, 0] ** 2 + rng.normal(size=500)).round(2)
    actual = xw.explain(X, y).scores().sort_index()
    expected = [
        reference.compute_xi(column, reference.assign_cells(y, 64), 10, "cvm") for column in X.T
    ]
    assert actual["data"].tolist() == pytest.approx(expected, abs=1e-9)
    assert actual["data_chance"].tolist() == pytest.approx([9 / 499] * 2)
    assert actual["data_share"].tolist() == pytest.approx(actual["data_excess"].tolist())


@pytest.mark.parametrize("noise", [0.1, 1.0])
def test_cvm_nears_chatterjees_coefficient_despite_an_outlier(noise):
    rng = np.random.default_rng(0)
    x = rng.uniform(-3, 3, 50_000)
    y = np.sin(x) + noise * rng.normal(size=len(x))
    y[0] = 1e15
    actual = xw.explain(x[:, None], y, k=100).scores()["data"].item()
    assert actual == pytest.approx(stats.chatterjeexi(x, y).statistic, abs=0.015)


@pytest.mark.parametrize(("growing", "bound"), [(False, 0.012), (True, 0.04)])
@pytest.mark.parametrize("outlier", [False, True])
def test_the_true_function_scores_like_the_data(growing, bound, outlier):
    rng = np.random.default_rng(0)
    X = rng.random((30_000, 3))
    y_true = 4 * X[:, 0] ** 2 + X[:, 1]
    y = y_true + rng.normal(size=len(X)) * (0.5 * y_true if growing else 1)
    y[0] = 1e15 if outlier else y[0]
    actual = xw.explain(X, y, predictions=y_true).scores()
    assert (actual["data"] - actual["model"]).abs().max() < bound


def test_a_perfect_regressor_scores_exactly_like_the_data():
    X = np.random.default_rng(0).random((900, 2))
    actual = xw.explain(X, X.sum(axis=1), predictions=X.sum(axis=1)).scores()
    assert actual["model"].tolist() == pytest.approx(actual["data"].tolist())


@pytest.mark.parametrize("n", [120, 2000])
def test_integer_weights_equal_repeated_rows(n):
    rng = np.random.default_rng(0)
    X = rng.random((n, 2))
    y, weights = X[:, 0] + rng.normal(size=n), rng.integers(0, 4, n)
    rows = np.arange(n).repeat(weights)
    weighted = xw.explain(X, y, predictions=X[:, 0], sample_weight=weights * 0.3)
    repeated = xw.explain(X[rows], y[rows], predictions=X[rows, 0])
    pd.testing.assert_series_equal(weighted.scores()["data"], repeated.scores()["data"])
    pd.testing.assert_series_equal(compute_summed_xi(weighted), compute_summed_xi(repeated))


def test_the_profile_shows_quantiles():
    rng = np.random.default_rng(0)
    group = rng.integers(0, 3, 30_000)
    y = group + rng.normal(size=len(group))
    actual = xw.explain(pd.DataFrame({"group": group}), y).profile("group")
    expected = pd.Series(y).groupby(group).quantile([0.1, 0.5, 0.9]).unstack().to_numpy()
    quantiles = actual[["data: q10", "data: q50", "data: q90"]].to_numpy()
    assert quantiles == pytest.approx(expected, abs=0.03)


def test_a_true_step_function_scores_like_a_target_of_few_values():
    rng = np.random.default_rng(0)
    x = rng.random(30_000)
    mean = np.floor(4 * x) / 4 + 0.1
    y = (rng.random(len(x)) < mean).astype(float)
    scores = xw.explain(x, y, predictions=mean, task="regression").scores()
    assert scores["model"].item() == pytest.approx(scores["data"].item(), abs=0.012)


@pytest.mark.parametrize("unit", [1e-200, 1.0, 1e200])
def test_r_squared_does_not_depend_on_the_unit(unit):
    y, prediction = np.array([[1.0, 2, 3, 4], [1.5, 2, 3, 3.5]]) * unit
    dataset = xw.explain(
        [1, 2, 3, 4], y, predictions=prediction, task="regression"
    )._context.dataset
    assert format_headline(dataset).endswith("R² 0.90 (baseline 0.00)")


def test_a_small_table_of_mostly_zeros_keeps_their_residuals_apart():
    rng = np.random.default_rng(0)
    x = rng.random(300)
    mean = np.where(x > 0.9, 5 + 5 * x, 0)
    y = mean * np.maximum(1 + rng.normal(size=300), 0)
    scores = xw.explain(x, y, predictions=mean).scores()
    assert scores["model"].item() == pytest.approx(scores["data"].item(), abs=0.08)


def make_point_mass_targets(x, rng):
    """Targets with many rows at one value, and their true means."""
    lot, noise, size = rng.random(len(x)), rng.normal(size=len(x)), rng.gamma(2, size=len(x))
    rate, floored = 1 / (1 + np.exp(2 - 1.5 * x)), x * stats.norm.cdf(x) + stats.norm.pdf(x)
    return {
        "how often": ((lot < rate) * size, 2 * rate),
        "how much": ((lot < 0.15) * size * np.exp(0.6 * x), 0.3 * np.exp(0.6 * x)),
        "capped": (-np.maximum(x + noise, 0), -floored),
        "in the middle": ((lot < 0.3) * (x + noise), 0.3 * x),
        "counts": (rng.poisson(np.exp(0.7 * x - 0.5)), np.exp(0.7 * x - 0.5)),
    }


@pytest.mark.parametrize("case", ["how often", "how much", "capped", "in the middle", "counts"])
def test_the_true_mean_scores_like_the_data_where_many_rows_share_a_value(case):
    rng = np.random.default_rng(1)
    X = rng.normal(size=(30_000, 2))
    y, mean = make_point_mass_targets(X[:, 0], rng)[case]
    scores = xw.explain(X, y, predictions=mean, task="regression").scores()
    np.testing.assert_allclose(scores["model"], scores["data"], atol=0.012)

    astray = make_point_mass_targets(X[:, 1], rng)[case][1]
    wrong = xw.explain(X, y, predictions=astray, task="regression").scores()["model"]
    assert wrong["x1"] > 0.4 * scores.loc["x0", "data"] > 10 * wrong["x0"]


@pytest.mark.parametrize("unit", [1e-200, 1, 1e200])
def test_shared_values_keep_weights_units_and_outliers_harmless(unit):
    rng = np.random.default_rng(0)
    x, weights = rng.normal(size=3000), rng.integers(1, 4, 3000)
    y, mean = make_point_mass_targets(x, rng)["how often"]
    y[0] = 1e15
    weighted = xw.explain(x, y * unit, predictions=mean * unit, sample_weight=weights)
    rows = np.repeat(np.arange(3000), weights)
    repeated = xw.explain(x[rows], y[rows], predictions=mean[rows])
    np.testing.assert_allclose(compute_summed_xi(weighted), compute_summed_xi(repeated), rtol=1e-3)
    scores = weighted.scores()
    assert scores["model"].item() == pytest.approx(scores["data"].item(), abs=0.03)


@pytest.mark.parametrize("outlier", [50, -1e12])
def test_outlier_prediction_does_not_affect_other_rows(outlier):
    rng = np.random.default_rng(0)
    a = rng.normal(size=100_000)
    X = pd.DataFrame({"a": a, "rare": np.abs(a) > 3.1})
    y, predictions = a / 5 + rng.normal(size=len(a)), a / 5
    without_outlier = xw.explain(X, y, predictions=predictions, separation="l1").scores()["model"]
    predictions[0] = outlier
    actual = xw.explain(X, y, predictions=predictions, separation="l1").scores()["model"]
    np.testing.assert_allclose(actual, without_outlier, rtol=0.05)


@pytest.mark.parametrize("n", [300, 6000])
@pytest.mark.parametrize("weighted", [False, True])
def test_nothing_matters_to_a_constant_regressor(n, weighted):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(n, 3))
    y, weights = X[:, 0] + rng.normal(size=n), rng.random(n) if weighted else None
    e = xw.explain(X, y, predictions=np.full(n, 0.1), sample_weight=weights)
    assert e.significance()["model_p"].tolist() == [1, 1, 1]
    assert e.at(given="x1").significance()["model_p"].tolist() == [1, 1, 1]
    assert compute_summed_xi(e).max() < 1e-12
    np.testing.assert_allclose(e.scores()["model"], e.scores()["model_chance"], rtol=0.1)
