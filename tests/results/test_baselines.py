import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from lightgbm import LGBMClassifier
from scipy import sparse, stats
from sklearn import ensemble
from sklearn.compose import make_column_transformer
from sklearn.decomposition import PCA
from sklearn.inspection import permutation_importance
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.metrics import get_scorer
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.tree import DecisionTreeClassifier
from xgboost import XGBClassifier

import xi_widgets as xw

RNG = np.random.default_rng(0)
X = pd.DataFrame({"weak": RNG.normal(size=400), "flat": 0.0, "strong one": RNG.normal(size=400)})
VALUE = X["weak"] + 3 * X["strong one"] + RNG.normal(size=400)
Y = (VALUE > 0).astype(int)


@pytest.mark.parametrize("is_numeric", [False, True])
def test_permutation_is_the_ratio_of_losses(is_numeric):
    y, model = (VALUE, LinearRegression()) if is_numeric else (Y, LogisticRegression())
    loss = np.mean((model.fit(X, y).predict(X) - y) ** 2)
    loss_increase = permutation_importance(
        model, X, y, scoring="neg_mean_squared_error", random_state=0
    )
    result = xw.baselines(X.assign(y=y, unused=np.arange(400)).iloc[:, ::-1], "y", model)
    ratios = result.scores()["permutation"]
    np.testing.assert_allclose(ratios[X.columns], 1 + loss_increase.importances_mean / loss)
    assert ratios["unused"] == 1
    assert "split_count" not in result.scores()
    assert "not made of trees" in repr(result)


@pytest.mark.parametrize("kind", [np.array, sparse.csr_array, pl.from_pandas, pa.table])
def test_model_receives_the_input_table_type(kind):
    table, input_types = kind(X), set()

    def model(rows):
        input_types.add(type(rows))
        if isinstance(rows, pa.Table | pl.DataFrame):
            rows = rows.to_pandas()
        return np.asarray(rows @ np.array([1, 0, 3])) > 0

    result = xw.baselines(table, VALUE.to_numpy() > 0, model).scores()
    assert input_types == {type(table)}
    expected = xw.baselines(X, VALUE > 0, model).scores()
    np.testing.assert_allclose(result["permutation"], expected["permutation"])


def test_progress_runs_to_its_end(monkeypatch):
    completed = []

    def record_progress(steps, total, description):
        yield from steps
        completed.append(description)

    monkeypatch.setattr("xi_widgets.results.permutation.track_progress", record_progress)
    xw.baselines(X, Y, LogisticRegression().fit(X, Y))
    assert completed == ["Permuting"]


def test_zero_loss_gives_nan_and_the_reason():
    result = xw.baselines(X, Y, DecisionTreeClassifier().fit(X, Y))
    assert result.scores()["permutation"].isna().all()
    assert result.correlations()["permutation_data"].isna().all()
    assert "zero" in result._repr_mimebundle_()["image/svg+xml"]


@pytest.mark.parametrize(
    "model",
    [
        ensemble.RandomForestClassifier(6, max_depth=1, max_features=None),
        ensemble.GradientBoostingClassifier(n_estimators=6, max_depth=1),
        ensemble.HistGradientBoostingClassifier(max_iter=6, max_depth=1),
        ensemble.BaggingClassifier(DecisionTreeClassifier(max_depth=1), 6),
        LGBMClassifier(n_estimators=6, max_depth=1, verbose=-1, n_jobs=1),
        XGBClassifier(n_estimators=6, max_depth=1, learning_rate=0.1, n_jobs=1),
        GridSearchCV(
            make_pipeline(
                StandardScaler(), XGBClassifier(n_estimators=6, learning_rate=0.1, n_jobs=1)
            ),
            {"xgbclassifier__max_depth": [1]},
            cv=2,
        ),
    ],
    ids=lambda model: type(model).__name__,
)
def test_six_stumps_split_six_times(model):
    result = xw.baselines(X, Y, model.fit(X, Y), repeats=1).scores()
    assert result["split_count"].to_dict() == {"strong one": 6, "weak": 0, "flat": 0}
    assert result["split_gain"].tolist() == [1, 0, 0]


def test_splits_are_traced_through_encoders():
    table = X.assign(strong=pd.Categorical(np.where(Y ^ (np.arange(400) % 50 == 0), "a_b", "c")))
    encode = make_column_transformer((OneHotEncoder(), ["strong"]), remainder="passthrough")
    for model in (
        make_pipeline(encode, StandardScaler(), DecisionTreeClassifier(max_depth=1)),
        ensemble.HistGradientBoostingClassifier(max_iter=1, max_depth=1),
    ):
        counts = xw.baselines(table, Y, model.fit(table, Y), repeats=1).scores()["split_count"]
        assert counts[counts > 0].to_dict() == {"strong": 1}
    mixed = make_pipeline(PCA(), DecisionTreeClassifier(max_depth=1)).fit(X, Y)
    assert "cannot be traced" in xw.baselines(X, Y, mixed, repeats=1).notes[1]


def test_correlations_are_spearmans(wine):
    train, test = wine.iloc[::4], wine.iloc[1::4]
    tree = DecisionTreeClassifier(max_depth=6, random_state=0)
    tree.fit(train.drop(columns="quality"), train["quality"])
    result = xw.baselines(test, "quality", tree, repeats=1)
    table = result.scores()
    np.testing.assert_allclose(
        table["split_gain"][tree.feature_names_in_], tree.feature_importances_
    )
    kuiper = xw.explain(test, "quality", tree, separation="kuiper").scores().loc[table.index]
    expected = stats.spearmanr(table["split_count"], kuiper["model_excess"]).statistic
    assert result.correlations().loc["kuiper", "split_count_model"] == pytest.approx(expected)


def test_invalid_arguments_raise_value_error():
    with pytest.raises(ValueError, match="both y and a model"):
        xw.baselines(X, Y, None)
    with pytest.raises(ValueError, match="repeats"):
        xw.baselines(X, Y, LogisticRegression().fit(X, Y), repeats=0)


def test_task_overrides_inferred_task():
    X = np.random.default_rng(0).normal(size=(200, 2))
    y = (X[:, 0] > 0) * 1

    def predict(rows):
        return 3 * rows[:, 0]

    with pytest.raises(ValueError, match="task='regression'"):
        xw.baselines(X, y, predict)
    assert xw.baselines(X, y, predict, task="regression").scores().loc["x1", "permutation"] == 1


@pytest.mark.parametrize(
    ("loss", "scoring"),
    [
        ("log_loss", "neg_log_loss"),
        ("brier", "neg_brier_score"),
        ("mae", "neg_mean_absolute_error"),
        ("rmse", "neg_root_mean_squared_error"),
    ],
)
def test_permutation_uses_the_requested_loss(loss, scoring):
    is_numeric = loss in ("mae", "rmse")
    y, model = (VALUE, LinearRegression()) if is_numeric else (Y, LogisticRegression())
    unpermuted_loss = -get_scorer(scoring)(model.fit(X, y), X, y)
    increase = permutation_importance(model, X, y, scoring=scoring, random_state=0).importances_mean
    ratios = xw.baselines(X, y, model, loss=loss).scores().loc[X.columns, "permutation"]
    np.testing.assert_allclose(ratios, 1 + increase / unpermuted_loss)


def test_log_loss_accepts_a_function_that_returns_probabilities():
    model = LogisticRegression().fit(X, Y)
    expected, actual = (
        xw.baselines(X, Y, each, loss="log_loss").scores()["permutation"]
        for each in (model, lambda rows: model.predict_proba(rows)[:, 1])
    )
    pd.testing.assert_series_equal(actual, expected)


@pytest.mark.parametrize("loss", ["log_loss", "mae", "accuracy", len])
def test_unavailable_loss_is_refused(loss):
    with pytest.raises(ValueError, match=r"loss=.* without probabilities. Use 'error_rate'"):
        xw.baselines(X, Y, lambda rows: (rows["weak"] > 0).astype(int), loss=loss)
