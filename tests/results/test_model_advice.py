"""What the findings about a model state, ask and advise."""

import re

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit, softmax
from sklearn.compose import make_column_transformer
from sklearn.ensemble import GradientBoostingRegressor, RandomForestClassifier
from sklearn.linear_model import LinearRegression, LogisticRegression, RidgeClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, TargetEncoder
from sklearn.tree import DecisionTreeRegressor

import xi_widgets as xw
from tests.faulty_models import (
    LOSS_CASES,
    MODEL_KINDS,
    FunctionRegressor,
    get_finding_keys,
    make_loss_explanation,
    sample_classes,
)
from tests.widgets.client import request_panel
from xi_widgets.results.findings import detect_findings
from xi_widgets.results.findings.actions import Action


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def sample_table(rng, row_count=3000):
    return pd.DataFrame(rng.normal(size=(row_count, 3)), columns=["a", "b", "c"])


def get_message(explanation, kind):
    frame = explanation.findings()
    return frame["message"][frame["kind"] == kind].item()


def get_actions(explanation):
    return {*finding.actions for finding in detect_findings(explanation._context)}


@pytest.mark.parametrize("case", LOSS_CASES)
def test_exact_model_has_no_finding_under_its_own_loss(case):
    assert not MODEL_KINDS & set(make_loss_explanation(case).findings()["kind"])


def test_fitted_quantile_model_keeps_feature_that_sets_the_spread(rng):
    X = sample_table(rng, 6000)
    y = X["a"] + rng.normal(size=6000) * np.exp(X["b"] / 2)
    model = GradientBoostingRegressor(loss="quantile", alpha=0.9, max_depth=2, random_state=0)
    model.fit(X[:3000], y[:3000])
    assert get_finding_keys(xw.explain(X[3000:], y[3000:], model)) == set()


@pytest.mark.usefixtures("backend")
def test_quantile_gap_reports_coverage(rng):
    X = sample_table(rng).assign(b=np.arange(3000) % 4 == 0)
    y = X["a"] + X["b"] + rng.normal(size=3000)
    model = FunctionRegressor(lambda X: X[:, 0].astype(float) + 1.6, "quantile", 0.9)
    coverage = (y <= model.predict(X))[X["b"]].mean()
    assert f"(750 rows), the target is at or below the prediction in {coverage:.0%} " in (
        get_message(xw.explain(X, y, model), "missed")
    )


def test_undeclared_quantile_gets_question_and_no_advice(rng):
    X = sample_table(rng)
    spread = np.exp(X["b"] / 2)
    y = X["a"] + spread * rng.normal(size=3000)
    predictions = X["a"] + 1.28 * spread
    explanation = xw.explain(X, y - X["c"], predictions=predictions)
    messages = explanation.findings()["message"]
    assert f"In {(y - X['c'] <= predictions).mean():.0%} of them, the target is at" in messages[0]
    assert len(messages) > 1
    assert messages.str.contains("meant as means?", regex=False).all()
    assert not get_actions(explanation)


def test_noise_free_formula_is_questioned_and_does_not_hide_overall_bias(rng):
    X = sample_table(rng)
    y = X["a"] + X["b"]
    exact = xw.explain(X, y, predictions=y)
    assert get_finding_keys(exact) == {("leak", "a"), ("leak", "b")}
    assert exact.findings()["message"].str.contains("If so, it is no leak").all()
    assert ("miscalibrated", None) in get_finding_keys(xw.explain(X, y, predictions=y + 0.5))


@pytest.mark.parametrize(("effect", "condition"), [(-1.8, "1 or more"), (1.8, "0")])
def test_insignificant_overall_bias_is_not_blamed_on_feature(rng, effect, condition):
    X = sample_table(rng, 4000).assign(day=np.arange(4000) % 7)
    level = np.repeat([7, -1, 7, -1], 1000)
    y = 3 * X["a"] + level + effect * (X["day"] == 0) + rng.normal(size=4000)
    explanation = xw.explain(X, y, predictions=3 * X["a"], groups=np.arange(4000) // 400)
    assert get_finding_keys(explanation) == {("missed", "day")}
    message = get_message(explanation, "missed")
    assert message.startswith(f"Where 'day' is {condition} (")
    assert "in the other rows" in message


def test_underdispersed_regressor_asks_about_training_rows(rng):
    X = sample_table(rng)
    score = X.sum(axis=1)
    explanation = xw.explain(X, score + rng.normal(size=3000), predictions=0.7 * score)
    assert "Was it fitted on these rows?" in get_message(explanation, "miscalibrated")


def test_quantile_model_of_noise_is_no_better_than_baseline(rng):
    model = FunctionRegressor(lambda X: 1.28 + 0.01 * X[:, 0], "quantile", 0.9)
    explanation = xw.explain(sample_table(rng), rng.normal(size=3000), model)
    assert "pinball D²" in get_message(explanation, "no_better_than_baseline")


@pytest.mark.usefixtures("backend")
def test_message_says_whether_model_has_feature(rng):
    X = sample_table(rng)
    y = X["a"] + X["b"] ** 2 + rng.normal(size=3000)
    lacking, having = (
        xw.explain(X, y, LinearRegression().fit(X[columns], y)) for columns in (["a"], ["a", "b"])
    )
    unknown = xw.explain(X, y, predictions=X["a"] + 1)
    assert "lacks 'b'. Is its value known before the outcome?" in get_message(lacking, "missed")
    assert "The model already takes 'b' as an input." in get_message(having, "missed")
    assert "lack 'b', and is its value known before the outcome?" in get_message(unknown, "missed")
    assert get_actions(lacking) == get_actions(unknown) == {Action.ADD_FEATURE}
    assert get_actions(having) == set()


@pytest.mark.usefixtures("backend")
@pytest.mark.parametrize(
    ("slopes", "order"), [([0, 2], [1, 0]), ([-2, 0, 2], [2, 1, 0]), ([-2, 0, 2], [1, 2, 0])]
)
def test_permuted_probability_columns_are_the_only_finding(rng, slopes, order):
    X = sample_table(rng)
    proba = softmax(np.outer(X["a"], slopes), axis=1)
    explanation = xw.explain(X, sample_classes(rng, proba), predictions=proba[:, order])
    assert get_finding_keys(explanation) == {("swapped_classes", None)}


def test_uninformative_probabilities_are_not_swapped(rng):
    for _ in range(10):
        X = sample_table(rng, 300)
        explanation = xw.explain(X, rng.integers(2, size=300), predictions=expit(X["a"]))
        assert ("swapped_classes", None) not in get_finding_keys(explanation)


def test_overall_bias_is_first_and_all_means_are_those_of_the_output(rng):
    X = sample_table(rng).assign(b=np.arange(3000) % 4 == 0)
    y, predictions = 100 * (X["a"] + 2 * X["b"] + rng.normal(size=3000)), 100 * X["a"] + 400
    frame = xw.explain(X, y, predictions=predictions).findings()
    assert frame["kind"].tolist() == ["miscalibrated", "missed"]
    quoted = re.findall(r"averages (\S+) and the model expects (\d+)", " ".join(frame["message"]))
    masks = np.ones(3000, dtype=bool), X["b"], ~X["b"]
    expected = [(y[mask].mean(), predictions[mask].mean()) for mask in masks]
    np.testing.assert_allclose(np.array(quoted, dtype=float), expected, atol=0.5)


def test_doubled_rate_of_rare_class_is_miscalibrated(rng):
    X = sample_table(rng, 30_000)
    proba = expit(X["a"] - 6)
    explanation = xw.explain(X, rng.random(30_000) < proba, predictions=proba / 2)
    assert get_message(explanation, "miscalibrated").startswith("Over all 30,000 rows")


def test_calibration_range_reproduces_row_count(rng):
    X = sample_table(rng)
    proba = expit(3 * X["a"])
    explanation = xw.explain(X, (rng.random(3000) < expit(X["a"])).astype(int), predictions=proba)
    pattern = r"class 1 a probability of (\S+)% to (\S+)% \((\S+) rows"
    low, high, count = re.search(pattern, get_message(explanation, "miscalibrated")).groups()
    assert f"{(100 * proba).between(float(low), float(high)).sum():,}" == count


@pytest.mark.parametrize("shifted_share", [0.08, 0.5])
@pytest.mark.parametrize("has_labels", [False, True])
def test_gap_beyond_range_of_reference_is_attributed_to_drift(rng, shifted_share, has_labels):
    reference, X = sample_table(rng), sample_table(rng)
    X["b"] += 7 * (rng.random(3000) < shifted_share)
    y_reference, y = (t["a"] + t["b"] + rng.normal(size=3000) for t in (reference, X))
    tree = DecisionTreeRegressor(min_samples_leaf=50, random_state=0).fit(reference, y_reference)
    labels = y_reference if has_labels else None
    frame = xw.explain(X, y, tree, reference=reference, y_reference=labels).findings()
    is_gap = frame["kind"].isin(MODEL_KINDS) & (frame["feature"] == "b")
    assert "'b' has drifted from the reference" in frame["message"][is_gap].item()


@pytest.mark.usefixtures("backend")
@pytest.mark.parametrize(("curvature", "phrase"), [(1, "in both tables"), (0, "The gap is new")])
def test_reference_shows_whether_gap_is_new(rng, curvature, phrase):
    reference, X = sample_table(rng), sample_table(rng)
    y_reference, y = (
        3 * t["a"] + scale * (t["b"] ** 2 - 1) / 2 + rng.normal(size=3000)
        for t, scale in ((reference, curvature), (X, 1))
    )
    model = LinearRegression().fit(reference, y_reference)
    explanation = xw.explain(X, y, model, reference=reference, y_reference=y_reference)
    assert phrase in get_message(explanation, "missed")


def test_rows_apart_from_reference_are_not_questioned_as_training_rows(rng):
    reference, X = sample_table(rng), sample_table(rng)
    y_reference, y = (rng.logistic(3 * t["a"]) > 0 for t in (reference, X))
    model = LogisticRegression(alpha=500).fit(reference, y_reference)
    unknown, held_out = (
        get_message(xw.explain(X, y, model, reference=rows), "miscalibrated")
        for rows in (None, reference)
    )
    assert "fitted on these rows" in unknown
    assert "fitted on these rows" not in held_out


@pytest.mark.parametrize(
    ("encoder", "expected"), [(TargetEncoder(), None), (OneHotEncoder(), False)]
)
def test_only_repeatable_transform_proves_rows_held_out(rng, encoder, expected):
    X = sample_table(rng, 1200).assign(c=rng.choice(list("pqrstuv"), 1200))
    y = rng.logistic(X["a"]) > 0
    transformer = make_column_transformer((encoder, ["c"]), remainder="passthrough")
    model = make_pipeline(transformer, RandomForestClassifier(30, random_state=0))
    model.fit(X[:600], y[:600])
    assert ("training_rows", None) in get_finding_keys(xw.explain(X[:600], y[:600], model))
    held_out = xw.explain(X[600:], y[600:], model)
    assert held_out._context.dataset.inputs.has_training_rows is expected
    assert ("training_rows", None) not in get_finding_keys(held_out)


def test_small_gap_is_listed_last_and_is_not_urgent(rng):
    X = sample_table(rng, 10_000).assign(b=np.arange(10_000) % 10 == 0, c=1)
    proba = expit(X["a"] / 2)
    y = rng.random(10_000) < proba + 0.12 * X["b"]
    explanation = xw.explain(X, y, predictions=proba, assume_independent=True)
    assert explanation.findings()["kind"].tolist() == ["constant", "minor_gap"]
    item = request_panel(explanation.widget(), "findings")["items"][-1]
    assert (item["tag"], item["isUrgent"]) == ("minor gap", False)


@pytest.mark.usefixtures("backend")
def test_opposite_faults_in_correlated_features_are_both_named(rng):
    X = sample_table(rng, 6000)
    X["c"] = 0.9 * X["b"] + 0.44 * X["c"]
    y = 3 * X["a"] + X["b"] + rng.normal(size=6000)
    explanation = xw.explain(X, y, predictions=3 * X["a"] + X["c"])
    assert {"b", "c"} <= set(explanation.findings()["feature"])


def test_gaps_that_mask_each_other_are_both_large(data_dir):
    table = pd.read_csv(data_dir / "compas-scores-two-years.csv")
    X, y = table[["age", "priors_count", "sex", "race"]], table["two_year_recid"]
    explanation = xw.explain(X, y, predictions=table["decile_score"], link="score")
    assert {("missed", "age"), ("missed", "priors_count")} <= get_finding_keys(explanation)


def test_missed_shift_does_not_accuse_feature_that_sets_the_spread(rng):
    X = sample_table(rng, 6000)
    y = X["a"] + rng.normal(size=6000) * np.exp(X["b"] / 2) + 1.5 * (X["c"] > 1)
    model = FunctionRegressor(lambda X: X[:, 0] + 1.28155 * np.exp(X[:, 1] / 2), "quantile", 0.9)
    assert set(xw.explain(X, y, model).findings()["feature"].dropna()) == {"c"}


def test_softmax_fitted_to_margins_causes_no_gap():
    rng = np.random.default_rng(1)
    X = rng.normal(size=(6000, 4))
    y = sample_classes(rng, softmax(X @ rng.normal(size=(4, 3)) * 1.5, axis=1))
    table = pd.DataFrame(X, columns=list("abcd"))
    complete, lacking = (
        xw.explain(table[2000:], y[2000:], RidgeClassifier().fit(table[names][:2000], y[:2000]))
        for names in (list("abcd"), list("abd"))
    )
    assert get_finding_keys(complete) == set()
    assert ("missed", "c") in get_finding_keys(lacking)
