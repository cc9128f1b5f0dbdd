import tracemalloc

import numpy as np
import pandas as pd
import pytest

import xi_widgets as xw
from tests import reference
from tests.simulations import compute_summed_xi


@pytest.mark.parametrize("separation", ["l1", "kl", "kuiper"])
@pytest.mark.parametrize("weighted", [False, True])
def test_conditional_xi_matches_the_reference(separation, weighted):
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"g": rng.normal(size=1400), "x": rng.normal(size=1400)})
    proba = rng.dirichlet(np.ones(3), len(X))
    y = np.digitize(X["g"] + X["x"], [-1, 1])
    weights = rng.integers(1, 4, len(X)) if weighted else np.ones(len(X), dtype=int)
    e = xw.explain(X, y, predictions=proba, k=4, separation=separation, sample_weight=weights)
    actual = e.at(given="g").scores().assign(model=compute_summed_xi(e.at(given="g"))).loc["x"]
    strata = np.array(reference.assign_cells(X["g"], 12, weights.tolist()))
    cells = np.array(reference.assign_cells(X["x"], 4, weights.tolist()))
    for source, outcome in {"data": y, "model": proba}.items():
        expected = sum(
            weights[rows].sum()
            / weights.sum()
            * reference.compute_xi_from_codes(cells[rows], outcome[rows], separation, weights[rows])
            for rows in (strata == stratum for stratum in set(strata))
        )
        assert actual[source] == pytest.approx(expected, abs=1e-9)


def test_conditional_chance_permutes_within_strata():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"g": np.repeat([0, 1], [100, 300]), "x": rng.integers(0, 5, 400)})
    y = rng.random(400) < np.where(X["g"], 0.05, 0.5)
    expected = sum(
        len(part) / 400 * reference.estimate_chance(part["x"], y[part.index], "l1")
        for _, part in X.groupby("g")
    )
    actual = xw.explain(X, y).at(given="g").scores().loc["x", "data_chance"]
    assert actual == pytest.approx(expected, rel=0.04)


def test_a_proxy_falls_away_and_an_independent_feature_stays():
    rng = np.random.default_rng(0)
    a, weak, noise = rng.normal(size=(3, 20_000))
    X = pd.DataFrame({"a": a, "proxy": a + 0.3 * noise, "weak": weak})
    e = xw.explain(X, rng.random(len(X)) < 1 / (1 + np.exp(-2 * a - 0.5 * weak)))
    before, after = e.scores()["data_excess"], e.at(given="a").scores()["data_excess"]
    assert before["proxy"] > 0.4
    assert after["proxy"] < 0.03
    assert after["weak"] > 0.6 * before["weak"] > 0.05
    pd.testing.assert_frame_equal(e.at(given="a").at(given=None).scores(), e.scores())


def test_an_exact_recoding_of_a_given_feature_scores_zero():
    rng = np.random.default_rng(0)
    level = rng.integers(0, 100, 5000)
    X = pd.DataFrame(
        {"level": level, "code": rng.permutation(100)[level], "name": level.astype(str)}
    )
    e = xw.explain(X, rng.random(5000) < level / 100, predictions=level / 100)
    actual = e.at(given="level").scores()
    assert (actual[["data", "data_excess", "model", "model_excess"]] == 0).all(axis=None)


def test_one_hot_columns_as_a_group_give_the_categorys_scores():
    rng = np.random.default_rng(0)
    colour = pd.Series(rng.choice(["blue", "green", "red", "white"], 150), name="colour")
    y = rng.random(150) < np.where(colour == "red", 0.8, 0.3)
    dummies = pd.get_dummies(colour, dtype=float)
    X = dummies.assign(other=rng.random(150))[["blue", "other", "green", "red", "white"]]
    e = xw.explain(X, y, feature_groups={"colour": dummies.columns})
    expected = xw.explain(X[["other"]].assign(colour=colour), y).scores()
    pd.testing.assert_frame_equal(
        e.scores().drop(columns="kind"), expected.drop(columns="kind"), check_index_type=False
    )
    assert e.profile("colour")["rows"].to_dict() == colour.value_counts().to_dict()


def test_a_groups_cells_are_lowered_until_they_hold_twenty_rows():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.random((1000, 2)), columns=["a", "b"])
    y = (X["a"] > 0.5) ^ (X["b"] > 0.5)
    e = xw.explain(X, y, feature_groups={"both": ["a", "b"]})
    cells = list(
        zip(reference.assign_cells(X["a"], 7), reference.assign_cells(X["b"], 7), strict=True)
    )
    assert e.scores().loc["both", "cells"] == 49
    assert e.scores().loc["both", "data"] == pytest.approx(
        reference.compute_xi_from_codes(cells, y)
    )
    assert e.at(k=3).scores().loc["both", "cells"] == 9


@pytest.mark.parametrize(
    ("groups", "cause"),
    [({"g": ["a", "z"]}, "unknown column"), ({"b": ["a"]}, "another name"), ({"g": []}, "empty")],
)
def test_faulty_groups_are_named(groups, cause):
    with pytest.raises(ValueError, match=cause):
        xw.explain(pd.DataFrame({"a": [1, 2], "b": [3, 4]}), [0, 1], feature_groups=groups)


def test_many_weighted_strata_do_not_retain_their_simulated_draws():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"x": rng.normal(size=2000), "site": np.arange(2000) % 50})
    y, weights = X["x"] + rng.normal(size=len(X)), rng.lognormal(size=len(X))
    e = xw.explain(X, y, sample_weight=weights, assume_independent=True)
    e.scores()
    tracemalloc.start()
    try:
        e.at(given="site").scores()
        assert tracemalloc.get_traced_memory()[1] < 10e6
    finally:
        tracemalloc.stop()


def test_stratum_tables_counted_on_request_equal_stored_ones(monkeypatch):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(500, 3))
    y = X[:, 0] + X[:, 1] > rng.normal(size=len(X))
    expected = xw.explain(X, y).at(given="x0").scores()
    monkeypatch.setattr("xi_widgets.core.counting.strata._MAX_STORED_ENTRIES", 0)
    pd.testing.assert_frame_equal(xw.explain(X, y).at(given="x0").scores(), expected)


@pytest.mark.parametrize("is_numeric", [False, True])
def test_weighted_chance_over_many_strata_matches_permutations(is_numeric):
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"x": rng.normal(size=1200), "site": np.arange(1200) // 30})
    y = rng.normal(size=len(X)) if is_numeric else rng.integers(3, size=len(X))
    weights = rng.lognormal(size=len(X))
    X["x"] = pd.qcut(X["x"], 5, labels=False)

    def score(rows):
        e = xw.explain(X, y[rows], sample_weight=weights[rows], assume_independent=True)
        return e.at(given="site").scores().loc["x"]

    rows = np.arange(len(X)).reshape(-1, 30)
    permuted = [score(rng.permuted(rows, axis=1).ravel())["data"] for _ in range(8)]
    assert score(rows.ravel())["data_chance"] == pytest.approx(np.mean(permuted), rel=0.05)
