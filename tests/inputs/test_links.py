import numpy as np
import pandas as pd
import pytest
from scipy.special import expit, log_softmax, softmax
from sklearn.isotonic import IsotonicRegression
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC, LinearSVC

import xi_widgets as xw
from tests.magic.conftest import notebook
from xi_widgets.inputs.prepare import prepare_inputs

__all__ = ["notebook"]

_rng = np.random.default_rng(0)
X = pd.DataFrame(_rng.normal(size=(2000, 3)), columns=list("abc"))
LOGITS = X.to_numpy() @ [[2, 0, -2], [0, 1, 0], [0, 0, 0]]
CODES = (_rng.random((2000, 1)) > softmax(LOGITS, axis=1).cumsum(axis=1)).sum(axis=1)
LABELS = np.array(["ant", "bee", "cat"])[CODES]
MARGIN = (1.5 * X["a"] + X["b"]).to_numpy()
BINARY = (_rng.random(2000) < expit(MARGIN)).astype(int)
DECILE = 1 + pd.qcut(MARGIN, 10, labels=False)


def get_proba(*args, **options):
    return prepare_inputs(X, *args, **options).targets.proba.values


@pytest.mark.parametrize(
    ("y", "outputs", "link", "proba", "phrase"),
    [
        (LABELS, LOGITS + 1000, "logit", softmax(LOGITS, axis=1), "logits"),
        (LABELS, LOGITS, None, softmax(LOGITS, axis=1), "logits"),
        (None, log_softmax(LOGITS, axis=1), None, softmax(LOGITS, axis=1), "log-probabilities"),
        (BINARY, MARGIN, "logit", expit(MARGIN), "logits"),
        (None, MARGIN, "logit", expit(MARGIN), "logits"),
    ],
)
def test_logits_give_scores_of_softmax(backend, y, outputs, link, proba, phrase):
    explanation = xw.explain(X, y, predictions=outputs, link=link)
    expected = xw.explain(X, y, predictions=proba, task="classification")
    pd.testing.assert_frame_equal(explanation.scores(), expected.scores())
    assert f"predictions (read as {phrase})" in str(explanation)


def test_named_logits_and_impossible_classes(backend):
    logits = pd.DataFrame(LOGITS, columns=["ant", "bee", "cat"])
    logits.loc[:9, "bee"] = -np.inf
    proba = get_proba(LABELS, predictions=logits[["cat", "ant", "bee"]])
    np.testing.assert_allclose(proba, softmax(logits, axis=1))


def test_logit_link_is_not_applied_twice():
    model = LogisticRegression().fit(X, BINARY)
    for outputs in (model, model.decision_function):
        np.testing.assert_allclose(get_proba(BINARY, outputs, link="logit"), model.predict_proba(X))


@pytest.mark.parametrize(
    ("y", "options", "message"),
    [
        (BINARY, {"predictions": MARGIN}, "link='logit' .* link='score'"),
        (LABELS, {"predictions": np.exp(LOGITS)}, "Normalise them, or pass link='logit'"),
        (None, {"predictions": LOGITS}, "link='logit'"),
        (BINARY, {"predictions": DECILE}, "link='score'"),
        (BINARY, {"predictions": np.digitize(MARGIN, [-1, 1])}, "link='score'"),
        (BINARY, {"predictions": np.digitize(MARGIN, [0, 3.5])}, "link='score'"),
        (BINARY, {"predictions": MARGIN, "link": "probit"}, "link='probit' is unknown"),
        (BINARY, {"link": "logit"}, "there are none"),
        (BINARY, {"predictions": MARGIN, "link": "logit", "task": "regression"}, "for classes"),
        (LABELS, {"predictions": MARGIN, "link": "logit"}, "one logit per class"),
        (LABELS, {"predictions": softmax(LOGITS, axis=1), "link": "logit"}, "Omit link"),
        (LABELS, {"predictions": LOGITS * [1, np.nan, 1], "link": "logit"}, "NaN"),
        (LABELS, {"predictions": MARGIN, "link": "score"}, "needs two classes"),
        (None, {"predictions": MARGIN, "link": "score"}, "y is missing"),
        (BINARY, {"predictions": LOGITS, "link": "score"}, "one number per row"),
        (BINARY, {"predictions": LABELS, "link": "score"}, "must be numbers"),
    ],
)
def test_ambiguous_or_invalid_outputs_are_refused(y, options, message):
    with pytest.raises(ValueError, match=message):
        prepare_inputs(X, y, **options)


def test_rare_mistaken_third_label_is_not_a_score():
    predictions = np.where(np.arange(2000) % 20, MARGIN > 0, 2)
    assert prepare_inputs(X, BINARY, predictions=predictions).classes == (0, 1, 2)


@pytest.mark.parametrize("is_weighted", [False, True])
def test_score_gets_the_isotonic_class_rates(backend, is_weighted):
    weights = 1 + 2 * BINARY * is_weighted
    proba = get_proba(BINARY, predictions=DECILE, link="score", sample_weight=weights)
    expected = IsotonicRegression().fit(DECILE, BINARY, weights).predict(DECILE)
    np.testing.assert_allclose(proba[:, 1], expected, atol=0.005)


@pytest.mark.parametrize("transform", [np.exp, np.negative, lambda score: 1e9 * score + 7])
def test_monotone_transform_of_a_score_changes_nothing(transform):
    expected = get_proba(BINARY, predictions=MARGIN, link="score")
    explanation = xw.explain(X, BINARY, predictions=transform(MARGIN), link="score")
    np.testing.assert_allclose(explanation._context.targets.proba.values, expected, atol=1e-8)
    assert ("reversed score" in str(explanation)) == (transform is np.negative)
    assert np.abs(expected[:, 1] - expit(MARGIN)).mean() < 0.03


@pytest.mark.parametrize("score", [MARGIN, DECILE, X["c"], -X["c"], np.ones(2000)])
def test_calibration_claims_nothing_for_the_score(score):
    explanation = xw.explain(X, BINARY, predictions=score, link="score")
    metrics = explanation.compute_metrics()
    assert metrics.loc["roc_auc", "value"] == pytest.approx(roc_auc_score(BINARY, score))
    assert not metrics.index.isin(["log_loss", "brier"]).any()
    assert "miscalibrated" not in explanation.findings()["kind"].tolist()


def test_separable_score_gives_no_certain_probabilities():
    proba = get_proba(MARGIN > 0, predictions=MARGIN, link="score")
    assert proba.min() > 1e-4
    np.testing.assert_allclose(proba[:, 1], MARGIN > 0, atol=1e-3)


def test_threshold_is_the_calibrated_probability():
    explanation = xw.explain(X, BINARY, predictions=DECILE, link="score")
    rates = pd.Series(BINARY).groupby(DECILE).transform("mean")
    metrics = explanation.compute_metrics(threshold=0.3)
    assert metrics.loc["selection_rate", "value"] == pytest.approx(np.mean(rates >= 0.3))
    with pytest.raises(ValueError, match="predictions=score >= 5"):
        explanation.compute_metrics(threshold=5)


def test_regressor_can_be_a_score():
    model = LinearRegression().fit(X, BINARY)
    expected = get_proba(BINARY, predictions=model.predict(X), link="score")
    np.testing.assert_array_equal(get_proba(BINARY, model, link="score"), expected)


def test_drift_calibrates_once_and_keeps_the_order_of_new_scores():
    table = X.assign(y=BINARY, score=MARGIN)
    reference, current = table[:1000], table[1000:].assign(score=lambda t: t["score"] + 3)
    options = {"predictions": "score", "link": "score"}
    drift = xw.detect_drift(reference, current, y_reference="y", y_current="y", **options)
    expected_auc = roc_auc_score(current["y"], current["score"])
    assert drift.estimate_metrics().loc["roc_auc", "current"] == pytest.approx(expected_auc)
    assert drift.decompose_loss()["total"] > 0.05
    explanation = xw.explain(current, "y", reference=reference, **options)
    for result in (drift, explanation.detect_drift()):
        assert result.outputs["drifted"].to_dict() == {"target": False, "prediction": True}


@pytest.mark.parametrize(
    ("y", "expected"),
    [(BINARY, expit(np.outer(MARGIN, [-1, 1]))), (LABELS, softmax(LOGITS, axis=1))],
)
def test_decision_function_is_calibrated_and_labels_stay_the_models(backend, y, expected):
    model = make_pipeline(StandardScaler(), LinearSVC(class_weight="balanced")).fit(X, y)
    inputs = prepare_inputs(X, y, model)
    assert np.abs(inputs.targets.proba.values - expected).mean() < 0.04
    np.testing.assert_array_equal(
        np.take(inputs.classes, inputs.targets.y_pred.values), model.predict(X)
    )
    assert "decision_function, calibrated on these rows" in str(xw.explain(X, y, model))


def test_votes_of_pairwise_classifiers_are_removed():
    model = SVC(kernel="linear").fit(X[:500], LABELS[:500])
    assert np.abs(get_proba(LABELS, model) - softmax(LOGITS, axis=1)).mean() < 0.03


def test_decision_function_without_predict():
    class Scorer:
        classes_ = np.array([0, 1])

        def decision_function(self, rows):
            return 1.5 * rows["a"] + rows["b"]

    expected = get_proba(BINARY, predictions=MARGIN, link="score")
    np.testing.assert_allclose(get_proba(BINARY, Scorer()), expected)


def test_labels_are_used_where_margins_cannot_be_calibrated(backend):
    model = LinearSVC().fit(X, LABELS)
    pairwise = SVC(decision_function_shape="ovo").fit(X[:100], LABELS[:100])
    for y, predictor in ((None, model), (LABELS, model.predict), (LABELS, pairwise)):
        assert prepare_inputs(X, y, predictor).targets.proba is None


@pytest.mark.parametrize(
    ("model", "link"),
    [(LinearSVC(), None), (LinearRegression(), "score"), (LogisticRegression(), "score")],
)
def test_permutation_importance_uses_the_calibration(model, link):
    model.fit(X, BINARY)
    for loss in ("log_loss", "error_rate"):
        result = xw.baselines(X, BINARY, model, link=link, loss=loss, repeats=1)
        ratios = result.scores()["permutation"]
        assert ratios["a"] > ratios["b"] > 1.1 > ratios["c"]


def test_magic_passes_link(notebook):
    notebook().user_ns.update(X=X, y=BINARY, risk=MARGIN)
    explanation = notebook("w = %xi X y risk --link score").user_ns["w"].explanation
    expected = xw.explain(X, BINARY, predictions=MARGIN, link="score")
    pd.testing.assert_frame_equal(explanation.scores(), expected.scores())


def test_compas_decile_score(data_dir):
    table = pd.read_csv(data_dir / "compas-scores-two-years.csv")
    table = table[["age", "priors_count", "decile_score", "two_year_recid"]]
    explanation = xw.explain(table, "two_year_recid", predictions="decile_score", link="score")
    assert "(score, calibrated on these rows), ROC AUC 0.70" in str(explanation)
    assert explanation.scores().index.tolist() == ["priors_count", "age"]
