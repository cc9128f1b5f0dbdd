import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import xi_widgets as xw
from tests.simulations import (
    SimulationConfig,
    simulate_noise_p_values,
    simulate_single_signal_q,
)


@pytest.mark.parametrize(("rows", "rare"), [(150, 0.03), (3000, 0.02)])
@pytest.mark.parametrize("ones", [None, 0.02])
def test_false_positive_rate_on_noise(rows, rare, ones):
    run_count = [simulate_noise_p_values(rows, rare, ones, 300, seed) for seed in range(6)]
    assert ((pd.concat(run_count)[["data_p", "model_p"]] < 0.05).mean() < 0.07).all()
    assert sum(run["data_q"].min() < 0.05 for run in run_count) <= 1


def test_one_real_feature_among_thousands_is_found():
    assert simulate_single_signal_q(0) < 0.01


def test_permuted_labels_give_no_significant_word():
    rng = np.random.default_rng(0)
    words = sparse.csr_array(rng.poisson(rng.lognormal(-5, 1.3, 4000), (590, 4000)))
    y = rng.permutation(np.repeat(np.arange(8), [46, 81, 162, 189, 31, 12, 50, 19]))
    assert xw.explain(words, y).significance()["data_q"].min() > 0.05


@pytest.mark.parametrize("classes", [2, 4, None])
@pytest.mark.parametrize("weighted", [False, True])
def test_constants_and_ids_have_p_one(classes, weighted):
    sample = SimulationConfig(300, classes, weighted=weighted).sample(np.random.default_rng(0))
    sample["X"] = sample["X"].assign(same=1, id=[f"row {i}" for i in range(300)])
    p = xw.explain(**sample).significance()[["data_p", "model_p"]]
    assert (p.loc[["same", "id"]] == 1).all(axis=None)
    assert (p.loc["strong"] < 1e-3).all()


@pytest.mark.parametrize(
    "effect",
    [lambda x, e: 0.25 * x + e, lambda x, e: 0.25 * x**2 + e, lambda x, e: e * np.exp(x / 2)],
    ids=["shift", "bend", "spread"],
)
def test_numeric_target_detects_mean_nonlinear_and_variance_effects(effect):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(1000, 400))
    tests = xw.explain(X, effect(X[:, 0], rng.normal(size=1000))).significance()
    assert tests.loc["x0", "data_q"] < 0.01
    assert 0.02 < (tests["data_p"] < 0.05).mean() < 0.08


def test_hundreds_of_classes():
    rng = np.random.default_rng(0)
    y = rng.integers(300, size=3000)
    X = rng.normal(size=(3000, 200))
    X[:, 0] += y % 2
    proba = 0.5 * np.eye(300)[y] + 0.5 * rng.dirichlet(np.full(300, 0.1), 3000)
    tests = xw.explain(X, y, predictions=proba, task="classification").significance()
    assert (tests.loc["x0", ["data_q", "model_q"]] < 0.05).all()
    assert ((tests[["data_p", "model_p"]] < 0.05).mean() < 0.09).all()


def test_given_removes_proxies_and_keeps_independent_effects():
    rng = np.random.default_rng(0)
    cause, independent = rng.integers(5, size=2000), rng.normal(size=2000)
    X = pd.DataFrame(cause[:, None] + rng.normal(size=(2000, 400))).assign(
        cause=cause, news=independent
    )
    e = xw.explain(X, cause - 2 + 0.6 * independent + rng.logistic(size=2000) > 0)
    assert e.significance()["data_q"].max() < 1e-3
    p = e.at(given="cause").significance()["data_p"]
    assert p["cause"] == 1
    assert p["news"] < 1e-4
    assert 0.02 < (p < 0.05).mean() < 0.08


def test_neither_separation_nor_the_weights_scale_matters():
    sample = SimulationConfig(400, 3, weighted=True).sample(np.random.default_rng(0))
    scaled = sample | {"sample_weight": 1000 * sample["sample_weight"]}
    pd.testing.assert_frame_equal(
        pd.DataFrame(xw.explain(**sample).significance()).sort_index(),
        pd.DataFrame(xw.explain(**scaled, separation="kl").significance()).sort_index(),
    )


def test_a_class_against_the_rest_is_a_test_of_two_classes():
    sample = SimulationConfig(400, 4).sample(np.random.default_rng(0))
    one_vs_rest = xw.explain(sample["X"], sample["y"] == 3, predictions=sample["predictions"][3])
    pd.testing.assert_frame_equal(
        xw.explain(**sample, label=3).significance()[["data_p", "model_p"]],
        one_vs_rest.significance()[["data_p", "model_p"]],
    )


@pytest.mark.parametrize("given", [None, "site"])
def test_weights_that_follow_a_feature_are_no_effect(given):
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"heavy": np.arange(1000) < 100, "site": np.arange(1000) % 2})
    weights = np.where(X["heavy"], 10, 1)
    tests = pd.concat(
        xw.explain(X, rng.integers(3, size=1000), sample_weight=weights)
        .at(given=given)
        .significance()
        for _ in range(100)
    )
    assert (tests.loc["heavy", "data_p"] < 0.05).mean() < 0.1


def test_class_weights_cost_no_power():
    y = np.arange(1000) < 30
    X = (np.arange(1000) % 500 < 8)[:, None]
    baseline, balanced = (xw.explain(X, y, sample_weight=w) for w in (None, np.where(y, 32, 1)))
    assert np.log(balanced.significance().iloc[0, 0]) == pytest.approx(
        np.log(baseline.significance().iloc[0, 0]), rel=0.01
    )


@pytest.mark.parametrize("numeric", [False, True])
@pytest.mark.parametrize(
    "weights",
    [
        lambda rng: rng.lognormal(0, 2, 1000),
        lambda rng: np.where(rng.random(1000) < 0.05, 20, 1),
        lambda rng: np.append(1e5, np.ones(999)),
    ],
    ids=["lognormal", "a few heavy", "one heavy"],
)
def test_uneven_weights_are_no_effect(weights, numeric):
    rng = np.random.default_rng(0)

    def p_values():
        X, y = rng.normal(size=(1000, 100)), rng.normal(size=1000)
        explanation = xw.explain(X, y if numeric else y > 0, sample_weight=weights(rng))
        return explanation.significance()["data_p"]

    assert (pd.concat(p_values() for _ in range(8)) < 0.05).mean() < 0.07


def test_ordinary_weights_cost_little_power_among_many_cells():
    rng = np.random.default_rng(0)
    y = rng.normal(size=3000)
    X = rng.normal(size=(3000, 41)) + 0.3 * np.outer(y, np.arange(41) > 0)
    explanation = xw.explain(X, y, sample_weight=rng.lognormal(0, 1, 3000)).at(given="x0")
    assert (explanation.significance()["data_p"] < 0.05).mean() > 0.8


@pytest.mark.filterwarnings("error")
def test_weights_that_decay_to_nothing():
    rng = np.random.default_rng(0)
    X, weights = np.arange(400) // 100, np.exp(-1.5 * np.arange(400))
    explanation = xw.explain(X, rng.random(400) < 0.5, sample_weight=weights)
    assert np.isfinite(explanation.intervals()).all(axis=None)
