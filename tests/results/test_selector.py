"""`XiSelector` as a scikit-learn transformer."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.utils import estimator_checks

import xi_widgets as xw
from tests.dependent_rows import simulate_clusters

pytestmark = pytest.mark.filterwarnings("ignore:No features were selected")


@pytest.fixture
def raw_table():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(
        {
            "empty": np.nan,
            "id": [f"row{index}" for index in range(600)],
            "age": pd.array(rng.integers(18, 80, 600), "Int64"),
            "date": pd.Timestamp("2020") + pd.to_timedelta(rng.integers(999, size=600), "D"),
            "plan": pd.Categorical(rng.choice(["basic", "pro", None], 600)),
        }
    )
    y = np.where(X.age / 20 + 2 * (X.plan == "pro") + rng.normal(size=600) > 3, "yes", "no")
    X.loc[::9, "age"] = pd.NA
    return X, y


def test_estimator_checks_pass():
    results = estimator_checks.check_estimator(xw.XiSelector(), on_skip=None, on_fail=None)
    assert len(results) > 40
    assert {r["check_name"]: r["exception"] for r in results if r["status"] == "failed"} == {}


@pytest.mark.parametrize(
    "check",
    [
        estimator_checks.check_dataframe_column_names_consistency,
        estimator_checks.check_transformer_get_feature_names_out_pandas,
        estimator_checks.check_set_output_transform_pandas,
        estimator_checks.check_global_output_transform_pandas,
        estimator_checks.check_set_output_transform_polars,
    ],
)
@pytest.mark.filterwarnings("ignore:X (has|does not have valid) feature names")
def test_dataframe_checks_pass(check):
    check("XiSelector", xw.XiSelector())


def test_raw_table_keeps_its_values_and_types(raw_table):
    X, y = raw_table
    selector = xw.XiSelector().fit(X, y)
    pd.testing.assert_frame_equal(selector.selection_, xw.explain(X, y).select_features())
    assert selector.transform(X).shape == (600, 2)
    pd.testing.assert_frame_equal(
        selector.set_output(transform="pandas").transform(X), X[["age", "plan"]]
    )


def test_polars_table_keeps_its_values_and_types(raw_table):
    X = pl.from_pandas(raw_table[0])
    selected = xw.XiSelector().set_output(transform="polars").fit_transform(X, raw_table[1])
    assert selected.equals(X["age", "plan"])
    assert selected.schema == X["age", "plan"].schema


def test_pipeline_is_cross_validated(raw_table):
    selector = xw.XiSelector(2).set_output(transform="pandas")
    pipeline = make_pipeline(selector, HistGradientBoostingClassifier(max_iter=10))
    assert cross_val_score(pipeline, *raw_table, cv=2).mean() > 0.7


def test_groups_are_followed():
    sample = simulate_clusters(np.random.default_rng(1), 5, [10] * 100)
    arguments = sample.X, sample.noise + 2 * sample.X[:, 0]
    assert xw.XiSelector(assume_independent=True).fit(*arguments).support_[1:].any()
    selector = xw.XiSelector().fit(*arguments, groups=sample.codes)
    assert selector.get_support(indices=True).tolist() == [0]


def test_column_name_as_target_is_refused(raw_table):
    with pytest.raises(TypeError, match="one target per row"):
        xw.XiSelector().fit(raw_table[0], "plan")
