"""`Drift.estimate_metrics` and `Drift.decompose_loss`."""

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from lightgbm import LGBMClassifier, LGBMRegressor
from scipy.special import softmax
from sklearn.ensemble import (
    GradientBoostingRegressor,
    HistGradientBoostingClassifier,
    RandomForestClassifier,
    RandomForestRegressor,
)
from sklearn.model_selection import cross_val_predict
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from xgboost import XGBClassifier, XGBRegressor

import xi_widgets as xw
from tests import drift_simulation as simulation
from xi_widgets.core.stats.covariate_shift import Margin, compute_matching_weights
from xi_widgets.results.drift.summary import describe_loss


@pytest.mark.parametrize("model", ["correct", "overconfident", "incomplete", "correlated"])
def test_covariate_shift_is_estimated_and_attributed(model):
    drift = simulation.simulate_performance("covariate", model, 20_000, np.random.default_rng(0))
    accuracy = drift.estimate_metrics().loc["accuracy"]
    assert accuracy["reference"] - accuracy["current"] > 0.04
    assert abs(simulation.compute_accuracy_error(drift)) < 0.01
    assert simulation.compute_attributed_share(drift, "covariate") == pytest.approx(1, abs=0.2)


def test_concept_shift_is_attributed():
    drift = simulation.simulate_performance("concept", "correct", 20_000, np.random.default_rng(0))
    assert simulation.compute_attributed_share(drift, "concept") == pytest.approx(1, abs=0.2)


def test_regression_loss_follows_feature_that_sets_the_noise():
    rng = np.random.default_rng(0)
    tables = rng.uniform(size=(2, 10_000, 2))
    tables[1, :, 1] **= 0.4
    y = tables[..., 0] + rng.normal(size=(2, 10_000)) * tables[..., 1]
    drift = xw.detect_drift(*tables, y_reference=y[0], y_current=y[1], model=lambda X: X[:, 0])
    parts, rmse = drift.decompose_loss(), np.sqrt(np.mean((y - tables[..., 0]) ** 2, axis=1))
    assert parts.name == "rmse"
    assert parts["total"] == pytest.approx(rmse[1] - rmse[0])
    assert parts["covariate"] == pytest.approx(parts["total"], rel=0.2)


def test_multiclass_estimate_uses_no_current_labels_and_matches_on_dask():
    rng = np.random.default_rng(0)
    arrays = rng.normal(size=(2, 10_000, 3)) * [[[2]], [[1]]]
    y = (arrays + rng.gumbel(size=arrays.shape)).argmax(axis=2)
    tables = [pd.DataFrame(array).add_prefix("x") for array in arrays]
    options = {"y_reference": "y", "model": lambda X: softmax(2 * X.to_numpy(), axis=1)}
    reference = tables[0].assign(y=y[0])
    estimate = xw.detect_drift(reference, tables[1], **options).estimate_metrics()
    accuracy = np.mean(arrays[1].argmax(axis=1) == y[1])
    assert estimate.loc["accuracy", "value"] == pytest.approx(accuracy, abs=0.02)
    partitioned = [dd.from_pandas(table, npartitions=2) for table in (reference, tables[1])]
    actual = xw.detect_drift(*partitioned, **options).estimate_metrics()
    pd.testing.assert_frame_equal(actual, estimate)


def test_sparse_cell_joins_its_nearest_cell():
    reference = np.repeat([0, 1, 2], [60, 30, 2])
    margin = Margin.from_codes(np.r_[reference, 0, 1, 2, 3], np.ones(4), is_ordered=True)
    assert margin.shares.tolist() == [0.25, 0.75]
    assert np.bincount(margin.codes).tolist() == [60, 32]


def test_feature_is_matched_only_if_it_changes_the_loss():
    rng = np.random.default_rng(0)
    codes, weights = rng.integers(2, size=2000), np.ones(2000)
    outputs = [Margin(np.zeros(2000, int), np.ones(1))]
    features, noise = [Margin(codes, np.array([0.1, 0.9]))], rng.normal(size=2000)
    assert np.ptp(compute_matching_weights(weights, noise, outputs, features)) == 0
    matched = compute_matching_weights(weights, noise + codes, outputs, features)
    assert matched @ codes == pytest.approx(0.9)


@pytest.mark.parametrize(
    "model",
    [
        RandomForestClassifier(10, random_state=0),
        GradientBoostingRegressor(n_estimators=5, random_state=0),
        HistGradientBoostingClassifier(max_iter=5, early_stopping=True, random_state=0),
        make_pipeline(StandardScaler(), LGBMClassifier(n_estimators=5, n_jobs=1, verbose=-1)),
        XGBClassifier(n_estimators=5, n_jobs=1),
        pytest.param(make_pipeline(StandardScaler(), KNeighborsClassifier(50)), id="50-NN"),
        KNeighborsRegressor(),
        XGBRegressor(n_estimators=5, n_jobs=1, subsample=0.8),
    ],
    ids=lambda model: type(model).__name__,
)
def test_training_rows_are_refused_and_as_many_held_out_rows_are_not(model):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(3, 1500, 4))
    y = (X[..., 0] + rng.logistic(size=(3, 1500)) > 0).astype(int)
    model.fit(X[0], y[0])
    training, held_out = (
        xw.detect_drift(X[index], X[2], y_reference=y[index], y_current=y[2], model=model)
        for index in (0, 1)
    )
    for method in (training.estimate_metrics, training.decompose_loss):
        with pytest.raises(ValueError, match="training rows"):
            method()
    assert abs(held_out.decompose_loss()["concept"]) < 0.03


@pytest.mark.parametrize(
    "model",
    [KNeighborsRegressor(), LGBMRegressor(n_estimators=50, max_depth=4, n_jobs=1, verbose=-1)],
    ids=lambda model: type(model).__name__,
)
def test_bare_training_predictions_are_refused_and_out_of_fold_ones_are_not(model):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(2, 2000, 4))
    y = X[..., 0] + rng.normal(size=(2, 2000))
    model.fit(X[0], y[0])

    def decompose_loss(predictions):
        pair = predictions, model.predict(X[1])
        drift = xw.detect_drift(*X, y_reference=y[0], y_current=y[1], predictions=pair)
        return drift.decompose_loss()

    with pytest.raises(ValueError, match="training rows"):
        decompose_loss(model.predict(X[0]))
    assert abs(decompose_loss(cross_val_predict(model, X[0], y[0]))["concept"]) < 0.06


def test_concept_part_has_a_note_only_if_it_may_be_overfitting():
    def get_note(shift):
        drift = simulation.simulate_performance(shift, "correct", 2000, np.random.default_rng(0))
        note = drift.decompose_loss().attrs.get("note")
        for metric in (None, "accuracy", "log_loss"):
            assert ("may include overfitting" in repr(drift.decompose_loss(metric))) == bool(note)
        assert drift.notes == ((note,) if note else ())
        return note

    assert "If the model was fitted" in get_note("concept")
    assert get_note("covariate") is None


def test_concept_part_has_a_note_for_sampled_or_current_training_rows():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(2, 2000, 4))
    y = X[..., 0] + rng.normal(size=(2, 2000))
    model = LGBMRegressor(n_jobs=1, verbose=-1).fit(X[0], y[0])
    drift = xw.detect_drift(X[0, :200], X[1], y_reference=y[0, :200], y_current=y[1], model=model)
    assert "If the model was fitted" in describe_loss(drift._performance)
    model = RandomForestRegressor(5, random_state=0).fit(X[0], y[0])
    drift = xw.detect_drift(X[1], X[0], y_reference=y[1], y_current=y[0], model=model)
    assert "current table holds" in drift.decompose_loss().attrs["note"]


def test_boosted_training_rows_are_refused_on_dask():
    rng = np.random.default_rng(0)
    X, y = pd.DataFrame(rng.normal(size=(1000, 2)), columns=["a", "b"]), rng.integers(2, size=1000)
    model = HistGradientBoostingClassifier(max_iter=2).fit(X, y)
    reference = dd.from_pandas(X.assign(y=y), npartitions=2)
    with pytest.raises(ValueError, match="training rows"):
        xw.detect_drift(reference, X, y_reference="y", model=model).estimate_metrics()


def test_missing_labels_or_model_are_named():
    X, y = np.random.default_rng(0).uniform(size=(100, 1)), np.arange(100) % 2
    unlabelled = xw.detect_drift(X, X, y_reference=y, model=lambda X: X[:, 0])
    assert "current has no labels" in repr(unlabelled)
    with pytest.raises(ValueError, match="Pass y_current"):
        unlabelled.decompose_loss()
    with pytest.raises(ValueError, match="Pass y_reference"):
        xw.detect_drift(X, X, y_current=y, model=lambda X: X[:, 0]).estimate_metrics()
    with pytest.raises(ValueError, match="Pass model"):
        xw.detect_drift(X, X, y_reference=y, y_current=y).decompose_loss()


@pytest.mark.parametrize("labels", [(0, 1), ("no", "yes"), (False, True)])
@pytest.mark.parametrize("index", [0, 1])
@pytest.mark.parametrize("is_dask", [False, True])
def test_current_labels_may_have_one_class(labels, index, is_dask):
    rng = np.random.default_rng(0)
    reference, current = (pd.DataFrame({"p": rng.random(500)}) for _ in range(2))
    reference["y"] = np.array(labels)[(rng.random(500) < reference["p"]).astype(int)]
    current["y"] = labels[index]
    expected = np.mean((current["p"] - index) ** 2)
    drift = xw.detect_drift(
        reference,
        dd.from_pandas(current, npartitions=2) if is_dask else current,
        y_reference="y",
        y_current="y",
        model=lambda X: X["p"].to_numpy(),
    )
    assert drift.estimate_metrics().loc["brier", "current"] == pytest.approx(expected)
    assert drift.get_profile("target").loc[str(labels[index]), "current"] == 1


@pytest.mark.parametrize("has_model", [False, True])
@pytest.mark.parametrize("y", [np.linspace(0, 1, 200), np.arange(200) % 2])
def test_constant_current_target_has_drifted(y, has_model):
    X = np.random.default_rng(0).random((200, 2))
    model = (lambda X: X[:, 0]) if has_model else None
    drift = xw.detect_drift(X, X, y_reference=y, y_current=np.ones(200), model=model)
    assert "The target has drifted" in repr(drift)
