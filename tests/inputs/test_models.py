"""Models receive rows in their fitted format, and their classes are matched by name."""

import lightgbm as lgb
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import xgboost as xgb
from scipy import sparse
from sklearn.base import clone
from sklearn.compose import make_column_transformer
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.naive_bayes import MultinomialNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.svm import LinearSVC
from sklearn.tree import DecisionTreeClassifier

from tests.backends import memory_only
from xi_widgets.inputs.models import batches, is_model
from xi_widgets.inputs.prepare import prepare_inputs

pytestmark = pytest.mark.usefixtures("backend")

RNG = np.random.default_rng(0)
NUMERIC_FEATURES = pd.DataFrame(RNG.normal(size=(300, 3)), columns=["fixed acidity", "b", "c"])
MIXED_FEATURES = NUMERIC_FEATURES.assign(town=pd.Categorical(RNG.choice(["Oslo", "Rome"], 300)))
NUMERIC_TARGET = (NUMERIC_FEATURES["b"] + RNG.normal(size=300) / 2).to_numpy()
CLASS_CODES = np.digitize(NUMERIC_TARGET, [-0.5, 0.5])
TEXT_LABELS = np.array(["low", "mid", "high"])[CLASS_CODES]
BOOSTER_OPTIONS = {"n_estimators": 5, "n_jobs": 1}


def make_encoding_pipeline(estimator):
    encoder = make_column_transformer((OneHotEncoder(), ["town"]), remainder="passthrough")
    return make_pipeline(encoder, estimator)


@pytest.mark.parametrize(
    ("model", "y", "name"),
    [
        (make_encoding_pipeline(LogisticRegression()), TEXT_LABELS, "LogisticRegression"),
        (
            GridSearchCV(
                make_encoding_pipeline(LogisticRegression()),
                {"logisticregression__tol": [1e-4]},
                cv=2,
            ),
            TEXT_LABELS,
            "LogisticRegression",
        ),
        (lgb.LGBMClassifier(verbose=-1, **BOOSTER_OPTIONS), TEXT_LABELS, "LGBMClassifier"),
        (
            xgb.XGBClassifier(enable_categorical=True, **BOOSTER_OPTIONS),
            CLASS_CODES,
            "XGBClassifier",
        ),
    ],
)
def test_classifier_receives_columns_in_fitted_order(model, y, name):
    model = clone(model)
    assert is_model(model)
    with pytest.raises(ValueError, match="not fitted"):
        prepare_inputs(MIXED_FEATURES, y, model)
    model.fit(MIXED_FEATURES, y)
    reordered = MIXED_FEATURES.iloc[:, ::-1].assign(extra=1, y=y).rename(columns={"b": " b"})
    inputs = prepare_inputs(reordered, "y", model)
    assert (inputs.classes, inputs.model_name) == (tuple(model.classes_), name)
    np.testing.assert_allclose(
        inputs.targets.proba.values, model.predict_proba(MIXED_FEATURES), atol=1e-6
    )
    assert np.array_equal(
        model.classes_[inputs.targets.predicted_labels.values], model.predict(MIXED_FEATURES)
    )


@pytest.mark.parametrize(
    ("y", "lightgbm", "xgboost"),
    [
        (
            CLASS_CODES,
            {"objective": "multiclass", "num_class": 3},
            {"objective": "multi:softprob", "num_class": 3},
        ),
        (CLASS_CODES // 2, {"objective": "binary"}, {"objective": "binary:logistic"}),
        (CLASS_CODES, {}, {}),
    ],
)
@pytest.mark.parametrize("with_y", [True, False])
def test_native_boosters_declare_their_task(y, lightgbm, xgboost, with_y):
    matrix = xgb.DMatrix(MIXED_FEATURES, y, enable_categorical=True)
    lightgbm_booster = lgb.train(
        {"verbose": -1, "num_threads": 1, **lightgbm}, lgb.Dataset(MIXED_FEATURES, y), 3
    )
    xgboost_booster = xgb.train({"nthread": 1, **xgboost}, matrix, 3)
    for booster, expected in (
        (lightgbm_booster, lightgbm_booster.predict(MIXED_FEATURES)),
        (xgboost_booster, xgboost_booster.predict(matrix)),
    ):
        targets = prepare_inputs(
            MIXED_FEATURES.iloc[:, ::-1], y if with_y else None, booster
        ).targets
        actual = targets.proba.values if lightgbm else targets.predicted_values
        np.testing.assert_allclose(
            actual[:, 1] if actual.ndim > expected.ndim else actual, expected, atol=1e-6
        )


@pytest.mark.parametrize("y", [TEXT_LABELS, CLASS_CODES + 1])
def test_zero_based_class_codes_do_not_match_other_labels(y):
    model = xgb.XGBClassifier(**BOOSTER_OPTIONS).fit(NUMERIC_FEATURES, CLASS_CODES)
    with pytest.raises(ValueError, match="matched by name, never by position"):
        prepare_inputs(NUMERIC_FEATURES, y, model)


@pytest.mark.parametrize("y", [TEXT_LABELS, CLASS_CODES])
@pytest.mark.parametrize(("unseen", "absent"), [(0, None), (None, 0), (2, 0)])
def test_class_may_be_absent_from_model_or_data(y, unseen, absent):
    model = LogisticRegression().fit(
        NUMERIC_FEATURES[unseen != CLASS_CODES], y[unseen != CLASS_CODES]
    )
    rows = absent != CLASS_CODES
    inputs = prepare_inputs(NUMERIC_FEATURES[rows], y[rows], model)
    expected = pd.DataFrame(model.predict_proba(NUMERIC_FEATURES[rows]), columns=model.classes_)
    assert inputs.classes == tuple(np.unique(y))
    np.testing.assert_allclose(
        inputs.targets.proba.values, expected.reindex(columns=inputs.classes, fill_value=0)
    )


def test_whitespace_in_model_classes_is_ignored():
    padded_labels = np.where(np.arange(300) % 2, TEXT_LABELS, np.char.add(" ", TEXT_LABELS))
    model = LogisticRegression().fit(NUMERIC_FEATURES, padded_labels)
    inputs = prepare_inputs(NUMERIC_FEATURES, TEXT_LABELS, model)
    assert inputs.classes == ("high", "low", "mid")
    proba = model.predict_proba(NUMERIC_FEATURES)
    np.testing.assert_allclose(inputs.targets.proba.values, proba[:, :3] + proba[:, 3:])


def test_task_is_inferred_from_model():
    regressor = LinearRegression().fit(NUMERIC_FEATURES, CLASS_CODES)
    assert prepare_inputs(NUMERIC_FEATURES, CLASS_CODES, regressor).task.name == "regression"
    classifier = LinearSVC().fit(NUMERIC_FEATURES, TEXT_LABELS)
    inputs = prepare_inputs(NUMERIC_FEATURES, model=classifier)
    assert (inputs.classes, inputs.targets.proba) == (("high", "low", "mid"), None)


def test_frozen_estimator_accepts_renamed_features():
    model = LogisticRegression().fit(NUMERIC_FEATURES, TEXT_LABELS)
    assert is_model(FrozenEstimator(model))
    inputs = prepare_inputs(
        NUMERIC_FEATURES.iloc[:, ::-1],
        TEXT_LABELS,
        FrozenEstimator(model),
        feature_names=list("pqr"),
    )
    np.testing.assert_allclose(inputs.targets.proba.values, model.predict_proba(NUMERIC_FEATURES))


def test_bound_method_uses_classes_and_columns_of_its_estimator():
    model = LogisticRegression().fit(NUMERIC_FEATURES, TEXT_LABELS)
    inputs = prepare_inputs(NUMERIC_FEATURES.iloc[:, ::-1], model=model.predict_proba)
    assert inputs.classes == ("high", "low", "mid")
    np.testing.assert_allclose(inputs.targets.proba.values, model.predict_proba(NUMERIC_FEATURES))


@pytest.mark.parametrize(
    "table",
    [
        NUMERIC_FEATURES,
        NUMERIC_FEATURES["b"],
        NUMERIC_FEATURES.to_numpy(),
        NUMERIC_FEATURES.to_numpy().reshape(300, 3, 1),
        NUMERIC_FEATURES.to_records(index=False),
        pl.from_pandas(NUMERIC_FEATURES),
        pl.Series(NUMERIC_TARGET),
        pa.table(NUMERIC_FEATURES),
        sparse.csr_matrix(NUMERIC_FEATURES),
        sparse.csc_array(NUMERIC_FEATURES),
    ],
)
@memory_only
def test_function_receives_batches_of_input_type_without_dropped_rows(table, monkeypatch):
    monkeypatch.setattr(batches, "BATCH_ROWS", 100)
    batch_descriptions = []

    def model(rows):
        batch_descriptions.append((type(rows), rows.shape))
        return np.full(rows.shape[0], len(batch_descriptions) + 0.5)

    y = np.where(np.arange(300) % 10, NUMERIC_TARGET, np.nan)
    inputs = prepare_inputs(table, y, model, sample_weight=np.arange(300) % 10 != 1)
    assert batch_descriptions == [
        (type(table), (count, *table.shape[1:])) for count in (100, 100, 40)
    ]
    assert inputs.targets.predicted_values.tolist() == [1.5] * 100 + [2.5] * 100 + [3.5] * 40


@memory_only
def test_each_method_is_called_once_without_the_target():
    calls = []

    class Model:
        classes_ = (0, 1, 2)

        def predict(self, rows):
            calls.append(list(rows))
            return np.full(len(rows), 2)

        def predict_proba(self, rows):
            calls.append(list(rows))
            return np.tile([0.5, 0.25, 0.25], (len(rows), 1))

    inputs = prepare_inputs(NUMERIC_FEATURES.assign(y=CLASS_CODES), "y", Model())
    assert calls == [list(NUMERIC_FEATURES)] * 2
    assert set(inputs.targets.predicted_labels.values) == {2}


def test_empty_rows_are_not_passed_to_model():
    model = LogisticRegression().fit(NUMERIC_FEATURES, TEXT_LABELS)
    inputs = prepare_inputs(NUMERIC_FEATURES.reindex(range(-1, 302)), model=model)
    assert inputs.dropped_row_count == 3
    np.testing.assert_allclose(inputs.targets.proba.values, model.predict_proba(NUMERIC_FEATURES))


@pytest.mark.parametrize("make_table", [np.array, pd.DataFrame, sparse.csr_array])
@memory_only
def test_model_cannot_mutate_input_table(make_table):
    def mutate_rows(rows):
        if isinstance(rows, pd.DataFrame):
            rows.iloc[:, 0] = 0.0
            rows["new"] = 1
        else:
            rows *= 0
        return NUMERIC_TARGET

    table = make_table(NUMERIC_FEATURES.to_numpy())
    inputs = prepare_inputs(table, model=mutate_rows)
    assert np.array_equal(table.toarray() if sparse.issparse(table) else table, NUMERIC_FEATURES)
    assert np.array_equal(inputs.table.blocks[0].get_column(0)[0], NUMERIC_FEATURES.iloc[:, 0])


def test_reordered_function_output_is_aligned_by_index():
    inputs = prepare_inputs(NUMERIC_FEATURES, model=lambda rows: rows["b"].sort_values())
    assert np.array_equal(inputs.targets.predicted_values, NUMERIC_FEATURES["b"])


def test_images_and_series_are_reshaped_to_fitted_shape():
    images = RNG.random((300, 2, 4))
    image_model = LinearRegression().fit(images.reshape(300, -1), NUMERIC_TARGET)
    expected = image_model.predict(images.reshape(300, -1))
    np.testing.assert_allclose(
        prepare_inputs(images, model=image_model).targets.predicted_values, expected
    )
    series_model = LinearRegression().fit(NUMERIC_FEATURES[["b"]], NUMERIC_TARGET)
    expected = series_model.predict(NUMERIC_FEATURES[["b"]])
    np.testing.assert_allclose(
        prepare_inputs(NUMERIC_FEATURES["b"], model=series_model).targets.predicted_values, expected
    )
    text_model = make_pipeline(CountVectorizer(), MultinomialNB()).fit(TEXT_LABELS, CLASS_CODES)
    assert np.array_equal(
        prepare_inputs(pd.Series(TEXT_LABELS), model=text_model).targets.predicted_labels.values,
        CLASS_CODES,
    )


def test_model_fitted_on_array_matches_columns_by_index():
    model = lgb.LGBMRegressor(verbose=-1, **BOOSTER_OPTIONS).fit(
        NUMERIC_FEATURES.to_numpy(), NUMERIC_TARGET
    )
    prediction = prepare_inputs(NUMERIC_FEATURES, model=model).targets.predicted_values
    np.testing.assert_allclose(prediction, model.predict(NUMERIC_FEATURES))


@pytest.mark.parametrize(
    ("model", "error", "message"),
    [
        (LogisticRegression, TypeError, "Make an instance"),
        (StandardScaler().fit(NUMERIC_FEATURES), TypeError, "cannot predict"),
        (make_pipeline(StandardScaler()).fit(NUMERIC_FEATURES), TypeError, "cannot predict"),
        (NUMERIC_TARGET, TypeError, "predictions="),
        (
            LinearRegression().fit(MIXED_FEATURES.assign(town=1), NUMERIC_TARGET),
            ValueError,
            "X lacks: 'town'",
        ),
        (
            LinearRegression().fit(NUMERIC_FEATURES.assign(y=NUMERIC_TARGET), NUMERIC_TARGET),
            ValueError,
            "the target 'y'",
        ),
        (LinearRegression().fit(np.eye(2), [1, 2]), ValueError, "on 2 columns, but X has 3"),
        (LinearRegression().fit(NUMERIC_FEATURES, NUMERIC_FEATURES), ValueError, "several targets"),
        (lambda rows: np.full(len(rows), np.nan), ValueError, "NaN"),
        (lambda rows: 1.0, ValueError, r"shape \(\) for (300|150) rows"),
        (lambda rows: rows[1:], ValueError, r"shape (\(299, 3\) for 300|\(149, 3\) for 150) rows"),
        (lambda rows: rows["nothing"], KeyError, "Raised by model"),
    ],
)
def test_invalid_model_raises_with_cause(model, error, message):
    with pytest.raises(error, match=message):
        prepare_inputs(NUMERIC_FEATURES.assign(y=NUMERIC_TARGET), "y", model)


def test_model_passed_as_y_raises():
    with pytest.raises(TypeError, match="a model goes in model="):
        prepare_inputs(NUMERIC_FEATURES, LinearRegression().fit(NUMERIC_FEATURES, NUMERIC_TARGET))


@pytest.mark.parametrize(
    ("estimator", "y"),
    [
        (RandomForestClassifier(5, random_state=0), TEXT_LABELS),
        (RandomForestRegressor(5, random_state=0), NUMERIC_TARGET),
        (DecisionTreeClassifier(random_state=0), TEXT_LABELS),
    ],
)
def test_tree_model_detects_training_rows(estimator, y):
    model = make_encoding_pipeline(estimator).fit(MIXED_FEATURES[:150], y[:150])
    row_slices = (slice(150), slice(None), slice(150, None), slice(200, None))
    actual = [prepare_inputs(MIXED_FEATURES[rows], y[rows], model) for rows in row_slices]
    assert [inputs.has_training_rows for inputs in actual] == [True, True, False, None]
    assert actual[0].training_row_count == 150


@memory_only
def test_tree_model_detects_sparse_training_rows():
    matrix = sparse.csc_array(NUMERIC_FEATURES)
    assert prepare_inputs(
        matrix, TEXT_LABELS, DecisionTreeClassifier().fit(matrix, TEXT_LABELS)
    ).has_training_rows


@pytest.mark.parametrize("used_columns", [["b"], [1]])
def test_columns_that_a_pipeline_drops_may_be_the_target_or_absent(used_columns):
    frame = NUMERIC_FEATURES.assign(amount=NUMERIC_TARGET)
    selector = make_column_transformer((StandardScaler(), used_columns))
    model = make_pipeline(selector, LinearRegression()).fit(frame, NUMERIC_TARGET)
    for table in (frame, frame[["amount", "b"]]):
        actual = prepare_inputs(table, "amount", model).targets.predicted_values
        assert actual == pytest.approx(model.predict(frame))
    with pytest.raises(ValueError, match="lacks: 'b'"):
        prepare_inputs(frame.drop(columns="b"), "amount", model)


@pytest.mark.filterwarnings("error")
def test_named_array_is_passed_as_frame_to_model_fitted_on_frame():
    model = make_encoding_pipeline(LinearRegression()).fit(MIXED_FEATURES, NUMERIC_TARGET)
    reversed_frame = MIXED_FEATURES.iloc[:, ::-1]
    for table in (reversed_frame.to_numpy(), reversed_frame.to_records(index=False)):
        inputs = prepare_inputs(table, NUMERIC_TARGET, model, feature_names=reversed_frame.columns)
        np.testing.assert_allclose(inputs.targets.predicted_values, model.predict(MIXED_FEATURES))


@pytest.mark.parametrize("seed", range(3))
def test_large_held_out_set_is_not_detected_as_training_rows(seed):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(5500, 4))
    y = X[:, 0] + rng.normal(size=5500) > 0
    forest = RandomForestClassifier(5, min_samples_leaf=5, random_state=0).fit(X[:500], y[:500])
    assert not prepare_inputs(X[500:], y[500:], forest).has_training_rows
    assert prepare_inputs(X[:500], y[:500], forest).has_training_rows
    assert prepare_inputs(X[:500], y[:500], FrozenEstimator(forest)).has_training_rows


def test_training_rows_are_unknown_for_trees_with_native_categories():
    X = pd.DataFrame({"kind": pd.Categorical(list("abcd") * 50), "size": np.arange(200.0)})
    y = np.arange(200) % 3 > 0
    tree = DecisionTreeClassifier(categorical_features="from_dtype").fit(X, y)
    assert prepare_inputs(X, y, tree).has_training_rows is None
