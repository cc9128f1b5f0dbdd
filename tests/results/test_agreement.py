"""`check_agreement`, and the true probabilities against their own labels."""

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

import xi_widgets as xw
from tests.agreement_simulation import (
    draw_labels,
    measure_correct_model,
    measure_dependent_rejections,
    measure_power,
    simulate_classes,
    simulate_dependent_rows,
)
from xi_widgets.results import agreement
from xi_widgets.widgets.export import build_exported_page


def test_true_probabilities_score_like_the_data_and_are_rarely_rejected():
    settings = [(150, 2, 0.1), (150, 7, None), (500, 5, None), (2000, 3, 0.1)]
    results = pd.DataFrame(measure_correct_model(*setting, run_count=50) for setting in settings)
    np.testing.assert_allclose(results[["xi_difference", "excess_difference"]], 0, atol=0.015)
    assert results.model_higher.between(0.35, 0.65).all()
    assert 0.01 <= results.rejected.mean() <= 0.08


def test_model_that_lacks_a_feature_is_rejected():
    assert measure_power(1000, 2, run_count=30) >= 0.9


@pytest.mark.parametrize("kind", ["clusters", "series"])
def test_rejection_rates_hold_on_dependent_rows(kind):
    level, power = measure_dependent_rejections(kind, run_count=40)
    assert level <= 0.08
    assert power >= 0.9


def test_dependent_rows_raise_the_threshold():
    arguments, proba, _ = simulate_dependent_rows("clusters", np.random.default_rng(0))
    clustered = xw.explain(**arguments, predictions=proba)
    independent = xw.explain(
        arguments["X"], arguments["y"], predictions=proba, assume_independent=True
    )
    assert clustered.check_agreement().mad_threshold > (
        1.5 * independent.check_agreement().mad_threshold
    )


@pytest.mark.parametrize(
    "settings", [{}, {"separation": "kl", "k": 5}, {"label": 1}, {"given": "x0", "k": 3}]
)
def test_threshold_is_the_95th_percentile_of_mad_over_drawn_labels(settings):
    rng = np.random.default_rng(0)
    X, y, proba, _ = simulate_classes(400, 3, rng)
    weights = None if "given" in settings else rng.uniform(0.5, 2, 400)
    explanation = xw.explain(X, y, predictions=proba, sample_weight=weights).at(**settings)
    result, model = explanation.check_agreement(), explanation.scores().model
    labels = (draw_labels(proba, rng) for _ in range(60))
    drawn = (xw.explain(X, y, sample_weight=weights).at(**settings).scores().data for y in labels)
    mads = [(data - model).abs().mean() for data in drawn]
    assert result.index.tolist() == ["mad", "mad_threshold", "p_value"]
    assert result["mad"] == pytest.approx(explanation.agreement()["mad"])
    assert result.mad_threshold == pytest.approx(np.quantile(mads, 0.95), rel=0.25)


def test_copies_of_a_feature_do_not_lower_the_threshold():
    X, y, proba, _ = simulate_classes(500, 2, np.random.default_rng(0))
    single, copied = (
        xw.explain(X[:, [0] * count], y, predictions=proba).check_agreement() for count in (1, 20)
    )
    pd.testing.assert_series_equal(copied, single)


def test_row_order_changes_nothing():
    rng = np.random.default_rng(0)
    X, y, proba, _ = simulate_classes(500, 2, rng)
    proba, order = proba[:, 1].round(1), rng.permutation(500)
    pd.testing.assert_series_equal(
        xw.explain(X[order], y[order], predictions=proba[order]).check_agreement(),
        xw.explain(X, y, predictions=proba).check_agreement(),
    )


@pytest.mark.parametrize("separation", ["l1", "kl"])
def test_sample_of_rows_gives_the_threshold_of_all_rows(monkeypatch, separation):
    rng = np.random.default_rng(0)
    X, y, proba, _ = simulate_classes(10_000, 3, rng)
    X = np.column_stack([X, X[:, 0] + rng.normal(size=10_000) / 5, rng.random(10_000) < 0.0005])

    def compute_threshold():
        explanation = xw.explain(X, y, predictions=proba, separation=separation)
        return explanation.check_agreement().mad_threshold

    exact = compute_threshold()
    monkeypatch.setattr(agreement, "_MAX_DRAWN_CODES", 0)
    assert compute_threshold() == pytest.approx(exact, rel=0.2)
    monkeypatch.setattr(agreement, "_MAX_CORRELATED_FEATURES", 0)
    assert exact < compute_threshold() < 2 * exact


def test_given_on_dask_is_conservative():
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.integers(4, size=(2000, 3)), columns=["a", "b", "c"])
    table["proba"] = expit(table.a - table.b)
    table["y"] = rng.random(2000) < table.proba
    memory, partitioned = (
        xw.explain(t[["a", "b", "c"]], t.y, predictions=t.proba).at(given="a").check_agreement()
        for t in (table, dd.from_pandas(table, npartitions=2))
    )
    assert partitioned["mad"] == pytest.approx(memory["mad"])
    assert 1 < partitioned.mad_threshold / memory.mad_threshold < 2


def test_regressor_is_rejected_only_if_it_lacks_a_feature():
    rng = np.random.default_rng(0)
    p_values = []
    for X in rng.normal(size=(12, 300, 3)):
        y = X[:, 0] + X[:, 1] + rng.normal(size=300)
        models = (xw.explain(X, y, predictions=mean) for mean in (X[:, 0] + X[:, 1], X[:, 0]))
        p_values.append([explanation.check_agreement().p_value for explanation in models])
    correct_count, reduced_count = np.sum(np.array(p_values) < 0.05, axis=0)
    assert correct_count <= 2
    assert reduced_count == 12


def test_certain_probabilities_allow_no_difference():
    X = np.random.default_rng(0).normal(size=(200, 2))
    y = (X[:, 0] > 0).astype(int)
    result = xw.explain(X, y, predictions=np.eye(2)[y]).check_agreement()
    assert result.tolist() == pytest.approx([0, 0, 1])
    wrong = np.eye(2)[(X[:, 1] > 0).astype(int)]
    assert xw.explain(X, y, predictions=wrong).check_agreement().p_value == 0


def test_missing_inputs_are_named():
    X, y, proba, _ = simulate_classes(100, 2, np.random.default_rng(0))
    for explanation, message in [
        (xw.explain(X, predictions=proba), "Pass y"),
        (xw.explain(X, y), "Pass model or predictions"),
        (xw.explain(X, y, predictions=proba.argmax(axis=1)), "gave only labels"),
        (xw.explain(X, y, predictions=proba, output="label"), "needs output='proba'"),
    ]:
        with pytest.raises(ValueError, match=message):
            explanation.check_agreement()


@pytest.mark.parametrize(
    ("model", "sentence"),
    [
        ("correct", "importances agree with the data"),
        ("reduced", "importances disagree with the data"),
        ("labels", "only probabilities can show"),
    ],
)
def test_exported_tab_states_the_result(model, sentence):
    X, y, proba, reduced = simulate_classes(1000, 2, np.random.default_rng(0))
    predictions = {"correct": proba, "reduced": reduced, "labels": proba.argmax(axis=1)}[model]
    page = build_exported_page(xw.explain(X[:, :1], y, predictions=predictions)._context)
    assert sentence in str(page["responses"])
