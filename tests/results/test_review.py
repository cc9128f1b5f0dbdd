"""The sentences of the summary."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from sklearn.linear_model import QuantileRegressor

import xi_widgets as xw
from tests.widgets.client import request_panel
from xi_widgets.results.review.explanation import count_statements, summarize_explanation
from xi_widgets.widgets.export import build_exported_page

ROW_COUNT = 3000
RNG = np.random.default_rng(0)
X = pd.DataFrame(RNG.normal(size=(ROW_COUNT, 3)), columns=["a", "b", "c"])
NOISE, UNIFORM = RNG.normal(size=ROW_COUNT), RNG.random(ROW_COUNT)
PROBA = expit(2 * X["a"] + 0.7 * X["b"]).to_numpy()


def draw_labels(proba):
    return pd.Series(np.where(proba > UNIFORM, "yes", "no"), name="churn")


Y = draw_labels(PROBA)


def summarize(explanation):
    statements = summarize_explanation(explanation._context)
    assert 3 <= len(statements) == count_statements(explanation._context) <= 5
    return {statement.topic: statement.text for statement in statements}


def get_exported_summary(explanation):
    responses = build_exported_page(explanation._context)["responses"]
    [response] = [each for request, each in responses if request["panelId"] == "summary"]
    return {item["tag"]: item["text"] for item in response["items"]}


def test_sentences_quote_the_public_results(backend):
    e = xw.explain(X, Y, predictions=PROBA)
    summary, shares = summarize(e), e.profile("a")["data: yes"]
    assert summary["Model"].startswith("The model beats the baseline")
    values = e.compute_metrics().loc[["roc_auc" if backend == "memory" else "balanced_accuracy"]]
    assert f"{values['value'].item():.3f}, against 0.500" in summary["Model"]
    assert summary["Features"] == "'a' tells most about 'churn', followed by 'b'."
    assert summary["Direction"].startswith("The share of 'yes' rises as 'a' increases")
    assert f"(at {shares.index[0]}) to {shares.iloc[-1]:.1%}" in summary["Direction"]
    assert f"Where {e.find_slices().table['rule'][0]} (" in summary["Errors"]
    assert summary["Findings"].startswith("The checks that could run here found nothing")


@pytest.mark.parametrize(
    ("y", "expected"),
    [
        (NOISE - X["a"], "falls as 'a' increases"),
        (NOISE + 3 * (X["a"] > 1), "rises as 'a' increases"),
        (NOISE + X["a"] ** 2, "with no steady trend"),
        (NOISE + 2 * np.sin(3 * X["a"]) + X["a"], "with no steady trend"),
        (0.3 * NOISE + np.minimum(X["a"], 1.2 - 0.7 * X["a"]), "with no steady trend"),
        (NOISE * np.exp(X["a"]), "in no single direction"),
    ],
)
def test_direction_is_a_trend_only_if_monotone(y, expected):
    assert expected in summarize(xw.explain(X, y.to_numpy()))["Direction"]


def test_categories_are_contrasted_and_a_tiny_one_is_not_chosen():
    plan = np.where(X["a"] > 0, "basic", "gold").astype(object)
    plan[np.flatnonzero(Y == "yes")[:2]] = "rare"
    rates = (Y == "yes").groupby(plan).mean()
    assert summarize(xw.explain({"plan": plan}, Y))["Direction"] == (
        f"The share of 'yes' is {rates['basic']:.0%} where 'plan' is basic, and "
        f"{rates['gold']:.0%} where it is gold."
    )


def test_missing_values_that_carry_the_effect_are_named():
    table = pd.DataFrame({"b": X["c"].where(X["a"] < 0.5)})
    assert "where 'b' is missing" in summarize(xw.explain(table, Y))["Direction"]


def test_many_classes_name_the_class_that_varies_most():
    y = np.where(X["a"] > 0.5 + NOISE, "peak", RNG.choice(list("pqrstu"), ROW_COUNT))
    e = xw.explain(X, y)
    assert summarize(e)["Direction"].startswith("The share of 'peak' rises")
    assert summarize(e.at(label="q"))["Direction"].startswith("The share of 'q' falls")


def test_noise_gets_no_feature_and_no_praise():
    summary = summarize(xw.explain(X, draw_labels(0.5), predictions=expit(NOISE)))
    assert summary["Features"].startswith("No single feature")
    assert "Direction" not in summary
    assert "does not measurably beat" in summary["Model"]
    assert "is worse than" in summarize(xw.explain(X, NOISE, predictions=X["a"]))["Model"]


def test_leak_qualifies_the_model_and_gives_no_direction():
    table = X.assign(refund=Y == "yes")
    summary = summarize(xw.explain(table, Y, predictions=0.01 + 0.98 * table["refund"]))
    assert "a leak may inflate that" in summary["Model"]
    assert summary["Features"].startswith("'refund' tells most about 'churn', but it may be a leak")
    assert "as 'a' increases" in summary["Direction"]
    assert summary["Errors"].endswith("may not hold on new rows.")
    assert summary["Findings"].startswith("'refund'")


def test_both_features_of_a_leaking_pair_are_suspect():
    summary = summarize(xw.explain(X.round(), X["a"].round() + X["b"].round() > 0))
    assert "together give the target away" in summary["Findings"]
    assert "may be a leak" in summary["Features"]


def test_quantile_model_is_judged_by_a_lower_loss():
    y = 3 * X["a"] + NOISE
    model = QuantileRegressor(quantile=0.9, alpha=0).fit(X[:200], y[:200])
    text = summarize(xw.explain(X[200:], y[200:], model))["Model"]
    assert text.startswith("The model beats the baseline: its pinball loss")


def test_without_a_target_only_predictions_are_described():
    summary = summarize(xw.explain(X, predictions=(X["a"] * 10).to_numpy()))
    assert summary["Model"].startswith("Without the true target")
    assert summary["Direction"].startswith("The mean prediction rises")


def test_settings_that_change_the_ranking_are_named():
    summary = summarize(xw.explain(X, Y).at(given="a", k=5))
    assert "'b'" in summary["Features"]
    assert "given 'a' at K = 5" in summary["Features"]
    assert summary["Direction"].startswith("Over all rows")


def test_link_selects_the_slice_that_the_sentence_describes():
    e = xw.explain(X, Y, predictions=PROBA)
    w = e.widget()
    [item] = [each for each in request_panel(w, "summary")["items"] if each["tag"] == "Errors"]
    title = request_panel(w, "profile", **item["selection"])["title"]
    assert title.startswith(e.find_slices().table["rule"][0])


def test_exported_summary_prints_no_single_value_or_rare_class():
    table = pd.DataFrame({"pay": (X["a"][:300] * 1e4).round() + 60_000.5})
    y = np.where(np.arange(300) == table["pay"].argmax(), "fired", Y[:300])
    e = xw.explain(table, y, predictions=np.where(PROBA[:300] > 0.5, "yes", "no"))
    values = [f"{value:.0f}" for value in table["pay"] if value % 100 > 1]
    assert any(value in summarize(e)["Direction"] for value in values)
    text = " ".join(get_exported_summary(e).values())
    assert "'pay'" in text
    assert [word for word in [*values, "fired"] if word in text] == []
