"""The shift of the predictions, when one table may hold the model's training rows."""

from html import unescape

import numpy as np
import pandas as pd
import pytest
from lightgbm import LGBMRegressor
from scipy.stats import spearmanr
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import xi_widgets as xw
from tests.widgets.client import request_panel
from xi_widgets.results.drift.predictions import compute_surrogate, has_equal_fit
from xi_widgets.results.drift.summary import describe_shift

MODELS = {
    "forest": (RandomForestRegressor(10, random_state=0), None),
    "boosting": (
        LGBMRegressor(
            n_estimators=40, learning_rate=0.5, min_child_samples=2, n_jobs=1, verbose=-1
        ),
        None,
    ),
    "k-NN": (make_pipeline(StandardScaler(), KNeighborsClassifier(3, weights="distance")), [0]),
    "classes": (RandomForestClassifier(20, random_state=0), [-2, 2]),
}


def fit_model(name):
    """Return a model, and three tables with their targets. It is fitted on the first."""
    model, edges = MODELS[name]
    rng = np.random.default_rng(0)
    X = rng.normal(size=(3, 1000, 4))
    y = X[..., 0] + 2 * rng.normal(size=(3, 1000))
    y = y if edges is None else np.digitize(y, edges)
    return model.fit(X[0], y[0]), X, y


@pytest.mark.parametrize("name", ["forest", "k-NN", "classes", "boosting"])
def test_overfitting_is_not_drift_and_a_real_shift_is(name):
    model, X, y = fit_model(name)
    predict = getattr(model, "predict_proba", model.predict)

    def get_verdict(first, second, offset=0, *, is_bare=False, has_labels=False):
        tables = X[first], X[second] + [offset, 0, 0, 0]
        options = {"predictions": tuple(map(predict, tables))} if is_bare else {"model": model}
        if has_labels:
            options |= {"y_reference": y[first], "y_current": y[second]}
        row = xw.detect_drift(*tables, **options).outputs.loc["prediction"]
        return row[["drifted", "undecided"]].tolist()

    for is_bare in (False, True):
        for has_labels in (False, True):
            assert get_verdict(0, 2, is_bare=is_bare, has_labels=has_labels) == [False, True]
        assert get_verdict(1, 2, 1, is_bare=is_bare) == [True, False]
    assert get_verdict(2, 0, has_labels=True) == [False, True]
    assert get_verdict(0, 2, 1) == [True, False]


def test_identifier_that_separates_the_tables_does_not_confirm_a_shift():
    model, X, _ = fit_model("classes")
    tables = [pd.DataFrame(X[i]).assign(day=np.arange(1000) + 1000 * i) for i in (0, 1)]
    drift = xw.detect_drift(*tables, predictions=tuple(map(model.predict_proba, X[:2])))
    assert drift.outputs.loc["prediction", "undecided"]


@pytest.mark.parametrize("change", ["small shifts", "correlation"])
def test_shift_is_reported_although_no_single_feature_drifted(change):
    rng = np.random.default_rng(0)
    reference, current = rng.normal(size=(2, 2000, 20))
    if change == "correlation":
        current = 0.8 * current + 0.6 * rng.normal(size=(2000, 1))
    else:
        current += 0.06
    drift = xw.detect_drift(reference, current, model=lambda X: X.sum(axis=1))
    assert not drift.table["drifted"].any()
    assert drift.outputs.loc["prediction", "drifted"]


def test_every_view_states_that_the_shift_may_be_overfitting(tmp_path):
    model, X, y = fit_model("classes")
    explanation = xw.explain(X[1], y[1], model, reference=X[0], y_reference=y[0])
    item = request_panel(explanation.widget(), "drift")["items"][1]
    assert (item["tag"], item["isUrgent"]) == ("prediction", False)
    drift = explanation.detect_drift()
    drift.to_html(path := tmp_path / "drift.html")
    for text in (item["text"], repr(drift), unescape(path.read_text(encoding="utf-8"))):
        assert "may be overfitting alone" in text
        assert "prediction has" not in text
        assert ": drifted" not in text
    assert "drift" not in explanation.findings()["kind"].tolist()
    assert "overfitting affects" in repr(xw.detect_drift(X[0], X[1] + 1, model=model))


def test_surrogate_uses_the_cell_means_of_the_other_fold():
    surrogate = compute_surrogate(np.array([1.0, 3, -6, 2]), [np.array([0, 0, 1, 2])])
    assert surrogate.tolist() == [3, 1, 0, 0]


def test_fit_is_equal_only_if_rank_correlations_are_close():
    rng = np.random.default_rng(0)
    y, noise = rng.normal(size=(2, 2000))
    for scale, expected in [(1, True), (1.3, False)]:
        first, second = y + noise, np.exp(y + scale * noise)
        assert (abs(spearmanr(y, first)[0] - spearmanr(y, second)[0]) < 0.01) == expected
        assert has_equal_fit(np.r_[y, y], np.r_[first, second], np.ones(4000), 2000) == expected


def test_large_shift_in_few_rows_is_called_not_significant():
    X = np.arange(6.0)[:, None]
    drift = xw.detect_drift(X, X + 3, model=lambda rows: rows[:, 0], task="regression", k=2)
    assert "is not significant" in repr(drift)
    assert describe_shift(drift.table.iloc[0]).endswith("not significant.")
