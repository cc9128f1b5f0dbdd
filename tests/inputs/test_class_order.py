"""The class order of unnamed probability columns, and what kind of output a column holds."""

import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy.special import softmax
from sklearn.cluster import KMeans

import xi_widgets as xw
from xi_widgets.inputs.prepare import prepare_inputs

RNG = np.random.default_rng(0)
X = pd.DataFrame(RNG.normal(size=(600, 2)), columns=["a", "b"])
LEVELS = ["low", "mid", "high"]


def predict_probabilities(rows):
    return softmax(np.outer(rows["a"], [-2, 0, 2]), axis=1)


PROBABILITIES = predict_probabilities(X)
CODES = (RNG.random((600, 1)) > PROBABILITIES.cumsum(axis=1)).sum(axis=1)
GRADES = pd.Series(pd.Categorical.from_codes(CODES, LEVELS))
SORTED_PROBABILITIES = PROBABILITIES[:, np.argsort(LEVELS)]
BINARY = (X["a"] + RNG.normal(size=600) > 0).to_numpy(int)


@pytest.mark.parametrize("probabilities", [PROBABILITIES, SORTED_PROBABILITIES])
@pytest.mark.parametrize(
    "y",
    [GRADES, GRADES.cat.add_categories("unused"), pl.Series(list(GRADES), dtype=pl.Enum(LEVELS))],
)
def test_target_decides_between_sorted_and_category_order(y, probabilities):
    actual = prepare_inputs(X, y, predictions=probabilities).targets.proba.values
    np.testing.assert_allclose(actual, SORTED_PROBABILITIES)


def test_single_column_follows_category_order():
    y = pd.Series(pd.Categorical.from_codes(BINARY, ["stayed", "left"]))
    inputs = prepare_inputs(X, y, predictions=PROBABILITIES[:, 2])
    assert inputs.classes == ("left", "stayed")
    np.testing.assert_allclose(inputs.targets.proba.values[:, 0], PROBABILITIES[:, 2])


def test_small_dask_partitions_share_one_class_order():
    table = X.assign(y=GRADES)
    actual, expected = (
        xw.explain(rows, "y", predict_probabilities, label="low").scores()["model"]
        for rows in (dd.from_pandas(table, 30), table)
    )
    np.testing.assert_allclose(actual, expected, atol=0.01)


def test_undecidable_order_is_refused():
    with pytest.raises(ValueError, match=r"two orders.*Name the columns"):
        prepare_inputs(X, GRADES, predictions=RNG.dirichlet([1, 1, 1], 600))


@pytest.mark.parametrize(
    ("y", "predictions"),
    [(GRADES.astype(str), PROBABILITIES), (np.array(["no", "yes"])[BINARY], PROBABILITIES[:, 0])],
)
def test_sorted_order_is_refused_when_target_contradicts_it(y, predictions):
    with pytest.raises(ValueError, match=r"contradicts.*Name the columns"):
        prepare_inputs(X, y, predictions=predictions)


@pytest.mark.parametrize("class_count", [2, 3, 10])
def test_uninformative_probabilities_keep_sorted_order(class_count):
    rng = np.random.default_rng(class_count)
    for _ in range(10):
        y = rng.choice(list("abcdefghij")[:class_count], 600)
        probabilities = rng.dirichlet(np.ones(class_count), 600)
        actual = prepare_inputs(X, y, predictions=probabilities).targets.proba.values
        np.testing.assert_allclose(actual, probabilities)


def test_confusing_two_of_many_classes_keeps_sorted_order():
    codes = np.arange(600) % 10
    probabilities = np.eye(10)[np.where(codes < 2, 1 - codes, codes)]
    inputs = prepare_inputs(X, np.array(list("abcdefghij"))[codes], predictions=probabilities)
    np.testing.assert_array_equal(inputs.targets.proba.values, probabilities)


@pytest.mark.parametrize(("offset", "level_count"), [(0, 10), (1, 5), (0, 100)])
def test_risk_score_is_refused(offset, level_count):
    score = offset + pd.qcut(X["a"], level_count, labels=False)
    with pytest.raises(ValueError, match=r"predictions gives .* scores or cluster indices"):
        prepare_inputs(X, BINARY, predictions=score)


def test_occasional_predictions_of_absent_classes_are_labels():
    predictions = np.concatenate([np.arange(2, 10), BINARY[8:]])
    assert prepare_inputs(X, BINARY, predictions=predictions).classes == tuple(range(10))


def test_clusterer_gives_classes_however_many():
    model = KMeans(60, n_init=1, random_state=0).fit(X)
    inputs = prepare_inputs(X, model=model)
    assert inputs.classes == tuple(range(60))
    np.testing.assert_array_equal(inputs.targets.predicted_labels.values, model.predict(X))
    with pytest.raises(ValueError, match="cluster indices"):
        prepare_inputs(X, BINARY, model)
    with pytest.raises(ValueError, match="clusters"):
        xw.baseline_shapley(model, X[:1], X[1:2])


def test_half_precision_probabilities_are_normalized():
    bfloat16 = (PROBABILITIES.astype(np.float32).view(np.uint32) & 0xFFFF0000).view(np.float32)
    assert bfloat16.sum(axis=1).min() < 0.996
    for probabilities in (bfloat16, PROBABILITIES.astype(np.float16)):
        actual = prepare_inputs(X, CODES, predictions=probabilities).targets.proba.values
        np.testing.assert_allclose(actual, PROBABILITIES, atol=0.005)
        np.testing.assert_allclose(actual.sum(axis=1), 1)


def test_classifier_with_unnormalized_scores_keeps_its_labels():
    class Classifier:
        classes_ = (0, 1, 2)

        def predict(self, rows):
            return predict_probabilities(rows).argmax(axis=1)

        def predict_proba(self, rows):
            return 2 * predict_probabilities(rows)

    targets = prepare_inputs(X, CODES, Classifier()).targets
    assert targets.proba is None
    np.testing.assert_array_equal(targets.predicted_labels.values, PROBABILITIES.argmax(axis=1))
