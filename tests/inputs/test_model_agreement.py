"""Every entry point agrees with the predictions of real models from each library."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import lightgbm as lgb
import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
import xgboost as xgb
from scipy.special import expit, softmax
from sklearn.dummy import DummyRegressor
from sklearn.ensemble import RandomForestClassifier
from sklearn.frozen import FrozenEstimator
from sklearn.inspection import permutation_importance
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.model_selection import FixedThresholdClassifier, GridSearchCV
from sklearn.pipeline import Pipeline
from statsmodels.miscmodels.ordinal_model import OrderedModel

import xi_widgets as xw
from tests.magic.conftest import notebook  # noqa: F401

RNG = np.random.default_rng(0)
TABLE = pd.DataFrame(RNG.normal(size=(600, 3)), columns=["a", "b", "c"])
NUMBERS = (2 * TABLE["a"] + TABLE["b"] + RNG.normal(size=600)).rename("target")
BINARY = (NUMBERS > 0).astype(int)
WORDS = BINARY.map({0: "no", 1: "yes"})
LEVELS = ["low", "mid", "high"]
GRADES = pd.cut(NUMBERS, [-np.inf, -1, 1, np.inf], labels=LEVELS)
CODES = GRADES.cat.codes.astype(int)
X_TRAIN, X_TEST = TABLE[:300], TABLE[300:]
LIGHTGBM = {"n_estimators": 10, "n_jobs": 1, "verbose": -1}
XGBOOST = {"n_estimators": 10, "n_jobs": 1}


@dataclass(frozen=True)
class Case:
    """`predict` and `predict_proba` call the library directly, on columns in training order."""

    model: Any
    y: pd.Series
    predict: Callable | None = None
    predict_proba: Callable | None = None
    classes: list | None = None

    def get_point_predictions(self, rows):
        if self.predict:
            return np.asarray(self.predict(rows))
        return np.array(self.classes)[self.get_probabilities(rows).to_numpy().argmax(axis=1)]

    def get_probabilities(self, rows):
        values = np.asarray(self.predict_proba(rows), dtype=float)
        values = values if values.ndim == 2 else np.column_stack([1 - values, values])
        return pd.DataFrame(values, rows.index, self.classes)


def fit_estimator(model, y, *, has_probabilities=True):
    model.fit(X_TRAIN, y[:300])
    if y is NUMBERS or not has_probabilities:
        return Case(model, y, model.predict)
    return Case(model, y, model.predict, model.predict_proba, model.classes_.tolist())


def compute_logistic_gradients(y_true, margins):
    return expit(margins) - y_true, expit(margins) * expit(-margins)


def train_lightgbm(y, **parameters):
    parameters |= {"verbose": -1, "num_threads": 1}
    return lgb.train(parameters, lgb.Dataset(X_TRAIN, y[:300]), 10)


def train_xgboost(y, **parameters):
    booster = xgb.train({"nthread": 1, **parameters}, xgb.DMatrix(X_TRAIN, y[:300]), 10)
    return booster, lambda rows, **options: booster.predict(xgb.DMatrix(rows), **options)


def create_cases():
    """Yield each case's name and the case."""
    yield "sklearn forest", fit_estimator(RandomForestClassifier(5, random_state=0), GRADES)
    yield "sklearn regressor", fit_estimator(LinearRegression(), NUMBERS)
    search = GridSearchCV(LogisticRegression(), {"tol": [1e-4]}, cv=2)
    yield "sklearn search", fit_estimator(search, WORDS)
    logistic = LogisticRegression().fit(X_TRAIN, WORDS[:300])
    for name, model in {
        "frozen": FrozenEstimator(logistic),
        "threshold": FixedThresholdClassifier(logistic, threshold=0.3),
    }.items():
        yield (
            f"sklearn {name}",
            Case(model, WORDS, model.predict, model.predict_proba, ["no", "yes"]),
        )

    pipeline = Pipeline([("scale", "passthrough"), ("fit", lgb.LGBMClassifier(**LIGHTGBM))])
    yield "lightgbm after passthrough", fit_estimator(pipeline, WORDS)
    model = lgb.LGBMClassifier(objective="multiclassova", **LIGHTGBM)
    yield "lightgbm one-vs-all", fit_estimator(model, GRADES, has_probabilities=False)
    custom = lgb.LGBMClassifier(objective=compute_logistic_gradients, **LIGHTGBM)
    custom.fit(X_TRAIN, WORDS[:300])
    yield (
        "lightgbm custom objective",
        Case(
            custom,
            WORDS,
            lambda rows: np.where(custom.predict(rows, raw_score=True) > 0, "yes", "no"),
        ),
    )
    booster = train_lightgbm(CODES, objective="multiclass", num_class=3)
    yield "lightgbm booster on codes", Case(booster, GRADES, None, booster.predict, LEVELS)
    booster = train_lightgbm(BINARY, objective="binary")
    yield "lightgbm binary booster", Case(booster, BINARY, None, booster.predict, [0, 1])
    ova = train_lightgbm(CODES, objective="multiclassova", num_class=3)
    yield "lightgbm one-vs-all booster", Case(ova, CODES, lambda rows: ova.predict(rows).argmax(1))

    yield "xgboost classifier", fit_estimator(xgb.XGBClassifier(**XGBOOST), CODES)
    yield "xgboost regressor", fit_estimator(xgb.XGBRegressor(**XGBOOST), NUMBERS)
    raw = xgb.XGBClassifier(objective="binary:logitraw", **XGBOOST).fit(X_TRAIN, BINARY[:300])
    yield (
        "xgboost logitraw classifier",
        Case(
            raw,
            BINARY,
            raw.predict,
            lambda rows: expit(raw.predict(rows, output_margin=True)),
            [0, 1],
        ),
    )
    booster, predict_index = train_xgboost(CODES, objective="multi:softmax", num_class=3)
    yield (
        "xgboost softmax booster",
        Case(
            booster,
            CODES,
            predict_index,
            lambda rows: softmax(predict_index(rows, output_margin=True), axis=1),
            [0, 1, 2],
        ),
    )
    booster, predict_margin = train_xgboost(BINARY, objective="binary:logitraw")
    yield (
        "xgboost logitraw booster",
        Case(booster, BINARY, None, lambda rows: expit(predict_margin(rows)), [0, 1]),
    )
    booster, predict = train_xgboost(NUMBERS, booster="gblinear")
    yield "xgboost linear booster", Case(booster, NUMBERS, predict)

    results = smf.glm(
        "target ~ a + b + c", X_TRAIN.assign(target=WORDS), family=sm.families.Binomial()
    ).fit()
    yield "statsmodels GLM on text", Case(results, WORDS, None, results.predict, ["yes", "no"])
    results = smf.ols("target ~ a + np.exp(b) + Q('c')", X_TRAIN.assign(target=NUMBERS)).fit()
    yield "statsmodels formula", Case(results, NUMBERS, results.predict)
    logit = sm.Logit(BINARY[:300], sm.add_constant(X_TRAIN)).fit(disp=0)
    yield (
        "statsmodels with a constant",
        Case(
            logit,
            BINARY,
            None,
            lambda rows: logit.predict(sm.add_constant(rows, has_constant="add")),
            [0, 1],
        ),
    )
    results = sm.MNLogit(GRADES[:300], X_TRAIN).fit(disp=0)
    yield "statsmodels multinomial", Case(results, GRADES, None, results.predict, LEVELS)
    results = OrderedModel(GRADES[:300], X_TRAIN).fit(method="bfgs", disp=0)
    yield "statsmodels ordinal", Case(results, GRADES, None, results.predict, LEVELS)

    def predict_rows(rows):
        return 2 * rows["a"] + rows["b"]

    yield "function", Case(predict_rows, NUMBERS, predict_rows)


CASES = dict(create_cases())


def assert_explanation_agrees(explanation, case):
    y = case.y[300:]
    references = {"label": case.get_point_predictions(X_TEST)}
    if case.predict_proba:
        references[None] = case.get_probabilities(X_TEST)
    for output, predictions in references.items():
        expected = xw.explain(X_TEST, y, predictions=predictions, output=output)
        actual = explanation.at(output=output) if output else explanation
        # Unlike a score, a profile changes when the classes are permuted.
        for feature in X_TEST:
            pd.testing.assert_frame_equal(
                actual.profile(feature), expected.profile(feature), atol=1e-5
            )


def check_explain(case, rows, request):
    assert_explanation_agrees(xw.explain(rows, case.y[300:], case.model), case)


def check_magic(case, rows, request):
    shell = request.getfixturevalue("notebook")()
    shell.push({"X_test": rows, "y_test": case.y[300:], "predictor": case.model})
    # A function is used only when it is named.
    explorer = shell.run_line_magic("xi", "predictor" if callable(case.model) else "")
    assert_explanation_agrees(explorer.explanation, case)


def check_baselines(case, rows, request):
    y = case.y[300:]

    def compute_score(estimator, table, target):
        predictions = case.get_point_predictions(table)
        return -np.mean(
            (predictions - y) ** 2 if case.y is NUMBERS else predictions != y.to_numpy()
        )

    increase = permutation_importance(
        DummyRegressor(), X_TEST, None, scoring=compute_score, n_repeats=1, random_state=0
    ).importances_mean
    ratios = xw.baselines(rows, y, case.model, repeats=1).scores()["permutation"]
    expected = 1 - increase / compute_score(None, X_TEST, None)
    np.testing.assert_allclose(ratios[X_TEST.columns], expected, rtol=1e-5)


def check_owen(case, rows, request):
    x, baseline = X_TEST.loc[[X_TEST["a"].idxmax()]], X_TEST.loc[[X_TEST["a"].idxmin()]]
    hybrids = pd.concat([baseline, baseline.assign(a=x["a"].item()), x], ignore_index=True)
    label = None if case.y is NUMBERS else case.y[NUMBERS.idxmax()]
    if case.predict_proba:
        outputs = case.get_probabilities(hybrids)[label].to_numpy()
    else:
        outputs = case.get_point_predictions(hybrids)
        outputs = outputs if label is None else (outputs == label).astype(float)
    if isinstance(case.model, lgb.Booster) and case.y is GRADES:
        label = LEVELS.index(label)  # Without y, a Booster has only class indices.
    terms = xw.anchored_decomposition(
        case.model, x[rows.columns], baseline[rows.columns], label=label
    ).values
    actual = terms[()], terms[()] + terms[("a",)], terms.sum()
    np.testing.assert_allclose(actual, outputs, atol=1e-5)


@pytest.mark.parametrize("check", [check_explain, check_magic, check_baselines, check_owen])
@pytest.mark.parametrize("name", CASES)
def test_entry_point_agrees_with_model_on_reordered_columns(name, check, request):
    check(CASES[name], X_TEST[["c", "a", "b"]], request)
